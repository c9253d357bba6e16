"""The scales that newer files give to their values, and which of those the runtime really rounds."""

from __future__ import annotations

import math
from collections.abc import Sequence

from msgspec.structs import replace

from netloupe.catalog import kinds
from netloupe.formats.mnn.tensors import Tensors
from netloupe.model import Node, Quantization, Value
from netloupe.wire.flatbuffers import Table

_INT8 = 6
_MOVES = kinds.RESHAPES | {"concat", "identity", "permute", "slice", "split", "stack", "unstack", "pad", "tile"}
_PASS_SCALES_ON = ("Raster", "ConvertTensor", "ReLU", "ReLU6", "Pooling", "Pooling3D", "Interp")
_NEED_ONE_SCALE = ("Raster", "ConvertTensor", "ReLU", "Pooling", "Pooling3D")
_RESCALE = ("Softmax", "LayerNorm", "BinaryOp", "Scale", "Interp", "PReLU", "ConvInt8", "DepthwiseConvInt8")


class ClampedQuantization(Quantization, frozen=True):
    """A quantisation with the smallest and largest code that MNN states for each value, often without -128."""

    clamp: tuple[int, int] = (-128, 127)

    @property
    def code_range(self) -> tuple[int, int]:
        return self.clamp


def _quantization(info: Table) -> Quantization | None:
    scale, zero = info.scalar(0, "f", 0.0), info.scalar(1, "f", 0.0)
    low, high = info.scalar(2, "f", -128.0), info.scalar(3, "f", 127.0)
    if info.scalar(4, "i") not in (0, _INT8) or not 0 < scale < math.inf or not -128 <= zero <= 127:
        return None
    if not low < high:
        return None
    return ClampedQuantization(
        (scale,), (round(zero),), clamp=(round(max(min(low, 127), -128)), round(min(max(high, -128), 127)))
    )


def quantize_values(nodes: Sequence[Node], outputs: Sequence[Value], tensors: Tensors) -> bool:
    """Give a quantisation to each value that an int8 layer reads or writes. Returns whether there is any.

    A layer runs on codes only if MNN has an int8 kernel for it, and its inputs and output have scales.
    """
    stated = {number: _quantization(info) for number, t in tensors.descriptions.items() if (info := t.table(4))}
    if not any(stated.values()):
        return False
    scales = {value: scale for value, number in tensors.numbers.items() if (scale := stated.get(number))}
    _spread(nodes, scales)
    results, is_used = set(outputs), False
    for node in nodes:
        data = _data_inputs(node)
        if data and node.outputs and all(v in scales for v in (*data, node.outputs[0])) and _takes_codes(node, scales):
            is_used = True
            for value in (*data, *node.outputs):
                value.quantization = None if value.constant else scales.get(value)
            if node.activation and isinstance(own := node.outputs[0].quantization, ClampedQuantization):
                # A fused ReLU replaces the smallest code with the code of zero.
                low = min(own.clamp[0], int(own.zero_point[0]))
                scales[node.outputs[0]] = node.outputs[0].quantization = replace(own, clamp=(low, own.clamp[1]))
            for value in node.outputs:
                # The runtime returns a model's outputs as real numbers.
                value.stored_dtype = "float32" if value in results or not value.quantization else "int8"
    return is_used


def _data_inputs(node: Node) -> Sequence[Value]:
    """A layer's inputs other than sizes and axes."""
    return node.inputs if node.op in ("BinaryOp", "Concat", "Pack", "Raster") else node.inputs[:1]


def _spread(nodes: Sequence[Node], scales: dict[Value, Quantization]) -> None:
    """Copy scales to the values that lack them, across layers that keep the range."""
    keeping = [node for node in nodes if node.op in _PASS_SCALES_ON or node.kind in _MOVES]
    for node in keeping:
        if len(data := _data_inputs(node)) == 1 and data[0] in scales:
            scales.update({value: scales[data[0]] for value in node.outputs if value not in scales})
    for node in reversed(keeping):
        if len(node.outputs) == 1 and (scale := scales.get(node.outputs[0])):
            scales.update({value: scale for value in _data_inputs(node) if value not in scales})


def _takes_codes(node: Node, scales: dict[Value, Quantization]) -> bool:
    if node.op in ("Convolution", "ConvolutionDepthwise"):
        return len(node.inputs) == 1 and "quanParameter.type" in node.attributes
    if node.op in _NEED_ONE_SCALE or node.kind in _MOVES:
        wanted = scales[node.outputs[0]]
        is_alike = all(
            (scales[v].scale, scales[v].zero_point) == (wanted.scale, wanted.zero_point) for v in _data_inputs(node)
        )
        return is_alike and node.kind != "leaky_relu"
    return node.op in _RESCALE or (
        node.op == "UnaryOp" and (node.kind in ("abs", "neg", "sign") or "tableInt8" in node.attributes)
    )
