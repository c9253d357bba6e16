"""One module of a file. Its children, and the modules in its attributes, are read when they are asked for."""

from __future__ import annotations

import re
from typing import Any

from netloupe import budget
from netloupe.catalog import Catalog, Operator
from netloupe.formats.bigdl.attributes import entries, modules_in, named_entries, plain, plain_shape
from netloupe.wire.protobuf import Message

_BOOKKEEPING = frozenset({"module_tags", "module_numerics", "global_storage", "is_cell_module", "group_type"})
_LIBRARY = re.compile(r"com\.intel\.analytics\.(?:bigdl(?:\.dllib)?|zoo\.pipeline\.api)\.(.*)")
_NOT_SET = (-(2**31), 2**31 - 1)
_INT_PARAMS = "nInputPlane nOutputPlane kW kH dW dH padW padH adjW adjH nGroup"
_VOLUMETRIC_INT_PARAMS = "nInputPlane nOutputPlane kT kW kH dT dW dH padT padW padH adjT adjW adjH nGroup"
_NUMERICS = {
    "Float": "float32",
    "Double": "float64",
    "Short": "int16",
    "Int": "int32",
    "Long": "int64",
    "Boolean": "bool",
}


class Module:
    def __init__(self, message: Message) -> None:
        budget.spend(3 * budget.LAYER, message.source.name)  # wiring it takes longer than reading it
        self.message = message
        self.type = message.string(7)
        self.op = self.type.rpartition(".")[2] or "?"
        self.is_named = bool(message.string(1))
        self.name = message.string(1) or self.op + message.string(11)
        """The name that edges use."""
        self.values = dict(entries(message, 8))
        library = _LIBRARY.match(self.type)
        self.key = library[1].removeprefix("nn.") if library else self.type
        """The class name without the package that all versions of the library share: "ReLU", "ops.Sum"."""

    @property
    def is_leaf(self) -> bool:
        return 2 not in self.message

    def children(self) -> list[Module]:
        return [Module(child) for child in self.message.messages(2)]

    def inner(self, name: str) -> list[Module]:
        """The modules in an attribute."""
        return [Module(message) for message in modules_in(self.values[name])] if name in self.values else []

    def get(self, name: str) -> Any:
        return plain(self.values[name]) if name in self.values else None

    def names(self, attribute: str) -> list[str]:
        names = self.get(attribute)
        return [str(name) for name in names] if isinstance(names, list) else []

    def edge_indices(self, child: str) -> dict[str, int]:
        """For each producer, the element of its output that a graph's child takes; -1 for the whole output."""
        return {name: value.integer(3, -1) for name, value in named_entries(self.values.get(f"{child}_edges"))}

    def stated_shape(self, output: bool = False) -> list[Any] | None:
        """The input or output shape that a Keras-style module states, with -1 for the batch."""
        shape = self.message.message(14 if output else 13)
        return plain_shape(shape) if shape else None

    def operator(self, catalog: Catalog) -> Operator | None:
        """The module's catalogue entry. Analytics Zoo's Internal… leaves have moved, so their package is ignored."""
        return catalog.get(self.op if self.op.startswith("Internal") else self.key) or catalog.get(self.type)

    def attributes(self, operator: Operator | None) -> dict[str, Any]:
        """The settings that are set, in the catalogue's order, since the file's is arbitrary."""
        found = {name: plain(value) for name, value in self.values.items() if name not in _BOOKKEEPING}
        order = [name for name in (operator.attribute_by_name if operator else ()) if name in found]
        names = dict.fromkeys([*order, *sorted(found)])
        return _unpacked(
            {name: found[name] for name in names if found[name] is not None and found[name] not in _NOT_SET}
        )

    def other_rule(self, rule: str) -> str:
        """The rule to use if the module does not compute what its catalogue entry and settings say; otherwise ""."""
        if rule == "softmax" and self.key == "SoftMax" and ".dllib." not in self.type:
            return "channel_softmax"
        if rule == "recurrent" and any(inner.get("maskZero") for inner in self.inner("preTopology")[:1]):
            return "masked_recurrent"
        return ""

    def result_dtype(self) -> str | None:
        """The target type of a Cast, which is its class's second type parameter."""
        numerics = self.names("module_numerics")
        return _NUMERICS.get(numerics[1]) if len(numerics) == 2 else None


def _unpacked(attributes: dict[str, Any]) -> dict[str, Any]:
    """Unpack `intParams`, the one list in which a transposed convolution keeps its sizes, into named attributes."""
    packed = attributes.get("intParams")
    for names in map(str.split, (_INT_PARAMS, _VOLUMETRIC_INT_PARAMS)):
        if isinstance(packed, list) and len(packed) == len(names):
            rest = {name: value for name, value in attributes.items() if name != "intParams"}
            return dict(zip(names, packed, strict=True)) | rest
    return attributes
