"""The shape rules that the catalogue names, and the traits that go with them."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from netloupe import advice
from netloupe.formats.onnx.shapes import (
    classical,
    control,
    elementwise,
    movement,
    products,
    reshaping,
    sequences,
    windows,
)
from netloupe.formats.onnx.shapes.evaluation import evaluate
from netloupe.formats.onnx.shapes.traits import TRAITS
from netloupe.model import Node, Value
from netloupe.rules import Outcome, Rule

__all__ = ["RULES", "TRAITS"]

_MOST_TRACED = 64


def _apply(rule: Rule, node: Node) -> Outcome:
    """Run a rule, and add what any layer may have: the contents of a small result, or the reason for an open size."""
    outcome = rule(node)
    if outcome.shapes and node.inputs and not outcome.contents and not node.subgraphs:
        dtype = outcome.dtypes[0] if outcome.dtypes else node.inputs[0].current_dtype
        outcome.contents = [evaluate(node, outcome.shapes[0], dtype)]
    is_open = any(shape is None or None in shape for shape in outcome.shapes)
    if is_open and not outcome.reason and not any(value.current_unknown for value in node.inputs):
        outcome.reason = _trace_reason(node)
    return outcome


def _trace_reason(node: Node) -> str:
    """Follow the shape arithmetic before a layer back to a size that is open."""
    waiting: list[Value] = list(node.inputs[:_MOST_TRACED])
    for value in waiting:
        if value.current_unknown:
            return f"it follows from the shape of {value.name}, which is not known"
        if symbol := next((dim for dim in value.current_shape or () if isinstance(dim, str)), None):
            return f"it depends on {symbol}, which is open; {advice.GIVE_INPUT_SIZES}"
        if value.producer and value.producer.auxiliary and len(waiting) < _MOST_TRACED:
            waiting += value.producer.inputs[:_MOST_TRACED]
    return ""


def _ask_onnx(node: Node) -> Outcome:
    from netloupe.formats.onnx.shapes.delegated import infer

    return infer(node)


_FAMILIES = (classical, control, elementwise, movement, products, reshaping, sequences, windows)
_OWN: Mapping[str, Rule] = {name: rule for family in _FAMILIES for name, rule in family.RULES.items()}
RULES: Mapping[str, Rule] = {name: partial(_apply, rule) for name, rule in {**_OWN, "onnx": _ask_onnx}.items()}
