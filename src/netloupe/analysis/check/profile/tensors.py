"""What a condition can ask of the tensors that a layer reads and writes."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from netloupe.analysis.check.profile.logic import FLAG, NUMBER, NUMBERS, Type, Unknown
from netloupe.errors import ModelError
from netloupe.model import Quantization, Shape, Tensor
from netloupe.model.dtypes import is_float

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

DTYPES = (
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (2, 4, 8, 16, 32, 64)),
    *("float16", "bfloat16", "float32", "float64", "float8_e4m3fn", "float8_e5m2"),
    *("bool", "string", "complex64", "complex128"),
)
_NO_VALUES = Unknown("its values are not in the file")


class Operand(NamedTuple):
    """An input, an output or a weight of one layer, as the target would hold it."""

    role: str
    """The tensor's role in the layer: "input", "output", "weight", "bias", "slope" or "size_input"."""
    name: str
    shape: Shape | None
    dtype: str | None
    axes: str
    quantization: Quantization | Unknown | None
    is_constant: bool
    values: Tensor | None
    stated_shape: Shape | None = None
    """The shape in the file, unless the user has given other sizes."""
    why_unknown: str = ""

    @property
    def unknown_shape(self) -> Unknown:
        return Unknown(self.why_unknown or f"the shape of its {self.role} is not known")


def _shape(operand: Operand) -> Any:
    if operand.shape is None:
        return operand.unknown_shape
    free = Unknown(f"its {operand.role} has a free size")
    return tuple(dim if isinstance(dim, int) else free if dim else operand.unknown_shape for dim in operand.shape)


def _elements(operand: Operand) -> Any:
    shape = _shape(operand)
    return shape if isinstance(shape, Unknown) else _first_unknown(shape) or math.prod(shape)


def _first_unknown(items: tuple[Any, ...]) -> Unknown | None:
    return next((item for item in items if isinstance(item, Unknown)), None)


def _along(letter: str) -> Callable[[Operand], Any]:
    def size(operand: Operand) -> Any:
        shape = _shape(operand)
        if isinstance(shape, Unknown):
            return shape
        if len(operand.axes) != len(shape):
            return Unknown(f"it is not known which axis of its {operand.role} is which")
        return shape[operand.axes.index(letter)] if letter in operand.axes else 1

    return size


def _is_static(operand: Operand) -> Any:
    """Whether a shape is fixed. False if the file leaves a size free, and unknown if inference merely failed."""
    shape, stated = operand.shape, operand.stated_shape
    if shape is not None and all(isinstance(dim, int) for dim in shape):
        return True
    is_free = any(isinstance(dim, str) for dim in shape or ()) or not all(isinstance(d, int) for d in stated or ())
    return False if is_free else operand.unknown_shape


def _is_stated_static(operand: Operand) -> Any:
    stated = operand.stated_shape
    return _is_static(operand) if stated is None else all(isinstance(dim, int) for dim in stated)


def _of_quantization(read: Callable[[Quantization], Any], otherwise: Any) -> Callable[[Operand], Any]:
    def field(operand: Operand) -> Any:
        known = operand.quantization
        if known is None:
            return otherwise if operand.dtype else Unknown(f"the type of its {operand.role} is not known")
        return known if isinstance(known, Unknown) else read(known)

    return field


def _is_quantized(operand: Operand) -> Any:
    return True if operand.quantization else _of_quantization(bool, False)(operand)


def _of_values(read: Callable[[Tensor], Any]) -> Callable[[Operand], Any]:
    def field(operand: Operand) -> Any:
        tensor = operand.values
        if tensor is None or not tensor.has_data or not tensor.size:
            return _NO_VALUES
        try:
            return read(tensor)
        except (ModelError, TypeError, ValueError) as error:
            return Unknown(str(error))

    return field


def _extreme(pick: Callable[..., Any], name: str) -> Callable[[Tensor], Any]:
    return lambda tensor: pick(getattr(chunk, name)().item() for chunk in tensor.chunks())


def _fan_in(operand: Operand) -> Any:
    tensor = operand.values
    if tensor is None or tensor.shape is None or not tensor.size or "o" not in tensor.axes:
        return Unknown(f"it is not known which axis of its {operand.role} has the output channels")
    channels = tensor.shape[tensor.axes.index("o")]
    return tensor.size // channels if isinstance(channels, int) else operand.unknown_shape


def _channel_sum(tensor: Tensor) -> Any:
    import numpy as np

    if "o" not in tensor.axes:
        return Unknown("it is not known which axis of the weight has the output channels")
    shape, axis = [int(dim or 0) for dim in tensor.shape or ()], tensor.axes.index("o")
    zero = np.broadcast_to(tensor.quantization.zero_point if tensor.quantization else 0, shape[axis])
    sums: Array = np.zeros(shape[axis])
    start = 0
    for chunk in tensor.chunks():
        channel = np.arange(start, start + chunk.size) // math.prod(shape[axis + 1 :]) % shape[axis]
        sums += np.bincount(channel, np.abs(chunk.astype(np.float64) - zero[channel]), shape[axis])
        start += chunk.size
    return float(sums.max()) if is_float(tensor.dtype) else int(sums.max())


class Field(NamedTuple):
    type: Type
    read: Callable[[Operand], Any]
    survives_conversion: bool = False


FIELDS: Mapping[str, Field] = {
    "dtype": Field(Type("word", words=DTYPES), lambda x: x.dtype or Unknown(f"the type of its {x.role} is not known")),
    "shape": Field(NUMBERS, _shape),
    "rank": Field(NUMBER, lambda x: x.unknown_shape if x.shape is None else len(x.shape)),
    "elements": Field(NUMBER, _elements, True),
    "batch": Field(NUMBER, _along("n"), True),
    "height": Field(NUMBER, _along("h"), True),
    "width": Field(NUMBER, _along("w"), True),
    "channels": Field(NUMBER, _along("c"), True),
    "static": Field(FLAG, _is_static, True),
    "stated_static": Field(FLAG, _is_stated_static),
    "constant": Field(FLAG, lambda x: x.is_constant, True),
    "quantized": Field(FLAG, _is_quantized),
    "per_channel": Field(FLAG, _of_quantization(lambda q: max(len(q.scale), len(q.zero_point)) > 1, False)),
    "scale": Field(NUMBERS, _of_quantization(lambda q: tuple(q.scale), ())),
    "zero_point": Field(NUMBERS, _of_quantization(lambda q: tuple(q.zero_point), ())),
    "min_value": Field(NUMBER, _of_values(_extreme(min, "min"))),
    "max_value": Field(NUMBER, _of_values(_extreme(max, "max"))),
    "fan_in": Field(NUMBER, _fan_in, True),
    "channel_sum": Field(NUMBER, _of_values(_channel_sum)),
}

GROUPS: Mapping[str, tuple[str, ...]] = {
    "input": ("input",),
    "output": ("output",),
    "inputs": ("input",),
    "outputs": ("output",),
    "activations": ("input", "output"),
    "weight": ("weight",),
    "bias": ("bias",),
    "slope": ("slope",),
    "size_inputs": ("size_input",),
}
"""The roles of the operands that each name stands for."""
ONLY_THE_FIRST = ("input", "output")
