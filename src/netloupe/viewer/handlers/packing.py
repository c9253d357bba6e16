"""A scene in the page's compact form: columns of numbers, and each face and label once."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain

from netloupe.layout import Tiles, gather
from netloupe.render.numbering import NOWHERE
from netloupe.render.scene import Scene
from netloupe.viewer.protocol.scene import (
    CardColumns,
    EdgeColumns,
    LabelColumns,
    PackedFrame,
    PackedStub,
    Picture,
    RouteColumns,
    TiledColumn,
)


def _column(code: str, numbers: Iterable[float]) -> bytes:
    column = tuple(numbers)
    return struct.Struct(f"<{len(column)}{code}").pack(*column)


def integers(numbers: Iterable[int]) -> bytes:
    return _column("i", numbers)


def _reals(numbers: Iterable[float]) -> bytes:
    return _column("d", numbers)


def _tiled(numbers: Sequence[float]) -> TiledColumn:
    tiles = Tiles.of(numbers)
    return TiledColumn(
        numbers=_reals(chain.from_iterable(tiles.patterns)),
        starts=integers(accumulate(map(len, tiles.patterns), initial=0)),
        picks=integers(tiles.picks),
        offsets=_reals(tiles.offsets),
    )


def pack(scene: Scene) -> Picture:
    geometry, made = scene.geometry, scene.cards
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
        value_lines=integers(made.lines),
        value_nodes=integers(scene.numbering.writers),
        edges=EdgeColumns(
            sources=integers(made.sources),
            targets=integers(made.targets),
            values=integers(made.values),
        ),
        routes=RouteColumns(
            starts=integers(geometry.route_starts),
            ends=integers(geometry.route_ends),
            xs=_tiled(geometry.point_xs),
            ys=_tiled(geometry.point_ys),
        ),
        labels=LabelColumns(
            values=integers(geometry.label_values),
            texts=integers(gather(scene.value_labels, geometry.label_values)),
            xs=_tiled(geometry.label_xs),
            ys=_tiled(geometry.label_ys),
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
        copy_sets=scene.copy_sets,
        start=_start(scene),
        warning=None,
    )


def _start(scene: Scene) -> int:
    """The card that the view starts on: the graph's first input near the start of the flow, or else the first card."""
    geometry, cards = scene.geometry, scene.cards.cards
    along = geometry.card_xs if geometry.direction == "right" else geometry.card_ys
    if not cards:
        return NOWHERE
    first = min(along)
    inputs = [index for index, card in enumerate(cards) if card.kind == "input" and along[index] < first + 300]
    return min(inputs, key=lambda index: (along[index], cards[index].id), default=along.index(first))
