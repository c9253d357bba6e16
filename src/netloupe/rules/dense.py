"""Matrix products."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.model import Dim, Shape, format_shape
from netloupe.model.shape import conflicts, element_count
from netloupe.rules.elementwise import broadcast
from netloupe.rules.protocol import ShapeError


def matmul(
    left: Shape | None, right: Shape | None, transpose_left: bool = False, transpose_right: bool = False
) -> tuple[Shape | None, int | None]:
    """The shape and the MACs of a product by NumPy's rule."""
    if left is None or right is None:
        return None, None
    if not left or not right:
        raise ShapeError("can't take the matrix product of a scalar")
    a = (*left[:-2], left[-1], left[-2]) if transpose_left and len(left) > 1 else left
    b = (*right[:-2], right[-1], right[-2]) if transpose_right and len(right) > 1 else right
    inner_a, inner_b = a[-1], b[-2] if len(b) > 1 else b[0]
    if conflicts((inner_a,), (inner_b,)):
        raise ShapeError(f"can't multiply {format_shape(a)} by {format_shape(b)}: {inner_a} is not {inner_b}")
    shape = (*(broadcast([a[:-2], b[:-2]]) or ()), *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))
    return shape, element_count((*shape, inner_a if isinstance(inner_a, int) else inner_b))


def einsum(equation: str, shapes: Sequence[Shape | None]) -> tuple[Shape | None, int | None]:
    """The shape and the MACs of a product in Einstein's notation. MACs are unknown beyond two operands."""
    terms, arrow, result = equation.replace(" ", "").replace("...", ".").partition("->")
    if terms.count(",") + 1 != len(shapes):
        raise ShapeError(f"the equation {equation} does not fit {len(shapes)} inputs", "port-count")
    sizes: dict[str, Shape] = {}
    for term, shape in zip(terms.split(","), shapes, strict=True):
        if shape is None:
            return None, None
        spare = len(shape) - len(term.replace(".", ""))
        if spare < 0 or (spare and "." not in term):
            raise ShapeError(f"the term {term} does not fit {format_shape(shape)}")
        position = 0
        for letter in term:
            width = spare if letter == "." else 1
            sizes[letter] = broadcast([sizes.get(letter, ()), shape[position : position + width]]) or ()
            position += width
    if not arrow:
        result = "".join(sorted(letter for letter in sizes if letter == "." or terms.count(letter) == 1))
    if not set(result) <= {*sizes, "."}:
        raise ShapeError(f"the equation {equation} has an output axis that no input has", "invalid-attribute")
    every: list[Dim] = [dim for dims in sizes.values() for dim in dims]
    macs = {1: 0, 2: element_count(every)}.get(len(shapes))
    return tuple(dim for letter in result for dim in sizes.get(letter, ())), macs
