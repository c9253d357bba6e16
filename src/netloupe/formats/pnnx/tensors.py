"""Shapes of PyTorch's operators that rearrange, cut or reduce one tensor."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

from netloupe.formats.pnnx.arguments import number, numbers
from netloupe.model import Node, Shape
from netloupe.rules import Outcome, Rule, UnknownShapeError, movement
from netloupe.rules.dims import axis_index, input_shape, per_group, product, quotient, replace_dim
from netloupe.rules.reshape import flatten, permute, reshape, squeeze, unsqueeze

Change = Callable[[Node, Shape], Shape | None]


def _rule(change: Change) -> Rule:
    """Every output gets the changed shape of the first input. Any further input is an argument, and unknown."""

    def apply(node: Node) -> Outcome:
        shape = input_shape(node)
        if len(node.inputs) > 1:
            raise UnknownShapeError("its size is not fixed until the model runs")
        return Outcome([None if shape is None else change(node, shape)] * len(node.outputs))

    return apply


def _axis(node: Node, shape: Shape, name: str = "dim", fallback: int = 0) -> int:
    return axis_index(number(node, name, fallback), len(shape))


def _transpose(node: Node, shape: Shape) -> Shape:
    order = list(range(len(shape)))
    first, second = _axis(node, shape, "dim0"), _axis(node, shape, "dim1", -1)
    order[first], order[second] = order[second], order[first]
    return permute(shape, order)


def _squeeze(node: Node, shape: Shape) -> Shape | None:
    if node.get("dim") is None:
        return squeeze(shape, None)
    named = [axis_index(axis, len(shape)) for axis in numbers(node, "dim")]
    if not all(isinstance(shape[axis], int) for axis in named):
        return None
    return squeeze(shape, [axis for axis in named if shape[axis] == 1])


def _unsqueeze(node: Node, shape: Shape) -> Shape | None:
    return unsqueeze(shape, numbers(node, "dim"))


def _slice(node: Node, shape: Shape) -> Shape:
    plural = "s" if "dims" in node.attributes else ""
    axes, starts, ends, steps = (numbers(node, name + plural) for name in ("dim", "start", "end", "step"))
    sizes, selected = list(shape), set()
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        if step:
            sizes[axis] = movement.slice_length(shape[axis_index(axis, len(shape))], start, end, step)
        else:
            selected.add(axis_index(axis, len(shape)))
    return tuple(size for axis, size in enumerate(sizes) if axis not in selected)


def _reduce(node: Node, shape: Shape) -> Shape | None:
    return movement.reduce(shape, None if node.get("dim") is None else numbers(node, "dim"), bool(node.get("keepdim")))


def _pad(node: Node, shape: Shape) -> Shape:
    amounts = numbers(node, "pad" if "pad" in node.attributes else "padding")
    pairs = list(zip(amounts[::2], amounts[1::2], strict=True))
    return movement.pad(shape, [(0, 0)] * (len(shape) - len(pairs)) + pairs[::-1])


def _resize(node: Node, shape: Shape) -> Shape:
    sizes = shape[2:]
    if node.get("size") is not None:
        return (*shape[:2], *numbers(node, "size", len(sizes)))
    scale = node.get("scale_factor")
    if scale is None:
        raise UnknownShapeError("its size is not fixed until the model runs")
    scales = (
        scale
        if isinstance(scale, list) and len(scale) > 1
        else (scale if isinstance(scale, list) else [scale]) * len(sizes)
    )
    pairs = zip(sizes, scales, strict=True)
    return (*shape[:2], *(math.floor(size * float(by)) if isinstance(size, int) else None for size, by in pairs))


def _pixel_shuffle(node: Node, shape: Shape) -> Shape:
    factor = number(node, "upscale_factor")
    return (*shape[:-3], per_group(shape[-3], factor**2), *(product((size, factor)) for size in shape[-2:]))


def _pixel_unshuffle(node: Node, shape: Shape) -> Shape:
    factor = number(node, "downscale_factor")
    return (*shape[:-3], product((shape[-3], factor**2)), *(quotient(size, factor) for size in shape[-2:]))


def _glu(node: Node, shape: Shape) -> Shape:
    axis = _axis(node, shape, fallback=-1)
    return replace_dim(shape, axis, quotient(shape[axis], 2))


def _parts(node: Node, sizes: Sequence[int | None]) -> Outcome:
    """With one size, all parts have it but the last, which takes the rest."""
    shape = input_shape(node)
    if shape is None:
        return Outcome([None] * len(node.outputs))
    axis = _axis(node, shape)
    if len(sizes) == 1:
        length, others = shape[axis], len(node.outputs) - 1
        rest = length - sizes[0] * others if isinstance(length, int) and sizes[0] is not None else None
        sizes = [sizes[0]] * others + [rest]
    return Outcome([replace_dim(shape, axis, size) for size in sizes])


def _chunk(node: Node) -> Outcome:
    shape = input_shape(node)
    length = shape[_axis(node, shape)] if shape else None
    return _parts(node, [-(-length // number(node, "chunks")) if isinstance(length, int) else None])


def _tensor_split(node: Node) -> Outcome:
    shape = input_shape(node)
    if shape is None:
        return Outcome([None] * len(node.outputs))
    axis = _axis(node, shape)
    if "indices" in node.attributes:
        ranges = pairwise([0, *numbers(node, "indices"), None])
        sizes = [movement.slice_length(shape[axis], start, end) for start, end in ranges]
    else:  # the first parts take what does not divide evenly
        sizes = [movement.slice_length(shape[axis], part, None, len(node.outputs)) for part in range(len(node.outputs))]
    return Outcome([replace_dim(shape, axis, size) for size in sizes])


_CHANGES: dict[str, Change] = {
    "reshape": lambda node, shape: reshape(shape, numbers(node, "shape")),
    "flatten": lambda node, shape: flatten(shape or (1,), number(node, "start_dim", 0), number(node, "end_dim", -1)),
    "permute": lambda node, shape: permute(shape, numbers(node, "dims")),
    "repeat": lambda node, shape: movement.tile(
        shape, numbers(node, "sizes" if "sizes" in node.attributes else "dims")
    ),
    "select": lambda node, shape: movement.reduce(shape, [number(node, "dim", 0)], keep_dims=False),
    "transpose": _transpose,
    "squeeze": _squeeze,
    "unsqueeze": _unsqueeze,
    "slice": _slice,
    "reduce": _reduce,
    "pad": _pad,
    "resize": _resize,
    "pixel_shuffle": _pixel_shuffle,
    "pixel_unshuffle": _pixel_unshuffle,
    "glu": _glu,
}

RULES: dict[str, Rule] = {
    **{name: _rule(change) for name, change in _CHANGES.items()},
    "split": lambda node: _parts(node, numbers(node, "split_size_or_sections")),
    "chunk": _chunk,
    "tensor_split": _tensor_split,
}
