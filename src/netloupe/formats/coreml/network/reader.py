"""From a neural network, a classifier or a regressor to layers, with the steps that Core ML adds at its two ends."""

from __future__ import annotations

from collections.abc import Iterator

from netloupe.catalog import Weight
from netloupe.formats.coreml.catalog import members
from netloupe.formats.coreml.features import Feature
from netloupe.formats.coreml.network.layers import FIRST_OF_ANY_RANK, Network, new_node, read_layers
from netloupe.formats.coreml.network.roles import mark_auxiliary
from netloupe.formats.coreml.network.weights import read_weight
from netloupe.formats.coreml.network.wiring import Values, Wiring
from netloupe.formats.coreml.reading import Part, Reading, Stage
from netloupe.formats.coreml.settings import read_labels
from netloupe.model import Finding, Node, Value
from netloupe.model.shape import fixed_shape
from netloupe.model.text import list_some
from netloupe.wire.protobuf import Message

_PREPROCESSING, _ARRAY_MAPPING, _IMAGE_MAPPING, _LABELS, _SCORES = 2, 5, 6, 100, 200
_MEAN_IMAGE, _TRAINING, _IS_UPDATABLE = 11, 10, 10
_LOSSES, _OPTIMISERS = {10: "cross entropy", 11: "mean squared error"}, {10: "SGD", 11: "Adam"}


def read_network(message: Message, stage: Stage, reading: Reading) -> Part:
    network, wiring, description = read_layers(message, reading), Wiring(reading), stage.description
    values = dict(stage.inputs)
    features = {feature.name: feature for feature in description.inputs if feature.name in values}
    nodes = list(_preprocess(message, features, values, reading))
    maps_images = not message.integer(_IMAGE_MAPPING)
    has_five_axes = maps_images and not message.integer(_ARRAY_MAPPING) and not _takes_any_rank(network)
    for feature in features.values():
        if has_five_axes or (maps_images and feature.kind == "image"):
            nodes.append(_to_five_axes(feature, stage.inputs[feature.name], values, wiring))
    labels = read_labels(message, _LABELS)
    scores = message.string(_SCORES) or next((r.outputs[0] for r in reversed(network.records) if r.outputs), "")
    needed = [feature.name for feature in description.outputs] + [scores] * bool(labels)
    nodes += wiring.wire(network, values, needed)
    outputs: Values = {}
    if labels:
        names = description.predicted_label, description.predicted_probabilities
        source = values.get(scores) or Value(scores)
        nodes.append(wiring.implied("Classifier", names[0] or "classifier", [source], names, classLabels=labels))
        for value in nodes[-1].outputs:
            value.absent = not value.name
            outputs[value.name] = value
    for feature in description.outputs:
        if feature.name in values and feature.name not in outputs:
            value = outputs[feature.name] = values[feature.name]
            if has_five_axes and (shape := fixed_shape(feature.shape)):
                nodes.append(wiring.implied("FromRank5", f"{value.name}/output", [value], [value.name], shape=[*shape]))
                nodes[-1].auxiliary, outputs[feature.name] = True, nodes[-1].outputs[0]
            elif feature.kind == "array" and not feature.is_flexible and feature.name not in stage.inputs:
                value.stored_shape = feature.shape or value.stored_shape
    if training := message.message(_TRAINING):
        reading.metadata["/".join((*stage.scope, "training on the device"))] = _training(training, message)
    for node in nodes:
        node.scope = stage.scope
    mark_auxiliary(nodes, outputs.values())
    for body in wiring.bodies:
        mark_auxiliary(body.nodes, body.outputs)
    return Part(nodes, outputs, bodies=wiring.bodies)


def _training(settings: Message, network: Message) -> str:
    """How an updatable model learns, in words."""
    layers = [layer.string(1) for layer in network.messages(1) if layer.integer(_IS_UPDATABLE)]
    losses = {name for loss in settings.messages(1) for number, name in _LOSSES.items() if number in loss}
    chosen = settings.message(2) or ()
    methods = [*sorted(losses), *(name for number, name in _OPTIMISERS.items() if number in chosen)]
    return f"{list_some(layers) or 'no layer'}, by {' and '.join(methods) or 'no stated method'}"


def _takes_any_rank(network: Network) -> bool:
    return any(record.type >= FIRST_OF_ANY_RANK for record in network.records)


def _preprocess(message: Message, features: dict[str, Feature], values: Values, reading: Reading) -> Iterator[Node]:
    images = [feature for feature in features.values() if feature.kind == "image"]
    for step in message.messages(_PREPROCESSING):
        name, number = step.string(1), max(step.fields, default=0)
        feature = features.get(name) if name else next(iter(images), None)  # old converters name none
        operator, settings = members("preprocessor").get(number), step.message(number)
        if operator is None or settings is None:
            continue
        if feature is None or feature.kind != "image":
            cause = f"has preprocessing for {name or 'an image'}, which is not one of its image inputs"
            reading.findings.append(Finding("warning", "undefined-value", f"the network {cause}"))
            continue
        node = new_node(f"{feature.name}/preprocessing", operator, settings, reading)
        if number == _MEAN_IMAGE:  # its values are in field 1, as a weight's are
            shape, node.attributes = fixed_shape(feature.shape), {}
            mean = read_weight(settings, Weight("mean", "constant"), shape and shape[1:], "", node, reading.findings)
            node.stored_weights = [mean] if mean else []
        else:
            node.attributes = {**node.attributes, "colors": feature.colours}
        node.inputs, node.outputs = [values[feature.name]], [Value(feature.name)]
        values[feature.name] = node.outputs[0]
        yield node


def _to_five_axes(feature: Feature, given: Value, values: Values, wiring: Wiring) -> Node:
    """The layer that expands an input to five axes. An app may add a batch axis, and a sequence axis before that."""
    rank = 1 if len(feature.shape or ()) <= 1 else 3
    if feature.kind == "array" and len(feature.shape or ()) == rank:
        given.accepted_ranks = tuple(sorted({rank, rank + 1, rank + 2, 5}))
    node = wiring.implied("ToRank5", f"{feature.name}/input", [values[feature.name]], [feature.name], rank=rank)
    node.auxiliary, values[feature.name] = True, node.outputs[0]
    return node
