"""PyTorch's operators that concatenate, split, pad or repeat."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

from netloupe.dialects.aten.arithmetic import as_tensor, result_type
from netloupe.dialects.aten.sizes import (
    Size,
    any_computed,
    as_dims,
    as_scalar,
    as_vector,
    count_up_to,
    with_operands,
    with_shape,
)
from netloupe.model import Details, Dim, Fact, format_shape
from netloupe.ops import (
    END,
    Builder,
    Concat,
    Expand,
    Flatten,
    Gather,
    Pad,
    Reshape,
    ShapeError,
    Slice,
    Slot,
    Span,
    Split,
    Squeeze,
    Tile,
    Transpose,
    Unary,
    Unsqueeze,
)
from netloupe.ops.compose import cast, positions, reshape
from netloupe.ops.dims import ceil_quotient, difference, is_at_most, product, quotient, total
from netloupe.ops.shapes import axis_index, axis_indices, size_along

PadMode = Literal["constant", "reflect", "edge", "wrap"]
PAD_MODES: dict[str, PadMode] = {
    "constant": "constant",
    "zeros": "constant",
    "reflect": "reflect",
    "replicate": "edge",
    "circular": "wrap",
}


def promoted(graph: Builder, parts: Sequence[Slot]) -> list[Slot]:
    dtype = result_type(*parts)
    return [cast(graph, part, dtype) for part in parts]


def cat(graph: Builder, parts: Sequence[Slot], dim: int) -> Slot:
    """`torch.cat`, which accepts an empty vector beside tensors of any shape."""
    return graph.add(Concat(dim), *promoted(graph, [part for part in parts if part.shape != (0,)] or parts))


def split(graph: Builder, x: Slot, size: Dim, dim: int, count: int) -> tuple[Slot, ...]:
    """Split into `count` parts of `size`, except that the last part takes the remainder."""
    rest = difference(size_along(x.shape, dim), product((size, count - 1)))
    if isinstance(rest, int) and isinstance(size, int) and (rest > size or (rest == 0 < size and count > 1)):
        details: Details = {"axis": dim, "shape": x.shape, "count": count, "value": size}
        raise ShapeError(
            f"can't cut axis {dim} of {format_shape(x.shape)} into {count} parts of {size}", details=details
        )
    return graph.add_all(Split(dim, (*[size] * (count - 1), rest)), x)


def split_with_sizes(graph: Builder, x: Slot, sizes: Sequence[Size], dim: int) -> Sequence[Slot]:
    op = Split(dim, as_dims(sizes))
    return (
        with_operands(graph, op, x, as_vector(graph, sizes), axis=dim) if any_computed(sizes) else graph.add_all(op, x)
    )


def chunk(graph: Builder, x: Slot, chunks: int, dim: int, count: int) -> tuple[Slot, ...]:
    """`torch.chunk`. `count` is the actual number of parts, which is less than `chunks` for a short axis."""
    return split(graph, x, ceil_quotient(size_along(x.shape, dim), chunks), dim, count)


def tensor_split_evenly(graph: Builder, x: Slot, sections: int, dim: int) -> tuple[Slot, ...]:
    """`tensor_split` into a number of sections. The first parts each take one element of the remainder."""
    length = size_along(x.shape, dim)
    sizes = tuple(quotient(total((length, sections - 1 - part)), sections) for part in range(sections))
    return graph.add_all(Split(dim, sizes), x)


def tensor_split(graph: Builder, x: Slot, indices: Sequence[Dim], dim: int) -> Sequence[Slot]:
    spans = [Span(dim, start, end) for start, end in pairwise([0, *indices, END])]
    length = size_along(x.shape, dim)
    sizes = tuple(span.length(length) for span in spans)
    if isinstance(length, int) and total(sizes) == length:
        return graph.add_all(Split(dim, sizes), x)
    return [graph.add(Slice((span,)), x) for span in spans]


def narrow(graph: Builder, x: Slot, dim: int, start: Size, length: Size) -> Slot:
    if isinstance(start, int) and start < 0:
        start = total((size_along(x.shape, dim), start))
    elif isinstance(start, str) and not is_at_most(0, start):  # it may count from the end
        start = as_scalar(graph, start)
    if isinstance(start, Slot) or isinstance(length, Slot):
        return graph.add(Gather(dim), x, graph.binary("add", count_up_to(graph, length), as_scalar(graph, start)))
    return graph.add(Slice((Span(dim, start, total((start, length)), is_inside=True),)), x)


def view(graph: Builder, x: Slot, sizes: Sequence[Size]) -> Slot:
    """`view` and `reshape`."""
    op = Reshape(as_dims(sizes))
    if any_computed(sizes):
        return with_operands(graph, op, x, as_vector(graph, sizes), since=14, allowzero=1)[0]
    return graph.add(op, x)


def move_axes(graph: Builder, x: Slot, sources: Sequence[int], destinations: Sequence[int]) -> Slot:
    """`movedim`. The other axes keep their order."""
    rank = max(x.rank, 1)
    if (
        not len(sources)
        == len(destinations)
        == len(axis_indices(sources, rank))
        == len(axis_indices(destinations, rank))
    ):
        raise ShapeError(f"can't move axes {list(sources[:8])} to {list(destinations[:8])}", "invalid-attribute")
    moved = {destination % rank: source % rank for source, destination in zip(sources, destinations, strict=True)}
    others = (axis for axis in range(rank) if axis not in moved.values())
    order = [moved[axis] if axis in moved else next(others) for axis in range(rank)]
    return x if order == sorted(order) else graph.add(Transpose(tuple(order)), x)


def flatten(graph: Builder, x: Slot, start_dim: int, end_dim: int) -> Slot:
    return reshape(graph, x, (1,)) if x.shape == () else graph.add(Flatten(start_dim, end_dim), x)


def unflatten(graph: Builder, x: Slot, dim: int, sizes: Sequence[Size]) -> Slot:
    axis = axis_index(dim, x.rank)
    return view(graph, x, (*x.known_shape[:axis], *sizes, *x.known_shape[axis + 1 :]))


def squeeze(graph: Builder, x: Slot, dims: Sequence[int] | None) -> Slot:
    """`squeeze`. An axis that is named but is longer than 1 is kept."""
    shape = x.known_shape
    named = axis_indices(dims, len(shape)) if dims is not None and shape else range(len(shape))
    if not all(isinstance(shape[axis], int) for axis in named):
        return graph.opaque("which axes it drops depends on a size that is free", [x], Fact(None, x.dtype))[0]
    return graph.add(Squeeze(tuple(axis for axis in named if shape[axis] == 1)), x)


def with_rank_at_least(graph: Builder, x: Slot, rank: int) -> Slot:
    return graph.add(Unsqueeze(tuple(range(rank - x.rank))), x) if x.rank < rank else x


def expand(graph: Builder, x: Slot, sizes: Sequence[Size]) -> Slot:
    """`expand`. A size of -1 keeps an axis as it is."""
    dims = as_dims(sizes)
    op = Expand(tuple(1 if dim == -1 else dim for dim in dims))
    if any_computed(sizes):
        expanded = with_operands(graph, op, x, graph.add(Unary("abs"), as_vector(graph, sizes)))[0]
    else:
        expanded = graph.add(op, x)
    return with_shape(expanded, tuple(None if dim == -1 else dim for dim in dims))


def tile(graph: Builder, x: Slot, repeats: Sequence[Size]) -> Slot:
    """`tile` and `repeat`. The shorter of the shape and `repeats` is padded with leading ones."""
    spare = len(repeats) - x.rank
    x = reshape(graph, x, (*[1] * spare, *x.known_shape)) if spare > 0 else x
    repeats = [*[1] * -spare, *repeats]
    op = Tile(as_dims(repeats))
    return with_operands(graph, op, x, as_vector(graph, repeats))[0] if any_computed(repeats) else graph.add(op, x)


def repeat_each(graph: Builder, x: Slot, count: Size, dim: int) -> Slot:
    """`repeat_interleave`, with one count for all elements."""
    axis = axis_index(dim, x.rank)
    sizes = [count if each == axis + 1 else -1 for each in range(x.rank + 1)]
    return graph.add(Flatten(axis, axis + 1), expand(graph, graph.add(Unsqueeze((axis + 1,)), x), sizes))


def roll(graph: Builder, x: Slot, shifts: Sequence[Size], dims: Sequence[int]) -> Slot:
    """`roll`. Without `dims`, it rolls the flattened tensor."""
    if not dims:
        return reshape(graph, roll(graph, flatten(graph, x, 0, -1), shifts, [0]), x.known_shape)
    if len(shifts) != len(dims):
        details: Details = {"value": len(shifts), "expected": len(dims)}
        raise ShapeError(f"has {len(shifts)} shifts for {len(dims)} axes", "invalid-attribute", details=details)
    for shift, dim in zip(shifts, dims, strict=True):
        length = size_along(x.shape, dim)
        if not isinstance(length, int) or not isinstance(shift, int):
            sources = graph.binary("sub", positions(graph, length), as_scalar(graph, shift))
            x = graph.add(Gather(dim), x, graph.binary("mod", sources, graph.scalar(length, "int64")))
        elif length and (moved := shift % length):
            x = graph.add(Concat(dim), *graph.add_all(Split(dim, (length - moved, moved)), x)[::-1])
    return x


def pad(graph: Builder, x: Slot, amounts: Sequence[Size], mode: PadMode = "constant", value: float = 0.0) -> Slot:
    """`F.pad`. `amounts` come in pairs, before and after, from the last axis backwards."""
    if len(amounts) % 2 or len(amounts) > 2 * x.rank:
        details: Details = {"value": len(amounts), "shape": x.shape}
        message = f"can't pad {format_shape(x.shape)} by {len(amounts)} amounts"
        raise ShapeError(message, "invalid-attribute", details=details)
    if mode != "constant" and any(isinstance(amount, int) and amount < 0 for amount in amounts):
        graph.inexact("it both cuts its input and pads with its elements")
    pairs = list(zip(amounts[::2], amounts[1::2], strict=True))[::-1]
    before, after = ([*[0] * (x.rank - len(pairs)), *(pair[side] for pair in pairs)] for side in (0, 1))
    op = Pad(tuple(zip(as_dims(before), as_dims(after), strict=True)), mode, value)
    if not any_computed(amounts):
        return graph.add(op, x)
    operands = as_vector(graph, before + after), as_tensor(graph, value, x.dtype)
    return with_operands(graph, op, x, *operands, since=19 if mode == "wrap" else 13, mode=mode)[0]
