"""netloupe weights"""

from __future__ import annotations

import fnmatch
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from netloupe.analysis.check.structure import did_you_mean
from netloupe.analysis.cost import parameter_class
from netloupe.analysis.tensor_names import NamedTensor, named_tensors
from netloupe.cli import weight_report
from netloupe.cli.opening import open_model, show_warnings
from netloupe.cli.options import csv_option, json_option, load_options
from netloupe.cli.records import print_csv, print_json, refuse_both
from netloupe.cli.terminal import paragraph
from netloupe.errors import InputError
from netloupe.model import Model, Tensor
from netloupe.model.dtypes import is_integer
from netloupe.model.text import list_some, plural
from netloupe.render import tensor_files
from netloupe.storage.names import from_system
from netloupe.storage.output import check_output, replacing

_WRITERS = {".npz": tensor_files.write_npz, ".safetensors": tensor_files.write_safetensors}


@click.command("weights")
@click.argument("path", metavar="MODEL")
@click.argument("names", type=from_system, metavar="[NAME]...", nargs=-1)
@click.option(
    "-o", "--output", metavar="FILE", help="Save the weights as .npz or .safetensors, or a single one as .npy."
)
@click.option("--dequantize", is_flag=True, help="Save quantised weights as real numbers, not integers.")
@load_options
@json_option
@csv_option
def command(
    path: str,
    names: tuple[str, ...],
    output: str | None,
    dequantize: bool,
    loading: dict[str, Any],
    as_json: bool,
    as_csv: bool,
) -> None:
    """Show the weights' statistics, or save their values.

    Each NAME selects a tensor or a layer, and can contain * and ?. A single tensor is shown in detail, with a
    histogram.
    """
    refuse_both(as_json, as_csv)
    if output is not None:
        check_output(output)
        if Path(output).suffix.lower() not in (".npy", *_WRITERS):
            raise InputError(f"{output}: the name must end in .npy, .npz or .safetensors")
    model = open_model(path, loading)
    chosen = _chosen(model, names)
    if output is not None:
        saved = _save(model, chosen, Path(output), dequantize)
        if as_json:
            print_json({"file": model.name, "output": output, "saved": saved})
        else:
            paragraph(f"{output}: saved {plural(len(saved), 'tensor')}", err=as_csv)
    else:
        reports = weight_report.measure(chosen)
        if as_json:
            print_json({"file": model.name, "weights": [report.record() for report in reports]})
        elif as_csv:
            print_csv(weight_report.COLUMNS, (report.figures().values() for report in reports))
        elif len(reports) == 1:
            weight_report.show_one(reports[0])
        else:
            weight_report.show_all(reports)
    show_warnings(model)


def _chosen(model: Model, names: Sequence[str]) -> list[NamedTensor]:
    tensors = named_tensors(model)
    chosen: dict[NamedTensor, None] = {}
    for name in names:
        in_layers = {tensor for node in model.graph.nodes if node.name == name for tensor in node.weights}
        found = (
            [entry for entry in tensors if entry.name == name]
            or [entry for entry in tensors if entry.tensor in in_layers]
            or [entry for entry in tensors if fnmatch.fnmatchcase(entry.name, name)]
        )
        if not found:
            suggestion = did_you_mean(name, [entry.name for entry in tensors])
            raise InputError(f"{model.name}: has no tensor, and no layer with weights, named {name}.{suggestion}")
        chosen.update(dict.fromkeys(found))
    return list(chosen) if names else tensors


def _save(model: Model, chosen: Sequence[NamedTensor], path: Path, real: bool) -> list[str]:
    suffix = path.suffix.lower()
    tensors = {entry.name: entry.tensor for entry in chosen if entry.tensor.has_data}
    if not tensors:
        raise InputError(f"{model.name}: there are no values to save. Name the weight file with --weights.")
    if suffix == ".npy" and len(tensors) > 1:
        raise InputError(f"{path}: a .npy file holds one tensor. Name one ({list_some(list(tensors))}), or use .npz.")
    with replacing(path, model.files) as file:
        if suffix == ".npy":
            tensor_files.write_npy(file, next(iter(tensors.values())), real=real)
        else:
            _WRITERS[suffix](file, tensors, real=real)
    if absent := [entry.name for entry in chosen if entry.name not in tensors]:
        paragraph(f"left out for lack of values: {list_some(absent)}", "warning", "yellow", indent=9, err=True)
    if real and (bare := [name for name, tensor in tensors.items() if _lacks_scale(tensor)]):
        message = f"saved as integers, since no scale is known for them: {list_some(bare)}"
        paragraph(message, "warning", "yellow", indent=9, err=True)
    return list(tensors)


def _lacks_scale(tensor: Tensor) -> bool:
    """Whether a learned weight is still integers after dequantising, because its scale is unknown."""
    return parameter_class(tensor) == "learned" and is_integer(tensor.read(0, 1, real=True).dtype.name)
