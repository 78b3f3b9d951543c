"""A chat model's template, and its own replies."""

import datetime
from collections.abc import Callable
from pathlib import Path

import numpy as np
from onnx_graphs import Context, Model
from onnx_jobs import NOTE, Job, arrays_of, path_of, settings_of, write_array, write_text
from onnx_writing import Writer, compare

Messages = list[dict[str, str]]


def chat_template_of(job: Job, asks: bool = False) -> Callable[[Messages], str] | None:
    config, own = settings_of(job, "tokenizer_config.json"), job["files"]["chat_template.jinja"]
    source = path_of(own).read_text(encoding="utf-8") if own else config.get("chat_template")
    if isinstance(source, list):
        source = next(each["template"] for each in source if each["name"] == "default")
    if not source:
        return None
    import jinja2.sandbox  # A Python that the user names may lack it.

    environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    names = {
        key: value["content"] if isinstance(value, dict) else value
        for key, value in config.items()
        if key.endswith("_token")
    }
    # A fixed day, so that a calibration does not depend on when it was made.
    template = environment.from_string(source, {**names, "strftime_now": datetime.date(2025, 1, 1).strftime})
    return lambda messages: template.render(messages=messages, add_generation_prompt=asks)


def record_replies(model: Model, job: Job) -> None:
    """The original answers each prompt, and every version reads those answers. One that cannot chat writes no file."""
    path, reference = (Path(f"{path_of(job[key])}.replies") for key in ("output", "reference"))
    path.unlink(missing_ok=True)
    try:
        template = chat_template_of(job, asks=True) if job["chats"] else None
        prompts = [template([{"role": "user", "content": chat}]) for chat in job["chats"]] if template else []
    except Exception as error:
        with path.open("wb") as output:
            output.write(b"_written")
            write_text(output, f"Its replies were not scored, since the chat template failed: {error}.", NOTE)
        return
    if not prompts:
        return
    writer, theirs = Writer(model, job), arrays_of(reference) if job["reference"] else None
    with path.open("wb") as output:
        output.write(b"_written")
        for text in prompts:
            prompt = writer.tokenizer.encode(text, add_special_tokens=False).ids
            if theirs:
                known, compared, _ = (next(theirs) for _ in range(3))
                tokens = known.astype(int).tolist()
            else:
                tokens = prompt + [token for token, _ in writer.steps(Context(), prompt, job["reply_tokens"])]
            logits = model.read(tokens[:-1], "logits")[len(prompt) - 1 :]
            for values in (np.array(tokens), *compare(logits, compared if theirs else None)):
                write_array(output, values)
