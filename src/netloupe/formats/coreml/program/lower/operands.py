"""An operation's arguments by name. Sizes are an attribute where they are constant, and else an input."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from netloupe.dialects.tensorflow.operands import listed, port_index
from netloupe.formats.coreml.program.arguments import NOT_STATED
from netloupe.model import Details, Dim
from netloupe.model.dtypes import is_float
from netloupe.ops import Builder, Layer, ShapeError, Slot, UnknownShapeError
from netloupe.ops.attributes import AttributeType, refuse
from netloupe.ops.compose import cast, reshape

DTYPES = {
    "fp16": "float16",
    "fp32": "float32",
    "fp64": "float64",
    **{name: name for name in ("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32")},
}
"""The element types, by the names that attributes use for them."""


def repair(name: str, value: object, wanted: AttributeType) -> object:
    if value == NOT_STATED:
        raise UnknownShapeError(f"its {name} is computed, or lies in a weight file that can't be read")
    return refuse(name, value, wanted)


def optional(layer: Layer, name: str) -> Slot | None:
    return layer.optional_input(port_index(layer, name))


def operand(layer: Layer, name: str) -> Slot:
    slot = optional(layer, name)
    if slot is None:
        raise ShapeError(f"needs its input {name}", "port-count", details={"tensor": name})
    return slot


def weight(layer: Layer, graph: Builder, name: str, x: Slot) -> Slot:
    """A weight, cast to the type of `x`. Since iOS 17 the two may differ."""
    return cast(graph, operand(layer, name), x.dtype)


def optional_weight(layer: Layer, graph: Builder, name: str, x: Slot) -> Slot | None:
    return weight(layer, graph, name, x) if optional(layer, name) else None


def alike(graph: Builder, *slots: Slot) -> list[Slot]:
    """Restore the common type of operands. A compressed float16 weight reaches a lowering as float32."""
    if not any(slot.dtype == "float16" for slot in slots):
        return list(slots)
    return [cast(graph, slot, "float16") if is_float(slot.dtype) else slot for slot in slots]


def as_indices(graph: Builder, slot: Slot) -> Slot:
    """Widen indices to int32. Programs narrow them to 16 bits or fewer, which ONNX does not accept."""
    return slot if slot.dtype in ("int32", "int64") else cast(graph, slot, "int32")


def for_each_axis(layer: Layer, name: str, count: int) -> tuple[int, ...]:
    """An attribute as a list of `count` numbers. The catalogue's default is a single number for all axes."""
    values = layer.integers(name)
    if not layer.states(name) and values:
        return values * count
    _check_count(name, len(values), count)
    return values


def _check_count(name: str, found: int, count: int) -> None:
    if found != count:
        details: Details = {"attribute": name, "value": found, "expected": count, "unit": "values"}
        raise ShapeError(
            f"needs {count} number(s) as its {name}, but has {found}", "invalid-attribute", details=details
        )


class Sizes(NamedTuple):
    values: tuple[Dim, ...]
    """The sizes, with `None` for each that is known only at run time."""
    computed: Slot | None = None

    @property
    def is_known(self) -> bool:
        return None not in self.values

    def vector(self, graph: Builder) -> Slot:
        """The sizes as an int64 vector."""
        if self.computed is None or self.is_known:
            return graph.constant(self.values, "int64")
        return cast(graph, reshape(graph, self.computed, (len(self.values),)), "int64")


def sizes(layer: Layer, name: str, count: int | None = None) -> Sizes:
    slot = optional(layer, name)
    if slot is None and layer.raw(name) is None:
        raise ShapeError(f"needs its input {name}", "port-count", details={"tensor": name})
    values: Sequence[Dim] | None = listed(slot) if slot else layer.integers(name)
    if values is None:
        raise UnknownShapeError(f"the length of its {name} is not known")
    if count is not None:
        _check_count(name, len(values), count)
    return Sizes(tuple(values), slot)
