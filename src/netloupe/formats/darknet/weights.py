"""The weight file: a header, and then each layer's float32 values, without names, shapes or lengths."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from netloupe import advice, budget
from netloupe.catalog import Catalog
from netloupe.errors import LimitError, ModelError
from netloupe.formats import Context, detection
from netloupe.formats.darknet.catalog import OperatorExtra
from netloupe.formats.darknet.lower import SEMANTICS
from netloupe.inference.engine import Engine
from netloupe.model import Finding, Graph, Node, RawData, Tensor
from netloupe.model.tensor_data import DecodedData
from netloupe.model.text import list_some
from netloupe.storage import Source

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_NORMALIZATION = ("scale", "mean", "variance")
_LAST_VERSION = 1000


class Header(NamedTuple):
    major: int
    minor: int
    revision: int
    seen: int
    size: int

    @property
    def is_versioned(self) -> bool:
        """Whether the header has a version.

        The oldest files have training settings instead, and transposed matrices.
        """
        return all(0 <= number <= _LAST_VERSION for number in self[:2])

    @property
    def version(self) -> str:
        return f"{self.major}.{self.minor}.{self.revision}" if self.is_versioned else "without a version"


class Record(NamedTuple):
    """What the file holds for one layer. Offsets count from the end of the header."""

    node: Node
    tensors: Sequence[tuple[Tensor, int]]
    start: int
    end: int


class Layout(NamedTuple):
    records: Sequence[Record]
    unsized: Node | None
    """The first layer whose weights have no known size. The records end before it."""

    @property
    def size(self) -> int:
        return self.records[-1].end if self.records else 0


def find_weights(context: Context) -> Source | None:
    return context.weights or context.opened_through or context.companion(context.stem(".cfg") + ".weights")


def attach_weights(
    context: Context, source: Source | None, graph: Graph, shared: Mapping[Node, Node], catalog: Catalog
) -> tuple[Header | None, list[Finding]]:
    """Give the layers their weights, with values as far as the file can be trusted.

    Without a file they are left to follow from the structure, so that they fit any size of the input.
    """
    if source or shared:
        _fix_shapes(graph, shared, catalog)
    if source is None:
        return None, _missing(context, graph)
    layout = _lay_out([node for node in graph.nodes if node not in shared])
    try:
        header = _read_header(source, layout)
        trusted, findings = len(layout.records), []
        if layout.unsized or header.size + layout.size != source.size:
            from netloupe.formats.darknet.weight_faults import explain

            trusted, finding = explain(source, header, layout, context.name)
            findings.append(finding)
    except LimitError:
        raise
    except ModelError as error:
        return None, [Finding("error", "weight-file-damaged", str(error))]
    for record in layout.records[:trusted]:
        _give_values(record, source, header)
    return header if trusted else None, [*findings, *_left_out(graph, shared)]


def _fix_shapes(graph: Graph, shared: Mapping[Node, Node], catalog: Catalog) -> None:
    """Fix each layer's weight shapes, as the lowerings imply them at the input size that the cfg file states."""
    implied = Engine(SEMANTICS, catalog.borrowers).infer(graph).weights
    for node in graph.nodes:
        tensors = shared[node].stored_weights if node in shared else implied.get(node)
        if tensors is not None and all(tensor.size is not None for tensor in tensors):
            node.stored_weights = tensors


def _missing(context: Context, graph: Graph) -> list[Finding]:
    if not any(node.operator and node.operator.weights and node.op != "shortcut" for node in graph.nodes):
        return []
    stem = context.stem(".cfg")
    message = f"{stem}.weights is not beside the model, so weights have shapes but no values."
    if saved := [name for name in context.neighbours(".weights") if name.startswith(f"{stem}_")]:
        message += f" Training has left {list_some(saved)}."
    return [Finding("warning", "weights-missing", f"{message} {advice.NAME_WEIGHTS}")]


def _is_loaded(node: Node, tensor: Tensor) -> bool:
    if node.attributes.get("dontload") or OperatorExtra.of(node.operator).is_unsaved:
        return False
    return not (node.attributes.get("dontloadscales") and tensor.label in _NORMALIZATION and node.kind != "batch_norm")


def _lay_out(nodes: Sequence[Node]) -> Layout:
    records: list[Record] = []
    offset = 0
    for node in nodes:
        if node.operator is None or node.stored_weights is None:
            return Layout(records, node)
        if not node.stored_weights:
            continue
        budget.spend(budget.RECORD)
        by_label, start, placed = {tensor.label: tensor for tensor in node.stored_weights}, offset, []
        for weight in node.operator.weights:  # the catalogue has them in the file's order
            if (tensor := by_label.get(weight.name)) and _is_loaded(node, tensor):
                placed.append((tensor, offset))
                offset += 4 * (tensor.size or 0)
        if placed:
            records.append(Record(node, placed, start, offset))
    return Layout(records, None)


def _read_header(source: Source, layout: Layout) -> Header:
    if cause := detection.failed_download(Context(source)):
        raise ModelError(f"{source.name}: {cause}")
    major, minor, revision = struct.unpack("<3i", source.read(0, 12, "its header"))
    header = Header(major, minor, revision, 0, 20 if major * 10 + minor >= 2 else 16)
    # Only AlexeyAB's fork expects a 64-bit count in a file without a version, so there the file size decides.
    if not header.is_versioned and source.size - layout.size in (16, 20):
        header = header._replace(size=source.size - layout.size)
    return header._replace(seen=int.from_bytes(source.read(12, header.size - 12, "its header"), "little"))


def _give_values(record: Record, source: Source, header: Header) -> None:
    is_flipped = bool(record.node.attributes.get("flipped"))
    has_old_matrices = max(header.major, header.minor) > _LAST_VERSION
    for tensor, offset in record.tensors:
        tensor.data = RawData(source.slice(header.size + offset, 4 * (tensor.size or 0)), "float32")
        if (is_flipped and tensor.axes == "oihw") or (has_old_matrices and tensor.axes == "oi"):
            _transpose(tensor, tensor.data, source.name)


def _transpose(tensor: Tensor, stored: RawData, file: str) -> None:
    """Transpose a weight that is stored with its outputs last."""
    rows = (tensor.shape or (1,))[0]

    def decode() -> Array:
        return stored.read(0, tensor.size or 0).reshape(-1, rows if isinstance(rows, int) else 1).T

    tensor.data = DecodedData(decode, stored.nbytes, stored.nbytes, f"{file}: tensor {tensor.name}")


def _left_out(graph: Graph, shared: Mapping[Node, Node]) -> list[Finding]:
    nodes = [n for n in graph.nodes if n not in shared and not all(_is_loaded(n, t) for t in n.stored_weights or ())]
    if not nodes:
        return []
    names = list_some([node.name for node in nodes])
    message = f"Darknet leaves weights of {names} as they are initialised, and does not load them. Is dontload set?"
    return [Finding("warning", "weights-missing", message, nodes[0], {"layers": len(nodes)})]
