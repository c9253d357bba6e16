"""The requests behind the canvas. A field of bytes is a column of little-endian numbers, sent in base64."""

from __future__ import annotations

from netloupe.layout.geometry import Box
from netloupe.render.faces import Face
from netloupe.render.folding import Folds
from netloupe.render.scene import Label, SceneOptions
from netloupe.render.theme import Theme
from netloupe.viewer.protocol.common import Address, Message, OverlayNumbers, Part
from netloupe.viewer.protocol.models import ModelEntry


class Drawing(Address, kw_only=True):
    """The options that determine a picture."""

    attributes: bool = False
    weights: bool = True
    names: bool = False
    everything: bool = False
    horizontal: bool = False
    folds: Folds | None = None

    def options(self, folds: Folds) -> SceneOptions:
        return SceneOptions(
            attributes=self.attributes,
            weights=self.weights,
            names=self.names,
            everything=self.everything,
            horizontal=self.horizontal,
            folds=folds,
        )


class SceneParams(Drawing):
    reveal: Part | None = None
    """A part whose enclosing groups are to be opened."""
    shapes: bool = False
    """Whether to wait for the shapes, however long they take."""


class ExportParams(Drawing):
    format: str
    theme: Theme | None = None
    overlay: OverlayNumbers | None = None
    """The page sends the numbers that it shows, since they may come from a file that only it has."""


class CardColumns(Message):
    faces: bytes
    xs: bytes
    ys: bytes
    ids: bytes
    frames: bytes
    starts: bytes
    members: bytes


class EdgeColumns(Message):
    sources: bytes
    targets: bytes
    values: bytes


class TiledColumn(Message):
    """Coordinates as repeated patterns. Item i is the numbers of the pattern `picks[i]`, plus `offsets[i]`."""

    numbers: bytes
    """The numbers of all patterns. Pattern p has those from `starts[p]` up to `starts[p + 1]`."""
    starts: bytes
    picks: bytes
    offsets: bytes


class RouteColumns(Message):
    starts: bytes
    ends: bytes
    xs: TiledColumn
    ys: TiledColumn


class LabelColumns(Message):
    values: bytes
    texts: bytes
    xs: TiledColumn
    ys: TiledColumn
    table: list[Label]


class PackedStub(Message, array_like=True):
    box: Box
    text: str
    edges: tuple[int, ...]
    outgoing: bool
    route: int


class PackedFrame(Message, array_like=True):
    box: Box
    title: Box
    text: str
    note: str
    group: int


class Picture(Message):
    """A laid-out graph. Coordinates are float64, and all other columns int32."""

    horizontal: bool
    width: float
    height: float
    faces: list[Face]
    cards: CardColumns
    node_cards: bytes
    value_lines: bytes
    value_nodes: bytes
    edges: EdgeColumns
    routes: RouteColumns
    labels: LabelColumns
    stubs: list[PackedStub]
    frames: list[PackedFrame]
    copy_sets: dict[int, int]
    """For each displayed group that has identical copies, a number that they all share."""
    start: int
    """The card that the view starts on, or -1 if there are no cards."""
    warning: str | None
    """What is missing, if the whole graph can't be drawn."""


class PackedScene(Message):
    model: ModelEntry
    graph: int
    folds: Folds
    provisional: bool
    """Whether shapes are still being inferred. If so, the page should ask again with `shapes`."""
    picture: Picture
    convertible: bool
    """Whether the model has layers to convert to ONNX, and not only weights."""


class PortColumns(Message):
    """Node n has the values from `starts[n]` up to `starts[n + 1]`. Both are int32."""

    starts: bytes
    values: bytes


class GroupEntry(Message):
    key: str
    """A key that is unique in its graph, and the same whenever the file is read."""
    title: str
    parent: int
    """The enclosing group; -1 for none."""
    layers: int
    starts_folded: bool


class PackedStructure(Message):
    """A graph's names, wiring and groups, whatever is folded."""

    names: list[str]
    """The name of each node, which may be empty. `ops`, `weights` and `nodeGroups` also have an item for each node."""
    ops: list[str]
    weights: list[list[str]]
    node_groups: list[int]
    inputs: PortColumns
    outputs: PortColumns
    values: list[str]
    types: list[str]
    """For each value, its element type and shape, or why they are unknown."""
    loose_weights: dict[int, str]
    """The names of the weights that belong to no layer, by slot."""
    groups: list[GroupEntry]
