"""The cards of a picture, and the edges that join them.

A layer gets no card of its own when it is stacked under its producer (in place), bypassed (a fork, or a
conversion that only annotates a value), tucked into its readers (a constant, shape arithmetic), or folded away.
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
    """Its group, the value of an input or output, the index of its first layer, or a loose weight's slot."""
    members: list[Node]
    """The layers that its bands refer to. A folded group lists only its first."""
    stack: int
    """How many of the members are stacked in it. The others write what is tucked into it."""


class Cards(Struct):
    cards: list[Card] = []
    node_cards: list[int] = []
    """By node: the card that stands for it; -2 - card for the card nearest to a bypassed one; or `NOWHERE`."""
    sources: list[int] = []
    targets: list[int] = []
    values: list[int] = []
    """By edge, like `sources` and `targets`."""
    lines: list[int] = []
    """By value: the value whose line carries it, which is another for the output of a bypassed layer."""
    hidden_terminals: dict[tuple[int, FaceKind], int] = {}
    """How many inputs and outputs a folded group's card holds."""
    tucked: dict[int, list[Tucked]] = {}
    """By card: the inputs that are rows of it."""

    def add(self, kind: FaceKind, id: int, members: list[Node]) -> int:
        self.cards.append(Card(kind, id, members, len(members)))
        return len(self.cards) - 1
