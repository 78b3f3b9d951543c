"""Records what scripts can rely on in a release's command line, and finds what a later program has lost of it.

    cd tests && python -m support.release PROGRAM samples/release-NAME.json

Recording needs llama.cpp on PATH. A replay runs the record's own command lines, so those below can grow.
"""

import json
import os
import re
import shlex
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from support.programs import run
from support.release_models import write_inputs

Record = dict[str, Any]

# Later lines read what earlier ones wrote.
ALONE = """
tiers --json
tiers --parameters 7B --json
tiers --parameters 135M --markdown
tiers
sample --json
sample
setup --json
setup
inspect tiny-F16.gguf
inspect tiny-F16.gguf --json
inspect tiny-F16.gguf --csv
inspect tiny-F16.gguf --tiers Q4_K,q8_0,IQ2_S --exact --imatrix old.imatrix --sensitivity tiny.sensitivity.json --json
inspect tiny-F16.gguf --tiers Q4_K --imatrix old.imatrix --sensitivity tiny.sensitivity.json --csv
inspect net/model.onnx --tiers all --block-size 16 --compute fp16 --json
inspect encoder --csv
plan tiny-F16.gguf
plan tiny-F16.gguf --json
plan tiny-F16.gguf --preset Q5_K_M --set blk.0.attn_q.*=Q8_0 --imatrix old.imatrix --context 512 -o plan.json --json
plan tiny-F16.gguf --plan plan.json --recipe recipe.txt --set *=Q6_K --split 200KB --output-name named.gguf --json
plan tiny-F16.gguf --fit 5bpw --allow Q4_K,Q6_K --sensitivity tiny.sensitivity.json --output fitted.json --json
plan tiny-F16.gguf --fit 0.5MB --json
plan tiny-F16.gguf --fit 0.5MiB --json
plan tiny-F16.gguf --fit 500000 --json
plan net/model.onnx --preset q4 --block-size 64 --compute fp32 -o net-q4.json --json
plan decoder --preset q4 --block-size 32 -o decoder-q4.json --json
plan encoder --preset q8 -o encoder-q8.json --json
export tiny-F16.gguf --json
export tiny-F16.gguf
export tiny-F16.gguf --force
export tiny-F16.gguf --preset Q8_0 --split 400KB -o split.gguf --json
export tiny-F16.gguf --plan plan.json --recipe recipe.txt --imatrix old.imatrix --output planned.gguf --json
export tiny-F16.gguf --set output.*=Q8_0 --fit 6bpw --allow Q4_K,Q6_K --sensitivity tiny.sensitivity.json -o fit.gguf --json
export net/model.onnx --json
export net/model.onnx --preset fp32 --json
export net/model.onnx --preset fp16 --json
export net/model.onnx --preset q8 --json
export net/model.onnx --preset q4 --json
export net/model.onnx --set up=q4z --block-size 128 --compute fp16 --json
export encoder --preset q4 -o site --json
recipe tiny-F16.gguf
recipe tiny-F16.gguf --preset Q4_K_S --set *=Q5_K --imatrix old.imatrix -o types.txt --json
recipe tiny-F16.gguf --plan plan.json --recipe types.txt --output again.txt
recipe tiny-F16.gguf --fit 5bpw --allow Q4_K,Q6_K --sensitivity tiny.sensitivity.json --json
recipe tiny-F16.gguf --block-size 256 --compute fp32 --json
compare tiny-F16.gguf tiny-Q4_K_M.gguf
compare tiny-F16.gguf split-00001-of-00002.gguf -o adopted.json --json
compare deep-F16.gguf tiny-Q4_K_M.gguf --json
compare net/model.onnx net/model_q4.onnx --output adopted-onnx.json --json
eval net/model.onnx net/model_q4.onnx net-q4.json --inputs inputs --baseline original --json
eval encoder encoder-q8.json --text text.txt --chunks 1 --tokenizer decoder/tokenizer.json --json
eval decoder decoder-q4.json --text text.txt --context 16 --chunks 2 --min-speed 1e12 --baseline q8 --json
eval decoder decoder-q4.json --questions questions.json --orderings cyclic --instruction Choose. --json
eval decoder decoder-q4.json --questions questions.json --orderings calibrated --baseline auto --json
eval decoder decoder-q4.json --questions questions.json --orderings permutation --no-cache --threads 1
eval net/model.onnx net/model_q4.onnx decoder/onnx/model.onnx --inputs inputs --json
measure net/model.onnx --inputs inputs --thorough --block-size 64 --compute fp32 --baseline original -o net.json --json
measure decoder --questions questions.json --orderings none --instruction Choose. --tokenizer encoder/tokenizer.json --output decoder.json --no-cache --threads 1
plan net/model.onnx --fit 6bpw --sensitivity net.json --json
inspect absent.gguf
inspect text.txt
plan tiny-F16.gguf --fit 1KB
plan tiny-F16.gguf --set absent=Q4_K
plan tiny-F16.gguf -o text.txt
export tiny-F16.gguf -o tiny-F16.gguf --force
eval tiny-F16.gguf tiny-Q4_K_M.gguf
inspect
inspect tiny-F16.gguf --json --csv
inspect tiny-F16.gguf --tiers Q9_Z
plan tiny-F16.gguf --preset Q9_Z
plan tiny-F16.gguf --allow Q4_K
plan net/model.onnx --block-size 7
measure net/model.onnx
quantise
--threads 1 --no-cache tiers --json
tiers --threads 1 --no-cache
sample --threads 1 --no-cache
setup --threads 1 --no-cache
inspect net/model.onnx --threads 1 --no-cache
plan net/model.onnx --threads 1 --no-cache
export net/model.onnx -o net/other.onnx --threads 1 --no-cache
recipe tiny-F16.gguf --threads 1 --no-cache
compare net/model.onnx net/other.onnx --threads 1 --no-cache
"""  # noqa: E501

