"""The operands of two matched operations, side by side."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from netloupe import ops
from netloupe.analysis.diff.comparing.axes import (
    MisalignedError,
    OperandAxes,
)
from netloupe.analysis.diff.comparing.groups import Findings
from netloupe.analysis.diff.comparing.weights import compare_constants
from netloupe.analysis.diff.elements.alignment import Alignment
from netloupe.analysis.diff.graph.vertices import Edge, Operand, Vertex
from netloupe.analysis.diff.numbers.constants import Constant
from netloupe.analysis.diff.result import Change, IncomparableError
from netloupe.model import Fact

Alignments = Sequence[Alignment | None]


class AxesDifferError(MisalignedError):
    """Two operations work along different axes, either by their own settings or because of earlier moves."""

    def __init__(self, change: Change) -> None:
        self.change = change


class Operations(NamedTuple):
    """Two matched vertices, their paired operands, and the alignment of each pair of computed operands."""

    left: Vertex
    right: Vertex
    operands: Sequence[tuple[Operand, Operand]]
    alignments: Alignments

    def axes(self, index: int = 0) -> OperandAxes:
        a, b = self.operands[index]
        if not (isinstance(a, Edge) and isinstance(b, Edge)):
            raise IncomparableError("they work on constants in a way that is not followed")
        return OperandAxes(self.alignments[index], a.fact, b.fact)

    def computed_axes(self) -> list[OperandAxes]:
        return [self.axes(index) for index, (a, _) in enumerate(self.operands) if isinstance(a, Edge)]

    def constants(self) -> list[tuple[int, Constant | None, Constant | None]]:
        pairs = enumerate(self.operands)
        return [(index, a, b) for index, (a, b) in pairs if not isinstance(a, Edge) and not isinstance(b, Edge)]

    def results(self, port: int = 0) -> tuple[Fact, Fact]:
        return self.left.outputs[port], self.right.outputs[port]


def constant_name(pair: Operations, index: int) -> str:
    if isinstance(pair.left.op, ops.Gather):
        return "indices" if index else "weight"
    if isinstance(pair.left.op, ops.MatMul) and index == 2:
        return "scale"
    return "constant" if len(pair.constants()) == 1 else f"input {index + 1}"


def compare_constants_in_order(found: Findings, pair: Operations) -> None:
    for index, ours, theirs in pair.constants():
        compare_constants(found, constant_name(pair, index), ours, theirs)
