"""The MACs and bytes of a graph whose inputs have free sizes, as formulas in those sizes."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from netloupe.analysis import formulas, memory
from netloupe.analysis.formulas import Formula
from netloupe.analysis.free_sizes import typical_size
from netloupe.model import Fact, Graph, Node
from netloupe.model.dtypes import bit_width
from netloupe.model.facts import Table
from netloupe.ops import Lowered

_MAX_PEAKS = 12
"""Most layers that are kept as candidates for the peak of memory. A real model has a handful."""
_MAX_PEAK_TERMS = 128
_MAX_PEAK_WORK = 1_000_000
"""Most terms compared in finding the peak. Many values of different sizes would otherwise take quadratic time."""


class PeakFormulas(NamedTuple):
    """The formulas whose maximum is the peak memory. Which layer needs the most depends on the sizes."""

    candidates: Sequence[tuple[Formula, Node]]
    """Each formula with its layer. The largest at typical sizes comes first."""
    is_complete: bool


class SizedCosts:
    """The costs that follow from one table of `sized_inference`."""

    def __init__(
        self, graph: Graph, table: Table[Lowered], names: Iterable[str], batch: Sequence[str], units: Mapping[str, int]
    ) -> None:
        self.graph = graph
        self.table = table
        self.typical = {name: typical_size(name) for name in names}
        """The names that may occur in formulas, each with the value at which layers are ranked."""
        self.batch = batch
        """The names of the batch sizes, which have been set to 1."""
        self.units = units
        """The unit of each name in `table`: with 32 for the height, the table's inputs have "32*height"."""
        self.nbytes = functools.cache(self._nbytes)
        self._known = functools.cache(self._in_free_sizes)

    def macs(self, node: Node) -> Formula | None:
        return self._known(formulas.of_dim(self.table.layers[node.index].macs))

    def describe_macs(self) -> str:
        """The whole graph's MACs, as text."""
        by_layer = [self.macs(node) for node in self.graph.nodes]
        total = formulas.add(each for each in by_layer if each is not None)
        if None in by_layer and not total.terms:
            return "unknown"
        text = total.text() if total.names else f"{total.at({}):,}"
        return "at least " * (None in by_layer) + text + " for one sample" * bool(self.batch)

    def output_bytes(self, node: Node) -> Formula | None:
        sizes = [self.nbytes(self.table.facts.get(value, value.fact)) for value in node.outputs if not value.absent]
        known = [size for size in sizes if size is not None]
        return formulas.add(known) if len(known) == len(sizes) else None

    def typical_bytes(self, buffer: memory.Buffer) -> int | None:
        size = self.nbytes(buffer.fact)
        return None if size is None else max(0, size.at(self.typical))

    def _nbytes(self, fact: Fact) -> Formula | None:
        bits = bit_width(fact.dtype)
        if fact.shape is None or bits is None:
            return None
        total = self._known(formulas.product([formulas.constant(bits), *map(formulas.of_dim, fact.shape)]))
        return None if total is None else formulas.floor_divide(formulas.add([total, formulas.constant(7)]), 8)

    def _in_free_sizes(self, formula: Formula | None) -> Formula | None:
        """A formula in plain free sizes. `None` if it has a size known only at run time, such as a count of boxes."""
        if formula is None or not formula.names <= self.typical.keys():
            return None
        return formulas.in_units(formula, self.units) if self.units else formula

    @functools.cached_property
    def buffers(self) -> Sequence[memory.Buffer]:
        return memory.buffers(self.graph, self.table)

    @functools.cached_property
    def peak(self) -> PeakFormulas:
        """The formulas that may give the peak of activation memory, for sizes of at least 1."""
        changes: list[list[Formula]] = [[] for _ in range(len(self.graph.nodes) + 1)]
        negated = functools.cache(formulas.negated)
        is_complete = True
        for buffer in self.buffers:
            size = self.nbytes(buffer.fact)
            if size is None:
                is_complete = False
                continue
            changes[buffer.first].append(size)
            changes[buffer.last + 1].append(negated(size))
        alive, places, work_left = formulas.constant(0), dict[Formula, Node](), _MAX_PEAK_WORK
        for node, change in zip(self.graph.nodes, changes, strict=False):
            alive = formulas.add([alive, *change])
            places.setdefault(alive, node)
            work_left -= sum(2 ** len(term) for term, _ in alive.terms)
            if work_left < 0 or len(alive.terms) > _MAX_PEAK_TERMS:
                is_complete = False
                break
        largest, has_all = formulas.largest(places, self.typical, _MAX_PEAKS)
        return PeakFormulas([(formula, places[formula]) for formula in largest], is_complete and has_all)
