"""Checking the IR version and the opsets that a file requires."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import onnx

from netloupe.formats.onnx.body import Header
from netloupe.formats.onnx.checks.signatures import newest_opsets
from netloupe.model import Finding

# These versions are valid even if the installed onnx package is too old to know them.
_KNOWN_IR_VERSION = 14
_KNOWN_OPSETS = {"": 29, "ai.onnx.ml": 5, "ai.onnx.preview": 1, "com.microsoft": 1, "com.microsoft.nchwc": 1}
_UPGRADE = "pip install --upgrade onnx"


class Versions:
    def __init__(self, header: Header) -> None:
        self._header = header
        self._installed = newest_opsets()
        domains = {*self._installed, *_KNOWN_OPSETS}
        self._newest = {name: max(self._installed.get(name, 0), _KNOWN_OPSETS.get(name, 0)) for name in domains}

    def opset(self, domain: str, function_opsets: Mapping[str, int] | None) -> int | None:
        """The opset to check a layer against; `None` if there is no usable one, which `findings` explains.

        ONNX Runtime inlines functions, so the model's opset applies to their layers too.
        """
        newest = self._installed.get(domain, self._newest.get(domain))
        version = self._header.opsets.get(domain, (function_opsets or {}).get(domain, newest))
        return version if newest and version and 1 <= version <= newest else None

    def findings(self) -> Iterator[Finding]:
        version, newest = self._header.ir_version, max(onnx.IR_VERSION, _KNOWN_IR_VERSION)
        if version is None:
            message = "the model states no IR version, so runtimes refuse it. Set its ir_version, or export it again."
            yield Finding("error", "opset-mismatch", message)
        elif version > newest:
            cause = f"the model has IR version {version:,}, but the newest is {newest}"
            remedy = f"Correct its ir_version; or, if a newer ONNX has written it: {_UPGRADE}"
            yield Finding("error", "opset-mismatch", f"{cause}. {remedy}", None, {"value": version, "limit": newest})
        importers = dict.fromkeys(self._header.opsets.items(), "the model")
        for name, opsets in self._header.function_opsets.items():
            for entry in opsets.items():
                importers.setdefault(entry, f"the function {name}")
        for (domain, version), importer in importers.items():
            if domain in self._newest:
                yield from self._opset_findings(importer, domain, version)

    def _opset_findings(self, importer: str, domain: str, version: int) -> Iterator[Finding]:
        newest, installed = self._newest[domain], self._installed.get(domain, version)
        imports = f"{importer} imports opset {version:,} of {domain or 'ai.onnx'}"
        if version > newest:
            remedy = f"Export it for an opset that exists; or, if a newer ONNX has written it: {_UPGRADE}"
            message = f"{imports}, but the newest is {newest}. {remedy}"
            yield Finding("error", "opset-mismatch", message, None, {"value": version, "limit": newest})
        elif version < 1 and not domain:
            message = f"{imports}, but the first is 1. Export it for an opset that exists."
            yield Finding("error", "opset-mismatch", message, None, {"value": version, "minimum": 1})
        elif version > installed:
            cause = f"{imports}, but the installed onnx package knows only those up to {installed}"
            message = f"{cause}, so its operators and types are not checked. To check them: {_UPGRADE}"
            yield Finding("warning", "opset-mismatch", message, None, {"value": version, "limit": installed})
