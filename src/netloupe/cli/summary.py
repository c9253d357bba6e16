"""The terminal summary of one model."""

from __future__ import annotations

import heapq
import shlex
from collections.abc import Sequence

from netloupe.analysis.cost import Totals, totals_of
from netloupe.analysis.figures import Figure, Sum
from netloupe.analysis.language_model import language_model_of
from netloupe.analysis.shown_costs import ShownTotals, ranking_macs, shown_totals
from netloupe.cli import terminal
from netloupe.cli.blocks import show_blocks
from netloupe.cli.memory_plot import show_memory
from netloupe.cli.terminal import Column
from netloupe.errors import printable
from netloupe.model import Graph, Model, Value, format_shape
from netloupe.model.text import format_bytes, format_count, list_some, plural

_LABELS = 13
_MAX_ROWS = 8
_MAX_OPERATORS = 30
_MAX_METADATA = 12


def show_summary(model: Model, context: int | None = None) -> None:
    """Print the summary. `context` is the context length in tokens, for a language model's figures."""
    graph, totals = model.graph, totals_of(model)
    shown = shown_totals(graph, totals)
    terminal.heading(model.name, space=False)
    _line("Format", f"{model.format} ({model.version})" if model.version else model.format)
    for key, text in list(model.metadata.items())[:_MAX_METADATA]:
        _line("", terminal.shorten(printable(f"{key}: {text}"), terminal.width() - _LABELS - 1))
    if len(model.metadata) > _MAX_METADATA:
        _line("", f"and {len(model.metadata) - _MAX_METADATA:,} more; --json lists all")
    if len(model.graphs) > 1:
        others = [other.name for other in model.graphs if other is not graph]
        _line("Graph", f"{graph.name} (also {list_some(others)})")
    _show_values("Inputs", graph.inputs)
    _show_values("Outputs", graph.outputs)
    terminal.heading("Totals")
    _show_totals(model, totals, shown)
    if language_model := language_model_of(model, context):
        terminal.heading("Language model")
        for label, text in language_model.rows():
            _line(label, text)
    if _has_layers(model):
        terminal.heading("Operators")
        counts = totals.operators.most_common()
        terminal.paragraph(list_some([f"{op}×{count:,}" for op, count in counts], _MAX_OPERATORS), indent=2)
    show_blocks(graph, shown)
    _show_costliest(graph, totals, shown)
    show_memory(graph, shown)


def _has_layers(model: Model) -> bool:
    """Whether the nodes are real layers, as even a pickled module's are. In a weights-only file they group tensors."""
    return any(model.semantics is not None or node.kind != "constant" for node in model.graph.nodes)


def _line(label: str, text: str) -> None:
    terminal.paragraph(text, f"  {label}", indent=_LABELS + 1)


def _show_values(title: str, values: Sequence[Value]) -> None:
    if not values:
        return
    terminal.heading(title)
    rows = [(value.name, format_shape(value.shape), value.dtype or "", value.axes) for value in values[:_MAX_ROWS]]
    terminal.table([Column("", least=12), Column("", least=20, colour="cyan"), Column(""), Column("")], rows, 2)
    if len(values) > _MAX_ROWS:
        terminal.paragraph(f"and {len(values) - _MAX_ROWS:,} more", indent=2)
    if unknown := next((value for value in values if value.unknown), None):
        guess = (
            f" (the first weights suggest {format_shape(unknown.suggested_shape)})" if unknown.suggested_shape else ""
        )
        if title == "Inputs" or not any(unknown.unknown == value.unknown for value in _inputs_of(unknown)):
            terminal.paragraph(f"{unknown.unknown}{guess}", "  ? ", "yellow", indent=4)


def _inputs_of(value: Value) -> Sequence[Value]:
    return value.graph.inputs if value.graph else ()


def describe_sum(figure: Sum | Figure, text: str) -> str:
    if figure.is_complete:
        return text
    return f"at least {text}" if figure.value else "unknown"


