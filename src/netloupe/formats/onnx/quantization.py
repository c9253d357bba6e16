"""Giving the scales and zero points that layers read to the values and weights that they describe."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from netloupe import budget
from netloupe.catalog import Operator
from netloupe.formats.onnx.catalog import OperatorExtra
from netloupe.formats.onnx.encodings import ListedData, PackedData, plain_numbers
from netloupe.formats.onnx.types import DTYPES
from netloupe.model import DecodedData, Node, Quantization, Tensor, Value
from netloupe.model.dtypes import bit_width

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_READ_AT_ONCE = 4096


class _LazyNumbers(Sequence[float]):
    """Scales by block can take many megabytes, so they stay in the file until they are used."""

    def __init__(self, count: int, read: Callable[[], Array]) -> None:
        self._count = count
        self._read = read

    @cached_property
    def _array(self) -> Array:
        return self._read().astype("float32").reshape(-1)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        return self._array[index].tolist()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self._array if dtype is None else self._array.astype(dtype)


class Quantizer:
    """Gives values the scales and zero points at the inputs that `OperatorExtra.scales` names."""

    def __init__(self) -> None:
        self._numbers: dict[Tensor, Sequence[float]] = {}

    def annotate(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            if node.operator and OperatorExtra.of(node.operator).scales:
                self._annotate(node, node.operator)

    def _annotate(self, node: Node, operator: Operator) -> None:
        for target, (scale_index, zero_index, *axis) in OperatorExtra.of(operator).scales.items():
            value = _at(node.outputs, 0) if target == "output" else _at(node.inputs, int(target))
            scale, zero = _stored(node, scale_index), _stored(node, zero_index)
            if value is None or scale is None or (zero is None and _at(node.inputs, zero_index)):
                continue
            if operator.rule == "matmul_n_bits":
                self._unpack(node, value, scale, zero)
                continue
            value.quantization = self._linear(node, value, scale, zero, *axis)
            if value.constant and value.constant.quantization is None:
                value.constant.quantization = value.quantization
            elif value.constant and value.constant.quantization == value.quantization:
                value.quantization = value.constant.quantization

    def _linear(self, node: Node, value: Value, scale: Tensor, zero: Tensor | None, axis: int = 1) -> Quantization:
        stated = node.attributes.get("output_dtype") if node.kind == "quantize" else None
        dtype = (zero and zero.dtype) or value.stored_dtype or DTYPES.get(_whole(stated, 0))
        if dtype is None and value.quantization:  # its writer has said what it is
            bits, signed = value.quantization.bits, value.quantization.signed
        else:
            bits, signed = bit_width(dtype) or 8, not (dtype or "uint8").startswith("u")
        if node.kind in ("quantize", "dequantize"):
            axis = _whole(node.get("axis"), axis)
        elif node.attributes.get("transB"):
            axis = 0
        if axis < 0 and value.stored_shape:
            axis += len(value.stored_shape)
        is_single = scale.size == 1
        return Quantization(
            scale=self._read(scale),
            zero_point=self._read(zero) if zero else (0,),
            axis=None if is_single else axis,
            block_size=None if is_single else max(0, _whole(node.get("block_size"), 0)) or None,
            bits=bits,
            signed=signed,
        )

    def _unpack(self, node: Node, value: Value, scale: Tensor, zero: Tensor | None) -> None:
        """MatMulNBits keeps rows of narrow codes in bytes. The weight is shown by the code."""
        tensor, bits = value.constant, _whole(node.get("bits"), 4)
        rows, block_size = _whole(node.get("N"), 0), _whole(node.get("block_size"), 0)
        if tensor is None or tensor.dtype != "uint8" or bits not in (2, 4, 8) or min(rows, block_size) < 1:
            return
        blocks = (scale.size or 0) // rows
        if tensor.quantization or tensor.size != rows * blocks * block_size * bits / 8:
            return
        if tensor.data is not None and not isinstance(tensor.data, PackedData):
            return
        zeros: Sequence[float] = (2 ** (bits - 1),)
        if zero is not None and zero.dtype != "uint8":
            zeros = self._read(zero)
        elif zero is not None:
            if not isinstance(zero.data, PackedData) or zero.size != rows * -(-blocks * bits // 8):
                return
            codes, count = PackedData(zero.data.source, f"uint{bits}"), zero.data.nbytes * 8 // bits
            zeros = _LazyNumbers(rows * blocks, lambda: codes.read(0, count).reshape(rows, -1)[:, :blocks])
        tensor.shape, tensor.dtype = (rows, blocks * block_size), f"uint{bits}"
        tensor.data = tensor.data and PackedData(tensor.data.source, tensor.dtype)
        if _at(node.inputs, 4) is None:  # else a list assigns columns to blocks
            tensor.quantization = Quantization(self._read(scale), zeros, 1, block_size, bits, signed=False)

    def _read(self, tensor: Tensor) -> Sequence[float]:
        if tensor not in self._numbers:
            size = tensor.size or 0
            budget.spend(size // budget.NUMBERS if size <= _READ_AT_ONCE else 0)
            numbers = plain_numbers(tensor) if size <= _READ_AT_ONCE else None
            self._numbers[tensor] = numbers or _LazyNumbers(size, tensor.numpy)
        return self._numbers[tensor]


def fold_round_trips(nodes: Sequence[Node], outputs: Sequence[Value]) -> None:
    """A QuantizeLinear that only DequantizeLinear reads is a note on its input, more than a step of the model."""
    quantizers = [node for node in nodes if node.operator and node.operator.rule == "quantize"]
    if not quantizers:
        return
    readers: dict[Value, list[Node]] = {}
    for node in nodes:
        for value in node.inputs:
            readers.setdefault(value, []).append(node)
    results = set(outputs)
    noted: dict[Value, list[Quantization | None]] = {}
    for node in quantizers:
        real, codes = _at(node.inputs, 0), _at(node.outputs, 0)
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


def _at(values: Sequence[Value], index: int) -> Value | None:
    return values[index] if index < len(values) and not values[index].absent else None


def _stored(node: Node, index: int) -> Tensor | None:
    """The real numbers that the file holds for an input. Not sparse ones, whose count is only declared."""
    value = _at(node.inputs, index)
    tensor = value and value.constant
    if not tensor or tensor.dtype in ("string", "complex64", "complex128") or isinstance(tensor.data, DecodedData):
        return None
    if isinstance(tensor.data, ListedData) and tensor.data.is_short_of(tensor.size or 0):
        return None
    return tensor if tensor.has_data and tensor.size and not tensor.quantization else None


def _whole(attribute: object, fallback: int) -> int:
    return attribute if isinstance(attribute, int) else fallback
