"""One call of a function."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from netloupe import budget

if TYPE_CHECKING:
    from netloupe.formats.pytorch.script.code import Function
    from netloupe.formats.pytorch.script.evaluator import Evaluator
    from netloupe.formats.pytorch.script.syntax import Expression, Statement


class Frame:
    __slots__ = ("evaluator", "function", "has_returned", "line", "result", "tracer", "variables")

    def __init__(self, evaluator: Evaluator, function: Function, variables: dict[str, Any]) -> None:
        self.evaluator = evaluator
        self.tracer = evaluator.tracer
        self.function = function
        self.variables = variables
        self.line = 0
        """The first line of the outermost statement that is being followed."""
        self.has_returned = False
        self.result: Any = None

    def evaluate(self, expression: Expression) -> Any:
        return self.evaluator.evaluate(expression, self)

    def run(self, block: Sequence[Statement]) -> None:
        self.evaluator.run(block, self)

    def copy(self) -> Frame:
        """A copy of the frame with its own variables, for a branch or a loop's body."""
        budget.spend(budget.RECORD + len(self.variables) // 16)
        return Frame(self.evaluator, self.function, dict(self.variables))

    def is_used_from(self, name: str, line: int) -> bool:
        return self.function.body.last_use.get(name, -1) >= line
