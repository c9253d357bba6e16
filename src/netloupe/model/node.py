"""A layer."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from netloupe.catalog import Category, Operator
    from netloupe.model.graph import Graph
    from netloupe.model.tensor import Tensor
    from netloupe.model.value import Value

_NO_SUBGRAPHS: Mapping[str, Graph] = MappingProxyType({})


class Node:
    """`weights`, `parameters` and `macs` work out the graph's shapes on first use."""

    __slots__ = (
        "activation",
        "alike_key",
        "attributes",
        "auxiliary",
        "graph",
        "in_place",
        "index",
        "inputs",
        "name",
        "op",
        "operator",
        "outputs",
        "scope",
        "stored_weights",
        "subgraphs",
    )

    def __init__(
        self,
        name: str,
        op: str,
        operator: Operator | None,
        inputs: Sequence[Value] = (),
        outputs: Sequence[Value] = (),
        attributes: Mapping[str, Any] | None = None,
        weights: Sequence[Tensor] | None = (),
        *,
        activation: str | None = None,
        in_place: bool = False,
        scope: tuple[str, ...] = (),
        subgraphs: Mapping[str, Graph] = _NO_SUBGRAPHS,
    ) -> None:
        self.name = name
        self.op = op
        self.operator = operator
        """Its catalogue entry; `None` for an unknown type."""
        self.inputs = inputs
        self.outputs = outputs
        self.attributes: Mapping[str, Any] = attributes or {}
        """Those that the file states: numbers, strings, booleans, `None`, and lists and dicts of them."""
        self.stored_weights = weights
        """`None` where the file does not list them, so that they follow from the structure."""
        self.activation = activation
        """The kind of an activation that is fused into it."""
        self.in_place = in_place
        self.auxiliary = False
        """True for bookkeeping, such as shape arithmetic, that a picture may leave out of the way."""
        self.scope = scope
        """The containers that the file puts it in, outermost first."""
        self.subgraphs = subgraphs
        self.alike_key: Hashable = None
        """From a reader that knows which layers are alike, to spare inference and pictures the comparing.

        Layers with one key have the same operator, settings and number of outputs. Their weights are equal in all but
        identity, and have no values.
        """
        self.graph: Graph | None = None
        self.index = 0
        """Its place in `graph.nodes`. Unlike a name, it is unique."""

    def __repr__(self) -> str:
        return f"Node({self.name!r}, {self.op!r})"

    def get(self, name: str, fallback: Any = None) -> Any:
        """An attribute's value: the file's, else the catalogue's default, else `fallback`."""
        value = self.attributes.get(name)
        if value is None:
            value = self.default(name)
        return fallback if value is None else value

    def default(self, name: str) -> Any:
        """The value that an attribute would have if the file did not state it."""
        known = self.operator.attribute_by_name if self.operator else {}
        for _ in known:  # bounded, since a user's catalogue may copy in a circle
            attribute = known.get(name)
            if attribute is None or not attribute.default_from:
                return attribute and attribute.default
            name = attribute.default_from
            if name in self.attributes:
                return self.attributes[name]
        return None

    def label(self, name: str) -> Any:
        """Like `get`, but an enum value comes by its name."""
        value = self.get(name)
        attribute = self.operator.attribute_by_name.get(name) if self.operator else None
        return (attribute and attribute.label(value)) or value

    @property
    def kind(self) -> str:
        """What it does, in the terms that all formats share."""
        if self.operator is None:
            return "custom"
        if choice := self.operator.kind_from:
            return choice.kinds.get(str(self.label(choice.attribute)), self.operator.kind)
        return self.operator.kind

    @property
    def category(self) -> Category:
        return self.operator.category if self.operator else "Custom"

    @property
    def known_weights(self) -> Sequence[Tensor] | None:
        """Its weights as far as they have been worked out, without waiting for more; `None` if they are not."""
        if self.stored_weights is not None or self.graph is None:
            return self.stored_weights
        return self.graph.table.weights.get(self)

    @property
    def weights(self) -> Sequence[Tensor]:
        if self.stored_weights is None and self.graph is not None:
            self.graph.analyse()
        return self.known_weights or ()

    @property
    def parameters(self) -> int | None:
        """The elements of its weights, shared or not; `None` if that can't be worked out."""
        sizes = [tensor.size for tensor in self.weights]
        if self.known_weights is None or None in sizes:
            return None
        return sum(filter(None, sizes))

    @property
    def macs(self) -> int | None:
        """Multiply-accumulates for the shapes shown, without bias; `None` if they can't be worked out."""
        layers = self.graph.analyse().layers if self.graph else ()
        macs = layers[self.index].macs if self.index < len(layers) else None
        return macs if isinstance(macs, int) else None
