"""The values that the nodes of one graph or function write, found by the names that their readers use."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import accumulate

from netloupe.formats.tensorflow.definitions import NodeDef
from netloupe.formats.tensorflow.traversal import Reference, parse_reference
from netloupe.model import Value


class Outputs:
    def __init__(self, nodes: Sequence[NodeDef], results: Sequence[str], fed: Mapping[Reference, Value]) -> None:
        """`fed` holds a function's arguments, or a signature's inputs."""
        self._readers, self._results = nodes, results
        self._values = dict(fed)
        self._written: dict[str, tuple[Sequence[Value], Mapping[str, range]]] = {}
        self.early: dict[str, dict[Reference, Value]] = {}
        """For each node, the values that were read before it was built, as at the start of a loop."""

    def record(self, node: str, values: Sequence[Value], counts: Mapping[str, int]) -> None:
        """Record a node's outputs.

        `counts` has the number at each named port; if it is empty, port names are ignored.
        """
        ends = accumulate(counts.values())
        self._written[node] = (
            values,
            {port: range(end - counts[port], end) for port, end in zip(counts, ends, strict=True)},
        )

    def adopt_early(self, node: str, values: list[Value], counts: Mapping[str, int]) -> None:
        """Replace a node's new outputs with the values that were read before it was built."""
        self.record(node, values, counts)
        for reference, value in self.early.pop(node, {}).items():
            if (index := self._index(reference)) is not None:
                value.name, values[index] = values[index].name, value

    def find(self, text: str) -> Value:
        """The value for a tensor's name. If no node writes it, the value has no producer, which `check` reports."""
        reference = parse_reference(text)
        value = self._values.get(reference)
        if value is None:
            if (index := self._index(reference)) is not None:
                value = self._written[reference.node][0][index]
            else:
                value = self.early.setdefault(reference.node, {})[reference] = Value(text)
            self._values[reference] = value
        return value

    def _index(self, reference: Reference) -> int | None:
        """The position of a referenced tensor among all the outputs of its node."""
        values, ports = self._written.get(reference.node, ((), {}))
        indices = ports.get(reference.port, range(0)) if reference.port and ports else range(len(values))
        index = indices.start + reference.position
        return index if index < min(indices.stop, len(values)) else None

    def counts_in_use(self, node: str) -> dict[str, int]:
        """How many values are read from each port of a node, which gives the outputs of an unknown operator."""
        return self._uses.get(node, {})

    @cached_property
    def _uses(self) -> dict[str, dict[str, int]]:
        uses: dict[str, dict[str, int]] = {}
        for node, port, index in map(parse_reference, (*(n for r in self._readers for n in r.inputs), *self._results)):
            counts = uses.setdefault(node, {})
            counts[port] = max(counts.get(port, 0), index + 1)
        return uses
