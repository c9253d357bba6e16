"""Checks one layer against one condition of a profile, and explains a failure."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from netloupe.analysis.check.profile.expressions import Expression, Lookup, Term
from netloupe.analysis.check.profile.logic import NUMBER, Type, Unknown, truth_of
from netloupe.analysis.check.profile.operands import Operands
from netloupe.analysis.check.profile.settings import SETTINGS, setting_of
from netloupe.analysis.check.profile.tensors import FIELDS, GROUPS, ONLY_THE_FIRST, Operand
from netloupe.catalog import kinds
from netloupe.model import Details, Model, Node
from netloupe.model.finding import Detail
from netloupe.model.text import list_some

TYPES: Mapping[str, Type] = {
    "kind": Type("word", words=kinds.ALL),
    "activation": Type("word", words=kinds.ACTIVATIONS | {"none"}),
    "input_count": NUMBER,
    "macs": NUMBER,
    "opset": NUMBER,
    **{name: setting.type for name, setting in SETTINGS.items()},
    **{f"{group}.{name}": field.type for group in GROUPS for name, field in FIELDS.items()},
}
"""The type of every name that a condition can use, except `attributes.NAME`."""

_DEMANDS = {
    "<": ("less than", "limit"),
    "<=": ("at most", "limit"),
    ">": ("more than", "minimum"),
    ">=": ("at least", "minimum"),
    "==": ("", "expected"),
    "!=": ("other than", "excluded"),
    "in": ("one of", "expected"),
    "not in": ("none of", "excluded"),
}
_AWAITS_CONVERSION = Unknown("the conversion decides it", awaits_conversion=True)
_WITH_WEIGHTS = ("convolution", "deconvolution", "dense")
_MAX_ITEMS = 16


class Condition(NamedTuple):
    require: Expression | None
    """What must hold. `None` for a limit that the maker has not published, which can never be checked."""
    when: Expression | None = None
    note: str = ""
    exceptions: frozenset[str] = frozenset()
    is_general: bool = False
    """Whether the condition is for all layers, and so skips those that lack a setting which it names."""

    @property
    def text(self) -> str:
        demand = self.require.term.text if self.require else self.note
        return f"{demand} when {self.when.term.text}" if self.when else demand


class Verdict(NamedTuple):
    """Why a layer falls back to the CPU, or may do so."""

    place: Literal["cpu", "unknown"]
    cause: str
    """The cause without this layer's values, so that layers with the same cause can be grouped."""
    reason: str
    details: Details = {}


class LayerView:
    """Supplies the values of one layer that conditions refer to."""

    def __init__(self, node: Node, model: Model, operands: Operands, *, needs_conversion: bool) -> None:
        self.node = node
        self._model = model
        self._operands = operands
        self._needs_conversion = needs_conversion
        self._values: dict[str, Any] = {}

    @functools.cached_property
    def _all_operands(self) -> list[Operand]:
        return self._operands.of(self.node)

    def members(self, group: str) -> list[Operand]:
        found = [operand for operand in self._all_operands if operand.role in GROUPS[group]]
        return found[:1] if group in ONLY_THE_FIRST else found

    def lookup(self, chosen: Mapping[str, Operand], name: str) -> Any:
        """The value of a name in a condition. `chosen` has the operand that each group currently stands for."""
        group, _, field = name.partition(".")
        if group in chosen:
            is_lost = self._needs_conversion and not FIELDS[field].survives_conversion
            return _AWAITS_CONVERSION if is_lost else FIELDS[field].read(chosen[group])
        if name not in self._values:
            self._values[name] = self._attribute(field) if field else self._setting(name)
        return self._values[name]

    def _attribute(self, name: str) -> Any:
        if self._needs_conversion:
            return _AWAITS_CONVERSION
        value = self.node.label(name)
        if isinstance(value, list | tuple) and all(isinstance(item, int | float | str) for item in value):
            return tuple(value)
        if isinstance(value, int | float | str):
            return value
        # An attribute that no operator has is a misspelling, and must not pass for one that this layer lacks.
        is_known = any(name in operator.attribute_by_name for operator in self._model.catalog or ())
        is_missing = is_known and self.node.operator is not None and name not in self.node.operator.attribute_by_name
        return Unknown(f"it has no value for the attribute {name}", is_missing and value is None)

    def _setting(self, name: str) -> Any:
        node = self.node
        match name:
            case "kind":
                return node.kind
            case "activation":
                return node.activation or "none"
            case "input_count":
                return len(self.members("inputs"))
            case "macs":
                return Unknown("its MACs are not known") if node.macs is None else node.macs
            case "opset":
                if self._needs_conversion:
                    return _AWAITS_CONVERSION
                stated = re.search(r"\bopset (\d+)", self._model.version)
                return int(stated[1]) if stated else Unknown("the model has no opset", self._model.format != "onnx")
        if self._needs_conversion and SETTINGS[name].follows_layout:
            return _AWAITS_CONVERSION
        return setting_of(name, node)


