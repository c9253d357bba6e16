"""What ONNX's operators mean, in every opset, as the operations that all formats share."""

from __future__ import annotations

from netloupe.formats.onnx.lower import (
    activations,
    attention,
    classical,
    control,
    experts,
    fused,
    grouped_attention,
    movement,
    multi_head_attention,
    norms,
    packed_attention,
    pointwise,
    products,
    quantized,
    quantized_weights,
    rare,
    recurrent,
    reductions,
    reshaping,
    resize,
    rotary,
    sequences,
    stateful,
    windows,
)
from netloupe.rules import Semantics

_FAMILIES = (
    *(activations, attention, classical, control, movement, norms, pointwise, products, quantized, rare),
    *(quantized_weights, recurrent, reductions, reshaping, resize, sequences, windows),
    *(experts, fused, grouped_attention, multi_head_attention, packed_attention, rotary, stateful),
)
SEMANTICS = Semantics(
    lowerings={name: lowering for family in _FAMILIES for name, lowering in family.lowers.items()},
    ignored_attributes=frozenset({"consumed_inputs"}),
    dtype=None,
    fuses_quantizers=True,
)
