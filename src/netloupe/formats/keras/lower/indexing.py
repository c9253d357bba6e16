"""Functions of keras.ops and of TensorFlow that pick elements by their positions."""

from __future__ import annotations

import re
from typing import Any

from netloupe.dialects.tensorflow.slicing import strided_slice
from netloupe.formats.keras.lower.operands import (
    first_of,
    invalid,
    operand,
    resolved,
    sizes,
    stated_dtype,
)
from netloupe.model import Dim
from netloupe.ops import (
    END,
    Builder,
    Expand,
    Gather,
    GatherElements,
    GatherND,
    Identity,
    Layer,
    OneHot,
    Reduce,
    Reshape,
    Slice,
    Slot,
    Span,
    UnknownShapeError,
)
from netloupe.ops.compose import cast, filled, scatter
from netloupe.ops.dims import total
from netloupe.ops.shapes import broadcast, replace_dim, size_along
from netloupe.rules import Lowerings

lowers = Lowerings()


def _position(layer: Layer, graph: Builder, item: Any) -> Dim:
    """An index, or a bound of a slice."""
    item = int(item) if isinstance(item, str) and re.fullmatch("-?[0-9]{1,18}", item) else resolved(layer, item)
    if type(item) is int and abs(item) <= END:
        return item
    if isinstance(item, Slot) and item.shape == () and item.dtype != "bool" and (dims := graph.dims(item)):
        return dims[0]
    raise UnknownShapeError("it picks by an array of indices, or by a mask")


@lowers("get_item")
def get_item(layer: Layer, graph: Builder) -> Slot:
    """Python indexing. `arguments.py` has already spelled each slice as Python does, such as "1:3"."""
    x, key = operand(layer, graph), layer.raw(first_of(layer, "key", "slice_spec"))
    ranges: list[tuple[Dim, Dim, int]] = []
    masks = dict.fromkeys(("begin", "end", "ellipsis", "new_axis", "shrink"), 0)
    if isinstance(indices := resolved(layer, key), Slot) and indices.shape and indices.dtype != "bool":
        return graph.add(Gather(0), x, indices)
    for index, item in enumerate((key if isinstance(key, list) else [key])[: 2 * x.rank + 64]):
        bit, bounds = 1 << index, [*item.split(":"), "", ""] if isinstance(item, str) and ":" in item else None
        if item is None or item == "...":
            masks["new_axis" if item is None else "ellipsis"] |= bit
            ranges.append((0, 0, 1))
        elif bounds:
            masks["begin"] |= bit * (not bounds[0])
            masks["end"] |= bit * (not bounds[1])
            start, stop, step = (
                _position(layer, graph, each or usual) for each, usual in zip(bounds, "001", strict=False)
            )
            if not isinstance(step, int):
                raise UnknownShapeError("its step is computed while it runs")
            ranges.append((start, stop, step))
        else:
            masks["shrink"] |= bit
            ranges.append((_position(layer, graph, item), 0, 1))
    y = strided_slice(graph, x, ranges, **{f"{name}_mask": bits for name, bits in masks.items()})
    return graph.add(Identity(), x) if y is x else y


@lowers("strided_slice")
def strided_slice_function(layer: Layer, graph: Builder) -> Slot:
    x, starts, ends = operand(layer, graph), sizes(layer, graph, "begin"), sizes(layer, graph, "end")
    steps = layer.integers("strides") or (1,) * len(starts)
    if not len(starts) == len(ends) == len(steps):
        raise invalid("begin", "has another length than its end or its strides")
    masks = {f"{name}_mask": layer.integer(f"{name}_mask") for name in ("begin", "end", "ellipsis", "new_axis")}
    ranges = list(zip(starts, ends, steps, strict=True))
    return strided_slice(graph, x, ranges, shrink_mask=layer.integer("shrink_axis_mask"), **masks)


@lowers("slice")
def slice_function(layer: Layer, graph: Builder) -> Slot:
    starts, lengths = (
        sizes(layer, graph, first_of(layer, *names)) for names in (("start_indices", "begin"), ("shape", "size"))
    )
    spans = (
        Span(axis, start, END if length == -1 else total((start, length)), is_inside=True)
        for axis, (start, length) in enumerate(zip(starts, lengths, strict=False))
    )
    return graph.add(Slice(tuple(spans)), operand(layer, graph))


def _indices(layer: Layer, graph: Builder, index: int) -> Slot:
    indices = operand(layer, graph, index)
    return indices if indices.dtype in ("int32", "int64") else cast(graph, indices, "int32")


@lowers("gather")
def gather(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("validate_indices")
    x, axis, shared = operand(layer, graph), layer.optional_integer("axis"), layer.integer("batch_dims", 0)
    if layer.kind == "gather_nd":
        return graph.add(GatherND(shared), x, cast(graph, _indices(layer, graph, 1), "int64"))
    x = graph.add(Reshape((-1,)), x) if axis is None and layer.op.startswith("ops.") else x
    indices = _indices(layer, graph, 1)
    if layer.kind != "gather_elements":
        return graph.add(Gather(shared if axis is None else axis, shared), x, indices)
    axis = axis or 0
    others = broadcast(replace_dim(each.known_shape, axis, 1) for each in (x, indices)) or ()
    x, indices = (
        graph.add(Expand(replace_dim(others, axis, size_along(each.shape, axis))), each) for each in (x, indices)
    )
    return graph.add(GatherElements(axis), x, indices)


@lowers("one_hot")
def one_hot(layer: Layer, graph: Builder) -> Slot:
    dtype, indices = stated_dtype(layer) or "float32", _indices(layer, graph, 0)
    depth = next(iter(sizes(layer, graph, first_of(layer, "num_classes", "depth"))), None)
    off, on = (graph.scalar(layer.real(name, usual), dtype) for name, usual in (("off_value", 0.0), ("on_value", 1.0)))
    marks = graph.add(OneHot(depth, layer.integer("axis")), indices, off, on)
    return graph.add(Reduce("max", (int(indices.rank > 1),)), marks) if layer.op == "ops.MultiHot" else marks


@lowers("scatter")
def scatter_function(layer: Layer, graph: Builder) -> Slot:
    if layer.defines("shape"):
        updates = operand(layer, graph, 1)
        zeros = filled(graph, sizes(layer, graph, "shape"), 0, updates.dtype)
        return scatter(graph, zeros, operand(layer, graph), updates, reduction="add")
    x = operand(layer, graph)
    reduction = layer.choice("reduction", {None: "", "add": "add", "mul": "mul", "max": "max", "min": "min"})
    return scatter(graph, x, operand(layer, graph, 1), operand(layer, graph, 2, x.dtype), reduction=reduction)
