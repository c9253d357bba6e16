"""The .quantize file: how each tensor is to be quantised on the device."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from netloupe.errors import ModelError
from netloupe.formats.acuity.loose import as_integer, as_integers, as_list, as_mapping, as_number
from netloupe.model import Finding, Quantization, TensorData
from netloupe.model.text import list_some

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_FLOAT_TYPES = {"float16": "float16", "f16": "float16", "bfloat16": "bfloat16", "float32": "float32", "f32": "float32"}


class Encoding(NamedTuple):
    dtype: str
    quantization: Quantization | None


def parse_encodings(document: object, name: str, findings: list[Finding]) -> dict[str, Encoding]:
    """The encodings by tensor name, such as "conv_3:weight"."""
    entries = as_mapping(document).get("quantize_parameters")
    if entries is None:
        raise ModelError(f"{name}: has no quantize_parameters")
    encodings, unusable = {}, []
    for tensor, entry in as_mapping(entries).items():
        if (
            "scale" in as_mapping(entry) and entry["scale"] is None and not entry.get("fl")
        ):  # a slot that calibration has not filled
            continue
        try:
            encodings[tensor.removeprefix("@")] = _encoding(as_mapping(entry))
        except (ArithmeticError, LookupError, TypeError, ValueError):
            unusable.append(tensor)
    if unusable:
        message = f"{name}: the entries for {list_some(unusable)} have no known type or no usable scale"
        findings.append(Finding("warning", "companion-ignored", message, details={"count": len(unusable)}))
    return encodings


def _encoding(entry: Mapping[str, Any]) -> Encoding:
    if entry["qtype"] in _FLOAT_TYPES:
        return Encoding(_FLOAT_TYPES[entry["qtype"]], None)
    code = re.fullmatch(r"([ui])(?:i?nt)?(4|8|16|32|64)", entry["qtype"])
    scheme = entry.get("quantizer") or entry["dtype"]
    if code is None or not isinstance(scheme, str):
        raise ValueError
    if scheme == "dynamic_fixed_point":
        scale = [2.0**-places for places in as_integers(entry["fl"])]
    else:
        scale = [as_number(item) for item in as_list(entry["scale"])]
    zero_point = as_integers(entry.get("zero_point")) or [0]
    if not scale or not all(map(math.isfinite, scale)) or len(zero_point) not in (1, len(scale)):
        raise ValueError
    axis = as_integer(entry["channel_dim"]) if len(scale) > 1 else None
    signed, bits = code[1] == "i", int(code[2])
    quantization = Quantization(tuple(scale), tuple(zero_point), axis, bits=bits, signed=signed, scheme=scheme)
    return Encoding(f"{'' if signed else 'u'}int{bits}", quantization)


class UncodedData(TensorData):
    """The weights of a quantised net, which are stored as real numbers and quantised only when it is loaded."""

    __slots__ = ("_stored",)

    def __init__(self, stored: TensorData) -> None:
        self._stored = stored

    @property
    def nbytes(self) -> int:
        return self._stored.nbytes

    @property
    def is_seekable(self) -> bool:
        return self._stored.is_seekable

    @property
    def is_coded_on_loading(self) -> bool:
        return True

    def read(self, start: int, count: int) -> Array:
        return self._stored.read(start, count)

    read_real = read
