"""Checks a model against the user's budgets for MACs, parameters, weights and memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from netloupe import advice
from netloupe.analysis.cost import totals_of
from netloupe.analysis.figures import Sum
from netloupe.analysis.memory import bodies_memory_bound
from netloupe.model import Details, Finding, Model, Node
from netloupe.model.text import list_some


class _Figure(NamedTuple):
    unit: str
    words: str
    total: Sum | None
    left_out: Sequence[Node]
    """The layers that are missing from the total, because their figure is unknown."""


def budget_findings(
    model: Model,
    *,
    macs: int | None = None,
    parameters: int | None = None,
    memory: int | None = None,
    weight_bytes: int | None = None,
) -> Iterator[Finding]:
    """Yields an error for each budget that is exceeded, or whose figure is only a lower bound."""
    if macs is None and parameters is None and memory is None and weight_bytes is None:
        return
    totals, nodes = totals_of(model), model.graph.nodes
    # A layer of unknown type may have any weights, work and outputs, whatever the file states for it.
    custom = [node for graph in model.graph.with_bodies() for node in graph.nodes if node.operator is None]
    if macs is not None:
        left_out = [node for node in nodes if node.macs is None]
        yield from _check_budget(macs, _Figure("macs", "MACs", totals.macs, left_out + custom))
    if parameters is not None:
        left_out = [node for node in nodes if node.parameters is None]
        yield from _check_budget(parameters, _Figure("parameters", "parameters", totals.parameters, left_out + custom))
    if weight_bytes is not None:
        left_out = [node for node in nodes if node.parameters is None or any(t.nbytes is None for t in node.weights)]
        figure = _Figure("weight_bytes", "bytes of weights", totals.weight_bytes, left_out + custom)
        yield from _check_budget(weight_bytes, figure)
    if memory is not None:
        peak = totals.peak_memory
        left_out = [node for node in nodes if any(value.nbytes is None and not value.absent for value in node.outputs)]
        left_out = [] if peak and peak.is_complete else left_out
        total = peak and Sum(peak.nbytes, peak.is_complete)
        figure = _Figure("bytes", "bytes of peak activation memory", total, left_out + custom)
        yield from list(_check_budget(memory, figure)) or _check_bodies_budget(memory, figure, model)


def _check_budget(budget: int, figure: _Figure) -> Iterator[Finding]:
    total, what = figure.total, figure.words
    details: Details = {"value": None, "limit": budget, "unit": figure.unit}
    if total is None:
        cause = f"a file of weights alone has no {what}, so the budget of {budget:,} can't be checked"
    elif total.is_complete and not figure.left_out:
        if total.value <= budget:
            return
        cause = f"{total.value:,} {what} are over the budget of {budget:,}"
        details = {**details, "value": total.value}
    else:
        details = {**details, "at_least": total.value}
        if total.value > budget:
            cause = f"at least {total.value:,} {what} are over the budget of {budget:,}"
        else:
            names = list_some([node.name for node in dict.fromkeys(figure.left_out)]) or "values of unknown size"
            cause = f"the budget of {budget:,} {what} can't be checked: the total leaves out {names}"
            cause += f". If sizes or layers are unknown, {advice.GIVE_INPUT_SIZES}, or {advice.DESCRIBE_LAYERS}"
    yield Finding("error", "over-budget", f"{cause}.", details=details)


def _check_bodies_budget(budget: int, figure: _Figure, model: Model) -> Iterator[Finding]:
    """Checks that the memory budget also has room for the values inside subgraphs, which the peak leaves out."""
    peak, extra = figure.total.value if figure.total else 0, bodies_memory_bound(model.graph)
    if extra is not None and peak + extra <= budget:
        return
    callers = list_some([node.name for node in model.graph.nodes if node.subgraphs])
    amount = "an unknown amount" if extra is None else f"up to {extra:,}"
    cause = f"the budget of {budget:,} {figure.words} can't be checked: the subgraphs of {callers} add {amount}"
    details: Details = {"value": None, "limit": budget, "unit": figure.unit, "at_least": peak}
    if extra is not None:
        details = {**details, "at_most": peak + extra}
    yield Finding("error", "over-budget", f"{cause} to the main graph's {peak:,}.", details=details)
