"""Times two versions of a model by turns, so that whatever else the machine does slows both alike."""

import time
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
from onnx_graphs import Context, Model
from onnx_jobs import Job, tokenizer_of
from onnx_samples import samples_of
from onnx_writing import Writer

PROMPT_TOKENS, SHORT_PROMPT_TOKENS, GENERATED_TOKENS = 128, 8, 16
LEAST_ROUNDS, MOST_ROUNDS, SECONDS = 5, 60, 1.0

Trials = dict[str, Callable[[], object]]


def generating(model: Model, context: Context, prompt: list[int]) -> Callable[[], None]:
    start = model.step(context, prompt)[1]

    def generate() -> None:
        later = start
        for _ in range(GENERATED_TOKENS):
            later = model.step(later, prompt[-1:])[1]

    return generate


def trials_of(model: Model, job: Job) -> Trials:
    """Reading one input and, for a decoder, writing some tokens."""
    is_decoder = "logits" in model.main.outputs and (model.main.has_cache or model.with_past)
    if job["kind"] == "questions" or (job["kind"] == "text" and is_decoder and not model.encoder):
        tokens = tokenizer_of(job).encode(job["text"][:4000] or job["prompts"][0][0]).ids
        tokens = tokens[: min(PROMPT_TOKENS, job["context"] or PROMPT_TOKENS)]
        trials: Trials = {"latency": lambda: model.read(tokens, "logits", last_only=True)}
        if is_decoder and any(name.startswith("present") for name in model.main.outputs):
            trials["generation"] = generating(model, Context(), tokens[:SHORT_PROMPT_TOKENS])
        return trials
    some = sorted(
        islice(samples_of(model, job), 9), key=lambda each: sum(values.size for values in each.feeds.values())
    )
    sample = some[len(some) // 2]
    if not model.encoder or job["kind"] == "inputs":
        return {"latency": lambda: sample.graph.run(sample.feeds, sample.graph.outputs)}
    context = model.encode(sample.feeds)
    prompt = Writer(model, job).prompt(context)
    trials = {"latency": lambda: model.step(model.encode(sample.feeds), prompt)}
    return trials | ({"generation": generating(model, context, prompt)} if is_decoder else {})


def rounds(models: list[Model], trials: list[Callable[[], object]]) -> Iterator[list[float]]:
    deadline = time.monotonic() + SECONDS
    # The first round only warms up.
    for number in range(MOST_ROUNDS + 1):
        for side in (number % 2, 1 - number % 2):
            models[side].reset_counts()
            trials[side]()
        if number:
            yield [model.seconds for model in models]
        if number >= LEAST_ROUNDS and time.monotonic() > deadline:
            return


def time_by_turns(job: Job) -> dict[str, list[list[float]]]:
    """For each figure, its median and half its interquartile range: the original's, the other's, and their ratio's."""
    models = [Model(job, "originals"), Model(job)]
    trials, figures = [trials_of(model, job) for model in models], {}
    for figure in trials[0].keys() & trials[1].keys():
        seconds = np.array(list(rounds(models, [each[figure] for each in trials])))
        values = seconds if figure == "latency" else GENERATED_TOKENS / seconds
        low, middle, high = np.percentile(np.c_[values, seconds[:, 1] / seconds[:, 0]], [25, 50, 75], axis=0)
        figures[figure] = np.c_[middle, (high - low) / 2].tolist()
    return figures
