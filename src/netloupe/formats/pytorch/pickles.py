"""Reading PyTorch's pickles as inert values.

The result consists of plain values, dicts, lists and tuples, a `StoredTensor` for each tensor, a `Global` for a dtype,
class or function, and a `Call` for any other object, with its class as `name` and usually its attributes as `state`.
Values may be shared or circular, so any walk over them needs a bound.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from netloupe.errors import ModelError
from netloupe.formats.pytorch import legacy
from netloupe.formats.pytorch.archive import Archive
from netloupe.formats.pytorch.callables import call_findings, unsafe_names
from netloupe.formats.pytorch.tensors import Storage, StoredTensor
from netloupe.formats.pytorch.unpickler import TorchUnpickler
from netloupe.model import Finding
from netloupe.model.text import list_some, plural
from netloupe.storage import Source
from netloupe.wire.pickle import Call, Global, Key, LongText

__all__ = ["Call", "Global", "Key", "LongText", "StoredTensor", "Unpickled", "read_bare", "read_saved", "unpickle"]


class Unpickled(NamedTuple):
    value: Any
    findings: list[Finding]
    """Findings for calls that are not known to be harmless, and for tensors whose values the file lacks."""


def unpickle(archive: Archive, member: str = "data.pkl", folder: str = "data", *, has_values: bool = True) -> Unpickled:
    """Read a pickle whose storages are in `folder`. `has_values=False` allows empty ones, as in traced inputs."""

    def locate(storage: Storage) -> None:
        path = f"{folder}/{storage.name}"
        storage.source = archive.open(path) if path in archive else None
        storage.big_endian = archive.big_endian

    unpickler = TorchUnpickler(archive.open(member), locate, is_script="constants.pkl" in archive)
    with _reporting_unsafe_calls(unpickler):
        value = unpickler.load()
    return _finish(value, unpickler, has_values)


def read_saved(source: Source) -> Unpickled:
    """Read a whole `torch.save` file, in the ZIP form or the legacy form, or else a bare pickle."""
    if source.head(4) == b"PK\3\4":
        return unpickle(Archive(source))
    unpickler = TorchUnpickler(source)
    with _reporting_unsafe_calls(unpickler):
        value = legacy.load(unpickler)
    return _finish(value, unpickler, True)


def read_bare(source: Source, framework: str, loader: str) -> Unpickled:
    """Read another framework's pickle of NumPy arrays. The findings name that `framework` and its `loader` function."""
    unpickler = TorchUnpickler(source)
    with _reporting_unsafe_calls(unpickler):
        value = unpickler.load()
    return Unpickled(value, call_findings(unpickler.uses, source.name, framework, loader))


def _finish(value: Any, unpickler: TorchUnpickler, has_values: bool) -> Unpickled:
    name = unpickler.source.name
    findings = call_findings(unpickler.uses, name)
    if has_values and (cut_off := [tensor for tensor in unpickler.tensors if tensor.is_cut_off]):
        storages = list(dict.fromkeys(tensor.storage.name for tensor in cut_off if tensor.storage))
        cause = (
            f"lacks the values of {plural(len(cut_off), 'tensor')}: storage {list_some(storages)} is missing or short"
        )
        findings.append(Finding("error", "weight-file-short", f"{name}: {cause}.", details={"count": len(cut_off)}))
    return Unpickled(value, findings)


@contextmanager
def _reporting_unsafe_calls(unpickler: TorchUnpickler) -> Iterator[None]:
    """Add the unsafe calls seen so far to any error. Python would make them before it reached the damage."""
    try:
        yield
    except ModelError as error:
        if names := unsafe_names(unpickler.uses):
            warning = f"Before that it asks for code that is not known to be harmless: {list_some(names, 20)}."
            cause = str(error) if str(error).endswith((".", "?")) else f"{error}."
            raise type(error)(f"{cause} {warning} Nothing was run.") from None
        raise
