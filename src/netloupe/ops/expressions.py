"""Symbolic sizes as polynomials, and their text: "2*N", "past + length", "(H + 1)//2".

A dimension stays a string everywhere else. This module parses it, and spells each result in one canonical way.
"""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from netloupe import limits

MAX_TEXT_LENGTH = 400
"""Most characters in an expression. A longer one is of no use to a reader, and each layer could double it."""
MAX_TERMS = 16
_MAX_PARENTHESES = 100
"""Most parentheses in an expression, since the parser recurses into each."""

Term = tuple[str, ...]
"""A product of sorted factors, each a symbol or a parenthesised floor division. The empty term is the constant."""
Polynomial = Mapping[Term, int]

_TOKEN = re.compile(r"\s*(\d{1,19}(?!\w)|[^\W\d]\w*|\{[^{}]*\}|//|[-+*()])")
_HYPHENATED = re.compile(r"[^\W\d]\w*(-[^\W\d]\w*)+")


class FloorDivision(NamedTuple):
    dividend: Polynomial
    divisor: int


class _SyntaxError(Exception):
    pass


def constant(number: int) -> Polynomial:
    return {(): number} if number else {}


def add(polynomials: Iterable[Polynomial]) -> Polynomial:
    terms: dict[Term, int] = {}
    for polynomial in polynomials:
        for term, factor in polynomial.items():
            terms[term] = terms.get(term, 0) + factor
    return {term: factor for term, factor in terms.items() if factor}


def multiply(left: Polynomial, right: Polynomial) -> Polynomial:
    return add({tuple(sorted(a + b)): x * y} for a, x in left.items() for b, y in right.items())


def scaled(polynomial: Polynomial, factor: int) -> Polynomial:
    return {term: own * factor for term, own in polynomial.items() if factor}


