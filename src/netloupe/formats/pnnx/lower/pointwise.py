"""Comparisons and other operators that work element by element."""

from __future__ import annotations

from netloupe.dialects.aten import arithmetic
from netloupe.dialects.aten.lower.arguments import (
    DTYPES,
    keeps_shape,
    operand,
    required_operand,
)
from netloupe.ops import Builder, Cast, Identity, Layer, Slot, UnknownShapeError
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("identity")
def identity(layer: Layer, graph: Builder) -> Slot:
    if layer.kind == "dropout":
        layer.ignore("p")
        if layer.flag("training"):
            graph.inexact("it draws random numbers")
    return graph.add(Identity(), layer.input())


@lowers("cast")
@keeps_shape
def to(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    if layer.alias == "Tensor.type_as":
        dtype = layer.input(1).dtype
    else:
        dtype = layer.choice("dtype", DTYPES) if layer.states("dtype") else x.dtype
    if dtype is None:
        raise UnknownShapeError("the type of its result is not known")
    return graph.add(Cast(dtype), x)


@lowers("clamp")
def clamp(layer: Layer, graph: Builder) -> Slot:
    return arithmetic.clamp(graph, layer.input(), operand(layer, "min"), operand(layer, "max"))


@lowers("comparison")
def comparison(layer: Layer, graph: Builder) -> Slot:
    name = layer.op.removeprefix("torch.")
    name = name if name in arithmetic.COMPARISONS else "eq"  # for a user's entry that borrows the rule
    return arithmetic.binary(graph, name, layer.input(), required_operand(layer, "other", 1))


@lowers("where")
def where(layer: Layer, graph: Builder) -> Slot:
    chosen, other = required_operand(layer, "input", 1), required_operand(layer, "other", layer.input_count - 1)
    return arithmetic.where(graph, layer.input(), chosen, other)


@lowers("masked_fill")
@keeps_shape
def masked_fill(layer: Layer, graph: Builder) -> Slot:
    return arithmetic.masked_fill(graph, layer.input(), layer.input(1), required_operand(layer, "value", 2))
