"""Pattern matching on the graph: stepping back from a value through the vertices that compute it."""

from __future__ import annotations

from typing import Literal

from netloupe import ops
from netloupe.analysis.diff.elements.moves import RESHAPES
from netloupe.analysis.diff.graph.vertices import Edge, Operand, Vertex
from netloupe.analysis.diff.numbers.constants import Constant
from netloupe.ops.shapes import axis_indices

_Epsilon = tuple[float, Literal["add", "least"]]


class Backtrack:
    """A cursor that steps back from a value, one vertex at a time, and records the vertices in `passed`.

    `peek` only looks. The matching methods step back if their pattern is there, and return a false value otherwise.
    """

    def __init__(self, start: Operand, is_statistic: bool = False) -> None:
        """With `is_statistic`, the value (a variance, say) may be reshaped at any step after its reduction."""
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
        """Steps past a vertex with one of these functions and one computed input. Any constant must be `constant`."""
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
        return bool(self.take("reciprocal") or (is_one_over and self.take("div", constant=1)) or self._power(-1))

    def _power(self, exponent: float) -> Vertex | None:
        power = self.peek("pow")
        return self.take("pow", constant=exponent) if power and power.operands[0] is power.edges[0] else None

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
        """Steps past a reduction whose result broadcasts back against its input. Returns its function and axes."""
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

    def number(self, *functions: str) -> float | None:
        """Steps past a vertex with one of these functions and a scalar last operand, and returns that scalar."""
        vertex = self.peek(*functions)
        if vertex is None or not isinstance(constant := vertex.operands[-1], Constant):
            return None
        return None if (number := constant.scalar()) is None or not self.step(vertex) else number

    def square(self) -> bool:
        if (product := self.peek("mul")) and len(product.edges) == 2:
            return product.edges[0].is_same_value(product.edges[1]) and bool(self.step(product))
        return bool(self.take("square") or self._power(2))

    def is_at(self, edge: Edge) -> bool:
        return isinstance(self.at, Edge) and self.at.is_same_value(edge)
