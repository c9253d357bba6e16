"""The values of one graph, which its layers name by number."""

from __future__ import annotations

from netloupe import budget, limits
from netloupe.model import Value
from netloupe.wire.flatbuffers import Table


class Tensors:
    """A graph's values by number. A layer may write a number again, as in-place layers do, which gives a new value."""

    def __init__(self, names: list[str], descriptions: list[Table]) -> None:
        self.names = names
        self.descriptions = {table.scalar(1, "i"): table for table in descriptions}
        """The entries of `extraTensorDescribe`, by their tensors' numbers."""
        self.numbers: dict[Value, int] = {}
        self._current: dict[int, Value] = {}
        self._by_name: dict[str, int] | None = None

    def read(self, number: int, user: Table) -> Value:
        return self._current.get(number) or self.write(number, user)

    def write(self, number: int, user: Table) -> Value:
        if not 0 <= number < len(self.names):
            raise user.buffer.damaged(user.what, f"names tensor {number:,}, but its graph has {len(self.names):,}")
        name = self.names[number] or f"tensor {number}"
        budget.spend_on_named(budget.VALUE, name)
        value = self._current[number] = Value(name)
        self.numbers[value] = number
        return value

    def named(self, name: str) -> Value:
        """The last value of that name, or one that no layer writes."""
        if self._by_name is None:
            self._by_name = {self.names[number]: number for number in self._current}
        budget.spend_on_named(budget.VALUE, name)
        return self._current[self._by_name[name]] if name in self._by_name else Value(name)

    def ports(self, table: Table, slot: int, writes: bool = False) -> list[Value]:
        limits.PORTS.check(table.count(slot), table.place)
        numbers = table.numbers(slot, "i")
        budget.spend(len(numbers))
        return [self.write(number, table) if writes else self.read(number, table) for number in numbers]
