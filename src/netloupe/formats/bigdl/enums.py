"""The names of enum values, in the order of their numbers."""

from __future__ import annotations

from collections.abc import Mapping

_NAMES = {
    "DataType": "INT32 INT64 FLOAT DOUBLE STRING BOOL CHAR SHORT BYTES",
    "DataFormat": "NCHW NHWC",
    "TensorType": "DENSE QUANT",
    "RegularizerType": "L1L2Regularizer L1Regularizer L2Regularizer",
    "InitMethodType": "EMPTY_INITIALIZATION RANDOM_UNIFORM RANDOM_UNIFORM_PARAM RANDOM_NORMAL ZEROS ONES CONST XAVIER "
    "BILINEARFILLER",
    "VarFormat": "EMPTY_FORMAT DEFAULT ONE_D IN_OUT OUT_IN IN_OUT_KW_KH OUT_IN_KW_KH GP_OUT_IN_KW_KH GP_IN_OUT_KW_KH "
    "OUT_IN_KT_KH_KW",
}
ENUMS: Mapping[str, tuple[str, ...]] = {enum: tuple(names.split()) for enum, names in _NAMES.items()}


def enum_name(enum: str, number: int) -> str:
    return ENUMS[enum][number] if 0 <= number < len(ENUMS[enum]) else str(number)
