"""Resolves the user's `target`: a shipped profile, a format, or a file with a profile or a list of operators."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from netloupe.analysis.check.profile import shipped_profiles
from netloupe.analysis.check.target import file_target, format_target, target_findings
from netloupe.errors import InputError
from netloupe.formats.registry import installed_formats
from netloupe.model import Finding, Model
from netloupe.storage import FileSource, Source, read_text

if TYPE_CHECKING:
    from netloupe.analysis.check.profile.placement import Placement
    from netloupe.analysis.check.profile.reading import Profile

_MARKER = re.compile(r"(?im)^[^#\n]{0,200}?\bnetloupe[_-]target[\"']?\s*[:=]")
# A list may have the title "operators:" too, so it takes a condition or another key to make a profile.
_UNMARKED = re.compile(r"(?im)^(all_layers|budgets) *:|^[ \t-]+[^#\n]{0,200}?\w *([<>=]=|[<>] *\d)")


class Outcome(NamedTuple):
    findings: list[Finding]
    budgets: Mapping[str, int] = {}
    """A profile's budgets, as keyword arguments of `budget_findings`."""
    placement: Placement | None = None


def format_names() -> list[str]:
    return [format.name for format in installed_formats() if format.catalog]


def is_target_name(name: str) -> bool:
    return name.lower() in (*shipped_profiles(), *format_names())


def target_path(target: str | os.PathLike[str], *, formats: bool = True) -> Path:
    """The path of a shipped profile, or of the user's file. A profile's name wins over a file of that name."""
    if isinstance(target, str) and (shipped := shipped_profiles().get(target.lower())):
        return shipped
    if not os.path.lexists(target):
        raise InputError(f"{os.fspath(target)}: no such file, {other_choices(formats=formats)}")
    return Path(target)


def other_choices(*, formats: bool = True) -> str:
    more = f", nor one of the formats {', '.join(format_names())}" if formats else ""
    return f"and not one of the profiles {', '.join(shipped_profiles())}{more}."


def profile_at(path: Path) -> Profile:
    if profile := profile_in(FileSource(path)):
        return profile
    raise InputError(f"{path.name}: is no target profile. Those begin with `netloupe_target: 1`.")


def profile_in(source: Source) -> Profile | None:
    """Parses a file as a profile. `None` if it is a list of operators instead."""
    text = read_text(source)
    if not _MARKER.search(text) and not (re.search(r"(?im)^operators *:", text) and _UNMARKED.search(text)):
        return None
    from netloupe.analysis.check.profile.reading import read_profile

    return read_profile(text, source.name)


def check_target(model: Model, target: str | os.PathLike[str] | Source) -> Outcome:
    for format in installed_formats():
        if format.catalog and isinstance(target, str) and format.name == target.lower():
            return Outcome(list(target_findings(model, format_target(format.name, format.catalog(), model))))
    source = target if isinstance(target, Source) else FileSource(target_path(target))
    if (profile := profile_in(source)) is None:
        return Outcome(list(target_findings(model, file_target(source, model))))
    from netloupe.analysis.check.profile.placement import place_layers
    from netloupe.analysis.check.profile.report import placement_findings

    placement = place_layers(model, profile)
    return Outcome(list(placement_findings(placement)), profile.budgets, placement)
