"""What a rule can learn about a layer's inputs.

The contents of a small value are a NumPy array of Python objects: numbers, symbols, and `None` where unknown.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

import numpy as np

from netloupe.errors import ModelError
from netloupe.formats.onnx.types import DTYPES
from netloupe.model import Dim, Node, Shape, Value
from netloupe.model.shape import element_count
from netloupe.rules import ShapeError

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

MOST_ELEMENTS = 256
_NUMPY_RANK = 32
_NUMERIC = ("int", "uint", "float", "bfloat", "bool")


def operand(node: Node, index: int) -> Value | None:
    """An optional input."""
    return node.inputs[index] if index < len(node.inputs) and not node.inputs[index].absent else None


def shape_at(node: Node, index: int) -> Shape | None:
    value = operand(node, index)
    return value.current_shape if value else None


def dtype_at(node: Node, index: int) -> str | None:
    value = operand(node, index)
    return value.current_dtype if value else None


def stated_dtype(node: Node, attribute: str) -> str | None:
    return DTYPES.get(node.get(attribute, 0))


def is_small(shape: Shape | None, most: int = MOST_ELEMENTS) -> bool:
    """Whether an array of this shape may be made. An empty one can still have absurd axes."""
    if shape is None or len(shape) > _NUMPY_RANK:
        return False
    size = element_count(dim or 1 if isinstance(dim, int) else dim for dim in shape)
    return size is not None and size <= most


def contents(value: Value | None) -> Array | None:
    """The elements, if anything is known about them."""
    if value is None:
        return None
    tensor = value.constant
    if value.contents is None and tensor and tensor.data and not tensor.quantization and is_small(tensor.shape):
        try:
            if (tensor.dtype or "").startswith(_NUMERIC):
                value.contents = np.array(tensor.numpy().tolist(), object).reshape(cast("Any", tensor.shape))
        except ModelError:  # `check` reports the damage
            return None
    return value.contents if isinstance(value.contents, np.ndarray) else None


def elements(value: Value | None) -> Array | None:
    """Like `contents`, but a small value of which only the shape is known has unknown elements."""
    known = contents(value)
    if known is None and value and is_small(value.current_shape):
        return np.full(cast("tuple[int, ...]", value.current_shape), None, object)
    return known


def dims_at(node: Node, index: int) -> list[Dim] | None:
    """The sizes that an input lists; `None` if even their number is unknown."""
    known = elements(operand(node, index))
    return None if known is None else [int(item) if isinstance(item, float) else item for item in known.flat]


def numbers_at(node: Node, index: int) -> list[Any] | None:
    """An input's elements, if all are numbers."""
    known = contents(operand(node, index))
    if known is None or not all(isinstance(item, int | float) for item in known.flat):
        return None
    return list(known.flat)


def number_at(node: Node, index: int) -> Any:
    numbers = numbers_at(node, index)
    return numbers[0] if numbers and len(numbers) == 1 else None


def is_stated(node: Node, attribute: str, index: int) -> bool:
    """For a setting that was an attribute in early opsets, and has since become an input."""
    return attribute in node.attributes or operand(node, index) is not None


def setting(node: Node, attribute: str, index: int) -> list[Any] | None:
    """The numbers of such a setting; `None` if it is unknown or left out."""
    return list(node.attributes[attribute]) if attribute in node.attributes else numbers_at(node, index)


def required(node: Node, attribute: str) -> Any:
    value = node.get(attribute)
    if value is None:
        raise ShapeError(f"needs the attribute {attribute}", "invalid-attribute")
    return value


def unknown_like(shape: Shape | None) -> Shape | None:
    """The same rank, with no size known."""
    return None if shape is None else (None,) * len(shape)
