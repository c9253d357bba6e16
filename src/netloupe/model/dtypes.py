"""Element types. They are plain strings, NumPy's names, so that reading a graph needs no NumPy."""

from __future__ import annotations

import functools
import re
from array import array
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Array = NDArray[Any]


@functools.cache
def bit_width(dtype: str | None) -> int | None:
    """The bits of one element; `None` for strings and unknown types."""
    if dtype == "bool":
        return 8
    match = re.match(r"(?:u?int|b?float|complex)(\d+)", dtype or "")
    return int(match[1]) if match else None


def is_float(dtype: str | None) -> bool:
    return dtype is not None and "float" in dtype


def is_integer(dtype: str | None) -> bool:
    return dtype is not None and dtype.startswith(("int", "uint", "bool"))


def integer_range(dtype: str) -> tuple[int, int]:
    """The least and the greatest value."""
    count = 2 ** (bit_width(dtype) or 0)
    return (0, count - 1) if dtype.startswith("u") else (-count // 2, count // 2 - 1)


def as_float32(number: float) -> float:
    """Rounded as a runtime holds it; infinite if it is too large."""
    return array("f", [number])[0]


def numpy_dtype(dtype: str) -> np.dtype[Any]:
    """Also bfloat16, the float8 types and int4, through ml_dtypes."""
    import numpy as np

    if dtype == "string":
        return np.dtype(object)
    try:
        return np.dtype(dtype)
    except TypeError:
        import ml_dtypes

        extended: np.dtype[Any] = np.dtype(getattr(ml_dtypes, dtype))
        return extended
