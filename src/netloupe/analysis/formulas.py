"""A cost as a formula in a model's free sizes, such as "10.6 M × length + 4,608 × length²"."""

from __future__ import annotations

import functools
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from netloupe.model import Dim
from netloupe.model.text import format_count, plural
from netloupe.ops import expressions

Term = tuple[str, ...]
"""The names that are multiplied, sorted. The empty term is the constant."""
Coefficient = int | Fraction
Coefficients = dict[Term, Coefficient]

_MAX_DEGREE = 6
"""Most sizes in one term. No real cost has more, and comparing formulas takes time exponential in that number."""
_MAX_TERMS_SHOWN = 8
_EXACT_BELOW = 10_000
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


class Formula(NamedTuple):
    """A polynomial. A stride rounds sizes down, so it may be exact only where they are multiples of the stride."""

    terms: tuple[tuple[Term, Coefficient], ...] = ()
    """The terms with their coefficients, lowest degree first, but the constant last."""
    multiples: tuple[tuple[str, int], ...] = ()
    """Pairs of a size's name and the number that it must be a multiple of for the formula to be exact."""

    @property
    def names(self) -> set[str]:
        return {name for term, _ in self.terms for name in term}

    def at(self, sizes: Mapping[str, int]) -> int:
        """Evaluates the formula. `sizes` must have all of its names."""
        return round(sum(factor * math.prod(sizes[name] for name in term) for term, factor in self.terms))

    def text(self, unit: Callable[[float], str] | None = None) -> str:
        """The formula for display, with rounded coefficients. `unit` formats them, as `format_bytes` does."""

        def spell(term: Term, factor: Coefficient) -> str:
            powers = [name + str(n).translate(_SUPERSCRIPTS) * (n > 1) for name, n in Counter(term).items()]
            number = _coefficient_text(factor, unit)
            return " × ".join(powers if term and number == "1" else [number, *powers])

        hidden = len(self.terms) - _MAX_TERMS_SHOWN
        shown = Formula(self.terms[:_MAX_TERMS_SHOWN])
        return shown._joined(spell, "−") + (f" + {plural(hidden, 'more term')}" if hidden > 0 else "")

    def expression(self) -> str:
        """The formula for programs, with exact coefficients: "4608*length*length". Non-identifiers are in braces."""

        def spell(term: Term, factor: Coefficient) -> str:
            names = [name if name.isidentifier() else f"{{{name}}}" for name in term]
            product = "*".join(names if term and factor.numerator == 1 else [str(factor.numerator), *names])
            return product if factor.denominator == 1 else f"{product}/{factor.denominator}"

        return self._joined(spell, "-")

    def _joined(self, spell: Callable[[Term, Coefficient], str], minus: str) -> str:
        text = ""
        for term, factor in sorted(self.terms, key=lambda pair: pair[1] < 0) or [((), 0)]:
            text += (f" {minus} " if factor < 0 else " + ") if text else minus * (factor < 0)
            text += spell(term, max(factor, -factor))
        return text


def _coefficient_text(factor: Coefficient, unit: Callable[[float], str] | None) -> str:
    if factor.denominator != 1 and factor < 100:
        return f"{float(factor):.3g}" + (unit(0).removeprefix("0") if unit else "")
    if unit or factor >= _EXACT_BELOW:
        return (unit or format_count)(round(factor))
    return f"{round(factor):,}"


def _formula(terms: Iterable[tuple[Term, Coefficient]], multiples: Iterable[tuple[str, int]] = ()) -> Formula:
    merged: Coefficients = {}
    for term, factor in terms:
        merged[term] = merged.get(term, 0) + factor
    least: dict[str, int] = {}
    for name, multiple in multiples:
        least[name] = math.lcm(least.get(name, 1), multiple)
    order = sorted(merged, key=lambda term: (not term, len(term), term))
    return Formula(
        tuple((term, merged[term]) for term in order if merged[term]),
        tuple(sorted(pair for pair in least.items() if pair[1] > 1)),
    )


def constant(number: Coefficient) -> Formula:
    return Formula((((), number),) if number else ())


def add(formulas: Iterable[Formula]) -> Formula:
    counts = Counter(formulas)
    return _formula(
        ((term, factor * count) for formula, count in counts.items() for term, factor in formula.terms),
        (pair for formula in counts for pair in formula.multiples),
    )


def negated(formula: Formula) -> Formula:
    return Formula(tuple((term, -factor) for term, factor in formula.terms), formula.multiples)


def multiply(left: Formula, right: Formula) -> Formula:
    products = ((tuple(sorted(a + b)), x * y) for a, x in left.terms for b, y in right.terms)
    return _formula(products, left.multiples + right.multiples)


def floor_divide(dividend: Formula, divisor: int) -> Formula:
    """Divides a formula, rounding down. The result records the multiples at which it is exact."""
    parts = [(term, Fraction(factor, divisor)) for term, factor in dividend.terms]
    multiples = [(name, factor.denominator) for term, factor in parts for name in term]
    terms = [(term, factor if term else math.floor(factor)) for term, factor in parts]
    return _formula(terms, [*dividend.multiples, *multiples])


