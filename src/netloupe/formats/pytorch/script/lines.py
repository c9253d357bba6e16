"""Parsing one line of code, or the head of a function.

Python's own parser can't be used, because PyTorch prints a child module named `in` as `self.in`.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import TypeVar

from netloupe import budget
from netloupe.formats.pytorch.script import syntax
from netloupe.formats.pytorch.script.syntax import Display, Expression, Invocation, Literal, Name, Statement
from netloupe.formats.pytorch.script.values import NotFollowedError

T = TypeVar("T")

_TOKEN = re.compile(r'[^\W\d][\w.]*|[0-9]+\.?[0-9]*(?:e[-+]?[0-9]+)?|"[^"\\]*(?:\\.[^"\\]*)*"?|\S')
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")
_ESCAPED = dict(zip(b"abfnrtv", b"\a\b\f\n\r\t\v", strict=True))
_WORDS = {"True": True, "False": False, "None": None, "inf": math.inf, "nan": math.nan}
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_MAX_DEPTH = 48
"""Deepest nesting of one expression. PyTorch starts a new statement when one grows longer than 40 characters."""
_MAX_DIGITS = 19


class Line:
    def __init__(self, text: str) -> None:
        budget.spend(budget.RECORD + len(text) // 2)
        self.tokens: list[str] = [*_TOKEN.findall(text), ""]
        self._text = text
        self._position = 0
        self._depth = 0

    def statement(self) -> Statement:
        """Parse a statement. For one that opens a block, this parses only the head."""
        return self._whole(self._head if self._text.endswith(":") else self._simple)

    def expression(self) -> Expression:
        return self._whole(self._expression)

    def signature(self) -> tuple[list[syntax.Parameter], Expression | None]:
        """The parameters and the result's type, from `(x: Tensor, dim: int=1) -> Tensor:`."""
        self._expect("(")
        parameters = self._until(")", self._parameter)
        return parameters, self._expression() if self._take("-") and self._take(">") else None

    def _parameter(self) -> syntax.Parameter:
        name = self._next()
        type = self._expression() if self._take(":") else None
        return syntax.Parameter(name, type, self._expression() if self._take("=") else None)

    def _head(self) -> Statement:
        head: Statement
        word = self._next()
        if word in ("if", "while"):
            head = (syntax.If if word == "if" else syntax.While)(self._expression())
        elif word == "with":
            head = syntax.With(self._expression(), self._next() if self._take("as") else "")
        elif word == "def":
            head = syntax.Closure(self._next())
            self._expect("(", ")")
        elif word == "for":
            counter = self._next()
            self._expect("in", "range", "(")
            head = syntax.For(counter, self._expression())
            self._expect(")")
        else:
            raise self._error()
        self._expect(":")
        return head

    def _simple(self) -> Statement:
        if self._take("return"):
            return syntax.Return(self._values()[0])
        first, has_comma = self._values()
        if self._take(":"):
            self._expression()
        if not self._take("="):
            return syntax.Assignment((), first)
        targets = first.items if has_comma and isinstance(first, Display) else (first,)
        return syntax.Assignment(targets, self._values()[0], has_comma)

    def _values(self) -> tuple[Expression, bool]:
        """Parse an expression or a tuple without brackets. Also returns whether it was such a tuple."""
        items = [self._expression()]
        has_comma = False
        while self._take(","):
            has_comma = True
            if self.tokens[self._position] not in ("=", ")", ""):
                items.append(self._expression())
        return Display("(", tuple(items)) if has_comma else items[0], has_comma

    def _expression(self) -> Expression:
        depth = self._depth
        self._deepen()
        found = self._atom()
        while (token := self.tokens[self._position]) in ("(", "[", "."):
            self._position += 1
            self._deepen()
            if token == "(":
                pairs = self._until(")", self._argument)
                positional = tuple([value for name, value in pairs if not name])
                found = Invocation(found, positional, tuple([pair for pair in pairs if pair[0]]))
            elif token == "[":
                found = syntax.Subscript(found, tuple(self._until("]", self._expression)))
            else:
                for name in self._next().split("."):
                    self._deepen()
                    found = syntax.Attribute(found, name)
        self._depth = depth
        return found

    def _argument(self) -> tuple[str, Expression]:
        name = self.tokens[self._position]
        is_keyword = name != "" and self.tokens[self._position + 1] == "="
        self._position += 2 * is_keyword
        return name if is_keyword else "", self._expression()

    def _atom(self) -> Expression:
        token = self._next()
        if token[0].isalpha() or token[0] == "_":
            root, *attributes = token.split(".")
            return Literal(_WORDS[token]) if token in _WORDS else Name(token, root, tuple(attributes))
        if token == "(" and self.tokens[self._position] != ")":
            inner = self._values()[0]
            self._expect(")")
            return inner
        if token == "{":
            return Display(token, tuple(item for pair in self._until("}", self._entry) for item in pair))
        if token in _CLOSING:
            return Display(token, tuple(self._until(_CLOSING[token], self._expression)))
        if token[0] == '"' and len(token) > 1 and token[-1] == '"':
            return Literal(_ESCAPE.sub(_unescape, token[1:-1].encode()).decode("utf-8", "replace"))
        return Literal(-self._number(self._next()) if token == "-" else self._number(token))

    def _number(self, token: str) -> float:
        if token in ("inf", "nan") or ("0" <= token[0] <= "9" and not token.isdigit()):
            return float(token)
        if not (token.isascii() and token.isdigit()) or len(token) > _MAX_DIGITS:
            raise self._error()
        return int(token)

    def _entry(self) -> tuple[Expression, Expression]:
        key = self._expression()
        self._expect(":")
        return key, self._expression()

    def _until(self, closing: str, item: Callable[[], T]) -> list[T]:
        items = []
        while not self._take(closing):
            items.append(item())
            if not self._take(","):
                self._expect(closing)
                break
        return items

    def _whole(self, part: Callable[[], T]) -> T:
        found = part()
        if self.tokens[self._position]:
            raise self._error()
        return found

    def _deepen(self) -> None:
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise self._error()

    def _next(self) -> str:
        token = self.tokens[self._position]
        if not token:
            raise self._error()
        self._position += 1
        return token

    def _take(self, token: str) -> bool:
        is_next = self.tokens[self._position] == token
        self._position += is_next
        return is_next

    def _expect(self, *tokens: str) -> None:
        if not all(map(self._take, tokens)):
            raise self._error()

    def _error(self) -> NotFollowedError:
        return NotFollowedError(f"the line `{self._text:.80}` is not understood")


def _unescape(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    return bytes([int(code, 8) if len(code) == 3 else _ESCAPED.get(code[0], code[0])])
