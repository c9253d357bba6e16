"""Joining layers into a graph: a bottom reads the latest earlier top of its name."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from netloupe import budget
from netloupe.formats.caffe.inputs import is_source, net_inputs, source_tops, suggest_sizes
from netloupe.formats.caffe.net import Layer, Net
from netloupe.formats.caffe.unreadable import UNREADABLE
from netloupe.formats.caffe.weights import expected_weights, shared_names, stored_tensors
from netloupe.model import Finding, Graph, Node, Tensor, Value


def _value(name: str) -> Value:
    budget.spend_on_named(budget.VALUE, name)
    return Value(name)


class Wiring:
    """Builds the graphs of one model, which share their stored tensors."""

    def __init__(self) -> None:
        self.findings: list[Finding] = []
        self.nodes: dict[Layer, Node] = {}
        """Each layer's node in the first graph that has it."""
        self._tensors: dict[Layer, list[Tensor]] = {}
        self._unreadable_tops: set[Value] = set()

    def graph(self, name: str, net: Net, layers: Sequence[Layer], open_bottoms: Collection[str] = ()) -> Graph:
        """Build one graph. `open_bottoms` become inputs if no layer writes them."""
        inputs = net_inputs(net)
        latest = {value.name: value for value in inputs}
        shared: dict[str, Tensor] = {}
        numbers = {layer: number for number, layer in enumerate(net.layers, 1)}
        unwritten: set[str] = set()
        nodes = []
        for layer in layers:
            for bottom in layer.bottoms:
                if bottom not in latest:
                    latest[bottom] = _value(bottom)
                    if bottom in open_bottoms:
                        inputs.append(latest[bottom])
                    else:
                        unwritten.add(bottom)
            node = self._node(layer, numbers[layer], [latest[bottom] for bottom in layer.bottoms], shared)
            if is_source(layer) and layer.tops:
                node.outputs = source_tops(layer, net.file_name)
                inputs += node.outputs
            for index, value in enumerate(node.outputs):
                if value.name in unwritten:  # it was read too early, which is the only fault to report
                    unwritten.remove(value.name)
                elif value.name in latest and layer.bottoms[index : index + 1] != [value.name]:
                    self._report_repeated(layer, node, value, latest[value.name])
                latest[value.name] = value
            if layer.unreadable_lines:
                self._unreadable_tops.update(node.outputs)
            self.nodes.setdefault(layer, node)
            nodes.append(node)
        budget.spend_on_named(budget.GRAPH, name)
        graph = Graph(name, nodes, inputs)
        suggest_sizes(graph)
        return graph

    def _node(self, layer: Layer, number: int, inputs: list[Value], shared: dict[str, Tensor]) -> Node:
        name = layer.name or f"{layer.op or 'layer'}#{number}"
        budget.spend_on_named(budget.LAYER, name)
        if layer.unreadable_lines:
            # Even if no top name could be read, the layer has an output of unknown size.
            outputs = [_value(top) for top in layer.tops or [layer.name]]
            return Node(
                layer.name, UNREADABLE.name, UNREADABLE, inputs, outputs, {"place": layer.unreadable_lines}, None
            )
        return Node(
            name,
            layer.op or "?",
            layer.operator,
            inputs,
            [_value(top) for top in layer.tops],
            layer.attributes,
            self._weights(layer, shared),
            activation="relu" if layer.attributes.get("relu") is True else None,
            in_place=any(top == bottom for top, bottom in zip(layer.tops, layer.bottoms, strict=False)),
        )

    def _weights(self, layer: Layer, shared: dict[str, Tensor]) -> list[Tensor] | None:
        """A layer's stored weights; `None` if the lowering must infer them."""
        names = shared_names(layer.attributes)
        if not layer.blobs:
            count = len(expected_weights(layer.operator, layer.attributes, len(layer.bottoms)))
            if layer.operator is None:
                return None if layer.blobs is None else []
            borrowed = [shared[names[index]] for index in range(count) if names.get(index) in shared]
            return borrowed if len(borrowed) == count else None
        if layer not in self._tensors:
            self._tensors[layer] = stored_tensors(layer, layer.blobs)
        tensors = list(self._tensors[layer])
        for index, tensor in enumerate(tensors):
            if index in names:
                tensor.name = names[index]
                owner = shared.setdefault(tensor.name, tensor)
                tensors[index] = owner if owner.size == tensor.size else tensor
        return tensors

    def _report_repeated(self, layer: Layer, node: Node, value: Value, earlier: Value) -> None:
        if layer.unreadable_lines or earlier in self._unreadable_tops:
            return  # the two may belong to different phases
        if layer not in self.nodes:
            hint = "Only a layer that runs in place may reuse a name; rename this top."
            message = f"writes {value.name}, which an earlier layer or input has written. {hint}"
            self.findings.append(Finding("error", "repeated-value", message, node))
