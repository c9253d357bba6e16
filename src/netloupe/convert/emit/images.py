"""Resizing, and moving elements between an image's channels and its positions."""

from __future__ import annotations

import math

import numpy as np
from msgspec.structs import replace

from netloupe import ops
from netloupe.convert.emitter import Emits, Emitter, Result, Written, arrangement_of
from netloupe.convert.errors import NotConvertibleError
from netloupe.convert.operands import Arrangement, Operand
from netloupe.model.dtypes import as_float32
from netloupe.ops.dims import exact_quotient, quotient
from netloupe.ops.shapes import spatial_indices

emits = Emits()


@emits(ops.Resize)
def resize(out: Emitter, op: ops.Resize, x: Operand) -> Result:
    fact, own = out.facts_of(op, x)[0], arrangement_of(x)
    shape, scales = Operand(fact).shape, dict(zip((axis % x.rank for axis in op.axes), op.scales, strict=False))
    changed = [axis for axis in range(x.rank) if shape[axis] != x.shape[axis] or scales.get(axis, 1) != 1]
    if not changed:
        return x
    if op.mode != "nearest" and x.rank + own.batched < 4 and len(changed) < 3:  # ONNX Runtime needs an image's 4 axes
        axes = tuple(axis % x.rank + 1 for axis in op.axes)
        return out.apply(ops.Squeeze((0,)), out.apply(replace(op, axes=axes), out.apply(ops.Unsqueeze((0,)), x)))
    positions = [own.position(axis, x.rank) for axis in changed]
    is_channels_last = (
        own.order is None and x.rank > 3 and x.rank - 1 not in changed and 1 in changed and not own.batched
    )
    if (op.mode != "nearest" and min(positions) < 2) or is_channels_last:
        order = sorted(own.axes(x.rank), key=lambda axis: (axis in changed, axis not in (0, x.rank - 1)))
        own = Arrangement.of(order, own.batched)
    if op.antialias or op.coordinates == "half_pixel_symmetric":
        out.require(19, "this kind of resizing")
    for axis, scale in scales.items():
        # ONNX's checker multiplies exactly, but runtimes round the product to float32. The next float up suits both.
        if isinstance(size := x.shape[axis], int) and int(size * as_float32(scale)) != shape[axis]:
            if op.mode == "nearest":
                raise NotConvertibleError(f"ONNX's checker and runtimes round {size} × {scale:g} differently")
            scales[axis] = float(np.nextafter(np.float32(scale), np.float32(np.inf)))
    # Integer scales are equivalent to sizes, and let the other axes stay symbolic.
    ratios = [1 if axis not in changed else exact_quotient(shape[axis], x.shape[axis]) for axis in range(x.rank)]
    factors = [scales.get(axis, 1) for axis in range(x.rank)] if op.scales else ratios
    if all(isinstance(factor, int | float) for factor in factors):
        target = [out.literal([1] * own.batched + [factors[axis] for axis in own.axes(x.rank)], "float32"), None]
    else:
        target = [None, out.sizes(own.placed(shape))]
    value = out.node(
        "Resize",
        out.read(x, own),
        None,
        *target,
        mode=op.mode,
        coordinate_transformation_mode=op.coordinates,
        nearest_mode=op.nearest_rounding if op.mode == "nearest" else None,
        cubic_coeff_a=float(op.cubic_coefficient) if op.mode == "cubic" else None,
        exclude_outside=int(op.excludes_outside) or None,
        antialias=int(op.antialias) or None,
    )
    return Written(value, own)


@emits(ops.DepthToSpace, ops.SpaceToDepth)
def blocks(out: Emitter, op: ops.DepthToSpace | ops.SpaceToDepth, x: Operand) -> Result:
    wanted, to_space = Arrangement.channels_first(op.layout), isinstance(op, ops.DepthToSpace)
    if (
        len(op.block) == 2
        and op.block[0] == op.block[1]
        and x.dtype == "float32"
        and (to_space or not op.channels_first)
    ):
        mode = "CRD" if op.channels_first else None
        return Written(out.node(type(op).__name__, out.read(x, wanted), blocksize=op.block[0], mode=mode), wanted)
    fact = out.facts_of(op, x)[0]
    before, after = wanted.placed(x.shape), wanted.placed(Operand(fact).shape)
    deep, count = before if to_space else after, len(spatial_indices(op.layout))
    # Name each factor of the axes: n, c, the positions s0…, and the offsets within a block b0….
    sizes = {"n": deep[0], "c": quotient(deep[1], math.prod(op.block))}
    sizes |= {f"s{i}": deep[2 + i] for i in range(count)} | {f"b{i}": op.block[i] for i in range(count)}
    places = [f"b{i}" for i in range(count)]
    deep_parts = ["n", *(["c", *places] if op.channels_first else [*places, "c"]), *(f"s{i}" for i in range(count))]
    wide_parts = ["n", "c", *(f"{letter}{i}" for i in range(count) for letter in "sb")]
    old, new = (deep_parts, wide_parts) if to_space else (wide_parts, deep_parts)
    value = out.reshape(out.read(x, wanted), before, [sizes[part] for part in old])
    value = out.node("Transpose", value, perm=[old.index(part) for part in new])
    return Written(out.reshape(value, [sizes[part] for part in new], after), wanted)


@emits(ops.ChannelShuffle)
def channel_shuffle(out: Emitter, op: ops.ChannelShuffle, x: Operand) -> Result:
    own = arrangement_of(x)
    sizes, axis = own.placed(x.shape), own.position(op.axis, x.rank)
    split = [*sizes[:axis], op.groups, quotient(sizes[axis], op.groups), *sizes[axis + 1 :]]
    order = [*range(axis), axis + 1, axis, *range(axis + 2, len(split))]
    value = out.node("Transpose", out.reshape(out.read(x, own), sizes, split), perm=order)
    return Written(out.reshape(value, [split[each] for each in order], sizes), own)
