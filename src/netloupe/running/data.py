"""The user's data: reading its arrays, and fitting each to an input's shape and type."""

from __future__ import annotations

import os
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from tokenize import TokenError
from typing import TYPE_CHECKING, Any

import numpy as np

from netloupe import advice
from netloupe.convert.sizes import with_certain_sizes
from netloupe.errors import InputError
from netloupe.model import Shape, Value, format_shape
from netloupe.model.dtypes import integer_range, is_float, is_integer
from netloupe.model.shape import conflicts
from netloupe.running.values import code_range, coding_of, to_stored, unclipped_codes
from netloupe.storage import FileSource
from netloupe.storage.public_names import is_address, public_name

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

Data = str | os.PathLike[str] | np.ndarray[Any, Any] | Mapping[str, Any]
"""An .npy or .npz file, an array for a model's only input, or arrays by input name."""

_DAMAGE = (ValueError, OSError, EOFError, OverflowError, RuntimeError, SyntaxError, TypeError, TokenError)


class MisfitError(Exception):
    """An array does not fit its input. The message continues a sentence that begins "the array for x"."""


def read_arrays(path: str | os.PathLike[str]) -> dict[str, Array]:
    """The arrays of an .npz file by name, or that of an .npy file under the empty name."""
    if is_address(name := os.fspath(path)):
        raise InputError(f"{public_name(name)}: data must be a local file, not an address")
    source = FileSource(Path(path))
    if not source.head(6).startswith((b"\x93NUMPY", b"PK")):
        raise InputError(f"{source.name}: is neither .npy nor .npz. Save the arrays with numpy.save or numpy.savez.")
    try:
        with source.path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            arrays = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except MemoryError:
        raise InputError(f"{source.name}: its arrays do not fit into memory. Is the file damaged?") from None
    except (*_DAMAGE, zipfile.BadZipFile, zlib.error) as error:
        if "allow_pickle" in str(error):
            cause = "holds pickled objects, which are never read. Save plain arrays: numpy.savez(file, NAME=array)."
            raise InputError(f"{source.name}: {cause}") from None
        raise InputError(f"{source.name}: is damaged or cut short: {error}") from None
    if strange := next((name for name, array in arrays.items() if not isinstance(array, np.ndarray)), None):
        raise InputError(f"{source.name}: its entry {strange} is not an array. Save the arrays with numpy.savez.")
    return arrays


def split_samples(value: Value, array: Array, has_batch: bool) -> list[Array]:
    """Splits an array into samples, each in the input's own shape."""
    shapes = _accepted_shapes(value, array.ndim, has_batch)

    def fits(sizes: tuple[int, ...]) -> bool:
        return any(not conflicts(shape, sizes) for shape in shapes)

    if fits(array.shape):
        return [array]
    if array.ndim and fits(array.shape[1:]):
        return [array[index, ...] for index in range(len(array))]
    if not has_batch and array.shape[1:2] == (1,) and fits(array.shape[2:]):  # batches of one, made for another format
        return list(array[:, 0])
    batch = shapes[0][0] if has_batch and shapes[0] else None
    if isinstance(batch, int) and batch and array.ndim and fits((batch, *array.shape[1:])):
        if len(array) % batch:
            raise MisfitError(f"has a batch of {len(array):,}, which is no multiple of the model's fixed {batch:,}.")
        return [array[start : start + batch] for start in range(0, len(array), batch)]
    if has_batch and fits((1, *array.shape)):
        return [array[None]]
    wanted = " or ".join(map(format_shape, shapes))
    raise MisfitError(
        f"is {format_shape(array.shape)}, but the model takes {wanted}. {_shape_advice(array.shape, shapes)}"
    )


def _accepted_shapes(value: Value, rank: int, has_batch: bool) -> list[Shape | None]:
    known = with_certain_sizes(value).shape
    if value.shape is not None or (known is not None and not value.accepted_ranks):
        return [known]
    ranks = value.accepted_ranks
    if not has_batch and rank == 4 and 3 in ranks:  # far more often a batch of images than one volume
        ranks = (3,)
    return [known if known and len(known) == each else (None,) * each for each in ranks] or [None]


def _shape_advice(sizes: tuple[int, ...], shapes: list[Shape | None]) -> str:
    for shape in filter(None, shapes):
        for length in (3, 2, 4):  # the channels and the axes of an image, a signal or a volume
            if length <= min(len(shape), len(sizes)) and len(sizes) <= len(shape) + 1 and len(shape) <= length + 1:
                kept, moved = list(range(len(sizes) - length)), list(range(len(sizes) - length, len(sizes)))
                for order, place in (([moved[-1], *moved[:-1]], "first"), ([*moved[1:], moved[0]], "last")):
                    if not conflicts(shape[-length:], tuple(sizes[axis] for axis in order)):
                        return f"It expects the channels {place}: save array.transpose{(*kept, *order)}."
    return f"Resize the data or, if the model can take that size, {advice.GIVE_INPUT_SIZES}."


def as_input(value: Value, array: Array) -> tuple[Array, str]:
    """Converts an array to the input's type. Also returns a note for the user if that changes its numbers."""
    dtype, own = value.dtype, array.dtype.name
    is_text = array.dtype.kind in "SU" or (array.dtype.kind == "O" and all(isinstance(x, str) for x in array.flat))
    is_number = is_float(own) or is_integer(own) or (own.startswith("complex") and str(dtype).startswith("complex"))
    if not (is_text if dtype == "string" else is_number):
        raise MisfitError(f"holds {'text' if is_text else own}, but the model takes {dtype or 'numbers'}.")
    array = array.astype(array.dtype.newbyteorder("="), copy=False) if not array.dtype.isnative else array
    note = ""
    if own == dtype or not array.size or dtype is None:
        pass
    elif coding_of(value) and is_float(own):
        note = _quantization_note(value, array)
    elif is_integer(dtype):
        _require_integers(value, array)
    elif is_float(dtype) and is_integer(own):
        note = f"its {own} data is taken as {dtype}, without any scaling"
    return to_stored(value, array), note


def _quantization_note(value: Value, real: Array) -> str:
    if np.isnan(real).any():
        raise MisfitError(f"holds NaN, for which the quantised {value.dtype} input has no code.")
    codes, (low, high) = unclipped_codes(value, real), code_range(value)
    note = f"its real numbers are quantised to {value.dtype}"
    clipped = np.count_nonzero((codes < low - 1) | (codes > high + 1))
    if clipped and value.quantization and (bounds := value.quantization.real_range):
        note += f"; {clipped:,} of {real.size:,} lie outside {bounds[0]:.4g} to {bounds[1]:.4g} and are clipped"
    return note


def _require_integers(value: Value, array: Array) -> None:
    dtype = value.dtype or ""
    if is_float(array.dtype.name) and not (np.isfinite(array).all() and (array == np.rint(array)).all()):
        raise MisfitError(f"holds fractions, but the model takes {dtype} and states no scale. Give whole numbers.")
    low, high = (0, 1) if dtype == "bool" else integer_range(dtype)
    if not low <= int(array.min()) <= int(array.max()) <= high:
        remedy = " Give its codes, or real numbers as floats." if coding_of(value) else ""
        raise MisfitError(f"runs from {array.min()} to {array.max()}, but the model takes {dtype}.{remedy}")
