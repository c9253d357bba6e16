"""Element-wise arithmetic, and layers that only pass a blob on."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from netloupe import ops
from netloupe.formats.ncnn.lower.operands import float_input, keeps_shape, optional_weight
from netloupe.model import Fact, Shape
from netloupe.model.shape import conflicts
from netloupe.ops import Builder, Layer, Slot, Unary, UnknownShapeError
from netloupe.ops.compose import UNARY_FORMULAS, UNARY_FUNCTIONS, align, cast, log_add_exp, reshape, scaled
from netloupe.ops.dims import differs, equals
from netloupe.ops.op import like
from netloupe.ops.pointwise import BinaryFunction
from netloupe.rules import Lowerings

lowers = Lowerings()

_BINARY: dict[str, BinaryFunction] = {
    **{name: name for name in ("add", "sub", "mul", "div", "max", "min", "pow", "atan2", "fmod")},
    "floor_divide": "floor_div",
    "remainder": "mod",
}
_ELTWISE: dict[Any, BinaryFunction] = {0: "mul", 1: "add", 2: "max"}
_CASTS = {1: "float32", 2: "float16", 3: "int8", 4: "bfloat16"}
_NATURAL = -1
"""The `base` that stands for e."""


def _scaled_and_shifted(layer: Layer, graph: Builder) -> Slot:
    return scaled(graph, float_input(layer, graph), layer.real("scale"), layer.real("shift"))


def _log_of_base(layer: Layer) -> float:
    base = layer.real("base")
    if base != _NATURAL and (base <= 0 or base == 1):
        raise UnknownShapeError(f"its base is {base:g}")
    return 1 if base == _NATURAL else math.log(base)


@lowers("exp")
@keeps_shape
def exp(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Unary("exp"), scaled(graph, _scaled_and_shifted(layer, graph), _log_of_base(layer)))


@lowers("log")
@keeps_shape
def log(layer: Layer, graph: Builder) -> Slot:
    return scaled(graph, graph.add(Unary("log"), _scaled_and_shifted(layer, graph)), 1 / _log_of_base(layer))


@lowers("power")
@keeps_shape
def power(layer: Layer, graph: Builder) -> Slot:
    x, exponent = _scaled_and_shifted(layer, graph), layer.real("power")
    return x if exponent == 1 and graph.steps else graph.binary("pow", x, exponent)


@lowers("unary")
@keeps_shape
def unary(layer: Layer, graph: Builder) -> Slot:
    x = float_input(layer, graph)
    name = _operation(layer) if layer.defines("op_type") else layer.kind
    if name in UNARY_FORMULAS:
        return UNARY_FORMULAS[name](graph, x)
    if name not in UNARY_FUNCTIONS:
        raise UnknownShapeError(f"its op_type {name} is not known")
    return graph.add(Unary(UNARY_FUNCTIONS[name]), x)


def _operation(layer: Layer) -> str:
    code, known = layer.integer("op_type", 0), layer.operator.attribute_by_name.get("op_type")
    return (known and known.label(code)) or str(code)


@lowers("binary")
def binary(layer: Layer, graph: Builder) -> Slot:
    a, number, name = float_input(layer, graph), layer.real("b", 0), _operation(layer)
    b = graph.scalar(number, a.dtype) if layer.flag("with_scalar") else float_input(layer, graph, 1)
    if a.shape is not None and b.shape and len(a.shape) != len(b.shape):
        low, high = sorted((a, b), key=lambda x: x.rank)
        raised = _aligned(graph, low, high.known_shape)
        a, b = (raised, high) if low is a else (high, raised)
    if name.startswith("r") and name[1:] in _BINARY:
        a, b, name = b, a, name[1:]
    if name == "logaddexp":
        return log_add_exp(graph, a, b)
    if name == "remainder":
        graph.inexact("it rounds the quotient to the nearest whole number, and breaks ties differently by position")
    if name not in _BINARY:
        graph.inexact(f"its op_type {name} is not known")
    return graph.binary(_BINARY.get(name, "add"), a, b)


def _aligned(graph: Builder, x: Slot, other: Shape) -> Slot:
    """Align a lower-rank operand with the other's outermost axes, unless it is a vector of another length."""
    length = x.known_shape[0]
    if x.rank > 1 or equals(length, other[0]):
        return align(graph, x, len(other), 0)
    if length == 1 or differs(length, other[0]):
        return x
    if differs(length, other[-1]) and other[-1] != 1:
        return align(graph, x, len(other), 0)
    graph.inexact("a size that is free decides along which axis its vector goes")
    return graph.unknown(x, (None if other[-1] == 1 else other[-1],))


