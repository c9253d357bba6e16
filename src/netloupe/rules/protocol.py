"""What a format gives the analyses: a rule for each operator, and its settings in neutral terms."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from netloupe.model import Code, Node, Severity, Shape, Tensor

if TYPE_CHECKING:
    from netloupe.rules.window import Window


class ShapeError(Exception):
    """The layer can't work on these inputs. This becomes a finding, and the outputs stay unknown."""

    def __init__(self, message: str, code: Code = "shape-mismatch", severity: Severity = "error") -> None:
        super().__init__(message)
        self.code = code
        self.severity = severity


class UnknownShapeError(Exception):
    """Nothing is wrong, but the outputs can't be known. The message is the reason."""


class Outcome(Struct):
    """What a rule has worked out. Each sequence goes by output; outputs beyond its end stay unknown."""

    shapes: Sequence[Shape | None]
    macs: int | None = None
    """`None` means unknown for the kinds that have MACs, and 0 for all others."""
    weights: Sequence[Tensor] | None = None
    """The weights that the structure implies. Stored ones with the same label are checked against them."""
    dtypes: Sequence[str | None] = ()
    """By default the stored type, else the first input's, else the format's."""
    axes: str = ""
    """Of the outputs with that many axes. By default the first input's, for the kinds that keep them."""
    reason: str = ""
    """Why a dimension is unknown, if not because an input's is."""
    contents: Sequence[Any] = ()
    """See `Value.contents`."""
    problem: ShapeError | None = None
    """Something to report, although the shapes are known."""


Rule = Callable[[Node], Outcome]
"""Inputs may be partly or wholly unknown: a rule gives what it can, such as the channels."""


class Traits(Struct, frozen=True):
    """A layer's settings in terms that all formats share, for the diff, search and receptive fields."""

    windows: Sequence[Window] = ()
    """One for each spatial axis, outermost first. "Same" padding is spelled out where the input's size is known."""
    groups: int | None = None
    is_global: bool = False
    """A pooling over all positions."""
    settings: Mapping[str, Any] = {}
    """Only these keys, where they apply: epsilon, slope, min, max, order, axis, mode, scalar, is_reversed.

    `slope`, `min` and `max` also serve a fused activation. `axis` is a letter of `Value.axes` where those are known.
    `is_reversed` means that the two operands change places.
    """


class Semantics(Struct, frozen=True):
    """Both tables go by the `rule` of catalogue entries. `netloupe.rules.common` holds the rules that all may name."""

    rules: Mapping[str, Rule] = {}
    traits: Mapping[str, Callable[[Node], Traits]] = {}
    dtype: str | None = "float32"
    """Of values whose type nothing states."""
    trusts_stored_shapes: bool = False
    """Whether the runtime goes by stored shapes, so that they win where a rule disagrees."""
    is_slow: bool = False
    """See `Graph.analysis_is_slow`."""
    has_batch: bool = True
    """Whether the first axis of an input is the batch."""
    requires_inputs: bool = False
    """Whether the runtime refuses a layer without each input that its catalogue entry does not call optional."""
