"""Computing the elements of small values, so that the shapes which a model builds at run time become known.

Contents are flat tuples, so that no shape needs NumPy. An element is a number, a symbolic size, or `None`.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, cast

from msgspec.structs import replace

from netloupe.errors import ModelError
from netloupe.model import Fact, Tensor
from netloupe.model.dtypes import as_float32, bit_width, integer_range
from netloupe.model.facts import MAX_CONTENTS, Element
from netloupe.model.shape import element_count
from netloupe.ops import dims
from netloupe.ops.movement import Concat, Gather, Pad, Slice, Split, Tile
from netloupe.ops.op import Op
from netloupe.ops.pointwise import Activation, Binary, Cast, Clip, Unary, Where
from netloupe.ops.reductions import Reduce
from netloupe.ops.reshaping import Expand, Flatten, Range, Reshape, Squeeze, Transpose, Unsqueeze, as_dim

Sizes = tuple[int, ...]
_NUMERIC = ("int", "uint", "float", "bfloat", "bool")
_LARGEST_FLOAT16 = 65504
_HOLD_SIZES = ("int32", "int64", "uint32", "uint64", "float32", "float64")


def small_contents(tensor: Tensor) -> tuple[float, ...] | None:
    """The stored elements of a weight, if there are at most `MAX_CONTENTS` and they can be read."""
    size = tensor.size
    if tensor.data is None or size is None or size > MAX_CONTENTS or not (tensor.dtype or "").startswith(_NUMERIC):
        return None
    try:
        numbers = tensor.data.numbers(size)
    except ModelError:  # `check` reports the damage
        return None
    return numbers if len(numbers) == size else None


def with_contents(op: Op, inputs: Sequence[Fact | None], outputs: Sequence[Fact]) -> Sequence[Fact]:
    """The output facts, with their contents filled in where these can be computed from the inputs' contents."""
    folder = _FOLDERS.get(type(op))
    if folder is None or not any(fact and fact.contents is not None for fact in inputs):
        return outputs
    if not all(fact and _is_small(fact) for fact in (*inputs, *outputs)):
        return outputs
    arrays = [_Array(fact) for fact in inputs if fact]
    elements = iter(folder(op, [cast(Sizes, fact.shape) for fact in outputs], *arrays))
    folded = []
    for fact in outputs:
        size = element_count(fact.shape) or 0
        contents = tuple(_as_type(item, fact.dtype or "") for item in itertools.islice(elements, size))
        is_known = len(contents) == size and (not size or any(item is not None for item in contents))
        folded.append(replace(fact, contents=contents) if is_known else fact)
    return folded


def _is_small(fact: Fact) -> bool:
    """Whether a value is small enough to fold. An axis of 0 counts as 1, since an empty tensor can have huge axes."""
    if fact.shape is None or any(not isinstance(dim, int) or dim < 0 for dim in fact.shape):
        return False
    return math.prod(cast(int, dim) or 1 for dim in fact.shape) <= MAX_CONTENTS


class _Array:
    def __init__(self, fact: Fact) -> None:
        self.shape = cast(Sizes, fact.shape)
        self.is_integer = "int" in (fact.dtype or "")
        size = math.prod(self.shape)
        self.flat = fact.contents if fact.contents is not None and len(fact.contents) == size else (None,) * size

    def at(self, index: Iterable[int]) -> Element:
        position = 0
        for coordinate, size in zip(index, self.shape, strict=True):
            position = position * size + coordinate
        return self.flat[position]

    def take(self, positions: Sequence[Iterable[int]]) -> Iterable[Element]:
        """The elements at all combinations of these positions along each axis."""
        return map(self.at, itertools.product(*positions))

    def stretched(self, shape: Sizes) -> Iterable[Element]:
        if shape == self.shape:
            return self.flat
        own = (1,) * (len(shape) - len(self.shape)) + self.shape
        positions = [[index % size for index in range(wanted)] for size, wanted in zip(own, shape, strict=True)]
        return (self.at(index[len(shape) - len(self.shape) :]) for index in itertools.product(*positions))


def _as_type(item: Element, dtype: str) -> Element:
    """Convert an element to `dtype`. A symbolic size becomes unknown in a type that can't hold every size."""
    if item is None or isinstance(item, str):
        return item if dtype in _HOLD_SIZES else None
    if dtype == "bool":
        return bool(item)
    if dtype in ("float32", "float64"):
        return as_float32(item) if dtype == "float32" else float(item)
    if dtype == "float16":
        return struct.unpack("e", struct.pack("e", item))[0] if abs(item) <= _LARGEST_FLOAT16 else None
    if "float" in dtype:  # keep only the numbers that every narrow float type holds exactly
        return float(item) if bit_width(dtype) == 16 and abs(item) <= 256 and item == int(item) else None
    low, high = integer_range(dtype)
    return int(item) if "int" in dtype and low <= item < high + 1 else None


