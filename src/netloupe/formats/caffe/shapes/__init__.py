"""Caffe's shape rules, and what holds for all of them: ports, forks' fields and shared weights."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from netloupe.catalog import Port
from netloupe.formats.caffe.shapes import forks, learned, tensors, windows
from netloupe.formats.caffe.shapes.foreign import foreign_fields, named_like_a_size, numbered_integer, unread_settings
from netloupe.formats.caffe.unreadable import UNREADABLE, unreadable_rule
from netloupe.formats.caffe.weights import shared_names
from netloupe.model import Graph, Node, Severity, Tensor, format_shape
from netloupe.model.shape import conflicts, merge
from netloupe.rules import Outcome, Rule, Semantics, ShapeError, UnknownShapeError

_FAMILIES = (windows, learned, tensors, forks)
_KEEPS_SHAPE = frozenset({"batch_norm", "channel_weights", "clip", "elementwise", "loss", "relu", "softmax", "sink"})
_SIZED_WITHOUT_SETTINGS = _KEEPS_SHAPE | {
    *("accuracy", "class_loss", "pair_loss", "detection_evaluate", "detection_output"),
    *("eltwise", "fork_batch_norm", "lrn", "mvn", "scale", "shuffle_channel"),
}
"""Rules whose output has the same size whatever the layer's known settings are."""

SharedWeights = dict[tuple[Graph | None, str], Tensor]


def semantics() -> Semantics:
    """For one model: it remembers the implied weights that layers share."""
    shared: SharedWeights = {}
    rules = {name: rule for family in _FAMILIES for name, rule in family.RULES.items()}
    applied = {name: functools.partial(_apply, rule, name, shared) for name, rule in rules.items()}
    return Semantics(
        rules={**applied, UNREADABLE.rule: unreadable_rule},
        traits={name: traits for family in _FAMILIES for name, traits in family.TRAITS.items()},
    )


def _apply(rule: Rule, rule_name: str, shared: SharedWeights, node: Node) -> Outcome:
    unread = unread_settings(node)
    doubtful = None if rule_name in _KEEPS_SHAPE else named_like_a_size(node)
    if rule_name not in _SIZED_WITHOUT_SETTINGS:
        doubtful = doubtful or unread or numbered_integer(node)
    if doubtful:
        raise UnknownShapeError(f"its field {doubtful.removeprefix('field ')} is not known, and may change the size")
    try:
        outcome = rule(node)
    except ShapeError as error:
        if foreign_fields(node) or (node.operator and node.operator.fork):
            error.severity = "warning"  # another fork's layer of this name may accept it
        raise
    if unread and outcome.weights:  # their shapes would rest on defaults
        outcome.weights = [Tensor(t.name, None, t.dtype, role=t.role) for t in outcome.weights]
    outcome.problem = outcome.problem or _port_problem(node)
    if outcome.weights and node.stored_weights is None:
        _share(node, outcome, shared)
    return outcome


def _port_problem(node: Node) -> ShapeError | None:
    if node.operator is None:
        return None
    sides: Sequence[tuple[str, int, Sequence[Port]]] = (
        ("bottom", len(node.inputs), node.operator.inputs),
        ("top", len(node.outputs), node.operator.outputs),
    )
    for side, count, ports in sides:
        least = sum(not port.optional for port in ports)
        if count < least:
            severity: Severity = "warning" if node.operator.fork else "error"
            return ShapeError(f"needs at least {least} {side}(s), but has {count}", "port-count", severity)
        if count > len(ports) and not any(port.variadic for port in ports):
            message = f"takes at most {len(ports)} {side}(s), but has {count}. Is it written for a fork?"
            return ShapeError(message, "port-count", "warning")
    return None


def _share(node: Node, outcome: Outcome, shared: SharedWeights) -> None:
    weights = list(outcome.weights or ())
    for index, name in shared_names(node.attributes).items():
        if index < len(weights):
            own = weights[index]
            own.name = name
            owner = shared.setdefault((node.graph, name), own)
            if not conflicts(owner.shape, own.shape):
                owner.shape = merge(owner.shape, own.shape)
            elif owner.size is None or owner.size != own.size or not _is_permissive(node, index):
                sizes = f"as {format_shape(own.shape)}, but an earlier layer has it as {format_shape(owner.shape)}"
                outcome.problem = outcome.problem or ShapeError(f"needs the shared {name} {sizes}", "weight-shape")
                continue
            weights[index] = owner
    outcome.weights = weights


def _is_permissive(node: Node, index: int) -> bool:
    return bool(node.attributes["param"][index].get("share_mode") == "PERMISSIVE")