@lowers("eltwise")
def eltwise(layer: Layer, graph: Builder) -> Slot:
    function = layer.choice("op_type", _ELTWISE, "add")
    first, *others = (float_input(layer, graph, index) for index in range(max(layer.input_count, 1)))
    terms = [first, *(_shaped_like(graph, x, first.shape) for x in others)]
    if not others:
        graph.inexact("it has only one input")
    if (factors := layer.reals("coeffs")) and function == "add":
        if len(factors) < len(terms):
            graph.inexact("it has fewer coeffs than inputs")
        terms[: len(factors)] = (scaled(graph, x, factor) for x, factor in zip(terms, factors, strict=False))
    return graph.add(ops.Binary(function, broadcasts=False), *terms)


def _shaped_like(graph: Builder, x: Slot, shape: Shape | None) -> Slot:
    """Reshape an input of Eltwise, which reads all inputs in the first one's shape, so axes of size 1 may differ."""
    if x.shape is None or shape is None or not conflicts(x.shape, shape):
        return x
    own, wanted = (tuple(size for size in sizes if size != 1) for sizes in (x.shape, shape))
    if conflicts(own, wanted):
        return x
    if max(x.rank, len(shape)) > 2:  # above rank 2, each channel starts at an aligned address
        graph.inexact("its inputs have different shapes, which the runtime lays out differently")
        return graph.unknown(x, shape)
    return reshape(graph, x, shape)


@lowers("dropout")
@keeps_shape
def dropout(layer: Layer, graph: Builder) -> Slot:
    scale = layer.real("scale")
    return graph.add(ops.Identity(), layer.input()) if scale == 1 else scaled(graph, float_input(layer, graph), scale)


@lowers("fork")
def fork(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return [graph.add(ops.Identity(), layer.input())] * layer.output_count


@lowers("noop")
def noop(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return [graph.add(ops.Identity(), layer.input(index)) for index in range(layer.input_count)]


@lowers("packing")
@keeps_shape
def packing(layer: Layer, graph: Builder) -> Slot:
    """Packing is an identity, since the next layer unpacks the blob. With padding or a cast it is inexact."""
    layer.ignore("out_elempack", "storage_type_from", "storage_type_to")
    return graph.add(ops.Identity(), layer.input())


@lowers("memory_data")
def memory_data(layer: Layer, graph: Builder) -> Slot:
    data = optional_weight(layer, next(iter(layer.weight_labels or ()), "data"), "load_type", *"whdc")
    if data is None:
        return graph.opaque("it holds no data", [], Fact((1,), "float32"))[0]
    if data.dtype != "float32":
        graph.inexact(f"its data is {data.dtype}")
    return graph.add(ops.Identity(), data)


@lowers("cast")
def convert_type(layer: Layer, graph: Builder) -> Slot:
    x, source, target = layer.input(), _CASTS.get(layer.integer("type_from", 0)), _CASTS.get(layer.integer("type_to"))
    if source == target and target in (None, x.dtype):
        return graph.add(ops.Identity(), x)
    if source != x.dtype or "float32" not in (source, target) or target not in ("float32", "float16"):
        why = f"its cast of {x.dtype} from {source or 'auto'} to {target or 'auto'} has no equivalent in ONNX"
        return graph.opaque(why, [x], like(x.fact, target))[0]
    if target == "float16":
        graph.inexact("how it rounds to float16 depends on the processor")
    return cast(graph, x, target)
