"""Working out every value's shape, and every layer's weights and MACs, by the rules of its format."""

from __future__ import annotations

import functools
import threading

from netloupe import advice, limits
from netloupe.analysis.causes import INPUTS_REMARK, findings_by_cause
from netloupe.analysis.malformed import malformation
from netloupe.catalog import kinds
from netloupe.collector import collector_paused
from netloupe.errors import ModelError
from netloupe.model import Code, Finding, Graph, Model, Node, Severity, Shape, Tensor, Unknown, Value, format_shape
from netloupe.model.shape import conflicts, merge
from netloupe.rules import Outcome, Rule, Semantics, ShapeError, Traits, UnknownShapeError
from netloupe.rules.common import COMMON_RULES
from netloupe.rules.elementwise import describe_inputs

# What a rule may raise on attributes of the wrong type or length, which any file can hold.
RULE_FAILURES = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, RecursionError)


def prepare(model: Model) -> None:
    """Make the model's graphs work out their shapes on first use."""
    semantics = model.semantics or Semantics()
    lock = threading.RLock()
    for graph in model.graphs:
        graph.analysis_is_slow = semantics.is_slow
        graph.defer_analysis(functools.partial(_infer, semantics), lock)


def find_rule(name: str, semantics: Semantics) -> Rule | None:
    return semantics.rules.get(name) or COMMON_RULES.get(name)


def traits_of(node: Node, model: Model) -> Traits:
    """A layer's settings in neutral terms; empty where its format has none for it, or they make no sense."""
    describe = model.semantics.traits.get(node.operator.rule) if model.semantics and node.operator else None
    if describe is None:
        return Traits()
    if node.graph:
        node.graph.analyse()
    try:
        return describe(node)
    except (ShapeError, UnknownShapeError, ModelError, *RULE_FAILURES):
        return Traits()


@collector_paused()
def _infer(semantics: Semantics, graph: Graph) -> None:
    inference = _Inference(graph, semantics)
    for value in graph.inputs:
        inference.start_input(value)
    for node in graph.nodes:
        inference.visit(node)
    if graph.findings:
        graph.findings = findings_by_cause(graph)


