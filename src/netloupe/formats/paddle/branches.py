"""The binary program's spelling of if and else, as the one operation that the JSON program has for it.

It runs a `conditional_block` on the condition and another on its negation. Then a `select_input` picks each result.
"""

from __future__ import annotations

from collections import Counter

from netloupe.formats.paddle.catalog import Operators
from netloupe.formats.paddle.program import Operation


def _only(ports: dict[str, list[str]], port: str) -> str:
    names = ports.get(port, [])
    return names[0] if len(names) == 1 else ""


def join_branches(operations: list[Operation], operators: Operators) -> list[Operation]:
    """The same operations, with an `if` in the place of each such run."""
    if not any(operation.type == "conditional_block" for operation in operations):
        return operations
    reads = Counter(name for operation in operations for names in operation.inputs.values() for name in names)
    joined, position = [], 0
    while position < len(operations):
        choice, length = _choice_at(operations, position, reads, operators)
        joined.append(choice)
        position += length
    return joined


def _choice_at(
    operations: list[Operation], start: int, reads: Counter[str], operators: Operators
) -> tuple[Operation, int]:
    """The operation that stands for those from `start` on, and their number."""
    first, *rest = operations[start : start + 3]
    if [first.type, *(each.type for each in rest)] != ["conditional_block", "logical_not", "conditional_block"]:
        return first, 1
    (negation, second), condition = rest, _only(first.inputs, "cond")
    negated = _only(negation.outputs, "out")
    is_pair = condition and (_only(negation.inputs, "x"), _only(second.inputs, "cond")) == (condition, negated)
    are_plain = all(each.blocks and each.attributes.get("is_scalar_condition") for each in (first, second))
    if not (is_pair and are_plain) or reads[negated] != 1 or condition in first.blocks["then"].written:
        return first, 1
    taken, skipped = first.blocks["then"], second.blocks["then"]
    picks = _picks(operations, start + 3, condition, reads)
    skipped.results, taken.results = ([pick.inputs["x"][side] for pick in picks] for side in (0, 1))
    outputs = {"out": [_only(pick.outputs, "out") for pick in picks]}
    choice = Operation("if", operators.of_json("if"), {"cond": [condition]}, outputs, {}, scope=first.scope)
    choice.blocks = {"then": taken, "else": skipped}
    return choice, 3 + (len(picks) + 1 if picks else 0)


def _picks(operations: list[Operation], start: int, condition: str, reads: Counter[str]) -> list[Operation]:
    """The `select_input`s after a cast of the condition at `start`, if nothing else reads that."""
    if start == len(operations) or operations[start].type != "cast":
        return []
    mask = _only(operations[start].outputs, "out")
    picks = operations[start + 1 : start + 1 + reads[mask]]
    are_picks = all(
        pick.type == "select_input" and _only(pick.inputs, "mask") == mask and len(pick.inputs.get("x", ())) == 2
        for pick in picks
    )
    return picks if are_picks and _only(operations[start].inputs, "x") == condition else []
