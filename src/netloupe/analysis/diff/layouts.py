"""Telling the permutes and reshapes that only suit a format's layout from those that the network needs."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from netloupe.analysis.operations import Operations
from netloupe.catalog import kinds
from netloupe.model import Node
from netloupe.ops import Identity, Transpose

_IMAGE_ORDERS = {(0, 2, 3, 1), (0, 3, 1, 2), (1, 2, 0), (2, 0, 1), (0, 2, 3, 4, 1), (0, 4, 1, 2, 3)}
# These also transpose matrices, so they count only beside a window.
_SEQUENCE_ORDERS = {(0, 2, 1), (1, 0)}
_WINDOWS = kinds.POOLS | {"convolution", "deconvolution"}
_TRANSPARENT = kinds.RESHAPES | kinds.ACTIVATIONS | kinds.CHANNEL_AFFINE | kinds.PASS_THROUGH | {"pad"}
_FURTHEST = 4


def only_lays_out(node: Node) -> bool:
    if node.kind != "permute":
        return node.kind in ("squeeze", "unsqueeze") or _only_flattens_for_dense(node) or _keeps_all_but_ones(node)
    operations = Operations(node)
    transpose = operations.first(Transpose)
    if transpose is None:
        return not operations.inexact and all(isinstance(step.op, Identity) for step in operations.steps)
    order = tuple(axis % len(transpose.order) for axis in transpose.order)
    if order in _SEQUENCE_ORDERS and (_reaches_a_window(node, _sources) or _reaches_a_window(node, _readers)):
        return True
    shape = node.inputs[0].shape or ()
    moved = [axis for axis in order if axis in range(len(shape)) and shape[axis] != 1]
    return order in _IMAGE_ORDERS or (0 < len(order) == len(shape) and moved == sorted(moved))


def _sources(node: Node) -> list[Node]:
    return [value.producer for value in node.inputs[:1] if value.producer]


def _readers(node: Node) -> list[Node]:
    return [reader for value in node.outputs for reader in value.consumers]


def _reaches_a_window(node: Node, neighbours: Callable[[Node], Iterable[Node]]) -> bool:
    for _ in range(_FURTHEST):
        following = next(iter(neighbours(node)), None)
        if following is None or following.kind not in _TRANSPARENT:
            return following is not None and following.kind in _WINDOWS
        node = following
    return False


def _only_flattens_for_dense(node: Node) -> bool:
    readers = _readers(node)
    return bool(readers) and all(reader.kind == "dense" or _multiplies_by_a_weight(reader, node) for reader in readers)


def _multiplies_by_a_weight(reader: Node, node: Node) -> bool:
    if reader.kind != "matmul" or len(reader.inputs) != 2 or reader.inputs[0].producer is not node:
        return False
    matrix = reader.inputs[1]
    if matrix.producer and matrix.producer.kind in kinds.RESHAPES and matrix.producer.inputs:
        matrix = matrix.producer.inputs[0]
    return matrix.constant is not None and len(reader.inputs[0].shape or ()) <= 2


def _keeps_all_but_ones(node: Node) -> bool:
    """One size that is not known, such as the batch, follows from the others."""
    shapes = [value.shape for value in (node.inputs[0], *node.outputs[:1]) if value.shape is not None]
    sizes = [[dim if isinstance(dim, int) else None for dim in shape if dim != 1] for shape in shapes]
    return len(sizes) == 2 and sizes[0] == sizes[1] and sizes[0].count(None) <= 1
