"""The colours and measures that the page and exported pictures share. Both read the same two JSON files."""

from __future__ import annotations

import functools
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Literal

import msgspec

if TYPE_CHECKING:
    from netloupe.model import Node

Theme = Literal["light", "dark"]

# Many categories share a few colours, so that a picture is not gaudy.
_COLOUR_KEYS = MappingProxyType(
    {
        "Layer": "layer",
        "Activation": "activation",
        "Pool": "pool",
        "Reduce": "pool",
        "Normalization": "normalization",
        "Attention": "attention",
        "Detection": "attention",
        "Shape": "shape",
        "Tensor": "tensor",
        "Transform": "tensor",
        "Quantization": "quantization",
        "Control": "control",
        "Loss": "control",
        "Data": "data",
        "Constant": "data",
        "Dropout": "data",
        "Custom": "unknown",
    }
)


class Palette(msgspec.Struct, frozen=True):
    background: str
    surface: str
    raised: str
    border: str
    text: str
    muted: str
    accent: str
    match: str
    card: str
    card_border: str
    header_text: str
    edge: str
    label: str
    frame: str
    frame_border: str
    marks: dict[str, str]
    heat: list[str]
    """An overlay's colours, from cold to hot."""
    categories: dict[str, str]
    """The colour for each `fill` of a band."""


class Metrics(msgspec.Struct, frozen=True):
    """Sizes in the scene's units, which are CSS pixels at actual size."""

    radius: float
    padding: float
    header_size: float
    row_size: float
    label_size: float
    label_height: float
    stub_size: float
    title_size: float
    title_sign: float
    """The room for the sign that folds a frame, before its title."""
    baseline: float
    """How far a text's baseline lies below its vertical centre, as a fraction of its size."""
    edge_width: float
    arrow_half_width: float
    frame_radius: float
    group_offset: float
    """How far the second plate of a folded group sticks out, to the right and below."""


class _Themes(msgspec.Struct):
    light: Palette
    dark: Palette


@functools.cache
def palette(theme: Theme) -> Palette:
    themes = msgspec.json.decode(Path(__file__).with_name("theme.json").read_bytes(), type=_Themes)
    return themes.dark if theme == "dark" else themes.light


@functools.cache
def metrics() -> Metrics:
    return msgspec.json.decode(Path(__file__).with_name("metrics.json").read_bytes(), type=Metrics)


def colour_key(node: Node) -> str:
    """The key of a layer's colour in `Palette.categories`."""
    return _COLOUR_KEYS.get(node.category, "other")
