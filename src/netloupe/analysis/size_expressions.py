"""The formulas by which exporters name an input's sizes, such as "past + 1", "frames / 2" or "floor(h/2 - 1/2)"."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Mapping
from typing import NamedTuple

from netloupe.model import Dim
from netloupe.ops import expressions
from netloupe.ops.expressions import Polynomial, add, constant, floor_divide, multiply, scaled

_DIVIDES = re.compile(r"[\w\s+*()/-]*/[\w\s+*()/-]*", re.ASCII)


class _Ratio(NamedTuple):
    above: Polynomial
    below: int = 1


class _NoFormulaError(Exception):
    pass


@functools.lru_cache(maxsize=1024)
def _polynomial(text: str) -> Polynomial | None:
    """Parses a size's formula. A size is an integer, so a remaining quotient is rounded down."""
    if len(text) <= expressions.MAX_TEXT_LENGTH and _DIVIDES.fullmatch(text):
        try:
            if any(polynomial := floor_divide(*_ratio(ast.parse(text.strip(), mode="eval").body))):
                return polynomial
        except (SyntaxError, _NoFormulaError):
            pass  # then it is a name with a slash in it
    return expressions.parse(text)


def _ratio(node: ast.expr) -> _Ratio:
    match node:
        case ast.Name(name):
            return _Ratio({(name,): 1})
        case ast.Constant(int(number)):
            return _Ratio(constant(number))
        case ast.UnaryOp(ast.USub(), operand):
            return _negated(_ratio(operand))
        case ast.Call(ast.Name("floor"), [argument], []):
            return _Ratio(floor_divide(*_ratio(argument)))
        case ast.Call(ast.Name("ceil" | "ceiling"), [argument], []):
            return _negated(_Ratio(floor_divide(*_negated(_ratio(argument)))))
        case ast.BinOp(left, operator, right):
            result = _combined(_ratio(left), operator, _ratio(right))
            if expressions.is_small(result.above):
                return result
    raise _NoFormulaError


def _negated(ratio: _Ratio) -> _Ratio:
    return _Ratio(scaled(ratio.above, -1), ratio.below)


def _combined(left: _Ratio, operator: ast.operator, right: _Ratio) -> _Ratio:
    match operator:
        case ast.Add() | ast.Sub():
            other = right.above if isinstance(operator, ast.Add) else _negated(right).above
            return _Ratio(add([scaled(left.above, right.below), scaled(other, left.below)]), left.below * right.below)
        case ast.Mult():
            return _Ratio(multiply(left.above, right.above), left.below * right.below)
        case ast.Div() | ast.FloorDiv() if not any(right.above) and right.above.get((), 0) > 0:
            quotient = _Ratio(scaled(left.above, right.below), left.below * right.above[()])
            return quotient if isinstance(operator, ast.Div) else _Ratio(floor_divide(*quotient))
    raise _NoFormulaError


def names_in(dim: Dim) -> list[str]:
    """The free sizes that a dimension depends on."""
    polynomial = _polynomial(dim) if isinstance(dim, str) else None
    return list(dict.fromkeys(_names(polynomial or {})))


def _names(polynomial: Polynomial) -> list[str]:
    names = []
    for factor in (factor for term in polynomial for factor in term):
        division = expressions.as_floor_division(factor)
        names += _names(division.dividend) if division else [expressions.symbol_name(factor)]
    return names


def substitute(dim: Dim, sizes: Mapping[str, Polynomial]) -> Dim:
    """A dimension with some of its names replaced, written in inference's canonical form."""
    polynomial = _polynomial(dim) if isinstance(dim, str) else None
    result = None if polynomial is None else _substituted(polynomial, sizes)
    return dim if result is None else expressions.spell(result)


def _substituted(polynomial: Polynomial, sizes: Mapping[str, Polynomial]) -> Polynomial | None:
    parts = []
    for term, coefficient in polynomial.items():
        part = constant(coefficient)
        for factor in term:
            own: Polynomial = {(factor,): 1}
            if division := expressions.as_floor_division(factor):
                dividend = _substituted(division.dividend, sizes)
                if dividend is None:
                    return None
                own = floor_divide(dividend, division.divisor)
            elif (name := expressions.symbol_name(factor)) in sizes:
                own = sizes[name]
            part = multiply(part, own)
            if len(part) > expressions.MAX_TERMS:
                return None
        parts.append(part)
    return add(parts)
