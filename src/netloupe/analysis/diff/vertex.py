"""What a diff matches: a layer that computes, with its links to others."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from netloupe import ops
from netloupe.analysis.diff.activations import activation_name, usual_form
from netloupe.analysis.operations import Operations
from netloupe.errors import ModelError
from netloupe.model import Node, Tensor, Value

_ONLY_CARRY = (
    ops.Identity,
    ops.Reshape,
    ops.Flatten,
    ops.Squeeze,
    ops.Unsqueeze,
    ops.Cast,
    ops.Quantize,
    ops.Dequantize,
)
_HAVE_OWN_LAYOUT = (ops.Conv, ops.ConvTranspose, ops.Pool, ops.Dense, ops.Recurrent, ops.Attention)
"""Beside one of these, a transpose only brings the format's layout into that of the operation."""


class Link(NamedTuple):
    source: Vertex
    port: int
    value: Value
    """What the reader gets, after any plumbing."""


class Vertex:
    """A layer that computes, or a graph input."""

    __slots__ = (
        "activation",
        "family",
        "gain",
        "index",
        "kind",
        "links",
        "name",
        "node",
        "nodes",
        "operations",
        "outputs",
        "partner",
        "readers",
        "weights",
        "work",
    )

    def __init__(self, index: int, name: str, node: Node | None, outputs: Sequence[Value]) -> None:
        self.index = index
        self.name = name
        self.node = node
        """`None` for a graph input."""
        self.nodes = [node] if node else []
        """More than one where they spell out an activation; `node` is then the last."""
        self.kind = node.kind if node else "input"
        self.outputs = outputs
        self.family = "input"
        """Layers of one family may be each other's counterparts."""
        self.operations = Operations()
        self.activation: ops.Activation | ops.Clip | None = None
        """The activation that it is, or that is fused into it, in its usual form."""
        self.work: Sequence[ops.Step] = ()
        """Its steps, without a fused activation and those that only reshape or convert."""
        self.weights: list[Tensor] = []
        """Its own, and the constants that it reads."""
        self.gain = 1.0
        """A factor on its input that belongs with its weights."""
        self.links: list[Link] = []
        self.readers: list[Vertex] = []
        self.partner: Vertex | None = None

    def read(self, operations: Operations) -> None:
        """Take the operations as its own."""
        work = [step for step in operations.steps if not isinstance(step.op, _ONLY_CARRY)]
        if any(isinstance(step.op, _HAVE_OWN_LAYOUT) for step in work):
            work = [step for step in work if not isinstance(step.op, ops.Transpose)]
        self.operations, self.work = operations, work
        found = {i: usual_form(s.op) for i, s in enumerate(work) if isinstance(s.op, ops.Activation | ops.Clip)}
        if len(work) == 1:
            self.activation = found.get(0)
        elif found and self.node and self.node.activation:
            # A layer that works on integers also clips them, before and after its activation.
            named = [index for index, op in found.items() if activation_name(op) == self.node.activation]
            if named or len(found) == 1:
                self.activation = found[index := (named or list(found))[0]]
                del work[index]

    @property
    def is_fusable(self) -> bool:
        """Whether a converter may merge it into a neighbour."""
        return len(self.links) == 1 and self.family in ("activation", "affine", "pad", "reshape")

    @property
    def completes_a_norm(self) -> bool:
        """Whether it is the learned half of a batch norm that other formats write as one layer."""
        if self.family != "affine" or len(self.links) != 1 or self.kind == "batch_norm":
            return False
        source = self.links[0].source
        return len(source.readers) == 1 and source.kind == "batch_norm"

    @property
    def is_reversed(self) -> bool:
        """Whether its one link is the second operand, as in 1 - x."""
        for step in self.operations.steps:
            if isinstance(step.op, ops.Binary | ops.MatMul | ops.Dense):
                return not self.operations.is_data(step.inputs[0])
        return bool(self.node and self.links and self.node.inputs[0] is not self.links[0].value)

    def may_match(self, other: Vertex) -> bool:
        """Converters also turn a convolution that has one position into a dense layer, and back."""
        if {self.family, other.family} != {"convolution", "dense"}:
            return self.family == other.family
        ours, theirs = ([t.size for t in vertex.weights if t.role == "weight"] for vertex in (self, other))
        return bool(ours) and ours == theirs

    def scalar(self) -> float | None:
        """The one number that it combines its input with, whether that is an attribute or a constant."""
        if len(self.weights) != 1:
            return None if self.weights else self.operations.scalar
        try:
            return float(self.weights[0].read(0, 1, real=True).real[0]) if self.weights[0].size == 1 else None
        except (ModelError, TypeError, ValueError):
            return None


def is_vector(tensor: Tensor) -> bool:
    return tensor.shape is not None and sum(dim != 1 for dim in tensor.shape) <= 1
