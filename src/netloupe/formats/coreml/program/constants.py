"""A value that is known before the program runs: a setting, a weight, or a part of a compressed one."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any, NamedTuple

from netloupe import budget
from netloupe.errors import ModelError
from netloupe.formats.coreml.program.encodings import CodedData
from netloupe.formats.coreml.program.value_types import unpacked_type
from netloupe.model import Quantization, Tensor, TensorData
from netloupe.model.dtypes import is_float

_BYTES_PER_ELEMENT = 8
"""A few elements may be picked from a huge table, which is not decoded for the sake of a setting."""


class Codes(NamedTuple):
    """The integers in which a constant is stored, one for each of its elements."""

    dtype: str
    data: TensorData | None
    quantization: Quantization | None
    """`None` without the weight file."""
    is_complete: bool = True
    """Whether `quantization` alone gives the real numbers."""
    cuts_first_axis: bool = False
    """For indices: whether each table of `quantization` serves a run along the first axis."""


class Constant(NamedTuple):
    shape: tuple[int, ...]
    dtype: str | None
    data: TensorData | None
    """Its elements, decompressed; `None` if they can't be read."""
    nbytes: int
    """Of all that it is made of, in the files."""
    place: Hashable = None
    """Equal for constants that are the same bytes of a weight file."""
    codes: Codes | None = None
    part_count: int = 1
    dense_form: Constant | None = None
    """For the values of a sparse tensor: that tensor with its zeros."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def elements(self, most: int) -> tuple[Any, ...] | None:
        """`None` if there are more, or if they can't be read."""
        if self.data is None or self.size > most or (self.part_count > 1 and self.nbytes > _BYTES_PER_ELEMENT * most):
            return None
        budget.spend(self.size * self.part_count)
        try:
            return self.data.numbers(self.size)
        except ModelError:
            return None

    def tensor(self, name: str) -> Tensor:
        """A quantised or palettised weight holds its codes, in its full shape."""
        tensor, codes = Tensor(name, self.shape, unpacked_type(self.dtype), self.data, role="constant"), self.codes
        tensor.stated_bytes = self.nbytes
        if codes and is_float(self.dtype):
            tensor.dtype, tensor.quantization = codes.dtype, codes.quantization
            if codes.data and self.data:
                tensor.data = CodedData(codes.data, self.data, self.nbytes, codes.is_complete)
        return tensor
