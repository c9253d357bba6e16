"""Copying and computing on strided regions of flat tensors, as the layers of a static model do."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from netloupe.model import Details, Fact
from netloupe.model.shape import element_count
from netloupe.ops import Builder, Gather, Layer, MatMul, ShapeError, Slice, Slot, Span, Transpose, UnknownShapeError
from netloupe.ops.compose import cast, filled, positions, reshape, scatter
from netloupe.ops.pointwise import BinaryFunction
from netloupe.rules import Lowerings

lowers = Lowerings()

_REGION_NUMBERS = 11
_PRODUCT_AXES: Sequence[tuple[int, ...]] = (0, 2), (0, 1), (1, 2), (0, 2)
"""Which of a product's three sizes its result, its two factors and its bias have."""
_FUNCTIONS: Mapping[int, BinaryFunction] = {0: "add", 1: "sub", 2: "mul", 7: "div", 8: "min", 9: "max"}


class _Region(NamedTuple):
    offset: int
    sizes: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def dense_order(self) -> tuple[int, ...] | None:
        """The axes from the outermost in, if the region is a run of memory without gaps or repeats."""
        order = sorted(range(len(self.sizes)), key=lambda axis: (self.sizes[axis] > 1, -self.strides[axis]))
        reach = 1
        for axis in reversed(order):
            if self.sizes[axis] > 1 and self.strides[axis] != reach:
                return None
            reach *= self.sizes[axis]
        return tuple(order)

    def check(self, count: int | None) -> None:
        reaches = [(size - 1) * stride for size, stride in zip(self.sizes, self.strides, strict=True)]
        low, high = (self.offset + sum(bound(reach, 0) for reach in reaches) for bound in (min, max))
        if min(self.sizes) < 1 or low < 0 or (count is not None and high >= count):
            details: Details = {"value": (low, high), "size": count}
            raise ShapeError(f"has a region from element {low:,} to {high:,}, outside its tensor", details=details)

    def places(self, graph: Builder) -> Slot:
        places = graph.scalar(self.offset, "int64")
        for axis, (size, stride) in enumerate(zip(self.sizes, self.strides, strict=True)):
            steps = reshape(graph, positions(graph, size, step=stride), (size, *[1] * (len(self.sizes) - 1 - axis)))
            places = graph.binary("add", places, steps)
        return places


def _permuted(graph: Builder, x: Slot, order: Sequence[int]) -> Slot:
    moved = [axis for axis in order if x.known_shape[axis] != 1]
    if moved == sorted(moved):
        return reshape(graph, x, [x.known_shape[axis] for axis in order])
    return graph.add(Transpose(tuple(order)), x)


def _read(graph: Builder, x: Slot, region: _Region, starts: Slot | None = None) -> Slot:
    """Read a region of `x`. `starts` adds an offset for each index of the region's first axis."""
    count, order = element_count(x.shape), region.dense_order
    region.check(count)
    if order is None or starts:
        places = region.places(graph)
        return graph.add(Gather(), reshape(graph, x, (-1,)), graph.binary("add", places, starts) if starts else places)
    if math.prod(region.sizes) != count:
        span = Span(0, region.offset, region.offset + math.prod(region.sizes), is_inside=True)
        x = graph.add(Slice((span,)), reshape(graph, x, (-1,)))
    x = reshape(graph, x, [region.sizes[axis] for axis in order])
    return _permuted(graph, x, [order.index(axis) for axis in range(len(order))])


def _written(graph: Builder, parts: Sequence[tuple[Slot, _Region]], shape: Sequence[int], dtype: str | None) -> Slot:
    """A tensor of zeros with each part written to its region."""
    count = math.prod(shape)
    for _, region in parts:
        region.check(count)
    if len(parts) == 1 and math.prod(parts[0][1].sizes) == count and (order := parts[0][1].dense_order):
        return reshape(graph, _permuted(graph, parts[0][0], order), shape)
    y = filled(graph, (count,), 0, dtype)
    for x, region in parts:
        if any(stride == 0 and size > 1 for size, stride in zip(region.sizes, region.strides, strict=True)):
            graph.inexact("it writes an element several times")
        y = scatter(graph, y, reshape(graph, region.places(graph), (-1, 1)), reshape(graph, x, (-1,)))
    return reshape(graph, y, shape)


