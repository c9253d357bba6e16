"""Writing an ONNX file one tensor at a time. Protobuf's own writer would hold several copies of all weights."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from netloupe.convert.deferred import (
    PIECE_BYTES,
    Contents,
    DeferredModel,
    embed,
    forget_location,
    inner_tensors,
    is_external,
    refer,
)
from netloupe.formats.onnx.originals import GRAPH, INITIALIZER, RAW_DATA, field_header
from netloupe.progress import Progress, no_progress
from netloupe.storage.names import from_system
from netloupe.storage.output import replacing, replacing_together

MAX_FILE_BYTES = 2**31 - 2**20
"""Most bytes in one ONNX file. Protobuf can't read 2 GiB, and the margin is for the tensors' headers."""
_PAGE_BYTES = 2**16
_MIN_ALIGNED_BYTES = 2**20


def fits_one_file(model: DeferredModel) -> bool:
    return bool(model.proto.ByteSize() + model.large_bytes <= MAX_FILE_BYTES)


def save(model: DeferredModel, path: str | os.PathLike[str], inputs: Sequence[Path], progress: Progress) -> None:
    """Write the model, which can't be used afterwards. A failure changes no file, and `inputs` are never replaced."""
    if fits_one_file(model):
        with replacing(path, inputs) as file:
            write_one_file(model, file, progress)
        return
    data_path = f"{os.fspath(path)}.data"
    with replacing_together(path, data_path, inputs) as (file, data_file):
        write_two_files(model, file, data_file, from_system(Path(data_path).name), progress)


def write_two_files(
    model: DeferredModel, file: BinaryIO, data_file: BinaryIO, data_name: str, progress: Progress = no_progress
) -> None:
    """Write the model with its large tensors as external data named `data_name`. It can't be used afterwards."""
    _write_weights(data_file, _placed_in(data_name, model), progress)
    file.write(model.proto.SerializeToString())


def write_one_file(model: DeferredModel, file: BinaryIO, progress: Progress = no_progress) -> None:
    """Write the model with all tensors embedded. It can't be used afterwards."""
    proto = model.proto
    for tensor, inner in model.large(inner_tensors(proto)):
        embed(tensor, inner)
    weights = []
    for tensor in proto.graph.initializer:
        contents = model.large([tensor])[0][1] if is_external(tensor) else None
        forget_location(tensor)
        fields = tensor.SerializeToString() + (field_header(RAW_DATA, contents.nbytes) if contents else b"")
        weights.append(
            (field_header(INITIALIZER, len(fields) + (contents.nbytes if contents else 0)) + fields, contents)
        )
    proto.graph.ClearField("initializer")
    graph = proto.graph.SerializeToString()
    proto.ClearField("graph")
    # A reader that looks only at the start of a file expects the graph before the long lists that follow it.
    later = type(proto)(functions=proto.functions, metadata_props=proto.metadata_props)
    proto.ClearField("functions")
    proto.ClearField("metadata_props")
    length = len(graph) + sum(len(header) + (contents.nbytes if contents else 0) for header, contents in weights)
    file.writelines([proto.SerializeToString(), field_header(GRAPH, length), graph])
    _write_weights(file, weights, progress)
    file.write(later.SerializeToString())


def _placed_in(location: str, model: DeferredModel) -> list[tuple[bytes, Contents | None]]:
    """Point each large tensor at its offset in `location`. Returns the padding, for memory mapping, and
    the contents.
    """
    weights: list[tuple[bytes, Contents | None]] = []
    offset = 0
    for tensor, contents in model.large([*model.proto.graph.initializer, *inner_tensors(model.proto)]):
        padding = -offset % (_PAGE_BYTES if contents.nbytes >= _MIN_ALIGNED_BYTES else 64)
        refer(tensor, location=location, offset=offset + padding, length=contents.nbytes)
        weights.append((bytes(padding), contents))
        offset += padding + contents.nbytes
    return weights


def _write_weights(file: BinaryIO, weights: Sequence[tuple[bytes, Contents | None]], progress: Progress) -> None:
    """Write the weights, each given as a prefix (a header or padding) and its contents."""

    def steps() -> Iterator[None]:
        for before, contents in weights:
            file.write(before)
            for piece in contents.pieces() if contents else ():
                file.write(piece)
                yield

    count = sum(-(-contents.nbytes // PIECE_BYTES) for _, contents in weights if contents)
    for _ in progress(steps(), count, "Writing weights"):
        pass
