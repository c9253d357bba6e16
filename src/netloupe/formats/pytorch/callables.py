"""Judging what a pickle would import and call if Python loaded it."""

from __future__ import annotations

from collections.abc import Mapping

from netloupe.formats.pytorch.rebuilding import REBUILDERS
from netloupe.model import Finding
from netloupe.model.text import list_some
from netloupe.wire.pickle import Use

Uses = Mapping[str, set[Use]]


def unsafe_calls(uses: Uses) -> list[str]:
    return [
        name
        for name, how in uses.items()
        if "called" in how and name not in REBUILDERS and not name.startswith(("torch.device", "numpy", "_codecs"))
    ]


def call_findings(uses: Uses, file: str) -> list[Finding]:
    names = unsafe_calls(uses)
    message = f"{file}: its pickle asks for a call of {list_some(names)}. Nothing was run."
    return [Finding("error", "unsafe-call", message, details={"names": names})] if names else []
