"""The costs of models at several sizes, for `info --dim length=128,512,2048`. Each row is computed separately."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from netloupe.analysis.cost import totals_of
from netloupe.analysis.shown_costs import macs_per_sample, shown_totals
from netloupe.cli import terminal
from netloupe.cli.terminal import Column
from netloupe.errors import InputError
from netloupe.loading import load
from netloupe.model.text import UNKNOWN, format_bytes, format_count
from netloupe.storage.public_names import public_name

_MAX_ROWS = 256


class Row(NamedTuple):
    """One model's costs at one combination of sizes. `None` means unknown."""

    file: str
    dims: Mapping[str, int]
    macs: int | None
    macs_per_sample: int | None
    peak_memory: int | None
    peak_memory_per_sample: int | None
    """Set if the batch is the only size that is still free."""
    error: str | None
    """Why the model does not work at these sizes."""
    texts: tuple[str, str]
    """The MACs and the peak as the terminal shows them."""
    for_one_sample: bool

    def record(self) -> dict[str, Any]:
        return {key: value for key, value in self._asdict().items() if key not in ("texts", "for_one_sample")}


def sweep(paths: Sequence[str], loading: Mapping[str, Any], sizes: Mapping[str, Sequence[int]]) -> list[Row]:
    if (count := math.prod(map(len, sizes.values()))) > _MAX_ROWS:
        raise InputError(f"--dim gives {count:,} combinations of sizes, and the limit is {_MAX_ROWS}.")
    choices = [dict(zip(sizes, numbers, strict=True)) for numbers in itertools.product(*sizes.values())]
    return [_row(path, loading, dims) for path in paths for dims in choices]


def _row(path: str, loading: Mapping[str, Any], dims: dict[str, int]) -> Row:
    model = load(path, **{**loading, "dims": loading["dims"] | dims})
    totals = totals_of(model)
    shown, peak = shown_totals(model.graph, totals), totals.peak_memory
    errors = [each for each in (*model.findings, *model.graph.findings) if each.severity == "error"]
    return Row(
        public_name(path),
        dims,
        None if totals.uncounted else model.macs,
        None if shown and shown.uncounted else macs_per_sample(model, totals),
        peak.nbytes if peak and peak.is_complete else None,
        shown.peak.number if shown and shown.for_one_sample else None,
        str(errors[0]).removeprefix("error").strip() if errors else None,
        (shown.macs.text(format_count), shown.peak.text(format_bytes)) if shown else (UNKNOWN, UNKNOWN),
        bool(shown and shown.for_one_sample),
    )


def csv_table(rows: Sequence[Row]) -> tuple[list[str], list[list[Any]]]:
    """The header and the cells, with a column for each size."""
    figures = [key for key in rows[0].record() if key not in ("file", "dims")]
    cells = [[row.file, *row.dims.values(), *(getattr(row, key) for key in figures)] for row in rows]
    return ["file", *rows[0].dims, *figures], cells


def show(rows: Sequence[Row], *, names_files: bool) -> None:
    columns = [Column("Model", least=16)] * names_files + [Column(name, is_number=True) for name in rows[0].dims]
    columns += [Column("MACs", True, least=16), Column("Peak memory", True, least=16)]
    cells = [[row.file] * names_files + [*(f"{size:,}" for size in row.dims.values()), *row.texts] for row in rows]
    terminal.table(columns, cells, 0 if names_files else 2)
    if any(row.for_one_sample for row in rows):
        terminal.paragraph("Where the batch is free, these are for one sample.", indent=0 if names_files else 2)
    for row in rows:
        if row.error:
            sizes = ", ".join(f"{name} = {size:,}" for name, size in row.dims.items())
            terminal.paragraph(f"{row.file} at {sizes}: {row.error}", "error", "red", indent=7, err=True)
