"""The shape-only rules that read no attribute, so that any catalogue, including a user's, can name them."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.catalog import kinds
from netloupe.model import Dim, Fact
from netloupe.ops import Binary, Builder, Layer, MatMul, Slot, UnknownShapeError
from netloupe.ops.op import like
from netloupe.rules import Lowerings

COMMON_RULES = lowers = Lowerings()
SHAPES_ONLY = "only its shapes are known, not what it computes"


def macs_by_kind(kind: str) -> Dim:
    """The MACs of a layer without a lowering: unknown if its kind can have MACs, and 0 otherwise."""
    return None if kind in kinds.PRODUCTS or kind in ("if", "loop", "call", "custom") else 0


def _gives(layer: Layer, graph: Builder, facts: Sequence[Fact]) -> Sequence[Slot]:
    inputs = map(layer.optional_input, range(layer.input_count))
    return graph.opaque(SHAPES_ONLY, inputs, *facts, macs=macs_by_kind(layer.operator.kind))


def _first_dtype(layer: Layer) -> str | None:
    first = layer.optional_input(0)
    return first.dtype if first else None


@lowers("same")
def same(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x = layer.input().fact
    fact = like(x) if layer.kind in kinds.KEEPS_AXES else Fact(x.shape, x.dtype)
    return _gives(layer, graph, [fact] * layer.output_count)


@lowers("one_to_one")
def one_to_one(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return _gives(layer, graph, [like(x.fact) for x in layer.inputs()])


@lowers("equal", "broadcast", "compare")
def elementwise(layer: Layer, graph: Builder) -> Sequence[Slot]:
    rule = layer.operator.rule
    any_such = Binary("equal" if rule == "compare" else "add", broadcasts=rule != "equal")
    return _gives(layer, graph, any_such.infer(*(x.fact for x in layer.inputs())).outputs)


@lowers("matmul")
def matmul(layer: Layer, graph: Builder) -> Slot:
    graph.inexact(SHAPES_ONLY)
    return graph.add(MatMul(), layer.input(0), layer.input(1))


@lowers("scalar")
def scalar(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return _gives(layer, graph, [Fact((), _first_dtype(layer))] * layer.output_count)


@lowers("stored")
def stored(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """The rule for outputs whose shapes the file states or, for an input layer, the user gives."""
    return _gives(layer, graph, [Fact(None, _first_dtype(layer))] * layer.output_count)


@lowers("constant")
def constant(layer: Layer, graph: Builder) -> Sequence[Slot]:
    weights = layer.node.stored_weights or ()
    return _gives(layer, graph, [Fact(tensor.shape, tensor.dtype) for tensor in weights])


@lowers("data_dependent")
def data_dependent(layer: Layer, graph: Builder) -> Sequence[Slot]:
    raise UnknownShapeError("the size depends on the data")
