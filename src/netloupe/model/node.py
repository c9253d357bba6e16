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
    """One layer of a graph. Reading `weights`, `parameters` or `macs` runs shape inference on first use."""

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
        """The layer's catalogue entry; `None` for an unknown type."""
        self.inputs = inputs
        self.outputs = outputs
        self.attributes: Mapping[str, Any] = attributes or {}
        """The attributes that the file states: numbers, strings, booleans, `None`, and lists and dicts of them."""
        self.stored_weights = weights
        """The weights that the file lists; `None` if it does not, and they must be inferred from the structure."""
        self.activation = activation
        """The kind of the activation that is fused into the layer, if any."""
        self.in_place = in_place
        self.auxiliary = False
        """True for a bookkeeping layer, such as shape arithmetic, which a picture may hide."""
        self.scope = scope
        """The names of the modules or name scopes that contain the layer, outermost first."""
        self.subgraphs = subgraphs
        self.alike_key: Hashable = None
        """An optional key by which a reader marks identical layers, so that inference and drawing need not compare
        them.

        Layers with the same key have the same operator, attributes and number of outputs. Their weights are separate
        objects with equal fields, and have no values.
        """
        self.graph: Graph | None = None
        self.index = 0
        """The layer's position in `graph.nodes`. Unlike a name, it is unique."""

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
        for _ in known:  # bounded, since `default_from` may form a cycle in a user's catalogue
            attribute = known.get(name)
            if attribute is None or not attribute.default_from:
                return attribute and attribute.default
            name = attribute.default_from
            if name in self.attributes:
                return self.attributes[name]
        return None

    def label(self, name: str) -> Any:
        """Like `get`, but returns an enum value's name instead of its number."""
        value = self.get(name)
        attribute = self.operator.attribute_by_name.get(name) if self.operator else None
        return (attribute and attribute.label(value)) or value

    @property
    def kind(self) -> str:
        """What the layer does, as one of the kinds that all formats share, such as "convolution"."""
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
        """The layer's weights without running inference; `None` if they are not stored and not yet inferred."""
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
        """The number of elements in the layer's weights, including shared ones; `None` if that is unknown."""
        sizes = [tensor.size for tensor in self.weights]
        if self.known_weights is None or None in sizes:
            return None
        return sum(filter(None, sizes))

    @property
    def macs(self) -> int | None:
        """The layer's multiply-accumulates at the current shapes, without bias; `None` if they are unknown."""
        layers = self.graph.analyse().layers if self.graph else ()
        macs = layers[self.index].macs if self.index < len(layers) else None
        return macs if isinstance(macs, int) else None
