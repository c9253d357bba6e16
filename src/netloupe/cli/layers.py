"""netloupe layers"""

from __future__ import annotations

import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from netloupe.analysis.figures import Figure
from netloupe.analysis.query import QueryError, search_with_subgraphs
from netloupe.analysis.receptive_field import format_field
from netloupe.analysis.shown_costs import ranked_at, shown_macs, shown_output_bytes
from netloupe.analysis.table import FIGURES, LayerRow, layer_rows
from netloupe.cli import terminal
from netloupe.cli.opening import open_model, show_warnings
from netloupe.cli.options import csv_option, json_option, load_options, overlay_column_option
from netloupe.cli.records import print_csv, print_json, refuse_both
from netloupe.cli.terminal import Column
from netloupe.errors import printable
from netloupe.model import Graph, Model, Node, format_shape
from netloupe.model.text import format_bytes, format_count, list_some, plural
from netloupe.storage.names import from_system

if TYPE_CHECKING:
    from netloupe.analysis.overlay import Overlay

_SORT_KEYS = {
    "order": "position",
    "name": "name",
    "op": "op",
    "macs": "macs",
    "parameters": "parameters",
    "params": "parameters",
    "weight-bytes": "weight_bytes",
    "output-bytes": "output_bytes",
    "overlay": "overlay",
    "time": "overlay",
    "rate": "rate",
}
_FORMULAS: Mapping[str, Callable[[Node], Figure]] = {
    "macs": lambda node: shown_macs([node]),
    "output_bytes": shown_output_bytes,
}
"""The figures that may be formulas in free sizes."""
_WIDE = 110
_MAX_SUBGRAPHS_NAMED = 30


@click.command("layers")
@click.argument("path", metavar="MODEL")
@click.option(
    "--sort",
    type=click.Choice(list(_SORT_KEYS), case_sensitive=False),
    metavar="KEY",
    help="Sort by order, name or op; by macs, parameters, weight-bytes, output-bytes or overlay (also called time), "
    "largest first; or by rate, with the fewest MACs per second first.",
)
@click.option(
    "--top",
    type=click.IntRange(min=0),
    metavar="N",
    help="List only the first N layers. Without --sort, rank them by the overlay or else by MACs.",
)
@click.option(
    "--match",
    type=from_system,
    metavar="QUERY",
    help="List only the layers that match a search, such as 'op:Convolution stride=2 macs>10M'.",
)
@click.option(
    "--overlay",
    metavar="FILE",
    help="Add times and MACs per second from a profiler's file, or your own numbers for each layer.",
)
@overlay_column_option
@load_options
@json_option
@csv_option
def command(
    path: str,
    sort: str | None,
    top: int | None,
    match: str | None,
    overlay: str | None,
    overlay_column: str | None,
    loading: dict[str, Any],
    as_json: bool,
    as_csv: bool,
) -> None:
    """List the layers with their shapes and costs."""
    refuse_both(as_json, as_csv)
    key = _SORT_KEYS[sort or ("order" if top is None else "overlay" if overlay else "macs")]
    if not overlay and (overlay_column or key in ("overlay", "rate")):
        raise click.UsageError(f"{'--overlay-column' if overlay_column else f'--sort {sort}'} needs an --overlay file.")
    model, numbers = open_model(path, loading), None
    if overlay:
        model, numbers = _read_overlay(model, overlay, overlay_column)
    rows = layer_rows(model, with_formulas=as_json or as_csv)
    found: dict[Graph, list[Node]] = {}
    if match:
        try:
            found = search_with_subgraphs(match, model)
        except QueryError as error:
            raise click.BadParameter(str(error), param_hint="--match") from None
        rows = [rows[node.index] for node in found.pop(model.graph)]
    rows = _sorted(rows, key, model.graph, numbers)[:top]
    if numbers:
        _print_with_overlay(model, rows, numbers, as_json, as_csv)
    elif as_json:
        print_json({"file": model.name, "layers": [row._asdict() for row in rows]})
    elif as_csv:
        print_csv(LayerRow._fields, map(_csv_cells, rows))
    else:
        _show(rows, key, model.graph)
    _show_subgraph_matches(model, {graph: len(nodes) for graph, nodes in found.items() if nodes})
    show_warnings(model)


def _read_overlay(model: Model, choice: str, column: str | None) -> tuple[Model, Overlay]:
    from netloupe.analysis.overlay import overlay_of
    from netloupe.cli.overlay_table import at_measured_sizes

    overlay = overlay_of(choice, model.graph, column, model)
    return at_measured_sizes(model, overlay), overlay


