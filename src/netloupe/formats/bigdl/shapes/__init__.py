"""BigDL's shape rules, and how they apply to tables, to layers that run several times, and to inner modules."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from netloupe.formats.bigdl.shapes import axes, operations, products, windows
from netloupe.model import Node, Shape, Value
from netloupe.rules import Outcome, Rule, Semantics, ShapeError, UnknownShapeError
from netloupe.rules.common import COMMON_RULES
from netloupe.rules.dims import input_shape, product

_FAMILIES = (axes, operations, products, windows)
_FAILURES = (ShapeError, UnknownShapeError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError)

Shapes = dict[Value, Shape | None]


class Run(NamedTuple):
    """One application of a layer. Inside a MapTable there are several."""

    inputs: list[Value]
    outputs: list[Value]
    like: Sequence[Value] = ()
    """The values that the outputs repeat, or take their leading axes from."""
    is_open: bool = False
    """Whether it is not known how many outputs there are."""


class Evaluator:
    """For one model: it knows how each layer is connected."""

    def __init__(self, dtype: str) -> None:
        self._runs: dict[Node, list[Run]] = {}
        self._rules: dict[str, Rule] = {name: rule for family in _FAMILIES for name, rule in family.RULES.items()}
        self._rules |= {name: rule for name, rule in COMMON_RULES.items() if name != "stored"}
        self._rules |= {"wrapper": self._wrapper, "time_distributed": self._time_distributed}
        names = [*self._rules, "route", "bottle"]
        traits = {name: traits for family in _FAMILIES for name, traits in family.TRAITS.items()}
        self.semantics = Semantics(dict.fromkeys(names, functools.partial(self._outcome, shapes={})), traits, dtype)

    def add_run(self, node: Node, run: Run) -> None:
        self._runs.setdefault(node, []).append(run)

    def probe(self, node: Node, shapes: Shapes, sizes: Mapping[str, Shape]) -> int | None:
        """Add a layer's output shapes to `shapes`, touching no value. Its MACs, if they are known."""
        if node.operator is None or node.operator.rule not in self.semantics.rules or node not in self._runs:
            return None
        for value in node.inputs:
            shapes[value] = self.probed_shape(value, shapes, sizes)
        try:
            outcome = self._outcome(node, shapes)
        except _FAILURES:
            outcome = Outcome(())
        for index, value in enumerate(node.outputs):
            shapes[value] = outcome.shapes[index] if index < len(outcome.shapes) else None
        return outcome.macs if outcome.shapes else None

    @staticmethod
    def probed_shape(value: Value, shapes: Shapes, sizes: Mapping[str, Shape]) -> Shape | None:
        """A value that no probe has reached is an input."""
        if value in shapes:
            return shapes[value]
        return sizes.get(value.name, sizes.get("", value.stored_shape))

    def _outcome(self, node: Node, shapes: Shapes) -> Outcome:
        """`shapes` stand in for those that the values have."""
        outcomes = [self._run(node, run, shapes) for run in self._runs[node]]
        if len(outcomes) == 1:
            return outcomes[0]
        macs = [outcome.macs for outcome in outcomes]
        return Outcome(
            [shape for outcome in outcomes for shape in outcome.shapes],
            None if None in macs else sum(filter(None, macs)),
        )

    def _run(self, node: Node, run: Run, shapes: Shapes) -> Outcome:
        if run.is_open:
            if run.inputs and run.inputs[0].current_shape is None:
                return Outcome((), 0)
            raise UnknownShapeError("it is not known how long its table is")
        rule = node.operator.rule if node.operator else ""
        like = [shapes.get(value, value.current_shape) for value in run.like]
        if rule == "route":
            return Outcome(
                like,
                0,
                dtypes=[value.current_dtype for value in run.like],
                axes=run.like[0].current_axes if like else "",
            )
        single = node if not shapes and len(self._runs[node]) == 1 else _stand_in(node, run, shapes)
        outcome = axes.bottle(single, like) if rule == "bottle" else self._rules[rule](single)
        if outcome.macs is None and not products.has_macs(node):
            outcome.macs = 0
        return outcome

    def _body(self, node: Node, inputs: Sequence[Shape | None]) -> Outcome:
        """The body's own analysis reports its faults, so this only works out what comes out of it."""
        body = next(iter(node.subgraphs.values()), None)
        if body is None:
            raise UnknownShapeError("it holds no module")
        shapes: Shapes = dict(zip(body.inputs, inputs, strict=False))
        for value, outer in zip(body.inputs, node.inputs, strict=False):
            value.given_shape, value.current_unknown = shapes[value], outer.current_unknown
        macs = [self.probe(inner, shapes, {}) for inner in body.nodes]
        outputs = [shapes.get(value) for value in body.outputs]
        is_own_gap = None in outputs and None not in inputs
        reason = f"the output of its inner {body.name} is not known" if is_own_gap else ""
        return Outcome(outputs, None if None in macs else sum(filter(None, macs)), reason=reason)

    def _wrapper(self, node: Node) -> Outcome:
        outcome = self._body(node, [value.current_shape for value in node.inputs])
        outcome.dtypes = [None] * len(outcome.shapes)
        return outcome

    def _time_distributed(self, node: Node) -> Outcome:
        shape = input_shape(node)
        if shape is not None and len(shape) < 2:
            raise ShapeError("needs an input with a batch and a time axis")
        merged = [
            value.current_shape and (product(value.current_shape[:2]), *value.current_shape[2:])
            for value in node.inputs
        ]
        outcome = self._body(node, merged)
        outcome.shapes = [
            None if inner is None else (*(shape or (None, None))[:2], *inner[1:]) for inner in outcome.shapes
        ]
        return outcome


def _stand_in(node: Node, run: Run, shapes: Shapes) -> Node:
    inputs = []
    for value in run.inputs:
        inputs.append(Value(value.name, shapes.get(value, value.current_shape), value.current_dtype))
        inputs[-1].producer = value.producer
    return Node(
        node.name,
        node.op,
        node.operator,
        inputs,
        run.outputs,
        node.attributes,
        node.stored_weights,
        subgraphs=node.subgraphs,
    )
