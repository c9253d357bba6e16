"""The weight file: x.bin. It has no names or lengths, so the only check is that it ends where the layers do."""

from __future__ import annotations

import math
from collections.abc import Sequence

from msgspec.structs import replace

from netloupe import advice, budget
from netloupe.errors import ModelError
from netloupe.formats import Context, detection
from netloupe.formats.ncnn.buffers import Buffer
from netloupe.formats.ncnn.catalog import WeightExtra
from netloupe.formats.ncnn.detect import WEIGHT_SUFFIXES
from netloupe.formats.ncnn.encodings import (
    DTYPE_BY_FLAG,
    TABLE_BYTES,
    PackedRows,
    Steps,
    int8_quantization,
    lookup_table,
    row_bytes,
)
from netloupe.model import Details, Finding, Node, Quantization, RawData, Tensor
from netloupe.model.dtypes import bit_width
from netloupe.storage import Source

Plans = Sequence[Sequence[Buffer]]
"""The buffers of each layer, in file order."""

_USUAL_TABLE_FLAG = 1


def attach_weights(context: Context, nodes: Sequence[Node], plans: Plans) -> list[Finding]:
    """Give each layer its weights, with data as far as the weight file can be trusted."""
    try:
        tensors, findings = _read(context, nodes, plans)
    except ModelError as error:
        tensors, findings = [], [Finding("error", "weight-file-damaged", str(error))]
    for node, read in zip(nodes, tensors, strict=False):
        if read:  # the weight file decides their types, so equal settings no longer mean identical layers
            node.stored_weights, node.alike_key = read, None
    budget.spend(budget.TENSOR * sum(map(len, plans[len(tensors) :])))
    for node, plan in zip(nodes[len(tensors) :], plans[len(tensors) :], strict=True):
        if plan:
            node.stored_weights = [buffer.without_data() for buffer in plan]
    return findings


def _read(context: Context, nodes: Sequence[Node], plans: Plans) -> tuple[list[Sequence[Tensor]], list[Finding]]:
    suffix = next((suffix for suffix in WEIGHT_SUFFIXES if context.name.lower().endswith(suffix)), ".param")
    name = context.stem(suffix) + WEIGHT_SUFFIXES[suffix]
    source = context.weights or context.opened_through or context.companion(name)
    if source is None:
        message = f"{name} is not beside the model, so weights have shapes but no values. {advice.NAME_WEIGHTS}"
        return [], [Finding("warning", "weights-missing", message)] if any(plans) else []
    if (source.size or any(plans)) and (cause := detection.failed_download(Context(source))):
        raise ModelError(f"{source.name}: {cause}")
    walk = _Walk(source, plans)
    if walk.is_exact:
        return walk.tensors, []
    if any(WeightExtra.of(buffer.weight).former_shape for plan in plans for buffer in plan):
        former = _Walk(source, [list(map(_with_one_scale, plan)) for plan in plans])
        if former.is_exact:
            message = f"{source.name} has one int8 scale a layer, as before March 2019. Quantise the model again."
            return former.tensors, [Finding("warning", "outdated-format", message)]
    trusted, finding = _explain(walk, nodes, context.name)
    return walk.tensors[:trusted], [finding]


def _with_one_scale(buffer: Buffer) -> Buffer:
    shape = WeightExtra.of(buffer.weight).former_shape
    return replace(buffer, shape=shape) if shape else buffer


