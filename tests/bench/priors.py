"""How far each role's prior is from what that role does when it alone is rounded, and what that costs a fit."""

import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from bench import billions
from bench.harness import Context, print_table
from bench.pythia import make_pythia
from bench.scoring import Scorer
from support.fixtures import ensure
from support.programs import settings, tierscope

SMALL = {"gpt2": "GPT-2", "smollm2": "SmolLM2-135M", "pythia": "Pythia-160M"}
# It fits the rows of every model.
TIER = "Q4_0"


@dataclass(frozen=True)
class Part:
    weights: int
    # The measured divergence over the predicted one
    factor: float


def measure_roles(context: Context, model: Path, calibration: Path) -> dict[str, Part]:
    tensors = tierscope("inspect", model, "--tiers", TIER)["tensors"]
    roles = defaultdict(list)
    for tensor in tensors:
        if "bytes" in tensor["tiers"].get(TIER, {}):
            roles[tensor["role"]].append(tensor)
    scorer, output, parts = Scorer(context, model), context.scratch / "role.gguf", {}
    for role, members in roles.items():
        # With every tensor pinned, the fit only gives the prediction.
        tiers = {each["id"]: TIER if each in members else "F16" for group in roles.values() for each in group}
        mix = ["--calibration", calibration, *settings(tiers), "--fit", "100%", "--allow", TIER]
        predicted = tierscope("export", model, *mix, "-o", output, "--force")["predicted_damage"]
        parts[role] = Part(sum(each["weights"] for each in members), scorer.score(output, "prose").mean / predicted)
    return parts


def usual_factor(parts: dict[str, Part], corrections: dict[str, float]) -> float:
    logs = sum(part.weights * math.log(part.factor / corrections.get(role, 1)) for role, part in parts.items())
    return math.exp(logs / sum(part.weights for part in parts.values()))


def excess(parts: dict[str, Part], corrections: dict[str, float]) -> float:
    """Error falls fourfold with each bit, so a fit gives each role a predicted damage in proportion to its weights.
    Its true damage, over the least possible, is then the factors' arithmetic mean over their geometric one."""
    total = sum(part.weights * part.factor / corrections.get(role, 1) for role, part in parts.items())
    return total / sum(part.weights for part in parts.values()) / usual_factor(parts, corrections) - 1


def corrections_from(models: list[dict[str, Part]]) -> dict[str, float]:
    factors = defaultdict(list)
    for parts in models:
        for role, part in parts.items():
            factors[role].append(part.factor / usual_factor(parts, {}))
    return {role: geometric_mean(each) for role, each in factors.items()}


def measure(context: Context) -> None:
    ensure(context.gguf("pythia"), make_pythia)
    models = {}
    for name, title in SMALL.items():
        calibration = context.scratch / "small.calibration"
        tierscope("calibrate", context.gguf(name), "-o", calibration)
        models[title] = measure_roles(context, context.gguf(name), calibration)
    for name in billions.TUNED_ON:
        models[name] = measure_roles(context, *billions.prepare(context, name))
    overall = corrections_from(list(models.values()))
    rows = [
        [
            role,
            *(f"{each[role].factor / usual_factor(each, {}):.2f}" if role in each else "" for each in models.values()),
            f"{mean:.2f}",
        ]
        for role, mean in overall.items()
    ]
    print_table("Measured over predicted damage, beside the model's mean", ["Role", *models, "Mean"], rows)
    rows = []
    for name, parts in models.items():
        others = corrections_from([each for each in models.values() if each is not parts])
        rows.append(
            [name, f"{usual_factor(parts, {}):.2f}", f"{excess(parts, {}):.1%}", f"{excess(parts, others):.1%}"]
        )
    header = ["Model", "Measured over predicted", "Damage above the best split", "The same, tuned on the other models"]
    print_table("The priors, leaving one model out", header, rows)
