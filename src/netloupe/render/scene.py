"""A graph as a picture: cards, lines, labels and frames, with their places. It knows nothing of what draws it."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec import Struct

from netloupe import limits
from netloupe.layout import SEVERAL, Diagram, Geometry, Group, Stub, gather, lay_out
from netloupe.model import Graph, Shape, Value, format_shape
from netloupe.render.cards import Card, Cards
from netloupe.render.faces import Face, Faces
from netloupe.render.folding import Folds, GroupNotes, frame_cards
from netloupe.render.font import shortened, text_width
from netloupe.render.joining import join_cards
from netloupe.render.numbering import Numbering
from netloupe.render.placement import Placement
from netloupe.render.theme import metrics

if TYPE_CHECKING:
    from netloupe.analysis.grouping import Grouping

_LABEL_LENGTH, _STUB_LENGTH, _TITLE_LENGTH = 44, 24, 48
_STUB_PADDING = 7


class SceneOptions(msgspec.Struct, frozen=True, kw_only=True):
    attributes: bool = False
    weights: bool = True
    names: bool = False
    """Whether cards show layer names instead of types."""
    everything: bool = False
    """Whether forks, constants and shape arithmetic get cards of their own."""
    horizontal: bool = False
    folds: Folds = Folds()


class Label(NamedTuple):
    text: str
    width: float


class FrameTitle(NamedTuple):
    """A frame's title. `text` is indented by `Metrics.title_sign`, and the muted `note` is right-aligned."""

    group: int
    text: str
    note: str


class Scene(Struct, frozen=True, kw_only=True, dict=True):
    """Everything in one picture. Cards, edges, stubs and frames have the same indices here as in `geometry`."""

    graph: Graph
    name: str
    diagram: Diagram
    cards: Cards
    faces: list[Face]
    card_faces: list[int]
    numbering: Numbering
    labels: list[Label]
    """The distinct labels. The first is empty."""
    value_labels: list[int]
    """For each value, an index into `labels`."""
    titles: list[FrameTitle]
    copy_sets: dict[int, int]
    """For each displayed group that has identical copies, a number that they share."""

    @property
    def values(self) -> list[Value]:
        """The value with each id."""
        return self.numbering.values

    @cached_property
    def geometry(self) -> Geometry:
        """The layout. It is computed on first use, which may raise `LimitError`."""
        return lay_out(self.diagram, self.name)

    def face(self, card: int) -> Face:
        return self.faces[self.card_faces[card]]

    def stub_text(self, stub: Stub) -> str:
        return f"{len(stub.edges):,} more" if stub.value == SEVERAL else _stub_text(self.values[stub.value])


def build_scene(
    graph: Graph,
    options: SceneOptions,
    *,
    name: str = "",
    only: Collection[int] | None = None,
    grouping: Grouping | None = None,
    numbering: Numbering | None = None,
    graph_ids: Mapping[Graph, int] | None = None,
) -> Scene:
    """Build a graph's scene with the shapes that are known so far: call `graph.analyse()` first to have them all.

    `name` is the file's name, for errors. `only` limits the picture to the nodes with these indices. `grouping` and
    `numbering` save time for a caller that has them. `graph_ids` numbers the subgraphs that cards lead to.
    """
    numbering = numbering or Numbering(graph)
    values = numbering.values
    grouping = (grouping or _group(graph)) if options.folds.has_groups else None
    folded_in = grouping.covers(options.folds.folded(grouping)) if grouping else ()
    cards = join_cards(Placement(graph, numbering, folded_in=folded_in, everything=options.everything, only=only))
    limits.CARDS.check(len(cards.cards), name)
    notes = GroupNotes(grouping, folded_in, cards) if grouping else None
    faces = Faces(
        graph_ids or {},
        attributes=options.attributes,
        weights=options.weights,
        names=options.names,
        values=graph.is_analysed,
    )
    loose = [] if graph.nodes else graph.weights
    card_faces = [
        faces.layer(card.members, card.stack, cards.tucked.get(index, ()))
        if card.kind == "layer"
        else faces.tensor(loose[card.id])
        if card.kind == "tensor"
        else _other_face(faces, card, index, values, notes)
        for index, card in enumerate(cards.cards)
    ]
    framed, parents, card_frames = frame_cards(grouping, cards, options.folds) if grouping else ([], [], [])
    titles = [
        FrameTitle(group, shortened(notes.name(group), _TITLE_LENGTH), notes.copies_note(group))
        for group in framed
        if notes
    ]
    labels, value_labels = _labels(values, cards)
    diagram = Diagram(
        widths=gather([face.width for face in faces.all], card_faces),
        heights=gather([face.height for face in faces.all], card_faces),
        sources=cards.sources,
        targets=cards.targets,
        values=cards.values,
        label_widths=gather([label.width for label in labels], value_labels),
        label_height=metrics().label_height,
        stub_width=lambda value: _stub_width("999 more" if value == SEVERAL else _stub_text(values[value])),
        groups=[Group(parent, _title_width(title)) for parent, title in zip(parents, titles, strict=True)],
        card_groups=card_frames if framed else (),
        direction="right" if options.horizontal else "down",
    )
    shown = [*framed, *(card.id for card in cards.cards if card.kind == "group")] if notes else []
    return Scene(
        graph=graph,
        name=name,
        diagram=diagram,
        cards=cards,
        faces=faces.all,
        card_faces=card_faces,
        numbering=numbering,
        labels=labels,
        value_labels=value_labels,
        titles=titles,
        copy_sets=notes.copy_sets(shown) if notes else {},
    )


def _group(graph: Graph) -> Grouping:
    from netloupe.analysis.grouping import group_graph

    return group_graph(graph)


def _other_face(faces: Faces, card: Card, index: int, values: list[Value], notes: GroupNotes | None) -> int:
    if notes and card.kind == "group":
        return faces.group(notes.name(card.id), notes.rows(card.id, index))
    return faces.pill(card.kind, values[card.id].name or card.kind)


def _labels(values: list[Value], cards: Cards) -> tuple[list[Label], list[int]]:
    labels = [Label("", 0)]
    by_shape: dict[Shape | None, int] = {None: 0}
    value_labels = [0] * len(values)
    for value in dict.fromkeys(cards.values):
        shape = values[value].current_shape
        label = by_shape.get(shape)
        if label is None:
            text = _shape_label(shape)
            label = by_shape[shape] = len(labels)
            labels.append(Label(text, math.ceil(text_width(text, metrics().label_size))))
        value_labels[value] = label
    return labels, value_labels


def _shape_label(shape: Shape | None) -> str:
    """A shape as an edge label. If it is too long, whole formulas become "…", since half a formula can't be read."""
    dims = list(shape or ())
    for formula in sorted({dim for dim in dims if isinstance(dim, str)}, key=lambda dim: (-len(dim), dim)):
        if len(format_shape(tuple(dims))) > _LABEL_LENGTH:
            dims = ["…" if dim == formula else dim for dim in dims]
    return shortened(format_shape(shape and tuple(dims)), _LABEL_LENGTH)


def _stub_text(value: Value) -> str:
    return shortened(value.name, _STUB_LENGTH)


def _stub_width(text: str) -> float:
    return 2 * math.ceil(text_width(text, metrics().stub_size) / 2 + _STUB_PADDING)


def _title_width(title: FrameTitle) -> float:
    note = text_width(title.note, metrics().row_size) + 8 if title.note else 0
    return math.ceil(metrics().title_sign + text_width(title.text, metrics().title_size, bold=True) + note)
