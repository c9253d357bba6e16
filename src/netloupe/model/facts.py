"""The results of shape inference for a graph. `Value.shape`, `Node.macs` and similar properties read them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Generic, NamedTuple, Protocol, TypeVar

from msgspec import Struct

from netloupe.model.dtypes import bit_width
from netloupe.model.shape import Dim, Shape, element_count

if TYPE_CHECKING:
    from netloupe.model.finding import Finding
    from netloupe.model.node import Node
    from netloupe.model.tensor import Tensor
    from netloupe.model.value import Value

MAX_CONTENTS = 256
"""Most elements of a value whose contents inference tracks. Shapes and paddings are far smaller."""

Element = float | Dim


class Fact(Struct, frozen=True, cache_hash=True):
    """What is known about one value: its shape, element type, axes and, if it is small, its elements."""

    shape: Shape | None = None
    dtype: str | None = None
    axes: str = ""
    """One letter per axis, such as "nchw"; empty if not known."""
    contents: tuple[Element, ...] | None = None
    """The elements of a small value, in row-major order: numbers, symbolic sizes, and `None` where unknown."""
    items: tuple[Fact, ...] | None = None
    """For a sequence of tensors, the fact of each tensor."""

    @property
    def nbytes(self) -> int | None:
        size, bits = element_count(self.shape), bit_width(self.dtype)
        return None if size is None or bits is None else -(-size * bits // 8)


class Unknown(NamedTuple):
    """Why a shape, or a part of it, is not known."""

    reason: str
    where: str
    """The name of the layer or input at which the shape first became unknown."""

    def __str__(self) -> str:
        """The place and the reason, truncated because every downstream value repeats them."""
        return f"{self.where:.200}: {self.reason:.500}"


class Costed(Protocol):
    @property
    def macs(self) -> Dim: ...


L = TypeVar("L", bound=Costed)


class Table(Generic[L]):
    """The result of inferring one graph from one set of input facts."""

    def __init__(self) -> None:
        self.facts: dict[Value, Fact] = {}
        self.unknown: dict[Value, Unknown] = {}
        """The reason for each value whose shape is not fully known."""
        self.resized: set[Value] = set()
        """The values whose stored shape is stale, because an input's size differs from the one in the file."""
        self.dead: set[Value] = set()
        """The values on a branch of a Switch that is never taken."""
        self.layers: list[L] = []
        """The lowered form of each node, in the order of `Graph.nodes`."""
        self.weights: dict[Node, Sequence[Tensor]] = {}
        """The weights that the structure implies, for nodes whose weights the file does not list."""
        self.findings: list[Finding] = []
        self.fuses_quantizers = False
        """A copy of the format's `Conventions.fuses_quantizers`."""

    def copied(self, nodes: Mapping[Node, Node], values: Mapping[Value, Value]) -> Table[L]:
        """This table for a copy of part of the graph. Both arguments map originals to copies; `nodes` is in order."""
        table = Table[L]()
        table.facts = {values[value]: value.fact for value in values}
        table.unknown = {values[value]: self.unknown[value] for value in values if value in self.unknown}
        table.resized = {values[value] for value in values if value in self.resized}
        table.dead = {values[value] for value in values if value in self.dead}
        table.layers = [self.layers[node.index] for node in nodes]
        table.weights = {nodes[node]: self.weights[node] for node in nodes if node in self.weights}
        table.fuses_quantizers = self.fuses_quantizers
        return table


class Conventions(Struct, frozen=True, kw_only=True):
    """Properties that hold for all layers of a format. `netloupe.rules.Semantics` adds what each layer computes."""

    dtype: str | None = "float32"
    """The element type of values whose type is neither stored nor inferred."""
    has_batch: bool = True
    """Whether the first axis of an input is the batch."""
    has_channels_last: bool = False
    """Whether images usually have their channels on the last axis."""
    trusts_stored_shapes: bool = False
    """Whether the runtime uses stored shapes, so that they take precedence over inferred ones."""
    quantizes_implicitly: bool = False
    """Whether a layer computes on the real numbers that its quantised values stand for, and rounds its results.

    Its lowering then sees such values as float32. Otherwise quantising is an operation like any other.
    """
    fuses_quantizers: bool = False
    """Whether an integer runtime runs a Dequantize, a layer and a Quantize as one layer, without the real numbers."""
    converts_weights_unsigned: bool = False
    """Whether conversion writes the int8 weights of quantised products as uint8, with the same real numbers.

    On x86 processors without VNNI, ONNX Runtime clips its sums for int8 weights that use all 8 bits.
    """
    follows_switches: bool = False
    """Whether a `switch` layer sends its data input to output 0 if its condition is false, and to output 1 if true."""
    requires_inputs: bool = False
    """Whether the runtime refuses a layer that lacks an input which its catalogue entry does not mark as optional."""
    spells_out_names: bool = False
    """Whether the file repeats a value's name at each use, so that the file's size bounds the names' total length."""
    is_slow: bool = False
    """Whether inference needs a heavy import, so that a viewer should draw first."""
