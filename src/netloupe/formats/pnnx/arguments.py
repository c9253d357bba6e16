"""An operator's arguments, for its shape rule. Each may be a parameter, or else an input that is not known yet."""

from __future__ import annotations

from netloupe.formats.pnnx.catalog import OperatorExtra
from netloupe.model import Node, Shape
from netloupe.rules import UnknownShapeError
from netloupe.rules.dims import input_shape


def numbers(node: Node, name: str, count: int = 1, fallback: int | None = None) -> list[int]:
    """A list of whole numbers, of which a lone one stands for `count`."""
    value = node.get(name, fallback)
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, int) for item in items):
        raise UnknownShapeError(f"its {name} is not fixed until the model runs")
    return items * count if len(items) == 1 else items


def number(node: Node, name: str, fallback: int | None = None) -> int:
    return numbers(node, name, fallback=fallback)[0]


def weight_shape(node: Node) -> Shape | None:
    """A module holds its weight; a function takes it as its second input."""
    own = next((tensor for tensor in node.stored_weights or () if tensor.label == "weight"), None)
    return own.shape if own else input_shape(node, 1)


def spatial_axes(node: Node) -> str:
    return OperatorExtra.of(node.operator).spatial
