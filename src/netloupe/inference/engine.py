"""Inference: one pure function from a graph and the facts of its inputs to a table of facts."""

from __future__ import annotations

from collections.abc import Container, Hashable, Mapping, Sequence
from itertools import count

from msgspec.structs import replace

from netloupe import advice, limits
from netloupe.inference.constants import constant_fact
from netloupe.inference.explaining import describe_problem, why_unknown
from netloupe.inference.sharing import SharedLowerings
from netloupe.inference.switches import Switches
from netloupe.model import Details, Fact, Finding, Graph, Node, Shape, Tensor, Unknown, Value, format_shape
from netloupe.model.facts import Table
from netloupe.model.shape import conflicts, fitting_axes, merge
from netloupe.ops import Lowered, UnknownShapeError
from netloupe.ops.dims import total
from netloupe.ops.lowered import Body
from netloupe.rules import Semantics

INVENTED_SYMBOL = "_netloupe_size"
"""The prefix of the symbols that `names_unknown_sizes` generates."""
_NOTHING = Fact()


class Engine:
    """Infers graphs without changing them, so one model can be inferred for several input sizes. It
    caches lowerings.
    """

    def __init__(self, semantics: Semantics, borrowers: Container[str] = (), names_unknown_sizes: bool = False) -> None:
        """With `names_unknown_sizes`, each unknown size gets a symbol, so that later layers can refer to it."""
        self.semantics = semantics
        self.lowerings = SharedLowerings(semantics, borrowers)
        self.symbols = count(1) if names_unknown_sizes else None
        self._bodies: dict[Hashable, Body] = {}
        self._entered: set[Graph] = set()
        self._running: list[Graph] = []
        self._layers_left = limits.REPEATED_INFERENCE.most

    def infer(self, graph: Graph, inputs: Mapping[Value, Fact] | None = None) -> Table[Lowered]:
        """Infer a graph. `inputs` override the stored or user-given facts of some of its inputs."""
        run = _Run(self, graph)
        for value in graph.inputs:
            run.start_input(value, inputs.get(value) if inputs else None)
        return self._finish(run)

    def _finish(self, run: _Run) -> Table[Lowered]:
        self._running.append(run.graph)
        try:
            return run.finish()
        finally:
            self._running.pop()

    def infer_body(self, graph: Graph, inputs: Sequence[Fact | None], is_stale: bool, unknown: Unknown) -> Body:
        """Infer a subgraph, or reuse a cached result. `unknown` is the reason to give for inputs of unknown shape."""
        key = graph, is_stale, *inputs
        if key not in self._bodies:
            self._check_entry(graph)
            run = _Run(self, graph)
            for value, fact in zip(graph.inputs, inputs, strict=True):
                run.start_parameter(value, fact, is_stale, unknown)
            self._bodies[key] = _as_body(graph, self._finish(run), run)
        return self._bodies[key]

    def _check_entry(self, graph: Graph) -> None:
        if graph in self._running or len(self._running) > limits.GRAPH_NESTING.most:
            raise UnknownShapeError("its subgraph calls itself, or is nested too deeply")
        if graph in self._entered:  # nested loops, or calls with a new shape each time, could take exponential time
            self._layers_left -= len(graph.inputs) + sum(1 + len(n.inputs) + len(n.outputs) for n in graph.nodes)
            if self._layers_left < 0:
                raise UnknownShapeError(f"its subgraphs go beyond {limits.REPEATED_INFERENCE}")
        self._entered.add(graph)


class Stepwise:
    """Layer-by-layer inference, for a reader that needs sizes before it can finish connecting its graph."""

    def __init__(self, semantics: Semantics) -> None:
        self._run = _Run(Engine(semantics), Graph("", ()))

    def give(self, value: Value, shape: Shape | None) -> None:
        """State the shape of an input."""
        self._run.table.facts[value] = Fact(shape, self._run.dtype)

    def state(self, value: Value, fact: Fact) -> None:
        """Override the inferred fact of a value with what the reader knows."""
        self._run.table.facts[value] = fact

    def visit(self, node: Node) -> None:
        self._run.visit(node)

    def fact(self, value: Value) -> Fact:
        return self._run.table.facts.get(value) or constant_fact(value)

    def shape(self, value: Value) -> Shape | None:
        return self._run.table.facts.get(value, _NOTHING).shape


def _as_body(graph: Graph, table: Table[Lowered], run: _Run) -> Body:
    pairs = zip(graph.nodes, table.layers, strict=True)
    inexact = next((f"inside it, {node.name:.200}: {layer.inexact:.300}" for node, layer in pairs if layer.inexact), "")
    reason = next((table.unknown[value].reason for value in graph.outputs if value in table.unknown), "")
    outputs = tuple(run.seen(value) or _NOTHING for value in graph.outputs)
    return Body(graph, table, outputs, total(layer.macs for layer in table.layers), inexact, reason)


