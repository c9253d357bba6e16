"""PyTorch's operators that join, cut, pad or repeat."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

from netloupe.dialects.aten.arithmetic import result_type
from netloupe.model import Details, Dim, Fact, format_shape
from netloupe.ops import (
    END,
    Builder,
    Concat,
    Expand,
    Flatten,
    Gather,
    Pad,
    ShapeError,
    Slice,
    Slot,
    Span,
    Split,
    Squeeze,
    Tile,
)
from netloupe.ops.compose import cast, positions, reshape
from netloupe.ops.dims import ceil_quotient, difference, product, quotient, total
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
    """An empty vector may be joined with anything."""
    return graph.add(Concat(dim), *promoted(graph, [part for part in parts if part.shape != (0,)] or parts))


def split(graph: Builder, x: Slot, size: Dim, dim: int, count: int) -> tuple[Slot, ...]:
    """Into `count` parts, of which the last takes the rest."""
    rest = difference(size_along(x.shape, dim), product((size, count - 1)))
    return graph.add_all(Split(dim, (*[size] * (count - 1), rest)), x)


def chunk(graph: Builder, x: Slot, chunks: int, dim: int, count: int) -> tuple[Slot, ...]:
    """A short axis gives fewer parts than `chunks`: `count` is how many there are."""
    return split(graph, x, ceil_quotient(size_along(x.shape, dim), chunks), dim, count)


def tensor_split_evenly(graph: Builder, x: Slot, sections: int, dim: int) -> tuple[Slot, ...]:
    """The first parts take what does not divide evenly."""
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


def narrow(graph: Builder, x: Slot, dim: int, start: Dim, length: Dim) -> Slot:
    if isinstance(start, int) and start < 0:
        start = total((size_along(x.shape, dim), start))
    return graph.add(Slice((Span(dim, start, total((start, length)), is_inside=True),)), x)


def flatten(graph: Builder, x: Slot, start_dim: int, end_dim: int) -> Slot:
    return reshape(graph, x, (1,)) if x.shape == () else graph.add(Flatten(start_dim, end_dim), x)


def unflatten(graph: Builder, x: Slot, dim: int, sizes: Sequence[Dim]) -> Slot:
    axis = axis_index(dim, x.rank)
    return reshape(graph, x, (*x.known_shape[:axis], *sizes, *x.known_shape[axis + 1 :]))


def squeeze(graph: Builder, x: Slot, dims: Sequence[int] | None) -> Slot:
    """An axis that is named but longer than 1 stays."""
    shape = x.known_shape
    named = axis_indices(dims, len(shape)) if dims is not None and shape else range(len(shape))
    if not all(isinstance(shape[axis], int) for axis in named):
        return graph.opaque("which axes it drops depends on a size that is free", [x], Fact(None, x.dtype))[0]
    return graph.add(Squeeze(tuple(axis for axis in named if shape[axis] == 1)), x)


def expand(graph: Builder, x: Slot, sizes: Sequence[Dim]) -> Slot:
    """-1 keeps an axis as it is."""
    return graph.add(Expand(tuple(1 if size == -1 else size for size in sizes)), x)


def tile(graph: Builder, x: Slot, repeats: Sequence[Dim]) -> Slot:
    """Also `repeat`. The shorter of the shape and the repeats gets leading ones."""
    spare = len(repeats) - x.rank
    x = reshape(graph, x, (*[1] * spare, *x.known_shape)) if spare > 0 else x
    return graph.add(Tile((*[1] * -spare, *repeats)), x)


def roll(graph: Builder, x: Slot, shifts: Sequence[Dim], dims: Sequence[int]) -> Slot:
    """Without `dims`, it rolls all elements as one row."""
    if not dims:
        return reshape(graph, roll(graph, flatten(graph, x, 0, -1), shifts, [0]), x.known_shape)
    if len(shifts) != len(dims):
        details: Details = {"value": len(shifts), "expected": len(dims)}
        raise ShapeError(f"has {len(shifts)} shifts for {len(dims)} axes", "invalid-attribute", details=details)
    for shift, dim in zip(shifts, dims, strict=True):
        length = size_along(x.shape, dim)
        if not isinstance(length, int) or not isinstance(shift, int):
            sources = graph.binary("sub", positions(graph, length), graph.scalar(shift, "int64"))
            x = graph.add(Gather(dim), x, graph.binary("mod", sources, graph.scalar(length, "int64")))
        elif length and (moved := shift % length):
            x = graph.add(Concat(dim), *graph.add_all(Split(dim, (length - moved, moved)), x)[::-1])
    return x


def pad(graph: Builder, x: Slot, amounts: Sequence[Dim], mode: PadMode = "constant", value: float = 0.0) -> Slot:
    """`amounts` come in pairs, before and after, from the last axis backwards."""
    if len(amounts) % 2 or len(amounts) > 2 * x.rank:
        details: Details = {"value": len(amounts), "shape": x.shape}
        message = f"can't pad {format_shape(x.shape)} by {len(amounts)} amounts"
        raise ShapeError(message, "invalid-attribute", details=details)
    if mode != "constant" and any(isinstance(amount, int) and amount < 0 for amount in amounts):
        graph.inexact("it both cuts its input and pads with its elements")
    pairs = list(zip(amounts[::2], amounts[1::2], strict=True))[::-1]
    return graph.add(Pad((*[(0, 0)] * (x.rank - len(pairs)), *pairs), mode, value), x)
