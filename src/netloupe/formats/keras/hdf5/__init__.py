"""An HDF5 file as a plain tree. Only a child process runs the HDF5 library, and no handle outlives a call."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec

from netloupe import budget, limits
from netloupe.environment import IN_BROWSER, NeedsInstallationError
from netloupe.errors import LimitError, ModelError
from netloupe.formats.arrays import byte_count, checked_shape
from netloupe.formats.keras.detect import is_hdf5
from netloupe.formats.keras.hdf5.process import CrashError, LibraryError, ask
from netloupe.model import DecodedData, Details, Finding, RawData, Tensor, TensorData
from netloupe.model.dtypes import bit_width, numpy_dtype
from netloupe.model.text import plural
from netloupe.storage import Source

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_ATTRIBUTES = (
    *("model_config", "training_config", "keras_version", "backend"),
    *("layer_names", "weight_names", "name", "dtype"),
)
_SKIPPED = ("optimizer", "optimizer_weights")
_OBJECT_ITEMS = 60
_CRASH_ITEMS = 3_000_000
"""The work units charged for a crash: about the time of a hang, so that a model of many such shards is refused."""
_MAX_RATIO = 1_100
"""The highest accepted ratio of a dataset's size to its stored bytes. Deflate reaches about 1,030."""


class Group:
    __slots__ = ("attributes", "groups", "tensors")

    def __init__(self, attributes: dict[str, str | list[str]] | None = None) -> None:
        self.attributes = attributes or {}
        self.groups: dict[str, Group] = {}
        self.tensors: dict[str, Tensor] = {}

    def text(self, name: str) -> str:
        value = self.attributes.get(name)
        return value if isinstance(value, str) else ""

    def names(self, name: str) -> list[str] | None:
        """An attribute that is a list of strings. Keras splits a long one into NAME0, NAME1 and so on."""
        parts = [self.attributes[name]] if name in self.attributes else []
        while name not in self.attributes and (part := self.attributes.get(f"{name}{len(parts)}")) is not None:
            parts.append(part)
        return [item for part in parts for item in ([part] if isinstance(part, str) else part)] if parts else None

    def group(self, path: str) -> Group | None:
        found: Group | None = self
        for step in filter(None, path.split("/")):
            found = found and found.groups.get(step)
        return found

    def tensor(self, path: str) -> Tensor | None:
        folder, _, name = path.rpartition("/")
        group = self.group(folder)
        return group.tensors.get(name) if group else None

    def walk(self) -> Iterator[tuple[tuple[str, ...], Group]]:
        """This group and all below it, each with its path."""
        waiting: list[tuple[tuple[str, ...], Group]] = [((), self)]
        while waiting:
            path, group = waiting.pop()
            yield path, group
            waiting += [((*path, name), inner) for name, inner in reversed(group.groups.items())]


