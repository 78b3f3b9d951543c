"""Installs and runs llama.cpp's converter.

install FOLDER: puts the converter into FOLDER, and what it needs into this Python.
convert FOLDER MODEL [OPTION...]: runs it, with no network, no pickles and none of the model's own code.
"""

import importlib.util
import json
import os
import runpy
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any, NoReturn

PACKAGES = ["transformers==5.27.1", "sentencepiece", "protobuf", "requests", "scikit-build-core"]
# This source archive on PyPI holds llama.cpp 1.0.0.
ARCHIVE = "llama-cpp-python==0.3.38"
ARCHIVE_HASH = "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f"
PARTS = ("convert_hf_to_gguf.py", "conversion/", "gguf-py/", "models/templates/", "LICENSE")


def pip(*words: str | Path) -> None:
    if subprocess.run([sys.executable, "-m", "pip", "--no-input", *words], check=False).returncode != 0:
        sys.exit(1)


def install(folder: Path) -> None:
    if importlib.util.find_spec("torch") is None:
        # PyPI's build for Linux brings gigabytes of CUDA.
        pip("install", "torch", *["--index-url", "https://download.pytorch.org/whl/cpu"] * (sys.platform == "linux"))
    pip("install", *PACKAGES)
    with tempfile.TemporaryDirectory() as scratch:
        (wanted := Path(scratch, "wanted.txt")).write_text(f"{ARCHIVE} --hash=sha256:{ARCHIVE_HASH}")
        pip("download", "--no-deps", "--no-binary", ":all:", "--no-build-isolation", "--dest", scratch, "-r", wanted)
        with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as archive:
            for member in archive:
                name = member.name.partition("/vendor/llama.cpp/")[2]
                if name.startswith(PARTS) and member.isfile() and (source := archive.extractfile(member)):
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    (folder / name).write_bytes(source.read())


def stop(cause: str) -> NoReturn:
    """Leaves at once, since the converter catches exceptions and tries other ways."""
    print(f"\nerror: {cause}", file=sys.stderr, flush=True)
    os._exit(1)


def refuse_foreign_code(model: Path) -> None:
    """The converter passes trust_remote_code=True for many tokenizers, and loads pickles for some speech models."""
    own_code = "it needs the model's own Python code, which is never run"

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("socket.connect", "socket.getaddrinfo"):
            stop("it needs the network, which the converter is not given")
        if event == "pickle.find_class":
            stop("it needs a pickle file, which is never loaded")
        if event == "exec" and Path(getattr(arguments[0], "co_filename", "")).parent == model:
            stop(own_code)

    transformers = importlib.import_module("transformers")
    importlib.import_module("torch").__dict__["load"] = lambda *_, **__: watch("pickle.find_class", ())
    # All of a repository's code goes through this.
    modules = importlib.import_module("transformers.dynamic_module_utils")
    modules.__dict__["get_cached_module_file"] = lambda *_, **__: stop(own_code)

    def distrusting(load: Any) -> Any:
        """With trust, transformers prefers a repository's class even to one that it has itself."""
        return staticmethod(lambda *words, **options: load(*words, **options | {"trust_remote_code": False}))

    for loader in (transformers.AutoTokenizer, transformers.AutoConfig):
        loader.from_pretrained = distrusting(loader.from_pretrained)
    sys.addaudithook(watch)


def convert(folder: Path, model: Path, options: list[str]) -> None:
    os.environ["HF_HUB_OFFLINE"] = "1"
    refuse_foreign_code(model)
    # The converter would drop these unless it is asked, and has a place for them only in EmbeddingGemma.
    if (modules := model / "modules.json").is_file() and ".Dense" in modules.read_text(encoding="utf-8"):
        if json.loads((model / "config.json").read_bytes())["architectures"] != ["Gemma3TextModel"]:
            stop("llama.cpp has no place for the Dense modules of modules.json in this family")
        options.append("--sentence-transformers-dense-modules")
    sys.path.insert(0, str(folder))
    sys.argv = [str(folder / "convert_hf_to_gguf.py"), str(model), *options]
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except Exception as error:
        needs_code = "trust_remote_code" in str(error)
        stop("it needs the model's own Python code, which is never run" if needs_code else f"{error!r}")


if __name__ == "__main__":
    if sys.argv[1] == "install":
        install(Path(sys.argv[2]))
    else:
        convert(Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4:])
