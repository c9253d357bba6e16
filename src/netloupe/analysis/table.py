"""A graph's layers as rows of plain values, for the terminal, CSV, JSON and pandas."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from netloupe.analysis.cost import layer_cost
from netloupe.analysis.receptive_field import ReceptiveField, receptive_fields
from netloupe.model import Model, Shape

if TYPE_CHECKING:
    import pandas as pd

    from netloupe.analysis.formulas import Formula

FIGURES = ("parameters", "weight_bytes", "macs", "output_bytes")


class LayerRow(NamedTuple):
    """One layer's row. `None` means unknown."""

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
    macs_formula: str | None = None
    """Like `output_bytes_formula`, an expression in the free sizes; `None` if the figure is a number or unknown."""
    output_bytes_formula: str | None = None


def layer_rows(model: Model, *, with_formulas: bool = True) -> list[LayerRow]:
    """One row for each layer of the main graph, in order. Formulas cost another inference if the batch is free."""
    from netloupe.analysis.sized_inference import whole_costs

    rows, sized = [], whole_costs(model) if with_formulas else None
    for node, field in zip(model.graph.nodes, receptive_fields(model), strict=True):
        outputs = [value for value in node.outputs if not value.absent]
        shapes, dtypes = [value.shape for value in outputs], [value.dtype for value in outputs]
        unknown = next((str(value.unknown) for value in outputs if value.unknown), None)
        row = LayerRow(node.index, node.name, node.op, node.kind, shapes, dtypes, *layer_cost(node), field, unknown)
        if sized:
            macs, nbytes = _expression(sized.macs(node)), _expression(sized.output_bytes(node))
            row = row._replace(macs_formula=macs, output_bytes_formula=nbytes)
        rows.append(row)
    return rows


def _expression(formula: Formula | None) -> str | None:
    return formula.expression() if formula and formula.names else None


def to_pandas(model: Model) -> pd.DataFrame:
    """The layer table as a DataFrame, with the columns of `netloupe layers --json`. Unknown figures are NA."""
    import pandas as pd

    frame = pd.DataFrame(layer_rows(model), columns=list(LayerRow._fields), dtype=object)
    return frame.astype(dict.fromkeys(("position", *FIGURES), "Int64")).set_index("position")
