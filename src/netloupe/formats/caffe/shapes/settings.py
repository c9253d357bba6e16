"""Reading a layer's settings for a rule. In a template, any of them may be a word."""

from __future__ import annotations

from typing import Any

from netloupe.formats.caffe.records import as_list
from netloupe.formats.caffe.weights import expected_weights, make_tensor
from netloupe.model import Dim, Node, Shape, Tensor
from netloupe.rules import ShapeError, UnknownShapeError


def _checked(name: str, value: Any) -> int:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if not isinstance(value, int):
        raise UnknownShapeError(f"its {name} is {str(value)[:40]}, not a whole number")
    return value


def number(node: Node, name: str, fallback: int | None = None) -> int:
    value = node.get(name, fallback)
    if value is None:
        raise ShapeError(f"needs a value for {name}", "invalid-attribute")
    return _checked(name, value)


def numbers(node: Node, name: str) -> list[int]:
    return [_checked(name, value) for value in as_list(node.get(name))]


def flag(node: Node, name: str) -> bool:
    return bool(number(node, name, 0))


def width(node: Node, name: str = "num_output") -> Dim:
    """A size that must be positive. A placeholder leaves just this dimension unknown."""
    if isinstance(node.get(name), str):
        return None
    value = number(node, name)
    if value < 1:
        raise ShapeError(f"needs a {name} of at least 1", "invalid-attribute")
    return value


def placeholder_reason(node: Node, name: str = "num_output") -> str:
    value = node.get(name)
    return f"its {name} is {value[:40]}, not a whole number" if isinstance(value, str) else ""


def implied(node: Node, **shapes: Shape | None) -> list[Tensor]:
    """Those of these weights that the layer's settings call for."""
    weights = expected_weights(node.operator, node.attributes, len(node.inputs))
    return [make_tensor(weight, shapes.get(weight.name), node.attributes) for weight in weights]


def stored_shape(node: Node, label: str = "weight") -> Shape | None:
    return next((tensor.shape for tensor in node.stored_weights or () if tensor.label == label), None)


def best_shape(node: Node, shape: Shape | None, label: str = "weight") -> Shape | None:
    """A weight's implied shape, or the stored one where the input leaves that open."""
    return shape if shape is not None and None not in shape else stored_shape(node, label)


def channels(shape: Shape | None) -> Dim:
    return None if shape is None else shape[1] if len(shape) > 1 else 1


def axis_name(node: Node, axis: int) -> str | int:
    axes = node.inputs[0].current_axes
    return axes[axis] if axes else axis
