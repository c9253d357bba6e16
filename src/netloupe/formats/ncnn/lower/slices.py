"""Layers that slice a blob, or write into a part of it."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe import ops
from netloupe.formats.ncnn.blobs import axes_of, size_of
from netloupe.formats.ncnn.lower.expressions import listed_sizes
from netloupe.formats.ncnn.lower.operands import float_input, ignore_other_forms, keeps_shape
from netloupe.formats.ncnn.settings import UNSET
from netloupe.model import Details, Dim, format_shape
from netloupe.ops import END, Builder, Layer, ShapeError, Slot, Span, UnknownShapeError
from netloupe.ops.compose import filled, split_at
from netloupe.ops.dims import difference, is_at_most, product, quotient, total
from netloupe.ops.op import resized
from netloupe.ops.shapes import axis_index, size_along, unknown_like
from netloupe.rules import Lowerings

lowers = Lowerings()

_OUTSIDE = "it reaches outside its input, which the runtime does not check"


@lowers("slice")
def split(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, axis, count = layer.input(), layer.integer("axis"), layer.output_count
    cuts, sizes = layer.integers("indices"), layer.integers("slices")
    if (len(cuts) + 1 if cuts else len(sizes)) < count:
        details: Details = {"value": count, "unit": "outputs"}
        raise ShapeError(f"has {count} outputs, but sizes for fewer", "port-count", details=details)
    left = size_along(x.shape, axis)
    if cuts:
        return split_at(graph, x, axis, [total((cut, left)) if cut < 0 else cut for cut in cuts[: count - 1]])
    parts: list[Dim] = []
    for index, size in enumerate(sizes[:count]):
        parts.append(quotient(left, count - index) if size == UNSET else size)
        left = difference(left, parts[-1])
    if isinstance(left, int) and left < 0:
        details = {"value": tuple(sizes[:8]), "axis": axis % x.rank, "shape": x.shape}
        message = f"can't cut parts of {list(sizes[:8])} from axis {axis % x.rank} of {format_shape(x.shape)}"
        raise ShapeError(message, details=details)
    is_inner = x.shape is not None and axis % x.rank > 1
    if isinstance(left, int) and left and is_inner:
        graph.inexact("its parts leave a rest of each row, and then the runtime reads from the wrong places")
    if left and (isinstance(left, int) or not (is_inner or sizes[count - 1 : count] == (UNSET,))):
        parts.append(left)
    return graph.add_all(ops.Split(axis, tuple(parts)), x)[:count]


@lowers("glu")
def glu(layer: Layer, graph: Builder) -> Slot:
    x, axis = float_input(layer, graph), layer.integer("axis")
    size = size_along(x.shape, axis)
    half = quotient(size, 2)
    if isinstance(size, int) and size % 2:
        graph.inexact("the axis that it halves has an odd size")
    rest = difference(size, product((half, 2)))
    values, gates, *_ = graph.add_all(ops.Split(axis, (half, half, rest) if rest else (half, half)), x)
    return graph.add(ops.Binary("mul", broadcasts=False), values, graph.add(ops.Activation("sigmoid"), gates))


@lowers("crop")
def crop(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    if x.shape is None:
        return graph.unknown(x)
    ignore_other_forms(layer)
    if layer.text("starts_expr", "") and layer.text("ends_expr", ""):
        y = _to_ranges(graph, x, *(listed_sizes(layer, f"{name}_expr") for name in ("starts", "ends", "axes")))
    elif layer.integers("starts") and layer.integers("ends"):
        y = _to_ranges(graph, x, *map(layer.integers, ("starts", "ends", "axes")))
    elif layer.input_count > 1:
        return _to_reference(layer, graph, x)
    else:
        y = _by_offsets(layer, graph, x)
    if 0 in y.known_shape:
        raise ShapeError(f"crops all of {format_shape(x.shape)} away", details={"shape": x.shape})
    return y


def _sliced(graph: Builder, x: Slot, spans: Sequence[Span]) -> Slot:
    """Slice `x`, leaving out the spans that cover a whole axis."""
    cutting = (
        span
        for span in spans
        if span.start != 0 or not (span.end == END or is_at_most(x.known_shape[span.axis], span.end))
    )
    return graph.add(ops.Slice(tuple(cutting)), x)


def _to_ranges(graph: Builder, x: Slot, starts: Sequence[Dim], ends: Sequence[Dim], axes: Sequence[Dim]) -> Slot:
    if min(len(starts), len(ends)) < (len(axes) or x.rank):
        graph.inexact("it has fewer starts or ends than axes")
    spans = {}
    for axis, start, end in zip(axes or range(x.rank), starts, ends, strict=False):
        if not isinstance(axis, int):
            return graph.unknown(x, unknown_like(x.shape))
        axis = axis_index(axis, x.rank)
        size = x.known_shape[axis]
        if isinstance(start, int) and start != UNSET and isinstance(size, int) and start < -size:
            graph.inexact(_OUTSIDE)
        spans[axis] = Span(axis, 0 if start == UNSET else start, END if end in (0, UNSET, 2**31 - 1) else end)
    return _sliced(graph, x, list(spans.values()))


def _by_offsets(layer: Layer, graph: Builder, x: Slot) -> Slot:
    """Crop an offset from both ends of each axis, and then cut the axis to the stated size."""
    spans, limits = [], []
    for axis, (name, size) in enumerate(zip(axes_of(x.known_shape), x.known_shape, strict=True)):
        before, after, most = map(layer.integer, (f"{name}offset", f"{name}offset2", f"out{name}"))
        if min(before, after) < 0:
            graph.inexact(_OUTSIDE)
            x = graph.add(
                ops.Pad(tuple((max(-before, 0), max(-after, 0)) if i == axis else (0, 0) for i in range(x.rank))), x
            )
            before, after, size = max(before, 0), max(after, 0), x.known_shape[axis]
        end = -after or END
        if most != UNSET and (isinstance(size, int) or not after):
            end = before + max(most, 0)
            end = min(end, max(size - after, 0)) if isinstance(size, int) else end
        elif most != UNSET:
            limits.append(Span(axis, 0, max(most, 0)))
        spans.append(Span(axis, before, end))
    y = _sliced(graph, x, spans)
    return _sliced(graph, y, limits) if limits else y


def _to_reference(layer: Layer, graph: Builder, x: Slot) -> Slot:
    if layer.integer("woffset") == UNSET:
        raise UnknownShapeError("the values of its second input decide the size")
    shape, reference = x.known_shape, layer.input(1).shape
    keeps_channels = reference is not None and len(reference) != len(shape)
    spans, sizes, is_inside = [], [], True
    for axis, (name, size) in enumerate(zip(axes_of(shape), shape, strict=True)):
        wanted = size if name == "c" and keeps_channels else size_of(reference, name)
        start = layer.integer(f"{name}offset", 0)
        if isinstance(wanted, int) and isinstance(size, int):
            is_inside = is_inside and start + wanted <= size
            if wanted > size:
                details: Details = {"shape": shape, "other_shape": reference}
                graph.report(
                    ShapeError(
                        f"can't crop {format_shape(shape)} to the larger {format_shape(reference)}", details=details
                    )
                )
        is_inside = is_inside and start >= 0
        sizes.append(wanted)
        spans.append(Span(axis, start, total((start, wanted)), is_inside=True))
    return _sliced(graph, x, spans) if is_inside else graph.opaque(_OUTSIDE, [x], resized(x.fact, tuple(sizes)))[0]


@lowers("copy_to")
@keeps_shape
def copy_to(layer: Layer, graph: Builder) -> Slot:
    x, part = layer.input(), layer.input(1)
    ignore_other_forms(layer)
    if part.rank != x.rank or part.dtype != x.dtype:
        raise UnknownShapeError("its inputs differ in their rank or type")
    if part.shape == x.shape and None not in x.known_shape:
        return graph.add(ops.Identity(), part)
    starts: list[Dim] = [layer.integer(f"{name}offset") for name in axes_of(x.known_shape)]
    if listed := layer.integers("starts"):
        starts = [0] * x.rank
        for axis, start in zip(layer.integers("axes") or range(x.rank), listed, strict=False):
            starts[axis_index(axis, x.rank)] = (
                0 if start == UNSET else total((start, size_along(x.shape, axis) if start < 0 else 0))
            )
    sizes = zip(starts, x.known_shape, part.known_shape, strict=True)
    amounts = tuple((start, difference(whole, total((start, size)))) for start, whole, size in sizes)
    if any(amount is None or (isinstance(amount, int) and amount < 0) for pair in amounts for amount in pair):
        raise UnknownShapeError("its second input is not known to fit into its first")
    ones = filled(graph, part.known_shape, 1, "float32")
    is_covered = graph.binary("greater", graph.add(ops.Pad(amounts), ones), 0)
    return graph.add(ops.Where(), is_covered, graph.add(ops.Pad(amounts), part), x)