class _Inference:
    def __init__(self, graph: Graph, semantics: Semantics) -> None:
        self.graph = graph
        self.semantics = semantics
        self.inputs = set(graph.inputs)
        self.disputed: set[Value] = set()
        """Values whose stored shape is wrong for a cause that has been reported."""
        # Each takes a pass over a layer's inputs, so it is worked out once for all its outputs.
        self.unknown: Unknown | None = None
        self.is_explained: bool | None = None

    def report(self, severity: Severity, code: Code, message: str, node: Node) -> None:
        self.graph.findings.append(Finding(severity, code, message, node))

    def start_input(self, value: Value) -> None:
        if value.given_shape is not None:
            value.is_resized |= value.stored_shape is None or conflicts(value.stored_shape, value.given_shape)
            value.current_shape, value.current_origin = value.given_shape, "given"
            value.current_unknown = None
        value.current_dtype = value.current_dtype or self.semantics.dtype
        shape = value.current_shape
        if len(value.current_axes) != len(shape or ()):
            value.current_axes = ""
        if value.current_unknown is None and (shape is None or None in shape):
            missing = "no size" if shape is None else "only part of the size"
            reason = f"the file states {missing} of this input; {advice.GIVE_INPUT_SIZES}"
            value.current_unknown = Unknown(reason, value.name)

    def visit(self, node: Node) -> None:
        outcome = self.apply_rule(node)
        kind = node.operator.kind if node.operator else None
        if outcome.macs is not None:
            node.current_macs = outcome.macs
        elif kind is not None and kind not in kinds.PRODUCTS and kind not in ("if", "loop", "call", "custom"):
            node.current_macs = 0
        self.settle_weights(node, outcome)
        is_resized = False
        for value in node.inputs:
            is_resized = is_resized or value.is_resized
        self.unknown = self.is_explained = None
        for index, value in enumerate(node.outputs):
            if value.absent or (value in self.inputs and not self.takes_rule_shape(value, outcome, index)):
                continue
            value.is_resized = is_resized
            self.settle_shape(node, value, outcome.shapes[index] if index < len(outcome.shapes) else None, outcome)
            self.settle_details(node, value, index, outcome)

    @staticmethod
    def takes_rule_shape(value: Value, outcome: Outcome, index: int) -> bool:
        """Whether the rule of a data layer knows the size of a graph input that the user has left alone."""
        return value.given_shape is None and index < len(outcome.shapes) and outcome.shapes[index] is not None

    def apply_rule(self, node: Node) -> Outcome:
        if node.operator is None:
            return Outcome((), reason=f"{node.op} is not a known operator")
        rule = find_rule(node.operator.rule, self.semantics)
        if rule is None:
            return Outcome((), reason=f"there is no shape rule for {node.op}")
        try:
            outcome = rule(node)
            for shape in outcome.shapes:
                if shape:
                    _validate(shape)
        except ShapeError as error:
            outcome = Outcome((), reason=str(error), problem=error)
        except (UnknownShapeError, ModelError) as reason:
            return Outcome((), reason=str(reason))
        except RULE_FAILURES:
            fault = malformation(node)
            outcome = Outcome((), reason=str(fault), problem=fault)
        if problem := outcome.problem:
            names_inputs = problem.code in ("shape-mismatch", "window-too-large") and node.inputs
            inputs = f"{INPUTS_REMARK}{describe_inputs(node)})" if names_inputs else ""
            cause, stop, cure = str(problem).partition(". ")
            self.report(problem.severity, problem.code, f"{cause}{inputs}{stop}{cure}", node)
        return outcome

    def settle_weights(self, node: Node, outcome: Outcome) -> None:
        if node.current_weights is None:
            if outcome.weights is not None:
                node.current_weights = outcome.weights
            elif node.operator and (outcome.shapes or not node.operator.weights):
                node.current_weights = ()
        elif outcome.weights and not outcome.problem:
            implied = {tensor.label: tensor for tensor in outcome.weights}
            for stored in node.current_weights:
                expected = implied.get(stored.label)
                if expected is not None and _contradicts(stored, expected):
                    sizes = f"is {format_shape(stored.shape)}, but the layer needs {format_shape(expected.shape)}"
                    cure = "Do the weights, and the size of the input, belong to this model?"
                    self.report("error", "weight-shape", f"its {stored.label} {sizes}. {cure}", node)
                    node.current_macs = None
                    break

    def settle_shape(self, node: Node, value: Value, inferred: Shape | None, outcome: Outcome) -> None:
        stored = None if value.is_resized else value.stored_shape
        if stored is None:
            shape = inferred
        elif not conflicts(stored, inferred):
            shape = merge(stored, inferred)
        else:
            shape = stored if self.semantics.trusts_stored_shapes else inferred
            self.disputed.add(value)
            if self.is_explained is None:
                self.is_explained = not self.disputed.isdisjoint(node.inputs)
            if not self.is_explained:
                sizes = f"{format_shape(stored)} for {value.name}, but its inputs give {format_shape(inferred)}"
                self.report("warning", "stored-shape", f"the file states {sizes}. Is it from another input size?", node)
        value.current_shape = shape
        value.current_origin = "unknown" if shape is None else "stored" if shape == stored else "inferred"
        if shape is not None and None not in shape:
            value.current_unknown = None
        elif value not in self.inputs:
            value.current_unknown = self.unknown = self.unknown or _why_unknown(node, outcome)

    def settle_details(self, node: Node, value: Value, index: int, outcome: Outcome) -> None:
        first = node.inputs[0] if node.inputs else None
        if value.current_dtype is None:
            if index < len(outcome.dtypes):
                value.current_dtype = outcome.dtypes[index]
            elif outcome.shapes:
                value.current_dtype = (first and first.current_dtype) or self.semantics.dtype
        if index < len(outcome.contents):
            value.contents = outcome.contents[index]
        rank = len(value.current_shape or ())
        if len(outcome.axes) == rank:
            value.current_axes = outcome.axes
        elif len(value.current_axes) != rank:
            keeps = first is not None and len(first.current_axes) == rank and node.kind in kinds.KEEPS_AXES
            value.current_axes = first.current_axes if first and keeps else ""


def _validate(shape: Shape) -> None:
    limits.RANK.check(len(shape), "its output")
    for dim in shape:
        if isinstance(dim, int):
            if dim < 0:
                raise ShapeError(f"its output would be {format_shape(shape)}")
            if dim > limits.DIMENSION.most:
                limits.DIMENSION.check(dim, "its output")
        elif dim is not None and not isinstance(dim, str):
            raise TypeError(f"{dim!r} is no size")


def _contradicts(stored: Tensor, expected: Tensor) -> bool:
    """Ones are passed over, since old files pad shapes with them."""
    if stored.shape == expected.shape or stored.size is None or expected.size is None:
        return False
    return [dim for dim in stored.shape or () if dim != 1] != [dim for dim in expected.shape or () if dim != 1]


def _why_unknown(node: Node, outcome: Outcome) -> Unknown:
    if not outcome.reason:
        for value in node.inputs:
            if value.current_unknown:
                return value.current_unknown
            if value.current_shape is None and not value.absent:
                return Unknown("no earlier layer writes this value", value.name)
    return Unknown(outcome.reason or "the size is not fixed until the model runs", node.name)
