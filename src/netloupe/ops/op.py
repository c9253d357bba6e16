"""The base of all operations, and the four that stand for anything else."""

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
    """Something to report, although the shapes are known."""


class Op(Struct, frozen=True):
    """A format-neutral operation. Where ONNX has one of its name, it means what that does.

    It holds settings only: inputs and weights reach it as facts. `None` stands for an optional input that is left
    out. An axis may be negative, and then counts from the end.
    """

    if TYPE_CHECKING:

        def infer(self, *inputs: Any, **named: Any) -> Inferred:
            """Each class names its own inputs. They may be partly or wholly unknown: it gives what it can."""


def like(fact: Fact, dtype: str | None = None) -> Fact:
    """The fact of a result that has an input's shape and axes, but other elements."""
    if fact.contents is None and fact.items is None and dtype in (None, fact.dtype):
        return fact
    return Fact(fact.shape, dtype or fact.dtype, fact.axes)


def resized(fact: Fact, shape: Shape | None) -> Fact:
    """The fact of a result whose axes mean what an input's do, but have other sizes."""
    return Fact(shape, fact.dtype, fitting_axes(fact.axes, shape))


def image(fact: Fact, shape: Shape, layout: str) -> Fact:
    return Fact(shape, fact.dtype, "" if "." in layout else layout)


class Identity(Op, frozen=True):
    """Hands its input on. So does dropout, outside training."""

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
    """An ONNX operator that has no class here. It converts and compares, but the lowering states its outputs."""

    name: str
    outputs: tuple[Fact, ...]
    attributes: tuple[tuple[str, Any], ...] = ()
    """Names with numbers, strings, or tuples of them."""
    since: int = 1
    """The first opset in which it has these inputs and attributes."""
    macs: Dim = 0

    def infer(self, *inputs: Fact | None) -> Inferred:
        return Inferred(self.outputs, self.macs)


class Opaque(Op, frozen=True):
    """Work of which only the shapes are known. Its layer is inexact: never converted, never "the same" as another."""

    outputs: tuple[Fact, ...]
    macs: Dim = 0

    def infer(self, *inputs: Fact | None) -> Inferred:
        return Inferred(self.outputs, self.macs)
