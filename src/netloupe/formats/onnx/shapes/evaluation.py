"""Computing the elements of small values, so that shapes that a model builds at run time become known."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from netloupe.formats.onnx.shapes import symbols
from netloupe.formats.onnx.shapes.elementwise import clip_bounds
from netloupe.formats.onnx.shapes.movement import picked, reduced_axes, slice_ranges
from netloupe.formats.onnx.shapes.operands import contents, elements, is_small, number_at, numbers_at
from netloupe.model import Node, Shape
from netloupe.model.dtypes import bit_width, is_float, numpy_dtype

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

    Evaluator = Callable[[Node, list[Array], tuple[int, ...]], Any]

_MOST_COMPUTED = 128


def evaluate(node: Node, shape: Shape | None, dtype: str | None) -> Array | None:
    """The contents of a layer's first output, whose shape and type its rule has given."""
    evaluator = _EVALUATORS.get(node.operator.name) if node.operator else None
    if evaluator is None or shape is None or dtype is None or not is_small(shape, _MOST_COMPUTED):
        return None
    present = [value for value in node.inputs if not value.absent]
    if all(contents(value) is None for value in present):
        return None
    arrays = [array for array in map(elements, present) if array is not None]
    if len(arrays) < len(present):
        return None
    sizes: Any = shape
    try:
        with np.errstate(all="ignore"):
            result = evaluator(node, arrays, sizes)
            items = [_as_type(item, dtype) for item in np.asarray(result, object).flat]
        return None if items and all(item is None for item in items) else np.array(items, object).reshape(sizes)
    except (ArithmeticError, LookupError, TypeError, ValueError):  # it would fail at run time too, if it is reached
        return None


def _as_type(item: Any, dtype: str) -> Any:
    """A number as the type would hold it. A symbol stands for a whole size, so narrower types lose it."""
    if item is None or isinstance(item, str):
        return item if dtype in ("int32", "int64", "uint32", "uint64", "float32", "float64") else None
    if dtype == "bool":
        return bool(item)
    if is_float(dtype):
        return float(numpy_dtype(dtype).type(item)) if (bit_width(dtype) or 0) >= 16 else None
    if "int" not in dtype or not math.isfinite(item):
        return None
    bits = bit_width(dtype) or 0
    low = 0 if dtype.startswith("u") else -(2 ** (bits - 1))
    return int(item) if low <= int(item) < low + 2**bits else None


def _is_number(item: Any) -> bool:
    return isinstance(item, int | float)


def _each(function: Callable[..., Any], symbolic: Callable[..., Any] | None = None) -> Evaluator:
    """Apply a function by element. `symbolic` is asked where an operand is a symbol or unknown."""

    def apply(*items: Any) -> Any:
        if all(map(_is_number, items)):
            return function(*items)
        return symbolic(*items) if symbolic else None

    return lambda node, arrays, shape: np.frompyfunc(apply, len(arrays), 1)(*arrays)


def _whole(item: Any) -> Any:
    if isinstance(item, float):
        return int(item) if item.is_integer() else None
    return item


def _add(a: Any, b: Any) -> Any:
    if a == b:
        return symbols.multiply((2, a))
    return a if b == 0 else b if a == 0 else None


def _subtract(a: Any, b: Any) -> Any:
    return a if b == 0 else 0 if a is not None and a == b else None


def _divide(a: Any, b: Any) -> Any:
    if isinstance(a, float) or isinstance(b, float):
        return a / b
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _equal(a: Any, b: Any) -> Any:
    """A symbol is a size, so it is never negative."""
    if a is None or b is None:
        return None
    return True if a == b else False if any(_is_number(item) and item < 0 for item in (a, b)) else None


def _power(a: Any, b: Any) -> Any:
    return a**b if isinstance(a, int) and isinstance(b, int) and 0 <= b < 64 else math.pow(a, b)


def _remainder(node: Node, arrays: list[Array], shape: tuple[int, ...]) -> Any:
    truncating = _each(lambda a, b: math.fmod(a, b) if isinstance(a, float) else a - _divide(a, b) * b)
    return (truncating if node.get("fmod") else _each(operator.mod))(node, arrays, shape)


def _choose(condition: Any, a: Any, b: Any) -> Any:
    return (a if condition else b) if _is_number(condition) else None


def _clip(node: Node, arrays: list[Array], shape: tuple[int, ...]) -> Any:
    low, high = clip_bounds(node)
    return _each(lambda item: min(max(item, low), high))(node, arrays[:1], shape)


