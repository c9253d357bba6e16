"""The formulas of pnnx.Expression, such as `add(@0,mul(size(@1,2),0.5))`, as operations."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TypeAlias

from msgspec.structs import replace

from netloupe.dialects.aten import arithmetic, indexing, tensors
from netloupe.dialects.aten.arithmetic import as_tensor, dtype_of, result_type
from netloupe.dialects.aten.lower.arguments import DTYPES, INFINITIES
from netloupe.formats.pnnx.values import read_scalar
from netloupe.model import Fact
from netloupe.ops import Builder, Layer, Slot, UnknownShapeError
from netloupe.ops.compose import reshape, stack

Term: TypeAlias = "Slot | int | float | list[Term] | None"

WHOLE_AXIS = Fact()
"""The fact that stands for None among the `items` of a list of indices."""
_TOKEN = re.compile(r"[^(),\[\]]+\(?|[^,]")
_INPUT = re.compile(r"@([0-9]{1,9})")
_ATEN_NAMES = {
    "max": "maximum",
    "min": "minimum",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "lshift": "bitwise_left_shift",
    "rshift": "bitwise_right_shift",
}
_WITHOUT_BRACKETS = ("expm1", "log1p")
"""The functions that pnnx may write without brackets, as in `log1p,@0`."""
_MALFORMED = "its formula can't be read"


def lower_formula(layer: Layer, graph: Builder) -> Term:
    """Lower the formula in the attribute `expr`. The reader has already parsed a number or a flat list."""
    formula = layer.raw("expr")
    if not isinstance(formula, str):
        return [_literal(item) for item in formula] if isinstance(formula, list) else _literal(formula)
    # A stack of the unfinished calls and lists, each with its first token and terms. Recursion could overflow.
    pending: list[tuple[str, list[Term]]] = [("", [])]
    for token in _TOKEN.findall(formula):
        if token[-1] in "([" or token in _WITHOUT_BRACKETS:
            pending.append((token, []))
            continue
        if token in (")", "]"):
            opening, terms = pending.pop()
            if opening[-1:] + token not in ("()", "[]"):
                raise UnknownShapeError(_MALFORMED)
            pending[-1][1].append(terms if token == "]" else _call(graph, opening[:-1], terms))
        elif number := _INPUT.fullmatch(token):
            pending[-1][1].append(layer.input(int(number[1])))
        else:
            pending[-1][1].append(_literal(read_scalar(token)))
        while pending[-1][0] in _WITHOUT_BRACKETS:
            name, terms = pending.pop()
            pending[-1][1].append(_call(graph, name, terms))
    if len(pending) != 1 or len(pending[0][1]) != 1:
        raise UnknownShapeError(_MALFORMED)
    return pending[0][1][0]


def _literal(value: object) -> float | None:
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, str) and value in INFINITIES:
        return float(value)
    raise UnknownShapeError(f"its formula has the term {value!s:.40}, which is not known")


def _call(graph: Builder, name: str, terms: Sequence[Term]) -> Slot:
    operands = [term for term in terms if isinstance(term, Slot | int | float)]
    if not operands or len(operands) < len(terms):
        raise UnknownShapeError(_MALFORMED)
    name, (first, *others) = _ATEN_NAMES.get(name, name), operands
    if name in arithmetic.BINARY_NAMES and len(others) == 1:
        return arithmetic.binary(graph, name, first, others[0])
    x = as_tensor(graph, first, dtype_of(first))
    if name == "size" and len(others) < 2 and isinstance(dim := others[0] if others else None, int | None):
        return tensors.size(graph, x, dim)
    if name in arithmetic.UNARY_NAMES and not others:
        return arithmetic.unary(graph, name, x)
    if name == "int" and not others:
        return reshape(graph, as_tensor(graph, x, "int64"), ())
    if name in DTYPES and not others:
        return as_tensor(graph, x, DTYPES[name])
    raise UnknownShapeError(f"its formula calls {name:.40} in a way that is not known")


def as_value(graph: Builder, term: Term) -> Slot:
    """A term as a slot. A list of numbers becomes a vector, and any other list goes to `index_list`."""
    if term is None:
        raise UnknownShapeError("it gives no value")
    if not isinstance(term, list):
        return as_tensor(graph, term, dtype_of(term))
    numbers = [each for each in term if isinstance(each, int | float) or (isinstance(each, Slot) and each.shape == ())]
    if len(numbers) < len(term):
        return index_list(graph, term)
    dtype = result_type(*numbers) if numbers else "int64"
    parts = [as_tensor(graph, number, dtype) for number in numbers]
    known = [part.fact.contents[0] for part in parts if part.fact.contents]
    return graph.constant(known, dtype) if len(known) == len(parts) else stack(graph, parts, 0)


def index_list(graph: Builder, terms: Sequence[Term]) -> Slot:
    """The tensor that `aten.indexing.index` takes. The `items` of its fact tell which axes are indexed."""
    tensors = [None if term is None else _indices(graph, term) for term in terms]
    given = list(filter(None, tensors))
    if not given:
        raise UnknownShapeError(_MALFORMED)
    joint = given[0] if len(given) == 1 else indexing.joint_indices(graph, given)
    items = tuple(Fact(each.shape, each.dtype or "int64") if each else WHOLE_AXIS for each in tensors)
    return replace(joint, fact=replace(joint.fact, items=items))


def _indices(graph: Builder, term: Term) -> Slot:
    if not isinstance(term, list):
        return as_value(graph, term)
    numbers: list[int] = []
    for each in term:
        if not isinstance(each, int) or abs(each) >= 2**63:
            raise UnknownShapeError(_MALFORMED)
        numbers.append(each)
    is_mask = all(isinstance(number, bool) for number in numbers)
    return graph.constant([place for place, marks in enumerate(numbers) if marks] if is_mask else numbers, "int64")
