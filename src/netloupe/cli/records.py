"""Machine-readable output: strict, versioned JSON, and CSV whose text no spreadsheet evaluates as a formula."""

from __future__ import annotations

import csv
import io
import itertools
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import click

from netloupe.errors import printable
from netloupe.model import Finding, Value

JSON_VERSION = 1

_PIECES_AT_ONCE = 4096
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def print_json(record: Mapping[str, Any]) -> None:
    """Print a record as JSON, in chunks, since the text may be far larger than the model."""
    pieces = json.JSONEncoder(allow_nan=False, indent=1).iterencode(_plain({"version": JSON_VERSION, **record}))
    while text := "".join(itertools.islice(pieces, _PIECES_AT_ONCE)):
        click.echo(text, nl=False)
    click.echo()


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def print_csv(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Print CSV in UTF-8, whatever the locale. An unknown value is an empty cell."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows([_cell(value) for value in row] for row in rows)
    click.echo(text.getvalue().encode(), nl=False)


def _cell(value: Any) -> Any:
    if not isinstance(value, str):
        return _plain(value)
    # A spreadsheet set to split at semicolons starts a new cell after each.
    parts = printable(value).split(";")
    return ";".join(f"'{part}" if part.lstrip(' "').startswith(_FORMULA_STARTS) else part for part in parts)


def refuse_both(as_json: bool, as_csv: bool) -> None:
    if as_json and as_csv:
        raise click.UsageError("Choose one of --json and --csv.")


def finding_record(finding: Finding) -> dict[str, Any]:
    node = finding.node
    return {
        "severity": finding.severity,
        "code": finding.code,
        "node": node and node.name,
        "op": node and node.op,
        "message": finding.message,
        "details": finding.details,
    }


def value_record(value: Value) -> dict[str, Any]:
    return {
        "name": value.name,
        "shape": value.shape,
        "axes": value.axes or None,
        "dtype": value.dtype,
        "origin": value.origin,
        "unknown": value.unknown and str(value.unknown),
    }
