"""Users' own numbers: telling the kind of file, and giving its entries to layers."""

from __future__ import annotations

import json
import math
import re
from collections import defaultdict
from collections.abc import Container, Mapping
from typing import Any

from netloupe.analysis.overlay.overlay import Overlay
from netloupe.analysis.overlay.tables import Readings, Row, read_delimited, read_rows
from netloupe.errors import InputError
from netloupe.model import Graph
from netloupe.storage import Source, read_text

_TIME = r"([0-9]+(?:[.,][0-9]+)?(?:e[-+]?[0-9]+)?)"
# "Convolution    conv1    1.25ms    |    [227, 227, 3 *1] -> …", in microseconds on a GPU.
_NCNN_LINE = re.compile(rf"(?<!\S)(\S+)[ \t]+{_TIME}(ms|us)[ \t]+\|")
# "I0102 10:00:00.1 7 caffe.cpp:400]      conv1	forward: 1.25 ms."
_CAFFE_LINE = re.compile(rf"^(?:[^\]\n]*:[0-9]+\])?(.*?)[ \t]forward: +{_TIME} (ms)\.", re.MULTILINE)


def read_overlay(source: Source, graph: Graph) -> Overlay:
    """Read CSV, JSON, or the log of ncnn's benchmark build or of `caffe time`, whichever the content is."""
    layers = _layers_by_name(graph)
    try:
        readings = _read(read_text(source), layers)
    except ValueError as error:
        raise InputError(f"{source.name}: {error}") from None
    by_name = defaultdict(list)
    for name, number in readings.entries:
        by_name[name].append(number)
    numbers: list[float | None] = [None] * len(graph.nodes)
    for name, found in by_name.items():
        # Layers that share a name take its entries in turn. What is left over are repeated runs.
        indices = layers.get(name, [])[: len(found)]
        for turn, index in enumerate(indices):
            runs = found[turn :: len(indices)]
            numbers[index] = sum(run / len(runs) for run in runs)
    unmatched = [name for name in by_name if name not in layers]
    if not by_name:
        raise InputError(f"{source.name}: holds no layer names with numbers. Write one a line, like conv1,0.25")
    if len(unmatched) == len(by_name):
        raise InputError(f"{source.name}: none of its names, such as {unmatched[0][:60]}, is a layer of this graph")
    return Overlay(readings.title or source.name, numbers, readings.unit, unmatched=unmatched)


def _layers_by_name(graph: Graph) -> Mapping[str, list[int]]:
    """A name that no layer has may be that of an output."""
    layers = defaultdict(list)
    for node in graph.nodes:
        layers[node.name].append(node.index)
    by_output = {value.name: [node.index] for node in graph.nodes for value in node.outputs}
    return {**by_output, **layers}


def _read(text: str, names: Container[str]) -> Readings:
    if re.match(r"\s*(\{|\[\s*[\[{\]])", text):
        return read_rows(_json_rows(text), names, "entry")
    for pattern, title in ((_NCNN_LINE, "Time"), (_CAFFE_LINE, "Forward time")):
        if lines := pattern.findall(text):
            times = [(name.strip(), _milliseconds(time, unit)) for name, time, unit in lines]
            return Readings([entry for entry in times if math.isfinite(entry[1])], title, "ms")
    return read_delimited(text, names)


def _milliseconds(time: str, unit: str) -> float:
    return float(time.replace(",", ".")) / (1000 if unit == "us" else 1)


def _json_rows(text: str) -> list[Row]:
    """An object from name to number, or a list of pairs or of records."""
    try:
        data = json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno}: is not valid JSON: {error.msg}") from None
    except RecursionError:
        raise ValueError("is nested too deeply") from None
    if isinstance(data, dict):
        data = [{"": name, **value} if isinstance(value, dict) else [name, value] for name, value in data.items()]
    header = list(data[0]) if data and isinstance(data[0], dict) else []
    rows = [Row(0, header)] if header else []
    for place, entry in enumerate(data, 1):
        cells = [entry.get(key) for key in header] if isinstance(entry, dict) else entry
        if not isinstance(cells, list):
            raise ValueError(f'entry {place}: should be a name with a number, like ["conv1", 0.25]')
        rows.append(Row(place, [_cell(cell) for cell in cells]))
    return rows


def _cell(value: Any) -> str:
    return "" if value is None else str(value)
