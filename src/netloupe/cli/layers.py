"""netloupe layers"""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

import click

from netloupe.analysis.query import QueryError, search_with_subgraphs
from netloupe.analysis.receptive_field import format_field
from netloupe.analysis.table import FIGURES, LayerRow, layer_rows
from netloupe.cli import terminal
from netloupe.cli.opening import open_model, show_warnings
from netloupe.cli.options import csv_option, json_option, load_options
from netloupe.cli.records import print_csv, print_json, refuse_both
from netloupe.cli.terminal import Column
from netloupe.errors import printable
from netloupe.model import Graph, Model, Node, format_shape
from netloupe.model.text import format_bytes, format_count, list_some, plural
from netloupe.storage.names import from_system

_SORT_KEYS = {
    "order": "position",
    "name": "name",
    "op": "op",
    "macs": "macs",
    "parameters": "parameters",
    "params": "parameters",
    "weight-bytes": "weight_bytes",
    "output-bytes": "output_bytes",
}
_WIDE = 110
_MAX_SUBGRAPHS_NAMED = 30


@click.command("layers")
@click.argument("path", metavar="MODEL")
@click.option(
    "--sort",
    type=click.Choice(list(_SORT_KEYS), case_sensitive=False),
    metavar="KEY",
    help="order, name, op, or largest first: macs, parameters, weight-bytes, output-bytes.",
)
@click.option("--top", type=click.IntRange(min=0), metavar="N", help="Only the first N; without --sort, by MACs.")
@click.option(
    "--match",
    type=from_system,
    metavar="QUERY",
    help="Only the layers that match, as in 'op:Convolution stride=2 macs>10M'.",
)
@load_options
@json_option
@csv_option
def command(
    path: str,
    sort: str | None,
    top: int | None,
    match: str | None,
    loading: dict[str, Any],
    as_json: bool,
    as_csv: bool,
) -> None:
    """List the layers with their shapes and costs."""
    refuse_both(as_json, as_csv)
    model = open_model(path, loading)
    rows = layer_rows(model)
    found: dict[Graph, list[Node]] = {}
    if match:
        try:
            found = search_with_subgraphs(match, model)
        except QueryError as error:
            raise click.BadParameter(str(error), param_hint="--match") from None
        rows = [rows[node.index] for node in found.pop(model.graph)]
    key = _SORT_KEYS[sort or ("order" if top is None else "macs")]
    rows = _sorted(rows, key)[:top]
    if as_json:
        print_json({"file": model.name, "layers": [row._asdict() for row in rows]})
    elif as_csv:
        print_csv(LayerRow._fields, map(_csv_cells, rows))
    else:
        _show(rows, key)
    _show_subgraph_matches(model, {graph: len(nodes) for graph, nodes in found.items() if nodes})
    show_warnings(model)


def _show_subgraph_matches(model: Model, counts: Mapping[Graph, int]) -> None:
    """How many layers match in each subgraph, and how to list them. On stderr, to keep JSON and CSV clean."""
    if not counts:
        return
    first_named = {graph.name: graph for graph in reversed(model.graphs)}
    listable = [graph for graph in counts if first_named.get(graph.name) is graph]
    total = f"{plural(sum(counts.values()), 'matching layer')} in {plural(len(counts), 'subgraph')}"
    terminal.paragraph(f"Not listed: {total}." + (" To list them, add:" if listable else ""), err=True)
    listable.sort(key=lambda graph: -counts[graph])
    for graph in listable[:_MAX_SUBGRAPHS_NAMED]:
        # Not wrapped, so that it can be copied.
        click.echo(printable(f"  --graph {shlex.quote(graph.name)}  ({plural(counts[graph], 'layer')})"), err=True)
    if rest := listable[_MAX_SUBGRAPHS_NAMED:]:
        click.echo(f"  and {len(rest):,} more, with {plural(sum(counts[graph] for graph in rest), 'layer')}", err=True)
    if namesakes := [graph for graph in counts if first_named.get(graph.name) is not graph]:
        layers = plural(sum(counts[graph] for graph in namesakes), "layer")
        names = list_some(list(dict.fromkeys(graph.name for graph in namesakes)))
        terminal.paragraph(
            f"{layers} in {names}: --graph takes only the first graph of a name. The viewer opens the others.", err=True
        )


def _sorted(rows: list[LayerRow], key: str) -> list[LayerRow]:
    if key in FIGURES:
        return sorted(rows, key=lambda row: -1 if getattr(row, key) is None else getattr(row, key), reverse=True)
    return sorted(rows, key=lambda row: getattr(row, key))


def _csv_cells(row: LayerRow) -> list[Any]:
    cells = row._asdict()
    cells["shapes"] = " ".join(map(format_shape, row.shapes)).replace("×", "x")
    cells["dtypes"] = " ".join(dtype or "?" for dtype in row.dtypes)
    cells["receptive_field"] = row.receptive_field and format_field(row.receptive_field).replace("×", "x")
    return list(cells.values())


def _show(rows: Sequence[LayerRow], key: str) -> None:
    """Weight bytes and receptive fields need a wide terminal, unless they are what was sorted by."""
    is_wide = terminal.width() >= _WIDE
    columns = {
        "name": Column("Layer", least=14),
        "op": Column("Operator", least=11),
        "shape": Column("Output", least=14, colour="cyan"),
        "parameters": Column("Params", is_number=True),
        "weight_bytes": Column("Weights", is_number=True),
        "macs": Column("MACs", is_number=True),
        "output_bytes": Column("Memory", is_number=True),
        "field": Column("Field", is_number=True),
    }
    if not is_wide:
        del columns["field"], columns["parameters" if key == "weight_bytes" else "weight_bytes"]
    terminal.table(list(columns.values()), ([cells[name] for name in columns] for cells in map(_cells, rows)))
    for reason in list(dict.fromkeys(row.unknown for row in rows if row.unknown))[:3]:
        terminal.paragraph(reason, "? ", "yellow", indent=2)


def _cells(row: LayerRow) -> dict[str, str]:
    more = f" +{len(row.shapes) - 1}" if len(row.shapes) > 1 else ""
    return {
        "name": row.name,
        "op": row.op,
        "shape": format_shape(row.shapes[0]) + more if row.shapes else "",
        "parameters": "" if row.parameters == 0 else format_count(row.parameters),
        "weight_bytes": "" if row.weight_bytes == 0 else format_bytes(row.weight_bytes),
        "macs": "" if row.macs == 0 else format_count(row.macs),
        "output_bytes": "" if row.output_bytes == 0 else format_bytes(row.output_bytes),
        "field": format_field(row.receptive_field) if row.receptive_field else "",
    }
