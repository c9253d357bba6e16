"""Keeping a layer as its original ONNX operator, when no operation class has the same meaning."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from netloupe.formats.onnx.catalog import OperatorExtra
from netloupe.inference.common import SHAPES_ONLY, macs_by_kind
from netloupe.model import Dim, Fact
from netloupe.ops import Builder, Layer, OnnxOp, Op, Slot

# fmt: off
_ADDED_IN = {
    14: "Trilu",
    15: "CastLike",
    16: "GridSample",
    17: "BlackmanWindow DFT HannWindow LayerNormalization MelWeightMatrix STFT",
    18: "BitwiseAnd BitwiseNot BitwiseOr BitwiseXor CenterCropPad Col2Im",
    19: "DeformConv",
    20: "AffineGrid ImageDecoder RegexFullMatch StringConcat StringSplit",
    23: "Attention RMSNormalization RotaryEmbedding",
    24: "TensorScatter",
    26: "BitCast CumProd",
    27: "CausalConvWithState LinearAttention",
    29: "DequantizePacked Expm1 GroupedMatMul Log1p LogCumSumExp Pack Unpack",
}
_ATTRIBUTES_ADDED_IN = {
    14: "Reshape.allowzero",
    16: "RoiAlign.coordinate_transformation_mode ScatterElements.reduction ScatterND.reduction",
    18: "Resize.antialias Resize.axes Resize.keep_aspect_ratio_policy Split.num_outputs",
    19: "Cast.saturate CastLike.saturate QuantizeLinear.saturate",
    21: "DequantizeLinear.block_size QuantizeLinear.block_size QuantizeLinear.output_dtype",
    23: "DequantizeLinear.output_dtype QuantizeLinear.precision",
    24: "Cast.round_mode CastLike.round_mode",
    25: "Attention.left_window_size Attention.right_window_size",
    29: "CausalConvWithState.dilation LinearAttention.v_num_heads MeanVarianceNormalization.epsilon",
}
# fmt: on
FIRST_OPSETS = {
    name: version
    for table in (_ADDED_IN, _ATTRIBUTES_ADDED_IN)
    for version, names in table.items()
    for name in names.split()
}
"""The opset that introduced each operator or attribute that may be kept, if later than the oldest opset we write."""
_OLDEST = 13
_RANDOM = ("Bernoulli", "Multinomial", "Random")


def stated_attributes(layer: Layer) -> dict[str, Any]:
    """The layer's attributes that differ from their defaults, each with the type that the catalogue gives it."""
    readers = {"int": (layer.integer, layer.integers), "flo": (layer.real, layer.reals)}
    attributes = {}
    for name in layer.stated_names:
        known = layer.operator.attribute_by_name.get(name)
        if known and name != "consumed_inputs" and layer.raw(name) not in (None, [], known.default):
            single, several = readers.get(known.type[:3], (layer.text, layer.texts))
            attributes[name] = several(name) if known.type.endswith("[]") else single(name)
    return attributes


def keep(
    layer: Layer,
    graph: Builder,
    *outputs: Fact,
    macs: Dim = 0,
    since: int = _OLDEST,
    name: str = "",
    inputs: Sequence[Slot | None] | None = None,
    changes: Mapping[str, Any] | None = None,
) -> tuple[Slot, ...]:
    """Keep a layer as one `OnnxOp` with these outputs. An operator outside ONNX's default domain becomes opaque.

    The result must use the operator's newest form, so `name`, `inputs` and `changes` can rewrite an older one; a change
    to `None` drops that attribute. `since` gives a minimum opset that the tables above lack, such as for an input that
    was added later.
    """
    operands = layer.optional_inputs() if inputs is None else inputs
    macs = macs_by_kind(layer.operator.kind) if macs == 0 else macs
    if layer.op.startswith(_RANDOM):
        return graph.opaque("it draws random numbers", operands, *outputs, macs=macs)
    if not name and ("." in layer.op or not OperatorExtra.of(layer.operator).standard):
        return graph.opaque(SHAPES_ONLY, operands, *outputs, macs=macs)
    name = name or layer.op
    merged = {**stated_attributes(layer), **(changes or {})}
    attributes = tuple(sorted((key, value) for key, value in merged.items() if value is not None))
    since = max(since, *(FIRST_OPSETS.get(key, 0) for key in (name, *(f"{name}.{key}" for key, _ in attributes))))
    return graph.add_all(OnnxOp(name, outputs[: max(layer.output_count, 1)], attributes, since, macs), *operands)


def add_or_keep(layer: Layer, graph: Builder, op: Op, fits: bool, since: int = _OLDEST) -> tuple[Slot, ...]:
    """Apply `op` to the first input if `fits` is true. Otherwise keep the layer, and use `op` only for its shapes."""
    x = layer.input()
    return graph.add_all(op, x) if fits else keep(layer, graph, *op.infer(x.fact).outputs, since=since)
