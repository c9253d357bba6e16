"""Functions of keras.ops and of TensorFlow that work element by element, or reduce along axes."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

from netloupe.formats.keras.catalog import OperatorExtra
from netloupe.formats.keras.lower.operands import (
    argument,
    argument_at,
    as_tensor,
    axes_of,
    operand,
    promoted,
    stated_dtype,
)
from netloupe.model.dtypes import is_float
from netloupe.ops import (
    ArgReduce,
    Binary,
    Builder,
    CumSum,
    Expand,
    Identity,
    Layer,
    Reduce,
    Reshape,
    Slot,
    TopK,
    Unary,
    UnknownShapeError,
    Where,
)
from netloupe.ops.compose import (
    BINARY_FUNCTIONS,
    UNARY_FORMULAS,
    UNARY_FUNCTIONS,
    align,
    bitwise,
    cast,
    log_add_exp,
    moments,
    p_norm,
    scaled,
)
from netloupe.ops.reductions import REDUCTIONS_BY_KIND
from netloupe.ops.shapes import size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

_KEEP_INTEGERS = ("abs", "neg", "sign", "square", "identity")


def _unary(function: str) -> Callable[[Builder, Slot], Slot]:
    return lambda graph, x: graph.add(Unary(UNARY_FUNCTIONS[function]), x)


def _where_zero(graph: Builder, x: Slot, value: float, otherwise: Slot) -> Slot:
    return graph.add(Where(), graph.binary("equal", x, 0), graph.scalar(value, otherwise.dtype), otherwise)


def _or_else(graph: Builder, x: Slot, other: Slot) -> Slot:
    return graph.add(Where(), graph.add(Unary("is_nan"), x), other, x)


def _sinc(graph: Builder, x: Slot) -> Slot:
    angle = scaled(graph, x, math.pi)
    return _where_zero(graph, x, 1, graph.binary("div", graph.add(Unary("sin"), angle), angle))


_UNARY: Mapping[str, Callable[[Builder, Slot], Slot]] = {
    **{name: _unary(name) for name in UNARY_FUNCTIONS},
    **UNARY_FORMULAS,
    "identity": lambda graph, x: graph.add(Identity(), x),
    "log2": lambda graph, x: scaled(graph, graph.add(Unary("log"), x), 1 / math.log(2)),
    "exp2": lambda graph, x: graph.binary("pow", 2, x),
    "erfc": lambda graph, x: graph.binary("sub", 1, graph.add(Unary("erf"), x)),
    "deg2rad": lambda graph, x: scaled(graph, x, math.pi / 180),
    "rad2deg": lambda graph, x: scaled(graph, x, 180 / math.pi),
    "sinc": _sinc,
    "cbrt": lambda graph, x: graph.binary(
        "mul", _unary("sign")(graph, x), graph.binary("pow", _unary("abs")(graph, x), 1 / 3)
    ),
    "is_finite": lambda graph, x: graph.binary("less", graph.add(Unary("abs"), x), math.inf),
    "isposinf": lambda graph, x: graph.binary("equal", x, math.inf),
    "isneginf": lambda graph, x: graph.binary("equal", x, -math.inf),
}
_BINARY: Mapping[str, Callable[[Builder, Slot, Slot], Slot]] = {
    "divide_no_nan": lambda graph, a, b: _where_zero(graph, b, 0, graph.binary("div", a, b)),
    "multiply_no_nan": lambda graph, a, b: _where_zero(graph, b, 0, graph.binary("mul", a, b)),
    "logaddexp": log_add_exp,
    "hypot": lambda graph, a, b: _unary("sqrt")(
        graph, graph.binary("add", *(_unary("square")(graph, x) for x in (a, b)))
    ),
    "heaviside": lambda graph, a, b: graph.add(
        Where(), graph.binary("equal", a, 0), b, cast(graph, graph.binary("greater", a, 0), a.dtype)
    ),
    "logaddexp2": lambda graph, a, b: scaled(
        graph, log_add_exp(graph, *(scaled(graph, x, math.log(2)) for x in (a, b))), 1 / math.log(2)
    ),
    "fmax": lambda graph, a, b: graph.binary("max", _or_else(graph, a, b), _or_else(graph, b, a)),
    "fmin": lambda graph, a, b: graph.binary("min", _or_else(graph, a, b), _or_else(graph, b, a)),
    "ldexp": lambda graph, a, b: graph.binary("mul", a, graph.binary("pow", 2, b)),
}


def _function(layer: Layer) -> str:
    return OperatorExtra.of(layer.operator).function or layer.kind


@lowers("unary")
def unary(layer: Layer, graph: Builder) -> Slot:
    name, x = _function(layer), operand(layer, graph)
    if name not in _UNARY:
        raise UnknownShapeError
    if name == "not" or not (name in _KEEP_INTEGERS or is_float(x.dtype)):
        if name in ("round", "trunc"):
            return graph.add(Identity(), x)
        x = cast(graph, x, "bool" if name == "not" else "float32")
    if decimals := layer.integer("decimals", 0):
        factor = 10.0 ** max(-38, min(decimals, 38))
        return graph.binary("div", graph.add(Unary("round"), scaled(graph, x, factor)), factor)
    return _UNARY[name](graph, x)


@lowers("binary")
def binary(layer: Layer, graph: Builder) -> Slot:
    name = _function(layer)
    a, b = promoted(graph, [argument_at(layer, 0), argument_at(layer, 1)], as_real=name in ("div", "atan2", *_BINARY))
    if name in ("and", "or", "xor"):
        a, b = cast(graph, a, "bool"), cast(graph, b, "bool")
    if name.startswith("bitwise_"):
        name = name.removeprefix("bitwise_")
        if a.dtype != "bool":
            return bitwise(graph, name, a, b)
    if name in _BINARY:
        return _BINARY[name](graph, a, b)
    return graph.add(Binary(BINARY_FUNCTIONS.get(name, "add")), a, b)


@lowers("add_all")
def add_all(layer: Layer, graph: Builder) -> Slot:
    parts = argument_at(layer, 0)
    return graph.add(Binary("add"), *promoted(graph, parts if isinstance(parts, list) else [parts]))


@lowers("where")
def where(layer: Layer, graph: Builder) -> Slot:
    choices = [argument(layer, each.name) for each in layer.operator.inputs[1:]]
    if any(choice is None for choice in choices):
        raise UnknownShapeError("the size depends on the data")
    return graph.add(Where(), cast(graph, operand(layer, graph), "bool"), *promoted(graph, choices))


@lowers("is_close")
def is_close(layer: Layer, graph: Builder) -> Slot:
    a, b = promoted(graph, [argument_at(layer, 0), argument_at(layer, 1)], as_real=True)
    room = scaled(graph, graph.add(Unary("abs"), b), layer.real("rtol"), layer.real("atol"))
    is_near = graph.binary("less_equal", graph.add(Unary("abs"), graph.binary("sub", a, b)), room)
    return graph.binary("or", is_near, graph.binary("equal", a, b))


@lowers("cast")
def cast_function(layer: Layer, graph: Builder) -> Slot:
    x = operand(layer, graph)
    y = cast(graph, x, stated_dtype(layer))
    return graph.add(Identity(), x) if y is x else y


@lowers("reduce")
def reduce(layer: Layer, graph: Builder) -> Slot:
    x, name = operand(layer, graph), _function(layer)
    axes, keeps = axes_of(layer), any([layer.flag("keepdims"), layer.flag("keep_dims")])
    if name in ("reduce_all", "reduce_any"):
        return graph.add(Reduce("min" if name == "reduce_all" else "max", axes, keeps), cast(graph, x, "bool"))
    if name == "count_nonzero":
        x = graph.binary("not_equal", x, 0)
    x = cast(graph, x, stated_dtype(layer) or ("int32" if x.dtype == "bool" and name != "reduce_max" else None))
    if name in ("var", "std", "logsumexp", "norm") or (name == "reduce_mean" and layer.op.startswith("ops.")):
        x = promoted(graph, [x], as_real=True)[0]
    if name in ("var", "std"):
        variance = moments(graph, x, axes, keeps)[1]
        return graph.add(Unary("sqrt"), variance) if name == "std" else variance
    if name == "ptp":
        return graph.binary("sub", graph.add(Reduce("max", axes, keeps), x), graph.add(Reduce("min", axes, keeps), x))
    if name == "norm":
        return _norm(layer, graph, x, axes, keeps)
    if name == "average" and (given := argument(layer, "weights")) is not None:
        return _weighted_average(graph, x, as_tensor(graph, given, x.dtype), axes)
    function = (
        "log_sum_exp" if name == "logsumexp" else "mean" if name == "average" else REDUCTIONS_BY_KIND.get(name, "sum")
    )
    return graph.add(Reduce(function, axes, keeps), x)


def _norm(layer: Layer, graph: Builder, x: Slot, axes: tuple[int, ...] | None, keeps: bool) -> Slot:
    order = layer.raw("ord")
    is_euclidean = order in (None, "fro", "euclidean")
    if not (is_euclidean or (isinstance(order, int | float) and order and len(axes or x.known_shape) == 1)):
        graph.inexact("it is a norm of matrices, or counts elements")
        is_euclidean = True
    return p_norm(graph, x, 2 if is_euclidean else layer.real("ord"), axes, keeps)


def _weighted_average(graph: Builder, x: Slot, factors: Slot, axes: tuple[int, ...] | None) -> Slot:
    if factors.rank != x.rank:
        factors = align(graph, factors, x.rank, axes[0] if axes else 0)
    sums, factors = Reduce("sum", axes), graph.add(Expand(x.known_shape), factors)
    return graph.binary("div", graph.add(sums, graph.binary("mul", x, factors)), graph.add(sums, factors))


@lowers("moments")
def moments_function(layer: Layer, graph: Builder) -> Sequence[Slot]:
    layer.ignore("synchronized", "shift")
    return moments(graph, operand(layer, graph), axes_of(layer, "axes"), layer.flag("keepdims"))


def _along_axis(layer: Layer, graph: Builder) -> tuple[Slot, int]:
    """A function's input and its axis. Without an axis, the input is flattened."""
    x, axis = operand(layer, graph), layer.optional_integer("axis")
    return (graph.add(Reshape((-1,)), x), 0) if axis is None else (x, axis)


