"""An ONNX graph, with the outer values that it captures and the definition that it was built from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from netloupe.formats import Context
from netloupe.formats.onnx.definitions import GraphDefinition
from netloupe.model import Graph, Node, Value


class Header(NamedTuple):
    """The model-wide settings that apply to every graph of a file."""

    ir_version: int | None
    opsets: Mapping[str, int]
    function_opsets: Mapping[str, Mapping[str, int]]
    """The opsets that each function imports, by function name."""


class Origin(NamedTuple):
    """A graph as the file defines it. `check` examines this, because the reader changes the graph."""

    definition: GraphDefinition
    nodes: Sequence[Node]
    """The layer of each node of the definition."""
    header: Header
    function_opsets: Mapping[str, int] | None
    """The opsets that the enclosing function imports; `None` outside a function."""
    bindings: Mapping[str, Any]
    """Inside a function, the attributes of the call."""


class Body(Graph):
    """An ONNX graph. Its `inputs` are its parameters, followed by the values captured from enclosing graphs."""

    origin: Origin
    parameters: Sequence[Value] = ()
    argument_count = 0
    """How many inputs the parent layer lists in the file. The captured values follow them."""
    captures: Sequence[tuple[Value, Value]] = ()
    """Pairs of an outer value that the graph reads and the value that represents it inside."""
    context: Context | None = None
    """For the main graph: the files that it was read from, so that it can be copied."""
