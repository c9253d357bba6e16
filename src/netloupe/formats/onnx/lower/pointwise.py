"""Layers that work element by element, and layers that pass a value on unchanged."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import get_args

from netloupe.formats.onnx.lower.kept import add_or_keep, keep, stated_attributes
from netloupe.formats.onnx.lower.operands import dtype_at, has_output, number_of, opset, stated_dtype
from netloupe.formats.onnx.types import DTYPES
from netloupe.model import Fact
from netloupe.ops import Binary, Builder, Cast, ChannelAffine, Identity, Layer, Slot, Unary, Where
from netloupe.ops.compose import align, filled
from netloupe.ops.op import like
from netloupe.ops.pointwise import BinaryFunction, UnaryFunction
from netloupe.rules import Lowerings

lowers = Lowerings()

_UNARY: Mapping[str, UnaryFunction] = {
    **{function.capitalize(): function for function in get_args(UnaryFunction)},
    "IsInf": "is_inf",
    "IsNaN": "is_nan",
}
_BINARY: Mapping[str, BinaryFunction] = {
    "Add": "add",
    "And": "and",
    "Div": "div",
    "Equal": "equal",
    "Greater": "greater",
    "GreaterOrEqual": "greater_equal",
    "Less": "less",
    "LessOrEqual": "less_equal",
    "Max": "max",
    "Mean": "add",
    "Min": "min",
    "Mod": "mod",
    "Mul": "mul",
    "Or": "or",
    "Pow": "pow",
    "Sub": "sub",
    "Sum": "add",
    "Xor": "xor",
}
_FIRST_WITH_BROADCASTING = 7
_OPTIONAL = "it works on a value that may be missing"


@lowers("unary", "predicate")
def unary(layer: Layer, graph: Builder) -> Sequence[Slot]:
    op = Unary(_UNARY.get(layer.op, "is_nan" if layer.operator.rule == "predicate" else "abs"))
    return add_or_keep(layer, graph, op, layer.op in _UNARY and not stated_attributes(layer))


@lowers("elementwise", "comparison")
def binary(layer: Layer, graph: Builder) -> Slot:
    operands, function = layer.inputs(), _BINARY.get(layer.op)
    if function is None:
        op = Binary("equal" if layer.operator.rule == "comparison" else "add")
        return keep(layer, graph, *op.infer(*(x.fact for x in operands)).outputs)[0]
    if opset(layer) < _FIRST_WITH_BROADCASTING and len(operands) == 2:
        # Only the second input is broadcast, and it may be aligned with any axis.
        x, y = operands
        if x.shape is None or y.shape is None:
            return graph.opaque(
                "the shape of its input is not known", operands, *Binary(function).infer(x.fact).outputs
            )[0]
        if layer.flag("broadcast") and layer.states("axis") and y.shape:
            operands = [x, align(graph, y, x.rank, layer.integer("axis"))]
        layer.ignore("axis")
    result = graph.add(Binary("fmod" if function == "mod" and layer.flag("fmod") else function), *operands)
    return graph.binary("div", result, len(operands)) if layer.op == "Mean" else result


@lowers("where")
def where(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Where(), layer.input(0), layer.input(1), layer.input(2))


@lowers("affine")
def affine(layer: Layer, graph: Builder) -> Slot:
    return graph.binary("add", graph.binary("mul", layer.input(), layer.real("alpha", 1)), layer.real("beta", 0))


@lowers("image_scaler")
def image_scaler(layer: Layer, graph: Builder) -> Slot:
    x, bias = layer.input(), layer.reals("bias")
    scale = graph.scalar(layer.real("scale", 1), x.dtype)
    return graph.add(ChannelAffine(1), x, scale, graph.constant(bias, x.dtype) if bias else None)


@lowers("cast", "cast_like")
def cast(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, target = layer.input(), layer.raw("to")  # in the first opset, `to` is a type name
    dtype = DTYPES.get(target) if isinstance(target, int) else dtype_at(layer, 1)
    if dtype is None:
        return graph.opaque("the element type of its result is not known", layer.optional_inputs(), Fact(x.shape))
    is_plain = layer.op != "BitCast" and stated_attributes(layer).keys() <= {"to"}
    return add_or_keep(layer, graph, Cast(dtype), is_plain)


@lowers("like")
def shaped_like(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return keep(layer, graph, like(layer.input().fact, stated_dtype(layer, "dtype")))


@lowers("identity")
def identity(layer: Layer, graph: Builder) -> Slot:
    if layer.op.startswith("Optional"):
        graph.inexact(_OPTIONAL)
    if (x := layer.optional_input(0)) is None:
        graph.explain("it is an empty optional value")
        return graph.opaque(_OPTIONAL, [], Fact())[0]
    return graph.add(Identity(), x)


@lowers("has_element")
def has_element(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return graph.opaque(_OPTIONAL, layer.optional_inputs(), Fact((), "bool"))


@lowers("constant")
def constant(layer: Layer, graph: Builder) -> Slot:
    """A Constant. The reader has already turned the attribute that holds its value into a weight."""
    layer.ignore(*layer.operator.attribute_by_name)
    return layer.weight(0)


@lowers("dropout")
def dropout(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, ratio, is_training = layer.input(), layer.optional_input(1), layer.optional_input(2)
    layer.ignore("is_test", "ratio", "seed")
    mask = like(x.fact, "bool" if opset(layer) >= 10 else None)
    if is_training and number_of(is_training) != 0 and number_of(ratio) != 0:
        return graph.opaque("it may draw random numbers", layer.optional_inputs(), like(x.fact), mask)
    y = graph.add(Identity(), x)
    if not has_output(layer, 1):
        return [y]
    if x.shape is None:
        return [y, *graph.opaque("the shape of its input is not known", [x], mask)]
    return [y, graph.named(filled(graph, x.shape, 1, mask.dtype), mask.axes)]
