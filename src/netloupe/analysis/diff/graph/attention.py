"""A canonical form for the scale, the masks and the softmax of attention, which every exporter writes differently."""

from __future__ import annotations

import math
from collections.abc import Sequence

from msgspec.structs import replace

from netloupe import ops
from netloupe.analysis.diff.elements.moves import RESHAPES
from netloupe.analysis.diff.graph.following import keeps_last_axis, through
from netloupe.analysis.diff.graph.masks import Mask, canonicalize_mask, canonicalize_mask_factor
from netloupe.analysis.diff.graph.vertices import Edge, EmptyRows, Operand, Vertex
from netloupe.analysis.diff.numbers.constants import Constant, arithmetic, number
from netloupe.ops.pointwise import BinaryFunction

_MAX_STEPS = 12
"""Most vertices between the product of queries and keys and its softmax, or in a chain of scale factors."""
_GUARDS = (("equal", "max"), ("not", "max", "not", "equal"), ("not", "max", "not_equal"), ("min", "equal"))
"""The ways in which exporters test whether all scores of a row are minus infinity, from the last step to the first."""

StandIns = dict[Vertex, Edge | None]
"""Maps each vertex whose result was changed by a rewrite to the edge that now holds the old result, or to `None`."""


def guarded_softmax(last: Vertex) -> tuple[Vertex, list[Vertex]] | None:
    """Matches a Where that replaces a softmax's NaNs with zeros. Returns the softmax and the condition's vertices."""
    condition, zeros, probabilities = last.operands
    if not (isinstance(condition, Edge) and isinstance(zeros, Constant) and isinstance(probabilities, Edge)):
        return None
    softmax = probabilities.source
    if not isinstance(softmax.op, ops.Softmax) or probabilities.moves or not softmax.edges or softmax.steps:
        return None
    if last.outputs[0].shape != probabilities.fact.shape or zeros.only_value() != 0:
        return None
    if condition.source.op == ops.Unary("is_nan") and not condition.moves:
        return (softmax, [condition.source]) if probabilities.is_same_value(condition.source.edges[0]) else None
    steps = next(filter(None, (_row_test(condition, functions, softmax) for functions in _GUARDS)), None)
    return (softmax, steps) if steps else None


def _row_test(edge: Edge, functions: Sequence[str], softmax: Vertex) -> list[Vertex] | None:
    assert isinstance(softmax.op, ops.Softmax)
    steps, rank = [], len(softmax.outputs[0].shape or ())
    for function in functions:
        vertex, op = edge.source, edge.source.op
        if edge.moves or getattr(op, "function", "") != function or len(vertex.edges) != 1 or not rank:
            return None
        if function in ("max", "min"):
            axes = [axis % rank for axis in op.axes or ()] if isinstance(op, ops.Reduce) and op.keeps_axes else []
            if axes != [softmax.op.axis % rank]:
                return None
        elif not all(constant.scalar() == -math.inf for constant in vertex.constants):
            return None
        steps.append(vertex)
        edge = vertex.edges[0]
    return steps if edge.is_same_value(softmax.edges[0]) else None


def normalize_attention(softmax: Vertex, is_converted: bool) -> StandIns:
    """Canonicalises the masks before a softmax, and folds the scale factors into the product of queries and keys."""
    masks: list[Mask] = []
    unequal: list[Vertex] = []
    stand_ins: StandIns = {}
    shape = softmax.outputs[0].shape or ()
    stated = getattr(softmax.op, "axis", -1)
    axis = stated if stated < 0 else stated - len(shape)
    takes_masks = axis < 0
    edge, may_hide, has_product = softmax.edges[0], False, False
    for _ in range(_MAX_STEPS):
        vertex = edge.source
        if len(vertex.readers) != 1 or not vertex.edges:
            break
        if isinstance(vertex.op, ops.MatMul):
            stand_ins, has_product = _take_factors(vertex, is_converted), True
            break
        takes_masks = takes_masks and all(isinstance(move.op, RESHAPES) for move in edge.moves)
        takes_masks = takes_masks and (keeps_last_axis(edge.moves) if axis == -1 else not edge.moves)
        is_sum = vertex.op == ops.Binary("add")
        if takes_masks and (mask := canonicalize_mask(vertex, axis)):
            masks.append(mask)
        elif is_converted and is_sum and (scaled := canonicalize_mask_factor(vertex)):
            masks.append(scaled[1])
            unequal += [scaled[0], *scaled[0].readers]
        elif is_sum or isinstance(vertex.op, ops.Where):
            may_hide |= len(vertex.edges) > 1 or not takes_masks
        elif vertex.is_pointwise:
            takes_masks = False
        else:
            break
        edge = max(vertex.edges, key=_distance_to_product)
    softmax.empty_rows = _empty_rows(softmax.empty_rows, masks, may_hide or not (has_product or masks))
    return stand_ins | dict.fromkeys(unequal)


