"""A scene in the page's compact form: columns of numbers, and each face and label once."""

from __future__ import annotations

import sys
from array import array
from collections.abc import Iterable, Mapping
from itertools import accumulate

from netloupe.model import Value
from netloupe.render.cards import NOWHERE
from netloupe.render.scene import Scene
from netloupe.viewer.protocol.scene import (
    CardColumns,
    EdgeColumns,
    LabelColumns,
    PackedFrame,
    PackedStub,
    Picture,
    RouteColumns,
)


def _column(code: str, numbers: Iterable[float]) -> bytes:
    column = array(code, numbers if isinstance(numbers, list) else list(numbers))
    if sys.byteorder == "big":
        column.byteswap()
    return column.tobytes()


def integers(numbers: Iterable[int]) -> bytes:
    return _column("i", numbers)


def _reals(numbers: Iterable[float]) -> bytes:
    return _column("d", numbers)


def pack(scene: Scene, value_ids: Mapping[Value, int]) -> Picture:
    geometry, made, graph = scene.geometry, scene.cards, scene.graph
    lines = list(range(len(scene.values)))
    for value, line in made.lines.items():
        lines[value_ids[value]] = value_ids[line]
    writers = [value.producer.index if value.producer and value.graph is graph else NOWHERE for value in scene.values]
    return Picture(
        horizontal=geometry.direction == "right",
        width=max(geometry.width, 1),
        height=max(geometry.height, 1),
        faces=scene.faces,
        cards=CardColumns(
            faces=integers(scene.card_faces),
            xs=_reals(geometry.card_xs),
            ys=_reals(geometry.card_ys),
            ids=integers([card.id for card in made.cards]),
            frames=integers(scene.diagram.card_groups),
            starts=integers(accumulate([len(card.members) for card in made.cards], initial=0)),
            members=integers([node.index for card in made.cards for node in card.members]),
        ),
        node_cards=integers(made.node_cards),
        value_lines=integers(lines),
        value_nodes=integers(writers),
        edges=EdgeColumns(
            sources=integers(made.sources),
            targets=integers(made.targets),
            values=integers(made.values),
        ),
        routes=RouteColumns(
            starts=integers(geometry.route_starts),
            ends=integers(geometry.route_ends),
            xs=_reals(geometry.point_xs),
            ys=_reals(geometry.point_ys),
        ),
        labels=LabelColumns(
            values=integers(geometry.label_values),
            texts=integers(map(scene.value_labels.__getitem__, geometry.label_values)),
            xs=_reals(geometry.label_xs),
            ys=_reals(geometry.label_ys),
            table=scene.labels,
        ),
        stubs=[
            PackedStub(stub.box, scene.stub_text(stub), stub.edges, stub.outgoing, stub.route)
            for stub in geometry.stubs
        ],
        frames=[
            PackedFrame(frame.box, frame.title, title.text, title.note, title.group)
            for frame, title in zip(geometry.frames, scene.titles, strict=True)
        ],
        twins=scene.twins,
        start=_start(scene),
        warning=None,
    )


def _start(scene: Scene) -> int:
    """The card to open on: the first along the flow, and of those abreast the graph's first input."""
    geometry, cards = scene.geometry, scene.cards.cards
    along = geometry.card_xs if geometry.direction == "right" else geometry.card_ys
    if not cards:
        return NOWHERE
    first = min(along)
    inputs = [index for index, card in enumerate(cards) if card.kind == "input" and along[index] < first + 300]
    return min(inputs, key=lambda index: (along[index], cards[index].id), default=along.index(first))
