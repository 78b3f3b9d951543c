"""Runs ONNX models for Tierscope, which does the scoring.

Each line of standard input is a job in JSON. It is answered by lines of {"progress": share}, and then by one with its
result or its "error".
"""

import json
import sys
from collections.abc import Callable

import onnxruntime
import tokenizers
from onnx_chats import record_replies
from onnx_graphs import Context, Model
from onnx_jobs import Job, cause_of, path_of, tokenizer_of
from onnx_questions import run_questions
from onnx_scoring import predicts_tokens, run_samples
from onnx_timing import time_by_turns
from onnx_writing import Writer


def send(**fields: object) -> None:
    print(json.dumps(fields), flush=True)


def score(job: Job) -> dict[str, float]:
    model = Model(job)
    with path_of(job["output"]).open("wb") as output:
        for share in (run_questions if job["kind"] == "questions" else run_samples)(model, job, output):
            send(progress=share)
    reads_text = model.tokens and job["kind"] in ("text", "questions") and not model.encoder
    facts = {"tokens_per_second": model.tokens / model.seconds} if reads_text else {}
    if predicts_tokens(model, job):
        record_replies(model, job)
    return facts


def continue_text(job: Job) -> dict[str, str]:
    writer = Writer(Model(job), job)
    prompt = writer.tokenizer.encode(job["prompt"]).ids
    tokens = [token for token, _ in writer.steps(Context(), prompt, job["tokens"])]
    return {"text": writer.text_of(prompt + tokens)[len(writer.text_of(prompt)) :]}


def spell(job: Job) -> dict[str, list[str]]:
    """A token's text may depend on the one before it."""
    decode, tokens = tokenizer_of(job).decode, job["tokens"]
    runs = [tokens[max(at - 1, 0) : at + 1] for at in range(len(tokens))]
    return {"pieces": [decode(run)[len(decode(run[:-1])) :] for run in runs]}


ACTIONS: dict[str, Callable[[Job], Job]] = {
    "score": score,
    "time": time_by_turns,
    "continue": continue_text,
    "spell": spell,
}


def main() -> None:
    send(onnxruntime=onnxruntime.__version__, tokenizers=tokenizers.__version__)
    for line in sys.stdin.buffer:
        # Models that draw noise must draw the same each time.
        onnxruntime.set_seed(0)
        try:
            job = json.loads(line)
            send(**ACTIONS[job["action"]](job))
        except Exception as error:
            send(error=cause_of(error))


if __name__ == "__main__":
    main()
