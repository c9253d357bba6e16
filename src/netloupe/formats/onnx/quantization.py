"""Attaching the scales and zero points that layers read to the values and weights that they describe."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from netloupe.catalog import kinds
from netloupe.formats.onnx.blocks import BlockReader
from netloupe.formats.onnx.catalog import OperatorExtra
from netloupe.formats.onnx.rescaling import INTEGER_RULES, find_rescaling
from netloupe.formats.onnx.scales import ScaleReader, times
from netloupe.formats.onnx.types import DTYPES
from netloupe.formats.onnx.wiring import MAX_DETOUR, Stored, Wiring, value_at, whole
from netloupe.model import Node, Quantization, Tensor, Value
from netloupe.model.dtypes import bit_width

_BIAS_PORTS = {"quantized_convolution": 8, "quantized_gemm": 6}
"""The input that holds a bias without a scale of its own, by the operator's rule."""
_MOVES_CODES = kinds.RESHAPES | {"gather", "gather_elements", "gather_nd", "identity", "permute", "slice"}


class Quantizer:
    """Attaches quantisation to the graphs of one model, which may share weights."""

    def __init__(self) -> None:
        self._scales = ScaleReader()
        self._blocks = BlockReader(self._scales)
        self.codes: set[Tensor] = set()
        """The tensors that stand for real numbers, even where their scales are in a file that is missing."""

    def annotate(self, nodes: Sequence[Node]) -> None:
        wiring = Wiring(nodes)
        self.codes.update(self._blocks.decode(nodes, wiring))
        for node in nodes:
            if node.operator is None:
                continue
            if node.operator.rule in INTEGER_RULES:
                self._annotate_integer_layer(node, wiring)
            for target, (scale_index, zero_index, *axis) in OperatorExtra.of(node.operator).scales.items():
                value = value_at(node.outputs, 0) if target == "output" else value_at(node.inputs, int(target))
                scale = wiring.stored(value_at(node.inputs, scale_index))
                if value and scale:
                    self._annotate(node, value, scale, value_at(node.inputs, zero_index), wiring, *axis)
            if node.operator.rule in _BIAS_PORTS:
                self._annotate_bias(node, value_at(node.inputs, _BIAS_PORTS[node.operator.rule]), wiring)

    def _annotate_bias(self, node: Node, bias: Value | None, wiring: Wiring) -> None:
        """Set a bias's scale to the input's times the weight's, since the bias is added to the integer sums."""
        tensor = bias and bias.constant
        stored = (wiring.stored(value_at(node.inputs, index)) for index in (1, 4))
        of_input, of_weight = (scale and self._scales.read(scale.tensor) for scale in stored)
        if not (tensor and of_input and of_weight) or tensor.quantization:
            return
        if tensor.dtype == "int32" and len(of_input) == 1 and (len(of_weight),) in ((1,), (tensor.shape or ())[-1:]):
            axis = len(tensor.shape or ()) - 1 if len(of_weight) > 1 else None
            tensor.quantization = Quantization(times(of_weight, of_input[0]), axis=axis, bits=32)

    def _annotate_integer_layer(self, node: Node, wiring: Wiring) -> None:
        self.codes.update(filter(None, (_source_of(value, wiring)[0].constant for value in node.inputs[:2])))
        rescaling = find_rescaling(node, wiring)
        scales = [wiring.stored(factor) for factor in rescaling.scales] if rescaling else []
        for index, scale in enumerate(scales):
            if scale and scale.tensor.role == "constant":
                scale.tensor.role, scale.tensor.label = "quantization", "scale"
            value = value_at(node.inputs, index)
            if value is None or scale is None or len(scales) != 2:
                continue
            # The scale is broadcast to the result, so it must lie along the axis that this input gives the result.
            axis = result_axis = index - 2
            if node.kind == "convolution":
                axis, result_axis = 0, 1 - len(value.stored_shape or ()) if index else 0
            size = scale.tensor.size
            if size == 1 or (-len(scale.shape) <= result_axis < 0 and scale.shape[result_axis] == size):
                self._annotate(node, value, scale, value_at(node.inputs, index + 2), wiring, axis)

    def _annotate(
        self, node: Node, value: Value, scale: Stored, zero: Value | None, wiring: Wiring, axis: int = 1
    ) -> None:
        source, moves = _source_of(value, wiring)
        if source.constant:
            self.codes.add(source.constant)
        zero_point = wiring.stored(zero)
        if zero and not zero_point:
            return
        dtype = (zero and zero.stored_dtype) or value.stored_dtype or source.stored_dtype
        quantization = self._linear(node, value, dtype, scale, zero_point and zero_point.tensor, axis)
        if quantization is None:
            return
        value.quantization = quantization
        tensor = source.constant
        if tensor and tensor.quantization is None:
            tensor.quantization = _before_moves(quantization, moves, len(tensor.shape or ()))
        elif tensor and not moves and tensor.quantization == quantization:
            value.quantization = tensor.quantization

    def _linear(
        self, node: Node, value: Value, dtype: str | None, scale: Stored, zero: Tensor | None, axis: int
    ) -> Quantization | None:
        scales, zeros = self._scales.read(scale.tensor), self._scales.read(zero) if zero else (0,)
        if scales is None or zeros is None:
            return None
        stated = node.attributes.get("output_dtype") if node.kind == "quantize" else None
        dtype = dtype or DTYPES.get(whole(stated, 0))
        if dtype is None and value.quantization:  # its producer has already set its quantisation
            bits, signed = value.quantization.bits, value.quantization.signed
        else:
            bits, signed = bit_width(dtype) or 8, not (dtype or "uint8").startswith("u")
        if len(scales) == len(zeros) == 1:
            return Quantization(scales, zeros, bits=bits, signed=signed)
        shape, block_size = value.stored_shape or (), whole(node.get("block_size"), 0)
        if node.kind in ("quantize", "dequantize"):
            axis = whole(node.get("axis"), axis)
        elif node.attributes.get("transB"):
            axis = 0
        elif node.kind == "lstm" and len(scale.shape) == 2 and len(shape) == 3:
            # A scale for each direction and column is one for each block that spans all rows.
            axis, block_size = 1, whole(shape[1], 0)
        axis += len(shape) if axis < 0 else 0
        return Quantization(scales, zeros, axis, max(0, block_size) or None, bits, signed)


