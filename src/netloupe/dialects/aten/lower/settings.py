"""A layer's counts and real numbers. Each is an attribute or, where a script computes it, an input."""

from __future__ import annotations

from netloupe.dialects.aten.lower.arguments import integer, named_input
from netloupe.ops import Builder, Layer, UnknownShapeError


def count(layer: Layer, graph: Builder, name: str, default: int | None = None) -> int:
    """An argument that is an integer of at least 1."""
    if not named_input(layer, name):
        return layer.count(name, default)
    if (number := integer(layer, graph, name)) < 1:
        raise UnknownShapeError(f"its {name} comes out as {number}")
    return number


def reals(layer: Layer, graph: Builder, name: str) -> tuple[float, ...]:
    """An argument that lists real numbers; empty if it is not given."""
    ports = (layer.input(index) for index, port in enumerate(layer.operator.inputs) if port.name == name)
    if not (computed := [graph.numbers(slot) for slot in ports]):
        return layer.reals(name)
    if None in computed or layer.states(name):
        raise UnknownShapeError(f"its {name} is not fixed until the model runs")
    return tuple(number for numbers in computed for number in numbers or ())


def real(layer: Layer, graph: Builder, name: str, default: float | None = None) -> float:
    """A real argument that affects no shape. If it is not known, the layer becomes inexact and this returns 1."""
    computed = named_input(layer, name)
    return float((graph.numbers(computed) or (1,))[0]) if computed else layer.real(name, default)
