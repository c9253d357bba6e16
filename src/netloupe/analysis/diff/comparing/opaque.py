"""Layers whose operations are not known in one model, and so are matched as a whole."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from netloupe.analysis.diff.comparing.edges import EdgeChecker
from netloupe.analysis.diff.comparing.groups import Group
from netloupe.analysis.diff.graph.vertices import Edge, OperationGraph, Vertex
from netloupe.model import Node

_MAX_HEADS = 16


class OpaqueLayers:
    def __init__(self, graphs: Sequence[OperationGraph], edges: EdgeChecker) -> None:
        self._graphs, self._edges = graphs, edges
        self._detections: list[tuple[Group, int, Vertex]] = []
        """The opaque vertices of detection post-processing, each with its group and its side."""

    @cached_property
    def _vertices_of(self) -> list[dict[Node | None, list[Vertex]]]:
        sides: list[dict[Node | None, list[Vertex]]] = [defaultdict(list), defaultdict(list)]
        for by_node, graph in zip(sides, self._graphs, strict=True):
            for vertex in graph.vertices:
                by_node[vertex.node].append(vertex)
        return sides

    def group(self, left: Vertex, right: Vertex) -> Group:
        """Groups all vertices of two partners' layers, when at least one of the partners is opaque."""
        ours, theirs = (
            [vertex] if vertex.is_opaque else [v for v in by_node[vertex.node] if v not in self._edges.groups]
            for vertex, by_node in zip((left, right), self._vertices_of, strict=True)
        )
        group = Group(left=ours, right=theirs)
        for side, vertex in enumerate((left, right)) if self._edges.is_converted else ():
            if vertex.is_opaque and _is_detection(vertex.node) and len(vertex.edges) <= _MAX_HEADS:
                self._detections.append((group, side, vertex))
        return group

    def join_detection_heads(self) -> None:
        """Joins one model's per-head detection layers to the other's single opaque one, as one unchecked match."""
        for group, side, whole in self._detections[:_MAX_HEADS]:
            for node, vertices in self._vertices_of[1 - side].items():
                if not _is_detection(node) or any(vertex in self._edges.groups for vertex in vertices):
                    continue
                read = [x for vertex in vertices for x in vertex.edges if x.source.node is not node]
                if read and all(self._is_read_by(whole, side, x) for x in read):
                    self._edges.extend(group, 1 - side, vertices)

    def _is_read_by(self, whole: Vertex, side: int, x: Edge) -> bool:
        links = (self._edges.link(*((x, own) if side else (own, x))) for own in whole.edges)
        return any(link.state not in ("rewired", "interrupted") for link in links)


def _is_detection(node: Node | None) -> bool:
    return node is not None and node.kind == "detection_output"
