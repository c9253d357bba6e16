"""Following a flat graph's Switch layers, where their conditions are known.

A Switch sends its data to one output. The layers that read the other output do not run, up to the Merge that joins both
branches.
"""

from __future__ import annotations

from msgspec.structs import replace

from netloupe.model import Fact, Node, Value
from netloupe.ops import Lowered


class Switches:
    """Tracks which branches are taken, during one inference pass over one graph."""

    def __init__(self, dead: set[Value]) -> None:
        self._dead = dead
        self._taken: set[Value] = set()
        """The values on a branch that a Switch is known to take."""

    def arriving(self, node: Node, inputs: tuple[Fact | None, ...]) -> tuple[Fact | None, ...]:
        """The input facts of a node, with `None` for each input of a Merge that can't receive a value.

        A branch that gives a constant reads no Switch, so it is known to be skipped only if the other one is taken.
        """
        if not self._dead or node.kind != "merge" or self._dead.issuperset(node.inputs):
            return inputs
        live = self._taken.intersection(node.inputs) or set(node.inputs) - self._dead
        return tuple(fact if value in live else None for value, fact in zip(node.inputs, inputs, strict=True))

    def after(self, node: Node, inputs: tuple[Fact | None, ...], lowered: Lowered) -> Lowered:
        """Mark a layer's outputs as dead or taken. A layer that does not run keeps its shapes, but no
        MACs or problem.
        """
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
