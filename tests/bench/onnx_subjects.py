"""Seven kinds of ONNX model, each with data to calibrate on and other data to score on."""

import os
import shutil
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from support.fixtures import LIBRIVOX, ensure
from support.programs import run


@dataclass(frozen=True)
class Subject:
    title: str
    folder: Path
    flag: str
    calibration: Path
    held_out: Path
    # Its figure's key in eval's JSON, and whether 1 is the best of that
    figure: str
    is_agreement: bool = False
    chunks: int = 4


def export_with_optimum(repository: str, task: str, output: Path) -> None:
    program = Path(os.environ["TIERSCOPE_CONVERTER"]) / "env" / "bin" / "optimum-cli"
    run(program, "export", "onnx", "-m", repository, "--task", task, output)
    (output / "onnx").mkdir()
    for name in ("model.onnx", "encoder_model.onnx", "decoder_model_merged.onnx"):
        if (output / name).exists():
            (output / name).rename(output / "onnx" / name)
    for graph in output.glob("*.onnx"):
        graph.unlink()


def deal_out(package: str, pattern: str, least_bytes: int, counts: tuple[int, int], output: Path) -> None:
    """A Debian package's files, without installing it. Those with the same start of a name stay on one side."""
    with TemporaryDirectory() as folder:
        run("apt-get", "download", package, cwd=folder)
        run("dpkg-deb", "-x", *Path(folder).glob("*.deb"), folder)
        files = {path.name: path for path in sorted(Path(folder).rglob(pattern)) if path.is_file()}
        names = sorted(
            (name for name, path in files.items() if path.stat().st_size >= least_bytes),
            key=lambda name: zlib.crc32(name.encode()),
        )
        for side, (part, count) in enumerate(zip(("calibration", "held-out"), counts, strict=True)):
            own = [files[name] for name in names if (zlib.crc32(name[:4].lower().encode()) % 3 > 0) == side]
            copy_into(output / part, own[:count])


def copy_into(folder: Path, files: Iterable[Path]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        shutil.copy(file, folder)


def gather_sounds(output: Path) -> None:
    deal_out("asterisk-core-sounds-en-wav", "*.wav", 90_000, (16, 27), output)
    copy_into(output / "held-out", LIBRIVOX.glob("*.wav"))


def subjects(real: Path) -> list[Subject]:
    pictures, sounds = real / "pictures", real / "sounds"
    ensure(pictures, lambda path: deal_out("opencv-doc", "*.jpg", 15_000, (48, 160), path))
    ensure(sounds, gather_sounds)
    ensure(real / "resnet", lambda path: export_with_optimum("microsoft/resnet-50", "image-classification", path))
    ensure(real / "vit", lambda path: export_with_optimum("google/vit-base-patch16-224", "image-classification", path))
    ensure(real / "t5", lambda path: export_with_optimum("google-t5/t5-small", "text2text-generation-with-past", path))
    reranker = "cross-encoder/ms-marco-MiniLM-L6-v2"
    ensure(real / "reranker", lambda path: export_with_optimum(reranker, "text-classification", path))
    text = "--text", real / "calibration.txt", real / "held-out.txt"
    images = "--images", pictures / "calibration", pictures / "held-out", "same_top", True, 160
    return [
        Subject("MiniLM", real / "minilm", *text, "cosine", True),
        Subject("SmolLM2", real / "smollm2-onnx", *text, "kl_divergence"),
        Subject("T5 small", real / "t5", *text, "word_error_rate"),
        Subject("Cross-encoder", real / "reranker", *text, "rank_agreement", True),
        Subject("ResNet-50", real / "resnet", *images),
        Subject("ViT-B/16", real / "vit", *images),
        Subject(
            "Whisper tiny",
            real / "whisper",
            "--audio",
            sounds / "calibration",
            sounds / "held-out",
            "word_error_rate",
            chunks=32,
        ),
    ]
