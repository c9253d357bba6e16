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
        """The number of blobs to compare with the header's. An unwritten blob, a separate fault, may count or not."""
        count = len(self.values) + len(self._repeated)
        return min(count, max(stated, count - len(self._unwritten)))

    def join(self, inputs: Sequence[str], outputs: Sequence[str]) -> tuple[list[Value], list[Value]]:
        """The values that the next layer reads and writes. The caller must have charged the budget for its outputs."""
        values = self.values
        try:
            read = [values[inputs[0]]] if len(inputs) == 1 else list(map(values.__getitem__, inputs))
        except KeyError:
            read = list(map(self._read, inputs))
        if len(outputs) == 1:
            value = Value(outputs[0])
            return read, [value if values.setdefault(value.name, value) is value else self._write(value)]
        new = list(map(Value, outputs))
        if list(map(values.setdefault, outputs, new)) == new:
            return read, new
        return read, list(map(self._write, new))

    def _read(self, name: str) -> Value:
        if name not in self.values:
            budget.spend_on_named(budget.VALUE, name)
            self._unwritten.add(name)
            self.values[name] = Value(name)
        return self.values[name]

    def _write(self, value: Value) -> Value:
        """The value that a layer really writes: `value`, or an earlier one of the same name that was read too early."""
        if self.values[value.name] is value:
            return value
        if value.name in self._unwritten:
            self._unwritten.remove(value.name)
            self._read_early.append(value := self.values[value.name])
        else:  # readers keep the first value of that name, as in the runtime
            self._repeated.append(value)
        return value

    def in_order(self, nodes: list[Node]) -> list[Node]:
        return execution_order(nodes) if self._read_early else nodes

    def findings(self, needs_order: bool) -> list[Finding]:
        """The findings about the connections. Call this after the graph is built."""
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
        # If no order would work, the fault is a cycle, which is reported separately.
        if late and all(map(_is_written_first, self.values.values())):
            message = f"reads {late[0].name} before the line that writes it, so the runtime finds it empty. Move it."
            findings.append(Finding("error", "undefined-value", message, late[0].consumers[0]))
        return findings


def _is_written_first(value: Value) -> bool:
    return value.producer is None or all(value.producer.index < reader.index for reader in value.consumers)
