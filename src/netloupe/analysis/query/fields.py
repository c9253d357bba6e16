"""What a query can ask about a layer: its attributes, its neutral settings, and its names and costs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from cachetools import FIFOCache

from netloupe.analysis.query.settings import settings_of
from netloupe.analysis.shown_costs import shown_macs, shown_output_bytes
from netloupe.model import Node, Tensor, Value, format_shape
from netloupe.model.text import MAX_PANEL_ITEMS, format_value, panel_attributes

Form = str | float | list[float]
Fields = dict[str, list[Form]]
"""A layer's fields by lower-case name. A field may have several forms, such as an enum's number and name."""

STANDARD_FIELDS = (
    *("name", "op", "kind", "category", "activation", "reads", "writes", "weight", "dtype", "shape", "attribute"),
    *("parameters", "macs", "bytes", "kernel", "stride", "dilation", "padding", "groups"),
)
ALIASES = {"type": "op", "params": "parameters", "pad": "padding", "group": "groups"}
"""Other names of standard fields. A layer stores a field under an alias only if it differs from the standard one."""

_ALIAS_OF = {name: alias for alias, name in ALIASES.items()}
_SYNONYMS = {"pad": "padding", "padding": "pad", "group": "groups", "groups": "group"}
_ALWAYS_NEUTRAL = ("kernel", "stride", "dilation", "pad", "groups")
"""The fields that always match the format-neutral setting too, whatever an attribute of the same name says."""
_MAX_SUMMARY_LENGTH = 200
_MAX_CACHED = 5000


def fields_of(nodes: Iterable[Node]) -> Iterator[Fields]:
    """The fields of each layer. Every attribute in the layer's panel is a field that matches the displayed text."""
    by_attributes: FIFOCache[tuple[int, str], Fields] = FIFOCache(_MAX_CACHED)
    for node in nodes:
        stated = id(node.operator), repr(node.attributes)
        if stated not in by_attributes:
            by_attributes[stated] = _attribute_fields(node)
        attributes = by_attributes[stated]
        fields = dict(attributes)
        _add_neutral_fields(fields, node, attributes, _neutral_fields(node))
        _add_names_and_costs(fields, node)
        yield fields


def _add_neutral_fields(fields: Fields, node: Node, attributes: Fields, neutral: Fields) -> None:
    for name, setting in neutral.items():
        if alias := _ALIAS_OF.get(name):
            fields[name] = _merged(node, name, attributes, setting)
            fields[alias] = _merged(node, alias, attributes, setting)
            if fields[alias] == fields[name]:
                del fields[alias]
        else:
            fields[name] = _merged(node, name, attributes, setting)
    for alias in ("pad", "group"):
        if alias in attributes:
            fields.setdefault(ALIASES[alias], attributes[alias])


def _merged(node: Node, name: str, attributes: Fields, setting: list[Form]) -> list[Form]:
    """The forms of a field that is a neutral setting, and may be an attribute too.

    The attribute wins where both are numbers or both are words: `axis=2` does not find an axis stated as -1.
    Otherwise both count: `padding=SAME` and `padding=1` may find one layer.
    """
    if name in attributes:
        forms = attributes[name]
        if not isinstance(setting[0], str) and isinstance(forms[0], str):
            forms = [form for form in forms if isinstance(form, str)]  # an enum's number would pass for a size
        # A default may be overridden by other attributes or inputs, as Clip's max is. An axis is only renumbered.
        is_overridden = name not in node.attributes and name != "axis"
        if name in _ALWAYS_NEUTRAL or is_overridden:
            forms = forms + [form for form in setting if form not in forms]
        else:
            forms = _complemented(forms, setting)
    else:
        forms = setting
    synonym = _SYNONYMS.get(name)
    return _complemented(forms, attributes[synonym]) if synonym in attributes else forms


