"""Recognising a layer, L2 or local response normalisation that is spelled out in plain arithmetic."""

from __future__ import annotations

from typing import Literal

from msgspec.structs import replace

from netloupe import ops
from netloupe.analysis.diff.elements.moves import RESHAPES
from netloupe.analysis.diff.graph.vertices import Edge, Operand, Vertex
from netloupe.analysis.diff.numbers.constants import Constant
from netloupe.ops.shapes import axis_indices, spatial_indices

_Epsilon = tuple[float, Literal["add", "least"]]


class _Walk:
    """Goes back from a value, one vertex at a time, and keeps those that it has passed."""

    def __init__(self, start: Operand, is_statistic: bool = False) -> None:
        """A statistic, such as a variance, may be reshaped at any step after its reduction."""
        self.at = start
        self._shape = start.fact.shape if isinstance(start, Edge) else None
        self._is_statistic = is_statistic
        self.passed: list[Vertex] = []

    def peek(self, *functions: str) -> Vertex | None:
        edge = self.at if isinstance(self.at, Edge) else None
        is_in_order = edge and all(self._is_statistic and isinstance(move.op, RESHAPES) for move in edge.moves)
        source = edge.source if edge and is_in_order else None
        op = source.op if source else None
        function = "clip" if isinstance(op, ops.Clip) else getattr(op, "function", "")
        return source if source and source.edges and function in functions else None

    def take(self, *functions: str, constant: float | None = None) -> Vertex | None:
        """A vertex with one input and, if it has a constant, this one."""
        vertex = self.peek(*functions)
        if not vertex or len(vertex.edges) > 1 or any(each.only_value() != constant for each in vertex.constants):
            return None
        return self.step(vertex)

    def step(self, vertex: Vertex) -> Vertex:
        self.passed.append(vertex)
        self.at = vertex.edges[0]
        return vertex

    def inverse(self) -> bool:
        vertex = self.peek("div")
        is_one_over = vertex is not None and vertex.operands[1] is vertex.edges[0]
        return bool(self.take("reciprocal") or (is_one_over and self.take("div", constant=1)))

    def negation(self) -> bool:
        vertex = self.peek("sub")
        is_from_zero = vertex is not None and vertex.operands[1] is vertex.edges[0]
        return bool(
            self.take("neg") or self.take("mul", constant=-1) or (is_from_zero and self.take("sub", constant=0))
        )

    def epsilon(self) -> _Epsilon | None:
        vertex = self.peek("add", "max", "clip")
        if vertex and isinstance(vertex.op, ops.Clip):
            return (vertex.op.low, "least") if vertex.op.high == float("inf") and self.step(vertex) else None
        number = vertex.constants[0].scalar() if vertex and vertex.constants else None
        if vertex is None or number is None:
            return None
        return number, "add" if getattr(self.step(vertex).op, "function", "") == "add" else "least"

    def reduction(self, *functions: str) -> tuple[str, tuple[int, ...]] | None:
        """One whose result lines up with its input again."""
        edge = self.at
        if not (isinstance(edge, Edge) and isinstance(op := edge.source.op, ops.Reduce) and op.function in functions):
            return None
        shape = edge.source.edges[0].fact.shape if edge.source.edges else None
        if not shape or not all(isinstance(move.op, RESHAPES) for move in edge.moves):
            return None
        axes = tuple(axis_indices(range(len(shape)) if op.axes is None else op.axes, len(shape)))
        result = self._shape or ()
        if (1,) * (len(shape) - len(result)) + result != tuple(1 if a in axes else n for a, n in enumerate(shape)):
            return None
        self.step(edge.source)
        self._is_statistic = False
        return op.function, axes

    def number(self, function: str) -> float | None:
        """The second operand of a vertex that has this function and a constant."""
        vertex = self.peek(function)
        if vertex is None or not isinstance(constant := vertex.operands[-1], Constant):
            return None
        return None if (number := constant.scalar()) is None or not self.step(vertex) else number

    def square(self) -> bool:
        if (product := self.peek("mul")) and len(product.edges) == 2:
            return product.edges[0].is_same_value(product.edges[1]) and bool(self.step(product))
        power = self.peek("pow")
        return bool(
            self.take("square") or (power and power.operands[0] is power.edges[0] and self.take("pow", constant=2))
        )

    def is_at(self, edge: Edge) -> bool:
        return isinstance(self.at, Edge) and self.at.is_same_value(edge)


