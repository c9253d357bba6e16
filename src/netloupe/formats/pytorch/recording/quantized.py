"""The scales of quantised tensors, which PyTorch keeps with each tensor as the program runs."""

from __future__ import annotations

import math
from collections.abc import Sequence

from msgspec.structs import replace

from netloupe import budget
from netloupe.catalog import kinds
from netloupe.dialects.aten.catalog import OperatorExtra
from netloupe.errors import ModelError
from netloupe.formats.lazy_numbers import LazyNumbers
from netloupe.formats.operands import ported_inputs
from netloupe.model import Node, Quantization, Tensor, Value
from netloupe.model.dtypes import bit_width, is_float, is_integer

_READ_AT_ONCE = 4096
_GIVE_PARTS = frozenset(("split", "unstack"))
_KEEP_SCALE = (
    kinds.RESHAPES
    | kinds.PASS_THROUGH
    | kinds.POOLS
    | (kinds.MOVES - {"embedding", "one_hot", "shape", "range", "fill"})
    | {"relu", "relu6", "leaky_relu", "clip", "gelu", "threshold", "thresholded_relu", "where", "roll", "repeat"}
    | {"reduce_mean", "reduce_max", "reduce_min", "top_k", "sort", "update_slice"}
)
"""The kinds whose result has the scale of their first input."""
_ALSO_KEEP_SCALE = frozenset(("to", "type_as", "copy", "fill", "std", "max", "min"))
_FIXED_RANGES = {"sigmoid": (0, 1), "hard_sigmoid": (0, 1), "tanh": (-1, 1)}
_CLIPS = {(0, math.inf): "relu", (0, 6): "relu6", (-math.inf, math.inf): None}
_QUANTIZED_OR_PACKED = ("quantize_per_", "_make_per_", "quantized::", "quantized_batch_norm", "prepacked::")


def mark_quantization(node: Node) -> None:
    """Set a new layer's fused activation, and the quantisation and the type of each result that is quantised."""
    if node.operator is None or not node.inputs or not node.outputs:
        return
    first, before = node.inputs[0], node.inputs[0].quantization
    if is_special := node.op.startswith(_QUANTIZED_OR_PACKED):
        node.activation = OperatorExtra.of(node.operator).activation or _clip_of(node)
    if is_special and (node.operator.rule == "quantize_tensor" or node.op.startswith("_make_per_")):
        _mark_as_stated(node, "", node.attributes.get("dtype", first.stored_dtype))
    elif is_special and ("output_scale" in node.attributes or _input(node, "output_scale")):
        _mark_as_stated(node, "output_", first.stored_dtype if before else "uint8")
    elif before and before.axis is None and before.scale[0] > 0 and (after := _following(node, before)):
        for value in node.outputs if node.kind in _GIVE_PARTS else node.outputs[:1]:
            value.quantization, value.stored_dtype = after, first.stored_dtype


def _clip_of(node: Node) -> str | None:
    return _CLIPS.get((node.get("output_min", -math.inf), node.get("output_max", math.inf)), "clip")


def _mark_as_stated(node: Node, prefix: str, dtype: object) -> None:
    scale = stated_numbers(node, (f"{prefix}scale", f"{prefix}scales"))
    zero = stated_numbers(node, (f"{prefix}zero_point", f"{prefix}zero_points"))
    axis = node.attributes.get("axis")
    if not (scale and zero and isinstance(dtype, str) and is_integer(dtype)) or (axis is None and len(scale) > 1):
        return
    if 0 < scale[0] < math.inf and math.isfinite(zero[0]):
        scheme = "per_tensor_affine" if axis is None else "per_channel_affine"
        node.outputs[0].quantization = linear_quantization(scale, zero, dtype, axis=axis, scheme=scheme)
        node.outputs[0].stored_dtype = dtype


def _following(node: Node, before: Quantization) -> Quantization | None:
    """The quantisation of a result, for a layer that states none."""
    low, high = before.code_range
    if span := _FIXED_RANGES.get(node.kind):
        scale = (span[1] - span[0]) / (high - low + 1)
        return replace(before, scale=(scale,), zero_point=(low - round(span[0] / scale),))
    if node.operator and node.operator.rule == "quantized_arithmetic":
        number = stated_numbers(node, ("input",) if "input" in node.attributes else ("other",))
        return _with_number(before, node.kind, number[0]) if number and len(number) == 1 else None
    if node.kind in _KEEP_SCALE or (node.op in _ALSO_KEEP_SCALE and "dtype" not in node.attributes):
        return before
    return None


def _with_number(before: Quantization, kind: str, number: float) -> Quantization | None:
    """The quantisation after adding or multiplying by a number.

    Adding moves the zero point, and widens the range if the zero point would fall outside it. Multiplying changes the
    scale.
    """
    scale, zero, (low, high) = before.scale[0], before.zero_point[0], before.code_range
    if not abs(number / scale) < 2**62:
        return None
    if kind == "mul":
        scale, zero = (abs(number) * scale, zero if number > 0 else high - zero + low) if number else (1.0, 0)
    else:
        zero -= round(number / scale)
        scale *= (max(zero, high) - min(zero, low)) / (high - low)
    return replace(before, scale=(scale,), zero_point=(min(max(zero, low), high),)) if 0 < scale < math.inf else None


def linear_quantization(
    scale: Sequence[float],
    zero_point: Sequence[float],
    dtype: str,
    axis: int | None = None,
    block_size: int | None = None,
    scheme: str = "",
) -> Quantization:
    return Quantization(scale, zero_point, axis, block_size, bit_width(dtype) or 8, dtype[0] != "u", scheme=scheme)


def _input(node: Node, name: str) -> Value | None:
    return next((value for port, value in ported_inputs(node) if port.name == name), None)


def stated_numbers(node: Node, names: Sequence[str]) -> Sequence[float] | None:
    """The numbers in the argument with one of these names. Empty if there is none; `None` if the file lacks them."""
    for name in names:
        if isinstance(number := node.attributes.get(name), int | float):
            return (number,) if abs(number) < 2**64 else None
        if value := _input(node, name):
            return _stored_numbers(value.constant) if value.constant else None
    return ()


def _stored_numbers(tensor: Tensor) -> Sequence[float] | None:
    size, data = tensor.size, tensor.data
    if data is None or size is None or tensor.quantization or not (is_float(tensor.dtype) or is_integer(tensor.dtype)):
        return None
    if size > _READ_AT_ONCE:
        return LazyNumbers(size, tensor.numpy)
    budget.spend(size // budget.NUMBERS)
    try:
        return data.numbers(size)
    except ModelError:  # `check` reports the damage
        return None
