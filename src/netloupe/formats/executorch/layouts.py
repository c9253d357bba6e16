"""A tensor's element type, sizes and order in memory, as programs and .ptd files both state them."""

from __future__ import annotations

from typing import NamedTuple

from netloupe import limits
from netloupe.dialects.aten.dtypes import SCALAR_TYPES
from netloupe.formats.arrays import byte_count
from netloupe.formats.executorch.segments import Region
from netloupe.formats.pytorch.strides import row_major
from netloupe.formats.pytorch.tensors import raw_tensor
from netloupe.model import TensorData
from netloupe.wire.flatbuffers import Table

_DTYPES = {**SCALAR_TYPES, 16: "uint8", 17: "uint8", 22: "uint16"}  # the runtime takes packed types as plain bits


class Layout(NamedTuple):
    dtype: str | None
    sizes: tuple[int, ...]
    order: tuple[int, ...]
    """The order of the axes in memory, outermost first."""

    @property
    def nbytes(self) -> int:
        """The size in bytes; 0 for an unknown element type."""
        return byte_count(self.sizes, self.dtype) if self.dtype else 0

    @property
    def is_row_major(self) -> bool:
        return self.order == tuple(range(len(self.order)))

    @property
    def inverse_order(self) -> list[int]:
        return sorted(range(len(self.order)), key=self.order.__getitem__)

    def data(self, region: Region) -> TensorData | None:
        """The values in a region of `nbytes`, unless the file ends before them."""
        if region.is_cut_off:
            return None
        steps = row_major(tuple(self.sizes[axis] for axis in self.order))
        strides = None if self.is_row_major else tuple(steps[place] for place in self.inverse_order)
        return raw_tensor(region.source("a tensor"), self.dtype, self.sizes, strides).data


def read_layout(table: Table, sizes_slot: int) -> Layout:
    limits.RANK.check(table.count(sizes_slot), table.place)
    sizes, order = table.numbers(sizes_slot, "i"), table.numbers(sizes_slot + 1, "B")
    if min(sizes, default=0) < 0:
        raise table.buffer.damaged(table.what, "has a negative size")
    if order and sorted(order) != list(range(len(sizes))):
        raise table.buffer.damaged(table.what, "has an order of axes that does not fit its sizes")
    return Layout(_DTYPES.get(table.scalar(0, "b")), sizes, order or tuple(range(len(sizes))))
