"""The part of `info` that lists identical blocks once, with their count."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from netloupe.analysis.figures import Figure, Sum
from netloupe.analysis.grouping import group_graph
from netloupe.analysis.grouping.copies import FEWEST_LAYERS, BlockCost, Copies, common_name
from netloupe.analysis.shown_costs import ShownTotals
from netloupe.cli import terminal
from netloupe.collector import collector_paused
from netloupe.model import Graph
from netloupe.model.text import format_count, plural

MOST_LAYERS = 20_000
"""In a larger graph, finding the blocks would take as long as the rest of the summary."""
_MAX_SHOWN = 6
_INDENT = 14
_COUNTER = re.compile(r"(#| )[0-9,]+$")
"""The suffix that distinguishes groups with the same name, such as the calls of a shared module."""


class _Block(NamedTuple):
    name: str
    first_layers: list[str]
    """The name of the first layer of each copy."""
    is_named: bool
    """Whether the file names the block. An unnamed block is identified by its first layer."""
    each: BlockCost
    all: BlockCost
    has_known_shapes: bool


@collector_paused()
def _blocks(graph: Graph) -> list[_Block]:
    """The outermost repeated blocks of the graph, in execution order."""
    if len(graph.nodes) < 2 * FEWEST_LAYERS:
        return []
    copies = Copies(group_graph(graph))
    found = []
    for indices in copies.outermost():
        groups = [copies.grouping.groups[index] for index in indices]
        is_named = all(group.kind == "scope" for group in groups)
        names = [_COUNTER.sub("", group.id if is_named else group.name) for group in groups]
        firsts = [copies.first_layer(index).name for index in indices]
        costs = copies.cost(indices[:1]), copies.cost(indices)
        found.append(_Block(common_name(names), firsts, is_named, *costs, copies.has_known_shapes(indices[0])))
    return found


def show_blocks(graph: Graph, shown: ShownTotals | None) -> None:
    if len(graph.nodes) > MOST_LAYERS:
        terminal.heading("Identical blocks")
        terminal.paragraph(f"Not looked for above {MOST_LAYERS:,} layers. The viewer's outline has them.", indent=2)
        return
    # In a model with MACs, the blocks without any are normalisations and arithmetic on shapes.
    has_macs = bool(shown and shown.macs.value)
    blocks = [block for block in _blocks(graph) if not has_macs or block.all.macs != Figure(0, True)]
    if not blocks:
        return
    terminal.heading("Identical blocks" + ", for one sample" * bool(shown and shown.for_one_sample))
    by_cost = sorted(blocks, key=lambda block: (-block.all.macs.value, -block.all.parameters.value))
    for block in sorted(by_cost[:_MAX_SHOWN], key=blocks.index):
        where = "" if block.is_named or not block.first_layers[0] else f", from {block.first_layers[0]}"
        doubt = "" if block.has_known_shapes or not shown else " (as far as shapes are known)"
        terminal.paragraph(f"{block.name}{where}{doubt}", f"  ×{len(block.first_layers):,}", "cyan", indent=8)
        terminal.paragraph(_costs(block.each, shown), "        each", indent=_INDENT)
        terminal.paragraph(_costs(block.all, shown) + _share(block.all.macs, shown), "        all", indent=_INDENT)
    if len(blocks) > _MAX_SHOWN:
        terminal.paragraph(f"and {len(blocks) - _MAX_SHOWN:,} cheaper ones; --json lists all", indent=2)


def _costs(cost: BlockCost, shown: ShownTotals | None) -> str:
    """A block's layers, parameters and MACs as text. A weights-only file has only parameters."""
    parameters = f"{Figure(*cost.parameters).text(format_count)} parameters"
    return f"{plural(cost.layers, 'layer')}, {parameters}, {cost.macs.text(format_count)} MACs" if shown else parameters


def _share(macs: Figure, shown: ShownTotals | None) -> str:
    if shown and shown.macs.is_complete and shown.macs.value and not shown.macs.formula:
        return f" ({macs.value / shown.macs.value:.1%})"
    return ""


def blocks_record(graph: Graph, shown: ShownTotals | None) -> list[dict[str, Any]] | None:
    """The repeated blocks as JSON, or `None` if the graph is too large to search for them."""
    if len(graph.nodes) > MOST_LAYERS:
        return None
    return [
        {
            "name": block.name,
            "count": len(block.first_layers),
            "first_layers": block.first_layers,
            "shapes_known": block.has_known_shapes,
            "each": _cost_record(block.each, shown),
            "all": _cost_record(block.all, shown),
        }
        for block in _blocks(graph)
    ]


def _cost_record(cost: BlockCost, shown: ShownTotals | None) -> dict[str, Any]:
    is_known = shown is not None and cost.macs.is_complete
    return {
        "layers": cost.layers,
        "parameters": _exact(cost.parameters),
        "macs": cost.macs.number if is_known else None,
        "macs_text": cost.macs.formula or None if is_known else None,
    }


def _exact(total: Sum) -> int | None:
    return total.value if total.is_complete else None
