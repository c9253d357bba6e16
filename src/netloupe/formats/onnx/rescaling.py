"""Finding the scales of MatMulInteger and ConvInteger, which take only zero points.

Dynamic quantisation applies the scales afterwards: `Cast(sums) × (input's scale × weight's scale)`.
"""

from __future__ import annotations

from typing import NamedTuple

from netloupe.formats.onnx.wiring import MAX_DETOUR, Wiring, value_at
from netloupe.model import Node, Value

INTEGER_RULES = ("integer_product", "integer_convolution")


class Rescaling(NamedTuple):
    scales: tuple[Value, ...]
    """The scales of the layer's two inputs, or only their product if an optimiser has folded them."""
    last: Node
    """The Mul whose result is the real product."""


def find_rescaling(node: Node, wiring: Wiring) -> Rescaling | None:
    """Find the multiplications that scale a layer's sums: by the product of both scales, or by each in turn."""
    cast = wiring.only_reader(node)
    found = _next_product(cast, wiring) if cast and cast.kind == "cast" else None
    if found is None:
        return None
    own = [_quantizer_scale(value_at(node.inputs, index), wiring) for index in (0, 1)]
    if len(found.scales) == 1 and (later := _next_product(found.last, wiring)):
        both = found.scales + later.scales
        # Unless the quantiser's scale is one of the two, the later factor may be anything, such as a learned gain.
        found = Rescaling(both, later.last) if len(both) == 2 and any(scale in both for scale in own) else found
    if len(found.scales) != 2:
        return found if len(found.scales) == 1 and wiring.stored(found.scales[0]) else None
    first, second = found.scales
    if first in own or second in own:
        is_swapped = own[0] is second or own[1] is first
    else:  # a constant scale is the constant input's; if both are, ONNX Runtime keeps the inputs' order
        is_swapped = bool(wiring.stored(first)) and not (
            wiring.stored(second) or wiring.stored(value_at(node.inputs, 0))
        )
    return Rescaling((second, first), found.last) if is_swapped else found


def _next_product(node: Node, wiring: Wiring) -> Rescaling | None:
    """The Mul that is the only consumer of a layer's result, with the factors of its other input."""
    product = wiring.only_reader(node)
    if product is None or product.kind != "mul" or len(product.inputs) != 2:
        return None
    other = _uncast(product.inputs[product.inputs[0] is node.outputs[0]], wiring)
    writer = wiring.writers.get(other)
    factors = writer.inputs if writer and writer.kind == "mul" else [other]
    return Rescaling(tuple(_uncast(factor, wiring) for factor in factors), product)


def _uncast(value: Value, wiring: Wiring) -> Value:
    """The value before a Cast, if there is one. Float16 models cast their scales."""
    writer = wiring.writers.get(value)
    return writer.inputs[0] if writer and writer.kind == "cast" and writer.inputs else value


def _quantizer_scale(codes: Value | None, wiring: Wiring) -> Value | None:
    """The scale with which an earlier layer quantised these codes, which may have been rearranged since."""
    for _ in range(MAX_DETOUR):
        writer = wiring.writers.get(codes) if codes else None
        if writer is None or writer.operator is None:
            break
        if writer.kind == "quantize":
            return value_at(writer.outputs if writer.operator.rule == "dynamic_quantize" else writer.inputs, 1)
        codes = value_at(writer.inputs, 0)
    return None
