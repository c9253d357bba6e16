"""Tensors as PyTorch stores them: views, each with an offset and strides, of runs of bytes."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from netloupe import budget, limits
from netloupe.errors import ModelError
from netloupe.formats.arrays import byte_count, checked_shape
from netloupe.formats.pytorch.strides import StridedData, is_row_major, row_major, span
from netloupe.model import Quantization, RawData, Tensor, TensorData
from netloupe.model.dtypes import bit_width

if TYPE_CHECKING:
    from netloupe.catalog import Role
    from netloupe.storage import Source

_PLAIN = (
    "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64 complex32 complex64 "
    "complex128 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu"
)
# Types that PyTorch only stores, one or more to a byte, are shown as those bytes.
_BYTES = "bits8 bits1x8 bits2x4 bits4x2 float4_e2m1fn_x2"
DTYPES = {
    **{name: name for name in _PLAIN.split()},
    **dict.fromkeys(_BYTES.split(), "uint8"),
    **{f"{kind}{bits}": f"{kind}8" for kind in ("int", "uint") for bits in range(1, 8)},
    "qint8": "int8",
    "quint8": "uint8",
    "qint32": "int32",
    "quint4x2": "uint4",
    "quint2x4": "uint2",
    "half": "float16",
    "float": "float32",
    "double": "float64",
    "short": "int16",
    "int": "int32",
    "long": "int64",
    "bits16": "uint16",
}
"""Our name for each `torch.NAME`."""

STORAGE_DTYPES = {
    "Untyped": "uint8",
    "Byte": "uint8",
    "Char": "int8",
    "Short": "int16",
    "Int": "int32",
    "Long": "int64",
    "Bool": "bool",
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Float": "float32",
    "Double": "float64",
    "ComplexFloat": "complex64",
    "ComplexDouble": "complex128",
    "QInt8": "int8",
    "QUInt8": "uint8",
    "QInt32": "int32",
    "QUInt4x2": "uint4",
    "QUInt2x4": "uint2",
}
"""Our name for the element type of each `torch.NAMEStorage`."""


def storage_dtype(class_name: str) -> str | None:
    return STORAGE_DTYPES.get(class_name.rpartition(".")[2].removesuffix("Storage").lstrip("_"))


class Storage:
    """The bytes that tensors view. Before PyTorch 1.6, their position is known only after the pickle is read."""

    __slots__ = ("big_endian", "dtype", "elements", "name", "source")

    def __init__(
        self, name: str, dtype: str | None, elements: int, source: Source | None = None, big_endian: bool = False
    ) -> None:
        self.name = name
        self.dtype = dtype
        self.elements = elements
        self.source = source
        self.big_endian = big_endian


class Scales(NamedTuple):
    """A quantised tensor's scale and zero point: single numbers or, with an `axis`, one for each index along it."""

    scale: float | tuple[float, ...] | StoredTensor
    zero_point: float | tuple[float, ...] | StoredTensor
    axis: int | None = None