def _reduce(combine: Callable[[list[Any]], Any]) -> Evaluator:
    def apply(node: Node, arrays: list[Array], shape: tuple[int, ...]) -> Any:
        axes = reduced_axes(node)
        axes = list(range(arrays[0].ndim)) if axes is None else axes
        moved = np.moveaxis(arrays[0], axes, range(-len(axes), 0))
        return [combine(list(row)) for row in moved.reshape(math.prod(shape), -1)]

    return apply


def _of_numbers(function: Callable[[list[Any]], Any]) -> Callable[[list[Any]], Any]:
    return lambda items: function(items) if all(map(_is_number, items)) else None


def _product(items: list[Any]) -> Any:
    return math.prod(items) if all(map(_is_number, items)) else symbols.multiply(map(_whole, items))


def _slice(node: Node, arrays: list[Array], shape: tuple[int, ...]) -> Any:
    result = arrays[0]
    for axis, start, end, step in slice_ranges(node) or ():
        result = np.take(result, np.array(picked(result.shape[axis], start, end, step), int), axis)
    return result


def _gather(node: Node, arrays: list[Array], shape: tuple[int, ...]) -> Any:
    return np.take(arrays[0], np.array([operator.index(item) for item in arrays[1].flat], int), node.get("axis"))


def _fill(node: Node, arrays: list[Array], shape: tuple[int, ...]) -> Any:
    tensor = next((tensor for tensor in node.stored_weights or () if tensor.label == "value"), None)
    if tensor and (tensor.size != 1 or not tensor.has_data):
        return None
    return np.full(shape, tensor.numpy().item() if tensor else 0.0, object)


def _range(node: Node, arrays: list[Array], shape: tuple[int, ...]) -> Any:
    return [number_at(node, 0) + index * number_at(node, 2) for index in range(shape[0])]


def _tile(node: Node, arrays: list[Array], shape: tuple[int, ...]) -> Any:
    repeats = numbers_at(node, 1)
    return np.tile(arrays[0], repeats) if repeats and len(arrays) == 2 and 0 not in shape else None


def _unchanged(node: Node, arrays: list[Array], shape: tuple[int, ...]) -> Any:
    return arrays[0]


def _keep_symbol(item: Any) -> Any:
    return item


def _any_number_of(function: Callable[[Any, Any], Any]) -> Evaluator:
    pair = _each(function, lambda a, b: a if a == b else None)
    return lambda node, arrays, shape: functools.reduce(lambda a, b: pair(node, [a, b], shape), arrays)


_EVALUATORS: Mapping[str, Evaluator] = {
    **dict.fromkeys(("Cast", "CastLike", "Flatten", "Reshape", "Squeeze", "Unsqueeze"), _unchanged),
    "Abs": _each(abs, _keep_symbol),
    "Add": _each(operator.add, _add),
    "And": _each(lambda a, b: a and b),
    "Ceil": _each(math.ceil, _keep_symbol),
    "Clip": _clip,
    "Concat": lambda node, arrays, shape: np.concatenate(arrays, node.get("axis", 1)),
    "ConstantOfShape": _fill,
    "Div": _each(_divide, lambda a, b: symbols.divide([_whole(a)], [_whole(b)])),
    "Equal": _each(operator.eq, _equal),
    "Expand": lambda node, arrays, shape: np.broadcast_to(arrays[0], shape),
    "Floor": _each(math.floor, _keep_symbol),
    "Gather": _gather,
    "Greater": _each(operator.gt),
    "GreaterOrEqual": _each(operator.ge),
    "Less": _each(operator.lt),
    "LessOrEqual": _each(operator.le),
    "Max": _any_number_of(max),
    "Min": _any_number_of(min),
    "Mod": _remainder,
    "Mul": _each(operator.mul, lambda a, b: _product([a, b])),
    "Neg": _each(operator.neg),
    "Not": _each(operator.not_),
    "Or": _each(lambda a, b: a or b),
    "Pow": _each(_power),
    "Range": _range,
    "Reciprocal": _each(lambda item: 1 / item),
    "ReduceMax": _reduce(_of_numbers(max)),
    "ReduceMin": _reduce(_of_numbers(min)),
    "ReduceProd": _reduce(_product),
    "ReduceSum": _reduce(_of_numbers(sum)),
    "Relu": _each(lambda item: max(item, 0), _keep_symbol),
    "Round": _each(round, _keep_symbol),
    "Slice": _slice,
    "Sqrt": _each(math.sqrt),
    "Sub": _each(operator.sub, _subtract),
    "Tile": _tile,
    "Transpose": lambda node, arrays, shape: np.transpose(arrays[0], node.get("perm")),
    "Where": _each(_choose, _choose),
    "Xor": _each(operator.ne),
}