def _print_with_overlay(model: Model, rows: Sequence[LayerRow], overlay: Overlay, as_json: bool, as_csv: bool) -> None:
    from netloupe.cli import overlay_table

    graph = model.graph
    fields = overlay_table.fields(overlay, graph)
    if as_json:
        layers = [row._asdict() | fields(row.position) for row in rows]
        print_json({"file": model.name, "overlay": overlay_table.summary_record(overlay), "layers": layers})
    elif as_csv:
        cells = ([*_csv_cells(row), *fields(row.position).values()] for row in rows)
        print_csv([*LayerRow._fields, *overlay_table.FIELDS], cells)
    else:
        nodes = [graph.nodes[row.position] for row in rows]
        overlay_table.show_table(overlay, nodes, lambda node: _figure_text(shown_macs([node]), format_count))
    overlay_table.show_summary(overlay, graph, err=as_json or as_csv)


def _show_subgraph_matches(model: Model, counts: Mapping[Graph, int]) -> None:
    """Print how many layers match in each subgraph and how to list them, on stderr to keep JSON and CSV clean."""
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


def _sorted(rows: list[LayerRow], key: str, graph: Graph, overlay: Overlay | None) -> list[LayerRow]:
    if overlay and key in ("overlay", "rate"):
        rates = overlay.timing.rates if overlay.timing else [None] * len(graph.nodes)
        numbers, sign = (rates, 1) if key == "rate" else (overlay.numbers, 1 if overlay.low_is_hot else -1)
        return sorted(rows, key=lambda row: (numbers[row.position] is None, sign * (numbers[row.position] or 0)))
    if key in _FORMULAS and graph.sample_costs():
        figures = {row.position: _FORMULAS[key](graph.nodes[row.position]) for row in rows}
        return sorted(rows, key=lambda row: figures[row.position][:2], reverse=True)
    if key in FIGURES:
        return sorted(rows, key=lambda row: -1 if getattr(row, key) is None else getattr(row, key), reverse=True)
    return sorted(rows, key=lambda row: getattr(row, key))


def _csv_cells(row: LayerRow) -> list[Any]:
    cells = row._asdict()
    cells["shapes"] = " ".join(map(format_shape, row.shapes)).replace("×", "x")
    cells["dtypes"] = " ".join(dtype or "?" for dtype in row.dtypes)
    cells["receptive_field"] = row.receptive_field and format_field(row.receptive_field).replace("×", "x")
    return list(cells.values())


def _show(rows: Sequence[LayerRow], key: str, graph: Graph) -> None:
    """Print the table. A narrow terminal omits receptive fields, and weight bytes unless they are the sort key."""
    is_wide, sized = terminal.width() >= _WIDE, graph.sample_costs()
    least = 14 if sized else None
    columns = {
        "name": Column("Layer", least=14),
        "op": Column("Operator", least=11),
        "shape": Column("Output", least=14, colour="cyan"),
        "parameters": Column("Params", is_number=True),
        "weight_bytes": Column("Weights", is_number=True),
        "macs": Column("MACs", is_number=True, least=least),
        "output_bytes": Column("Memory", is_number=True, least=least),
        "field": Column("Field", is_number=True),
    }
    if not is_wide:
        del columns["field"], columns["parameters" if key == "weight_bytes" else "weight_bytes"]
    table = (_cells(row) | _formula_cells(graph.nodes[row.position]) for row in rows) if sized else map(_cells, rows)
    terminal.table(list(columns.values()), ([cells[name] for name in columns] for cells in table))
    remarks = ["MACs and memory are for one sample."] if sized and sized.batch else []
    remarks += [f"Sorted as at {sizes}."] if key in _FORMULAS and (sizes := ranked_at(graph)) else []
    if remarks:
        terminal.paragraph(" ".join(remarks))
    for reason in list(dict.fromkeys(row.unknown for row in rows if row.unknown))[:3]:
        terminal.paragraph(reason, "? ", "yellow", indent=2)


def _formula_cells(node: Node) -> dict[str, str]:
    return {
        "macs": _figure_text(shown_macs([node]), format_count),
        "output_bytes": _figure_text(shown_output_bytes(node), format_bytes),
    }


def _figure_text(figure: Figure, unit: Callable[[int], str]) -> str:
    return "" if figure.number == 0 else figure.text(unit)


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
