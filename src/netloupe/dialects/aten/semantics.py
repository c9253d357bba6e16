"""All lowerings of PyTorch's operators, by the rule names of the catalogue."""

from __future__ import annotations

from collections.abc import Container, Sequence

from netloupe.dialects.aten.lower import (
    activations,
    arithmetic,
    attention,
    control,
    images,
    indexing,
    joining,
    losses,
    movement,
    norms,
    numbers,
    products,
    quantized,
    rare,
    recurrent,
    reductions,
    scattering,
    signals,
    tensors,
    windows,
)
from netloupe.dialects.aten.lower.arguments import repair
from netloupe.model import Finding, Graph, Node
from netloupe.ops import Builder, Layer, Lowering, Slot
from netloupe.ops.compose import cast
from netloupe.rules import Semantics

_FAMILIES = (
    activations,
    arithmetic,
    attention,
    control,
    images,
    indexing,
    joining,
    losses,
    movement,
    norms,
    numbers,
    products,
    quantized,
    rare,
    recurrent,
    reductions,
    scattering,
    signals,
    tensors,
    windows,
)
LOWERINGS = {name: lowering for family in _FAMILIES for name, lowering in family.lowers.items()}
"""The lowerings that pnnx shares."""


def _keeping_type_in_place(lowering: Lowering) -> Lowering:
    """Wrap a lowering so that an in-place result is cast to the type of the tensor that it overwrites."""

    def lower(layer: Layer, graph: Builder) -> Slot | Sequence[Slot | None]:
        result = lowering(layer, graph)
        return cast(graph, result, layer.input().dtype) if layer.in_place and isinstance(result, Slot) else result

    return lower


def _refusals(graphs: Sequence[Graph], explained: Container[Node | None]) -> list[Finding]:
    from netloupe.dialects.aten.refusals import refusals

    return refusals(graphs, explained)


SEMANTICS = Semantics(
    lowerings={name: _keeping_type_in_place(lowering) for name, lowering in LOWERINGS.items()},
    repair=repair,
    refusals=_refusals,
    dtype=None,
    quantizes_implicitly=True,
    fuses_quantizers=True,
)
