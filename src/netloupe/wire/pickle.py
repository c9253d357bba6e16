"""Python's pickles (protocols 2 to 5), read without importing or calling anything.

A global stays a name and a call stays a record of what was asked. Bytes and long strings stay in the file.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from typing import Any, NamedTuple

from netloupe import budget
from netloupe.storage import Source
from netloupe.wire.cursor import Cursor

_LONGEST_READ = 4096
_STOP = ord(".")
_ITEMS_PER_STEP = 2


class Global(NamedTuple):
    name: str
    """With its module: "collections.OrderedDict"."""


class LongText(NamedTuple):
    utf8: Source


class Call:
    """An object that the pickle asks to have made, with all that it would then be given."""

    __slots__ = ("arguments", "items", "name", "state")

    def __init__(self, name: str, arguments: tuple[Any, ...]) -> None:
        self.name = name
        self.arguments = arguments
        self.state: Any = None
        self.items: dict[str, Any] = {}


def read_pickle(source: Source, allowed: Container[str], start: int = 0) -> Any:
    """Plain values, `Global`, `Call`, `LongText`, and a `Source` for bytes. They may be shared or hold themselves.

    A global that is not `allowed` is refused by name. Only strings may be keys.
    """
    machine = _Machine(Cursor(source, start), allowed)
    cursor = machine.cursor
    cursor.what = "its pickle"
    while True:
        budget.spend(_ITEMS_PER_STEP, source.name)
        opcode = cursor.take(1)[0]
        try:
            if opcode == _STOP:
                return machine.stack.pop()
            step = _STEPS.get(opcode)
            if step is None:
                raise cursor.error(f"the pickle opcode {opcode:#04x} has no place in a file of plain data")
            step(machine)
        except (LookupError, TypeError, ValueError):
            raise cursor.error(f"the pickle is damaged: opcode {opcode:#04x} lacks what it works on") from None


class _Machine:
    def __init__(self, cursor: Cursor, allowed: Container[str]) -> None:
        self.cursor = cursor
        self.allowed = allowed
        self.stack: list[Any] = []
        self.marked: list[list[Any]] = []
        self.memo: dict[int, Any] = {}

    def mark(self) -> None:
        self.marked.append(self.stack)
        self.stack = []

    def pop_marked(self) -> list[Any]:
        items, self.stack = self.stack, self.marked.pop()
        return items

    def pop(self, count: int) -> list[Any]:
        return [self.stack.pop() for _ in range(count)][::-1]

    def payload(self, length_code: str) -> Source:
        payload = self.cursor.skip(self.cursor.number(length_code))
        budget.spend(min(payload.size, _LONGEST_READ) // budget.TEXT_BYTES, payload.name)
        return payload

    def text(self, length_code: str) -> str | LongText:
        payload = self.payload(length_code)
        return LongText(payload) if payload.size > _LONGEST_READ else payload.read().decode("utf-8", "replace")

    def old_string(self, length_code: str) -> str | Source:
        """Python 2 has one type for names and for bytes."""
        payload = self.payload(length_code)
        return payload if payload.size > _LONGEST_READ else payload.read().decode("latin-1")

    def line(self) -> str:
        left = self.cursor.source.size - self.cursor.position
        length = self.cursor.source.read(self.cursor.position, min(left, 256)).index(b"\n")
        return self.cursor.take(length + 1)[:-1].decode("utf-8", "replace")

    def find_global(self, module: object, name: object) -> Global:
        if not isinstance(module, str) or not isinstance(name, str):
            raise TypeError
        if f"{module}.{name}" not in self.allowed:
            raise self.cursor.error(f"its pickle asks for {module[:80]}.{name[:80]}, which is refused. Nothing was run")
        return Global(f"{module}.{name}")

    def call(self) -> Call:
        target, arguments = self.pop(2)
        if not isinstance(target, Global) or type(arguments) is not tuple:
            raise TypeError
        return Call(target.name, arguments)

    def build(self) -> None:
        state = self.stack.pop()
        if not isinstance(self.stack[-1], Call):
            raise TypeError
        self.stack[-1].state = state

    def append(self, items: list[Any]) -> None:
        list.extend(self.stack[-1], items)

    def set_items(self, items: list[Any]) -> None:
        target, keys = self.stack[-1], items[::2]
        if not all(isinstance(key, str) for key in keys):  # hashing anything else may take for ever
            raise self.cursor.error("a dictionary in its pickle has a key that is no string")
        dict.update(target.items if isinstance(target, Call) else target, zip(keys, items[1::2], strict=True))

    def remember(self, key: int) -> None:
        self.memo[key] = self.stack[-1]


_Step = Callable[[_Machine], object]


def _push(make: _Step) -> _Step:
    def step(machine: _Machine) -> None:
        value = make(machine)  # first, since it may swap the stack
        machine.stack.append(value)

    return step


_STEPS: Mapping[int, _Step] = {
    0x80: lambda m: m.cursor.take(1),  # PROTO
    0x95: lambda m: m.cursor.take(8),  # FRAME
    ord("("): _Machine.mark,
    ord("0"): lambda m: m.pop(1),  # POP
    ord("1"): _Machine.pop_marked,  # POP_MARK
    ord("N"): _push(lambda m: None),
    0x88: _push(lambda m: True),
    0x89: _push(lambda m: False),
    ord("K"): _push(lambda m: m.cursor.number("B")),  # BININT1
    ord("M"): _push(lambda m: m.cursor.number("H")),  # BININT2
    ord("J"): _push(lambda m: m.cursor.number("i")),  # BININT
    0x8A: _push(lambda m: int.from_bytes(m.payload("B").read(), "little", signed=True)),  # LONG1
    ord("G"): _push(lambda m: Cursor(m.cursor.skip(8), byte_order=">").number("d")),  # BINFLOAT
    0x8C: _push(lambda m: m.text("B")),  # SHORT_BINUNICODE
    ord("X"): _push(lambda m: m.text("I")),  # BINUNICODE
    0x8D: _push(lambda m: m.text("Q")),  # BINUNICODE8
    ord("U"): _push(lambda m: m.old_string("B")),  # SHORT_BINSTRING
    ord("T"): _push(lambda m: m.old_string("I")),  # BINSTRING
    ord("C"): _push(lambda m: m.payload("B")),  # SHORT_BINBYTES
    ord("B"): _push(lambda m: m.payload("I")),  # BINBYTES
    0x8E: _push(lambda m: m.payload("Q")),  # BINBYTES8
    0x96: _push(lambda m: m.payload("Q")),  # BYTEARRAY8
    ord(")"): _push(lambda m: ()),
    0x85: _push(lambda m: tuple(m.pop(1))),
    0x86: _push(lambda m: tuple(m.pop(2))),
    0x87: _push(lambda m: tuple(m.pop(3))),
    ord("t"): _push(lambda m: tuple(m.pop_marked())),
    ord("]"): _push(lambda m: []),
    ord("a"): lambda m: m.append(m.pop(1)),
    ord("e"): lambda m: m.append(m.pop_marked()),
    ord("}"): _push(lambda m: {}),
    ord("s"): lambda m: m.set_items(m.pop(2)),
    ord("u"): lambda m: m.set_items(m.pop_marked()),
    ord("q"): lambda m: m.remember(m.cursor.number("B")),  # BINPUT
    ord("r"): lambda m: m.remember(m.cursor.number("I")),  # LONG_BINPUT
    0x94: lambda m: m.remember(len(m.memo)),  # MEMOIZE
    ord("h"): _push(lambda m: m.memo[m.cursor.number("B")]),  # BINGET
    ord("j"): _push(lambda m: m.memo[m.cursor.number("I")]),  # LONG_BINGET
    ord("c"): _push(lambda m: m.find_global(m.line(), m.line())),  # GLOBAL
    0x93: _push(lambda m: m.find_global(*m.pop(2))),  # STACK_GLOBAL
    ord("R"): _push(_Machine.call),  # REDUCE
    0x81: _push(_Machine.call),  # NEWOBJ
    ord("b"): _Machine.build,
}
