"""Working out the elements of small values, so that shapes which a model computes are known.

`Value.contents` is a flat tuple in row-major order, with `None` for an element that is not known.
"""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from netloupe import limits
from netloupe.model import Node, Value
from netloupe.model.shape import element_count
from netloupe.rules import Outcome, Rule, UnknownShapeError
from netloupe.rules.dims import input_shape

MOST_ELEMENTS = 2 * limits.RANK.most

Contents = Sequence[Any]


def _elements(value: Value) -> tuple[Any, ...] | None:
    """As much as is known: perhaps only how many there are."""
    if value.contents is not None:
        return tuple(value.contents)
    count = element_count(value.current_shape)
    return (None,) * count if count is not None and count <= MOST_ELEMENTS else None


def operand(node: Node, index: int) -> tuple[Any, ...]:
    """The elements of an input that sets the output's shape."""
    input_shape(node, index)
    elements = _elements(node.inputs[index])
    if elements is None:
        raise _not_known(node, index)
    return elements


def known_operand(node: Node, index: int) -> tuple[Any, ...]:
    elements = operand(node, index)
    if None in elements:
        raise _not_known(node, index)
    return elements


def _not_known(node: Node, index: int) -> UnknownShapeError:
    return UnknownShapeError(f"it depends on the values of {node.inputs[index].name}, which are not known")


def evaluating(rule: Rule) -> Rule:
    """The same rule, which also gives the contents of small outputs."""

    def evaluate(node: Node) -> Outcome:
        outcome = rule(node)
        compute = _EVALUATORS.get(node.kind) if _has_contents(node) else None
        size = element_count(outcome.shapes[0]) if compute and outcome.shapes else None
        if compute and size is not None and 0 < size * len(node.outputs) <= MOST_ELEMENTS and not node.activation:
            outcome.contents = _computed(node, compute, size)
        return outcome

    return evaluate


def _has_contents(node: Node) -> bool:
    return any(value.contents is not None for value in node.inputs)


def _computed(node: Node, compute: Callable[[Node], Contents | None], size: int) -> list[Contents]:
    """The elements of all outputs come in one run."""
    if any(value.quantization for value in (*node.inputs, *node.outputs)):
        return []
    try:
        elements = [_stored_as(node.outputs[0].current_dtype, element) for element in compute(node) or ()]
    except (UnknownShapeError, ArithmeticError, LookupError, TypeError, ValueError):  # the shape is known all the same
        return []
    if len(elements) != size * len(node.outputs):
        return []
    return [tuple(elements[start : start + size]) for start in range(0, len(elements), size)]


def _stored_as(dtype: str | None, number: float | None) -> float | None:
    if number is not None and dtype == "float32":
        return float(struct.unpack("f", struct.pack("f", number))[0])
    if number is not None and dtype in ("int32", "int64") and abs(number) < 2 ** (int(dtype[3:]) - 1):
        return int(number)
    return None


def _vector(node: Node) -> Contents:
    """The first input, which must have one axis."""
    if len(input_shape(node) or ()) != 1:
        raise _not_known(node, 0)
    return operand(node, 0)


def _unary(function: Callable[[Any], Any]) -> Callable[[Node], Contents]:
    return lambda node: [None if element is None else function(element) for element in operand(node, 0)]


def _binary(function: Callable[[Any, Any], Any]) -> Callable[[Node], Contents | None]:
    def compute(node: Node) -> Contents | None:
        left, right = operand(node, 0), operand(node, 1)
        if len(left) == 1 or len(right) == 1:
            left, right = left * len(right), right * len(left)
        return [None if None in pair else function(*pair) for pair in zip(left, right, strict=True)]

    return compute


def _divide(a: float, b: float) -> float:
    """Whole numbers round towards zero."""
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if isinstance(a, int) else a / b


def _reduction(function: Callable[[Contents], Any]) -> Callable[[Node], Contents | None]:
    """Of all elements; the count of the output's shows whether that is meant."""
    return lambda node: [function(known_operand(node, 0))]


def _joined(node: Node) -> Contents | None:
    rank = len(node.inputs[0].current_shape or ()) + (node.kind == "stack")
    if node.get("axis", node.get("dimension")) % rank:
        return None
    return [element for index in range(len(node.inputs)) for element in operand(node, index)]


def _sliced(node: Node) -> Contents | None:
    elements, (begin,), (end,) = _vector(node), known_operand(node, 1), known_operand(node, 2)
    if len(node.inputs) == 3:
        return elements[begin : None if end == -1 else begin + end]
    if node.get("ellipsis_mask") or node.get("new_axis_mask") or node.get("offset"):
        return None
    if node.get("shrink_axis_mask") & 1:
        return [elements[0 if node.get("begin_mask") & 1 else begin]]
    first, last = None if node.get("begin_mask") & 1 else begin, None if node.get("end_mask") & 1 else end
    return elements[first : last : known_operand(node, 3)[0]]


def _gathered(node: Node) -> Contents:
    elements = _vector(node)
    return [None if index is None else elements[index] for index in operand(node, 1)]


def _same_elements(node: Node) -> Contents:
    return operand(node, 0)


_EVALUATORS: Mapping[str, Callable[[Node], Contents | None]] = {
    **dict.fromkeys(("cast", "reshape", "squeeze", "unsqueeze"), _same_elements),
    "unstack": _vector,
    "concat": _joined,
    "stack": _joined,
    "slice": _sliced,
    "gather": _gathered,
    "add": _binary(operator.add),
    "sub": _binary(operator.sub),
    "mul": _binary(operator.mul),
    "div": _binary(_divide),
    "floor_div": _binary(operator.floordiv),
    "mod": _binary(lambda a, b: a % b if a >= 0 and b > 0 else None),  # operators differ on negative ones
    "max": _binary(max),
    "min": _binary(min),
    "neg": _unary(operator.neg),
    "floor": _unary(math.floor),
    "ceil": _unary(math.ceil),
    "round": _unary(round),
    "reduce_prod": _reduction(math.prod),
    "reduce_sum": _reduction(sum),
    "reduce_max": _reduction(max),
    "reduce_min": _reduction(min),
}
EVALUATED = frozenset(_EVALUATORS)
"""The kinds of operator whose results are worked out."""
