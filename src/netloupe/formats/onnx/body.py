"""A graph together with the way in which its layer hands values to it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from netloupe.formats import Context
from netloupe.formats.onnx.definitions import GraphDefinition
from netloupe.model import Graph, Node, Value


class Header(NamedTuple):
    """What a file says of all its graphs."""

    ir_version: int | None
    opsets: Mapping[str, int]
    function_opsets: Mapping[str, Mapping[str, int]]
    """What each function imports, by its name."""


class Origin(NamedTuple):
    """A graph as the file spells it, which is what `check` judges."""

    definition: GraphDefinition
    nodes: Sequence[Node]
    """The layer of each node of the definition."""
    header: Header
    function_opsets: Mapping[str, int] | None
    """In a function, what that function imports."""
    bindings: Mapping[str, Any]
    """In a function, the attributes of its call."""


class Body(Graph):
    """Its `inputs` are its parameters, and then the values that it takes from the graphs around it."""

    origin: Origin
    parameters: Sequence[Value] = ()
    argument_count = 0
    """How many inputs its layer lists in the file. The captured values follow them."""
    captures: Sequence[tuple[Value, Value]] = ()
    """Each outer value that it reads, and the value that stands for that one inside."""
    context: Context | None = None
    """For the main graph: the files that it was read from, so that it can be copied."""
