"""The nodes and values of a Keras graph, apart from how they are wired."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from netloupe import budget
from netloupe.catalog import Operator, kinds
from netloupe.formats.keras.catalog import OperatorExtra, load_catalog
from netloupe.formats.keras.structure import Network, SavedLayer
from netloupe.model import Graph, Node, Shape, Value
from netloupe.ops.shapes import image_layout

BATCH = "batch"
_GIVE_ONLY_STATED_SHAPES = ("", "foreign", "lambda", "stated")
_DIFFER_IN_TRAINING = ("dropout", "batch_norm")
_KNOWN_TYPES = frozenset(
    ["string", "bool", "bfloat16", "float16", "float32", "float64", "complex64", "complex128"]
    + [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
)


def input_value(name: str, layer: SavedLayer | None, shape: Shape | None = None) -> Value:
    """The value for a model input. A free first size is the batch, which all inputs share."""
    shape = (layer and layer.input_shape) or shape
    dtype = layer.input_dtype if layer and layer.input_dtype in _KNOWN_TYPES else None
    if not shape or shape[0] is not None:
        return Value(name, shape, dtype)
    value = Value(name, (BATCH, *shape[1:]), dtype)
    value.suggested_shape = None if None in shape[1:] else (1, *shape[1:])
    return value


def sequential_input(network: Network) -> Value:
    """The input of a Sequential. An old one has no InputLayer, so its first layer, perhaps nested, states the shape."""
    first, shape = network.layers[0], network.input_shape
    name = first.name if first.is_input else f"{first.name}_input"
    while (
        first.input_shape is None and first.network and first.network.layers and first.class_name != "TimeDistributed"
    ):
        shape, first = shape or first.network.input_shape, first.network.layers[0]
    return input_value(name, first, shape)


def state(value: Value, shape: Shape | None, dtype: str | None) -> None:
    """Apply the shape and type that Keras 3 records for a layer's input, but only where they can't be inferred."""
    maker = value.producer
    if maker and shape is not None and (maker.operator is None or maker.operator.rule in _GIVE_ONLY_STATED_SHAPES):
        value.stored_shape = shape
        value.stored_dtype = dtype if dtype in _KNOWN_TYPES else value.stored_dtype


def output_values(name: str, count: int) -> list[Value]:
    budget.spend(count * (budget.VALUE + 10 + (len(name) >> 7)))
    return [Value(f"{name}:{index}" if index else name) for index in range(count)]


def layer_node(
    name: str, layer: SavedLayer, inputs: list[Value], added: dict[str, Any], read_outputs: int, is_training: bool
) -> Node:
    """The node for one call of a layer.

    `added` are the call's attributes, and `read_outputs` is how many outputs the file refers to.
    """
    op, operator, attributes, expected = layer.description
    if is_training and operator and operator.kind in _DIFFER_IN_TRAINING:
        added = {**added, "training": True}
    attributes = attributes | added if added else attributes
    outputs = output_values(name, max(read_outputs, _output_count(operator, attributes)))
    node = Node(
        name, op, operator, inputs, outputs, attributes, () if expected == () and not layer.weights else layer.weights
    )
    for value in outputs:
        value.producer = node
    if operator and operator.kind in kinds.PRODUCTS and operator.kind not in kinds.RECURRENT:
        node.activation = _activation_kind(attributes.get("activation"))
    return node


def _activation_kind(activation: object) -> str | None:
    if isinstance(activation, dict):
        entry = load_catalog().get(str(activation.get("class_name")))
        return entry.kind if entry else "activation"
    entry = load_catalog().get("Activation")
    known = entry.kind_from.kinds if entry and entry.kind_from else {}
    return None if activation in (None, "linear") else known.get(str(activation), "activation")


def _output_count(operator: Operator | None, attributes: Mapping[str, Any]) -> int:
    if operator is None:
        return 1
    if operator.kind in kinds.RECURRENT:
        cells = attributes.get("cells")
        names = [cell.get("class_name") for cell in cells if isinstance(cell, dict)] if isinstance(cells, list) else []
        states = sum(1 + (name == "LSTM") for name in names) or 1 + (operator.kind == "lstm")
        has_states = attributes.get("return_state") or operator.rule == "cell"
        directions = 1 + ("merge_mode" in attributes)
        return 1 + (attributes.get("merge_mode") == "none") + (states * directions if has_states else 0)
    if operator.kind == "split":
        parts = attributes.get("indices_or_sections", attributes.get("num_or_size_splits"))
        if isinstance(parts, list):
            return len(parts) + ("indices_or_sections" in attributes)
        return parts if isinstance(parts, int) and parts > 0 else 1
    return max(1, sum(not port.optional for port in operator.outputs)) + bool(attributes.get("return_attention_scores"))


def without_unused_masks(nodes: Sequence[Node], outputs: Sequence[Value]) -> list[Node]:
    """Drop unused mask operations. Keras 3 saves them even for layers that need a mask only in training."""
    needed, kept = set(outputs), []
    for node in reversed(nodes):
        if node.scope or not node.op.startswith("ops.") or not needed.isdisjoint(node.outputs):
            needed.update(node.inputs)
            kept.append(node)
    return kept[::-1]


def finish(graph: Graph) -> None:
    """Mark the arithmetic on sizes, and name the axes of inputs that are images."""
    sizes: set[Value] = set()
    for node in graph.nodes:
        given = [value for value in node.inputs if not value.absent]
        if node.kind == "shape" or (given and sizes.issuperset(given) and node.kind not in ("fill", "range")):
            node.auxiliary = True
            sizes.update(node.outputs)
    for value in graph.inputs:
        value.stored_axes = _image_axes(value)


def _image_axes(value: Value) -> str:
    rank = len(value.stored_shape or ())
    for _ in range(16):
        node = next(iter(value.consumers), None)
        if node is None or node.attributes.get("time_axes"):
            break
        if rank > 2 and OperatorExtra.of(node.operator).spatial == rank - 2 and node.kind in kinds.KEEPS_AXES:
            return image_layout(rank - 2, channels_last=node.get("data_format") != "channels_first")
        if node.kind not in kinds.KEEPS_AXES:
            break
        value = node.outputs[0]
    return ""
