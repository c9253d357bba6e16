"""The classes and functions in an archive's `code/` folder. Each is read, and parsed, only when it is needed."""

from __future__ import annotations

import re
from functools import cached_property

from netloupe import budget, limits
from netloupe.formats.pytorch.archive import Archive
from netloupe.formats.pytorch.script.blocks import Parser
from netloupe.formats.pytorch.script.lines import Line
from netloupe.formats.pytorch.script.syntax import Body, Expression, Parameter
from netloupe.formats.pytorch.script.values import NotFollowedError

_DEFINITION = re.compile(r"^(class|def) (\w+)", re.MULTILINE)
_METHOD = re.compile(r"^  def (\w+)", re.MULTILINE)
_SELF_TYPE = re.compile(r"^\(self: [\w.]+")
_FIELD = re.compile(r"^  (\w+) (?:: ([^=\n]+))?(?:= (.+))?$", re.MULTILINE)
_QUOTED = re.compile(r'"([^"]*)"')

Signature = tuple[list[Parameter], Expression | None]


class Function:
    def __init__(self, code: Code, owner: str, name: str, text: str) -> None:
        """`owner` is the full name of the function's class or file. `text` is its code after its name."""
        self.owner = owner
        self.name = name
        self._code = code
        self._head, _, self.text = text.partition(":\n")

    @cached_property
    def signature(self) -> Signature:
        """The function's parameters, and the type of its result."""
        return self._code.signature(_SELF_TYPE.sub("(self", self._head))

    @cached_property
    def body(self) -> Body:
        return self._code.parser.body(self.text)

    @property
    def takes_tensors(self) -> bool:
        return "Tensor" in self._head.partition("->")[0]

    @property
    def is_from_torch(self) -> bool:
        return self.owner.startswith("__torch__.torch.")


class Class:
    def __init__(self, code: Code, name: str, text: str) -> None:
        """`text` is the class's code after its name."""
        self.name = name
        self.base = text.partition("\n")[0].strip("():")
        """The base class, such as `Module`, `NamedTuple` or `Enum`; empty for a plain class."""
        self._fields_text, *parts = _METHOD.split(text)
        budget.spend(budget.RECORD * len(parts))
        self.methods = {
            method: Function(code, name, method, rest) for method, rest in zip(parts[::2], parts[1::2], strict=True)
        }

    @cached_property
    def fields(self) -> dict[str, tuple[str, str]]:
        """The code of each field's type and of its value. Either may be empty."""
        budget.spend(self._fields_text.count("\n"))
        return {name: (type, value) for name, type, value in _FIELD.findall(self._fields_text)}

    def listed(self, field: str) -> list[str]:
        """The names in a field such as `__parameters__`."""
        text = self._fields_text.partition(f"\n  {field} = [")[2].partition("\n")[0]
        budget.spend(len(text) // 8)
        return _QUOTED.findall(text)


class Code:
    def __init__(self, archive: Archive) -> None:
        self.parser = Parser(archive.source.name)
        self._archive = archive
        self._files: dict[str, dict[str, tuple[str, str]]] = {}
        self._found: dict[str, Class | Function | None] = {}
        self._signatures: dict[str, Signature] = {}

    def find(self, name: str) -> Class | Function | None:
        """Look up a class or function by its full name, such as `__torch__.torch.nn.functional.relu`."""
        if name not in self._found:
            file, _, own = name.rpartition(".")
            keyword, text = self._definitions(file).get(own, ("", ""))
            self._found[name] = (
                Class(self, name, text) if keyword == "class" else Function(self, file, own, text) if keyword else None
            )
        return self._found[name]

    def find_class(self, name: str) -> Class | None:
        return found if isinstance(found := self.find(name), Class) else None

    def signature(self, head: str) -> Signature:
        if head not in self._signatures:
            parameters, result = Line(head).signature()
            if len({parameter.name for parameter in parameters}) < len(parameters):
                raise NotFollowedError("a function has two parameters of one name")
            self._signatures[head] = parameters, result
        return self._signatures[head]

    def _definitions(self, file: str) -> dict[str, tuple[str, str]]:
        if file not in self._files:
            parts = _DEFINITION.split(self._text(f"code/{file.replace('.', '/')}.py"))
            budget.spend(len(parts))
            self._files[file] = dict(zip(parts[2::3], zip(parts[1::3], parts[3::3], strict=True), strict=True))
        return self._files[file]

    def _text(self, member: str) -> str:
        if member not in self._archive:
            return ""
        source = self._archive.open(member)
        limits.SCRIPT_BYTES.check(source.size, source.name)
        budget.spend(budget.ENTRY + source.size // budget.TEXT_BYTES, source.name)
        return source.read().decode("utf-8", "replace")
