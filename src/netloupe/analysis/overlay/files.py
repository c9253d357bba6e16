"""Reads an overlay from a user's file: detects the kind of file, and assigns its entries to layers."""

from __future__ import annotations

import contextlib
import json
import math
import re
import zlib
from collections import defaultdict
from collections.abc import Container, Mapping
from typing import Any

from msgspec.structs import replace

from netloupe import limits
from netloupe.analysis.overlay.columns import Readings, choices_of, read_column, refuse_split_numbers
from netloupe.analysis.overlay.delimited import Row, detect_delimiter, split_rows
from netloupe.analysis.overlay.overlay import ColumnError, Overlay
from netloupe.analysis.overlay.tables import Table, find_table
from netloupe.errors import InputError
from netloupe.model import Graph, Model
from netloupe.storage import BytesSource, Source, read_text

_MAX_JSON_COLUMNS = 100
"""Each record becomes a row with a cell for every key, so records that all differ would take quadratic memory."""
_GZIP = b"\x1f\x8b"
_FENCE = re.compile(r"^```\w*$", re.MULTILINE)
_TIME = r"([0-9]+(?:[.,][0-9]+)?(?:e[-+]?[0-9]+)?)"
# "Convolution    conv1    1.25ms    |    [227, 227, 3 *1] -> …", in microseconds on a GPU.
_NCNN_LINE = re.compile(rf"(?<!\S)(\S+)[ \t]+{_TIME}(ms|us)[ \t]+\|")
# "I0102 10:00:00.1 7 caffe.cpp:400]      conv1	forward: 1.25 ms."
_CAFFE_LINE = re.compile(rf"^(?:[^\]\n]*:[0-9]+\])?(.*?)[ \t]forward: +{_TIME} (ms)\.", re.MULTILINE)


def read_overlay(source: Source, graph: Graph, column: str | None = None, model: Model | None = None) -> Overlay:
    """Read a profiler's file, CSV, JSON, or the log of ncnn's benchmark build or of `caffe time`, by its content.

    `column` chooses a table's column, by its header in any case or by its number from 1. With the graph's `model`,
    rates are for the input sizes that a profile states.
    """
    from netloupe.analysis.overlay.profiles import read_profile
    from netloupe.analysis.overlay.profiles.profile import NoSuchColumnError
    from netloupe.analysis.overlay.timing import profile_overlay

    try:
        text = _FENCE.sub("", read_text(_unpacked(source)))
        try:
            profile = read_profile(text, graph, model, column)
        except NoSuchColumnError as error:
            # trtexec's JSON is a plain table too, with columns that are not the time of one run.
            with contextlib.suppress(ValueError, InputError):
                return replace(_table_overlay(text, source.name, graph, column), timing=None)
            raise ColumnError(f"{source.name}: {error}", error.columns) from None
        return profile_overlay(profile, graph) if profile else _table_overlay(text, source.name, graph, column)
    except ValueError as error:
        raise InputError(f"{source.name}: {error}") from None


def _unpacked(source: Source) -> Source:
    """Decompresses a gzip file. Profiles are large and repetitive, so users and the page compress them."""
    if source.head(2) != _GZIP:
        return source
    limits.TEXT_BYTES.check(source.size, source.name)
    try:
        data = zlib.decompressobj(wbits=31).decompress(source.read(), limits.TEXT_BYTES.most + 1)
    except zlib.error as error:
        raise ValueError(f"is a damaged gzip file: {error}") from None
    return BytesSource(source.name, data)


