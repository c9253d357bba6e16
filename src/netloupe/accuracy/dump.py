"""Values that a device has written: an .npz file, or a folder of .npy or raw files that are named by value."""

from __future__ import annotations

import math
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from netloupe.accuracy.storage import Storage
from netloupe.errors import InputError
from netloupe.model import Model, Value, format_shape
from netloupe.model.dtypes import numpy_dtype
from netloupe.model.shape import fixed_shape
from netloupe.model.text import list_some, plural
from netloupe.running import named_values, read_arrays

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_SAMPLE_FOLDER = re.compile(r"Result_(\d{1,9})")
_SUFFIX = re.compile(r"(_native)?\.(npy|raw|bin|dat|data|tensor)$", re.IGNORECASE)
_LEAST_FLOAT_BITS = 2**29
"""Distinguishes raw float32 from int32: the bits of a float of 1 or more exceed this as an integer; indices don't."""
_SPELLINGS: tuple[Callable[[str], str], ...] = (
    lambda name: name,
    lambda name: re.sub(r"[\W_]+", "_", name).strip("_"),
    lambda name: re.sub(r"[\W_]+", "_", name.removesuffix(":0")).strip("_"),
)
"""The ways in which devices turn a value's name into a file name, the most exact first."""


class MisfitError(InputError):
    """A dumped array has the wrong size, shape or type for the value that it is named after."""


class Dump:
    def __init__(self, path: str | os.PathLike[str], model: Model) -> None:
        path = Path(path)
        self.name = path.name or str(path)
        self._folders: list[dict[str, Path | Array]]
        """The arrays by name: one mapping for each sample, or a single mapping for all samples."""
        if path.is_dir():
            self._folders = [_files(folder) for folder in _sample_folders(path)]
        elif path.exists() and path.suffix.lower() != ".npz":
            raise InputError(f"{path}: a dump is an .npz file, or a folder of .npy or raw files named by value.")
        else:
            self._folders = [dict(read_arrays(path))]
        values = named_values(model.graph)
        self._names = _match_names(self._folders[0], values)
        if not self._names:
            found = f"It has {list_some(list(self._folders[0]))}" if self._folders[0] else "It is empty"
            expected = f"the model has {list_some(list(values))}"
            raise InputError(f"{self.name}: nothing in it is named after a value of {model.name}. {found}; {expected}.")
        self.count = len(self._folders)
        """The number of samples. The caller may raise it, since arrays with an extra leading axis hold several."""

    @property
    def notes(self) -> list[str]:
        used = set(self._names.values())
        stray = [name for name in self._folders[0] if name not in used]
        if not stray:
            return []
        return [f"{plural(len(stray), 'name')} in {self.name} matched no value: {list_some(stray, 5)}."]

    def _dumped(self, storage: Storage) -> Value | None:
        """The last of a storage's values, and so the most rounded one, that the dump contains."""
        return next((value for value in reversed(storage.values) if value in self._names), None)

    def holds(self, storage: Storage) -> bool:
        return self._dumped(storage) is not None

    def stated_shape(self, storage: Storage) -> tuple[int, ...] | None:
        """The dumped array's shape, including any axis of samples. `None` for a raw file."""
        entry = self._entry(storage, 0)[1]
        return None if isinstance(entry, Path) else entry.shape

    def _entry(self, storage: Storage, sample: int) -> tuple[str, Path | Array]:
        value = self._dumped(storage)
        name = self._names[value] if value else ""
        entry = self._folders[sample if len(self._folders) > 1 else 0].get(name)
        if entry is None:
            raise InputError(f"{self.name}: sample {sample} lacks {name}, which the first sample has.")
        return name, _load(entry) if isinstance(entry, Path) and entry.suffix.lower() == ".npy" else entry

    def read(self, storage: Storage, sample: int, size: int) -> Array:
        """Reads one sample as real numbers, in the model's order of axes. `size` is the expected element count."""
        name, entry = self._entry(storage, sample)
        array = _read_raw(entry, name, storage, size) if isinstance(entry, Path) else entry
        if array.dtype.kind not in "biuf":
            raise MisfitError(f"{name} holds {array.dtype}, not numbers")
        if len(self._folders) == 1 and self.count > 1 and array.size == size * self.count:
            array = array[sample] if array.shape[0] == self.count else array.reshape(self.count, -1)[sample]
        elif array.size != size or self.count > len(self._folders):
            expected = f"{size:,}" + f" for each of {self.count:,} samples" * (self.count > len(self._folders))
            raise MisfitError(f"{name} has {plural(array.size, 'number')}, where {expected} are expected")
        array = _in_own_order(array, name, storage.value)
        dumped = self._dumped(storage)
        return storage.real(array, dumped if dumped in storage.codes else next(reversed(storage.codes), None))


