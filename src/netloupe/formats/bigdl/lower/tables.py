"""Arithmetic on the tensors of a table."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

from netloupe.catalog import kinds
from netloupe.formats.bigdl.lower.products import row_norms
from netloupe.formats.bigdl.lower.settings import with_assumed_rank
from netloupe.model import Fact
from netloupe.model.shape import element_count
from netloupe.ops import Binary, Builder, Layer, Reduce, Slot, Unary, UnknownShapeError, Unsqueeze
from netloupe.ops.compose import cast, reshape, stack
from netloupe.ops.dims import product
from netloupe.ops.pointwise import BinaryFunction
from netloupe.ops.shapes import equal_shapes
from netloupe.rules import Lowerings

lowers = Lowerings()

_BY_KIND: dict[str, BinaryFunction] = {"sub": "sub", "mul": "mul", "div": "div", "max": "max", "min": "min"}
_OPERATIONS: tuple[BinaryFunction, ...] = (
    "max", "min", "pow", "mod", "fmod", "floor_div", "squared_difference", "equal", "not_equal", "less", "less_equal",
    "greater", "greater_equal", "and", "or",
)  # fmt: skip
_MAX_CROSSED = 32
"""Most tensors for which a CrossProduct is lowered. Each pair takes a few operations."""


def _operands(layer: Layer, graph: Builder) -> list[Slot]:
    """The operands. BigDL pairs elements by order if the tensors have equally many, and otherwise broadcasts."""
    first, *others = layer.inputs()
    count = element_count(first.shape)
    if count is not None and all(element_count(x.shape) == count for x in others):
        others = [reshape(graph, x, first.known_shape) for x in others]
    return [first, *(cast(graph, x, first.dtype) for x in others)]


@lowers("table_arithmetic")
def table_arithmetic(layer: Layer, graph: Builder) -> Slot:
    operands = _operands(layer, graph)
    if layer.kind in ("sub", "div") and len(operands) != 2:
        graph.inexact(f"it has {len(operands)} inputs in place of 2")
    y = graph.add(Binary(_BY_KIND.get(layer.kind, "add")), *operands)
    return graph.binary("div", y, len(operands)) if layer.kind == "mean" else y


def _two_operands(layer: Layer, graph: Builder) -> Sequence[Slot]:
    layer.input(1)
    first, second, *others = _operands(layer, graph)
    if others:
        graph.inexact(f"it has {2 + len(others)} inputs in place of 2")
    return first, second


def _lower_operation(function: BinaryFunction) -> None:
    @lowers(f"tf_{function}")
    def operation(layer: Layer, graph: Builder) -> Slot:
        dtype = "bool" if function in ("and", "or") else None
        return graph.add(Binary(function), *(cast(graph, x, dtype) for x in _two_operands(layer, graph)))


for _function in _OPERATIONS:
    _lower_operation(_function)


@lowers("tf_truncate_div")
def truncate_div(layer: Layer, graph: Builder) -> Slot:
    y = graph.add(Binary("div"), *_two_operands(layer, graph))
    return y if "int" in str(y.dtype) else graph.add(Unary("trunc"), y)


@lowers("tf_approximate_equal")
def approximate_equal(layer: Layer, graph: Builder) -> Slot:
    distance = graph.add(Unary("abs"), graph.add(Binary("sub"), *_two_operands(layer, graph)))
    return graph.binary("less", cast(graph, distance, "float32"), layer.real("tolerance", 1e-5))


def _dot(graph: Builder, a: Slot, b: Slot) -> Slot:
    return graph.add(Reduce("sum", (-1,)), graph.add(Binary("mul", broadcasts=False), a, b))


@lowers("row_pairs")
def row_pairs(layer: Layer, graph: Builder) -> Slot:
    """One number for each pair of rows: their product, their cosine or their distance."""
    inputs = layer.inputs()
    shape = equal_shapes(x.shape for x in inputs)
    has_macs = layer.kind in kinds.PRODUCTS or layer.kind == "custom"
    if shape is None or len(shape) not in (1, 2) or len(inputs) != 2:
        rows = Fact((None,) if shape is None else shape[:1] if len(shape) > 1 else (1,), inputs[0].dtype)
        macs = (None if shape is None else product(shape)) if has_macs else 0
        return graph.opaque("its inputs are not known to be two batches of vectors", inputs, rows, macs=macs)[0]
    a, b = (with_assumed_rank(graph, x, len(shape)) for x in inputs)
    a, b = (x if len(shape) == 2 else graph.add(Unsqueeze((0,)), x) for x in (a, b))
    if layer.kind == "distance":
        y = row_norms(graph, graph.add(Binary("sub", broadcasts=False), a, b), layer.integer("norm", 2))
    else:
        y = _dot(graph, a, b)
    if layer.kind == "cosine_similarity":
        squares = (graph.binary("add", graph.add(Reduce("sum_square", (-1,)), x), 1e-12) for x in (a, b))
        y = graph.binary("div", y, graph.add(Unary("sqrt"), graph.add(Binary("mul", broadcasts=False), *squares)))
    graph.macs = product(shape) if has_macs else 0
    return y


@lowers("cross_product")
def cross_product(layer: Layer, graph: Builder) -> Slot:
    """The product of each row with the same row of every other tensor."""
    inputs = layer.inputs()
    layer.ignore("numTensor", "embeddingSize")  # the library only checks them
    shape, count = equal_shapes(x.shape for x in inputs), len(inputs) * (len(inputs) - 1) // 2
    if shape is None or len(shape) != 2:
        raise UnknownShapeError("its shape is known only for a batch of vectors")
    if 2 <= len(inputs) <= _MAX_CROSSED:
        y = stack(graph, [_dot(graph, a, b) for a, b in combinations(inputs, 2)], 1)
    else:
        (y,) = graph.opaque(f"it has {len(inputs):,} inputs", inputs, Fact((shape[0], count), inputs[0].dtype))
    graph.macs = product((*shape, count))
    return y
