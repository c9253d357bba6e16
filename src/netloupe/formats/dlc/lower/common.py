"""The ways in which DLC spells settings, operands and results, whatever the operator."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from netloupe.model import Details, Shape
from netloupe.model.dtypes import is_float
from netloupe.ops import Builder, Layer, Lowering, ShapeError, Slot, UnknownShapeError
from netloupe.ops.attributes import refuse
from netloupe.ops.compose import cast
from netloupe.ops.op import like

FIXED_SIZE = "the file holds this layer's output size only for the original input size"


def integers(layer: Layer, name: str, default: Sequence[int] | None = None) -> tuple[int, ...]:
    """An attribute as a flat list. Tensor attributes keep their values among the weights, which may be missing."""
    if not layer.states(name):
        if name in layer.stated_names:
            raise UnknownShapeError(f"its {name} is in model.params, which can't be read")
        if default is None:
            raise UnknownShapeError(f"its {name} is not stated")
        return tuple(default)
    value = layer.raw(name)
    rows = value if isinstance(value, list) else [value]
    numbers = tuple(number for row in rows for number in (row if isinstance(row, list) else [row]))
    if not all(isinstance(number, int) for number in numbers):
        refuse(name, value, "integer")
    return tuple(map(int, numbers))


def sized(layer: Layer, name: str, count: int, default: int | None = None) -> tuple[int, ...]:
    """Like `integers`, but there must be exactly `count`."""
    numbers = integers(layer, name, None if default is None else [default] * count)
    if len(numbers) != count:
        details: Details = {"attribute": name, "value": len(numbers), "expected": count, "unit": "values"}
        message = f"its {name} has {len(numbers)} numbers, but needs {count}"
        raise ShapeError(message, "invalid-attribute", details=details)
    return numbers


def integer(layer: Layer, name: str, default: int | None = None) -> int:
    return sized(layer, name, 1, default)[0]


def rows(layer: Layer, name: str, width: int, default: Sequence[int] | None = None) -> list[tuple[int, ...]]:
    """An attribute that has `width` numbers for each axis."""
    flat = integers(layer, name, default)
    if len(flat) % width:
        details: Details = {"attribute": name, "value": len(flat), "unit": "values"}
        message = f"its {name} needs {width} numbers for each axis, but has {len(flat)}"
        raise ShapeError(message, "invalid-attribute", details=details)
    return [flat[start : start + width] for start in range(0, len(flat), width)]


def margins(layer: Layer, name: str, default: Sequence[int] | None = None) -> tuple[tuple[int, int], ...]:
    """An attribute that has an amount before and an amount after for each axis."""
    return tuple((before, after) for before, after in rows(layer, name, 2, default))


def stated_real(layer: Layer, name: str) -> float:
    """A required real attribute. If it is missing, only the shape of the result is known."""
    if (value := layer.optional_real(name)) is None:
        raise UnknownShapeError(f"its {name} is not stated")
    return value


def operand(layer: Layer, graph: Builder, index: int) -> Slot:
    """An input in the first one's precision: a float16 network may keep its biases in float32."""
    x, slot = layer.input(), layer.input(index)
    return cast(graph, slot, x.dtype) if is_float(x.dtype) and is_float(slot.dtype) else slot


def optional_operand(layer: Layer, graph: Builder, index: int) -> Slot | None:
    return layer.optional_input(index) and operand(layer, graph, index)


def optional_weight(layer: Layer, label: str, shape: Shape) -> Slot | None:
    """An optional weight. Without model.params, a version 3 layer is assumed to have it."""
    return layer.weight(label, shape) if layer.weight_labels is None else layer.optional_weight(label, shape)


def stored_shapes(layer: Layer) -> tuple[Shape | None, Shape | None]:
    """The stored shapes of the first input and the first output, which hold for the file's original input size."""
    node = layer.node
    return node.inputs[0].stored_shape if node.inputs else None, node.outputs[0].stored_shape if node.outputs else None


def is_quantized(layer: Layer) -> bool:
    """Whether the layer's first input or first output is quantised."""
    return any(value.quantization for value in (*layer.node.inputs[:1], *layer.node.outputs[:1]))


def keeps_shape(lowering: Lowering) -> Lowering:
    """Decorate a lowering whose result has its input's shape, even if what it computes is not known."""

    @functools.wraps(lowering)
    def lower(layer: Layer, graph: Builder) -> Slot | Sequence[Slot | None]:
        try:
            return lowering(layer, graph)
        except UnknownShapeError as unknown:
            x, why = layer.input(), str(unknown) or "the shape of its input is not known"
            return graph.opaque(why, [x], *[like(x.fact)] * layer.output_count)

    return lower