def _distance_to_product(edge: Edge) -> int:
    """Minus the steps back to the nearest MatMul. The operand with the largest value holds the scores, not the mask."""
    edges = [edge]
    for distance in range(_MAX_STEPS):
        if any(isinstance(each.source.op, ops.MatMul) for each in edges):
            return -distance
        edges = [earlier for each in edges for earlier in each.source.edges[:3]][:_MAX_STEPS]
    return -_MAX_STEPS - (edge.fact.dtype == "bool")


def _empty_rows(stated: EmptyRows | None, masks: Sequence[Mask], may_hide: bool) -> EmptyRows | None:
    """What a softmax gives for a query with all keys hidden, or `None` if that can't happen.

    `stated` is its result for a row of minus infinity. `may_hide` says that more than `masks` can hide keys.
    """
    is_certain = any(mask.hides_a_row for mask in masks)
    if not (is_certain or may_hide or len(masks) > 1 or any(mask.is_computed for mask in masks)):
        return None
    own = stated.result if stated else "undefined values"
    results = {mask.empty_row or own for mask in masks} | ({own} if may_hide else set())
    return EmptyRows(" or ".join(sorted(results)), is_certain)


def _is_factor(vertex: Vertex) -> bool:
    function = getattr(vertex.op, "function", "")
    return vertex.family == "affine" and function in ("mul", "div") and vertex.constants[0].size == 1


def _take_factors(product: Vertex, is_converted: bool) -> StandIns:
    """Removes the scalar factors before and after a MatMul, and makes their product its third operand."""
    if len(product.edges) != 2:
        return {}
    factors: list[Vertex] = []
    biases: list[Vertex] = []
    edges = []
    for edge in product.edges:
        while _is_factor(edge.source) and len(edge.source.readers) == 1 and len(factors) < _MAX_STEPS:
            factors.append(edge.source)
            edge = through(edge, edge.source.edges[0])
        if is_converted and (factor := _factor_before_bias(edge.source)):
            factors.append(factor)
            biases.append(edge.source)
        edges.append(edge)
    last = product
    while _is_factor(factor := product.readers[0]) and len(factor.readers) == 1 and len(factors) < _MAX_STEPS:
        factors.append(last := factor)
        (reader,) = product.readers = factor.readers
        reader.read([_past(x, factor) for x in reader.operands])
    scale = None
    for factor in factors:
        value = factor.constants[0].reshaped(())
        value = arithmetic("div", number(1.0), value) if factor.op == ops.Binary("div") else value
        scale = arithmetic("mul", scale, value) if scale else value
    product.steps = sorted([replace(product, readers=[]), *factors], key=lambda step: step.index) if factors else ()
    product.read([*edges, scale or number(1.0)])
    stand_ins: StandIns = dict.fromkeys([*factors, *biases])
    return stand_ins if last is product else stand_ins | {product: None, last: last.edges[0]}


def _factor_before_bias(bias: Vertex) -> Vertex | None:
    """Rewrites x × factor + bias as x + bias / factor, and returns the factor that must then follow."""
    if bias.family != "affine" or bias.op != ops.Binary("add") or len(bias.readers) != 1:
        return None
    factor = bias.edges[0].source
    value = factor.constants[0].scalar() if _is_factor(factor) and len(factor.readers) == 1 else None
    if not value or not math.isfinite(value) or bias.constants[0].size is None:
        return None
    undoing: BinaryFunction = "div" if factor.op == ops.Binary("mul") else "mul"
    shift = arithmetic(undoing, bias.constants[0], factor.constants[0].reshaped(()))
    bias.read([through(bias.edges[0], factor.edges[0]), shift])
    return factor


def _past(x: Operand, factor: Vertex) -> Operand:
    return through(x, factor.edges[0]) if isinstance(x, Edge) and x.source is factor else x
