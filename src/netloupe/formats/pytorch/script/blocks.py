"""Parsing a function's indented lines into statements, and what can be known of them without following them."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe import budget, limits
from netloupe.formats.pytorch.script import syntax
from netloupe.formats.pytorch.script.lines import Line
from netloupe.formats.pytorch.script.syntax import Assignment, Body, Display, If, Invocation, Literal, Name, Statement
from netloupe.formats.pytorch.script.values import NotFollowedError

RAISE = "ops.prim.RaiseException"
_BLOCKS = (syntax.For, syntax.While, syntax.With, syntax.Closure)


class Parser:
    """Parses function bodies, caching by text: a traced model has a class for each module, mostly with equal code."""

    def __init__(self, place: str) -> None:
        self._place = place
        self._bodies: dict[str, Body] = {}
        self._lines: dict[str, tuple[Statement, set[str]]] = {}

    def body(self, text: str) -> Body:
        if text not in self._bodies:
            self._bodies[text] = self._body(text)
        return self._bodies[text]

    def _body(self, text: str) -> Body:
        budget.spend(budget.RECORD * text.count("\n"))
        body = Body([], [], {})
        lines = [(len(line) - len(line.lstrip()), line.strip()) for line in text.split("\n") if line.strip()]
        opened: list[tuple[int, list[Statement], Statement | None]] = [(-1, body.statements, None)]
        """Each block that is still open, with the indentation and the statement of its head."""
        for number, (indent, line) in enumerate([*lines, (0, "pass")]):
            closed = None
            while indent <= opened[-1][0]:
                if isinstance(closed := opened.pop()[2], If):
                    closed.end = number - 1
            if line == "else:" and isinstance(closed, If):
                opened.append((indent, closed.otherwise, closed))
            elif line != "pass":
                statement, words = self._line(line)
                budget.spend(len(words) // 4)
                body.last_use.update(dict.fromkeys(words, number))
                opened[-1][1].append(statement)
                if len(opened) == 1:
                    body.starts.append(number)
                if isinstance(statement, (If, *_BLOCKS)):
                    opened.append((indent, statement.then if isinstance(statement, If) else statement.body, statement))
                    limits.NESTING.check(len(opened), self._place)
        return body

    def _line(self, text: str) -> tuple[Statement, set[str]]:
        if text in self._lines:
            return self._lines[text]
        line = Line(text)
        try:
            statement = line.statement()
        except NotFollowedError as error:
            statement = syntax.Unparsed(str(error))
        parsed = statement, {token.partition(".")[0] for token in line.tokens}
        if not text.endswith(":"):
            self._lines[text] = parsed
        return parsed


def always_raises(block: Sequence[Statement]) -> bool:
    budget.spend(len(block) // 4)
    for statement in block:
        if isinstance(statement, Assignment) and isinstance(call := statement.value, Invocation):
            if isinstance(call.target, Name) and call.target.text == RAISE:
                return True
        elif isinstance(statement, If) and always_raises(statement.otherwise) and always_raises(statement.then):
            return True
    return False


def assigned_names(block: Sequence[Statement]) -> list[str]:
    names: list[str] = []
    statements = list(block)
    for statement in statements:
        budget.spend(1)
        if isinstance(statement, Assignment):
            names += (target.text for target in statement.targets if isinstance(target, Name))
        elif isinstance(statement, If):
            statements += (*statement.then, *statement.otherwise)
        elif isinstance(statement, _BLOCKS):
            statements += statement.body
    return list(dict.fromkeys(names))


def joined(first: If, second: Statement) -> If | None:
    """Merge two `if`s where the first only sets the flag that the second tests, as in a printed early `return`."""
    if not (isinstance(second, If) and isinstance(second.test, Name)):
        return None
    then, otherwise = (_last_flag(block, second.test) for block in (first.then, first.otherwise))
    if then is None or otherwise is None or then == otherwise:
        return None
    rests = (second.then, second.otherwise) if then else (second.otherwise, second.then)
    budget.spend(len(first.then) + len(first.otherwise))
    return If(first.test, [*first.then, *rests[0]], [*first.otherwise, *rests[1]], second.end)


def _last_flag(block: Sequence[Statement], name: Name) -> bool | None:
    last = block[-1] if block else None
    if not isinstance(last, Assignment) or name not in last.targets:
        return None
    values = last.value.items if last.unpacks and isinstance(last.value, Display) else (last.value,)
    value = values[last.targets.index(name)] if len(values) == len(last.targets) else None
    return value.value if isinstance(value, Literal) and isinstance(value.value, bool) else None
