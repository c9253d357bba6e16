"""trtexec's profile: the file of --exportProfile, or the table that --dumpProfile puts into the log."""

from __future__ import annotations

import json
import re
from typing import Any

from netloupe.analysis.overlay.profiles.profile import (
    CUT_SHORT,
    Kernel,
    Profile,
    as_time,
    choose_column,
    json_records,
    require_own_names,
)
from netloupe.analysis.overlay.profiles.tensorrt_names import match_kernels
from netloupe.model import Graph
from netloupe.model.text import plural

_MEAN, _MEDIAN = "averageMs", "medianMs"
_LOG_PREFIX = re.compile(r"^[^\[\n]{0,80}(?:\[[\d/: -]+\] *)?\[[IVWE]\] ?(?:\[TRT\] ?)?|^\[[\d/: -]+\] *\[[IVWE]\] ?")
_TITLE = re.compile(r"=== Profile \((\d{1,12}) iterations", re.IGNORECASE)
_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?(?:e[-+]?[0-9]+)?|-?nan(?:\(ind\))?")
_ONNX_LAYER = re.compile(r"\[ONNX Layer: (.{1,2000}?)\](?=[\x1e\x1f\s]*(?:\[ONNX Layer: |$))")
_LAYER_INFORMATION = re.compile(r'\{\s*"Layers"\s*:')

_Row = dict[str, Any]


def read_trtexec(text: str, is_json: bool, graph: Graph, column: str | None) -> Profile:
    if is_json:
        text, parts = _split_layer_information(text)
        records, is_cut = json_records(text)
        runs = next((record["count"] for record in records if isinstance(record.get("count"), int)), None)
        rows = [record | {"place": f"entry {n}"} for n, record in enumerate(records, 1) if "name" in record]
    else:
        lines = [_LOG_PREFIX.sub("", line, count=1).strip() for line in text.split("\n")]
        parts = _logged_layer_information(lines)
        rows, runs, is_cut = _table(lines)
    if not rows:
        raise ValueError("holds no layer's time")
    columns = [_MEAN, _MEDIAN] if _MEDIAN in rows[0] else [_MEAN]
    column = choose_column(column, columns)
    kernels = [Kernel(str(row["name"]), as_time(row.get(column), row["place"])) for row in rows]
    match_kernels(kernels, graph, parts)
    require_own_names(kernels)
    notes = [CUT_SHORT] if is_cut else []
    if not parts and any(kernel.reason == "untraced" and not kernel.layers for kernel in kernels):
        notes.append("To trace generated kernels, give the log of --dumpLayerInfo --profilingVerbosity=detailed too.")
    source = f"TensorRT, {'mean' if column == _MEAN else 'median'}" + (f" of {plural(runs, 'run')}" if runs else "")
    return Profile(source=source, kernels=kernels, notes=notes, columns=columns if columns[1:] else [], column=column)


def _table(lines: list[str]) -> tuple[list[_Row], int | None, bool]:
    """The log's last table, its number of runs, and whether it is cut short. Names came first until TensorRT 8.5."""
    rows: list[_Row] = []
    runs, fields, is_name_first, is_open = None, list[str](), False, False
    for number, line in enumerate(lines, 1):
        lowered = line.lower()
        if title := _TITLE.search(line):
            runs = int(title[1])
        elif "avg." in lowered and "(ms)" in lowered and "layer" in lowered:
            fields = ["timeMs", _MEAN, *([_MEDIAN] if "median" in lowered else []), "percentage"]
            rows, is_name_first, is_open = [], lowered.startswith("layer"), True
        elif is_open:
            cells = line.rsplit(None, len(fields)) if is_name_first else line.split(None, len(fields))
            name = cells.pop(0 if is_name_first else -1) if cells else ""
            if len(cells) != len(fields) or not all(map(_NUMBER.fullmatch, cells)):
                continue
            is_open = name.lower() != "total"
            if is_open:
                rows.append({"name": name, "place": f"line {number}", **dict(zip(fields, cells, strict=True))})
    return rows, runs, is_open


def _logged_layer_information(lines: list[str]) -> dict[str, list[str]]:
    """The ONNX layers of each kernel, from lines such as "Name: a, LayerType: kgen, … Metadata: [ONNX Layer: b]"."""
    described = (line for line in lines if line.startswith("Name: ") and "[ONNX Layer: " in line)
    return {
        line.removeprefix("Name: ").partition(", LayerType: ")[0]: _ONNX_LAYER.findall(line.partition("Metadata: ")[2])
        for line in described
    }


def _split_layer_information(text: str) -> tuple[str, dict[str, list[str]]]:
    """Separates a profile from the output of --exportLayerInfo, which may be joined to it, before or after."""
    match = _LAYER_INFORMATION.search(text)
    if match is None:
        return text, {}
    try:
        information, end = json.JSONDecoder(strict=False).raw_decode(text, match.start())
    except (json.JSONDecodeError, RecursionError):
        raise ValueError("its layer information is not valid JSON") from None
    listed = information["Layers"] if isinstance(information["Layers"], list) else []
    layers = [layer for layer in listed if isinstance(layer, dict)]
    parts = {str(layer.get("Name")): _ONNX_LAYER.findall(str(layer.get("Metadata"))) for layer in layers}
    return text[: match.start()] + text[end:], {name: names for name, names in parts.items() if names}
