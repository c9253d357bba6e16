"""Python's pickles (protocols 0 to 5), read without importing or calling anything.

A global stays a name and a call stays a record of what was asked. Bytes and long strings stay in the file.
"""

from __future__ import annotations

from collections.abc import Container
from typing import Any, Literal, NamedTuple

from netloupe.errors import ModelError
from netloupe.storage import Source
from netloupe.wire.pickle_opcodes import LongText, Machine

__all__ = ["Call", "Global", "Key", "LongText", "Unpickler", "Use", "read_pickle"]

Use = Literal["named", "made", "called", "changed", "reached"]
"""What a pickle does with a global.

`made` means created by its `__new__` alone, as most objects are. `changed` means that its items or attributes are set.
`reached` means accessed as an attribute of another global.
"""

_MAX_HASHED_NUMBERS = 1024
_MAX_RESULT_NAME_LENGTH = 200


class Global(NamedTuple):
    name: str
    """The qualified name, such as "collections.OrderedDict"."""


class Call:
    """A record of an object that the pickle would create, with the arguments, state and items that it would get."""

    __slots__ = ("appended", "arguments", "items", "name", "state")

    def __init__(self, name: str, arguments: tuple[Any, ...]) -> None:
        self.name = name
        """The name of the class or function. If that is itself the result of a call, the name ends with "()"."""
        self.arguments = arguments
        self.state: Any = None
        self.items: dict[Any, Any] = {}
        self.appended: list[Any] = []

    def __repr__(self) -> str:
        return f"Call({self.name!r})"


class Key:
    """Wraps a dictionary key, such as a tuple, whose hashing a file could make slow."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value


class Unpickler(Machine):
    """Reads a pickle without running it.

    `load` returns plain values, `Global`, `Call`, `LongText`, a list for a set, and a `Source` for bytes. These may be
    shared or contain themselves. A subclass can return values of its own for the calls that it knows.
    """

    def __init__(self, source: Source, start: int = 0) -> None:
        super().__init__(source, start)
        self.uses: dict[str, set[Use]] = {}
        """Every global seen so far and how it was used. This stays valid after `load` has failed."""

    def note(self, target: Any, use: Use) -> str:
        """Record a use of a global, or of the result of a call, and give its name."""
        if type(target) is Global:
            name = target.name
        elif type(target) is Call:
            name = f"{target.name[:_MAX_RESULT_NAME_LENGTH]}()"
        else:
            name = f"{type(target).__name__}()"
        self.uses.setdefault(name, set()).add(use)
        return name

    def find_global(self, module: str, name: str) -> Any:
        found = Global(f"{module}.{name}")
        self.note(found, "named")
        return found

    def call(self, target: Any, arguments: tuple[Any, ...], use: Use) -> Any:
        return Call(self.note(target, use), arguments)

    def persistent(self, identifier: Any) -> Any:
        raise self.error("its pickle refers to an object outside itself")

    def build(self, target: Any, state: Any) -> None:
        if type(target) is Call:
            target.state = state
        elif type(target) is Global:
            self.note(target, "changed")
        else:
            raise TypeError

    def append(self, target: Any, items: list[Any]) -> None:
        if type(target) is Global:
            self.note(target, "changed")
        else:
            list.extend(target.appended if type(target) is Call else target, items)

    def set_items(self, target: Any, items: list[Any]) -> None:
        if type(target) is Global:
            self.note(target, "changed")
            return
        entries = target.items if type(target) is Call else target
        if type(entries) is not dict:
            raise TypeError
        for key, value in zip(items[::2], items[1::2], strict=True):
            entries[key if type(key) is str else self.key(key, len(entries))] = value

    def key(self, key: Any, count: int) -> Any:
        """The object to store for a key that is not a string, in a dictionary of `count` entries.

        A file can choose numbers whose hashes collide, so a large dictionary keeps only consecutive ones unwrapped.
        """
        if type(key) is int and (key == count or (count < _MAX_HASHED_NUMBERS and abs(key) < 2**60)):
            return key
        return key if key is None or type(key) is bool else Key(key)


class _PlainData(Unpickler):
    def __init__(self, source: Source, allowed: Container[str], start: int) -> None:
        super().__init__(source, start)
        self._allowed = allowed

    def _refusal(self, name: str) -> ModelError:
        return self.error(f"its pickle asks for {name[:160]}, which is refused. Nothing was run")

    def note(self, target: Any, use: Use) -> str:
        if type(target) is not Global or use == "changed":
            raise TypeError
        if target.name not in self._allowed:
            raise self._refusal(target.name)
        return target.name

    def key(self, key: Any, count: int) -> Any:
        raise self.error("a dictionary in its pickle has a key that is no string")


def read_pickle(source: Source, allowed: Container[str], start: int = 0) -> Any:
    """The value of a pickle of plain data. A global that is not `allowed` is refused, and only strings may be keys."""
    return _PlainData(source, allowed, start).load()
