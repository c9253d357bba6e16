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
        """For a lowering that can't go on without the rank. Its outputs are then unknown, for this input's reason."""
        if self.fact.shape is None:
            raise UnknownShapeError
        return self.fact.shape

    @property
    def rank(self) -> int:
        """Raises like `known_shape`."""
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
    """A branch is often written for other shapes than these, and its faults do no harm unless it is taken."""


class Step(Struct, frozen=True):
    op: Op
    inputs: tuple[Slot | None, ...]
    outputs: tuple[Slot, ...]


class Lowered(Struct, frozen=True):
    """The meaning of one layer for one set of input facts. Layers that are alike share it."""

    steps: tuple[Step, ...] = ()
    outputs: tuple[Slot | None, ...] = ()
    """By output of the node. Those beyond the end are unknown."""
    macs: Dim = None
    inexact: str = ""
    """Why the steps may not be all that the layer does. Such a layer is not converted, nor compared."""
    reason: str = ""
    """Why a dimension is unknown, if not because an input's is."""
    problem: ShapeError | None = None
    weights: tuple[Tensor, ...] | None = None
    """The weights that it has asked for, without values; `None` if it could not tell."""
    bodies: tuple[tuple[str, Body], ...] = ()
    """By their names in `Node.subgraphs`."""
    has_crashed: bool = False
    """Whether its lowering had an internal error. `inexact` then says so, and nothing is known of the layer."""

    def steps_of(self, kind: type[O]) -> Iterator[tuple[O, Step]]:
        """Those whose operation is of this class."""
        return ((step.op, step) for step in self.steps if isinstance(step.op, kind))
