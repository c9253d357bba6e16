"""What a variable holds while the code is followed.

Constants, tuples, lists and dicts are Python's own. A tensor is a `Value`, and a number that is not known until the
model runs is a `Computed`. The rest is defined here.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct

from netloupe import budget
from netloupe.dialects.aten.signatures import Computed
from netloupe.model import Value

if TYPE_CHECKING:
    from netloupe.formats.pytorch.recording import Recorder
    from netloupe.formats.pytorch.script.code import Class, Function

CONSTANT_TYPES = frozenset((bool, int, float, str, type(None)))


class NotFollowedError(Exception):
    """Raised for code that a graph can't express, or whose effect is unknown. The message says which."""


class RaisedError(Exception):
    """Raised when the model's own code would raise an exception, with that exception's message."""


class Place(NamedTuple):
    """Where a layer is recorded."""

    recorder: Recorder
    scope: tuple[str, ...]


class Instance:
    """A module, or an object of another class. Classes that are written in C++ have no `type`, only a `state`."""

    __slots__ = ("attributes", "name", "path", "state", "type")

    def __init__(self, name: str, type: Class | None, path: tuple[str, ...] | None = None) -> None:
        self.name = name
        self.type = type
        self.path = path
        """For a module: the names that lead to it."""
        self.attributes: dict[str, Any] = {}
        self.state: Any = None


class Record(tuple[Any, ...]):
    """A named tuple."""

    fields: Collection[str]

    @classmethod
    def of(cls, items: Iterable[Any], fields: Collection[str]) -> Record:
        record = cls(items)
        record.fields = fields
        return record


class Member(Struct, frozen=True):
    """A member of an enumeration."""

    type: str
    name: str
    value: Any


class Method(Struct, frozen=True):
    owner: Any
    name: str


class Symbol(Struct, frozen=True):
    """A global that the file does not define: an operator, or a built-in function or type."""

    name: str


class Forked(Struct, frozen=True):
    """A function inside another, with the variables that it sees."""

    function: Function
    statements: list[Any]
    variables: dict[str, Any]


class Unknown(Struct, frozen=True):
    """A value that can't be determined. That is harmless if it is used only in a message or a check."""

    reason: str
    sources: tuple[Value, ...] = ()
    """The values of the graph that it derives from."""


UNINITIALIZED = Unknown("a variable is read before it has a value")
"""What PyTorch assigns on a path that has already returned, raised or left its loop."""


class Sizes(Struct, frozen=True):
    """The sizes of a tensor whose rank is not known, from the axis `start` on."""

    tensor: Value
    start: int = 0


class Boxed:
    """An integer wrapped as a tensor, as traced code holds sizes. The tensor is created only if a layer needs it."""

    __slots__ = ("number", "place", "tensor")

    def __init__(self, number: int | Computed, place: Place) -> None:
        self.number = number
        self.place = place
        self.tensor: Value | None = None


class Parts:
    """The list that `chunk`, `split`, `unbind` or `tolist` gives. Its layer is recorded once its length is known."""

    __slots__ = ("dim", "is_changed", "is_listed", "items", "op", "place", "setting", "tensor")

    def __init__(self, op: str, tensor: Value, setting: Any, dim: int, place: Place, items: list[Any]) -> None:
        self.op = op
        self.tensor = tensor
        self.setting = setting
        """The number of chunks, the size of a part, or the number type that `tolist` converts elements to."""
        self.dim = dim
        self.place = place
        self.items = items
        """The individual parts; empty until `is_listed` is set."""
        self.is_listed = False
        self.is_changed = False
        """Whether the code has changed the list, so that it is no longer just the tensor's parts."""


class Inputs:
    """A list or dict input of the model. The file does not list its items, so each is created when it is used."""

    __slots__ = ("is_list", "items", "listed", "make", "name")

    def __init__(self, name: str, is_list: bool, make: Callable[[int | str], Any]) -> None:
        self.name = name
        self.is_list = is_list
        self.make = make
        self.items: dict[int | str, Any] = {}
        self.listed: list[Any] | None = None
        """All items of a list, once the code has needed its length."""

    def item(self, key: int | str) -> Any:
        if key not in self.items:
            self.items[key] = self.make(key)
        return self.items[key]


class Steps(Struct, frozen=True):
    """A list item that stands for everything that a loop has appended, as one tensor with a new first axis."""

    stacked: Value


def tuple_like(model: tuple[Any, ...], items: Iterable[Any]) -> tuple[Any, ...]:
    return Record.of(items, model.fields) if isinstance(model, Record) else tuple(items)


def is_number(value: object) -> bool:
    if isinstance(value, Computed):
        return value.type in ("int", "float", "bool")
    return isinstance(value, int | float)


def number_type(value: object) -> str:
    return value.type if isinstance(value, Computed) else type(value).__name__


def leaves(value: Any) -> Iterator[Any]:
    """The items in nested containers and non-module objects, in order. A shared container is visited each time."""
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, Instance) and item.path is None:
            item = [item.attributes, item.state]
        elif isinstance(item, Inputs):
            item = item.items if item.listed is None else item.listed
        if isinstance(item, dict | list | tuple):
            budget.spend(budget.RECORD + 2 * len(item))
            waiting += reversed(item.values() if isinstance(item, dict) else item)
        else:
            yield item


def graph_values(value: Any) -> list[Value]:
    """The values of the graph that something holds or depends on."""
    found: list[Value] = []
    for leaf in leaves(value):
        leaf = (leaf.tensor or leaf.number) if isinstance(leaf, Boxed) else leaf
        match leaf:
            case Value():
                found.append(leaf)
            case Computed(value=source) | Sizes(tensor=source) | Parts(tensor=source) | Steps(stacked=source):
                found.append(source)
            case Unknown(sources=sources):
                budget.spend(len(sources))
                found += sources
    return list(dict.fromkeys(found))


def describe(value: object) -> str:
    """The kind of a value, worded for a message."""
    if isinstance(value, Instance):
        return f"an object of the class {value.name.rpartition('.')[2]:.80}"
    names = {Value: "a tensor", Boxed: "a tensor", Computed: "a computed number", type(None): "None", str: "a string"}
    return names.get(type(value), "a number" if is_number(value) else "a list or another container")
