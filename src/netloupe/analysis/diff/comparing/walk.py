"""Walks the left graph in execution order, and compares each vertex with its partner."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe import ops
from netloupe.analysis.diff.comparing.axes import MisalignedError
from netloupe.analysis.diff.comparing.edges import OTHER_ORDER_OF_AXES, EdgeChecker, source_name, wiring_change
from netloupe.analysis.diff.comparing.ends import InputsAndOutputs
from netloupe.analysis.diff.comparing.groups import Findings, Group, Layout
from netloupe.analysis.diff.comparing.kernels import KernelComparer, have_kernels
from netloupe.analysis.diff.comparing.opaque import OpaqueLayers
from netloupe.analysis.diff.comparing.operands import Alignments, AxesDifferError, Operations
from netloupe.analysis.diff.comparing.operations import compare_operations
from netloupe.analysis.diff.comparing.runs import RunFinder
from netloupe.analysis.diff.comparing.tracing import LOST, SAME
from netloupe.analysis.diff.comparing.weights import compare_constants
from netloupe.analysis.diff.elements.alignment import IDENTITY
from netloupe.analysis.diff.graph.padding import absorbs
from netloupe.analysis.diff.graph.vertices import Edge, EmptyRows, Operand, OperationGraph, Vertex
from netloupe.analysis.diff.numbers.constants import NO_VALUES, Constant
from netloupe.analysis.diff.result import Change, IncomparableError
from netloupe.analysis.diff.sizes import Sizing
from netloupe.model import format_shape
from netloupe.model.dtypes import is_integer
from netloupe.model.shape import element_count
from netloupe.progress import Progress


class Walk:
    def __init__(self, left: OperationGraph, right: OperationGraph, sizing: Sizing, is_converted: bool) -> None:
        self._graphs = left, right
        self.edges = EdgeChecker(is_converted, sizing.channels_last)
        self._runs = RunFinder(self.edges)
        self._kernels = KernelComparer(self.edges, self._runs, sizing.is_trial)
        self.ends = InputsAndOutputs(self._graphs, sizing, self.edges, self._runs)
        self._opaque_layers = OpaqueLayers(self._graphs, self.edges)
        self.other_empty_rows: dict[tuple[str, str], None] = {}
        """The (left, right) results of attention for a query with all keys masked, where the two differ."""

    def run(self, progress: Progress) -> None:
        self.ends.compare_inputs()
        vertices, settled = self._graphs[0].vertices, self.edges.groups
        for left in progress(vertices, len(vertices), "Comparing layers"):
            right = left.partner
            if right is None or left in settled or left.family == "output":
                continue
            if left.family == "pad" and self._are_window_padding(left, right):
                left.partner = right.partner = None
                continue
            if self._settle_identical(left, right):
                continue
            if left.is_pointwise and right.is_pointwise:
                self._runs.match_pair(left, right)
                continue
            if left.is_opaque or right.is_opaque:
                group = self._compare_layers(left, right)
            elif have_kernels(left, right):
                group = self._kernels.compare(left, right)
            else:
                group = self._compare_operations(left, right)
            if left.empty_rows and right.empty_rows:
                self._compare_empty_rows(group, left.empty_rows, right.empty_rows)
            is_in_steps = (left.is_opaque or right.is_opaque) and len(group.left) + len(group.right) > 2
            if is_in_steps:  # only the last step gives the layer's result
                _add_change_of_shape(group, group.left[-1], group.right[-1])
            elif group.changes or left.outputs != right.outputs:
                _add_change_of_shape(group, left, right)
        self._opaque_layers.join_detection_heads()
        self.ends.compare_outputs()

    def _are_window_padding(self, left: Vertex, right: Vertex) -> bool:
        """Whether two paired pads should instead each be absorbed as the padding of its readers.

        That is so if their readers are not partners, or if a scale before one may have been folded into the next
        kernel.
        """
        if not all(absorbs(reader.op, pad.op) for pad in (left, right) for reader in pad.readers):
            return False
        may_be_folded = self.edges.is_converted and all(map(_passes_scales, (left, right)))
        sources = (edge.source for pad in (left, right) for edge in pad.edges)
        may_be_folded = may_be_folded and any(each.family == "affine" and not each.partner for each in sources)
        return may_be_folded or {reader.partner for reader in left.readers} != set(right.readers)

    def _compare_empty_rows(self, group: Group, left: EmptyRows, right: EmptyRows) -> None:
        """Compares the results for a query with all keys masked. Across formats, a merely possible one is a note."""
        if left.result == right.result or "unstated" in left.result + right.result:
            return
        if self.edges.is_converted and not (left.is_certain or right.is_certain):
            self.other_empty_rows[left.result, right.result] = None
        else:
            group.changes.append(Change("attribute", "a query that sees no key", left.result, right.result))

    def _settle_identical(self, left: Vertex, right: Vertex) -> bool:
        """A fast path for identical operations on the same values, with no weight values. True if it applied."""
        if left.op != right.op or left.op is None or left.outputs != right.outputs or left.is_opaque:
            return False
        if left.empty_rows != right.empty_rows:
            return False
        if len(left.operands) != len(right.operands) or not all(r.partner for r in (*left.readers, *right.readers)):
            return False
        anchors, has_constants = self.edges.anchors, False
        for a, b in zip(left.operands, right.operands, strict=True):
            if type(a) is Edge and type(b) is Edge:
                source = anchors.get(a.source)
                if a.moves or b.moves or a.roundings != b.roundings or a.port != b.port:
                    return False
                if source is None or source is not anchors.get(b.source) or source.layouts[a.port :][:1] != [SAME]:
                    return False
            elif type(a) is Constant and type(b) is Constant:
                if a.shape != b.shape or a.has_values or b.has_values:
                    return False
                has_constants = True
            elif a is not b:
                return False
        group = Group(left=[left], right=[right], layouts=[SAME] * len(left.outputs))
        if has_constants:
            group.unchecked["weights"] = NO_VALUES
        self.edges.settle(group, left, right)
        return True

    def _match_before(self, pairs: Sequence[tuple[Operand, Operand]]) -> None:
        for ours, theirs in pairs:
            if type(ours) is Edge and type(theirs) is Edge:
                self._runs.match_between(ours, theirs)

    def _check_operands(self, group: Group, pairs: Sequence[tuple[Operand, Operand]]) -> list[Layout]:
        layouts = []
        for number, (ours, theirs) in enumerate(pairs, 1):
            name = f"input {number}" if len(pairs) > 1 else "input"
            if type(ours) is Edge and type(theirs) is Edge:
                layouts.append(self.edges.check(group, ours, theirs, name))
                continue
            layouts.append(LOST)
            edge = ours if isinstance(ours, Edge) else theirs if isinstance(theirs, Edge) else None
            # An input that only an added or removed layer feeds is part of that difference, not a change of wiring.
            if edge and (edge.source in self.edges.groups or edge.source.partner or (ours and theirs)):
                group.changes.append(wiring_change(name, ours, theirs))
            elif edge:
                self.edges.bypassed.add(edge.source)
        return layouts

    def _compare_operations(self, left: Vertex, right: Vertex) -> Group:
        group, pairs = Group(left=[left], right=[right]), self.edges.paired_operands(left, right)
        if left.family == "matmul" and any(factors := self._runs.factors_around(left, right)):
            self.edges.settle(Group(left=factors[0], right=factors[1]), None, None)
            group.left, group.right = [left, *factors[0]], [right, *factors[1]]
            for edges in zip(left.edges, right.edges, strict=False):
                self._runs.match_between(_before(edges[0], factors[0]), _before(edges[1], factors[1]))
        self._match_before(pairs)
        if not left.is_commutative and self.edges.are_swapped(pairs):
            texts = [", ".join(map(source_name, vertex.operands)) for vertex in (left, right)]
            group.changes.append(Change("wiring", "order of inputs", texts[0], texts[1], "they are swapped"))
            pairs = [(pairs[0][0], pairs[1][1]), (pairs[1][0], pairs[0][1])]
            self._match_before(pairs)
        layouts = self._check_operands(group, pairs)
        is_whole = all(isinstance(a, Edge) == isinstance(b, Edge) for a, b in pairs)
        suspects = tuple(dict.fromkeys(move_pair for layout in layouts for move_pair in layout.suspects))[-8:]
        alignments: Alignments = ()
        try:
            if is_whole:
                alignments = self._compare_settings(group, Operations(left, right, pairs, ()), layouts)
        except MisalignedError as error:
            self._explain(group, error, layouts)
        except IncomparableError as reason:
            group.unchecked.setdefault("settings", str(reason))
        if alignments:
            group.layouts = [SAME if each == IDENTITY else Layout(each, suspects) for each in alignments]
            if None in alignments and not (group.changes or group.unchecked) and all(x.alignment for x in layouts):
                group.unchecked["settings"] = "it is not known which axes of their results correspond"
        elif group.changes or not self.edges.is_converted or not group.unchecked:
            group.layouts = list(map(self.edges.conventional_layout, left.outputs, right.outputs))
        if isinstance(left.op, ops.Binary) and left.op.function == "div":
            dtypes = left.outputs[0].dtype or "?", right.outputs[0].dtype or "?"
            if is_integer(dtypes[0]) != is_integer(dtypes[1]):
                group.changes.append(Change("dtype", "output", *dtypes))
        self.edges.settle(group, left, right)
        return group

    def _compare_settings(self, group: Group, pair: Operations, layouts: Sequence[Layout]) -> Alignments:
        found = Findings()
        try:
            alignments = compare_operations(found, pair._replace(alignments=[x.alignment for x in layouts]))
        finally:
            # If the constants agree in the conventional layout, a move is at fault and not the constants.
            if any(change.kind == "weights" for change in found.changes) and any(map(self.edges.is_suspect, layouts)):
                facts = (
                    (a.fact, b.fact) if isinstance(a, Edge) and isinstance(b, Edge) else None for a, b in pair.operands
                )
                usual, again = [each and self.edges.conventional_layout(*each).alignment for each in facts], Findings()
                compare_operations(again, pair._replace(alignments=usual))
                if again.is_equal:
                    raise MisalignedError
            group.add(found)
        return alignments

    def _explain(self, group: Group, error: MisalignedError, layouts: Sequence[Layout]) -> None:
        """Reports a misalignment: against earlier moves if they gave an unusual layout, or else against the axes."""
        suspect = [layout for layout in layouts if self.edges.is_suspect(layout)]
        for layout in [*suspect, *layouts]:
            is_blamed = any(move_pair.is_blamed for move_pair in layout.suspects)
            is_likely = is_blamed or layout in suspect or not isinstance(error, AxesDifferError)
            if is_likely and self.edges.blame(group, layout.suspects):
                return
        group.changes.append(error.change if isinstance(error, AxesDifferError) else OTHER_ORDER_OF_AXES)

    def _compare_layers(self, left: Vertex, right: Vertex) -> Group:
        """Groups two layers as a whole, because at least one is opaque. Their attributes are compared later."""
        group = self._opaque_layers.group(left, right)
        sides = group.left, group.right
        is_one_operator = left.node and right.node and left.node.op == right.node.op and not self.edges.is_converted
        if is_one_operator and left.is_opaque != right.is_opaque:
            group.unchecked["settings"] = "its operations are known in one model only"
            is_one_operator = False
        if is_one_operator:
            pairs = self.edges.paired_operands(left, right)
            _compare_constant_inputs(group, pairs)
        else:
            read = [[edge for v in side for edge in v.edges if edge.source not in side] for side in sides]
            pairs = list(zip(read[0], read[1], strict=False))
        self._match_before(pairs)
        # Across formats, the order and layout in which an opaque layer takes its inputs are not known.
        for layout in self._check_operands(group, pairs) if is_one_operator else ():
            if layout.alignment not in (None, IDENTITY) and not self.edges.blame(group, layout.suspects):
                group.unchecked.setdefault("settings", "its input is laid out in another way")
        group.layouts = [LOST if self.edges.is_converted else SAME] * max(len(left.outputs), len(right.outputs))
        self.edges.settle(group, sides[0][-1], sides[1][-1])
        return group


def _before(edge: Edge, vertices: Sequence[Vertex]) -> Edge:
    while edge.source in vertices:
        edge = edge.source.edges[0]
    return edge


def _passes_scales(pad: Vertex) -> bool:
    has_zeros = isinstance(pad.op, ops.Pad) and pad.op.mode == "constant" and not pad.op.value
    return has_zeros and all(reader.kernel and not reader.edges[0].moves for reader in pad.readers)


def _compare_constant_inputs(found: Findings, pairs: Sequence[tuple[Operand, Operand]]) -> None:
    for number, (ours, theirs) in enumerate(pairs, 1):
        if not isinstance(ours, Edge) and not isinstance(theirs, Edge):
            tensor = ours and ours.main_tensor
            compare_constants(found, tensor.label if tensor else f"input {number}", ours, theirs)


def _add_change_of_shape(group: Group, left: Vertex, right: Vertex) -> None:
    """Reports a change of output size where it begins, and drops changes of implied weight sizes that it explains."""

    def counts(vertices: Sequence[Vertex]) -> list[int | None]:
        return sorted((element_count(edge.fact.shape) for edge in vertices[0].edges), key=lambda count: count or 0)

    inputs_differ = counts(group.left) != counts(group.right)
    others = [change for change in group.changes if change.kind != "weights"]
    if (inputs_differ or others) and not any(each.has_values for each in (*left.constants, *right.constants)):
        group.changes = others
    if inputs_differ or any(change.kind == "wiring" for change in group.changes):
        return
    for port, (ours, theirs) in enumerate(zip(left.outputs, right.outputs, strict=False), 1):
        sizes = element_count(ours.shape), element_count(theirs.shape)
        if None not in sizes and sizes[0] != sizes[1]:
            name = f"output {port}" if len(left.outputs) > 1 else "output"
            group.changes.append(Change("shape", name, format_shape(ours.shape), format_shape(theirs.shape)))
