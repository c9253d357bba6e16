"""The program that reads HDF5, in a process of its own: the library crashes or never returns on some damaged files.

It imports nothing of netloupe and is given no path. It asks its parent for each block of the file.
"""

from __future__ import annotations

import contextlib
import faulthandler
import gc
import json
import signal
import struct
import sys
from collections.abc import Iterator
from typing import Any

FRAME = struct.Struct("<cQ")
"""The header of a message: its kind, and the length of its data."""
RANGE = struct.Struct("<QQ")
TASK, FETCH, BYTES, OBJECTS, DONE, FAILED = b"T", b"F", b"B", b"O", b"D", b"X"

_BLOCK = 2**14
_BATCH = 128
_SECONDS_PER_OBJECT = 1.0
"""Seconds of processor time that the library gets for one object, besides the time for its bytes."""
_BYTES_PER_SECOND = 10_000_000
_MEMORY = 2**30
_BUILT_IN_FILTERS = {1, 2, 3, 4, 5, 6, 32000}  # deflate, shuffle, checksum, szip, n-bit, scale-offset and h5py's LZF


def _send(kind: bytes, data: bytes = b"") -> None:
    sys.stdout.buffer.write(FRAME.pack(kind, len(data)))
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def _receive() -> bytes:
    header = sys.stdin.buffer.read(FRAME.size)
    if len(header) < FRAME.size:
        sys.exit()
    return sys.stdin.buffer.read(FRAME.unpack(header)[1])


def _set_time_limit(seconds: float) -> None:
    """End this process after `seconds` of processor time, even inside the library. 0 lifts the limit."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, seconds)
    elif seconds:  # Windows counts wall-clock time, which also runs while the parent fetches
        faulthandler.dump_traceback_later(30 * seconds, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()


def _cap_memory(more: int) -> None:
    if sys.platform == "linux":
        import resource

        with contextlib.suppress(ValueError, OSError):  # the user's own cap is lower
            resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY + more, resource.getrlimit(resource.RLIMIT_DATA)[1]))


class _File:
    """The parent's bytes as a file object. A truncated file is padded with zeros, so that its start can be read."""

    def __init__(self, size: int, stated_size: int) -> None:
        self.size, self.stated_size = size, max(size, stated_size)
        self.position = 0
        self.has_overrun = False
        self.blocks: dict[int, bytes] = {}

    def seek(self, offset: int, whence: int = 0) -> int:
        self.position = offset + (0, self.position, self.stated_size)[whence]
        return self.position

    def tell(self) -> int:
        return self.position

    def read(self, length: int) -> bytes:
        start, self.position = self.position, self.position + length
        end = min(self.position, self.size)
        self.has_overrun |= end < self.position
        if start >= end:
            return bytes(length)
        index, offset = divmod(start, _BLOCK)
        if offset + length > 2 * _BLOCK:
            return self._fetch(start, end - start).ljust(length, b"\0")
        data = self._block(index)[offset : offset + length]
        if len(data) < end - start:
            data += self._block(index + 1)[: length - len(data)]
        return data.ljust(length, b"\0")

    def _block(self, index: int) -> bytes:
        if index not in self.blocks:
            self.blocks[index] = self._fetch(index * _BLOCK, min(_BLOCK, self.size - index * _BLOCK))
        return self.blocks[index]

    def _fetch(self, start: int, length: int) -> bytes:
        _send(FETCH, RANGE.pack(start, length))
        return _receive()


def _text(value: object) -> str:
    raw = value if isinstance(value, bytes) else str(value).encode(errors="surrogateescape")
    return raw.decode(errors="replace")


def _attributes(h5py: Any, holder: Any, prefixes: tuple[bytes, ...]) -> dict[str, str | list[str]]:
    """The attributes whose names start with one of `prefixes` and whose values are strings or lists of strings."""
    import numpy as np

    found: dict[str, str | list[str]] = {}
    for index in range(h5py.h5a.get_num_attrs(holder)):
        attribute = h5py.h5a.open(holder, index=index)
        name = attribute.name
        if not name.startswith(prefixes):
            continue
        shape, dtype = attribute.shape, attribute.dtype
        if shape is None or 0 in shape:
            found[_text(name)] = []
        elif len(shape) < 2 and h5py.check_string_dtype(dtype):
            values = np.zeros(shape, dtype)
            attribute.read(values, mtype=h5py.h5t.py_create(dtype))
            found[_text(name)] = list(map(_text, values.tolist())) if shape else _text(values.item())
    return found


def _link_refusal(h5py: Any, group: Any, name: bytes) -> str:
    """Why a link must not be followed, or "" for a hard link.

    The name is looked up as opening it would, since a crafted group may list one name twice, or a path.
    """
    kind = h5py.h5l.TYPE_SOFT if b"/" in name or name == b"." else group.links.get_info(name).type
    return {h5py.h5l.TYPE_HARD: "", h5py.h5l.TYPE_SOFT: "is a soft link"}.get(kind, "is a link to another file")


