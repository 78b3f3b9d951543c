"""Models that answer a sample with tokens: Whisper, T5 and their kin, and those that label each frame of sound."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from onnx_graphs import Context, Model
from onnx_jobs import Array, Job, Refusal, labels_of, log_softmax, settings_of, tokenizer_of
from onnx_samples import Sample

# The original's likeliest tokens at each step are compared one by one, and the rest as a whole.
COMPARED = 32
MOST_TOKENS = 160
# A calibration learns enough from the start of each answer to a text.
CALIBRATED_TOKENS = 24


@dataclass(frozen=True)
class Written:
    # The original's, with the prompt
    tokens: Array
    compared: Array
    log_chances: Array
    text: str


def words_of(text: str) -> str:
    """Without case or punctuation. In scripts that have no spaces, each character is a word."""
    plain = "".join(" " if unicodedata.category(each)[0] in "PS" else each for each in re.sub("['\u2019]", "", text))
    return " ".join(re.sub("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]", r" \g<0> ", plain.casefold()).split())


def compare(logits: Array, compared: Array | None) -> tuple[Array, Array]:
    """For rows of logits."""
    chances = log_softmax(logits.astype(np.float64))
    count = min(COMPARED, logits.shape[1] - 1)
    if compared is None:
        compared = np.argpartition(-chances, count, axis=1)[:, :count]
    compared = compared.astype(int).reshape(len(logits), count)
    if compared.max() >= logits.shape[1]:
        raise Refusal("its vocabulary is not the original's, so it is not a version of it")
    picked = np.take_along_axis(chances, compared, axis=1)
    rest = np.log((1 - np.exp(picked).sum(axis=1, keepdims=True)).clip(1e-12))
    return compared, np.hstack([picked.clip(-60), rest])


class Writer:
    """Greedily, as transformers does by default."""

    def __init__(self, model: Model, job: Job) -> None:
        self.model, self.tokenizer = model, tokenizer_of(job)
        self.config = settings_of(job, "config.json") | settings_of(job, "generation_config.json")
        self.ends = np.ravel(self.config.get("eos_token_id", [])).tolist()
        self.most = CALIBRATED_TOKENS if job["action"] == "capture" and job["kind"] != "audio" else MOST_TOKENS

    def prompt(self, context: Context) -> list[int]:
        config = self.config
        start = config.get("decoder_start_token_id", config.get("decoder", {}).get("bos_token_id"))
        if start is None:
            raise Refusal("no config.json beside it gives the decoder_start_token_id")
        if not (languages := list(config.get("lang_to_id", {}).values())):
            forced = [token for _, token in config.get("forced_decoder_ids") or []]
            return [start, *(token for token in forced or [config.get("forced_bos_token_id")] if token is not None)]
        language = languages[self.model.step(context, [start])[0][languages].argmax()]
        return [start, language, config["task_to_id"]["transcribe"], config["no_timestamps_token_id"]]

    def choose(self, logits: Array, is_first: bool) -> int:
        allowed = logits.copy()
        for key in ("suppress_tokens", "begin_suppress_tokens")[: 1 + is_first]:
            allowed[[token for token in self.config.get(key) or [] if token < len(logits)]] = -np.inf
        return int(allowed.argmax())

    def steps(
        self, context: Context, prompt: Sequence[int], most: int, is_first: bool = True
    ) -> Iterator[tuple[int, Array]]:
        for number in range(most):
            logits, context = self.model.step(context, prompt)
            prompt = [self.choose(logits, is_first and number == 0)]
            yield prompt[0], logits
            if prompt[0] in self.ends:
                return

    def text_of(self, tokens: Sequence[int]) -> str:
        return str(self.tokenizer.decode([token for token in tokens if token not in self.ends])).strip()

    def lead(self, sample: Sample) -> Written:
        context = self.model.encode(sample.feeds)
        prompt = self.prompt(context)
        # An answer far longer than its text has fallen into a loop.
        most = min(self.most, 2 * sample.feeds["input_ids"].size + 16) if sample.is_text else self.most
        tokens, logits = zip(*self.steps(context, prompt, most), strict=True)
        return Written(np.array([*prompt, *tokens]), *compare(np.array(logits), None), self.text_of(tokens))

    def follow(self, sample: Sample, theirs: Array, compared: Array, count: int) -> Written:
        """Reads the original's last `count` tokens one by one. From where it would choose another, it writes alone."""
        context, tokens = self.model.encode(sample.feeds), theirs.astype(int).tolist()
        unread, wanted = tokens[:-count], tokens[-count:]
        own, rows = wanted, []
        for place, token in enumerate(wanted):
            logits, context = self.model.step(context, unread)
            rows.append(logits)
            unread = [token]
            if own is wanted and (other := self.choose(logits, place == 0)) != token:
                most = min(self.most, 2 * count + 8) if wanted[-1] in self.ends else count
                left = 0 if other in self.ends else most - place - 1
                own = [*wanted[:place], other, *(each for each, _ in self.steps(context, [other], left, False))]
        return Written(theirs, *compare(np.array(rows), compared), self.text_of(own))


def labelled(logits: Array, background: int, compared: Array | None, text: str) -> Written:
    labels = logits.argmax(axis=1)
    return Written(np.where(labels == background, -1, labels), *compare(logits, compared), text)


def label_frames(logits: Array, job: Job, compared: Array | None) -> Written:
    """Connectionist temporal classification: repeats and blanks are dropped."""
    vocabulary = tokenizer_of(job).get_vocab() if job["files"]["tokenizer.json"] else settings_of(job, "vocab.json")
    spelling = {number: token for token, number in vocabulary.items() if isinstance(number, int)}
    blank = settings_of(job, "config.json").get("pad_token_id", 0)
    tokens = [int(token) for token, _ in groupby(logits.argmax(axis=1)) if token != blank]
    text = re.sub("[|\u2581]", " ", "".join(spelling.get(token, f" {token} ") for token in tokens))
    return labelled(logits, blank, compared, " ".join(text.split()))


def label_tokens(logits: Array, job: Job, compared: Array | None) -> Written:
    """The background is the class called O. A tagger that labels every token has none."""
    names = labels_of(job)
    if len(names) != logits.shape[1]:
        raise Refusal(f'it gives {logits.shape[1]} scores for each token, and no config.json names them in "id2label"')
    background = next((number for number, name in names.items() if name in ("O", "0", "LABEL_0")), -1)
    found = " ".join(names[label] for label in logits.argmax(axis=1) if label != background)
    return labelled(logits, background, compared, found)
