"""Sizes and indices that may be known only when the model runs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from netloupe.model import Dim, Fact, Shape
from netloupe.ops import Builder, Expand, OnnxOp, Op, Range, ShapeOf, Slot
from netloupe.ops.compose import cast, reshape, select, stack
from netloupe.ops.shapes import size_along

Size = Dim | Slot
"""A size. It is a slot, holding one integer, if it can't be expressed in the sizes of the model's inputs."""


def as_dims(sizes: Sequence[Size]) -> tuple[Dim, ...]:
    return tuple(None if isinstance(size, Slot) else size for size in sizes)


def any_computed(sizes: Sequence[Size]) -> bool:
    return any(isinstance(size, Slot) for size in sizes)


def as_scalar(graph: Builder, size: Size) -> Slot:
    return cast(graph, reshape(graph, size, ()), "int64") if isinstance(size, Slot) else graph.scalar(size, "int64")


def as_vector(graph: Builder, sizes: Sequence[Size]) -> Slot:
    if not any_computed(sizes):
        return graph.constant(as_dims(sizes), "int64")
    return stack(graph, [as_scalar(graph, size) for size in sizes], 0)


def length_of(graph: Builder, x: Slot, dim: int) -> Slot:
    """The length of an axis, as a scalar."""
    length = size_along(x.shape, dim)
    return select(graph, graph.add(ShapeOf(), x), 0, dim) if length is None else graph.scalar(length, "int64")


def count_up_to(graph: Builder, count: Size) -> Slot:
    """The vector 0, 1, …, `count` - 1."""
    return graph.add(Range(), *(as_scalar(graph, bound) for bound in (0, count, 1)))


def with_operands(graph: Builder, op: Op, x: Slot, *operands: Slot, since: int = 13, **attributes: Any) -> list[Slot]:
    """Add `op` as the ONNX operator of the same name, passing the sizes that are unknown in `op` as `operands`."""
    onnx_op = OnnxOp(type(op).__name__, tuple(op.infer(x.fact).outputs), tuple(attributes.items()), since)
    return list(graph.add_all(onnx_op, x, *operands))


def with_shape(x: Slot, shape: Shape) -> Slot:
    """`x`, with its unknown dimensions filled in from `shape`, which the operator guarantees."""
    if x.shape is None or None not in x.shape or len(x.shape) != len(shape):
        return x
    filled = tuple(promised if dim is None else dim for dim, promised in zip(x.shape, shape, strict=True))
    return replace(x, fact=Fact(filled, x.dtype, x.fact.axes))


def expand_like(graph: Builder, x: Slot, model: Slot) -> Slot:
    """`x`, broadcast to the shape of `model`, which may depend on the data."""
    shape = model.known_shape
    if None in shape:
        return with_shape(with_operands(graph, Expand(shape), x, graph.add(ShapeOf(), model))[0], shape)
    return x if x.shape == shape else with_shape(graph.add(Expand(shape), x), shape)


def stretched_by(graph: Builder, x: Slot, other: Slot) -> Slot:
    """`x`, broadcast against `other`. Its symbolic sizes are assumed not to be 1, and so keep their names."""
    own = ((1,) * other.rank + x.known_shape)[x.rank :]
    shape = tuple(dim if size == 1 else 1 for size, dim in zip(own, other.known_shape, strict=True))
    return x if other.rank <= x.rank and set(shape) <= {1} else graph.add(Expand(shape), x)
