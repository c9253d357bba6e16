"""Layers that read earlier ones: routes, shortcuts and products."""

from __future__ import annotations

from netloupe import ops
from netloupe.formats.darknet.lower.activations import activate, shares, softmax_shares
from netloupe.formats.darknet.lower.operands import as_image, as_vector, channels_of, image_sizes, nonsense
from netloupe.model import Details, Fact, Shape, format_shape
from netloupe.model.shape import conflicts
from netloupe.ops import Builder, Layer, ShapeError, Slot, Span
from netloupe.ops.compose import select
from netloupe.ops.dims import differs, equals, per_group, product, total
from netloupe.rules import Lowerings

lowers = Lowerings()

_LEAST_WEIGHT = 0.001
_READS_VECTORS = ("connected", "softmax", "rnn", "gru", "lstm")


def _operands(layer: Layer, graph: Builder) -> list[Slot]:
    """A layer's inputs: as vectors if they all are, and otherwise as images."""
    inputs = [layer.input(index) for index in range(layer.input_count)]
    return inputs if all(len(x.shape or ()) == 2 for x in inputs) else [as_image(graph, x) for x in inputs]


def _size(x: Slot) -> Shape:
    return (None, None) if x.shape is None else x.shape[2:]


@lowers("route")
def route(layer: Layer, graph: Builder) -> Slot:
    parts, groups, group = _operands(layer, graph), layer.count("groups"), layer.integer("group_id")
    if not 0 <= group < groups:
        details: Details = {"attribute": "group_id", "value": group, "limit": groups - 1}
        message = f"its group_id is {group}, but with groups={groups} it must be from 0 to {groups - 1}"
        graph.report(ShapeError(message, "invalid-attribute", details=details))
        group = 0
    if groups > 1:
        parts = [_group(graph, part, groups, group) for part in parts]
    first = parts[0]
    other = next((part for part in parts if conflicts(_size(first), _size(part))), None)
    if other is None:
        return graph.add(ops.Concat(1) if len(parts) > 1 else ops.Identity(), *parts)
    readers = layer.node.outputs[0].consumers
    if readers and all(node.operator and node.operator.name in _READS_VECTORS for node in readers):
        return graph.add(ops.Concat(1), *(as_vector(graph, part) for part in parts))
    details = {"shape": first.shape, "other_shape": other.shape}
    error = ShapeError(
        f"can't join images of {format_shape(_size(first))} and {format_shape(_size(other))}", details=details
    )
    return nonsense(graph, first, (image_sizes(first)[0], total(map(channels_of, parts)), None, None), error)


def _group(graph: Builder, x: Slot, groups: int, group: int) -> Slot:
    width = per_group(channels_of(x), groups)
    return graph.add(ops.Slice((Span(1, product((width, group)), product((width, group + 1)), is_inside=True),)), x)


@lowers("shortcut")
def shortcut(layer: Layer, graph: Builder) -> Slot:
    x, *others = _operands(layer, graph)
    weights = _shortcut_weights(layer, graph, x, len(others) + 1)
    terms = [x, *(_with_channels(graph, _sampled(graph, other, x), x) for other in others)]
    if weights:
        terms = [graph.binary("mul", term, select(graph, weights, 0, index)) for index, term in enumerate(terms)]
    y = graph.add(ops.Binary("add"), *terms)
    return activate(graph, y, layer.text("activation"), ("swish", "mish"))


def _shortcut_weights(layer: Layer, graph: Builder, x: Slot, count: int) -> Slot | None:
    """A shortcut's weights with a row for each input, normalised as Darknet does for inference."""
    sharing, normalization = layer.text("weights_type"), layer.text("weights_normalization")
    if sharing == "none":
        return None
    if sharing not in ("per_feature", "per_layer", "per_channel"):
        raise ops.UnknownShapeError(f"its weights_type {sharing:.60} is not known")
    weights = layer.weight("weight", (count, channels_of(x)) if sharing == "per_channel" else (count,))
    if normalization == "softmax":
        weights = softmax_shares(graph, weights, 0)
    elif normalization != "none":
        weights = shares(graph, graph.binary("max", weights, _LEAST_WEIGHT), 0)
    return graph.add(ops.Unsqueeze((2, 3)), weights) if sharing == "per_channel" and _size(x) else weights


