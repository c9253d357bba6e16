"""Telling the user which layers can't be converted, why, and which part of the model can."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from netloupe import advice
from netloupe.convert.errors import NotConvertibleError, OpsetTooOldError
from netloupe.convert.opsets import is_available
from netloupe.convert.part import Part, ValueNames, reached_from
from netloupe.convert.sizes import NOT_TENSORS
from netloupe.errors import ModelError, printable
from netloupe.model import Node, Value
from netloupe.model.facts import Table
from netloupe.model.text import plural
from netloupe.ops import Lowered

Refused = Mapping[Node, NotConvertibleError]

_MAX_SUGGESTED_ENDS = 12
_ABOUT_SIZES = re.compile(r"\b(free|fixed|shapes?|sizes?|rank|length)\b")


class RefusalError(ModelError):
    """Some layers can't be converted. The message is one line, but a terminal or page can lay out its three parts."""

    def __init__(self, heading: str, causes: Sequence[str] = (), remedies: Sequence[str] = ()) -> None:
        super().__init__(" ".join([heading, *causes, *remedies]))
        self.heading = printable(heading)
        self.causes = list(map(printable, causes))
        self.remedies = list(map(printable, remedies))


def refusal(name: str, part: Part, table: Table[Lowered], refused: Refused, ends: Sequence[str]) -> RefusalError:
    """The error that lists the refused layers. `ends` names the outputs of a part that can be converted."""
    after = _after(part, refused)
    causes = {node: error for node, error in refused.items() if not _is_consequence(node, table, after)} or refused
    groups: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for node, error in causes.items():
        groups[node.op, str(error)].append(node.name or f"layer {node.index}")
    lines = [
        f"{', '.join(names)} ({op}): {reason}{'' if reason.endswith(('.', '?')) else '.'}"
        for (op, reason), names in groups.items()
    ]
    remedies = []
    if hidden := len(refused) - len(causes):
        remedies.append(f"{plural(hidden, 'later layer')} could not be tried without the results of these.")
    if (opset := needed_opset(causes)) and is_available(opset):
        remedies.append(f"{advice.CHOOSE_OPSET} {opset}, or leave the opset open.")
    if _has_free_size(part.inputs, table) and any(_may_need_sizes(node, e, table) for node, e in causes.items()):
        remedies.append(f"Where a free size is the cause, {advice.GIVE_INPUT_SIZES}.")
    heading = f"{name}: {plural(len(causes), 'layer')} can't be converted exactly."
    return RefusalError(heading, lines, [*remedies, advice.convert_part(ends)] if ends else remedies)


def needed_opset(refused: Refused) -> int:
    return max((error.needed for error in refused.values() if isinstance(error, OpsetTooOldError)), default=0)


def ends_before(part: Part, table: Table[Lowered], refused: Refused) -> list[str]:
    """The last values that depend on no refused layer. If there are too many, inputs of refused layers come first."""
    downstream, inputs = _after(part, refused), set(part.inputs)
    varying, nodes = reached_from(part.inputs, part.nodes), set(part.nodes)
    readers = [*refused, *(node for node in part.nodes if not downstream.isdisjoint(node.inputs))]
    waiting = [*(value for node in readers for value in node.inputs), *part.outputs]
    ends, seen = [], set[Value]()
    for value in waiting:
        if (
            value in seen
            or value in downstream
            or value in inputs
            or value not in varying
            or value.producer not in nodes
        ):
            continue
        seen.add(value)
        fact, producer = table.facts[value], value.producer
        assert producer is not None
        # The copies that a fork makes would be outputs with odd names and equal contents.
        if fact.shape is None or fact.dtype in (None, *NOT_TENSORS) or producer.kind == "fork":
            waiting += producer.inputs
        else:
            ends.append(value)
    return list(map(ValueNames(part.graph).name_of, ends[:_MAX_SUGGESTED_ENDS]))


def _after(part: Part, refused: Refused) -> set[Value]:
    written = (value for node in refused for value in node.outputs if not value.absent)
    return reached_from(written, part.nodes).difference(part.starts)


def _is_consequence(node: Node, table: Table[Lowered], after: set[Value]) -> bool:
    """Whether a layer may have failed only because an earlier one left its input unknown."""
    unknown = (v for v in node.inputs if v in after and (v in table.unknown or table.facts[v].dtype is None))
    if node.operator is None or not any(unknown):
        return False
    lowered = table.layers[node.index]
    is_stated = bool(lowered.steps or not node.operator.rule) and bool(lowered.inexact)
    return not is_stated or bool(_ABOUT_SIZES.search(lowered.inexact)) or lowered.inexact.startswith("the effect of")


def _has_free_size(values: Sequence[Value], table: Table[Lowered]) -> bool:
    shapes = (table.facts[value].shape for value in values if value in table.facts)
    return any(shape is None or not all(isinstance(dim, int) for dim in shape) for shape in shapes)


def _may_need_sizes(node: Node, error: NotConvertibleError, table: Table[Lowered]) -> bool:
    if node.operator is None or isinstance(error, OpsetTooOldError):
        return False
    lowered = table.layers[node.index]
    is_stated = bool(lowered.steps and lowered.inexact)
    return _has_free_size(node.inputs, table) and (not is_stated or bool(_ABOUT_SIZES.search(str(error))))
