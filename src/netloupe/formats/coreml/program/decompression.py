"""The three ways in which a program compresses a constant: scaled codes, a table, and a mask. They may be chained."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

from netloupe.formats.coreml.program.constants import Codes, Constant
from netloupe.formats.coreml.program.encodings import DerivedData, Run, block_numbers, picked, scattered
from netloupe.formats.lazy_numbers import LazyNumbers
from netloupe.model import Quantization, TensorData, format_shape
from netloupe.model.dtypes import bit_width, is_float, is_integer, numpy_dtype
from netloupe.model.text import plural

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_INDEX_TYPES = ("uint1", "uint2", "uint3", "uint4", "uint6", "uint8")
_MAX_EXTRA_TABLE_ENTRIES = 2**16
"""How many more entries a weight's derived tables may have than the weight has elements."""


class MisfitError(Exception):
    """Raised when a compressed constant's parts do not fit together. The message follows the constant's name."""


def derived(shape: tuple[int, ...], dtype: str | None, run: Run, *parts: Constant) -> Constant:
    """A constant that `run` computes from `parts`. It has data only if all of the parts have."""
    data, nbytes = [part.data for part in parts if part.data], sum(part.nbytes for part in parts)
    return Constant(shape, dtype, DerivedData(run, data, nbytes) if len(data) == len(parts) else None, nbytes)


def _data(constant: Constant) -> TensorData:
    """A constant's data, for `run` functions, which `derived` keeps only if the data is there."""
    return cast(TensorData, constant.data)


def _check_blocks(what: str, counts: Sequence[int], shape: Sequence[int]) -> None:
    if len(counts) != len(shape) or any(
        not count or not size or size % count for size, count in zip(shape, counts, strict=True)
    ):
        raise MisfitError(f"has {what} for {format_shape(tuple(counts))} blocks of {format_shape(tuple(shape))}")


def converted(source: Constant, dtype: str) -> Constant:
    def run(start: int, count: int) -> Array:
        import numpy as np

        with np.errstate(all="ignore"):
            return _data(source).read(start, count).astype(numpy_dtype(dtype))

    return derived(source.shape, dtype, run, source)._replace(codes=source.codes)


def shifted_and_scaled(codes: Constant, scale: Constant, offset: Constant | None) -> Constant:
    """(codes − offset) × scale. The scale and the offset have an element for each block."""
    factors = [scale, offset] if offset else [scale]
    for what, factor in zip(("scales", "offsets"), factors, strict=False):
        _check_blocks(what, factor.shape, codes.shape)
    if not is_float(scale.dtype):
        raise MisfitError(f"has scales of {scale.dtype}")

    def run(start: int, count: int) -> Array:
        import numpy as np

        scales, *offsets = (_spread(factor, codes.shape, start, count) for factor in factors)
        with np.errstate(all="ignore"):
            real: Array = (_data(codes).read(start, count).astype(np.float32) - sum(offsets)) * scales
            return real.astype(numpy_dtype(scale.dtype or "float32"))

    result = derived(codes.shape, scale.dtype, run, codes, *factors)
    if not is_integer(codes.dtype):
        return result._replace(codes=_rescaled_table(codes, result, factors))
    quantization = _affine(codes, scale, offset) if result.data else None
    return result._replace(codes=Codes(codes.dtype or "", codes.data, quantization))


def _spread(factor: Constant, shape: Sequence[int], start: int, count: int) -> Array:
    """The factor of each element's block, for a range of elements."""
    return picked(_data(factor), block_numbers(shape, factor.shape, start, count)).astype("float32")


