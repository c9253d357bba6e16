"""A graph's layers as rows of plain values, for the terminal, CSV, JSON and pandas."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from netloupe.analysis.cost import layer_cost
from netloupe.analysis.receptive_field import ReceptiveField, receptive_fields
from netloupe.model import Model, Shape

if TYPE_CHECKING:
    import pandas as pd

FIGURES = ("parameters", "weight_bytes", "macs", "output_bytes")


class LayerRow(NamedTuple):
    """`None` is unknown."""

    position: int
    name: str
    op: str
    kind: str
    shapes: list[Shape | None]
    dtypes: list[str | None]
    parameters: int | None
    weight_bytes: int | None
    macs: int | None
    output_bytes: int | None
    receptive_field: ReceptiveField
    unknown: str | None
    """Why a shape is unknown, and where that began."""


def layer_rows(model: Model) -> list[LayerRow]:
    """One row for each layer of the main graph, in order."""
    rows = []
    for node, field in zip(model.graph.nodes, receptive_fields(model), strict=True):
        outputs = [value for value in node.outputs if not value.absent]
        shapes, dtypes = [value.shape for value in outputs], [value.dtype for value in outputs]
        unknown = next((str(value.unknown) for value in outputs if value.unknown), None)
        rows.append(
            LayerRow(node.index, node.name, node.op, node.kind, shapes, dtypes, *layer_cost(node), field, unknown)
        )
    return rows


def to_pandas(model: Model) -> pd.DataFrame:
    """The layer table as a DataFrame, with the columns of `netloupe layers --json`. Unknown figures are NA."""
    import pandas as pd

    frame = pd.DataFrame(layer_rows(model), columns=list(LayerRow._fields), dtype=object)
    return frame.astype(dict.fromkeys(("position", *FIGURES), "Int64")).set_index("position")
