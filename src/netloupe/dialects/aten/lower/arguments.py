"""Reading an operator's arguments. Each may be an attribute, a module's weight, or an input whose port has its name.

A list of inputs has a port for each item. A list that mixes inputs with constants is also an attribute, with `COMPUTED`
in place of each input. A port with the role "shape" carries a number that the graph computes, not a tensor.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from netloupe.dialects.aten.arithmetic import ComputedNumber, Operand
from netloupe.dialects.aten.catalog import OperatorExtra
from netloupe.dialects.aten.dtypes import SCALAR_TYPES
from netloupe.dialects.aten.sizes import Size, as_dims
from netloupe.model import Details, Dim, Fact, Shape
from netloupe.model.facts import MAX_CONTENTS
from netloupe.model.shape import element_count
from netloupe.ops import END, Builder, Layer, ShapeError, Slot, UnknownShapeError
from netloupe.ops.attributes import AttributeType, refuse
from netloupe.ops.compose import select
from netloupe.ops.op import like
from netloupe.ops.reshaping import as_dim

T = TypeVar("T")
Pointwise = Callable[[Layer, Builder], Slot]

COMPUTED = "?"
NOT_IN_ONNX = "ONNX has no operator for what it computes"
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
    """The `Repair` for pnnx, which writes infinity as a word, and some single numbers as a list of one."""
    if isinstance(value, list) and len(value) == 1:
        return value[0]
    if isinstance(value, str) and value in INFINITIES and wanted == "real":
        return float(value)
    return refuse(name, value, wanted)


def function_name(layer: Layer) -> str:
    """The operator's name in ATen. pnnx gives several functions one entry, and names them `torch.max` and the like."""
    return layer.alias.rpartition(".")[2] if "." in layer.alias else layer.op


def by_function(layer: Layer, options: Mapping[str, T]) -> T:
    """Look up the layer's function in `options`. It may be missing, since a user's entry can borrow any rule."""
    if function_name(layer) not in options:
        raise UnknownShapeError("its function is not known")
    return options[function_name(layer)]


def _is_number(layer: Layer, slot: Slot) -> bool:
    port = layer.operator.input_port(slot.index)
    return port is not None and port.role == "shape"


def tensor_inputs(layer: Layer) -> list[Slot]:
    """The tensors of an operator whose arguments are one list of tensors and otherwise only numbers."""
    parts = [slot for slot in layer.inputs() if not _is_number(layer, slot)] or [layer.input(layer.input_count)]
    if parts[0].fact.items is not None or parts[0].dtype == "sequence":
        raise UnknownShapeError("it takes its inputs as one list")
    if layer.states("tensors"):
        raise UnknownShapeError("its list has items that are not tensors")
    return parts


def given_name(layer: Layer, *names: str) -> str:
    """The first of an argument's alternative names that the layer has, or else the last name."""
    return next((name for name in names if layer.states(name) or named_input(layer, name)), names[-1])


def named_input(layer: Layer, name: str, position: int | None = None) -> Slot | None:
    """The input whose port has this name; otherwise the input at `position`, if its port has no name."""
    names = [port.name for port in layer.operator.inputs]
    if name in names:
        return layer.optional_input(names.index(name))
    if position is None or (position < len(names) and names[position]):
        return None
    return layer.optional_input(position)


def items(layer: Layer, name: str) -> list[Any]:
    """The items of a list argument: a slot for each input, and constants as they are."""
    slots = (layer.input(index) for index, port in enumerate(layer.operator.inputs) if port.name == name)
    stated = layer.raw(name) if layer.states(name) else None
    if not isinstance(stated, list):
        return list(slots) if stated is None else [stated]
    return [next(slots, None) if item == COMPUTED else item for item in stated]


def parameter(layer: Layer, name: str, position: int | None = None) -> Slot | None:
    """A learned parameter, which a module holds as a weight and a function takes as an input."""
    if OperatorExtra.of(layer.operator).signatures:  # its stored weights are only those of its inputs
        return named_input(layer, name)
    if layer.has_weight(name):
        if name == "bias":  # the attribute `bias` only says that there is a bias
            layer.ignore(name)
        return layer.weight(name)
    if name == "bias" and layer.flag(name):
        return layer.weight(name)
    return named_input(layer, name, position)


def required_parameter(layer: Layer, name: str, position: int | None = None, shape: Shape | None = None) -> Slot:
    return parameter(layer, name, position) or layer.weight(name, shape)