def _sampled(graph: Builder, other: Slot, x: Slot) -> Slot:
    """`other` at the size of `x`. The original Darknet takes every n-th pixel of a larger one, as its ResNets need."""
    have, want = _size(other), _size(x)
    if all(map(equals, have, want)):
        return other
    shape = (*image_sizes(other)[:2], *want)
    if not any(map(differs, have, want)):
        return graph.unknown(other, shape)
    sizes = f"{format_shape(have)} to one of {format_shape(want)}"
    pairs = [(a, b) for a, b in zip(have, want, strict=True) if isinstance(a, int) and isinstance(b, int) and a and b]
    ratios = [(a // b, b // a) for a, b in pairs]
    if len(ratios) < 2 or ratios[0] != ratios[1] or max(ratios[0]) < 2:
        details: Details = {"shape": x.shape, "other_shape": other.shape}
        return nonsense(graph, other, shape, ShapeError(f"can't add an image of {sizes}", details=details))
    cause = "it adds images of different sizes, which only pjreddie's original Darknet can, and is shown as there"
    remedy = "AlexeyAB's stops at an assertion or, if built without them, adds the wrong pixels."
    graph.report(ShapeError(f"{cause}. {remedy}", "needs-fork", "warning"))
    step = ratios[0][0]
    if not step:
        return graph.opaque("it adds a smaller image to some of the pixels", [other], Fact(shape, x.dtype))[0]
    return graph.add(ops.Slice(tuple(Span(2 + i, 0, b * step, step) for i, (_, b) in enumerate(pairs))), other)


def _with_channels(graph: Builder, other: Slot, x: Slot) -> Slot:
    """`other` with the channel count of `x`: extra channels are dropped, and missing ones are zeros."""
    have, want = channels_of(other), channels_of(x)
    if equals(have, want):
        return other
    if not isinstance(have, int) or not isinstance(want, int):
        return graph.unknown(other, x.shape)
    if have > want:
        return graph.add(ops.Slice((Span(1, 0, want),)), other)
    return graph.add(ops.Pad(((0, 0), (0, want - have), *[(0, 0)] * (other.rank - 2))), other)


@lowers("multiply", "scale_channels")
def multiply(layer: Layer, graph: Builder) -> Slot:
    factors, x = (as_image(graph, layer.input(index)) for index in (0, 1))
    _, channels, *sizes = image_sizes(x)
    needed = (channels, *sizes)
    if layer.operator.rule == "scale_channels":
        needed = (1, *sizes) if layer.flag("scale_wh") else (channels, 1, 1)
    if conflicts(image_sizes(factors)[1:], needed):
        details: Details = {"shape": factors.shape, "other_shape": x.shape}
        error = ShapeError(f"needs factors of {format_shape(needed)} from the layer before it", details=details)
        return nonsense(graph, x, image_sizes(x), error)
    return activate(graph, graph.binary("mul", x, factors), layer.text("activation"))


@lowers("by_channel")
def by_channel(layer: Layer, graph: Builder) -> Slot:
    x, numbers = (as_image(graph, layer.input(index)) for index in (0, 1))
    return graph.binary("add" if layer.kind == "add" else "mul", x, numbers)


@lowers("implicit")
def implicit(layer: Layer, graph: Builder) -> Slot:
    learned = layer.weight("weight", (layer.count("filters"), layer.count("atoms", 1)))
    return graph.named(graph.add(ops.Unsqueeze((0, 3)), learned), "nchw")
