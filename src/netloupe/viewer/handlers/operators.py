"""The `operator` request: help on an operator and its attributes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

from netloupe.catalog import Attribute, Operator, Port, Weight
from netloupe.catalog.glossary import with_explanations
from netloupe.formats.format import Format
from netloupe.formats.registry import installed_formats
from netloupe.model.text import format_value
from netloupe.viewer.handlers.call import Call
from netloupe.viewer.protocol.panels import AttributeHelp, OperatorHelp, OperatorName
from netloupe.viewer.replies import RequestError

_MAX_LAYERS = 1000
"""The most layers of one operator that are searched for attributes which the catalogue does not list."""


def _entry(call: Call[OperatorName], format: Format | None) -> Operator:
    """The operator's catalogue entry, with explanations of its attributes and of any others that its layers have."""
    layers = list(islice((layer for layer in call.graph.nodes if layer.op == call.params.op), _MAX_LAYERS))
    entry = next((layer.operator for layer in layers if layer.operator), None)
    if entry is None:
        raise RequestError(f"{call.params.op} is in no catalogue.")
    if format is None or format.catalog is None:
        return entry
    return with_explanations(entry, format.catalog(), (name for layer in layers for name in layer.attributes))


def _manual(entry: Operator, format: Format | None) -> str:
    try:
        return format.help(entry) if format and format.help else ""
    except ImportError:
        # ONNX's manual comes from the onnx package. If that can't be imported, the glossary stands in for it.
        return ""


def operator(call: Call[OperatorName]) -> OperatorHelp:
    """Help on an operator that the graph uses: its catalogue entry, and its format's manual if there is one."""
    format = next((each for each in installed_formats() if each.name == call.model.format), None)
    entry = _entry(call, format)
    return OperatorHelp(
        summary=entry.summary,
        manual=_manual(entry, format) if call.params.with_manual else "",
        facts=[
            ("Category", entry.category),
            ("Kind", entry.kind),
            ("Shape rule", "yes" if entry.rule else "none"),
            *_listed("Inputs", entry.inputs),
            *_listed("Weights", entry.weights),
            *_listed("Outputs", entry.outputs),
        ],
        attributes=[_attribute_help(attribute) for attribute in entry.attributes],
    )


def _listed(label: str, ports: Sequence[Port | Weight]) -> list[tuple[str, str]]:
    names = [
        port.name + ("…" if isinstance(port, Port) and port.variadic else " (optional)" if port.optional else "")
        for port in ports
    ]
    return [(label, ", ".join(names))] if names else []


def _attribute_help(attribute: Attribute) -> AttributeHelp:
    default = (
        None if attribute.default is None else format_value(attribute.label(attribute.default) or attribute.default)
    )
    choices = attribute.enum if isinstance(attribute.enum, dict) else {}
    return AttributeHelp(
        name=attribute.name,
        id=attribute.id,
        type=attribute.type,
        default=f"as {attribute.default_from}" if attribute.default_from else default,
        summary=attribute.summary,
        choices=[name if number == name else f"{number} {name}" for number, name in choices.items()],
    )
