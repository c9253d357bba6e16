"""Help on an operator."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from netloupe.catalog import Attribute, Operator, Port, Weight
from netloupe.formats.registry import installed_formats
from netloupe.model import Model
from netloupe.model.text import format_value
from netloupe.viewer.handlers.call import Call
from netloupe.viewer.protocol.panels import AttributeHelp, OperatorHelp, OperatorName
from netloupe.viewer.replies import RequestError


def _entry(call: Call[OperatorName]) -> Operator:
    op = call.params.op
    entry = next((layer.operator for layer in call.graph.nodes if layer.op == op and layer.operator), None)
    if entry is None:
        raise RequestError(f"{op} is in no catalogue.")
    return entry


def _manual_writer(model: Model) -> Callable[[Operator], str] | None:
    return next((format.help for format in installed_formats() if format.name == model.format), None)


def operator(call: Call[OperatorName]) -> OperatorHelp:
    """The catalogue's entry for a type that the graph uses, and its format's manual if there is one."""
    entry, write_manual = _entry(call), _manual_writer(call.model)
    return OperatorHelp(
        summary=entry.summary,
        manual=write_manual(entry) if write_manual else "",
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
