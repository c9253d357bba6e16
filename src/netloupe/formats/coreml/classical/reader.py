"""From a classical model to its one layer."""

from __future__ import annotations

from collections.abc import Iterator

from netloupe import budget
from netloupe.catalog import Operator
from netloupe.formats.coreml.catalog import WeightExtra, members
from netloupe.formats.coreml.numbers import joined_data
from netloupe.formats.coreml.reading import Part, Reading, Stage
from netloupe.formats.coreml.settings import read_settings
from netloupe.model import Finding, Node, Tensor, Value
from netloupe.wire.protobuf import Message


def read_classical(kind: int, message: Message, stage: Stage, reading: Reading) -> Part:
    description, operator = stage.description, members("model").get(kind)
    op = operator.name if operator else f"model type {kind}"
    # The stage is its one layer, so it needs no group of its own.
    node = Node(
        stage.scope[-1] if stage.scope else op, op, operator and reading.catalog.get(op), scope=stage.scope[:-1]
    )
    if operator:
        node.attributes = {k: v for k, v in read_settings(message, operator).items() if v is not None}
        node.stored_weights = list(_weights(message, operator, node, reading.findings))
    columns = node.attributes.get("inputList")
    names = [name for name, _ in columns] if columns else [feature.name for feature in description.inputs]
    node.inputs = [stage.inputs.get(name) or Value(name) for name in names]
    features = list(description.outputs)
    is_classifier = "classLabels" in node.attributes and bool(description.predicted_label)
    if is_classifier:
        features.sort(key=lambda feature: feature.name != description.predicted_label)
    node.outputs = [feature.value() for feature in features]
    for feature, value in zip(features, node.outputs, strict=True):
        # Such as the number of boxes kept, for which the default shape means nothing.
        if feature.is_flexible and feature.shape:
            value.stored_shape = feature.possible_shape
        elif is_classifier and feature.name == description.predicted_probabilities and feature.kind == "dictionary":
            value.stored_shape, value.stored_dtype = (len(set(node.attributes["classLabels"])),), "float32"
    return Part([node], {value.name: value for value in node.outputs})


def _weights(message: Message, operator: Operator, node: Node, findings: list[Finding]) -> Iterator[Tensor]:
    """A model's weights. A path of one field leads to a vector, and a longer one to a matrix with a message a row."""
    for entry in operator.weights:
        *outer, last = WeightExtra.of(entry).path
        dtype, width = ("float32", 4) if entry.name == "samples" else ("float64", 8)
        holders = [message]
        for number in outer:
            holders = [inner for holder in holders for inner in holder.messages(number)]
        rows = [holder.fixed_ranges(last, width) for holder in holders]
        lengths = {sum(end - start for start, end in row) // width for row in rows}
        budget.spend(budget.TENSOR)
        if len(lengths) > 1:
            cause = f"the rows of its {entry.name} have from {min(lengths):,} to {max(lengths):,} values"
            findings.append(Finding("error", "weight-shape", cause, node, {"tensor": entry.name}))
            yield Tensor(entry.name, (len(rows), None), dtype, role=entry.role)
        elif any(lengths):
            shape = (len(rows), *lengths) if outer else (*lengths,)
            data = joined_data(message.source, [span for row in rows for span in row], dtype)
            yield Tensor(entry.name, shape, dtype, data, role=entry.role, axes=entry.axes)
