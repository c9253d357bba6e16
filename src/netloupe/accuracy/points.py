"""The points at which two models are compared, and the layers that lie between those points."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from netloupe.accuracy.storage import Storage, codes_of, largest_step
from netloupe.analysis.diff import Diff, Match
from netloupe.analysis.diff.pairs import ValuePair
from netloupe.catalog import kinds
from netloupe.model import Model, Node, Value
from netloupe.model.dtypes import is_float

_CUT_NEGATIVES = frozenset(("relu", "relu6"))


class Part(NamedTuple):
    """The layers of one model that compute a point from earlier points."""

    nodes: Sequence[Node] = ()
    sources: Sequence[Point] = ()


@dataclass(eq=False)
class Point:
    """A pair of values that should agree. Each is measured after any rounding that follows it."""

    pair: ValuePair
    left: Storage
    right: Storage
    match: Match | None = None
    is_input: bool = False
    output: ValuePair | None = None
    """The pair of model outputs that this point measures, if any."""
    unavailable: str = ""
    """Why the point is not measured. Its layers then count towards the next point."""
    left_part: Part = field(default_factory=Part)
    right_part: Part = field(default_factory=Part)


def find_points(left: Model, right: Model, result: Diff) -> list[Point]:
    """A point for each model input, model output and output of a match, in the right model's execution order."""
    points: dict[tuple[Value, Value], Point] = {}
    matched = {node for match in result.matches if match.outputs for node in (*match.left, *match.right)}

    def point_of(pair: ValuePair) -> Point:
        ours, theirs = storage_of(left, pair.left, matched), storage_of(right, pair.right, matched)
        return points.setdefault((ours.value, theirs.value), Point(pair, ours, theirs))

    for pair in result.inputs:
        point_of(pair).is_input = True
    varying = _varying(left) | _varying(right)
    for match in result.matches:
        for pair in match.outputs:
            if pair.left in varying and pair.right in varying:
                point = point_of(pair)
                point.match = point.match or match
    for pair in result.outputs:
        point_of(pair).output = pair
    for point in points.values():
        point.unavailable = _why_incomparable(point)
    return sorted(points.values(), key=lambda p: (not p.is_input, _position(p.right.value), _position(p.left.value)))


def _position(value: Value) -> int:
    return value.producer.index if value.producer else -1


def _varying(model: Model) -> set[Value]:
    """The values of the main graph that depend on the numbers in its inputs, and not just on their sizes."""
    varying = set(model.graph.inputs)
    for node in model.graph.nodes:
        if node.kind != "shape" and (node.subgraphs or not varying.isdisjoint(node.inputs)):
            varying.update(value for value in node.outputs if not value.absent)
    return varying


def storage_of(model: Model, value: Value, matched: Container[Node] = ()) -> Storage:
    """A value, together with the results of any following layers that only quantise, dequantise or cast it."""
    chain = [value]
    while len(value.consumers) == 1 and value not in model.graph.outputs:
        node = value.consumers[0]
        if node.kind not in kinds.CONVERSIONS or node in matched or node.graph is not model.graph:
            break
        if len(node.outputs) != 1 or node.inputs[0] is not value or _position(value) >= node.index:
            break
        if not all(is_float(each.dtype) or codes_of(model, each) for each in (value, node.outputs[0])):
            break
        value = node.outputs[0]
        chain.append(value)
    return Storage(model, chain)


def _why_incomparable(point: Point) -> str:
    if point.is_input or point.output:
        return ""
    if point.left.holds_real_numbers != point.right.holds_real_numbers:
        return "one side holds integers without a scale"
    for rounded, other in ((point.left, point.right), (point.right, point.left)):
        readers = other.value.consumers
        has_no_negatives = any((c.real_range or (0, 0))[0] > -largest_step(c) for c in rounded.ranges)
        if has_no_negatives and not other.ranges and readers and all(n.kind in _CUT_NEGATIVES for n in readers):
            return "its range already does the work of the ReLU after it, so the two are measured together"
    return ""


def divide_into_parts(points: Sequence[Point]) -> None:
    """Gives each point the layers that compute it. Every layer that an output needs ends up in some part."""
    # If two points share a value, the earlier one owns it, and the later one starts from there.
    lefts = {point.left.value: point for point in reversed(points)}
    rights = {point.right.value: point for point in reversed(points)}
    for point in points:
        if not point.is_input:
            point.left_part = _part(point, point.left.value, lefts)
            point.right_part = _part(point, point.right.value, rights)


def _part(point: Point, end: Value, owners: Mapping[Value, Point]) -> Part:
    nodes: set[Node] = set()
    sources: dict[Point, None] = {}
    waiting, seen = [end], {end}
    for value in waiting:
        if (owner := owners.get(value, point)) is not point:
            sources[owner] = None
        elif value.producer and value.producer not in nodes:
            nodes.add(value.producer)
            read = [each for each in _reads(value.producer) if each not in seen]
            seen.update(read)
            waiting += read
    return Part(sorted(nodes, key=lambda node: node.index), list(sources))


def _reads(node: Node) -> list[Value]:
    """A layer's inputs, and the values of its own graph that its bodies use."""
    inner = [each for body in node.subgraphs.values() for graph in body.with_bodies() for each in graph.nodes]
    borrowed = [value for each in inner for value in each.inputs if value.graph is node.graph]
    return list(dict.fromkeys(value for value in (*node.inputs, *borrowed) if not value.absent))
