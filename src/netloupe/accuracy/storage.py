"""Where a model rounds its numbers, and how much noise each storage type adds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from netloupe import ops
from netloupe.accuracy.tallies import mean_square, power_ratio
from netloupe.analysis.statistics.report import summary_of
from netloupe.catalog import kinds
from netloupe.inference import lowering_of, semantics_of
from netloupe.model import Model, Node, Quantization, Tensor, Value
from netloupe.model.dtypes import bit_width, is_float, is_integer, numpy_dtype
from netloupe.ops import Slot, Step

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_FLOAT_SNR = {"float64": 100.0, "float32": 100.0, "float16": 60.0, "bfloat16": 42.0}
"""The signal-to-noise ratio in decibels that one layer reaches in each type: 6 for each bit of the fraction. float32
gets less, since runtimes approximate functions and reorder sums, as Winograd's convolution does.
"""
_TINY_FLOAT_SNR = 12.0
_KEEP_CODES = kinds.RESHAPES | kinds.PASS_THROUGH | {"permute", "pad", "slice", "split", "concat"}
_WEIGHTS_READ = 2**20
"""The number of elements read to estimate a weight's power."""


def float_noise(dtype: str | None) -> float:
    """The noise that computing in this type adds, relative to the signal's power. 0 for integers."""
    return power_ratio(_FLOAT_SNR.get(dtype or "", _TINY_FLOAT_SNR)) if is_float(dtype) else 0.0


def code_noise(bits: int) -> float:
    """The typical relative noise of quantising unknown values to `bits` bits, in a range that fits them."""
    return power_ratio(max(6.0 * bits - 18, 10))


def weight_noise(tensor: Tensor) -> float:
    """The noise that quantisation adds to a weight, relative to its power. 0 if the weight is not quantised."""
    codes = tensor.quantization
    if codes is None or codes.bits > 16:
        return 0.0
    if codes.table is not None or not tensor.has_data:
        return code_noise(codes.bits)
    signal = mean_square(tensor.read(0, _WEIGHTS_READ, real=True))
    return mean_square(np.asarray(codes.scale)) / 12 / signal if signal else 1.0


def max_weight_noise(tensor: Tensor) -> float:
    """The most noise that a weight's type explains, over the weight's power."""
    codes = tensor.quantization
    if codes is None:
        return 0.0
    return power_ratio(max(6.0 * codes.bits - 28, 10)) * (_typical_share(tensor) if len(codes.scale) == 1 else 1.0)


def _typical_share(tensor: Tensor) -> float:
    """The median channel's power over the mean. Otherwise one huge channel would excuse crushing all the others."""
    summary = summary_of(tensor) if tensor.role == "weight" else None
    if summary is None or summary.channels is None or not summary.peak:
        return 1.0
    powers = np.square(summary.channels.peaks, dtype=np.float64)
    return min(float(np.median(powers[powers > 0]) / powers.mean()), 1.0)


def largest_step(codes: Quantization) -> float:
    return float(np.abs(np.asarray(codes.scale, np.float64)).max(initial=0))


def codes_of(model: Model, value: Value) -> Quantization | None:
    """The quantisation in which a computed value is stored.

    ONNX also annotates the float value before a QuantizeLinear, so a float counts only if its format quantises
    implicitly.
    """
    if not is_integer(value.dtype):
        return value.quantization if semantics_of(model).quantizes_implicitly else None
    # Layers such as pooling pass codes on without a scale. In ncnn, only the layer that wrote them has it.
    while not value.quantization and (node := value.producer) and node.inputs and (bit_width(value.dtype) or 0) <= 16:
        steps = [codes for step, codes in rounding_steps(node) if node.kind == "quantize" or not reads_input(step)]
        if steps:
            return steps[-1]
        source = node.inputs[0]
        if source.dtype != value.dtype or (source.producer and source.producer.index >= node.index):
            break
        value = source
    # An input's scale may be stored only on the layer that reads it, perhaps after a change of layout.
    for _ in model.graph.nodes if value in model.graph.inputs else ():
        moved = [node.outputs[0] for node in value.consumers if node.kind in _KEEP_CODES and node.outputs]
        if value.quantization or not moved or moved[0].dtype != value.dtype:
            break
        value = moved[0]
    return value.quantization


def reads_input(step: Step) -> bool:
    return step.inputs[0] is not None and step.inputs[0].source == "input"


def rounding_steps(node: Node) -> Iterator[tuple[Step, Quantization | None]]:
    """The steps in which a layer quantises, each with its quantisation if a single stored scale defines it."""
    for op, step in lowering_of(node).steps_of(ops.Quantize):
        scale = _stored_number(node, step.inputs[1]) if not any(step.inputs[2:]) else None
        signed = not op.dtype.startswith("u")
        yield step, Quantization((scale,), bits=bit_width(op.dtype) or 8, signed=signed) if scale else None


def _stored_number(node: Node, slot: Slot | None) -> float | None:
    """The value of a slot that is a one-element weight, or the reciprocal of one."""
    if slot and slot.source == "step":
        step = lowering_of(node).steps[slot.index]
        number = _stored_number(node, step.inputs[0]) if step.op == ops.Unary("reciprocal") else None
        return 1 / number if number else None
    tensor = node.weights[slot.index] if slot and slot.source == "weight" and slot.index >= 0 else None
    return float(tensor.read(0, 1)[0]) if tensor and tensor.has_data and tensor.size == 1 else None


class Storage:
    """A layer's output and its rounded forms, such as the values after a QuantizeLinear and a DequantizeLinear."""

    def __init__(self, model: Model, values: Sequence[Value]) -> None:
        self.values = values
        self.value = values[-1]
        """The last of `values`, which is the one that is measured and that later layers read."""
        self.codes = {value: codes for value in values if (codes := codes_of(model, value))}
        self.ranges = [codes for codes in self.codes.values() if codes.table is None and codes.real_range]

    @property
    def holds_real_numbers(self) -> bool:
        return bool(self.codes) or is_float(self.value.dtype)

    @property
    def code_types(self) -> list[str]:
        """The integer types of the codes, even where the file declares the value as a float."""
        widths = ((each.signed, 8 if each.bits <= 8 else 16 if each.bits <= 16 else 32) for each in self.codes.values())
        return [f"{'' if signed else 'u'}int{width}" for signed, width in widths]

    def real(self, array: Array, value: Value | None = None) -> Array:
        """Dequantises an array that holds `value`, by default the measured one."""
        codes = self.codes.get(value or self.value)
        if codes and array.dtype.kind in "iu":
            return codes.dequantize(array.reshape(-1), 0, array.shape).reshape(array.shape)
        return array

    def stored(self, array: Array) -> Array:
        """Rounds real numbers through each of `values`, giving what the model would hold in the measured value."""
        *earlier, last = self.values
        for value in earlier:
            array = self.real(self._round(array, value), value)
        return self._round(array, last)

    def _round(self, array: Array, value: Value) -> Array:
        dtype, codes = numpy_dtype(value.dtype or "float32"), self.codes.get(value)
        if codes is None or codes.table is not None:
            return array.astype(dtype, copy=False) if is_float(value.dtype) and array.dtype.kind not in "iu" else array
        rounded = np.asarray(np.clip(np.nan_to_num(codes.quantize(array)), *codes.code_range))
        return (rounded if is_integer(value.dtype) else self.real(rounded.astype(np.int64), value)).astype(dtype)
