"""What each graph of a model is fed, as the runner's own modules prepare it, for peers and for the browser."""

import sys
from itertools import islice
from pathlib import Path
from typing import Any

from bench.onnx_subjects import Subject
from support.programs import ROOT

sys.path.append(str(ROOT / "resources" / "eval"))
from onnx_graphs import Model
from onnx_samples import samples_of
from onnx_timing import PROMPT_TOKENS
from onnx_writing import Writer

SETTINGS = ("tokenizer.json", "config.json", "generation_config.json", "preprocessor_config.json")


class Recording:
    """Stands in for a session."""

    def __init__(self, session: Any) -> None:
        self.session, self.feeds = session, list[dict[str, Any]]()

    def get_outputs(self) -> Any:
        return self.session.get_outputs()

    def run(self, wanted: list[str], feeds: dict[str, Any]) -> Any:
        self.feeds.append(feeds)
        return self.session.run(wanted, feeds)


def feeds_of(subject: Subject, graphs: list[Path], data: Path, count: int) -> list[list[dict[str, Any]]]:
    """For each graph, its feeds for so many inputs. A decoder's are those of its first step."""
    text = data.read_text(encoding="utf-8") if data.is_file() else ""
    job = {
        "action": "score",
        "kind": subject.flag.removeprefix("--"),
        "threads": 0,
        "graphs": [bytes(path) for path in graphs],
        "files": {name: bytes(subject.folder / name) for name in SETTINGS if (subject.folder / name).exists()},
        "folder": bytes(data),
        "samples": [] if text else [bytes(Path(path.name)) for path in sorted(data.iterdir())],
        "most_samples": count,
        "passages": [text[start : start + 240] for start in range(0, len(text), 240)],
        "pairs": [[text[start : start + 60], text[start + 60 : start + 300]] for start in range(0, len(text), 300)],
        "context": 512,
        "preparation": dict.fromkeys(("size", "mean", "deviation", "sample_rate")),
    }
    model = Model(job)
    for graph in model.graphs:
        graph.session = Recording(graph.session)
    if model.main.has_cache and not model.encoder:
        tokens = Writer(model, job).tokenizer.encode(text).ids
        for number in range(count):
            model.read(tokens[number * PROMPT_TOKENS :][:PROMPT_TOKENS], "logits", last_only=True)
    else:
        for sample in islice(samples_of(model, job), count):
            if model.encoder:
                context = model.encode(sample.feeds)
                model.step(context, Writer(model, job).prompt(context)[:1])
            else:
                sample.graph.run(sample.feeds, sample.graph.outputs)
    return [graph.session.feeds for graph in model.graphs]
