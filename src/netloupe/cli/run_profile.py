"""netloupe run --profile"""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from netloupe.analysis.overlay.profiles.saved import saved_record
from netloupe.analysis.overlay.timing import profile_overlay
from netloupe.cli import overlay_table
from netloupe.model.text import format_count
from netloupe.running.profiling import WARM_UP, Measurement, with_rates
from netloupe.storage.output import replacing


def record(measurement: Measurement, circumstances: dict[str, Any]) -> dict[str, Any]:
    """The measurement as JSON, which --json prints, -o saves and --overlay reads."""
    saved = saved_record(measurement.profile, measurement.samples.sizes)
    runs = {"runs": measurement.runs, "warm_up_runs": WARM_UP}
    head = {"format": saved["format"], "file": measurement.model.name, "runtime": circumstances["runtime"]}
    return head | {"data": circumstances["data"]} | runs | saved


def save(saved: dict[str, Any], output: str, inputs: Sequence[Path]) -> None:
    with replacing(output, inputs) as file:
        file.write(json.dumps(saved, indent=1).encode() + b"\n")


def show(measurement: Measurement) -> None:
    model = measurement.model
    profile = with_rates(measurement)
    overlay = profile_overlay(profile, model.graph)
    sized = overlay_table.at_measured_sizes(model, overlay)
    assert overlay.timing
    nodes = [node for node in sized.graph.nodes if overlay.timing.leads[node.index] is not None]
    overlay_table.show_table(overlay, nodes, lambda node: "" if node.macs == 0 else format_count(node.macs))
    overlay_table.show_summary(overlay, sized.graph)
