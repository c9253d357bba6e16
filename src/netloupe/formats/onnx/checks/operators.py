"""Checking a layer's operator, attributes and numbers of inputs and outputs against its opset."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from netloupe import advice
from netloupe.formats.onnx.catalog import load_catalog
from netloupe.formats.onnx.checks.causes import Causes
from netloupe.formats.onnx.checks.signatures import Port, Signature, Signatures, port_at
from netloupe.formats.onnx.definitions import NodeDefinition, TypeAttribute
from netloupe.formats.onnx.graphs import GRAPH_ATTRIBUTES
from netloupe.model import Code, Details, Finding, Node, Severity, Tensor
from netloupe.model.text import list_some, plural

_STANDARD_DOMAINS = ("", "ai.onnx.ml")
_TAKE_ANY_ATTRIBUTE = ("LayerNormalization", "SimplifiedLayerNormalization")
_NEEDED_BY_RUNTIME = {**dict.fromkeys(("GRU", "LSTM", "RNN"), ("hidden_size",)), "RegexFullMatch": ("pattern",)}
"""Attributes that ONNX Runtime requires, although the specification calls them optional."""
_UNSTABLE_SIGNATURES = re.compile("Attention|BlockQuantized|MoE|NBits|Rotary")
"""ONNX Runtime's own operators that gain attributes and ports in most releases, without a new opset."""
_NEWER_RUNTIME = "Is it for a newer ONNX Runtime? Older ones refuse it."
_DEPRECATED_BUT_RUN = ("GroupNormalization",)
_SUCCESSORS = {
    "Upsample": "Resize",
    "Scatter": "ScatterElements",
    "TreeEnsembleClassifier": "TreeEnsemble",
    "TreeEnsembleRegressor": "TreeEnsemble",
    "DynamicSlice": "Slice",
    "Crop": "Slice",
}
_ATTRIBUTE_TYPES: Mapping[Any, str] = {
    int: "INT",
    float: "FLOAT",
    str: "STRING",
    Tensor: "TENSOR",
    TypeAttribute: "TYPE_PROTO",
    **dict.fromkeys(GRAPH_ATTRIBUTES, "GRAPH"),
}
_IN_WORDS = {
    "INT": "an integer",
    "FLOAT": "a float",
    "STRING": "a string",
    "TENSOR": "a tensor",
    "GRAPH": "a graph",
    "TYPE_PROTO": "a type",
    "INTS": "a list of integers",
    "FLOATS": "a list of floats",
    "STRINGS": "a list of strings",
}


class Use(NamedTuple):
    """One use of an operator: a layer with its definition in the file and its opset."""

    node: Node
    entry: NodeDefinition
    attributes: Mapping[str, Any]
    """The layer's attributes, with references to a call's attributes resolved."""
    opset: int

    def error(self, code: Code, message: str, details: Details | None = None) -> Finding:
        return Finding("error", code, message, self.node, details)

    @property
    def operator(self) -> str:
        """The operator's name and opset, worded for a message."""
        return f"{self.entry.op} of opset {self.opset}" if self.entry.domain in _STANDARD_DOMAINS else self.entry.op


