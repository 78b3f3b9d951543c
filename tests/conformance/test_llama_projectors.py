"""The projector of a model that sees, and GGUF files that are not llama.cpp's."""

import shlex
from pathlib import Path

import numpy as np
import pytest
from checks import by_id, export_as_previewed, refusal, tiers_of
from converting import RECORD, edit_weights
from gguf_models import payloads, weights, write
from PIL import Image, ImageDraw

from support import checkpoints
from support.checkpoints import write_checkpoint
from support.programs import run, tierscope


@pytest.fixture
def folder(tmp_path):
    return write_checkpoint(tmp_path / "tiny", RECORD["gemma3-vision"])


@pytest.fixture
def picture(tmp_path):
    image = Image.new("RGB", (256, 256), "white")
    ImageDraw.Draw(image).ellipse((48, 48, 208, 208), "red")
    image.save(tmp_path / "circle.png")
    return tmp_path / "circle.png"


def types_in(file):
    return {name: each["type"] for name, each in by_id(tierscope("inspect", file, "--tiers", "F32")).items()}


def look(report, picture, *options):
    files = shlex.split(report["load"])[1:]
    return run(
        "llama-mtmd-cli", *files, "--image", picture, "-p", "What shape and colour is this?", "--temp", 0, *options
    )


def test_a_real_export_describes_a_picture(tmp_path, picture):
    folder = checkpoints.real_folder(RECORD["SmolVLM"]["repository"])
    report = tierscope("export", folder, "--set", "*=Q8_0", "--set", "v.blk.*=Q8_0", "-o", tmp_path / "out.gguf")
    # One view of the picture, where 17 tiles would take minutes.
    projector = tmp_path / "mmproj-out.gguf"
    run("gguf-set-metadata", "--force", projector, "clip.vision.preproc_image_size", 512)
    answer = look(report, picture, "-n", 24).stdout.lower()
    assert "red" in answer
    assert "circ" in answer


@pytest.mark.parametrize("title", ["qwen3.5", "qwen3-vl", "gemma3-vision", "gemma4", "gemma4-moe", "mistral3"])
def test_llama_cpp_takes_a_picture_through_each_projector(title, tmp_path, picture):
    folder = write_checkpoint(tmp_path / "tiny", RECORD[title])
    report = tierscope("export", folder, "--set", "*=Q8_0", "--set", "v.*=Q8_0", "-o", tmp_path / "out.gguf")
    assert "image decoded" in look(report, picture, "-n", 1, "--chat-template", "chatml", "-c", 4096, "-v").stderr


def test_the_projector_is_previewed_shared_between_mixes_and_left_in_floats(folder, tmp_path):
    report = export_as_previewed(folder, tmp_path / "tiny-Q4_0.gguf", "--preset", "Q4_0", "--set", "*ffn_up*=Q5_0")
    projector = tmp_path / "mmproj-tiny-BF16.gguf"
    assert report["load"].endswith(f"--mmproj {projector}")
    assert report["download"] == report["bytes"] + projector.stat().st_size
    assert set(types_in(projector).values()) == {"F32", "F16", "BF16"}
    assert not [name for name in types_in(tmp_path / "tiny-Q4_0.gguf") if name.startswith(("v.", "mm."))]
    written = projector.stat().st_mtime_ns
    fitted = tierscope("export", folder, "--fit", "8bpw")
    assert 7 < fitted["bpw"] <= 8
    assert (fitted["load"].endswith(str(projector)), projector.stat().st_mtime_ns) == (True, written)
    budget = fitted["download"] - 20_000
    assert budget - 5_000 < tierscope("plan", folder, "--fit", budget)["download"] <= budget


