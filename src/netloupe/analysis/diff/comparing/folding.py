"""Decides which affine vertices around two kernels a converter has folded into them, and compares the weights."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from netloupe.analysis.diff.comparing.affine import Affine
from netloupe.analysis.diff.comparing.after import have_equal_affine_runs
from netloupe.analysis.diff.comparing.before import best_scaling
from netloupe.analysis.diff.comparing.earlier import replace_with_folded, with_earlier_folded
from netloupe.analysis.diff.comparing.edges import EdgeChecker, wiring_change
from netloupe.analysis.diff.comparing.groups import GUESSED, UNKNOWN_AXES, Findings, Group, Layout
from netloupe.analysis.diff.comparing.later import fold_later
from netloupe.analysis.diff.comparing.linear import (
    Columns,
    Folded,
    closeness,
    compare_linear,
    has_bias,
    has_swapped_height_and_width,
    kernel_snr,
    stored_type,
)
from netloupe.analysis.diff.comparing.runs import Run, RunFinder
from netloupe.analysis.diff.comparing.weights import compare_constants
from netloupe.analysis.diff.elements.moves import RESHAPES
from netloupe.analysis.diff.graph.vertices import Edge, Vertex
from netloupe.analysis.diff.numbers.constants import number

_MAX_TRIES = 16
_CLEARLY_CLOSER = 3
"""The gain in decibels by which one way of folding must beat another to be preferred."""
_ARITHMETIC_SNR = 120


class Folder:
    """Compares the weights of two linear layers, folding in neighbouring affine vertices as a converter would."""

    def __init__(self, edges: EdgeChecker, runs: RunFinder) -> None:
        self._edges, self._runs = edges, runs

    def fold_earlier(self, left: Vertex, right: Vertex) -> tuple[Run, Run]:
        """If only one of two dense layers follows affine vertices, tries folding those into it.

        Returns each side's vertices that thereby join the dense layers' group.
        """
        pair, joining = [left, right], (list[Vertex](), list[Vertex]())
        follows_affine = [vertex.edges[0].source.family == "affine" for vertex in pair]
        side = follows_affine[1]
        if follows_affine[0] == follows_affine[1] or not (found := with_earlier_folded(pair[side], self._edges)):
            return joining
        dense, pair[side] = pair[side], found[0]
        link = self._edges.link(pair[0].edges[0], pair[1].edges[0])
        after = [self._runs.after(vertex, "affine") for vertex in (left, right)]
        plain, folded = (compare_linear(Folded(a, after[0]), Folded(b, after[1])) for a, b in ((left, right), pair))
        lead = closeness(folded) - closeness(plain)
        if folded.unchecked or lead < (0 if link.state == "aligned" else _CLEARLY_CLOSER):
            return joining
        unread = [vertex for vertex in replace_with_folded(dense, *found) if vertex not in self._edges.groups]
        self._edges.other_inputs.update(left.nodes, right.nodes)
        self._edges.other_results.update(unread)
        source = self._edges.groups.get(dense.edges[0].source)
        if source and unread and unread[0].node in dense.edges[0].source.nodes:  # a norm's own scale stays in its group
            self._edges.extend(source, side, unread)
        else:
            joining[side].extend(unread)
        return joining

    def compare_weights(
        self, group: Group, edges: tuple[Edge, Edge], layout: Layout, columns: Columns | None
    ) -> tuple[Edge, Edge]:
        """Compares a group's weights. Returns its input edges, which start earlier if vertices were folded in."""
        (left,), (right,) = group.left, group.right
        if left.kernel is None or right.kernel is None or len(left.edges) + len(right.edges) > 2:
            self._compare_computed_weights(group, left, right)
            return edges
        plain = [Folded(left), Folded(right)]
        if gain := self._runs.gains.get(left):
            plain[0] = Folded(left, before=Affine(number(gain, "float32")))
        sides, found = self._best_folding(group, plain, columns)
        if found.changes and self._edges.is_converted and kernel_snr(found) > _ARITHMETIC_SNR:
            # A converter may have multiplied a kernel by a factor, and then by its inverse.
            again = compare_linear(sides[0]._replace(last=Affine(number(1.0))), sides[1], columns)
            found = again if again.is_equal else found
        if found.changes and (moved := fold_later(sides, found, columns, self._edges, self._runs)):
            sides, found = moved
        earlier = (
            [list(itertools.takewhile(_is_affine, self._runs.before(e)[::-1]))[::-1] for e in edges]
            if found.changes
            else []
        )
        bar = kernel_snr(found) + _CLEARLY_CLOSER if self._edges.is_converted else math.inf
        if any(earlier) and not gain and (best := best_scaling(sides, earlier, edges, columns, bar)):
            runs, found = best
            group.left[:0], group.right[:0] = runs
            ours, theirs = (run[0].edges[0] if run else edge for run, edge in zip(runs, edges, strict=True))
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
        """Chooses how many of the following affine vertices to fold into each kernel.

        The weights' values distinguish a folded batch norm from a dropped one. Without values, a new bias does.
        """
        after = [self._runs.after(side.vertex, "affine") for side in plain]

        def folding(lengths: Sequence[int]) -> tuple[list[Folded], Findings]:
            sides = [side._replace(after=run[:count]) for side, run, count in zip(plain, after, lengths, strict=True)]
            return sides, compare_linear(sides[0], sides[1], columns)

        if not (after[0] or after[1]):
            return plain, compare_linear(plain[0], plain[1], columns)
        whole = len(after[0]), len(after[1])
        is_parallel = whole[0] == whole[1] and all(a.partner is b for a, b in zip(*after, strict=True))
        tried: dict[tuple[int, ...], tuple[list[Folded], Findings]] = {(0, 0): folding((0, 0))} if is_parallel else {}
        if is_parallel and (not tried[0, 0][1].changes or have_equal_affine_runs(group, after)):
            return tried[0, 0]
        single = tuple(len(list(itertools.takewhile(lambda v: v.partner is None, run))) for run in after)
        for lengths in dict.fromkeys(
            [whole, (0, 0), single, *sorted(itertools.product(*(range(n + 1) for n in whole)), key=sum)][:_MAX_TRIES]
        ):
            tried[lengths] = tried.get(lengths) or folding(lengths)
            if tried[lengths][1].is_equal:
                return tried[lengths]
        if (
            [change.name for change in tried[0, 0][1].changes] == ["bias"]
            and self._edges.is_converted
            and have_equal_affine_runs(group, after, with_biases=True)
        ):
            # The bias was merged into a shift that varies with the position, such as a positional encoding.
            sides, found = tried[0, 0]
            sides = [side._replace(after=run) for side, run in zip(sides, after, strict=True)]
            return sides, Findings(weights=found.weights[:1], unchecked=found.unchecked)
        has_new_bias = has_bias(plain[0].vertex) != has_bias(plain[1].vertex)
        has_new_type = stored_type(plain[0].vertex) != stored_type(plain[1].vertex)
        is_folded = self._edges.is_converted or ((has_new_bias or has_new_type) and whole[0] != whole[1])
        usual = tried[whole if is_folded and not _is_unfoldable(tried[whole][1]) else (0, 0)]
        closest = max(tried.values(), key=lambda each: kernel_snr(each[1]))
        if usual is tried[whole] and len(usual[1].changes) <= len(closest[1].changes) + all(whole):
            return usual
        return closest if kernel_snr(closest[1]) > kernel_snr(usual[1]) + _CLEARLY_CLOSER else usual

    def _explained(
        self, group: Group, found: Findings, sides: Sequence[Folded], layout: Layout, columns: Columns | None
    ) -> Findings:
        """Adds the cause of a changed kernel to the findings, if it is a known mistake of layout."""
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
            moves = [move for move_pair in layout.suspects for move in (*move_pair.left, *move_pair.right)]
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
                    self._edges.misaligned(group, layout)
            elif isinstance(ours, Edge) or isinstance(theirs, Edge):
                group.changes.append(wiring_change(name, ours, theirs))
            else:
                compare_constants(group, name, ours, theirs)


def _is_affine(vertex: Vertex) -> bool:
    return vertex.family == "affine"


def _is_unfoldable(found: Findings) -> bool:
    return "varies" in found.unchecked.get("weights", "")


def _window_sizes(vertex: Vertex) -> list[int]:
    """The spatial sizes of a convolution's kernel, or of the image that a dense layer reads."""
    if vertex.family != "dense":
        return [window.kernel for window in getattr(vertex.op, "windows", ())]
    image = vertex.edges[0].moves[0].before if vertex.edges[0].moves else vertex.edges[0].fact
    is_planar = image.axes.endswith("hw") and image.shape
    return [size for size in (image.shape or ())[-2:] if isinstance(size, int)] if is_planar else []
