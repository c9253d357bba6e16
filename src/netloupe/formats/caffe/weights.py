"""Naming a layer's blobs. A file only lists them, so the layer's settings decide which is which."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from netloupe import budget
from netloupe.catalog import Operator, Weight
from netloupe.formats.caffe.blobs import Blob
from netloupe.formats.caffe.catalog import WeightExtra
from netloupe.formats.caffe.net import Layer
from netloupe.formats.caffe.records import as_list
from netloupe.model import Shape, Tensor
from netloupe.model.shape import element_count

Attributes = Mapping[str, Any]


def expected_weights(operator: Operator | None, attributes: Attributes, bottoms: int) -> list[Weight]:
    """The blobs that Caffe allocates, in order."""
    if operator is None:
        return []
    return [weight for weight in operator.weights if _is_allocated(weight, operator, attributes, bottoms)]


def _is_allocated(weight: Weight, operator: Operator, attributes: Attributes, bottoms: int) -> bool:
    """Whether a weight's conditions hold: an `if` attribute is on, no `unless` one is stated, and `bottoms` match."""

    def is_on(name: str) -> bool:
        known = operator.attribute_by_name.get(name)
        return attributes.get(name, known and known.default) not in (None, False)

    conditions = WeightExtra.of(weight)
    if conditions.if_any is not None and not any(map(is_on, as_list(conditions.if_any))):
        return False
    if any(name in attributes for name in as_list(conditions.unless)):
        return False
    states = len(operator.outputs) - 1 if is_on("expose_hidden") else 0
    return conditions.bottoms in (None, bottoms - states)


def stored_tensors(layer: Layer, blobs: Sequence[Blob]) -> list[Tensor]:
    weights = _weights_for(layer, blobs)
    budget.spend(len(blobs) * budget.TENSOR)
    tensors = []
    for index, blob in enumerate(blobs):
        weight = weights[index] if index < len(weights) else Weight(f"blob {index}")
        shape = blob.shape
        while blob.is_legacy and weight.axes and len(shape) > len(weight.axes) and shape[0] == 1:
            shape = shape[1:]
        axes = weight_axes(weight, shape, layer.attributes)
        tensors.append(Tensor(weight.name, shape, blob.dtype, blob.data, role=weight.role, axes=axes))
    return tensors


def _weights_for(layer: Layer, blobs: Sequence[Blob]) -> list[Weight]:
    weights = expected_weights(layer.operator, layer.attributes, len(layer.bottoms))
    if layer.operator and len(weights) < len(blobs):
        weights = list(layer.operator.weights)
    labels = [weight.role for weight in weights]
    if labels[2:3] == ["factor"] and len(blobs) == len(weights) == 5 and element_count(blobs[2].shape) != 1:
        return weights[3:] + weights[:3]  # old NVCaffe stores scale and bias first
    return weights


def weight_axes(weight: Weight, shape: Shape, attributes: Attributes) -> str:
    axes = weight.axes
    if axes == "oi" and attributes.get("transpose") is True:
        axes = "io"
    elif axes.endswith("hw") and 2 <= len(shape) <= 5:
        is_depthwise = shape[1] == 1 and shape[0] == attributes.get("group")
        axes = ("oi" if is_depthwise else axes[:2]) + "dhw"[5 - len(shape) :]
    elif axes == "o" and len(shape) > 1 and shape[1] == element_count(shape):  # 1×C×1×1, as in some forks
        axes = ".o" + "." * (len(shape) - 2)
    return axes if len(axes) == len(shape) else ""


def shared_names(attributes: Attributes) -> dict[int, str]:
    """The name under which other layers may share each blob, by the blob's index."""
    specs = enumerate(as_list(attributes.get("param")))
    return {index: str(spec["name"]) for index, spec in specs if isinstance(spec, dict) and spec.get("name")}
