"""The TensorFlow catalogue, and the types of its entries' `extra` fields."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from netloupe.catalog import Catalog, Extra, ExtraTypes, Operator, Port, builtin_catalog

_FUSED_ACTIVATIONS = {
    "Relu": "relu",
    "Relu6": "relu6",
    "Elu": "elu",
    "LeakyRelu": "leaky_relu",
    "Prelu": "prelu",
    "Sigmoid": "sigmoid",
    "Tanh": "tanh",
    "GeluApproximate": "gelu",
    "GeluExact": "gelu",
}


class Result(Struct, frozen=True, forbid_unknown_fields=True):
    """One output port of an operator of which only the shapes are known. At most one field gives its shape."""

    dtype: str
    """An element type, or the attribute that names it."""
    shape: tuple[int | None, ...] | None = None
    like: int | None = None
    """The index of the input that has the same shape as this output."""
    sizes: int | None = None
    """The index of the input whose values are this output's sizes."""
    attribute: str = ""
    """The attribute that states the output's shape, or the shapes of a list of outputs."""
    broadcasts: bool = False
    """Whether the output has the shape to which all inputs broadcast."""


class OperatorExtra(Extra, frozen=True):
    lengths: dict[str, str] = {}
    """For each output port that is a list, the attribute that has its length, or a type for each of its values."""
    last_input: Port | None = None
    """The port that follows a list of inputs."""
    results: tuple[Result, ...] = ()


def load_catalog() -> Catalog:
    return builtin_catalog(__file__, ExtraTypes(OperatorExtra))


def output_counts(operator: Operator, attributes: Mapping[str, Any]) -> dict[str, int]:
    """How many values each output port has, in order. The file decides the counts, so they may be absurd."""
    counts = {port.name: 1 for port in operator.outputs}
    for port, name in OperatorExtra.of(operator).lengths.items():
        known = operator.attribute_by_name.get(name)
        value = attributes.get(name, known and known.default)
        counts[port] = len(value) if isinstance(value, list | tuple) else max(value, 0) if isinstance(value, int) else 0
    return counts


def fused_activation(attributes: Mapping[str, Any]) -> str | None:
    """The kind of the activation that ends a fused operator."""
    steps = attributes.get("fused_ops")
    return _FUSED_ACTIVATIONS.get(str(steps[-1])) if isinstance(steps, list | tuple) and steps else None
