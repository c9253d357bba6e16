"""A placement as findings, as a sentence, as an overlay and as a record for JSON."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from netloupe import advice
from netloupe.analysis.check.profile.placement import Group, Placement
from netloupe.analysis.overlay import Overlay
from netloupe.model import Details, Finding, Graph
from netloupe.model.text import list_some, plural


def operator_counts(group: Group) -> str:
    counts = Counter(node.op for node, _ in group).most_common()
    return list_some([f"{count:,} {op}" for op, count in counts], 8)


def group_finding(placement: Placement, group: Group) -> Finding:
    """One finding for a group of layers, attached to the first layer and quoting its values."""
    (node, verdict), count = group[0], len(group)
    details: Details = {**verdict.details, "layers": count, "names": [node.name for node, _ in group]}
    others = f" The same holds for {plural(count, 'layer')} in all: {operator_counts(group)}." if count > 1 else ""
    if verdict.place == "cpu":
        message = f"falls back from {placement.profile.name} to the CPU: {verdict.reason}.{others}"
        return Finding("error", "cpu-fallback", message, node, details)
    remedy = (
        f" If sizes are free, {advice.GIVE_INPUT_SIZES}."
        if "size" in verdict.reason or "shape" in verdict.reason
        else ""
    )
    remedy = remedy if "can't be evaluated" in verdict.reason else ""
    message = f"is not checked for {placement.profile.name}: {verdict.reason}.{others}{remedy}"
    return Finding("error", "fallback-unknown", message, node, details)


def placement_findings(placement: Placement) -> Iterator[Finding]:
    yield from model_findings(placement)
    yield from (group_finding(placement, group) for group in placement.groups())
    message = f"{placement.profile.name}: {summary(placement)}"
    yield Finding("info", "target-summary", message, details=_totals(placement))


def model_findings(placement: Placement) -> Iterator[Finding]:
    """The findings that concern the whole model and no particular layer."""
    profile, pieces, limit = placement.profile, placement.pieces.on_target, placement.profile.max_pieces
    if placement.needs_conversion:
        message = (
            f"{profile.name} runs {profile.format} models, not {placement.model.format}, so this is only an estimate. "
            "Element types, quantisation, ranks and the order of axes depend on the conversion, and are not checked. "
            "Convert the model, and check it again."
        )
        details: Details = {"value": placement.model.format, "expected": profile.format}
        yield Finding("error", "fallback-unknown", message, details=details)
    for name, suggestion in placement.unknown_names.items():
        owner = profile.format or "any format"
        cause = f"{name!r:.100} is neither an operator of {owner} nor a kind, so it allows no layer."
        message = f"{profile.name}: {cause}" + (f" Did you mean {suggestion}?" if suggestion else "")
        yield Finding("warning", "unknown-target-name", message, details={"value": name, "expected": suggestion})
    if limit is not None and pieces > limit:
        message = f"{profile.name} would run {plural(pieces, 'piece')}, which is over the budget of {limit:,}."
        yield Finding("error", "over-budget", message, details={"value": pieces, "limit": limit, "unit": "pieces"})


def placement_overlay(placement: Placement, graph: Graph) -> Overlay:
    on_cpu = set(placement.nodes("cpu"))
    unknown = sum(node.graph is graph for node in placement.nodes("unknown"))
    numbers: list[float | None] = [1 if node in on_cpu else None for node in graph.nodes]
    return Overlay(f"Fallbacks: {placement.profile.name}", numbers, "on CPU", unknown=unknown)


def _totals(placement: Placement) -> dict[str, Any]:
    on_target = placement.nodes("target")
    return {
        "total": len(placement.layers),
        "on_target": len(on_target),
        "on_cpu": len(placement.nodes("cpu")),
        "not_checked": len(placement.nodes("unknown")),
        "pieces": sum(placement.pieces),
        "target_pieces": placement.pieces.on_target,
        "cpu_pieces": placement.pieces.on_cpu,
        "macs": placement.macs(list(placement.layers)),
        "target_macs": placement.macs(on_target),
    }


def summary(placement: Placement) -> str:
    totals = _totals(placement)
    total, on_cpu, unchecked = totals["total"], totals["on_cpu"], totals["not_checked"]
    pieces = plural(totals["pieces"], "piece")
    if not total:
        return "The model has no layer that computes."
    if on_cpu == total:
        return f"The target runs no layer: {'all ' * (total > 1)}{total:,} fall{'s' * (total == 1)} back to the CPU."
    if on_cpu:
        layers = f"{on_cpu:,} of {plural(total, 'layer')} {'falls' if on_cpu == 1 else 'fall'} back to the CPU"
    elif unchecked or placement.needs_conversion:
        layers = f"Of {plural(total, 'layer')}, none is known to fall back to the CPU"
    else:
        return f"No layer falls back to the CPU: the target runs {'all ' * (total > 1)}{total:,}, in {pieces}."
    counts = placement.pieces
    pieces = f"{pieces}: {counts.on_target:,} on the target and {counts.on_cpu:,} on the CPU"
    share = _share(placement.macs([*placement.nodes("target"), *placement.nodes("unknown")]), totals["macs"])
    if not unchecked:
        return f"{layers}. That makes {pieces}. {share}".rstrip()
    then = share and f"Then {share[0].lower()}{share[1:]}"
    layers += f", and {unchecked:,} {'is' if unchecked == 1 else 'are'} not checked"
    return f"{layers}. If the target runs what is not checked, that makes {pieces}. {then}".rstrip()


def _share(part: int | None, whole: int | None) -> str:
    if whole == 0:
        return ""
    if part is None or whole is None:
        return "The share of the MACs that stays on the target is not known."
    # Rounded down, so that 100% means all.
    return f"{1000 * part // whole / 10:g}% of the MACs stay on the target."


def placement_record(placement: Placement) -> dict[str, Any]:
    profile = placement.profile
    layers = [
        {
            "node": node.name,
            "op": node.op,
            "graph": node.graph and node.graph.name,
            "index": node.index,
            "place": verdict.place,
            "reason": verdict.reason,
            "details": verdict.details,
        }
        for node, verdict in placement.layers.items()
        if verdict
    ]
    about = {key: getattr(profile, key) or None for key in ("name", "title", "source", "version", "format")}
    return {**about, "is_estimate": placement.needs_conversion, **_totals(placement), "layers": layers}