def _exact(count: int) -> str:
    return f"{count:,} ({format_count(count)})" if count >= 10_000 else f"{count:,}"


def _show_totals(model: Model, totals: Totals, shown: ShownTotals | None) -> None:
    if _has_layers(model):
        _line("Layers", f"{len(model.graph.nodes):,}")
    else:
        _line("Tensors", f"{sum(totals.weights.values()):,}")
    _line("Parameters", describe_sum(totals.parameters, _exact(totals.parameters.value)))
    if set(totals.parameters_by_class) - {"learned"}:
        _line("", ", ".join(f"{role} {count:,}" for role, count in totals.parameters_by_class.items()))
    absent = sum(count for tensor, count in totals.weights.items() if tensor.data is None)
    note = f" ({plural(absent, 'tensor')} without values)" if absent else ""
    _line("Weights", describe_sum(totals.weight_bytes, format_bytes(totals.weight_bytes.value)) + note)
    if shown:
        _show_work(totals, shown)
        _show_free_sizes(model, shown)
    if uncounted := (shown or totals).uncounted:
        _line("Not counted", list_some([node.name for node in uncounted]))


def _show_work(totals: Totals, shown: ShownTotals) -> None:
    basis = " for one sample" if shown.for_one_sample else ""
    batch = f" at batch {totals.batch}" if totals.batch else ""
    if totals.batch != 1 and totals.macs_per_sample and not shown.macs.formula:
        batch += f"; {_exact(totals.macs_per_sample)} for one sample"
    _line("MACs", describe_sum(shown.macs, (shown.macs.formula or _exact(shown.macs.value)) + (basis or batch)))
    if shown.peaks:
        larger = "larger" if len(shown.peaks) == 2 else "largest"
        _line("Peak memory", describe_sum(shown.peak, f"the {larger} of these activations{basis}:"))
        for text, node in shown.peaks:
            terminal.paragraph(f"{text}, at {node.name}", " " * (_LABELS + 1) + "-", indent=_LABELS + 3)
        return
    peak = shown.peak.formula or format_bytes(shown.peak.value)
    where = f", at {shown.peak_at.name}" if shown.peak_at else ""
    _line("Peak memory", describe_sum(shown.peak, f"{peak} of activations{basis}{where}"))


def _show_free_sizes(model: Model, shown: ShownTotals) -> None:
    sized = model.graph.sample_costs()
    if sized is None or not (sized.batch or sized.typical):
        return
    names = [*(f"{name} (taken as 1)" for name in sized.batch), *sized.typical]
    examples = [f"{name}={size}" for name, size in sized.typical.items()] or [f"{name}=8" for name in sized.batch]
    condition = f"The formulas are {shown.condition}. " if shown.condition else ""
    hint = f"Give numbers as in --dim {shlex.quote(examples[0])}."
    _line("Free sizes", f"{list_some(names, _MAX_ROWS)}. {condition}{hint}")


def _show_costliest(graph: Graph, totals: Totals, shown: ShownTotals | None) -> None:
    by_macs = bool(shown and shown.macs.value)
    total = shown.macs.value if shown and by_macs else totals.parameters.value
    figures = [each or 0 for each in (ranking_macs(graph) if by_macs else (node.parameters for node in graph.nodes))]
    top = [index for index in heapq.nlargest(_MAX_ROWS, range(len(figures)), figures.__getitem__) if figures[index]]
    if not top or not total:
        return
    terminal.heading("Most MACs" if by_macs else "Most parameters")
    if shown and by_macs and shown.macs.formula:
        terminal.paragraph(f"At {shown.ranked_at}:", indent=2)
    columns = [
        Column("", least=12),
        Column("", least=10),
        Column("", True),
        Column("", True),
        Column("", colour="blue"),
    ]
    rows = [
        (node.name, node.op, format_count(figure), f"{figure / total:.1%}", terminal.bar(figure / figures[top[0]], 20))
        for node, figure in ((graph.nodes[index], figures[index]) for index in top)
    ]
    terminal.table(columns, rows, 2)
