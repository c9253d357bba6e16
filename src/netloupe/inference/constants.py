"""The facts of values that no layer writes, with the elements of those that may be sizes or settings."""

from __future__ import annotations

from netloupe.model import Fact, Value
from netloupe.model.shape import fitting_axes
from netloupe.ops.fold import small_contents

_HOLD_SIZES = ("int32", "int64", "bool")
_MAX_SETTINGS = 8
"""Most elements to read from a constant of any other type, such as a resize's scales. Longer ones are weights."""


def constant_fact(value: Value) -> Fact:
    tensor, contents = value.constant, None
    if tensor is not None and (size := tensor.size) is not None and tensor.quantization is None:
        is_setting = size <= _MAX_SETTINGS and (size <= 1 or tensor.role in ("constant", "shape"))
        if is_setting or tensor.dtype in _HOLD_SIZES:
            contents = small_contents(tensor)
    axes = fitting_axes(value.stored_axes, value.stored_shape)
    return Fact(value.stored_shape, value.stored_dtype, axes, contents)
