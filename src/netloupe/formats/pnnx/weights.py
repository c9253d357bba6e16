"""x.pnnx.bin: a ZIP archive with the raw bytes of each weight, under the names of its layer and itself."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe import advice
from netloupe.errors import ModelError
from netloupe.formats import Context, detection
from netloupe.model import Details, Finding, Node, RawData, Tensor, format_shape
from netloupe.storage import Source
from netloupe.wire.zip import ZipArchive

_NO_NUMPY_TYPE = (None, "complex32")


def attach_data(context: Context, nodes: Sequence[Node]) -> list[Finding]:
    weights = [(node, tensor) for node in nodes for tensor in node.stored_weights or () if tensor.nbytes]
    if not weights:
        return []
    name = context.stem() + ".bin"
    source = context.weights or context.opened_through or context.companion(name)
    if source is None:
        message = f"{name} is not beside the model, so weights have shapes but no values. {advice.NAME_WEIGHTS}"
        return [Finding("warning", "weights-missing", message)]
    try:
        if cause := detection.failed_download(Context(source)):
            raise ModelError(f"{source.name}: {cause}")
        return _attach(source, weights, context.name)
    except ModelError as error:
        return [Finding("error", "weight-file-damaged", str(error))]


def _attach(source: Source, weights: Sequence[tuple[Node, Tensor]], model: str) -> list[Finding]:
    archive = ZipArchive(source)
    faults = []
    for node, tensor in weights:
        entry = archive.entries.get(tensor.name)
        if entry is None:
            faults.append((node, f"has no entry {tensor.name}"))
        elif entry.size != tensor.nbytes:
            needs = f"{format_shape(tensor.shape)} of {tensor.dtype} needs {tensor.nbytes:,}"
            faults.append((node, f"holds {entry.size:,} bytes for {tensor.name}, but {needs}"))
        elif tensor.dtype not in _NO_NUMPY_TYPE:
            tensor.data = RawData(archive.open(tensor.name), str(tensor.dtype))
    if not faults:
        return []
    node, fault = faults[0]
    more = f", and {len(faults) - 1:,} more weights do not fit" if len(faults) > 1 else ""
    details: Details = {"count": len(faults)}
    return [
        Finding(
            "error", "weight-file-mismatch", f"{source.name} {fault}{more}. Is it from {model}?", node, details=details
        )
    ]
