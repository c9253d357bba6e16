"""Activations that one format spells out in several layers and another has as one: x × sigmoid(x) is Swish.

A stretch of layers is told by what it does to a few numbers, so every way of writing it is found.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from netloupe.analysis.diff.activations import usual_form
from netloupe.analysis.diff.kernels import LINEAR_FAMILIES
from netloupe.analysis.diff.vertex import Vertex
from netloupe.analysis.operations import Operations, number_in
from netloupe.ops import Activation, Binary, Clip, Identity, Op, Slot, Step, Unary

Curve = Callable[[float], float]

_POINTS = (-9.0, -3.5, -2.7, -1.0, 0.3, 2.0, 2.9, 3.5, 9.0)
_TOLERANCE = 1e-3  # 1/6 may be stored as float16
_LONGEST = 4
_NUDGE = 0.01
_GATED = (Activation("swish"), Activation("hard_swish", 1 / 6, 0.5), Activation("mish"), Activation("gelu"))
_OPERATIONS: Mapping[str, Callable[[float, float], float]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "max": max,
    "min": min,
}
_CURVES: Mapping[str, Curve] = {
    "relu": lambda x: max(x, 0),
    "relu6": lambda x: min(max(x, 0), 6),
    "sigmoid": lambda x: 1 / (1 + math.exp(-x)),
    "tanh": math.tanh,
    "softplus": lambda x: math.log1p(math.exp(x)),
    "hard_sigmoid": lambda x: _ramp(1 / 6, 0.5, x),
    "swish": lambda x: x * _CURVES["sigmoid"](x),
    "hard_swish": lambda x: x * _CURVES["hard_sigmoid"](x),
    "mish": lambda x: x * math.tanh(_CURVES["softplus"](x)),
    "gelu": lambda x: x * (1 + math.erf(x / math.sqrt(2))) / 2,
    "erf": math.erf,
}


class _Idiom(NamedTuple):
    parts: Sequence[Vertex]
    activation: Activation | Clip
    gain: float = 1.0
    """How many times larger than that activation's its result is."""


def merge_activations(vertices: Sequence[Vertex]) -> list[Vertex]:
    """The vertices that are left when each such stretch has become one."""
    merged: set[Vertex] = set()
    for find in (_gated, _chained):
        for vertex in vertices:
            if vertex not in merged and (found := find(vertex)):
                merged.update(found.parts[:-1])
                _merge(found)
    kept = [vertex for vertex in vertices if vertex not in merged]
    for index, vertex in enumerate(kept):
        vertex.index = index
    return kept


def _is_step(vertex: Vertex) -> bool:
    is_known = vertex.kind in _OPERATIONS or vertex.kind in _CURVES or vertex.kind == "clip"
    return is_known and len(vertex.links) == len(vertex.nodes) == vertex.gain == 1


def _steps_after(vertex: Vertex, most: int) -> list[Vertex]:
    steps = [vertex]
    while len(steps) <= most and len(steps[-1].readers) == 1 and _is_step(reader := steps[-1].readers[0]):
        if reader.index <= steps[-1].index:
            break
        steps.append(reader)
    return steps[1:]


def _steps_before(product: Vertex, side: int) -> list[Vertex]:
    """Those that serve only this operand."""
    steps, source = [product], product.links[side].source
    while (
        len(steps) <= _LONGEST and _is_step(source) and source.readers == [steps[0]] and source.index < steps[0].index
    ):
        steps.insert(0, source)
        source = source.links[0].source
    return steps[:-1]


def _gated(product: Vertex) -> _Idiom | None:
    """A product of two functions of one value, and perhaps a factor after it."""
    if product.kind != "mul" or len(product.links) != 2 or product.weights:
        return None
    sides = [_steps_before(product, side) for side in (0, 1)]
    starts = {(steps[0].links[0] if steps else product.links[side])[:2] for side, steps in enumerate(sides)}
    if len(starts) != 1 or not any(sides):
        return None
    products = [_through(sides[0], x) * _through(sides[1], x) for x in _POINTS]
    if product.operations.inexact:
        return None
    if product.activation:
        products = [
            _compute(product.activation, [x]) if isinstance(product.activation, Clip) else math.nan for x in products
        ]
    endings = [([], 1.0), (_steps_after(product, 1), 1.0)]
    # The division that ends a hard swish may have been folded into the weights of what follows.
    if product.readers and all(len(r.links) == 1 and r.family in ("affine", *LINEAR_FAMILIES) for r in product.readers):
        endings.append(([], 6.0))
    for tail, gain in endings:
        results = [_through(tail, x) / gain for x in products]
        if gated := next((op for op in _GATED if _follows(results, _CURVES[op.function])), None):
            parts = [*sorted((*sides[0], *sides[1]), key=lambda vertex: vertex.index), product, *tail]
            return _Idiom(parts, gated, gain)
    return None


