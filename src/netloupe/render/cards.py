"""Which layers become cards, and which edges join them.

A layer gets no card of its own when it is stacked under its producer (in place), bypassed (a fork, or a
conversion that only annotates a value), tucked into its readers (a constant, shape arithmetic), or folded away.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from operator import attrgetter

from msgspec import Struct

from netloupe.catalog import kinds
from netloupe.model import Graph, Node, Tensor, Value
from netloupe.render.faces import FaceKind, Tucked

NOWHERE = -1

_TALLEST_STACK = 8
_LONG_LIST = 16
FEW_TERMINALS = 8
"""With more inputs or outputs than this, those that belong to one folded group are counted on its card."""
_MOST_REARRANGEMENTS = 4
_REARRANGES = kinds.RESHAPES | {"permute"}
_BYPASSED = kinds.CONVERSIONS | kinds.PASS_THROUGH


def number_values(graph: Graph) -> dict[Value, int]:
    """Ids for all values that a graph's layers touch, which follow from its structure alone."""
    ids: dict[Value, int] = {}
    for values in (
        graph.inputs,
        *chain.from_iterable(map(attrgetter("inputs", "outputs"), graph.nodes)),
        graph.outputs,
    ):
        for value in values:
            if value not in ids:
                ids[value] = len(ids)
    return ids


class Card(Struct):
    kind: FaceKind
    id: int
    """Its group, the value of an input or output, the index of its first layer, or a loose weight's slot."""
    members: list[Node]
    """The layers that its bands refer to. A folded group lists only its first."""
    stack: int
    """How many of the members are stacked in it. The others write what is `tucked` into it."""
    tucked: list[Tucked] = []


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


def make_cards(
    graph: Graph,
    value_ids: Mapping[Value, int],
    *,
    folded_in: Sequence[int] = (),
    everything: bool = False,
    only: Collection[int] | None = None,
) -> Cards:
    """`folded_in` gives each node's outermost folded group, or `NOWHERE`. `only` limits the picture to some nodes."""
    maker = _Maker(graph, value_ids, folded_in or [NOWHERE] * len(graph.nodes), everything, only)
    for slot in range(0 if graph.nodes else len(graph.weights)):
        maker.add("tensor", slot, [])
    maker.place_layers()
    maker.follow_lines()
    maker.connect()
    maker.add_terminals()
    maker.place_hidden()
    return maker.made


