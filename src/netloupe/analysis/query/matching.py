"""Whether a layer's fields satisfy the terms of a query."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence

from netloupe.analysis.query.fields import ALIASES, STANDARD_FIELDS, Fields, Form
from netloupe.analysis.query.syntax import QueryError, Term, fold

_WORD_FIELDS = ("name", "op", "type", "writes", "weight", "dtype", "shape")
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def select_in_graphs(terms: Sequence[Term], graphs: Iterable[Iterable[Fields]]) -> list[list[int]]:
    """For each graph, the indices of the layers that satisfy every term. A field is unknown if no graph has it."""
    found: list[list[int]] = []
    known = set(STANDARD_FIELDS)
    for layers in graphs:
        found.append([])
        for index, fields in enumerate(layers):
            known.update(fields)
            if all(_satisfies(fields, term) != term.negated for term in terms):
                found[-1].append(index)
    for term in terms:
        if term.relation != ":" and term.field not in known and term.field not in ALIASES:
            alike = sorted(name for name in known if name[:3] == term.field[:3])[:3]
            hint = f" Did you mean {' or '.join(alike)}?" if alike else ""
            raise QueryError(f"No layer has a field named {term.field}.{hint}")
    return found


def _satisfies(fields: Fields, term: Term) -> bool:
    if not term.field:
        names = (*_WORD_FIELDS, "attribute") if term.pattern else _WORD_FIELDS
        return any(_fits_text(text, term) for text in _texts(fields, names))
    forms = fields.get(term.field) or fields.get(ALIASES.get(term.field, term.field))
    if forms is None:
        # Names such as input:0 and onnx::Conv_7 only look like a field.
        return term.relation == ":" and any(fold(term.source) in fold(text) for text in _texts(fields, _WORD_FIELDS))
    return any(_fits(form, term) for form in forms) != (term.relation == "!=")


def _texts(fields: Fields, names: Sequence[str]) -> list[str]:
    return [form for name in names for form in fields.get(name, ()) if isinstance(form, str)]


def _fits(form: Form, term: Term) -> bool:
    order = _ORDERS.get(term.relation)
    if isinstance(form, str):
        return not order and _fits_text(form, term)
    numbers = form if isinstance(form, list) else [form]
    if order:
        return any(order(number, term.numbers[0]) for number in numbers)
    wanted = term.numbers * len(numbers) if len(term.numbers) == 1 else term.numbers
    return len(wanted) == len(numbers) > 0 and all(map(_is_close, numbers, wanted))


def _fits_text(text: str, term: Term) -> bool:
    if term.pattern:
        return term.pattern.search(text) is not None
    if term.is_exact:
        return text.replace("×", "x") == term.text.replace("×", "x")
    return fold(term.text) in fold(text) if term.relation == ":" else fold(term.text) == fold(text)


def _is_close(number: float, wanted: float) -> bool:
    """Whether two numbers match. Fractions get a tolerance, since they have often been rounded to float32."""
    return abs(number - wanted) <= abs(number) * (1e-6 if number % 1 else 1e-15)
