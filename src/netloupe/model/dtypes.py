"""Element types. They are plain strings, NumPy's names, so that reading a graph needs no NumPy."""

from __future__ import annotations

import functools
import importlib
import re
from array import array
from typing import TYPE_CHECKING, Any

from netloupe.environment import IN_BROWSER, NeedsInstallationError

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
    """The least and the greatest value of an integer type."""
    count = 2 ** (bit_width(dtype) or 0)
    return (0, count - 1) if dtype.startswith("u") else (-count // 2, count // 2 - 1)


def as_float32(number: float) -> float:
    """The number rounded to float32, as a runtime holds it. It becomes infinite if it is too large."""
    return array("f", [number])[0]


def numpy_dtype(dtype: str) -> np.dtype[Any]:
    """The NumPy type of this name. bfloat16 and the types of 8 bits and fewer that NumPy lacks come from ml_dtypes."""
    import numpy as np

    if dtype == "string":
        return np.dtype(object)
    try:
        return np.dtype(dtype)
    except TypeError:
        import ml_dtypes

        extended: np.dtype[Any] = np.dtype(getattr(ml_dtypes, dtype))
        if IN_BROWSER:
            raise NeedsInstallationError(f"Computing in {dtype}") from None
        return extended


def reading_dtype(dtype: str) -> np.dtype[Any]:
    """The NumPy type in which a tensor's values are read. In a browser, the types of ml_dtypes are read widened."""
    table = _widening_table(dtype)
    return numpy_dtype(dtype) if table is None else table.dtype


def from_bits(data: bytes | Array, dtype: str) -> Array:
    """Reinterpret bytes, or an array of bytes, as elements. An element of fewer than 8 bits has a byte to itself."""
    import numpy as np

    codes = data if isinstance(data, np.ndarray) else np.frombuffer(data, np.uint8)
    table = _widening_table(dtype)
    return codes.view(numpy_dtype(dtype)) if table is None else table[codes.view(np.min_scalar_type(table.size - 1))]


def _widening_table(dtype: str) -> Array | None:
    """The value of each bit pattern of a type, from the site's stand-in for ml_dtypes (web/site/stand_ins)."""
    if not IN_BROWSER:
        return None
    table: Array | None = importlib.import_module("ml_dtypes").widening_table(dtype)
    return table
