"""A DLC's metadata about how it was made: the converter's and the quantiser's commands."""

from __future__ import annotations

import re
from collections.abc import Iterator

from netloupe.errors import ModelError
from netloupe.formats.dlc.records import Records
from netloupe.model import Finding
from netloupe.storage import read_text
from netloupe.wire.json_text import parse_json


def read_metadata(records: Records, findings: list[Finding]) -> dict[str, str]:
    metadata: dict[str, str] = {}
    for name in records.metadata_names():
        try:
            source = records.open(name)
            text = read_text(source).strip("\0 \t\n") if source else ""
            metadata.update(_from_json(text, name) if text.startswith("{") else _from_lines(text))
        except ModelError as error:
            findings.append(Finding("warning", "companion-ignored", f"{name} can't be read: {error}"))
    if tool := re.match(r"(?:snpe|qnn)-(\w+)-(?:to-dlc|converter)", metadata.get("converter command", "")):
        metadata["source framework"] = tool[1]
    return metadata | {f"entry {name}": f"{size:,} bytes" for name, size in records.others().items()}


def _from_lines(text: str) -> Iterator[tuple[str, str]]:
    for line in text.split("\n"):
        key, _, value = line.partition("=")
        if value.strip() not in ("", "N/A"):
            yield key.strip().replace("-", " "), value.strip()


def _from_json(text: str, name: str) -> Iterator[tuple[str, str]]:
    history = parse_json(text, name).get("dlcGenerationInfo")
    for step in history if isinstance(history, list) else ():
        for key, command in step.items() if isinstance(step, dict) else ():
            if key.endswith("Command") and isinstance(command, dict):
                stage, arguments = key.removesuffix("Command"), command.get("args")
                words = [f"{flag}={value}" for flag, value in arguments.items()] if isinstance(arguments, dict) else []
                yield f"{stage} command", " ".join([str(command.get("tool", "")), *words]).strip()
                if version := command.get(f"{stage}Version"):
                    yield f"{stage} version", str(version)
