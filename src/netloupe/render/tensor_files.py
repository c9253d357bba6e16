"""Saving weights as .npy, .npz or .safetensors, a chunk at a time."""

from __future__ import annotations

import json
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from netloupe.errors import InputError
from netloupe.model import Tensor
from netloupe.model.dtypes import is_float

_SAFETENSORS_TYPES = {
    "bool": "BOOL",
    "bfloat16": "BF16",
    "float8_e4m3fn": "F8_E4M3",
    "float8_e5m2": "F8_E5M2",
    "complex64": "C64",
    **{f"float{bits}": f"F{bits}" for bits in (16, 32, 64)},
    **{f"int{bits}": f"I{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"U{bits}" for bits in (8, 16, 32, 64)},
}
_NPY_TYPES = {*_SAFETENSORS_TYPES, "complex128"} - {"bfloat16", "float8_e4m3fn", "float8_e5m2"}
_UNSAFE = r"\.\.|[\\\x00-\x1f]"
"""Matches what could make a name from the model lead out of the folder when the archive is unpacked."""


def _saved_type(name: str, tensor: Tensor, real: bool, allowed: Iterable[str]) -> np.dtype[Any]:
    """The values' own type if the file can hold it, else a wider one that loses nothing."""
    dtype = tensor.read(0, 1, real=real).dtype
    if dtype.name in allowed:
        return dtype
    if is_float(dtype.name) or "int" in dtype.name:
        return _wider(dtype)
    raise InputError(f"tensor {name}: its type, {tensor.dtype}, can't be saved in this kind of file")


def _wider(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(np.float32 if is_float(dtype.name) else np.int8)


def _bytes(tensor: Tensor, real: bool, dtype: np.dtype[Any]) -> Iterator[bytes]:
    return (chunk.astype(dtype, copy=False).tobytes() for chunk in tensor.chunks(real=real))


def write_npy(file: IO[bytes], tensor: Tensor, *, real: bool = False) -> None:
    dtype = _saved_type(tensor.name, tensor, real, _NPY_TYPES)
    np.lib.format.write_array_header_1_0(file, {"descr": dtype.str, "fortran_order": False, "shape": tensor.shape})
    file.writelines(_bytes(tensor, real, dtype))


def write_npz(file: IO[bytes], tensors: Mapping[str, Tensor], *, real: bool = False) -> None:
    for name, member in _npz_members(file, tensors, rf"^/|^\w:|{_UNSAFE}"):
        write_npy(member, tensors[name], real=real)


def write_arrays(file: IO[bytes], arrays: Mapping[str, NDArray[Any]]) -> None:
    """Write arrays that are in memory as an .npz file. A type that the file can't hold is widened.

    A name keeps its leading slash, as in `numpy.savez`, since PyTorch's exporter gives one to every value.
    """
    for name, member in _npz_members(file, arrays, _UNSAFE):
        array = arrays[name]
        if array.dtype.name not in _NPY_TYPES:
            array = array.astype(str if array.dtype.kind in "OSU" else _wider(array.dtype))
        np.save(member, array, allow_pickle=False)


def _npz_members(file: IO[bytes], names: Iterable[str], unsafe: str) -> Iterator[tuple[str, IO[bytes]]]:
    taken: set[str] = set()
    with zipfile.ZipFile(file, "w") as archive:
        for name in names:
            entry = re.sub(unsafe, "_", name)[-1000:]
            while entry in taken:
                entry += "_"
            taken.add(entry)
            with archive.open(zipfile.ZipInfo(f"{entry}.npy"), "w", force_zip64=True) as member:
                yield name, member


def write_safetensors(file: IO[bytes], tensors: Mapping[str, Tensor], *, real: bool = False) -> None:
    dtypes = {name: _saved_type(name, tensor, real, _SAFETENSORS_TYPES) for name, tensor in tensors.items()}
    # The widest types first, so that every tensor is aligned.
    order = sorted(tensors, key=lambda name: -dtypes[name].itemsize)
    header, offset = {}, 0
    for name in order:
        end = offset + (tensors[name].size or 0) * dtypes[name].itemsize
        entry = {"dtype": _SAFETENSORS_TYPES[dtypes[name].name], "shape": tensors[name].shape}
        header[f"{name}_" if name == "__metadata__" else name] = entry | {"data_offsets": (offset, end)}
        offset = end
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    file.write(len(text).to_bytes(8, "little") + text)
    for name in order:
        file.writelines(_bytes(tensors[name], real, dtypes[name]))
