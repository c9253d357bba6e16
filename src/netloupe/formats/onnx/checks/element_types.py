"""Propagating types through one graph, and comparing them with what operators allow and the file declares."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from netloupe.formats.onnx.checks.causes import Causes
from netloupe.formats.onnx.checks.operators import Use
from netloupe.formats.onnx.checks.results import TYPE_ATTRIBUTES, Type, content_type, listed_type, result_type
from netloupe.formats.onnx.checks.signatures import Port, Signature, Signatures, port_at
from netloupe.formats.onnx.definitions import GraphDefinition
from netloupe.formats.onnx.types import DTYPES
from netloupe.model import Details, Finding, Node, Severity
from netloupe.model.text import list_some

_MAX_TYPES_LISTED = 8


class Types:
    """The types of one graph's values, by name.

    Types downstream of a fault are marked as doubtful and are not checked, so one wrong type gives one finding.
    """

    def __init__(self, definition: GraphDefinition, signatures: Signatures, causes: Causes) -> None:
        self._stated = definition.types
        self._signatures = signatures
        self._causes = causes
        self.known: dict[str, Type] = {}
        self.doubted: set[str] = set()
        self.left_out: set[str] = set()
        """The inputs of a function that its call omits."""
        self._blamed: dict[str, Hashable] = {}
        """For each value already reported as having the wrong type, the cause of that finding."""

    def stated(self, name: str) -> Type:
        declared = self._stated.get(name)
        return declared.full if declared else None

    def of(self, names: Sequence[str]) -> list[Type]:
        return [self.known.get(name) for name in names]

    def results(self, use: Use, signature: Signature) -> list[Type]:
        """Check a layer's input types, and return the types of its outputs."""
        names, inputs = use.entry.inputs, self.of(use.entry.inputs)
        bound: dict[str, int] = {}
        for index, actual in enumerate(inputs):
            if actual is None or (index >= len(signature.inputs) and signature.inputs[-1].option != "Variadic"):
                continue
            port = port_at(signature.inputs, index)
            first = bound.setdefault(port.type, index) if port.is_homogeneous else index
            if actual != inputs[first]:
                cause = f"reads {names[first]} as {inputs[first]} and {names[index]} as {actual}"
                message = f"{cause}, but {use.entry.op} needs one type for both. Cast one of them, or store it so."
                details = {"tensor": names[index], "value": actual, "expected": inputs[first]}
                self.blame(use, message, details, names[first], names[index])
                return []
            if actual not in signature.allowed(port):
                self._not_allowed(use, signature, index, actual)
                return []
        outputs = []
        for index in range(len(use.entry.outputs)):
            port = port_at(signature.outputs, index)
            allowed = signature.allowed(port)
            if port.type in bound:
                outputs.append(inputs[bound[port.type]])
            else:
                outputs.append(allowed[0] if len(allowed) == 1 else _unbound_result(use, signature, port, inputs))
        self._check_settings(use, signature, inputs, outputs)
        return outputs

    def blame(self, use: Use, message: str, details: Details, *names: str) -> None:
        """Report a type fault in the named values. It joins an earlier finding that involved any of them."""
        own = use.entry.op, details.get("value"), str(details.get("expected"))
        cause = next((self._blamed[name] for name in names if name in self._blamed), own)
        self._blamed.update(dict.fromkeys(names, cause))
        self._causes.add(use.error("type-mismatch", message, details), cause)

    def _not_allowed(self, use: Use, signature: Signature, index: int, actual: str) -> None:
        name, port = use.entry.inputs[index], port_at(signature.inputs, index)
        allowed = sorted(signature.allowed(port), key=lambda each: ("(" in each, each))
        cause = f"its input {port.name}, {name}, is {actual}, but {use.operator} takes only"
        later = (
            each.since
            for each in self._signatures.history(use.entry.domain, use.entry.op)
            if each.since > use.opset and each.inputs and actual in each.allowed(port_at(each.inputs, index))
        )
        remedy = f"Cast it, or export the model for opset {since}." if (since := next(later, 0)) else "Cast it first."
        message = f"{cause} {list_some(allowed, _MAX_TYPES_LISTED)}. {remedy}"
        self.blame(use, message, {"tensor": name, "value": actual, "expected": allowed}, name)

    def _check_settings(self, use: Use, signature: Signature, inputs: list[Type], outputs: list[Type]) -> None:
        """Check the type rules that a signature can't express."""
        op, names = use.entry.op, use.entry.inputs
        attribute = TYPE_ATTRIBUTES.get(op, "")
        code = use.attributes.get(attribute)
        if isinstance(code, int) and attribute != "stash_type" and (code or attribute == "to"):
            dtype, allowed = DTYPES.get(code), signature.allowed(signature.outputs[0])
            details = {"attribute": attribute, "value": dtype or code}
            if dtype is None:
                message = f"its attribute {attribute} is {code:,}, which is no element type. Correct it."
                self._causes.add(use.error("invalid-attribute", message, details))
            elif op == "QuantizeLinear" and outputs[0] not in (None, dtype):
                message = f"its {attribute} is {dtype}, but its zero point is {outputs[0]}. Give both one type."
                self.blame(use, message, {**details, "expected": outputs[0]})
            elif outputs[0] and outputs[0] not in allowed:
                message = f"{use.operator} can't give {dtype}. Correct its attribute {attribute}, or the opset."
                # ONNX Runtime's Cast is the same for all opsets.
                severity: Severity = "warning" if op == "Cast" and "complex" not in dtype else "error"
                self._causes.add(Finding(severity, "type-mismatch", message, use.node, details))
        expected, index = None, 0
        if op == "SequenceInsert":
            expected, index = content_type(inputs[0]), 1
        elif op == "LabelEncoder":
            expected = listed_type(use, "keys_")
        if expected and inputs[index] not in (None, expected):
            holder = "the sequence holds" if index else "its keys are"
            message = f"reads {names[index]} as {inputs[index]}, but {holder} {expected}. Cast it first."
            self.blame(use, message, {"tensor": names[index], "value": inputs[index], "expected": expected})

    def write(self, use: Use, results: Sequence[Type], severity: Severity) -> None:
        """Record a layer's output types. `severity` applies if the file declares different ones."""
        is_refused = use.node in self._causes.refused or not self._blamed.keys().isdisjoint(use.entry.inputs)
        is_doubted = is_refused or (bool(self.doubted) and not self.doubted.isdisjoint(use.entry.inputs))
        for index, name in enumerate(use.entry.outputs):
            actual = results[index] if index < len(results) and not is_refused else None
            if name and actual is None and is_doubted:
                self.doubted.add(name)
            elif name:
                self.define(name, actual, use.node, severity, "the layer gives")

    def define(self, name: str, actual: Type, node: Node | None, severity: Severity, source: str) -> None:
        """Record a value's type: `actual`, or the declared one if that is unknown.

        `source` is the origin of `actual`.
        """
        stated = self.stated(name)
        self.known[name] = actual or stated
        if actual and stated and actual != stated:
            cause = f"the file states {stated} for {name}, but {source} {actual}"
            message = f"{cause}. Correct the stated type, or add a Cast."
            details = {"tensor": name, "value": stated, "expected": actual}
            self._causes.add(Finding(severity, "type-mismatch", message, node, details), (stated, actual))
            if severity == "error":
                self.known[name] = None
                self.doubted.add(name)


def _unbound_result(use: Use, signature: Signature, port: Port, inputs: Sequence[Type]) -> Type:
    """The type of an output whose type variable is unbound; `None` if it depends on an input of unknown type."""
    names = use.entry.inputs
    if any(name and port_at(signature.inputs, index).type == port.type for index, name in enumerate(names)):
        return None
    return result_type(use, inputs)