@lowers("arg_reduce")
def arg_reduce(layer: Layer, graph: Builder) -> Slot:
    (x, axis), keeps = _along_axis(layer, graph), layer.flag("keepdims")
    y = graph.add(ArgReduce("max" if layer.kind == "argmax" else "min", axis, keeps), x)
    if keeps and layer.raw("axis") is None:
        y = graph.add(Reshape((1,) * layer.input().rank), y)
    return cast(graph, y, stated_dtype(layer, "output_type") or "int32")


@lowers("cumulative_sum")
def cumulative_sum(layer: Layer, graph: Builder) -> Slot:
    x, axis = _along_axis(layer, graph)
    x = cast(graph, x, stated_dtype(layer) or ("int32" if x.dtype == "bool" else None))
    return graph.add(CumSum(axis, layer.flag("exclusive"), layer.flag("reverse")), x)


@lowers("top_k")
def top_k(layer: Layer, graph: Builder) -> Sequence[Slot]:
    layer.ignore("sorted", "is_stable")
    values, indices = graph.add_all(TopK(layer.integer("k")), operand(layer, graph))
    return values, cast(graph, indices, "int32")


@lowers("sort")
def sort(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("stable")
    x, axis = _along_axis(layer, graph)
    op = TopK(size_along(x.shape, axis), axis, largest=layer.raw("direction") == "DESCENDING")
    values, indices = graph.add_all(op, x)
    return cast(graph, indices, "int32") if _function(layer) == "argsort" else values
