"""A diff as JSON."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from netloupe.analysis.diff import Diff, Match
from netloupe.analysis.diff.measurements import Closeness, LayerAccuracy, OutputAccuracy, Run
from netloupe.model import Model, Node

_MAX_DECIBELS = 999.0
"""Replaces an infinite SNR. JSON has no infinity, and null would lose the sign: exact or entirely wrong."""


def diff_record(result: Diff, left: Model, right: Model) -> dict[str, Any]:
    return {
        "left": left.name,
        "right": right.name,
        "verdict": result.verdict,
        "same": result.verdict == "same",
        "first": result.first and _match_record(result.first),
        "unchecked": [
            _layers(match) | {"part": match.uncompared_part, "reason": match.uncompared} for match in result.unchecked
        ],
        "notes": list(result.notes),
        "run": result.run and _run_record(result.run),
        "moved": [
            {"name": each.name, "relative_change": each.relative, "max_difference": each.comparison.max_difference}
            for each in result.moved
        ],
        "matches": [_match_record(match) for match in result.matches],
        "removed": _node_records(result.removed),
        "added": _node_records(result.added),
    }


def _node_records(nodes: Sequence[Node]) -> list[dict[str, Any]]:
    return [{"name": node.name, "op": node.op, "position": node.index} for node in nodes]


def _layers(match: Match) -> dict[str, Any]:
    return {"left": _node_records(match.left), "right": _node_records(match.right)}


def _match_record(match: Match) -> dict[str, Any]:
    record = _layers(match) | {
        "changes": [change._asdict() for change in match.changes],
        "weights": [comparison._asdict() for comparison in match.weights],
        "uncompared": match.uncompared or None,
    }
    return record | {"accuracy": _accuracy_record(match.accuracy)} if match.accuracy else record


def _run_record(run: Run) -> dict[str, Any]:
    return {
        "passed": run.has_passed,
        "runtimes": dict(zip(("left", "right"), run.runtimes, strict=True)),
        "data": run.data,
        "samples": run.samples,
        "outputs": [_output_record(output) for output in run.outputs],
        "ranking": [_layers(match) | _accuracy_record(match.accuracy) for match in run.ranking if match.accuracy],
        "notes": list(run.notes),
    }


def _output_record(output: OutputAccuracy) -> dict[str, Any]:
    figures = _closeness_record(output.closeness) or dict.fromkeys(Closeness._fields)
    return {
        "left_value": output.left_value,
        "right_value": output.right_value or None,
        "passed": output.has_passed,
        **figures,
        "min_snr": _decibels(output.min_snr),
        "failure": output.failure or None,
        "unmeasured": output.unmeasured or None,
    }


def _accuracy_record(accuracy: LayerAccuracy) -> dict[str, Any]:
    return {
        "left_value": accuracy.left_value,
        "right_value": accuracy.right_value,
        "accumulated": _closeness_record(accuracy.accumulated),
        "alone": _closeness_record(accuracy.alone),
        "expected_snr": _decibels(accuracy.expected_snr),
        "suspect": accuracy.is_suspect,
        "cause": accuracy.cause or None,
        "unmeasured": accuracy.unmeasured or None,
    }


def _closeness_record(closeness: Closeness | None) -> dict[str, Any] | None:
    return None if closeness is None else closeness._asdict() | {"snr": _decibels(closeness.snr)}


def _decibels(snr: float | None) -> float | None:
    return None if snr is None else max(-_MAX_DECIBELS, min(snr, _MAX_DECIBELS))
