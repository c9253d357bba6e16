"""The operator schemas of the `onnx` package. Importing this module takes most of a second."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable

from onnx import defs

from netloupe.catalog import Operator
from netloupe.formats.onnx.catalog import NEWEST, OperatorExtra


def find_schema(operator: Operator) -> defs.OpSchema | None:
    """The operator's schema in the model's opset, or in the newest opset if the entry belongs to no model."""
    domain, _, name = operator.name.rpartition(".")
    version = max(0, min(OperatorExtra.of(operator).opset, NEWEST - 1))
    try:
        return defs.get_schema(name, version, domain)
    except defs.SchemaError:
        return None


def manual(operator: Operator) -> str:
    schema = find_schema(operator) if OperatorExtra.of(operator).standard else None
    if schema is None:
        return ""
    status = ", where it is deprecated" if schema.deprecated else ""
    attributes = [
        _item(name, _word(attribute.type), _default(operator, attribute), attribute.description)
        for name, attribute in sorted(schema.attributes.items())
    ]
    types = [f"- `{entry.type_param_str}`: {', '.join(entry.allowed_type_strs)}" for entry in schema.type_constraints]
    sections = {"Inputs": _ports(schema.inputs), "Outputs": _ports(schema.outputs)}
    sections |= {"Attributes": attributes, "Types": types}
    parts = [textwrap.dedent(schema.doc or "").strip(), f"As defined in opset {schema.since_version}{status}."]
    parts += (f"### {title}\n\n" + "\n".join(items) for title, items in sections.items() if items)
    return "\n\n".join(filter(None, parts))


def _default(operator: Operator, attribute: defs.OpSchema.Attribute) -> str:
    known = operator.attribute_by_name.get(attribute.name)
    if attribute.required:
        return "required"
    return f"default {known.default}" if known and known.default is not None else ""


def _ports(ports: Iterable[defs.OpSchema.FormalParameter]) -> list[str]:
    return [
        _item(port.name, port.type_str, _word(port.option).replace("single", ""), port.description) for port in ports
    ]


def member_name(member: object) -> str:
    """The name of a member of one of the package's enumerations."""
    return str(member).rpartition(".")[2]


def _word(member: object) -> str:
    return member_name(member).lower()


def _item(name: str, type_name: str, note: str, description: str) -> str:
    return f"- `{name}` ({', '.join(filter(None, (type_name, note)))}): {' '.join(description.split())}"
