"""The graph of operations that the diff compares.

A vertex computes something. Operations that only rearrange elements ("moves") or round them are recorded on edges
instead, so that two models match even if they lay out or store their data differently.
"""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import NamedTuple

from msgspec import Struct

from netloupe import ops
from netloupe.analysis.diff.numbers.constants import Constant
from netloupe.model import Fact, Model, Node, Value

LINEAR_FAMILIES = ("convolution", "deconvolution", "dense")
POINTWISE_FAMILIES = ("affine", "activation")
"""The families of vertices that have one computed input and treat each of its elements separately."""
_COMMUTATIVE = frozenset(
    ("add", "mul", "max", "min", "squared_difference", "equal", "not_equal", "and", "or", "xor"),
)


class Move(NamedTuple):
    """One output of an operation that only moves elements."""

    op: ops.Op
    output: int
    node: Node
    before: Fact
    after: Fact


class Rounding(NamedTuple):
    """How an activation is rounded for storage: to integer codes that cover `low` to `high`, or to a narrow float."""

    dtype: str
    bits: int
    low: tuple[float, ...]
    high: tuple[float, ...]
    scale: tuple[float, ...] = ()
    zero_point: tuple[float, ...] = ()


class EmptyRows(NamedTuple):
    """What a softmax gives for a query whose mask hides every key."""

    result: str
    """The result as a report words it, such as "zeros". It is "unstated" where runtimes differ."""
    is_certain: bool = False
    """Whether a constant mask hides every key from some query. Otherwise that depends on the inputs."""


class Edge(Struct, eq=False):
    """An output of a vertex as a reader receives it, with the moves and roundings that it undergoes on the way."""

    source: Vertex
    port: int
    fact: Fact
    moves: tuple[Move, ...] = ()
    roundings: tuple[Rounding, ...] = ()
    codes: Rounding | None = None
    """The quantisation in force between a Quantize and a Dequantize, where the file holds integer codes."""

    def is_same_value(self, other: Edge) -> bool:
        return self is other or (self.source is other.source and self.port == other.port and self.moves == other.moves)


Operand = Edge | Constant | None


class Vertex(Struct, eq=False):
    """An operation on computed values, a layer whose operations are not known, or an input or output of the model."""

    family: str
    """The broad type of the operation, such as "convolution". Vertices of one family can be paired."""
    op: ops.Op | None
    node: Node | None
    operands: Sequence[Operand]
    edges: Sequence[Edge]
    """The operands that are computed at run time, as opposed to constants."""
    outputs: Sequence[Fact]
    name: str = ""
    index: int = 0
    readers: list[Vertex] = []
    """The vertices that read this one, listed once for each edge."""
    partner: Vertex | None = None
    steps: Sequence[Vertex] = ()
    """For a vertex that was merged from several, such as x × sigmoid(x): the vertices that it replaces."""
    empty_rows: EmptyRows | None = None
    """Set for a softmax that may get a row whose keys are all masked."""

    def read(self, operands: Sequence[Operand]) -> None:
        """Replaces the vertex's operands. The `readers` of their sources are not updated."""
        self.operands, self.edges = operands, [x for x in operands if isinstance(x, Edge)]

    @property
    def nodes(self) -> list[Node]:
        if self.steps:
            return [node for step in self.steps for node in step.nodes]
        return [self.node] if self.node else []

    @property
    def constants(self) -> list[Constant]:
        return [operand for operand in self.operands if isinstance(operand, Constant)]

    @property
    def is_opaque(self) -> bool:
        return isinstance(self.op, ops.Opaque)

    @property
    def is_pointwise(self) -> bool:
        return self.family in POINTWISE_FAMILIES and not self.is_opaque

    @property
    def is_commutative(self) -> bool:
        return isinstance(self.op, ops.Binary) and self.op.function in _COMMUTATIVE

    @property
    def kernel(self) -> Constant | None:
        is_linear = isinstance(self.op, ops.Conv | ops.ConvTranspose | ops.Dense)
        return kernel if is_linear and isinstance(kernel := self.operands[1], Constant) else None


class OperationGraph(Struct, eq=False):
    model: Model
    vertices: list[Vertex] = []
    """The vertices in execution order, with subgraphs inlined."""
    inputs: dict[Value, Vertex] = {}
    outputs: list[tuple[Value, Vertex]] = []
    operands: dict[Value, Operand] = {}
    """The edge or constant that holds each value of the main graph."""
    positions: dict[Node, int] = {}
    """The position in execution order of every layer that runs."""
    inexact: dict[Node, str] = {}
    """The layers whose operations may not be all that they do, with the reason."""
    with_skipped_branch: list[Node] = []
    """The layers with a subgraph that never runs at these input sizes."""
    has_reset_state: bool = False

    def forget_results(self, vertex: Vertex, kept: Container[Edge]) -> None:
        """Clears the `operands` that refer to a vertex whose output a rewrite has changed, except `kept` edges."""
        waiting = [value for node in vertex.nodes for value in node.outputs]
        for value in waiting:
            x = self.operands.get(value)
            if isinstance(x, Edge) and x.source is vertex and x not in kept:
                self.operands[value] = None
                waiting += (each for reader in value.consumers for each in reader.outputs)


def live_vertices(vertices: Sequence[Vertex]) -> list[Vertex]:
    """Drops the vertices that no output or variable depends on, and recomputes `index` and `readers` of the rest."""
    for vertex in vertices:
        vertex.readers = []
    live = []
    for vertex in reversed(vertices):
        if vertex.readers or not vertex.outputs or vertex.family == "input":
            live.append(vertex)
            for edge in vertex.edges:
                edge.source.readers.append(vertex)
    live.reverse()
    for index, vertex in enumerate(live):
        vertex.index = index
        vertex.readers.reverse()
    return live
