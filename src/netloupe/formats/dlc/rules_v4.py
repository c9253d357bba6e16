"""Shapes and MACs of version 4's operators that have windows or weights."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from netloupe.formats.dlc.catalog import OperatorExtra
from netloupe.formats.dlc.stored import stored_output
from netloupe.formats.operands import matrix_elements
from netloupe.model import Node, Shape, format_shape
from netloupe.model.shape import element_count
from netloupe.rules import Outcome, Rule, ShapeError, Traits, UnknownShapeError
from netloupe.rules.channels_last import channel_problem, image_axes, pool_traits, slide
from netloupe.rules.dense import matmul
from netloupe.rules.dims import input_shape, per_group, product, with_rank
from netloupe.rules.window import Window, transposed_output, window_macs


def numbers(node: Node, name: str, default: list[int] | None = None) -> list[Any]:
    """An attribute as a flat list. Tensor attributes keep their values among the weights, which may be missing."""
    value = node.attributes.get(name, default)
    if value is None:
        cause = "is in model.params, which can't be read" if name in node.attributes else "is not stated"
        raise UnknownShapeError(f"its {name} {cause}")
    rows = value if isinstance(value, list) else [value]
    return [number for row in rows for number in (row if isinstance(row, list) else [row])]


def pairs(node: Node, name: str, default: list[int] | None = None) -> list[tuple[int, int]]:
    flat = numbers(node, name, default)
    return list(zip(flat[::2], flat[1::2], strict=True))


def _windows(node: Node, kernel: list[Any]) -> list[Window]:
    ones = [1] * len(kernel)
    settings = zip(
        kernel,
        numbers(node, "stride", ones),
        numbers(node, "dilation", ones),
        pairs(node, "pad_amount", [0, 0] * len(kernel)),
        strict=True,
    )
    is_ceil = node.get("rounding_mode") == 1
    return [Window(size, stride, gap, *pads, "ceil" if is_ceil else "floor") for size, stride, gap, pads in settings]


def _weight(node: Node) -> Shape:
    shape = input_shape(node, 1)
    if shape is None:
        raise UnknownShapeError("the shape of its weight is not known")
    return shape


def _groups(node: Node) -> int | None:
    if not OperatorExtra.of(node.operator).depthwise:
        return int(node.get("group", 1))
    channels = (input_shape(node) or node.inputs[0].stored_shape or (None,))[-1]
    return channels if isinstance(channels, int) else None


def _convolution(node: Node) -> Outcome:
    *kernel, taken, made = weight = _weight(node)
    batch, *sizes, channels = shape = with_rank(input_shape(node), len(weight))
    groups, is_transposed = _groups(node), node.kind == "deconvolution"
    if groups is not None:
        per_group(channels, groups)
        per_group(groups if is_transposed else made, groups, "output channels")
    problem = channel_problem(channels, taken if is_transposed else product((taken, groups)), weight)
    output: Shape
    reason = ""
    try:
        windows = _windows(node, kernel)
        if is_transposed:
            output = tuple(map(transposed_output, sizes, windows, numbers(node, "output_padding", [0] * len(kernel))))
        else:
            output = slide(shape, windows)[1:-1]
    except UnknownShapeError as unknown:
        output, reason = with_rank(stored_output(node), len(weight))[1:-1], str(unknown)
    return Outcome(
        [(batch, *output, product((made, groups)) if is_transposed else made)],
        None if problem else window_macs(weight, (batch, *(sizes if is_transposed else output))),
        axes=image_axes(len(weight)),
        reason=reason,
        problem=problem,
    )


def _pool_windows(node: Node) -> list[Window]:
    return _windows(node, numbers(node, "filter_size"))


def _pool(node: Node) -> Outcome:
    shape = slide(input_shape(node), _pool_windows(node))
    return Outcome([shape], axes=image_axes(len(shape)))


def _dense(node: Node) -> Outcome:
    made, taken = weight = with_rank(_weight(node), 2)
    shape = input_shape(node)
    size = element_count(shape)
    rows = size // taken if size is not None and isinstance(taken, int) else None
    if size is not None and rows is not None and product((rows, taken)) != size:
        message = f"its weight of {format_shape(weight)} takes rows of {taken}, but it gets {format_shape(shape)}"
        raise ShapeError(message, "weight-shape")
    output = shape and (*shape[:-1], made) if node.get("keep_dims") else (rows, made)
    return Outcome([output], element_count((rows, *weight)))


def _matmul(node: Node) -> Outcome:
    shape, macs = matmul(input_shape(node), input_shape(node, 1), node.get("transpose_in0"), node.get("transpose_in1"))
    return Outcome([shape], macs)


def _recurrent_macs(node: Node, shape: Shape) -> int | None:
    return element_count((*shape[:-1], matrix_elements(node)))


def _lstm(node: Node) -> Outcome:
    shape = input_shape(node) or (None, None)
    cells, width = with_rank(input_shape(node, 4), 2)
    batch = shape[1] if len(shape) == 3 and node.get("time_major") else shape[0]
    output = input_shape(node) and (*shape[:-1], width)
    return Outcome([output, (batch, cells), (batch, width)], _recurrent_macs(node, shape))


def _gru(node: Node) -> Outcome:
    shape, width = with_rank(input_shape(node), 3), with_rank(input_shape(node, 4), 2)[1]
    batch = shape[1] if node.get("time_major") else shape[0]
    return Outcome([(*shape[:2], width), (1, batch, width)], _recurrent_macs(node, shape))


def _batch_norm(node: Node) -> Outcome:
    shape, scale = input_shape(node), _weight(node)
    size = element_count(scale)
    return Outcome([shape], problem=channel_problem(shape[-1], size, scale) if shape and size != 1 else None)


RULES: Mapping[str, Rule] = {
    "convolution": _convolution,
    "pool": _pool,
    "dense": _dense,
    "transposing_matmul": _matmul,
    "lstm": _lstm,
    "gru": _gru,
    "batch_norm": _batch_norm,
}
TRAITS: Mapping[str, Callable[[Node], Traits]] = {
    "convolution": lambda node: Traits(_windows(node, list(_weight(node)[:-2])), _groups(node)),
    "pool": lambda node: pool_traits(input_shape(node), _pool_windows(node)),
}
