"""The numbers that each input may hold, worked out backwards from the layers that use them.

An embedding of 100 rows needs indices from 0 to 99. If a layer before it adds 2, its input must stay below 98.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

from netloupe import ops
from netloupe.errors import ModelError
from netloupe.inference import infer_at
from netloupe.model import Dim, Graph, Model, Node, Value
from netloupe.model.facts import Table
from netloupe.model.shape import element_count
from netloupe.ops import Lowered, Slot, Step

_MOVE_FIRST_INPUT = (
    *(ops.Identity, ops.Cast, ops.Reshape, ops.Flatten, ops.Squeeze, ops.Unsqueeze, ops.Transpose, ops.Expand),
    *(ops.Tile, ops.Slice, ops.Split, ops.Pad, ops.Gather, ops.GatherElements, ops.GatherND),
)
_NEED_POSITIVE = ("log", "sqrt", "rsqrt", "reciprocal")
_SMALLEST_POSITIVE = 1 / 16
_LARGEST_READ_CONSTANT = 2**20
_RECURRENT_LENGTHS = 4
"""The position of the sequence lengths among the inputs of `ops.Recurrent`."""


class Range(NamedTuple):
    low: float
    high: float
    is_whole: bool = False
    """Whether the values are indices or counts. Such a range is required; any other is only preferred."""

    def within(self, usual_low: float, usual_high: float) -> tuple[float, float]:
        """The range's bounds, with the given defaults in place of infinite ones."""
        low = self.low if math.isfinite(self.low) else min(usual_low, self.high)
        return low, self.high if math.isfinite(self.high) else max(usual_high, low + (low >= usual_high))

    def meet(self, other: Range | None) -> Range:
        if other is None or self.is_whole != other.is_whole:
            return other if other and other.is_whole else self
        low, high = max(self.low, other.low), min(self.high, other.high)
        return Range(low, high, self.is_whole) if low <= high else min(self, other)


def input_ranges(model: Model, sizes: Mapping[Value, tuple[int, ...]]) -> dict[Value, Range]:
    """The allowed range of each input whose use restricts it, at these input sizes."""
    table = infer_at(model, {value: shape for value, shape in sizes.items() if shape != value.shape})
    return _ranges_in(model.graph, table, {})


_Visited = dict[int, dict[Value, Range]]
"""The result for each table, by its identity, since many layers may call one body."""


def _ranges_in(graph: Graph, table: Table[Lowered], visited: _Visited) -> dict[Value, Range]:
    if id(table) not in visited:
        ranges = visited[id(table)] = {}
        for node, lowered in reversed(list(zip(graph.nodes, table.layers, strict=True))):
            for value, allowed in _LayerRanges(node, lowered, ranges).of_inputs(visited):
                ranges[value] = allowed.meet(ranges.get(value))
        for value in graph.inputs:
            if own := _with_quantization(value, ranges.get(value)):
                ranges[value] = own
    return visited[id(table)]


def _with_quantization(value: Value, allowed: Range | None) -> Range | None:
    """An unrestricted or merely preferred range gives way to the value's quantised range, if it has one."""
    bounds = value.quantization and value.quantization.real_range
    return Range(*bounds) if bounds and not (allowed and allowed.is_whole) else allowed


