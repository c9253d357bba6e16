"""Following a flat graph's Switch layers, where their conditions are known.

A Switch gives its data to one output. What reads the other does not run, up to the Merge that joins both sides.
"""

from __future__ import annotations

from msgspec.structs import replace

from netloupe.model import Fact, Node, Value
from netloupe.ops import Lowered


class Switches:
    """For one pass over one graph."""

    def __init__(self, dead: set[Value]) -> None:
        self._dead = dead
        self._taken: set[Value] = set()
        """The values that come from the side to which a Switch surely sends its data."""

    def arriving(self, node: Node, inputs: tuple[Fact | None, ...]) -> tuple[Fact | None, ...]:
        """A Merge sees only the inputs that may get a value.

        A side that gives a constant reads no Switch, so it is known to be skipped only by the other being taken.
        """
        if not self._dead or node.kind != "merge" or self._dead.issuperset(node.inputs):
            return inputs
        live = self._taken.intersection(node.inputs) or set(node.inputs) - self._dead
        return tuple(fact if value in live else None for value, fact in zip(node.inputs, inputs, strict=True))

    def after(self, node: Node, inputs: tuple[Fact | None, ...], lowered: Lowered) -> Lowered:
        """Marks the layer's outputs. One that does not run keeps its shapes, but has no cost and no fault."""
        dead, kind = self._dead, node.kind
        if (
            dead
            and node.inputs
            and (dead.issuperset(node.inputs) if kind == "merge" else not dead.isdisjoint(node.inputs))
        ):
            dead.update(node.outputs)
            return replace(lowered, macs=0, problem=None)
        if kind == "switch":
            condition = inputs[1].contents if len(inputs) == len(node.outputs) == 2 and inputs[1] else None
            if condition in ((False,), (True,)):
                self._taken.add(node.outputs[condition == (True,)])
                dead.add(node.outputs[condition != (True,)])
        elif self._taken and kind != "merge" and not self._taken.isdisjoint(node.inputs):
            self._taken.update(node.outputs)
        return lowered
