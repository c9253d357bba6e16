"""A layer's inputs and weights. In a network every value is float32, and has at least one axis."""

from __future__ import annotations

from collections.abc import Callable

from netloupe.model import Details, format_shape
from netloupe.ops import Builder, Flatten, Layer, ShapeError, Slot, Squeeze, Unsqueeze
from netloupe.ops.compose import cast, reshape

REAL = "float32"
CHANNELS, SEQUENCE = -3, -5
"""The axes that the layers from before version 4 work along, whatever their input's rank."""


def real(graph: Builder, x: Slot) -> Slot:
    return cast(graph, x, REAL)


def data(layer: Layer, graph: Builder, index: int = 0) -> Slot:
    """An input as float32. A model's inputs may have other types, which Core ML converts."""
    return real(graph, layer.input(index))


def all_data(layer: Layer, graph: Builder) -> list[Slot]:
    return [real(graph, x) for x in layer.inputs()]


def indices(layer: Layer, graph: Builder, index: int) -> Slot:
    return cast(graph, layer.input(index), "int64")


def is_true(graph: Builder, x: Slot) -> Slot:
    return graph.binary("not_equal", real(graph, x), 0)


def weight(layer: Layer, label: str) -> Slot:
    if not layer.has_weight(label):
        raise ShapeError(f"the file has no values for its {label}", "weights-missing", details={"tensor": label})
    return layer.weight(label, dtype=REAL)


def optional_weight(layer: Layer, label: str) -> Slot | None:
    return weight(layer, label) if layer.has_weight(label) else None


def listed(layer: Layer, name: str, count: int, default: tuple[int, ...] = ()) -> tuple[int, ...]:
    """An attribute that must hold `count` numbers."""
    numbers = layer.integers(name) or default
    if len(numbers) != count:
        details: Details = {"attribute": name, "value": len(numbers), "expected": count, "unit": "values"}
        raise ShapeError(f"its {name} needs {count} numbers, not {len(numbers)}", "invalid-attribute", details=details)
    return numbers


def require_rank(x: Slot, least: int) -> None:
    if x.shape is not None and x.rank < least:
        details: Details = {"shape": x.shape, "value": x.rank, "minimum": least, "unit": "axes"}
        raise ShapeError(f"needs at least {least} axes, but gets {format_shape(x.shape)}", details=details)


def on_images(graph: Builder, x: Slot, work: Callable[[Slot], Slot]) -> Slot:
    """Run `work` on batch × channels × height × width. All axes before the last three count as the batch."""
    require_rank(x, 3)
    batch = x.known_shape[:-3]
    if len(batch) == 1:
        return work(x)
    if not batch:
        return graph.add(Squeeze((0,)), work(graph.add(Unsqueeze((0,)), x)))
    if batch[:-1] == (1,):
        return graph.add(Unsqueeze((0,)), work(graph.add(Squeeze((0,)), x)))
    result = work(graph.add(Flatten(0, -4), x))
    return reshape(graph, result, (*batch, *result.known_shape[1:]))
