"""Models inside .zip, .tar, .tar.gz and .gz files. Nothing is ever written under an entry's name."""

from __future__ import annotations

import functools
import re
import struct
import tarfile
import zipfile
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from netloupe import budget
from netloupe.errors import ModelError
from netloupe.storage.folder import Folder, confined_parts
from netloupe.storage.source import Source
from netloupe.storage.tar import is_tar, tar_entries
from netloupe.storage.unpacking import DAMAGE, Allowance, gunzip, inflate_entry, open_zip

_GZIP_MAGIC = b"\x1f\x8b\x08"
_ZIP_MAGIC = b"PK\x03\x04"
_ZIP_ENTRY_HEADER = struct.Struct("<4s22xHH")

# An entry's format is detected from its content. Names only set the order of trying: graphs before weight files.
_LIKELIEST_FIRST = (
    ("deploy.prototxt", ".param", ".onnx", ".tflite", ".dlc", ".bigdl", ".model", ".pt2", ".pte", ".ptl"),
    ("saved_model.pb", "saved_model.pbtxt", "manifest.json", ".mlmodel", ".keras"),
    (".prototxt", ".param.bin", ".pb", ".meta"),
    (".caffemodel", ".index.json"),
    (".json",),
    (".safetensors", ".gguf", ".pt", ".pth", ".ckpt", ".torchscript", ".h5", ".hdf5", ".index"),
    (".npz", ".npy"),
)

Parts = tuple[str, ...]


class _Entry(NamedTuple):
    size: int
    open: Callable[[], Source]


class Member(NamedTuple):
    path: str
    open: Callable[[], Source]
    """Opens the entry. Each call returns the same object, which the archive's folders also return."""
    folder: Folder
    """The folder in which to look for the entry's companion files."""

    @property
    def has_model_name(self) -> bool:
        return _tier(self.path) < len(_LIKELIEST_FIRST)


def is_archive(source: Source) -> bool:
    return source.head(4).startswith((_GZIP_MAGIC, _ZIP_MAGIC)) or is_tar(source)


def unpack(source: Source, folder: Folder) -> list[Member]:
    """The files in an archive, the likeliest model first. The list is empty if `source` is not an archive."""
    allowance = folder.allowance if isinstance(folder, _PackedFolder) else Allowance(source)
    is_gzip = source.head(3) == _GZIP_MAGIC
    content = gunzip(source, _without_gz(source.name), allowance) if is_gzip else source
    if is_tar(content):
        entries = _list(_tar_entries(content), source.name, allowance)
    elif is_gzip:
        return [Member(content.name, lambda: content, _GzipFolder(folder, allowance))]
    elif source.head(4) == _ZIP_MAGIC:
        entries = _list(_zip_entries(source, allowance), source.name, allowance)
    else:
        return []
    opened: dict[Parts, Source] = {}
    paths = sorted(entries, key=lambda path: _rank(path, entries[path].size))
    names: dict[Parts, list[str]] = {}
    for path in paths:
        names.setdefault(path[:-1], []).append(path[-1])
    folders = {path: _ArchiveFolder(entries, path, sorted(names[path]), allowance, opened) for path in names}
    return [
        Member("/".join(path), functools.partial(folders[path[:-1]].entry, path), folders[path[:-1]]) for path in paths
    ]


def _without_gz(name: str) -> str:
    return name[:-3] if name.lower().endswith(".gz") else name


def _rank(path: Parts, size: int) -> tuple[int, bool, int, int]:
    is_later_part = re.search(r"-(?!00001)[0-9]{5}-of-[0-9]{5}\.", path[-1]) is not None
    return _tier(path[-1]), is_later_part, len(path), -size


def _tier(name: str) -> int:
    name = _without_gz(name.lower())
    return next((i for i, endings in enumerate(_LIKELIEST_FIRST) if name.endswith(endings)), len(_LIKELIEST_FIRST))