def _load(path: Path) -> Array:
    return next(iter(read_arrays(path).values()))


def _sample_folders(path: Path) -> list[Path]:
    numbered = {
        int(found[1]): folder
        for folder in path.iterdir()
        if (found := _SAMPLE_FOLDER.fullmatch(folder.name)) and folder.is_dir()
    }
    return [numbered[number] for number in sorted(numbered)] or [path]


def _files(folder: Path) -> dict[str, Path | Array]:
    """A folder's files by relative path, since a slash in a value's name may have created subfolders."""
    paths = sorted(Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return {path.relative_to(folder).as_posix(): path for path in paths if path.is_file()}


def _match_names(names: Iterable[str], values: dict[str, Value]) -> dict[Value, str]:
    """Maps values to the dump's names. A name that could belong to several values is matched to none."""
    matched: dict[Value, str] = {}
    waiting = dict.fromkeys(names)
    for spell in _SPELLINGS:
        candidates = defaultdict(list)
        for name, value in values.items():
            if value not in matched:
                candidates[spell(name)].append(value)
        for name in list(waiting):
            found = candidates.get(spell(name)) or candidates.get(spell(_SUFFIX.sub("", name)), [])
            if len(found) == 1 and found[0] not in matched:
                matched[found[0]] = name
                del waiting[name]
    return matched


def _read_raw(path: Path, name: str, storage: Storage, size: int) -> Array:
    """Reads a raw file, whose length decides its type: float32, the value's own type or its codes, or float16."""
    types = ["float32", *storage.code_types, *filter(None, (value.dtype for value in storage.values)), "float16"]
    by_width = {numpy_dtype(dtype).itemsize: dtype for dtype in reversed(types) if dtype != "string"}
    try:
        length = path.stat().st_size
        dtype = by_width.get(length // size) if size and not length % size else None
        if dtype is None:
            sizes = ", ".join(f"{width * size:,} as {each}" for width, each in sorted(by_width.items()))
            raise MisfitError(f"{name} has {plural(length, 'byte')}, but its {size:,} numbers take {sizes}")
        array: Array = np.fromfile(path, numpy_dtype(dtype))
    except OSError as error:
        raise InputError(f"{path}: can't be read: {error.strerror}") from None
    if dtype == "float32" and storage.value.dtype in ("int32", "uint32"):
        integers = array.view(np.int32)
        return integers if np.abs(integers.astype(np.int64)).max() < _LEAST_FLOAT_BITS else array
    return array if array.dtype.kind in "biuf" else array.astype(np.float32)


def _in_own_order(array: Array, name: str, value: Value) -> Array:
    """Brings an array into the model's shape. Devices often put the channels last, which the array's shape may show."""
    shape = fixed_shape(value.shape)
    if shape is None or math.prod(shape) != array.size:
        return array
    own, given = ([size for size in each if size != 1] for each in (shape, array.shape))
    if own == given or sorted(own) != sorted(given):
        return array.reshape(shape)
    if len(own) >= 3:
        channel = int(len(own) == len(shape) > 3)
        for source, target in ((-1, channel), (channel, -1)):
            moved = np.moveaxis(array.reshape(given), source, target)
            if list(moved.shape) == own:
                return moved.reshape(shape)
    raise MisfitError(f"{name} has the shape {format_shape(array.shape)}, and the model {format_shape(shape)}")
