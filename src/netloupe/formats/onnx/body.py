"""A graph together with the way in which its layer hands values to it."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats import Context
from netloupe.model import Graph, Value


class Body(Graph):
    """Its `inputs` are its parameters, and then the values that it takes from the graphs around it."""

    parameters: Sequence[Value] = ()
    argument_count = 0
    """How many inputs its layer lists in the file. The captured values follow them."""
    captures: Sequence[tuple[Value, Value]] = ()
    """Each outer value that it reads, and the value that stands for that one inside."""
    context: Context | None = None
    """For the main graph: the files that it was read from, so that it can be copied."""
