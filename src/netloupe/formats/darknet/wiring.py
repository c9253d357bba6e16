"""From sections to layers. Each reads the one before it, and a few name others by their index."""

from __future__ import annotations

from netloupe import budget
from netloupe.formats.darknet.catalog import OperatorExtra
from netloupe.formats.darknet.lower.activations import activation_kind
from netloupe.formats.darknet.remarks import Remarks
from netloupe.formats.darknet.settings import Settings
from netloupe.model import Details, Finding, Graph, Node, Value


class Wiring:
    def __init__(self, image: Value, remarks: Remarks) -> None:
        self.nodes: list[Node] = []
        self.shared: dict[Node, Node] = {}
        """For each convolution that uses another's weights, that other convolution."""
        self._image = image
        self._remarks = remarks
        self._results: list[Value] = []
        """The result of each layer. A loss has none, so it gets that of the layer before it."""
        self._ends: set[Value] = set()
        """The values that are outputs unless a layer reads them."""
        self._is_miswired = False

    def add(self, settings: Settings, line: int) -> Node:
        operator, extra = settings.operator, OperatorExtra.of(settings.operator)
        if operator and operator.kind == "input":
            operator = None
        name = f"{operator.name if operator else settings.op[:40]}_{len(self.nodes)}"
        previous = self._results[-1] if self._results else self._image
        inputs = [] if extra.skips_previous else [previous]
        outputs = [] if operator and operator.kind == "loss" else [Value(name)]
        node = Node(name, settings.op, operator, inputs, outputs, settings.attributes, None)
        if operator and "activation" in operator.attribute_by_name and not operator.kind_from:
            node.activation = None if extra.has_inner_activation else activation_kind(node.get("activation"))
        if inputs and outputs and self.nodes and not self.nodes[-1].outputs:
            message = f"it follows {self.nodes[-1].name}, which has no result outside training. Is a [route] missing?"
            self._remarks.add(Finding("error", "undefined-value", message), line, node)
        if extra.reads:
            inputs += self._listed(node, extra.reads, line + settings.offsets.get(extra.reads, 0))
        if "share_index" in settings.offsets:
            self._share(node, line + settings.offsets["share_index"])
        if "embedding_layer" in settings.offsets:
            index = self._earlier(node, "embedding_layer", node.get("embedding_layer"), line)
            self._ends.update([] if index is None else [self._results[index]])
        self.nodes.append(node)
        self._results.append(outputs[0] if outputs else previous)
        if extra.is_result or not outputs:
            self._ends.add(self._results[-1])
        return node

    def _listed(self, node: Node, key: str, line: int) -> list[Value]:
        stated = node.attributes.get(key)
        if stated is None:
            message = f"it has no {key}=, so Darknet stops. Name the layer that it reads, as in {key}=-2."
            self._remarks.add(Finding("error", "port-count", message, details={"attribute": key}), line, node)
            return [Value("", absent=True)]
        numbers = stated if isinstance(stated, list) else [stated]
        budget.spend(budget.VALUE * len(numbers))
        indices = [self._earlier(node, key, number, line) for number in numbers]
        if any(index is not None and not self.nodes[index].outputs for index in indices):
            message = f"{key} names a loss, which has no result outside training. Name the layer before that."
            self._remarks.add(Finding("error", "undefined-value", message, details={"attribute": key}), line, node)
        return [Value("", absent=True) if index is None else self._results[index] for index in indices]

    def _earlier(self, node: Node, key: str, number: object, line: int) -> int | None:
        count = len(self.nodes)
        if isinstance(number, int) and -count <= number < count:
            return number % count
        budget.spend(budget.ENTRY)
        self._is_miswired = True
        cause = f"{key} names layer {number!s:.60}, but this is layer {count} and can only use those before it"
        details: Details = {"attribute": key, "value": f"{number!s:.60}", "limit": count - 1}
        remedy = "Layers count from 0, after [net]. Was one removed?"
        self._remarks.add(Finding("error", "undefined-value", f"{cause}. {remedy}", details=details), line, node)
        return None

    def _share(self, node: Node, line: int) -> None:
        index = self._earlier(node, "share_index", node.get("share_index"), line)
        if index is not None and self.nodes[index].operator is node.operator:
            self.shared[node] = self.nodes[index]
        elif index is not None:
            message = f"share_index names {self.nodes[index].name}, but only a convolution's weights can be shared."
            self._remarks.add(Finding("error", "invalid-attribute", message), line, node)

    def graph(self) -> Graph:
        read = {value for node in self.nodes if node.outputs for value in node.inputs}
        ends = (self._ends - read) | set(self._results[-1:])
        outputs = [value for value in dict.fromkeys(self._results) if value in ends]
        budget.spend(budget.GRAPH)
        graph = Graph("main", self.nodes, [self._image], outputs)
        if self._is_miswired:  # the layers that a wiring error cuts off are not a second fault
            graph.effects = self.nodes
        return graph
