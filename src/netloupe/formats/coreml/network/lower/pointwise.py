"""Arithmetic, comparisons and logic, element by element. True is 1 and false is 0."""

from __future__ import annotations

from netloupe.formats.coreml.network.lower.operands import REAL, all_data, data, is_true, real
from netloupe.ops import Binary, Builder, Clip, Identity, Layer, Slot, Unary, Where
from netloupe.ops.compose import BINARY_FUNCTIONS, UNARY_FUNCTIONS, scaled
from netloupe.ops.pointwise import BinaryFunction
from netloupe.rules import Lowerings

lowers = Lowerings()

_LEAST_NORMAL = 2.0**-126
_TWO_INPUTS = {
    **{f"{name}Broadcastable": name.lower() for name in ("Add", "Mod", "Pow", "Max", "Min")},
    "SubtractBroadcastable": "sub",
    "MultiplyBroadcastable": "mul",
    "DivideBroadcastable": "div",
    "FloorDivBroadcastable": "floor_div",
}
_COMPARISONS = {
    "Equal": "equal",
    "LessThan": "less",
    "GreaterThan": "greater",
    "NotEqual": "not_equal",
    "LessEqual": "less_equal",
    "GreaterEqual": "greater_equal",
}


@lowers("Ceil", "Floor", "Round", "Sign", "Erf", "Sin", "Cos", "Tan", "Asin", "Acos", "Atan")
@lowers("Sinh", "Cosh", "Asinh", "Acosh", "Atanh")
def function(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Unary(UNARY_FUNCTIONS[layer.operator.rule.lower()]), data(layer, graph))


@lowers("Exp2")
def exp2(layer: Layer, graph: Builder) -> Slot:
    return graph.binary("pow", 2, data(layer, graph))


@lowers("Unary")
def unary(layer: Layer, graph: Builder) -> Slot:
    names = "sqrt", "rsqrt", "reciprocal", "power", "exp", "log", "abs", "threshold"
    name, alpha, epsilon = (
        layer.choice("type", dict(enumerate(names)), "abs"),
        layer.real("alpha"),
        layer.real("epsilon"),
    )
    x = scaled(graph, data(layer, graph), layer.real("scale"), layer.real("shift"))
    if name == "power":
        return graph.binary("pow", x, alpha)
    if name == "threshold":
        return graph.add(Clip(alpha), x)
    # Since 0 stands for the default, converters write the smallest float32 to mean no epsilon.
    if name in ("rsqrt", "reciprocal", "log") and abs(epsilon) >= _LEAST_NORMAL:
        x = graph.binary("add", x, epsilon)
    return graph.add(Unary(UNARY_FUNCTIONS[name]), x)


@lowers("Add", "Multiply")
def add_or_multiply(layer: Layer, graph: Builder) -> Slot:
    inputs, alpha = all_data(layer, graph), layer.real("alpha")
    name: BinaryFunction = "add" if layer.operator.rule == "Add" else "mul"
    return graph.add(Binary(name), *inputs) if len(inputs) > 1 else graph.binary(name, inputs[0], alpha)


@lowers("Average", "Max", "Min")
def of_all(layer: Layer, graph: Builder) -> Slot:
    inputs, rule = all_data(layer, graph), layer.operator.rule
    if len(inputs) == 1:
        return graph.add(Identity(), inputs[0])
    if rule == "Average":
        return graph.binary("div", graph.add(Binary("add"), *inputs), len(inputs))
    return graph.add(Binary(BINARY_FUNCTIONS[rule.lower()]), *inputs)


@lowers(*_TWO_INPUTS)
def of_two(layer: Layer, graph: Builder) -> Slot:
    return graph.binary(BINARY_FUNCTIONS[_TWO_INPUTS[layer.operator.rule]], data(layer, graph), data(layer, graph, 1))


@lowers(*_COMPARISONS)
def compare(layer: Layer, graph: Builder) -> Slot:
    alpha = layer.real("alpha")
    other = data(layer, graph, 1) if layer.input_count > 1 else alpha
    return real(graph, graph.binary(BINARY_FUNCTIONS[_COMPARISONS[layer.operator.rule]], data(layer, graph), other))


@lowers("LogicalAnd", "LogicalOr", "LogicalXor")
def logical(layer: Layer, graph: Builder) -> Slot:
    name = BINARY_FUNCTIONS[layer.operator.rule.removeprefix("Logical").lower()]
    return real(graph, graph.binary(name, is_true(graph, layer.input(0)), is_true(graph, layer.input(1))))


@lowers("LogicalNot")
def logical_not(layer: Layer, graph: Builder) -> Slot:
    return real(graph, graph.binary("equal", data(layer, graph), graph.scalar(0, REAL)))


@lowers("WhereBroadcastable")
def where(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Where(), is_true(graph, layer.input(0)), data(layer, graph, 1), data(layer, graph, 2))
