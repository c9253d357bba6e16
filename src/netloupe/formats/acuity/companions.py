"""Finding and opening a graph's companions. None of them can keep the graph from opening."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from typing import Any

from netloupe import budget
from netloupe.errors import ModelError
from netloupe.formats import Context, detection
from netloupe.formats.acuity.data import WeightFile
from netloupe.formats.acuity.encodings import Encoding, parse_encodings
from netloupe.formats.acuity.loose import as_list, as_mapping
from netloupe.model import Finding
from netloupe.storage import Source, read_text


class Companions:
    def __init__(self, context: Context, findings: list[Finding]) -> None:
        self._context = context
        self._findings = findings
        self._stem = context.stem(".quantize.json")
        self.quantize_name = f"{self._stem}.quantize"
        self.weights = self._weights()
        self.encodings = self._encodings()
        self.ports = self._ports()
        """What the _inputmeta.yml file says of each input layer, by the layer's key."""

    def _find(self, ending: str) -> Source | None:
        return self._context.companion(self._stem + ending)

    def _weights(self) -> WeightFile | None:
        try:
            source = self._context.weights or self._find(".data")
            if source:
                return WeightFile(_genuine(source))
            message = f"there is no {self._stem}.data beside it, so weights have shapes but no values"
            self._findings.append(Finding("info", "weights-missing", message))
        except ModelError as error:
            self._findings.append(Finding("warning", "weight-file-damaged", str(error)))
        return None

    def _encodings(self) -> dict[str, Encoding]:
        try:
            if source := self._find(".quantize"):
                return parse_encodings(self._yaml(source), source.name, self._findings)
        except ModelError as error:
            self._findings.append(Finding("warning", "companion-ignored", str(error)))
        return {}

    def _ports(self) -> dict[str, Mapping[str, Any]]:
        try:
            if source := self._find("_inputmeta.yml"):
                return {port["lid"]: port for port in _ports_in(self._yaml(source), source.name)}
        except ModelError as error:
            self._findings.append(Finding("warning", "companion-ignored", str(error)))
        return {}

    def _yaml(self, source: Source) -> object:
        from netloupe.wire.yaml_text import parse_yaml

        text = read_text(_genuine(source))
        budget.spend(text.count("\t"), source.name)
        if re.search(r"(?m)^ *[\t\xa0][ \t\xa0]*[^\s#]|^[^#\n]*:\xa0", text):
            message = f"{source.name}: has tabs or no-break spaces where YAML needs plain spaces. Replace them."
            self._findings.append(Finding("error", "runtime-rejects", message))
        text = text.replace("\N{NO-BREAK SPACE}", " ")
        for width in (4, 8) if "\t" in text else ():  # the editor's tab width is not known
            with contextlib.suppress(ModelError):
                return parse_yaml(text.expandtabs(width), source.name)
        return parse_yaml(text.expandtabs(2), source.name)


def _genuine(source: Source) -> Source:
    if cause := detection.failed_download(Context(source)):
        raise ModelError(f"{source.name}: {cause}")
    return source


def _ports_in(document: object, name: str) -> Iterator[Mapping[str, Any]]:
    databases = as_mapping(as_mapping(document).get("input_meta")).get("databases")
    if databases is None:
        raise ModelError(f"{name}: has no input_meta with databases")
    for database in as_list(databases):
        for port in map(as_mapping, as_list(as_mapping(database).get("ports"))):
            if isinstance(port.get("lid"), str):
                yield port
