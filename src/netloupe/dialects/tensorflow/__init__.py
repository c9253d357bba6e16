"""TensorFlow's operators that TFLite, DLC, BigDL and Acuity have taken over."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from netloupe.model import Details, Dim, Fact, Shape, format_shape
from netloupe.ops import (
    END,
    LRN,
    Builder,
    Pad,
    Reshape,
    Resize,
    ShapeError,
    Slice,
    Slot,
    Span,
    Squeeze,
    Transpose,
    Unsqueeze,
)
from netloupe.ops.dims import per_block, product, total
from netloupe.ops.images import Coordinates


def sliced_axes(shape: Shape, count: int, ellipsis_mask: int, new_axis_mask: int) -> dict[int, int]:
    """For each of a strided slice's `count` ranges that cuts an axis, that axis."""
    cutting = [i for i in range(count) if not (new_axis_mask | ellipsis_mask) >> i & 1]
    if len(cutting) > len(shape):
        details: Details = {"value": len(cutting), "shape": shape}
        raise ShapeError(f"slices {len(cutting)} axes of {format_shape(shape)}", details=details)
    if (ellipsis_mask % 2**count).bit_count() > 1:
        raise ShapeError("a slice can have only one ellipsis", "invalid-attribute")
    spare = len(shape) - len(cutting)
    return {i: axis + spare * bool(ellipsis_mask % 2**i) for axis, i in enumerate(cutting)}


def strided_slice(
    graph: Builder,
    x: Slot,
    ranges: Sequence[tuple[Dim, Dim, int]],
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_mask: int = 0,
) -> Slot:
    """Each range is (begin, end, step), and bit i of a mask belongs to range i."""
    if x.shape is None:
        return graph.unknown(x)
    consumed = len(sliced_axes(x.shape, len(ranges), ellipsis_mask, new_axis_mask))
    spans, dropped, added = list[Span](), list[int](), list[int]()
    axis = 0
    for i, (begin, end, step) in enumerate(ranges):
        if ellipsis_mask >> i & 1:
            axis += x.rank - consumed
        elif new_axis_mask >> i & 1:
            added.append(axis - len(dropped) + len(added))
        else:
            if begin_mask >> i & 1:
                begin = 0 if step > 0 else -1
            if shrink_mask >> i & 1:
                spans.append(Span(axis, begin, END if begin == -1 else total((begin, 1)), is_inside=True))
                dropped.append(axis)
            else:
                spans.append(
                    _span(axis, x.shape[axis], begin, END * (1 if step > 0 else -1) if end_mask >> i & 1 else end, step)
                )
            axis += 1
    if spans := [span for span in spans if span != Span(span.axis)]:
        x = graph.add(Slice(tuple(spans)), x)
    x = graph.add(Squeeze(tuple(dropped)), x) if dropped else x
    return graph.add(Unsqueeze(tuple(added)), x) if added else x


def _span(axis: int, size: Dim, begin: Dim, end: Dim, step: int) -> Span:
    """Unlike ONNX's, a backward slice from before the first element is empty."""
    is_empty = step < 0 and isinstance(begin, int) and isinstance(size, int) and begin < -size
    return Span(axis, 0, 0) if is_empty else Span(axis, begin, end, step)


def _check_block(x: Slot, block: Sequence[int], amounts: Sequence[tuple[Dim, Dim]]) -> None:
    if len(block) != len(amounts) or len(block) >= x.rank or min(block, default=1) < 1:
        details: Details = {"value": block[:8], "shape": x.shape}
        message = f"a block of {list(block[:8])} does not fit {format_shape(x.shape)}"
        raise ShapeError(message, "invalid-attribute", details=details)


def space_to_batch(graph: Builder, x: Slot, block: Sequence[int], padding: Sequence[tuple[Dim, Dim]]) -> Slot:
    """`block` and `padding` are for the axes after the batch."""
    _check_block(x, block, padding)
    count, axes = len(block), x.fact.axes
    if any(amounts != (0, 0) for amounts in padding):
        x = graph.add(Pad(((0, 0), *padding, *[(0, 0)] * (x.rank - 1 - count))), x)
    batch, rest = x.known_shape[0], x.known_shape[1 + count :]
    sizes = [per_block(size, step, "a padded axis") for size, step in zip(x.known_shape[1:], block, strict=False)]
    x = graph.add(Reshape((batch, *(dim for pair in zip(sizes, block, strict=True) for dim in pair), *rest)), x)
    order = (*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), *range(2 * count + 1, x.rank))
    return graph.named(
        graph.add(Reshape((product((batch, *block)), *sizes, *rest)), graph.add(Transpose(order), x)), axes
    )


def batch_to_space(graph: Builder, x: Slot, block: Sequence[int], crops: Sequence[tuple[Dim, Dim]]) -> Slot:
    """`block` and `crops` are for the axes after the batch."""
    _check_block(x, block, crops)
    count, axes = len(block), x.fact.axes
    batch, sizes, rest = x.known_shape[0], x.known_shape[1 : 1 + count], x.known_shape[1 + count :]
    for step in block:
        batch = per_block(batch, step, "a batch")
    x = graph.add(Reshape((*block, batch, *sizes, *rest)), x)
    order = (count, *(axis for i in range(count) for axis in (count + 1 + i, i)), *range(2 * count + 1, x.rank))
    x = graph.add(
        Reshape((batch, *map(product, zip(sizes, block, strict=True)), *rest)), graph.add(Transpose(order), x)
    )
    if any(amounts != (0, 0) for amounts in crops):
        cuts = [(product((before, -1)), product((after, -1))) for before, after in crops]
        x = graph.add(Pad(((0, 0), *cuts, *[(0, 0)] * len(rest))), x)
    return graph.named(x, axes)


def resize_op(mode: Literal["nearest", "linear", "cubic"], align_corners: bool, half_pixel_centers: bool) -> Resize:
    """All of the operation but its axes and sizes. TensorFlow refuses both flags together."""
    coordinates: Coordinates = (
        "align_corners" if align_corners else "half_pixel" if half_pixel_centers else "asymmetric"
    )
    rounds = mode == "nearest" and coordinates != "asymmetric"
    return Resize(mode, (), coordinates=coordinates, nearest_rounding="round_prefer_ceil" if rounds else "floor")


def lrn_op(radius: int, alpha: float, beta: float, bias: float) -> LRN:
    """TensorFlow's alpha is a factor on the sum of the squares, not on their mean."""
    size = 2 * radius + 1
    return LRN((-1,), size, alpha * size, beta, bias)


def rank_of(graph: Builder, x: Slot) -> Slot:
    if x.shape is None:
        return graph.opaque("the shape of its input is not known", [x], Fact((), "int32"))[0]
    return graph.scalar(x.rank, "int32")
