"""netloupe run"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from netloupe.cli import terminal
from netloupe.cli.opening import open_model, show_warnings
from netloupe.cli.options import json_option, load_options
from netloupe.cli.records import print_json
from netloupe.cli.terminal import Column
from netloupe.limits import DEFAULT_TIMEOUT
from netloupe.model import Model, format_shape
from netloupe.model.text import list_some, plural
from netloupe.progress import Progress, no_progress
from netloupe.storage.names import from_system
from netloupe.storage.output import check_output, replacing

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array
    from netloupe.running import Runtime, Samples
    from netloupe.running.profiling import Measurement
    from netloupe.running.results import Results

_LABEL_WIDTH = 9
_COLUMNS = (
    Column("Value", least=16),
    Column("Shape", least=12),
    Column("Type"),
    *(Column(title, is_number=True) for title in ("Min", "Max", "Mean", "NaN")),
)


@click.command("run", short_help="Run a model, and show or save its outputs.")
@click.argument("path", metavar="MODEL")
@click.option("--data", metavar="FILE", help="The inputs: .npy, or .npz by input name. [default: random]")
@click.option("-o", "--output", metavar="FILE", help="Save the tensors as .npz, or the times from --profile as .json.")
@click.option(
    "--value",
    "names",
    type=from_system,
    multiple=True,
    metavar="NAME",
    help="Return this tensor, or this layer's outputs, instead of the model's outputs.",
)
@click.option("--all", "all_values", is_flag=True, help="Return the inputs and every layer's outputs.")
@click.option("--dequantize", is_flag=True, help="Return quantised tensors as real numbers, not integers.")
@click.option("--profile", is_flag=True, help="Measure each layer's time and MACs per second.")
@click.option(
    "--runs",
    type=click.IntRange(1),
    metavar="N",
    help="The number of runs for --profile. [default: 5 to 20, as many as fit in 10 s]",
)
@click.option(
    "--threads", type=click.IntRange(1, 256), metavar="N", help="The number of threads for --profile. [default: 1]"
)
@click.option(
    "--no-optimize", is_flag=True, help="With --profile, fuse no layers and use the kernels of an ordinary run."
)
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="The seed for the random inputs.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=DEFAULT_TIMEOUT,
    show_default=True,
    metavar="SECONDS",
    help="The time limit for loading the model, and for each sample.",
)
@json_option
@load_options
def command(
    path: str, data: str | None, output: str | None, as_json: bool, loading: dict[str, Any], **options: Any
) -> None:
    """Run a model in its own runtime, or else by converting it to ONNX. Install netloupe[run] first."""
    timing = {name: options.pop(name) for name in ("runs", "threads", "no_optimize")}
    is_profile = options.pop("profile")
    _check_usage(output, is_profile, timing, options)
    model = open_model(path, loading)
    inputs = [*model.files, *([Path(data)] if data else [])]
    if output:
        check_output(output, inputs)
    if is_profile:
        settings = {"runs": timing["runs"], "threads": timing["threads"] or 1, "optimize": not timing["no_optimize"]}
        settings |= {name: options[name] for name in ("seed", "timeout")}
        _profile(model, data, settings, output, inputs, as_json)
        return

    from netloupe.running.results import compute

    with _showing_progress() as progress:
        results = compute(model, data, progress=progress, **options)
    if output:
        _save(results.arrays, output, inputs)
    show_warnings(model)
    records = [_record(name, array) for name, array in results.arrays.items()]
    if as_json:
        print_json({"file": model.name, **_circumstances(results), "skipped": _skipped(results), "values": records})
    else:
        _show(results, records, output)


def _check_usage(output: str | None, is_profile: bool, timing: dict[str, Any], options: dict[str, Any]) -> None:
    ending = ".json" if is_profile else ".npz"
    if output is not None and not output.lower().endswith(ending):
        raise click.UsageError(f"The name after -o must end in {ending}{' with --profile' * is_profile}.")
    if not is_profile and any(timing.values()):
        raise click.UsageError("--runs, --threads and --no-optimize need --profile.")
    if is_profile and (options["names"] or options["all_values"] or options["dequantize"]):
        raise click.UsageError("--profile gives times, not values, so it takes no --value, --all or --dequantize.")


def _profile(
    model: Model, data: str | None, settings: dict[str, Any], output: str | None, inputs: list[Path], as_json: bool
) -> None:
    from netloupe.cli import run_profile
    from netloupe.running.profiling import measure

    with _showing_progress():
        measurement = measure(model, data, **settings)
    record = run_profile.record(measurement, _circumstances(measurement))
    if output:
        run_profile.save(record, output, inputs)
    show_warnings(model)
    if as_json:
        print_json(record)
        return
    _show_circumstances(measurement.runtime, measurement.samples._replace(items=measurement.samples.items[:1]))
    run_profile.show(measurement)
    if output:
        _line("Saved", f"{from_system(output)}, for --overlay")


@contextlib.contextmanager
def _showing_progress() -> Iterator[Progress]:
    """Show progress on a terminal's stderr right away, since loading the model or running a sample can take minutes."""
    if not sys.stderr.isatty():
        yield no_progress
        return
    from rich import progress as bars
    from rich.console import Console

    columns = "{task.description}", bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeElapsedColumn()
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as shown:
        task = shown.add_task("Running", total=None)
        yield lambda steps, count, _: shown.track(steps, count, task_id=task) if count > 1 else steps


