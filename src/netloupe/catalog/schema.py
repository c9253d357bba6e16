"""The schema of a catalogue file. docs/catalogues.md describes it for users."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Literal

from msgspec import Struct

Category = Literal[
    "Layer",
    "Activation",
    "Pool",
    "Normalization",
    "Attention",
    "Math",
    "Reduce",
    "Shape",
    "Tensor",
    "Transform",
    "Quantization",
    "Dropout",
    "Detection",
    "Loss",
    "Control",
    "Data",
    "Constant",
    "Custom",
]

Role = Literal[
    "weight",  # a kernel, a matrix or an embedding table
    "bias",  # added last; also a normalisation's shift
    "scale",  # a learned factor by channel, such as a normalisation's gamma
    "slope",
    "mean",
    "variance",
    "factor",  # what a stored mean and variance must be divided by
    "quantization",  # scales and zero points
    "constant",
    "shape",  # sizes, axes and indices
]


class _Entry(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    name: str


class Port(_Entry, frozen=True):
    optional: bool = False
    variadic: bool = False
    role: Role | None = None
    """The role of a constant at this port, in formats such as ONNX where weights are inputs."""
    axes: str = ""
    """The axes of such a constant, written as in `Weight`."""


class Weight(_Entry, frozen=True):
    role: Role = "weight"
    axes: str = ""
    """One letter for each axis: o output channel, i input channel, g group, d h w the kernel, . anything else."""
    optional: bool = False
    extra: object = None
    """Format-specific data, such as the length of the weight's buffer. See `Operator.extra`."""


class Attribute(_Entry, frozen=True):
    id: int | None = None
    type: str = ""
    default: Any = None
    default_from: str = ""
    """Another attribute, whose value is this one's default."""
    enum: str | dict[str, str] = ""
    """Names by value, or the name of such a table in the catalogue's `enums`."""
    hidden: bool = False
    """Whether the attribute is left off cards. Panels still list it."""
    derived: bool = False
    """Whether the attribute only repeats the weights' shapes or storage, so that the diff ignores it."""
    summary: str = ""
    """What the attribute does. Built-in attributes leave this to their format's glossary: see `glossary.py`."""
    extra: object = None
    """Format-specific data. See `Operator.extra`."""

    def label(self, value: object) -> str | None:
        """The name of an enum value."""
        return self.enum.get(str(value)) if isinstance(self.enum, dict) else None


class ShownAttribute(Attribute, frozen=True):
    """An attribute that another tool's list adds to a built-in operator. It affects only how values are displayed."""


class KindChoice(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """An attribute whose value, or its enum name, narrows the operator's kind."""

    attribute: str
    kinds: dict[str, str]


class Operator(_Entry, frozen=True, dict=True):
    kind: str = "custom"
    """What it does in terms that all formats share: see `netloupe.catalog.kinds`."""
    category: Category = "Custom"
    summary: str = ""
    id: int | None = None
    aliases: tuple[str, ...] = ()
    inputs: tuple[Port, ...] = ()
    outputs: tuple[Port, ...] = ()
    weights: tuple[Weight, ...] = ()
    attributes: tuple[Attribute, ...] = ()
    rule: str = ""
    """The name of its shape rule, in its format's table or the shared one."""
    kind_from: KindChoice | None = None
    fork: str = ""
    """The fork of the format's runtime that implements the operator, if the official runtime does not."""
    inputs_vary: bool = False
    """Whether the operator has variants with other inputs than those listed, so that none is reported as missing."""
    extra: object = None
    """Format-specific data. The format declares its type, and reads it with `Extra.of`."""

    @cached_property
    def attribute_by_name(self) -> dict[str, Attribute]:
        return {attribute.name: attribute for attribute in self.attributes}

    @cached_property
    def attribute_by_id(self) -> dict[int, Attribute]:
        return {attribute.id: attribute for attribute in self.attributes if attribute.id is not None}

    def input_port(self, index: int) -> Port | None:
        return _port(self.inputs, index)

    def output_port(self, index: int) -> Port | None:
        return _port(self.outputs, index)


def _port(ports: tuple[Port, ...], index: int) -> Port | None:
    if index < len(ports):
        return ports[index]
    return ports[-1] if ports and ports[-1].variadic else None


class CatalogFile(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    version: Literal[1]
    operators: tuple[Operator, ...]
    format: str = ""
    """Empty for a catalogue that applies to any format."""
    ignore_case: bool = False
    enums: dict[str, dict[str, str]] = {}
    attribute_sets: dict[str, tuple[Attribute, ...]] = {}
    """Attributes that several operators share. An operator includes a set through an attribute named "*SET"."""
    common_attributes: tuple[Attribute, ...] = ()