class Hdf5:
    """An HDF5 file, whose tree is read on construction. Whatever can't be read is reported in `findings`."""

    def __init__(self, source: Source, root: Group | None = None) -> None:
        """Pass the same `root` for all shards of one model, to merge their trees."""
        if not is_hdf5(source.head(8)):
            raise ModelError(
                f"{source.name}: is not an HDF5 file: it starts with {source.head(8).hex(' ') or 'nothing'}"
            )
        if IN_BROWSER:
            raise NeedsInstallationError(f"{source.name}: reading HDF5")
        self.source = source
        self.root = root or Group()
        self._stated_size = _stated_size(source)
        self._listed: list[tuple[tuple[str, ...], Group]] = []
        self._faults: list[str] = []
        self._refusals: list[str] = []
        self._decoder = _Decoder(source, self._stated_size)
        task = {"stated_size": self._stated_size, "attributes": _ATTRIBUTES, "skipped": _SKIPPED}
        try:
            ask(source, task, self._take)
        except LibraryError as error:
            place = f"what follows {_spelled(self._listed[-1][0])}" if self._listed else "its root group"
            self._faults.append(f"{place} {error}")
            budget.spend(_CRASH_ITEMS * isinstance(error, CrashError), source.name)

    @property
    def findings(self) -> list[Finding]:
        name, findings = self.source.name, []
        if self._stated_size > self.source.size:
            cause = f"ends at byte {self.source.size:,} of the {self._stated_size:,} that its HDF5 header states"
            lost = f", so that {_first(self._faults)}" if self._faults else ""
            details: Details = {"value": self.source.size, "expected": self._stated_size, "unit": "bytes"}
            message = f"{name}: {cause}{lost}. Is the file cut short?"
            findings.append(Finding("error", "weight-file-short", message, details=details))
        elif self._faults:
            findings.append(Finding("error", "damaged-file", f"{name}: {_first(self._faults)}. The file is damaged."))
        if self._refusals:
            message = f"{name}: {_first(self._refusals)}. netloupe reads only what is stored in the file itself."
            findings.append(Finding("error", "weight-file-damaged", message))
        return findings

    def _take(self, batch: bytes) -> None:
        budget.spend(len(batch) // budget.TEXT_BYTES, self.source.name)
        for found in msgspec.json.decode(batch):
            path, group = self._add(found)
            self._listed.append((path, group))
            if "damage" in found:
                self._faults.append(f"{_spelled(path)} {found['damage']}")
            if "refusal" in found:
                self._refusals.append(f"{_spelled(path)} {found['refusal']}")

    def _add(self, found: dict[str, Any]) -> tuple[tuple[str, ...], Group]:
        if found["parent"] < 0:
            self.root.attributes |= found.get("attributes", {})
            return (), self.root
        outer, group = self._listed[found["parent"]]
        path = (*outer, found["name"])
        limits.NESTING.check(len(path), f"{self.source.name}: its HDF5 groups")
        budget.spend_on_named(_OBJECT_ITEMS, _spelled(path))
        if "shape" in found:
            group.tensors[found["name"]] = self._tensor(path, found)
        elif "attributes" in found and "refusal" not in found:
            for step in found["name"].split("\\", 8):  # some versions of Keras use backslashes on Windows
                group = group.groups.setdefault(step, Group())
            group.attributes |= found["attributes"]
        return path, group

    def _tensor(self, path: tuple[str, ...], found: dict[str, Any]) -> Tensor:
        name, dtype = _spelled(path), found["dtype"]
        shape = checked_shape(found["shape"], f"{self.source.name}: {name}")
        stated = found["attributes"].get("dtype")
        if dtype.startswith("void"):  # HDF5 has no bfloat16 or float8, so Keras names the type in an attribute
            dtype = stated if stated == "bfloat16" and dtype == "void16" else None
        elif dtype != "string" and bit_width(dtype) not in (8, 16, 32, 64):
            dtype = None
        tensor = Tensor(name, shape, dtype)
        if dtype and dtype != "string":
            try:
                tensor.data = self._data(path, shape, dtype, found)
            except LimitError as error:
                self._refusals.append(str(error))
            except ModelError:
                self._faults.append(f"the values of {name} lie beyond the end of the file")
        return tensor

    def _data(self, path: tuple[str, ...], shape: tuple[int, ...], dtype: str, found: dict[str, Any]) -> TensorData:
        size, offset, name = byte_count(shape, dtype), found["offset"], _spelled(path)
        if offset is not None or not size:
            return RawData(self.source.slice(offset or 0, size), dtype, found["big_endian"])
        stored = min(found["stored_bytes"], self.source.size)
        if size > max(limits.MIB, stored * _MAX_RATIO):
            raise LimitError(f"{name} declares {size:,} bytes of values, but stores {stored:,}")
        return DecodedData(partial(self._decoder.decode, path, dtype, size), size, size, f"{self.source.name}: {name}")


class _Decoder:
    """Reads the datasets that are chunked, compressed or kept in their headers."""

    def __init__(self, source: Source, stated_size: int) -> None:
        self._source = source
        self._stated_size = stated_size
        self._crash = ""
        """The message of an earlier crash. The file is then not tried again, since each hang takes a while."""

    def decode(self, path: tuple[str, ...], dtype: str, size: int) -> Array:
        import numpy as np

        if self._crash:
            raise ModelError(self._crash)
        place = f"{self._source.name}: {_spelled(path)}"
        try:
            data = ask(self._source, {"stated_size": self._stated_size, "path": path, "bytes": size})
        except LibraryError as error:
            self._crash = f"{place} {error}" * isinstance(error, CrashError)
            raise ModelError(f"{place} {error}") from None
        if len(data) != size:
            raise ModelError(f"{place} has {len(data):,} bytes, where its shape needs {size:,}")
        return np.frombuffer(data, numpy_dtype(dtype))


def _stated_size(source: Source) -> int:
    """The file's size according to its HDF5 superblock."""
    head = source.read(0, 48, "its HDF5 header")
    version = head[8]
    width, start = (head[13], 24 + 4 * version) if version < 2 else (head[9], 12)
    return min(int.from_bytes(source.head(128)[start + 2 * width : start + 3 * width], "little"), 2**62)


def _spelled(path: tuple[str, ...]) -> str:
    return "/".join(path) or "its root group"


def _first(causes: list[str]) -> str:
    return f"{causes[0]:.400}" + (f" ({plural(len(causes) - 1, 'other object')} too)" if len(causes) > 1 else "")
