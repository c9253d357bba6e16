"""A method's table of values: tensors, numbers and lists, which instructions name by their index."""

from __future__ import annotations

from typing import NamedTuple

from netloupe import budget
from netloupe.formats.executorch.layouts import Layout, read_layout
from netloupe.wire.flatbuffers import Table

_STATIC, _UNBOUNDED = 0, 2
_NONE, _TENSOR, _STRING, _INT_LIST, _TENSOR_LIST, _OPTIONAL_TENSOR_LIST = 1, 5, 6, 7, 10, 11
_NUMBERS = {2: ("q", 0), 3: ("?", False), 4: ("d", 0.0)}
_NUMBER_LISTS = {8: "d", 9: "?"}

Place = tuple[int, int]
"""A block of planned memory, and an offset in it."""


class TensorInfo(NamedTuple):
    layout: Layout
    dynamism: int
    place: Place | None
    buffer: int
    """The index of the program's constant that the tensor initially holds; 0 for none."""
    name: str = ""
    is_external: bool = False
    mutable_segment: int = 0

    @property
    def is_static(self) -> bool:
        return self.dynamism == _STATIC

    @property
    def largest_shape(self) -> tuple[int, ...] | None:
        """The upper bound of each axis; `None` if there is none. The file does not say which axes actually vary."""
        return None if self.dynamism == _UNBOUNDED else self.layout.sizes

    @property
    def has_data(self) -> bool:
        return self.buffer > 0 or self.is_external


class Indices(NamedTuple):
    """A list of other values. -1 stands for None."""

    items: tuple[int, ...]


Stated = TensorInfo | Indices | bool | int | float | str | list[float] | None
"""An entry in the table of values. For a number that an instruction computes, the entry is a dummy."""


def read_values(method: Table) -> list[Stated]:
    values = [_read_value(table) for table in method.tables(2, "value")]
    for index, value in enumerate(values):
        for item in value.items if isinstance(value, Indices) else ():
            if item != -1 and (not 0 <= item < len(values) or isinstance(values[item], Indices | list)):
                raise method.buffer.damaged(f"value {index}", f"lists value {item:,}, which is no tensor or number")
    return values


def _read_value(union: Table) -> Stated:
    kind, table = union.scalar(0, "B"), union.table(1)
    if table is None or kind == _NONE:
        return None
    if kind == _TENSOR:
        return _read_tensor(table)
    if kind == _STRING:
        return table.string(0)
    if kind in _NUMBERS:
        number: float = table.scalar(0, *_NUMBERS[kind])
        return number
    if kind in _NUMBER_LISTS:
        return list(table.numbers(0, _NUMBER_LISTS[kind]))
    if kind in (_INT_LIST, _TENSOR_LIST, _OPTIONAL_TENSOR_LIST):
        return Indices(table.numbers(0, "q" if kind == _INT_LIST else "i"))
    raise table.buffer.damaged(table.what, f"is of the unknown kind {kind}")


def _read_tensor(table: Table) -> TensorInfo:
    budget.spend(budget.TENSOR)
    memory, extra = table.table(6), table.table(9)
    place = (memory.scalar(0, "I"), memory.scalar(1, "I") | memory.scalar(2, "I") << 32) if memory else None
    more = (extra.string(1), extra.scalar(2, "b") == 1, extra.scalar(0, "Q")) if extra else ("", False, 0)
    return TensorInfo(read_layout(table, 2), table.scalar(8, "b"), place, table.scalar(5, "I"), *more)
