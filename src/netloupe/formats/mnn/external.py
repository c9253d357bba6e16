"""Weights that are stored in a second file, by convention the model's name with `.weight` added."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from netloupe import advice
from netloupe.formats import Context, detection
from netloupe.model import Code, Details, Finding, Severity
from netloupe.storage import Source


class _File:
    def __init__(self, name: str, source: Source | None) -> None:
        self.name = name
        self.source = source
        self.end = 0
        """The last byte that a layer has asked for."""
        self.fault: Finding | None = None

    def report(self, severity: Severity, code: Code, cause: str, details: Details | None = None) -> None:
        self.fault = self.fault or Finding(severity, code, f"{self.name}: {cause}", details=details)


class WeightFiles:
    """Opens a model's weight files. Each file is looked up once and gets at most one finding."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._files: dict[str, _File] = {}

    def part(self, path: str, layer: str, place: Sequence[int], position: int) -> Source | None:
        """One part of a layer's weights.

        `place` is an offset followed by the parts' sizes; `position` indexes a size.
        """
        file = self._files.get(path) or self._open(path)
        start, size = sum(place[:position]), place[position]
        if min(place) < 0:
            file.report("error", "damaged-file", f"layer {layer} has a negative offset or size in it")
            return None
        file.end = max(file.end, start + size)
        if file.source is None:
            return None
        if start + size > file.source.size:
            end = file.source.size
            cause = f"ends at byte {end:,}, but layer {layer} needs {sum(place) - end:,} more"
            details: Details = {"value": end, "minimum": sum(place), "unit": "bytes"}
            question = f"Is it cut short, or not the weight file of {self._context.name}?"
            file.report("error", "weight-file-short", f"{cause}. {question}", details)
            return None
        return file.source.slice(start, size)

    def reject(self, path: str, layer: str) -> None:
        """Report that the bytes at a layer's offset can't be its weights."""
        cause = f"it does not hold the weights of layer {layer} where they should begin"
        self._files[path].report("error", "weight-file-mismatch", f"{cause}. {self._question}")

    @property
    def _question(self) -> str:
        return f"Is it the weight file of {self._context.name}?"

    def _open(self, path: str) -> _File:
        """Open a weight file.

        A layer's `path` is from the machine that wrote the model, so only its last part is used.
        """
        context = self._context
        name = path.replace("\\", "/").rpartition("/")[2] or f"{context.name}.weight"
        named = context.weights if not self._files or (context.weights and context.weights.name == name) else None
        source = named or context.companion(name)
        file = self._files[path] = _File(source.name if source else name, source)
        if source is None:
            cause = f"this file of weights is not beside the model. {advice.NAME_WEIGHTS}"
            file.report("warning", "weights-missing", cause)
        elif failure := detection.failed_download(Context(source)):
            file.source = None
            file.report("error", "weight-file-damaged", failure)
        return file

    def findings(self) -> Iterator[Finding]:
        for file in self._files.values():
            if file.source and file.source.size > file.end:
                cause = f"has {file.source.size:,} bytes, but the last layer's weights end at byte {file.end:,}"
                details: Details = {"value": file.source.size, "expected": file.end, "unit": "bytes"}
                file.report("warning", "weight-file-long", f"{cause}. {self._question}", details)
            if file.fault:
                yield file.fault
        if (unused := self._context.weights) and not self._files:
            message = f"{unused.name} is not used, since {self._context.name} holds its weights itself"
            yield Finding("warning", "companion-ignored", message)
