"""One form for each operation that can be written in several, so that equal work gives equal vertices."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from netloupe import ops
from netloupe.analysis.diff.elements.maps import ElementMap
from netloupe.analysis.diff.elements.moves import MOVES, Take, known_sizes
from netloupe.analysis.diff.graph import codes
from netloupe.analysis.diff.graph.following import joined_slices, map_after
from netloupe.analysis.diff.graph.padding import with_pad_last
from netloupe.analysis.diff.graph.vertices import Edge, Operand
from netloupe.analysis.diff.graph.writer import Writer, family_of
from netloupe.analysis.diff.numbers.constants import Constant, computed, number
from netloupe.analysis.diff.result import IncomparableError
from netloupe.catalog import kinds
from netloupe.model import Fact
from netloupe.model.dtypes import is_integer
from netloupe.ops.shapes import broadcast, spatial_indices

Results = Sequence[Operand] | None
"""`None` where an operation stays as it is."""
Facts = Sequence[Fact]
Operands = Sequence[Operand]

_UNBOUNDED = 3e38
"""Formats write the largest float32 for "no bound"."""
_MAX_TAKEN = 2**16
_forms: dict[type[ops.Op], Callable[[Writer, Any, Operands, Facts], Results]] = {
    ops.Identity: lambda _out, _op, operands, _facts: operands,
    ops.Quantize: codes.quantize,
    ops.Dequantize: codes.dequantize,
}


def add_operation(out: Writer, op: ops.Op, operands: Operands, facts: Facts) -> Operands:
    """Its outputs, which are constants if all its operands are."""
    edges = [x for x in operands if type(x) is Edge]
    if facts and facts[0].contents is not None and edges and (known := _known_contents(facts)):
        return known
    if not edges:
        if isinstance(op, ops.Identity):
            return operands
        constants = computed(op, operands, [fact.shape for fact in facts])  # type: ignore[arg-type]
        if constants is not None:
            return constants
    elif isinstance(op, MOVES):
        return out.moved(edges[0], op, facts)
    for edge in edges:
        if edge.codes and not isinstance(op, ops.Dequantize | ops.Identity):
            return _add_on_codes(out, op, operands, facts, edge)
    if form := _forms.get(type(op)):
        try:
            if (results := form(out, op, operands, facts)) is not None:
                return results
        except (IncomparableError, ops.ShapeError):
            pass
    return _add_plain(out, op, operands, facts)


def _add_plain(out: Writer, op: ops.Op, operands: Operands, facts: Facts) -> list[Edge]:
    family = family_of(type(op))
    if family in ("activation", "affine") and (type(operands[0]) is not Edge or Edge in map(type, operands[1:])):
        family = "binary"
    return out.add(family, op, operands, facts)


def _known_contents(facts: Facts) -> list[Operand]:
    """Sizes, and what inference has worked out from them."""
    if not all(fact.contents and all(isinstance(item, int | float) for item in fact.contents) for fact in facts):
        return []
    shapes = [known_sizes(fact.shape) or () for fact in facts]
    return [Constant(s, op=ops.Constant(f.contents or (), s, f.dtype)) for f, s in zip(facts, shapes, strict=True)]


def _add_on_codes(out: Writer, op: ops.Op, operands: Operands, facts: Facts, x: Edge) -> Operands:
    assert x.codes is not None
    if narrowed := codes.on_codes(out, op, x, x.codes):
        return [narrowed]
    if real := codes.on_real_numbers(op, operands, x.codes):
        plain = [replace(each, codes=None) if isinstance(each, Edge) else each for each in operands]
        results = add_operation(out, real, plain, facts)
        return [replace(out.rounded(y, x.codes), codes=x.codes) if isinstance(y, Edge) else y for y in results]
    numbers = [codes.as_numbers(out, each) if isinstance(each, Edge) else each for each in operands]
    return add_operation(out, op, numbers, facts)


def _form(*classes: type[ops.Op]) -> Callable[[Any], Any]:
    def register(function: Any) -> Any:
        _forms.update(dict.fromkeys(classes, function))
        return function

    return register


def _apply(out: Writer, op: ops.Op, *operands: Operand) -> Operand:
    facts = op.infer(*(x.fact if isinstance(x, Edge) else x and Fact(x.shape) for x in operands)).outputs
    return add_operation(out, op, operands, facts)[0]


def _shape(x: Operand) -> tuple[Any, ...]:
    shape = x and (x.fact.shape if isinstance(x, Edge) else x.shape)
    if shape is None:
        raise IncomparableError
    return shape


def _along(out: Writer, vector: Operand, axis: int, rank: int) -> Operand:
    shape = tuple(-1 if each == axis % rank else 1 for each in range(rank))
    return _apply(out, ops.Reshape(shape), vector) if vector else None


def _scaled_and_shifted(out: Writer, x: Operand, scale: Operand, bias: Operand) -> list[Operand]:
    x = _apply(out, ops.Binary("mul"), x, scale) if scale else x
    return [_apply(out, ops.Binary("add"), x, bias) if bias else x]


def _spells_integer_product(out: Writer) -> bool:
    """An integer product is lowered to one of real numbers, with casts and rounding that change nothing."""
    return out.node is not None and out.node.kind in kinds.PRODUCTS and not out.node.activation


@_form(ops.Cast)
def _cast(out: Writer, op: ops.Cast, operands: Operands, facts: Facts) -> Results:
    x = operands[0]
    if not isinstance(x, Edge):
        return None
    if _spells_integer_product(out) and is_integer(op.dtype):
        return [replace(x, fact=facts[0])]
    return (y := codes.cast(out, x, op.dtype, facts[0])) and [y]


@_form(ops.Unary)
def _unary(out: Writer, op: ops.Unary, operands: Operands, _facts: Facts) -> Results:
    x = operands[0]
    is_product = isinstance(x, Edge) and x.source.node is out.node and x.source.family == "convolution"
    return operands if op.function == "round" and is_product and _spells_integer_product(out) else None


@_form(ops.Activation, ops.Clip)
def _activation(out: Writer, op: ops.Activation | ops.Clip, operands: Operands, facts: Facts) -> Results:
    """A ReLU is a clip from 0, however it is written."""
    return _add_plain(out, _usual_activation(op), operands, facts)


@functools.lru_cache(maxsize=256)
def _usual_activation(op: ops.Activation | ops.Clip) -> ops.Op:
    if isinstance(op, ops.Clip):
        return ops.Clip(-math.inf if op.low < -_UNBOUNDED else op.low, math.inf if op.high > _UNBOUNDED else op.high)
    return ops.Clip(0.0) if op.function in ("relu", "leaky_relu", "thresholded_relu") and not op.alpha else op


@_form(ops.Binary)
def _binary(out: Writer, op: ops.Binary, operands: Operands, facts: Facts) -> Results:
    plain = op if op.broadcasts else ops.Binary(op.function)
    if len(operands) != 2:
        return [functools.reduce(lambda a, b: _apply(out, plain, a, b), operands)]
    a, b = operands
    if isinstance(a, Edge) and isinstance(b, Edge):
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
            family = "activation"
        if family != "binary" and x.fact.shape is not None and x.fact.shape != facts[0].shape:
            x = out.moved(x, ops.Reshape(facts[0].shape or ()), facts)[0]
        operands = [x, constant] if a is not constant or op.function in ("add", "mul", "max", "min") else [a, x]
    return out.add(family, plain, operands, facts)


def _long_axes(shape: Sequence[object] | None) -> list[object]:
    return [size for size in shape or () if size != 1]


def _without_broadcast(x: Edge, other: Edge, result: Fact) -> Edge:
    """An operand as it was before it was expanded, if the operation would broadcast it just the same."""
    last = x.moves[-1]
    if isinstance(last.op, ops.Expand | ops.Tile) and known_sizes(result.shape):
        repeats = zip(last.op.repeats, _shape_before(x), strict=True) if isinstance(last.op, ops.Tile) else ()
        if all(1 in pair for pair in repeats) and broadcast([last.before.shape, other.fact.shape]) == result.shape:
            return replace(x, fact=last.before, moves=x.moves[:-1])
    return x


def _shape_before(x: Edge) -> tuple[Any, ...]:
    return _shape(replace(x, fact=x.moves[-1].before))


@_form(ops.ChannelAffine)
def _channel_affine(out: Writer, op: ops.ChannelAffine, operands: Operands, _facts: Facts) -> Results:
    x, scale, bias = (*operands, None)[:3]
    rank = len(_shape(x))
    if isinstance(x, Edge) and Edge not in (type(scale), type(bias)):
        return None if scale or bias else [x]
    return _scaled_and_shifted(out, x, _along(out, scale, op.axis, rank), _along(out, bias, op.axis, rank))


@_form(ops.LayerNorm)
def _layer_norm(out: Writer, op: ops.LayerNorm, operands: Operands, facts: Facts) -> Results:
    x, scale, bias = (*operands, None, None)[:3]
    return _scaled_and_shifted(out, _add_plain(out, op, [x], facts)[0], scale, bias)


@_form(ops.GroupNorm)
def _group_norm(out: Writer, op: ops.GroupNorm, operands: Operands, facts: Facts) -> Results:
    """A layer normalisation of each group."""
    x, scale, bias = (*operands, None, None)[:3]
    shape = _shape(x)
    axis = op.axis % len(shape)
    if op.groups not in (None, shape[axis]):
        if not known_sizes(shape):
            return None
        x = _apply(out, ops.Reshape((*shape[:axis], op.groups or 1, -1, *shape[axis + 1 :])), x)
    axes = tuple(each for each in range(op.has_batch, len(_shape(x))) if each != axis)
    y = _apply(out, ops.LayerNorm(axes, op.epsilon), x)
    y = y if _shape(y) == shape else add_operation(out, ops.Reshape(shape), [y], facts)[0]
    return _scaled_and_shifted(out, y, _along(out, scale, axis, len(shape)), _along(out, bias, axis, len(shape)))


def _last_two_swapped(out: Writer, x: Operand) -> Operand:
    rank = len(_shape(x))
    return _apply(out, ops.Transpose((*range(rank - 2), rank - 1, rank - 2)), x) if rank > 1 else x


@_form(ops.MatMul)
def _matrix_product(out: Writer, op: ops.MatMul, operands: Operands, facts: Facts) -> Results:
    """With a constant matrix, it is a dense layer."""
    flags = op.transposes_left, op.transposes_right
    a, b = (_last_two_swapped(out, x) if flag else x for x, flag in zip(operands, flags, strict=True))
    for x, matrix in ((a, b), (b, a)):
        sizes = known_sizes(matrix.shape) if isinstance(matrix, Constant) and isinstance(x, Edge) else None
        if isinstance(matrix, Constant) and sizes and len(sizes) > 1 and math.prod(sizes[:-2]) == 1:
            if len(sizes) > 2 and len(sizes) > len(_shape(x)):
                break
            if x is a:
                return out.add("dense", ops.Dense("io"), [x, matrix.reshaped(sizes[-2:]), None], facts)
            y = _apply(out, ops.Dense("oi"), _last_two_swapped(out, x), matrix.reshaped(sizes[-2:]))
            return [_last_two_swapped(out, y)]
    return _add_plain(out, ops.MatMul(), [a, b], facts)


@_form(ops.Attention)
def _attention(out: Writer, op: ops.Attention, operands: Operands, _facts: Facts) -> Results:
    """As the products and the softmax that exporters write for it."""
    query, key, value, mask = (*operands, None)[:4]
    shape, may_be_boolean = _shape(query), isinstance(mask, Constant) or (mask and mask.fact.dtype == "bool")
    if op.is_causal or op.softcap or may_be_boolean or not isinstance(shape[-1], int) or shape[:-2] != _shape(key)[:-2]:
        return None
    scores = _apply(out, ops.MatMul(transposes_right=True), query, key)
    scale = number(max(shape[-1], 1) ** -0.5 if op.scale is None else op.scale, "float32")
    scores = _scaled_and_shifted(out, scores, scale, mask)[0]
    return [_apply(out, ops.MatMul(), _apply(out, ops.Softmax(-1), scores), value)]


@_form(ops.Dense)
def _dense(out: Writer, op: ops.Dense, operands: Operands, facts: Facts) -> Results:
    x, kernel, bias = (*operands, None)[:3]
    if isinstance(x, Edge) and isinstance(kernel, Constant) and not isinstance(bias, Edge):
        return out.add("dense", op, [x, kernel, bias], facts)
    return _scaled_and_shifted(out, _apply(out, ops.MatMul(False, op.kernel_layout == "oi"), x, kernel), None, bias)


@_form(ops.Conv, ops.ConvTranspose, ops.Pool)
def _sliding(out: Writer, op: ops.Conv | ops.ConvTranspose | ops.Pool, operands: Operands, facts: Facts) -> Results:
    x = with_pad_last(out, operands[0]) if type(operands[0]) is Edge else operands[0]
    return _add_plain(out, op, [x] if isinstance(op, ops.Pool) else (x, *operands[1:], None)[:3], facts)


@_form(ops.Recurrent)
def _recurrent(out: Writer, op: ops.Recurrent, operands: Operands, facts: Facts) -> Results:
    """Running forward over a reversed sequence is running backward."""
    x, has_lengths = operands[0], len(operands) > 4 and operands[4] is not None
    sizes = known_sizes(x.moves[0].before.shape) if isinstance(x, Edge) and x.moves else None
    if not (isinstance(x, Edge) and sizes) or has_lengths or op.direction == "bidirectional":
        return None
    steps = map_after(x.moves, ElementMap.identity(sizes)).axes[0]
    if not steps or steps[0].step >= 0:
        return None
    flip = ops.Slice((ops.Span(0, -1, -ops.END, -1),))
    turned = replace(op, direction="reverse" if op.direction == "forward" else "forward")
    y, *states = _add_plain(out, turned, [_apply(out, flip, x), *operands[1:]], facts)
    return [_apply(out, flip, y), *states]


@_form(ops.AdaptivePool)
def _adaptive_pool(out: Writer, op: ops.AdaptivePool, operands: Operands, facts: Facts) -> Results:
    axes = spatial_indices(op.layout)
    if op.is_global:
        function: Any = "mean" if op.function == "average" else op.function
        x = operands[0]
        if isinstance(x, Edge) and x.fact.shape is None:
            x = replace(x, fact=Fact((None,) * len(op.layout), x.fact.dtype))
        return _add_plain(out, ops.Reduce(function, tuple(axes), True), [x], facts)
    before, after = known_sizes(_shape(operands[0])), known_sizes(facts[0].shape)
    if before and after and not any(before[axis] % after[axis] for axis in axes):
        windows = tuple(ops.Window(size, size) for size in (before[axis] // after[axis] for axis in axes))
        return _add_plain(out, ops.Pool(op.function, windows, op.layout), operands, facts)
    return None


@_form(ops.Pad)
def _pad(out: Writer, op: ops.Pad, operands: Operands, facts: Facts) -> Results:
    if all(isinstance(amount, int) and amount <= 0 for pair in op.amounts for amount in pair):
        spans = (ops.Span(axis, -int(a or 0), b or ops.END) for axis, (a, b) in enumerate(op.amounts) if a or b)
        return add_operation(out, ops.Slice(tuple(spans)), operands, facts)
    return None


@_form(ops.Resize)
def _resize(_out: Writer, op: ops.Resize, operands: Operands, facts: Facts) -> Results:
    keeps_sizes = known_sizes(facts[0].shape) == _shape(operands[0]) and all(scale == 1 for scale in op.scales)
    return operands if keeps_sizes else None


@_form(ops.Concat)
def _concat(out: Writer, op: ops.Concat, operands: Operands, facts: Facts) -> Results:
    slices = [x for x in operands if isinstance(x, Edge) and x.moves]
    is_strided = len(slices) == len(operands) > 3 and any(
        span.step > 1 for move in slices[0].moves for span in getattr(move.op, "spans", ())
    )
    if is_strided and out.node and (joined := joined_slices(slices, op.axis, out.node, facts[0])):
        return [joined]
    return operands if len(operands) == 1 else None


@_form(ops.Softmax)
def _softmax(out: Writer, op: ops.Softmax, operands: Operands, _facts: Facts) -> Results:
    return [_apply(out, ops.Unary("log"), _apply(out, ops.Softmax(op.axis), *operands))] if op.log else None


@_form(ops.Gather)
def _gather(out: Writer, op: ops.Gather, operands: Operands, facts: Facts) -> Results:
    x, indices = operands
    if not isinstance(x, Edge) or not isinstance(indices, Constant) or op.batch_axes:
        return None
    size = _shape(x)[op.axis]
    if not isinstance(size, int) or not 0 < (indices.size or 0) <= _MAX_TAKEN:
        return None
    taken = indices.load().array.ravel().tolist()
    if not all(isinstance(index, int) and -size <= index < size for index in taken):
        return None
    return out.moved(x, Take(op.axis, tuple(index % size for index in taken)), facts)


@_form(ops.OnnxOp)
def _onnx_operator(out: Writer, op: ops.OnnxOp, operands: Operands, facts: Facts) -> Results:
    if op.name == "DynamicQuantizeLinear" and isinstance(operands[0], Edge):
        return codes.quantize_while_running(operands[0], facts)
    return out.add(op.name, ops.OnnxOp(op.name, (), op.attributes), operands, facts)


@_form(ops.ReadState, ops.WriteState)
def _variable(out: Writer, op: ops.ReadState | ops.WriteState, operands: Operands, facts: Facts) -> Results:
    if out.resets_states and out.node and out.node.kind in kinds.RECURRENT:
        out.has_reset_state = True
        return [number(0.0).expanded(known_sizes(fact.shape) or ()) for fact in facts]
    name = out.variables.setdefault(op.name, str(len(out.variables) + 1))
    plain = ops.ReadState(name, Fact()) if isinstance(op, ops.ReadState) else ops.WriteState(name)
    return _add_plain(out, plain, operands, facts)