def _is_number(item: Element) -> bool:
    return isinstance(item, int | float)


def _computed(function: Callable[..., Element], *numbers: Any) -> Element:
    """Apply `function`, or give `None` where the runtime would overflow or fail. It may never run that layer."""
    try:
        result = function(*numbers)
    except (ArithmeticError, ValueError):
        return None
    return None if isinstance(result, int) and result.bit_length() > 64 else result


def _divide(a: Any, b: Any) -> Any:
    """Integer division that rounds toward zero."""
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _power(a: Any, b: Any) -> Any:
    return a**b if isinstance(a, int) and isinstance(b, int) and 0 <= b < 64 else math.pow(a, b)


_UNARY: Mapping[str, Callable[..., Element]] = {
    "abs": abs,
    "ceil": math.ceil,
    "floor": math.floor,
    "neg": operator.neg,
    "not": operator.not_,
    "reciprocal": lambda a: 1 / a,
    "relu": lambda a: max(a, 0),
    "round": round,
    "sqrt": math.sqrt,
    "square": lambda a: a * a,
    "trunc": math.trunc,
}
_BINARY: Mapping[str, Callable[..., Element]] = {
    "add": operator.add,
    "and": lambda a, b: a and b,
    "div": _divide,
    "equal": operator.eq,
    "floor_div": operator.floordiv,
    "fmod": lambda a, b: math.fmod(a, b) if isinstance(a, float) else a - _divide(a, b) * b,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "less": operator.lt,
    "less_equal": operator.le,
    "max": max,
    "min": min,
    "mod": operator.mod,
    "mul": operator.mul,
    "not_equal": operator.ne,
    "or": lambda a, b: a or b,
    "pow": _power,
    "sub": operator.sub,
    "xor": operator.ne,
}


def _combine(function: str, a: Element, b: Element, is_integer: bool) -> Element:
    if _is_number(a) and _is_number(b):
        divides_reals = function == "div" and not is_integer
        return (
            _computed(operator.truediv if divides_reals else _BINARY[function], a, b) if function in _BINARY else None
        )
    x, y = as_dim(a), as_dim(b)
    if x is None or y is None:
        return None
    if function in ("add", "sub", "mul"):
        return (
            dims.difference(x, y) if function == "sub" else (dims.total if function == "add" else dims.product)((x, y))
        )
    if function in ("div", "floor_div"):
        rounds_down = function == "floor_div" or (is_integer and dims.is_at_most(0, x))
        return dims.quotient(x, y) if rounds_down and isinstance(y, int) and y > 0 else dims.exact_quotient(x, y)
    if function in ("mod", "fmod"):
        return None if dims.exact_quotient(x, y) is None else 0
    if function in ("max", "min"):
        ordered = (x, y) if dims.is_at_most(x, y) else (y, x) if dims.is_at_most(y, x) else (None, None)
        return ordered[function == "max"]
    if function in ("equal", "not_equal"):
        if dims.equals(x, y):
            return function == "equal"
        # Models compare a size with -1, and a size is never negative.
        is_apart = any(dims.is_at_most(dims.total((low, 1)), high) for low, high in ((x, y), (y, x)))
        return function != "equal" if is_apart else None
    return None


def _unary(op: Unary | Activation, shapes: list[Sizes], x: _Array) -> Iterable[Element]:
    for item in x.flat if op.function in _UNARY else ():
        if isinstance(item, str):
            is_unchanged = op.function in ("ceil", "floor", "round", "trunc") or (
                op.function in ("abs", "relu") and dims.is_at_most(0, item)
            )
            yield item if is_unchanged else dims.product((item, -1)) if op.function == "neg" else None
        else:
            yield None if item is None else _computed(_UNARY[op.function], item)


def _binary(op: Binary, shapes: list[Sizes], *inputs: _Array) -> Iterable[Element]:
    combine = functools.partial(_combine, op.function, is_integer=inputs[0].is_integer)
    columns = zip(*(array.stretched(shapes[0]) for array in inputs), strict=True)
    return (functools.reduce(combine, items) for items in columns)


