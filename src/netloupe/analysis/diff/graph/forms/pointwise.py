"""Canonical forms of casts, activations, arithmetic and normalisations."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

from msgspec.structs import replace

from netloupe import ops
from netloupe.analysis.diff.elements.moves import known_sizes
from netloupe.analysis.diff.graph import codes
from netloupe.analysis.diff.graph.forms.adding import (
    Facts,
    Operands,
    Results,
    add_operation,
    add_plain,
    apply,
    form,
    scaled_and_shifted,
    shape_of,
)
from netloupe.analysis.diff.graph.forms.booleans import as_booleans, as_logical_not
from netloupe.analysis.diff.graph.forms.reductions import spelled_out_softmax, without_added_maximum
from netloupe.analysis.diff.graph.forms.scaled_norms import with_scale_last
from netloupe.analysis.diff.graph.vertices import Edge, Operand
from netloupe.analysis.diff.graph.writer import Writer
from netloupe.analysis.diff.numbers.constants import Constant
from netloupe.catalog import kinds
from netloupe.model import Fact
from netloupe.model.dtypes import is_integer
from netloupe.ops.shapes import broadcast

_UNBOUNDED = 3e38
"""A bound beyond this means "no bound", for which formats write the largest float32."""
_LOG = ops.Unary("log")


def _along(out: Writer, vector: Operand, axis: int, rank: int) -> Operand:
    shape = tuple(-1 if each == axis % rank else 1 for each in range(rank))
    return apply(out, ops.Reshape(shape), vector) if vector else None


def _spells_integer_product(out: Writer) -> bool:
    """Whether the current layer may be an integer product, whose lowering adds casts and rounding with no effect."""
    return out.node is not None and out.node.kind in kinds.PRODUCTS and not out.node.activation


@form(ops.Cast)
def _cast(out: Writer, op: ops.Cast, operands: Operands, facts: Facts) -> Results:
    x = operands[0]
    if not isinstance(x, Edge):
        return None
    if _spells_integer_product(out) and is_integer(op.dtype):
        return [replace(x, fact=facts[0])]
    if op.dtype == "bool" and out.is_converted and not x.roundings and x.source.outputs:
        return [as_booleans(out, x)]
    y = codes.cast(out, x, op.dtype, facts[0])
    return [y] if y else None


@form(ops.Unary)
def _unary(out: Writer, op: ops.Unary, operands: Operands, facts: Facts) -> Results:
    x = operands[0]
    if op.function == "neg" and out.is_converted and isinstance(x, Edge) and (y := as_logical_not(out, x, facts[0])):
        return [y]
    is_product = isinstance(x, Edge) and x.source.node is out.node and x.source.family == "convolution"
    return operands if op.function == "round" and is_product and _spells_integer_product(out) else None


@form(ops.Activation, ops.Clip)
def _activation(out: Writer, op: ops.Activation | ops.Clip, operands: Operands, facts: Facts) -> Results:
    """Rewrites every variant of a plain ReLU as a clip from 0."""
    return add_plain(out, _canonical_activation(op), operands, facts)


@functools.lru_cache(maxsize=256)
def _canonical_activation(op: ops.Activation | ops.Clip) -> ops.Op:
    if isinstance(op, ops.Clip):
        return ops.Clip(-math.inf if op.low < -_UNBOUNDED else op.low, math.inf if op.high > _UNBOUNDED else op.high)
    return ops.Clip(0.0) if op.function in ("relu", "leaky_relu", "thresholded_relu") and not op.alpha else op


@form(ops.Binary)
def _binary(out: Writer, op: ops.Binary, operands: Operands, facts: Facts) -> Results:
    plain = op if op.broadcasts else ops.Binary(op.function)
    if len(operands) != 2:
        return [functools.reduce(lambda a, b: apply(out, plain, a, b), operands)]
    a, b = operands
    if isinstance(a, Edge) and isinstance(b, Edge):
        if out.is_converted and (y := _recognized(out, op.function, a, b)):
            return [y]
        a = _without_broadcast(a, b, facts[0]) if a.moves else a
        return out.add("binary", plain, [a, _without_broadcast(b, a, facts[0]) if b.moves else b], facts)
    x, constant = (a, b) if isinstance(a, Edge) else (b, a)
    family = "binary"
    if isinstance(x, Edge) and isinstance(constant, Constant) and facts[0].dtype != "bool":
        divides = op.function == "div" and x is a and not is_integer(facts[0].dtype)
        if x.fact.shape is not None and _long_axes(x.fact.shape) != _long_axes(facts[0].shape):
            family = "binary"
        elif op.function in ("add", "sub", "mul") or divides:
            family = "affine"
        elif constant.size == 1 and not is_integer(facts[0].dtype):
            is_idle = op.function == "min" and out.is_converted and (constant.scalar() or 0) > _UNBOUNDED
            if is_idle and x.fact.shape == facts[0].shape:
                return [x]
            family = "activation"
        if family != "binary" and x.fact.shape is not None and x.fact.shape != facts[0].shape:
            x = out.moved(x, ops.Reshape(facts[0].shape or ()), facts)[0]
        operands = [x, constant] if a is not constant or op.function in ("add", "mul", "max", "min") else [a, x]
    return out.add(family, plain, operands, facts)


def _recognized(out: Writer, function: str, a: Edge, b: Edge) -> Operand:
    """The canonical form of a known formula, such as a softmax, whose last step combines `a` and `b`; else `None`."""
    if function in ("sub", "div"):
        return spelled_out_softmax(out, function, a, b)
    if function == "add" and _LOG in (a.source.op, b.source.op):
        return without_added_maximum(out, a, b)
    return with_scale_last(out, function, a, b) if function in ("mul", "add") else None


def _long_axes(shape: Sequence[object] | None) -> list[object]:
    return [size for size in shape or () if size != 1]


def _without_broadcast(x: Edge, other: Edge, result: Fact) -> Edge:
    """Drops a final Expand or Tile from an operand, if the operation's broadcasting has the same effect."""
    last = x.moves[-1]
    if isinstance(last.op, ops.Expand | ops.Tile) and known_sizes(result.shape):
        repeats = zip(last.op.repeats, last.before.shape or (), strict=False) if isinstance(last.op, ops.Tile) else ()
        if all(1 in pair for pair in repeats) and broadcast([last.before.shape, other.fact.shape]) == result.shape:
            return replace(x, fact=last.before, moves=x.moves[:-1])
    return x


