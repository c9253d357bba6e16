"""The common form of binary and JSON programs: operations that name the variables that they read and write."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import Struct

from netloupe.catalog import Operator
from netloupe.model import Shape

# fmt: off
DTYPES = {
    0: "bool", 1: "int16", 2: "int32", 3: "int64", 4: "float16", 5: "float32", 6: "float64", 19: "uint64", 20: "uint8",
    21: "int8", 22: "bfloat16", 23: "complex64", 24: "complex128", 32: "float8_e4m3fn", 33: "float8_e5m2",
    36: "uint16", 37: "uint32", 38: "uint64",
}
"""The element types, by their numbers in binary programs and in weight files."""
# fmt: on

Ports = dict[str, list[str]]
"""The variables at each port, by the catalogue's name for it, or else by the file's."""


class Variable(NamedTuple):
    shape: Shape | None = None
    dtype: str | None = None


class Operation(Struct):
    type: str
    """The operator's name as the file spells it."""
    operator: Operator | None
    inputs: Ports
    outputs: Ports
    attributes: dict[str, Any]
    name: str = ""
    """The name of the layer and of its results, where the program does not name its variables."""
    scope: tuple[str, ...] = ()
    blocks: dict[str, Block] = {}
    overwrites: str = ""
    """For an in-place operation, the variable that also receives its first result."""

    @property
    def rule(self) -> str:
        return self.operator.rule if self.operator else ""

    def writes(self) -> Iterator[str]:
        """The variables that the operation writes, including the outer ones that its blocks write."""
        yield from (name for names in self.outputs.values() for name in names)
        yield from (name for block in self.blocks.values() for name in block.written)
        if self.overwrites:
            yield self.overwrites


class Block:
    def __init__(self, operations: list[Operation], arguments: list[str], results: list[str]) -> None:
        self.operations = operations
        self.arguments = arguments
        self.results = results
        self.written = dict.fromkeys(name for operation in operations for name in operation.writes())
        """The variables that this block or an inner one writes, in order."""


class Program(Struct):
    version: str
    block: Block
    """The main block, whose arguments and results are the model's inputs and outputs."""
    variables: dict[str, Variable]
    weights: dict[str, str]
    """For each variable that is stored, its name in the weight file."""
    names: dict[str, str] = {}
    """What to call the inputs and the variables that have no name of their own."""
    output_names: list[str] = []


def stated_shape(dims: list[int]) -> Shape:
    return tuple([size if size >= 0 else None for size in dims])