def _explain(walk: _Walk, nodes: Sequence[Node], model: str) -> tuple[int, Finding]:
    """How many layers' weights can be trusted, and why the file does not end where the layers do."""
    name, size, done = walk.source.name, walk.source.size, len(walk.tensors)
    if done == len(nodes):
        fault = (
            f"{name} has {size - walk.offset:,} bytes left after the last layer's weights end at byte {walk.offset:,}"
        )
    elif walk.offset > size:
        fault = f"{name} ends at byte {size:,}, but layer {nodes[done].name} needs {walk.offset - size:,} more"
    else:
        message = f"its weights have no size, so {name} can't be read from here on"
        return done if walk.lost_at is None else 0, Finding("warning", "weights-missing", message, nodes[done])
    details: Details = {"value": size, "expected" if done == len(nodes) else "minimum": walk.offset, "unit": "bytes"}
    # A custom layer's weights leave surplus bytes, or make a later flag invalid; they can't just make the file short.
    suspects = nodes[: walk.lost_at] if walk.lost_at is not None or done == len(nodes) else ()
    custom = next((index for index, node in enumerate(suspects) if _may_read_weights(node)), None)
    if custom is not None:
        hint = f"Later weights are left unread. If this layer reads weights, {advice.DESCRIBE_LAYERS}."
        return custom, Finding("warning", "weight-file-mismatch", f"{fault}. {hint}", nodes[custom], details)
    question = f"Is it the weight file of {model}?"
    if walk.lost_at is not None:
        lost = f"it has no known encoding where layer {nodes[walk.lost_at].name} begins"
        return 0, Finding("error", "weight-file-mismatch", f"{fault}, and {lost}. {question}", details=details)
    if done == len(nodes):
        return done, Finding("warning", "weight-file-long", f"{fault}. {question}", details=details)
    message = f"{fault}. Is it cut short, or not the weight file of {model}?"
    return done, Finding("error", "weight-file-short", message, details=details)


def _may_read_weights(node: Node) -> bool:
    return node.operator is None or (node.operator.kind == "custom" and not node.operator.weights)


class _Walk:
    """One pass over the file, which stops at the first layer that can't be read whole."""

    def __init__(self, source: Source, plans: Plans) -> None:
        self.source = source
        self.offset = 0
        self.tensors: list[Sequence[Tensor]] = []
        self.lost_at: int | None = None
        """The first layer whose flag is legal but used by no writer, a sign that reading has lost its place."""
        for plan in plans:
            tensors = self._layer(plan) if plan else ()
            if tensors is None:
                break
            self.tensors.append(tensors)
        self.is_exact = len(self.tensors) == len(plans) and self.offset == source.size

    def _layer(self, plan: Sequence[Buffer]) -> list[Tensor] | None:
        budget.spend(budget.TENSOR * len(plan))
        tensors = []
        for buffer in plan:
            if buffer.shape is None:
                return None
            tensors.append(self._buffer(buffer, buffer.shape))
        if self.offset > self.source.size:
            return None
        for buffer, tensor in zip(plan, tensors, strict=True):
            if tensor.dtype in ("int8", "int4"):
                _attach_scales(buffer, tensor, {tensor.label: tensor for tensor in tensors})
        return tensors

    def _buffer(self, buffer: Buffer, shape: tuple[int, ...]) -> Tensor:
        tensor = buffer.without_data()
        dtype = tensor.dtype = buffer.dtype or self._encoding(tensor)
        if buffer.bits:
            length = shape[0] * row_bytes(shape[1], buffer.bits)
        else:
            length = math.prod(shape) * (bit_width(dtype) or 0) // 8
        if part := self._take(length):
            tensor.data = PackedRows(part, shape[1], buffer.bits, dtype) if buffer.bits else RawData(part, dtype)
        return tensor

    def _encoding(self, tensor: Tensor) -> str:
        flag_bytes = self._take(4)
        flag = int.from_bytes(flag_bytes.read(), "little") if flag_bytes else 0
        if flag in DTYPE_BY_FLAG:
            return DTYPE_BY_FLAG[flag]
        if flag != _USUAL_TABLE_FLAG and self.lost_at is None:
            self.lost_at = len(self.tensors)
        if table := self._take(TABLE_BYTES):
            tensor.quantization = lookup_table(table.read())
        return "uint8"

    def _take(self, length: int) -> Source | None:
        start = self.offset
        self.offset += (length + 3) // 4 * 4
        return self.source.slice(start, length) if self.offset <= self.source.size else None


def _attach_scales(buffer: Buffer, tensor: Tensor, siblings: dict[str, Tensor]) -> None:
    extra = WeightExtra.of(buffer.weight)
    scales, factors = siblings.get(extra.scales), siblings.get(extra.input_scales)
    if scales is None:
        return
    if not isinstance(tensor.data, PackedRows):
        tensor.quantization = int8_quantization(tensor, scales)
        return
    blocks = Quantization(Steps(scales), axis=1, block_size=buffer.block, bits=buffer.bits, scheme="blocks")
    tensor.quantization = blocks
    if factors is not None:
        tensor.data.scale_columns(blocks, factors)
