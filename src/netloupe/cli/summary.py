"""The summary of one model, for people and for programs."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Sequence
from typing import Any

from netloupe.analysis.cost import Sum, Totals, totals_of
from netloupe.cli import terminal
from netloupe.cli.records import finding_record, value_record
from netloupe.cli.terminal import Column
from netloupe.errors import printable
from netloupe.model import Model, Node, Value, format_shape
from netloupe.model.text import format_bytes, format_count, list_some, plural

_LABELS = 13
_MOST_ROWS = 8
_MOST_OPERATORS = 30
_MOST_METADATA = 12


def summary_record(model: Model) -> dict[str, Any]:
    graph, totals = model.graph, totals_of(model)
    peak = totals.peak_memory
    return {
        "file": model.name,
        "format": model.format,
        "format_version": model.version,
        "metadata": model.metadata,
        "graph": graph.name,
        "graphs": [other.name for other in model.graphs],
        "inputs": [value_record(value) for value in graph.inputs],
        "outputs": [value_record(value) for value in graph.outputs],
        "layers": len(graph.nodes),
        "operators": dict(Counter(node.op for node in graph.nodes).most_common()),
        "parameters": model.parameters,
        "parameters_by_role": totals.parameters_by_class,
        "weight_bytes": totals.weight_bytes.value if totals.weight_bytes.is_complete else None,
        "macs": model.macs,
        "batch": totals.batch,
        "macs_per_sample": None if model.macs is None else totals.macs_per_sample,
        "peak_memory": peak.nbytes if peak and peak.is_complete else None,
        "peak_memory_at": peak.node.name if peak and peak.is_complete and peak.node else None,
        "uncounted": [node.name for node in totals.uncounted],
        "findings": [finding_record(finding) for finding in (*model.findings, *graph.findings)],
    }


def show_summary(model: Model) -> None:
    graph, totals = model.graph, totals_of(model)
    terminal.heading(model.name, space=False)
    _line("Format", f"{model.format} ({model.version})" if model.version else model.format)
    for key, text in list(model.metadata.items())[:_MOST_METADATA]:
        _line("", terminal.shorten(printable(f"{key}: {text}"), terminal.width() - _LABELS - 1))
    if len(model.metadata) > _MOST_METADATA:
        _line("", f"and {len(model.metadata) - _MOST_METADATA:,} more; --json lists all")
    if len(model.graphs) > 1:
        others = [other.name for other in model.graphs if other is not graph]
        _line("Graph", f"{graph.name} (also {list_some(others)})")
    _show_values("Inputs", graph.inputs)
    _show_values("Outputs", graph.outputs)
    terminal.heading("Totals")
    _show_totals(model, totals)
    if _has_layers(model):
        terminal.heading("Operators")
        counts = Counter(node.op for node in graph.nodes).most_common()
        terminal.paragraph(list_some([f"{op}×{count:,}" for op, count in counts], _MOST_OPERATORS), indent=2)
    _show_costliest(graph.nodes, totals)


def _has_layers(model: Model) -> bool:
    """A pickled module has them even without wiring. The nodes of a file of weights only gather its tensors."""
    return any(model.semantics is not None or node.kind != "constant" for node in model.graph.nodes)


def _line(label: str, text: str) -> None:
    terminal.paragraph(text, f"  {label}", indent=_LABELS + 1)


def _show_values(title: str, values: Sequence[Value]) -> None:
    if not values:
        return
    terminal.heading(title)
    rows = [(value.name, format_shape(value.shape), value.dtype or "", value.axes) for value in values[:_MOST_ROWS]]
    terminal.table([Column("", least=12), Column("", least=20, colour="cyan"), Column(""), Column("")], rows, 2)
    if len(values) > _MOST_ROWS:
        terminal.paragraph(f"and {len(values) - _MOST_ROWS:,} more", indent=2)
    if unknown := next((value for value in values if value.unknown), None):
        guess = (
            f" (the first weights suggest {format_shape(unknown.suggested_shape)})" if unknown.suggested_shape else ""
        )
        if title == "Inputs" or not any(unknown.unknown == value.unknown for value in _inputs_of(unknown)):
            terminal.paragraph(f"{unknown.unknown}{guess}", "  ? ", "yellow", indent=4)


def _inputs_of(value: Value) -> Sequence[Value]:
    return value.graph.inputs if value.graph else ()


def describe_sum(figure: Sum, text: str) -> str:
    if figure.is_complete:
        return text
    return f"at least {text}" if figure.value else "unknown"


def _exact(count: int) -> str:
    return f"{count:,} ({format_count(count)})" if count >= 10_000 else f"{count:,}"


def _show_totals(model: Model, totals: Totals) -> None:
    if _has_layers(model):
        _line("Layers", f"{len(model.graph.nodes):,}")
    else:
        _line("Tensors", f"{len(model.graph.weights):,}")
    _line("Parameters", describe_sum(totals.parameters, _exact(totals.parameters.value)))
    if set(totals.parameters_by_class) - {"learned"}:
        _line("", ", ".join(f"{role} {count:,}" for role, count in totals.parameters_by_class.items()))
    absent = sum(not tensor.has_data for tensor in model.graph.weights)
    note = f" ({plural(absent, 'tensor')} without values)" if absent else ""
    _line("Weights", describe_sum(totals.weight_bytes, format_bytes(totals.weight_bytes.value)) + note)
    if totals.macs is not None:
        batch = f" at batch {totals.batch}" if totals.batch else ""
        if totals.batch != 1 and totals.macs_per_sample:
            batch += f"; {_exact(totals.macs_per_sample)} for one sample"
        _line("MACs", describe_sum(totals.macs, _exact(totals.macs.value) + batch))
    if peak := totals.peak_memory:
        where = f" of activations, at {peak.node.name}" if peak.node else ""
        _line("Peak memory", describe_sum(Sum(peak.nbytes, peak.is_complete), format_bytes(peak.nbytes) + where))
    if totals.uncounted:
        names = list_some([node.name for node in totals.uncounted])
        symbols = {dim: None for value in model.graph.inputs for dim in value.shape or () if isinstance(dim, str)}
        hint = f". Fix {list_some(list(symbols))} with --input." if symbols else ""
        _line("Not counted", f"{names}{hint}")


def _show_costliest(nodes: Sequence[Node], totals: Totals) -> None:
    by_macs = bool(totals.macs and totals.macs.value)
    total = totals.macs.value if totals.macs and by_macs else totals.parameters.value
    figures = (((node.macs if by_macs else node.parameters) or 0, node) for node in nodes)
    top = [(figure, node) for figure, node in heapq.nlargest(_MOST_ROWS, figures, key=lambda pair: pair[0]) if figure]
    if not top or not total:
        return
    terminal.heading("Most MACs" if by_macs else "Most parameters")
    columns = [
        Column("", least=12),
        Column("", least=10),
        Column("", True),
        Column("", True),
        Column("", colour="blue"),
    ]
    rows = [
        (node.name, node.op, format_count(figure), f"{figure / total:.1%}", terminal.bar(figure / top[0][0], 20))
        for figure, node in top
    ]
    terminal.table(columns, rows, 2)
