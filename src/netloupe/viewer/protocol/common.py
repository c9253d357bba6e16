"""The types that several requests share. A null figure is unknown."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

Fact = tuple[str, str]
"""A label and its text."""


class Message(Struct, rename="camel"):
    """The base of all messages. Field names are written in camel case."""


class Address(Message, kw_only=True):
    """The graph that a request is about. The default is the main graph of the first model."""

    model: str | None = None
    graph: int | None = None
    revision: int | None = None
    """If given, the request is refused after the model has been reloaded, since its ids may then mean other parts."""


class NodePart(Message, tag_field="kind", tag="node"):
    node: int


class ValuePart(Message, tag_field="kind", tag="value"):
    value: int


class TensorPart(Message, tag_field="kind", tag="tensor"):
    node: int | None
    slot: int
    """An index into the node's weights or, without a node, into the graph's."""


class GroupPart(Message, tag_field="kind", tag="group"):
    group: int


Part = NodePart | ValuePart | TensorPart | GroupPart


class Link(Message, omit_defaults=True, kw_only=True):
    """A row with which a panel links to another part of the graph."""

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
    """The figures derived from an overlay whose numbers are times."""

    source: str
    """The profiler, and how each time was computed from its runs. Empty for a plain table."""
    leads: list[int | None]
    """For each node, the node that carries its time, which is a different one if the two are fused."""
    rates: list[float | None]
    """For each node, its MACs per second, including the MACs of the nodes that are fused with it."""
    typical_rate: float | None
    slow: list[int]
    unmatched: list[UnmatchedTime]
    """The slowest of the kernels that belong to no layer."""
    unmatched_time: float
    """The total time of all the kernels that belong to no layer."""
    notes: list[str]


class OverlayNumbers(Message):
    title: str
    unit: str
    numbers: list[float | None]
    """The number for each node."""
    combine: Literal["sum", "max", "min"]
    low_is_hot: bool
    unknown: int
    """How many layers lack a number because it is not known."""
    unmatched_count: int
    unmatched: list[str]
    """The first names in the user's file that belong to no layer."""
    timing: Timing | None = None
