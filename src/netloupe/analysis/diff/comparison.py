"""The diff of two graphs: the steps in their order, and their results put together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from netloupe.analysis.diff.changes import Comparer, attribute_changes, why_inexact
from netloupe.analysis.diff.fusion import Block, Fused, fuse
from netloupe.analysis.diff.matching import match_vertices
from netloupe.analysis.diff.plumbing import pair_plumbing
from netloupe.analysis.diff.result import Change, Diff, Match
from netloupe.analysis.diff.skeleton import Skeleton
from netloupe.analysis.diff.vertex import Vertex
from netloupe.analysis.diff.weights import WeightReport, compare_tensors
from netloupe.analysis.diff.wiring import Wiring, replacements
from netloupe.model import Graph, Model, Node, format_shape


class GraphComparison:
    def __init__(self, left: Model, right: Model, graphs: tuple[Graph, Graph], is_converted: bool) -> None:
        self.is_converted = is_converted
        self.left, self.right = Skeleton(left, graphs[0], is_converted), Skeleton(right, graphs[1], is_converted)
        self.comparer = Comparer(left, right, is_converted)
        ours, theirs = self.left.vertices, self.right.vertices
        namesakes = match_vertices(ours, theirs, is_converted)
        taken: set[Vertex] = set()
        self.pairs = [fuse(v, v.partner, taken, is_converted) for v in ours if v.partner and v not in taken]
        self.owners = {v: n for n, pair in enumerate(self.pairs) for v in (*pair.left.vertices, *pair.right.vertices)}
        self.replaced: list[list[list[Vertex]]] = []
        for sides in [*replacements(ours, theirs, self.owners), *([[a], [b]] for a, b in namesakes)]:
            vertices = [*sides[0], *sides[1]]
            if self.owners.keys().isdisjoint(vertices):
                self.owners.update(dict.fromkeys(vertices, len(self.pairs) + len(self.replaced)))
                self.replaced.append(sides)
        numbers = range(len(self.pairs), len(self.pairs) + len(self.replaced))
        self.wiring = Wiring([*ours, *theirs], self.owners, numbers)

    def result(self) -> Diff:
        matches = [
            *self._plumbing_matches(),
            *(self._pair_match(pair) for pair in self.pairs if pair.left.head.node),
            *(self._replacement_match(*sides) for sides in self.replaced),
            *self._loose_weights(),
        ]
        matches.sort(key=lambda match: match.left[0].index if match.left else -1)
        matched = {node for match in matches for node in (*match.left, *match.right)}
        removed, added = (
            _nodes([v for v in side.vertices if v not in self.owners]) for side in (self.left, self.right)
        )
        seen_through = [node for node in (*self.left.plumbing, *self.right.plumbing) if node not in matched]
        return Diff(matches, removed, added, self._first(matches, removed), seen_through)

    def _pair_match(self, pair: Fused) -> Match:
        left, right, weights = pair
        changes, doubt = self.comparer.setting_changes(left, right)
        if not any(tensor.has_data for block in (left, right) for tensor in block.head.weights):
            # Sizes that only follow from the structure say nothing that its own changes do not.
            is_implied = changes or self.comparer.inputs_differ(left, right)
            weights = weights._replace(size_changes=()) if is_implied else weights
        changes += self.wiring.changes(left.vertices[0], right.vertices[0])
        changes += weights.changes()
        changes += self.comparer.output_changes(left, right)
        reasons = {part: why for part, why in (("settings", doubt), ("weights", weights.uncompared)) if why}
        uncompared = "; ".join(reasons.values()), " and ".join(reasons) or "weights"
        return Match(_nodes(left.vertices), _nodes(right.vertices), changes, weights.comparisons, *uncompared)

    def _replacement_match(self, left: Sequence[Vertex], right: Sequence[Vertex]) -> Match:
        ours, theirs = _nodes(left), _nodes(right)
        names = (" + ".join(node.op for node in nodes) for nodes in (ours, theirs))
        change = Change("op", "operator", next(names), next(names))
        return Match(ours, theirs, [change], (), why_inexact([*left, *right]), "settings")

    def _plumbing_matches(self) -> Iterator[Match]:
        input_changes = self._input_changes()
        for a, b in pair_plumbing(self.left, self.right, self.owners):
            changes, weights = input_changes.pop(a, []), WeightReport()
            if not self.is_converted and a.op == b.op and a.kind != "constant":  # its readers answer for a constant
                changes = changes or attribute_changes(a, b)
                weights = compare_tensors(*([t for t in n.weights if t.role == "quantization"] for n in (a, b)))
            yield Match([a], [b], [*changes, *weights.changes()], weights.comparisons)
        for node, changes in input_changes.items():
            if changes:
                yield Match([node] if node else [], [], changes)

    def _input_changes(self) -> dict[Node | None, list[Change]]:
        """By the input layer on the left, if there is one."""
        changes: dict[Node | None, list[Change]] = {}
        for vertex in (*self.left.vertices[: len(self.left.graph.inputs)], *self.right.vertices):
            if vertex.node is not None:
                break
            value = vertex.outputs[0]
            is_left = vertex.index < len(self.left.vertices) and self.left.vertices[vertex.index] is vertex
            found = changes.setdefault(value.producer if is_left else None, [])
            if vertex.partner is None:
                sides = format_shape(value.shape), "none"
                found.append(Change("wiring", f"input {value.name}", *(sides if is_left else sides[::-1])))
            elif is_left:
                found += self.comparer.output_changes(Block([vertex]), Block([vertex.partner]))
        return changes

    def _loose_weights(self) -> Iterator[Match]:
        """Of a file that holds tensors and no layer."""
        ours, theirs = self.left.graph, self.right.graph
        if not ours.nodes and not theirs.nodes and (ours.loose_weights or theirs.loose_weights):
            report = compare_tensors(ours.loose_weights, theirs.loose_weights)
            yield Match([], [], report.changes(), report.comparisons, report.uncompared)

    def _first(self, matches: Sequence[Match], removed: Sequence[Node]) -> Match | None:
        """Another input size or number type is where the models part only if nothing else differs."""
        found = [
            (all(c.kind in ("shape", "dtype") for c in m.changes), m.left[0].index if m.left else -1, m)
            for m in matches
            if m.changes
        ]
        found += [(False, node.index, Match([node], [])) for node in removed[:1]]
        place = -1
        for vertex in self.right.vertices:
            if vertex.partner and vertex.partner.node:
                place = vertex.partner.node.index
            elif vertex not in self.owners and vertex.node:
                found.append((False, place + 1, Match([], vertex.nodes)))
                break
        return min(found, key=lambda entry: entry[:2])[2] if found else None


def _nodes(vertices: Sequence[Vertex]) -> list[Node]:
    return [node for vertex in vertices for node in vertex.nodes]
