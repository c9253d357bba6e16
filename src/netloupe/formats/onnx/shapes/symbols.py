"""Products of symbolic sizes, such as "12*batch", which models build up and take apart again."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from netloupe import limits
from netloupe.model import Dim

_LONGEST = 200


def _factors(dims: Iterable[Dim]) -> tuple[int, Counter[str]] | None:
    """The number and the symbols whose product this is. A file's own formula counts as one symbol."""
    number, symbols = 1, Counter[str]()
    for dim in dims:
        if dim is None or (isinstance(dim, str) and len(dim) > _LONGEST):
            return None
        if isinstance(dim, int):
            number *= dim
            continue
        parts = dim.split("*")
        if len(parts) > 1 and parts[0].isdecimal() and len(parts[0]) < 20 and all(map(str.isidentifier, parts[1:])):
            number *= int(parts.pop(0))
        symbols.update(parts if all(map(str.isidentifier, parts)) else [dim])
    return number, symbols


def _spell(number: int, symbols: Counter[str]) -> Dim:
    names = sorted(symbols.elements())
    if not names or number == 0:
        return number
    if len(names) == 1 and number == 1:
        return names[0]
    if not 0 < number <= limits.DIMENSION.most or not all(map(str.isidentifier, names)):
        return None
    text = "*".join(names if number == 1 else [str(number), *names])
    return text if len(text) <= _LONGEST else None


def multiply(dims: Iterable[Dim]) -> Dim:
    factors = _factors(dims)
    return factors and _spell(*factors)


def divide(dividend: Iterable[Dim], divisor: Iterable[Dim]) -> Dim:
    """The quotient of two products, if it is whole for any value of the symbols."""
    above, below = _factors(dividend), _factors(divisor)
    if above is None or below is None or not below[0] or above[0] % below[0] or below[1] - above[1]:
        return None
    return _spell(above[0] // below[0], above[1] - below[1])
