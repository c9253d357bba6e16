"""Arithmetic, comparisons and other operators that work element by element.

Where no operand is a tensor, the same operators do Python's arithmetic, in int64 and float64.
"""

from __future__ import annotations

from collections.abc import Mapping

from netloupe.dialects.aten import arithmetic, formulas
from netloupe.dialects.aten.arithmetic import Operand, as_number, as_tensor, floating, is_tensor, result_type
from netloupe.dialects.aten.lower import numbers
from netloupe.dialects.aten.lower.arguments import (
    NOT_IN_ONNX,
    by_function,
    first_operand,
    fixed_number,
    function_name,
    given_name,
    keeps_shape,
    operand,
    operand_or,
    required_operand,
)
from netloupe.model.dtypes import is_float
from netloupe.ops import Builder, Layer, Reduce, Slot, UnknownShapeError
from netloupe.ops.compose import cast
from netloupe.ops.op import like
from netloupe.ops.pointwise import BinaryFunction
from netloupe.rules import Lowerings

lowers = Lowerings()

_ROUNDINGS: Mapping[str | None, str] = {None: "", "floor": "floor", "trunc": "trunc"}
_LOGICAL: Mapping[str, BinaryFunction] = {"logical_and": "and", "logical_or": "or", "logical_xor": "xor"}
_ATEN_NAMES = {"floordiv": "floor_divide", "truediv": "div", "sym_max": "maximum", "sym_min": "minimum"}
_EXACT_FOR_INTEGERS = ("abs", "neg", "sign", "square", "floor", "ceil", "trunc", "round", "bitwise_not", "__not__")


@lowers("unary")
def unary(layer: Layer, graph: Builder) -> Slot:
    name, given = function_name(layer), first_operand(layer)
    if isinstance(given, Slot) and is_tensor(given):
        return _unary(layer, graph, given)
    x = as_number(graph, given)
    return _unary(layer, graph, x if name in _EXACT_FOR_INTEGERS else cast(graph, x, "float64"))


def _unary(layer: Layer, graph: Builder, x: Slot) -> Slot:
    name = function_name(layer)
    if name in formulas.OF_ONE:
        return formulas.OF_ONE[name](graph, x)
    if name not in arithmetic.UNARY_NAMES or (x.dtype or "").startswith("complex"):
        dtype = formulas.REAL_TYPES.get(x.dtype) if name == "abs" else None
        return graph.opaque(NOT_IN_ONNX, [x], like(x.fact, dtype or floating(x.dtype)))[0]
    if name == "round" and (decimals := layer.integer("decimals", 0)):
        scale = 10.0 ** min(abs(decimals), 300)
        scaled = arithmetic.binary(graph, "mul" if decimals > 0 else "div", x, scale)
        return graph.binary("div" if decimals > 0 else "mul", arithmetic.unary(graph, name, scaled), scale)
    if x.dtype == "bool" and name in _EXACT_FOR_INTEGERS:
        return cast(graph, x, "int64") if name == "square" else x
    return arithmetic.unary(graph, name, x)


def _pair(layer: Layer, graph: Builder, is_real: bool = False) -> tuple[Operand, Operand]:
    """The layer's two operands. If both are numbers, they become tensors of the type in which Python computes."""
    second = given_name(layer, "exponent", "values", "other")
    left, right = first_operand(layer), required_operand(layer, second, 1)
    if is_tensor(left) or is_tensor(right):
        return left, right
    dtype = result_type(left, right)
    if dtype != "bool" or not function_name(layer).startswith("bitwise"):
        dtype = "float64" if is_real or is_float(dtype) else "int64"
    return as_tensor(graph, left, dtype), as_tensor(graph, right, dtype)


@lowers("binary")
def binary(layer: Layer, graph: Builder) -> Slot:
    name = _ATEN_NAMES.get(function_name(layer), function_name(layer))
    if name in _LOGICAL:
        return graph.binary(_LOGICAL[name], *(as_tensor(graph, each, "bool") for each in _pair(layer, graph)))
    if name == "float_power":
        return graph.binary("pow", *(as_tensor(graph, each, "float64") for each in _pair(layer, graph)))
    exponent = operand(layer, "exponent")
    is_real = name in ("div", "atan2") or (isinstance(exponent, int) and exponent < 0)
    left, right = _pair(layer, graph, is_real)
    if name in arithmetic.BINARY_NAMES:
        return arithmetic.binary(graph, name, left, right)
    dtype = result_type(left, right)
    return by_function(layer, formulas.OF_TWO)(graph, as_tensor(graph, left, dtype), as_tensor(graph, right, dtype))


