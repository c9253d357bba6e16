"""Operators that add elements around, or between, those of their input."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.tflite.lower.operands import COMPUTED_SIZES, integers_at, pairs, sizes_at
from netloupe.model import Details, Dim, Shape
from netloupe.ops import Builder, Flatten, Layer, OnnxOp, Pad, ShapeError, Slot, Transpose, Unsqueeze
from netloupe.ops.compose import cast, reshape
from netloupe.ops.op import resized
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()


def padded_by(graph: Builder, x: Slot, amounts: Slot, shape: Shape | None, value: Slot | None = None) -> Slot:
    """For amounts or a value that only the running model knows. All amounts in front come first, as in ONNX."""
    op = OnnxOp("Pad", (resized(x.fact, shape),))
    return graph.add(op, x, cast(graph, amounts, "int64"), value and reshape(graph, value, ()))


def padded(graph: Builder, x: Slot, amounts: Sequence[tuple[Dim, Dim]], value: Slot | None) -> Slot:
    """With zeros, unless there is a `value`."""
    number = (value.fact.contents or (None,))[0] if value else 0
    if isinstance(number, int | float):
        return graph.add(Pad(tuple(amounts), value=number), x)
    sides = graph.constant([pair[side] for side in (0, 1) for pair in amounts], "int64")
    return padded_by(graph, x, sides, Pad(tuple(amounts)).infer(x.fact).outputs[0].shape, value)


def spread(graph: Builder, x: Slot, steps: Sequence[int], value: Slot | None) -> Slot:
    """Along each axis, the elements move so many steps apart."""
    shape = with_rank(x.shape, len(steps))
    if min(steps, default=1) < 1:
        details: Details = {"value": tuple(steps)}
        raise ShapeError(f"can't spread elements by {list(steps)}", "invalid-attribute", details=details)
    x = x if x.shape is not None else graph.unknown(x, shape)
    for axis, step in enumerate(steps):
        if step > 1 and shape[axis] != 0:
            gaps = [(0, (step - 1) * (each == axis + 1)) for each in range(len(steps) + 1)]
            x = graph.add(Flatten(axis, axis + 1), padded(graph, graph.add(Unsqueeze((axis + 1,)), x), gaps, value))
            x = graph.add(Pad(tuple((0, (1 - step) * (each == axis)) for each in range(len(steps)))), x)
    return x


def _value(layer: Layer, graph: Builder, index: int) -> Slot | None:
    """A quantised constant has no contents, so its real number is worked out here."""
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
        return padded(graph, x, pairs(amounts), _value(layer, graph, 2))
    shape = Pad(pairs(amounts)).infer(x.fact).outputs[0].shape
    sides = graph.add(Flatten(), graph.add(Transpose((1, 0)), reshape(graph, layer.input(1), (-1, 2))))
    return padded_by(graph, x, sides, shape, _value(layer, graph, 2))


@lowers("dilate")
def dilate(layer: Layer, graph: Builder) -> Slot:
    return spread(graph, layer.input(0), integers_at(layer, 1), _value(layer, graph, 2))


@lowers("hlo_pad")
def hlo_pad(layer: Layer, graph: Builder) -> Slot:
    before, after, gaps = map(layer.integers, ("edge_padding_low", "edge_padding_high", "interior_padding"))
    if len(before) != len(after):
        raise ShapeError("needs two amounts for each axis", "invalid-attribute")
    value = _value(layer, graph, 1)
    x = spread(graph, layer.input(0), [gap + 1 for gap in gaps], value)
    return padded(graph, x, list(zip(before, after, strict=True)), value)
