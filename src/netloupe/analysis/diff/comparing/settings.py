"""Comparing settings, and the words for them in a report."""

from __future__ import annotations

import math
import re
from collections.abc import Container, Iterator

from msgspec.structs import asdict

from netloupe import ops
from netloupe.analysis.diff.result import Change
from netloupe.model import Fact, Node
from netloupe.model.text import attribute_text, format_value

_TOLERANCE = 5e-5
"""The relative tolerance of a setting, since text formats print five or six digits."""
FLOAT16_STEP = 2.0**-10
_LEAST_FLOAT16 = 2.0**-24
_ALL_ITEMS = 10**6
_FUNCTION_NAMES = {"max": "maximum", "min": "minimum", "average": "mean", "prod": "product"}


def setting_change(name: str, left: object, right: object) -> Iterator[Change]:
    """Yields a change if the two values of a setting differ, and nothing otherwise."""
    if not agree(left, right):
        yield Change("attribute", name, setting_text(left), setting_text(right))


def field_changes(left: ops.Op, right: ops.Op, besides: Container[str] = ()) -> Iterator[Change]:
    """The changes between the fields of two operations of one class, except the fields in `besides`."""
    ours, theirs = asdict(left), asdict(right)
    for name in ours:
        if name not in besides:
            yield from setting_change(name.replace("_", " "), ours[name], theirs[name])


def agree(left: object, right: object) -> bool:
    if isinstance(left, ops.Op) and type(left) is type(right) and isinstance(right, ops.Op):
        return not any(field_changes(left, right))
    if isinstance(left, tuple) and isinstance(right, tuple):
        return len(left) == len(right) and all(map(agree, left, right))
    if isinstance(left, float | int) and isinstance(right, float | int) and float in (type(left), type(right)):
        is_float16 = was_rounded_to_float16(left) or was_rounded_to_float16(right)
        tolerance = FLOAT16_STEP if is_float16 else _TOLERANCE if left % 1 or right % 1 else 0
        # Below its normal range, the steps of float16 get no finer.
        is_tiny = any(0 < abs(value) < 2**-14 and value % _LEAST_FLOAT16 == 0 for value in (left, right))
        is_close = math.isclose(left, right, rel_tol=tolerance, abs_tol=is_tiny * _LEAST_FLOAT16 * 0.999)
        return is_close or repr(left) == repr(right)
    return left == right


def was_rounded_to_float16(value: float) -> bool:
    """Whether a value fits a float16 exactly, yet has too many binary digits to be a deliberately chosen number."""
    mantissa = math.frexp(value)[0]
    return mantissa * 2048 % 1 == 0 and bool(value * 256 % 1 or (value * 16 % 1 and mantissa * 128 % 1))


def setting_text(value: object) -> str:
    if isinstance(value, ops.Op):
        return operation_name(value)
    if isinstance(value, tuple):
        return ", ".join(map(setting_text, value[:16])) + ", …" * (len(value) > 16) or "none"
    return "none" if value is None else f"{value:.6g}" if isinstance(value, float) else format_value(value)


def function_name(function: str) -> str:
    return _FUNCTION_NAMES.get(function, function)


def operation_name(op: ops.Op) -> str:
    """An operation's common name, without its settings: "relu6", "maximum", "layer norm"."""
    if isinstance(op, ops.Clip):
        return {(0, math.inf): "relu", (0, 6): "relu6"}.get((op.low, op.high), "clip")  # type: ignore[arg-type]
    if isinstance(op, ops.OnnxOp):
        return op.name
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(op).__name__).lower()
    return function_name(getattr(op, "function", spaced))


def axis_name(fact: Fact, axis: int) -> str:
    """An axis's letter if it has one, or else its index."""
    return fact.axes[axis] if fact.axes else str(axis % len(fact.shape or [axis + 1]))


def attribute_changes(left: Node, right: Node, only: Container[str] | None = None) -> list[Change]:
    """The changed attributes of two layers with one operator, under the format's names. Derived ones are left out."""
    if left.attributes == right.attributes:
        return []
    known = left.operator.attribute_by_name if left.operator else {}
    return [
        Change("attribute", name, attribute_text(left, name), attribute_text(right, name))
        for name in {**left.attributes, **right.attributes}
        if (only is None or name in only) and not (name in known and known[name].derived)
        # Compare as text, so that NaN equals itself.
        if format_value(left.label(name), _ALL_ITEMS) != format_value(right.label(name), _ALL_ITEMS)
    ]