def _complemented(forms: list[Form], others: list[Form]) -> list[Form]:
    """`forms`, with the words of `others` if it has no word, and their numbers if it has no number."""
    present = {isinstance(form, str) for form in forms}
    return forms + [form for form in others if isinstance(form, str) not in present]


def _add_names_and_costs(fields: Fields, node: Node) -> None:
    """Adds the standard fields. An attribute of the same name, such as `shape` or `type`, is kept as another form."""
    outputs = [value for value in node.outputs if not value.absent]
    held: list[Value | Tensor] = [*outputs, *node.weights]
    own: dict[str, list[Any]] = {
        "name": [node.name],
        "op": [node.op],
        "kind": [node.kind],
        "category": [node.category],
        "activation": [node.activation],
        "reads": [value.name for value in node.inputs if not value.absent],
        "writes": [value.name for value in outputs],
        "weight": [tensor.name for tensor in node.weights],
        "dtype": [each.dtype for each in held],
        "shape": [format_shape(shape).replace("×", "x") for each in held if (shape := each.shape) is not None],
        "parameters": [node.parameters],
        "macs": [shown_macs([node]).number],
        "bytes": [shown_output_bytes(node).number],
    }
    for alias, name in ALIASES.items():
        if alias in fields and name in own:
            own[alias] = own[name]
    for name, forms in own.items():
        if len(forms) > 1:
            forms = [form for form in dict.fromkeys(forms) if form is not None]
        if forms and forms[0] is not None:
            fields[name] = forms + fields[name] if name in fields else forms


def _attribute_fields(node: Node) -> Fields:
    """Each attribute, each entry of a dict as `name.key`, and `attribute`: the stated ones as `name=value`."""
    fields: Fields = {}
    stated: list[Form] = []
    for name, text in panel_attributes(node).items():
        value, label = node.get(name), node.label(name)
        entries = {name: _forms(value, text) if label is value else [text, *_forms(value)]}
        entries |= {path: _forms(leaf) for path, leaf in _leaves(name, value) if path != name}
        for path, forms in entries.items():
            fields.setdefault(path.lower(), []).extend(forms)
            if name in node.attributes and not (path == name and isinstance(value, Mapping)):
                stated.append(f"{path}={_summary(forms[0])[:_MAX_SUMMARY_LENGTH]}")
    if stated:
        fields.setdefault("attribute", []).extend(stated)
    return fields


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _leaves(f"{name}.{key}", inner)
    else:
        yield name, value


def _forms(value: Any, text: str | None = None) -> list[Form]:
    """A value's searchable forms: numbers as numbers, and else its displayed `text`, plus each word of a list."""
    if _is_number(value):
        return [value] if (shown := _as_shown(value)) == value else [value, shown]
    is_list = isinstance(value, list | tuple) and 0 < len(value) <= MAX_PANEL_ITEMS
    if is_list and all(map(_is_number, value)):
        numbers, rounded = list(value), list(map(_as_shown, value))
        return [numbers] if rounded == numbers else [numbers, rounded]
    text = format_value(value) if text is None else text
    if isinstance(value, bool):
        return [text, int(value)]
    if is_list and all(isinstance(each, bool) for each in value):
        return [text, list(map(int, value))]
    words = [each for each in value if isinstance(each, str)] if is_list else []
    return list(dict.fromkeys([*words, text]))


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e308


def _as_shown(number: float) -> float:
    """A number as it is displayed. Large floats are rounded there, and a query for that text should match."""
    return float(format_value(number)) if isinstance(number, float) and abs(number) >= 1e7 else number


def _summary(form: Form) -> str:
    if isinstance(form, list):
        return ",".join(map(_summary, form))
    return f"{form:g}" if isinstance(form, float) else str(form)


def _neutral_fields(node: Node) -> Fields:
    fields: Fields = {}
    for name, setting in settings_of(node).items():
        words = [word for word in setting if isinstance(word, str)] if isinstance(setting, list) else []
        fields[name] = [*words] or _forms(setting)
    return fields
