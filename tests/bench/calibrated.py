"""Calibrated GGUF files against llama-quantize's, whose importance matrix is from the same text."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from gguf import GGUFReader

from bench.harness import Context, print_table
from bench.pythia import make_pythia
from bench.scoring import Score, Scorer
from support.fixtures import ensure
from support.programs import ROOT, run, settings, tierscope

MODELS = {"gpt2": "GPT-2", "smollm2": "SmolLM2", "pythia": "Pythia"}
PRESETS = ("Q3_K_M", "IQ4_XS", "Q4_K_M", "Q5_K_M")
PEER, PLAIN, TYPES, FIT = "llama-quantize", "No feedback", "The preset's types", "A fit to its size"
LIKE, BUILT_IN = "prose like the test's", "the built-in text"


@dataclass(frozen=True)
class Case:
    model: str
    preset: str
    calibrated_on: str
    scored_on: str


Scores = dict[Case, dict[str, Score]]


def write_built_in_text(output: Path) -> None:
    lines = (ROOT / "resources" / "eval" / "calibration.jsonl").read_text(encoding="utf-8").splitlines()
    pieces = [
        row.get("text") or "\n\n".join(f"{each['role']}: {each['content']}" for each in row["messages"])
        for row in map(json.loads, lines)
    ]
    output.write_text("\n\n".join(pieces), encoding="utf-8")


def calibrate_both(context: Context, model: Path, data: str) -> tuple[Path, Path]:
    """Our calibration and llama-imatrix's matrix."""
    text, own = context.fixtures / "calibration.txt", context.scratch / "own.calibration"
    chunks = tierscope("calibrate", model, *(["--text", text] if data == LIKE else []), "-o", own)["chunks"]
    if data == BUILT_IN:
        write_built_in_text(text := context.scratch / "built-in.txt")
    theirs = context.fixtures / f"{model.stem}-{text.stem}-{chunks}.imatrix"
    options = ["-c", 512, "--chunks", chunks, "--no-ppl", "--output-format", "gguf"]
    ensure(theirs, lambda path: run("llama-imatrix", "-m", model, "-f", text, "-o", path, *options))
    return own, theirs


def make_files(context: Context, model: Path, preset: str, own: Path, theirs: Path) -> dict[str, Path]:
    files = {maker: context.scratch / f"{number}.gguf" for number, maker in enumerate((PEER, PLAIN, TYPES, FIT))}
    run("llama-quantize", "--imatrix", theirs, model, files[PEER], preset)
    types = settings({tensor.name: tensor.tensor_type.name for tensor in GGUFReader(files[PEER]).tensors})
    mixes = {
        PLAIN: ["--imatrix", own, *types],
        TYPES: ["--calibration", own, *types],
        FIT: ["--calibration", own, "--fit", files[PEER].stat().st_size],
    }
    for maker, mix in mixes.items():
        tierscope("export", model, *mix, "-o", files[maker], "--force")
    return files


def score_model(context: Context, name: str) -> Scores:
    scores: Scores = defaultdict(dict)
    model = context.gguf(name)
    scorer = Scorer(context, model)
    for data in (LIKE, BUILT_IN):
        own, theirs = calibrate_both(context, model, data)
        for preset in PRESETS:
            for maker, file in make_files(context, model, preset, own, theirs).items():
                for kind in scorer.texts:
                    if data == BUILT_IN or kind == "prose" or maker in (PLAIN, TYPES):
                        scores[Case(name, preset, data, kind)][maker] = scorer.score(file, kind)
    return scores


def share(groups: list[dict[str, Score]], maker: str, of: str = PEER) -> str:
    return f"{geometric_mean(each[maker].mean / each[of].mean for each in groups):.2f}"


def print_summary(scores: Scores) -> None:
    rows = []
    for data in (LIKE, BUILT_IN):
        groups = [each for case, each in scores.items() if case.calibrated_on == data and PEER in each]
        rows += [[data.capitalize(), maker, share(groups, maker)] for maker in (PLAIN, TYPES, FIT)]
    header = ["Calibrated on", "File", "KL divergence"]
    print_table("As a share of llama-quantize's, over every model and size", header, rows)


def print_details(scores: Scores) -> None:
    columns = [(LIKE, "prose"), *((BUILT_IN, kind) for kind in ("prose", "code", "Italian"))]
    rows = []
    for name, title in MODELS.items():
        for preset in PRESETS:
            cells = [[scores[Case(name, preset, *column)]] for column in columns]
            figures = [f"{share(cell, TYPES)}, {share(cell, FIT)}" for cell in cells]
            rows.append([title, preset, f"{cells[0][0][PEER].mean:.4f}", *figures])
    header = [
        "Model",
        "Preset",
        "Its KL divergence",
        "Like the test's",
        *(f"Built-in: {kind}" for _, kind in columns[1:]),
    ]
    print_table("The preset's types, and a fit to its size", header, rows)


def print_transfer(scores: Scores) -> None:
    groups: dict[tuple[str, str], list[dict[str, Score]]] = defaultdict(list)
    for case, each in scores.items():
        groups[case.calibrated_on.capitalize(), case.scored_on].append(each)
    rows = [
        [*key, share(cases, TYPES, of=PLAIN), max(share([each], TYPES, of=PLAIN) for each in cases)]
        for key, cases in groups.items()
    ]
    print_table(
        "With feedback, as a share of the same types without", ["Calibrated on", "Scored on", "Mean", "Worst"], rows
    )


def measure(context: Context) -> None:
    ensure(context.gguf("pythia"), make_pythia)
    scores: Scores = {}
    for name in MODELS:
        scores |= score_model(context, name)
    print_summary(scores)
    print_details(scores)
    print_transfer(scores)
