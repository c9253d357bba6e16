"""The two forms that `torch.save` wrote before the zip: five pickles with the storages after them, and a tar file."""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING, Any

from netloupe import budget, limits
from netloupe.errors import ModelError
from netloupe.formats.arrays import byte_count
from netloupe.formats.pytorch.detect import MAGIC_NUMBER
from netloupe.formats.pytorch.tensors import Storage, StoredTensor, storage_dtype
from netloupe.storage import Source
from netloupe.wire.pickle import Global

if TYPE_CHECKING:
    from netloupe.formats.pytorch.unpickler import TorchUnpickler

_TAR_HEADER = 512
_CHECKSUM = slice(148, 156)


def starts_with_magic_number(source: Source) -> bool:
    return MAGIC_NUMBER.match(source.head(32)) is not None


def load(unpickler: TorchUnpickler) -> Any:
    """Load the saved object. A file in neither form is a bare pickle."""
    source = unpickler.source
    if _is_tar(source):
        if not source.head(16).startswith((b"././@", b"sys_info")):  # neither can start a pickle
            raise ModelError(f"{source.name}: is both a pickle and a tar file. PyTorch writes no such file.")
        return _load_tar(unpickler)
    first = unpickler.load()
    if not starts_with_magic_number(source):
        _scan_later_pickles(unpickler)
        return first
    _version, _system, value, keys = (unpickler.load() for _ in range(4))
    if type(keys) is not list:
        raise unpickler.error("its list of storages is damaged")
    # Each storage is preceded by its element count. The pickle has given that too, so nothing is read here.
    position = unpickler.position
    budget.spend(budget.RECORD * len(keys))
    for key in keys:
        storage = unpickler.storages.get(str(key)) if type(key) is str or _is_number(key) else None
        if storage is None or storage.dtype is None:
            raise unpickler.error("its list of storages names one of unknown type. The file is damaged")
        length = _byte_count(storage, storage.elements)
        position += 8 + length
        if position <= source.size:
            storage.source = source.slice(position - length, length)
    if position > source.size:
        raise ModelError(
            f"{source.name}: ends at byte {source.size:,}, but its tensors go on to byte {position:,}. "
            "The file is cut short. Is its download complete?"
        )
    for view, whole, offset in unpickler.views:
        _place_view(view, whole, offset)
    return value


def _scan_later_pickles(unpickler: TorchUnpickler) -> None:
    """Scan four more pickles, which PyTorch would run if the first is an unusual spelling of the magic number."""
    for _ in range(4):
        if unpickler.position < unpickler.source.size:
            unpickler.load()


def _is_number(value: Any) -> bool:
    return type(value) is int and 0 <= value < 2**64


def _byte_count(storage: Storage, elements: int) -> int:
    """The size of a storage in bytes. For packed codes, the stated count is already in bytes."""
    return max(elements, byte_count((elements,), storage.dtype or ""))


def _place_view(view: Storage, whole: Storage, offset: int) -> None:
    start, length = _byte_count(whole, offset), _byte_count(whole, view.elements)
    if whole.source and start + length <= whole.source.size:
        view.source = whole.source.slice(start, length)


def _is_tar(source: Source) -> bool:
    head = source.head(_TAR_HEADER)
    if len(head) < _TAR_HEADER or head[_CHECKSUM.start] not in b"\t\n\v\f\r\x1c\x1d\x1e\x1f +-01234567\0\x80\xff":
        return False
    import tarfile

    try:
        tarfile.TarInfo.frombuf(head, "utf-8", "replace")
    except tarfile.TarError:
        return False
    return True


def _load_tar(unpickler: TorchUnpickler) -> Any:
    import tarfile

    from netloupe.storage.tar import tar_entries

    source = unpickler.source
    try:
        entries = {entry.name.rstrip("/"): entry for entry in tar_entries(source)}
        storages, tensors, pickle = (
            unpickler.beside(source.slice(entries[name].offset, entries[name].size, name=f"{source.name}/{name}"))
            for name in ("storages", "tensors", "pickle")
        )
        _read_storages(storages)
        _read_tensors(tensors)
    except (tarfile.TarError, LookupError, ValueError, TypeError, struct.error):
        raise ModelError(f"{source.name}: its tar file's lists of storages and tensors are damaged") from None
    return pickle.load()


def _count(unpickler: TorchUnpickler) -> range:
    count = unpickler.load()
    if not _is_number(count):
        raise ValueError
    limits.TENSORS.check(count, unpickler.source.name)
    return range(count)


def _key(number: Any) -> str:
    """A storage's or tensor's key in a tar file: the memory address that the object had when it was saved."""
    if not _is_number(number):
        raise ValueError
    budget.spend(budget.TENSOR)
    return str(number)


def _read_storages(unpickler: TorchUnpickler) -> None:
    for _ in _count(unpickler):
        key, _device, kind = unpickler.load()
        dtype = storage_dtype(kind.name) if type(kind) is Global else None
        storage = Storage(_key(key), dtype, int.from_bytes(unpickler.skip(8).read(), "little"))
        storage.source = unpickler.skip(_byte_count(storage, storage.elements))
        unpickler.numbered[storage.name] = storage
    for key, whole_key, offset, elements in unpickler.load():
        whole = unpickler.numbered[_key(whole_key)]
        if not (_is_number(offset) and _is_number(elements)):
            raise ValueError
        view = unpickler.numbered[_key(key)] = Storage(_key(key), whole.dtype, elements)
        _place_view(view, whole, offset)


def _read_tensors(unpickler: TorchUnpickler) -> None:
    for _ in _count(unpickler):
        key, storage_key, _kind = unpickler.load()
        storage = None if storage_key is None else unpickler.numbered[_key(storage_key)]
        if isinstance(storage, StoredTensor):
            raise ValueError
        rank = int.from_bytes(unpickler.skip(8).read(0, 4), "little")
        limits.RANK.check(rank, unpickler.source.name)
        *sizes, offset = struct.unpack(f"<{2 * rank + 1}q", unpickler.skip(16 * rank + 8).read())
        shape, strides = (sizes[:rank], sizes[rank:]) if rank else ((0,), None)  # PyTorch had no scalars yet
        dtype = storage.dtype if storage else None
        tensor = StoredTensor(storage, dtype, shape, strides, offset, unpickler.source.name)
        unpickler.numbered[_key(key)] = tensor
        unpickler.add(tensor)
