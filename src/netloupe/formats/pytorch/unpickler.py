"""The unpickler that replaces PyTorch's calls with inert tensors and containers, and records all other calls."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from typing import Any

from netloupe import budget, limits
from netloupe.formats.pytorch import callables, legacy
from netloupe.formats.pytorch.numpy_values import bytes_of
from netloupe.formats.pytorch.rebuilding import REBUILDERS, set_state
from netloupe.formats.pytorch.tensors import Storage, StoredTensor, storage_dtype
from netloupe.storage import Source
from netloupe.wire.pickle import Call, Global, Unpickler, Use

_PYTHON_2_MODULES = {"__builtin__": "builtins", "copy_reg": "copyreg", "torch.tensor": "torch._tensor"}
_MAX_NESTED_PICKLES = 2
_MAX_PATH_LENGTH = 1000
_ENUM_VALUE = re.compile(r"[\w.+-]{0,64}")
# Unpickling looks these methods up on the object, whose state may have replaced them with any function.
_METHODS_OF_UNPICKLING = ("__setstate__", "append", "extend", "add", "keys", "items")


class TorchUnpickler(Unpickler):
    def __init__(
        self, source: Source, locate: Callable[[Storage], None] | None = None, is_script: bool = False
    ) -> None:
        """`locate` gives a storage its bytes. Without it, the bytes follow the pickles, as before PyTorch 1.6."""
        super().__init__(source)
        self.tensors: list[StoredTensor] = []
        self.storages: dict[str, Storage] = {}
        self.views: list[tuple[Storage, Storage, int]] = []
        """Storages that are parts of other storages, each with its parent and its offset there."""
        self.numbered: dict[str, Any] = {}
        """The tensors and storages of a tar file, by their persistent ids."""
        self._locate = locate
        self._is_script = is_script
        self._depth = 0

    def beside(self, source: Source) -> TorchUnpickler:
        """An unpickler for another pickle of the same file, which shares this one's records."""
        other = TorchUnpickler(source)
        other.uses, other.tensors, other.numbered, other._depth = self.uses, self.tensors, self.numbered, self._depth
        return other

    def add(self, tensor: StoredTensor) -> None:
        self.tensors.append(tensor)
        limits.TENSORS.check(len(self.tensors), self.source.name)

    def note(self, target: Any, use: Use) -> str:
        if self._is_script and type(target) is Global and target.name.startswith("__torch__."):
            return target.name  # a class of the file's own code, which is never imported
        return super().note(target, use)

    def find_global(self, module: str, name: str) -> Any:
        first, *attributes = name.split(".")
        budget.spend(len(attributes) * budget.ENTRY)
        found = super().find_global(_PYTHON_2_MODULES.get(module, module), first)
        for attribute in attributes:
            found = self._attribute(found, attribute)
        return found

    def _attribute(self, owner: Global | Call, name: str) -> Global:
        """Follow `getattr`. Only a class's members are safe: other attributes can lead from one module to any other."""
        found = Global(f"{owner.name[-_MAX_PATH_LENGTH:]}.{name}")
        is_member = (type(owner) is Call or callables.is_class_name(owner.name)) and not name.startswith("__")
        self.note(found, "named" if is_member and len(owner.name) <= _MAX_PATH_LENGTH else "reached")
        return found

    def call(self, target: Any, arguments: tuple[Any, ...], use: Use) -> Any:
        name = target.name if type(target) is Global else ""
        if rebuild := REBUILDERS.get(name):
            value = rebuild(self, arguments)
            if value is not None:
                return value
        elif name in callables.PASSING_ON:
            if (value := self._pass_on(name, arguments)) is not None:
                return value
        elif use == "called" and _makes_an_object(name, arguments):
            use = "made"
        self._check_held(arguments)
        return Call(self.note(target, use), arguments)

    def _pass_on(self, name: str, arguments: tuple[Any, ...]) -> Any:
        """The result of a call in `PASSING_ON`; `None` if it can't be determined."""
        if arguments and type(arguments[0]) is Global and arguments[0].name in callables.PASSING_ON:
            return None
        match name.rpartition(".")[2], arguments:
            case "getattr", (Global() | Call() as owner, str(attribute)):
                budget.spend(budget.ENTRY + len(attribute) // budget.TEXT_BYTES)
                return self._attribute(owner, attribute)
            case "type", (None,):
                return Global("types.NoneType")
            case "__newobj__", (Global() as made, *_):
                budget.spend(len(arguments))
                return self.call(made, arguments[1:], "made")
            case "_reconstructor", (Global() as made, Global() as base, state):
                self.note(base, "called")
                return self.call(made, () if state is None else (state,), "made")
            case "_rebuild_from_type" | "_rebuild_from_type_v2", (Global() as function, subclass, tuple(given), state):
                self.note(subclass, "made")
                tensor = self.call(function, given, "called")
                self.build(tensor, state)
                return tensor
            case "_load_from_bytes", (payload,) if self._depth < _MAX_NESTED_PICKLES:
                source = bytes_of(payload)
                if source is not None and legacy.starts_with_magic_number(source):
                    budget.spend(budget.GRAPH)
                    nested = self.beside(source.slice(0, source.size, name=f"{self.source.name}: a pickle inside it"))
                    nested._depth += 1
                    return legacy.load(nested)
        return None

    def build(self, target: Any, state: Any) -> None:
        self.check_state(state)
        if isinstance(target, StoredTensor):
            set_state(target, state, self.source.name)
        elif type(target) is not dict:  # a state dict's `_metadata` holds only versions
            super().build(target, state)

    def check_state(self, state: Any) -> None:
        """Record the functions in an object's attributes that unpickling could go on to call."""
        parts = state[:4] if type(state) is tuple else (state,)
        self._check_held(parts)
        for part in parts:
            if type(part) is dict:
                self._check_held(part.values())
                for method in filter(None, map(part.get, _METHODS_OF_UNPICKLING)):
                    is_function = type(method) is Global or (
                        type(method) is Call and method.name == "functools.partial"
                    )
                    if is_function and method != Global("torch._C._VariableFunctionsClass.add"):
                        self.note(method, "called")

    def _check_held(self, values: Collection[Any]) -> None:
        """Record any `PASSING_ON` function among the values as called, since its later arguments can't be followed."""
        budget.spend(len(values))
        for value in values:
            if type(value) is Global and value.name in callables.PASSING_ON:
                self.note(value, "called")

    def persistent(self, identifier: Any) -> Any:
        budget.spend(budget.RECORD)
        match identifier[:6] if type(identifier) is tuple else identifier:
            case ("storage", Global(name=kind), str() | int() as key, _, int(count), *view) if _is_count(count):
                storage = self.storage(str(key), storage_dtype(kind), count)
                match view:
                    case [(str() | int() as key, int(offset), int(count))] if _is_count(offset) and _is_count(count):
                        whole, storage = storage, self.storage(str(key), storage.dtype, count)
                        self.views.append((storage, whole, offset))
                return storage
            case ("module", Global() as module_class, _, _) | (Global() as module_class, _, _):
                return module_class
            case str() | int() if str(identifier) in self.numbered:
                return self.numbered[str(identifier)]
        return Call("persistent id", (identifier,))

    def storage(self, key: str, dtype: str | None, elements: int) -> Storage:
        if key not in self.storages:
            self.storages[key] = Storage(key, dtype, elements)
            if self._locate:
                self._locate(self.storages[key])
        return self.storages[key]


def _is_count(number: int) -> bool:
    return 0 <= number <= limits.DIMENSION.most


def _makes_an_object(name: str, arguments: tuple[Any, ...]) -> bool:
    """Whether a call only constructs a dict subclass or an enum member, with no argument or one simple one."""
    if not callables.is_class_name(name) or not (callables.is_authors(name) or callables.is_torch_library(name)):
        return False
    match arguments:
        case () | (int() | float() | None,):
            return True
        case (str(value),):
            return _ENUM_VALUE.fullmatch(value) is not None
    return False
