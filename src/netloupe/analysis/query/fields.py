"""What a query can ask about a layer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from netloupe.analysis.inference import traits_of
from netloupe.analysis.query.syntax import field_name
from netloupe.model import Model, Node, Tensor, Value, format_shape
from netloupe.rules import Traits

Form = str | float | list[float]
Fields = dict[str, list[Form]]
"""Each field has one or more forms, such as an enum's number and its name. A term needs to fit one."""

STANDARD_FIELDS = (
    *("name", "op", "kind", "category", "activation", "reads", "writes", "weight", "dtype", "shape", "attribute"),
    *("parameters", "macs", "bytes", "kernel", "stride", "dilation", "padding", "groups"),
)

_LONGEST_LIST = 16
_LONGEST_TEXT = 200
_MOST_REMEMBERED = 5000


def fields_of(nodes: Iterable[Node], model: Model) -> Iterator[Fields]:
    """Neutral settings replace attributes of the same name. An attribute named like another field adds to it."""
    by_attributes: dict[tuple[int, str], Fields] = {}
    for node in nodes:
        stated = id(node.operator), repr(node.attributes)
        if stated not in by_attributes:
            if len(by_attributes) == _MOST_REMEMBERED:
                by_attributes.clear()
            by_attributes[stated] = _attribute_fields(node)
        yield _with_own_fields(node, by_attributes[stated] | _trait_fields(traits_of(node, model)))


def _with_own_fields(node: Node, fields: Fields) -> Fields:
    outputs = [value for value in node.outputs if not value.absent]
    held: list[Value | Tensor] = [*outputs, *node.weights]
    sizes = [value.nbytes for value in outputs]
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
        "macs": [node.macs],
        "bytes": [None if None in sizes else sum(filter(None, sizes))],
    }
    for name, forms in own.items():
        if len(forms) > 1:
            forms = [form for form in dict.fromkeys(forms) if form is not None]
        if forms and forms[0] is not None:
            fields[name] = forms + fields[name] if name in fields else forms
    return fields


def _attribute_fields(node: Node) -> Fields:
    fields: Fields = {}
    stated: list[Form] = []
    known = node.operator.attribute_by_name if node.operator else {}
    for name in {**known, **node.attributes}:
        value = node.get(name)
        label = known[name].label(value) if name in known and known[name].enum else None
        for path, leaf in _leaves(name, value):
            if forms := [label, *_forms(leaf)] if label else _forms(leaf):
                fields[field_name(path)] = forms
                if name in node.attributes:
                    stated.append(f"{path}={_text(forms[0])}")
    if stated:
        fields["attribute"] = stated
    return fields


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _leaves(f"{name}.{key}", inner)
    else:
        yield name, value


def _forms(value: Any) -> list[Form]:
    if isinstance(value, bool):
        return [str(value).lower(), int(value)]
    if isinstance(value, str):
        return [value[:_LONGEST_TEXT]]
    if _is_number(value):
        return [value]
    if isinstance(value, list | tuple) and 0 < len(value) <= _LONGEST_LIST:
        if all(map(_is_number, value)):
            return [list(value)]
        return [each[:_LONGEST_TEXT] for each in value if isinstance(each, str)]
    return [str(value)] if isinstance(value, float) else []


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and abs(value) < 1e308


def _text(form: Form) -> str:
    if isinstance(form, list):
        return ",".join(map(_text, form))
    return f"{form:g}" if isinstance(form, float) else str(form)


def _trait_fields(traits: Traits) -> Fields:
    fields = {name: forms for name, value in traits.settings.items() if (forms := _forms(value))}
    if windows := traits.windows:
        fields["kernel"] = [[window.kernel for window in windows]]
        fields["stride"] = [[window.stride for window in windows]]
        fields["dilation"] = [[window.dilation for window in windows]]
        before: list[float] = [window.pad_before for window in windows]
        after: list[float] = [window.pad_after for window in windows]
        is_open = any(window.same for window in windows)
        fields["padding"] = ["same"] if is_open else [before if before == after else before + after]
    if traits.is_global:
        fields["kernel"] = ["global"]
    if traits.groups is not None:
        fields["groups"] = [traits.groups]
    return fields