@form(ops.ChannelAffine)
def _channel_affine(out: Writer, op: ops.ChannelAffine, operands: Operands, _facts: Facts) -> Results:
    x, scale, bias = (*operands, None)[:3]
    rank = len(shape_of(x))
    if isinstance(x, Edge) and Edge not in (type(scale), type(bias)):
        # Keras 2 implements layer norm with a batch norm whose scale is ones and whose bias is zeros.
        is_spare = isinstance(x.source.op, ops.LayerNorm) and x.source.node is out.node
        values = [each.only_value() for each in (scale, bias) if is_spare and isinstance(each, Constant)]
        return None if (scale or bias) and values != [1, 0] else [x]
    return scaled_and_shifted(out, x, _along(out, scale, op.axis, rank), _along(out, bias, op.axis, rank))


@form(ops.LayerNorm)
def _layer_norm(out: Writer, op: ops.LayerNorm, operands: Operands, facts: Facts) -> Results:
    x, scale, bias = (*operands, None, None)[:3]
    return scaled_and_shifted(out, add_plain(out, op, [x], facts)[0], scale, bias)


@form(ops.GroupNorm)
def _group_norm(out: Writer, op: ops.GroupNorm, operands: Operands, facts: Facts) -> Results:
    """Rewrites a group normalisation as a layer normalisation of each group."""
    x, scale, bias = (*operands, None, None)[:3]
    shape = shape_of(x)
    axis = op.axis % len(shape)
    if op.groups not in (None, shape[axis]):
        if not known_sizes(shape):
            return None
        x = apply(out, ops.Reshape((*shape[:axis], op.groups or 1, -1, *shape[axis + 1 :])), x)
    axes = tuple(each for each in range(op.has_batch, len(shape_of(x))) if each != axis)
    y = apply(out, ops.LayerNorm(axes, op.epsilon), x)
    y = y if shape_of(y) == shape else add_operation(out, ops.Reshape(shape), [y], facts)[0]
    return scaled_and_shifted(out, y, _along(out, scale, axis, len(shape)), _along(out, bias, axis, len(shape)))


@form(ops.Softmax)
def _softmax(out: Writer, op: ops.Softmax, operands: Operands, _facts: Facts) -> Results:
    return [apply(out, ops.Unary("log"), apply(out, ops.Softmax(op.axis), *operands))] if op.log else None
