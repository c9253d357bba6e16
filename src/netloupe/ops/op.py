"""The base class of all operations, and the generic ones: `Identity`, `Constant`, `OnnxOp` and `Opaque`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from netloupe.model import Dim, Fact, Shape
from netloupe.model.facts import MAX_CONTENTS, Element
from netloupe.model.shape import fitting_axes
from netloupe.ops.errors import ShapeError


class Inferred(Struct):
    """What an operation has worked out from the facts of its inputs."""

    outputs: Sequence[Fact]
    macs: Dim = 0
    problem: ShapeError | None = None
    """A problem to report that does not prevent the shapes from being known."""


class Op(Struct, frozen=True):
    """A format-neutral operation. If ONNX has an operator of the same name, the meaning is the same.

    An operation holds only settings: its inputs and weights are passed to `infer` as facts, with `None` for an optional
    input that is left out. A negative axis counts from the end.
    """

    if TYPE_CHECKING:

        def infer(self, *inputs: Any, **named: Any) -> Inferred:
            """Infer as much as possible from the inputs, which may be unknown. Each subclass names its own inputs."""


def like(fact: Fact, dtype: str | None = None) -> Fact:
    """The fact of a result that has an input's shape and axes, but other elements."""
    if fact.contents is None and fact.items is None and dtype in (None, fact.dtype):
        return fact
    return Fact(fact.shape, dtype or fact.dtype, fact.axes)


def resized(fact: Fact, shape: Shape | None) -> Fact:
    """The fact of a result that has an input's type and axis letters, but another shape."""
    return Fact(shape, fact.dtype, fitting_axes(fact.axes, shape))


def image(fact: Fact, shape: Shape, layout: str) -> Fact:
    return Fact(shape, fact.dtype, "" if "." in layout else layout)


class Identity(Op, frozen=True):
    """Passes its input through unchanged, as dropout does outside training."""

    def infer(self, x: Fact) -> Inferred:
        return Inferred([x])


class Constant(Op, frozen=True):
    """Numbers that the layer's settings hold or imply, in row-major order."""

    values: tuple[Element, ...]
    shape: tuple[int, ...]
    dtype: str | None

    def infer(self) -> Inferred:
        contents = self.values if len(self.values) <= MAX_CONTENTS else None
        return Inferred([Fact(self.shape, self.dtype, contents=contents)])


class OnnxOp(Op, frozen=True):
    """An ONNX operator without a class of its own. It is converted and compared; the lowering states its outputs."""

    name: str
    outputs: tuple[Fact, ...]
    attributes: tuple[tuple[str, Any], ...] = ()
    """Pairs of a name and a value, which is a number, a string, or a tuple of them."""
    since: int = 1
    """The first opset in which the operator has these inputs and attributes."""
    macs: Dim = 0

    def infer(self, *inputs: Fact | None) -> Inferred:
        return Inferred(self.outputs, self.macs)


class Opaque(Op, frozen=True):
    """A computation of which only the shapes are known. Its layer is inexact, so it is never converted or compared."""

    outputs: tuple[Fact, ...]
    macs: Dim = 0

    def infer(self, *inputs: Fact | None) -> Inferred:
        return Inferred(self.outputs, self.macs)
