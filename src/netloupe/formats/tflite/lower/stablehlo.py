"""The StableHLO operators that have no TFLite equivalent. Their settings are options rather than inputs."""

from __future__ import annotations

import string
from collections.abc import Sequence

from netloupe.formats.tflite.lower.padding import spread
from netloupe.model import Details, Fact, Shape
from netloupe.ops import (
    Builder,
    Conv,
    Einsum,
    Expand,
    Flatten,
    Gather,
    Layer,
    Reshape,
    ShapeError,
    Slot,
    Squeeze,
    Transpose,
    UnknownShapeError,
    Unsqueeze,
    Window,
)
from netloupe.ops.compose import align, cast, filled, flip, positions, select
from netloupe.ops.dims import difference, product, quotient
from netloupe.ops.shapes import axis_index, axis_indices, image_layout, replace_dim
from netloupe.rules import Lowerings

lowers = Lowerings()


def for_each_axis(layer: Layer, name: str, count: int, default: int = 1) -> tuple[int, ...]:
    numbers = layer.integers(name) or (default,) * count
    if len(numbers) != count:
        details: Details = {"attribute": name, "value": len(numbers), "expected": count, "unit": "values"}
        message = f"its {name} has {len(numbers)} numbers, but needs {count}"
        raise ShapeError(message, "invalid-attribute", details=details)
    return numbers


def _permuted(graph: Builder, x: Slot, order: Sequence[int]) -> Slot:
    return x if list(order) == list(range(x.rank)) else graph.add(Transpose(tuple(order)), x)


def _placed(graph: Builder, x: Slot, places: Sequence[int]) -> Slot:
    """Transpose so that axis i becomes axis `places[i]`."""
    if sorted(places) != list(range(x.rank)):
        details: Details = {"value": places[:8], "expected": x.rank}
        message = f"its axes {list(places[:8])} do not fit a result with {x.rank}"
        raise ShapeError(message, "invalid-attribute", details=details)
    return _permuted(graph, x, [places.index(axis) for axis in range(x.rank)])


def _stated_shape(layer: Layer) -> Shape:
    """The output shape that the file states, for operators that have no other setting for it."""
    shape = layer.stored_output().shape
    if shape is None or None in shape:
        raise UnknownShapeError("only the file could state its shape")
    return shape