def _table_overlay(text: str, file_name: str, graph: Graph, column: str | None) -> Overlay:
    from netloupe.analysis.overlay.timing import with_rates

    layers = _layers_by_name(graph)
    readings = _read(text, layers, column, file_name)
    by_name = defaultdict(list)
    for name, number in readings.entries:
        by_name[name].append(number)
    numbers: list[float | None] = [None] * len(graph.nodes)
    for name, found in by_name.items():
        # Layers that share a name take its entries in turn. Any further entries are repeated runs.
        indices = layers.get(name, [])[: len(found)]
        for turn, index in enumerate(indices):
            runs = found[turn :: len(indices)]
            numbers[index] = sum(run / len(runs) for run in runs)
    unmatched = [name for name in by_name if name not in layers]
    if not by_name:
        raise InputError(f"{file_name}: holds no layer names with numbers. Write one a line, like conv1,0.25")
    if len(unmatched) == len(by_name):
        raise InputError(f"{file_name}: none of its names, such as {unmatched[0][:60]}, is a layer of this graph")
    title, columns = readings.title or file_name, list(readings.columns)
    overlay = Overlay(title, numbers, readings.unit, unmatched=unmatched, columns=columns, column=readings.column)
    return with_rates(overlay, graph, [(name, sum(by_name[name]) / len(by_name[name])) for name in unmatched])


def _layers_by_name(graph: Graph) -> Mapping[str, list[int]]:
    """The indices of the layers by name. A layer can also be named by its output, if no layer has that name."""
    layers = defaultdict(list)
    for node in graph.nodes:
        layers[node.name].append(node.index)
    by_output = {value.name: [node.index] for node in graph.nodes for value in node.outputs}
    return {name: indices for name, indices in {**by_output, **layers}.items() if name}


def _read(text: str, names: Container[str], column: str | None, file_name: str) -> Readings:
    if re.match(r"\s*(\{|\[\s*[\[{\]])", text):
        header, rows = _json_rows(text)
        return _read_table(find_table(rows, names, header), column, names, None, file_name)
    for pattern, title in ((_NCNN_LINE, "Time"), (_CAFFE_LINE, "Forward time")):
        if lines := pattern.findall(text):
            if column:
                raise ValueError("is a timing log, which has no columns to choose from")
            times = [(name.strip(), _milliseconds(time, unit)) for name, time, unit in lines]
            return Readings([entry for entry in times if math.isfinite(entry[1])], title, "ms")
    text = re.sub(r'\A"?sep=."?\n', "\n", text)
    delimiter = detect_delimiter(text, names)
    table = find_table(split_rows(text, delimiter), names, is_spaced=delimiter == " ")
    refuse_split_numbers(table, names, delimiter)
    return _read_table(table, column, names, delimiter, file_name)


def _read_table(
    table: Table, column: str | None, names: Container[str], delimiter: str | None, file_name: str
) -> Readings:
    try:
        return read_column(table, column, names, delimiter)
    except ValueError as error:
        raise ColumnError(f"{file_name}: {error}", choices_of(table)) from None


def _milliseconds(time: str, unit: str) -> float:
    return float(time.replace(",", ".")) / (1000 if unit == "us" else 1)


def _json_rows(text: str) -> tuple[Row | None, list[Row]]:
    """The header, if any, and the rows of a JSON object from name to number, or of a list of pairs or records."""
    try:
        data = json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno}: is not valid JSON: {error.msg}") from None
    except RecursionError:
        raise ValueError("is nested too deeply") from None
    if isinstance(data, dict):
        data = [{"": name, **value} if isinstance(value, dict) else [name, value] for name, value in data.items()]
    keys = dict.fromkeys(key for entry in data if isinstance(entry, dict) for key in entry)
    header = list(keys)[:_MAX_JSON_COLUMNS] if data and isinstance(data[0], dict) else []
    rows = []
    for place, entry in enumerate(data, 1):
        cells = [entry.get(key) for key in header] if isinstance(entry, dict) else entry
        if not isinstance(cells, list):
            raise ValueError(f'entry {place}: should be a name with a number, like ["conv1", 0.25]')
        rows.append(Row(place, [_cell(cell) for cell in cells]))
    return Row(0, [key.strip() for key in header]) if header else None, rows


def _cell(value: Any) -> str:
    return "" if value is None else str(value).strip()
