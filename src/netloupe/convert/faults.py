"""What is wrong with a model before any layer is converted: missing weights, and the errors that `check` reports."""

from __future__ import annotations

from collections.abc import Iterable

from netloupe.analysis.check import check
from netloupe.convert.part import Part
from netloupe.errors import ModelError
from netloupe.model import Finding, Model, Node

_WEIGHT_FILE_CODES = ("weights-missing", "weight-file-", "companion-ignored")
_NON_BLOCKING_CODES = ("weight-file-short", "opset-mismatch", "repeated-name", "unknown-operator")
"""The codes of errors that need not stop a conversion.

A short weight file does not affect the layers that have their weights. Converting to another opset rewrites and renames
all layers. ONNX's unknown operators can be copied.
"""


class Faults:
    """The faults of a part's layers. A fault that no other cut of the model would avoid raises `ModelError`."""

    def __init__(self, model: Model, part: Part) -> None:
        self.of_layers: dict[Node, str] = {}
        self.unread: set[Node] = set()
        """The layers whose weights can't be located, because they follow a custom layer's weights of unknown length."""
        if finding := missing_weights(model, part.nodes):
            if finding.node is None or finding.node.operator:
                raise ModelError(f"{model.name}: can't be converted without its weights: {_sentence(finding)}")
            self.unread = set(filter(_lacks_values, part.nodes))
            self.of_layers[finding.node] = f"its operator is not known, and {finding.message}"
        self.of_layers = errors_by_layer(model, part) | self.of_layers


def errors_by_layer(model: Model, part: Part) -> dict[Node, str]:
    """The first error that `check` finds in each layer of the part. An error of the whole model is raised."""
    nodes = {*part.nodes, *filter(None, (value.producer for value in part.inputs if value in part.graph.inputs))}
    errors: dict[Node, str] = {}
    for finding in _errors(model):
        if finding.node is None:
            raise ModelError(f"{model.name}: is not converted, since it has an error: {_sentence(finding)}")
        node = finding.node
        while node.graph is not part.graph and node.graph and node.graph.parent:
            node = node.graph.parent
        if node in nodes:
            place = "" if node is finding.node else f"inside it, {finding.node.name}: "
            errors.setdefault(node, place + finding.message)
    return errors


def _errors(model: Model) -> list[Finding]:
    try:
        findings = check(model, values=False)
    except RuntimeError as error:  # an internal error in a layer's lowering
        raise ModelError(f"{model.name}: can't be converted: {error}") from error
    errors = (
        finding for finding in findings if finding.severity == "error" and finding.code not in _NON_BLOCKING_CODES
    )
    # A type-mismatch without a layer only means that a type is not stated, and conversion fills that in.
    errors = (finding for finding in errors if finding.node or finding.code != "type-mismatch")
    # A byte-order mark stops the format's runtime, but changes nothing that the model computes.
    return [finding for finding in errors if "encoding" not in finding.details]


def missing_weights(model: Model, nodes: Iterable[Node]) -> Finding | None:
    """The finding that explains why some weights of these layers have no values; `None` if all have values."""
    if not any(map(_lacks_values, nodes)):
        return None
    about_weights = (finding for finding in model.findings if finding.code.startswith(_WEIGHT_FILE_CODES))
    return min(about_weights, key=lambda each: each.code == "companion-ignored", default=None)


def _lacks_values(node: Node) -> bool:
    weights = (*node.weights, *(value.constant for value in node.inputs if value.constant))
    return any(tensor.data is None for tensor in weights)


def _sentence(finding: Finding) -> str:
    return finding.message if finding.message.endswith((".", "?")) else f"{finding.message}."