def spelled_out_norm(last: Vertex) -> tuple[ops.Op, Edge, list[Vertex]] | None:
    """For a vertex that combines two values: the operation, its input, and the other vertices."""
    function, (a, b) = getattr(last.op, "function", ""), last.edges
    if function in ("add", "sub"):
        return _distributed(a, b, function) or (_distributed(b, a, function) if function == "add" else None)
    if function == "div" and (response := _local_response(a, walk := _Walk(b))):
        return response, a, walk.passed
    for x, factor in {"div": [(a, b)], "mul": [(a, b), (b, a)]}.get(function, ()):
        walk = _Walk(factor, is_statistic=True)
        has_root = function == "mul" and bool(walk.take("rsqrt"))
        if (function == "div" or has_root or walk.inverse()) and (found := _norm(x, walk, has_root)):
            return *found, walk.passed
    return None


def _distributed(scaled: Edge, shift: Edge, function: str) -> tuple[ops.Op, Edge, list[Vertex]] | None:
    """A layer normalisation as x × r − mean × r, where r = rsqrt(variance + epsilon)."""
    product = _Walk(scaled).peek("mul")
    if product is None or len(product.edges) != 2:
        return None
    offset = _Walk(shift, is_statistic=True)
    if function == "add" and not offset.negation():
        return None
    other = offset.peek("mul")
    if other is None or len(other.edges) != 2 or len({edge.fact.shape for edge in other.edges}) > 1:
        return None
    offset.step(other)
    for x, factor in (product.edges, product.edges[::-1]):
        walk = _Walk(factor, is_statistic=True)
        if factor.fact.shape != shift.fact.shape or not (walk.take("rsqrt") or (walk.inverse() and walk.take("sqrt"))):
            continue
        (epsilon, use), reduction = walk.epsilon() or (0.0, "add"), walk.reduction("mean")
        difference = walk.peek("squared_difference") or (walk.peek("sub") if walk.square() else None)
        if not (reduction and use == "add" and difference and len(difference.edges) == 2):
            continue
        mean = _Walk(difference.edges[1])
        if mean.reduction("mean") != reduction or not (mean.is_at(x) and difference.edges[0].is_same_value(x)):
            continue
        are_in_order = all(isinstance(move.op, RESHAPES) for edge in other.edges for move in edge.moves)
        if are_in_order and {edge.source for edge in other.edges} == {factor.source, *mean.passed}:
            steps = [product, difference, *walk.passed, *mean.passed, *offset.passed]
            return ops.LayerNorm(reduction[1], epsilon), x, steps
    return None


def _local_response(x: Edge, walk: _Walk) -> ops.LRN | None:
    beta, bias, alpha = map(walk.number, ("pow", "add", "mul"))
    pooling = walk.peek("average")
    if beta is None or bias is None or alpha is None or not (pooling and isinstance(op := pooling.op, ops.Pool)):
        return None
    size = op.windows[0].kernel
    is_centred = {replace(w, rounding="floor") for w in op.windows} == {
        ops.Window(size, 1, 1, (size - 1) // 2, size // 2)
    }
    if is_centred and op.divisor != "input" and walk.step(pooling) and walk.square() and walk.is_at(x):
        return ops.LRN(tuple(spatial_indices(op.layout)), size, alpha, beta, bias)
    return None


def _norm(x: Edge, walk: _Walk, has_root: bool) -> tuple[ops.LayerNorm | ops.LpNorm, Edge] | None:
    """`walk` is at the divisor, or already under its root."""
    outer = None if has_root else walk.epsilon()
    has_root = has_root or bool(walk.take("sqrt"))
    inner = walk.epsilon() if has_root else None
    reduction = walk.reduction(*(("mean", "sum", "sum_square") if has_root else ("l2",)))
    if reduction is None or (outer and inner):
        return None
    function, axes = reduction
    epsilon, use = outer or inner or (0.0, "add")
    if function == "mean":
        return _layer_norm(x, walk, axes, epsilon) if use == "add" and not outer else None
    if (function == "sum" and not walk.square()) or not walk.is_at(x):
        return None
    if outer:
        return ops.LpNorm(axes, 2.0, epsilon, "add_to_norm" if use == "add" else "least_norm"), x
    return ops.LpNorm(axes, 2.0, epsilon, "add_to_sum" if use == "add" else "least_sum"), x


def _layer_norm(x: Edge, walk: _Walk, axes: tuple[int, ...], epsilon: float) -> tuple[ops.LayerNorm, Edge] | None:
    """`walk` is at the squares."""
    difference = _Walk(x).peek("sub")
    mean = _Walk(difference.operands[1]) if difference and len(difference.edges) == 2 else None
    if not (difference and mean and mean.reduction("mean") == ("mean", axes) and mean.is_at(difference.edges[0])):
        return (ops.LayerNorm(axes, epsilon, centers=False), x) if walk.square() and walk.is_at(x) else None
    if both := walk.peek("squared_difference"):
        if len(both.edges) != 2 or not all(map(Edge.is_same_value, both.edges, difference.edges)):
            return None
        walk.step(both)
    elif not (walk.square() and walk.is_at(x)):
        return None
    walk.passed += [difference, *mean.passed]
    return ops.LayerNorm(axes, epsilon), difference.edges[0]
