"""Tells the kind of a model from its outputs and its config, and reduces them to what its users see."""

import re

import numpy as np
from onnx_graphs import Model
from onnx_jobs import Array, Feeds, Job, Refusal, labels_of, log_softmax, settings_of
from onnx_samples import Sample
from onnx_sounds import MOST_SECONDS, mel_power

UNSTATED_POOLING = (
    "No 1_Pooling/config.json says how the model is pooled, so the damage is the worse of the mean's and the first "
    "token's."
)
# core/runtimes/outputs.h has the same number of bands.
BANDS, WINDOW, HOP, USUAL_RATE = 40, 1024, 256, 22050
# Below the loudest band of a sound, in decibels.
AUDIBLE_RANGE = 60


def embedding_output(sample: Sample, outputs: Feeds) -> str | None:
    known = ["image_embeds", "audio_embeds", "pooler_output", "last_hidden_state"]
    if sample.is_text:
        known = ["sentence_embedding", "text_embeds", *list(outputs)[:1]]
    known += [name for name in outputs if re.search("embed|feature|pool", name.lower())]
    name = next((name for name in known if name in outputs), "")
    is_embedding = name and "logit" not in name and (sample.is_text or "logits" not in outputs)
    return name if is_embedding and outputs[name].ndim > 1 and outputs[name].size > 1 else None


def is_spoken(sample: Sample, name: str, values: Array) -> bool:
    """Tokens or phonemes go in, and one long row comes out."""
    reads_tokens = any(each.dtype.kind == "i" and each.ndim == 2 for each in sample.feeds.values())
    is_long = values.size == values.shape[-1] and not isinstance(sample.graph.output_shape(name)[-1], int)
    is_sound = bool(re.search("wav|audio", name.lower())) or (values.ndim > 2 and values.size > WINDOW)
    return reads_tokens and is_long and is_sound


def kind_of(model: Model, job: Job, sample: Sample, outputs: Feeds) -> tuple[str, Array]:
    """With the output that shows it. Any other kind is "tensors", of which nothing is assumed."""
    name, first = next(iter(outputs.items()), ("", np.zeros(0)))
    if {"logits", "pred_boxes"} <= set(outputs) and outputs["logits"].ndim == 3 and labels_of(job):
        return "boxes", first
    if name and first.ndim and is_spoken(sample, name, first):
        return "speech", first
    if job["kind"] == "inputs":
        return "tensors", first
    if sample.is_text and model.is_reranker:
        return "ranking", first
    if embedding := embedding_output(sample, outputs):
        return "embedding", outputs[embedding]
    logits = outputs.get("logits", first if len(outputs) == 1 else np.zeros(0))
    if logits.ndim > 1 and logits.size == logits.shape[1] > 1:
        return "choices" if sample.is_text else "classes", logits
    if "logits" in outputs and logits.ndim == 3 and logits.shape[2] > 1 and (sample.is_text or job["kind"] == "audio"):
        return "labels", logits
    return "tensors", first


def pooled(states: Array, job: Job) -> Array | None:
    """As sentence-transformers does, which joins several modes end to end. Nothing if the folder names none."""
    config, steps = settings_of(job, "1_Pooling/config.json"), np.arange(1, len(states) + 1)
    modes = {
        "cls": states[0],
        "max": states.max(axis=0),
        "mean": states.mean(axis=0),
        "mean_sqrt_len": states.sum(axis=0) / np.sqrt(len(states)),
        "weightedmean": np.average(states, axis=0, weights=steps),
        "lasttoken": states[-1],
    }
    flagged = [key.removeprefix("pooling_mode_") for key, value in config.items() if value is True and "_mode_" in key]
    wanted = [re.sub("_tokens?$", "", str(mode)) for mode in np.ravel(config.get("pooling_mode") or flagged)]
    if unknown := set(wanted) - set(modes):
        raise Refusal(f"its 1_Pooling/config.json names the unknown pooling {min(unknown)}")
    return np.concatenate([modes[mode] for mode in wanted]) if wanted else None


def detections(outputs: Feeds, job: Job) -> tuple[Array, str]:
    """Each query's class, score and box, and the names of those found. A class beyond the named ones means nothing."""
    logits, names = outputs["logits"][0].astype(np.float64), labels_of(job)
    if logits.shape[1] - len(names) not in (0, 1):
        raise Refusal(f'it gives {logits.shape[1]} scores for each box, and "id2label" names {len(names)} classes')
    chances = np.exp(log_softmax(logits))[:, :-1] if logits.shape[1] > len(names) else (1 + np.tanh(logits / 2)) / 2
    classes, scores = chances.argmax(axis=1), chances.max(axis=1)
    found = ", ".join(sorted(names.get(int(number), "") for number in classes[scores >= 0.5]))
    return np.c_[classes, scores, outputs["pred_boxes"][0]], found


def spectrum(wave: Array, job: Job) -> Array:
    rate = settings_of(job, "config.json").get("sampling_rate", USUAL_RATE)
    heard = np.pad(wave[: MOST_SECONDS * rate].astype(np.float64), WINDOW // 2)
    levels = 10 * np.log10(mel_power(heard, WINDOW, HOP, BANDS, rate).clip(1e-12))
    return np.asarray(levels.clip(levels.max() - AUDIBLE_RANGE).T)
