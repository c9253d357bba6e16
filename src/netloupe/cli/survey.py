"""The table that `info` prints for several models, with one row each."""

from __future__ import annotations

import functools
import os
import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import takewhile
from multiprocessing import active_children, get_context
from pathlib import Path
from typing import Any, NamedTuple

from netloupe.analysis.cost import totals_of
from netloupe.analysis.shown_costs import macs_per_sample
from netloupe.cli import terminal
from netloupe.cli.terminal import Column
from netloupe.errors import ModelError
from netloupe.formats.detection import UnknownFormatError, formats_named_by
from netloupe.formats.folders import main_file
from netloupe.loading import load
from netloupe.model.text import UNKNOWN, format_bytes, format_count
from netloupe.storage.listing import Listing
from netloupe.storage.public_names import public_name

_MAX_WORKERS = 8


class Row(NamedTuple):
    """One model's totals. `None` means unknown. If `uncounted` is not 0, the figures are lower bounds."""

    file: str
    format: str | None = None
    layers: int | None = None
    parameters: int | None = None
    weight_bytes: int | None = None
    macs: int | None = None
    batch: int | None = None
    uncounted: int | None = None
    error: str | None = None
    macs_per_sample: int | None = None


class _Job(NamedTuple):
    path: str
    is_named: bool
    """False for a file that was merely found in a folder, and may be anything."""
    main_file: str | None = None
    """The name of the main file, if `path` is a folder that is itself a model."""


class _Result(NamedTuple):
    row: Row
    companions: tuple[Path, ...] = ()
    size: int = 0


def survey(paths: Sequence[str], loading: Mapping[str, Any]) -> list[Row]:
    jobs = [job for path in paths for job in _jobs(path)]
    work = functools.partial(_summarise, loading)
    workers = min(len(jobs), os.cpu_count() or 1, _MAX_WORKERS)
    results = list(map(work, jobs)) if workers <= 1 else _in_parallel(work, jobs, workers)
    rows = _one_row_a_model([(job, result) for job, result in zip(jobs, results, strict=True) if result])
    if not rows:
        raise ModelError(f"{', '.join(paths)}: no model file is in there")
    return rows


def _in_parallel(work: Callable[[_Job], _Result | None], jobs: Sequence[_Job], workers: int) -> list[_Result | None]:
    """Run the jobs in worker processes. Only this process handles Ctrl+C, or each worker would print a traceback."""
    with ProcessPoolExecutor(workers, get_context("spawn"), signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        try:
            futures = [pool.submit(work, job) for job in jobs]
            return list(terminal.with_progress((future.result() for future in futures), len(jobs), "Reading models"))
        except BrokenProcessPool:
            raise ModelError("netloupe info: a process that read a model was killed. Did memory run out?") from None
        except KeyboardInterrupt:
            for worker in active_children():
                worker.terminate()
            raise


def _one_row_a_model(results: Sequence[tuple[_Job, _Result]]) -> list[Row]:
    """Drop duplicate rows where a model's files each open it. Keep the folder's row, or else the smaller file's."""
    companions: set[Path] = set()
    dropped: set[_Job] = set()
    for job, result in sorted(results, key=lambda pair: -1 if pair[0].main_file else pair[1].size):
        if not job.is_named and Path(job.path, job.main_file or "").resolve() in companions:
            dropped.add(job)
        else:
            companions.update(result.companions)
    return [result.row for job, result in results if job not in dropped]


def _jobs(path: str) -> Iterator[_Job]:
    if not os.path.isdir(path):  # noqa: PTH112 (Path fails on long addresses)
        yield _Job(path, is_named=True)
        return
    for folder, subfolders, names in os.walk(path):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        if main := main_file(Listing(folder)):
            yield _Job(str(Path(folder)), False, main)
        yield from (_Job(str(Path(folder, name)), False) for name in sorted(names) if name != main and name[0] != ".")


def _summarise(loading: Mapping[str, Any], job: _Job) -> _Result | None:
    name = public_name(job.path)
    try:
        model = load(job.path, **loading)
        is_loose = not (job.is_named or job.main_file)
        if is_loose and len(model.files) > 1 and model.files[1].name == model.name != Path(job.path).name:
            return None  # a companion: its model has a row of its own
        totals = totals_of(model)
        per_sample = macs_per_sample(model, totals)
    except ModelError as error:
        is_reported = (
            job.is_named
            or job.main_file
            or not isinstance(error, UnknownFormatError)
            or bool(formats_named_by(job.path))
        )
        if not job.is_named and job.path.endswith("config.json") and "config.json" not in str(error):
            return None  # the error is about the weight file, which has its own row
        return _Result(Row(name, error=str(error))) if is_reported else None
    weight_bytes = totals.weight_bytes.value if totals.weight_bytes.is_complete else None
    figures = (model.parameters, weight_bytes, model.macs, totals.batch, len(totals.uncounted))
    row = Row(name, model.format, len(model.graph.nodes), *figures, macs_per_sample=per_sample)
    size = model.files[0].stat().st_size if model.files else 0
    return _Result(row, tuple(path.resolve() for path in model.files[1:]), size)


def show(rows: Sequence[Row]) -> None:
    columns = [Column("Model", least=16), Column("Format")]
    columns += [Column(title, is_number=True) for title in ("Layers", "Params", "Weights", "MACs", "Batch")]
    names = _without_common_folders([row.file for row in rows])
    terminal.table(columns, [[name, *_cells(row)] for name, row in zip(names, rows, strict=True)])
    for row in rows:
        if row.error:
            terminal.paragraph(row.error, "error", "red", indent=7, err=True)


def _without_common_folders(files: Sequence[str]) -> list[str]:
    levels = zip(*(Path(file).parent.parts for file in files), strict=False)
    common = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return [str(Path(*Path(file).parts[common:])) if common else file for file in files]


def _cells(row: Row) -> list[str]:
    if row.error:
        return ["error", "", "", "", "", ""]

    def total(figure: int | None) -> str:
        if figure is None or (row.uncounted and not figure):
            return UNKNOWN
        return ("≥" if row.uncounted else "") + format_count(figure)

    if row.macs is None and row.macs_per_sample is not None:  # only the batch is free, so these totals are complete
        figures = [format_count(row.parameters), format_bytes(row.weight_bytes), format_count(row.macs_per_sample), "1"]
    else:
        figures = [total(row.parameters), format_bytes(row.weight_bytes), total(row.macs), str(row.batch or "")]
    return [row.format or "", f"{row.layers:,}", *figures]
