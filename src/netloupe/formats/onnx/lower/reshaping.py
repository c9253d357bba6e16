"""Layers that read shapes, make tensors of a shape, or give the same elements another one."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.onnx.lower.kept import add_or_keep, keep
from netloupe.formats.onnx.lower.operands import are_integers, dims_of, is_known, setting
from netloupe.model import Details, Fact
from netloupe.model.dtypes import is_float
from netloupe.model.shape import element_count
from netloupe.ops import (
    END,
    Builder,
    DepthToSpace,
    Expand,
    Flatten,
    Layer,
    OnnxOp,
    Range,
    Reduce,
    Reshape,
    ShapeError,
    ShapeOf,
    Slice,
    Slot,
    SpaceToDepth,
    Span,
    Squeeze,
    Transpose,
    Unsqueeze,
)
from netloupe.ops.compose import reshape as reshaped
from netloupe.ops.dims import product
from netloupe.rules import Lowerings

lowers = Lowerings()

_MAX_FOLLOWED_REALS = 8


@lowers("shape")
def shape(layer: Layer, graph: Builder) -> Slot:
    sizes, span = graph.add(ShapeOf(), layer.input()), Span(0, layer.integer("start", 0), layer.integer("end", END))
    return sizes if span == Span(0) else graph.add(Slice((span,)), sizes)


@lowers("size")
def size(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Reduce("prod", None), graph.add(ShapeOf(), layer.input()))


@lowers("reshape")
def reshape(layer: Layer, graph: Builder) -> Sequence[Slot]:
    target = setting(layer, "shape", 1)
    if target is None or not (target or layer.optional_input(1)):
        return keep(layer, graph, Fact(None, layer.input().dtype))
    copies_zeros = not layer.flag("allowzero") and 0 in target
    return add_or_keep(layer, graph, Reshape(target, copies_zeros), is_known(target))


@lowers("flatten")
def flatten(layer: Layer, graph: Builder) -> Slot:
    """Flatten to a matrix. The axes before `axis` form the rows."""
    x, axis = layer.input(), layer.integer("axis", 1)
    if x.shape is None:
        return keep(layer, graph, Fact((1 if axis == 0 else None, None), x.dtype))[0]
    if not -x.rank <= axis <= x.rank:
        details: Details = {"axis": axis, "value": x.rank, "unit": "axes"}
        raise ShapeError(f"axis {axis} is outside an input with {x.rank} axes", details=details)
    rows, columns = x.shape[:axis], x.shape[axis:]
    return graph.add(Flatten(1) if len(rows) == 1 and columns else Reshape((product(rows), product(columns))), x)


@lowers("squeeze", "unsqueeze")
def squeeze(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, axes, adds = layer.input(), setting(layer, "axes", 1), layer.operator.rule == "unsqueeze"
    if not are_integers(axes):
        rank = len(x.shape) + (len(axes) if adds else -len(axes)) if axes and x.shape is not None else None
        return keep(layer, graph, Fact(None if rank is None else (None,) * rank, x.dtype))
    if adds and not axes and not layer.optional_input(1):
        return keep(layer, graph, Fact(None, x.dtype))
    if not adds and not axes and not are_integers(x.shape):
        return keep(layer, graph, Fact(None, x.dtype), inputs=[x])
    return [graph.add(Unsqueeze(axes) if adds else Squeeze(axes or None), x)]


@lowers("transpose")
def transpose(layer: Layer, graph: Builder) -> Slot:
    x, order = layer.input(), layer.integers("perm")
    if not order and x.shape is None:
        return keep(layer, graph, Fact(None, x.dtype))[0]
    return graph.add(Transpose(order or tuple(reversed(range(x.rank)))), x)


def _expanded(graph: Builder, x: Slot, target: Slot) -> Slot:
    dims = dims_of(target)
    if dims is not None and is_known(dims):
        return graph.add(Expand(dims), x)
    facts = [Fact(None, x.dtype)] if dims is None else Expand(dims).infer(x.fact).outputs
    return graph.add(OnnxOp("Expand", tuple(facts), since=8), x, target)


@lowers("expand")
def expand(layer: Layer, graph: Builder) -> Slot:
    return _expanded(graph, layer.input(0), layer.input(1))


@lowers("fill")
def fill(layer: Layer, graph: Builder) -> Slot:
    target, weight = layer.input(), layer.optional_weight("value")
    # Tracking every element of a weight-sized tensor would be slow, and would not help to infer any shape.
    count = element_count(dims_of(target))
    is_like_weight = weight and is_float(weight.dtype) and count is not None and count > _MAX_FOLLOWED_REALS
    if weight is None:
        value = graph.scalar(0, "float32")
    elif not is_like_weight and (numbers := layer.weight_numbers(weight)):
        value = graph.scalar(numbers[0], weight.dtype)
    else:
        value = reshaped(graph, weight, ())
    return _expanded(graph, value, target)


@lowers("range")
def range_(layer: Layer, graph: Builder) -> Slot:
    start = layer.input(0)
    if start.dtype in ("float16", "bfloat16"):  # Range counts in a wider type
        return keep(layer, graph, *Range().infer(*(layer.input(index).fact for index in range(3))).outputs, since=27)[0]
    layer.ignore("stash_type")
    return graph.add(Range(), start, layer.input(1), layer.input(2))


@lowers("depth_to_space", "space_to_depth")
def blocks(layer: Layer, graph: Builder) -> Slot:
    op = DepthToSpace if layer.operator.rule == "depth_to_space" else SpaceToDepth
    channels_first = layer.choice("mode", {None: False, "DCR": False, "CRD": True}, False)
    return graph.add(op((layer.integer("blocksize"),) * 2, "nchw", channels_first), layer.input())
