"""Operations that concatenate, split, slice, pad, repeat or gather along axes."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe import ops
from netloupe.convert.emitter import Emits, Emitter, Result, Written, arrangement_of, leading_arrangement
from netloupe.convert.errors import NotConvertibleError
from netloupe.convert.operands import PLAIN, Const, Operand
from netloupe.model.dtypes import is_float
from netloupe.ops.dims import product, total

emits = Emits()


@emits(ops.Concat)
def concat(out: Emitter, op: ops.Concat, *parts: Operand) -> Result:
    if len(parts) == 1:
        return parts[0]
    wanted = leading_arrangement(parts, parts[0].rank)
    axis = wanted.position(op.axis, parts[0].rank)
    return Written(out.node("Concat", *(out.read(part, wanted) for part in parts), axis=axis), wanted)


@emits(ops.Split)
def split(out: Emitter, op: ops.Split, x: Operand) -> Sequence[Result]:
    if len(op.sizes) == 1:
        return [x]
    own = arrangement_of(x)
    inputs, axis = [out.read(x, own), out.sizes(op.sizes)], own.position(op.axis, x.rank)
    return [Written(part, own) for part in out.node_outputs("Split", inputs, len(op.sizes), {"axis": axis})]


@emits(ops.Slice)
def slice_(out: Emitter, op: ops.Slice, x: Operand) -> Result:
    if not op.spans:
        return x
    own = arrangement_of(x)
    axes = [own.position(span.axis, x.rank) for span in op.spans]
    if len(set(axes)) < len(axes):
        return out.apply(ops.Slice(op.spans[1:]), out.apply(ops.Slice(op.spans[:1]), x))
    starts, ends = out.sizes([span.start for span in op.spans]), out.sizes([span.end for span in op.spans])
    steps = out.literal([span.step for span in op.spans]) if any(span.step != 1 for span in op.spans) else None
    return Written(out.node("Slice", out.read(x, own), starts, ends, out.literal(axes), steps), own)


@emits(ops.Pad)
def pad(out: Emitter, op: ops.Pad, x: Operand) -> Result:
    if all(amounts == (0, 0) for amounts in op.amounts):
        return x
    if op.mode == "symmetric" and all(amount in (0, 1) for amounts in op.amounts for amount in amounts):
        op = ops.Pad(op.amounts, "edge")
    if op.mode == "symmetric" or (op.mode == "wrap" and out.opset < 19):
        return _pad_with_slices(out, op, x)
    own = arrangement_of(x)
    before, after = (own.placed([amounts[side] for amounts in op.amounts], 0) for side in (0, 1))
    value = out.literal(op.value, x.dtype) if op.mode == "constant" and op.value else None
    mode = None if op.mode == "constant" else op.mode
    return Written(out.node("Pad", out.read(x, own), out.sizes(before + after), value, mode=mode), own)


def _pad_with_slices(out: Emitter, op: ops.Pad, x: Operand) -> Operand:
    for axis, (before, after) in enumerate(op.amounts):
        size = x.shape[axis]
        if any(not isinstance(n, int) or n < 0 or (isinstance(size, int) and n > size) for n in (before, after)):
            raise NotConvertibleError(f"its {op.mode} padding is negative, free, or wider than its input")
        if op.mode == "wrap":
            spans = ops.Span(axis, product((before, -1)), is_inside=True), ops.Span(axis, 0, after, is_inside=True)
        else:
            spans = (
                ops.Span(axis, total((before, -1)), -ops.END, -1),
                ops.Span(axis, -1, product((total((after, 1)), -1)), -1),
            )
        first, last = (
            [out.apply(ops.Slice((span,)), x)] if n else [] for span, n in zip(spans, (before, after), strict=True)
        )
        x = out.apply(ops.Concat(axis), *first, x, *last)
    return x


@emits(ops.Tile)
def tile(out: Emitter, op: ops.Tile, x: Operand) -> Result:
    own = arrangement_of(x)
    return Written(out.node("Tile", out.read(x, own), out.sizes(own.placed(op.repeats))), own)


def _as_indices(out: Emitter, indices: Operand, dtypes: Sequence[str] = ("int64", "int32")) -> Operand:
    return indices if indices.dtype in dtypes else out.apply(ops.Cast("int64"), indices)


@emits(ops.Gather)
def gather(out: Emitter, op: ops.Gather, x: Operand, indices: Operand) -> Result:
    indices, own, axis = _as_indices(out, indices), arrangement_of(x), op.axis % x.rank
    if op.batch_axes:
        return _gather_by_sample(out, op.batch_axes, axis, x, indices)
    if own == PLAIN and axis == 0:  # an embedding: the result's leading axes are those of the indices
        kept = arrangement_of(indices)._replace(order=None)
        return Written(out.node("Gather", out.read(x), out.read(indices, kept)), kept)
    own = own if indices.rank < 2 else own._replace(order=None)
    value = out.node("Gather", out.read(x, own), out.read(indices), axis=own.position(axis, x.rank))
    return Written(value, own if indices.rank else own.without([axis], x.rank))


def _gather_by_sample(out: Emitter, shared: int, axis: int, x: Operand, indices: Operand) -> Operand:
    """Gather with batch axes, as a GatherND. That indexes the axis after the shared ones, so `axis` is moved there."""
    others = [each for each in range(shared, x.rank) if each != axis]
    moved = out.apply(ops.Transpose((*range(shared), axis, *others)), x)
    picked = out.apply(ops.GatherND(shared), moved, out.apply(ops.Unsqueeze((-1,)), indices))
    skipped = range(indices.rank, indices.rank + axis - shared)
    return out.apply(
        ops.Transpose((*range(shared), *skipped, *range(shared, indices.rank), *range(skipped.stop, picked.rank))),
        picked,
    )


@emits(ops.GatherElements)
def gather_elements(out: Emitter, op: ops.GatherElements, x: Operand, indices: Operand) -> Result:
    own = arrangement_of(x)
    inputs = out.read(x, own), out.read(_as_indices(out, indices), own)
    return Written(out.node("GatherElements", *inputs, axis=own.position(op.axis, x.rank)), own)


@emits(ops.GatherND)
def gather_nd(out: Emitter, op: ops.GatherND, x: Operand, indices: Operand) -> Result:
    inputs = out.read(x), out.read(_as_indices(out, indices, ["int64"]))
    return Written(out.node("GatherND", *inputs, batch_dims=op.batch_axes or None))


@emits(ops.OneHot)
def one_hot(out: Emitter, op: ops.OneHot, indices: Operand, off: Operand, on: Operand) -> Result:
    """Write OneHot as a comparison, since ONNX's counts a negative index from the end and supports few types."""
    indices = out.apply(ops.Cast("int64"), indices) if is_float(indices.dtype) else indices
    axis = op.axis % (indices.rank + 1)
    bounds = (
        Const.of(0, indices.dtype),
        out.apply(ops.Constant((op.depth,), (), indices.dtype)),
        Const.of(1, indices.dtype),
    )
    positions = (
        Const.of(range(op.depth), indices.dtype)
        if isinstance(op.depth, int) and op.depth <= 2**20
        else out.apply(ops.Range(), *bounds)
    )
    matches = out.binary(
        "equal", out.apply(ops.Unsqueeze((axis,)), indices), out.reshaped(positions, (-1, *[1] * (indices.rank - axis)))
    )
    return out.apply(ops.Where(), matches, out.reshaped(on, ()), out.reshaped(off, ()))
