"""Layers that read shapes, make tensors of a shape, or give the same elements another one."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from netloupe.formats.onnx.shapes import symbols
from netloupe.formats.onnx.shapes.operands import (
    dims_at,
    elements,
    is_stated,
    operand,
    required,
    setting,
    shape_at,
    unknown_like,
)
from netloupe.model import Dim, Node, Shape
from netloupe.model.shape import element_count
from netloupe.rules import Outcome, Rule, ShapeError, reshape
from netloupe.rules.dims import input_shape, per_group, with_rank
from netloupe.rules.elementwise import broadcast


def _shape(node: Node) -> Outcome:
    shape = input_shape(node)
    if shape is None:
        return Outcome([(None,)], dtypes=["int64"])
    dims = shape[node.get("start") : node.get("end")]
    return Outcome([(len(dims),)], dtypes=["int64"], contents=[np.array(dims, object)])


def _size(node: Node) -> Outcome:
    shape = input_shape(node)
    return Outcome(
        [()], dtypes=["int64"], contents=[np.array(None if shape is None else symbols.multiply(shape), object)]
    )


def _reshape(node: Node) -> Outcome:
    shape = input_shape(node)
    target = node.attributes.get("shape") or dims_at(node, 1)
    if target is None:
        return Outcome([None])
    apply = reshape.reshape if node.get("allowzero") else reshape.reshape_copying_zeros
    result = apply(shape, target)
    if shape is not None and -1 in target and result[open_axis := target.index(-1)] is None:
        rest = symbols.divide(shape, result[:open_axis] + result[open_axis + 1 :])
        result = (*result[:open_axis], rest, *result[open_axis + 1 :])
    return Outcome([result])


def _flatten(node: Node) -> Outcome:
    shape, axis = input_shape(node), node.get("axis")
    if shape is None:
        return Outcome([(1 if axis == 0 else None, None)])
    if not -len(shape) <= axis <= len(shape):
        raise ShapeError(f"axis {axis} is outside an input with {len(shape)} axes")
    return Outcome([(symbols.multiply(shape[:axis]), symbols.multiply(shape[axis:]))])


def _rank_changed(node: Node, sign: int) -> Shape | None:
    """The output of a layer that adds or drops axes, where only their number is known."""
    shape, count = input_shape(node), element_count(shape_at(node, 1))
    return None if shape is None or not count or count > 64 else (None,) * (len(shape) + sign * count)


def _squeeze(node: Node) -> Outcome:
    axes = setting(node, "axes", 1)
    if axes is None and is_stated(node, "axes", 1):
        return Outcome([_rank_changed(node, -1)])
    return Outcome([reshape.squeeze(input_shape(node), axes or None)])


def _unsqueeze(node: Node) -> Outcome:
    axes = setting(node, "axes", 1)
    return Outcome([_rank_changed(node, 1) if axes is None else reshape.unsqueeze(input_shape(node), axes)])


def transpose_order(node: Node) -> list[int]:
    return list(node.get("perm") or reversed(range(len(input_shape(node) or ()))))


def _transpose(node: Node) -> Outcome:
    shape, order = input_shape(node), transpose_order(node)
    if shape is None and not order:
        return Outcome([None])
    return Outcome([reshape.permute(shape, order)], axes=reshape.permute_axes(node.inputs[0].current_axes, order))


def _expand(node: Node) -> Outcome:
    target = dims_at(node, 1)
    return Outcome([None if target is None else broadcast([input_shape(node), tuple(target)])])


def _fill(node: Node) -> Outcome:
    dims = dims_at(node, 0)
    dtype = next((tensor.dtype for tensor in node.stored_weights or () if tensor.label == "value"), "float32")
    return Outcome([None if dims is None else tuple(dims)], dtypes=[dtype])


def _range(node: Node) -> Outcome:
    start, limit, step = (_only_element(node, index) for index in range(3))
    length: Dim = limit if start == 0 and step == 1 and isinstance(limit, str) else None
    if all(isinstance(item, int) for item in (start, limit, step)):
        length = max(0, -((start - limit) // step))
    elif all(isinstance(item, float) for item in (start, limit, step)):
        length = max(0, math.ceil((limit - start) / step))
    return Outcome([(length,)])


def _only_element(node: Node, index: int) -> Any:
    array = elements(operand(node, index))
    if array is not None and array.size != 1:
        raise ShapeError(f"needs one number in {node.inputs[index].name}, but gets {array.size}", "invalid-attribute")
    return None if array is None else array.item()


def _depth_to_space(node: Node) -> Outcome:
    (batch, channels, *sizes), block = with_rank(input_shape(node), 4), required(node, "blocksize")
    grown = (symbols.multiply((size, block)) for size in sizes)
    return Outcome([(batch, per_group(channels, block * block), *grown)], axes="nchw")


def _space_to_depth(node: Node) -> Outcome:
    (batch, channels, *sizes), block = with_rank(input_shape(node), 4), required(node, "blocksize")
    shrunk = (per_group(size, block, "positions") for size in sizes)
    return Outcome([(batch, symbols.multiply((channels, block, block)), *shrunk)], axes="nchw")


def _resize(node: Node) -> Outcome:
    shape = input_shape(node)
    if shape is None:
        return Outcome([None])
    axes = node.get("axes") or range(len(shape))
    sizes = dims_at(node, 3)
    scales = setting(node, "scales", 1 if len(node.inputs) == 2 else 2)
    old = [shape[axis] for axis in axes]
    if not (new := _fitted(node, old, sizes) if sizes else scales and _scaled(node, old, scales)):
        return Outcome([unknown_like(shape)])
    dims = list(shape)
    for axis, dim in zip(axes, new, strict=True):
        dims[axis] = dim
    return Outcome([tuple(dims)])


def _scaled(node: Node, old: list[Dim], scales: list[float]) -> list[Dim]:
    if len(scales) != len(old):
        raise ShapeError(f"has {len(scales)} scales for {len(old)} axes")
    if node.get("coordinate_transformation_mode") == "tf_crop_and_resize":
        return []  # runtimes disagree on whether the region counts
    # The product is taken in float32, as runtimes do: 10 × 0.7 is 7 there, and just under 7 in double precision.
    return [
        int(np.float32(size) * np.float32(scale))
        if isinstance(size, int)
        else symbols.multiply((size, int(scale) if float(scale).is_integer() else None))
        for size, scale in zip(old, scales, strict=True)
    ]


def _fitted(node: Node, old: list[Dim], sizes: list[Dim]) -> list[Dim]:
    if len(sizes) != len(old):
        raise ShapeError(f"has {len(sizes)} sizes for {len(old)} axes")
    choose = {"not_larger": min, "not_smaller": max}.get(node.get("keep_aspect_ratio_policy"))
    if choose is None:
        return sizes
    pairs = [(a, b) for a, b in zip(old, sizes, strict=True) if isinstance(a, int) and isinstance(b, int)]
    if len(pairs) < len(old):
        return [None] * len(old)
    scale = choose(wanted / size for size, wanted in pairs)
    return [math.floor(size * scale + 0.5) for size, _ in pairs]


RULES: Mapping[str, Rule] = {
    "depth_to_space": _depth_to_space,
    "expand": _expand,
    "fill": _fill,
    "flatten": _flatten,
    "range": _range,
    "reshape": _reshape,
    "resize": _resize,
    "shape": _shape,
    "size": _size,
    "space_to_depth": _space_to_depth,
    "squeeze": _squeeze,
    "transpose": _transpose,
    "unsqueeze": _unsqueeze,
}
