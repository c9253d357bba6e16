"""The facts of values that no layer writes, with the elements of those that may be sizes or settings."""

from __future__ import annotations

from netloupe.errors import ModelError
from netloupe.model import Fact, Tensor, Value
from netloupe.model.facts import MAX_CONTENTS

_NUMERIC = ("int", "uint", "float", "bfloat", "bool")
_HOLD_SIZES = ("int32", "int64", "bool")
_MAX_SETTINGS = 8
"""Most elements of a constant of any other type that is read, such as a resize's scales. Longer ones are weights."""


def constant_fact(value: Value) -> Fact:
    tensor, contents = value.constant, None
    if tensor is not None and (size := tensor.size) is not None and tensor.quantization is None:
        is_setting = size <= _MAX_SETTINGS and (size <= 1 or tensor.role in ("constant", "shape"))
        if is_setting or tensor.dtype in _HOLD_SIZES:
            contents = small_contents(tensor)
    axes = value.stored_axes if len(value.stored_axes) == len(value.stored_shape or ()) else ""
    return Fact(value.stored_shape, value.stored_dtype, axes, contents)


def small_contents(tensor: Tensor) -> tuple[float, ...] | None:
    size = tensor.size
    if tensor.data is None or size is None or size > MAX_CONTENTS or not (tensor.dtype or "").startswith(_NUMERIC):
        return None
    try:
        numbers = tensor.data.numbers(size)
    except ModelError:  # `check` reports the damage
        return None
    return numbers if len(numbers) == size else None