class _Maker:
    def __init__(
        self,
        graph: Graph,
        value_ids: Mapping[Value, int],
        folded_in: Sequence[int],
        everything: bool,
        only: Collection[int] | None,
    ) -> None:
        self.value_ids, self.folded_in, self.everything = value_ids, folded_in, everything
        self.made = Cards(node_cards=[NOWHERE] * len(graph.nodes), lines=list(value_ids.values()))
        self.nodes = graph.nodes if only is None else [graph.nodes[index] for index in sorted(only)]
        self.inputs = dict.fromkeys(graph.inputs)
        self.outputs = dict.fromkeys(graph.outputs if only is None else _leaving(graph, self.nodes))
        self.is_whole = only is None
        self.values = list(value_ids)
        self.writers = [NOWHERE] * len(value_ids)
        """By value: the card that it leaves."""
        self.tucked: dict[Value, Node] = {}
        self.shown: list[Node] = []
        self.hidden: list[Node] = []
        self.bypassed: list[int] = []
        """The values that another's line carries."""
        self.group_cards: dict[int, int] = {}
        self.group_edges: set[tuple[int, int]] = set()

    def add(self, kind: FaceKind, id: int, members: list[Node]) -> int:
        self.made.cards.append(Card(kind, id, members, len(members)))
        return len(self.made.cards) - 1

    def place_layers(self) -> None:
        cards, node_cards, writers, value_ids = self.made.cards, self.made.node_cards, self.writers, self.value_ids
        for node in self.nodes:
            kind = node.operator.kind if node.operator else ""
            if (kind in ("fork", "constant") or node.auxiliary) and not self.everything and self.hide(node, kind):
                self.hidden.append(node)
                continue
            is_plain = kind not in ("input", "output") and not node.in_place and self.folded_in[node.index] == NOWHERE
            if is_plain or (card := self.other_card(node, kind)) == NOWHERE:
                card = len(cards)
                cards.append(Card("layer", node.index, [node], 1))
            node_cards[node.index] = card
            self.shown.append(node)
            for value in node.outputs:
                writers[value_ids[value]] = card

    def other_card(self, node: Node, kind: str) -> int:
        """The pill, folded group or stack that shows a layer; `NOWHERE` if it needs a card of its own."""
        if kind == "input" and not node.inputs and len(node.outputs) == 1:
            return self.add("input", self.value_ids[node.outputs[0]], [node])
        if kind == "output" and len(node.inputs) == 1 and not any(value.consumers for value in node.outputs):
            for value in (*node.inputs, *node.outputs):
                self.outputs.pop(value, None)
            return self.add("output", self.value_ids[node.inputs[0]], [node])
        group = self.folded_in[node.index]
        if group == NOWHERE:
            return self.stack(node) if node.in_place else NOWHERE
        if group not in self.group_cards:
            self.group_cards[group] = self.add("group", group, [node])
        return self.group_cards[group]

    def hide(self, node: Node, kind: str) -> bool:
        if not any(value.consumers or value in self.outputs for value in node.outputs):
            # Unread bookkeeping is a fault to show, unless the file means it to be there.
            return node.auxiliary and bool(node.outputs) and node.graph is not None and node in node.graph.effects
        is_weight = node.outputs[0].constant is not None
        if kind in _BYPASSED and node.inputs and not is_weight and (kind != "fork" or len(node.inputs) == 1):
            line = self.value_ids[node.inputs[0]]
            for id in map(self.value_ids.__getitem__, node.outputs):
                self.made.lines[id] = line
                self.bypassed.append(id)
            return True
        if (node.inputs and not node.auxiliary) or any(value in self.outputs for value in node.outputs):
            return False
        for value in node.outputs:
            self.tucked[value] = node
        return True

    def stack(self, node: Node) -> int:
        """Put an in-place layer under its producer, if that hides no other use of the value between them."""
        if len(node.inputs) != 1 or len(node.inputs[0].consumers) != 1 or node.inputs[0] in self.outputs:
            return NOWHERE
        index = self.writers[self.value_ids[node.inputs[0]]]
        if index == NOWHERE:
            return NOWHERE
        card = self.made.cards[index]
        if card.kind != "layer" or card.stack == _TALLEST_STACK or len(card.members[-1].outputs) != 1:
            return NOWHERE
        card.members.append(node)
        card.stack += 1
        return index

    def follow_lines(self) -> None:
        """Shorten each chain of bypassed layers to one step."""
        lines = self.made.lines
        for value in self.bypassed:
            line = lines[value]
            if lines[line] != line:
                links = {value}
                while lines[line] != line and line not in links:  # a damaged file may chain them in a circle
                    links.add(line)
                    line = lines[line]
                for link in links:
                    lines[link] = line

    def connect(self) -> None:
        made, value_ids, writers, lines = self.made, self.value_ids, self.writers, self.made.lines
        sources, targets, values = made.sources, made.targets, made.values
        for node in self.shown:
            card, held = made.node_cards[node.index], None
            for port, value in enumerate(node.inputs):
                line = lines[value_ids[value]]
                source = writers[line]
                if source == NOWHERE:
                    held = held or _held_weights(node)
                    if self.values[line].absent or self.tuck(self.values[line], held, port, card):
                        continue
                    source = self.open_input(line, card)
                if (source == card or self.group_cards) and not self.is_drawn(node, line, source, card):
                    continue
                sources.append(source)
                targets.append(card)
                values.append(line)

    def is_drawn(self, reader: Node, line: int, source: int, card: int) -> bool:
        """Edges within a card are not, except from a layer to itself. A value enters a folded group once."""
        if self.made.cards[card].kind != "group":
            return source != card or reader is self.made.cards[card].members[0]
        if source == card or (line, card) in self.group_edges:
            return False
        self.group_edges.add((line, card))
        return True

    def tuck(self, value: Value, held: Collection[Tensor], port: int, index: int) -> bool:
        """Show a constant or a computed shape as a row of its reader, if it is one. That has rows for what it holds."""
        writer = self.tucked.get(value)
        if writer is None and value.constant is None:
            return False
        card = self.made.cards[index]
        if writer is not None and self.made.node_cards[writer.index] == NOWHERE:
            self.made.node_cards[writer.index] = index
        tensor = value.constant or _only_weight(writer)
        if card.kind == "layer" and tensor not in held and self.rearranged(writer) not in held:
            card.tucked.append(Tucked(port, 0 if writer is None else len(card.members), tensor))
            card.members += () if writer is None else (writer,)
        return True

    def rearranged(self, writer: Node | None) -> Tensor | None:
        """The weight of which a hidden layer gives another form."""
        for _ in range(_MOST_REARRANGEMENTS):
            if writer is None or not writer.inputs or (len(writer.inputs) > 1 and writer.kind not in _REARRANGES):
                break
            if writer.inputs[0].constant:
                return writer.inputs[0].constant
            writer = self.tucked.get(writer.inputs[0])
        return None

    def open_input(self, value: int, reader: int) -> int:
        """The card for a value that no layer in the picture writes."""
        is_held = len(self.inputs) > FEW_TERMINALS and self.made.cards[reader].kind == "group"
        if is_held and len(self.values[value].consumers) == 1:
            self.count_hidden(reader, "input")
            self.writers[value] = reader
        else:
            self.writers[value] = self.add("input", value, [])
        return self.writers[value]

    def count_hidden(self, card: int, kind: FaceKind) -> None:
        self.made.hidden_terminals[card, kind] = self.made.hidden_terminals.get((card, kind), 0) + 1

    def add_terminals(self) -> None:
        made = self.made
        for value in self.inputs if self.is_whole else ():
            id = self.value_ids[value]
            if self.writers[id] == NOWHERE and value.constant is None:
                self.writers[id] = self.add("input", id, [])
        last = max(self.outputs, key=lambda value: value.producer.index if value.producer else 0, default=None)
        for value in self.outputs:
            line = made.lines[self.value_ids[value]]
            source = self.writers[line]
            if source == NOWHERE:
                source = self.writers[line] = self.add("input", line, [])
            if len(self.outputs) > FEW_TERMINALS and made.cards[source].kind == "group" and value is not last:
                self.count_hidden(source, "output")
            else:
                made.sources.append(source)
                made.targets.append(self.add("output", self.value_ids[value], []))
                made.values.append(line)

    def place_hidden(self) -> None:
        """Give each hidden layer a card to be found at. Readers come first, so that chains lead to a card."""
        made = self.made
        for node in reversed(self.hidden):
            group_card = self.group_cards.get(self.folded_in[node.index])
            writer = self.writers[made.lines[self.value_ids[node.outputs[0]]]]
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


def _leaving(graph: Graph, nodes: Sequence[Node]) -> list[Value]:
    """The outputs of a part of a graph."""
    inside, outputs = set(nodes), set(graph.outputs)
    written = (value for node in nodes for value in node.outputs)
    return [value for value in written if value in outputs or not inside.issuperset(value.consumers)]
