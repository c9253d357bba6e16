"""How a format defines what its layers compute: by lowering them to operations, or by rules that give only shapes."""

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
    """The result of a shape rule. Each sequence has one item per output; outputs beyond its end stay unknown."""

    shapes: Sequence[Shape | None]
    macs: int | None = None
    """The layer's MACs. `None` means unknown for the kinds that have MACs, and 0 for all others."""
    weights: Sequence[Tensor] | None = None
    """The weights that the layer's structure implies. Stored weights with the same labels are checked against them."""
    dtypes: Sequence[str | None] = ()
    """The outputs' element types. The default is the stored type, else the first input's, else the format's."""
    axes: str = ""
    """Axis letters, such as "nchw", for each output that has this many axes."""
    reason: str = ""
    """Why a dimension is unknown, unless the cause is an unknown dimension of an input."""


Rule = Callable[[Node], Outcome]
"""A shape rule, which reads `Value.current_shape`. It gives only shapes and costs, so its layers are
never converted.
"""


class Lowerings(dict[str, Lowering]):
    """A table of lowerings, keyed by the `rule` of catalogue entries. Register one with `@lowers("convolution")`."""

    def __call__(self, *names: str) -> Callable[[L], L]:
        def register(lowering: L) -> L:
            self.update(dict.fromkeys(names, lowering))
            return lowering

        return register


class Semantics(Conventions, frozen=True, kw_only=True):
    """What a format's layers compute: its lowerings and shape rules, both keyed by the `rule` of catalogue entries.

    An entry may also name one of the rules that are common to all formats.
    """

    lowerings: Mapping[str, Lowering] = {}
    rules: Mapping[str, Rule] = {}
    ignored_attributes: Container[str] = ()
    """The attributes that never change a layer's result, such as learning rates."""
    repair: Repair = refuse
    """Handles an attribute of the wrong type, for a runtime that is more lenient than `ops.attributes`."""
    adopt_weights: Callable[[Node, list[Tensor]], ShapeError | None] | None = None
    """Edits a node's list of implied weights in place, for example to share them. Returns an error if
    they are wrong.
    """
    refusals: Callable[[Sequence[Graph], set[Node | None]], Iterable[Finding]] | None = None
    """Finds what the format's runtime would refuse in the graphs, such as element types. Only `check` calls it.

    The second argument holds the layers that already have an error, which it skips. If one of its errors covers several
    layers, it may add them to that set, so that they get no further finding.
    """