def operand(layer: Layer, name: str, position: int | None = None) -> Operand | None:
    """An argument that is a tensor or a number. A number keeps its type, since PyTorch distinguishes 2 from 2.0."""
    if not layer.states(name):
        slot = named_input(layer, name, position)
        return slot and _as_operand(layer, slot)
    if isinstance(value := layer.raw(name), float):  # including NaN
        return value
    number = layer.real(name)
    return value if isinstance(value, int) else number


def _as_operand(layer: Layer, slot: Slot) -> Operand:
    if not _is_number(layer, slot):
        return slot
    if slot.shape == () and slot.fact.contents and isinstance(known := slot.fact.contents[0], int | float):
        return bool(known) if slot.dtype == "bool" else known
    return ComputedNumber(slot.source, slot.index, slot.fact)


def first_operand(layer: Layer) -> Operand:
    """The argument `input` of an operator for which it may also be a number."""
    return required_operand(layer, "input") if layer.states("input") else _as_operand(layer, layer.input())


def operand_or(layer: Layer, name: str, default: float) -> Operand:
    value = operand(layer, name)
    return default if value is None else value


def fixed_number(layer: Layer, name: str, default: float) -> float:
    """A number or a flag that must be known before the model runs."""
    if isinstance(value := operand_or(layer, name, default), Slot):
        raise UnknownShapeError(_not_fixed(name))
    return value


def required_operand(layer: Layer, name: str, position: int | None = None) -> Operand:
    value = operand(layer, name, position)
    return layer.real(name) if value is None else value


def optional_sizes(layer: Layer, graph: Builder, name: str, position: int | None = None) -> tuple[Dim, ...] | None:
    """An argument that lists integers, which may be symbolic sizes; `None` if it is not given."""
    found = _sizes(layer, graph, name, position, keeps_computed=False)
    return None if found is None else as_dims(found)


def open_sizes(layer: Layer, graph: Builder, name: str, position: int | None = None) -> list[Size]:
    """Like `sizes`, but a number that is known only at run time is returned as a slot, and the layer stays exact."""
    if (found := _sizes(layer, graph, name, position, keeps_computed=True)) is None:
        raise UnknownShapeError(_not_fixed(name))
    return found


def open_size(layer: Layer, graph: Builder, name: str, default: int | None = None) -> Size:
    if default is not None and not layer.states(name) and not named_input(layer, name):
        return default
    return for_each(name, tuple(open_sizes(layer, graph, name)), 1)[0]


def _sizes(layer: Layer, graph: Builder, name: str, position: int | None, keeps_computed: bool) -> list[Size] | None:
    parts = items(layer, name)
    if not parts and not layer.states(name) and (slot := named_input(layer, name, position)):
        parts = [slot]
    if not any(isinstance(part, Slot) for part in parts):
        return None if layer.raw(name) is None else list(layer.integers(name))
    graph.explain(_not_fixed(name))
    found: list[Size] = []
    for part in parts:
        if isinstance(part, int) and abs(part) <= END + 1:
            found.append(part)
        elif isinstance(part, Slot) and keeps_computed and _is_number(layer, part):
            found += _elements(graph, part, name)
        elif isinstance(part, Slot) and (listed := graph.dims(part)) is not None:
            found += listed
        else:
            raise UnknownShapeError(_not_fixed(name))
    return found


def _elements(graph: Builder, numbers: Slot, name: str) -> list[Size]:
    count = element_count(numbers.shape)
    if count is None or count > MAX_CONTENTS:
        raise UnknownShapeError(_not_fixed(name))
    dims = map(as_dim, numbers.fact.contents or (None,) * count)
    return [
        dim if dim is not None else select(graph, numbers, 0, index) if numbers.shape else numbers
        for index, dim in enumerate(dims)
    ]


def sizes(layer: Layer, graph: Builder, name: str, position: int | None = None) -> tuple[Dim, ...]:
    if (dims := optional_sizes(layer, graph, name, position)) is None:
        raise UnknownShapeError(_not_fixed(name))
    return dims


def size(layer: Layer, graph: Builder, name: str) -> Dim:
    return for_each(name, sizes(layer, graph, name), 1)[0]


def integers(layer: Layer, graph: Builder, name: str, default: tuple[int, ...] | None = None) -> tuple[int, ...]:
    """An argument that lists integers which must be known before run time. `default` also replaces an empty list."""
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
    """An argument's `count` values. A single value is repeated."""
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
    """Decorate a lowering whose result has its first input's shape, even if other arguments are unknown or wrong."""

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
