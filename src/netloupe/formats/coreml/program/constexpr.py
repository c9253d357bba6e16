"""The `constexpr_` operations, which give a constant from its compressed parts."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence

from netloupe import budget, limits
from netloupe.formats.coreml.program import decompression
from netloupe.formats.coreml.program.constants import Constant
from netloupe.formats.coreml.program.decompression import MisfitError
from netloupe.formats.coreml.program.encodings import block_numbers, gathered, picked, unpacked
from netloupe.formats.coreml.program.value_types import ValueType
from netloupe.model import format_shape
from netloupe.model.dtypes import is_float

_MAX_PARTS = 64
"""Most parts of one constant, over a whole chain. A part may be used twice, so reading could take exponential time."""
_MAX_COMPARED_ELEMENTS = 256
"""Most elements of a part that is identified by its values rather than by its place in the file."""


class _Parts:
    def __init__(self, parts: Mapping[str, Constant], results: Sequence[ValueType], place: str) -> None:
        self._parts, self.results, self.place = parts, results, place

    def optional(self, name: str) -> Constant | None:
        return self[name] if name in self._parts else None

    def __getitem__(self, name: str) -> Constant:
        part = self._parts.get(name)
        if part is None or part.dtype in (None, "string"):
            raise MisfitError(f"has no numbers as its {name}")
        return part

    def integers(self, name: str) -> tuple[int, ...]:
        numbers = self[name].elements(limits.RANK.most)
        if numbers is None or not all(isinstance(number, int) for number in numbers):
            raise MisfitError(f"has no whole numbers as its {name}")
        return numbers

    def axis(self, name: str) -> int | None:
        return next(iter(self.integers(name)), None) if name in self._parts else None

    def codes(self, name: str, bits: int) -> Constant:
        """Unpack narrow codes. CoreML6 stores them as bytes, with their shape in a separate part."""
        packed, shape = self[name], self.integers("shape")
        codes = Constant(shape, f"uint{bits}", packed.data and unpacked(packed.data, bits), packed.nbytes)
        if packed.dtype != "uint8" or min(shape, default=0) < 0 or packed.size != -(-codes.size * bits // 8):
            raise MisfitError(f"has {packed.nbytes:,} bytes for {format_shape(shape)} codes of {bits} bits")
        return codes


def _affine(parts: _Parts) -> Sequence[Constant]:
    codes, axis = parts["quantized_data"], parts.axis("axis") or 0
    rank = len(codes.shape)
    if not -rank <= axis < rank:
        raise MisfitError(f"has scales along axis {axis} of {format_shape(codes.shape)}")

    def along_axis(factor: Constant) -> Constant:
        if factor.size not in (1, codes.shape[axis]):
            raise MisfitError(f"has {factor.size:,} scales or zero points for an axis of {codes.shape[axis]:,}")
        return factor._replace(shape=tuple(factor.size if each == axis % rank else 1 for each in range(rank)))

    return [decompression.shifted_and_scaled(codes, along_axis(parts["scale"]), along_axis(parts["zero_point"]))]


def _blockwise(parts: _Parts) -> Sequence[Constant]:
    return [decompression.shifted_and_scaled(parts["data"], parts["scale"], parts.optional("offset"))]


def _cast(parts: _Parts) -> Sequence[Constant]:
    dtype = parts.results[0].dtype if parts.results else None
    if dtype is None or not is_float(dtype):
        raise MisfitError(f"is cast to {dtype or 'no type'}")
    return [decompression.converted(parts["source_val"], dtype)]


def _lut_to_dense(parts: _Parts) -> Sequence[Constant]:
    table = parts["lut"]
    if parts.optional("shape") is None:
        return [decompression.looked_up(parts["indices"], table, parts.axis("vector_axis"))]
    indices = parts.codes("indices", min(max(table.size.bit_length() - 1, 1), 8))
    return [decompression.looked_up(indices, table._replace(shape=(*[1] * len(indices.shape), table.size, 1)), None)]


def _sparse_to_dense(parts: _Parts) -> Sequence[Constant]:
    nonzero, mask = parts["nonzero_data"], parts.codes("mask", 1) if parts.optional("shape") else parts["mask"]
    if nonzero.dense_form and mask.dense_form is nonzero.dense_form:
        return [nonzero.dense_form]
    return [decompression.densified(nonzero, mask, parts.place)]


def _sparse_pair(dense: Constant, mask: Constant, count: int, place: str) -> Sequence[Constant]:
    """The mask and the values that a sparse operation gives. They usually go straight into the dense form again."""
    dense = decompression.masked(dense, mask)
    data = dense.data and mask.data and gathered(dense.data, mask.data, dense.size, count, place)
    values = Constant((count,), dense.dtype, data, dense.nbytes - mask.nbytes, dense_form=dense)
    return [mask._replace(dense_form=dense), values]


def _sparse_blockwise(parts: _Parts) -> Sequence[Constant]:
    nonzero, mask = parts["nonzero_data"], parts["data_mask"]
    codes = decompression.densified(nonzero, mask, parts.place)
    dense = decompression.shifted_and_scaled(codes, parts["scale"], parts.optional("offset"))
    return _sparse_pair(dense, mask, nonzero.size, parts.place)


def _lut_to_sparse(parts: _Parts) -> Sequence[Constant]:
    nonzero, mask, table = parts["indices_nonzero_data"], parts["indices_mask"], parts["lut"]
    indices = decompression.densified(nonzero, mask, parts.place)
    dense, narrow = decompression.looked_up(indices, table, parts.axis("vector_axis")), mask.data
    if dense.shape != mask.shape and narrow:
        sizes = dense.shape, mask.shape
        mask = decompression.derived(
            dense.shape, "uint1", lambda *run: picked(narrow, block_numbers(*sizes, *run)), mask
        )
    return _sparse_pair(dense, mask._replace(shape=dense.shape), nonzero.size * table.shape[-1], parts.place)


OPERATIONS: Mapping[str, Callable[[_Parts], Sequence[Constant]]] = {
    "constexpr_affine_dequantize": _affine,
    "constexpr_blockwise_shift_scale": _blockwise,
    "constexpr_cast": _cast,
    "constexpr_lut_to_dense": _lut_to_dense,
    "constexpr_lut_to_sparse": _lut_to_sparse,
    "constexpr_sparse_blockwise_shift_scale": _sparse_blockwise,
    "constexpr_sparse_to_dense": _sparse_to_dense,
}


def evaluate(op: str, parts: Mapping[str, Constant], results: Sequence[ValueType], place: str) -> list[Constant]:
    """The constants that an operation gives, without reading any elements yet. `place` is for messages."""
    part_count = 1 + sum(part.part_count for part in parts.values())
    if part_count > _MAX_PARTS:
        raise MisfitError(f"is made of more than {_MAX_PARTS} parts")
    budget.spend(budget.TENSOR * part_count)
    constants = OPERATIONS[op](_Parts(parts, results, place))
    made, stated = ([(each.shape, each.dtype) for each in side] for side in (constants, results))
    if made != stated:
        types = (" and ".join(f"{t} of {format_shape(s)}" for s, t in side[:2]) or "nothing" for side in (made, stated))
        raise MisfitError("has parts that give {}, but the file states {}".format(*types))
    if any(each.size > limits.MIB + limits.SPARSE_RATIO.most * each.nbytes for each in constants):
        raise MisfitError(f"goes beyond {limits.SPARSE_RATIO}")
    key = frozenset(map(_identity, parts.items())) if any(part.place for part in parts.values()) else None
    return [
        constant._replace(place=key and (op, index, key), part_count=part_count)
        for index, constant in enumerate(constants)
    ]


def _identity(named: tuple[str, Constant]) -> Hashable:
    """A key for a part. Functions that share a weight repeat its operation, with large parts at the same offsets."""
    name, part = named
    stated = part.place or (part.part_count == 1 and part.elements(_MAX_COMPARED_ELEMENTS))
    return name, part.shape, part.dtype, stated or object()
