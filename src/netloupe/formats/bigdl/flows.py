"""Flows, which pass between modules: a tensor, or a table of flows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from netloupe import budget, limits
from netloupe.model import Shape, Value

MAX_INFERRED_TABLE_LENGTH = 2**14
"""Most entries in a table whose length is inferred from an index or an axis.

Without a cap, a tiny file could make us allocate billions of values.
"""


def new_value(name: str, shape: Shape | None = None, *, absent: bool = False) -> Value:
    budget.spend_on_named(budget.VALUE, name)
    return Value(name, shape, absent=absent)


class Table:
    """A list of tensors and nested tables. `size` includes the entries of the nested ones."""

    __slots__ = ("depth", "items", "size")

    def __init__(self, items: Iterable[Flow], place: str) -> None:
        self.items = list(items)
        inner = [item for item in self.items if isinstance(item, Table)]
        self.depth: int = 1 + max((table.depth for table in inner), default=0)
        self.size: int = len(self.items) + sum(table.size for table in inner)
        limits.NESTING.check(self.depth, place)
        limits.LAYERS.check(self.size, place)


class Open:
    """A flow that may be a tensor or a table. The file does not say, so its first reader decides.

    It is an input of the model, or the output of a layer that we know too little about.
    """

    def __init__(
        self, name: str, spend: Callable[[int], None], on_input: Callable[[Value], None] | None = None, depth: int = 0
    ) -> None:
        """For an input of the model, `on_input` is called with each tensor that it turns out to hold."""
        self.name = name
        self.is_input = on_input is not None
        self.depth = depth
        self.ports: list[Value] | None = None
        """The outputs of the producing layer. Each value that this flow turns out to hold is appended there."""
        self.is_declared = False
        """Whether the outermost graph names it, so that an Input layer stands for it."""
        self.shape: Shape | None = None
        self.items: list[Open] = []
        self.value: Value | None = None
        self._spend = spend
        self._on_input = on_input

    @property
    def is_read(self) -> bool:
        return self.value is not None or bool(self.items) or self.ports is not None

    def tensor(self) -> Value:
        if self.value is None:
            self.value = new_value(self.name, self.shape)
            if self._on_input:
                self._on_input(self.value)
            if self.ports is not None:
                self.ports.append(self.value)
        return self.value

    def grow(self, length: int) -> None:
        """Make it a table with at least this many elements, unless it has been read as a tensor."""
        if self.value is not None or length > MAX_INFERRED_TABLE_LENGTH or self.depth >= limits.GRAPH_NESTING.most:
            return
        separator = "" if self.is_input and self.depth == 0 else ":"
        for number in range(len(self.items) + 1, length + 1):
            self._spend(3)
            self.items.append(Open(f"{self.name}{separator}{number}", self._spend, self._on_input, self.depth + 1))
            self.items[-1].ports = self.ports


Flow = Value | Table | Open


def elements(flow: Flow, least: int = 0) -> Sequence[Flow]:
    """The elements of a flow. An `Open` one grows to at least `least`, and a tensor is its own only element."""
    if isinstance(flow, Open):
        flow.grow(least)
        return flow.items or [flow]
    return flow.items if isinstance(flow, Table) else [flow]


def is_table(flow: Flow) -> bool:
    return isinstance(flow, Table) or (isinstance(flow, Open) and bool(flow.items))


def tensors(flow: Flow) -> Iterator[Value]:
    if is_table(flow):
        for item in elements(flow):
            yield from tensors(item)
    elif not isinstance(flow, Table):
        yield flow.tensor() if isinstance(flow, Open) else flow


def mirrored(flow: Flow, make: Callable[[Value], Value], place: str) -> Flow:
    """A flow with the same nesting of tables, in which `make` has replaced each tensor."""
    if is_table(flow):
        return Table([mirrored(item, make, place) for item in elements(flow)], place)
    return make(next(tensors(flow)))
