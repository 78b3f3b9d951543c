"""Pictures as a model's input, by the rules of transformers' image processors."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from onnx_graphs import type_of
from onnx_jobs import Array, Job, Refusal, preparation_of

IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
CLIP = {"image_mean": [0.48145466, 0.4578275, 0.40821073], "image_std": [0.26862954, 0.26130258, 0.27577711]}
CROPPED = {"do_center_crop": True, "crop_size": 224}
# What each processor takes for a key that its file leaves out. "edge" makes a lone size the shorter edge's.
USUAL: dict[str, Any] = {"size": 224, "resample": 2, "image_mean": 0.5, "image_std": 0.5, "rescale_factor": 1 / 255}
FAMILIES: dict[str, dict[str, Any]] = {
    "ViT": {},
    "ConvNext": {"edge": True, "size": 384, "resample": 3, "crop_pct": 224 / 256},
    "CLIP": {"edge": True, "resample": 3, **CROPPED, **CLIP},
    "ChineseCLIP": {"edge": True, "resample": 3, **CROPPED, **CLIP},
    "Bit": {"edge": True, "resample": 3, **CROPPED, **CLIP},
    "MobileNetV1": {"edge": True, "size": 256, **CROPPED},
    "MobileNetV2": {"edge": True, "size": 256, **CROPPED},
    "MobileViT": {
        "edge": True,
        "resample": 3,
        **CROPPED,
        "crop_size": 256,
        "do_flip_channel_order": True,
        "do_normalize": False,
    },
    "DeiT": {"size": 256, "resample": 3, **CROPPED},
    "Beit": {"resample": 3, "crop_size": 224},
    "Siglip": {"resample": 3},
    "Segformer": {"size": 512, **IMAGENET},
    "Detr": {"edge": True, "size": 800, "max_size": 1333, **IMAGENET},
    "ConditionalDetr": {"edge": True, "size": 800, "max_size": 1333, **IMAGENET},
    "DeformableDetr": {"edge": True, "size": 800, "max_size": 1333, **IMAGENET},
    "RTDetr": {"size": 640, "do_normalize": False},
    "Blip": {"size": 384, "resample": 3, **CLIP},
    "Yolos": {"edge": True, "size": 800, "max_size": 1333, "multiple": 16, **IMAGENET},
}


def sides_of(size: Any) -> tuple[int, int]:
    """The width and the height."""
    if isinstance(size, dict):
        return size.get("width") or size["shortest_edge"], size.get("height") or size["shortest_edge"]
    return (size, size) if isinstance(size, int) else (size[1], size[0])


def with_shorter_edge(sides: tuple[int, int], edge: int, longest: int | None) -> tuple[int, int]:
    short, long = sorted(sides)
    if longest and long / short * edge > longest:
        short, long = round(longest * short / long), longest
    else:
        short, long = edge, int(edge * long / short)
    return (short, long) if sides[0] <= sides[1] else (long, short)


class Pictures:
    def __init__(self, job: Job, declared: Any) -> None:
        if len(declared.shape) != 4:
            raise Refusal(f"its input {declared.name} has the shape {declared.shape}, which is no picture's")
        self.channels_last = declared.shape[3] in (1, 3) and declared.shape[1] not in (1, 3)
        channels, height, width = (declared.shape[axis] for axis in ((3, 1, 2) if self.channels_last else (1, 2, 3)))
        self.mode = "L" if channels == 1 else "RGB"
        self.takes_bytes = type_of(declared) == np.uint8
        config, given = preparation_of(job, "image_processor"), job["preparation"]
        kind = config.get("image_processor_type") or config.get("feature_extractor_type", "")
        rules = FAMILIES.get(re.sub("(ImageProcessor(Fast|Pil)?|FeatureExtractor)$", "", str(kind)))
        # Others have steps of their own, so even the keys that they share may mean something else.
        is_unknown = rules is None and bool(kind or (config and not {"size", "image_mean", "image_std"} <= set(config)))
        config = {} if is_unknown else config
        self.config = USUAL | (rules or {}) | config
        fixed = [width, height] if isinstance(width, int) and isinstance(height, int) and not config else None
        if sides := given["size"] or fixed:
            self.config |= {"size": {"width": sides[0], "height": sides[1]}, "do_resize": True, "do_center_crop": False}
        self.config |= {
            key: given[own] for key, own in (("image_mean", "mean"), ("image_std", "deviation")) if given[own]
        }
        needs = {"size": sides, "mean": given["mean"] or self.takes_bytes}
        needs["deviation"] = given["deviation"] or self.takes_bytes
        if not config and (missing := [name for name, value in needs.items() if not value]):
            cause = "there is no preprocessor_config.json beside it to give"
            if is_unknown:
                cause = f"Tierscope does not know the steps of {kind or 'its unnamed image processor'}, and so not"
            raise Refusal(f"{cause} the pictures' {', '.join(missing)}", "preparation")

    def geometry(self, sides: tuple[int, int]) -> tuple[tuple[int, int], tuple[int, int] | None]:
        """What a picture is resized to, and then cropped to."""
        config, size = self.config, self.config["size"]
        crop = sides_of(config["crop_size"]) if config.get("do_center_crop") and "crop_size" in config else None
        if not config.get("do_resize", True):
            return sides, crop
        if isinstance(size, int) and config.get("edge"):
            size = {"shortest_edge": size, "longest_edge": config.get("max_size")}
        if not isinstance(size, dict) or not (edge := size.get("shortest_edge")):
            return sides_of(size), crop
        if "crop_pct" not in config:
            (width, height), step = with_shorter_edge(sides, edge, size.get("longest_edge")), config.get("multiple", 1)
            return (width - width % step, height - height % step), crop
        return (with_shorter_edge(sides, int(edge / config["crop_pct"]), None) if edge < 384 else (edge, edge)), (
            edge,
            edge,
        )

    def load(self, path: Path) -> Array:
        from PIL import Image, ImageOps

        with Image.open(path) as file:
            picture = ImageOps.exif_transpose(file).convert(self.mode)
        sides, crop = self.geometry(picture.size)
        picture = picture.resize(sides, self.config["resample"])
        if crop:
            left, top = ((side - kept) // 2 for side, kept in zip(sides, crop, strict=True))
            picture = picture.crop((left, top, left + crop[0], top + crop[1]))
        return self.values_of(np.atleast_3d(np.asarray(picture)))

    def values_of(self, pixels: Array) -> Array:
        config = self.config
        if config.get("do_rescale", True) and not self.takes_bytes:
            pixels = pixels * config["rescale_factor"]
        if config.get("do_normalize", True) and not self.takes_bytes:
            pixels = (pixels - np.array(config["image_mean"])) / np.array(config["image_std"])
        if config.get("do_flip_channel_order"):
            pixels = pixels[..., ::-1]
        return (pixels if self.channels_last else pixels.transpose(2, 0, 1))[None]

    def blank(self) -> Array:
        sides, crop = self.geometry((224, 224))
        return self.values_of(np.zeros((*(crop or sides)[::-1], len(self.mode))))
