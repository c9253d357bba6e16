"""Rewrites an Einsum of two operands as the dense layer or the matrix product that converters write for it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from netloupe import ops
from netloupe.analysis.diff.elements.moves import known_sizes
from netloupe.analysis.diff.graph.forms.adding import Facts, Operands, Results, apply, form, shape_of
from netloupe.analysis.diff.graph.vertices import Edge, Operand
from netloupe.analysis.diff.graph.writer import Writer

Labels = list[str]


@form(ops.Einsum)
def _einsum(out: Writer, op: ops.Einsum, operands: Operands, facts: Facts) -> Results:
    given, arrow, wanted = op.equation.replace(" ", "").partition("->")
    shapes = [known_sizes(shape_of(x)) or () for x in operands]
    if len(operands) != 2 or not arrow or not all(shapes) or facts[0].shape is None:
        return None
    terms = [_labels(term, len(shape)) for term, shape in zip(given.split(","), shapes, strict=True)]
    result = _labels(wanted, len(facts[0].shape))
    sizes = dict(zip(terms[0] + terms[1], shapes[0] + shapes[1], strict=True))
    shared = [label for label in terms[0] if label in terms[1]]
    summed = [label for label in shared if label not in result]
    own = [[label for label in result if label in term and label not in shared] for term in terms]
    # Diagonals, broadcasts, outer products and sums over one operand stay as they are.
    for term, shape, free in zip(terms, shapes, own, strict=True):
        if not summed or sorted(term) != sorted(shared + free) or tuple(map(sizes.get, term)) != shape:
            return None
    if len(set(result)) < len(result) or len(set(shared)) < len(shared):
        return None
    # The rows come from the computed operand, or else from the one whose axes come first in the result.
    left, right = sorted(
        (0, 1), key=lambda side: (not isinstance(operands[side], Edge), [*map(result.index, own[side]), len(result)])
    )
    batch = [[label] for label in result if label in shared]
    rows = [own[left]] if batch or not own[left] else [[label] for label in own[left]]
    a = _arranged(out, operands[left], terms[left], [*batch, *rows, summed], sizes)
    b = _arranged(out, operands[right], terms[right], [*batch, summed, own[right]], sizes)
    labels = [label for part in (*batch, *rows, own[right]) for label in part]
    product = _reshaped(out, apply(out, ops.MatMul(), a, b), [sizes[label] for label in labels])
    return [_arranged(out, product, labels, [[label] for label in result], sizes)]


def _labels(term: str, rank: int) -> Labels:
    """The label of each axis in an Einsum term. The axes of an ellipsis are numbered from its end."""
    before, dots, after = term.partition("...")
    return [*before, *(f".{n}" for n in range(rank - len(before + after) if dots else 0, 0, -1)), *after]


def _arranged(out: Writer, x: Operand, labels: Labels, axes: Sequence[Labels], sizes: Mapping[str, int]) -> Operand:
    order = tuple(labels.index(label) for axis in axes for label in axis)
    x = x if list(order) == sorted(order) else apply(out, ops.Transpose(order), x)
    return _reshaped(out, x, [math.prod(sizes[label] for label in axis) for axis in axes])


def _reshaped(out: Writer, x: Operand, shape: Sequence[int]) -> Operand:
    return x if shape_of(x) == tuple(shape) else apply(out, ops.Reshape(tuple(shape)), x)
