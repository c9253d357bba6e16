"""The TensorFlow Lite catalogue, and the types of its entries' `extra` fields."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Struct, field

from netloupe.catalog import Catalog, Extra, ExtraTypes, builtin_catalog

if TYPE_CHECKING:
    from netloupe.wire.flatbuffers import Table

CUSTOM = 32
"""The builtin code of all custom operators."""


class Kernel(Struct, frozen=True, forbid_unknown_fields=True):
    """One combination of element types for which LiteRT has code, and that code's other requirements."""

    ports: str
    """The type at each input and, after `->`, at each output. The last type on a side applies to any further ports.

    `int32|int64` is either type, `T*4` is four ports, and `any` is a group of `checks.signatures.GROUPS`. A port that
    starts with `~` is not checked by LiteRT, which then misreads it. One with `=` is an output whose type LiteRT sets.
    """
    generic: str = field(default="", name="T")
    """The types that `T` may stand for, the same at all its ports."""
    demands: str = ""
    """Names in `checks.demands.DEMANDS`, with spaces between them."""
    output: tuple[int, int] | None = None
    """For an output with a fixed range: the reciprocal of its scale, and its zero point."""
    when: dict[str, int] = {}
    """The option values that select this kernel. A kernel without any applies if no other does."""
    xnnpack: bool = False
    """True if only XNNPACK has this kernel."""


class OperatorExtra(Extra, frozen=True):
    options: int | None = None
    """The number of its options' table in the schema's union `BuiltinOptions`."""
    options2: int | None = None
    """The number of its options' table in `BuiltinOptions2`, which newer operators use."""
    subgraphs: dict[str, str] = {}
    """For each subgraph's name, the option that holds its index or a list of indices."""
    versions: tuple[int, int] | None = None
    """The first and last version that LiteRT runs. `None` for a builtin operator that it does not run at all."""
    kernels: tuple[Kernel, ...] = ()
    """The supported combinations of element types; empty if the operator accepts any."""
    xnnpack_demands: str = ""
    """Names in `checks.xnnpack.DEMANDS`: what XNNPACK fails on, instead of leaving the layer to the builtin kernel."""


def load_catalog() -> Catalog:
    return builtin_catalog(__file__, ExtraTypes(OperatorExtra))


def builtin_code(opcode: Table) -> int:
    """The `id` of an operator code's entry."""
    code: int = max(opcode.scalar(0, "b"), opcode.scalar(3, "i"))  # the older field ends at 127
    return code
