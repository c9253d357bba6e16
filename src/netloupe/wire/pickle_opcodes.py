"""The stack machine that a pickle's opcodes drive. `wire.pickle` says what its calls and globals become."""

from __future__ import annotations

import codecs
import struct
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from netloupe import budget
from netloupe.errors import ModelError
from netloupe.storage import BytesSource, Source

if TYPE_CHECKING:
    from netloupe.wire.pickle import Use

_MAX_INLINE_BYTES = 4096
_FIRST_WINDOW, _LARGEST_WINDOW = 1024, 2**14
_LONGEST_INLINE_STEP = 5
_ITEMS_PER_STEP = 2
_WHAT = "its pickle"


class LongText(NamedTuple):
    utf8: Source


class Machine(ABC):
    def __init__(self, source: Source, start: int = 0) -> None:
        self.source = source
        self._window, self._window_start, self._at = b"", start, 0
        self._stack: list[Any] = []
        self._marked: list[list[Any]] = []
        self._memo: list[Any] = []
        self._sparse_memo: dict[str, Any] = {}  # keyed by text, since a file can choose colliding numbers

    @abstractmethod
    def find_global(self, module: str, name: str) -> Any: ...

    @abstractmethod
    def call(self, target: Any, arguments: tuple[Any, ...], use: Use) -> Any: ...

    @abstractmethod
    def persistent(self, identifier: Any) -> Any: ...

    @abstractmethod
    def build(self, target: Any, state: Any) -> None: ...

    @abstractmethod
    def append(self, target: Any, items: list[Any]) -> None: ...

    @abstractmethod
    def set_items(self, target: Any, items: list[Any]) -> None: ...

    @property
    def position(self) -> int:
        """The current offset. After `load` it is the end of the pickle, where another `load` would start."""
        return self._window_start + self._at

    def error(self, cause: str) -> ModelError:
        return ModelError(f"{self.source.name}: at byte {self.position:,}: {cause}")

    def load(self) -> Any:
        self._stack, self._marked, self._memo, self._sparse_memo = [], [], [], {}
        memo, sparse_memo, opcode, steps = self._memo, self._sparse_memo, 0, 0
        try:
            while True:
                if self._at + _LONGEST_INLINE_STEP > len(self._window) or steps > _LARGEST_WINDOW:
                    budget.spend(_ITEMS_PER_STEP * steps, self.source.name)
                    steps = 0
                    self._fill(1)
                window, at = self._window, self._at
                opcode = window[at]
                steps += 1
                # Two thirds of a checkpoint's opcodes are these few, so they have a fast path.
                if opcode == 0x4B and at + 2 <= len(window):  # BININT1
                    self._stack.append(window[at + 1])
                    self._at = at + 2
                elif opcode == 0x72 and not sparse_memo and window[at + 1 : at + 5] == len(memo).to_bytes(4, "little"):
                    memo.append(self._stack[-1])  # LONG_BINPUT
                    self._at = at + 5
                elif opcode == 0x68 and at + 2 <= len(window) and window[at + 1] < len(memo):  # BINGET
                    self._stack.append(memo[window[at + 1]])
                    self._at = at + 2
                else:
                    self._at = at + 1
                    if opcode == 0x2E:  # STOP
                        budget.spend(_ITEMS_PER_STEP * steps, self.source.name)
                        return self._stack.pop()
                    if make := _PUSHES.get(opcode):
                        value = make(self)  # first, since it may swap the stack
                        self._stack.append(value)
                    elif step := _STEPS.get(opcode):
                        step(self)
                    else:
                        raise self.error(f"the pickle is damaged: {opcode:#04x} is no opcode of a pickle in a file")
        except (LookupError, TypeError, ValueError, OverflowError):
            raise self.error(f"the pickle is damaged: opcode {opcode:#04x} lacks what it works on") from None

    def _fill(self, length: int) -> None:
        """Refill the read buffer from the current position. It grows as reading goes on, and shrinks after a skip."""
        position, size = self.position, min(2 * len(self._window), _LARGEST_WINDOW)
        ahead = min(max(size, _FIRST_WINDOW), self.source.size - position)
        self._window = self.source.read(position, max(length, ahead), _WHAT)
        self._window_start, self._at = position, 0

    def _take(self, length: int) -> bytes:
        if self._at + length > len(self._window):
            self._fill(length)
        self._at += length
        return self._window[self._at - length : self._at]

    def _number(self, width: int, signed: bool = False) -> int:
        return int.from_bytes(self._take(width), "little", signed=signed)

    def skip(self, length: int) -> Source:
        """Advance by `length` bytes, and return them as a source without reading them."""
        part = self.source.slice(self.position, length, _WHAT)
        self._at += length
        if self._at > len(self._window):
            self._window, self._window_start, self._at = b"", self.position, 0
            budget.spend(budget.RECORD, self.source.name)
        return part

    def _short(self, length: int) -> bytes:
        if length >= budget.TEXT_BYTES:
            budget.spend(length // budget.TEXT_BYTES, self.source.name)
        return self._take(length)

    def _text(self, width: int) -> str | LongText:
        length = self._number(width)
        if length > _MAX_INLINE_BYTES:
            return LongText(self.skip(length))
        return self._short(length).decode("utf-8", "replace")

    def _old_string(self, width: int) -> str | Source:
        """A Python 2 string, which may be a name or raw bytes. A long one stays in the file."""
        length = self._number(width)
        return self.skip(length) if length > _MAX_INLINE_BYTES else self._short(length).decode("latin-1")

    def _long(self, width: int) -> int:
        length = self._number(width)
        if length > _MAX_INLINE_BYTES:
            raise self.error(f"its pickle holds a number of {length:,} bytes")
        return int.from_bytes(self._short(length), "little", signed=True)

    def _line(self) -> bytes:
        while (end := self._window.find(b"\n", self._at)) < 0:
            left = len(self._window) - self._at
            budget.spend(left // budget.TEXT_BYTES, self.source.name)
            self._fill(max(left + 1, min(2 * left, self.source.size - self.position)))
        return self._short(end + 1 - self._at)[:-1]

    def _word(self) -> str:
        line = self._line()
        if len(line) > _MAX_INLINE_BYTES:
            raise self.error(f"its pickle holds a name or number of {len(line):,} bytes")
        return line.decode("utf-8", "replace")

    def _written_integer(self) -> int:
        word = self._word()
        budget.spend(len(word) // 8, self.source.name)
        return word == "01" if word in ("00", "01") else int(word.removesuffix("L"), 0)

    def _written_text(self) -> str | LongText:
        text = self._line().decode("raw-unicode-escape")
        if len(text) > _MAX_INLINE_BYTES:
            return LongText(BytesSource(self.source.name, text.encode("utf-8", "replace")))
        return text.encode("utf-8", "replace").decode()  # without lone surrogates, which can't be printed

    def _written_string(self) -> str | Source:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about unknown escapes
            text = codecs.decode(self._line()[1:-1], "unicode-escape").encode("latin-1")
        budget.spend(budget.RECORD, self.source.name)
        return BytesSource(self.source.name, text) if len(text) > _MAX_INLINE_BYTES else text.decode("latin-1")

    def _mark(self) -> None:
        self._marked.append(self._stack)
        self._stack = []

    def _pop_marked(self) -> list[Any]:
        items, self._stack = self._stack, self._marked.pop()
        return items

    def _pop(self, count: int) -> list[Any]:
        items = self._stack[-count:]
        if len(items) < count:
            raise IndexError
        del self._stack[-count:]
        return items

    def _remember(self, index: int) -> None:
        if index == len(self._memo):
            self._memo.append(self._stack[-1])
            if self._sparse_memo:
                self._sparse_memo.pop(str(index), None)
        elif 0 <= index < len(self._memo):
            self._memo[index] = self._stack[-1]
        else:
            self._sparse_memo[str(index)] = self._stack[-1]

    def _recall(self, index: int) -> Any:
        return self._memo[index] if 0 <= index < len(self._memo) else self._sparse_memo[str(index)]

    def _stack_global(self) -> Any:
        """STACK_GLOBAL. A name that is not a plain string could be one at run time, so it is recorded as unknown."""
        module, name = (part if type(part) is str else "<computed name>" for part in self._pop(2))
        budget.spend((len(module) + len(name)) // budget.TEXT_BYTES, self.source.name)
        return self.find_global(module, name)

    def _extension(self, width: int) -> Any:
        return self.find_global("<extension code>", str(self._number(width)))

    def _apply(self, use: Use, target: Any, arguments: Any, keywords: Any = None) -> Any:
        """Record a call. Keywords become a last argument, and a non-tuple `arguments` becomes a single one."""
        budget.spend(budget.RECORD, self.source.name)
        arguments = arguments if type(arguments) is tuple else (arguments,)
        if keywords:
            budget.spend(len(arguments), self.source.name)
            arguments = (*arguments, keywords)
        return self.call(target, arguments, use)

    def _instantiate(self, target: Any, arguments: list[Any]) -> Any:
        return self._apply("called", target, tuple(arguments))

    def _object(self) -> Any:
        items = self._pop_marked()
        return self._instantiate(items[0], items[1:])

    def _dictionary(self) -> dict[Any, Any]:
        entries: dict[Any, Any] = {}
        self.set_items(entries, self._pop_marked())
        return entries

    def _give(self, action: Callable[[Any, Any], None], given: Any) -> None:
        action(self._stack[-1], given)


_PUSHES: Mapping[int, Callable[[Machine], object]] = {
    ord("N"): lambda m: None,
    0x88: lambda m: True,
    0x89: lambda m: False,
    ord("K"): lambda m: m._number(1),  # BININT1
    ord("M"): lambda m: m._number(2),  # BININT2
    ord("J"): lambda m: m._number(4, signed=True),  # BININT
    0x8A: lambda m: m._long(1),  # LONG1
    0x8B: lambda m: m._long(4),  # LONG4
    ord("I"): Machine._written_integer,  # INT
    ord("L"): Machine._written_integer,  # LONG
    ord("F"): lambda m: float(m._word()),  # FLOAT
    ord("G"): lambda m: struct.unpack(">d", m._take(8))[0],  # BINFLOAT
    ord("V"): Machine._written_text,  # UNICODE
    0x8C: lambda m: m._text(1),  # SHORT_BINUNICODE
    ord("X"): lambda m: m._text(4),  # BINUNICODE
    0x8D: lambda m: m._text(8),  # BINUNICODE8
    ord("S"): Machine._written_string,  # STRING
    ord("U"): lambda m: m._old_string(1),  # SHORT_BINSTRING
    ord("T"): lambda m: m._old_string(4),  # BINSTRING
    ord("C"): lambda m: m.skip(m._number(1)),  # SHORT_BINBYTES
    ord("B"): lambda m: m.skip(m._number(4)),  # BINBYTES
    0x8E: lambda m: m.skip(m._number(8)),  # BINBYTES8
    0x96: lambda m: m.skip(m._number(8)),  # BYTEARRAY8
    ord(")"): lambda m: (),
    0x85: lambda m: (m._stack.pop(),),
    0x86: lambda m: tuple(m._pop(2)),
    0x87: lambda m: tuple(m._pop(3)),
    ord("t"): lambda m: tuple(m._pop_marked()),
    ord("]"): lambda m: [],
    ord("l"): Machine._pop_marked,  # LIST
    0x8F: lambda m: [],  # EMPTY_SET
    0x91: Machine._pop_marked,  # FROZENSET
    ord("}"): lambda m: {},
    ord("d"): Machine._dictionary,  # DICT
    ord("2"): lambda m: m._stack[-1],  # DUP
    ord("g"): lambda m: m._recall(int(m._word())),  # GET
    ord("h"): lambda m: m._recall(m._number(1)),  # BINGET
    ord("j"): lambda m: m._recall(m._number(4)),  # LONG_BINGET
    ord("c"): lambda m: m.find_global(m._word(), m._word()),  # GLOBAL
    0x93: Machine._stack_global,  # STACK_GLOBAL
    0x82: lambda m: m._extension(1),  # EXT1
    0x83: lambda m: m._extension(2),  # EXT2
    0x84: lambda m: m._extension(4),  # EXT4
    ord("R"): lambda m: m._apply("called", *m._pop(2)),  # REDUCE
    0x81: lambda m: m._apply("made", *m._pop(2)),  # NEWOBJ
    0x92: lambda m: m._apply("made", *m._pop(3)),  # NEWOBJ_EX
    ord("i"): lambda m: m._instantiate(m.find_global(m._word(), m._word()), m._pop_marked()),  # INST
    ord("o"): Machine._object,  # OBJ
    ord("P"): lambda m: m.persistent(m._word()),  # PERSID
    ord("Q"): lambda m: m.persistent(m._stack.pop()),  # BINPERSID
}
_STEPS: Mapping[int, Callable[[Machine], object]] = {
    0x80: lambda m: m._take(1),  # PROTO
    0x95: lambda m: m._take(8),  # FRAME
    0x98: lambda m: m._stack[-1],  # READONLY_BUFFER
    ord("("): Machine._mark,
    ord("0"): lambda m: m._stack.pop() if m._stack else m._pop_marked(),  # POP
    ord("1"): Machine._pop_marked,  # POP_MARK
    ord("a"): lambda m: m._give(m.append, m._pop(1)),  # APPEND
    ord("e"): lambda m: m._give(m.append, m._pop_marked()),  # APPENDS
    0x90: lambda m: m._give(m.append, m._pop_marked()),  # ADDITEMS
    ord("s"): lambda m: m._give(m.set_items, m._pop(2)),  # SETITEM
    ord("u"): lambda m: m._give(m.set_items, m._pop_marked()),  # SETITEMS
    ord("b"): lambda m: m._give(m.build, m._stack.pop()),  # BUILD
    ord("p"): lambda m: m._remember(int(m._word())),  # PUT
    ord("q"): lambda m: m._remember(m._number(1)),  # BINPUT
    ord("r"): lambda m: m._remember(m._number(4)),  # LONG_BINPUT
    0x94: lambda m: m._remember(len(m._memo) + len(m._sparse_memo)),  # MEMOIZE
}
