"""PyTorch's element types."""

from __future__ import annotations

from collections.abc import Mapping

SCALAR_TYPES: Mapping[int, str] = {
    **dict(enumerate(("uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"))),
    **dict(enumerate(("complex32", "complex64", "complex128", "bool", "int8", "uint8", "int32", "bfloat16"), 8)),
    **dict(enumerate(("float8_e5m2", "float8_e4m3fn", "float8_e5m2fnuz", "float8_e4m3fnuz"), 23)),
    **dict(enumerate(("uint16", "uint32", "uint64"), 27)),
}
"""Element types by their `c10::ScalarType` number, as in TorchScript and ExecuTorch. Quantised types are integers."""