def _affine(codes: Constant, scale: Constant, offset: Constant | None) -> Quantization:
    """The scales as a `Quantization`. That has blocks along one axis only, so a wider block's scale is repeated."""
    shape = codes.shape
    counts = tuple(map(math.lcm, scale.shape, offset.shape if offset else scale.shape))
    block = tuple(size // count for size, count in zip(shape, counts, strict=True))
    cut = [axis for axis, count in enumerate(counts) if count > 1]
    axis, block_size, scheme = (cut[0] if cut else None), None, "linear"
    if len(cut) > 1:
        axis = max(range(len(shape)), key=lambda each: block[each])
        block_size, scheme = block[axis], f"linear, in blocks of {format_shape(block)}"
        counts = tuple(counts[each] if each == axis else size for each, size in enumerate(shape))
    elif cut:
        counts = tuple(size if each == axis else 1 for each, size in enumerate(shape))

    def numbers(factor: Constant) -> LazyNumbers:
        return LazyNumbers(math.prod(counts), lambda: _spread(factor, counts, 0, math.prod(counts)))

    bits, is_signed = bit_width(codes.dtype) or 8, not (codes.dtype or "").startswith("u")
    zero_point = numbers(offset) if offset else (0,)
    return Quantization(numbers(scale), zero_point, axis, block_size, bits, is_signed, scheme=scheme)


def _rescaled_table(palettised: Constant, result: Constant, factors: Sequence[Constant]) -> Codes | None:
    """The codes of a palettised weight that is then scaled by channel, which in effect has a table for each channel."""
    codes, counts = palettised.codes, factors[0].shape
    if codes is None or result.data is None or codes.quantization is None:
        return codes and codes._replace(quantization=None)
    table, entries = codes.quantization.table, 2**codes.quantization.bits
    if (
        table is None
        or len(factors) > 1
        or len(table) % entries
        or factors[0].size * entries > result.size + _MAX_EXTRA_TABLE_ENTRIES
    ):
        return None
    tables, channels = len(table) // entries, factors[0].size
    if tables > 1 and (channels != counts[0] or channels % tables or not codes.cuts_first_axis):
        return None

    def read() -> Array:
        import numpy as np

        rows = np.asarray(table, np.float32).reshape(tables, entries).repeat(channels // tables, 0)
        with np.errstate(all="ignore"):
            scaled: Array = rows * _data(factors[0]).read(0, channels).astype(np.float32)[:, None]
        return scaled

    scheme = f"{codes.quantization.scheme}, with {plural(channels, 'scale')}"
    scaled = Quantization(
        bits=codes.quantization.bits, signed=False, table=LazyNumbers(channels * entries, read), scheme=scheme
    )
    return Codes(codes.dtype, codes.data, scaled, is_complete=False)


def looked_up(indices: Constant, table: Constant, vector_axis: int | None) -> Constant:
    """Look up indices in a table of blocks per axis × entries × vector length. Vectors run along `vector_axis`."""
    *counts, entries, length = (0, 0, *table.shape)[-max(2, len(table.shape)) :]
    bits = bit_width(indices.dtype) or 0
    if indices.dtype not in _INDEX_TYPES or entries != 2**bits or not length:
        raise MisfitError(f"has indices of {indices.dtype} for a table of {format_shape(table.shape)}")
    rank = len(indices.shape)
    if length > 1 and (vector_axis is None or not -rank <= vector_axis < rank):
        raise MisfitError("has a table of vectors, but no axis for them")
    axis = (vector_axis or 0) % max(rank, 1)
    shape = tuple(size * length if each == axis else size for each, size in enumerate(indices.shape))
    _check_blocks("tables", counts, indices.shape)

    def codes(start: int, count: int) -> Array:
        if length == 1:
            return _data(indices).read(start, count)
        return picked(_data(indices), block_numbers(shape, indices.shape, start, count))

    def run(start: int, count: int) -> Array:
        import numpy as np

        rows = block_numbers(shape, counts, start, count) * entries + codes(start, count)
        if length > 1:
            rows = rows * length + np.arange(start, start + count) // max(math.prod(shape[axis + 1 :]), 1) % length
        return picked(_data(table), rows)

    result, tables = derived(shape, table.dtype, run, indices, table), math.prod(counts)
    scheme = "palettised" + f", with {tables:,} tables" * (tables > 1) + f", in vectors of {length}" * (length > 1)
    entries_in_all = LazyNumbers(table.size, lambda: _data(table).read(0, table.size))
    quantization = Quantization(bits=bits, signed=False, table=entries_in_all, scheme=scheme) if result.data else None
    stored = derived(shape, indices.dtype, codes, indices).data
    cuts_first_axis = length == 1 and math.prod(counts[1:]) == 1
    return result._replace(codes=Codes(indices.dtype, stored, quantization, tables == length == 1, cuts_first_axis))


def densified(nonzero: Constant, mask: Constant, place: str) -> Constant:
    """Expand a sparse constant: its values go, in order, where the mask is set, and the rest is zero."""
    if mask.dtype != "uint1" or len(nonzero.shape) != 1 or nonzero.size > mask.size:
        sizes = f"{format_shape(nonzero.shape)} values for a {mask.dtype} mask of {format_shape(mask.shape)}"
        raise MisfitError(f"has {sizes}")
    data = nonzero.data and mask.data and scattered(nonzero.data, nonzero.size, mask.data, mask.size, place)
    return Constant(mask.shape, nonzero.dtype, data, nonzero.nbytes + mask.nbytes)


def masked(dense: Constant, mask: Constant) -> Constant:
    """`dense` with zeros where the mask is not set. The size of `dense` already includes the mask's bytes."""

    def run(start: int, count: int) -> Array:
        import numpy as np

        values = _data(dense).read(start, count)
        return np.where(_data(mask).read(start, count), values, values.dtype.type(0))

    result = derived(dense.shape, dense.dtype, run, dense, mask._replace(nbytes=0))
    return result._replace(codes=dense.codes and dense.codes._replace(is_complete=False, cuts_first_axis=False))
