"""Layers that give the same elements another shape or order."""

from __future__ import annotations

from netloupe import ops
from netloupe.formats.ncnn.blobs import AXES, axes_of, size_of
from netloupe.formats.ncnn.lower.expressions import listed_sizes
from netloupe.formats.ncnn.lower.operands import float_input, seen_as
from netloupe.formats.ncnn.settings import UNSET
from netloupe.model import Details, Fact, Shape, format_shape
from netloupe.ops import Builder, Layer, ShapeError, Slot, UnknownShapeError
from netloupe.ops.compose import at_least_vector
from netloupe.ops.dims import differs, per_group, product, quotient
from netloupe.ops.op import like
from netloupe.ops.shapes import size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

_NO_BATCH_AXIS = 233
_ORDERS = {
    2: "wh hw",
    3: "whc hwc wch cwh hcw chw",
    4: "whdc hwdc wdhc dwhc hdwc dhwc whcd hwcd wchd cwhd hcwd chwd "
    "wdch dwch wcdh cwdh dcwh cdwh hdcw dhcw hcdw chdw dchw cdhw",
}
"""For each rank and order_type: the input axes that become the output's, innermost first."""


@lowers("permute")
def permute(layer: Layer, graph: Builder) -> Slot:
    x, order_type = layer.input(), layer.integer("order_type")
    if x.shape is None:
        return graph.unknown(x)
    if x.rank == 1:
        return graph.add(ops.Identity(), x)
    orders = _ORDERS.get(x.rank, "").split()
    if not 0 <= order_type < len(orders):
        details: Details = {"attribute": "order_type", "value": order_type, "shape": x.shape}
        raise ShapeError(f"an input with {x.rank} axes has no order_type {order_type}", details=details)
    return graph.add(ops.Transpose(tuple(map(AXES[x.rank].index, reversed(orders[order_type])))), x)


@lowers("reshape")
def reshape(layer: Layer, graph: Builder) -> Slot:
    x, target = layer.input(), _target(layer)
    before, after = (layer.integer(f"{side}_batch_axis", _NO_BATCH_AXIS) for side in ("input", "output"))
    if before == after == _NO_BATCH_AXIS:
        return graph.add(_copying_by_name(x.shape, target), x)
    x = x if before == _NO_BATCH_AXIS else graph.add(ops.Unsqueeze((before,)), x)
    y = graph.add(ops.Reshape(target, copies_zeros=True), x)
    if after == _NO_BATCH_AXIS:
        return y
    if differs(batch := size_along(y.shape, after), 1):
        raise UnknownShapeError(f"it makes a batch of {batch}, which an ncnn shape does not show")
    return at_least_vector(graph, graph.add(ops.Squeeze((after,)), y))


def _target(layer: Layer) -> Shape:
    layer.ignore(*"whcd")
    if sizes := listed_sizes(layer, "shape_expr"):
        return tuple(reversed(sizes))
    rank = next((rank for rank, axis in enumerate("whcd") if layer.integer(axis, UNSET) == UNSET), 4)
    if not rank:
        raise ShapeError("states no shape", "invalid-attribute")
    return tuple(map(layer.integer, AXES[rank]))


def _copying_by_name(shape: Shape | None, target: Shape) -> ops.Reshape:
    """A `Reshape` in which a 0 stands for the input's axis of the same name, whatever its position."""
    names = axes_of(target)
    if shape is not None and len(shape) == len(target):
        return ops.Reshape(target, copies_zeros=0 in target)

    def filled(source: Shape | None) -> Shape:
        return tuple(size_of(source, axis) if size == 0 else size for axis, size in zip(names, target, strict=True))

    sizes = filled(shape)
    if shape is not None and None in sizes and -1 in sizes:  # given symbols, unknown sizes still cancel
        named = tuple(axis if size is None else size for axis, size in zip(axes_of(shape), shape, strict=True))
        rest = size_along(ops.Reshape(filled(named)).infer(Fact(named)).outputs[0].shape, sizes.index(-1))
        sizes = tuple(rest if size == -1 and isinstance(rest, int) else size for size in sizes)
    return ops.Reshape(sizes)


