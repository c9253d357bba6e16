"""The header of a .npy file, and NumPy's type codes."""

from __future__ import annotations

import re
from typing import NamedTuple

from netloupe import budget, limits
from netloupe.errors import ModelError
from netloupe.storage import Source
from netloupe.wire.cursor import Cursor

MAGIC = b"\x93NUMPY"

DTYPES = {
    "b1": "bool",
    **{f"i{size}": f"int{size * 8}" for size in (1, 2, 4, 8)},
    **{f"u{size}": f"uint{size * 8}" for size in (1, 2, 4, 8)},
    **{f"f{size}": f"float{size * 8}" for size in (2, 4, 8)},
    **{f"c{size}": f"complex{size * 8}" for size in (8, 16)},
}


class Header(NamedTuple):
    code: str
    """NumPy's type code, such as "<f4"; empty for an array of records."""
    is_fortran: bool
    shape: tuple[int, ...]
    data_start: int


def dtype_name(code: str) -> str | None:
    """The element type for NumPy's type code; `None` for anything but numbers and booleans."""
    return DTYPES.get(code.lstrip("<>|="))


def read_header(source: Source) -> Header:
    cursor = Cursor(source)
    cursor.what = "its header"
    if cursor.take(len(MAGIC)) != MAGIC:
        raise ModelError(f"{source.name}: does not start as a NumPy array does")
    version = cursor.take(2)[0]
    if version not in (1, 2, 3):
        raise cursor.error(f"version {version} of NumPy's format is not known")
    length = cursor.number("H" if version == 1 else "I")
    limits.ARRAY_HEADER_BYTES.check(length, source.name)
    budget.spend(2 * budget.RECORD + length // budget.TEXT_BYTES, source.name)
    text = cursor.take(length).decode("latin-1").replace('"', "'")
    code = re.search(r"'descr'\s*:\s*(?:'([^']{1,32})'|\[)", text)
    order = re.search(r"'fortran_order'\s*:\s*(True|False)", text)
    shape = re.search(r"'shape'\s*:\s*\(([\dL, ]*)\)", text)
    if not (code and order and shape) or re.search(r"\d{20}", shape[1]):
        raise cursor.error("the header before it does not state a type, an order and a shape. The file is damaged.")
    dims = tuple(map(int, re.findall(r"\d+", shape[1])))
    return Header(code[1] or "", order[1] == "True", dims, cursor.position)
