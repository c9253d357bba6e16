"""Protobuf's text format without a schema. Values stay as text, for the caller to convert."""

from __future__ import annotations

import re
from typing import NamedTuple

from netloupe import budget, limits
from netloupe.errors import ModelError


class Quoted(str):
    """A string literal. A plain `str` is a bare word: a number, a name or a template's placeholder."""

    __slots__ = ()

    def as_bytes(self) -> bytes:
        return self.encode(errors="replace")


class _Escaped(Quoted):
    """A string literal with escapes, which stand for bytes that need not be UTF-8."""

    __slots__ = ("data",)
    data: bytes

    def as_bytes(self) -> bytes:
        return self.data


class TextMessage(dict[str, list["str | TextMessage"]]):
    """Each field's values in file order. `offset` is where the message begins in the text."""

    __slots__ = ("offset",)
    offset: int


class Document(NamedTuple):
    message: TextMessage
    irregularities: dict[str, str]
    """The mistakes that were tolerated although protobuf refuses them, each with the place where it first occurs."""


class Origin(NamedTuple):
    """Where a text begins in its file."""

    line: int = 1
    column: int = 1


class TextSyntaxError(ModelError):
    line: int = 0
    problem: str = ""
    """What is wrong, without the text that was found."""


_FILE_START = Origin()

# Nearly every field is written in one of these ways, and takes a single match. Nothing here backtracks far.
_COMMON = re.compile(
    r"""\s*(?:(\w+)(?::[ ]{0,4}(?:([-+]?[\w.][\w.+-]*)(?=[\s,;}])|"([^"\\\n]*)"(?=\s*[\w}]))"""
    r"""|:?[ ]?(\{)(?=\s))|(\}))""",
    re.ASCII,
)
_BLANK = re.compile(r"\s*", re.ASCII)
_NAME = re.compile(r"\w+|\[[\w./]+\]", re.ASCII)
_PLACEHOLDER = re.compile(r"\$?\{\{[^{}\n]{0,80}\}\}|\$\{[^{}\n]{0,80}\}|\{\w{1,80}\}|<\w{1,80}>|#\w{1,80}#")
_WORD = re.compile(r"""[^\s,;:{}<>\[\]"'#/]+(?:/\w[^\s,;:{}<>\[\]"'#]*)?""")
_QUOTES = ('"', "'")
_UNLIKE_PYTHON = re.compile(rb"""\\[^0-3abfnrtv'"]""")
_ESCAPES_PER_ITEM = 16
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|[xX]([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{4})|U(00[0-9a-fA-F]{6})|(.))")
_ESCAPED = dict(zip(b"abfnrtv\\'\"?", b"\a\b\f\n\r\t\v\\'\"?", strict=True))
_ITEMS_PER_VALUE = 3
_CLOSERS = {"{": "}", "<": ">"}
_INTEGER = re.compile(r"-?(?:(0[xX][0-9a-fA-F]{1,32})|(0[0-7]{1,32})|0|[1-9][0-9]{0,31})")
_FLOAT = re.compile(
    r"([-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?)f?|[-+]?(?:inf|infinity|nan)", re.I | re.A
)


