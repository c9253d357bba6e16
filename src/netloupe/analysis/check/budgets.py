"""Holding a model to the user's own limits."""

from __future__ import annotations

from collections.abc import Iterator

from netloupe import advice
from netloupe.analysis.cost import Sum, totals_of
from netloupe.model import Finding, Model
from netloupe.model.text import list_some


def budget_findings(
    model: Model, *, macs: int | None = None, parameters: int | None = None, memory: int | None = None
) -> Iterator[Finding]:
    """A budget fails when its figure is over it, and also when the figure is only a lower bound."""
    if macs is None and parameters is None and memory is None:
        return
    totals = totals_of(model)
    peak = totals.peak_memory
    for what, budget, figure in (
        ("MACs", macs, totals.macs),
        ("parameters", parameters, totals.parameters),
        ("bytes of peak activation memory", memory, peak and Sum(peak.nbytes, peak.is_complete)),
    ):
        if budget is None:
            continue
        if figure is None:
            cause = f"a file of weights alone has no {what}, so the budget of {budget:,} can't be checked"
        elif figure.value > budget:
            cause = (
                f"{'' if figure.is_complete else 'at least '}{figure.value:,} {what} are over the budget of {budget:,}"
            )
        elif totals.uncounted or not figure.is_complete:
            names = list_some([node.name for node in totals.uncounted]) or "values of unknown size"
            cause = f"the budget of {budget:,} {what} can't be checked: the total leaves out {names}"
            cause += f". If sizes or layers are unknown, {advice.GIVE_INPUT_SIZES}, or {advice.DESCRIBE_LAYERS}"
        else:
            continue
        yield Finding("error", "over-budget", f"{cause}.")
