"""The blobs that a lowering asks for, and what becomes of them where no caffemodel holds their values."""

from __future__ import annotations

from weakref import WeakKeyDictionary

from netloupe.formats.caffe.catalog import WeightExtra
from netloupe.formats.caffe.lower.foreign import unread_settings
from netloupe.formats.caffe.records import as_list
from netloupe.formats.caffe.weights import expected_weights, shared_names, weight_axes
from netloupe.model import Details, Fact, Graph, Node, Shape, Tensor, format_shape
from netloupe.model.shape import conflicts, merge
from netloupe.ops import Layer, ShapeError, Slot
from netloupe.ops.lowered import MISSING


class Blobs(dict[str, Slot]):
    """A layer's weights by label. A user's operator that borrows a rule for its shapes may not list them all."""

    def __init__(self, shapes: dict[str, Shape | None]) -> None:
        self._shapes = shapes

    def __missing__(self, label: str) -> Slot:
        return Slot("weight", MISSING, Fact(self._shapes.get(label)))


def blobs(layer: Layer, **shapes: Shape | None) -> Blobs:
    """The weights, among those named in `shapes`, that the layer's settings call for."""
    extras = map(WeightExtra.of, layer.operator.weights)
    conditions = [name for extra in extras for name in (*as_list(extra.if_any), *as_list(extra.unless))]
    stated = {name: layer.raw(name) for name in (*conditions, "expose_hidden") if layer.states(name)}
    if isinstance(stated.get("bias_term"), str):
        layer.inexact_reason = "its bias_term is neither true nor false"
    trusted = {} if unread_settings(layer) else shapes  # otherwise the shapes would rest on defaults
    weights = Blobs(shapes)
    for weight in expected_weights(layer.operator, stated, layer.input_count):
        weights[weight.name] = layer.weight(weight.name, trusted.get(weight.name))
    return weights


class ImpliedWeights:
    """Completes the weights that no file stores: names their axes, and merges those that share a `param` name."""

    def __init__(self) -> None:
        self._by_graph = WeakKeyDictionary[Graph, tuple[int, dict[str, Tensor]]]()
        """For each graph, the index of the last layer that shared a weight, and the shared weights so far."""

    def adopt(self, node: Node, weights: list[Tensor]) -> ShapeError | None:
        entries = {weight.name: weight for weight in node.operator.weights} if node.operator else {}
        for tensor in weights:
            if tensor.label in entries:
                tensor.axes = weight_axes(entries[tensor.label], tensor.shape or (), node.attributes)
        names = shared_names(node.attributes)
        if not names or node.graph is None:
            return None
        last, shared = self._by_graph.get(node.graph, (-1, {}))
        if node.index <= last:  # the graph is being inferred again, perhaps for other sizes
            shared = {}
        self._by_graph[node.graph] = node.index, shared
        problems = [_share(node, weights, index, name, shared) for index, name in names.items() if index < len(weights)]
        return next(filter(None, problems), None)


def _share(node: Node, weights: list[Tensor], index: int, name: str, shared: dict[str, Tensor]) -> ShapeError | None:
    own = weights[index]
    own.name = name
    owner = shared.setdefault(name, own)
    is_permissive = node.attributes["param"][index].get("share_mode") == "PERMISSIVE"
    if not conflicts(owner.shape, own.shape):
        owner.shape = merge(owner.shape, own.shape)
    elif owner.size is None or owner.size != own.size or not is_permissive:
        sizes = f"as {format_shape(own.shape)}, but an earlier layer has it as {format_shape(owner.shape)}"
        details: Details = {"tensor": name, "shape": owner.shape, "expected_shape": own.shape}
        return ShapeError(f"needs the shared {name} {sizes}", "weight-shape", details=details)
    weights[index] = owner
    return None
