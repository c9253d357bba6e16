"""The types that several requests share. A null figure is unknown."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

Fact = tuple[str, str]
"""A label and its text."""


class Message(Struct, rename="camel"):
    """Fields are written in camel case."""


class Address(Message, kw_only=True):
    """The graph that a request is about. The default is the main graph of the first model."""

    model: str | None = None
    graph: int | None = None
    revision: int | None = None
    """If given, the request is refused once the model has been read again, since its ids may then mean other parts."""


class NodePart(Message, tag_field="kind", tag="node"):
    node: int


class ValuePart(Message, tag_field="kind", tag="value"):
    value: int


class TensorPart(Message, tag_field="kind", tag="tensor"):
    node: int | None
    slot: int
    """An index into the node's weights, or without a node into the graph's."""


class GroupPart(Message, tag_field="kind", tag="group"):
    group: int


Part = NodePart | ValuePart | TensorPart | GroupPart


class Link(Message, omit_defaults=True, kw_only=True):
    """A row by which a panel points at another part of the graph."""

    part: Part | None
    name: str
    detail: str
    label: str = ""
    colour: str = ""


class UnmatchedTime(Message):
    name: str
    time: float
    reason: Literal["added", "untraced", "unknown"]


class Timing(Message):
    """What follows from numbers that are times."""

    source: str
    """The profiler, and how a time was made from its runs. Empty for a plain table."""
    leads: list[int | None]
    """By node: the node that has its time, which is another if it is fused."""
    rates: list[float | None]
    """By node: MACs a second, with those of the nodes that are fused with it."""
    typical_rate: float | None
    slow: list[int]
    unmatched: list[UnmatchedTime]
    """The longest of the kernels that belong to no layer."""
    unmatched_time: float
    """Of all those kernels."""
    notes: list[str]


class OverlayNumbers(Message):
    title: str
    unit: str
    numbers: list[float | None]
    """By node."""
    combine: Literal["sum", "max", "min"]
    low_is_hot: bool
    unknown: int
    """How many layers lack a number because it is not known."""
    unmatched_count: int
    unmatched: list[str]
    """The first names in the user's file that belong to no layer."""
    timing: Timing | None = None
