"""Comparing the inputs and the outputs of two models."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterable, Iterator, Sequence

from netloupe.analysis.diff.comparing.edges import EdgeChecker, wiring_change
from netloupe.analysis.diff.comparing.groups import Group, Layout
from netloupe.analysis.diff.comparing.runs import RunFinder
from netloupe.analysis.diff.comparing.weights import compare_constants
from netloupe.analysis.diff.elements.alignment import IDENTITY, Alignment, Shapes, by_axes, is_conventional
from netloupe.analysis.diff.graph.vertices import Edge, OperationGraph, Vertex
from netloupe.analysis.diff.inputs import channel_move
from netloupe.analysis.diff.result import Change
from netloupe.analysis.diff.sizes import Sizing
from netloupe.model import Value, format_shape
from netloupe.model.dtypes import is_integer
from netloupe.model.shape import element_count

_MAX_CANDIDATES = 32
Output = tuple[Value, Vertex]


class InputsAndOutputs:
    def __init__(self, graphs: Sequence[OperationGraph], sizing: Sizing, edges: EdgeChecker, runs: RunFinder) -> None:
        self._graphs, self._sizing, self._edges, self._runs = graphs, sizing, edges, runs
        self._is_one_format = graphs[0].model.format == graphs[1].model.format
        # Expect the outputs in the layout of the inputs, if an input's shape reveals its layout.
        shapes = (
            (p, max((t.facts[v].shape or () for t, v in zip(sizing.tables, p[:2], strict=True)), key=len))
            for p in sizing.pairs
        )
        images = (pair.channels_last for pair, shape in shapes if len(shape) > 2 and 1 not in (shape[1], shape[-1]))
        self._channels_last = next(images, sizing.channels_last)
        self._has_other_types = False
        self.outputs: list[tuple[Value, Value]] = []
        self.other_layouts: list[str] = []
        """The inputs and outputs that have their channels first in one model and last in the other."""

    def compare_inputs(self) -> None:
        left, right = self._graphs
        for pair in self._sizing.pairs:
            ours, theirs = left.inputs[pair.left], right.inputs[pair.right]
            group, shapes = Group(left=[ours], right=[theirs]), (ours.outputs[0].shape, theirs.outputs[0].shape)
            alignment = IDENTITY if self._is_one_format and None in shapes else None
            if pair.axes is not None and shapes[0] is not None and shapes[1] is not None:
                alignment = by_axes(pair.axes, (shapes[0], shapes[1]))
            group.layouts = [Layout(alignment)]
            name, ranks = (
                f"input {pair.left.name}",
                {len(s) for s in (pair.left.shape, pair.right.shape) if s is not None},
            )
            if pair.differ or (self._is_one_format and len(ranks) > 1 and not pair.left.accepted_ranks):
                group.changes.append(
                    Change("shape", name, format_shape(pair.left.shape), format_shape(pair.right.shape))
                )
            elif alignment is None:
                group.unchecked["settings"] = f"the size of {name} is not known in either model"
            elif not alignment.keeps_order:
                self.other_layouts.append(name)
            group.changes += self._change_of_type(name, left.operands[pair.left], right.operands[pair.right])
            self._has_other_types |= any(change.kind == "dtype" for change in group.changes)
            self._edges.settle(group, ours, theirs)
        for side, graph in enumerate(self._graphs):
            for value, vertex in graph.inputs.items():
                if vertex not in self._edges.groups:
                    self._add_lone(
                        side, vertex, Change("wiring", f"input {value.name}", format_shape(value.shape), "none")
                    )

    def _add_lone(self, side: int, vertex: Vertex, change: Change) -> None:
        change = change._replace(left=change.right, right=change.left) if side else change
        self._edges.settled.append(Group([change], left=[] if side else [vertex], right=[vertex] if side else []))

    def _change_of_type(self, name: str, left: object, right: object) -> Iterator[Change]:
        """Yields a change of element type. Quantised integers count as the real numbers that they stand for."""
        if isinstance(left, Edge) and isinstance(right, Edge):
            ours, theirs = (
                _real_type(x, _leaving(x.source) if x.source.family == "input" else ()) for x in (left, right)
            )
            is_narrowed = {ours, theirs} == {"int32", "int64"} and not self._is_one_format
            if ours and theirs and ours != theirs and not is_narrowed:
                yield Change("dtype", name, ours, theirs)

    def compare_outputs(self) -> None:
        left, right = (list(graph.outputs) for graph in self._graphs)
        for _, vertex in (*left, *right):
            vertex.partner = None
        for ours, theirs in (*_by_name(left, right), *self._by_source(left, right)):
            self.outputs.append((ours[0], theirs[0]))
            self._compare_output(ours, theirs)
        rest = [[output for output in side if output[1].partner is None] for side in (left, right)]
        are_listed = [graph.model.graph.lists_outputs for graph in self._graphs]
        if len(rest[0]) == len(rest[1]) and (all(are_listed) or len(left) == len(rest[0])):
            for ours, theirs in zip(*rest, strict=True):
                self.outputs.append((ours[0], theirs[0]))
                self._compare_output(ours, theirs)
            return
        for side, outputs in enumerate(rest):
            for value, vertex in outputs:
                # Where a format does not list its outputs, any value can be one.
                is_plain = bool(vertex.edges) and not vertex.edges[0].moves
                is_given = not are_listed[side] or (is_plain and not are_listed[1 - side])
                source = vertex.edges[0].source if vertex.edges else None
                if source and source not in self._edges.groups:
                    self._edges.bypassed.add(source)
                elif not is_given and not self._is_of_unknown_layer(vertex):
                    self._add_lone(
                        side, vertex, Change("wiring", f"output {value.name}", format_shape(value.shape), "none")
                    )

    def _is_of_unknown_layer(self, output: Vertex) -> bool:
        """Whether an output comes from a layer that is opaque in either format, and so is reported as unchecked."""
        group = self._edges.groups.get(output.edges[0].source) if output.edges and not self._is_one_format else None
        return group is not None and any(vertex.is_opaque for vertex in (*group.left, *group.right))

    def _by_source(self, left: Sequence[Output], right: Sequence[Output]) -> Iterator[tuple[Output, Output]]:
        """Pairs outputs by what they hold: first those with the same elements, then those from the same vertex."""
        candidates: dict[Hashable, list[Output]] = {}
        for output in right:
            candidates.setdefault(self._origin(output[1]), []).append(output)
        for fit in (3, 2, 1, 0):
            for ours in left:
                others = candidates.get(self._origin(ours[1]), []) if ours[1].partner is None else []
                others[:_MAX_CANDIDATES] = [each for each in others[:_MAX_CANDIDATES] if each[1].partner is None]
                operand = ours[1].operands[0]
                fitting = (o for o in others[:_MAX_CANDIDATES] if self._edges.fit([(operand, o[1].operands[0])]) >= fit)
                if theirs := next((each for each in fitting if each[1].partner is None), None):
                    ours[1].partner, theirs[1].partner = theirs[1], ours[1]
                    yield ours, theirs

    def _origin(self, output: Vertex) -> Hashable:
        if not output.edges:
            return None
        trace = self._edges.trace(output.edges[0])
        origins = trace.origins if trace.origins is not None else [self._edges.on_left.get(trace.source)]
        return max(filter(None, origins), key=lambda vertex: vertex.index, default=None)

    def _compare_output(self, left: Output, right: Output) -> None:
        name, group = f"output {left[0].name}", Group(left=[left[1]], right=[right[1]])
        (ours,), (theirs,) = left[1].operands, right[1].operands
        self._edges.settled.append(group)
        if not (isinstance(ours, Edge) and isinstance(theirs, Edge)):
            if isinstance(ours, Edge) or isinstance(theirs, Edge):
                group.changes.append(wiring_change(name, ours, theirs))
            else:
                compare_constants(group, name, ours, theirs)
            return
        groups = self._edges.groups
        if self._is_of_unknown_layer(left[1]) and groups[ours.source] is groups.get(theirs.source):
            return
        self._runs.match_between(ours, theirs)
        is_aligned = self._edges.link(ours, theirs).state == "aligned"
        layout = self._edges.check(group, ours, theirs, name)
        source = self._edges.groups.get(ours.source)
        if not is_aligned or layout.alignment is None:
            return
        shapes = ours.fact.shape or (), theirs.fact.shape or ()
        if self._is_expected(layout.alignment, shapes):
            self.other_layouts += [name] * (not layout.alignment.keeps_order)
        elif not (source and source.changes) and not self._edges.blame(group, layout.suspects):
            detail = "" if layout.alignment.keeps_order else "its axes are in another order"
            group.changes.append(Change("shape", name, format_shape(shapes[0]), format_shape(shapes[1]), detail))
        if self._is_one_format and not self._has_other_types and not (source and source.changes):
            group.changes += self._change_of_type(name, ours, theirs)

    def _is_expected(self, alignment: Alignment, shapes: Shapes) -> bool:
        """Whether two outputs' shapes and layouts differ only in ways that the models' conventions explain."""
        if not alignment.keeps_order:
            axes = channel_move(list(map(len, shapes)), self._channels_last)
            return all(shapes[0][a] == shapes[1][b] for a, b in axes or ()) and is_conventional(
                alignment, self._channels_last
            )
        if element_count(shapes[0]) is None or element_count(shapes[0]) != element_count(shapes[1]):
            return True  # the cause of the different sizes has been reported already
        if self._sizing.is_ambiguous and max(map(len, shapes)) > 2:
            # Without this check, a lost transpose could pass for a different layout of the input.
            axes = channel_move(list(map(len, shapes)), self._channels_last)
            if axes and (moved := by_axes(axes, shapes)) and not moved.keeps_order:
                return False
        ours, theirs = ([size for size in shape if size != 1 or not self._edges.is_converted] for shape in shapes)
        return ours == theirs


def _real_type(edge: Edge, others: Iterable[Edge] = ()) -> str | None:
    """An edge's element type, or float32 if it or the `others` from the same input mark its integers as quantised."""
    edges = itertools.chain([edge], others)
    is_coded = is_integer(edge.fact.dtype) and any(rounding.low for each in edges for rounding in each.roundings)
    return "float32" if is_coded else edge.fact.dtype


def _leaving(vertex: Vertex) -> Iterator[Edge]:
    return (edge for reader in vertex.readers[:_MAX_CANDIDATES] for edge in reader.edges if edge.source is vertex)


def _by_name(left: Sequence[Output], right: Sequence[Output]) -> list[tuple[Output, Output]]:
    """Pairs outputs by name. Purely numeric names may have shifted, so they count only if all names agree."""
    named = {value.name: (value, vertex) for value, vertex in right}
    all_agree = named.keys() == {value.name for value, _ in left}
    pairs = []
    for value, vertex in left:
        if value.name in named and (all_agree or not value.name.isdigit()):
            other = named.pop(value.name)
            vertex.partner, other[1].partner = other[1], vertex
            pairs.append(((value, vertex), other))
    return pairs
