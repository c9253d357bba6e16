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
"""Most stored bytes read for each element of a setting.

A few elements may index a huge table, which we don't decode.
"""


class Codes(NamedTuple):
    """The integers in which a constant is stored, one for each of its elements."""

    dtype: str
    data: TensorData | None
    quantization: Quantization | None
    """The codes' quantisation; `None` if the weight file is missing."""
    is_complete: bool = True
    """Whether `quantization` alone gives the real numbers."""
    cuts_first_axis: bool = False
    """For indices: whether each table of `quantization` applies to a range of the first axis."""


class Constant(NamedTuple):
    shape: tuple[int, ...]
    dtype: str | None
    data: TensorData | None
    """The constant's elements, decompressed; `None` if they can't be read."""
    nbytes: int
    """The size in the files of all the constant's parts."""
    place: Hashable = None
    """A key that is equal for constants that are the same bytes of a weight file."""
    codes: Codes | None = None
    part_count: int = 1
    dense_form: Constant | None = None
    """For the values of a sparse tensor: that tensor with its zeros."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def elements(self, most: int) -> tuple[Any, ...] | None:
        """The constant's elements; `None` if there are more than `most`, or if they can't be read."""
        if self.data is None or self.size > most or (self.part_count > 1 and self.nbytes > _BYTES_PER_ELEMENT * most):
            return None
        budget.spend(self.size * self.part_count)
        try:
            return self.data.numbers(self.size)
        except ModelError:
            return None

    def tensor(self, name: str) -> Tensor:
        """The constant as a `Tensor`. A quantised or palettised weight holds its codes, in its full shape."""
        tensor, codes = Tensor(name, self.shape, unpacked_type(self.dtype), self.data, role="constant"), self.codes
        tensor.stated_bytes = self.nbytes
        if codes and is_float(self.dtype):
            tensor.dtype, tensor.quantization = codes.dtype, codes.quantization
            if codes.data and self.data:
                tensor.data = CodedData(codes.data, self.data, self.nbytes, codes.is_complete)
        return tensor
