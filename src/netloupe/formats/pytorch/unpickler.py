"""The unpickler that puts inert tensors and containers in place of PyTorch's calls."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from netloupe import budget, limits
from netloupe.errors import ModelError
from netloupe.formats.arrays import byte_count
from netloupe.formats.pytorch.rebuilding import REBUILDERS, storage_dtype
from netloupe.formats.pytorch.tensors import Storage, StoredTensor
from netloupe.storage import Source
from netloupe.wire.pickle import Call, Global, Unpickler, Use

_MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
_PYTHON_2_MODULES = {"__builtin__": "builtins", "copy_reg": "copyreg"}


class TorchUnpickler(Unpickler):
    def __init__(
        self, source: Source, locate: Callable[[Storage], None] | None = None, is_script: bool = False, depth: int = 0
    ) -> None:
        """`locate` gives a storage its bytes. Without it they follow the pickles, as before PyTorch 1.6."""
        super().__init__(source)
        self.tensors: list[StoredTensor] = []
        self.depth = depth
        """How many pickles this one lies in."""
        self._locate = locate
        self._is_script = is_script
        self._storages: dict[str, Storage] = {}
        self._views: list[tuple[Storage, Storage, int]] = []

    def find_global(self, module: str, name: str) -> Any:
        if self._is_script and module.partition(".")[0] == "__torch__":
            return Global(f"{module}.{name}")  # a class of the file's own code, which no loader imports
        # Python looks up each part of a dotted name in turn, which leads from a harmless module to any other.
        found = super().find_global(_PYTHON_2_MODULES.get(module, module), name)
        if "." in name:
            self.note(Global(f"{module}:{name}"), "named")
        return found

    def note(self, target: Any, use: Use) -> str:
        if self._is_script and type(target) is Global and target.name not in self.uses and use == "made":
            return target.name
        return super().note(target, use)

    def call(self, target: Any, arguments: tuple[Any, ...], use: Use) -> Any:
        name = self.note(target, use)
        rebuild = REBUILDERS.get(name)
        value = rebuild(self, arguments) if rebuild else None
        return Call(name, arguments) if value is None else value

    def build(self, target: Any, state: Any) -> None:
        if type(target) not in (dict, StoredTensor):  # a state dict's `_metadata`, or attributes of a tensor
            super().build(target, state)

    def new_tensor(self, storage: Any, dtype: str | None, shape: Any, strides: Any, offset: Any) -> StoredTensor:
        tensor = StoredTensor(storage, dtype, shape, strides, offset, self.source.name)
        self.tensors.append(tensor)
        limits.TENSORS.check(len(self.tensors), self.source.name)
        return tensor

    def persistent(self, identifier: Any) -> Any:
        match identifier:
            case ("storage", Global(name=kind), str() | int() as key, _, int(elements), *rest) if elements >= 0:
                storage = self._storage(str(key), storage_dtype(kind), elements)
                match rest:
                    case [(str() | int() as view_key, int(offset), int(length))] if min(offset, length) >= 0:
                        view = Storage(str(view_key), storage.dtype, length)
                        self._views.append((view, storage, offset))
                        return self._storages.setdefault(view.name, view)
                return storage
            case ("module", Global() as module_class, *_):
                return module_class
        return Call("persistent id", (identifier,))

    def _storage(self, key: str, dtype: str | None, elements: int) -> Storage:
        if key not in self._storages:
            budget.spend(budget.RECORD, self.source.name)
            self._storages[key] = Storage(key, dtype, elements)
            if self._locate:
                self._locate(self._storages[key])
        return self._storages[key]

    def load_file(self) -> Any:
        """The object in the five pickles of a file from before PyTorch 1.6, or in a bare pickle."""
        first = self.load()
        if type(first) is not int or first != _MAGIC_NUMBER:
            return first
        _version, _system, value, keys = (self.load() for _ in range(4))
        if type(keys) is not list:
            raise self.error("its list of storages is damaged")
        self._place_storages(keys)
        return value

    def _place_storages(self, keys: list[Any]) -> None:
        """Each follows its count of elements. The pickle has told that too, so nothing is read here."""
        position, size = self.position, self.source.size
        for key in keys:
            storage = self._storages.get(str(key)) if type(key) in (str, int) else None
            if storage is None or storage.dtype is None:
                raise self.error("its list of storages names one whose type is not known. The file is damaged")
            length = (
                storage.elements
                if storage.dtype in ("uint4", "uint2")
                else byte_count((storage.elements,), storage.dtype)
            )
            position += 8 + length
            if position <= size:
                storage.source = self.source.slice(position - length, length)
        if position > size:
            raise ModelError(
                f"{self.source.name}: ends at byte {size:,}, but its tensors need {position:,}. "
                "The file is cut short: download or copy it again."
            )
        for view, whole, offset in self._views:
            start, length = (byte_count((count,), whole.dtype or "") for count in (offset, view.elements))
            if whole.source and start + length <= whole.source.size:
                view.source = whole.source.slice(start, length)
