"""Which layers of the displayed graph a target device runs."""

from __future__ import annotations

import copy
from pathlib import Path
from typing import TYPE_CHECKING, cast

from netloupe.advice import without_options
from netloupe.analysis.check.profile import shipped_profiles
from netloupe.viewer.handlers.call import Call
from netloupe.viewer.protocol.common import Address, OverlayNumbers
from netloupe.viewer.protocol.targets import Cause, TargetChoice, TargetPlacement, Targets
from netloupe.viewer.replies import RequestError
from netloupe.viewer.workspace import Workspace

if TYPE_CHECKING:
    from netloupe.analysis.check.profile.placement import Group
    from netloupe.analysis.overlay import Overlay


def _files(workspace: Workspace) -> dict[str, Path]:
    own = {_name(workspace.target): workspace.target} if workspace.target else {}
    return shipped_profiles() | own


def _name(path: Path) -> str:
    return path.stem if path in shipped_profiles().values() else path.name


def targets(call: Call[Address]) -> Targets:
    start = call.workspace.target
    return Targets(list(_files(call.workspace)), _name(start) if start else None)


def target(call: Call[TargetChoice]) -> TargetPlacement:
    """Place a graph's layers on a target.

    A subgraph is placed with its outermost graph. The profile is read each time, so that a reload shows edits to it.
    """
    from netloupe.analysis.check.budgets import budget_findings
    from netloupe.analysis.check.profile import report
    from netloupe.analysis.check.profile.placement import place_layers
    from netloupe.analysis.check.targets import profile_at

    if (path := _files(call.workspace).get(call.params.name)) is None:
        raise RequestError(f"There is no target named {call.params.name}.")
    profile, outermost, graph = profile_at(path), call.open_graph.outermost(), call.graph
    model = copy.copy(call.model)
    model.graph = outermost.analysed()
    placement = outermost.remember(("target", path, path.stat().st_mtime_ns), lambda: place_layers(model, profile))
    found = [*report.model_findings(placement), *budget_findings(model, **profile.budgets)]
    groups = ([pair for pair in group if pair[0].graph is graph] for group in placement.groups())
    return TargetPlacement(
        title=profile.title,
        version=profile.version,
        summary=report.summary(placement),
        warnings=[without_options(finding.message) for finding in found],
        causes=[_cause(group, report.operator_counts(group)) for group in groups if group],
        overlay=_numbers(report.placement_overlay(placement, graph)),
    )


def _numbers(overlay: Overlay) -> OverlayNumbers:
    from netloupe.viewer.handlers.overlays import overlay_answer

    return cast("OverlayNumbers", overlay_answer(overlay).overlay)


def _cause(group: Group, operators: str) -> Cause:
    reasons: dict[str, int] = {}
    indices = [reasons.setdefault(verdict.reason, len(reasons)) for _, verdict in group]
    return Cause(group[0][1].place, operators, [node.index for node, _ in group], list(reasons), indices)
