"""The parameters, buffers and constants of the programs in an archive."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from netloupe import budget
from netloupe.errors import LimitError, ModelError
from netloupe.formats.pytorch.archive import Archive
from netloupe.formats.pytorch.exported import schema
from netloupe.formats.pytorch.pickles import read_saved
from netloupe.formats.pytorch.tensors import Storage, StoredTensor, raw_tensor
from netloupe.model import Finding, Shape, Tensor
from netloupe.model.shape import fixed_shape
from netloupe.model.text import list_some, plural

_FOLDERS = ("weights", "constants")
_BEFORE_2_8 = ("serialized_state_dict", "serialized_constants")


class Weights:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._storages: dict[str, Storage] = {}
        self._pickles: dict[str, Any] = {}
        self._tensors: dict[Hashable, Tensor] = {}
        self._findings: list[Finding] = []
        self._without_values: list[str] = []
        self._cut_off: list[str] = []

    def of_program(self, program: str) -> dict[str, StoredTensor]:
        """A program's tensors by qualified name. In files from before PyTorch 2.8, the program's name is empty."""
        archive, found = self._archive, dict[str, Any]()
        if program:
            pickled = [f"data/{folder}/{program}.pt" for folder in _FOLDERS]
        else:
            pickled = [f"{stem}{suffix}" for stem in _BEFORE_2_8 for suffix in (".json", ".pt")]
        for member in pickled:
            if isinstance(entries := self._unpickled(member), dict):
                found.update(entries)
        for folder in _FOLDERS:
            if (member := f"data/{folder}/{program}_{folder}_config.json") in archive:
                payloads = schema.decode(archive.open(member), schema.Payloads).config
                found.update((name, self._stored(folder, payload)) for name, payload in payloads.items())
        self._inspect(f"data/sample_inputs/{program}.pt" if program else "serialized_example_inputs.pt")
        return {name: stored for name, stored in found.items() if isinstance(stored, StoredTensor)}

    def _stored(self, folder: str, payload: schema.Payload) -> object:
        member, type = f"data/{folder}/{payload.path_name}", payload.tensor_meta
        if type is None:
            # TorchScript's own unpickler, which calls nothing, reads the objects of its custom classes.
            if not payload.path_name.startswith("custom_obj_"):
                self._inspect(member)
            return None
        if payload.use_pickle:
            return self._unpickled(member)
        if type.layout != schema.STRIDED:
            return None
        if member not in self._storages:
            source = self._archive.open(member) if member in self._archive else None
            if source and not source.size:  # a tensor without elements, or on the meta device
                return None
            name, size = f"{self._archive.source.name}/{member:.200}", source.size if source else 0
            self._storages[member] = Storage(name, "uint8", size, source, self._archive.big_endian)
        shape, strides = ([_number(size) for size in sizes] for sizes in (type.sizes, type.strides))
        offset = _number(type.storage_offset) if type.storage_offset else 0
        return raw_tensor(self._storages[member], schema.DTYPES.get(type.dtype), shape, strides, offset)

    def _unpickled(self, member: str) -> Any:
        if member not in self._pickles and member in self._archive and (source := self._archive.open(member)).size:
            budget.spend(budget.FILE)
            self._pickles[member], findings = read_saved(source)
            self._findings += findings
        return self._pickles.get(member)

    def _inspect(self, member: str) -> None:
        """Scan a pickle that we don't otherwise need. `torch.export.load` would make its calls, so we report them."""
        try:
            self._unpickled(member)
        except LimitError:
            raise
        except ModelError as error:
            self._pickles[member] = None
            self._findings.append(Finding("error", "damaged-file", str(error)))

    def tensor(self, name: str, stored: StoredTensor | None, shape: Shape | None, dtype: str | None) -> Tensor:
        """The tensor for a weight, with the graph's shape and type. Tied weights share one, under their first name."""
        if stored is None:
            budget.spend_on_named(budget.TENSOR, name)
            if (sizes := fixed_shape(shape)) and 0 in sizes:
                return raw_tensor(self._archive.source.slice(0, 0), dtype, sizes).tensor(name)
            self._without_values.append(name)
            return Tensor(name, shape, dtype)
        if stored.key not in self._tensors:
            self._tensors[stored.key] = stored.tensor(name)
            if not self._tensors[stored.key].has_data:
                (self._cut_off if stored.is_cut_off else self._without_values).append(name)
        return self._tensors[stored.key]

    def findings(self) -> list[Finding]:
        findings = [finding for finding in self._findings if finding.code != "weight-file-short"]
        if names := self._cut_off:
            message = f"lacks the values of {plural(len(names), 'tensor')}: {list_some(names):.400}. It is damaged."
            findings.append(Finding("error", "weight-file-short", f"the file {message}", details={"count": len(names)}))
        if names := self._without_values:
            message = (
                f"the file has no plain values for {plural(len(names), 'tensor')}: {list_some(names):.400}. "
                "They may be on the meta device, sparse, or of a subclass of Tensor."
            )
            findings.append(Finding("warning", "weights-missing", message, details={"count": len(names)}))
        return list(dict.fromkeys(findings))


def _number(size: schema.Size) -> int:
    """A stored tensor's size. A symbolic size is invalid here, so it becomes -1, which marks the tensor as damaged."""
    return -1 if size.as_int is None else size.as_int
