"""Layers that keep their input's shape, or broadcast several."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from netloupe.formats.onnx.opsets import opset_of
from netloupe.formats.onnx.shapes.operands import contents, dtype_at, number_at, operand, shape_at, stated_dtype
from netloupe.model import Node, Shape, format_shape
from netloupe.model.shape import conflicts
from netloupe.rules import Outcome, Rule, ShapeError
from netloupe.rules.dims import axis_index, input_shape, input_shapes
from netloupe.rules.elementwise import broadcast

_FIRST_WITH_BROADCASTING = 7


def _same(node: Node) -> Outcome:
    return Outcome([input_shape(node)] * len(node.outputs))


def _broadcast(node: Node) -> Shape | None:
    """Early opsets stretch only the second input, and may align it at any axis."""
    return input_shape(node) if opset_of(node) < _FIRST_WITH_BROADCASTING else broadcast(input_shapes(node))


def _along_axis(node: Node) -> Outcome:
    shape = input_shape(node)
    if shape and opset_of(node) >= 11:
        axis_index(node.get("axis"), len(shape))
    return Outcome([shape])


def _identity(node: Node) -> Outcome:
    value = operand(node, 0)
    if value is None:
        return Outcome([None], dtypes=[None], reason="it is an empty optional value")
    contents(value)
    return Outcome([value.current_shape], contents=[value.contents])


def _has_element(node: Node) -> Outcome:
    return Outcome([()], dtypes=["bool"])


def _cast(node: Node) -> Outcome:
    named = node.get("to")  # a name in the first opset
    return Outcome([input_shape(node)], dtypes=[None if isinstance(named, str) else stated_dtype(node, "to")])


def _like(node: Node) -> Outcome:
    return Outcome([input_shape(node)], dtypes=[stated_dtype(node, "dtype") or dtype_at(node, 0)])


def _dropout(node: Node) -> Outcome:
    return Outcome([input_shape(node)] * 2, dtypes=[dtype_at(node, 0), "bool" if opset_of(node) >= 10 else None])


def _batch_norm(node: Node) -> Outcome:
    shape = input_shape(node)
    problem = None
    for value in node.inputs[1:] if shape and len(shape) > 1 and node.get("spatial", 1) else ():
        if shape and conflicts(value.current_shape, shape[1:2]):
            sizes = f"{format_shape(value.current_shape)}, but its input has {shape[1]} channels"
            problem = problem or ShapeError(f"{value.name} is {sizes}", "weight-shape")
    dtypes = [dtype_at(node, 0), *[dtype_at(node, 3)] * 4]
    return Outcome([shape, *[shape_at(node, 3)] * 4], dtypes=dtypes, problem=problem)


def _layer_norm(node: Node) -> Outcome:
    shape, statistics = input_shape(node), None
    if shape is not None:
        axis = axis_index(node.get("axis", -1), len(shape))
        statistics = shape[:axis] + (1,) * (len(shape) - axis)
    stash = stated_dtype(node, "stash_type")
    return Outcome([shape, statistics, statistics], dtypes=[dtype_at(node, 0), stash, stash])


def _skip_norm(node: Node) -> Outcome:
    shape, dtype = input_shape(node), dtype_at(node, 0)
    statistics = shape and (*shape[:-1], 1)
    return Outcome([shape, statistics, statistics, shape], dtypes=[dtype, "float32", "float32", dtype])


def _embed_norm(node: Node) -> Outcome:
    tokens, table, dtype = input_shape(node) or (None, None), input_shape(node, 2), dtype_at(node, 2)
    shape = (*tokens, table[-1] if table else None)
    return Outcome([shape, tokens[:1], shape], dtypes=[dtype, "int32", dtype])


def _quantize(node: Node) -> Outcome:
    dtype = dtype_at(node, 2) if operand(node, 2) else stated_dtype(node, "output_dtype") or "uint8"
    return Outcome([input_shape(node)], dtypes=[dtype])


def _dequantize(node: Node) -> Outcome:
    return Outcome([input_shape(node)], dtypes=[stated_dtype(node, "output_dtype") or dtype_at(node, 1)])


def clip_bounds(node: Node) -> tuple[Any, Any]:
    """Each is infinite if it is left out, and `None` if it is unknown."""
    low, high = (
        number_at(node, index) if operand(node, index) else node.attributes.get(name, unbounded)
        for index, name, unbounded in ((1, "min", -math.inf), (2, "max", math.inf))
    )
    return low, high


RULES: Mapping[str, Rule] = {
    **dict.fromkeys(("clip", "leaky_relu", "norm", "same"), _same),
    "along_axis": _along_axis,
    "batch_norm": _batch_norm,
    "cast": _cast,
    "cast_like": lambda node: Outcome([input_shape(node)], dtypes=[dtype_at(node, 1)]),
    "comparison": lambda node: Outcome([_broadcast(node)], dtypes=["bool"]),
    "dequantize": _dequantize,
    "dropout": _dropout,
    "dynamic_quantize": lambda node: Outcome([input_shape(node), (), ()], dtypes=["uint8", "float32", "uint8"]),
    "elementwise": lambda node: Outcome([_broadcast(node)]),
    "embed_norm": _embed_norm,
    "has_element": _has_element,
    "identity": _identity,
    "layer_norm": _layer_norm,
    "like": _like,
    "predicate": lambda node: Outcome([input_shape(node)], dtypes=["bool"]),
    "quantize": _quantize,
    "quantized_elementwise": lambda node: Outcome([broadcast([input_shape(node), input_shape(node, 3)])]),
    "skip_norm": _skip_norm,
    "to_float": lambda node: Outcome([input_shape(node)], dtypes=["float32"]),
    "where": lambda node: Outcome([broadcast(input_shapes(node))], dtypes=[dtype_at(node, 1) or dtype_at(node, 2)]),
}