def _source_of(value: Value, wiring: Wiring) -> tuple[Value, list[Node]]:
    """The value that codes come from, and the layers that only move them on the way, such as a Gather of table rows."""
    moves: list[Node] = []
    while value.constant is None and len(moves) < MAX_DETOUR:
        writer = wiring.writers.get(value)
        if writer is None or writer.kind not in _MOVES_CODES or not writer.inputs:
            break
        moves.append(writer)
        value = writer.inputs[0]
    return value, moves


def _before_moves(quantization: Quantization, moves: Sequence[Node], rank: int) -> Quantization | None:
    """Trace a quantisation back through `moves` to their source tensor of this rank; `None` if its axis is lost."""
    axis = quantization.axis
    if axis is None or not moves:
        return quantization
    for move in moves:
        order = move.attributes.get("perm") or list(range(rank))[::-1]
        if move.kind == "permute" and isinstance(order, list) and -len(order) <= axis < len(order):
            axis = whole(order[axis], 0)
        elif move.kind == "gather" and len(moves) == 1:
            # The axes after the gathered one keep their places, counted from the end.
            axis -= len(move.outputs[0].stored_shape or ()) if axis >= 0 else 0
            if not whole(move.get("axis"), 0) % max(rank, 1) < axis + rank < rank:
                return None
        elif move.kind != "identity":
            return None
    return None if quantization.block_size else replace(quantization, axis=axis + rank if axis < 0 else axis)


def fold_round_trips(nodes: Sequence[Node], outputs: Sequence[Value]) -> None:
    """Mark QuantizeLinear-DequantizeLinear pairs as auxiliary, and record their quantisation on their input."""
    quantizers = [node for node in nodes if node.operator and node.operator.rule == "quantize"]
    if not quantizers:
        return
    readers, results = Wiring(nodes).readers, set(outputs)
    noted: dict[Value, list[Quantization | None]] = {}
    for node in quantizers:
        real, codes = value_at(node.inputs, 0), value_at(node.outputs, 0)
        if real is None or codes is None or real.constant or codes in results or codes.quantization is None:
            continue
        noted.setdefault(real, []).append(codes.quantization)
        after = readers.get(codes, [])
        if after and all(reader.kind == "dequantize" and reader.inputs[0] is codes for reader in after):
            for member in (node, *after):
                member.auxiliary = True
    for real, (first, *others) in noted.items():
        if all(other == first for other in others):
            real.quantization = first
