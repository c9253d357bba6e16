"""The text of a symbolic size or of a guard, as a dimension. It is parsed, and never run.

Files have SymPy's long form, `Mul(Integer(4), Symbol('s39', positive=True))`, or the short one, `4*s39`.
"""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Mapping, Sequence

from netloupe import budget, limits
from netloupe.model import Dim
from netloupe.ops import dims

# Anything else, such as an escape or `1if`, could make Python's parser print a warning.
_WORDS = re.compile(r"(?:[A-Za-z_]\w*\b|\d{1,19}\b|'[A-Za-z_]\w*'|[-+*/%(),=<>! ])*", re.ASCII)
_OPERATORS: Mapping[type, str] = {
    ast.Add: "Add",
    ast.Sub: "Sub",
    ast.Mult: "Mul",
    ast.FloorDiv: "FloorDiv",
    ast.Mod: "Mod",
    ast.Pow: "Pow",
    ast.And: "And",
    ast.Or: "Or",
}
_COMPARISONS: Mapping[type, Callable[[int, int], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_OF_NUMBERS: Mapping[str, Callable[[list[int]], int]] = {
    "Max": max,
    "max": max,
    "Min": min,
    "min": min,
    "And": all,
    "Or": any,
}
_MAX_EXPONENT = 8


def to_dim(text: str, known: Mapping[str, Dim]) -> Dim:
    """Parse a size or guard, given the `known` symbols. A comparison is 1 or 0; `None` if no dimension expresses it."""
    if len(text) > limits.SYMBOL_LENGTH.most or not _WORDS.fullmatch(text):
        return None
    budget.spend(budget.ENTRY + len(text))
    try:
        return _dim(ast.parse(text, mode="eval").body, known, 0)
    except (SyntaxError, RecursionError, MemoryError):  # the parser raises the last two on deep nesting
        return None


def _dim(node: ast.expr, known: Mapping[str, Dim], depth: int) -> Dim:
    def each(*operands: ast.expr) -> list[Dim]:
        return [_dim(operand, known, depth + 1) for operand in operands]

    result: Dim = None
    match node if depth < limits.NESTING.most else None:
        case ast.Constant(int(number)):
            result = int(number)
        case ast.Name(name) | ast.Call(ast.Name("Symbol"), [ast.Constant(str(name))]):
            result = known.get(name, name)
        case ast.UnaryOp(ast.USub(), operand):
            result = dims.product([-1, *each(operand)])
        case ast.BinOp(left, sign, right):
            result = _apply(_OPERATORS.get(type(sign), ""), each(left, right))
        case ast.BoolOp(word, operands):
            result = _apply(_OPERATORS[type(word)], each(*operands))
        case ast.Call(ast.Name(name), operands):
            result = _apply(name, each(*operands))
        case ast.Compare(left, [comparison], [right]) if type(comparison) in _COMPARISONS:
            one, other = each(left, right)
            if isinstance(one, int) and isinstance(other, int):
                result = int(_COMPARISONS[type(comparison)](one, other))
    return None if isinstance(result, int) and abs(result) > limits.DIMENSION.most else result


def _apply(function: str, operands: Sequence[Dim]) -> Dim:
    if any(isinstance(operand, str) for operand in operands):
        budget.spend(budget.ENTRY * len(operands))
    match function, operands:
        case "Integer" | "Identity", [only]:
            return only
        case "Add", _:
            return dims.total(operands)
        case "Mul", _:
            return dims.product(operands)
        case "Sub", [left, right]:
            return dims.difference(left, right)
        case "Pow" | "PowByNatural", [base, int(exponent)] if 0 <= exponent <= _MAX_EXPONENT:
            return dims.product([base] * exponent)
        case "FloorDiv" | "CleanDiv", [dividend, divisor]:
            is_number = isinstance(divisor, int) and divisor > 0
            return dims.quotient(dividend, int(divisor or 1)) if is_number else dims.exact_quotient(dividend, divisor)
        case "CeilDiv", [dividend, int(divisor)] if divisor > 0:
            return dims.ceil_quotient(dividend, divisor)
        case "Mod" | "PythonMod", [int(dividend), int(divisor)] if divisor > 0:
            return dividend % divisor
    numbers = [operand for operand in operands if isinstance(operand, int)]
    if function in _OF_NUMBERS and numbers and len(numbers) == len(operands):
        return int(_OF_NUMBERS[function](numbers))
    return None
