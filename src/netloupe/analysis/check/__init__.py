"""What is broken or looks wrong in a model. docs/findings.md explains each code."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence

from netloupe.analysis.check.shapes import shape_findings
from netloupe.analysis.check.structure import missing_inputs, structure_findings
from netloupe.analysis.check.weights import weight_findings
from netloupe.analysis.check.wording import with_remedy
from netloupe.model import Finding, Model, Node, Tensor
from netloupe.rules import Semantics

Progress = Callable[[Sequence[Tensor]], Iterable[Tensor]]

_SEVERITIES = ("error", "warning", "info")
_MISWIRED = ("repeated-value", "port-count", "damaged-file")
_MAY_BE_REFUSED = ("unknown-operator", "repeated-name")
"""The warnings that are dropped if the format's runtime refuses the same layer, which is reported as an error."""


def check(
    model: Model, *, values: bool = True, progress: Progress = iter, target: str | os.PathLike[str] | None = None
) -> list[Finding]:
    """All findings about the main graph and the bodies of its layers: errors first, then in layer order.

    Args:
        model: What `load` returned.
        values: Whether to read the weights' values too, which takes time in proportion to their size.
        progress: Wraps the sequence of tensors to be read, as `tqdm` does.
        target: What to check the model against: a shipped profile such as "ethos-u55", a format, or the path of a
            profile or of a list of operators.

    Raises:
        ModelError: The target can't be found or read.
        RuntimeError: An internal error has kept a layer from being checked, so there is no verdict.
    """
    demanded = [] if target is None else _target_findings(model, target)
    graphs = model.graph.with_bodies()
    others = set(model.graphs) - set(graphs)
    findings = [finding for finding in model.findings if finding.node is None or finding.node.graph not in others]
    # In a damaged file, an invalid index also leaves an input missing, which need not be reported again.
    is_damaged = any(map(_is_damage, findings))
    if model.semantics and model.semantics.requires_inputs and not is_damaged:
        findings += [finding for graph in graphs for finding in missing_inputs(graph)]
    # An error already reported for a layer is the cause of any error in its lowering, so skip those.
    explained = {finding.node for finding in findings if finding.severity == "error"}
    refused: set[Node | None] = set()
    if isinstance(model.semantics, Semantics) and model.semantics.refusals and not is_damaged:
        before = set(explained)
        findings += model.semantics.refusals(graphs, explained)
        explained |= {finding.node for finding in findings if finding.severity == "error"}
        refused = explained - before
    for graph in graphs:
        found = (finding for finding in shape_findings(graph) if finding.node not in explained)
        findings += [finding for finding in found if not (is_damaged and finding.code == "port-count")]
    is_miswired = any(finding.code in _MISWIRED and finding.severity == "error" for finding in findings)
    structural = structure_findings(model, graphs, is_miswired)
    findings += [finding for finding in structural if not (finding.code in _MAY_BE_REFUSED and finding.node in refused)]
    misread = any(finding.code in ("weight-file-long", "weight-file-mismatch") for finding in findings)
    if values and not misread:
        findings += weight_findings(model.graph, progress)
    return in_order([*demanded, *map(with_remedy, findings)])


def _target_findings(model: Model, target: str | os.PathLike[str]) -> list[Finding]:
    from netloupe.analysis.check.budgets import budget_findings
    from netloupe.analysis.check.targets import check_target

    outcome = check_target(model, target)
    return [*outcome.findings, *budget_findings(model, **outcome.budgets)]


def _is_damage(finding: Finding) -> bool:
    return finding.code == "damaged-file" and finding.severity == "error"


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda f: (_SEVERITIES.index(f.severity), f.node.index if f.node else -1))
