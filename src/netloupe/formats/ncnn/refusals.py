"""The settings and inputs with which the runtime won't load a layer. Only `check` imports this."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence

from netloupe.catalog import Operator
from netloupe.formats.ncnn.buffers import Scope
from netloupe.formats.ncnn.catalog import Formula, OperatorExtra, load_catalog
from netloupe.formats.ncnn.formulas import NoValueError
from netloupe.formats.ncnn.settings import shared_findings
from netloupe.model import Details, Finding, Graph, Node
from netloupe.model.text import plural

_ACTIVATION_PARAMETERS = {"leaky_relu": 1, "clip": 2, "hard_swish": 2}


def refusals(graphs: Sequence[Graph], explained: Container[Node | None]) -> list[Finding]:
    """At most one finding for each layer that has no error yet."""
    catalog = load_catalog()
    places: dict[Finding, tuple[Finding, list[Node]]] = {}
    known: dict[object, Finding | None] = {}
    for node in (node for graph in graphs for node in graph.nodes if node not in explained):
        # If a user's catalogue overrides a layer, it describes another runtime.
        if node.operator is None or node.operator is not catalog.get(node.operator.name):
            continue
        # Layers with the same text share one dict of attributes.
        key = (node.op, id(node.attributes) if node.attributes else None, len(node.inputs))
        if key not in known:
            known[key] = next(_faults(node, node.operator), None)
        if finding := known[key]:
            places.setdefault(finding, (finding, []))[1].append(node)
    return shared_findings(places.values())


def _faults(node: Node, operator: Operator) -> Iterator[Finding]:
    extra, scope = OperatorExtra.of(operator), Scope(operator, node.attributes)
    details: Details
    for name, value in node.attributes.items():
        attribute = operator.attribute_by_name.get(name)
        if attribute is None or not isinstance(attribute.enum, dict) or name in extra.open_enums:
            continue
        if isinstance(value, int) and not attribute.label(value):
            first, last = min(codes := list(map(int, attribute.enum))), max(codes)
            cause = f"its {name} {value} is not known: {operator.name} takes {first} to {last}"
            details = {"attribute": name, "value": value, "minimum": first, "limit": last}
            yield Finding("error", "invalid-attribute", f"{cause}. Is it from a fork?", details=details)
    given, needed = node.get("activation_params", []), _ACTIVATION_PARAMETERS.get(node.activation or "", 0)
    if isinstance(given, list) and len(given) < needed:
        cause = f"its activation {node.activation} needs {plural(needed, 'number')} in activation_params"
        details = {"attribute": "activation_params", "value": len(given), "minimum": needed}
        yield Finding("error", "invalid-attribute", f"{cause}, but has {len(given)}", details=details)
    for condition, cause in extra.refused.items():
        if _holds(condition, scope):
            yield Finding("error", "invalid-attribute", cause)
    has_one_port = len(operator.inputs) == 1 and not operator.inputs[0].variadic
    if len(node.inputs) > 1 and _holds(has_one_port if extra.one_input is None else extra.one_input, scope):
        cause = f"has {len(node.inputs):,} inputs, but with these settings {operator.name} reads only the first"
        message = f"{cause}. Runtimes since October 2026 refuse that. Remove the others."
        yield Finding(
            "warning", "port-count", message, details={"value": len(node.inputs), "limit": 1, "unit": "inputs"}
        )


def _holds(condition: Formula, scope: Scope) -> bool:
    try:
        return bool(scope.evaluate(condition))
    except NoValueError:
        return False
