"""The ONNX catalogue, and the types of its entries' `extra` fields."""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta, Struct

from netloupe.catalog import Catalog, Extra, ExtraTypes, builtin_catalog

NEWEST = 2**31
"""The opset version that is assumed for a domain which the model does not import."""

_Target = Annotated[str, Meta(pattern=r"^(output|-?[0-9]{1,9})\Z")]
_Places = Annotated[tuple[int, ...], Meta(min_length=2, max_length=3)]


class EarlierInputs(Struct, frozen=True):
    opset: int
    """The first opset with today's inputs."""
    inputs: int
    """The number of inputs before that opset, all of them required."""


class EarlierDefault(Struct, frozen=True):
    opset: int
    """The first opset with today's default."""
    default: object
    """The default before that opset."""


class OperatorExtra(Extra, frozen=True):
    standard: bool = False
    """Whether the ONNX specification defines the operator."""
    before: EarlierInputs | None = None
    """Its inputs in older opsets."""
    activations: dict[str, str] = {}
    """The kind that each value of its attribute `activation` stands for."""
    scales: dict[_Target, _Places] = {}
    """By an input's index, or "output": the indices of its scale and zero point, then its axis if that is not 1."""
    opset: int = NEWEST
    """The version of the operator's domain in the model being read. The reader sets it."""


class AttributeExtra(Extra, frozen=True):
    before: EarlierDefault | None = None
    """Its default in older opsets."""


def load_catalog() -> Catalog:
    return builtin_catalog(__file__, ExtraTypes(OperatorExtra, attribute=AttributeExtra))
