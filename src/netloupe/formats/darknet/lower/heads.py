"""The heads of detectors. Each gives what Darknet's layer holds: scores and offsets, before anchors make them boxes."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from netloupe import ops
from netloupe.formats.darknet.lower.norms import softmax_in_groups, tree_softmax
from netloupe.formats.darknet.lower.operands import as_image, as_vector, channels_of, image_sizes, nonsense
from netloupe.model import Details, Node
from netloupe.ops import Builder, Layer, ShapeError, Slot
from netloupe.ops.compose import scaled
from netloupe.ops.dims import differs
from netloupe.rules import Lowerings

lowers = Lowerings()

Field = tuple[int, Callable[[Slot], Slot] | None]
"""A range of an anchor's channels: their number, and the function applied to them."""


def anchor_count(head: Node) -> int:
    """How many boxes a head predicts in each cell."""
    mask, total = head.attributes.get("mask"), head.get("num")
    return len(mask) if isinstance(mask, list) else total if isinstance(total, int) else 0


def _anchors(layer: Layer) -> int:
    total = layer.count("num")
    return len(layer.integers("mask")) or total


def _classes(layer: Layer) -> int:
    if (classes := layer.integer("classes")) < 0:
        raise ShapeError(f"it can't have {classes} classes", "invalid-attribute", details={"attribute": "classes"})
    return classes


def _by_field(layer: Layer, graph: Builder, fields: Sequence[Field]) -> Slot:
    x, anchors, classes = as_image(graph, layer.input()), _anchors(layer), _classes(layer)
    (batch, channels, *sizes), width = image_sizes(x), sum(count for count, _ in fields)
    if differs(channels, anchors * width):
        details: Details = {"value": channels, "expected": anchors * width, "unit": "channels"}
        formula = f"{anchors} anchors × ({classes} classes + {width - classes})"
        error = ShapeError(f"needs {formula} = {anchors * width} channels, but gets {channels}", details=details)
        return nonsense(graph, x, (batch, anchors * width, *sizes), error)
    fields = [field for field in fields if field[0]]
    if not any(change for _, change in fields):
        return graph.add(ops.Identity(), x)
    boxes = graph.add(ops.Reshape((0, anchors, width, *sizes), copies_zeros=True), x)
    runs = graph.add_all(ops.Split(2, tuple(count for count, _ in fields)), boxes)
    changed = [change(run) if change else run for run, (_, change) in zip(runs, fields, strict=True)]
    return graph.named(graph.add(ops.Flatten(1, 2), graph.add(ops.Concat(2), *changed)), "nchw")


def _sigmoid(graph: Builder) -> Callable[[Slot], Slot]:
    return lambda x: graph.add(ops.Activation("sigmoid"), x)


def _centre(layer: Layer, graph: Builder, has_sigmoid: bool = True) -> Callable[[Slot], Slot] | None:
    scale = layer.real("scale_x_y")
    if scale == 1 and not has_sigmoid:
        return None
    return lambda x: scaled(graph, _sigmoid(graph)(x) if has_sigmoid else x, scale, (1 - scale) / 2)


@lowers("yolo")
def yolo(layer: Layer, graph: Builder) -> Slot:
    if layer.flag("new_coords"):
        return _by_field(layer, graph, [(2, _centre(layer, graph, has_sigmoid=False)), (3 + _classes(layer), None)])
    return _by_field(layer, graph, [(2, _centre(layer, graph)), (2, None), (1 + _classes(layer), _sigmoid(graph))])


@lowers("gaussian_yolo")
def gaussian_yolo(layer: Layer, graph: Builder) -> Slot:
    """Gaussian YOLO, in which each of x, y, width and height is followed by its uncertainty."""
    centre, size, score = (1, _centre(layer, graph)), (1, None), (1, _sigmoid(graph))
    scores = (2 + _classes(layer), _sigmoid(graph))
    return _by_field(layer, graph, [centre, score, centre, score, size, score, size, scores])


@lowers("region")
def region(layer: Layer, graph: Builder) -> Slot:
    def probabilities(x: Slot) -> Slot:
        return tree_softmax(layer, graph, x, 2) if layer.states("tree") else graph.add(ops.Softmax(2), x)

    coords, has_softmax = layer.count("coords"), layer.flag("softmax") or layer.states("tree")
    if any(node.outputs for node in layer.node.outputs[0].consumers):
        graph.inexact("a later layer reads it, and Darknet's CPU and GPU code order its result differently")
    if coords != 4:
        graph.inexact("Darknet looks for its objectness after 4 coordinates, however many it has")
    classes = (_classes(layer), probabilities if has_softmax else None)
    return _by_field(layer, graph, [(coords, None), (1, _sigmoid(graph)), classes])


@lowers("detection")
def detection(layer: Layer, graph: Builder) -> Slot:
    x, side, classes = as_vector(graph, layer.input()), layer.count("side"), _classes(layer)
    boxes, coords = layer.count("num"), layer.count("coords")
    scores, rest = side**2 * classes, side**2 * boxes * (coords + 1)
    if differs(channels_of(x), scores + rest):
        details: Details = {"value": channels_of(x), "expected": scores + rest, "unit": "values"}
        formula = f"{side}×{side} cells × ({classes} classes + {boxes} boxes × {coords + 1})"
        raise ShapeError(f"needs {formula} = {scores + rest} values, but gets {channels_of(x)}", details=details)
    if not layer.flag("softmax") or not classes:
        return graph.add(ops.Identity(), x)
    first, second = graph.add_all(ops.Split(1, (scores, rest)), x)
    return graph.add(ops.Concat(1), softmax_in_groups(graph, first, side**2), second)


@lowers("loss")
def loss(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """A loss, which does nothing outside training."""
    layer.input()
    return ()
