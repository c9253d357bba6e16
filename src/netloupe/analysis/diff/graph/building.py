"""Building the graph of operations from the lowerings of a model's layers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from netloupe import limits, ops
from netloupe.analysis.diff.graph.attention import normalize_attention
from netloupe.analysis.diff.graph.codes import rounding_of
from netloupe.analysis.diff.graph.control import inline_control_flow
from netloupe.analysis.diff.graph.dilation import drop_spare_padding
from netloupe.analysis.diff.graph.following import through
from netloupe.analysis.diff.graph.forms import add_operation
from netloupe.analysis.diff.graph.idioms import merge_idioms
from netloupe.analysis.diff.graph.joining import join_convolutions, join_summed_convolutions
from netloupe.analysis.diff.graph.recurrence import loop_as_recurrent, split_directions
from netloupe.analysis.diff.graph.rewriting import rewrite
from netloupe.analysis.diff.graph.splitting import split_dense_layers
from netloupe.analysis.diff.graph.steps import spell_out_step
from netloupe.analysis.diff.graph.vertices import Edge, Operand, OperationGraph, Vertex, live_vertices
from netloupe.analysis.diff.graph.writer import Writer, family_of_kind
from netloupe.analysis.diff.numbers.constants import Constant
from netloupe.model import Fact, Graph, Model, Node, Value
from netloupe.model.dtypes import is_float
from netloupe.model.facts import Table
from netloupe.ops import Lowered, Slot
from netloupe.ops.control import Control

_OPAQUE = ops.Opaque(())
_NOTHING = Fact()


def build_graphs(
    models: Sequence[Model], tables: Sequence[Table[Lowered]], is_converted: bool
) -> tuple[OperationGraph, OperationGraph]:
    """Builds both graphs. `tables` are the main graphs' inference results at the sizes being compared."""
    left, right = (_build(model, table, is_converted) for model, table in zip(models, tables, strict=True))
    # Fold products of constants only if the other model has them folded, since separate weights compare more strictly.
    if is_converted and _multiplies_constants(left) and not _multiplies_constants(right):
        left = _build(models[0], tables[0], is_converted, folds_products=True)
    elif is_converted and _multiplies_constants(right) and not _multiplies_constants(left):
        right = _build(models[1], tables[1], is_converted, folds_products=True)
    _undo_regrouping(left, right)
    sizes = [{v.kernel.size for v in graph.vertices if v.family == "dense" and v.kernel} for graph in (right, left)]
    for graph, other_sizes in zip((left, right), sizes, strict=True) if sizes[0] != sizes[1] else ():
        graph.vertices = live_vertices(split_dense_layers(graph.vertices, other_sizes))
    return left, right


def _multiplies_constants(graph: OperationGraph) -> bool:
    return any(vertex.family == "matmul" and not vertex.edges for vertex in graph.vertices)


def _undo_regrouping(*graphs: OperationGraph) -> None:
    """Joins or splits convolutions and recurrent layers where one model has them in more pieces than the other."""

    def excess(*families: str) -> list[tuple[OperationGraph, OperationGraph]]:
        """[(graph with more vertices of these families, graph with fewer)], or [] if the counts are equal."""
        ours, theirs = (sum(count[family] for family in families) for count in counts)
        return [] if ours == theirs else [(graphs[ours < theirs], graphs[ours > theirs])]

    counts = [Counter(vertex.family for vertex in graph.vertices) for graph in graphs]
    for graph, _ in excess("convolution", "deconvolution"):
        rewrite(graph, "binary", join_summed_convolutions)
        rewrite(graph, "concat", join_convolutions)
    for _, graph in excess("recurrent"):
        rewrite(graph, "control", loop_as_recurrent)
        counts = [Counter(vertex.family for vertex in each.vertices) for each in graphs]
    for more, graph in excess("recurrent"):
        if not rewrite(graph, "recurrent", split_directions) and not all(count["recurrent"] for count in counts):
            rewrite(more, "recurrent", spell_out_step)


def _build(model: Model, table: Table[Lowered], is_converted: bool, folds_products: bool = False) -> OperationGraph:
    builder = _Builder(model, Writer(is_converted, folds_products))
    graph, out = builder.graph, builder.out
    for value in model.graph.inputs:
        vertex = out.vertex("input", None, (), [table.facts.get(value, _NOTHING)])
        vertex.node, vertex.name, graph.inputs[value] = value.producer, value.name, vertex
        graph.operands[value] = builder.as_stored(value, Edge(vertex, 0, vertex.outputs[0]))
    results = builder.add_layers(model.graph, table, graph.operands)
    out.node = None
    for value, result in zip(model.graph.outputs, results, strict=True):
        vertex = out.vertex("output", None, [result], ())
        vertex.name = value.name
        graph.outputs.append((value, vertex))
    graph.vertices, graph.has_reset_state = live_vertices(out.vertices), out.has_reset_state
    for vertex in out.dilated:
        drop_spare_padding(graph, vertex)
    if merge_idioms(graph.vertices, is_converted):
        graph.vertices = live_vertices(graph.vertices)
    if softmaxes := [vertex for vertex in graph.vertices if isinstance(vertex.op, ops.Softmax) and vertex.edges]:
        _normalize_attention(graph, softmaxes, is_converted)
    return graph


def _normalize_attention(graph: OperationGraph, softmaxes: Sequence[Vertex], is_converted: bool) -> None:
    stand_ins = {old: new for each in softmaxes for old, new in normalize_attention(each, is_converted).items()}
    graph.vertices = live_vertices(graph.vertices)
    for value, x in graph.operands.items():
        if isinstance(x, Edge) and x.source in stand_ins:
            graph.operands[value] = through(x, edge) if (edge := stand_ins[x.source]) else None