@lowers("raster")
def raster(layer: Layer, graph: Builder) -> Slot:
    """Raster, which copies a region of each input: the source's offset and strides, the target's, and the sizes."""
    if not layer.states("region") and not layer.states("shape"):
        raise UnknownShapeError("the file lists no regions for it")
    shape, numbers, sources = (
        layer.integers("shape"),
        layer.integers("region"),
        list(filter(None, layer.optional_inputs())),
    )
    layer.ignore("format")
    dtype = layer.text("dtype", "") or (sources[0].dtype if sources else "float32")
    if len(numbers) != _REGION_NUMBERS * len(sources):
        details: Details = {"value": len(numbers), "expected": _REGION_NUMBERS * len(sources), "unit": "values"}
        raise ShapeError("needs a region for each of its inputs", "invalid-attribute", details=details)
    parts = []
    for index, x in enumerate(sources):
        own = numbers[index * _REGION_NUMBERS : (index + 1) * _REGION_NUMBERS]
        if x.dtype != dtype:
            graph.inexact("it copies the bits of another type")
        if 0 not in (sizes := own[8:]):
            parts.append((_read(graph, x, _Region(own[0], sizes, own[1:4])), _Region(own[4], sizes, own[5:8])))
    return _written(graph, parts, shape, dtype)


def commands(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """A While of commands. Each runs `loopNumber` times, and its regions advance by a step each time."""
    listed: Sequence[Mapping[str, Any]] = layer.raw("commands") or ()
    shapes: Sequence[Sequence[int]] = layer.raw("shapes") or ()
    count, dtypes = layer.integer("loopNumber"), layer.texts("dtypes")
    layer.ignore("format")
    if len(shapes) < max(layer.output_count, 1):
        raise UnknownShapeError("the file states no shapes for its results")
    tensors = dict(zip(layer.integers("inputIndexes"), filter(None, layer.optional_inputs()), strict=False))
    outputs = layer.integers("outputIndexes")
    starts_blank = all(each["op"] == "other" and not any(each["size"]) for each in layer.raw("initCommand") or ())
    if starts_blank and count > 0 and len(outputs) == 1 and all(_is_plain(c, tensors, outputs[0]) for c in listed):
        return [_written(graph, [_run(graph, each, count, tensors) for each in listed], shapes[0], dtypes[0])]
    macs = max(count, 0) * sum(max(math.prod(each["size"]), 0) for each in listed if each["op"] == "MatMul")
    facts = map(Fact, map(tuple, shapes), dtypes)
    return graph.opaque("its commands build on each other's results", layer.optional_inputs(), *facts, macs=macs)


def _is_plain(command: Mapping[str, Any], inputs: Mapping[int, Slot], output: int) -> bool:
    """Whether a command only reads inputs and overwrites a part of the output, with a function that we know."""
    indexes, lookups = command["indexes"], command["iterIndexes"]
    counts = {"copy": (2,), "MatMul": (3, 4), "BinaryOp": (3,) if command.get("opType", 0) in _FUNCTIONS else ()}
    return (
        len(indexes) in counts.get(command["op"], ())
        and len(indexes) == len(lookups) == len(command["steps"]) == len(command["views"])
        and command["fuse"] < 0
        and (indexes[0], lookups[0]) == (output, -1)
        and all(number in inputs for number in (*indexes[1:], *(each for each in lookups if each >= 0)))
    )


def _run(graph: Builder, command: Mapping[str, Any], count: int, tensors: Mapping[int, Slot]) -> tuple[Slot, _Region]:
    """All runs of a command at once, along a first axis. A product's three sizes are rows, inner and columns."""
    is_product = command["op"] == "MatMul"

    def region(port: int) -> _Region:
        axes = _PRODUCT_AXES[port] if is_product else (0, 1, 2)
        (offset, *strides), step = command["views"][port], command["steps"][port] * (command["iterIndexes"][port] < 0)
        return _Region(offset, (count, *(command["size"][a] for a in axes)), (step, *(strides[a] for a in axes)))

    operands = []
    for port in range(1, len(command["indexes"])):
        own, starts = region(port), None
        if (lookup := command["iterIndexes"][port]) >= 0:
            chosen = reshape(graph, cast(graph, tensors[lookup], "int64"), (count, *[1] * (len(own.sizes) - 1)))
            starts = graph.binary("mul", chosen, command["steps"][port])
        operands.append(_read(graph, tensors[command["indexes"][port]], own, starts))
    y = operands[0]
    if is_product:
        y = graph.add(MatMul(), y, operands[1])
        y = graph.binary("add", y, operands[2]) if len(operands) > 2 else y
    elif command["op"] == "BinaryOp":
        y = graph.binary(_FUNCTIONS[command.get("opType", 0)], y, operands[1])
    return y, region(0)
