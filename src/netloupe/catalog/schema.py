"""The form of a catalogue entry. docs/catalogues.md describes it for users."""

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
    """Where weights are inputs, as in ONNX: the role of a constant at this port."""
    axes: str = ""
    """And its axes, as in `Weight`."""


class Weight(_Entry, frozen=True):
    role: Role = "weight"
    axes: str = ""
    """One letter an axis: o output channel, i input channel, g group, d h w the kernel, . anything else."""
    optional: bool = False
    extra: object = None
    """As in `Operator`: how long its buffer is, for example."""


class Attribute(_Entry, frozen=True):
    id: int | None = None
    type: str = ""
    default: Any = None
    default_from: str = ""
    """Another attribute, whose value is this one's default."""
    enum: str | dict[str, str] = ""
    """Names by value, or the name of such a table in the catalogue's `enums`."""
    hidden: bool = False
    """Left off cards; panels still list it."""
    derived: bool = False
    """It only repeats what the weights or shapes say, or how they are stored, so the diff passes over it."""
    summary: str = ""
    extra: object = None
    """As in `Operator`."""

    def label(self, value: object) -> str | None:
        """The name of an enum value."""
        return self.enum.get(str(value)) if isinstance(self.enum, dict) else None


class ShownAttribute(Attribute, frozen=True):
    """One that another tool's list adds to a built-in operator. It only tells how to show a value of that name."""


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
    """The fork of the format's runtime that has it, if the runtime itself does not."""
    inputs_vary: bool = False
    """It has forms with other inputs than those listed, so none is reported as missing."""
    extra: object = None
    """What only its format needs. The format declares the type, and reads it with `Extra.of`."""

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
    """Attributes that several operators share. An operator takes a set in by an attribute named "*SET"."""
    common_attributes: tuple[Attribute, ...] = ()
