"""What inference has worked out about a graph. `Value.shape`, `Node.macs` and their like are views of it."""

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
"""Most elements of a value whose contents are followed. Shapes and paddings are far smaller."""

Element = float | Dim


class Fact(Struct, frozen=True, cache_hash=True):
    """What is known of one value."""

    shape: Shape | None = None
    dtype: str | None = None
    axes: str = ""
    """One letter an axis, such as "nchw"; empty if not known."""
    contents: tuple[Element, ...] | None = None
    """The elements of a small value, in row-major order: numbers, symbolic sizes, and `None` where unknown."""
    items: tuple[Fact, ...] | None = None
    """For a sequence of tensors, what is known of each."""

    @property
    def nbytes(self) -> int | None:
        size, bits = element_count(self.shape), bit_width(self.dtype)
        return None if size is None or bits is None else -(-size * bits // 8)


class Unknown(NamedTuple):
    """Why a shape, or a part of it, is not known."""

    reason: str
    where: str
    """The layer or input at which that began."""

    def __str__(self) -> str:
        """Cut short, since every value after it repeats this."""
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
        """For each value whose shape is not wholly known."""
        self.resized: set[Value] = set()
        """The values whose stored shape is stale, since an input has another size than the file was made for."""
        self.dead: set[Value] = set()
        """The values on a side of a Switch that is never taken."""
        self.layers: list[L] = []
        """What each node was lowered to, by its index."""
        self.weights: dict[Node, Sequence[Tensor]] = {}
        """The weights that the structure implies, for nodes whose weights the file does not list."""
        self.findings: list[Finding] = []
        self.fuses_quantizers = False
        """The format's convention of that name."""

    def copied(self, nodes: Mapping[Node, Node], values: Mapping[Value, Value]) -> Table[L]:
        """The same facts and costs, for copies of some nodes, in order, and of values. Both map original to copy."""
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
    """What holds for all layers of a format. `netloupe.rules.Semantics` adds what each layer means."""

    dtype: str | None = "float32"
    """Of values whose type nothing states."""
    has_batch: bool = True
    """Whether the first axis of an input is the batch."""
    has_channels_last: bool = False
    """Whether images usually have their channels on the last axis."""
    trusts_stored_shapes: bool = False
    """Whether the runtime goes by stored shapes, so that they win where inference disagrees."""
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
    """Whether a layer of the kind `switch` takes data and a condition, and feeds output 0 if false and 1 if true."""
    requires_inputs: bool = False
    """Whether the runtime refuses a layer without each input that its catalogue entry does not call optional."""
    spells_out_names: bool = False
    """Whether the file has a value's name at each of its uses, so that the file's size bounds their text."""
    is_slow: bool = False
    """Whether inference needs a heavy import, so that a viewer should draw first."""
