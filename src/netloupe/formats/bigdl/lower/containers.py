"""Layers that hold another module, pass on elements of tables, or run several times."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.bigdl.catalog import OperatorExtra
from netloupe.formats.bigdl.lower.pointwise import zero_where_all
from netloupe.formats.bigdl.runs import inexact_reason, runs_of
from netloupe.ops import Builder, Flatten, Identity, Layer, Lowering, Reshape, ShapeError, Slot, UnknownShapeError
from netloupe.ops.control import call
from netloupe.ops.dims import equals, product
from netloupe.rules import Lowerings

lowers = Lowerings()


def for_each_run(lowering: Lowering) -> Lowering:
    """Wrap a lowering so that it also works inside a MapTable, and if the reader could not count the outputs."""

    def lower(layer: Layer, graph: Builder) -> Slot | Sequence[Slot | None]:
        graph.inexact(inexact_reason(layer.operator))
        runs = runs_of(layer.operator)
        if not runs:
            return _lower_run(lowering, layer, graph)
        if any(run.outputs is None for run in runs):
            lacks_input_shape = layer.input_count and layer.input().shape is None
            raise UnknownShapeError("" if lacks_input_shape else "it is not known how long its table is")
        outputs: list[Slot | None] = []
        bodies = set()
        for run, _ in zip(runs, layer.each_run((run.inputs, run.outputs or 0) for run in runs), strict=True):
            result = _lower_run(lowering, layer, graph) if run.passed is None else _pass_on(layer, graph, run.passed)
            slots = [result] if isinstance(result, Slot) else result
            outputs += [*slots, *[None] * layer.output_count][: layer.output_count]
            bodies |= {id(body) for body in layer.bodies.values()}
        if len(bodies) > 1:
            graph.inexact("it runs its inner module on inputs of different shapes")
        return outputs

    return lower


def _lower_run(lowering: Lowering, layer: Layer, graph: Builder) -> Slot | Sequence[Slot | None]:
    """Lower one run. If the input's rank is unknown, as it is in most files, the element type is still passed on."""
    try:
        return lowering(layer, graph)
    except UnknownShapeError as reason:
        if str(reason):
            raise
        return [graph.unknown(layer.input())] * layer.output_count


def _pass_on(layer: Layer, graph: Builder, passed: range) -> list[Slot | None]:
    layer.ignore("index", "offset", "length")
    inputs = [layer.optional_input(index) for index in range(layer.input_count)]
    return [x and graph.add(Identity(), x) for x in inputs[passed.start : passed.stop]]


@lowers("route")
def route(layer: Layer, graph: Builder) -> list[Slot | None]:
    """Pass on every tensor of a table. For a layer that picks some of them, its runs say which."""
    return _pass_on(layer, graph, range(layer.input_count))


@lowers("wrapper")
def wrapper(layer: Layer, graph: Builder) -> Sequence[Slot]:
    operands = [layer.optional_input(index) for index in range(layer.input_count)]
    return call(layer, graph, OperatorExtra.of(layer.operator).body or "module", operands)


@lowers("time_distributed")
def time_distributed(layer: Layer, graph: Builder) -> list[Slot | None]:
    """TimeDistributed. The inner module gets all steps at once, as one large batch."""
    inputs = layer.inputs()
    if any(x.shape is not None and x.rank < 2 for x in inputs):
        raise ShapeError("needs an input with a batch and a time axis")
    merged = [graph.add(Flatten(0, 1), x) for x in inputs]
    leading = [(x.shape or (None, None))[:2] for x in inputs]
    outputs: list[Slot | None] = []
    for y in call(layer, graph, OperatorExtra.of(layer.operator).body or "layer", merged):
        if y.shape:
            sizes = next((sizes for sizes in leading if equals(product(sizes), y.shape[0])), leading[0])
            outputs.append(_masked(layer, graph, graph.add(Reshape((*sizes, *y.shape[1:])), y)))
        else:
            outputs.append(graph.unknown(y))
    return outputs


def _masked(layer: Layer, graph: Builder, y: Slot) -> Slot:
    if not layer.flag("maskZero"):
        return y
    if len(layer.input().shape or ()) == y.rank == 3:
        return zero_where_all(graph, y, layer.input(), 0.0)
    graph.inexact("it masks steps that are not vectors")
    return y


def _leading_axes(layer: Layer, x: Slot) -> int:
    """How many axes of a Bottle's input become one."""
    layer.ignore("nOutputDim1")
    return x.rank - layer.count("nInputDim") + 1


@lowers("bottle")
def bottle(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    leading = _leading_axes(layer, x)
    return graph.add(Flatten(0, leading - 1) if leading > 1 else Identity(), x)


@lowers("bottle_end")
def bottle_end(layer: Layer, graph: Builder) -> Slot:
    """The end of a Bottle. Its last input is the Bottle's original input, whose leading axes it restores."""
    x, original = layer.input(), layer.input(layer.input_count - 1)
    leading = _leading_axes(layer, original)
    return graph.add(Reshape((*original.known_shape[:leading], *x.known_shape[1:])) if leading > 1 else Identity(), x)
