"""The site's stand-in for ml_dtypes, which has no WebAssembly build on PyPI.

onnx and onnx_ir import that package only to name its types, so each type here is an opaque record of the right size.
netloupe never computes in one: it reads such values through tables that the build takes from the real package.
"""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_TABLES = Path(__file__).with_name("ml_dtypes_tables")


@functools.cache
def widening_table(name: str) -> NDArray[Any] | None:
    """The value of each bit pattern of one of ml_dtypes' types, as float32 or int8. `None` for any other type."""
    path = _TABLES / f"{name}.npy"
    return np.load(path) if name.isidentifier() and path.is_file() else None


@functools.cache
def __getattr__(name: str) -> type:
    table = widening_table(name)
    if table is None:
        raise AttributeError(f"the site's ml_dtypes has no {name}")
    return type(name, (), {"dtype": np.dtype([(name, f"V{1 if table.size <= 256 else 2}")])})
