"""Arithmetic on dimensions that may be symbols or unknown."""

from __future__ import annotations

from collections.abc import Iterable

from netloupe.model import Dim, Node, Shape, format_shape
from netloupe.rules.protocol import ShapeError


def input_shape(node: Node, index: int = 0) -> Shape | None:
    """The shape of an input that the layer can't do without."""
    if index >= len(node.inputs):
        raise ShapeError(f"needs at least {index + 1} input(s), but has {len(node.inputs)}", "port-count")
    return node.inputs[index].current_shape


def input_shapes(node: Node) -> list[Shape | None]:
    """The shapes of all inputs that are there; at least one."""
    input_shape(node)
    return [value.current_shape for value in node.inputs if not value.absent]


def with_rank(shape: Shape | None, rank: int) -> Shape:
    """The shape of an input that must have this rank."""
    if shape is None:
        return (None,) * rank
    if len(shape) != rank:
        raise ShapeError(f"needs an input with {rank} axes, but gets {format_shape(shape)}")
    return shape


def axis_index(axis: int, rank: int) -> int:
    """An axis counted from the front; a negative one counts from the end."""
    if not -rank <= axis < rank:
        raise ShapeError(f"axis {axis} is outside an input with {rank} axes")
    return axis % rank


def replace_dim(shape: Shape, axis: int, dim: Dim) -> Shape:
    axis = axis_index(axis, len(shape))
    return (*shape[:axis], dim, *shape[axis + 1 :])


def product(dims: Iterable[Dim]) -> Dim:
    """A lone symbol survives multiplication by one."""
    result: Dim = 1
    for dim in dims:
        if isinstance(result, int) and isinstance(dim, int):
            result *= dim
        elif dim != 1:
            result = dim if result == 1 else None
    return result


def total(dims: Iterable[Dim]) -> Dim:
    result: Dim = 0
    for dim in dims:
        if isinstance(result, int) and isinstance(dim, int):
            result += dim
        elif dim != 0:
            result = dim if result == 0 else None
    return result


def quotient(dim: Dim, divisor: int) -> Dim:
    """Rounded down."""
    if divisor <= 0:
        raise ShapeError(f"can't divide an axis by {divisor}", "invalid-attribute")
    if isinstance(dim, int):
        return dim // divisor
    return dim if divisor == 1 else None


def per_group(channels: Dim, groups: int, what: str = "input channels") -> Dim:
    if groups <= 0 or (isinstance(channels, int) and channels % groups):
        raise ShapeError(f"{groups} groups do not divide {channels or 'its'} {what}", "group-mismatch")
    return quotient(channels, groups)
