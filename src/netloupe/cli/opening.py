"""Opens a model for a command that prints a result and exits."""

from __future__ import annotations

import gc
from collections.abc import Mapping
from typing import Any

from netloupe.cli import terminal
from netloupe.collector import collector_paused
from netloupe.loading import load
from netloupe.model import Model

_MAX_WARNINGS = 5


def open_model(path: str, loading: Mapping[str, Any]) -> Model:
    """Load a model and infer its shapes."""
    with collector_paused():
        model = load(path, **loading)
        model.graph.analyse()
        gc.freeze()  # the model lives until the command ends, so the collector need not scan it
    return model


def show_warnings(model: Model) -> None:
    """Print the warnings and errors from opening the model on stderr, since they may affect the figures."""
    findings = [finding for finding in (*model.findings, *model.graph.findings) if finding.severity != "info"]
    for finding in findings[:_MAX_WARNINGS]:
        terminal.show_finding(finding, err=True)
    if len(findings) > _MAX_WARNINGS:
        terminal.paragraph(f"`netloupe check` lists {len(findings) - _MAX_WARNINGS:,} more.", err=True)
