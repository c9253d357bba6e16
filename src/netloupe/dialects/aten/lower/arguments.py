"""An operator's arguments. Each may be an attribute, a weight of the module, or an input whose port has its name.

A list of inputs has a port for each. One that mixes inputs with constants is also an attribute, with `COMPUTED` in
the place of each input. A port with the role "shape" carries a number that the graph works out, and not a tensor.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from netloupe.dialects.aten.arithmetic import Operand
from netloupe.dialects.aten.catalog import OperatorExtra
from netloupe.dialects.aten.dtypes import SCALAR_TYPES
from netloupe.model import Details, Dim, Fact, Shape
from netloupe.ops import Builder, Layer, ShapeError, Slot, UnknownShapeError
from netloupe.ops.attributes import AttributeType, refuse
from netloupe.ops.op import like

T = TypeVar("T")
Pointwise = Callable[[Layer, Builder], Slot]

COMPUTED = "?"
DTYPES = {
    **{name: name for name in SCALAR_TYPES.values()},
    **{f"torch.{name}": name for name in ("bool", "uint8", "int8", "bfloat16", "complex32", "complex64", "complex128")},
    **{f"torch.{name}{bits}": f"{name}{bits}" for name in ("int", "float") for bits in (16, 32, 64)},
    "torch.short": "int16",
    "torch.int": "int32",
    "torch.long": "int64",
    "torch.half": "float16",
    "torch.float": "float32",
    "torch.double": "float64",
}
INFINITIES = ("inf", "-inf")


def repair(name: str, value: object, wanted: AttributeType) -> object:
    """pnnx writes infinity as a word, and some single numbers as a list of one."""
    if isinstance(value, list) and len(value) == 1:
        return value[0]
    if isinstance(value, str) and value in INFINITIES and wanted == "real":
        return float(value)
    return refuse(name, value, wanted)


def named_input(layer: Layer, name: str, position: int | None = None) -> Slot | None:
    """The input that the file gives this name; or else the one at `position`, if that has no name."""
    names = [port.name for port in layer.operator.inputs]
    if name in names:
        return layer.optional_input(names.index(name))
    if position is None or (position < len(names) and names[position]):
        return None
    return layer.optional_input(position)


def items(layer: Layer, name: str) -> list[Any]:
    """The items of a list: a slot for each input, and constants as they are."""
    slots = (layer.input(index) for index, port in enumerate(layer.operator.inputs) if port.name == name)
    stated = layer.raw(name) if layer.states(name) else None
    if not isinstance(stated, list):
        return list(slots) if stated is None else [stated]
    return [next(slots, None) if item == COMPUTED else item for item in stated]


def parameter(layer: Layer, name: str, position: int | None = None) -> Slot | None:
    """A module holds it as a weight, and a function takes it as an input."""
    if OperatorExtra.of(layer.operator).signatures:  # its stored weights are only those of its inputs
        return named_input(layer, name)
    if layer.has_weight(name):
        if name == "bias":  # the attribute of that name says that there is one
            layer.ignore(name)
        return layer.weight(name)
    if name == "bias" and layer.flag(name):
        return layer.weight(name)
    return named_input(layer, name, position)


def required_parameter(layer: Layer, name: str, position: int | None = None, shape: Shape | None = None) -> Slot:
    return parameter(layer, name, position) or layer.weight(name, shape)


def operand(layer: Layer, name: str, position: int | None = None) -> Operand | None:
    """A tensor, or a number that keeps its type: PyTorch tells 2 from 2.0."""
    if not layer.states(name):
        return named_input(layer, name, position)
    value, number = layer.raw(name), layer.real(name)
    return value if isinstance(value, int) else number


def required_operand(layer: Layer, name: str, position: int | None = None) -> Operand:
    value = operand(layer, name, position)
    return layer.real(name) if value is None else value


def optional_sizes(layer: Layer, graph: Builder, name: str, position: int | None = None) -> tuple[Dim, ...] | None:
    """Whole numbers, which may depend on the size of the model's input."""
    parts = items(layer, name)
    if not parts and not layer.states(name) and (slot := named_input(layer, name, position)):
        parts = [slot]
    if not any(isinstance(part, Slot) for part in parts):
        return None if layer.raw(name) is None else layer.integers(name)
    graph.explain(_not_fixed(name))
    dims: list[Dim] = []
    for part in parts:
        listed = graph.dims(part) if isinstance(part, Slot) else (part,) if isinstance(part, int) else None
        if listed is None:
            raise UnknownShapeError(_not_fixed(name))
        dims += listed
    return tuple(dims)


def sizes(layer: Layer, graph: Builder, name: str, position: int | None = None) -> tuple[Dim, ...]:
    if (dims := optional_sizes(layer, graph, name, position)) is None:
        raise UnknownShapeError(_not_fixed(name))
    return dims


def size(layer: Layer, graph: Builder, name: str) -> Dim:
    return for_each(name, sizes(layer, graph, name), 1)[0]


def integers(layer: Layer, graph: Builder, name: str, default: tuple[int, ...] | None = None) -> tuple[int, ...]:
    """Whole numbers that must be known before the model runs. `default` also stands for an empty list."""
    dims = optional_sizes(layer, graph, name)
    if not dims and default is not None:
        return default
    known = tuple(dim for dim in dims or () if isinstance(dim, int))
    if dims is None or len(known) < len(dims):
        raise UnknownShapeError(_not_fixed(name))
    return known


def integer(layer: Layer, graph: Builder, name: str, default: int | None = None) -> int:
    return for_each(name, integers(layer, graph, name, None if default is None else (default,)), 1)[0]


def for_each(name: str, values: tuple[T, ...], count: int) -> tuple[T, ...]:
    """A single value stands for all `count`."""
    if len(values) not in (1, count):
        details: Details = {"attribute": name, "value": len(values), "expected": count, "unit": "values"}
        message = f"its {name} has {len(values)} values, but needs {count}"
        raise ShapeError(message, "invalid-attribute", "warning", details=details)
    return values * count if len(values) == 1 else values


def _not_fixed(name: str) -> str:
    return f"its {name} is not fixed until the model runs"


def stated_dtype(layer: Layer, otherwise: str | None) -> str | None:
    if model := named_input(layer, "dtype"):
        return model.dtype
    return otherwise if layer.raw("dtype") is None else layer.choice("dtype", DTYPES)


def keeps_shape(lowering: Pointwise) -> Pointwise:
    """For an operator whose result has its first input's shape, even if its other arguments are unknown or wrong."""

    @functools.wraps(lowering)
    def lower(layer: Layer, graph: Builder) -> Slot:
        x = layer.input()
        try:
            result = lowering(layer, graph)
        except (ShapeError, UnknownShapeError) as error:
            graph.report(error if isinstance(error, ShapeError) else None)
            return graph.opaque(str(error) or "the shape of its input is not known", [x], like(x.fact))[0]
        if x.shape is not None and result.shape is None:
            return graph.opaque("the shape of an input is not known", [x], Fact(x.shape, result.dtype, x.fact.axes))[0]
        return graph.named(result, result.fact.axes or x.fact.axes)

    return lower
