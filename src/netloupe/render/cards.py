"""The cards of a picture, and the edges that join them.

A layer has no card of its own in four cases. It is stacked under its producer if it works in place. It is bypassed if
it is a fork, or a conversion that only annotates a value. It is tucked into its readers, as a row of their cards, if it
is a constant or shape arithmetic. Or it is inside a folded group.
"""

from __future__ import annotations

from msgspec import Struct

from netloupe.model import Node
from netloupe.render.faces import FaceKind, Tucked

FEW_TERMINALS = 8
"""With more inputs or outputs than this, those that belong to one folded group are counted on its card."""


class Card(Struct):
    kind: FaceKind
    id: int
    """What the card shows: a group, the value of an input or output, a first layer's index, or a loose
    weight's index.
    """
    members: list[Node]
    """The layers that the card's bands refer to. A folded group lists only its first layer."""
    stack: int
    """How many of the members are stacked in the card. The others write the inputs that are tucked into it."""


class Cards(Struct):
    cards: list[Card] = []
    node_cards: list[int] = []
    """For each node, its card; or -2 - card for the card nearest to a bypassed node; or `NOWHERE`."""
    sources: list[int] = []
    targets: list[int] = []
    values: list[int] = []
    """The value of each edge, parallel to `sources` and `targets`."""
    lines: list[int] = []
    """For each value, the value whose line carries it. That is another one for the output of a bypassed layer."""
    hidden_terminals: dict[tuple[int, FaceKind], int] = {}
    """How many inputs and outputs a folded group's card holds."""
    tucked: dict[int, list[Tucked]] = {}
    """For each card, the inputs that it shows as rows."""

    def add(self, kind: FaceKind, id: int, members: list[Node]) -> int:
        self.cards.append(Card(kind, id, members, len(members)))
        return len(self.cards) - 1
