"""The weight file: x.bin. It has no header, and each constant states where its bytes are."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from netloupe import advice, budget
from netloupe.formats import Context, detection
from netloupe.formats.openvino.element_types import bits_of, tensor_data
from netloupe.model import Details, Finding, Graph, Node, Tensor
from netloupe.model.dtypes import is_integer
from netloupe.model.shape import element_count

_MAX_PROBES = 200
_LARGEST_AXIS = 64
_LARGEST_SIZE = 2**28
_TAKE_AXES = ("axis", "axes", "input_order")


class _Block(NamedTuple):
    offset: int
    size: int


class WeightFile:
    def __init__(self, context: Context) -> None:
        self._model = context.name
        self._name = context.stem(".xml") + ".bin"
        self._source = context.weights or context.opened_through or context.companion(self._name)
        self._failed_download = self._source and detection.failed_download(Context(self._source))
        self._blocks: dict[Tensor, _Block] = {}
        self._faults: dict[Tensor, Finding] = {}

    def place(self, tensor: Tensor, data: Mapping[str, str]) -> None:
        """Give a constant the values at its `offset`, if the file has them."""
        budget.spend(budget.TENSOR)
        texts = [data.get(name, "").strip() for name in ("offset", "size")]
        if not all(text.isdecimal() and len(text) < 20 for text in texts):
            message = f"the constant {tensor.name} does not state its offset and size as whole numbers"
            self._faults[tensor] = Finding("error", "invalid-attribute", message)
            return
        self._blocks[tensor] = offset, size = _Block(*map(int, texts))
        tensor.stated_bytes, bits = size, bits_of(tensor.dtype)
        needed = -(-(tensor.size or 0) * bits // 8) if bits else size
        if size < needed:
            message = f"the constant {tensor.name} has {size:,} bytes, but its shape and type need {needed:,}"
            details: Details = {"tensor": tensor.name, "value": size, "expected": needed, "unit": "bytes"}
            self._faults[tensor] = Finding("error", "weight-shape", message, details=details)
        elif self._source and not self._failed_download and tensor.dtype and offset + size <= self._source.size:
            tensor.data = tensor_data(self._source.slice(offset, needed), tensor.dtype)

    def drop_foreign_values(self, graphs: Sequence[Graph]) -> Finding | None:
        """Drop all values if the file is another model's, which shows in constant axes and sizes that make no sense."""
        probes = list(zip(_probes(graphs), range(_MAX_PROBES), strict=False))
        failed = [(node, tensor) for (node, tensor, is_sound), _ in probes if not is_sound]
        if not self._source or not failed or 2 * len(failed) < len(probes):
            return None
        for tensor in self._blocks:
            tensor.data = None
        node, tensor = failed[0]
        cause = f"{self._source.name} has no plausible axes or sizes at byte {self._blocks[tensor].offset:,}"
        message = f"{cause}, where layer {node.name} reads them. Is it the weight file of {self._model}?"
        details: Details = {"count": len(failed), "total": len(probes)}
        return Finding("error", "weight-file-mismatch", message, details=details)

    def faults_of_constants(self, owners: Mapping[Tensor, Node | None]) -> list[Finding]:
        return [finding._replace(node=owners.get(tensor)) for tensor, finding in self._faults.items()]

    def fault(self, owners: Mapping[Tensor, Node | None]) -> Finding | None:
        """What is wrong with the file as a whole. `owners` has the layer that each constant is for."""
        end, source = max(map(sum, self._blocks.values()), default=0), self._source
        if source is None:
            message = f"{self._name} is not beside the model, so weights have shapes but no values."
            return Finding("warning", "weights-missing", f"{message} {advice.NAME_WEIGHTS}") if end else None
        if source.size == end or self._faults:
            return None
        if self._failed_download:
            return Finding("error", "weight-file-damaged", f"{source.name}: {self._failed_download}")
        details: Details = {"value": source.size, "expected" if source.size > end else "minimum": end, "unit": "bytes"}
        if source.size > end:
            last = max(self._blocks, key=lambda tensor: sum(self._blocks[tensor]), default=None)
            whose = f"the weights of {_user(last, owners)} end" if last else "the model's weights end"
            cause = f"{source.name} has {source.size - end:,} bytes left after {whose} at byte {end:,}"
            message = f"{cause}. Is it the weight file of {self._model}?"
            return Finding("warning", "weight-file-long", message, details=details)
        cut = (tensor for tensor, block in self._blocks.items() if sum(block) > source.size)
        first = min(cut, key=self._blocks.__getitem__)
        lack = sum(self._blocks[first]) - source.size
        cause = f"{source.name} ends at byte {source.size:,}, but {_user(first, owners)} needs {lack:,} more"
        message = f"{cause}. Is it cut short, or not the weight file of {self._model}?"
        return Finding("error", "weight-file-short", message, details=details)


def _user(tensor: Tensor, owners: Mapping[Tensor, Node | None]) -> str:
    node = owners.get(tensor)
    return f"layer {node.name}" if node else f"the constant {tensor.name}"


def _probes(graphs: Sequence[Graph]) -> Iterator[tuple[Node, Tensor, bool]]:
    """The constants that list axes or a new shape, each with whether its values are plausible."""
    for node in (node for graph in graphs for node in graph.nodes if node.operator and len(node.inputs) > 1):
        for port, value in zip(node.operator.inputs if node.operator else (), node.inputs, strict=False):
            tensor = value.constant
            if port.role != "shape" or not (port.name in _TAKE_AXES or node.kind == "reshape"):
                continue
            count = element_count(value.stored_shape) or 0
            if not (tensor and tensor.data and is_integer(tensor.dtype) and 0 < count <= _LARGEST_AXIS):
                continue
            numbers = tensor.data.numbers(count)
            if node.kind == "reshape":
                yield node, tensor, all(-1 <= size <= _LARGEST_SIZE for size in numbers)
            else:
                yield node, tensor, max(map(abs, numbers)) <= _LARGEST_AXIS and len(set(numbers)) == count
