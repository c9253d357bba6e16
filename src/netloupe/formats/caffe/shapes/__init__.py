"""Caffe's shape rules, and what holds for all of them: ports, forks' fields and shared weights."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence

from netloupe.catalog import Port
from netloupe.formats.caffe.shapes import forks, learned, tensors, windows
from netloupe.formats.caffe.weights import shared_names
from netloupe.model import Graph, Node, Severity, Tensor, format_shape
from netloupe.model.shape import conflicts, merge
from netloupe.rules import Outcome, Rule, Semantics, ShapeError, UnknownShapeError

_FAMILIES = (windows, learned, tensors, forks)
_GEOMETRY = re.compile(
    r"kern|strid|pad|dila|hole|ceil|round|pool|shuffl|ax[ie]s|dim|shape|size|depth|num_o|factor|dens"
)
_KEEPS_SHAPE = frozenset({"batch_norm", "channel_weights", "clip", "elementwise", "loss", "relu", "softmax", "sink"})

SharedWeights = dict[tuple[Graph | None, str], Tensor]


def semantics() -> Semantics:
    """For one model: it remembers the implied weights that layers share."""
    shared: SharedWeights = {}
    rules = {name: rule for family in _FAMILIES for name, rule in family.RULES.items()}
    return Semantics(
        rules={name: functools.partial(_apply, rule, name not in _KEEPS_SHAPE, shared) for name, rule in rules.items()},
        traits={name: traits for family in _FAMILIES for name, traits in family.TRAITS.items()},
    )


def _apply(rule: Rule, has_geometry: bool, shared: SharedWeights, node: Node) -> Outcome:
    foreign = _foreign_fields(node)
    if has_geometry and (doubtful := next(filter(_GEOMETRY.search, foreign), None)):
        raise UnknownShapeError(f"its field {doubtful} is not known, and may change the size")
    try:
        outcome = rule(node)
    except ShapeError as error:
        if foreign or (node.operator and node.operator.extra.get("fork")):
            error.severity = "warning"  # another fork's layer of this name may accept it
        raise
    outcome.problem = outcome.problem or _port_problem(node)
    if outcome.weights and node.current_weights is None:
        _share(node, outcome, shared)
    return outcome


def _foreign_fields(node: Node) -> list[str]:
    """Caffe ignores another type's block, so one counts only where other fields point to a fork."""
    known = node.operator.attribute_by_name if node.operator else {}
    names = [name for name in node.attributes if name not in known]
    return names if any(not name.endswith("_param") for name in names) else []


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
            severity: Severity = "warning" if node.operator.extra.get("fork") else "error"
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