def _refusal(h5py: Any, settings: Any) -> str:
    """Why the library must not read a dataset: it would open another file, or load code."""
    if settings.get_layout() == h5py.h5d.VIRTUAL:
        return "is a virtual dataset, whose values are in other files"
    if settings.get_external_count():
        return "has its values in external storage"
    foreign = {settings.get_filter(index)[0] for index in range(settings.get_nfilters())} - _BUILT_IN_FILTERS
    return f"needs the filter plug-in {min(foreign)}" if foreign else ""


def _dataset(h5py: Any, dataset: Any) -> dict[str, Any]:
    if refusal := _refusal(h5py, dataset.get_create_plist()):
        return {"refusal": refusal}
    stored = dataset.get_type()
    dtype = stored.dtype
    is_plain = dtype.kind in "fiuV" and not dtype.names and stored == h5py.h5t.py_create(dtype)
    return {
        "shape": dataset.shape or (),
        "dtype": "string" if h5py.check_string_dtype(dtype) else dtype.name,
        "big_endian": dtype.byteorder == ">" or (dtype.byteorder == "=" and sys.byteorder == "big"),
        "offset": dataset.get_offset() if is_plain else None,
        "stored_bytes": dataset.get_storage_size(),
    }


def _objects(h5py: Any, root: Any, file: _File, task: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Describe each object, with its parent's index in this sequence. Follows only hard links, to each group once."""
    prefixes = tuple(prefix.encode() for prefix in task["attributes"])
    waiting: list[tuple[int, Any, bytes, int]] = [(-1, root, b"/", -1)]
    entered, number = {h5py.h5o.get_info(root).addr}, 0
    while waiting:
        parent, group, name, address = waiting.pop()
        found: dict[str, Any] = {"parent": parent, "name": _text(name)}
        _set_time_limit(_SECONDS_PER_OBJECT + min(file.size / _BYTES_PER_SECOND, 3 * _SECONDS_PER_OBJECT))
        file.has_overrun = False
        try:
            if parent >= 0 and (refusal := _link_refusal(h5py, group, name)):
                found["refusal"] = refusal
            elif address in entered:
                found["refusal"] = "is a second link to a group"
            else:
                item = h5py.h5o.open(group, name)
                found["attributes"] = _attributes(h5py, item, prefixes)
                if isinstance(item, h5py.h5d.DatasetID):
                    found |= _dataset(h5py, item)
                elif isinstance(item, h5py.h5g.GroupID):
                    entered.add(address)
                    links = _links(item, task["skipped"] if parent < 0 else ())
                    waiting += [(number, item, *each) for each in reversed(links)]
        except Exception as error:
            found["damage"] = _cause(error)
        if file.has_overrun and "damage" in found:
            found["damage"] = "lies beyond the end of the file"
        number += 1
        yield found


def _links(group: Any, skipped: list[str] | tuple[()]) -> list[tuple[bytes, int]]:
    links: list[tuple[bytes, int]] = []
    group.links.iterate(lambda name, info: links.append((name, info.u)), info=True)
    return [link for link in links if _text(link[0]) not in skipped]


def _cause(error: Exception) -> str:
    return f"can't be read: {_text(error.args[-1] if error.args else type(error).__name__):.200}"


def _list(h5py: Any, root: Any, file: _File, task: dict[str, Any]) -> bytes:
    batch = []
    for found in _objects(h5py, root, file, task):
        batch.append(found)
        if len(batch) == _BATCH or found["parent"] < 0:
            _send(OBJECTS, json.dumps(batch).encode())
            batch = []
    _send(OBJECTS, json.dumps(batch).encode())
    return b""


def _values(h5py: Any, root: Any, file: _File, task: dict[str, Any]) -> bytes:
    """The little-endian bytes of a dataset, given by a path that `_list` has reported."""
    import numpy as np

    item = root
    for name in map(str.encode, task["path"]):
        if _link_refusal(h5py, item, name):
            raise ValueError("it is behind a link")
        item = h5py.h5o.open(item, name)
    if refusal := _refusal(h5py, item.get_create_plist()):
        raise ValueError(f"it {refusal}")
    values = np.zeros(item.shape or (), item.dtype.newbyteorder("<"))
    _set_time_limit(_SECONDS_PER_OBJECT + values.nbytes / _BYTES_PER_SECOND)
    file.has_overrun = False
    item.read(h5py.h5s.ALL, h5py.h5s.ALL, values)
    if file.has_overrun:
        raise ValueError("it lies beyond the end of the file")
    return values.tobytes()


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the parent, which then ends this process
    gc.disable()  # imports make no garbage, and are faster without the collector
    try:
        import h5py  # type: ignore[import-untyped]
    except ImportError as error:
        _send(FAILED, f"can't be read without the package h5py: {error}".encode())
        return
    gc.freeze()
    gc.enable()
    while True:
        _set_time_limit(0)
        task = json.loads(_receive())
        file = _File(task["size"], task["stated_size"])
        _cap_memory(3 * task.get("bytes", 0))
        _set_time_limit(_SECONDS_PER_OBJECT)
        try:
            with h5py.File(file, "r") as opened:
                result = (_values if "path" in task else _list)(h5py, h5py.h5g.open(opened.id, b"/"), file, task)
        except Exception as error:
            _send(FAILED, _cause(error).encode())
        else:
            _send(DONE, result)