class _LayerRanges:
    def __init__(self, node: Node, lowered: Lowered, known: Mapping[Value, Range]) -> None:
        self._node, self._lowered = node, lowered
        self._ranges: dict[Hashable, Range] = {}
        for value, slot in zip(node.outputs, lowered.outputs, strict=False):
            self._restrict(slot, _with_quantization(value, known.get(value)))

    def of_inputs(self, visited: _Visited) -> Iterator[tuple[Value, Range]]:
        for step in reversed(self._lowered.steps):
            for slot, allowed in _own_needs(step):
                self._restrict(slot, allowed)
            for result in filter(None, (self._ranges.get(_key(slot)) for slot in step.outputs)):
                for slot, allowed in self._passed_back(step, result):
                    self._restrict(slot, allowed)
        for index, value in enumerate(self._node.inputs):
            if found := self._ranges.get(("input", index, 0)):
                yield value, found
        for _, body in self._lowered.bodies:
            # A layer's own operands, such as a condition, come before those that it hands to its body.
            inner = _ranges_in(body.graph, body.table, visited)
            pairs = zip(reversed(self._node.inputs), reversed(body.graph.inputs), strict=False)
            yield from ((value, inner[parameter]) for value, parameter in pairs if parameter in inner)

    def _restrict(self, slot: Slot | None, allowed: Range | None) -> None:
        if slot and allowed:
            self._ranges[_key(slot)] = allowed.meet(self._ranges.get(_key(slot)))

    def _passed_back(self, step: Step, result: Range) -> Iterator[tuple[Slot | None, Range]]:
        """The ranges that a step's inputs must stay in for its result to stay in `result`."""
        op, inputs = step.op, step.inputs
        function = getattr(op, "function", "")
        if isinstance(op, (*_MOVE_FIRST_INPUT, ops.Quantize)) or (isinstance(op, ops.Clip) and result.is_whole):
            yield inputs[0], result
        elif isinstance(op, ops.Concat | ops.Where) or function in ("max", "min"):
            yield from ((slot, result) for slot in (inputs[1:] if isinstance(op, ops.Where) else inputs))
        elif isinstance(op, ops.Binary) and len(inputs) == 2 and inputs[0] and inputs[1]:
            yield from self._through_arithmetic(op.function, inputs[0], inputs[1], result)
        elif result.is_whole and inputs and inputs[0] and (isinstance(op, ops.CumSum) or function == "sum"):
            yield inputs[0], _share(result, _term_count(step, inputs[0]))

    def _through_arithmetic(self, function: str, a: Slot, b: Slot, result: Range) -> Iterator[tuple[Slot, Range]]:
        low, high, is_whole = result
        first, second = self._bounds(a), self._bounds(b)
        x, constant = (a, second) if second else (b, first)
        if constant is None:
            if function == "add" and is_whole:
                yield from ((slot, _share(result, 2)) for slot in (a, b))
            return
        least, most = constant
        if function == "add":
            low, high = low - least, high - most
        elif function == "sub":
            low, high = (low + most, high + least) if x is a else (most - high, least - low)
        elif function == "mul" and least > 0:
            low, high = max(low / least, low / most), min(high / least, high / most)
        elif function in ("div", "floor_div") and x is a and least > 0:
            low, high = max(low * least, low * most), min(high * least, high * most)
        else:
            return
        if low <= high:
            yield x, Range(max(low, 0) if is_whole and high >= 0 else low, high, is_whole)

    def _bounds(self, slot: Slot) -> tuple[float, float] | None:
        """The least and the greatest element of a constant."""
        numbers = [item for item in slot.fact.contents or () if isinstance(item, int | float)]
        if numbers and len(numbers) == len(slot.fact.contents or ()):
            return min(numbers), max(numbers)
        if slot.source == "step":
            step = self._lowered.steps[slot.index]
            return self._bounds(step.inputs[0]) if isinstance(step.op, _MOVE_FIRST_INPUT) and step.inputs[0] else None
        is_weight = slot.source == "weight" and 0 <= slot.index < len(self._node.weights)
        tensor = self._node.weights[slot.index] if is_weight else None
        tensor = self._node.inputs[slot.index].constant if slot.source == "input" else tensor
        if tensor and tensor.dtype != "string" and 0 < (tensor.size or 0) <= _LARGEST_READ_CONSTANT:
            with contextlib.suppress(ModelError):
                values = tensor.dequantized().real
                return float(values.min()), float(values.max())
        return None


def _key(slot: Slot) -> Hashable:
    return slot.source, slot.index, slot.output


def _own_needs(step: Step) -> Iterator[tuple[Slot | None, Range | None]]:
    """The ranges that an operation itself requires of its inputs, such as valid indices or a positive divisor."""
    op, inputs = step.op, step.inputs
    shape = (inputs[0].shape if inputs and inputs[0] else None) or ()
    if isinstance(op, ops.Gather | ops.GatherElements) and -len(shape) <= op.axis < len(shape):
        yield inputs[1], _indices(shape[op.axis])
    elif isinstance(op, ops.GatherND) and inputs[1] and inputs[1].shape:
        depth = inputs[1].shape[-1]
        for dim in shape[op.batch_axes :][: depth if isinstance(depth, int) else None]:
            yield inputs[1], _indices(dim)
    elif isinstance(op, ops.OneHot):
        yield inputs[0], _indices(op.depth)
    elif isinstance(op, ops.Recurrent) and len(inputs) > _RECURRENT_LENGTHS and shape and isinstance(shape[0], int):
        yield inputs[_RECURRENT_LENGTHS], Range(shape[0], shape[0], is_whole=True)
    elif isinstance(op, ops.Unary) and op.function in _NEED_POSITIVE:
        yield inputs[0], Range(_SMALLEST_POSITIVE, math.inf)
    elif isinstance(op, ops.Binary) and op.function in ("div", "floor_div", "mod", "fmod"):
        yield inputs[-1], Range(_SMALLEST_POSITIVE, math.inf)


def _indices(length: Dim) -> Range:
    return Range(0, length - 1 if isinstance(length, int) and length else 0, is_whole=True)


def _share(total: Range, terms: int) -> Range:
    """The range of each of `terms` terms that keeps their sum within `total`."""
    return Range(total.low / terms, total.high / terms, total.is_whole)


def _term_count(step: Step, x: Slot) -> int:
    shape, op = x.shape or (), step.op
    if isinstance(op, ops.CumSum):
        return (element_count([shape[op.axis]]) if -len(shape) <= op.axis < len(shape) else None) or 1
    return max((element_count(shape) or 1) // (element_count(step.outputs[0].shape) or 1), 1)
