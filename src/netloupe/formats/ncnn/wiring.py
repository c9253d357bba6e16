"""Joining layers by the names of their blobs, for ncnn and pnnx."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe import budget
from netloupe.model import Finding, Node, Value
from netloupe.model.ordering import execution_order


class Wiring:
    def __init__(self) -> None:
        self.values: dict[str, Value] = {}
        self._unwritten: set[str] = set()
        self._read_early: list[Value] = []
        self._repeated: list[Value] = []

    def blob_count(self, stated: int) -> int:
        """A blob that no layer writes is a fault of its own, so the header may count it or not."""
        count = len(self.values) + len(self._repeated)
        return min(count, max(stated, count - len(self._unwritten)))

    def read(self, names: Sequence[str]) -> list[Value]:
        values = self.values
        try:
            return [values[names[0]]] if len(names) == 1 else list(map(values.__getitem__, names))
        except KeyError:
            for name in names:
                if name not in values:
                    budget.spend_on_named(budget.VALUE, name)
                    values[name] = Value(name)
                    self._unwritten.add(name)
            return [values[name] for name in names]

    def write(self, names: Sequence[str]) -> list[Value]:
        """The caller has spent the budget for these values."""
        if len(names) == 1:
            value = Value(names[0])
            return [value if self.values.setdefault(value.name, value) is value else self._write_known(value)]
        new = list(map(Value, names))
        if list(map(self.values.setdefault, names, new)) == new:
            return new
        return [value if self.values[value.name] is value else self._write_known(value) for value in new]

    def _write_known(self, value: Value) -> Value:
        """For a blob whose name has occurred before."""
        if value.name in self._unwritten:
            self._unwritten.remove(value.name)
            self._read_early.append(value := self.values[value.name])
        else:  # readers stay with the first of that name, as in the runtime
            self._repeated.append(value)
        return value

    def in_order(self, nodes: list[Node]) -> list[Node]:
        return execution_order(nodes) if self._read_early else nodes

    def findings(self, needs_order: bool) -> list[Finding]:
        """Ask once the graph is built."""
        findings = [
            Finding(
                "warning",
                "repeated-value",
                f"writes {value.name}, as an earlier layer does, and all readers get the earlier one. Rename it.",
                value.producer,
            )
            for value in self._repeated
        ]
        late = [value for value in self._read_early if needs_order and value.producer]
        # What no order can mend is a cycle, which is reported as such.
        if late and all(map(_is_written_first, self.values.values())):
            message = f"reads {late[0].name} before the line that writes it, so the runtime finds it empty. Move it."
            findings.append(Finding("error", "undefined-value", message, late[0].consumers[0]))
        return findings


def _is_written_first(value: Value) -> bool:
    return value.producer is None or all(value.producer.index < reader.index for reader in value.consumers)
