"""What Core ML does before a network's first layer and after its last."""

from __future__ import annotations

import math
from collections.abc import Sequence

from netloupe.formats.coreml.classes import classify
from netloupe.formats.coreml.network.lower.operands import CHANNELS, REAL, data, weight
from netloupe.model import Fact
from netloupe.model.shape import element_count
from netloupe.ops import Builder, ChannelAffine, Identity, Layer, Slot, Squeeze, Unsqueeze
from netloupe.ops.compose import reshape
from netloupe.rules import Lowerings

lowers = Lowerings()

_BIASES = {"RGB": ("red", "green", "blue"), "BGR": ("blue", "green", "red")}


@lowers("ImageScaler")
def scale_image(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("redBias", "greenBias", "blueBias", "grayBias")
    biases = [layer.real(f"{colour}Bias") for colour in _BIASES.get(layer.text("colors"), ("gray",))]
    x, factor = data(layer, graph), layer.real("channelScale")
    if factor == 1 and not any(biases):
        return graph.add(Identity(), x)
    return graph.add(ChannelAffine(CHANNELS), x, graph.constant([factor], REAL), graph.constant(biases, REAL))


@lowers("MeanImage")
def subtract_mean_image(layer: Layer, graph: Builder) -> Slot:
    return graph.binary("sub", data(layer, graph), weight(layer, "mean"))


@lowers("ToRank5")
def to_five_axes(layer: Layer, graph: Builder) -> Slot:
    x = data(layer, graph)
    if layer.integer("rank") == 1 and x.rank <= 3:
        x = graph.add(Unsqueeze((-2, -1)), x)
    return graph.add(Unsqueeze(tuple(range(5 - x.rank))) if x.rank < 5 else Identity(), x)


@lowers("FromRank5")
def from_five_axes(layer: Layer, graph: Builder) -> Slot:
    """Turn a five-axis result into the stated shape of one sample, after any sequence or batch axis."""
    x, stated = data(layer, graph), layer.integers("shape")
    if x.shape is None and not layer.is_resized:
        return graph.opaque("the shape of its input is not known", [x], Fact(stated, REAL))[0]
    shape = x.known_shape
    if len(shape) == 5:
        leading = [axis for axis in (0, 1) if set(shape[: axis + 1]) == {1} and len(stated) < 5 - axis]
        trailing = [3, 4] if len(stated) == 1 and shape[3:] == (1, 1) else []
        x = graph.add(Squeeze((*leading, *trailing)), x) if leading or trailing else x
    is_regrouped = element_count(shape) == math.prod(stated) and not layer.is_resized
    return graph.add(Identity(), reshape(graph, x, stated) if is_regrouped else x)


@lowers("Classifier")
def classifier(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return classify(graph, data(layer, graph), layer.raw("classLabels") or ())
