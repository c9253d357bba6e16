"""The stages of a model: itself, or the steps of its pipelines, joined by the names of their features."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from netloupe import budget
from netloupe.errors import ModelError
from netloupe.formats.coreml.detect import DESCRIPTION, FIRST_KIND
from netloupe.formats.coreml.features import Description, read_description
from netloupe.formats.coreml.reading import Part, Reading, Stage
from netloupe.model import Finding, Graph, Node, Tensor, Value
from netloupe.wire.protobuf import Message

PROGRAM = 502
PIPELINES = {200: "pipeline classifier", 201: "pipeline regressor", 202: "pipeline"}
NETWORKS = {303: "neural network regressor", 403: "neural network classifier", 500: "neural network"}
BARE_PIPELINE = 202


class Specification(NamedTuple):
    """A `Model` message."""

    kind: int
    """The number of the field that holds its body."""
    body: Message
    description: Description
    scope: tuple[str, ...] = ()


def read_specification(message: Message, scope: tuple[str, ...] = ()) -> Specification:
    kind = max(message.fields, default=0)
    body = message.message(kind) if kind >= FIRST_KIND else None
    if body is None:
        what = f"its stage {'/'.join(scope):.200}" if scope else "it"
        cause = f"{what} has a description, but no model. Is the file cut short?"
        raise ModelError(f"{message.source.name}: byte {message.end:,}: {cause}")
    return Specification(kind, body, read_description(message.message(DESCRIPTION)), scope)


def stages_of(root: Specification) -> list[Specification]:
    """The models that are not pipelines, in the order in which they run."""
    stages, waiting = [], [root]
    while waiting:
        model = waiting.pop()
        if model.kind in PIPELINES:
            waiting += reversed(list(_steps(model)))
        else:
            stages.append(model)
    return stages


def _steps(model: Specification) -> Iterator[Specification]:
    pipeline = model.body if model.kind == BARE_PIPELINE else model.body.message(1)
    if pipeline:
        names = pipeline.strings(2)
        for index, step in enumerate(pipeline.messages(1)):
            name = (names[index] if index < len(names) else "") or f"model{index}"  # as Core ML calls them
            budget.spend_on_named(budget.GRAPH + len(model.scope), name)
            yield read_specification(step, (*model.scope, name))


def build_graph(name: str, description: Description, stages: list[Specification], reading: Reading) -> list[Graph]:
    """The graph of all stages together, and then the bodies of its layers."""
    values: dict[str, Value] = {}
    for feature in description.inputs:
        if feature.name in values:
            message = f"the model lists its input {feature.name} more than once. The first is shown."
            reading.findings.append(Finding("warning", "repeated-value", message))
        values.setdefault(feature.name, feature.value())
    inputs = list(values.values())
    nodes: list[Node] = []
    bodies: list[Graph] = []
    loose: list[Tensor] = []
    for model in stages:
        given = {feature.name: values[feature.name] for feature in model.description.inputs if feature.name in values}
        part = _read_stage(model, Stage(model.description, given, model.scope), reading)
        nodes += part.nodes
        inputs += part.inputs
        bodies += part.bodies
        loose += part.loose_weights
        values |= part.outputs
    outputs: list[Value] = []
    for feature in description.outputs:
        if feature.name in values:
            outputs.append(values[feature.name])
        else:
            message = f"nothing writes the model's output {feature.name}"
            reading.findings.append(Finding("error", "undefined-value", message, details={"tensor": feature.name}))
    return [Graph(name, nodes, inputs, outputs if description.outputs else None, loose), *bodies]


def _read_stage(model: Specification, stage: Stage, reading: Reading) -> Part:
    if model.kind == PROGRAM:
        from netloupe.formats.coreml.program.reader import read_function

        return read_function(model.body, model.description.name or "main", stage, reading)
    if model.kind in NETWORKS:
        from netloupe.formats.coreml.network.reader import read_network

        return read_network(model.body, stage, reading)
    from netloupe.formats.coreml.classical.reader import read_classical

    return read_classical(model.kind, model.body, stage, reading)
