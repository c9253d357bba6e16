"""TensorFlow's strided slice, whose bit masks encode Python's indexing syntax."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.model import Details, Dim, Shape, format_shape
from netloupe.ops import END, Builder, ShapeError, Slice, Slot, Span, Squeeze, Unsqueeze
from netloupe.ops.dims import total


def sliced_axes(shape: Shape, count: int, ellipsis_mask: int, new_axis_mask: int) -> dict[int, int]:
    """Map each of a strided slice's `count` ranges to the axis that it slices, if it slices one."""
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
    """A strided slice. Each range is (begin, end, step), and bit i of each mask applies to range i."""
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
    """A range as a `Span`. Unlike in ONNX, a backward slice from before the first element is empty."""
    is_empty = step < 0 and isinstance(begin, int) and isinstance(size, int) and begin < -size
    return Span(axis, 0, 0) if is_empty else Span(axis, begin, end, step)
