"""What is wrong with a model before any layer is converted: missing weights, and the errors that `check` reports."""

from __future__ import annotations

from collections.abc import Iterator

from netloupe.analysis.check import check
from netloupe.convert.part import Part
from netloupe.errors import ModelError
from netloupe.model import Finding, Model, Node, Tensor

_WEIGHT_FILE_CODES = ("weights-missing", "weight-file-", "companion-ignored")


class Faults:
    """Raises `ModelError` for a fault that no other end of the part would avoid."""

    def __init__(self, model: Model, part: Part) -> None:
        self.of_layers: dict[Node, str] = {}
        self.unread: set[Node] = set()
        """The layers whose weights lie after those of a custom layer, whose length is not known."""
        self._model = model
        about_weights = [finding for finding in model.findings if finding.code.startswith(_WEIGHT_FILE_CODES)]
        if about_weights and (lacking := [node for node in part.nodes if any(t.data is None for t in _weights(node))]):
            finding = min(about_weights, key=lambda each: each.code == "companion-ignored")
            if finding.node is None or finding.node.operator:
                raise ModelError(f"{model.name}: can't be converted without its weights: {_sentence(finding)}")
            self.unread = set(lacking)
            self.of_layers[finding.node] = f"its operator is not known, and {finding.message}"
        nodes = {*part.nodes, *filter(None, (value.producer for value in part.inputs if value in part.graph.inputs))}
        for finding in self._errors():
            if finding.node is None:
                raise ModelError(f"{model.name}: is not converted, since it has an error: {_sentence(finding)}")
            node = finding.node
            while node.graph is not part.graph and node.graph and node.graph.parent:
                node = node.graph.parent
            if node in nodes:
                place = "" if node is finding.node else f"inside it, {finding.node.name}: "
                self.of_layers.setdefault(node, place + finding.message)

    def _errors(self) -> list[Finding]:
        """A weight file that is cut short does no harm to the layers that have their weights."""
        try:
            findings = check(self._model, values=False)
        except RuntimeError as error:  # an internal error in a layer's lowering
            raise ModelError(f"{self._model.name}: can't be converted: {error}") from error
        return [finding for finding in findings if finding.severity == "error" and finding.code != "weight-file-short"]


def _weights(node: Node) -> Iterator[Tensor]:
    yield from node.weights
    yield from (value.constant for value in node.inputs if value.constant)


def _sentence(finding: Finding) -> str:
    return finding.message if finding.message.endswith((".", "?")) else f"{finding.message}."
