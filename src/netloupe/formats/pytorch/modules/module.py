"""An unpickled `torch.nn.Module`, and the walk over its tree."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple

from netloupe import budget, limits
from netloupe.formats.pytorch.modules.states import attributes_of
from netloupe.formats.pytorch.pickles import Call, StoredTensor
from netloupe.model import Tensor
from netloupe.model.tensor import TransientTensor

Path = tuple[str, ...]

_FORWARD_HOOKS = ("_forward_pre_hooks", "_forward_hooks")
_PACKED_DEPTH = 4


class Module(NamedTuple):
    source: Call
    state: Mapping[Any, Any]
    """The module's `__dict__`. Empty if its class pickles something else."""

    @property
    def class_path(self) -> str:
        return self.source.name

    @property
    def class_name(self) -> str:
        return self.source.name.rpartition(".")[2]

    def table(self, name: str) -> Mapping[Any, Any]:
        """One of the module's dicts, such as `_parameters`."""
        found = self.state.get(name)
        budget.spend(len(found) if isinstance(found, dict) else 0)
        return found if isinstance(found, dict) else {}

    @property
    def hooks(self) -> list[str]:
        """The names of the forward hooks, such as WeightNorm, which can change the module's inputs or outputs."""
        found = [hook for name in _FORWARD_HOOKS for hook in self.table(name).values()]
        return [str(getattr(hook, "name", "a function")).rpartition(".")[2] for hook in found]


def module_of(value: Any) -> Module | None:
    """A value as a module, if it has `_modules` and `_parameters`, as a module of any class does."""
    state = attributes_of(value) if type(value) is Call else {}
    is_module = isinstance(state.get("_modules"), dict) and isinstance(state.get("_parameters"), dict)
    return Module(value, state) if is_module else None


def modules_in(value: Any) -> Module | None:
    """A module, or a dict or list of them, such as a generator and its discriminator, as one tree."""
    if type(value) not in (dict, list, tuple):
        return module_of(value)
    budget.spend(len(value))
    members = dict(value.items() if type(value) is dict else enumerate(value))
    if not members or not all(type(key) in (str, int) and module_of(item) for key, item in members.items()):
        return None
    return Module(Call(type(value).__name__, ()), {"_modules": members})


class Place(NamedTuple):
    """A module at one position in the tree. A shared module has several."""

    path: Path
    module: Module
    has_children: bool

    @property
    def name(self) -> str:
        return ".".join(self.path)


def walk(root: Module, file: str) -> list[Place]:
    """List the tree in order, each module before its children. References back to an ancestor are skipped."""
    places: list[Place] = []
    waiting: list[tuple[Path, Module, tuple[Call, ...]]] = [((), root, ())]
    while waiting:
        path, module, ancestors = waiting.pop()
        limits.NESTING.check(len(path), file)
        limits.LAYERS.check(len(places) + len(waiting), file)
        budget.spend_on_named(budget.LAYER + len(path) + len(module.state) // budget.NUMBERS, ".".join(path))
        ancestors = (*ancestors, module.source)
        children = [
            ((*path, str(name)), Module(child, attributes_of(child)), ancestors)
            for name, child in module.table("_modules").items()
            if type(child) is Call and type(name) in (str, int) and child not in ancestors
        ]
        places.append(Place(path, module, bool(children)))
        waiting += reversed(children)
    return places


class Owned(NamedTuple):
    tensor: Tensor
    is_parameter: bool


class Tensors:
    """Names the tensors of one tree as its `state_dict` would. A tied tensor refers to its first occurrence."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._first: dict[Hashable, Tensor] = {}
        self._count = 0

    def of(self, place: Place) -> dict[str, Owned]:
        """A module's parameters, its buffers, and then the tensors that it keeps as plain attributes."""
        module, owned = place.module, {}
        unsaved = module.state.get("_non_persistent_buffers_set")
        transient = {name for name in unsaved if type(name) is str} if isinstance(unsaved, list) else set()
        budget.spend(len(unsaved) if isinstance(unsaved, list) else 0)
        for table in ("_parameters", "_buffers"):
            for name, value in module.table(table).items():
                # A subclass of Tensor, such as one from a quantisation library, holds plain tensors.
                for label, stored in _tensors_in(str(name), value, _PACKED_DEPTH):
                    owned[label] = Owned(self._new(place, label, stored, name in transient), table == "_parameters")
        if not module.state:
            for label, stored in _tensors_in("state", module.source.state, _PACKED_DEPTH):
                owned[label] = Owned(self._new(place, label, stored, False), bool(stored.shape))
        for name, value in module.state.items():
            is_packed = name == "_packed_params"  # a quantised layer's weight and bias
            if type(name) is str and (is_packed or isinstance(value, StoredTensor | list | tuple)):
                for label, stored in _tensors_in(name, value, _PACKED_DEPTH if is_packed else 1):
                    if stored.key not in self._first:  # an LSTM lists its parameters again
                        owned[label] = Owned(self._new(place, label, stored, not is_packed), is_packed)
        return owned

    def _new(self, place: Place, label: str, stored: StoredTensor, is_transient: bool) -> Tensor:
        name = ".".join((*place.path, label))
        budget.spend_on_named(budget.TENSOR, name)
        self._count += 1
        limits.TENSORS.check(self._count, self._file)
        kind = TransientTensor if is_transient else Tensor
        tensor = kind(name, stored.shape, stored.dtype, stored.data, label=label, quantization=stored.quantization)
        if (first := self._first.setdefault(stored.key, tensor)) is not tensor:
            tensor.base = first
        return tensor


def _tensors_in(name: str, value: Any, depth: int) -> Iterator[tuple[str, StoredTensor]]:
    if isinstance(value, StoredTensor):
        yield name, value
    elif depth and type(value) is Call and not module_of(value):
        for parts in (value.state, value.arguments):
            yield from _tensors_in(name, parts, depth - 1)
    elif depth and type(value) in (list, tuple, dict):
        budget.spend(len(value))
        for key, item in value.items() if type(value) is dict else enumerate(value):
            if type(item) in (StoredTensor, Call, list, tuple, dict):
                yield from _tensors_in(f"{name}.{key if type(key) in (str, int) else '?'}", item, depth - 1)
