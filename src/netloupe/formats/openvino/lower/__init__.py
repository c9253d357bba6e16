"""What OpenVINO's operators compute, under the rule names that the catalogue uses."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from netloupe.formats.openvino.lower import (
    anchors,
    control,
    detection,
    images,
    indexing,
    movement,
    norms,
    pointwise,
    pooling,
    products,
    quantization,
    recurrent,
    reductions,
    reshaping,
    signals,
    structure,
)
from netloupe.model import Finding, Graph, Node
from netloupe.rules import Semantics

_FAMILIES = (
    *(anchors, control, detection, images, indexing, movement, norms, pointwise, pooling, products, quantization),
    *(recurrent, reductions, reshaping, signals, structure),
)


def _refusals(graphs: Sequence[Graph], faulty: set[Node | None]) -> Iterable[Finding]:
    from netloupe.formats.openvino.checks import refusals

    return refusals(graphs, faulty)


SEMANTICS = Semantics(
    lowerings={name: lowering for family in _FAMILIES for name, lowering in family.lowers.items()},
    ignored_attributes=frozenset({"PrimitivesPriority", "alt_width", "originalLayersNames"}),
    dtype=None,
    requires_inputs=True,
    refusals=_refusals,
)