@lowers("flatten")
def flatten(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    return graph.add(ops.Reshape((-1,)) if x.shape is None else ops.Flatten(), x)


@lowers("squeeze")
def squeeze(layer: Layer, graph: Builder) -> Slot:
    """Squeeze. An axis that is not of size 1, or does not exist, is left alone."""
    x, flagged = layer.input(), [axis for axis in "cdhw" if layer.flag(f"squeeze_{axis}")]
    if x.shape is None:
        return graph.unknown(x)
    named = {axis + x.rank if axis < 0 else axis for axis in layer.integers("axes")}
    named = named or {position for position, axis in enumerate(axes_of(x.shape)) if axis in flagged}
    sizes = {position: size for position, size in enumerate(x.shape) if position in named}
    if not all(isinstance(size, int) for size in sizes.values()):
        return graph.opaque("a size that is free decides whether it drops an axis", [x], Fact(None, x.dtype))[0]
    dropped = tuple(position for position, size in sizes.items() if size == 1)[: x.rank - 1]
    return graph.add(ops.Squeeze(dropped) if dropped else ops.Identity(), x)


@lowers("expand_dims")
def expand_dims(layer: Layer, graph: Builder) -> Slot:
    x, axes = layer.input(), layer.integers("axes")[:4]
    flagged = [axis for axis in "whdc" if layer.flag(f"expand_{axis}")]
    if flagged and not axes:
        raise UnknownShapeError("runtimes before and since September 2025 differ on its flags")
    y = graph.add(ops.Unsqueeze(axes) if axes else ops.Identity(), x)
    if y.shape:
        axes_of(y.shape)
    return y


@lowers("pixel_shuffle")
def pixel_shuffle(layer: Layer, graph: Builder) -> Slot:
    x, factor = seen_as(graph, float_input(layer, graph), 3), layer.integer("upscale_factor")
    per_group(x.known_shape[0], factor * factor, "channels")
    return graph.add(ops.DepthToSpace((factor, factor), "chw", channels_first=not layer.flag("mode")), x)


@lowers("reorg")
def reorg(layer: Layer, graph: Builder) -> Slot:
    """Space-to-depth. Rows and columns that do not fill a block are dropped."""
    x, stride = seen_as(graph, float_input(layer, graph), 3), layer.integer("stride")
    spans = []
    for axis, size in enumerate(x.known_shape[1:], 1):
        if (blocks := quotient(size, stride)) == 0:
            details: Details = {"value": stride, "shape": x.shape}
            message = f"a block of {stride} does not fit {format_shape(x.shape)}"
            raise ShapeError(message, "window-too-large", details=details)
        if (kept := product((blocks, stride))) != size:
            spans.append(ops.Span(axis, 0, kept, is_inside=True))
    x = graph.add(ops.Slice(tuple(spans)), x) if spans else x
    return graph.add(ops.SpaceToDepth((stride, stride), "chw", channels_first=not layer.flag("mode")), x)


@lowers("shuffle_channel")
def shuffle_channel(layer: Layer, graph: Builder) -> Slot:
    x, groups, is_reversed = layer.input(), layer.integer("group"), layer.flag("reverse")
    if x.shape is not None and x.rank < 3:
        if groups != 1:
            details: Details = {"shape": x.shape}
            raise ShapeError(f"needs an input with channels, but gets {format_shape(x.shape)}", details=details)
        return graph.add(ops.Identity(), x)
    each = per_group(size_along(x.shape, 0), groups, "channels")
    if not is_reversed:
        return graph.add(ops.ChannelShuffle(groups, 0), x)
    if isinstance(each, int) and each:
        return graph.add(ops.ChannelShuffle(each, 0), x)
    return graph.opaque("the number of its channels is not known", [x], like(x.fact))[0]
