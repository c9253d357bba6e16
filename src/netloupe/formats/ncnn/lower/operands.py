"""A layer's inputs and weights, as the runtime sees them."""

from __future__ import annotations

import functools
from collections.abc import Callable

from msgspec.structs import replace

from netloupe import ops
from netloupe.formats.ncnn.blobs import AXES, axes_of
from netloupe.model import Details, Fact, Shape, format_shape
from netloupe.ops import Builder, Layer, ShapeError, Slot, UnknownShapeError
from netloupe.ops.compose import cast
from netloupe.ops.dims import differs
from netloupe.ops.op import like

Single = Callable[[Layer, Builder], Slot]
"""The lowering of a layer with one output."""


def float_input(layer: Layer, graph: Builder, index: int = 0) -> Slot:
    """For a layer that takes the bytes of any blob for floats."""
    x = layer.input(index)
    if x.dtype not in (None, "float32"):
        graph.inexact(f"it computes on float32, but gets {x.dtype}")
    return x


def product_input(layer: Layer, graph: Builder, index: int = 0) -> Slot:
    """Like `float_input`, for a layer whose results are floats whatever it gets."""
    return cast(graph, float_input(layer, graph, index), "float32")


def seen_as(graph: Builder, x: Slot, rank: int) -> Slot:
    """A blob as a layer sees it that only looks at the axes of this rank."""
    if x.shape is None:
        return replace(x, fact=Fact((None,) * rank, x.dtype))
    own, wanted = axes_of(x.shape), AXES[rank]
    dropped = tuple(position for position, axis in enumerate(own) if axis not in wanted)
    added = tuple(position for position, axis in enumerate(wanted) if axis not in own)
    if any(differs(x.shape[position], 1) for position in dropped):
        details: Details = {"shape": x.shape, "value": x.rank, "expected": rank, "unit": "axes"}
        raise ShapeError(f"needs an input with {rank} axes, but gets {format_shape(x.shape)}", details=details)
    return graph.add(ops.Squeeze(dropped), x) if dropped else graph.add(ops.Unsqueeze(added), x) if added else x


def weight(layer: Layer, label: str, shape: Shape | None = None) -> Slot:
    slot = layer.weight(label, shape)
    if slot.shape is None and layer.has_weight(label):
        raise UnknownShapeError("its weights have no size")
    return slot


def require_sized_weights(layer: Layer) -> None:
    """The reader has reported the parameters that leave a weight without a size, so they give no second finding."""
    for label in layer.weight_labels or ():
        weight(layer, label)


def optional_weight(layer: Layer, label: str, *switches: str) -> Slot | None:
    """`switches` are the attributes by which the reader has told whether it is there, and how large."""
    layer.ignore(*switches)
    return weight(layer, label) if layer.has_weight(label) else None


def ignore_other_forms(layer: Layer) -> None:
    """For a layer that has several forms, once the attributes of the one that applies have been read."""
    layer.ignore(*layer.operator.attribute_by_name)


def keeps_shape(lowering: Single) -> Single:
    """For a layer whose output has the shape of its first input, even where its settings make no sense."""

    @functools.wraps(lowering)
    def lower(layer: Layer, graph: Builder) -> Slot:
        x = layer.input()
        try:
            return graph.named(lowering(layer, graph), x.fact.axes)
        except (ShapeError, UnknownShapeError) as error:
            return graph.opaque(str(error) or "the shape of its input is not known", [x], like(x.fact))[0]

    return lower
