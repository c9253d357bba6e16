"""Tensors whose values are not simply those of their storage: sparse ones, and conjugated or negated views."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from netloupe import limits
from netloupe.errors import ModelError
from netloupe.formats.arrays import byte_count
from netloupe.formats.pytorch.tensors import StoredTensor
from netloupe.model import DecodedData, TensorData

if TYPE_CHECKING:
    from collections.abc import Hashable

    from netloupe.model.dtypes import Array


class SparseTensor(StoredTensor):
    """A sparse tensor, which is shown as the dense tensor that it stands for."""

    __slots__ = ("_indices", "_layout", "_place", "_values")

    def __init__(self, layout: str, indices: list[StoredTensor], values: StoredTensor, shape: object, place: str):
        """`layout` is "coo" with one tensor of `indices`, or "csr", "csc", "bsr" or "bsc" with two."""
        super().__init__(None, values.dtype, shape, None, 0, place)
        self._layout = layout
        self._indices = indices
        self._values = values
        self._place = f"{place}: a sparse tensor"

    @property
    def data(self) -> TensorData | None:
        parts = [part.data for part in (*self._indices, self._values)]
        if None in parts:
            return None
        stored = sum(part.nbytes for part in parts if part)
        sizes = (byte_count(part.shape, part.dtype or "") for part in (self, *self._indices, self._values))
        return DecodedData(lambda: self._dense(stored), stored, max(sizes), self._place)

    def _dense(self, stored_bytes: int) -> Array:
        import numpy as np

        limits.check_sparsity(self.size, stored_bytes, self._place)
        *indices, values = (part.tensor("").numpy() for part in (*self._indices, self._values))
        try:
            if any(index.dtype.kind != "i" or (index < 0).any() for index in indices):
                raise ValueError
            dense = np.zeros(self.shape, values.dtype)
            with np.errstate(all="ignore"):
                if self._layout == "coo":
                    np.add.at(dense[None], (np.zeros(len(values), int), *indices[0]), values)
                else:
                    self._expand(dense, indices[0], indices[1], values)
        except (ValueError, IndexError, TypeError, ZeroDivisionError):
            raise ModelError(f"{self._place} has indices that do not fit its shape. The file is damaged.") from None
        return dense

    def _expand(self, dense: Array, starts: Array, indices: Array, values: Array) -> None:
        """Fill `dense` from compressed rows or columns, or blocks of them, between any batch axes and dense axes."""
        import numpy as np

        rank, count = starts.ndim - 1, indices.shape[-1]
        batch, (rows, columns), tail = math.prod(self.shape[:rank]), self.shape[rank : rank + 2], self.shape[rank + 2 :]
        height, width = values.shape[rank + 1 : rank + 3] if self._layout.startswith("b") else (1, 1)
        blocks = dense.reshape(batch, rows // height, height, columns // width, width, *tail).swapaxes(2, 3)
        lengths: Array = np.diff(starts.reshape(batch, -1).astype(np.int64))
        if (lengths < 0).any() or (lengths.sum(1) != count).any():
            raise ValueError
        items, lines = np.divmod(np.repeat(np.arange(lengths.size), lengths.ravel().astype(np.intp)), lengths.shape[1])
        places = (lines, indices.ravel()) if self._layout.endswith("r") else (indices.ravel(), lines)
        blocks[(items, *places)] = values.reshape(batch * count, height, width, *tail)


class FlaggedTensor(StoredTensor):
    """A view that PyTorch conjugates or negates as it is read."""

    __slots__ = ("is_conjugated", "is_negated")

    is_conjugated: bool
    is_negated: bool

    @property
    def key(self) -> Hashable:
        return super().key, self.is_conjugated, self.is_negated

    @property
    def data(self) -> TensorData | None:
        stored = super().data
        if stored is None or self.dtype == "bool":
            return stored

        def decode() -> Array:
            values = stored.read(0, self.size)
            values = values.conj() if self.is_conjugated and values.dtype.kind == "c" else values
            return -values if self.is_negated else values

        place = self.storage.source.name if self.storage and self.storage.source else ""
        return DecodedData(decode, stored.nbytes, byte_count(self.shape, self.dtype or ""), f"{place}: a tensor")
