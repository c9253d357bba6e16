"""Canonical forms of matrix products, attention, recurrent layers and sliding windows."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from netloupe import ops
from netloupe.analysis.diff.elements.maps import ElementMap
from netloupe.analysis.diff.elements.moves import RESHAPES, known_sizes
from netloupe.analysis.diff.graph import codes
from netloupe.analysis.diff.graph.dilation import undo_space_to_batch
from netloupe.analysis.diff.graph.following import map_after
from netloupe.analysis.diff.graph.forms.adding import (
    Facts,
    Operands,
    Results,
    add_plain,
    apply,
    form,
    scaled_and_shifted,
    shape_of,
)
from netloupe.analysis.diff.graph.padding import with_pad_last
from netloupe.analysis.diff.graph.vertices import Edge, EmptyRows, Operand
from netloupe.analysis.diff.graph.writer import Writer
from netloupe.analysis.diff.numbers.constants import Constant, arithmetic, matrix_product, number
from netloupe.analysis.diff.result import IncomparableError
from netloupe.model import Dim, Fact
from netloupe.ops.shapes import spatial_indices

_MAX_CAUSAL_MASK = 2**24
"""Most elements of a causal mask that is written out. Attention over a longer sequence stays one operation."""


def _last_two_swapped(out: Writer, x: Operand) -> Operand:
    rank = len(shape_of(x))
    return apply(out, ops.Transpose((*range(rank - 2), rank - 1, rank - 2)), x) if rank > 1 else x


def _without_copies(matrices: Constant) -> Constant:
    """The single matrix that was expanded into this batch of matrices, or else the batch unchanged."""
    x = matrices
    while isinstance(x.op, (ops.Expand, *RESHAPES)) and (source := x.operands[0]):
        if not known_sizes(x.shape) or not known_sizes(source.shape) or source.sizes[-2:] != x.sizes[-2:]:
            break
        x = source
        if math.prod(x.sizes[:-2]) == 1:
            return x
    return matrices


@form(ops.MatMul)
def _matrix_product(out: Writer, op: ops.MatMul, operands: Operands, facts: Facts) -> Results:
    """Turns a MatMul's transpose flags into moves, and a product with a constant matrix into a dense layer."""
    flags = op.transposes_left, op.transposes_right
    a, b = (_last_two_swapped(out, x) if flag else x for x, flag in zip(operands, flags, strict=True))
    if out.folds_products and isinstance(a, Constant) and isinstance(b, Constant) and (c := matrix_product(a, b)):
        return [c]
    if isinstance(b, Constant) and isinstance(a, Edge) and (a.fact.shape or ())[:-1] == (facts[0].shape or ())[:-1]:
        b = _without_copies(b)
    for x, matrix in ((a, b), (b, a)):
        sizes = known_sizes(matrix.shape) if isinstance(matrix, Constant) and isinstance(x, Edge) else None
        if isinstance(matrix, Constant) and sizes and len(sizes) > 1 and math.prod(sizes[:-2]) == 1:
            if len(sizes) > 2 and len(sizes) > len(shape_of(x)):
                break
            if x is a:
                operands = codes.with_scale_in_kernel(out, x, matrix.reshaped(sizes[-2:]))
                return out.add("dense", ops.Dense("io"), [*operands, None], facts)
            y = apply(out, ops.Dense("oi"), _last_two_swapped(out, x), matrix.reshaped(sizes[-2:]))
            return [_last_two_swapped(out, y)]
    if isinstance(a, Edge) and isinstance(b, Edge) and min(len(x.fact.shape or ()) for x in (a, b)) > 1:
        a, b = (_for_whole_batch(out, x, facts[0]) for x in (a, b))
    return add_plain(out, ops.MatMul(), [a, b], facts)


def _for_whole_batch(out: Writer, x: Operand, result: Fact) -> Operand:
    """An operand of a matrix product, expanded as the product would broadcast it."""
    own, whole = known_sizes(shape_of(x)), known_sizes(result.shape)
    if not (own and whole and len(own) > 1) or math.prod(own[:-2]) >= math.prod(whole[:-2]):
        return x
    return apply(out, ops.Expand((*whole[:-2], *own[-2:])), x)


