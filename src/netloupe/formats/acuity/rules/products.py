"""Fully connected layers, matrix products and recurrent layers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from netloupe.formats.acuity.rules.layer import Layer, Rules
from netloupe.model import Dim, Shape, format_shape
from netloupe.model.shape import element_count
from netloupe.rules import Outcome, ShapeError, dense
from netloupe.rules.dims import axis_index, input_shapes, product


def _dense(layer: Layer, has_matrix: bool = True) -> Outcome:
    shape, units = layer.shape(), layer.count("weights")
    axis = layer.integer("axis") if shape is None else axis_index(layer.integer("axis"), len(shape))
    features = None if shape is None else product(shape[axis:])
    weights: dict[str, Shape] = {"weight": (features, units)} if has_matrix else {}
    if layer.flag("bias"):
        weights["bias"] = (units,)
    if shape is None:
        return Outcome([(None, units) if axis == 1 else None], weights=layer.weights(weights))
    return Outcome([(*shape[:axis], units)], element_count((*shape, units)), layer.weights(weights))


def _matmul(layer: Layer) -> Outcome:
    shape, macs = dense.matmul(layer.shape(), layer.shape(1), layer.flag("transpose_a"), layer.flag("transpose_b"))
    return Outcome([shape], macs)


def _einsum(layer: Layer) -> Outcome:
    shape, macs = dense.einsum(str(layer.node.get("equation")), input_shapes(layer.node))
    return Outcome([shape], macs)


def _positions(layer: Layer, count: int) -> tuple[Shape, Dim]:
    """The leading axes (time and batch, or a cell's batch alone), and the features that the rest make."""
    shape = layer.shape()
    if shape is None:
        return (None,) * count, None
    if len(shape) <= count:
        raise ShapeError(f"needs an input with at least {count + 1} axes, but gets {format_shape(shape)}")
    return shape[:count], product(shape[count:])


def _recur(layer: Layer, positions: Shape, states: Sequence[int], weights: Mapping[str, Shape]) -> Outcome:
    """The first state is also what each step gives."""
    batch = positions[-1] if layer.flag("time_major") else positions[0]
    first = (*positions, states[0]) if layer.flag("return_sequences") else (batch, states[0])
    matrices = [element_count((*shape, *positions)) for shape in weights.values() if len(shape) == 2]
    macs = None if None in matrices else sum(filter(None, matrices))
    return Outcome([first, *((batch, size) for size in states)], macs, layer.weights(weights))


def _lstm(layer: Layer, leading_axes: int) -> Outcome:
    positions, features = _positions(layer, leading_axes)
    cells, projected = layer.count("weights"), layer.integer("num_proj", 0)
    hidden = projected or cells
    gates = "fco" if layer.flag("use_cifg") else "ifco"
    by_gate = {"w": (features, cells), "h": (hidden, cells), "b": (cells,)}
    weights: dict[str, Shape] = {prefix + gate: shape for prefix, shape in by_gate.items() for gate in gates}
    if projected:
        weights |= {"wp": (cells, projected), "bp": (projected,)}
    if layer.flag("use_peepholes"):
        weights |= {f"c{gate}": (cells,) for gate in gates.replace("c", "")}
    if layer.flag("use_layer_norm_lstm"):
        weights |= {f"ln_{gate}": (cells,) for gate in gates}
    return _recur(layer, positions, (hidden, cells), weights)


def _gru(layer: Layer, leading_axes: int) -> Outcome:
    positions, features = _positions(layer, leading_axes)
    units = layer.count("num_units")
    by_gate = {"k_i": (features, units), "k_r": (units, units), "b_i": (units,), "b_r": (units,)}
    weights = {prefix + gate: shape for prefix, shape in by_gate.items() for gate in "zrh"}
    return _recur(layer, positions, (units,), weights)


RULES: Rules = {
    "dense": _dense,
    "dense_op": lambda layer: _dense(layer, has_matrix=False),
    "matmul": _matmul,
    "einsum": _einsum,
    "lstm": lambda layer: _lstm(layer, 2),
    "lstm_cell": lambda layer: _lstm(layer, 1),
    "gru": lambda layer: _gru(layer, 2),
    "gru_cell": lambda layer: _gru(layer, 1),
}
