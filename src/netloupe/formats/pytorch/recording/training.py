"""Whether a program was saved in training mode, as far as that changes what it computes."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.operands import ported_inputs
from netloupe.model import Finding, Graph, Node
from netloupe.model.text import list_some


def training_findings(graphs: Sequence[Graph]) -> list[Finding]:
    names = [f"{node.name} ({node.op})" for graph in graphs for node in graph.nodes if _differs_after_eval(node)]
    if not names:
        return []
    cause = f"it was saved in training mode, so {list_some(names):.300} won't compute as in inference"
    return [Finding("warning", "training-mode", f"{cause}. Call eval() before you trace, script or export it.")]


def _differs_after_eval(node: Node) -> bool:
    if True not in map(node.attributes.get, ("train", "training")):
        return False
    if node.kind == "batch_norm":  # without stored statistics it uses those of the batch in either mode
        return any(port.name == "running_mean" for port, _ in ported_inputs(node))
    return 0 not in map(node.attributes.get, ("p", "dropout"))
