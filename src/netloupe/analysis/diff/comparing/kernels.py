"""Comparing convolutions, poolings and dense layers, with the pads and the affine vertices that belong to them."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from netloupe import ops
from netloupe.analysis.diff.comparing.affine import Affine, affine_of_run, compare_affine
from netloupe.analysis.diff.comparing.axes import OperandAxes, shapes_of
from netloupe.analysis.diff.comparing.edges import EdgeChecker, wiring_change
from netloupe.analysis.diff.comparing.groups import GUESSED, UNKNOWN_AXES, Findings, Group, Layout
from netloupe.analysis.diff.comparing.linear import (
    Columns,
    Folded,
    compare_linear,
    has_bias,
    has_swapped_height_and_width,
    stored_type,
)
from netloupe.analysis.diff.comparing.runs import Run, RunFinder
from netloupe.analysis.diff.comparing.settings import function_name, setting_change
from netloupe.analysis.diff.comparing.tracing import LOST, SAME
from netloupe.analysis.diff.comparing.weights import compare_constants
from netloupe.analysis.diff.comparing.windows import Sliding, Windows, absorbs, window_changes
from netloupe.analysis.diff.elements.alignment import IDENTITY, Part, aligned, by_axes
from netloupe.analysis.diff.elements.moves import RESHAPES
from netloupe.analysis.diff.graph.padding import absorb_crop
from netloupe.analysis.diff.graph.vertices import Edge, Vertex
from netloupe.analysis.diff.numbers.constants import number
from netloupe.analysis.diff.result import Change, IncomparableError
from netloupe.model import Shape
from netloupe.ops.shapes import spatial_indices

_SLIDING = (ops.Conv, ops.ConvTranspose, ops.Pool)


def have_kernels(left: Vertex, right: Vertex) -> bool:
    """Whether `KernelComparer` takes them."""
    a, b = left.op, right.op
    is_pair = (type(a) is type(b) and isinstance(a, _SLIDING)) or "dense" in (left.family, right.family)
    return is_pair and type(left.operands[0]) is type(right.operands[0]) is Edge


class KernelComparer:
    def __init__(self, edges: EdgeChecker, runs: RunFinder, sizes_are_free: bool) -> None:
        self._edges, self._runs, self._sizes_are_free = edges, runs, sizes_are_free

    def compare(self, left: Vertex, right: Vertex) -> Group:
        group = Group(left=[left], right=[right])
        if left.family == "deconvolution":
            absorb_crop(left, right)
            absorb_crop(right, left)
        pads = self._pad_before(left), self._pad_before(right)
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
            ours, theirs = self._compare_weights(group, (ours, theirs), layout, columns)
        for side, pad in zip((group.left, group.right), pads, strict=True):
            side[:0] = [pad] if pad else []
        if link.left is not None:
            self._runs.match_between(ours, theirs)
        self._edges.check(group, ours, theirs)
        self._edges.settle(group, left, right)
        return group

    def _pad_before(self, vertex: Vertex) -> Vertex | None:
        edge = vertex.edges[0]
        pad = edge.source
        if pad.family != "pad" or pad.partner or pad in self._edges.anchors or edge.moves or not pad.edges:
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
        axes += zip(*([axis.index for axis in a.axes_beside(b)] for a, b in (sides, sides[::-1])), strict=False)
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
                self._misaligned(group, layout)
        for change in window_changes(ours, theirs, self._sizes_are_free):
            if not (change.name == "divisor" and group.changes):
                group.changes.append(change)

    def _misaligned(self, group: Group, layout: Layout) -> None:
        if not self._edges.blame(group, layout.suspects):
            group.changes.append(Change("wiring", "input", "", "", "its axes are in another order"))

    def _compare_products(self, group: Group, left: Vertex, right: Vertex, layout: Layout) -> Columns | None:
        """At least one is a dense layer."""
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
            self._misaligned(group, layout)
            return None
        rest = axes.without(summed[0], summed[1], (True, True))
        rest[0][channels[0]] = rest[1][channels[1]] = (Part("outputs"),)
        alignment = aligned(rest[0], rest[1], results)
        group.layouts = [Layout(alignment, () if alignment is None or alignment.keeps_order else layout.suspects)]
        return None if ours == theirs else Columns([part.size for part in theirs], [theirs.index(p) for p in ours])

    def _compare_weights(
        self, group: Group, edges: tuple[Edge, Edge], layout: Layout, columns: Columns | None
    ) -> tuple[Edge, Edge]:
        """Returns the edges that the group reads, which lie further back if it has folded what comes before."""
        (left,), (right,) = group.left, group.right
        if left.kernel is None or right.kernel is None or len(left.edges) + len(right.edges) > 2:
            self._compare_computed_weights(group, left, right)
            return edges
        plain = [Folded(left), Folded(right)]
        if gain := self._runs.gains.get(left):
            plain[0] = Folded(left, before=Affine(number(gain, "float32")))
        sides, found = self._best_folding(group, plain, columns)
        earlier = (
            [list(itertools.takewhile(_is_affine, self._runs.before(e)[::-1]))[::-1] for e in edges]
            if found.changes
            else []
        )
        if any(earlier) and not gain and (folded := self._with_earlier(sides, earlier, edges, columns)):
            found = folded
            group.left[:0], group.right[:0] = earlier
            ours, theirs = (run[0].edges[0] if run else edge for run, edge in zip(earlier, edges, strict=True))
            edges = ours, theirs
        if found.changes and found.changes[0].name == "weight":
            found = self._explained(group, found, sides, layout, columns)
        group.add(found)
        group.left += sides[0].after
        group.right += sides[1].after
        return edges

    def _best_folding(
        self, group: Group, plain: list[Folded], columns: Columns | None
    ) -> tuple[list[Folded], Findings]:
        """The values tell a batch norm that was folded from one that was dropped. Without values, the bias does."""
        after = [self._runs.after(side.vertex, "affine") for side in plain]

        def folding(lengths: Sequence[int]) -> tuple[list[Folded], Findings]:
            sides = [side._replace(after=run[:count]) for side, run, count in zip(plain, after, lengths, strict=True)]
            return sides, compare_linear(sides[0], sides[1], columns)

        if not (after[0] or after[1]):
            return plain, compare_linear(plain[0], plain[1], columns)
        whole = len(after[0]), len(after[1])
        is_parallel = whole[0] == whole[1] and all(a.partner is b for a, b in zip(*after, strict=True))
        tried = {(0, 0): folding((0, 0))} if is_parallel else {}
        if is_parallel and (not tried[0, 0][1].changes or self._do_the_same(group, after)):
            return tried[0, 0]
        single = tuple(len(list(itertools.takewhile(lambda v: v.partner is None, run))) for run in after)
        for lengths in dict.fromkeys([whole, (0, 0), single, *itertools.product(*(range(n + 1) for n in whole))][:12]):
            tried[lengths] = tried.get(lengths) or folding(lengths)
            if tried[lengths][1].is_equal:
                return tried[lengths]
        has_new_bias = has_bias(plain[0].vertex) != has_bias(plain[1].vertex)
        has_new_type = stored_type(plain[0].vertex) != stored_type(plain[1].vertex)
        if not (self._edges.is_converted or has_new_bias or has_new_type):
            return tried[0, 0]
        return tried[whole if whole[0] != whole[1] and not _is_unfoldable(tried[whole][1]) else (0, 0)]

    def _do_the_same(self, group: Group, after: Sequence[Run]) -> bool:
        found = Findings()
        try:
            ours, theirs = (affine_of_run(run, run[0].edges[0].moves) for run in after)
            axes = OperandAxes(
                next(iter(group.layouts), LOST).alignment, group.left[0].outputs[0], group.right[0].outputs[0]
            )
            compare_affine(found, ours, theirs, axes)
        except IncomparableError:
            return False
        return found.is_equal

    def _with_earlier(
        self, sides: Sequence[Folded], earlier: Sequence[Run], edges: Sequence[Edge], columns: Columns | None
    ) -> Findings | None:
        """If the weights are equal once the affine vertices before them are folded in."""
        try:
            scalings = [affine_of_run(run) for run in earlier]
        except IncomparableError:
            return None
        for scaling, run, edge, side in zip(scalings, earlier, edges, sides, strict=True):
            is_moved = edge.moves or any(vertex.edges[0].moves for vertex in run[1:])
            if (
                run
                and (is_moved or edge is not side.vertex.edges[0])
                and (scaling.scale.size != 1 or scaling.shift.size != 1 or edge is not side.vertex.edges[0])
            ):
                return None
        ours, theirs = (side._replace(before=scaling) for side, scaling in zip(sides, scalings, strict=True))
        return found if (found := compare_linear(ours, theirs, columns)).is_equal else None

    def _explained(
        self, group: Group, found: Findings, sides: Sequence[Folded], layout: Layout, columns: Columns | None
    ) -> Findings:
        """With the cause of a change in the kernel, where that can be told."""
        left, right = sides
        cause = ""
        is_guessed = layout.alignment is None or GUESSED in layout.suspects
        if (
            left.vertex.family == "dense"
            and is_guessed
            and self._edges.is_converted
            and len(left.vertex.edges[0].moves) + len(right.vertex.edges[0].moves)
        ):
            return Findings(unchecked={"weights": UNKNOWN_AXES})
        if columns and (unmoved := compare_linear(left, right)).is_equal:
            moves = [move for passage in layout.suspects for move in (*passage.left, *passage.right)]
            if not all(isinstance(move.op, RESHAPES) for move in moves) and self._edges.blame(group, layout.suspects):
                return unmoved
            cause = "its columns were not reordered for the other layout"
        elif len(sizes := _window_sizes(left.vertex)) == 2 and has_swapped_height_and_width(
            left, right, sizes, columns
        ):
            cause = "its height and width are swapped"
        if cause and found.changes[0].detail:
            found.changes[0] = found.changes[0]._replace(detail=f"{found.changes[0].detail}; {cause}")
        return found

    def _compare_computed_weights(self, group: Group, left: Vertex, right: Vertex) -> None:
        if getattr(left.op, "kernel_layout", "") != getattr(right.op, "kernel_layout", ""):
            group.unchecked.setdefault("weights", "they are computed while the model runs, in different layouts")
            return
        for name, ours, theirs in zip(("weight", "bias"), left.operands[1:], right.operands[1:], strict=False):
            if isinstance(ours, Edge) and isinstance(theirs, Edge):
                self._runs.match_between(ours, theirs)
                layout = self._edges.check(group, ours, theirs, name)
                if layout.alignment and not layout.alignment.keeps_order:
                    self._misaligned(group, layout)
            elif isinstance(ours, Edge) or isinstance(theirs, Edge):
                group.changes.append(wiring_change(name, ours, theirs))
            else:
                compare_constants(group, name, ours, theirs)


def _is_affine(vertex: Vertex) -> bool:
    return vertex.family == "affine"


def _is_unfoldable(found: Findings) -> bool:
    return "varies" in found.unchecked.get("weights", "")


def _batch_and_channels(left: Sliding, right: Sliding) -> list[tuple[int, int]]:
    return [(left.layout.index(a), right.layout.index(a)) for a in "nc" if a in left.layout and a in right.layout]


def _summed_axes(vertex: Vertex) -> list[int] | None:
    """For a dense layer, or a convolution that is one: the axes of its input, in the order of its kernel's."""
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


def _window_sizes(vertex: Vertex) -> list[int]:
    """Of a convolution's kernel, or of the image that a dense layer reads."""
    if vertex.family != "dense":
        return [window.kernel for window in getattr(vertex.op, "windows", ())]
    image = vertex.edges[0].moves[0].before if vertex.edges[0].moves else vertex.edges[0].fact
    is_planar = image.axes.endswith("hw") and image.shape
    return [size for size in (image.shape or ())[-2:] if isinstance(size, int)] if is_planar else []
