"""Arithmetic on dimensions, each a number, an expression in symbols, or `None` for unknown."""

from __future__ import annotations

from collections.abc import Iterable

from netloupe.model import Details, Dim
from netloupe.ops import expressions
from netloupe.ops.errors import ShapeError
from netloupe.ops.expressions import Polynomial


def _polynomial(dim: Dim) -> Polynomial | None:
    return None if dim is None else expressions.parse(dim) if isinstance(dim, str) else expressions.constant(dim)


def total(dims: Iterable[Dim]) -> Dim:
    number, symbolic = 0, []
    for dim in dims:
        if isinstance(dim, int):
            number += dim
        else:
            symbolic.append(dim)
    if not symbolic or (len(symbolic) == 1 and not number):
        return symbolic[0] if symbolic else number
    parts = [part for part in map(_polynomial, symbolic) if part is not None]
    if len(parts) < len(symbolic):
        return None
    return expressions.spell(expressions.add([*parts, expressions.constant(number)]))


def product(dims: Iterable[Dim]) -> Dim:
    number, symbolic = 1, []
    for dim in dims:
        if isinstance(dim, int):
            number *= dim
        else:
            symbolic.append(dim)
    if not symbolic or not number:
        return number
    if len(symbolic) == 1 and number == 1:
        return symbolic[0]
    result = expressions.constant(number)
    for factor in map(_polynomial, symbolic):
        if factor is None or not expressions.is_small(result):
            return None
        result = expressions.multiply(result, factor)
    return expressions.spell(result)


def difference(left: Dim, right: Dim) -> Dim:
    return total((left, product((right, -1))))


def quotient(dim: Dim, divisor: int) -> Dim:
    """`dim` divided by `divisor`, rounded down."""
    if divisor <= 0:
        raise ShapeError(f"can't divide an axis by {divisor}", "invalid-attribute", details={"value": divisor})
    if isinstance(dim, int):
        return dim // divisor
    if divisor == 1:
        return dim
    dividend = _polynomial(dim)
    return None if dividend is None else expressions.spell(expressions.floor_divide(dividend, divisor))


def ceil_quotient(dim: Dim, divisor: int) -> Dim:
    return quotient(total((dim, divisor - 1)), divisor)


def exact_quotient(dividend: Dim, divisor: Dim) -> Dim:
    """The quotient, if it is an integer for all values of the symbols; otherwise `None`."""
    if divisor == 1:
        return dividend
    above, below = _polynomial(dividend), _polynomial(divisor)
    result = None if above is None or below is None else expressions.exact_divide(above, below)
    return None if result is None else expressions.spell(result)


def per_group(channels: Dim, groups: int, what: str = "input channels") -> Dim:
    if groups <= 0 or (isinstance(channels, int) and channels % groups):
        details: Details = {"value": groups, "size": channels}
        raise ShapeError(f"{groups} groups do not divide {channels or 'its'} {what}", "group-mismatch", details=details)
    return quotient(channels, groups)


def per_block(size: Dim, block: int, what: str) -> Dim:
    if isinstance(size, int) and size % block:
        details: Details = {"value": block, "size": size}
        raise ShapeError(f"its block of {block} does not divide {what} of {size}", details=details)
    return quotient(size, block)


def differs(left: Dim, right: Dim) -> bool:
    """Whether both dimensions are numbers, and are not equal."""
    return isinstance(left, int) and isinstance(right, int) and left != right


def equals(left: Dim, right: Dim) -> bool:
    """Whether two dimensions are certainly equal, however their expressions are written."""
    if left == right:
        return left is not None
    return isinstance(left, str) and isinstance(right, str) and difference(left, right) == 0


def is_at_most(left: Dim, right: Dim) -> bool:
    """Whether `left <= right` for all values of the symbols."""
    room = _polynomial(difference(right, left))
    return room is not None and expressions.is_never_negative(room)