class OperatorCheck:
    def __init__(self, signatures: Signatures, causes: Causes) -> None:
        self._signatures = signatures
        self._causes = causes

    @cached_property
    def _catalogued(self) -> list[tuple[str, str, str]]:
        """Each catalogue operator's name, split into domain, dot and short name."""
        return [operator.name.rpartition(".") for operator in load_catalog()]

    def check(self, use: Use, checks_constants: bool) -> Signature | None:
        """Report a layer's first error only, since later ones mostly follow from it. Returns the layer's signature."""
        entry = use.entry
        signature = self._signatures.find(entry.domain, entry.op, use.opset)
        for finding in self._findings(use, signature, checks_constants):
            self._causes.add(finding, (entry.op, finding.message))
            if finding.severity == "error":
                break
        return signature

    def check_by_catalog(self, use: Use) -> None:
        """Check a layer that has no signature for the inputs that its catalogue entry requires."""
        operator, names = use.node.operator, use.entry.inputs
        ports = enumerate(operator.inputs if operator and not operator.inputs_vary else ())
        if missing := [p.name for i, p in ports if not (p.optional or p.variadic or any(names[i : i + 1]))]:
            self._causes.add(_lacking(use, "input", missing))

    def _findings(self, use: Use, signature: Signature | None, checks_constants: bool) -> Iterator[Finding]:
        if signature is None:
            yield from self._missing_operator(use)
        elif use.entry.op == "Constant" and not any(name.startswith(("value", "sparse")) for name in use.attributes):
            yield use.error("invalid-attribute", "holds no value. Give it the attribute value.")
        # Outside subgraphs, ONNX Runtime makes a Constant an initializer before it checks anything.
        elif use.entry.op != "Constant" or checks_constants:
            yield from _removed_operator(use, signature)
            yield from self._attributes(use, signature)
            yield from _ports(use, signature, "input", use.entry.inputs, signature.inputs, signature.least_inputs)
            yield from _ports(use, signature, "output", use.entry.outputs, signature.outputs, signature.least_outputs)

    def _missing_operator(self, use: Use) -> Iterator[Finding]:
        domain, op = use.entry.domain, use.entry.op
        if history := self._signatures.history(domain, op):
            first = history[0].since
            cause = f"{op} came with opset {first}, but the model imports opset {use.opset}"
            message = f"{cause}. Export the model for opset {first} or later."
            yield use.error("opset-mismatch", message, {"value": use.opset, "minimum": first})
        # An operator from the user's catalogue is a custom layer that their runtime has.
        elif domain in _STANDARD_DOMAINS and use.node.operator is None:
            names = self._catalogued
            home = next((home for home, _, name in names if name == op and home != domain), None)
            if home is None:
                remedy = self._causes.suggestion(domain, op, (name for home, _, name in names if home == domain))
            else:
                remedy = f"Set its domain to {home or 'ai.onnx'}."
            remedy = remedy or f"Give it a domain of its own; or, if your runtime has it, {advice.DESCRIBE_LAYERS}."
            yield use.error("unknown-operator", f"{op} is no operator of the domain {domain or 'ai.onnx'}. {remedy}")

    def _attributes(self, use: Use, signature: Signature) -> Iterator[Finding]:
        if name := use.entry.repeated_attribute:
            yield use.error("invalid-attribute", f"states {name} twice. Remove one of them.", {"attribute": name})
        for name, value in use.attributes.items():
            expected, actual = signature.attributes.get(name), _attribute_type(value)
            if expected is None:
                if not name.startswith("__") and use.entry.op not in _TAKE_ANY_ATTRIBUTE:
                    yield self._unknown_attribute(use, signature, name)
            elif expected in _IN_WORDS and actual != expected and (actual or not expected.endswith("S")):
                cause = f"its attribute {name} is {_IN_WORDS.get(actual, 'a list')}, but must be {_IN_WORDS[expected]}"
                details = {"attribute": name, "value": actual or None, "expected": expected}
                yield use.error("invalid-attribute", f"{cause}. Write it with that type.", details)
        for name in (*signature.required, *_NEEDED_BY_RUNTIME.get(use.entry.op, ())):
            if name not in use.attributes:
                is_elsewhere = any(name not in each.attributes for each in self._history(use))
                remedy = "Add it" + (", or is the layer from another opset?" if is_elsewhere else ".")
                message = f"lacks the attribute {name}, which {use.operator} needs. {remedy}"
                yield use.error("invalid-attribute", message, {"attribute": name})

    def _history(self, use: Use) -> list[Signature]:
        return self._signatures.history(use.entry.domain, use.entry.op)

    def _unknown_attribute(self, use: Use, signature: Signature, name: str) -> Finding:
        cause, history = f"{use.operator} has no attribute {name}", self._history(use)
        having = [each.since for each in history if name in each.attributes and each.is_standard]
        if having and having[0] > use.opset:
            message = f"{cause}, which came with opset {having[0]}. Export the model for that opset, or remove it."
            return use.error("opset-mismatch", message, {"attribute": name, "value": use.opset, "minimum": having[0]})
        if having:
            last = next(each.since for each in history if each.since > having[-1]) - 1
            is_input = any(port.name == name for port in signature.inputs)
            remedy = f"{'Give it as an input' if is_input else 'Remove it'}, or export the model again."
            details: Details = {"attribute": name, "value": use.opset, "limit": last}
            return use.error("opset-mismatch", f"{cause}, which it had until opset {last}. {remedy}", details)
        suggestion = self._causes.suggestion(use.entry.op, name, signature.attributes)
        severity = "error" if suggestion else _surplus_severity(use, signature)
        remedy = suggestion or ("Remove it." if severity == "error" else _NEWER_RUNTIME)
        return Finding(severity, "unknown-field", f"{cause}. {remedy}", use.node, {"attribute": name})


def _surplus_severity(use: Use, signature: Signature) -> Severity:
    return "error" if signature.is_standard or not _UNSTABLE_SIGNATURES.search(use.entry.op) else "warning"


def _attribute_type(value: Any) -> str:
    """The ONNX name of an attribute's type. Empty for an empty list, whose element type the reader does not keep."""
    if isinstance(value, list):
        return f"{_attribute_type(value[0])}S" if value else ""
    return _ATTRIBUTE_TYPES.get(type(value), "")


def _removed_operator(use: Use, signature: Signature) -> Iterator[Finding]:
    op, removed_in = use.entry.op, signature.removed_in
    if removed_in is None or use.opset < removed_in:
        return
    details = {"value": use.opset, "limit": removed_in - 1}
    if op in _DEPRECATED_BUT_RUN:
        message = f"{use.operator} is deprecated, and not all runtimes load it. Export the model for a later opset."
        yield Finding("warning", "opset-mismatch", message, use.node, details)
    else:
        cause = f"{op} is deprecated from opset {removed_in} on, and the model imports opset {use.opset}"
        remedy = f"Use {_SUCCESSORS.get(op, 'other operators')} instead, or an opset before {removed_in}."
        yield use.error("opset-mismatch", f"{cause}. {remedy}", details)


def _ports(
    use: Use, signature: Signature, side: str, names: Sequence[str], ports: Sequence[Port], least: int
) -> Iterator[Finding]:
    count = len(names)
    if count > len(ports) and not (ports and ports[-1].option == "Variadic"):
        severity = _surplus_severity(use, signature)
        cause = f"has {plural(count, side)}, but {use.operator} has at most {len(ports)}"
        remedy = "Is the layer from another opset?" if severity == "error" else _NEWER_RUNTIME
        yield Finding(severity, "port-count", f"{cause}. {remedy}", use.node, {"value": count, "limit": len(ports)})
    missing = [port.name for i, port in enumerate(ports) if port.option == "Single" and (i >= count or not names[i])]
    if missing or count < least:
        yield _lacking(use, side, missing or [port_at(ports, count).name])


def _lacking(use: Use, side: str, missing: Sequence[str]) -> Finding:
    noun = f"an {side}" if len(missing) == 1 else f"{side}s"
    return use.error("port-count", f"lacks {noun} that {use.entry.op} needs: {list_some(missing)}", {side: missing})