def in_units(formula: Formula, units: Mapping[str, int]) -> Formula:
    """Converts a formula whose names count in `units`, such as 32 pixels, to one in the plain sizes."""
    terms = [(term, Fraction(factor, math.prod(units.get(name, 1) for name in term))) for term, factor in formula.terms]
    own = dict(formula.multiples)
    return _formula(terms, [(name, own.get(name, 1) * units.get(name, 1)) for name in {*own, *formula.names}])


@functools.lru_cache(maxsize=4096)
def of_dim(dim: Dim) -> Formula | None:
    """The formula of a dimension, or of a layer's MACs; `None` if it is unknown."""
    if not isinstance(dim, str):
        return None if dim is None else constant(dim)
    polynomial = expressions.parse(dim)
    return None if polynomial is None else _of_polynomial(polynomial)


def _of_polynomial(polynomial: expressions.Polynomial) -> Formula | None:
    parts = []
    for term, factor in polynomial.items():
        part = product([constant(factor), *map(_of_factor, term)])
        if part is None:
            return None
        parts.append(part)
    return add(parts)


def _of_factor(factor: str) -> Formula | None:
    division = expressions.as_floor_division(factor)
    if division is None:
        name: Term = (expressions.symbol_name(factor),)
        return Formula(((name, 1),))
    dividend = _of_polynomial(division.dividend)
    return None if dividend is None else floor_divide(dividend, division.divisor)


def product(factors: Iterable[Formula | None]) -> Formula | None:
    """The product of formulas. `None` if a factor is unknown, or the result is too long to be of use."""
    result = constant(1)
    for factor in factors:
        if factor is None:
            return None
        result = multiply(result, factor)
        if len(result.terms) > expressions.MAX_TERMS or any(len(term) > _MAX_DEGREE for term, _ in result.terms):
            return None
    return result


def largest(formulas: Iterable[Formula], typical: Mapping[str, int], most: int) -> tuple[list[Formula], bool]:
    """The formulas that may be the largest at some sizes, up to `most` of them, and whether that list is complete.

    The largest at the `typical` sizes comes first.
    """
    ranked = sorted(formulas, key=lambda formula: -formula.at(typical))
    multiples = multiples_of(ranked)
    kept: dict[Formula, Coefficients] = {}
    for formula in ranked:
        own = _from_smallest(formula, multiples)
        if not _is_covered(own, list(kept.values())):
            if len(kept) == most:
                return list(kept), False
            kept[formula] = own
            for earlier in list(kept)[1:-1]:
                if _is_covered(kept[earlier], [each for other, each in kept.items() if other != earlier]):
                    del kept[earlier]
    return list(kept), True


def _is_covered(own: Coefficients, others: Sequence[Coefficients]) -> bool:
    """Whether `own` never exceeds some weighted mean of two of the `others`, and so never exceeds the larger one."""
    for one, other in itertools.combinations_with_replacement(others, 2):
        least: Coefficient = 0
        most: Coefficient = 1
        for term in {*own, *one, *other}:
            needed, slope = own.get(term, 0) - other.get(term, 0), one.get(term, 0) - other.get(term, 0)
            if slope > 0:
                least = max(least, Fraction(needed, slope))
            elif slope < 0:
                most = min(most, Fraction(needed, slope))
            if least > most or (not slope and needed > 0):
                break
        else:
            return True
    return False


def _from_smallest(formula: Formula, smallest: Mapping[str, int]) -> Coefficients:
    """A formula's coefficients when each size is counted from its smallest value, which is 1 unless given.

    If all of these are at least another formula's, the formula is at least as large at every size.
    """
    shifted: Coefficients = {}
    for term, factor in formula.terms:
        for kept in itertools.product((False, True), repeat=len(term)):
            rest = math.prod(smallest.get(name, 1) for name, is_kept in zip(term, kept, strict=True) if not is_kept)
            key = tuple(itertools.compress(term, kept))
            shifted[key] = shifted.get(key, 0) + factor * rest
    return shifted


def multiples_of(formulas: Iterable[Formula]) -> dict[str, int]:
    """What each size must be a multiple of for all the formulas to be exact."""
    return dict(_formula((), (pair for formula in formulas for pair in formula.multiples)).multiples)


def condition(formulas: Iterable[Formula]) -> str:
    """The condition under which the formulas are exact, as text. Empty if they are always exact."""
    names_by_multiple: dict[int, list[str]] = {}
    for name, multiple in multiples_of(formulas).items():
        names_by_multiple.setdefault(multiple, []).append(name)
    clauses = [
        f"{' and '.join(names)} {'are multiples' if len(names) > 1 else 'is a multiple'} of {multiple}"
        for multiple, names in names_by_multiple.items()
    ]
    return f"exact where {', and '.join(clauses)}" if clauses else ""
