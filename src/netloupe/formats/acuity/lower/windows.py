"""How convolutions and poolings spell their windows, over one, two or three axes."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.acuity.dialect import Dialect, Setting
from netloupe.formats.acuity.lower.parameters import integers, word
from netloupe.model import Details
from netloupe.ops import Layer, ShapeError, Window

_OLD_PADDINGS = ("pad_d", "pad_h", "pad_w")
_OLD_END_PADDINGS = ("pad_d_d", "pad_h_b", "pad_w_r")


def suffixes(layer: Layer) -> Sequence[str]:
    """The suffix of the layer's parameters for each spatial axis."""
    return ("",) if layer.defines("ksize") else ("_d", "_h", "_w") if layer.defines("ksize_d") else ("_h", "_w")


def states_padding(layer: Layer) -> bool:
    """Whether the layer's `pad` applies. It then takes precedence over a `padding` of SAME."""
    return word(layer, "pad_method") == "padding_const"


def _dilations(layer: Layer, rank: int) -> Sequence[int]:
    dilation = integers(layer, "dilation") or (1,)
    if len(dilation) == rank + 2:
        return dilation[1:-1]
    if len(dilation) not in (1, rank):
        details: Details = {"attribute": "dilation", "value": len(dilation), "expected": rank, "unit": "values"}
        message = f"its dilation has {len(dilation)} numbers for {rank} axes"
        raise ShapeError(message, "invalid-attribute", details=details)
    return dilation * (rank // len(dilation))


def _paddings(layer: Layer, setting: Setting) -> Sequence[int] | None:
    """The padding before and after for each axis; `None` for "same" padding."""
    rank, is_same = len(suffixes(layer)), word(layer, "padding") == "same"
    layer.ignore("pad", "round_type")
    if not (states_padding(layer) or is_same or setting.dialect is Dialect.TENSORFLOW or rank == 1):
        return [layer.integer(f"pad{suffix}", 0) for suffix in suffixes(layer) for _ in range(2)]
    layer.ignore(*_OLD_PADDINGS, *_OLD_END_PADDINGS)
    if not states_padding(layer):
        return None if is_same else [0, 0] * rank
    pad = integers(layer, "pad")
    if len(pad) < 2 * rank:
        details: Details = {"attribute": "pad", "value": len(pad), "expected": 2 * rank, "unit": "values"}
        raise ShapeError(f"its pad has {len(pad)} numbers for {rank} axes", "invalid-attribute", details=details)
    return pad


def read_windows(layer: Layer, setting: Setting) -> tuple[Window, ...]:
    dilations, pads = _dilations(layer, len(suffixes(layer))), _paddings(layer, setting)
    return tuple(
        Window(
            layer.integer(f"ksize{suffix}"),
            layer.integer(f"stride{suffix}"),
            dilations[axis],
            pads[2 * axis] if pads else 0,
            pads[2 * axis + 1] if pads else 0,
            rounding="ceil" if pads and word(layer, "round_type") == "ceil" else "floor",
            same=None if pads else "upper",
        )
        for axis, suffix in enumerate(suffixes(layer))
    )
