"""What BigDL's lowerings share. Axes count from 1, and most layers take their input with or without a batch."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe import limits
from netloupe.formats.bigdl.catalog import OperatorExtra
from netloupe.model import Details, Dim, Shape, format_shape
from netloupe.model.shape import element_count
from netloupe.ops import Builder, Layer, Reshape, ShapeError, Slot
from netloupe.ops.compose import cast, reshape
from netloupe.ops.dims import differs
from netloupe.ops.shapes import image_layout

CHANNELS_LAST = ("NHWC", "channel_last")
"""The values of `format` and `dataFormat` that put the channels last."""


def number(layer: Layer, *spellings: str, default: int | None = None) -> int:
    """An integer setting that has different names in different classes."""
    return layer.integer(next((name for name in spellings if layer.raw(name) is not None), spellings[0]), default)


def by_axis(layer: Layer, name: str) -> tuple[int, ...]:
    """A list of integers with at most one for each axis of a tensor."""
    numbers = layer.integers(name)
    limits.RANK.check(len(numbers), f"its {name}")
    return numbers


def pairs(numbers: Sequence[int], what: str) -> list[tuple[int, int]]:
    if len(numbers) % 2:
        details: Details = {"attribute": what, "value": len(numbers), "unit": "values"}
        message = f"needs pairs of numbers for its {what}, but has {len(numbers)}"
        raise ShapeError(message, "invalid-attribute", details=details)
    return list(zip(numbers[::2], numbers[1::2], strict=True))


def axis_of(dimension: int, rank: int, sample_rank: int = 0) -> int:
    """Convert a 1-based dimension to an axis. A positive one skips the batch, if `sample_rank` shows there is one."""
    axis = rank + dimension if dimension < 0 else dimension - 1 + (sample_rank > 0 and rank == sample_rank + 1)
    if not 0 <= axis < rank:
        details: Details = {"value": dimension, "limit": rank}
        raise ShapeError(f"dimension {dimension} is outside an input with {rank} axes", details=details)
    return axis


def stated_axis(layer: Layer, rank: int) -> int:
    """The one axis that the layer works along."""
    return axis_of(number(layer, "dimension", "dim"), rank, number(layer, "nInputDims", "numInputDims", default=0))


def spatial_letters(layer: Layer) -> str:
    """The spatial axes, as the names of the layer's attributes spell them."""
    return OperatorExtra.of(layer.operator).spatial


def is_channels_last(layer: Layer) -> bool:
    return (layer.raw("format") or layer.raw("dataFormat")) in CHANNELS_LAST


def layout_of(layer: Layer, x: Slot) -> str:
    """An image's layout. One of unknown rank is assumed to have a batch, and sequences have their channels last."""
    spatial = len(spatial_letters(layer))
    if x.shape is not None and x.rank - spatial not in (1, 2):
        details: Details = {
            "shape": x.shape,
            "minimum": spatial + 1,
            "limit": spatial + 2,
            "value": x.rank,
            "unit": "axes",
        }
        message = f"needs an input with {spatial + 1} or {spatial + 2} axes, but gets {format_shape(x.shape)}"
        raise ShapeError(message, details=details)
    has_batch = x.shape is None or x.rank == spatial + 2
    return image_layout(spatial, channels_last=spatial == 1 or is_channels_last(layer), batch=has_batch)


def with_assumed_rank(graph: Builder, x: Slot, rank: int) -> Slot:
    """Assume the usual rank for an unknown shape, so that channels are inferred. Most files state no input size."""
    return graph.unknown(x, (None,) * rank) if x.shape is None else x


def image_input(layer: Layer, graph: Builder) -> tuple[Slot, str]:
    """The first input, whose rank is then known, and its layout."""
    layout = layout_of(layer, layer.input())
    return with_assumed_rank(graph, layer.input(), len(layout)), layout


def require(found: Dim, needed: int, what: str) -> None:
    if differs(found, needed):
        details: Details = {"value": found, "expected": needed, "unit": what}
        raise ShapeError(f"is made for {needed} {what}, but gets {found}", details=details)


def weight_as(layer: Layer, graph: Builder, label: str | int, shape: Shape) -> Slot:
    """A weight in the shape that the operation needs. BigDL uses only the order of its elements."""
    stored = layer.weight(label)
    if stored.shape is None or stored.shape == shape or element_count(stored.shape) != element_count(shape):
        return layer.weight(label, shape)
    differs_in_ones = [dim for dim in stored.shape if dim != 1] == [dim for dim in shape if dim != 1]
    return layer.weight(label, shape) if differs_in_ones else graph.add(Reshape(shape), stored)


def from_one(graph: Builder, indices: Slot) -> Slot:
    """Indices that count from 1, and are usually floats, as integers that count from 0."""
    return graph.binary("sub", cast(graph, indices, "int64"), 1)


def scalar_if_single(graph: Builder, x: Slot) -> Slot:
    """Turn a result with one element into a scalar, as some layers do."""
    return reshape(graph, x, ()) if element_count(x.shape) == 1 else x