def _where(op: Where, shapes: list[Sizes], *inputs: _Array) -> Iterable[Element]:
    columns = zip(*(array.stretched(shapes[0]) for array in inputs), strict=True)
    return ((x if condition else y) if _is_number(condition) else None for condition, x, y in columns)


def _clip(op: Clip, shapes: list[Sizes], x: _Array) -> Iterable[Element]:
    return (min(max(item, op.low), op.high) if isinstance(item, int | float) else None for item in x.flat)


def _reduce(op: Reduce, shapes: list[Sizes], x: _Array) -> Iterable[Element]:
    function = {"sum": "add", "prod": "mul", "max": "max", "min": "min"}.get(op.function)
    axes = range(len(x.shape)) if op.axes is None else {axis % len(x.shape) for axis in op.axes}
    choices = [[range(size)] if axis in axes else [[i] for i in range(size)] for axis, size in enumerate(x.shape)]
    if function and (x.flat or function in ("add", "mul")):
        combine = functools.partial(_combine, function, is_integer=x.is_integer)
        for positions in itertools.product(*choices):
            yield functools.reduce(combine, list(x.take(positions)) or [int(function == "mul")])


def _transpose(op: Transpose, shapes: list[Sizes], x: _Array) -> Iterable[Element]:
    order = [axis % len(x.shape) for axis in op.order]
    for index in itertools.product(*map(range, shapes[0])):
        yield x.at(index[order.index(axis)] for axis in range(len(order)))


def _concat(op: Concat, shapes: list[Sizes], *inputs: _Array) -> Iterable[Element]:
    rows = math.prod(shapes[0][: op.axis % len(shapes[0])])
    for row, array in itertools.product(range(rows), inputs):
        width = len(array.flat) // rows
        yield from array.flat[row * width : (row + 1) * width]


def _split(op: Split, shapes: list[Sizes], x: _Array) -> Iterable[Element]:
    positions, start = [range(size) for size in x.shape], 0
    for shape in shapes:
        positions[op.axis] = range(start, start := start + shape[op.axis])
        yield from x.take(positions)


def _slice(op: Slice, shapes: list[Sizes], x: _Array) -> Iterable[Element]:
    positions: list[Sequence[int]] = [range(size) for size in x.shape]
    for span in op.spans:
        if (indices := span.indices(len(positions[span.axis]))) is None:
            return ()
        positions[span.axis] = [positions[span.axis][index] for index in indices]
    return x.take(positions)


def _pad(op: Pad, shapes: list[Sizes], x: _Array) -> Iterable[Element]:
    starts = [before for before, _ in op.amounts if isinstance(before, int)]
    if op.mode == "constant" and len(starts) == len(x.shape):
        ranges = (range(-start, size - start) for start, size in zip(starts, shapes[0], strict=True))
        for index in itertools.product(*ranges):
            yield x.at(index) if all(0 <= i < size for i, size in zip(index, x.shape, strict=True)) else op.value


def _gather(op: Gather, shapes: list[Sizes], x: _Array, indices: _Array) -> Iterable[Element]:
    size, positions = x.shape[op.axis], [list(range(size)) for size in x.shape]
    positions[op.axis] = [i % size for i in indices.flat if isinstance(i, int) and -size <= i < size]
    return x.take(positions) if len(positions[op.axis]) == len(indices.flat) and not op.batch_axes else ()


def _range(op: Range, shapes: list[Sizes], start: _Array, limit: _Array, step: _Array) -> Iterable[Element]:
    for index in range(shapes[0][0]):
        yield _combine("add", start.flat[0], _combine("mul", index, step.flat[0], True), True)


def _unchanged(op: Op, shapes: list[Sizes], x: _Array) -> Iterable[Element]:
    return x.flat


def _repeated(op: Expand | Tile, shapes: list[Sizes], x: _Array) -> Iterable[Element]:
    return x.stretched(shapes[0]) if x.flat else ()


_FOLDERS: Mapping[type[Op], Callable[..., Iterable[Element]]] = {
    **dict.fromkeys((Cast, Flatten, Reshape, Squeeze, Unsqueeze), _unchanged),
    Activation: _unary,
    Binary: _binary,
    Clip: _clip,
    Concat: _concat,
    Expand: _repeated,
    Gather: _gather,
    Pad: _pad,
    Range: _range,
    Reduce: _reduce,
    Slice: _slice,
    Split: _split,
    Tile: _repeated,
    Transpose: _transpose,
    Unary: _unary,
    Where: _where,
}
"""The folding function of each operation. It yields all outputs' elements in a row, or too few if it can't."""
