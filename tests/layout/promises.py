"""Checks a geometry against everything that the layout promises."""

from collections import defaultdict
from itertools import combinations, pairwise, product

from netloupe.layout import NO_GROUP, SEVERAL, Box

EPSILON = 1e-3
CELL = 200


def overlap(a, b):
    return (
        min(a.x + a.width, b.x + b.width) - max(a.x, b.x) > EPSILON
        and min(a.y + a.height, b.y + b.height) - max(a.y, b.y) > EPSILON
    )


def contains(outer, inner):
    return (
        outer.x - EPSILON <= inner.x
        and outer.y - EPSILON <= inner.y
        and inner.x + inner.width <= outer.x + outer.width + EPSILON
        and inner.y + inner.height <= outer.y + outer.height + EPSILON
    )


def card_boxes(diagram, geometry):
    columns = geometry.card_xs, geometry.card_ys, diagram.widths, diagram.heights
    return [Box(*card) for card in zip(*columns, strict=True)]


def label_boxes(diagram, geometry):
    labels = zip(geometry.label_values, geometry.label_xs, geometry.label_ys, strict=True)
    return [Box(x, y, diagram.label_widths[value], diagram.label_height) for value, x, y in labels]


def assert_sound(diagram, geometry):
    cards = card_boxes(diagram, geometry)
    solids = cards + label_boxes(diagram, geometry)
    solids += [stub.box for stub in geometry.stubs] + [frame.title for frame in geometry.frames]
    page = Box(0, 0, geometry.width, geometry.height)
    assert all(contains(page, box) for box in solids + [frame.box for frame in geometry.frames])
    assert all(contains(page, Box(x, y, 0, 0)) for x, y in zip(geometry.point_xs, geometry.point_ys, strict=True))
    _assert_clear(solids, geometry)
    _assert_edges_drawn(diagram, geometry, cards)
    labelled = {value for value in diagram.values if diagram.label_widths and diagram.label_widths[value]}
    assert set(geometry.label_values) == labelled
    assert len(geometry.label_values) <= len(labelled) + len(geometry.stubs)
    _assert_frames(diagram, geometry, cards)


def _cells(box):
    xs = range(int(box.x // CELL), int((box.x + box.width) // CELL) + 1)
    return product(xs, range(int(box.y // CELL), int((box.y + box.height) // CELL) + 1))


def _hulls(curve):
    """Small boxes that cover a curve: it is monotonic, so each lies between two samples."""
    (x0, y0), _, _, (x1, y1) = curve
    steps = 1 if x0 == x1 or y0 == y1 else 8
    samples = [_point_at(curve, step / steps) for step in range(steps + 1)]
    for (ax, ay), (bx, by) in pairwise(samples):
        x, y = min(ax, bx) - EPSILON, min(ay, by) - EPSILON
        yield Box(x + EPSILON / 4, y + EPSILON / 4, abs(ax - bx) + 1.5 * EPSILON, abs(ay - by) + 1.5 * EPSILON)


def _point_at(curve, t):
    weights = (1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3
    return [sum(weight * point[axis] for weight, point in zip(weights, curve, strict=True)) for axis in (0, 1)]


def _assert_clear(solids, geometry):
    index = defaultdict(list)
    for box in solids:
        for cell in _cells(box):
            index[cell].append(box)
    for boxes in index.values():
        for a, b in combinations(boxes, 2):
            assert not overlap(a, b), f"{a} overlaps {b}"
    curves = {curve for route in range(len(geometry.route_starts)) for curve in geometry.curves(route)}
    for curve in curves:
        for hull in _hulls(curve):
            for cell in _cells(hull):
                for box in index.get(cell, ()):
                    assert not overlap(hull, box), f"{curve} crosses {box}"


def _assert_joins(geometry, route, source, target):
    assert len(geometry.points(route)) >= 2
    assert contains(source, Box(*geometry.points(route)[0], 0, 0))
    assert contains(target, Box(*geometry.arrow(route)[1], 0, 0))


def _assert_edges_drawn(diagram, geometry, cards):
    incoming = {stub.route: stub for stub in geometry.stubs if not stub.outgoing}
    outgoing = {edge: stub for stub in geometry.stubs if stub.outgoing for edge in stub.edges}
    assert incoming.keys() == outgoing.keys()
    for edge, (source, target) in enumerate(zip(diagram.sources, diagram.targets, strict=True)):
        if edge in incoming:
            assert incoming[edge].value == diagram.values[edge]
            assert outgoing[edge].value in (diagram.values[edge], SEVERAL)
            _assert_joins(geometry, outgoing[edge].route, cards[source], outgoing[edge].box)
            _assert_joins(geometry, edge, incoming[edge].box, cards[target])
        else:
            _assert_joins(geometry, edge, cards[source], cards[target])


def _lineage(diagram, group):
    while group != NO_GROUP:
        yield group
        group = diagram.groups[group].parent


def _assert_frames(diagram, geometry, cards):
    assert len(geometry.frames) == len(diagram.groups)
    for group, frame in enumerate(geometry.frames):
        assert contains(frame.box, frame.title)
        for box, home in zip(cards, diagram.card_groups, strict=True):
            assert contains(frame.box, box) if group in _lineage(diagram, home) else not overlap(frame.box, box)
        for other in range(group + 1, len(geometry.frames)):
            box = geometry.frames[other].box
            assert contains(frame.box, box) if group in _lineage(diagram, other) else not overlap(frame.box, box)