WITH_LLAMA = """
tiers --json
inspect tiny-F16.gguf --tiers IQ3_S --json
imatrix tiny-F16.gguf --text text.txt --context 16 --chunks 2 --llama-args='-ngl 0' --threads 1 -o made.imatrix --json
imatrix tiny-F16.gguf --context 16 --chunks 1 --threads 1 --no-cache --output made.imatrix
export tiny-F16.gguf --imatrix made.imatrix --json
eval tiny-F16.gguf tiny-Q4_K_M.gguf --text text.txt --context 16 --chunks 2 --llama-args='-ngl 0' --threads 1 --json
eval tiny-F16.gguf tiny-Q4_K_M.gguf --questions questions.json --min-speed 1 --threads 1 --json
measure tiny-F16.gguf --text text.txt --context 16 --chunks 1 --llama-args='-ngl 0' --imatrix made.imatrix --threads 1 -o measured.json --json
"""  # noqa: E501

# Objects whose keys are names from the model or the tier table.
MAPS = re.compile(r"(^tensors|\[\]\.tiers|\.balanced_accuracy_by_key)$")
TYPE_NAMES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer", float: "number"}


def typed_paths(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    yield path, TYPE_NAMES.get(type(value), "null")
    if isinstance(value, list):
        for item in value:
            yield from typed_paths(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from typed_paths(item, f"{path}.{'*' if MAPS.search(path) else key}".removeprefix("."))


def keys_of(text: str) -> dict[str, str]:
    """Each key's path, such as tensors[].shape, and its types, such as "null number"."""
    types: dict[str, set[str]] = {}
    for path, name in typed_paths(json.loads(text)):
        types.setdefault(path, set()).add(name)
    return {path: " ".join(sorted(names)) for path, names in types.items() if path}


class Bench:
    """A folder of inputs, and a home, in which one program is run."""

    def __init__(self, program: Path, folder: Path, has_llama: bool) -> None:
        self.program, self.folder = program.absolute(), folder / "work"
        self.folder.mkdir()
        write_inputs(self.folder)
        own = ("XDG_", "TIERSCOPE_", "LLAMA_")
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith(own)}
        self.environment |= {"HOME": str(folder / "home"), "TIERSCOPE_PYTHON": sys.executable}
        if not has_llama:
            self.environment["PATH"] = str(self.folder / "bin")

    def run(self, line: str) -> Any:
        return run(self.program, *shlex.split(line), check=False, cwd=self.folder, env=self.environment)

    def files(self) -> set[str]:
        return {str(path.relative_to(self.folder)) for path in self.folder.rglob("*") if path.is_file()}

    def observe(self, line: str) -> Record:
        """The exit code, the shape of what is printed, and the files that appear, with the keys of those in JSON."""
        before, result = self.files(), self.run(line)
        seen: Record = {"exit": result.returncode}
        if "--json" in line and result.stdout:
            seen["keys"] = keys_of(result.stdout)
        if "--csv" in line and result.stdout:
            seen["columns"] = result.stdout.partition("\n")[0]
        if written := sorted(self.files() - before):
            seen["files"] = {
                name: keys_of((self.folder / name).read_text(encoding="utf-8"))
                if name.endswith(".json") and name in line.split()
                else {}
                for name in written
            }
        return seen

    def commands(self) -> list[str]:
        return re.findall(r"^  (\w+)  ", self.run("--help").stdout.partition("Subcommands:")[2], re.MULTILINE)

    def flags(self, command: str) -> list[str]:
        """Those of the program itself, for an empty command."""
        starts = re.findall(r"^  (-\S+)", self.run(f"{command} --help").stdout, re.MULTILINE)
        return sorted(flag for start in starts for flag in start.split(","))

    def tiers(self) -> dict[str, float]:
        table = json.loads(self.run("tiers --json").stdout)["tiers"]
        return {f"{tier['format']} {tier['name']}": tier["bpw"] for tier in table}

    def presets(self, model: str) -> list[str]:
        return re.findall(r"\w+", self.run(f"plan {model} --preset none").stderr.partition("the presets are")[2])

    def preset_tiers(self, line: str) -> str:
        """Each tensor's tier, in the order of their ids."""
        result = self.run(f"{line} --json")
        if result.returncode != 0:
            return str(result.stderr)
        return " ".join(each["tier"] for each in sorted(json.loads(result.stdout)["tensors"], key=lambda t: t["id"]))


def record(program: Path) -> Record:
    made: Record = {}
    for part, text in (("alone", ALONE), ("with llama.cpp", WITH_LLAMA)):
        with tempfile.TemporaryDirectory() as folder:
            bench = Bench(program, Path(folder), has_llama=part != "alone")
            lines = text.strip().splitlines()
            if part == "alone":
                made["flags"] = {command: " ".join(bench.flags(command)) for command in ["", *bench.commands()]}
                made["tiers"] = bench.tiers()
                lines += [f"{name} {flag}".strip() for name in made["flags"] for flag in ("-h", "--help", "--version")]
            plans = [
                f"plan {model} --preset {preset}"
                for model in ("deep-F16.gguf", "decoder")
                for preset in bench.presets(model)
            ]
            known = made.get("alone", {}).get("presets", {})
            made[part] = {
                "presets": {plan: bench.preset_tiers(plan) for plan in plans if plan not in known},
                "lines": {line: bench.observe(line) for line in lines},
            }
    return made


def lost_keys(recorded: dict[str, str], found: dict[str, str]) -> Iterator[str]:
    for path, types in recorded.items():
        now = found.get(path)
        if now is None:
            # A list of sentences or ids may be empty now. Its own key is checked like any other.
            # A tier was marked unavailable only where libggml was missing, which no tier needs any more.
            if not (path.endswith("[]") and types == "string") and path != "tiers[].unavailable":
                yield f"{path} is gone"
        elif types != "null" and (now == "null" or not set(now.split()) <= set(types.split())):
            yield f"{path} was {types}, and is {now}"


def losses(recorded: Record, found: Record) -> Iterator[str]:
    """What one command line no longer does. Keys, files and trailing columns may be added."""
    if found["exit"] != recorded["exit"]:
        yield f"it exited with {recorded['exit']}, and now with {found['exit']}"
        return
    yield from lost_keys(recorded.get("keys", {}), found.get("keys", {}))
    if not f"{found.get('columns', '')},".startswith(f"{recorded.get('columns', '')},"):
        yield f"its columns were {recorded.get('columns')}, and are {found.get('columns')}"
    for name, keys in recorded.get("files", {}).items():
        if name not in found.get("files", {}):
            yield f"{name} is not written"
        else:
            yield from (f"in {name}, {loss}" for loss in lost_keys(keys, found["files"][name]))


def upgraded(line: str) -> str:
    """By the changelog's steps: for a machine that is to have no llama.cpp, and for ONNX's former default preset."""
    line = re.sub(r"^setup(?!.* --(for|help))", "setup --for onnx", line)
    return re.sub(r"^export net/model.onnx(?= --json)", r"\g<0> --preset q4f16", line)


def replay(bench: Bench, part: Record) -> list[str]:
    lines = {upgraded(line): seen for line, seen in part["lines"].items()}
    lost = [f"{line}: {loss}" for line, seen in lines.items() for loss in losses(seen, bench.observe(line))]
    for line, tiers in part["presets"].items():
        if (found := bench.preset_tiers(line)) != tiers:
            lost.append(f"{line}: its tiers were {tiers}, and are {found}")
    return lost


def unexercised(release: Record) -> list[str]:
    """The recorded commands and flags that no successful line uses."""
    used = set()
    for part in ("alone", "with llama.cpp"):
        for line, seen in release[part]["lines"].items():
            command = ""
            for word in shlex.split(line) if seen["exit"] == 0 else []:
                command = command or (word if word in release["flags"] else "")
                used.add((command, word.partition("=")[0]))
    wanted = [(command, flag) for command, flags in release["flags"].items() for flag in flags.split()]
    return [f"{command} {flag}" for command, flag in wanted if (command, flag) not in used]


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(record(Path(sys.argv[1])), indent=1) + "\n", encoding="utf-8")
