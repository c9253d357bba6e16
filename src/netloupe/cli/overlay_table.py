"""An overlay's numbers beside the layers: as a table, and as fields for JSON and CSV."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from netloupe.analysis.overlay import Overlay
from netloupe.analysis.overlay.overlay import RATE_UNIT
from netloupe.cli import terminal
from netloupe.cli.terminal import Column
from netloupe.model import Graph, Model, Node, format_shape
from netloupe.model.text import format_count, list_some

FIELDS = ("overlay", "macs_per_second", "slow", "fused_into")

_WIDE = 100
_LABEL_WIDTH = 9


def at_measured_sizes(model: Model, overlay: Overlay) -> Model:
    """The model at the input sizes that were profiled, so that its shapes and MACs match the measured times."""
    if not (overlay.timing and overlay.timing.sizes and model.loader):
        return model
    sized = model.reread(inputs=model.graph.given_shapes | overlay.timing.sizes, dims=None)
    return sized if len(sized.graph.nodes) == len(model.graph.nodes) else model


def fields(overlay: Overlay, graph: Graph) -> Callable[[int], dict[str, Any]]:
    """A function from a layer's index to its `FIELDS`, for JSON and CSV."""
    timing = overlay.timing
    slow = set(timing.slow if timing else ())

    def of_layer(index: int) -> dict[str, Any]:
        lead, rate = (timing.leads[index], timing.rates[index]) if timing else (None, None)
        fused_into = None if lead is None or lead == index else graph.nodes[lead].name
        cells = overlay.numbers[index], rate and round(rate), index in slow if rate else None, fused_into
        return dict(zip(FIELDS, cells, strict=True))

    return of_layer


def summary_record(overlay: Overlay) -> dict[str, Any]:
    timing = overlay.timing
    lost = [(each.name, each.time, each.reason) for each in timing.unmatched] if timing else []
    lost = lost or [(name, None, "unknown") for name in overlay.unmatched]  # type: ignore[misc]
    return {
        "title": overlay.title,
        "unit": overlay.unit or None,
        "column": overlay.column or None,
        "source": (timing and timing.source) or None,
        "total": overlay.total if overlay.combine == "sum" else None,
        "typical_macs_per_second": round(timing.typical_rate) if timing and timing.typical_rate else None,
        "unmatched": [{"name": name, "number": number, "reason": reason} for name, number, reason in lost],
        "notes": timing.notes if timing else [],
    }


def show_table(overlay: Overlay, nodes: Sequence[Node], macs: Callable[[Node], str]) -> None:
    """Print the layers with their overlay numbers. In a narrow terminal, the rates displace the shapes."""
    timing, total = overlay.timing, overlay.total
    slow = set(timing.slow if timing else ())
    columns = {
        "name": Column("Layer", least=14),
        "op": Column("Operator", least=9),
        "shape": Column("Output", least=14, colour="cyan"),
        "macs": Column("MACs", is_number=True, least=10),
        "number": Column(overlay.title, is_number=True, least=10),
    }

    def cells(node: Node) -> dict[str, str]:
        number, outputs = overlay.numbers[node.index], [value for value in node.outputs if not value.absent]
        row = {"name": node.name, "op": node.op, "shape": format_shape(outputs[0].shape) if outputs else ""}
        row |= {"macs": macs(node), "number": "" if number is None else _number(overlay, number)}
        if timing and node.graph:
            lead, rate = timing.leads[node.index], timing.rates[node.index]
            fused = "" if lead is None or lead == node.index else f"fused: {node.graph.nodes[lead].name}"
            row["share"] = f"{number / total:.1%}" if number is not None and total else ""
            row["rate"] = format_count(round(rate)) if rate else ""
            row["note"] = "◀ slow" if node.index in slow else fused
        return row

    rows = list(map(cells, nodes))
    if timing:
        columns |= {"share": Column("Share", is_number=True), "rate": Column(RATE_UNIT, is_number=True)}
        if any(row["note"] for row in rows):
            columns["note"] = Column("Note", least=14)
        if terminal.width() < _WIDE:
            del columns["shape"]
    terminal.table(list(columns.values()), ([row[name] for name in columns] for row in rows))


def _number(overlay: Overlay, number: float) -> str:
    """Times have a fixed number of decimals, so that their digits line up."""
    if overlay.unit != "ms" or not (overlay.timing and overlay.timing.source):
        return overlay.format(number)
    return "<0.001 ms" if number < 0.0005 else f"{number:,.3f} ms"


def show_summary(overlay: Overlay, graph: Graph, *, err: bool = False) -> None:
    """Print the overlay's totals and notes. With `err`, print only warnings and notes, on stderr beside JSON or CSV."""

    def line(label: str, text: str, colour: str | None = None) -> None:
        terminal.paragraph(text, label, colour, indent=_LABEL_WIDTH, err=err)

    timing = overlay.timing
    if timing and not err:
        terminal.paragraph("")
        line("Total", overlay.format(overlay.total) + (f", measured by {timing.source}" if timing.source else ""))
        if timing.slow and timing.typical_rate:
            typical = f"{format_count(round(timing.typical_rate))} {RATE_UNIT}"
            names = list_some([terminal.shorten(graph.nodes[index].name, 50) for index in timing.slow])
            line("Slow", f"Under a quarter of the typical {typical}: {names}", "yellow")
    if overlay.warning:
        line("Rest", overlay.warning)
    for note in timing.notes if timing else ():
        line("Note", note)
    if not (timing or overlay.unit or err):
        line("Note", "If these are times, a header with their unit, such as Time (ms), adds the MACs a second.")