class _Run:
    """One inference pass over one graph."""

    def __init__(self, engine: Engine, graph: Graph) -> None:
        self.engine = engine
        self.graph = graph
        self.semantics = engine.semantics
        self.dtype = engine.semantics.dtype
        self.names_unknown_sizes = engine.symbols is not None
        self.table = Table[Lowered]()
        self.table.fuses_quantizers = engine.semantics.fuses_quantizers
        self.switches = Switches(self.table.dead) if engine.semantics.follows_switches else None
        self.inputs = set(graph.inputs)
        self.left_out: set[Value] = set()
        """The parameters of a body that its caller gives no value for."""
        self.given: set[Value] = set()
        self.disputed: set[Value] = set()
        """The values whose stored shape is wrong for a cause that has already been reported."""

    def start_input(self, value: Value, given: Fact | None) -> None:
        shape = value.stored_shape if value.given_shape is None else value.given_shape
        if given is not None or value.given_shape is not None:
            self.given.add(value)
            shape = given.shape if given else shape
            if value.stored_shape is None or conflicts(value.stored_shape, shape):
                self.table.resized.add(value)
        if value.is_edited:
            self.table.resized.add(value)
        axes = fitting_axes(value.stored_axes, shape)
        self.table.facts[value] = given or self.named(Fact(shape, value.stored_dtype or self.dtype, axes))
        if shape is None or None in shape:
            missing = "no size" if shape is None else "only part of the size"
            reason = f"the file states {missing} of this input; {advice.GIVE_INPUT_SIZES}"
            is_unreadable = value.unreadable and value not in self.given
            self.table.unknown[value] = (is_unreadable and value.unreadable) or Unknown(reason, value.name)

    def start_parameter(self, value: Value, fact: Fact | None, is_stale: bool, unknown: Unknown) -> None:
        self.given.add(value)
        if fact is None:
            self.left_out.add(value)
            return
        stored = value.stored_shape
        if conflicts(stored, fact.shape) or (is_stale and stored != fact.shape):
            self.table.resized.add(value)
            stored = None
        shape = merge(fact.shape, stored)
        axes = fact.axes or fitting_axes(value.stored_axes, shape)
        self.table.facts[value] = self.named(
            replace(fact, shape=shape, dtype=value.stored_dtype or fact.dtype, axes=axes)
        )
        if shape is None or None in shape:
            self.table.unknown[value] = unknown

    def finish(self) -> Table[Lowered]:
        shown = self.graph.table
        if self.semantics.rules:  # shape rules read `Value.current_shape`
            self.graph.table = self.table
        try:
            for node in self.graph.nodes:
                self.visit(node)
        finally:
            self.graph.table = shown
        return self.table

    def seen(self, value: Value) -> Fact | None:
        """The fact that a lowering gets for a value; `None` if the value is left out."""
        fact = self.table.facts.get(value)
        if fact is None:
            if value.absent or value in self.left_out:
                return None
            fact = self.table.facts[value] = constant_fact(value)
        if self.semantics.quantizes_implicitly and (
            value.quantization or (value.constant and value.constant.quantization)
        ):
            return Fact(fact.shape, "float32", fact.axes)
        return fact

    def visit(self, node: Node) -> None:
        table, facts = self.table, self.table.facts
        inputs = (facts.get(node.inputs[0]),) if len(node.inputs) == 1 else tuple(map(facts.get, node.inputs))
        if self.semantics.quantizes_implicitly or not all(inputs):
            inputs = tuple(map(self.seen, node.inputs))
        if self.switches:
            inputs = self.switches.arriving(node, inputs)
        lowered, is_shared, outputs = self.engine.lowerings.find(node, inputs, self)
        if node.stored_weights is None:
            lowered = self.adopt_weights(node, lowered, is_shared)
        if self.switches:
            lowered, outputs = self.switches.after(node, inputs, lowered), None
        table.layers.append(lowered)
        if lowered.problem:
            table.findings.append(describe_problem(node, lowered.problem, table))
        is_resized = not table.resized.isdisjoint(node.inputs) if table.resized else False
        if outputs is None or is_resized or not self.record_as_lowered(node.outputs, outputs):
            self.reconcile(node, lowered, is_resized)

    def record_as_lowered(self, values: Sequence[Value], facts: Sequence[Fact]) -> bool:
        """The fast path of `reconcile`. Returns False at the first output about which the file states anything."""
        known = self.table.facts
        for index, value in enumerate(values):
            if value.stored_shape is not None or value.stored_dtype or value.stored_axes or value.quantization:
                return False
            if value.absent or value in self.inputs:
                return False
            known[value] = facts[index]
        return True

    def reconcile(self, node: Node, lowered: Lowered, is_resized: bool) -> None:
        """Record the facts of a layer's outputs, from its lowering and from what the file states."""
        table = self.table
        unknown, is_disputed = None, None
        for index, value in enumerate(node.outputs):
            slot = lowered.outputs[index] if index < len(lowered.outputs) else None
            fact = slot.fact if slot else _NOTHING
            # A data layer may know the size of a graph input for which the user has given none.
            if value.absent or (value in self.inputs and (fact.shape is None or value in self.given)):
                continue
            if is_resized:
                table.resized.add(value)
            elif value.stored_shape is not None and conflicts(value.stored_shape, fact.shape):
                if is_disputed is None:
                    is_disputed = not self.disputed.isdisjoint(node.inputs)
                fact = self.dispute(node, value, fact, is_reported=is_disputed)
            if value.stored_shape is not None or value.stored_dtype or value.stored_axes or value.quantization:
                fact = self.with_stored(value, fact, is_resized)
            if fact.dtype is None and slot and self.dtype:
                fact = replace(fact, dtype=self.dtype)
            if fact.shape is None or None in fact.shape:
                if value not in self.inputs:
                    table.unknown[value] = unknown = unknown or why_unknown(node, lowered, table)
                fact = self.named(fact)
            elif value in self.inputs:
                table.unknown.pop(value, None)
            table.facts[value] = fact

    def dispute(self, node: Node, value: Value, fact: Fact, is_reported: bool) -> Fact:
        """Report a value whose stored shape contradicts the inferred one, and return the fact to use for it."""
        self.disputed.add(value)
        if not is_reported:
            sizes = (
                f"{format_shape(value.stored_shape)} for {value.name}, but its inputs give {format_shape(fact.shape)}"
            )
            message = f"the file states {sizes}. Is it from another input size?"
            details: Details = {"tensor": value.name, "shape": value.stored_shape, "expected_shape": fact.shape}
            self.table.findings.append(Finding("warning", "stored-shape", message, node, details=details))
        if not self.semantics.trusts_stored_shapes:
            return fact
        return Fact(value.stored_shape, fact.dtype, fitting_axes(fact.axes, value.stored_shape))

    def with_stored(self, value: Value, fact: Fact, is_resized: bool) -> Fact:
        is_stale = is_resized or (self.disputed and value in self.disputed)
        # Prefer an inferred expression to a stored symbol, which an exporter may have made up and no input may have.
        shape = fact.shape if is_stale else merge(fact.shape, value.stored_shape)
        dtype = value.stored_dtype or fact.dtype
        axes = fact.axes or fitting_axes(value.stored_axes, shape)
        is_rounded = value.quantization is not None and self.semantics.quantizes_implicitly
        contents = None if is_rounded else fact.contents
        if value.constant is not None and contents is None:
            contents = constant_fact(value).contents
        if shape == fact.shape and dtype == fact.dtype and axes == fact.axes and contents is fact.contents:
            return fact
        return Fact(shape, dtype, axes, contents, fact.items)

    def named(self, fact: Fact) -> Fact:
        symbols = self.engine.symbols
        if symbols is None or fact.shape is None:
            return fact
        return replace(fact, shape=tuple(f"{INVENTED_SYMBOL}{next(symbols)}" if d is None else d for d in fact.shape))

    def adopt_weights(self, node: Node, lowered: Lowered, is_shared: bool) -> Lowered:
        """Record the weights that the structure implies. Each node gets its own objects, so that all are counted."""
        if lowered.weights is None or not (lowered.weights or lowered.outputs):
            if node.operator and not node.operator.weights:
                self.table.weights[node] = ()
            return lowered
        weights = list(lowered.weights)
        if is_shared:
            weights = [Tensor(t.name, t.shape, t.dtype, role=t.role, label=t.label, axes=t.axes) for t in weights]
        self.table.weights[node] = weights
        problem = self.semantics.adopt_weights(node, weights) if self.semantics.adopt_weights and weights else None
        return replace(lowered, problem=problem, inexact=str(problem)) if problem and not lowered.problem else lowered

    # The methods below implement `ops.layer.Surroundings`.

    def is_resized(self, node: Node) -> bool:
        return not self.table.resized.isdisjoint(node.inputs)

    def infer_body(self, node: Node, body: Graph, inputs: Sequence[Fact | None], is_stale: bool) -> Body:
        inherited = next((self.table.unknown[value] for value in node.inputs if value in self.table.unknown), None)
        unknown = inherited or Unknown("it changes from one step of the loop to the next", node.name)
        return self.engine.infer_body(body, inputs, is_stale or self.is_resized(node), unknown)
