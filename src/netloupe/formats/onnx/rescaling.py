"""Finding the scales of MatMulInteger and ConvInteger, which take only zero points.

Dynamic quantisation applies the scales afterwards: `Cast(sums) × (input's scale × weight's scale)`.
"""

from __future__ import annotations

from typing import NamedTuple

from netloupe.formats.onnx.wiring import MAX_DETOUR, Wiring, value_at
from netloupe.model import Node, Value

INTEGER_RULES = ("integer_product", "integer_convolution")


class Rescaling(NamedTuple):
    scales: tuple[Value, Value]
    """Those of the layer's first and second input."""
    last: Node
    """The Mul whose result is the real product."""


def find_rescaling(node: Node, wiring: Wiring) -> Rescaling | None:
    """The two factors may be multiplied with each other first, or with the sums one after the other."""
    last = wiring.only_reader(node)
    if last is None or last.kind != "cast":
        return None
    factors: list[Value] = []
    while len(factors) < 2:
        product = wiring.only_reader(last)
        if product is None or product.kind != "mul" or len(product.inputs) != 2:
            return None
        factors += _factors(product.inputs[product.inputs[0] is last.outputs[0]], wiring)
        last = product
    if len(factors) != 2:
        return None
    first, second = factors
    own = [_quantizer_scale(value_at(node.inputs, index), wiring) for index in (0, 1)]
    if own[0] is second or own[1] is first or (wiring.stored(first) and not wiring.stored(second) and own[1] is None):
        first, second = second, first
    return Rescaling((first, second), last)


def _factors(value: Value, wiring: Wiring) -> list[Value]:
    value = _uncast(value, wiring)
    writer = wiring.writers.get(value)
    return [_uncast(part, wiring) for part in writer.inputs] if writer and writer.kind == "mul" else [value]


def _uncast(value: Value, wiring: Wiring) -> Value:
    """Models of float16 cast their scales."""
    writer = wiring.writers.get(value)
    return writer.inputs[0] if writer and writer.kind == "cast" and writer.inputs else value


def _quantizer_scale(codes: Value | None, wiring: Wiring) -> Value | None:
    """The scale with which a layer has made these codes, which may have been rearranged since."""
    for _ in range(MAX_DETOUR):
        writer = wiring.writers.get(codes) if codes else None
        if writer is None or writer.operator is None:
            break
        if writer.kind == "quantize":
            return value_at(writer.outputs if writer.operator.rule == "dynamic_quantize" else writer.inputs, 1)
        codes = value_at(writer.inputs, 0)
    return None
