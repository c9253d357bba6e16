"""A weight tensor, whose shape is known at once and whose values are read on demand."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, cast

from netloupe.errors import ModelError
from netloupe.model.dtypes import bit_width
from netloupe.model.shape import Shape, element_count, format_shape

if TYPE_CHECKING:
    from netloupe.catalog import Role
    from netloupe.model.dtypes import Array
    from netloupe.model.quantization import Quantization
    from netloupe.model.tensor_data import TensorData

CHUNK = 2**20


class Tensor:
    """A weight. Layers that share one hold the same object. Without a weight file it has a shape but no data."""

    __slots__ = ("axes", "base", "data", "dtype", "label", "name", "quantization", "role", "shape", "stated_bytes")

    def __init__(
        self,
        name: str,
        shape: Shape | None,
        dtype: str | None = None,
        data: TensorData | None = None,
        role: Role = "weight",
        label: str = "",
        axes: str = "",
        quantization: Quantization | None = None,
    ) -> None:
        self.name = name
        """The tensor's name in the file, or its label if the file gives it none."""
        self.label = label or name
        """The tensor's name within its layer, such as "weight" or "bias"."""
        self.shape = shape
        self.dtype = dtype
        self.data = data
        self.role = role
        self.axes = axes
        """One letter per axis, as in `catalog.Weight`; empty if not known."""
        self.quantization = quantization
        self.base: Tensor | None = None
        """The weight that this one is a view of, as with a tied, transposed matrix. Totals count only the base."""
        self.stated_bytes: int | None = None
        """The size in the file, where it does not follow from `dtype`. `nbytes` uses it when there is no data."""

    def __repr__(self) -> str:
        return f"Tensor({self.name!r}, {format_shape(self.shape)}, {self.dtype})"

    @property
    def has_data(self) -> bool:
        return self.data is not None

    @property
    def size(self) -> int | None:
        """The number of elements."""
        return element_count(self.shape)

    @property
    def nbytes(self) -> int | None:
        if self.data is not None:
            return self.data.nbytes
        if self.stated_bytes is not None:
            return self.stated_bytes
        size, bits = self.size, bit_width(self.dtype)
        return None if size is None or bits is None else -(-size * bits // 8)

    def numpy(self) -> Array:
        """The values as stored."""
        return self._whole(real=False)

    def dequantized(self) -> Array:
        """The real numbers that the stored values stand for."""
        return self._whole(real=True)

    def _whole(self, real: bool) -> Array:
        values = self.read(0, self.size or 0, real=real)
        try:
            return values.reshape(cast("tuple[int, ...]", self.shape))
        except ValueError:  # NumPy limits the number of axes, and their lengths even in an empty array
            raise ModelError(f"tensor {self.name}: no array can have the shape {format_shape(self.shape)}") from None

    def chunks(self, *, real: bool = False, length: int = CHUNK) -> Iterator[Array]:
        """All values in row-major order, as flat arrays of `length` elements; the last may be shorter."""
        size = self.size or 0
        whole = self.read(0, size, real=real) if self.data is None or not self.data.is_seekable else None
        for start in range(0, size, length):
            yield self.read(start, length, real=real) if whole is None else whole[start : start + length]

    def read(self, start: int, count: int, *, real: bool = False) -> Array:
        """Up to `count` elements from the flat index `start`. With `real`, quantised values are dequantised."""
        size = self.size
        if self.data is None or size is None:
            raise ModelError(f"tensor {self.name}: has no values. Is the weight file missing?")
        count = max(0, min(count, size - start))
        if real and (decoded := self.data.read_real(start, count)) is not None:
            return decoded
        values = self.data.read(start, count)
        if values.size != count:
            raise ModelError(f"tensor {self.name}: has too few values for its shape {format_shape(self.shape)}")
        if not real or self.quantization is None or not count:
            return values
        try:
            return self.quantization.dequantize(values, start, cast("tuple[int, ...]", self.shape))
        except (ValueError, IndexError) as error:
            raise ModelError(f"tensor {self.name}: can't be dequantised: {error}") from None


class TransientTensor(Tensor):
    """A tensor that a PyTorch module holds but leaves out of its `state_dict`, such as a computed table."""

    __slots__ = ()


def distinct(tensors: Iterable[Tensor]) -> list[Tensor]:
    """The tensors without duplicates, and with each view replaced by its `base`."""
    return list({tensor.base or tensor: None for tensor in tensors})
