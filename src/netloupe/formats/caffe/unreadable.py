"""The layers that stand for text with a syntax error, and the findings about them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping

from netloupe.catalog import Attribute, Operator, Port, Weight
from netloupe.formats.caffe.net import Layer, Net
from netloupe.formats.caffe.records import Damage
from netloupe.model import Finding, Graph, Node
from netloupe.model.text import list_some

UNREADABLE = Operator(
    name="Unreadable",
    summary="Stands for lines of the file that have a syntax error. Its type, weights and cost are unknown.",
    inputs=(Port("input", optional=True, variadic=True),),
    outputs=(Port("output", optional=True, variadic=True),),
    weights=(Weight("weight", optional=True),),
    attributes=(Attribute("place", type="string"),),
    rule="unreadable",
)
_MAX_FINDINGS = 10


def unreadable_reason(lines: str) -> str:
    return f"{lines} of the file can't be read"


def connect_unreadable(net: Net) -> None:
    """Repair the names and blobs of unreadable layers, so that their damage causes no further findings.

    A blob that is read but never written is taken to come from the last unreadable layer before its reader.
    """
    written = set(net.fields.get("input", ()))
    name_counts = Counter(layer.name for layer in net.layers)
    latest: Layer | None = None
    for layer in net.layers:
        if layer.unreadable_lines:
            latest = layer
            layer.name = layer.name if layer.name and name_counts[layer.name] == 1 else layer.unreadable_lines
            layer.bottoms = [bottom for bottom in layer.bottoms if bottom in written]
            layer.tops = list(dict.fromkeys(layer.tops))
        elif latest:
            latest.tops += [bottom for bottom in dict.fromkeys(layer.bottoms) if bottom not in written]
            written.update(layer.bottoms)
        written.update(layer.tops)
    for layer in net.layers:
        if layer.unreadable_lines and not layer.tops:
            layer.tops = layer.bottoms[:1]  # it may have worked in place, so later readers can't trust that blob


def syntax_findings(net: Net, nodes: Mapping[Layer, Node], main: Graph) -> Iterator[Finding]:
    """One finding for each kind of syntax error."""
    kinds: dict[str, list[Damage]] = {}
    for damage in net.damage:
        kinds.setdefault(damage.error.problem, []).append(damage)
    groups = list(kinds.values())
    if len(groups) > _MAX_FINDINGS:
        groups[_MAX_FINDINGS - 1 :] = [[damage for group in groups[_MAX_FINDINGS - 1 :] for damage in group]]
    # `check` skips a finding whose layer is in another phase, but Caffe refuses the file in every phase.
    shown = {layer.unreadable_lines: node for layer, node in nodes.items() if node.graph is main}
    for first, *others in groups:
        cause = str(first.error).removesuffix(".")
        message = cause if cause.endswith("?") else f"{cause}."
        if others:
            message += f" There are errors also at {list_some([f'line {other.error.line:,}' for other in others])}."
        if lost := [damage.lines for damage in (first, *others) if damage.lines]:
            message += f" The totals leave out {list_some(lost)}."
        node = shown.get(first.lines) if first.lines else None
        yield Finding("error", "damaged-file", f"{message} Caffe refuses the file until that is corrected.", node)
