"""If, Loop and TensorIterator. `bodies.py` describes the attributes that stand for their port maps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from netloupe.dialects.tensorflow.operands import single_number
from netloupe.model import Details, Dim
from netloupe.ops import (
    END,
    Builder,
    Flatten,
    Gather,
    Layer,
    Reshape,
    ShapeError,
    Slice,
    Slot,
    Span,
    Transpose,
    UnknownShapeError,
    Where,
    control,
)
from netloupe.ops.compose import cast, flip, positions, reshape, select
from netloupe.ops.dims import per_block, total
from netloupe.ops.shapes import axis_index, size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

Slicing = Mapping[str, int]


def _operands(layer: Layer, body: str) -> list[Slot]:
    if not layer.states(f"{body}_inputs"):
        raise UnknownShapeError(f"its {body} can't be followed")
    layer.inputs()  # an input that no body takes has no effect
    return list(map(layer.input, layer.integers(f"{body}_inputs")))


@lowers("if")
def if_(layer: Layer, graph: Builder) -> Sequence[Slot]:
    branches = {name: _operands(layer, name) for name in ("else_body", "then_body")}
    layer.ignore("else_body_outputs", "then_body_outputs")
    return control.choose(layer, graph, layer.input(0), branches)


def _part_size(slicing: Slicing) -> int:
    size, stride = slicing["part_size"], slicing["stride"]
    if size < 1 or stride == 0:
        details: Details = {"value": (size, stride), "minimum": 1}
        raise ShapeError(f"can't take parts of {size} in strides of {stride}", "invalid-attribute", details=details)
    return size


def _covered(graph: Builder, x: Slot, slicing: Slicing) -> Slot:
    """The range of `x` from `start` to `end`. Converters write the last index as -1, the size, or the size less 1."""
    low, high = slicing["start"], slicing["end"]
    low, high = (high, low) if slicing["stride"] < 0 else (low, high)
    if abs(slicing["stride"]) != _part_size(slicing):
        graph.inexact("its slices overlap, or leave gaps")
    is_whole = high == -1 or (isinstance(size := size_along(x.shape, slicing["axis"]), int) and high >= size - 1)
    if low == 0 and is_whole:
        return x
    graph.inexact("it runs over only a part of its input")
    return graph.add(Slice((Span(slicing["axis"], low, END if high == -1 else high + 1),)), x)


def _in_parts(graph: Builder, x: Slot, slicing: Slicing) -> Slot:
    """Split the sliced axis in two: the steps, and then the part that each step takes."""
    x, size = _covered(graph, x, slicing), _part_size(slicing)
    axis, shape = axis_index(slicing["axis"], x.rank), x.known_shape
    steps = per_block(shape[axis], size, "an axis")
    return graph.add(Reshape((*shape[:axis], steps, size, *shape[axis + 1 :])), x)


def _joined(graph: Builder, stacked: Slot, slicing: Slicing | None) -> Slot:
    """A loop's output from its stacked results: all steps joined along an axis or, without slicing, the last step."""
    if stacked.shape is None:
        return graph.unknown(stacked)
    if slicing is None:
        return select(graph, stacked, 0, -1)
    axis = axis_index(slicing["axis"], stacked.rank - 1)
    stacked = flip(graph, stacked, [0]) if slicing["stride"] < 0 else stacked
    if axis:
        stacked = graph.add(Transpose((*range(1, axis + 1), 0, *range(axis + 1, stacked.rank))), stacked)
    return graph.add(Flatten(axis, axis + 1), stacked)


def _outputs(layer: Layer, graph: Builder, results: Sequence[Slot]) -> list[Slot]:
    pairs, states = zip(layer.integers("body_outputs"), layer.raw("joins"), strict=True), layer.integer("states")
    return [results[index] if index < states else _joined(graph, results[index], join) for index, join in pairs]


@lowers("tensor_iterator")
def tensor_iterator(layer: Layer, graph: Builder) -> Sequence[Slot]:
    operands, states, cuts = _operands(layer, "body"), layer.integer("states"), layer.raw("cuts")
    if not cuts:
        raise UnknownShapeError("it slices no input, so the number of its steps is not known")
    scanned = [_in_parts(graph, x, cut) for x, cut in zip(operands[states:], cuts, strict=False)]
    results = control.scan(
        layer,
        graph,
        "body",
        operands[:states],
        scanned,
        operands[states + len(cuts) :],
        input_axes=[cut["axis"] % (x.rank - 1) for x, cut in zip(scanned, cuts, strict=True)],
        input_directions=[int(cut["stride"] < 0) for cut in cuts],
    )
    return _outputs(layer, graph, results)


@lowers("loop")
def loop(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """A Loop, in which a count of -1 means no bound."""
    operands, states = _operands(layer, "body"), layer.integer("states")
    count: Slot | None = cast(graph, layer.input(0), "int64")
    layer.ignore("cuts")
    if single_number(count) == -1:
        count = None
    elif count and count.fact.contents is None:
        count = graph.add(Where(), graph.binary("less", count, 0), graph.scalar(END, "int64"), count)
    results = control.loop(layer, graph, "body", count, layer.input(1), operands[:states], operands[states:])
    return _outputs(layer, graph, results)


@lowers("step_count")
def step_count(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("shape", "element_type")
    stored = layer.node.outputs[0]
    return reshape(graph, cast(graph, layer.input(), stored.stored_dtype), (1,) * len(stored.stored_shape or ()))


@lowers("step_slice")
def step_slice(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("shape", "element_type")
    slicing = {name: layer.integer(name) for name in ("axis", "start", "end", "stride", "part_size")}
    x, size = _covered(graph, layer.input(0), slicing), _part_size(slicing)
    first: Dim = 0 if slicing["stride"] > 0 else total((size_along(x.shape, slicing["axis"]), -size))
    start = graph.binary("add", graph.binary("mul", layer.input(1), slicing["stride"]), graph.scalar(first, "int64"))
    return graph.add(Gather(slicing["axis"]), x, graph.binary("add", positions(graph, size), start))
