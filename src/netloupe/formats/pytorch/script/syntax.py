"""The syntax tree of TorchScript. PyTorch prints a small subset of Python, in which every operator is a call."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct


class Literal(Struct, frozen=True):
    value: bool | int | float | str | None


class Name(Struct, frozen=True):
    """A variable with its attributes, such as `self.weight`, or a global, such as `torch.add`."""

    text: str
    root: str
    attributes: tuple[str, ...] = ()


class Attribute(Struct, frozen=True):
    owner: Expression
    name: str


class Subscript(Struct, frozen=True):
    """A subscript, which may also be a type such as `Dict[str, Tensor]`."""

    owner: Expression
    indices: tuple[Expression, ...]


class Invocation(Struct, frozen=True):
    target: Expression
    arguments: tuple[Expression, ...]
    keywords: tuple[tuple[str, Expression], ...]


class Display(Struct, frozen=True):
    """A tuple, list or dict literal, identified by its opening bracket. A dict's keys and values alternate."""

    bracket: str
    items: tuple[Expression, ...]


Expression = Literal | Name | Attribute | Subscript | Invocation | Display


class Assignment(Struct, frozen=True):
    """An assignment or, without targets, a call made for its side effects."""

    targets: tuple[Expression, ...]
    value: Expression
    unpacks: bool = False


class Return(Struct, frozen=True):
    value: Expression


class Unparsed(Struct, frozen=True):
    """A line that is not understood. That matters only if it is reached."""

    reason: str


class If(Struct):
    test: Expression
    then: list[Statement] = []
    otherwise: list[Statement] = []
    end: int = 0
    """The number of the statement's last line in the function's body."""


class For(Struct):
    """A loop over `range(count)`. PyTorch prints every `for` loop in that form."""

    counter: str
    count: Expression
    body: list[Statement] = []


class While(Struct):
    test: Expression
    body: list[Statement] = []


class With(Struct):
    manager: Expression
    name: str
    body: list[Statement] = []


class Closure(Struct):
    """A function without parameters inside another, for `fork`."""

    name: str
    body: list[Statement] = []


Statement = Assignment | Return | Unparsed | If | For | While | With | Closure


class Parameter(Struct, frozen=True):
    name: str
    type: Expression | None
    default: Expression | None


class Body(Struct, frozen=True):
    statements: list[Statement]
    starts: list[int]
    """The line of each statement."""
    last_use: dict[str, int]
    """For each word, the last line on which it appears."""


def type_name(type: Expression | None) -> str:
    """A type's outer name: `List` for `List[int]`. A parameter without a type is a tensor."""
    owner = type.owner if isinstance(type, Subscript) else type
    if isinstance(owner, Name):
        return owner.text
    return "Tensor" if type is None else "NoneType" if type == Literal(None) else ""


def type_arguments(type: Expression | None) -> Sequence[Expression]:
    return [each for each in type.indices if not isinstance(each, Display)] if isinstance(type, Subscript) else ()
