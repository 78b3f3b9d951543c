"""One or more graphs, run as a model. They are joined by the names that optimum and transformers.js give to inputs."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from onnx_jobs import Array, Feeds, Job, Refusal, labels_of, path_of, settings_of

ENCODED = "encoder_hidden_states"
PIXELS = "pixel_values"


def type_of(declared: Any) -> np.dtype[Any]:
    name = declared.type.removeprefix("tensor(").removesuffix(")")
    return np.dtype(str({"float": "float32", "double": "float64"}.get(name, name)))


class Graph:
    def __init__(self, path: Path, job: Job) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = job["threads"]
        options.log_severity_level = 4
        # Between its runs, a calibration or another session needs the cores.
        takes_turns = "taps" in job or len(job["graphs"]) > 1 or job["action"] == "time"
        options.add_session_config_entry("session.force_spinning_stop", str(int(takes_turns)))
        self.session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self.inputs = {declared.name: declared for declared in self.session.get_inputs()}
        outputs = [declared.name for declared in self.session.get_outputs()]
        self.taps = [name for name in outputs if name.startswith("tierscope/tap")]
        self.outputs = [name for name in outputs if not name.startswith("tierscope/tap")]
        self.seconds = 0.0
        # Is shown the taps' values after each run.
        self.watcher: Callable[[Feeds], None] = lambda _: None

    @property
    def has_cache(self) -> bool:
        return any(name.startswith("past") for name in self.inputs)

    def output_shape(self, name: str) -> list[Any]:
        """As it is declared, or of one unknown size."""
        return next(declared.shape for declared in self.session.get_outputs() if declared.name == name) or [None]

    def implied(self, name: str, given: Feeds, past: int, last_only: bool) -> Array:
        """An input that follows from those that are given."""
        count = next(iter(given.values())).shape[1]
        if name in ("attention_mask", "token_type_ids"):
            return np.full((1, past + count), name == "attention_mask")
        if name == "encoder_attention_mask":
            return np.ones(given[ENCODED].shape[:2])
        if name in ("position_ids", "cache_position"):
            return np.arange(past, past + count).reshape((1, -1) if name == "position_ids" else -1)
        if name == "use_cache_branch":
            return np.array([past > 0])
        if name in ("num_logits_to_keep", "logits_to_keep"):
            return np.array(int(last_only))
        if name == "pixel_mask" and PIXELS in given:
            return np.ones((1, *given[PIXELS].shape[2:]))
        if name.startswith("past"):
            # A batch of one, with no tokens before it.
            shape = enumerate(self.inputs[name].shape)
            return np.zeros([size if isinstance(size, int) else int(axis == 0) for axis, size in shape])
        ways = {PIXELS: "--images", "input_features": "--audio", "input_values": "--audio", "input_ids": "--text"}
        source = "text does" if "input_ids" in given else "these files do"
        raise Refusal(
            f"it needs the input {name}, which {source} not give, so run it with {ways.get(name, '--inputs')}"
        )

    def run(self, given: Feeds, wanted: Sequence[str], past: int = 0, last_only: bool = False) -> Feeds:
        """The first that is given is the sequence or the picture."""
        feeds = {
            name: np.asarray(
                given[name] if name in given else self.implied(name, given, past, last_only), type_of(each)
            )
            for name, each in self.inputs.items()
        }
        start = time.perf_counter()
        values = self.session.run([*wanted, *self.taps], feeds)
        self.seconds += time.perf_counter() - start
        self.watcher(dict(zip(self.taps, values[len(wanted) :], strict=False)))
        return dict(zip(wanted, values, strict=False))


@dataclass(frozen=True)
class Context:
    """What a decoder has read so far."""

    encoded: Feeds = field(default_factory=dict)
    tokens: tuple[int, ...] = ()
    cache: Feeds = field(default_factory=dict)


class Model:
    def __init__(self, job: Job, key: str = "graphs") -> None:
        self.graphs = [Graph(path_of(spelt), job) for spelt in job[key]]
        self.main, *others = self.graphs
        self.with_past = next((graph for graph in others if graph.has_cache), None)
        self.embedder = next(
            (graph for graph in others if list(graph.inputs) == ["input_ids"] and "inputs_embeds" in graph.outputs),
            None,
        )
        encoders = [graph for graph in others if graph not in (self.with_past, self.embedder)]
        self.encoder = encoders[0] if ENCODED in self.main.inputs and encoders else None
        classes = str(settings_of(job, "config.json").get("architectures"))
        self.has_one_label = "SequenceClassification" in classes and len(labels_of(job)) == 1
        self.tokens = 0

    @property
    def is_reranker(self) -> bool:
        """It gives one number for a text."""
        shapes = [declared.shape for declared in self.main.session.get_outputs() if declared.name in self.main.outputs]
        is_one = len(shapes) == 1 and (len(shapes[0]) == 1 or shapes[0][1:] == [1])
        return "input_ids" in self.main.inputs and (is_one or self.has_one_label) and not self.encoder

    @property
    def seconds(self) -> float:
        return sum(graph.seconds for graph in self.graphs)

    def reset_counts(self) -> None:
        self.tokens = 0
        for graph in self.graphs:
            graph.seconds = 0

    def reader_of(self, *names: str) -> Graph:
        """The graph that is given a sample."""
        return self.encoder or next((each for each in self.graphs if any(n in each.inputs for n in names)), self.main)

    def text_feeds(self, graph: Graph, tokens: Sequence[int]) -> Feeds:
        feeds = {"input_ids": np.array([tokens])}
        self.tokens += len(tokens)
        if self.embedder and "inputs_embeds" in graph.inputs:
            feeds |= self.embedder.run(feeds, ["inputs_embeds"])
        return feeds

    def read(self, tokens: Sequence[int], output: str, last_only: bool = False) -> Array:
        values = self.main.run(self.text_feeds(self.main, tokens), [output], last_only=last_only)[output]
        return np.asarray(values[0], np.float32)

    def encode(self, feeds: Feeds) -> Context:
        if not self.encoder:
            return Context()
        (states,) = self.encoder.run(feeds, self.encoder.outputs[:1]).values()
        return Context({ENCODED: states})

    def step(self, context: Context, tokens: Sequence[int]) -> tuple[Array, Context]:
        """The logits of the token after these."""
        graph = self.with_past if self.with_past and context.cache else self.main
        whole, past = (*context.tokens, *tokens), len(context.tokens) if context.cache else 0
        kept = [name for name in graph.outputs if name.startswith("present")]
        feeds = self.text_feeds(graph, whole[past:]) | context.encoded | context.cache
        values = graph.run(feeds, ["logits", *kept], past, last_only=True)
        taker, cache = self.with_past or self.main, dict(context.cache)
        for name in kept:
            # After the first step, a merged decoder gives empty keys and values for the encoder's states.
            for past_name in (name.replace("present", "past_key_values"), name.replace("present", "past")):
                if past_name in taker.inputs and not (past and ".encoder." in name):
                    cache[past_name] = values[name]
        logits = np.asarray(values["logits"], np.float32)
        return logits.reshape(-1, logits.shape[-1])[-1], Context(context.encoded, whole, cache)
