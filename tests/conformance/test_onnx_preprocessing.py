"""Pictures and sounds become what transformers makes of them."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import soxr
import transformers
from onnx_images import Pictures
from onnx_sounds import Sounds
from PIL import Image
from transformers.image_utils import load_image

from support.fixtures import LIBRIVOX

PROCESSORS = {
    "ViT": {},
    "ViT ": {"size": 96, "image_mean": [0.4, 0.5, 0.6], "resample": 3},
    "ConvNext": {"size": 224, "crop_pct": 0.875, "resample": 3},
    "ConvNext ": {},
    "CLIP": {},
    "CLIP ": {"size": 64, "crop_size": 48},
    "Bit": {"size": {"shortest_edge": 256}, "crop_size": {"height": 224, "width": 200}},
    "DeiT": {},
    "MobileNetV2": {},
    "MobileNetV1": {},
    "MobileViT": {},
    "Beit": {},
    "Blip": {},
    "RTDetr": {},
    "ConditionalDetr": {"size": {"shortest_edge": 200, "longest_edge": 250}},
    "DeformableDetr": {"size": {"shortest_edge": 200, "longest_edge": 250}},
    "ChineseCLIP": {},
    "Yolos": {"size": {"shortest_edge": 200, "longest_edge": 250}},
    "Siglip": {"size": {"height": 64, "width": 80}},
    "Segformer": {},
    "Detr": {"size": {"shortest_edge": 200, "longest_edge": 250}},
}


def job_with(folder, config):
    (folder / "preprocessor_config.json").write_text(json.dumps(config))
    files = {"preprocessor_config.json": bytes(folder / "preprocessor_config.json")}
    return {"files": files, "preparation": dict.fromkeys(("size", "mean", "deviation", "sample_rate"))}


def declared(*shape):
    return SimpleNamespace(name="x", shape=shape, type="tensor(float)")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    scene = Image.fromarray(np.random.default_rng(0).integers(0, 256, (15, 23, 4), np.uint8)).resize((331, 207))
    turned = Image.Exif()
    turned[0x0112] = 6
    scene.convert("RGB").save(folder / "turned.jpg", exif=turned)
    for mode, name in {"L": "grey.jpg", "RGBA": "alpha.png", "CMYK": "print.jpg", "P": "palette.gif"}.items():
        scene.convert(mode).save(folder / name)
    return sorted(folder.iterdir())


@pytest.mark.parametrize("family", PROCESSORS)
def test_pictures(tmp_path, photos, family):
    name, config = f"{family.strip()}ImageProcessor", PROCESSORS[family]
    theirs = getattr(transformers, name + "Pil")(**config)
    ours = Pictures(job_with(tmp_path, {"image_processor_type": name, **config}), declared("N", 3, "H", "W"))
    for path in photos:
        expected = theirs(load_image(str(path)), return_tensors="np")["pixel_values"]
        np.testing.assert_allclose(ours.load(path), expected, atol=1e-5, err_msg=path.name)


@pytest.mark.parametrize(
    ("extractor", "key", "shape"),
    [
        (transformers.WhisperFeatureExtractor(), "input_features", (1, 80, 3000)),
        (transformers.WhisperFeatureExtractor(feature_size=128), "input_features", (1, 128, 3000)),
        (transformers.Wav2Vec2FeatureExtractor(), "input_values", (1, "T")),
    ],
    ids=["Whisper", "Whisper large", "Wav2Vec2"],
)
def test_sounds(tmp_path, extractor, key, shape):
    original = min(LIBRIVOX.glob("*.wav"))
    wave, rate = soundfile.read(original, dtype="float32")
    expected = extractor(wave, sampling_rate=rate, return_tensors="np")[key]
    ours = Sounds(job_with(tmp_path, json.loads(extractor.to_json_string())), declared(*shape))
    np.testing.assert_allclose(ours.load(original), expected, atol=1e-4)
    wide = soxr.resample(wave, rate, 44100, "VHQ")
    soundfile.write(tmp_path / "stereo.flac", np.c_[1.5 * wide, 0.5 * wide], 44100)
    assert np.abs(ours.load(tmp_path / "stereo.flac") - expected).mean() < 0.003