def parse(text: str, name: str, origin: Origin = _FILE_START, follower: str = "") -> Document:
    """Parse a text, or raise TextSyntaxError with `name`, the line and the column.

    For a part of a file, `follower` says in errors what happens at its end: "the next layer begins".
    """
    budget.spend(text.count("\\") // _ESCAPES_PER_ITEM, name)
    parser = _Parser(text, name, origin, follower)
    return Document(parser.message("", 0), parser.irregularities)


def integer(word: str) -> int | None:
    """The value of a decimal, hexadecimal or octal literal."""
    match = _INTEGER.fullmatch(word)
    return int(word, 16 if match[1] else 8 if match[2] else 10) if match else None


def real(word: str) -> float | None:
    match = _FLOAT.fullmatch(word)
    return float(match[1] or word) if match else None


class _Parser:
    def __init__(self, text: str, name: str, origin: Origin, follower: str) -> None:
        self.text = text
        self.name = name
        self.origin = origin
        self.ending = follower or "the file ends. Is it cut short?"
        self.position = 0
        self.irregularities: dict[str, str] = {}

    def line(self, position: int) -> int:
        return self.origin.line + self.text.count("\n", 0, position)

    def place(self, position: int) -> str:
        line_end = self.text.rfind("\n", 0, position)
        column = position - line_end if line_end >= 0 else position + self.origin.column
        return f"line {self.line(position)}, column {column}"

    def refusal(self, problem: str, detail: str = "") -> TextSyntaxError:
        error = TextSyntaxError(f"{self.name}: {self.place(self.position)}: {problem}{detail}")
        error.line, error.problem = self.line(self.position), problem
        return error

    def error(self, expected: str, detail: str = "") -> TextSyntaxError:
        found = self.text[self.position : self.position + 20].partition("\n")[0]
        cause = f"found {found!r}" if self.position < len(self.text) else self.ending
        return self.refusal(f"expected {expected}", f"{detail}, but {cause}")

    def tolerate(self, what: str) -> None:
        if what not in self.irregularities:
            self.irregularities[what] = self.place(self.position)

    def count_value(self) -> None:
        budget.spend(_ITEMS_PER_VALUE, self.name)

    def peek(self) -> str:
        """Skip whitespace and comments, and return the next character, or "" at the end."""
        text = self.text
        while blank := _BLANK.match(text, self.position):
            self.position = blank.end()
            character = text[self.position : self.position + 1]
            if character == "#" or text.startswith("//", self.position):
                if character == "/":
                    self.tolerate("a comment that starts with //")
                line_end = text.find("\n", self.position)
                self.position = len(text) if line_end < 0 else line_end
            elif character.isspace() or character == "\ufeff":
                self.tolerate("a space that is not ASCII")
                self.count_value()
                self.position += 1
            else:
                break
        return character

    def take(self, character: str) -> bool:
        found = self.peek() == character
        self.position += found
        return found

    def message(self, closer: str, depth: int) -> TextMessage:
        """The fields up to `closer`, which is empty for the end of the text."""
        if depth > limits.NESTING.most:
            limits.NESTING.check(depth, f"{self.name}: {self.place(self.position)}")
        budget.spend(budget.RECORD, self.name)
        message = TextMessage()
        message.offset = self.position
        text, common = self.text, _COMMON.match
        while True:
            match = common(text, self.position)
            if match is None or (match[5] and closer != "}"):
                if self.uncommon_step(message, closer, depth):
                    return message
                continue
            self.position = match.end()
            name, value, quoted, opener, closed = match.groups()
            if closed:
                return message
            self.count_value()
            if value is None:
                value = self.message("}", depth + 1) if opener else Quoted(quoted)
            if name in message:
                message[name].append(value)
            else:
                message[name] = [value]

    def uncommon_step(self, message: TextMessage, closer: str, depth: int) -> bool:
        """Read a separator, a field of any form, or the closer. Returns True for the closer."""
        budget.spend(budget.RECORD, self.name)
        start = self.position
        character = self.peek()
        if character == closer:
            self.position += len(closer)
            return True
        if character in (",", ";"):
            if not message or self.text[start - 1] in ",;":
                self.tolerate("a separator that follows no field")
            self.position += 1
        elif name := _NAME.match(self.text, self.position):
            self.position = name.end()
            message.setdefault(name[0], []).extend(self.field_values(name[0], depth))
        elif closer:
            raise self.error(f"a field, or the {closer!r}", f" of the block at {self.place(message.offset - 1)}")
        else:
            raise self.error("a field")
        return False

    def field_values(self, name: str, depth: int) -> list[str | TextMessage]:
        has_colon = self.take(":")
        after_colon = _BLANK.match(self.text, self.position) if has_colon else None
        if after_colon and (placeholder := _PLACEHOLDER.match(self.text, after_colon.end())):
            self.count_value()
            self.position = placeholder.end()
            return [placeholder[0]]
        if not has_colon and self.peek() not in ("{", "<", "["):
            raise self.error(f"':' or '{{' after {name[:40]}")
        if not self.take("["):
            return [self.value(name, depth)]
        values: list[str | TextMessage] = []
        while not self.take("]"):
            if values and not self.take(","):
                raise self.error(f"',' or ']' in the list of {name[:40]}")
            values.append(self.value(name, depth))
        return values

    def value(self, name: str, depth: int) -> str | TextMessage:
        self.count_value()
        character = self.peek()
        if character in _CLOSERS:
            self.position += 1
            return self.message(_CLOSERS[character], depth + 1)
        if character in _QUOTES:
            return self.string()
        sign = "-" if self.take("-") else ""
        self.peek()
        word = _WORD.match(self.text, self.position)
        if word is None:
            raise self.error(f"a value for {name[:40]}")
        self.position = word.end()
        return sign + word[0]

    def string(self) -> Quoted:
        """Read a string. Adjacent literals are concatenated, and escapes stand for bytes."""
        data = bytearray()
        while (quote := self.peek()) in _QUOTES:
            end = self.closing_quote(quote)
            data += self.unescaped(self.text[self.position + 1 : end].encode(errors="replace"))
            self.position = end + 1
            self.count_value()
        string = _Escaped(data.decode(errors="backslashreplace"))
        string.data = bytes(data)
        return string

    def closing_quote(self, quote: str) -> int:
        """The position of the closing quote, which is the first after an even number of backslashes."""
        start = self.position + 1
        while (end := self.text.find(quote, start)) >= 0 and "\n" not in (part := self.text[start:end]):
            if (len(part) - len(part.rstrip("\\"))) % 2 == 0:
                return end
            budget.spend(1, self.name)
            start = end + 1
        raise self.refusal("a string does not end on its line")

    def unescaped(self, literal: bytes) -> bytes:
        """Decode a literal's escapes. Weights have megabytes of them, so Python's codec is used where it agrees."""
        if not _UNLIKE_PYTHON.search(literal.replace(b"\\\\", b"")):
            return literal.decode("unicode_escape").encode("latin-1")
        budget.spend(literal.count(b"\\"), self.name)
        return _ESCAPE.sub(self.unescape, literal)

    def unescape(self, escape: re.Match[bytes]) -> bytes:
        octal, hexadecimal, short, long, letter = escape.groups()
        if octal or hexadecimal:
            return bytes([int(octal, 8) % 256 if octal else int(hexadecimal, 16)])
        if not letter:
            return chr(min(int(short or long, 16), 0x10FFFF)).encode(errors="replace")
        if letter[0] in _ESCAPED:
            return bytes([_ESCAPED[letter[0]]])
        self.tolerate("a backslash that starts no escape")
        return escape[0]
