"""How a format tells what its layers mean: by lowering them to operations, or by rules that give only shapes."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import TypeVar

from msgspec import Struct

from netloupe.model import Finding, Graph, Node, Shape, Tensor
from netloupe.model.facts import Conventions
from netloupe.ops import Lowering, ShapeError, UnknownShapeError
from netloupe.ops.attributes import Repair, refuse

__all__ = ["Lowerings", "Outcome", "Rule", "Semantics", "ShapeError", "UnknownShapeError"]

L = TypeVar("L", bound=Lowering)


class Outcome(Struct):
    """What a shape rule has worked out. Each sequence goes by output; outputs beyond its end stay unknown."""

    shapes: Sequence[Shape | None]
    macs: int | None = None
    """`None` means unknown for the kinds that have MACs, and 0 for all others."""
    weights: Sequence[Tensor] | None = None
    """The weights that the structure implies. Stored ones with the same label are checked against them."""
    dtypes: Sequence[str | None] = ()
    """By default the stored type, else the first input's, else the format's."""
    axes: str = ""
    """Of the outputs with that many axes."""
    reason: str = ""
    """Why a dimension is unknown, if not because an input's is."""


Rule = Callable[[Node], Outcome]
"""Gives shapes and costs but no meaning, so its layers are never converted. It reads `Value.current_shape`."""


class Lowerings(dict[str, Lowering]):
    """Lowerings by the rule names of catalogue entries. Call it to decorate one: `@lowers("convolution")`."""

    def __call__(self, *names: str) -> Callable[[L], L]:
        def register(lowering: L) -> L:
            self.update(dict.fromkeys(names, lowering))
            return lowering

        return register


class Semantics(Conventions, frozen=True, kw_only=True):
    """Both tables go by the `rule` of catalogue entries. Any entry may also name one of the common rules."""

    lowerings: Mapping[str, Lowering] = {}
    rules: Mapping[str, Rule] = {}
    ignored_attributes: Container[str] = ()
    """Those that never change a layer's result, such as learning rates."""
    repair: Repair = refuse
    """What becomes of an attribute of the wrong type, where the runtime is more lenient than `ops.attributes`."""
    adopt_weights: Callable[[Node, list[Tensor]], ShapeError | None] | None = None
    """Edits the list of a node's implied weights, for example to share them. Returns what is wrong with them."""
    refusals: Callable[[Sequence[Graph], set[Node | None]], Iterable[Finding]] | None = None
    """What the format's runtime refuses in these graphs, such as element types. Only `check` calls it.

    It also gets the layers that have an error already, and leaves those out. If one of its errors stands for
    several layers, it may add them to that set, so that they get no further finding.
    """
