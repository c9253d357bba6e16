"""Reading a layer's settings, which are attributes or small inputs."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.openvino.catalog import NEWEST_OPSET
from netloupe.formats.openvino.element_types import DTYPES
from netloupe.model import Details, Dim, Fact
from netloupe.ops import Builder, Layer, ShapeError, Slot, UnknownShapeError, Window

SHAPES_ONLY = "only its shapes are known, not what it computes"
_AUTO_PADS = {name: name for name in ("explicit", "valid", "same_upper", "same_lower")}
_AUTO_PADS |= {"notset": "explicit", "auto": "same_lower"}


def opset(layer: Layer) -> int:
    """A layer's opset. Early converters wrote "extension" or "experimental" for what the runtime takes from opset 6."""
    stated = layer.raw("opset")
    return stated if isinstance(stated, int) else NEWEST_OPSET if stated is None else 6


def stated_dtype(layer: Layer, name: str) -> str:
    return layer.choice(name, DTYPES)


def for_each_axis(layer: Layer, name: str, count: int, usual: int) -> tuple[int, ...]:
    numbers = layer.integers(name) if layer.states(name) else ()
    if numbers and len(numbers) != count:
        details: Details = {"attribute": name, "value": len(numbers), "expected": count, "unit": "values"}
        message = f"has {len(numbers)} {name} for {count} spatial axes"
        raise ShapeError(message, "invalid-attribute", details=details)
    layer.ignore(name)
    return numbers or (usual,) * count


def auto_pad(layer: Layer) -> str:
    return layer.choice("auto_pad", _AUTO_PADS)


def windows(layer: Layer, kernel: Sequence[Dim], *, pads_to_same: bool = True) -> tuple[Window, ...]:
    """A layer's sliding windows. Any `auto_pad` other than "explicit" overrides the pads."""
    sizes = [size for size in kernel if isinstance(size, int)]
    if len(sizes) < len(kernel):
        raise UnknownShapeError("the size of its kernel is not known")
    count, mode = len(sizes), auto_pad(layer)
    strides, dilations = (for_each_axis(layer, name, count, 1) for name in ("strides", "dilations"))
    if mode == "explicit":
        pads = (for_each_axis(layer, name, count, 0) for name in ("pads_begin", "pads_end"))
        return tuple(map(Window, sizes, strides, dilations, *pads))
    layer.ignore("pads_begin", "pads_end")
    each = zip(sizes, strides, dilations, strict=True)
    if mode == "valid" or not pads_to_same:
        return tuple(Window(*settings) for settings in each)
    return tuple(Window(*settings, same="upper" if mode == "same_upper" else "lower") for settings in each)


def gives(layer: Layer, graph: Builder, *facts: Fact, why: str = SHAPES_ONLY, macs: Dim = 0) -> tuple[Slot, ...]:
    """Outputs of which only the shapes are known."""
    return graph.opaque(why, layer.inputs(), *facts, macs=macs)
