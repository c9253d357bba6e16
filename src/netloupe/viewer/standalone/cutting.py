"""A part of a graph as a model of its own, so that a file's tables, search and totals cover only that part."""

from __future__ import annotations

import copy
import dataclasses

import msgspec

from netloupe.analysis.grouping import NO_GROUP, group_graph
from netloupe.model import Graph, Node, Value
from netloupe.render.export import Job
from netloupe.render.folding import Folds
from netloupe.viewer.handlers import dispatch
from netloupe.viewer.handlers.findings import Report, holder_in, report
from netloupe.viewer.protocol.common import NodePart
from netloupe.viewer.workspace import Workspace


class Cut:
    """A copy of a model with only the chosen part and its subgraphs. `job` exports the whole of that copy."""

    def __init__(self, whole: Job) -> None:
        self._whole = whole
        self._workspace = Workspace()
        self._opened = self._workspace.open(whole.model)
        self._values: dict[Value, Value] = {}
        self._origins: dict[Graph, tuple[Graph, list[Node]]] = {}
        """For each copied graph, its original and the originals of its layers."""
        model = copy.copy(whole.model)
        model.graph = self._copy_part([whole.graph.nodes[index] for index in sorted(whole.part or ())])
        model.graphs = model.graph.with_bodies()
        kept = [node.index for node in self._origins[model.graph][1]]
        overlay = whole.overlay
        self.job = dataclasses.replace(
            whole,
            model=model,
            graph=model.graph,
            part=None,
            view=msgspec.structs.replace(whole.view, folds=self._folds(model.graph, kept)),
            overlay=overlay and overlay.of_nodes(kept),
        )

    def _copy_part(self, nodes: list[Node]) -> Graph:
        graph, inside = self._whole.graph, set(nodes)
        graph.analyse()
        results = set(graph.outputs)
        read = dict.fromkeys(
            value for node in nodes for value in node.inputs if not value.absent and not value.constant
        )
        written = [value for node in nodes for value in node.outputs]
        inputs = [value for value in graph.inputs if value.producer in inside]
        inputs += [value for value in read if value.producer not in inside]
        outputs = [value for value in written if value in results or not inside.issuperset(value.consumers)]
        part = self._copy_graph(graph, nodes, inputs, outputs)
        copies = {graph: part}
        graphs = [part]
        for holder in graphs:
            for node, original in zip(holder.nodes, self._origins[holder][1], strict=True):
                for body in original.subgraphs.values():
                    if body not in copies:
                        body.analyse()
                        copies[body] = self._copy_graph(body, list(body.nodes), list(body.inputs), list(body.outputs))
                        copies[body].parent = node
                        graphs.append(copies[body])
                node.subgraphs = {name: copies[body] for name, body in original.subgraphs.items()}
        return part

    def _copy_graph(self, graph: Graph, nodes: list[Node], inputs: list[Value], outputs: list[Value]) -> Graph:
        copies = [copy.copy(node) for node in nodes]
        for node in copies:
            node.inputs, node.outputs = self._copy_values(list(node.inputs)), self._copy_values(list(node.outputs))
            node.subgraphs = {}
        made = Graph(graph.name, copies, self._copy_values(inputs), self._copy_values(outputs))
        ports = (value for part in nodes for value in (*part.inputs, *part.outputs))
        values = {value: self._values[value] for value in (*inputs, *outputs, *ports)}
        made.table, made.is_analysed = graph.analyse().copied(dict(zip(nodes, copies, strict=True)), values), True
        self._origins[made] = graph, nodes
        return made

    def _copy_values(self, values: list[Value]) -> list[Value]:
        for value in values:
            if value not in self._values:
                made = self._values[value] = copy.copy(value)
                made.producer, made.consumers, made.graph = None, [], None
        return [self._values[value] for value in values]

    def _folds(self, graph: Graph, kept: list[int]) -> Folds:
        """The folds for the part's own groups.

        One is folded if a folded group of the whole graph hides all its layers.
        """
        folds = self._whole.view.folds
        if not folds.flipped:
            return folds
        whole = group_graph(self._whole.graph)
        covers = whole.covers(folds.folded(whole))
        hiders = [{covers[kept[node]] for node in members} for members in group_graph(graph).members]
        return Folds("open", tuple(id for id, each in enumerate(hiders) if len(each) == 1 and NO_GROUP not in each))

    def answers_about(self, graph: Graph) -> dict[str, object]:
        """The answers that need the whole model. The part alone would have other findings and receptive fields."""
        original, nodes = self._origins[graph]
        shown, inside = self._opened.graph().other(original), set(nodes)
        fields = dispatch.answer(self._workspace, "receptive-fields", {"graph": shown.id})
        found = report(shown, values=True).found
        own = [finding for finding in found if not finding.node or holder_in(original, finding.node) in inside]
        checked = Report(own).answer(shown)
        ids = {node.index: id for id, node in enumerate(nodes)}
        for entry in checked.findings:
            if entry.node is not None:
                entry.node = ids[entry.node]
                if entry.layer and entry.layer.part:
                    entry.layer.part = NodePart(entry.node)
        return {"receptive-fields": [fields[node.index] for node in nodes], "weight-findings": checked}
