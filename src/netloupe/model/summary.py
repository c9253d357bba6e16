"""A model in a few lines of static HTML, which a notebook shows and keeps when it is saved."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING

from netloupe.errors import printable
from netloupe.model.shape import format_shape
from netloupe.model.text import list_some

if TYPE_CHECKING:
    from netloupe.model.model import Model
    from netloupe.model.value import Value

_MAX_TEXT_LENGTH = 600


def summary_html(model: Model) -> str:
    graph, uncounted = model.graph, model.uncounted
    macs = _total(model.macs, bool(uncounted), " for these inputs")
    if sized := graph.sample_costs():
        macs, uncounted = sized.describe_macs(), [n for n in uncounted if sized.macs(n) is None or n.parameters is None]
    operators = [f"{op} × {count:,}" for op, count in Counter(node.op for node in graph.nodes).most_common()]
    rows = {
        "Model": model.name,
        "Format": f"{model.format} ({model.version})" if model.version else model.format,
        "Inputs": _describe(graph.inputs),
        "Outputs": _describe(graph.outputs),
        "Layers": f"{len(graph.nodes):,}",
        "Operators": list_some(operators, 8),
        "Parameters": _total(model.parameters, any(node.operator is None for node in uncounted)),
        "MACs": macs if model.semantics else "",
        "Not counted": list_some([node.name for node in uncounted]),
    }
    cells = "".join(
        f'<tr><th style="text-align:left">{label}</th><td style="text-align:left">{_text(text)}</td></tr>'
        for label, text in rows.items()
        if text
    )
    # Notebooks typeset whatever stands between dollar signs, unless told not to.
    return f'<table class="tex2jax_ignore mathjax_ignore" style="margin-left:0">{cells}</table>'


def _describe(values: Sequence[Value]) -> str:
    return list_some([f"{value.name} ({format_shape(value.shape)})" for value in values], 4)


def _total(figure: int | None, is_lower_bound: bool, remark: str = "") -> str:
    return "unknown" if figure is None else f"{'at least ' if is_lower_bound else ''}{figure:,}{remark}"


def _text(text: str) -> str:
    return escape(printable(text[:_MAX_TEXT_LENGTH])) + "…" * (len(text) > _MAX_TEXT_LENGTH)
