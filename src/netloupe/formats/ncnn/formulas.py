"""The formulas in catalogue entries, such as a weight's size. Users write them too, so they are never run as code."""

from __future__ import annotations

import ast
import functools
import operator
from collections.abc import Callable
from typing import Any

Lookup = Callable[[str], float]
_Step = Callable[[Lookup], Any]

_LONGEST = 400
_LARGEST = 2**63

_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.LShift: lambda number, bits: number << min(bits, 64),
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


class FormulaError(Exception):
    """The text is not a valid formula, which is a fault of the catalogue."""


class NoValueError(Exception):
    """The formula has no value for this layer's parameters."""


def evaluate(formula: str | int, lookup: Lookup) -> Any:
    """The value of a formula, or of a plain number or boolean in its place."""
    if isinstance(formula, int):
        return formula
    try:
        return _compiled(formula)(lookup)
    except (ArithmeticError, TypeError, ValueError):
        raise NoValueError(f"{formula} has no value") from None


@functools.lru_cache(maxsize=1024)
def _compiled(formula: str) -> _Step:
    if len(formula) > _LONGEST:
        raise FormulaError(f"a formula is longer than {_LONGEST} characters")
    try:
        return _step(ast.parse(formula.strip(), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise FormulaError(f"{formula!r} is not a formula of numbers, attributes and arithmetic") from None


def _step(tree: ast.expr) -> _Step:
    match tree:
        case ast.Constant(int() as number):
            return lambda lookup: number
        case ast.Name(name):
            return lambda lookup: lookup(name)
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            apply, only = _OPERATORS[type(sign)], _step(operand)
            return lambda lookup: apply(only(lookup))
        case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]) if type(sign) in _OPERATORS:
            apply, first, second = _OPERATORS[type(sign)], _step(left), _step(right)
            return lambda lookup: _bounded(apply(first(lookup), second(lookup)))
        case ast.Compare(left, [ast.In() | ast.NotIn() as test], [ast.Tuple(members)]):
            item, choices, wanted = _step(left), list(map(_step, members)), isinstance(test, ast.In)
            return lambda lookup: (item(lookup) in [choice(lookup) for choice in choices]) == wanted
        case ast.BoolOp(joint, terms):
            combine, parts = all if isinstance(joint, ast.And) else any, list(map(_step, terms))
            return lambda lookup: combine(part(lookup) for part in parts)
        case ast.IfExp(condition, body, otherwise):
            holds, yes, no = _step(condition), _step(body), _step(otherwise)
            return lambda lookup: yes(lookup) if holds(lookup) else no(lookup)
    raise SyntaxError


def _bounded(number: float) -> float:
    if abs(number) >= _LARGEST:
        raise OverflowError
    return number
