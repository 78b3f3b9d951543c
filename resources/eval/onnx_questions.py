"""A decoder's logits for the letters that answer each question."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

from onnx_graphs import Model
from onnx_jobs import Job, Refusal, path_of, tokenizer_of, write_array


def letter_tokens(tokenizer: Any, prompt: str, count: int) -> list[int]:
    """After a space or else without one: whichever adds one token, another for each letter, and changes no other."""
    plain = tokenizer.encode(prompt, add_special_tokens=False).ids
    for separator in (" ", ""):
        texts = [prompt + separator + chr(ord("A") + number) for number in range(count)]
        longer = [tokenizer.encode(text, add_special_tokens=False).ids for text in texts]
        letters = [tokens[-1] for tokens in longer if tokens[:-1] == plain]
        if len(set(letters)) == count:
            return letters
    raise Refusal("its tokenizer has no single token for each answer letter")


def pruned_columns(job: Job, letters: Sequence[int], width: int) -> list[int]:
    if not job["files"]["slot_map.json"]:
        raise Refusal(f"its head is pruned to {width} rows, and there is no slot_map.json beside it to say which")
    path = path_of(job["files"]["slot_map.json"])
    try:
        slots = json.loads(path.read_bytes())
        kept = slots.get("keep") or sorted(slots["token_to_row"], key=slots["token_to_row"].get)
        kept = [int(token) for token in kept]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise Refusal(f'{path} does not list its rows\' token ids under "keep" ({error})') from error
    if len(kept) != width:
        raise Refusal(f"its head has {width} rows, and {path} lists {len(kept)}")
    if missing := [chr(ord("A") + number) for number, token in enumerate(letters) if token not in kept]:
        raise Refusal(f"the questions need the letter {missing[0]}, which {path} does not keep")
    return [kept.index(token) for token in letters]


def run_questions(model: Model, job: Job, output: BinaryIO) -> Iterator[float]:
    if "logits" not in model.main.outputs:
        raise Refusal("it has no logits output, so it cannot answer questions")
    tokenizer = tokenizer_of(job)
    letters = letter_tokens(tokenizer, *max(job["prompts"], key=lambda prompt: prompt[1]))
    output.write(b"_letters")
    for number, (text, count) in enumerate(job["prompts"], 1):
        logits = model.read(tokenizer.encode(text, add_special_tokens=False).ids, "logits", last_only=True)
        last = logits.reshape(-1, logits.shape[-1])[-1]
        is_whole = len(last) >= tokenizer.get_vocab_size(with_added_tokens=False)
        write_array(output, last[(letters if is_whole else pruned_columns(job, letters, len(last)))[:count]])
        yield number / len(job["prompts"])
