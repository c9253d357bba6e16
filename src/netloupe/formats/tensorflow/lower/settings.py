"""Reading what many of TensorFlow's operators state alike: shapes, windows and lists of inputs."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from netloupe.dialects.tensorflow.operands import integers_at
from netloupe.dialects.tensorflow.windows import sliding
from netloupe.model import Details, Dim, Shape
from netloupe.ops import Builder, Layer, ShapeError, Slot, UnknownShapeError, Window
from netloupe.ops.shapes import spatial_indices, with_rank


def all_inputs(layer: Layer, first: int = 0) -> list[Slot]:
    return [layer.input(index) for index in range(first, layer.input_count)]


def ranked(graph: Builder, x: Slot, rank: int) -> Slot:
    """An input, checked against this rank, or given that rank if its shape is unknown."""
    shape = with_rank(x.shape, rank)
    return x if x.shape is not None else graph.unknown(x, shape)


def as_shape(value: object) -> Shape | None:
    if not isinstance(value, list | tuple):
        return None
    return tuple(dim if isinstance(dim, int) and dim >= 0 else None for dim in value)


def stated_shape(layer: Layer, name: str) -> Shape | None:
    return as_shape(layer.raw(name))


def stated_shapes(layer: Layer, name: str, count: int) -> list[Shape | None]:
    """The shapes in an attribute that lists one for each of `count` values."""
    value = layer.raw(name)
    is_complete = isinstance(value, list | tuple) and len(value) == count
    return list(map(as_shape, value)) if is_complete else [None] * count


def _spatial(name: str, values: Sequence[int], layout: str, neutral: int = 1) -> list[int]:
    """The spatial entries of a setting that has a number for every axis of an image."""
    if len(values) != len(layout):
        details: Details = {"attribute": name, "value": len(values), "expected": len(layout), "unit": "values"}
        raise ShapeError(
            f"its {name} must have {len(layout)} numbers, not {len(values)}", "invalid-attribute", details=details
        )
    if any(values[layout.index(letter)] != neutral for letter in "nc"):
        raise UnknownShapeError(f"its {name} also applies to the batch or the channels")
    return [values[index] for index in spatial_indices(layout)]


def sizes_for_windows(layer: Layer, name: str, layout: str) -> list[int]:
    """The sizes, strides or dilations of windows. MaxPoolV2 has inputs where the others have attributes."""
    index = next((i for i, port in enumerate(layer.operator.inputs) if port.name == name), None)
    values = layer.integers(name) if index is None else integers_at(layer, index)
    is_optional = name == "dilations" or layer.op == "Conv"
    return _spatial(name, values or (1,) * len(layout) * is_optional, layout)


def windows_of(layer: Layer, kernel: Sequence[Dim], layout: str) -> tuple[Window, ...]:
    """A layer's sliding windows. `kernel` has a size for each spatial axis."""
    padding = layer.choice("padding", {name: name for name in ("SAME", "VALID", "EXPLICIT")})
    strides = sizes_for_windows(layer, "strides", layout)
    dilations = sizes_for_windows(layer, "rates" if layer.defines("rates") else "dilations", layout)
    windows = tuple(sliding(*each, padding == "SAME") for each in zip(kernel, strides, dilations, strict=True))
    if padding != "EXPLICIT":
        return windows
    amounts = layer.integers("explicit_paddings")
    before, after = (_spatial("explicit_paddings", amounts[side::2], layout, 0) for side in (0, 1))
    return tuple(
        replace(window, pad_before=first, pad_after=last)
        for window, first, last in zip(windows, before, after, strict=True)
    )
