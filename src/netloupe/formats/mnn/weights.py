"""The tensors in a layer's parameter table."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from netloupe import limits
from netloupe.catalog import Operator, Role, Weight
from netloupe.formats.mnn import schema
from netloupe.formats.mnn.catalog import WeightExtra
from netloupe.formats.mnn.filters import read_filter
from netloupe.formats.mnn.stores import Store
from netloupe.model import DecodedData, Tensor, TensorData
from netloupe.model.dtypes import bit_width
from netloupe.wire.flatbuffers import Table

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_HALF, _MAX_FUSED = 19, 4
_BLOB_SLOTS = {"float32": (7, 4), "int32": (5, 4), "int8": (4, 1)}
"""For each element type, the slot of a blob's vector and its element width. Other types are stored as bytes."""


def read_weights(op: Operator, number: int, main: Table, attributes: Mapping[str, Any], store: Store) -> list[Tensor]:
    """The weights in a layer's table, whose type has the given `number`."""
    if op.kind == "constant":
        if number != schema.BLOB:
            return []
        return [read_blob(main, "value", "constant", store, schema.format_name(main.scalar(1, "b")) == schema.NC4HW4)]
    if op.weights[0].extra is None:
        return read_filter(main, op.name, store) if number == schema.CONVOLUTION else []
    tensors = []
    if (op.name, number) == ("FusedLinear", schema.FUSED_LINEAR) and main.count(0) <= _MAX_FUSED:
        for index, member in enumerate(main.tables(0)):
            tensors += read_filter(member, op.name, store, f" {index}")
    for weight in op.weights:
        extra = WeightExtra.of(weight)
        table = schema.nested(main, extra.within) if extra.table == number else None
        if table and (tensor := _listed_weight(weight, extra, table, store)):
            tensors.append(tensor)
            if tensor.label == "weight":
                _give_shape(tensor, op.name, attributes)
    return tensors


def _listed_weight(weight: Weight, extra: WeightExtra, table: Table, store: Store) -> Tensor | None:
    if extra.stored == "blob":
        blob = table.table(extra.slot)
        return read_blob(blob, weight.name, weight.role, store) if blob else None
    place, position = (store.place(table, extra.external[0]), extra.external[1]) if extra.external else ((), 0)
    part = store.part(table, extra.slot, (bit_width(extra.stored) or 8) // 8, place, position)
    return store.tensor(weight.name, part, extra.stored, weight.role) if part.size else None


def read_blob(blob: Table, label: str, role: Role, store: Store, is_packed: bool = False) -> Tensor:
    limits.RANK.check(blob.count(0), blob.place)
    shape, number = blob.numbers(0, "i"), blob.scalar(2, "i", 1)
    dtype = "float16" if number == _HALF else schema.runtime_type(number)
    if min(shape, default=0) < 0:
        store.report("damaged-file", f"its {label} has the sizes {list(shape)}")
        return Tensor(label, None, dtype, role=role)
    if dtype is None or dtype == "string":
        return Tensor(label, shape, dtype, role=role)
    slot, width = _BLOB_SLOTS.get(dtype, (3, 1))
    part = store.part(blob, slot, width, store.place(blob, 9), 1)
    if not is_packed or len(shape) < 2 or math.prod(shape) in (0, shape[1]):
        return store.tensor(label, part, dtype, role, shape)
    batch, channels, *rest = shape
    tensor = store.tensor(label, part, dtype, role, (-(-channels // 4), batch, math.prod(rest), 4))
    if tensor.data:
        unpack = functools.partial(_unpacked, tensor.data, batch, channels, math.prod(rest))
        tensor.data = DecodedData(unpack, part.size, part.size, blob.place)
    tensor.shape = tuple(shape)
    return tensor


def _unpacked(data: TensorData, batch: int, channels: int, area: int) -> Array:
    """Unpack NC4HW4, which stores groups of four channels as group × sample × position × 4."""
    groups = -(-channels // 4)
    packed = data.read(0, groups * batch * area * 4).reshape(groups, batch, area, 4)
    return packed.transpose(1, 0, 3, 2).reshape(batch, groups * 4, area)[:, :channels]


def _give_shape(tensor: Tensor, op: str, attributes: Mapping[str, Any]) -> None:
    """Shape a flat weight by its layer's settings. The one size that those leave open follows from its length."""
    outputs, count = attributes.get("outputCount", 0), tensor.size or 0
    kernel = attributes.get("kernelY", 1), attributes.get("kernelX", 1)
    forms: Mapping[str, tuple[str, tuple[int, ...]]] = {
        "InnerProduct": ("oi", (outputs, -1)),
        "Convolution3D": ("oidhw", (outputs, -1, *attributes.get("kernels", ())[:4])),
        "ConvTranspose3D": ("iodhw", (-1, outputs, *attributes.get("kernels", ())[:4])),
        "TfQuantizedConv2D": ("hwio", (*kernel, -1, outputs)),
        "QuantizedDepthwiseConv2D": ("hwio", (*kernel, -1, outputs)),
    }
    axes, sizes = forms.get(op, ("", (-1,)))
    known = -math.prod(sizes)
    if len(axes) == len(sizes) and sorted(sizes)[1] > 0 and known > 0 and count % known == 0:
        tensor.shape, tensor.axes = tuple(count // known if size == -1 else size for size in sizes), axes
