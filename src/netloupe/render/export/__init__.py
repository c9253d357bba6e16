"""Writes a model as a picture (SVG, PNG, PDF), for Graphviz (DOT), or as data (JSON)."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from netloupe.collector import collector_paused
from netloupe.environment import IN_BROWSER, NeedsInstallationError
from netloupe.errors import InputError, within_memory
from netloupe.render.export.dot import to_dot
from netloupe.render.export.job import Job, Options, plan
from netloupe.render.export.png import to_png
from netloupe.render.export.record import to_json
from netloupe.render.export.svg import to_svg
from netloupe.storage.output import check_output, replacing
from netloupe.storage.public_names import public_name

__all__ = ["FORMATS", "Format", "Job", "Options", "format_named", "plan", "save"]


class Format(NamedTuple):
    media_type: str
    to_bytes: Callable[[Job], bytes]


def _to_pdf(job: Job) -> bytes:
    if IN_BROWSER:
        raise NeedsInstallationError("Export as PDF", "export", job.model.name, "-o", "model.pdf")
    if importlib.util.find_spec("reportlab") is None:
        raise InputError('PDF needs an extra package: pip install "netloupe[pdf]". SVG is a vector format too.')
    from netloupe.render.export.pdf import to_pdf

    return to_pdf(job)


FORMATS: Mapping[str, Format] = MappingProxyType(
    {
        "svg": Format("image/svg+xml", to_svg),
        "png": Format("image/png", to_png),
        "pdf": Format("application/pdf", _to_pdf),
        "dot": Format("text/vnd.graphviz", to_dot),
        "json": Format("application/json", to_json),
    }
)
"""The export formats by file extension."""


def format_named(path: str | os.PathLike[str], formats: Mapping[str, Format], others: Sequence[str] = ()) -> Format:
    """The format that a file's extension asks for. `others` are extensions that the caller has dealt with."""
    format = formats.get(Path(path).suffix.lower().removeprefix("."))
    if format is None:
        name = public_name(os.fspath(path))
        raise InputError(f"{name}: the extension picks the format, and is one of .{', .'.join([*formats, *others])}")
    return format


@collector_paused()
def save(job: Job, path: str | os.PathLike[str], format: Format) -> None:
    """Export to a file. A failure leaves an existing file as it was, and the job's inputs are never replaced."""
    check_output(path, job.input_files)
    content = within_memory(lambda: format.to_bytes(job), f"{job.model.name}: exporting it")
    with replacing(path, job.input_files) as file:
        file.write(content)