class StoredTensor:
    """A pickled tensor. Without a storage, as on the meta device, it has a shape but no values."""

    __slots__ = ("dtype", "inner", "is_parameter", "offset", "requires_grad", "scales", "shape", "storage", "strides")

    def __init__(
        self, storage: Storage | None, dtype: str | None, shape: object, strides: object, offset: object, place: str
    ) -> None:
        """`strides` and `offset` count elements; `strides=None` means row-major. `place` prefixes error messages."""
        self.storage = storage
        self.dtype = dtype
        self.shape = checked_shape(shape, f"{place}: a tensor")
        self.strides = (
            row_major(self.shape) if strides is None else checked_shape(strides, f"{place}: a tensor's stride")
        )
        if type(offset) is not int or not 0 <= offset <= limits.DIMENSION.most or len(self.strides) != len(self.shape):
            raise ModelError(f"{place}: a tensor's offset or strides do not fit its shape. The file is damaged.")
        budget.spend(budget.TENSOR + len(self.shape))
        self.offset = offset
        self.is_parameter = False
        self.requires_grad = False
        self.scales: Scales | None = None
        self.inner: Sequence[tuple[str, StoredTensor]] = ()
        """The tensors that a subclass without a storage keeps its values in, by the names of its attributes."""

    def view_as(self, other: StoredTensor) -> None:
        self.storage, self.dtype, self.offset = other.storage, other.dtype, other.offset
        self.shape, self.strides = other.shape, other.strides

    def __repr__(self) -> str:
        return f"StoredTensor({self.shape}, {self.dtype})"

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def key(self) -> Hashable:
        """A key that is equal for tied tensors: the same elements of the same storage, in the same order."""
        if self.storage is None or not self.size:
            return self
        steps = [stride if size > 1 else 0 for size, stride in zip(self.shape, self.strides, strict=True)]
        # Text, since a file could make the hashes of numbers collide.
        return self.storage, f"{self.dtype} {self.offset} {self.shape} {steps}"

    @property
    def is_cut_off(self) -> bool:
        """Whether the file lacks values that it should have."""
        if self.storage is None or self.dtype is None or not self.size:
            return False
        source = self.storage.source
        return source is None or self._end > source.size

    @property
    def _end(self) -> int:
        return byte_count((self.offset + span(self.shape, self.strides),), self.dtype or "")

    @property
    def data(self) -> TensorData | None:
        """The tensor's data; `None` if it has no values, or none that NumPy can hold."""
        storage, dtype, bits = self.storage, self.dtype, bit_width(self.dtype)
        if storage is None or storage.source is None or dtype in (None, "complex32") or not bits or self.is_cut_off:
            return None
        is_plain = is_row_major(self.shape, self.strides)
        if bits < 8 and (not is_plain or self.offset * bits % 8):
            return None
        start, end = (self.offset * bits // 8, self._end) if self.size else (0, 0)
        stored = RawData(storage.source.slice(start, end - start), str(dtype), storage.big_endian)
        return stored if is_plain else StridedData(stored, str(dtype), self.shape, self.strides)

    def numbers(self) -> tuple[float, ...] | None:
        """The tensor's values as a flat tuple, read without NumPy for the common types; `None` if it has none."""
        data = self.data
        if data is None:
            return None
        budget.spend(self.size // budget.NUMBERS + budget.RECORD)
        return data.numbers(self.size)

    @property
    def quantization(self) -> Quantization | None:
        if self.scales is None:
            return None
        scale, zero = _listed(self.scales.scale), _listed(self.scales.zero_point)
        if not scale or not zero:
            return None
        axis, zero_point = self.scales.axis, self.scales.zero_point
        if isinstance(zero_point, StoredTensor) and "float" in (zero_point.dtype or ""):
            scheme = "per_channel_affine_float_qparams"
        else:
            scheme = "per_tensor_affine" if axis is None else "per_channel_affine"
        signed = not (self.dtype or "").startswith("u")
        return Quantization(scale, zero, axis, bits=bit_width(self.dtype) or 8, signed=signed, scheme=scheme)

    def tensor(self, name: str, role: Role = "weight", label: str = "") -> Tensor:
        """Create a new `Tensor`, whose values are read on demand."""
        return Tensor(name, self.shape, self.dtype, self.data, role=role, label=label, quantization=self.quantization)


def _listed(part: float | tuple[float, ...] | StoredTensor) -> tuple[float, ...] | None:
    if isinstance(part, StoredTensor):
        return None if "complex" in (part.dtype or "") else part.numbers()
    return part if isinstance(part, tuple) else (part,)


def storage_tensor(storage: Storage) -> StoredTensor:
    """A whole storage as a tensor with one axis."""
    return raw_tensor(storage, storage.dtype, (storage.elements,))


def raw_tensor(
    storage: Source | Storage,
    dtype: str | None,
    shape: Sequence[int],
    strides: Sequence[int] | None = None,
    offset: int = 0,
    big_endian: bool = False,
) -> StoredTensor:
    """A tensor that views raw bytes, as in a .pt2 file. Tensors have equal `key`s only if they share a `Storage`."""
    if not isinstance(storage, Storage):
        storage = Storage(storage.name, "uint8", storage.size, storage, big_endian)
    return StoredTensor(storage, dtype, shape, strides, offset, storage.name)
