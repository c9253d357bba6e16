"""From the FlatBuffer's lists of operators to a model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from netloupe import budget, limits
from netloupe.catalog import Catalog
from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.formats.mnn.bodies import Parts, read_bodies, sources_of_outputs
from netloupe.formats.mnn.external import WeightFiles
from netloupe.formats.mnn.layers import Layers
from netloupe.formats.mnn.lower import SEMANTICS
from netloupe.formats.mnn.quantization import quantize_values
from netloupe.formats.mnn.regions import state_shapes
from netloupe.formats.mnn.roles import assign_roles
from netloupe.formats.mnn.tensors import Tensors
from netloupe.model import Finding, Graph, Model, Node, Value
from netloupe.model.text import plural
from netloupe.model.unique_names import UniqueNames
from netloupe.wire.flatbuffers import FlatBuffer, Table

_SOURCES = ("Caffe", "TensorFlow", "TFLite", "ONNX", "TorchScript")
_STATIC = 2
_USAGES = {1: "training", _STATIC: "static inference"}


def read(context: Context, builtin: Catalog) -> Model:
    root = FlatBuffer(context.source).root()
    catalog, files = context.catalog(builtin), WeightFiles(context)
    reader = _Reader(root, Layers(builtin, catalog, files))
    graph = reader.main_graph()
    graphs = graph.with_bodies()
    for unused in reader.unused_subgraphs():
        graphs += unused.with_bodies()
    info = root.table(2)
    return Model(
        "mnn",
        graph,
        graphs=graphs,
        version=info.string(2)[:40] if info else "",
        metadata=_metadata(root),
        findings=[*files.findings(), *_stripped(reader.layers.stripped), *reader.layers.findings],
        catalog=catalog,
        semantics=replace(SEMANTICS, quantizes_implicitly=reader.is_quantized, refusals=_refusals),
    )


def _refusals(graphs: Sequence[Graph], explained: set[Node | None]) -> list[Finding]:
    from netloupe.formats.mnn.checks import refusals

    return refusals(graphs, explained)


def _metadata(root: Table) -> dict[str, str]:
    source = root.scalar(6, "B")
    entries = {
        "converted from": _SOURCES[source] if source < len(_SOURCES) else "",
        "usage": _USAGES.get(root.scalar(9, "b"), ""),
        "bizCode": root.string(0),
        "uuid": root.string(11),
    }
    return {key: text for key, text in entries.items() if text}


def _stripped(nodes: Sequence[Node]) -> list[Finding]:
    if not nodes:
        return []
    message = f"the file has no weights for {plural(len(nodes), 'layer')}. Was it stripped for benchmarks?"
    return [Finding("warning", "weights-missing", message, nodes[0], {"count": len(nodes)})]


class _Reader:
    def __init__(self, root: Table, layers: Layers) -> None:
        self.layers = layers
        self.is_quantized = False
        self._root = root
        limits.GRAPHS.check(root.count(10), root.place)
        self._subgraphs = {table.string(0): table for table in root.tables(10, "subgraph")}
        self._unused = dict.fromkeys(self._subgraphs)
        self._callers: list[str] = []
        self._layer_count = 0

    def main_graph(self) -> Graph:
        root = self._root
        tensors = Tensors(root.strings(7), root.tables(1))
        nodes = self._nodes(root, 3, tensors, {})
        if not nodes:
            raise ModelError(f"{root.place} holds no layer")
        if root.scalar(9, "b") == _STATIC:
            state_shapes(nodes, tensors)
        inputs = [value for node in nodes if node.kind == "input" for value in node.outputs]
        self._make_names_unique(inputs)
        outputs = list(dict.fromkeys(map(tensors.named, root.strings(4)))) or _unread(nodes)
        assign_roles(nodes, outputs)
        self.is_quantized |= quantize_values(nodes, outputs, tensors)
        self.layers.layouts.name_input_axes(nodes, inputs)
        graph = Graph("main", nodes, inputs, outputs)
        graph.lists_outputs = root.count(4) > 0
        return graph

    def _make_names_unique(self, inputs: Sequence[Value]) -> None:
        """Give inputs unique names, since callers feed them by name."""
        names = UniqueNames()
        for value in inputs:
            if (name := names.take(value.name)) != value.name:
                message = f"another input is called {value.name} too, so this one is shown as {name}"
                self.layers.findings.append(Finding("warning", "repeated-value", message))
                value.name = name

    def unused_subgraphs(self) -> list[Graph]:
        """The subgraphs that no `If` or `While` runs, such as the experts of a mixture."""
        found = (self._subgraph(name, {}) for name in list(self._unused) if name in self._unused)
        return [Graph(*parts) for parts in found if parts]

    def _nodes(self, graph: Table, slot: int, tensors: Tensors, given: Mapping[int, Value]) -> list[Node]:
        """Read a graph's layers. `given` maps tensor numbers to the outer values that those tensors receive."""
        self._layer_count += graph.count(slot)
        limits.LAYERS.check(self._layer_count, graph.buffer.source.name)
        nodes, layouts = [], self.layers.layouts
        for table in graph.tables(slot, "layer"):
            node = self.layers.read(table, tensors)
            nodes.append(node)
            if given and node.kind == "input":
                for value in node.outputs:
                    # The runtime gives a subgraph's input the shape, type and layout of what it receives.
                    if outer := given.get(tensors.numbers[value]):
                        value.stored_shape = value.stored_dtype = None
                        layouts.of[value] = layouts.of.get(outer) or layouts.of[value]
            elif node.op == "If" or (node.op == "While" and "body_graph" in node.attributes):
                self._add_bodies(node)
        return nodes

    def _add_bodies(self, node: Node) -> None:
        def read_body(name: str, given: Mapping[str | int, Value]) -> Parts | None:
            if name in self._subgraphs and name not in self._callers:
                return self._subgraph(name, given)
            cause = "which it is itself a part of" if name in self._subgraphs else "which the file does not have"
            message = f"it runs the subgraph {name:.200}, {cause}"
            self.layers.findings.append(Finding("error", "invalid-attribute", message, node))
            return None

        bodies = node.subgraphs = read_bodies(node, read_body)
        if body := bodies.get("then_graph") or bodies.get("body_graph"):
            layouts = self.layers.layouts.of
            for own, inner in zip(node.outputs, sources_of_outputs(node, body), strict=False):
                if inner in layouts:
                    layouts[own] = layouts[inner]

    def _subgraph(self, name: str, given: Mapping[str | int, Value]) -> Parts:
        table = self._subgraphs[name]
        self._unused.pop(name, None)
        self._callers.append(name)
        limits.GRAPH_NESTING.check(len(self._callers), table.place)
        budget.spend_on_named(budget.GRAPH, name)
        tensors = Tensors(table.strings(3), table.tables(5))
        numbers = [number for number in table.numbers(1, "i") if 0 <= number < len(tensors.names)]
        received = ((number, given.get(i) or given.get(tensors.names[number])) for i, number in enumerate(numbers))
        nodes = self._nodes(table, 4, tensors, {number: value for number, value in received if value})
        self._callers.pop()
        inputs, outputs = tensors.ports(table, 1), tensors.ports(table, 2)
        nodes = [node for node in nodes if node.kind != "input"]  # the graph's own inputs say the same
        assign_roles(nodes, outputs)
        self.is_quantized |= quantize_values(nodes, outputs, tensors)
        return Parts(name, nodes, inputs, outputs)


def _unread(nodes: Sequence[Node]) -> list[Value]:
    """The values that nothing reads, which are the outputs of a file that does not list them."""
    taken = {value for node in nodes for value in node.inputs}
    computed = (node for node in nodes if node.kind not in ("input", "constant"))
    return [value for node in computed for value in node.outputs if value not in taken]
