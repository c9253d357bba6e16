"""What a layer is lowered to: a few steps, each one operation, joined by slots."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, TypeVar

from msgspec import Struct

from netloupe.model import Dim, Fact, Graph, Shape, Tensor
from netloupe.model.facts import Table
from netloupe.ops.errors import ShapeError, UnknownShapeError
from netloupe.ops.op import Op

O = TypeVar("O", bound=Op)  # noqa: E741
MISSING = -1
"""The index of a weight that the layer needs and the file lacks."""


class Slot(Struct, frozen=True):
    """A value inside a lowering: one of the node's inputs, one of its weights, or an output of an earlier step."""

    source: Literal["input", "weight", "step"]
    index: int
    fact: Fact
    output: int = 0

    @property
    def shape(self) -> Shape | None:
        return self.fact.shape

    @property
    def dtype(self) -> str | None:
        return self.fact.dtype

    @property
    def known_shape(self) -> Shape:
        """The shape, for a lowering that needs the rank. Raises UnknownShapeError if the rank is unknown."""
        if self.fact.shape is None:
            raise UnknownShapeError
        return self.fact.shape

    @property
    def rank(self) -> int:
        """The number of axes. Raises UnknownShapeError if it is unknown."""
        return len(self.known_shape)


class Body(Struct, frozen=True):
    """A subgraph, as inferred for the facts that one layer gives it."""

    graph: Graph
    table: Table[Lowered]
    outputs: tuple[Fact, ...]
    macs: Dim
    inexact: str
    reason: str
    """Why the shape of an output is not known."""
    runs: Literal["surely", "maybe", "never"] = "surely"
    """Whether the body runs. A branch is often written for other shapes, and its faults matter only if it is taken."""


class Step(Struct, frozen=True):
    op: Op
    inputs: tuple[Slot | None, ...]
    outputs: tuple[Slot, ...]


class Lowered(Struct, frozen=True):
    """The operations of one layer for one set of input facts. Identical layers share one object."""

    steps: tuple[Step, ...] = ()
    outputs: tuple[Slot | None, ...] = ()
    """The slot of each of the node's outputs. Outputs beyond the end are unknown."""
    macs: Dim = None
    inexact: str = ""
    """Why the steps may not be all that the layer does. An inexact layer is neither converted nor compared."""
    reason: str = ""
    """Why a dimension is unknown, unless the cause is an unknown dimension of an input."""
    problem: ShapeError | None = None
    weights: tuple[Tensor, ...] | None = None
    """The weights that the lowering asked for, without values; `None` if they could not be determined."""
    bodies: tuple[tuple[str, Body], ...] = ()
    """The inferred subgraphs, each with its name in `Node.subgraphs`."""
    has_crashed: bool = False
    """Whether the lowering had an internal error. `inexact` then says so, and nothing is known about the layer."""

    def steps_of(self, kind: type[O]) -> Iterator[tuple[O, Step]]:
        """The steps whose operation is an instance of `kind`, each with that operation."""
        return ((step.op, step) for step in self.steps if isinstance(step.op, kind))