def _for_each_head(out: Writer, x: Operand, heads: Dim) -> Operand:
    """Repeats each head of the keys or values for its group of query heads, as in grouped-query attention."""
    if shape_of(x)[-3] in (1, heads):
        return x
    if not (sizes := known_sizes(shape_of(x))) or not isinstance(heads, int):
        raise IncomparableError
    *batch, own, steps, width = sizes
    x = apply(out, ops.Reshape((*batch, own, 1, steps, width)), x)
    x = apply(out, ops.Expand((*batch, own, heads // own, steps, width)), x)
    return apply(out, ops.Reshape((*batch, heads, steps, width)), x)


def _causal_mask(queries: Dim, keys: Dim, start: Operand) -> Constant:
    if not (isinstance(queries, int) and isinstance(keys, int)) or queries * keys > _MAX_CAUSAL_MASK:
        raise IncomparableError
    rows, columns = (Constant((n,), op=ops.Constant(tuple(range(n)), (n,), "int64")) for n in (queries, keys))
    if isinstance(start, Edge):
        raise IncomparableError
    rows = rows.reshaped((queries, 1))
    return arithmetic("less_equal", columns, arithmetic("add", rows, start) if start else rows)


@form(ops.Attention)
def _attention(out: Writer, op: ops.Attention, operands: Operands, _facts: Facts) -> Results:
    """Expands attention into the products and the softmax that exporters write for it."""
    query, key, value, mask, start, sinks = (*operands, None, None, None)[:6]
    shape, is_boolean = shape_of(query), _is_boolean(mask)
    if sinks or op.window is not None or (op.scale is None and not isinstance(shape[-1], int)):
        return None
    selections = [mask] * is_boolean + ([_causal_mask(shape[-2], shape_of(key)[-2], start)] if op.is_causal else [])
    if min(len(shape), len(shape_of(key)), len(shape_of(value))) > 2:
        key, value = (_for_each_head(out, x, shape[-3]) for x in (key, value))
    scores = apply(out, ops.MatMul(transposes_right=True), query, key)
    scale = number(max(shape[-1], 1) ** -0.5 if op.scale is None else op.scale, "float32")
    scores = apply(out, ops.Binary("mul"), scores, scale)
    if op.softcap:
        cap = number(op.softcap, "float32")
        scores = apply(out, ops.Activation("tanh"), apply(out, ops.Binary("div"), scores, cap))
        scores = apply(out, ops.Binary("mul"), scores, cap)
    if mask and not is_boolean:
        scores = apply(out, ops.Binary("add"), scores, mask)
    for seen in selections:
        scores = apply(out, ops.Where(), seen, scores, number(-math.inf))
    probabilities = apply(out, ops.Softmax(-1), scores)
    if isinstance(probabilities, Edge):
        probabilities.source.empty_rows = EmptyRows("zeros" if is_boolean or op.zeroes_empty_rows else "unstated")
    return [apply(out, ops.MatMul(), probabilities, value)]


def _is_boolean(mask: Operand) -> bool:
    if isinstance(mask, Constant):
        return bool(mask.tensor.dtype == "bool" if mask.tensor else mask.load().array.dtype == bool)
    return mask is not None and mask.fact.dtype == "bool"


def _add_or_reuse_dense(
    out: Writer, op: ops.Dense, x: Edge, kernel: Constant, bias: Constant | None, facts: Facts
) -> list[Edge]:
    """Adds a dense layer, or reuses an identical one: TFLite's converter repeats it for each shape of its result."""
    weights = [each.tensor for each in (kernel, bias) if each]
    if not all(weights) or not all(isinstance(move.op, RESHAPES) for move in x.moves):
        return out.add("dense", op, [x, kernel, bias], facts)
    key = op, x.source, x.port, x.roundings, kernel.shape, *map(id, weights)
    first, shape = out.dense_layers.get(key), known_sizes(facts[0].shape)
    if first and shape and first.outputs[0].shape != shape:
        return out.moved(Edge(first, 0, first.outputs[0]), ops.Reshape(shape), facts)
    results = out.add("dense", op, [x, kernel, bias], facts)
    out.dense_layers.setdefault(key, results[0].source)
    return results


@form(ops.Dense)
def _dense(out: Writer, op: ops.Dense, operands: Operands, facts: Facts) -> Results:
    x, kernel, bias = (*operands, None)[:3]
    if isinstance(x, Edge) and isinstance(kernel, Constant) and not isinstance(bias, Edge):
        return _add_or_reuse_dense(out, op, x, kernel, bias, facts)
    return scaled_and_shifted(out, apply(out, ops.MatMul(False, op.kernel_layout == "oi"), x, kernel), None, bias)


@form(ops.Conv, ops.ConvTranspose, ops.Pool)
def _sliding(out: Writer, op: ops.Conv | ops.ConvTranspose | ops.Pool, operands: Operands, facts: Facts) -> Results:
    x = operands[0]
    if type(x) is Edge and x.moves and not isinstance(op, ops.ConvTranspose):
        if isinstance(op, ops.Conv) and (undone := undo_space_to_batch(out, op, x)):
            return [_dilated(out, *undone, operands[1:])]
        if isinstance(op, ops.Conv) and out.is_converted and (y := _as_dense(out, op, x, operands[1:], facts)):
            return y
        x = with_pad_last(out, x)
    if isinstance(op, ops.Pool):
        return add_plain(out, op, [x], facts)
    return add_plain(out, op, (*codes.with_scale_in_kernel(out, x, operands[1]), *operands[2:], None)[:3], facts)


def _as_dense(out: Writer, op: ops.Conv, x: Edge, weights: Operands, facts: Facts) -> Results:
    """Rewrites a 1×1 convolution as a dense layer, if its input is rows that were reshaped into 1×1 images."""
    shape, (kernel, bias) = known_sizes(x.fact.shape), (*weights, None)[:2]
    if not (shape and isinstance(kernel, Constant) and isinstance(x.moves[-1].op, RESHAPES)) or isinstance(bias, Edge):
        return None
    if op.groups != 1 or any(shape[axis] != 1 for axis in spatial_indices(op.layout)) or op.layout[0] != "n":
        return None
    if any(w.kernel != 1 or w.pad_before or w.pad_after for w in op.windows) or not known_sizes(facts[0].shape):
        return None
    axes = [(letter, size) for letter, size in zip(op.kernel_layout, kernel.sizes, strict=True) if letter in "oi"]
    dense = ops.Dense("oi" if axes[0][0] == "o" else "io")
    rows = apply(out, ops.Reshape((shape[0], -1)), x)
    product = Fact((shape[0], dict(axes)["o"]), facts[0].dtype)
    (y,) = out.add("dense", dense, [rows, kernel.reshaped([size for _, size in axes]), bias], [product])
    return out.moved(y, ops.Reshape(facts[0].shape or ()), facts)


def _dilated(out: Writer, op: ops.Conv, x: Edge, moves: Sequence[ops.Op], weights: Operands) -> Operand:
    y = apply(out, op, x, *weights)
    out.dilated += [y.source] if isinstance(y, Edge) else []
    return functools.reduce(lambda moved, move: apply(out, move, moved), moves, y)


@form(ops.Recurrent)
def _recurrent(out: Writer, op: ops.Recurrent, operands: Operands, facts: Facts) -> Results:
    """Rewrites a recurrent layer over a reversed sequence as one that runs in the opposite direction."""
    x, has_lengths = operands[0], len(operands) > 4 and operands[4] is not None
    sizes = known_sizes(x.moves[0].before.shape) if isinstance(x, Edge) and x.moves else None
    if not (isinstance(x, Edge) and sizes) or has_lengths or op.direction == "bidirectional":
        return None
    steps = map_after(x.moves, ElementMap.identity(sizes)).axes[0]
    if not steps or steps[0].step >= 0:
        return None
    flip = ops.Slice((ops.Span(0, -1, -ops.END, -1),))
    turned = replace(op, direction="reverse" if op.direction == "forward" else "forward")
    y, *states = add_plain(out, turned, [apply(out, flip, x), *operands[1:]], facts)
    return [apply(out, flip, y), *states]


@form(ops.AdaptivePool)
def _adaptive_pool(out: Writer, op: ops.AdaptivePool, operands: Operands, facts: Facts) -> Results:
    axes = spatial_indices(op.layout)
    if op.is_global:
        function: Any = "mean" if op.function == "average" else op.function
        x = operands[0]
        if isinstance(x, Edge) and x.fact.shape is None:
            x = replace(x, fact=Fact((None,) * len(op.layout), x.fact.dtype))
        return add_plain(out, ops.Reduce(function, tuple(axes), True), [x], facts)
    before, after = known_sizes(shape_of(operands[0])), known_sizes(facts[0].shape)
    if before and after and not any(before[axis] % after[axis] for axis in axes):
        windows = tuple(ops.Window(size, size) for size in (before[axis] // after[axis] for axis in axes))
        return add_plain(out, ops.Pool(op.function, windows, op.layout), operands, facts)
    return None
