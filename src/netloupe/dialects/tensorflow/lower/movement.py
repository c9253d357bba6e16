"""Operators that join, split, repeat, reverse or pad."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.tensorflow.operands import integers_at, pairs, sizes_at, with_computed_sizes
from netloupe.dialects.tensorflow.padding import padded, padded_by
from netloupe.model import Details
from netloupe.ops import Builder, Flatten, Layer, OnnxOp, Pad, ShapeError, Slot, Split, Tile, Transpose
from netloupe.ops.compose import cast, flip, reshape, split_evenly, stack, unstack
from netloupe.ops.dims import difference, total
from netloupe.ops.errors import COMPUTED_SIZES
from netloupe.ops.op import like
from netloupe.ops.shapes import axis_index, axis_indices, size_along
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("stack")
def stack_(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("values_count")
    return stack(graph, layer.inputs(), layer.integer("axis"))


@lowers("unstack")
def unstack_(layer: Layer, graph: Builder) -> Sequence[Slot]:
    layer.ignore("num")
    return unstack(graph, layer.input(), layer.integer("axis"), layer.output_count)


@lowers("split")
def split(layer: Layer, graph: Builder) -> Sequence[Slot]:
    layer.ignore("num_splits", "num_split")
    return split_evenly(graph, layer.input(1), integers_at(layer, 0, 1)[0], layer.output_count)


@lowers("split_sizes")
def split_sizes(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """SplitV. One size may be -1, for the remainder."""
    layer.ignore("num_splits", "num_split")
    x, sizes, (axis,) = layer.input(0), sizes_at(layer, 1), integers_at(layer, 2, 1)
    if None in sizes:
        graph.inexact(COMPUTED_SIZES)
    rest = difference(size_along(x.shape, axis), total(size for size in sizes if size != -1))
    return graph.add_all(Split(axis, tuple(rest if size == -1 else size for size in sizes)), x)


@lowers("tile")
def tile(layer: Layer, graph: Builder) -> Slot:
    x, op = layer.input(0), Tile(sizes_at(layer, 1))
    if None in op.repeats:
        return with_computed_sizes(graph, "Tile", op.infer(x.fact).outputs[0].shape, x, layer.input(1))
    return graph.add(op, x)


@lowers("reverse")
def reverse(layer: Layer, graph: Builder) -> Slot:
    x, axes = layer.input(0), graph.integers(layer.input(1))
    if axes is None or x.shape is None:
        return graph.unknown(x, x.shape)
    return flip(graph, x, axis_indices(axes, x.rank))


@lowers("reverse_sequence")
def reverse_sequence(layer: Layer, graph: Builder) -> Slot:
    """ReverseSequence. ONNX's operator needs the batch and the steps as its first two axes."""
    x = layer.input(0)
    leading = [axis_index(layer.integer(name), x.rank) for name in ("batch_dim", "seq_dim")]
    if leading[0] == leading[1]:
        details: Details = {"axis": leading[0]}
        message = f"has axis {leading[0]} both for its batch and for its steps"
        raise ShapeError(message, "invalid-attribute", details=details)
    order = (*leading, *(axis for axis in range(x.rank) if axis not in leading))
    x = graph.add(Transpose(order), x)
    op = OnnxOp("ReverseSequence", (like(x.fact),), (("batch_axis", 0), ("time_axis", 1)))
    x = graph.add(op, x, cast(graph, layer.input(1), "int64"))
    return graph.add(Transpose(tuple(map(order.index, range(x.rank)))), x)


def fill_value(layer: Layer, graph: Builder, index: int) -> Slot | None:
    """The input that holds a fill value. A quantised constant has no contents, so it is dequantised here."""
    slot = layer.optional_input(index)
    if slot is None or slot.fact.contents is not None:
        return slot
    tensor = layer.node.inputs[index].constant
    if tensor and tensor.data and tensor.size == 1 and (codes := tensor.quantization) and not codes.block_size:
        return graph.scalar((tensor.data.numbers(1)[0] - codes.zero_point[0]) * codes.scale[0], slot.dtype)
    return slot


@lowers("pad")
def pad(layer: Layer, graph: Builder) -> Slot:
    x, amounts = layer.input(0), sizes_at(layer, 1)
    if layer.defines("mode"):
        if None in amounts:
            graph.inexact(COMPUTED_SIZES)
        mirrors_edge = layer.choice("mode", {"REFLECT": False, "SYMMETRIC": True}, False)
        return graph.add(Pad(pairs(amounts), "symmetric" if mirrors_edge else "reflect"), x)
    if None not in amounts:
        return padded(graph, x, pairs(amounts), fill_value(layer, graph, 2))
    shape = Pad(pairs(amounts)).infer(x.fact).outputs[0].shape
    sides = graph.add(Flatten(), graph.add(Transpose((1, 0)), reshape(graph, layer.input(1), (-1, 2))))
    return padded_by(graph, x, sides, shape, fill_value(layer, graph, 2))
