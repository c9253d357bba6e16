"""Which layers become cards, and which are stacked, bypassed, tucked in or folded away: see `render.cards`."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from netloupe.catalog import kinds
from netloupe.model import Graph, Node, Value
from netloupe.render.cards import Card, Cards
from netloupe.render.numbering import NOWHERE, Numbering

_TALLEST_STACK = 8
_BYPASSED = kinds.CONVERSIONS | kinds.PASS_THROUGH


class Placement:
    """The cards of a graph's layers, still without edges."""

    def __init__(
        self,
        graph: Graph,
        numbering: Numbering,
        *,
        folded_in: Sequence[int] = (),
        everything: bool = False,
        only: Collection[int] | None = None,
    ) -> None:
        """`folded_in` has each node's outermost folded group, or `NOWHERE`. `only` limits the picture to some nodes."""
        nodes = graph.nodes if only is None else [graph.nodes[index] for index in sorted(only)]
        self.graph, self.numbering, self.is_whole = graph, numbering, only is None
        self.folded_in = folded_in or [NOWHERE] * len(graph.nodes)
        self.made = Cards(node_cards=[NOWHERE] * len(graph.nodes), lines=list(range(len(numbering.values))))
        self.outputs = dict.fromkeys(graph.outputs if only is None else _leaving(graph, nodes))
        """The picture's outputs that have no card yet."""
        self.shown: list[int] = []
        """The indices of the nodes that are on a card."""
        self.hidden: list[Node] = []
        self.tucked: dict[Value, Node] = {}
        """The values that their readers show as rows, with the hidden nodes that write them."""
        self.group_cards: dict[int, int] = {}
        self._bypassed: list[int] = []
        for slot in range(0 if graph.nodes else len(graph.weights)):
            self.made.add("tensor", slot, [])
        self._place(nodes, everything)
        self._follow_lines()

    def _place(self, nodes: Sequence[Node], everything: bool) -> None:
        cards, node_cards, folded_in = self.made.cards, self.made.node_cards, self.folded_in
        for node in nodes:
            kind, index = node.operator.kind if node.operator else "", node.index
            if (kind in {"fork", "constant"} or node.auxiliary) and not everything and self._hide(node, kind):
                self.hidden.append(node)
                continue
            is_plain = kind not in {"input", "output"} and not node.in_place and folded_in[index] == NOWHERE
            if is_plain or (card := self._other_card(node, kind)) == NOWHERE:
                card = len(cards)
                cards.append(Card("layer", index, [node], 1))
            node_cards[index] = card
            self.shown.append(index)

    def _other_card(self, node: Node, kind: str) -> int:
        """The pill, folded group or stack that shows a layer; `NOWHERE` if it needs a card of its own."""
        if kind == "input" and not node.inputs and len(node.outputs) == 1:
            return self.made.add("input", self.numbering.id_of(node.outputs[0]), [node])
        if kind == "output" and len(node.inputs) == 1 and not any(value.consumers for value in node.outputs):
            for value in (*node.inputs, *node.outputs):
                self.outputs.pop(value, None)
            return self.made.add("output", self.numbering.id_of(node.inputs[0]), [node])
        group = self.folded_in[node.index]
        if group == NOWHERE:
            return self._stack(node) if node.in_place else NOWHERE
        if group not in self.group_cards:
            self.group_cards[group] = self.made.add("group", group, [node])
        return self.group_cards[group]

    def _hide(self, node: Node, kind: str) -> bool:
        is_read = node.outputs and node.outputs[0].consumers
        if not is_read and not any(value.consumers or value in self.outputs for value in node.outputs):
            # A bookkeeping layer that nothing reads is shown as a fault, unless it is kept for its side effects.
            return node.auxiliary and bool(node.outputs) and node.graph is not None and node in node.graph.effects
        is_weight = node.outputs[0].constant is not None
        if kind in _BYPASSED and node.inputs and not is_weight and (kind != "fork" or len(node.inputs) == 1):
            numbering, lines = self.numbering, self.made.lines
            line = numbering.reads[numbering.read_starts[node.index]]
            first, end = numbering.write_starts[node.index : node.index + 2]
            lines[first:end] = [line] * (end - first)
            self._bypassed += range(first, end)
            return True
        if (node.inputs and not node.auxiliary) or any(value in self.outputs for value in node.outputs):
            return False
        for value in node.outputs:
            self.tucked[value] = node
        return True

    def _stack(self, node: Node) -> int:
        """Put an in-place layer under its producer, if that hides no other use of the value between them."""
        if len(node.inputs) != 1 or len(node.inputs[0].consumers) != 1 or node.inputs[0] in self.outputs:
            return NOWHERE
        writer = self.numbering.writers[self.numbering.id_of(node.inputs[0])]
        index = NOWHERE if writer == NOWHERE else self.made.node_cards[writer]
        if index == NOWHERE:
            return NOWHERE
        card = self.made.cards[index]
        if card.kind != "layer" or card.stack == _TALLEST_STACK or len(card.members[-1].outputs) != 1:
            return NOWHERE
        card.members.append(node)
        card.stack += 1
        return index

    def _follow_lines(self) -> None:
        """Shorten each chain of bypassed layers to one step."""
        lines = self.made.lines
        for value in self._bypassed:
            line = lines[value]
            if lines[line] != line:
                links = {value}
                while lines[line] != line and line not in links:  # a damaged file may chain them in a cycle
                    links.add(line)
                    line = lines[line]
                for link in links:
                    lines[link] = line


def _leaving(graph: Graph, nodes: Sequence[Node]) -> list[Value]:
    """The outputs of a part of a graph."""
    inside, outputs = set(nodes), set(graph.outputs)
    written = (value for node in nodes for value in node.outputs)
    return [value for value in written if value in outputs or not inside.issuperset(value.consumers)]
