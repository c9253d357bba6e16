"""What a profiler has measured, in terms that all profilers share."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from netloupe.analysis.overlay.overlay import Reason
from netloupe.model import Node
from netloupe.model.text import list_some

Sizes = tuple[int, ...]

CUT_SHORT = "The file is cut short."

_LONGEST_TIME = 1e15
_LIST_START = re.compile(r'\s*(?:\{.{0,500}?"traceEvents"\s*:\s*)?\[', re.DOTALL)
_SEPARATOR = re.compile(r"[\s,]*")
_LONGEST_TOKEN = 8
"""A JSON error this close to the end means that the text was cut in the middle of a word or a number."""


class Kernel(Struct, eq=False):
    """One piece of work that a runtime has timed."""

    name: str
    time: float
    """The kernel's time in one run of the model, in milliseconds."""
    op: str = ""
    layers: list[Node] = []
    """The layers that the kernel computes, as far as they have been matched."""
    reason: Reason = "unknown"
    """Why the kernel has no layers, if it has none."""
    number: int | None = None
    """The runtime's own index of the kernel."""
    inputs: Sequence[Sizes] = ()
    outputs: Sequence[Sizes] = ()


class Profile(Struct, kw_only=True):
    source: str
    """The profiler, and the statistic taken over its runs."""
    kernels: list[Kernel]
    notes: list[str] = []
    sizes: Mapping[str, Sizes] = {}
    """The measured input shapes, where they differ from the model's."""
    macs: Sequence[int | None] | None = None
    """Each layer's MACs at the measured sizes. `None` if those are the model's own sizes."""
    columns: Sequence[str] = ()
    column: str = ""


class NoSuchColumnError(ValueError):
    def __init__(self, choice: str, columns: Sequence[str]) -> None:
        super().__init__(f"has no column {choice[:40]} with times. Choose from {list_some(columns, 8)}.")
        self.columns = columns


def choose_column(choice: str | None, columns: Sequence[str]) -> str:
    """Picks a column by its name in any case, or by its number from 1. The first is the default."""
    wanted = (choice or columns[0]).strip().casefold()
    for number, column in enumerate(columns, 1):
        if wanted in (column.casefold(), str(number)):
            return column
    raise NoSuchColumnError(choice or "", columns)


def as_time(value: Any, place: str) -> float:
    try:
        time = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        time = math.nan
    if not 0 <= time < _LONGEST_TIME:
        raise ValueError(f"{place}: {value!r:.40} is not a time")
    return time


def json_records(text: str) -> tuple[list[dict[str, Any]], bool]:
    """The objects of a JSON list, and whether it is cut short, as it is when a profiled program is killed."""
    start = _LIST_START.match(text)
    if start is None:
        raise ValueError("should be a JSON list of records")
    # trtexec writes names as they are, with any control characters.
    decoder, position, records = json.JSONDecoder(strict=False), start.end(), list[dict[str, Any]]()
    length = len(text.rstrip())
    while (separator := _SEPARATOR.match(text, position)) and (position := separator.end()) < length:
        if text[position] == "]":
            return records, False
        try:
            record, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            if error.pos >= length - _LONGEST_TOKEN or error.msg.startswith("Unterminated"):
                break
            raise ValueError(f"line {error.lineno}: is not valid JSON: {error.msg}") from None
        except RecursionError:
            raise ValueError("is nested too deeply") from None
        if isinstance(record, dict):
            records.append(record)
    return records, True


def of_another_model(evidence: str) -> ValueError:
    return ValueError(f"is a profile of another model: {evidence}")


def require_own_names(kernels: Sequence[Kernel]) -> None:
    """Rejects a profile whose names are mostly unknown. A few may match by chance, such as Conv_0."""
    unknown = [kernel.name[:60] for kernel in kernels if not kernel.layers and kernel.reason == "unknown"]
    matched = sum(bool(kernel.layers) for kernel in kernels)
    if not matched and unknown:
        raise of_another_model(f"none of its names, such as {unknown[0]}, is a layer of this graph")
    if not matched:
        example = f", such as {kernels[0].name[:60]}," if kernels else ""
        raise ValueError(f"none of its kernels{example} can be traced to a layer of this graph")
    if len(unknown) > max(matched, 2):
        raise of_another_model(f"{len(unknown):,} of its names, such as {unknown[0]}, are no layers of this graph")
