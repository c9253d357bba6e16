"""Operations that cut a part out, or replace one. Their bounds may be computed while the model runs."""

from __future__ import annotations

from typing import NamedTuple

from netloupe.dialects.tensorflow.operands import with_computed_sizes
from netloupe.formats.coreml.program.lower.operands import Sizes, alike, for_each_axis, operand, sizes
from netloupe.model import Details, Dim, format_shape
from netloupe.model.shape import conflicts
from netloupe.ops import (
    END,
    Builder,
    Concat,
    Gather,
    Layer,
    ShapeError,
    Slice,
    Slot,
    Span,
    Squeeze,
    Unsqueeze,
    Where,
)
from netloupe.ops.compose import positions
from netloupe.ops.compose.indexing import scatter_slices
from netloupe.ops.dims import total
from netloupe.ops.shapes import replace_dim
from netloupe.rules import Lowerings

lowers = Lowerings()


class _Cut(NamedTuple):
    """A slice along one axis. A bound that the span has as `None` is in `begin` or `end`, as a vector of one."""

    span: Span
    begin: Slot | None = None
    end: Slot | None = None
    length: Dim = None
    """The slice's length, where that is known although the bounds are not."""

    def taken(self, graph: Builder, x: Slot, axis: int) -> Slot:
        span = self.span
        if self.begin is None and self.end is None:
            return graph.add(Slice((Span(axis, span.start, span.end, span.step, span.is_inside),)), x)
        graph.explain("its bounds are computed while it runs")
        bounds = self.begin or graph.constant([span.start], "int64"), self.end or graph.constant([span.end], "int64")
        settings = graph.constant([axis], "int64"), graph.constant([span.step], "int64")
        return with_computed_sizes(graph, "Slice", replace_dim(x.known_shape, axis, self.length), x, *bounds, *settings)


def _element(graph: Builder, listed: Sizes, index: int) -> Slot:
    return graph.add(Gather(), listed.vector(graph), graph.constant([index], "int64"))


def _cuts(layer: Layer, graph: Builder, x: Slot) -> tuple[list[_Cut], tuple[int, ...]]:
    """The slices of the axes that are not taken whole, and the axes that are removed by taking a single index."""
    begins, ends = sizes(layer, "begin", x.rank), sizes(layer, "end", x.rank)
    steps, *masks = (
        for_each_axis(layer, name, x.rank) for name in ("stride", "begin_mask", "end_mask", "squeeze_mask")
    )
    cuts = []
    for axis, (size, step, from_first, to_last, is_single) in enumerate(zip(x.known_shape, steps, *masks, strict=True)):
        begin = (0 if step > 0 else -1) if from_first else begins.values[axis]
        first = _element(graph, begins, axis) if begin is None else None
        if is_single and first:
            is_last = graph.binary("equal", first, -1)
            after = graph.add(Where(), is_last, graph.constant([END], "int64"), graph.binary("add", first, 1))
            cut = _Cut(Span(axis, None, None), first, after, 1)
        elif is_single:
            cut = _Cut(Span(axis, begin, END if begin == -1 else total((begin, 1)), is_inside=True))
        elif step < 0 and isinstance(begin, int) and isinstance(size, int) and begin < -size:
            cut = _Cut(Span(axis, 0, 0))  # unlike ONNX's, a backward slice from before the first element is empty
        else:
            end = (END if step > 0 else -END) if to_last else ends.values[axis]
            cut = _Cut(Span(axis, begin, end, step), first, _element(graph, ends, axis) if end is None else None)
        if cut.span not in (Span(axis), Span(axis, 0, size or END)):
            cuts.append(cut)
    return cuts, tuple(axis for axis, is_single in enumerate(masks[2]) if is_single)


def _sliced(graph: Builder, x: Slot, cuts: list[_Cut]) -> Slot:
    if spans := tuple(cut.span for cut in cuts if not (cut.begin or cut.end)):
        x = graph.add(Slice(spans), x)
    for cut in cuts:
        if cut.begin or cut.end:
            x = cut.taken(graph, x, cut.span.axis)
    return x


@lowers("slice_by_index")
def slice_by_index(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    cuts, dropped = _cuts(layer, graph, x)
    x = _sliced(graph, x, cuts)
    return graph.add(Squeeze(dropped), x) if dropped else x


@lowers("slice_by_size")
def slice_by_size(layer: Layer, graph: Builder) -> Slot:
    """A slice by begin and size. A size of -1 takes the rest, and a negative begin counts from the end."""
    x = layer.input()
    begins, lengths, cuts = sizes(layer, "begin", x.rank), sizes(layer, "size", x.rank), []
    for axis, (size, begin, length) in enumerate(zip(x.known_shape, begins.values, lengths.values, strict=True)):
        if begin is None or length is None:
            first, count = _element(graph, begins, axis), _element(graph, lengths, axis)
            after = graph.binary("add", first, count)
            wraps = graph.binary("and", graph.binary("less", first, 0), graph.binary("greater_equal", after, 0))
            is_open = graph.binary("or", graph.binary("less", count, 0), wraps)
            after = graph.add(Where(), is_open, graph.constant([END], "int64"), after)
            cuts.append(_Cut(Span(axis, None, None), first, after, None if length == -1 else length))
        elif begin != 0 or length not in (-1, size):
            begin = total((size, begin)) if isinstance(begin, int) and begin < 0 else begin
            cuts.append(_Cut(Span(axis, begin, END if length == -1 else total((begin, length)), is_inside=True)))
    return _sliced(graph, x, cuts)


def _replaced(graph: Builder, x: Slot, cut: _Cut, update: Slot) -> Slot:
    axis, size = cut.span.axis, x.known_shape[cut.span.axis]
    taken = cut.span.indices(size)
    if taken is None or taken.step != 1 or not taken:
        return scatter_slices(graph, x, cut.taken(graph, positions(graph, size), 0), update, axis)
    before = [graph.add(Slice((Span(axis, 0, taken.start),)), x)] if taken.start else []
    after = [graph.add(Slice((Span(axis, taken.stop),)), x)] if taken.stop != size else []
    return graph.add(Concat(axis), *before, update, *after) if before or after else update


@lowers("slice_update")
def slice_update(layer: Layer, graph: Builder) -> Slot:
    """Replace a slice: cut it out axis by axis, and put the update back in the reverse order."""
    x, update = alike(graph, layer.input(), operand(layer, "update"))
    cuts, dropped = _cuts(layer, graph, x)
    update = graph.add(Unsqueeze(dropped), update) if dropped else update
    needed = x.known_shape
    for cut in cuts:
        needed = replace_dim(needed, cut.span.axis, cut.length or cut.span.length(needed[cut.span.axis]))
    if conflicts(update.shape, needed):
        details: Details = {"shape": update.shape, "other_shape": needed}
        raise ShapeError(
            f"can't put {format_shape(update.shape)} in the place of {format_shape(needed)}", details=details
        )
    parts = [x]
    for cut in cuts[:-1]:
        parts.append(cut.taken(graph, parts[-1], cut.span.axis))
    for part, cut in reversed(list(zip(parts, cuts, strict=False))):
        update = _replaced(graph, part, cut, update)
    return update
