"""The names under which transformers, diffusers, PEFT, timm and OpenCLIP save a model's files."""

from __future__ import annotations

import re
from collections.abc import Iterable

CONFIG = "config.json"
ADAPTER_CONFIG = "adapter_config.json"
PIPELINE_INDEX = "model_index.json"
"""diffusers' list of the models that make a pipeline, each in a subfolder."""

# In the order of transformers' `from_pretrained`: safetensors before pickles, and one file before an index.
USUAL_WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
    "diffusion_pytorch_model.safetensors",
    "diffusion_pytorch_model.safetensors.index.json",
    "diffusion_pytorch_model.bin",
    "diffusion_pytorch_model.bin.index.json",
    "open_clip_model.safetensors",
    "open_clip_pytorch_model.bin",
    "adapter_model.safetensors",
    "adapter_model.bin",
)
_VARIANT = re.compile(r"\.(?!index\.|safetensors\.|bin\.)\w+(?=\.)")
_SHARD = re.compile(r"-[0-9]{5,6}-of-[0-9]{5,6}(?=\.)")


def usual_name(name: str) -> str | None:
    """The usual name of a weight file or of a variant of it: `model.safetensors` for `model.fp16.safetensors`."""
    plain = _VARIANT.sub("", name, count=1)
    return plain if plain in USUAL_WEIGHTS else None


def main_weights(names: Iterable[str]) -> str | None:
    """The file that a folder with these files is loaded from. A variant is taken only if there is no other."""
    ranked = [(usual != name, USUAL_WEIGHTS.index(usual), name) for name in names if (usual := usual_name(name))]
    return min(ranked)[2] if ranked else None


def config_of(weights: str) -> str:
    return ADAPTER_CONFIG if weights.startswith("adapter_") else CONFIG


def is_shard(name: str) -> bool:
    return _SHARD.search(name) is not None


def unsharded(name: str) -> str:
    """The name without its shard number: `model.safetensors` for `model-00002-of-00003.safetensors`."""
    return _SHARD.sub("", name)
