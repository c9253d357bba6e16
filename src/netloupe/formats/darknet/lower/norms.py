"""Normalisations, and the softmax."""

from __future__ import annotations

from netloupe import ops
from netloupe.formats.darknet.lower.operands import as_image, as_vector, channels_of
from netloupe.model import Details, Dim
from netloupe.ops import Builder, Layer, ShapeError, Slot, Span, Window
from netloupe.ops.compose import scaled
from netloupe.ops.dims import differs, per_group
from netloupe.ops.shapes import size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

EPSILON = 1e-5
_MAX_SIBLING_RUNS = 4000


def normalize(layer: Layer, graph: Builder, x: Slot, channels: Dim, part: str = "") -> Slot:
    vectors = (layer.weight(f"{part}{name}", (channels,)) for name in ("scale", "bias", "mean", "variance"))
    return graph.add(ops.BatchNorm(1, EPSILON), x, *vectors)


@lowers("batch_norm")
def batch_norm(layer: Layer, graph: Builder) -> Slot:
    return normalize(layer, graph, layer.input(), channels_of(layer.input()))


@lowers("l2_norm")
def l2_norm(layer: Layer, graph: Builder) -> Slot:
    return graph.add(ops.LpNorm((1,)), layer.input())


@lowers("lrn")
def lrn(layer: Layer, graph: Builder) -> Slot:
    """Darknet's LRN.

    Its running sum subtracts channel size / 2 without adding it, so every window lacks that square.
    """
    x, size = as_image(graph, layer.input()), layer.count("size")
    channels, squares = channels_of(x), graph.add(ops.Unary("square"), x)
    if not isinstance(channels, int) or channels <= size // 2:
        return graph.opaque("it has too few channels for its size", [x], x.fact)[0]
    window, swap = Window(size, 1, 1, (size - 1) // 2, size // 2), ops.Transpose((0, 2, 1, 3))
    means = graph.add(ops.Pool("average", (window, Window(1)), "nchw", "padded"), graph.add(swap, squares))
    lacking = graph.add(ops.Slice((Span(1, size // 2, size // 2 + 1),)), squares)
    sums = graph.binary("sub", scaled(graph, graph.add(swap, means), size), lacking)
    norms = scaled(graph, sums, layer.real("alpha"), layer.real("kappa"))
    return graph.binary("mul", x, graph.binary("pow", norms, -layer.real("beta")))


def tree_softmax(layer: Layer, graph: Builder, x: Slot, axis: int) -> Slot:
    """A softmax within each run of classes that share a parent."""
    layer.ignore("tree")
    siblings, classes = layer.integers("siblings"), size_along(x.shape, axis)
    if siblings and differs(sum(siblings), classes):
        details: Details = {"value": sum(siblings), "expected": classes}
        message = f"its tree has {sum(siblings):,} classes, but it gets {classes:,}. Is it this model's tree?"
        graph.report(ShapeError(message, "invalid-attribute", details=details))
    elif 0 < len(siblings) <= _MAX_SIBLING_RUNS:
        runs = graph.add_all(ops.Split(axis, siblings), x)
        return graph.add(ops.Concat(axis), *(graph.add(ops.Softmax(axis), run) for run in runs))
    why = f"its tree has over {_MAX_SIBLING_RUNS:,} parents" if siblings else "its tree has not been found"
    return graph.opaque(why, [x], x.fact)[0]


def softmax_in_groups(graph: Builder, x: Slot, groups: int) -> Slot:
    """A softmax over each of a vector's `groups` equal parts."""
    if groups == 1:
        return graph.add(ops.Softmax(1), x)
    parts = graph.add(ops.Reshape((0, groups, per_group(channels_of(x), groups, "inputs")), copies_zeros=True), x)
    return graph.named(graph.add(ops.Flatten(1), graph.add(ops.Softmax(2), parts)), "nc")


@lowers("softmax")
def softmax(layer: Layer, graph: Builder) -> Slot:
    x, groups, temperature = as_vector(graph, layer.input()), layer.count("groups"), layer.real("temperature")
    x = x if temperature == 1 else graph.binary("div", x, temperature)
    per_group(channels_of(x), groups, "inputs")
    return tree_softmax(layer, graph, x, 1) if layer.states("tree") else softmax_in_groups(graph, x, groups)