@functools.lru_cache(maxsize=1024)
def _groups_in(*names: str) -> list[str]:
    return [group for group in dict.fromkeys(name.partition(".")[0] for name in names) if group in GROUPS]


def judge(condition: Condition, layer: LayerView) -> Verdict | None:
    """Checks a condition for every operand of the groups that it names. `None` if it holds, or there is no operand."""
    require, when = condition.require, condition.when
    groups = _groups_in(*(require.names if require else ()), *(when.names if when else ()))
    doubt: Verdict | None = None
    if "weight" in groups and layer.node.kind in _WITH_WEIGHTS and not layer.members("weight"):
        doubt = _doubt(condition, Unknown("its weight is not known"))
    for operands in itertools.product(*map(layer.members, groups)):
        chosen = dict(zip(groups, operands, strict=True))
        lookup = functools.partial(layer.lookup, chosen)
        applies = truth_of(when.term.evaluate(lookup)) if when else True
        if applies is False:
            continue
        holds = truth_of(require.term.evaluate(lookup)) if require else Unknown(condition.note)
        if holds is False and applies is True and require:
            return _failure(condition, require, lookup, chosen)
        unknown = next((truth for truth in (applies, holds) if isinstance(truth, Unknown)), None)
        if holds is True or not unknown or unknown.awaits_conversion or (unknown.is_missing and condition.is_general):
            continue
        doubt = doubt or _doubt(condition, unknown)
    return doubt


def _doubt(condition: Condition, unknown: Unknown) -> Verdict:
    reason = f"`{condition.text}` can't be evaluated: {unknown.reason}" if condition.require else condition.note
    return Verdict("unknown", condition.text, reason, {"condition": condition.text})


def _failure(condition: Condition, require: Expression, lookup: Lookup, chosen: Mapping[str, Operand]) -> Verdict:
    """The verdict for a failed condition, with the layer's value and the limit. It names the operand that fails."""

    def named(text: str) -> str:
        return re.sub(r"\b(\w+)\.", lambda word: f"{chosen[word[1]].role}." if word[1] in chosen else word[0], text)

    term, details = require.term, dict[str, Detail](condition=condition.text)
    if culprit := next((chosen[group] for group in _groups_in(*require.names)), None):
        details["tensor"] = culprit.name
    context = f" when {named(condition.when.term.text)}" if condition.when else ""
    if flag := re.fullmatch(r"(not )?(\w+)\.(\w+)", term.text):
        what = flag[3].replace("stated_static", "static in the file").replace("per_channel", "quantised by channel")
        owner = chosen[flag[2]].role.replace("_", " ") if flag[2] in chosen else "attribute"
        facts = f"its {owner} is {'' if flag[1] else 'not '}{what.replace('quantized', 'quantised')}"
        if what.startswith("static") and culprit:
            details["shape"] = shape = culprit.stated_shape or culprit.shape
            facts += f" ({_shown(tuple(dim or '?' for dim in shape or ()))})"
        demand = f"must {'not ' if flag[1] else ''}be{context}"
    elif term.comparison:
        facts, demand = _compared(term.comparison, lookup, details)
        facts, demand = named(facts), named(demand) + context
    else:
        values = {name: lookup(name) for name in require.names}
        facts = ", ".join(f"{named(name)} is {_shown(value)}" for name, value in values.items()) or "it never holds"
        details["value"] = [_detail(value) for value in values.values()]
        demand = f"the target needs {named(term.text)}{context}"
    if condition.note:
        demand = f"{demand.removesuffix(context)}: {condition.note}" if flag or term.comparison else condition.note
    return Verdict("cpu", condition.text, f"{facts}, but {demand}", details)


def _compared(comparison: tuple[Term, str, Term], lookup: Lookup, details: dict[str, Detail]) -> tuple[str, str]:
    left, sign, right = comparison
    value, limit = left.evaluate(lookup), right.evaluate(lookup)
    words, key = _DEMANDS[sign]
    details.update({"value": _detail(value), key: _detail(limit)})
    wanted = _shown(limit)
    if sign.endswith("in") and isinstance(limit, tuple):
        wanted = ", ".join(map(_shown, limit))
    if any(name in TYPES for name in re.findall(r"[\w.]+", right.text)):
        wanted = f"{right.text} ({wanted})"
    return f"{left.text} is {_shown(value)}", " ".join(filter(None, ["must be", words, wanted]))


def _shown(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{list_some([_shown(item).replace(',', '') for item in value], _MAX_ITEMS)}]"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:.7g}"
    return "?" if isinstance(value, Unknown) else f"{value:.100}"


def _detail(value: Any) -> Detail:
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [_detail(item) for item in value[:_MAX_ITEMS]]
    return value if isinstance(value, int | float | str) else None
