"""Which groups are folded, and how folded and open ones are labelled."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Literal

import msgspec

from netloupe.model.text import plural
from netloupe.render.cards import FEW_TERMINALS, Card, Cards
from netloupe.render.faces import operator_title
from netloupe.render.font import shortened
from netloupe.render.numbering import NOWHERE

if TYPE_CHECKING:
    from netloupe.analysis.grouping import Grouping

_MAX_NODES_FOR_COPIES = 20_000
_MAX_OPERATORS = 3
_OPERATOR_LENGTH = 24


class Folds(msgspec.Struct, frozen=True):
    """Which groups are folded: those that `base` selects, with the groups in `flipped` toggled.

    "auto" folds according to the graph's size. "open" and "none" fold nothing, and "none" draws no frames either.
    """

    base: Literal["auto", "all", "open", "none"] = "auto"
    flipped: tuple[int, ...] = ()

    @property
    def has_groups(self) -> bool:
        return self.base != "none" or bool(self.flipped)

    def is_plain(self, grouping: Grouping) -> bool:
        """Whether this is the first view of a small graph, which frames only the groups that make it easier to read."""
        return self.base == "auto" and not grouping.default_folded

    def folded(self, grouping: Grouping) -> frozenset[int]:
        every = range(len(grouping.groups))
        base = grouping.default_folded if self.base == "auto" else frozenset(every if self.base == "all" else ())
        return base.symmetric_difference(group for group in self.flipped if group in every)

    def opening(self, groups: Collection[int], grouping: Grouping) -> Folds:
        """A copy in which frames are drawn and these groups are open."""
        flipped = self.folded(grouping).intersection(groups).symmetric_difference(self.flipped)
        return Folds("open" if self.base == "none" else self.base, tuple(sorted(flipped)))


class GroupNotes:
    """The titles and notes on the groups of one picture."""

    def __init__(self, grouping: Grouping, folded_in: Sequence[int], cards: Cards) -> None:
        self._grouping = grouping
        self._cards = cards
        self._operators: dict[int, Counter[str]] = {}
        for index in grouping.main_nodes:
            node = grouping.graph.nodes[index]
            if folded_in[index] != NOWHERE and not node.auxiliary:
                self._operators.setdefault(folded_in[index], Counter())[operator_title(node)] += 1
        self._weighted = {
            operator_title(node) for node in grouping.graph.nodes if node.category in ("Layer", "Attention")
        }
        """The operators that say most about a group, and so are listed first."""

    def name(self, group: int) -> str:
        return self._grouping.groups[group].name

    def copy_count(self, group: int) -> int:
        """How many groups are identical to this one, itself included. A huge graph is not searched."""
        return self._grouping.copy_counts[group] if len(self._grouping.node_groups) <= _MAX_NODES_FOR_COPIES else 1

    def copies_note(self, group: int) -> str:
        count = self.copy_count(group)
        return f"{count:,} alike" if count > 1 else ""

    def copy_sets(self, groups: Sequence[int]) -> dict[int, int]:
        """For each of these groups that has identical ones, a number that they share."""
        firsts: dict[int, int] = {}
        alike = [group for group in groups if self.copy_count(group) > 1]
        return {group: firsts.setdefault(self._grouping.signatures[group], group) for group in alike}

    def rows(self, group: int, card: int) -> list[tuple[str, str]]:
        counts = self._operators.get(group, Counter()).most_common()
        counts.sort(key=lambda count: count[0] not in self._weighted)
        rows = [(plural(self._grouping.groups[group].size, "layer"), self.copies_note(group))]
        rows += [(shortened(op, _OPERATOR_LENGTH), f"{count:,}") for op, count in counts[:_MAX_OPERATORS]]
        held = [
            plural(count, kind)
            for kind in ("input", "output")
            if (count := self._cards.hidden_terminals.get((card, kind)))
        ]
        return [*rows, (f"holds {' and '.join(held)}", "")] if held else rows


def frame_cards(grouping: Grouping, cards: Cards, folds: Folds) -> tuple[list[int], list[int], list[int]]:
    """The groups that get a frame, each one's enclosing frame, and each card's innermost frame."""
    homes = [_home(grouping, card) for card in cards.cards]
    _move_terminals_in(cards, homes)
    groups = grouping.groups
    sizes = Counter(homes)
    for index in reversed(range(len(groups))):
        sizes[groups[index].parent] += sizes[index]
    tidy_only = folds.is_plain(grouping)
    framed: list[int] = []
    parents: list[int] = []
    frame_of = {NOWHERE: NOWHERE}
    for index, group in enumerate(groups):
        frame_of[index] = frame_of[group.parent]
        if sizes[index] > 1 and (not tidy_only or grouping.gets_frame(index)):
            parents.append(frame_of[index])
            frame_of[index] = len(framed)
            framed.append(index)
    return framed, parents, [frame_of[home] for home in homes]


def _home(grouping: Grouping, card: Card) -> int:
    if card.kind == "group":
        return grouping.groups[card.id].parent
    return grouping.node_groups[card.id] if card.kind == "layer" else NOWHERE


def _move_terminals_in(cards: Cards, homes: list[int]) -> None:
    """If there are many inputs or outputs, as with caches, move each into the frame of its only neighbour."""
    for kind, ends, others in (("input", cards.sources, cards.targets), ("output", cards.targets, cards.sources)):
        pills = {index for index, card in enumerate(cards.cards) if card.kind == kind}
        if len(pills) > FEW_TERMINALS:
            found: dict[int, int] = {}
            for end, other in zip(ends, others, strict=True):
                if end in pills:
                    found[end] = homes[other] if found.get(end, homes[other]) == homes[other] else NOWHERE
            for pill, home in found.items():
                homes[pill] = home
