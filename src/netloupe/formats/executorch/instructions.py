"""A method's instructions, with each kernel's arguments separated from its results."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from netloupe import budget, limits
from netloupe.formats.executorch.values import Indices, read_values
from netloupe.wire.flatbuffers import Table

COPY_INTO_ROW = "executorch_prim::et_copy_index"
"""The kernel that collects a loop's results. It has no result of its own."""
_CHANGED_ARGUMENTS = {
    "llama::sdpa_with_kv_cache": (3, 4),
    "llama::update_cache": (1,),
    "llama::update_cache_with_indices": (1,),
}
_KERNEL, _DELEGATE, _MOVE, _JUMP, _FREE = range(1, 6)


class Kernel(NamedTuple):
    op: str
    overload: str
    arguments: tuple[int, ...]
    results: tuple[int, ...]
    changed: tuple[int, ...] = ()
    """The arguments that the kernel changes in place."""

    @property
    def works_in_place(self) -> bool:
        """Whether the kernel's result is its first argument."""
        return _is_in_place(self.op) and bool(self.changed)


class Delegate(NamedTuple):
    number: int
    arguments: tuple[int, ...]
    """The delegate's inputs, followed by its outputs."""


class Move(NamedTuple):
    source: int
    target: int


class Jump(NamedTuple):
    """A jump that is taken if the condition is false."""

    condition: int
    target: int


Instruction = Kernel | Delegate | Move | Jump | None
"""One instruction. `None` stands for an instruction that only frees memory."""


class Plan:
    """Everything that the file states about one method. Every index in it refers to the table of values."""

    def __init__(self, table: Table) -> None:
        self.name = table.string(0) or table.what
        self.values = read_values(table)
        self.inputs, self.outputs = (self._checked(table, table.numbers(slot, "i")) for slot in (3, 4))
        self.delegates = table.tables(7, "delegate")
        self._operators = [(each.string(0), each.string(1)) for each in table.tables(6, "operator")]
        self.instructions: list[Instruction] = []
        for chain in table.tables(5, "chain"):
            start = len(self.instructions)
            limits.LAYERS.check(start + chain.count(2), table.place)
            self.instructions += [self._read(each, start) for each in chain.tables(2, "instruction")]
        self.last_use = {i: at for at, each in enumerate(self.instructions) for i in self._mentions(each)}
        self.last_use |= dict.fromkeys(self.outputs, len(self.instructions))

    def flattened(self, indices: Sequence[int]) -> list[int]:
        """The indices, with each list replaced by its items."""
        flat: list[int] = []
        for index in indices:
            value = self.values[index]
            items = value.items if isinstance(value, Indices) else (index,)
            budget.spend(len(items))
            flat += (item for item in items if item >= 0)
        return flat

    def _mentions(self, instruction: Instruction) -> list[int]:
        if isinstance(instruction, Kernel | Delegate):
            return self.flattened(instruction.arguments)
        return [instruction[0]] if instruction else []

    def _checked(self, table: Table, indices: tuple[int, ...]) -> tuple[int, ...]:
        for index in indices:
            if not 0 <= index < len(self.values):
                raise table.buffer.damaged(table.what, f"names value {index:,} of {len(self.values):,}")
        return indices

    def _read(self, union: Table, chain_start: int) -> Instruction:
        kind, table = union.scalar(0, "B"), union.table(1)
        if table is None or not _KERNEL <= kind <= _FREE:
            raise union.buffer.damaged(union.what, f"is of the unknown kind {kind}")
        first = table.scalar(0, "i")
        if kind == _MOVE:
            return Move(*self._checked(table, (first, table.scalar(1, "i"))))
        if kind == _JUMP:
            return Jump(self._checked(table, (first,))[0], chain_start + table.scalar(1, "i"))
        if kind == _FREE:
            return None
        arguments = self._checked(table, table.numbers(1, "i"))
        noun, count = ("operator", len(self._operators)) if kind == _KERNEL else ("delegate", len(self.delegates))
        if not 0 <= first < count:
            raise table.buffer.damaged(table.what, f"calls {noun} {first:,} of {count:,}")
        if kind == _DELEGATE:
            return Delegate(first, arguments)
        op, overload = self._operators[first]
        return self._kernel(op, overload, arguments)

    def _kernel(self, op: str, overload: str, listed: tuple[int, ...]) -> Kernel:
        """Split a kernel's list of values: its arguments, then any tensors to write to, and last its result."""
        if op == COPY_INTO_ROW or not listed:
            return Kernel(op, overload, listed, ())
        arguments, results = listed[:-1], tuple(self.flattened(listed[-1:]))
        if _is_in_place(op):
            return Kernel(op, overload, arguments, results, arguments[:1])
        if arguments and self._is_same(arguments[-1], listed[-1]):
            arguments = arguments[: -1 if "out" in overload or not op.startswith("executorch_prim::") else None]
        elif results and arguments[-len(results) :] == results:
            arguments = arguments[: -len(results)]
        changed = tuple(arguments[at] for at in _CHANGED_ARGUMENTS.get(op, ()) if at < len(arguments))
        return Kernel(op, overload, arguments, results, changed)

    def _is_same(self, first: int, second: int) -> bool:
        one = self.values[first]
        return first == second or (isinstance(one, Indices) and one == self.values[second])


def _is_in_place(op: str) -> bool:
    return op.endswith("_") and not op.endswith("__")
