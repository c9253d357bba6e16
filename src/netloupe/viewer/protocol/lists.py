"""The requests about a whole graph: totals, tables, the search index, findings and overlays."""

from __future__ import annotations

from netloupe.analysis.figures import Figure, Sum
from netloupe.model.finding import Severity
from netloupe.viewer.protocol.common import Address, Fact, Link, Message, OverlayNumbers
from netloupe.viewer.protocol.memory import MemoryUse

Shape = tuple[int | str | None, ...]
Form = str | float | list[float]
"""One form of a search field's value, such as an enum's number or its name."""


class Input(Link):
    shape: Shape | None
    suggested: Shape | None
    axes: str
    is_open: bool
    """Whether the input lacks a size that no entry of `Summary.free_sizes` stands for."""


class FreeSize(Message):
    name: str
    value: int | None
    """The number that the user has given this size."""
    is_batch: bool


class Costly(Link):
    macs: Figure


class OperatorCount(Message):
    op: str
    colour: str
    count: int
    parameters: Sum
    macs: Figure


class Summary(Message):
    format: str
    version: str
    files: list[str]
    metadata: list[Fact]
    layers: int
    tensors: int
    parameters: Sum
    parameter_classes: list[tuple[str, int]]
    weight_bytes: Sum
    macs: Figure | None
    batch: int | None
    macs_per_sample: int | None
    for_one_sample: bool
    """Whether the batch is free, so that all MACs and activation bytes of the graph are those of one sample."""
    ranked_at: str
    """The sizes at which formulas are ranked and drawn, in words; empty if there is no formula."""
    condition: str
    """The condition under which the formulas are exact; empty if they always are."""
    peak: Figure | None
    memory: MemoryUse | None
    language_model: list[Fact]
    """The figures of a language model; empty for any other model."""
    uncounted: int
    first_uncounted: list[Link]
    costliest: list[Costly]
    inputs: list[Input]
    outputs: list[Link]
    operators: list[OperatorCount]
    takes_sizes: bool
    free_sizes: list[FreeSize]
    has_float_weights: bool


class SharedWeight(Message, array_like=True):
    size: int
    nodes: list[int]


class LayerFormulas(Message):
    macs: list[Figure]
    bytes: list[Figure]


class Layers(Message):
    """The table of layers, as columns with an item for each node."""

    ops: list[tuple[str, str]]
    """Each distinct operator, with its colour. The column `op` indexes it."""
    shapes: list[str]
    """Each distinct shape as text. The column `shape` indexes it."""
    name: list[str]
    op: list[int]
    shape: list[int]
    parameters: list[int | None]
    macs: list[int | None]
    bytes: list[int | None]
    for_one_sample: bool
    formulas: LayerFormulas | None
    """Present if sizes other than the batch are free.

    `macs` and `bytes` then have only the figures that are numbers.
    """
    shared_weights: list[SharedWeight]
    """The weights that count in the parameters of several layers, and that a total must count only once."""


class Weight(Link):
    size: int | None
    bytes: int | None


class IndexedLayer(Message, array_like=True):
    shared: int
    """The position of the layer's other fields in the index's `shared`."""
    own: list[list[Form]]
    """The layer's forms for each field in the index's `own`."""


class IndexedGraph(Message):
    graph: int
    layers: list[IndexedLayer]
    others: list[Link]
    """The inputs and weights that belong to no layer."""


class SearchIndex(Message):
    """The search fields of a top-level graph and of all the subgraphs that its layers call."""

    own: list[str]
    shared: list[str]
    """The distinct sets of shared fields, each as JSON that maps a field to its forms."""
    graphs: list[IndexedGraph]


class FindingEntry(Message):
    severity: Severity
    code: str
    message: str
    layer: Link | None
    node: int | None
    """The node to mark: the layer itself, or the layer whose body contains it."""


class Findings(Message):
    findings: list[FindingEntry]
    """The findings. If there are very many, only the first ones and then each layer's worst."""
    counts: dict[Severity, int]
    unread_bytes: int
    """The size of the weights whose values have not been checked."""


class OverlayChoice(Address):
    name: str
    """The name of a built-in overlay, or "file" for the one that the viewer was started with."""
    column: str | None = None
    """A table's column of numbers, by its header or its number."""


class OverlayFile(Address):
    name: str
    data: bytes
    column: str | None = None


class OverlayReading(Message):
    overlay: OverlayNumbers | None
    error: str | None
    """Why this column can't be read, if there is no overlay."""
    columns: list[str]
    """The columns that can be chosen."""
    column: str
