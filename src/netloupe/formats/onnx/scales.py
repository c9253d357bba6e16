"""Reading the tensors that hold scales and zero points."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from netloupe import budget
from netloupe.formats.lazy_numbers import LazyNumbers
from netloupe.formats.onnx.encodings import ListedData, plain_numbers
from netloupe.model import DecodedData, Tensor

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_READ_AT_ONCE = 4096


class ScaleReader:
    """Reads each tensor of scales once, so that values that share a scale get equal quantisations."""

    def __init__(self) -> None:
        self._numbers: dict[Tensor, Sequence[float]] = {}

    def read(self, tensor: Tensor) -> Sequence[float] | None:
        """A tensor's numbers; `None` if they are not available, as when its external data is missing."""
        if tensor not in self._numbers:
            if not _holds_real_numbers(tensor):
                return None
            size = tensor.size or 0
            is_small = size <= _READ_AT_ONCE
            budget.spend(size // budget.NUMBERS if is_small else 0)
            self._numbers[tensor] = (is_small and plain_numbers(tensor)) or LazyNumbers(size, tensor.numpy)
        return self._numbers[tensor]


def times(scales: Sequence[float], factor: float) -> Sequence[float]:
    """The scales multiplied by a factor, computed on first use."""

    def read() -> Array:
        import numpy as np

        with np.errstate(all="ignore"):
            return (np.asarray(scales, np.float64) * factor).astype(np.float32)

    return LazyNumbers(len(scales), read)


def _holds_real_numbers(tensor: Tensor) -> bool:
    """Whether a tensor stores all of its real numbers. A sparse one does not, since its size is only declared."""
    if tensor.dtype in ("string", "complex64", "complex128") or isinstance(tensor.data, DecodedData):
        return False
    if isinstance(tensor.data, ListedData) and tensor.data.is_short_of(tensor.size or 0):
        return False
    return tensor.has_data and bool(tensor.size) and not tensor.quantization
