"""The requests about target profiles."""

from __future__ import annotations

from typing import Literal

from netloupe.viewer.protocol.common import Address, Message, OverlayNumbers


class Targets(Message):
    names: list[str]
    """The profiles that can be chosen."""
    start: str | None
    """The profile that the viewer was started with."""


class TargetChoice(Address):
    name: str
    """One of `Targets.names`. The page can't request a path."""


class Cause(Message):
    """Why some layers of the graph fall back to the CPU, or are not checked."""

    place: Literal["cpu", "unknown"]
    operators: str
    nodes: list[int]
    reasons: list[str]
    """Each distinct explanation. There may be several, since the layers' values may differ."""
    reason: list[int]
    """For each of `nodes`, an index into `reasons`."""


class TargetPlacement(Message):
    title: str
    version: str
    summary: str
    warnings: list[str]
    """Warnings about the whole model, such as a budget that it exceeds."""
    causes: list[Cause]
    overlay: OverlayNumbers
    """An overlay with 1 for each layer on the CPU."""
