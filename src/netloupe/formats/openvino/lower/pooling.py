"""Pooling."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from netloupe.dialects.tensorflow.operands import sizes_at
from netloupe.formats.openvino.lower.settings import stated_dtype, windows
from netloupe.model import Dim
from netloupe.ops import (
    AdaptivePool,
    ArgReduce,
    Builder,
    Flatten,
    Layer,
    OnnxOp,
    Pool,
    ShapeError,
    Slot,
    Unsqueeze,
    Where,
    Window,
)
from netloupe.ops.compose import align, cast, onnx_window_attributes, positions
from netloupe.ops.dims import product
from netloupe.ops.errors import COMPUTED_SIZES
from netloupe.ops.op import like
from netloupe.ops.shapes import axis_index, image_layout, with_rank
from netloupe.ops.windows import Rounding
from netloupe.rules import Lowerings

lowers = Lowerings()

_ROUNDINGS: Mapping[str, Rounding] = {"floor": "floor", "ceil": "ceil", "ceil_torch": "ceil_inside"}


def _windows(layer: Layer) -> tuple[Window, ...]:
    kernel, rounding = layer.integers("kernel"), layer.choice("rounding_type", _ROUNDINGS)
    if not kernel:
        raise ShapeError("needs the attribute kernel", "invalid-attribute", details={"attribute": "kernel"})
    sizes, rounded = with_rank(layer.input().shape, len(kernel) + 2)[2:], []
    for window, size in zip(windows(layer, kernel), sizes, strict=True):
        if rounding == "ceil" and window.reach < window.stride:  # even "same" then gets a window beyond the end
            window = window.with_explicit_padding(size)
        rounded.append(window if window.same else replace(window, rounding=rounding))
    return tuple(rounded)


def _rounding_down(window: Window, size: Dim) -> Window | None:
    """An equivalent window that rounds down and has explicit padding; `None` if there is no such window."""
    window = window.with_explicit_padding(size)
    if window.rounding == "floor" or not isinstance(size, int):
        return window if window.rounding == "floor" and not window.same else None
    count = window.output_size(size)
    after = ((count if isinstance(count, int) else 0) - 1) * window.stride + window.reach - size - window.pad_before
    return replace(window, pad_after=max(after, 0), rounding="floor") if after < window.kernel else None


def _is_read(layer: Layer, index: int) -> bool:
    value = layer.node.outputs[index]
    return bool(value.consumers) or (value.graph is not None and value in value.graph.outputs)


def _indices(layer: Layer, graph: Builder, x: Slot, pooled: Slot, each: Sequence[Window]) -> Slot:
    """The index of each maximum, counted through the axes from `axis` on."""
    shape = with_rank(x.shape, pooled.rank)
    plain = list(map(_rounding_down, each, shape[2:]))
    if None in plain and _is_read(layer, 1):
        graph.inexact("ONNX can't express the indices of these windows")
    attributes = onnx_window_attributes([own or window for own, window in zip(plain, each, strict=True)])
    indices = graph.add_all(OnnxOp("MaxPool", (like(pooled.fact), like(pooled.fact, "int64")), attributes), x)[1]
    if axis := axis_index(layer.integer("axis"), len(shape)):
        indices = graph.binary("mod", indices, graph.scalar(product(shape[axis:]), "int64"))
    return cast(graph, indices, stated_dtype(layer, "index_element_type"))


@lowers("max_pool")
def max_pool(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, each = layer.input(), _windows(layer)
    layer.ignore("axis", "index_element_type", "exclude-pad")
    pooled = graph.add(Pool("max", each, image_layout(len(each))), x)
    return [pooled, _indices(layer, graph, x, pooled, each)] if layer.output_count > 1 else [pooled]


@lowers("average_pool")
def average_pool(layer: Layer, graph: Builder) -> Slot:
    """Average pooling. If padding counts towards the average, so does a last window's overhang, as on the CPU."""
    each = _windows(layer)
    excludes = layer.flag("exclude-pad" if layer.states("exclude-pad") else "exclude_pad")
    op = Pool("average", each, image_layout(len(each)), "input" if excludes else "padded")
    is_padded = any(window.pad_before or window.pad_after for window in each)
    overhangs = not excludes and is_padded and any(window.rounding != "floor" for window in each)
    return graph.add(replace(op, divisor="kernel") if overhangs else op, layer.input())


@lowers("adaptive_pool")
def adaptive_pool(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, sizes, is_max = layer.input(0), sizes_at(layer, 1), layer.kind == "max_pool"
    if None in sizes:
        graph.inexact(COMPUTED_SIZES)
    pooled = graph.add(AdaptivePool("max" if is_max else "average", sizes, image_layout(len(sizes))), x)
    layer.ignore("index_element_type")
    if layer.output_count < 2:
        return [pooled]
    return [pooled, cast(graph, _adaptive_indices(graph, x, pooled), stated_dtype(layer, "index_element_type"))]


def _adaptive_indices(graph: Builder, x: Slot, pooled: Slot) -> Slot:
    """The index within its channel of the first maximum in each adaptive window."""
    sizes, inside = with_rank(x.shape, pooled.rank)[2:], graph.scalar(True, "bool")
    count = len(sizes)
    for axis, (size, parts) in enumerate(zip(sizes, pooled.known_shape[2:], strict=True)):
        length, divisor = graph.scalar(size, "int64"), graph.scalar(parts, "int64")
        part, place = (
            align(graph, positions(graph, n), 2 * count, at) for n, at in ((parts, axis), (size, count + axis))
        )
        # Part i covers the places p with i × size < (p + 1) × parts and p × parts < (i + 1) × size.
        start, scaled = graph.binary("mul", part, length), graph.binary("mul", place, divisor)
        after = graph.binary("less", start, graph.binary("add", scaled, divisor))
        before = graph.binary("less", scaled, graph.binary("add", start, length))
        inside = graph.binary("and", inside, graph.binary("and", after, before))
    spread = graph.add(Unsqueeze(tuple(range(2, 2 + count))), x)
    seen = graph.add(Where(), inside, spread, graph.scalar(-math.inf, x.dtype))
    return graph.add(ArgReduce("max", -1), graph.add(Flatten(2 + count, -1), seen))