def floor_divide(dividend: Polynomial, divisor: int) -> Polynomial:
    """Divide and round down. Exact multiples move out of the division and nested divisions merge, to keep it short."""
    whole = {term: factor // divisor for term, factor in dividend.items() if factor // divisor}
    rest = {term: factor % divisor for term, factor in dividend.items() if factor % divisor}
    if not any(rest):
        return whole
    common = math.gcd(divisor, *(factor for term, factor in rest.items() if term))
    rest, divisor = {term: factor // common for term, factor in rest.items() if factor // common}, divisor // common
    for term, factor in rest.items():
        if factor == 1 and len(term) == 1 and (inner := as_floor_division(term[0])):
            others = scaled({other: own for other, own in rest.items() if other != term}, inner.divisor)
            return add([whole, floor_divide(add([inner.dividend, others]), inner.divisor * divisor)])
    text = _text(rest)
    is_bare = len(rest) == 1 and "*" not in text and "//" not in text
    return add([whole, {(f"({text if is_bare else f'({text})'}//{divisor})",): 1}])


def exact_divide(dividend: Polynomial, divisor: Polynomial) -> Polynomial | None:
    """The quotient, if it is a polynomial with integer coefficients."""
    if not divisor:
        return None
    leading, quotient = max(divisor, key=_degree_order), list[Polynomial]()
    while dividend and len(quotient) < MAX_TERMS:
        term = max(dividend, key=_degree_order)
        left = list(term)
        for name in leading:
            if name not in left:
                return None
            left.remove(name)
        if dividend[term] % divisor[leading]:
            return None
        quotient.append({tuple(left): dividend[term] // divisor[leading]})
        dividend = add([dividend, scaled(multiply(quotient[-1], divisor), -1)])
    return None if dividend else add(quotient)


def _degree_order(term: Term) -> tuple[int, Term]:
    return len(term), term[::-1]


def is_never_negative(polynomial: Polynomial) -> bool:
    """Whether the polynomial is provably never negative, given that no symbol is. False may mean unproven."""
    for term, factor in polynomial.items():
        if factor < 0 and len(term) == 1 and (inner := as_floor_division(term[0])):
            # x//k is at most x/k. The polynomial's value is an integer, so a lower bound above -1 is enough.
            others = scaled({other: own for other, own in polynomial.items() if other != term}, inner.divisor)
            return is_never_negative(add([others, scaled(inner.dividend, factor), constant(inner.divisor - 1)]))
    return all(factor > 0 for factor in polynomial.values())


def as_floor_division(factor: str) -> FloorDivision | None:
    if not factor.startswith("("):
        return None
    dividend, _, divisor = factor[1:-1].rpartition("//")
    return FloorDivision(_Parser(dividend).whole(), int(divisor))


def symbol_name(factor: str) -> str:
    """A symbol's name, without the braces that enclose it in an expression if it is not an identifier."""
    return factor[1:-1] if factor.startswith("{") else factor


def spell(polynomial: Polynomial) -> int | str | None:
    """The polynomial as a dimension: a number or canonical text, or `None` if the text would be too long."""
    if not any(polynomial):
        return polynomial.get((), 0)
    if not is_small(polynomial):
        return None
    text = _text(polynomial)
    if list(polynomial.values()) == [1] and len(term := next(iter(polynomial))) == 1:
        text = text[1:-1] if term[0][0] in "({" else text
    return text if len(text) <= MAX_TEXT_LENGTH else None


def is_small(polynomial: Polynomial) -> bool:
    return len(polynomial) <= MAX_TERMS and all(
        abs(factor) <= limits.DIMENSION.most and sum(map(len, term)) <= MAX_TEXT_LENGTH
        for term, factor in polynomial.items()
    )


def _text(polynomial: Polynomial) -> str:
    text = ""
    for term in sorted(polynomial, key=lambda term: (not term, polynomial[term] < 0, "(" in "".join(term), term)):
        factor = polynomial[term]
        factors = [str(abs(factor)), *term] if abs(factor) != 1 or not term else term
        text += (" - " if factor < 0 else " + ") if text else "-" * (factor < 0)
        text += "*".join(factors)
    return text


@functools.lru_cache(maxsize=4096)
def parse(text: str) -> Polynomial | None:
    """Parse a symbolic size, or give `None`. Text that is not an expression, such as "batch size", is one symbol."""
    if len(text) > MAX_TEXT_LENGTH:
        return None
    try:
        polynomial = None if _HYPHENATED.fullmatch(text) else _Parser(text).whole()
    except _SyntaxError:
        polynomial = None
    if polynomial is not None and any(polynomial):
        return polynomial
    return None if "{" in text or "}" in text else {(f"{{{text}}}",): 1}


class _Parser:
    def __init__(self, text: str) -> None:
        if _TOKEN.sub("", text).strip() or text.count("(") > _MAX_PARENTHESES:
            raise _SyntaxError
        self._tokens = ["", *reversed(_TOKEN.findall(text))]

    def whole(self) -> Polynomial:
        polynomial = self._sum()
        if self._tokens != [""]:
            raise _SyntaxError
        return polynomial

    def _take(self, *choices: str) -> str:
        return self._tokens.pop() if self._tokens[-1] in choices else ""

    def _sum(self) -> Polynomial:
        parts = [self._product()]
        while sign := self._take("+", "-"):
            parts.append(scaled(self._product(), -1 if sign == "-" else 1))
        return add(parts)

    def _product(self) -> Polynomial:
        result = self._factor()
        while sign := self._take("*", "//"):
            other = self._factor()
            if sign == "//" and (any(other) or other.get((), 0) < 1):
                raise _SyntaxError
            result = multiply(result, other) if sign == "*" else floor_divide(result, other[()])
            if not is_small(result):
                raise _SyntaxError
        return result

    def _factor(self) -> Polynomial:
        if self._take("-"):
            return scaled(self._factor(), -1)
        if self._take("("):
            inner = self._sum()
            if not self._take(")"):
                raise _SyntaxError
            return inner
        if self._tokens[-1] in ("", "+", "*", "//", ")"):
            raise _SyntaxError
        token = self._tokens.pop()
        return constant(int(token)) if token.isdecimal() else {(token,): 1}
