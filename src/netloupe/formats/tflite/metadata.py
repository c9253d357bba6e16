"""A model's metadata: versions, the metadata record, and attached files."""

from __future__ import annotations

from collections.abc import Iterator

from netloupe.errors import ModelError
from netloupe.formats.tflite.buffers import Buffers
from netloupe.formats.tflite.problems import Problems
from netloupe.storage import Source
from netloupe.wire.flatbuffers import FlatBuffer, Table
from netloupe.wire.zip import ZipArchive

_Entries = Iterator[tuple[str, str]]

_MODEL_FIELDS = {0: "name", 1: "model description", 2: "model version", 4: "author", 5: "license"}
_CONTENTS = {1: "features", 2: "image", 3: "bounding boxes", 4: "audio"}
_COLOURS = {1: "RGB image", 2: "grayscale image"}
_PROCESSES = {
    2: "score calibration",
    4: "BERT tokeniser",
    5: "SentencePiece tokeniser",
    6: "regular-expression tokeniser",
}
_IMAGE, _NORMALIZATION, _THRESHOLD = 2, 1, 3
_MAX_TEXT_BYTES = 1024


def read_metadata(root: Table, buffers: Buffers, problems: Problems) -> dict[str, str]:
    metadata = {"description": root.string(3)}
    seen = set()
    for entry in root.tables(6, "metadata entry"):
        name = entry.string(0)
        try:
            if name not in seen and (source := buffers.read(entry.scalar(1, "I"), f"metadata {name}")):
                seen.add(name)
                metadata.update(_entries(name, source, root.buffer.source))
        except ModelError as error:
            problems.add("metadata", "warning", "damaged-file", f"its metadata {name} can't be read: {error}")
    return {key: text for key, text in metadata.items() if text}


def _entries(name: str, source: Source, file: Source) -> _Entries:
    if name == "TFLITE_METADATA":
        yield from _model_metadata(FlatBuffer(source).root())
        yield from _attached_files(file)
    elif name == "CONVERSION_METADATA":
        if environment := FlatBuffer(source).root().table(0):
            yield "converter version", environment.string(0)
    else:
        text = source.head(_MAX_TEXT_BYTES).rstrip(b"\0").decode("utf-8", "surrogateescape")
        is_text = source.size <= _MAX_TEXT_BYTES and text.isprintable()
        yield name.replace("min_runtime_", "minimum runtime "), text if is_text else f"{source.size:,} bytes"


def _model_metadata(root: Table) -> _Entries:
    yield from ((key, root.string(slot)) for slot, key in _MODEL_FIELDS.items())
    for subgraph in root.tables(3)[:1]:
        for side, slot in (("input", 2), ("output", 3)):
            for index, tensor in enumerate(subgraph.tables(slot)):
                yield f"{side} {index}", "; ".join(filter(None, _tensor_notes(tensor)))
            yield f"{side} processing", "; ".join(map(_process, subgraph.tables(slot + 3)))


def _tensor_notes(tensor: Table) -> Iterator[str]:
    yield tensor.string(0)
    yield tensor.string(1).rstrip(".")
    if content := tensor.table(3):
        kind, properties = content.scalar(0, "B"), content.table(1)
        colour = _COLOURS.get(properties.scalar(0, "b")) if properties and kind == _IMAGE else None
        yield colour or _CONTENTS.get(kind, "")
    yield from map(_process, tensor.tables(4))
    if (statistics := tensor.table(5)) and statistics.count(0) and statistics.count(1):
        yield f"from {_numbers(statistics, 1)} to {_numbers(statistics, 0)}"
    yield from (f"see {file.string(0)}" for file in tensor.tables(6))


def _process(unit: Table) -> str:
    kind, options = unit.scalar(0, "B"), unit.table(1)
    if options and kind == _NORMALIZATION:
        return f"normalised with mean {_numbers(options, 0)} and deviation {_numbers(options, 1)}"
    if options and kind == _THRESHOLD:
        return f"score threshold {options.scalar(0, 'f'):g}"
    return _PROCESSES.get(kind, "")


def _numbers(table: Table, slot: int) -> str:
    return ", ".join(f"{number:g}" for number in table.numbers(slot, "f"))


def _attached_files(file: Source) -> _Entries:
    """List the attached files, such as labels and vocabularies, which are in a ZIP archive after the FlatBuffer."""
    try:
        entries = ZipArchive(file).entries
    except ModelError:
        return
    yield from ((f"attached file {entry.name}", f"{entry.size:,} bytes") for entry in entries.values())
