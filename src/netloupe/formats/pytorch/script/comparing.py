"""`==` and `is`, for everything except the elements of tensors."""

from __future__ import annotations

from typing import Any

from netloupe import budget, limits
from netloupe.dialects.aten.signatures import Computed
from netloupe.formats.pytorch.script import dtypes, numbers, sizes
from netloupe.formats.pytorch.script.tracer import Tracer
from netloupe.formats.pytorch.script.values import CONSTANT_TYPES, Member, Sizes, Unknown, is_number, number_type
from netloupe.model import Value


def equal(tracer: Tracer, one: Any, other: Any, depth: int = 0) -> bool | Computed | Unknown:
    budget.spend(budget.RECORD + (len(one) >> 8 if isinstance(one, str) else 0))
    limits.NESTING.check(2 * depth, tracer.file)
    one, other = _settled(tracer, one, other), _settled(tracer, other, one)
    result: bool | Computed | Unknown
    if is_number(one) and is_number(other):
        result = numbers.compute(tracer, "eq", one, other)
    elif isinstance(one, list | tuple) and isinstance(other, list | tuple):
        result = len(one) == len(other)
        for pair in zip(one, other, strict=True) if result else ():
            if not is_number(same := equal(tracer, *pair, depth + 1)):
                return same
            result = numbers.compute(tracer, "__and__", result, same)
    elif one is None or other is None:
        result = identical(tracer, one, other)
    elif all(type(each) in CONSTANT_TYPES or isinstance(each, Member) for each in (one, other)):
        result = one == other
    else:
        unknown = next((each for each in (one, other) if isinstance(each, Unknown)), None)
        result = unknown or Unknown("it compares values that are not known")
    return result


def _settled(tracer: Tracer, value: Any, other: Any) -> Any:
    if isinstance(value, Sizes):
        listed = sizes.listed(tracer, value)
        return Unknown(sizes.NO_RANK) if isinstance(listed, Sizes) else listed
    if number_type(value) == "dtype":
        code = dtypes.settled_code(tracer, value.value, other)
        return Unknown("the element type of a tensor is not known") if code is None else code
    return value


def identical(tracer: Tracer, one: Any, other: Any) -> bool | Computed | Unknown:
    if unknown := next((each for each in (one, other) if isinstance(each, Unknown)), None):
        return unknown
    if one is not None and other is not None and (is_number(one) or isinstance(one, Member)):
        return equal(tracer, one, other)
    if isinstance(one, Value) and isinstance(other, Value):  # an operator that works in place returns its operand
        return tracer.recorder.present(one) is tracer.recorder.present(other)
    return one is other
