"""Target profiles: which layers a device runs, and which fall back to the CPU. docs/targets.md describes the file."""

from __future__ import annotations

from pathlib import Path


def shipped_profiles() -> dict[str, Path]:
    """The profiles that come with netloupe, by name."""
    return {path.stem: path for path in sorted(Path(__file__).with_name("shipped").glob("*.yaml"))}