class _Builder:
    def __init__(self, model: Model, out: Writer) -> None:
        self.graph = OperationGraph(model)
        self.out = out
        self._rounds_implicitly = bool(model.semantics and model.semantics.quantizes_implicitly)
        self._layers_left = limits.REPEATED_INFERENCE.most

    def add_layers(self, graph: Graph, table: Table[Lowered], operands: dict[Value, Operand]) -> list[Operand]:
        """Adds a graph's layers and returns its outputs. `operands` holds its inputs, and receives its other values."""
        positions, given = self.graph.positions, set(operands)
        for node, lowered in zip(graph.nodes, table.layers, strict=False):
            positions.setdefault(node, len(positions))
            if not node.inputs and node.outputs and given.issuperset(node.outputs):
                continue
            if table.dead and node.outputs and table.dead.issuperset(node.outputs):
                operands.update(dict.fromkeys(node.outputs))
                continue
            self.out.node = node
            inputs = [operands.get(value) or self._unwritten(value, operands) for value in node.inputs]
            if lowered.inexact or len(lowered.outputs) < len(node.outputs):
                results = self._add_inexact(node, lowered, table, inputs)
            else:
                results = self._add_steps(node, lowered, table, inputs)
            for value, result in zip(node.outputs, results, strict=False):
                if value not in given:
                    operands[value] = self.as_stored(value, result) if value.quantization else result
        return [operands.get(value) or self._unwritten(value, operands) for value in graph.outputs]

    def as_stored(self, value: Value, x: Operand) -> Operand:
        if self._rounds_implicitly and value.quantization and isinstance(x, Edge):
            return self.out.rounded(x, rounding_of(value.quantization))
        return x

    def _unwritten(self, value: Value, operands: dict[Value, Operand]) -> Operand:
        """The operand for a value that no earlier layer writes: a weight, an omitted input, or a fault in the file."""
        if value.absent or value in operands:
            return None
        if tensor := value.constant:
            operands[value] = Constant(tensor.shape, tensor, self._rounds_implicitly)
        else:
            if self.out.node:
                self.graph.inexact[self.out.node] = f"no earlier layer writes its input {value.name:.200}"
            operands[value] = Edge(self.out.vertex("unwritten", _OPAQUE, (), [_NOTHING]), 0, _NOTHING)
        return operands[value]

    def _add_steps(self, node: Node, lowered: Lowered, table: Table[Lowered], inputs: list[Operand]) -> list[Operand]:
        if not lowered.steps and all(slot and slot.source == "input" for slot in lowered.outputs):
            return [inputs[slot.index] for slot in lowered.outputs if slot]
        weights = node.stored_weights or table.weights.get(node, ())
        results: list[Sequence[Operand]] = []

        def resolve(slot: Slot | None) -> Operand:
            if slot is None:
                return None
            if slot.source == "input":
                return inputs[slot.index]
            if slot.source == "step":
                return results[slot.index][slot.output]
            fact = slot.fact
            tensor = weights[slot.index] if 0 <= slot.index < len(weights) else None
            return Constant(fact.shape, tensor, is_float(fact.dtype))

        for step in lowered.steps:
            operands, facts = list(map(resolve, step.inputs)), [slot.fact for slot in step.outputs]
            if isinstance(step.op, Control):
                results.append(self._add_control(node, lowered, step.op, operands, facts))
            else:
                results.append(add_operation(self.out, step.op, operands, facts))
        return list(map(resolve, lowered.outputs))

    def _add_inexact(self, node: Node, lowered: Lowered, table: Table[Lowered], inputs: list[Operand]) -> list[Operand]:
        """Adds an inexact layer: as its steps if they cover all its inputs and outputs, or else as an opaque vertex."""
        read = {slot.index for step in lowered.steps for slot in step.inputs if slot and slot.source == "input"}
        slots = [*lowered.outputs, *[None] * len(node.outputs)]
        is_whole = (
            bool(lowered.steps)
            and not any(lowered.steps_of(ops.Opaque))
            and all(slot or not value.consumers for value, slot in zip(node.outputs, slots, strict=False))
            and (bool(lowered.bodies) or all(index in read for index, x in enumerate(inputs) if x))
        )
        if lowered.inexact and not (is_whole and lowered.bodies):  # the body reports its own inexact layer
            self.graph.inexact[node] = lowered.inexact
        if is_whole or not (lowered.inexact or any(value.consumers for value in node.outputs[len(lowered.outputs) :])):
            return self._add_steps(node, lowered, table, inputs)
        self.graph.inexact.setdefault(node, "not all of its outputs are known")
        facts = [table.facts.get(value, _NOTHING) for value in node.outputs]
        return list(self.out.add(family_of_kind(node), _OPAQUE, inputs, facts))

    def _add_control(
        self, node: Node, lowered: Lowered, op: Control, operands: Sequence[Operand], facts: Sequence[Fact]
    ) -> Sequence[Operand]:
        bodies = dict(lowered.bodies)
        if any(body.runs == "never" for body in bodies.values()):
            self.graph.with_skipped_branch.append(node)

        def add_body(name: str, arguments: Sequence[Operand]) -> list[Operand]:
            body = bodies[name]
            self._layers_left -= len(body.graph.nodes) + 1
            if self._layers_left < 0:
                limits.REPEATED_INFERENCE.check(limits.REPEATED_INFERENCE.most + 1, self.graph.model.name)
            results = self.add_layers(body.graph, body.table, dict(zip(body.graph.inputs, arguments, strict=False)))
            self.out.node = node
            return results

        return inline_control_flow(self.out, op, operands, facts, add_body, bodies)
