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
    """An input of a layer that reads any blob's bytes as float32. Another type makes the layer inexact."""
    x = layer.input(index)
    if x.dtype not in (None, "float32"):
        graph.inexact(f"it computes on float32, but gets {x.dtype}")
    return x


def product_input(layer: Layer, graph: Builder, index: int = 0) -> Slot:
    """Like `float_input`, for a layer whose results are floats whatever it gets."""
    return cast(graph, float_input(layer, graph, index), "float32")


def seen_as(graph: Builder, x: Slot, rank: int) -> Slot:
    """A blob reshaped to this rank, as a layer sees it that reads only the axes of that rank."""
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
    """Stop lowering if a weight has no size. The reader has reported the cause, so this gives no second finding."""
    for label in layer.weight_labels or ():
        weight(layer, label)


def optional_weight(layer: Layer, label: str, *switches: str) -> Slot | None:
    """A weight, if the layer has it. `switches` are the attributes that the reader used for its presence and size."""
    layer.ignore(*switches)
    return weight(layer, label) if layer.has_weight(label) else None


def ignore_other_forms(layer: Layer) -> None:
    """Mark all attributes as read, once a layer with several forms has read those of the form that applies."""
    layer.ignore(*layer.operator.attribute_by_name)


def keeps_shape(lowering: Single) -> Single:
    """Decorate a lowering whose output has the shape of its first input, even if its settings are invalid."""

    @functools.wraps(lowering)
    def lower(layer: Layer, graph: Builder) -> Slot:
        x = layer.input()
        try:
            return graph.named(lowering(layer, graph), x.fact.axes)
        except (ShapeError, UnknownShapeError) as error:
            return graph.opaque(str(error) or "the shape of its input is not known", [x], like(x.fact))[0]

    return lower