@lowers("hlo_convolution")
def convolution(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("precision_config")

    def axes(side: str, first: str, last: str) -> list[int]:
        ends = [layer.integer(f"{side}_{end}_dimension") for end in (first, last)]
        return [ends[0], *layer.integers(f"{side}_spatial_dimensions"), ends[1]]

    x = _permuted(graph, layer.input(0), axes("input", "batch", "feature"))
    kernel = _permuted(graph, layer.input(1), axes("kernel", "output_feature", "input_feature"))
    count, sizes = x.rank - 2, [size for size in kernel.known_shape[1:-1] if isinstance(size, int)]
    if len(sizes) != count:
        raise UnknownShapeError("the size of its kernel is not known")
    strides, dilations, gaps = (
        for_each_axis(layer, name, count) for name in ("window_strides", "rhs_dilation", "lhs_dilation")
    )
    padding = for_each_axis(layer, "padding", 2 * count, 0)
    windows = tuple(map(Window, sizes, strides, dilations, padding[::2], padding[1::2]))
    if turned := [axis for axis, is_on in enumerate(for_each_axis(layer, "window_reversal", count, 0), 1) if is_on]:
        kernel = flip(graph, kernel, turned)
    if (batches := layer.integer("batch_group_count") or 1) != 1:
        x = graph.opaque(
            "it convolves groups of samples separately",
            [x],
            Fact(replace_dim(x.known_shape, 0, quotient(x.known_shape[0], batches)), x.dtype),
        )[0]
    layout = image_layout(count, channels_last=True)
    op = Conv(windows, layer.integer("feature_group_count") or 1, layout, f"o{layout[1:-1]}i")
    result = graph.add(op, spread(graph, x, (1, *gaps, 1), None), kernel)
    if max(gaps, default=1) > 1:  # a transposed convolution: the zeros in the gaps cost nothing
        graph.macs = product((*x.known_shape[:-1], *kernel.known_shape))
    return _placed(graph, result, axes("output", "batch", "feature"))


@lowers("hlo_dot")
def dot(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("precision_config")
    a, b = layer.input(0), layer.input(1)
    if a.rank + b.rank > len(string.ascii_letters):
        raise UnknownShapeError("its inputs have too many axes")
    left, right = list(string.ascii_letters[: a.rank]), list(string.ascii_letters[a.rank : a.rank + b.rank])
    shared: dict[str, list[str]] = {"batching": [], "contracting": []}
    for role, letters in shared.items():
        own = layer.integers(f"lhs_{role}_dimensions")
        for first, second in zip(own, for_each_axis(layer, f"rhs_{role}_dimensions", len(own)), strict=True):
            right[axis_index(second, b.rank)] = letter = left[axis_index(first, a.rank)]
            letters.append(letter)
    free = [letter for letter in (*left, *right) if not any(letter in letters for letters in shared.values())]
    return graph.add(Einsum(f"{''.join(left)},{''.join(right)}->{''.join((*shared['batching'], *free))}"), a, b)


@lowers("hlo_transpose")
def transpose(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Transpose(layer.integers("permutation")), layer.input())


@lowers("hlo_reshape")
def reshape_(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Reshape(_stated_shape(layer)), layer.input())


@lowers("hlo_broadcast")
def broadcast_in_dim(layer: Layer, graph: Builder) -> Slot:
    x, shape = layer.input(), _stated_shape(layer)
    places = for_each_axis(layer, "broadcast_dimensions", x.rank)
    x = _permuted(graph, x, sorted(range(x.rank), key=places.__getitem__))
    kept = axis_indices(places, len(shape))
    return graph.add(Expand(shape), graph.add(Unsqueeze(tuple(a for a in range(len(shape)) if a not in kept)), x))


@lowers("hlo_iota")
def iota(layer: Layer, graph: Builder) -> Slot:
    shape = _stated_shape(layer)
    axis = axis_index(layer.integer("iota_dimension"), len(shape))
    counter = positions(graph, shape[axis], layer.stored_output().dtype)
    return graph.add(Expand(shape), align(graph, counter, len(shape), axis))


@lowers("hlo_gather")
def gather(layer: Layer, graph: Builder) -> Slot:
    """StableHLO's gather: one block for each start vector, read from the flattened input element by element."""
    layer.ignore("indices_are_sorted")
    x, starts, sizes = layer.input(0), cast(graph, layer.input(1), "int64"), layer.integers("slice_sizes")
    vector_axis, started = layer.integer("index_vector_dim"), layer.integers("start_index_map")
    starts = graph.add(Unsqueeze((-1,)), starts) if vector_axis == starts.rank else starts
    batch = [dim for axis, dim in enumerate(starts.known_shape) if axis != axis_index(vector_axis, starts.rank)]
    x = x if x.shape is not None else graph.unknown(x, (None,) * len(sizes))
    if len(sizes) != x.rank or min(sizes, default=-1) < 0:
        details: Details = {"value": sizes[:8], "expected": x.rank}
        message = f"its slice sizes {list(sizes[:8])} do not fit an input with {x.rank} axes"
        raise ShapeError(message, "invalid-attribute", details=details)
    flat = filled(graph, tuple(batch), 0, "int64")
    for axis, (dim, size) in enumerate(zip(x.known_shape, sizes, strict=True)):
        flat = graph.binary("mul", flat, graph.scalar(dim, "int64"))
        if axis in started:
            start = graph.binary("max", select(graph, starts, vector_axis, started.index(axis)), 0)
            start = graph.binary("min", start, graph.scalar(difference(dim, size), "int64"))
            flat = graph.binary("add", flat, align(graph, start, flat.rank, 0) if batch else start)
        flat = graph.binary("add", graph.add(Unsqueeze((-1,)), flat), positions(graph, size))
    blocks = graph.add(Gather(), graph.add(Flatten(), x), flat)
    if collapsed := axis_indices(layer.integers("collapsed_slice_dims"), x.rank):
        blocks = graph.add(Squeeze(tuple(len(batch) + axis for axis in collapsed)), blocks)
    within = axis_indices(layer.integers("offset_dims"), blocks.rank)
    return _placed(graph, blocks, [*(axis for axis in range(blocks.rank) if axis not in within), *within])
