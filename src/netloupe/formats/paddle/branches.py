"""Rewriting a binary program's if-else pattern as the single operation that a JSON program has for it.

The pattern runs one `conditional_block` on the condition and another on its negation. It then casts the condition to a
number, by which a `select_input` picks each result. A block that computes nothing is left out.
"""

from __future__ import annotations

from collections import Counter

from netloupe.formats.paddle.catalog import Operators
from netloupe.formats.paddle.program import Block, Operation, Ports

_FIRST_TYPES = ("conditional_block", "logical_not", "cast")


def _only(ports: Ports, port: str) -> str:
    names = ports.get(port, [])
    return names[0] if len(names) == 1 else ""


def join_branches(operations: list[Operation], operators: Operators) -> list[Operation]:
    """The operations, with each occurrence of the pattern replaced by an `if`."""
    if not any(operation.type in ("conditional_block", "select_input") for operation in operations):
        return operations
    reads = Counter(name for operation in operations for names in operation.inputs.values() for name in names)
    joined, position = [], 0
    while position < len(operations):
        run = _Run(operations, position, reads) if operations[position].type in _FIRST_TYPES else None
        if run and run.is_choice:
            joined += [*run.constants, run.as_operation(operators)]
            position = run.end
        else:
            joined.append(operations[position])
            position += 1
    return joined


class _Run:
    """Matches as much of the if-else pattern as it can, starting from one operation."""

    def __init__(self, operations: list[Operation], start: int, reads: Counter[str]) -> None:
        self._operations, self._reads, self._first = operations, reads, operations[start]
        self._condition = _only(self._first.inputs, "cond" if self._first.blocks else "x")
        self.end = start
        self.constants: list[Operation] = []
        """The constants among the `select_input`s, for a branch whose result is a plain number."""
        self._taken = self._block_on(self._condition, 0)
        negated = self._result_of("logical_not")
        self._skipped = self._block_on(negated, 1) if reads[negated] == 1 else None
        self._picks = self._picks_by(self._result_of("cast"))
        is_steady = not any(block and self._condition in block.written for block in (self._taken, self._skipped))
        self.is_choice = is_steady and bool(self._picks or (self._taken and self._skipped))

    def _at(self, offset: int, op: str) -> Operation | None:
        found = self._operations[self.end + offset : self.end + offset + 1]
        return found[0] if found and found[0].type == op else None

    def _result_of(self, op: str) -> str:
        """The result of the next operation, if it has this type and reads the condition."""
        found = self._at(0, op)
        return _only(found.outputs, "out") if found and _only(found.inputs, "x") == self._condition != "" else ""

    def _block_on(self, condition: str, offset: int) -> Block | None:
        found = self._at(offset, "conditional_block")
        if not (
            found and found.attributes.get("is_scalar_condition") and _only(found.inputs, "cond") == condition != ""
        ):
            return None
        self.end += offset + 1
        return found.blocks.get("then") or Block([], [], [])

    def _picks_by(self, mask: str) -> list[Operation]:
        """The `select_input`s that follow; empty unless they are the only readers of the mask."""
        picks: list[Operation] = []
        constants, position = [], self.end + 1
        while mask and len(picks) < self._reads[mask]:
            following = self._operations[position] if position < len(self._operations) else None
            if following and following.type == "fill_constant" and not following.inputs:
                constants.append(following)
            elif following and following.type == "select_input" and _only(following.inputs, "mask") == mask:
                picks.append(following)
            else:
                return []
            position += 1
        if not picks or any(len(pick.inputs.get("x", ())) != 2 for pick in picks):
            return []
        self.end, self.constants = position, constants
        return picks

    def as_operation(self, operators: Operators) -> Operation:
        skipped, taken = (block or Block([], [], []) for block in (self._skipped, self._taken))
        skipped.results, taken.results = ([pick.inputs["x"][side] for pick in self._picks] for side in (0, 1))
        inputs, outputs = {"cond": [self._condition]}, {"out": [_only(pick.outputs, "out") for pick in self._picks]}
        blocks = {"then": taken, "else": skipped}
        return Operation("if", operators.of_json("if"), inputs, outputs, {}, scope=self._first.scope, blocks=blocks)
