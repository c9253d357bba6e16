"""Weights that are stored in files beside the model."""

from __future__ import annotations

from collections.abc import Mapping

from netloupe import advice
from netloupe.formats import Context, detection
from netloupe.model import Code, Details, Finding, Severity
from netloupe.storage import Source
from netloupe.storage.folder import confined_parts


class ExternalFiles:
    """Opens a model's external data files. Each file is looked up once and gets at most one finding."""

    def __init__(self, context: Context, findings: list[Finding]) -> None:
        self._context = context
        self._findings = findings
        self._files: dict[str, Source | None] = {}
        self._reported: set[str] = set()

    def locate(self, tensor: str, entries: Mapping[str, str], needed: int) -> Source | None:
        """The bytes of a tensor. `entries` are its location, offset and length."""
        location = entries.get("location", "")
        if location not in self._files:
            self._files[location] = self._open(location)
        file = self._files[location]
        if file is None:
            return None
        offset, length = _whole_number(entries.get("offset") or "0"), _whole_number(entries.get("length") or "0")
        if offset is None or length is None:
            self._report(location, "error", "damaged-file", f"tensor {tensor} has no valid offset and length in it")
            return None
        length = length or needed
        if offset + length > file.size:
            cause = f"ends at byte {file.size:,}, but tensor {tensor} needs {length:,} bytes from byte {offset:,}"
            details: Details = {"tensor": tensor, "value": file.size, "minimum": offset + length, "unit": "bytes"}
            message = f"{cause}. Is it cut short, or another model's?"
            self._report(location, "error", "weight-file-short", message, details)
            return None
        return file.slice(offset, length)

    def _open(self, location: str) -> Source | None:
        file = self._named_by_user(location) or self._context.companion(location)
        if file is None:
            if confined_parts(location):
                cause = f"this file of weights is not beside the model. {advice.NAME_WEIGHTS}"
                self._report(location, "warning", "weights-missing", cause)
            else:
                cause = f"weights are read only in or below the model's folder. {advice.NAME_WEIGHTS}"
                self._report(location, "warning", "companion-ignored", cause)
        elif file.size and (failure := detection.failed_download(Context(file))):
            self._report(location, "error", "weight-file-damaged", failure)
            return None
        return file

    def _named_by_user(self, location: str) -> Source | None:
        """The user's weight file, if it replaces `location`: the one with its name, or else the model's first."""
        named = self._context.weights
        if named is None or location.replace("\\", "/").rpartition("/")[2] == named.name:
            return named
        is_one_of_several = self._context.folder.open(location) and self._context.folder.open(named.name)
        return None if self._files or is_one_of_several else named

    def _report(
        self, location: str, severity: Severity, code: Code, cause: str, details: Details | None = None
    ) -> None:
        if location not in self._reported:
            self._reported.add(location)
            message = f"{location or 'external data without a name'}: {cause}"
            self._findings.append(Finding(severity, code, message, details=details))


def _whole_number(text: str) -> int | None:
    text = text.strip()
    return int(text) if text.isascii() and text.isdigit() and len(text) < 20 else None
