"""The edges between cards, and the pills of a picture's inputs and outputs."""

from __future__ import annotations

from collections.abc import Collection

from netloupe.catalog import kinds
from netloupe.layout import gather
from netloupe.model import Node, Tensor, Value
from netloupe.render.cards import FEW_TERMINALS, Cards
from netloupe.render.faces import FaceKind, Tucked
from netloupe.render.numbering import NOWHERE
from netloupe.render.placement import Placement

_LONG_LIST = 16
_MAX_REARRANGEMENTS = 4
_REARRANGES = kinds.RESHAPES | {"permute"}


def join_cards(placement: Placement) -> Cards:
    joiner = _Joiner(placement)
    joiner.connect()
    joiner.add_terminals()
    joiner.place_hidden()
    return placement.made


class _Joiner:
    def __init__(self, placement: Placement) -> None:
        self.placement, self.made, self.nodes = placement, placement.made, placement.graph.nodes
        self.id_of, self.values = placement.numbering.id_of, placement.numbering.values
        self.inputs, self.outputs = dict.fromkeys(placement.graph.inputs), placement.outputs
        # The appended item makes the index `NOWHERE` map to `NOWHERE`.
        self.writers = list(gather([*self.made.node_cards, NOWHERE], placement.numbering.writers))
        """For each value, the card that it comes out of."""
        self.group_edges: set[tuple[int, int]] = set()

    def connect(self) -> None:
        made, numbering, writers = self.made, self.placement.numbering, self.writers
        sources, targets, values = made.sources, made.targets, made.values
        lines, starts = gather(made.lines, numbering.reads), numbering.read_starts
        has_groups = bool(self.placement.group_cards)
        for reader in self.placement.shown:
            card, held = made.node_cards[reader], None
            for port, line in enumerate(lines[starts[reader] : starts[reader + 1]]):
                source = writers[line]
                if source == NOWHERE:
                    held = held or _held_weights(self.nodes[reader])
                    if self.values[line].absent or self.tuck(self.values[line], held, port, card):
                        continue
                    source = self.open_input(line, card)
                if (source == card or has_groups) and not self.is_drawn(self.nodes[reader], line, source, card):
                    continue
                sources.append(source)
                targets.append(card)
                values.append(line)

    def is_drawn(self, reader: Node, line: int, source: int, card: int) -> bool:
        """Whether an edge is drawn. Within a card only a layer's self-loop is, and a value enters a
        folded group once.
        """
        if self.made.cards[card].kind != "group":
            return source != card or reader is self.made.cards[card].members[0]
        if source == card or (line, card) in self.group_edges:
            return False
        self.group_edges.add((line, card))
        return True

    def tuck(self, value: Value, held: Collection[Tensor], port: int, index: int) -> bool:
        """Show an input as a row of its reader's card if it is a constant or a computed shape, and return whether it
        is.

        The weights in `held` already have rows.
        """
        writer = self.placement.tucked.get(value)
        if writer is None and value.constant is None:
            return False
        card = self.made.cards[index]
        if writer is not None and self.made.node_cards[writer.index] == NOWHERE:
            self.made.node_cards[writer.index] = index
        tensor = value.constant or _only_weight(writer)
        if card.kind == "layer" and tensor not in held and self.rearranged(writer) not in held:
            member = 0 if writer is None else len(card.members)
            self.made.tucked.setdefault(index, []).append(Tucked(port, member, tensor))
            card.members += () if writer is None else (writer,)
        return True

    def rearranged(self, writer: Node | None) -> Tensor | None:
        """The weight that a hidden layer reshapes or otherwise rearranges, if any."""
        for _ in range(_MAX_REARRANGEMENTS):
            if writer is None or not writer.inputs or (len(writer.inputs) > 1 and writer.kind not in _REARRANGES):
                break
            if writer.inputs[0].constant:
                return writer.inputs[0].constant
            writer = self.placement.tucked.get(writer.inputs[0])
        return None

    def open_input(self, value: int, reader: int) -> int:
        """The card for a value that no layer in the picture writes."""
        is_held = len(self.inputs) > FEW_TERMINALS and self.made.cards[reader].kind == "group"
        if is_held and len(self.values[value].consumers) == 1:
            self.count_hidden(reader, "input")
            self.writers[value] = reader
        else:
            self.writers[value] = self.made.add("input", value, [])
        return self.writers[value]

    def count_hidden(self, card: int, kind: FaceKind) -> None:
        self.made.hidden_terminals[card, kind] = self.made.hidden_terminals.get((card, kind), 0) + 1

    def add_terminals(self) -> None:
        made = self.made
        for value in self.inputs if self.placement.is_whole else ():
            id = self.id_of(value)
            if self.writers[id] == NOWHERE and value.constant is None:
                self.writers[id] = self.made.add("input", id, [])
        last = max(self.outputs, key=lambda value: value.producer.index if value.producer else 0, default=None)
        for value in self.outputs:
            line = made.lines[self.id_of(value)]
            source = self.writers[line]
            if source == NOWHERE:
                source = self.writers[line] = self.made.add("input", line, [])
            if len(self.outputs) > FEW_TERMINALS and made.cards[source].kind == "group" and value is not last:
                self.count_hidden(source, "output")
            else:
                made.sources.append(source)
                made.targets.append(self.made.add("output", self.id_of(value), []))
                made.values.append(line)

    def place_hidden(self) -> None:
        """Assign each hidden layer the card at which it is found. Readers go first, so that each chain
        ends at a card.
        """
        made = self.made
        for node in reversed(self.placement.hidden):
            group_card = self.placement.group_cards.get(self.placement.folded_in[node.index])
            writer = self.writers[made.lines[self.placement.numbering.write_starts[node.index]]]
            if group_card is not None:
                made.node_cards[node.index] = group_card
            elif writer != NOWHERE:
                made.node_cards[node.index] = -2 - writer
            elif made.node_cards[node.index] == NOWHERE:
                readers = (each for value in node.outputs for each in value.consumers if each.graph is node.graph)
                cards = (made.node_cards[each.index] for each in readers)
                made.node_cards[node.index] = next((card for card in cards if card != NOWHERE), NOWHERE)


def _held_weights(node: Node) -> Collection[Tensor]:
    weights = node.known_weights or ()
    return weights if len(weights) < _LONG_LIST else set(weights)


def _only_weight(constant: Node | None) -> Tensor | None:
    weights = constant.known_weights if constant and not constant.inputs else None
    return weights[0] if weights else None
