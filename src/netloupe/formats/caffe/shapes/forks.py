"""Layers of well-known forks: detection, segmentation and mobile nets."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from netloupe.formats.caffe.records import as_list
from netloupe.formats.caffe.shapes.settings import channels, flag, implied, number, numbers, width
from netloupe.formats.caffe.shapes.windows import per_axis
from netloupe.model import Dim, Node
from netloupe.rules import Outcome, Rule, Traits, reshape
from netloupe.rules.caffe_style import prior_boxes
from netloupe.rules.dims import input_shape, per_group, product, quotient, total, with_rank
from netloupe.rules.elementwise import equal_shapes

_DEPENDS_ON_DATA = "the number of detections depends on the data"


def _order(node: Node, rank: int) -> list[int]:
    order = numbers(node, "order")
    return order + [axis for axis in range(rank) if axis not in order]


def _permute(node: Node) -> Outcome:
    shape = input_shape(node)
    if shape is None:
        return Outcome([None])
    order = _order(node, len(shape))
    return Outcome([reshape.permute(shape, order)], axes=reshape.permute_axes(node.inputs[0].current_axes, order))


def _prior_box(node: Node) -> Outcome:
    smallest, largest, ratios = (as_list(node.get(name)) for name in ("min_size", "max_size", "aspect_ratio"))
    sizes = with_rank(input_shape(node), 4)[2:]
    return Outcome([prior_boxes(sizes, len(smallest), len(largest), ratios, flag(node, "flip"))])


def _regions(node: Node) -> Dim:
    shape = input_shape(node, 1)
    return shape[0] if shape else None


def _roi_pooling(node: Node) -> Outcome:
    shape = (_regions(node), channels(input_shape(node)), width(node, "pooled_h"), width(node, "pooled_w"))
    return Outcome([shape], axes="nchw")


def _psroi_pooling(node: Node) -> Outcome:
    side = width(node, "group_size")
    return Outcome([(_regions(node), width(node, "output_dim"), side, side)], axes="nchw")


def _interp(node: Node) -> Outcome:
    shape = with_rank(input_shape(node), 4)
    shrinks, zooms = ("shrink_factor" in node.attributes), ("zoom_factor" in node.attributes)
    if shrinks == zooms and "height" in node.attributes and "width" in node.attributes:
        return Outcome([(*shape[:2], width(node, "height"), width(node, "width"))])
    if not shrinks and not zooms:
        return Outcome([(*shape[:2], *with_rank(input_shape(node, 1), 4)[2:])])

    def resized(size: Dim) -> Dim:
        steps = total((size, number(node, "pad_beg"), number(node, "pad_end"), -1))
        return total((product((quotient(steps, number(node, "shrink_factor")), number(node, "zoom_factor"))), 1))

    return Outcome([(*shape[:2], *map(resized, shape[2:]))])


def _upsample(node: Node) -> Outcome:
    """SegNet's takes a pooling mask as its second bottom, and doubles by default. YOLO's does neither."""
    shape = with_rank(input_shape(node), 4)
    if "upsample_h" in node.attributes and "upsample_w" in node.attributes:
        return Outcome([(*shape[:2], width(node, "upsample_h"), width(node, "upsample_w"))])
    scale = number(node, "scale", 2 if len(node.inputs) > 1 else 1)
    sizes = [
        total((product((size, number(node, f"scale_{axis}", scale))), -flag(node, f"pad_out_{axis}")))
        for axis, size in zip("hw", shape[2:], strict=True)
    ]
    return Outcome([(*shape[:2], *sizes)])


def _unpooling(node: Node) -> Outcome:
    shape = with_rank(input_shape(node), 4)
    if {"unpool_size", "unpool_h"} & node.attributes.keys():
        return Outcome([(*shape[:2], *per_axis(node, "unpool_size", 2))])
    settings = per_axis(node, "kernel_size", 2), per_axis(node, "stride", 2, 1), per_axis(node, "pad", 2, 0)
    sizes = [
        max((size - 1) * stride + kernel - 2 * pad, size * stride - pad + 1) if isinstance(size, int) else None
        for size, kernel, stride, pad in zip(shape[2:], *settings, strict=True)
    ]
    return Outcome([(*shape[:2], *sizes)])


def _reorg(node: Node) -> Outcome:
    batch, depth, *sizes = with_rank(input_shape(node), 4)
    stride = number(node, "stride")
    if flag(node, "reverse"):
        return Outcome([(batch, quotient(depth, stride**2), *(product((size, stride)) for size in sizes))], axes="nchw")
    return Outcome([(batch, product((depth, stride**2)), *(quotient(size, stride) for size in sizes))], axes="nchw")


def _shuffle_channel(node: Node) -> Outcome:
    per_group(channels(input_shape(node)), number(node, "group"), "channels")
    return Outcome([input_shape(node)])


def _axpy(node: Node) -> Outcome:
    return Outcome([equal_shapes([input_shape(node, 1), input_shape(node, 2)])], axes="nchw")


def _fork_batch_norm(node: Node) -> Outcome:
    shape = input_shape(node)
    each = (1, channels(shape), 1, 1)
    return Outcome([shape, each, each], weights=implied(node, scale=each, bias=each, mean=each, variance=each))


def _color_conversion(node: Node) -> Outcome:
    batch, _, *sizes = with_rank(input_shape(node), 4)
    return Outcome([(batch, 1 if node.get("output") == "Gray" else 3, *sizes)], axes="nchw")


def _resample(node: Node) -> Outcome:
    shape = with_rank(input_shape(node), 4)
    if len(node.inputs) > 1:
        return Outcome([(*shape[:2], *with_rank(input_shape(node, 1), 4)[2:])])
    reason = "its size is a placeholder" if isinstance(node.get("height"), str) else ""
    return Outcome([(*shape[:2], width(node, "height"), width(node, "width"))], reason=reason)


RULES: Mapping[str, Rule] = {
    "permute": _permute,
    "prior_box": _prior_box,
    "detection_output": lambda node: Outcome([(1, 1, None, 7)], reason=_DEPENDS_ON_DATA),
    "detection_evaluate": lambda node: Outcome([(1, 1, None, 5)], reason=_DEPENDS_ON_DATA),
    "roi_pooling": _roi_pooling,
    "psroi_pooling": _psroi_pooling,
    "interp": _interp,
    "upsample": _upsample,
    "unpooling": _unpooling,
    "resample": _resample,
    "reorg": _reorg,
    "shuffle_channel": _shuffle_channel,
    "axpy": _axpy,
    "fork_batch_norm": _fork_batch_norm,
    "color_conversion": _color_conversion,
}
TRAITS: Mapping[str, Callable[[Node], Traits]] = {
    "permute": lambda node: Traits(settings={"order": tuple(_order(node, len(input_shape(node) or ())))}),
    "interp": lambda node: Traits(settings={"mode": "linear"}),
    "upsample": lambda node: Traits(settings={"mode": "nearest"} if len(node.inputs) == 1 else {}),
    "resample": lambda node: Traits(settings={"mode": str(node.get("type")).lower()}),
    "shuffle_channel": lambda node: Traits(groups=number(node, "group")),
    "fork_batch_norm": lambda node: Traits(settings={"epsilon": float(node.attributes["eps"])}),
}
