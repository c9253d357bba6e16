"""The modules and constants in an archive's pickles, as values of the code."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

from netloupe import budget, limits
from netloupe.formats.pytorch.pickles import Call, LongText, StoredTensor
from netloupe.formats.pytorch.script import packed, packed_states, syntax
from netloupe.formats.pytorch.script.code import Class, Code
from netloupe.formats.pytorch.script.lines import Line
from netloupe.formats.pytorch.script.tracer import Tracer
from netloupe.formats.pytorch.script.values import (
    CONSTANT_TYPES,
    Instance,
    Member,
    Method,
    NotFollowedError,
    Record,
    Unknown,
    describe,
)
from netloupe.model import Value

Path = tuple[str, ...]


class Objects:
    """Converts pickled objects. Each tensor of a module becomes a weight, named by the attributes that lead to it."""

    def __init__(self, code: Code, tracer: Tracer, constants: tuple[Any, ...]) -> None:
        self.restore: Callable[[Instance, Any], object] = lambda instance, state: None
        """Follows an object's `__setstate__`."""
        self.weights: dict[Hashable, Value] = {}
        self.held: list[tuple[Instance, str, Value]] = []
        """The tensors that modules have as attributes in the file."""
        self._code = code
        self._tracer = tracer
        self._constants = constants
        self._converted: dict[int, Any] = {}

    def convert(self, stored: Any, path: Path, is_parameter: bool | None = None, depth: int = 0) -> Any:
        budget.spend(2)
        if type(stored) in CONSTANT_TYPES:
            return Unknown("a whole number needs more than 64 bits") if _is_huge(stored) else stored
        if isinstance(stored, StoredTensor):
            return self._weight(stored, path, is_parameter)
        if id(stored) not in self._converted:
            limits.NESTING.check(depth, self._tracer.file)
            budget.spend(len(path))
            self._converted[id(stored)] = Unknown("an object holds itself")
            self._converted[id(stored)] = self._object(stored, path, is_parameter, depth + 1)
        return self._converted[id(stored)]

    def _weight(self, stored: StoredTensor, path: Path, is_parameter: bool | None) -> Value:
        key, recorder = stored.key, self._tracer.recorder
        if key not in self.weights:
            budget.spend_on_named(budget.TENSOR, name := ".".join(path))
            self.weights[key] = recorder.weight(stored.tensor(name), is_parameter)
        elif is_parameter and (tensor := self.weights[key].constant):
            recorder.weight(tensor, True)
        return self.weights[key]

    def _object(self, stored: Any, path: Path, is_parameter: bool | None, depth: int) -> Any:
        if isinstance(stored, list | tuple):
            items = [self.convert(item, (*path, str(i)), is_parameter, depth) for i, item in enumerate(stored)]
            return items if isinstance(stored, list) else tuple(items)
        if isinstance(stored, dict) and all(type(key) in CONSTANT_TYPES and not _is_huge(key) for key in stored):
            return {key: self.convert(item, (*path, str(key)), is_parameter, depth) for key, item in stored.items()}
        if isinstance(stored, LongText) and stored.utf8.size <= limits.SCRIPT_LENGTH.most:
            budget.spend(stored.utf8.size // budget.TEXT_BYTES)
            return stored.utf8.read().decode("utf-8", "replace")
        match stored:
            case Call(name="torch.device", arguments=(str(device), *_)):
                return device
            case Call(name=name) if name.startswith("__torch__."):
                return self._instance(stored, path, depth)
        return Unknown(f"the value of {'.'.join(path):.200} is of a kind that is not read")

    def _instance(self, stored: Call, path: Path, depth: int) -> Any:
        if fields := packed_states.read_state(stored):
            # The fields may hold new lists, which must not be remembered by their short-lived identity.
            converted = {
                name: (self._object if isinstance(field, list) else self.convert)(
                    field, (*packed.owner_path(path), name), True, depth
                )
                for name, field in fields.items()
            }
            return packed.packed_object(converted)
        type = self._code.find_class(stored.name)
        if type and type.base == "Enum":
            budget.spend(len(type.fields))
            members = (self.class_member(type, name) for name in type.fields)
            unknown = Unknown(f"{'.'.join(path):.200} is no member of its enumeration")
            return next((member for member in members if (member.value,) == stored.arguments), unknown)
        is_module = not path or (type is not None and type.base == "Module")
        instance = Instance(stored.name, type, path if is_module else None)
        if type and "__setstate__" in type.methods:
            self.restore(instance, self.convert(stored.state, path, None, depth))
        elif type and isinstance(stored.state, dict):
            parameters = set(type.listed("__parameters__"))
            # Parameters go first, so that they keep their names if a list holds them too.
            for name in sorted(
                (key for key in stored.state if isinstance(key, str)), key=lambda k: k not in parameters
            ):
                instance.attributes[name] = self.convert(stored.state[name], (*path, name), name in parameters, depth)
        else:
            # A class that is written in C++.
            instance.state = self.convert(stored.state, path, None, depth)
        self.held += ((instance, name, each) for name, each in instance.attributes.items() if isinstance(each, Value))
        return instance

    def constant(self, name: str) -> Any:
        """The constant with a name such as `CONSTANTS.c0`."""
        digits = name.removeprefix("CONSTANTS.c")
        if not (digits.isascii() and digits.isdigit() and len(digits) < 10 and int(digits) < len(self._constants)):
            raise NotFollowedError(f"constants.pkl lacks {name:.80}")
        stored = self._constants[int(digits)]
        is_number = isinstance(stored, StoredTensor) and stored.shape == () and stored.dtype in ("int64", "float64")
        is_new = is_number and stored.key not in self.weights
        value = self.convert(stored, (name,))
        if is_new and (numbers := stored.numbers()):
            self._tracer.wrapped_numbers[value] = numbers[0]
        return value

    def new(self, type: Class) -> Instance:
        instance = Instance(type.name, type)
        self._tracer.heap.made(instance.attributes)
        return instance

    def class_member(self, type: Class, name: str) -> Any:
        if name == "__new__":
            return Method(type, name)
        if type.base == "Enum" and isinstance(value := _literal(type.fields.get(name, ("", ""))[1]), syntax.Literal):
            return Member(type.name, name, value.value)
        if name not in type.methods:
            raise NotFollowedError(f"the file has no code for {type.name:.200}.{name:.80}")
        return type.methods[name]

    def attribute(self, owner: Any, name: str) -> Any:
        budget.spend(1)
        if isinstance(owner, Instance) and name in owner.attributes:
            return owner.attributes[name]
        if isinstance(owner, Member) and name in ("name", "value"):
            return getattr(owner, name)
        if isinstance(owner, Record) and name in owner.fields and len(owner.fields) == len(owner):
            budget.spend(len(owner))
            return owner[list(owner.fields).index(name)]
        if isinstance(owner, Instance) and owner.type and name not in owner.type.methods:
            value = _literal(owner.type.fields.get(name, ("", ""))[1])
            if isinstance(value, syntax.Literal):
                return value.value
            raise NotFollowedError(f"{describe(owner)} has no attribute {name:.80}")
        return owner if isinstance(owner, Unknown) else Method(owner, name)

    def set_attribute(self, owner: Any, name: str, value: Any) -> None:
        if not isinstance(owner, Instance):
            raise NotFollowedError(f"it sets an attribute of {describe(owner)}")
        self._tracer.heap.will_change(owner.attributes)
        owner.attributes[name] = value


def _is_huge(constant: object) -> bool:
    return isinstance(constant, int) and constant.bit_length() > 64


def _literal(text: str) -> syntax.Expression | None:
    return Line(text).expression() if text else None