def _save(arrays: dict[str, Array], output: str, inputs: list[Path]) -> None:
    from netloupe.render.tensor_files import write_arrays

    with replacing(output, inputs) as file:
        write_arrays(file, arrays)


def _record(name: str, array: Array) -> dict[str, Any]:
    """An array's shape, type and statistics as JSON. The minimum, maximum and mean cover only finite elements."""
    import numpy as np

    is_text = array.dtype.kind in "OSU"
    record: dict[str, Any] = {"name": name, "shape": array.shape, "dtype": "string" if is_text else array.dtype.name}
    record |= dict.fromkeys(("min", "max", "mean", "nan", "infinite"))
    if is_text:
        return record
    numbers = np.abs(array) if array.dtype.kind == "c" else array
    numbers = numbers if numbers.dtype.isbuiltin == 1 and numbers.dtype != bool else numbers.astype(np.float32)
    finite, nan = numbers[np.isfinite(numbers)], int(np.count_nonzero(np.isnan(numbers)))
    if finite.size:
        with np.errstate(all="ignore"):
            record |= {"min": finite.min().item(), "max": finite.max().item(), "mean": finite.mean(dtype=float).item()}
    return record | {"nan": nan, "infinite": array.size - finite.size - nan}


def _circumstances(results: Results | Measurement) -> dict[str, Any]:
    runtime, samples = results.runtime, results.samples
    return {
        "runtime": {
            "name": runtime.name,
            "version": runtime.version,
            "converted": runtime.is_converted,
            "reason": runtime.reason or None,
        },
        "data": {"origin": samples.origin, "seeded": samples.is_seeded, "samples": len(samples.items)},
        "inputs": [_record(value.name, array) for value, array in samples.items[0].items()],
        "notes": samples.notes,
    }


def _skipped(results: Results) -> list[dict[str, str]]:
    return [{"name": name, "reason": reason} for name, reason in results.skipped.items()]


def _show_circumstances(runtime: Runtime, samples: Samples) -> None:
    _line("Runtime", f"{runtime}, since {runtime.reason}" if runtime.reason else str(runtime))
    shapes = list_some([f"{value.name} {format_shape(array.shape)}" for value, array in samples.items[0].items()], 8)
    _line("Inputs", f"{plural(len(samples.items), 'sample')} from {samples.origin}: {shapes}" if shapes else "none")
    for note in samples.notes:
        _line("", note)
    click.echo()


def _show(results: Results, records: list[dict[str, Any]], output: str | None) -> None:
    _show_circumstances(results.runtime, results.samples)
    terminal.table(_COLUMNS, map(_row, records))
    if infinite := [record["name"] for record in records if record["infinite"]]:
        _line("Infinite", f"There are infinities, which the table leaves out, in {list_some(infinite)}.")
    for reason in dict.fromkeys(results.skipped.values()):
        _line("Skipped", f"{list_some([name for name, its in results.skipped.items() if its == reason])}: {reason}")
    if output:
        _line("Saved", f"{plural(len(records), 'array')} in {from_system(output)}")


def _line(label: str, text: str) -> None:
    terminal.paragraph(text, label, indent=_LABEL_WIDTH)


def _row(record: dict[str, Any]) -> list[str]:
    numbers = (record[key] for key in ("min", "max", "mean", "nan"))
    cells = ["" if n is None else f"{n:,}" if isinstance(n, int) else f"{n:.4g}" for n in numbers]
    return [record["name"], format_shape(record["shape"]), record["dtype"], *cells]
