"""The text form of the structure: x.param."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from netloupe import budget
from netloupe.catalog import Catalog
from netloupe.errors import LimitError
from netloupe.formats import Context
from netloupe.formats.ncnn.layers import Layers, Structure
from netloupe.formats.ncnn.lines import LineError, Text, layer_lines, read_header, spend_on_settings
from netloupe.formats.ncnn.numbers import NOT_FINITE, Misreading, array_without_length, read_number
from netloupe.formats.ncnn.positional import NO_MAGIC, read_positional
from netloupe.formats.ncnn.settings import LAST_ID, Parameters, Settings, fits_type, make_settings
from netloupe.model import Details, Finding

FIRST_ARRAY_KEY = -23300
_LONGEST_NAME = 255

_TOKEN = re.compile(r'[^\s"]*"[^"\n]*"\S*|\S+', re.ASCII)
_KEY = re.compile(r"-?[0-9]{1,9}=")


def read_text_structure(context: Context, catalog: Catalog) -> Structure:
    text = read_header(context)
    layers = Layers()
    findings = [*text.findings, *(() if text.has_magic else (NO_MAGIC,))]
    try:
        _read_layers(text, catalog, layers)
    except LineError as error:
        if reflowed := _read_reflowed(text, catalog):
            layers = reflowed
        elif 0 < text.layer_count <= len(layers):
            findings.append(Finding("warning", "damaged-file", f"what follows the last layer is left out: {error}"))
        else:
            raise
    if layers.longest_name > _LONGEST_NAME:
        message = f"a layer's name is longer than the {_LONGEST_NAME} bytes that the runtime reads. Shorten it."
        findings.append(Finding("error", "runtime-rejects", message, details={"limit": _LONGEST_NAME, "unit": "bytes"}))
    version = "text" if text.has_magic else "text, without magic number"
    return Structure(version, text.layer_count, text.blob_count, layers, findings)


def _read_layers(text: Text, catalog: Catalog, layers: Layers) -> None:
    seen: dict[tuple[str, str, int], Settings] = {}
    for number, op, name, inputs, outputs, spelled in layer_lines(text):
        key = op, spelled, len(outputs)
        settings = seen.get(key)
        if settings is None:
            spend_on_settings(spelled, text)
            operator = catalog.get(op)
            found: list[Finding] = []
            misread: list[Misreading] = []
            tokens = _TOKEN.findall(spelled) if '"' in spelled else spelled.split()
            if text.has_magic or "=" in spelled:
                if stray := next((token for token in tokens if not _KEY.match(token) or token[-1] == "="), None):
                    raise text.error(number, f"layer {name:.80} has {stray[:60]!r} where id=value belongs")
                parameters = _keyed(tokens, found, misread)
            else:
                parameters = _positional(op, catalog, tokens)
            settings = seen[key] = make_settings(op, operator, parameters, len(outputs), found, misread)
        layers.add(name, settings, inputs, outputs)


def _keyed(tokens: list[str], found: list[Finding], misread: list[Misreading]) -> Parameters:
    parameters: dict[int | str, Any] = {}
    for token in tokens:
        key, _, spelled = token.partition("=")
        number = int(key)
        if number <= FIRST_ARRAY_KEY:
            number = FIRST_ARRAY_KEY - number
            length, *value = _array(spelled, misread) or [0]
            if length != len(value):
                message = f"its array {key} declares {length!s:.20} elements, but has {len(value)}"
                details: Details = {"attribute": str(key), "value": len(value), "unit": "values"}
                found.append(Finding("error", "invalid-attribute", message, details=details))
            parameters[number] = value
        elif spelled[0] == '"' or (spelled[0].isalpha() and spelled.lower() not in NOT_FINITE):
            parameters[number] = spelled.strip('"')
        elif "," in spelled:
            parameters[number] = _array_without_length(number, spelled, misread)
        else:
            parameters[number] = read_number(spelled, misread)
        if not 0 <= number <= LAST_ID:
            details = {"attribute": str(key), "limit": LAST_ID}
            found.append(
                Finding(
                    "error", "invalid-attribute", f"its parameter {key} has no id from 0 to {LAST_ID}", details=details
                )
            )
    return parameters


def _array(spelled: str, misread: list[Misreading]) -> list[Any]:
    return [read_number(item, misread) for item in spelled.split(",") if item]


def _array_without_length(key: int, spelled: str, misread: list[Misreading]) -> list[Any]:
    items = _array(spelled, misread)
    if items and fits_type(items, "float32[]"):
        misread.append(array_without_length(key, items))
        if any(isinstance(item, float) for item in items):
            return list(map(float, items))
    return items


def _positional(op: str, catalog: Catalog, tokens: list[str]) -> Parameters:
    values = (read_number(token, []) for token in tokens)
    operator = catalog.get(op)
    named = read_positional(op, operator, lambda _: next(values, None)) if operator else {}
    return named | {f"value_{index}": value for index, value in enumerate(values, len(named))}


def _read_reflowed(text: Text, catalog: Catalog) -> Layers | None:
    """Parse the text again as the runtime does, with line ends as spaces, so a layer may span lines or share one."""
    layers = Layers()
    try:
        if text.has_magic:
            _read_layers(text._replace(body="\n".join(_reflow(text.body))), catalog, layers)
    except (LineError, LimitError, ValueError, IndexError):
        return None
    return layers if len(layers) == text.layer_count else None


def _reflow(body: str) -> Iterator[str]:
    budget.spend(len(body) // 2)
    tokens = _TOKEN.findall(body)
    start = 0
    while start < len(tokens):
        end = start + 4 + abs(int(tokens[start + 2])) + abs(int(tokens[start + 3]))
        if any(map(_KEY.match, tokens[start:end])):
            raise ValueError("a parameter stands where a name belongs")
        while end < len(tokens) and _KEY.match(tokens[end]):
            end += 1
        yield " ".join(tokens[start:end])
        start = end