def _chained(first: Vertex) -> _Idiom | None:
    """A hard sigmoid, or a clip, in several steps. A bias before a whole hard sigmoid is no part of it."""
    if first.kind not in _OPERATIONS or not _is_step(first):
        return None
    chain = [first, *_steps_after(first, _LONGEST - 1)]
    for parts in (chain[:length] for length in range(2, len(chain) + 1)):
        beta = _through(parts, 0)
        alpha = (_through(parts, _NUDGE) - beta) / _NUDGE
        is_biased = first.kind != "mul" and parts[-1].kind == "hard_sigmoid"
        ramp = functools.partial(_ramp, alpha, beta)
        if alpha > 0 and 0 < beta < 1 and not is_biased and _follows([_through(parts, x) for x in _POINTS], ramp):
            return _Idiom(parts, Activation("hard_sigmoid", alpha, beta))
    bounds = {step.kind: step.scalar() for step in chain[:2]}
    low, high = bounds.get("max"), bounds.get("min")
    return None if low is None or high is None else _Idiom(chain[:2], Clip(low, high))


def _ramp(alpha: float, beta: float, x: float) -> float:
    return min(max(alpha * x + beta, 0), 1)


def _follows(results: Sequence[float], curve: Curve) -> bool:
    pairs = zip(results, map(curve, _POINTS), strict=True)
    return all(math.isclose(a, b, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE) for a, b in pairs)


def _through(steps: Sequence[Vertex], x: float) -> float:
    """NaN if that can't be worked out."""
    try:
        for step in steps:
            x = _apply(step, x)
            if math.isnan(x):
                break
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return math.nan
    return x


def _apply(vertex: Vertex, x: float) -> float:
    """Its operations, one after the other, on one number. Each input that is no constant is taken to be `x`."""
    operations = vertex.operations
    results = {("input", index): x for index in range(len(vertex.nodes[-1].inputs))}
    for step in operations.steps:
        numbers = [
            results[slot.source, slot.index] if slot and operations.is_data(slot) else _constant(vertex, slot)
            for slot in step.inputs
        ]
        x = results["step", step.outputs[0].index] = _compute(step.op, numbers)
    return math.nan if operations.inexact else x


def _constant(vertex: Vertex, slot: Slot | None) -> float:
    number = number_in(slot)
    number = vertex.scalar() if number is None else number
    return math.nan if number is None else number


def _compute(op: Op, numbers: Sequence[float]) -> float:
    x = numbers[0]
    if any(map(math.isnan, numbers)):
        return math.nan
    match op:
        case Binary():
            return functools.reduce(_OPERATIONS[op.function], numbers)
        case Clip():
            return min(max(x, op.low), op.high)
        case Activation(function="hard_sigmoid"):
            return _ramp(op.alpha, op.beta, x)
        case Activation(function="hard_swish"):
            return x * _ramp(op.alpha, op.beta, x)
        case Activation() | Unary():
            return _CURVES[op.function](x)
    return x if isinstance(op, Identity) else math.nan


def _merge(idiom: _Idiom) -> None:
    parts, activation, gain = idiom
    kind = activation.function if isinstance(activation, Activation) else "clip"
    first, last = parts[0], parts[-1]
    source = first.links[0].source
    source.readers = [*(reader for reader in source.readers if reader not in parts), last]
    last.nodes = [node for part in parts for node in part.nodes]
    last.kind, last.family, last.links, last.weights = kind, "activation", first.links, []
    last.operations, last.activation, last.work = Operations(), usual_form(activation), [Step(activation, (), ())]
    for reader in last.readers:
        reader.gain = gain
