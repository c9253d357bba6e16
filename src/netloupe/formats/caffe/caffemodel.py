"""Finding the weight file of a text net, and matching its blobs to the layers by name, as Caffe does."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from netloupe import advice, limits
from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.formats.caffe.blobs import Blob, binary_blob
from netloupe.formats.caffe.detect import file_kind
from netloupe.formats.caffe.findings import listing
from netloupe.formats.caffe.net import Layer
from netloupe.formats.caffe.weights import expected_weights
from netloupe.formats.detection import failed_download
from netloupe.model import Details, Finding, Node
from netloupe.storage import Source
from netloupe.wire.protobuf import BYTES, Message, scan

MOST_CANDIDATES = 16
_SNAPSHOT_NAME = r"(?i)(\.caffemodel|_iter_\d+)$"


class WeightFile(NamedTuple):
    source: Source
    blobs: dict[str, list[Blob]]
    """The blobs of each layer, by its name. In a damaged file, only those before the damage."""
    problem: Finding | None = None


def read_weight_file(source: Source) -> WeightFile:
    context = Context(source)
    kind = file_kind(context)
    if kind == "hdf5":
        return WeightFile(source, {}, Finding("warning", "companion-ignored", hdf5_message(source.name)))
    if kind != "binary net":
        cause = failed_download(context) or "is not a caffemodel. Is it damaged, or another kind of file?"
        return WeightFile(source, {}, Finding("error", "weight-file-damaged", f"{source.name}: {cause}"))
    blobs: dict[str, list[Blob]] = {}
    try:
        for name, stored in _stored_layers(source):
            if stored or name not in blobs:
                blobs[name] = stored
            limits.LAYERS.check(len(blobs), source.name)
    except ModelError as error:
        if f"ends at byte {source.size:,}" not in str(error):
            return WeightFile(source, blobs, Finding("error", "weight-file-damaged", str(error)))
        details: Details = {"value": source.size, "unit": "bytes"}
        return WeightFile(source, blobs, Finding("error", "weight-file-short", str(error), details=details))
    return WeightFile(source, blobs)


def hdf5_message(name: str) -> str:
    return f"{name}: is an HDF5 snapshot, which can't be read. Have Caffe save it with snapshot_format: BINARYPROTO."


def _stored_layers(source: Source) -> Iterator[tuple[str, list[Blob]]]:
    for number, (wire_type, start, end) in scan(source):
        if wire_type == BYTES and number in (2, 100):
            layer = Message(source, start, end)
            name_field, blob_field = (1, 7) if number == 100 else (4, 6)
            if number == 2 and (inner := layer.message(1)):
                layer, name_field, blob_field = inner, 1, 50
            yield layer.string(name_field), [binary_blob(blob) for blob in layer.messages(blob_field)]


def weighted(layers: Sequence[Layer]) -> list[Layer]:
    """The layers that need blobs and have none of their own."""
    return [
        layer
        for layer in layers
        if not layer.blobs and expected_weights(layer.operator, layer.attributes, len(layer.bottoms))
    ]


def fitting_share(lacking_blobs: Sequence[Layer], blobs: Mapping[str, Sequence[Blob]]) -> float:
    """The fraction of these layers that have blobs in the file; 0 if any layer's blobs have the wrong size."""
    found = [(layer, blobs[layer.name]) for layer in lacking_blobs if blobs.get(layer.name)]
    for layer, stored in found:
        width, group = layer.attributes.get("num_output"), layer.attributes.get("group", 1)
        if isinstance(width, int) and isinstance(group, int) and group > 0:
            sizes = {dim for blob in stored for dim in blob.shape}
            if not sizes & {width, width // group}:
                return 0
    return len(found) / len(lacking_blobs) if lacking_blobs else 0


def by_name_similarity(names: Sequence[str], stem: str) -> list[str]:
    """Sort file names by their common prefix with `stem`, longest first, and then by iteration, latest first."""

    def rank(name: str) -> tuple[int, int]:
        iteration = re.search(r"_iter_(\d{1,18})", name)
        pairs = zip(name.lower(), stem.lower(), strict=False)
        common = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
        return -common, -int(iteration[1] if iteration else 0)

    return sorted(names, key=rank)[:MOST_CANDIDATES]


def find_weight_file(context: Context, layers: Sequence[Layer]) -> WeightFile | None:
    """The weight file that the user named, else the one with the net's stem, else the one whose layers fit best."""
    stem = context.stem()
    if source := context.weights or context.companion(f"{stem}.caffemodel", f"{stem}.caffemodel.h5"):
        return read_weight_file(source)
    lacking_blobs = weighted(layers)
    names = [name for name in context.neighbours() if re.search(_SNAPSHOT_NAME, name)] if lacking_blobs else []
    best, best_share = None, 0.5
    for name in by_name_similarity(names, stem):
        if source := context.folder.open(name):
            candidate = read_weight_file(source)
            share = fitting_share(lacking_blobs, candidate.blobs)
            if share > best_share:
                best, best_share = candidate, share
            elif len(names) == 1 and candidate.problem and (share or not candidate.blobs):
                # The only candidate can't be read, so nothing shows whether it is this net's.
                message = f"{candidate.problem.message} It is not used."
                return WeightFile(source, {}, Finding("warning", "companion-ignored", message))
        if best_share == 1:
            break
    if best:
        context.companions.append(best.source)
    return best


def attach(layers: Sequence[Layer], file: WeightFile) -> None:
    for layer in layers:
        if layer.unreadable_lines:
            continue  # an unreadable layer may stand for several
        if layer.name in file.blobs and (file.blobs[layer.name] or not layer.blobs):
            layer.blobs = file.blobs[layer.name]


def weight_findings(
    nodes: Mapping[Layer, Node], stem: str, file_name: str | None, problem: Finding | None
) -> Iterator[Finding]:
    """The findings about a net's weights. `stem` is the net file's, and `file_name` the weight file's, if any."""
    for layer, node in nodes.items():
        if layer.blobs:
            yield from _blob_findings(layer, layer.blobs, node)
    lacking = [nodes[layer] for layer in weighted(list(nodes)) if nodes[layer].stored_weights is None]
    if problem:
        yield problem
    elif lacking and any(layer.blobs for layer in nodes):
        names = listing(node.name for node in lacking)
        cause = f"{file_name or 'the file'} has no weights for {names}, so Caffe leaves them as they are initialised"
        yield Finding("warning", "weights-missing", f"{cause}. Was a layer renamed?", lacking[0])
    elif lacking and file_name:
        message = f"{file_name} has weights for none of this net's layers. Is it another model's?"
        yield Finding("error", "weight-file-mismatch", message)
    elif lacking:
        cause = f"neither {stem}.caffemodel nor another that fits is beside it, so weights have shapes only"
        yield Finding("info", "weights-missing", f"{cause}. {advice.NAME_WEIGHTS}")


def _blob_findings(layer: Layer, blobs: Sequence[Blob], node: Node) -> Iterator[Finding]:
    for index, blob in enumerate(blobs):
        if blob.problem:
            yield Finding("error", "weight-shape", f"its blob {index} {blob.problem}", node)
            return
    operator = layer.operator
    if operator and operator.kind != "custom" and not operator.fork:
        needed = len(expected_weights(operator, layer.attributes, len(layer.bottoms)))
        if needed != len(blobs):
            message = f"has {len(blobs)} stored blob(s), but needs {needed}. Do its settings, such as bias_term, match?"
            is_forks = any(remark.kind in ("fork", "unknown") for remark in layer.remarks)
            details: Details = {"value": len(blobs), "expected": needed, "unit": "weights"}
            yield Finding("warning" if is_forks else "error", "weight-shape", message, node, details=details)
