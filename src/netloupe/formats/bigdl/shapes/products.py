"""Matrix products, recurrent layers, and layers that work element by element."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping

from netloupe.catalog import kinds
from netloupe.formats.bigdl.shapes.settings import number, require, weight_problem
from netloupe.model import Node, Shape, format_shape
from netloupe.model.shape import element_count
from netloupe.rules import Outcome, Rule, ShapeError, Traits, UnknownShapeError
from netloupe.rules.common import COMMON_RULES
from netloupe.rules.dense import matmul
from netloupe.rules.dims import input_shape, input_shapes, with_rank
from netloupe.rules.elementwise import broadcast, equal_shapes

_MATRIX_CELLS = ("LSTM", "LSTMPeephole", "GRU", "RnnCell")


def has_macs(node: Node) -> bool:
    """Whether the layer's MACs may be other than 0."""
    return node.kind in kinds.PRODUCTS or node.kind in ("call", "custom")


def _batch(node: Node, features: int, index: int = 0) -> Shape:
    """The leading axis, if any, of a vector or of a batch of vectors."""
    shape = input_shape(node, index)
    if shape is None:
        return (None,)
    if len(shape) not in (1, 2):
        raise ShapeError(f"needs a vector or a batch of vectors, but gets {format_shape(shape)}. Is a Reshape missing?")
    require(shape[-1], features, "input features")
    return shape[:-1]


def _linear(node: Node) -> Outcome:
    inputs, outputs = number(node, "inputSize"), number(node, "outputSize")
    batch = _batch(node, inputs)
    count = inputs * outputs * number(node, "maxoutNumber", fallback=1)
    return Outcome([(*batch, outputs)], element_count((*batch, count)), axes="nc", problem=weight_problem(node, count))


def _bilinear(node: Node) -> Outcome:
    left, right, outputs = number(node, "inputSize1"), number(node, "inputSize2"), number(node, "outputSize")
    batch = equal_shapes([_batch(node, left), _batch(node, right, 1)]) or ()
    return Outcome([(*batch, outputs)], element_count((*batch, outputs, right, left + 1)), axes="nc")


def _lookup(node: Node) -> Outcome:
    shape = input_shape(node)
    dtypes = [tensor.dtype for tensor in node.stored_weights or ()]
    return Outcome([None if shape is None else (*shape, number(node, "nOutput"))], dtypes=dtypes[:1])


def _matrix_product(node: Node) -> Outcome:
    flips = [bool(node.get(first) or node.get(second)) for first, second in (("transA", "adjX"), ("transB", "adjY"))]
    shape, macs = matmul(input_shape(node), input_shape(node, 1), *flips)
    return Outcome([shape], macs)


def _matrix_vector_product(node: Node) -> Outcome:
    vector = input_shape(node, 1)
    shape, macs = matmul(input_shape(node), vector and (*vector, 1), bool(node.get("trans")))
    return Outcome([shape and shape[:-1]], macs)


def _row_pairs(node: Node) -> Outcome:
    """One number for each pair of rows."""
    shape = equal_shapes(input_shapes(node))
    rows = (None,) if shape is None else shape[:1] if len(shape) > 1 else (1,)
    return Outcome([rows], element_count(shape) if has_macs(node) else 0)


def _recurrent(node: Node) -> Outcome:
    """Each of the cell's matrices is applied once at each step."""
    if node.get("cell") not in _MATRIX_CELLS:
        raise UnknownShapeError(f"there is no shape rule for its cell, {node.get('cell')}")
    is_decoder = "seqLength" in node.attributes
    shape = with_rank(input_shape(node), 2 if is_decoder else 3)
    require(shape[-1], number(node, "inputSize"), "input features")
    batch, steps = shape[0], number(node, "seqLength") if is_decoder else shape[1]
    matrices = [tensor.size or 0 for tensor in node.stored_weights or () if len(tensor.shape or ()) == 2]
    macs = element_count((batch, steps, sum(matrices))) if matrices else None
    return Outcome([(batch, steps, number(node, "hiddenSize", "outputSize"))], macs)


def _table_arithmetic(node: Node) -> Outcome:
    """The library goes by the number of elements where that is equal, and else broadcasts."""
    shapes = input_shapes(node)
    known = [shape for shape in shapes if shape is not None]
    counts = set(map(element_count, known))
    if len(counts) == 1 and None not in counts and len(known) == len(shapes):
        return Outcome(known[:1])
    return Outcome([broadcast(shapes)])


def _batch_norm(node: Node) -> Outcome:
    shape = input_shape(node)
    if shape is not None and len(shape) > 1:
        require(shape[1], number(node, "nOutput"), "channels")
    return Outcome([shape])


def _settings(**names: str) -> Callable[[Node], Traits]:
    return lambda node: Traits(settings={key: float(node.get(name)) for key, name in names.items()})


def _cross_product(node: Node) -> Outcome:
    shape, pairs = equal_shapes(input_shapes(node)), math.comb(len(node.inputs), 2)
    if shape is None or len(shape) != 2:
        raise UnknownShapeError("its shape is known only for a batch of vectors")
    return Outcome([(shape[0], pairs)], element_count((*shape, pairs)))


RULES: Mapping[str, Rule] = {
    "cross_product": _cross_product,
    "linear": _linear,
    "bilinear": _bilinear,
    "lookup": _lookup,
    "matrix_product": _matrix_product,
    "matrix_vector_product": _matrix_vector_product,
    "row_pairs": _row_pairs,
    "recurrent": _recurrent,
    "table_arithmetic": _table_arithmetic,
    "batch_norm": _batch_norm,
    **dict.fromkeys(("leaky_relu", "hard_tanh", "clamp", "lrn_across", "lrn_within"), COMMON_RULES["same"]),
}
TRAITS: Mapping[str, Callable[[Node], Traits]] = {
    "batch_norm": _settings(epsilon="eps"),
    "leaky_relu": _settings(slope="negval"),
    "hard_tanh": _settings(min="minValue", max="maxValue"),
    "clamp": _settings(min="minV", max="maxV"),
    "lrn_across": lambda node: Traits(settings={"mode": "across"}),
    "lrn_within": lambda node: Traits(settings={"mode": "within"}),
}