def _list(members: Iterator[tuple[str, _Entry | None]], archive: str, allowance: Allowance) -> dict[Parts, _Entry]:
    """The plain files whose paths stay inside the archive."""
    entries = {}
    try:
        for name, entry in members:
            allowance.count_entry(archive)
            steps = name.count("/") + name.count("\\")
            budget.spend(budget.LISTED + steps // budget.NUMBERS + len(name) // budget.TEXT_BYTES, archive)
            path = confined_parts(name)
            if entry and path and not path[-1].startswith("._"):  # macOS packs each file's attributes under ._NAME
                entries[path] = entry
    except (*DAMAGE, tarfile.TarError) as error:
        raise ModelError(f"{archive}: its list of entries can't be read ({error}). Is the archive cut short?") from None
    return entries


def _base_name(path: str) -> str:
    return "".join(confined_parts(path)[-1:])


def _tar_entries(source: Source) -> Iterator[tuple[str, _Entry | None]]:
    for name, offset, size, is_plain_file in tar_entries(source):
        part = functools.partial(source.slice, offset, size, f"entry {name}", _base_name(name))
        yield name, _Entry(size, part) if is_plain_file else None


def _zip_entries(source: Source, allowance: Allowance) -> Iterator[tuple[str, _Entry | None]]:
    archive = open_zip(source)
    for member in archive.infolist():
        is_link = member.external_attr >> 28 == 0o12
        entry = _Entry(member.file_size, functools.partial(_open_zip_entry, source, archive, member, allowance))
        yield member.filename, None if is_link or member.filename.endswith("/") else entry


def _open_zip_entry(source: Source, archive: zipfile.ZipFile, member: zipfile.ZipInfo, allowance: Allowance) -> Source:
    what, name = f"entry {member.filename}", _base_name(member.filename)
    place = f"{source.name}: {what}"
    if member.flag_bits & 1:
        raise ModelError(f"{place} is encrypted. Unpack the archive first.")
    if member.compress_type == zipfile.ZIP_DEFLATED:
        return inflate_entry(archive, member, name, allowance, place)
    if member.compress_type != zipfile.ZIP_STORED:  # zipfile can't limit the memory that other methods use
        raise ModelError(f"{place} is packed by method {member.compress_type}, not Deflate. Unpack the archive first.")
    magic, *lengths = _ZIP_ENTRY_HEADER.unpack(source.read(member.header_offset, _ZIP_ENTRY_HEADER.size, what))
    if magic != _ZIP_MAGIC:
        raise ModelError(f"{place} has no header at byte {member.header_offset:,}. The archive is damaged.")
    return source.slice(member.header_offset + _ZIP_ENTRY_HEADER.size + sum(lengths), member.file_size, what, name)


class _PackedFolder(Folder):
    """A folder of packed files. It caches each opened file, so that nothing is unpacked twice."""

    def __init__(self, allowance: Allowance, opened: dict[Parts, Source]) -> None:
        self.allowance = allowance
        self._opened = opened


class _ArchiveFolder(_PackedFolder):
    def __init__(
        self,
        entries: Mapping[Parts, _Entry],
        path: Parts,
        names: list[str],
        allowance: Allowance,
        opened: dict[Parts, Source],
    ) -> None:
        super().__init__(allowance, opened)
        self._entries = entries
        self._path = path
        self._names = names

    def names(self) -> list[str]:
        return self._names

    def find(self, parts: Parts) -> Source | None:
        return self.entry(self._path + parts) if self._path + parts in self._entries else None

    def entry(self, path: Parts) -> Source:
        """Open an entry by its path from the root of the archive."""
        if path not in self._opened:
            self._opened[path] = self._entries[path].open()
        return self._opened[path]


class _GzipFolder(_PackedFolder):
    """The folder of a .gz file, where companions may be gzipped too."""

    def __init__(self, folder: Folder, allowance: Allowance) -> None:
        super().__init__(allowance, {})
        self._folder = folder

    @functools.cached_property
    def _names(self) -> list[str]:
        budget.spend(len(self._folder.names()))
        return sorted({_without_gz(name) for name in self._folder.names()})

    def names(self) -> list[str]:
        return self._names

    def find(self, parts: Parts) -> Source | None:
        if plain := self._opened.get(parts) or self._folder.find(parts):
            return plain
        packed = self._folder.open("/".join(parts) + ".gz")
        if packed and packed.head(3) == _GZIP_MAGIC:
            outer = self._folder.allowance if isinstance(self._folder, _PackedFolder) else Allowance(packed)
            self._opened[parts] = gunzip(packed, parts[-1], outer)
        return self._opened.get(parts)
