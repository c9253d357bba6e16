"""Operators that create a tensor, change its element type, or pass it through."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe import limits
from netloupe.dialects.aten import diagonals, formulas, tensors
from netloupe.dialects.aten.arithmetic import Operand, as_tensor, dtype_of, floating, result_type
from netloupe.dialects.aten.dtypes import SCALAR_TYPES
from netloupe.dialects.aten.lower.arguments import (
    function_name,
    items,
    keeps_shape,
    named_input,
    open_size,
    open_sizes,
    operand,
    operand_or,
    required_operand,
    size,
    sizes,
    stated_dtype,
)
from netloupe.model import Fact, Shape
from netloupe.model.dtypes import is_float
from netloupe.ops import Builder, Cast, Identity, Layer, Slot, UnknownShapeError
from netloupe.ops.compose import cast, stack
from netloupe.ops.shapes import broadcast, replace_dim
from netloupe.rules import Lowerings

lowers = Lowerings()

_OLD_CASTS = {
    f"_cast_{name}": SCALAR_TYPES[number]
    for number, name in enumerate(("Byte", "Char", "Short", "Int", "Long", "Half", "Float", "Double"))
}
"""The cast operators that early tracers wrote for `x.float()` and similar calls."""


@lowers("identity")
def identity(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Identity(), layer.input())


@lowers("cast")
@keeps_shape
def to(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    model = layer.input(1) if function_name(layer) == "type_as" else named_input(layer, "other")
    layer.ignore("non_blocking")
    if layer.alias in _OLD_CASTS:
        return graph.add(Cast(_OLD_CASTS[layer.alias]), x)
    if not (model or layer.states("dtype") or named_input(layer, "dtype")):
        return graph.add(Identity(), x)
    if (dtype := model.dtype if model else stated_dtype(layer, None)) is None:
        return graph.opaque("the type of its result is not known", [x], Fact(x.shape, None, x.fact.axes))[0]
    return graph.add(Cast(dtype), x)


def _filling(layer: Layer) -> Operand:
    """The value that a tensor is filled with. `empty` leaves it uninitialised, so zeros are a valid result."""
    name = function_name(layer)
    if name == "fill":
        return required_operand(layer, "value", 1)
    return required_operand(layer, "fill_value") if "full" in name else float("ones" in name)


@lowers("fill")
def fill(layer: Layer, graph: Builder) -> Slot:
    """Create a filled tensor of a given size. A method, such as `new_zeros`, takes its input's type."""
    value, is_method = _filling(layer), function_name(layer).startswith("new_")
    dtype = stated_dtype(layer, layer.input().dtype if is_method else dtype_of(value))
    return tensors.full(graph, open_sizes(layer, graph, "size", int(is_method)), value, dtype)


@lowers("fill_like")
def fill_like(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    dtype = stated_dtype(layer, x.dtype)
    if x.shape is None:
        return graph.opaque("the shape of its input is not known", [x], Fact(None, dtype))[0]
    return tensors.full(graph, x.shape, _filling(layer), dtype)


@lowers("arange")
def arange(layer: Layer, graph: Builder) -> Slot:
    bounds = operand_or(layer, "start", 0), required_operand(layer, "end", 0), operand_or(layer, "step", 1)
    graph.explain("its bounds are not fixed until the model runs")
    return tensors.arange(graph, *bounds, stated_dtype(layer, None))


@lowers("linspace")
def linspace(layer: Layer, graph: Builder) -> Slot:
    """`linspace`. Before PyTorch 1.11, the number of steps could be left out."""
    ends = required_operand(layer, "start"), required_operand(layer, "end")
    return tensors.linspace(graph, *ends, open_size(layer, graph, "steps", 100), stated_dtype(layer, "float32"))


@lowers("eye")
def eye(layer: Layer, graph: Builder) -> Slot:
    rows = open_size(layer, graph, "n")
    columns = open_size(layer, graph, "m") if items(layer, "m") else rows
    return cast(graph, diagonals.diagonal_mask(graph, rows, columns), stated_dtype(layer, "float32"))


@lowers("tensor")
def tensor(layer: Layer, graph: Builder) -> Slot:
    """Create a tensor from one number, or from nested lists of numbers."""
    if function_name(layer) == "scalar_tensor":
        return as_tensor(graph, required_operand(layer, "s"), stated_dtype(layer, "float32"))
    if (value := operand(layer, "value")) is not None:
        return as_tensor(graph, value, stated_dtype(layer, dtype_of(value)))
    numbers, shape = _flattened(items(layer, "data"))
    kinds = [0.0 if isinstance(each, Slot) and is_float(each.dtype) else each for each in numbers]
    dtype = stated_dtype(layer, result_type(*kinds) if kinds else "float32")
    known = [each for each in numbers if not isinstance(each, Slot)]
    if len(known) == len(numbers):
        return cast(graph, graph.constant(known, "float64" if float in map(type, known) else "int64", shape), dtype)
    parts = [as_tensor(graph, each, dtype) for each in numbers]
    is_computed_list = len(parts) == 1 and parts[0].shape != ()
    return parts[0] if is_computed_list else stack(graph, parts, 0)


def _flattened(data: list[object]) -> tuple[list[Operand], tuple[int, ...]]:
    """The numbers in nested lists, and the shape that these form."""
    shape = [len(data)]
    while data and len(shape) < limits.RANK.most:
        rows = [row for row in data if isinstance(row, list | tuple)]
        if len(rows) < len(data) or len(set(map(len, rows))) > 1:
            break
        shape.append(len(rows[0]))
        data = [item for row in rows for item in row]
    numbers = [each for each in data if isinstance(each, Slot | float) or (isinstance(each, int) and abs(each) < 2**63)]
    if len(numbers) < len(data):
        raise UnknownShapeError("its data is in a form that is not known")
    return numbers, tuple(shape)


def _random_shape(layer: Layer, graph: Builder) -> Shape | None:
    if function_name(layer) == "randperm":
        return sizes(layer, graph, "n")
    if layer.states("size") or items(layer, "size"):
        return sizes(layer, graph, "size")
    if function_name(layer) == "multinomial":
        return replace_dim(layer.input().known_shape, -1, size(layer, graph, "num_samples"))
    return broadcast(x.shape for x in layer.inputs())


@lowers("random")
def random(layer: Layer, graph: Builder) -> Sequence[Slot]:
    model = None if layer.states("size") or items(layer, "size") else layer.optional_input(0)
    is_whole = function_name(layer) in ("randint", "randperm", "multinomial")
    dtype = stated_dtype(layer, "int64" if is_whole else model.dtype if model else "float32")
    inputs = map(layer.optional_input, range(layer.input_count))
    return graph.opaque("it draws random numbers", inputs, Fact(_random_shape(layer, graph), dtype))


@lowers("complex")
def complex_(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """Operators that make complex numbers, or take them apart."""
    name, x = function_name(layer), layer.input()
    is_complex, shape = x.dtype in formulas.REAL_TYPES, broadcast(each.shape for each in layer.inputs())
    if name in ("real", "conj") and x.dtype and not is_complex:
        return [x]
    if shape is not None:
        shape = shape[:-1] if name == "view_as_complex" else (*shape, 2) if name == "view_as_real" else shape
    if name in ("complex", "polar", "view_as_complex"):
        dtype = next((whole for whole, real in formulas.REAL_TYPES.items() if real == x.dtype), None)
    else:
        dtype = x.dtype if name == "conj" else formulas.REAL_TYPES.get(x.dtype, floating(x.dtype))
    return graph.opaque("ONNX has no arithmetic of complex numbers", layer.inputs(), Fact(shape, dtype))
