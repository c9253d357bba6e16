"""The summary of one model as JSON."""

from __future__ import annotations

from typing import Any

from netloupe.analysis.cost import totals_of
from netloupe.analysis.language_model import language_model_of
from netloupe.analysis.shown_costs import macs_per_sample, shown_totals
from netloupe.cli.blocks import blocks_record
from netloupe.cli.memory_plot import memory_record
from netloupe.cli.records import finding_record, value_record
from netloupe.model import Model


def summary_record(model: Model, context: int | None = None) -> dict[str, Any]:
    graph, totals = model.graph, totals_of(model)
    peak, language_model = totals.peak_memory, language_model_of(model, context)
    shown = shown_totals(graph, totals)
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
        "operators": dict(totals.operators.most_common()),
        "parameters": model.parameters,
        "parameters_by_role": totals.parameters_by_class,
        "weight_bytes": totals.weight_bytes.value if totals.weight_bytes.is_complete else None,
        "macs": model.macs,
        "batch": totals.batch,
        "macs_per_sample": macs_per_sample(model, totals),
        "peak_memory": peak.nbytes if peak and peak.is_complete else None,
        "peak_memory_at": peak.node.name if peak and peak.is_complete and peak.node else None,
        "memory": memory_record(graph, shown),
        "blocks": blocks_record(graph, shown),
        "formulas": _formulas_record(model),
        "language_model": language_model and language_model.record(),
        "uncounted": [node.name for node in totals.uncounted],
        "findings": [finding_record(finding) for finding in (*model.findings, *graph.findings)],
    }


def _formulas_record(model: Model) -> dict[str, Any] | None:
    """The cost formulas as JSON, or `None` if no size is free. A formula that would be incomplete is `None`."""
    if model.graph.sample_costs() is None:
        return None
    from netloupe.analysis import formulas
    from netloupe.analysis.sized_inference import whole_costs

    sized = whole_costs(model)
    if sized is None:
        return None
    by_layer = [sized.macs(node) for node in model.graph.nodes]
    known = [formula for formula in by_layer if formula is not None]
    peaks = [formula for formula, _ in sized.peak.candidates]
    peak = ", ".join(formula.expression() for formula in peaks)
    return {
        "free_sizes": list(sized.typical),
        "macs": formulas.add(known).expression() if len(known) == len(by_layer) else None,
        "peak_memory": (f"max({peak})" if len(peaks) > 1 else peak) if peaks and sized.peak.is_complete else None,
        "multiples_of": formulas.multiples_of([*known, *peaks]),
    }
