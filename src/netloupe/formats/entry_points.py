"""The entry points that installed packages declare."""

from __future__ import annotations

import contextlib
import importlib
import os
import re
import sys
from collections.abc import Iterator
from functools import reduce
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

_METADATA_FOLDERS = (".dist-info", ".egg-info")


def entry_points(group: str) -> list[str]:
    """References such as `package.module:NAME`, as `importlib.metadata` would find them.

    Importing and asking that takes a seventh of our start-up, so packages in plain folders are read directly.
    """
    if _has_only_plain_folders():
        return [reference for text in _declarations() for reference in _references(text, group)]
    from importlib import metadata

    return [entry.value for entry in metadata.entry_points(group=group)]


def load_entry_point(reference: str) -> Any:
    module, _, attributes = reference.partition("[")[0].partition(":")  # extras may follow in brackets
    return reduce(getattr, attributes.replace(".", " ").split(), importlib.import_module(module.strip()))


def _has_only_plain_folders() -> bool:
    """False if packages may also be in ZIP files or eggs, or be known only to another finder."""
    finders = [finder for finder in sys.meta_path if hasattr(finder, "find_distributions")]
    # Path.is_file raises an error for a place that may not be entered.
    is_packed = any(os.path.isfile(place) or str(place).endswith(".egg") for place in sys.path)  # noqa: PTH113
    return finders == [PathFinder] and not is_packed


def _declarations() -> Iterator[str]:
    """The entry_points.txt of each package. Of two packages with one name, the earlier on the path counts."""
    seen = set()
    for folder in map(Path, sys.path):
        try:
            names = os.listdir(folder)  # noqa: PTH208
        except OSError:
            continue
        for name in names:
            if not name.lower().endswith(_METADATA_FOLDERS):
                continue
            package = re.sub(r"[_.]+", "_", name.rpartition(".")[0].partition("-")[0].lower())
            if package not in seen:
                seen.add(package)
                with contextlib.suppress(OSError):
                    yield folder.joinpath(name, "entry_points.txt").read_bytes().decode(errors="replace")


def _references(text: str, group: str) -> Iterator[str]:
    section = None
    for line in map(str.strip, text.splitlines() if group in text else ()):
        if line.startswith("[") and line.endswith("]"):
            section = line.strip("[]")
        elif section == group and line and not line.startswith("#"):
            yield line.partition("=")[2].strip()