@lowers("add")
def add(layer: Layer, graph: Builder) -> Slot:
    """`add`, `sub`, and `rsub`, which swaps the operands."""
    name = function_name(layer)
    if numbers.has_lists(layer):
        return numbers.join_lists(layer, graph)
    left, right = _pair(layer, graph)[:: -1 if name == "rsub" else 1]
    return arithmetic.add(graph, "add" if name == "add" else "sub", left, right, operand_or(layer, "alpha", 1))


@lowers("divide")
def divide(layer: Layer, graph: Builder) -> Slot:
    rounding = layer.choice("rounding_mode", _ROUNDINGS)
    return arithmetic.divide(graph, *_pair(layer, graph, is_real=not rounding), rounding)


@lowers("comparison")
def comparison(layer: Layer, graph: Builder) -> Slot:
    name = layer.op.removeprefix("torch.")
    name = name if name in arithmetic.COMPARISONS else "eq"  # for a user's entry that borrows the rule
    if numbers.has_lists(layer):
        are_equal = numbers.are_equal_lists(layer, graph)
        return are_equal if name == "eq" else formulas.logical_not(graph, are_equal)
    return arithmetic.binary(graph, name, *_pair(layer, graph))


@lowers("add_product")
def add_product(layer: Layer, graph: Builder) -> Slot:
    """`addcmul` and `addcdiv`."""
    operands = first_operand(layer), required_operand(layer, "tensor1"), required_operand(layer, "tensor2")
    x, first, second = (as_tensor(graph, each, result_type(*operands)) for each in operands)
    term = arithmetic.binary(graph, "div" if function_name(layer) == "addcdiv" else "mul", first, second)
    return arithmetic.add(graph, "add", x, term, operand_or(layer, "value", 1))


@lowers("lerp")
def lerp(layer: Layer, graph: Builder) -> Slot:
    return formulas.lerp(graph, layer.input(), required_operand(layer, "end"), required_operand(layer, "weight"))


@lowers("clamp")
def clamp(layer: Layer, graph: Builder) -> Slot:
    return arithmetic.clamp(graph, layer.input(), operand(layer, "min"), operand(layer, "max"))


@lowers("logit")
def logit(layer: Layer, graph: Builder) -> Slot:
    x = cast(graph, layer.input(), floating(layer.input().dtype))
    if (eps := fixed_number(layer, "eps", -1)) >= 0:
        x = arithmetic.where(graph, graph.binary("less", x, eps), eps, arithmetic.clamp(graph, x, None, 1 - eps))
    return arithmetic.unary(graph, "log", graph.binary("div", x, graph.binary("sub", 1, x)))


@lowers("nan_to_num")
@keeps_shape
def nan_to_num(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    if x.dtype and floating(x.dtype) != x.dtype:
        layer.ignore("nan", "posinf", "neginf")
        return x
    if (largest := formulas.LARGEST_FLOATS.get(x.dtype)) is None:
        raise UnknownShapeError("the largest number of its type is not known")
    replacements = (
        operand_or(layer, "nan", 0),
        operand_or(layer, "posinf", largest),
        operand_or(layer, "neginf", -largest),
    )
    return formulas.nan_to_num(graph, x, *replacements)


@lowers("is_in")
def is_in(layer: Layer, graph: Builder) -> Slot:
    names = given_name(layer, "element", "elements"), given_name(layer, "test_element", "test_elements")
    found = formulas.is_in(graph, *(required_operand(layer, name) for name in names))
    return formulas.logical_not(graph, found) if layer.flag("invert") else found


@lowers("is_close")
def is_close(layer: Layer, graph: Builder) -> Slot:
    tolerances = operand_or(layer, "rtol", 1e-5), operand_or(layer, "atol", 1e-8)
    close = formulas.is_close(graph, layer.input(), layer.input(1), *tolerances, layer.flag("equal_nan"))
    return graph.add(Reduce("min", None), close) if function_name(layer) == "allclose" else close


@lowers("masked_fill")
@keeps_shape
def masked_fill(layer: Layer, graph: Builder) -> Slot:
    return arithmetic.masked_fill(graph, layer.input(), layer.input(1), required_operand(layer, "value", 2))
