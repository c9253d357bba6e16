"""The requests about one part of a graph: a layer, a connection, a group or a weight."""

from __future__ import annotations

from netloupe.analysis.figures import Figure, Sum
from netloupe.viewer.protocol.common import Address, Fact, Link, Message
from netloupe.viewer.protocol.lists import Costly, OperatorCount


class NodeId(Address):
    node: int


class AttributeRow(Message):
    name: str
    text: str
    is_stated: bool
    is_default: bool


class NodeDetails(Message):
    name: str
    op: str
    colour: str
    summary: str | None
    """The operator's summary; null for a type that no catalogue knows."""
    activation: str | None
    in_place: bool
    parameters: int | None
    weight_bytes: int | None
    macs: Figure
    output_bytes: Figure
    attributes: list[AttributeRow]
    inputs: list[Link]
    weights: list[Link]
    outputs: list[Link]
    subgraphs: list[tuple[str, int]]
    """The name and id of each subgraph."""
    unknown: str | None


class ValueId(Address):
    value: int


class ValueDetails(Message):
    name: str
    role: str
    facts: list[Fact]
    unknown: str | None
    quantization: list[Fact]
    producer: list[Link]
    constant: list[Link]
    consumers: list[Link]
    consumer_count: int


class OperatorName(Address):
    op: str
    with_manual: bool = True
    """False leaves out the format's manual, which may take a second to load."""


class AttributeHelp(Message):
    name: str
    id: int | None
    type: str
    default: str | None
    summary: str
    choices: list[str]


class OperatorHelp(Message):
    summary: str
    manual: str
    """The format's own manual for the operator, as Markdown; empty for most formats."""
    facts: list[Fact]
    attributes: list[AttributeHelp]


class GroupId(Address):
    group: int


class GroupDetails(Message):
    title: str
    layers: int
    parameters: Sum
    weight_bytes: Sum
    macs: Figure
    parent: list[Link]
    copies: list[Link]
    inputs: list[Link]
    outputs: list[Link]
    costliest: list[Costly]
    operators: list[OperatorCount]


class TensorChoice(Address):
    slot: int
    node: int | None = None
    stored: bool = False
    """Whether to use the stored codes instead of the real values that they stand for."""
    page: int = 0


class TensorDetails(Message):
    name: str
    shape: tuple[int, ...] | None
    """The shape; null unless every size is known."""
    has_data: bool
    is_empty: bool
    is_encoded: bool
    facts: list[Fact]
    quantization: list[Fact]
    layers: list[Link]


class Histogram(Message):
    """A histogram of the finite values, from the smallest to the largest, with a bin every `width`."""

    low: float
    high: float
    counts: list[int]
    width: float
    step: float
    """The distance between the values that can occur, such as 1 for integers; 0 if any value can."""


class ChannelBars(Message):
    """The range of values by channel. Each bar stands for `step` of the `count` channels."""

    count: int
    step: int
    low: list[float]
    high: list[float]


class Statistics(Message):
    facts: list[Fact]
    int8: list[Fact]
    histogram: Histogram | None
    channels: ChannelBars | None


class ValuePage(Message):
    start: int
    pages: int
    values: list[str]
    """The values as text, which keeps 64-bit integers and NaN exact."""


class Slice(Message):
    """One page of a heat map: tiles in rows of `columns`, each with its cells in row-major order."""

    columns: int
    tile: tuple[int, int]
    """The height and width of a tile."""
    pages: int
    indices: list[int]
    values: list[float | None]
    """The cells' values; null for one that is not finite."""
