"""The rules that need no attribute, so that any catalogue, a user's too, can name them."""

from __future__ import annotations

from collections.abc import Mapping

from netloupe.model import Node
from netloupe.rules.dense import matmul
from netloupe.rules.dims import input_shape, input_shapes
from netloupe.rules.elementwise import broadcast, equal_shapes
from netloupe.rules.protocol import Outcome, Rule, UnknownShapeError


def _same(node: Node) -> Outcome:
    return Outcome([input_shape(node)] * len(node.outputs))


def _one_to_one(node: Node) -> Outcome:
    return Outcome(input_shapes(node), dtypes=[value.current_dtype for value in node.inputs])


def _equal(node: Node) -> Outcome:
    return Outcome([equal_shapes(input_shapes(node))])


def _broadcast(node: Node) -> Outcome:
    return Outcome([broadcast(input_shapes(node))])


def _compare(node: Node) -> Outcome:
    return Outcome([broadcast(input_shapes(node))], dtypes=["bool"])


def _matmul(node: Node) -> Outcome:
    shape, macs = matmul(input_shape(node), input_shape(node, 1))
    return Outcome([shape], macs)


def _scalar(node: Node) -> Outcome:
    return Outcome([()] * len(node.outputs))


def _stored(node: Node) -> Outcome:
    return Outcome([None] * len(node.outputs))


def _constant(node: Node) -> Outcome:
    weights = node.current_weights or ()
    return Outcome([tensor.shape for tensor in weights], dtypes=[tensor.dtype for tensor in weights])


def _data_dependent(node: Node) -> Outcome:
    raise UnknownShapeError("the size depends on the data")


COMMON_RULES: Mapping[str, Rule] = {
    "same": _same,  # every output is like the first input
    "one_to_one": _one_to_one,  # output i is like input i
    "equal": _equal,
    "broadcast": _broadcast,
    "compare": _compare,
    "matmul": _matmul,
    "scalar": _scalar,
    "stored": _stored,  # input layers: what the file states or the user gives
    "constant": _constant,
    "data_dependent": _data_dependent,
}
