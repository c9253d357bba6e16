"""Running the lowering, or the shape rule, of one node."""

from __future__ import annotations

import functools
import traceback
import warnings
from collections.abc import Container, Sequence
from pathlib import PurePath

from msgspec.structs import replace

from netloupe.catalog import kinds
from netloupe.errors import OUT_OF_MEMORY, ModelError
from netloupe.inference.common import COMMON_RULES, SHAPES_ONLY, macs_by_kind
from netloupe.model import Fact, Node
from netloupe.ops import Builder, Layer, Lowered, Lowering, ShapeError, Slot, UnknownShapeError
from netloupe.ops.errors import InternalErrorWarning
from netloupe.ops.layer import Surroundings
from netloupe.rules import Rule, Semantics


def find_lowering(name: str, semantics: Semantics) -> Lowering | None:
    if name in semantics.rules and name not in semantics.lowerings:
        return functools.partial(_apply_rule, semantics.rules[name])
    return semantics.lowerings.get(name) or COMMON_RULES.get(name)


def lower(
    node: Node, inputs: Sequence[Fact | None], semantics: Semantics, borrowers: Container[str], around: Surroundings
) -> tuple[Lowered, bool]:
    """Lower a node for these inputs. Also returns whether identical nodes may reuse the result."""
    operator = node.operator
    if operator is None:
        return Lowered(inexact="its operator is not known", reason=f"{node.op} is not a known operator"), True
    lowering = find_lowering(operator.rule, semantics)
    if lowering is None:
        reason = f"there is no shape rule for {node.op}"
        return Lowered(macs=macs_by_kind(operator.kind), inexact="what it computes is not known", reason=reason), True
    layer = Layer(node, operator, inputs, semantics.repair, around)
    graph = Builder(len(inputs) + len(node.outputs))
    try:
        result = lowering(layer, graph)
    except ShapeError as error:
        return _failed(layer, str(error), error.with_traceback(None)), layer.is_reusable
    except (UnknownShapeError, ModelError) as reason:
        return _failed(layer, str(reason), layer.problem or graph.problem), layer.is_reusable
    except (*OUT_OF_MEMORY, InternalErrorWarning):
        raise
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        crash = f"{type(error).__name__}: {error!s:.200} ({PurePath(place.filename).name}, line {place.lineno})"
        message = f"netloupe has an internal error in its handling of {operator.name}, which is no fault of the file"
        warnings.warn(f"{message}: {crash!a}", InternalErrorWarning, stacklevel=1)
        return replace(_failed(layer, message, None), has_crashed=True), layer.is_reusable
    outputs = (result,) if isinstance(result, Slot) else tuple(result)
    problem = layer.problem or graph.problem
    inexact = SHAPES_ONLY if operator.name in borrowers else _why_inexact(node, layer, graph, outputs, semantics)
    has_wrong_weights = problem is not None and problem.code == "weight-shape" and graph.macs != 0
    lowered = Lowered(
        tuple(graph.steps),
        outputs,
        None if has_wrong_weights else graph.macs,
        str(problem) if problem and problem.severity == "error" else inexact,
        graph.unknown_reason,
        problem,
        tuple(layer.implied_weights),
        tuple(layer.bodies.items()),
    )
    return lowered, layer.is_reusable


def _failed(layer: Layer, reason: str, problem: ShapeError | None) -> Lowered:
    return Lowered(
        macs=macs_by_kind(layer.operator.kind),
        inexact=reason or "the shape of its input is not known",
        reason=reason,
        problem=problem,
        bodies=tuple(layer.bodies.items()),
    )


def _why_inexact(node: Node, layer: Layer, graph: Builder, outputs: Sequence[Slot | None], semantics: Semantics) -> str:
    if layer.operator.kind == "input":
        return ""
    if stated := graph.inexact_reason or layer.inexact_reason:
        return stated
    if name := layer.unread_attribute(semantics.ignored_attributes):
        return f"the effect of its attribute {name} is not known"
    if operand := layer.unread_operand():
        return f"the effect of its {operand} is not known"
    return ""


def _apply_rule(rule: Rule, layer: Layer, graph: Builder) -> Sequence[Slot]:
    """Run a plug-in's shape rule. Such a rule trusts the attributes, so a failure only leaves the shapes unknown."""
    node = layer.node
    inputs = [layer.optional_input(index) for index in range(layer.input_count)]
    first = inputs[0].fact if inputs and inputs[0] else Fact()
    try:
        outcome = rule(node)
        facts = []
        for index, shape in enumerate(outcome.shapes):
            letters = (outcome.axes, first.axes if node.kind in kinds.KEEPS_AXES else "")
            axes = next((axes for axes in letters if len(axes) == len(shape or ())), "")
            dtype = outcome.dtypes[index] if index < len(outcome.dtypes) else first.dtype
            facts.append(Fact(None if shape is None else tuple(shape), dtype, axes))
        macs = macs_by_kind(layer.operator.kind) if outcome.macs is None else outcome.macs
        outputs = graph.opaque(SHAPES_ONLY, inputs, *facts, macs=macs)
    except (ShapeError, UnknownShapeError, ModelError, *OUT_OF_MEMORY):
        raise
    except Exception as error:
        raise UnknownShapeError(f"the rule for {node.op} has failed: {error!s:.200}") from None
    graph.explain(outcome.reason)
    if node.stored_weights is None:
        layer.implied_weights += outcome.weights or ()
    for tensor in outcome.weights or ():
        layer.optional_weight(tensor.label, tensor.shape)
    return outputs
