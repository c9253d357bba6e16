"""Compares the attributes and weights of matched layers as the files store them, beyond their operations."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.analysis.diff.comparing.groups import Findings
from netloupe.analysis.diff.comparing.settings import attribute_changes
from netloupe.analysis.diff.comparing.weights import compare_tensors
from netloupe.analysis.diff.graph.vertices import OperationGraph
from netloupe.analysis.diff.numbers.constants import NO_VALUES
from netloupe.analysis.diff.result import Change
from netloupe.inference import semantics_of
from netloupe.model import Node


def compare_as_stated(
    found: Findings, left: Sequence[Node], right: Sequence[Node], graphs: Sequence[OperationGraph]
) -> None:
    """Compares a match's layers. An inexact layer is unchecked, unless both have equal, catalogued attributes."""
    ours, theirs = graphs
    reasons = []
    if ours.inexact or theirs.inexact:
        sides = zip((left, right), graphs, strict=True)
        reasons = [f"{n.op:.100}: {graph.inexact[n]}" for nodes, graph in sides for n in nodes if n in graph.inexact]
    are_weights = ours.model.semantics is None and theirs.model.semantics is None
    is_one_format = are_weights or ours.model.format == theirs.model.format
    is_one_operator = is_one_format and len(left) == len(right) == 1 and left[0].op == right[0].op
    # A different function is a changed attribute if both layers have one operator, and else a changed operator.
    for index, change in enumerate(found.changes):
        if change.name == "function":
            found.changes[index] = change._replace(kind="attribute" if is_one_operator else "op")
    if not is_one_operator:
        if reasons:
            found.unchecked.setdefault("settings", reasons[0])
            if is_one_format and len(left) == len(right) == 1 and not found.changes:
                found.changes.append(Change("op", "operator", left[0].op, right[0].op))
        return
    (a,), (b,) = left, right
    if a.attributes != b.attributes:
        found.changes += _attribute_changes(a, b, bool(reasons) and not found.changes, ours)
    if not reasons:
        return
    if not (found.changes and found.weights):
        _compare_own_weights(found, a, b)
    if not (_is_known(a) and _is_known(b)):
        found.unchecked.setdefault("settings", reasons[0])


def _attribute_changes(left: Node, right: Node, takes_all: bool, graph: OperationGraph) -> list[Change]:
    """The changed attributes that the operations don't reveal: those for training or speed, and a data layer's."""
    has_one_shape = [value.stored_shape for value in left.outputs] == [value.stored_shape for value in right.outputs]
    if takes_all or (left.kind == "input" and has_one_shape):
        return attribute_changes(left, right)
    return attribute_changes(left, right, semantics_of(graph.model).ignored_attributes)


def _compare_own_weights(found: Findings, left: Node, right: Node) -> None:
    """Compares the weights stored in two layers. Weights that are inputs were already compared as operands."""
    if left.known_weights is None or right.known_weights is None:
        found.unchecked.setdefault("weights", NO_VALUES)
        return
    are_inputs = any(value.constant for node in (left, right) for value in node.inputs)
    own = Findings()
    compare_tensors(own, *([] if are_inputs else node.weights for node in (left, right)))
    own.weights = [] if found.weights else own.weights
    found.add(own)


def _is_known(node: Node) -> bool:
    """Whether the catalogue covers a layer fully. A custom layer may have settings or weights that can't be seen."""
    known = node.operator.attribute_by_name if node.operator else None
    is_module = node.graph is not None and not (node.inputs or node.outputs)
    is_plain = (node.kind != "custom" or is_module) and not node.subgraphs
    return known is not None and is_plain and all(name in known for name in node.attributes)