def test_a_hand_picked_projector_gets_the_name_of_its_mix(folder, tmp_path):
    report = export_as_previewed(folder, tmp_path / "mine.gguf", "--preset", "Q4_0", "--set", "v.blk.1.*=Q8_0")
    types = types_in(tmp_path / "mmproj-mine.gguf")
    assert (types["v.blk.0.ffn_up.weight"], types["v.blk.1.ffn_up.weight"]) == ("BF16", "Q8_0")
    assert report["download"] == sum(file.stat().st_size for file in tmp_path.glob("*.gguf"))
    assert tiers_of(report)["v.blk.1.ffn_up.weight"] == "Q8_0"


def test_only_the_user_drops_the_projector_and_a_plan_remembers_it(folder, tmp_path):
    kept = tierscope("export", folder, "-o", tmp_path / "kept.gguf")
    tierscope("plan", folder, "--projector", "none", "-o", tmp_path / "plan.json")
    (alone := tmp_path / "alone").mkdir()
    report = tierscope("export", folder, "--plan", tmp_path / "plan.json", "-o", alone)
    assert (report["download"], "mmproj" in report["load"]) == (kept["bytes"], False)
    assert [payloads(file) for file in alone.iterdir()] == [payloads(tmp_path / "kept.gguf")]

    edit_weights(folder, {"multi_modal_projector.mm_soft_emb_norm.weight": None})
    message = refusal("export", folder)
    assert "lack multi_modal_projector.mm_soft_emb_norm.weight" in message
    assert "--projector none" in message
    assert Path(tierscope("export", folder, "--projector", "none")["files"][0]["path"]).exists()


def test_a_ladder_has_one_projector(folder, tmp_path):
    words = [
        "--size",
        "Q4_0",
        "--size",
        "Q8_0",
        "--context",
        64,
        "--chunks",
        2,
        "--tokens",
        300,
        "-o",
        tmp_path / "ladder",
    ]
    for _ in range(2):
        rungs = tierscope("ladder", folder, *words)["rungs"]
        assert {rung["load"].split(" --mmproj ")[1] for rung in rungs} == {"./mmproj-tiny-BF16.gguf"}
    assert len(list((tmp_path / "ladder").glob("*.gguf"))) == 3


@pytest.mark.parametrize("preset", ["F16", "BF16"])
def test_a_plain_conversion_is_a_preset(preset, tmp_path):
    folder = write_checkpoint(tmp_path / "tiny", RECORD["gpt-oss-mxfp4"])
    assert tierscope("export", folder, "--preset", preset)["files"][0]["path"] == str(tmp_path / f"tiny-{preset}.gguf")
    assert set(types_in(tmp_path / f"tiny-{preset}.gguf").values()) == {"F32", preset, "MXFP4"}


@pytest.mark.parametrize(
    ("architecture", "quantised", "kept", "line"),
    [
        ("gemma3", "blk.0.ffn_up", ["v.blk.0.attn_q", "v.position_embedding", "mm.mm_input_projection"], "Ollama"),
        ("flux", "double_blocks.0.img_mlp.0", ["img_in", "time_in.in_layer", "final_layer.linear"], "ComfyUI"),
        ("hyvid", "single_blocks.1.linear1", ["txt_in.individual_token_refiner.blocks.0.mlp.fc1"], "ComfyUI"),
        (
            "",
            "model.diffusion_model.joint_blocks.0.x_block.mlp.fc1",
            ["model.diffusion_model.context_embedder"],
            "ComfyUI",
        ),
    ],
)
def test_what_another_makers_quantiser_leaves_alone_is_left_alone(architecture, quantised, kept, line, tmp_path):
    tensors = {f"{name}.weight": np.float16(weights(32, 256)) for name in [quantised, *kept]}
    model = write(tmp_path / "model.gguf", tensors, architecture=architecture)
    report = export_as_previewed(model, tmp_path / "out.gguf", "--preset", "Q4_K_S")
    assert types_in(tmp_path / "out.gguf") == {f"{name}.weight": "F16" for name in kept} | {
        f"{quantised}.weight": "Q4_K"
    }
    assert (report["load"][0], line in report["load"]) == ("#", True)
    if line == "Ollama":
        assert "Ollama's own dialect" in refusal("export", model, "--calibrate")
