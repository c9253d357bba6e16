"""Matrix products, recurrent layers and embeddings."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from netloupe.dialects.aten.recurrent import MAX_LAYERS, Cell, CellWeights, recurrent
from netloupe.model import Details
from netloupe.ops import (
    Activation,
    Builder,
    Dense,
    Einsum,
    Flatten,
    Gather,
    Layer,
    MatMul,
    Reshape,
    ShapeError,
    Slot,
    Squeeze,
    UnknownShapeError,
    Unsqueeze,
    Where,
)
from netloupe.ops.compose import cast, scaled
from netloupe.rules import Lowerings

lowers = Lowerings()

_CELLS: Mapping[str, Cell] = {"LSTM": "lstm", "GRU": "gru", "RNN_TANH": "rnn", "RNN_RELU": "rnn"}
_FIRST_WEIGHT = 4


@lowers("matrix_product")
def matrix_product(layer: Layer, graph: Builder) -> Slot:
    result = graph.add(MatMul(layer.flag("transpose_x"), layer.flag("transpose_y")), layer.input(0), layer.input(1))
    return scaled(graph, result, layer.real("alpha", 1.0))


def _flattened_from(graph: Builder, x: Slot, kept: int) -> Slot:
    if not 0 < kept < x.rank:
        details: Details = {"value": kept, "shape": x.shape}
        raise ShapeError(
            f"can't see {x.rank} axes as a matrix with {kept} for its rows", "invalid-attribute", details=details
        )
    return x if kept == x.rank - 1 else graph.add(Flatten(kept, -1), x)


@lowers("flattened_product")
def flattened_product(layer: Layer, graph: Builder) -> Slot:
    """A product of operands flattened to matrices. The result has the first's row axes and the second's column axes."""
    x, y, kept = (
        _flattened_from(graph, layer.input(0), layer.integer("x_num_col_dims")),
        layer.input(1),
        layer.integer("y_num_col_dims"),
    )
    matrix = _flattened_from(graph, y, kept)
    result = graph.add(MatMul(), x, graph.add(Flatten(0, kept - 1), matrix) if kept > 1 else matrix)
    if matrix is y:
        return result
    return graph.add(Reshape((*[0] * (x.rank - 1), *y.known_shape[kept:]), copies_zeros=True), result)


@lowers("fully_connected")
def fully_connected(layer: Layer, graph: Builder) -> Slot:
    x, bias = _flattened_from(graph, layer.input(0), layer.integer("in_num_col_dims")), layer.optional_input(2)
    result = graph.add(Dense("io"), x, layer.input(1), bias and graph.add(Flatten(), bias))
    is_rectified = layer.choice("activation_type", {"": False, "relu": True}, False)
    return graph.add(Activation("relu"), result) if is_rectified else result


@lowers("linear")
def linear(layer: Layer, graph: Builder) -> Slot:
    op = Dense("oi" if layer.flag("transpose_weight") else "io")
    return graph.add(op, layer.input(0), layer.input(1), layer.optional_input(2))


@lowers("product_and_sum")
def product_and_sum(layer: Layer, graph: Builder) -> Slot:
    result = scaled(graph, graph.add(MatMul(), layer.input(1), layer.input(2)), layer.real("alpha"))
    return graph.binary("add", result, scaled(graph, layer.input(0), layer.real("beta")))


@lowers("dot")
def dot(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Einsum("...i,...i->..."), layer.input(0), layer.input(1))


@lowers("einsum")
def einsum(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Einsum(layer.text("equation")), *layer.inputs())


@lowers("recurrent")
def recurrent_(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """A stacked RNN. It has two matrices for each layer and direction, and then two biases for each."""
    cell, count, directions = layer.choice("mode", _CELLS), layer.count("num_layers"), 1 + layer.flag("is_bidirec")
    if count > MAX_LAYERS:
        raise UnknownShapeError(f"it has {count:,} layers")
    layer.ignore("input_size", "seed")
    if layer.real("dropout_prob") and count > 1 and not layer.flag("is_test"):
        graph.inexact("it was saved for training, and drops values at random")
    layer.ignore("is_test")
    pairs, given = count * directions, layer.input_count - _FIRST_WEIGHT
    if given not in (2 * pairs, 4 * pairs):
        details: Details = {"value": max(given, 0), "expected": 4 * pairs, "unit": "inputs"}
        raise ShapeError(f"needs {4 * pairs} weights, but has {max(given, 0)}", "port-count", details=details)
    weights = [layer.input(_FIRST_WEIGHT + index) for index in range(given)]
    cells = [CellWeights(*weights[2 * i : 2 * i + 2], *weights[2 * (pairs + i) :][:2]) for i in range(pairs)]
    lengths = layer.optional_input(1)
    return recurrent(
        graph,
        cell,
        layer.input(0),
        [cells[start : start + directions] for start in range(0, pairs, directions)],
        layer.count("hidden_size"),
        states=[layer.input(2), layer.input(3)] if cell == "lstm" else [layer.input(2)],
        lengths=lengths and cast(graph, lengths, "int32"),
        uses_relu=layer.text("mode") == "RNN_RELU",
    )


@lowers("embedding")
def embedding(layer: Layer, graph: Builder) -> Slot:
    """An embedding. The operator's first version takes indices with a last axis of 1."""
    indices, table, padding = layer.input(0), layer.input(1), layer.integer("padding_idx")
    layer.ignore("sparse", "is_test")
    if layer.op == "lookup_table":
        indices = graph.add(Squeeze((-1,)), indices)
    rows = graph.add(Gather(), table, indices)
    if padding == -1:
        return rows
    is_padding = graph.add(Unsqueeze((-1,)), graph.binary("equal", indices, padding))
    return graph.add(Where(), is_padding, graph.scalar(0, rows.dtype), rows)
