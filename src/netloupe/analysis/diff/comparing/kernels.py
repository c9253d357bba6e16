"""Comparing convolutions, poolings and dense layers, with the pads and the affine vertices that belong to them."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe import ops
from netloupe.analysis.diff.comparing.axes import OperandAxes, shapes_of
from netloupe.analysis.diff.comparing.edges import EdgeChecker
from netloupe.analysis.diff.comparing.folding import Folder
from netloupe.analysis.diff.comparing.groups import Group, Layout
from netloupe.analysis.diff.comparing.linear import (
    Columns,
)
from netloupe.analysis.diff.comparing.runs import RunFinder
from netloupe.analysis.diff.comparing.settings import function_name, setting_change
from netloupe.analysis.diff.comparing.tracing import SAME
from netloupe.analysis.diff.comparing.windows import Sliding, Windows, window_changes
from netloupe.analysis.diff.elements.alignment import IDENTITY, Part, aligned, by_axes
from netloupe.analysis.diff.graph.padding import absorb_crop, absorbs
from netloupe.analysis.diff.graph.vertices import Edge, Vertex
from netloupe.analysis.diff.result import Change, IncomparableError
from netloupe.model import Shape
from netloupe.ops.shapes import spatial_indices

_SLIDING = (ops.Conv, ops.ConvTranspose, ops.Pool)


def have_kernels(left: Vertex, right: Vertex) -> bool:
    """Whether two vertices are convolutions, poolings or dense layers that `KernelComparer` can compare."""
    a, b = left.op, right.op
    is_pair = (type(a) is type(b) and isinstance(a, _SLIDING)) or "dense" in (left.family, right.family)
    return is_pair and type(left.operands[0]) is type(right.operands[0]) is Edge


class KernelComparer:
    def __init__(self, edges: EdgeChecker, runs: RunFinder, sizes_are_free: bool) -> None:
        self._edges, self._runs, self._sizes_are_free = edges, runs, sizes_are_free
        self._folder = Folder(edges, runs)

    def compare(self, left: Vertex, right: Vertex) -> Group:
        group = Group(left=[left], right=[right])
        if left.family == "deconvolution":
            absorb_crop(left, right)
            absorb_crop(right, left)
        unread = self._folder.fold_earlier(left, right) if left.family == right.family == "dense" else ([], [])
        pads = self._pads_to_absorb(left, right)
        ours, theirs = ((pad or vertex).edges[0] for pad, vertex in zip(pads, (left, right), strict=True))
        link = self._edges.link(ours, theirs)
        layout, columns = link.layout, None
        try:
            if left.op == right.op and layout.alignment == IDENTITY and pads == (None, None):
                group.layouts = [SAME if left.family != "dense" else layout]
            elif "dense" in (left.family, right.family):
                columns = self._compare_products(group, left, right, layout)
            else:
                self._compare_windows(group, (left, right), pads, layout)
        except IncomparableError as reason:
            group.unchecked.setdefault("settings", str(reason))
        if left.family != "pool":
            ours, theirs = self._folder.compare_weights(group, (ours, theirs), layout, columns)
        for side, pad in zip((group.left, group.right), pads, strict=True):
            side[:0] = [pad] if pad and pad not in self._edges.anchors else []
        group.left[:0], group.right[:0] = unread
        if link.left is not None:
            self._runs.match_between(ours, theirs)
        self._edges.check(group, ours, theirs)
        self._edges.settle(group, left, right)
        return group

    def _pads_to_absorb(self, left: Vertex, right: Vertex) -> tuple[Vertex | None, Vertex | None]:
        """The unpaired pad before each vertex. A pad that is paired elsewhere counts too, if the inputs then agree."""
        both = self._pad_before(left), self._pad_before(right)
        ours, theirs = (None if pad in self._edges.anchors else pad for pad in both)
        for pads in [(ours, theirs), both] if both != (ours, theirs) else ():
            edges = [(pad or vertex).edges[0] for pad, vertex in zip(pads, (left, right), strict=True)]
            if self._edges.link(*edges).state not in ("rewired", "interrupted"):
                return pads
        return ours, theirs

    def _pad_before(self, vertex: Vertex) -> Vertex | None:
        edge = vertex.edges[0]
        pad = edge.source
        if pad.family != "pad" or (pad.partner and pad not in self._edges.anchors) or edge.moves or not pad.edges:
            return None
        return pad if absorbs(vertex.op, pad.op) and edge.roundings in ((), pad.edges[0].roundings[-1:]) else None

    def _compare_windows(
        self, group: Group, pair: Sequence[Vertex], pads: Sequence[Vertex | None], layout: Layout
    ) -> None:
        sides = []
        for vertex, pad in zip(pair, pads, strict=True):
            assert isinstance(vertex.op, _SLIDING)
            edge = (pad or vertex).edges[0]
            is_positive = isinstance(edge.source.op, ops.Clip) and edge.source.op.low >= 0
            padding = pad.op if pad and isinstance(pad.op, ops.Pad) else None
            sides.append(Windows(vertex.op, padding, edge.fact.shape or (None,) * len(vertex.op.layout), is_positive))
        ours, theirs = sides
        axes = [*_batch_and_channels(ours.op, theirs.op)]
        axes += zip(*([axis.position for axis in a.axes_beside(b)] for a, b in (sides, sides[::-1])), strict=False)
        group.layouts = [Layout(by_axes(axes, shapes_of(pair[0].outputs[0], pair[1].outputs[0])))]
        if isinstance(ours.op, ops.Pool) and isinstance(theirs.op, ops.Pool):
            group.changes += setting_change(
                "function", function_name(ours.op.function), function_name(theirs.op.function)
            )
        else:
            group.changes += setting_change("groups", getattr(ours.op, "groups", 1), getattr(theirs.op, "groups", 1))
        if layout.alignment is not None and layout.alignment != by_axes(axes, (ours.shape, theirs.shape)):
            is_identity = layout.alignment == IDENTITY and ours.op.layout == theirs.op.layout
            if not is_identity and len(axes) - len(ours.axes_beside(theirs)) in (1, 2):
                self._edges.misaligned(group, layout)
        for change in window_changes(ours, theirs, self._sizes_are_free):
            if not (change.name == "divisor" and group.changes):
                group.changes.append(change)

    def _compare_products(self, group: Group, left: Vertex, right: Vertex, layout: Layout) -> Columns | None:
        """Compares the axes of a dense layer and its partner. Returns how to reorder the right's kernel, if needed."""
        results = shapes_of(left.outputs[0], right.outputs[0])
        channels = [getattr(v.op, "layout", "").find("c") % len(s) for v, s in zip((left, right), results, strict=True)]
        group.layouts = [Layout(by_axes([(channels[0], channels[1])], results))]
        summed = _summed_axes(left), _summed_axes(right)
        if summed[0] is None or summed[1] is None:
            group.changes.append(Change("op", "operator", left.family, right.family))
            return None
        axes = OperandAxes(layout.alignment, left.edges[0].fact, right.edges[0].fact)
        ours, theirs = axes.parts_of(0, summed[0]), axes.parts_of(1, summed[1])
        if set(ours) != set(theirs):
            self._edges.misaligned(group, layout)
            return None
        rest = axes.without(summed[0], summed[1], (True, True))
        rest[0][channels[0]] = rest[1][channels[1]] = (Part("outputs"),)
        alignment = aligned(rest[0], rest[1], results)
        group.layouts = [Layout(alignment, () if alignment is None or alignment.keeps_order else layout.suspects)]
        return None if ours == theirs else Columns([part.size for part in theirs], [theirs.index(p) for p in ours])


def _batch_and_channels(left: Sliding, right: Sliding) -> list[tuple[int, int]]:
    return [(left.layout.index(a), right.layout.index(a)) for a in "nc" if a in left.layout and a in right.layout]


def _summed_axes(vertex: Vertex) -> list[int] | None:
    """The input axes that a dense layer, or an equivalent convolution, sums over, in its kernel's order."""
    op = vertex.op
    if not isinstance(op, ops.Conv):
        return [-1] if isinstance(op, ops.Dense) else None
    shape: Shape = vertex.edges[0].fact.shape or (None,) * len(op.layout)
    channels, spatial = op.layout.index("c"), spatial_indices(op.layout)
    windows = [(w.with_explicit_padding(shape[axis]), shape[axis]) for w, axis in zip(op.windows, spatial, strict=True)]
    if op.groups != 1 or any(w.pad_before or w.pad_after or w.reach != w.kernel for w, _ in windows):
        return None
    if not all(w.kernel == size or w.kernel == w.stride == 1 for w, size in windows):
        return None
    return [channels, *(axis for axis, (w, size) in zip(spatial, windows, strict=True) if w.kernel == size)]
