"""The filter and the bias of a `Convolution2D` table. The file states no shape for them, only a flat run of values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from netloupe.errors import LimitError, ModelError
from netloupe.formats.mnn.codes import Codes, PackedCodes, SparseCodes, SparseFloats
from netloupe.formats.mnn.scales import Scales
from netloupe.formats.mnn.stores import Part, Store
from netloupe.model import Details, Tensor
from netloupe.wire.flatbuffers import Table

_PACKED, _SPARSE, _FLOAT16, _PLAIN = 1, 2, 3, 4


class _Geometry(NamedTuple):
    outputs: int
    inputs: int
    """The number of input channels; 0 in old files."""
    groups: int
    height: int
    width: int
    is_transposed: bool

    @staticmethod
    def of(common: Table, op: str) -> _Geometry:
        outputs, inputs = common.scalar(10, "i"), common.scalar(11, "i")
        groups = common.scalar(9, "i", 1)
        if "Depthwise" in op or op == "Dilation2D":
            groups = inputs = outputs
        return _Geometry(outputs, inputs, groups, common.scalar(3, "i", 1), common.scalar(2, "i", 1), "Deconv" in op)

    def shape(self, count: int | None) -> tuple[int, ...] | None:
        """The filter's shape for `count` values, or else for the stated number of inputs; `None` if they don't fit."""
        taps = self.outputs * self.height * self.width
        if min(self.outputs, self.groups, self.height, self.width) < 1 or (count or 0) % taps:
            return None
        each = self.inputs // self.groups if count is None else count // taps
        if each < 1 or (self.is_transposed and self.outputs % self.groups):
            return None
        channels = (each * self.groups, self.outputs // self.groups) if self.is_transposed else (self.outputs, each)
        return *channels, self.height, self.width


def read_filter(table: Table, op: str, store: Store, suffix: str = "") -> list[Tensor]:
    """A table's filter and bias. Empty if it has no filter, which may be an input or stripped for benchmarks."""
    common, coding, symmetric = table.table(0), table.table(3), table.table(4)
    if common is None:
        return []
    geometry, place = _Geometry.of(common, op), store.place(table, 6)
    is_coded = coding is not None and (coding.count(0) or coding.count(13) or bool(place))
    if coding and is_coded:
        weight = _coded(coding, geometry, store, place)
    elif symmetric and symmetric.count(0):
        return _int8_layer(symmetric, geometry, store)
    elif (floats := store.part(table, 1, 4, place, 1)).size:
        weight = store.tensor("weight", floats, "float32", "weight", _shape(geometry, floats.size // 4, store))
    else:
        weight = None
    tensors = [weight] if weight else []
    if (bias := store.part(table, 2, 4, place, 3 if is_coded else 2)).size:
        tensors.append(store.tensor("bias", bias, "float32", "bias"))
    elif symmetric and symmetric.count(1):
        tensors.append(_int8_bias(symmetric, store))
    for tensor in tensors:
        _name_axes(tensor, geometry)
        tensor.name = tensor.label = tensor.label + suffix
    return tensors


def _name_axes(tensor: Tensor, geometry: _Geometry) -> None:
    if tensor.label == "bias":
        tensor.axes = "o"
    elif len(tensor.shape or ()) == 4:
        tensor.axes = "iohw" if geometry.is_transposed else "oihw"


def _shape(geometry: _Geometry, count: int, store: Store) -> tuple[int, ...]:
    shape = geometry.shape(count)
    if shape is None:
        filters = f"{geometry.outputs:,} filters of {geometry.height}×{geometry.width}"
        details: Details = {"tensor": "weight", "value": count}
        store.report("weight-shape", f"its weight has {count:,} values, which do not make {filters}", details)
    return shape or (count,)


def _coded(coding: Table, geometry: _Geometry, store: Store, place: Sequence[int]) -> Tensor:
    form, is_half = coding.scalar(2, "i"), coding.scalar(15, "b") == 1
    buffer = store.part(coding, 0, 1, place, 1)
    alpha = store.part(coding, 14 if is_half else 1, 2 if is_half else 4, place, 2)
    positions = store.part(coding, 13, 4, place, 4)
    if form == _FLOAT16 and not positions.size:
        return store.tensor("weight", buffer, "float16", "weight", _shape(geometry, buffer.size // 2, store))
    dtype = "float32" if positions.size else "int8"
    weight = store.tensor("weight", Part(0, None), dtype, "weight")
    weight.shape, weight.stated_bytes = geometry.shape(None), buffer.size + alpha.size + positions.size
    if any(part.size and not part.source for part in (buffer, alpha, positions)):
        return weight
    try:
        if alpha.source and positions.source:
            count = coding.scalar(12, "I")
            weight.data = SparseFloats(alpha.source, positions.source, count)
            weight.shape = _shape(geometry, count, store)
        elif form not in (_PACKED, _SPARSE, _PLAIN):
            store.report("unknown-field", f"its weight has the encoding {form}, which is not known")
        elif alpha.source and buffer.source:
            scales, is_wide = _scales(coding, alpha, is_half), coding.scalar(11, "?")
            if form == _PLAIN:
                codes = Codes(buffer.source, scales)
            else:
                codes = (PackedCodes if form == _PACKED else SparseCodes)(buffer.source, scales, is_wide)
            if place and geometry.shape(codes.count) is None:
                raise ModelError("its packed filter has another size")
            _attach(weight, codes, _shape(geometry, codes.count, store), store)
        else:
            store.report("damaged-file", "its quantised weight lacks its codes or its scales")
    except LimitError:
        raise
    except ModelError as error:
        if place:
            store.reject_file()
        else:
            store.report("damaged-file", f"its weight can't be decoded: {error}")
    return weight


def _scales(coding: Table, alpha: Part, is_half: bool) -> Scales:
    assert alpha.source is not None
    factor, lowest = coding.scalar(4, "f"), coding.scalar(8, "i")
    is_old_plain = coding.scalar(2, "i") == _PLAIN and lowest == 0 and abs(factor) < 1e-6
    return Scales(
        alpha.source,
        "float16" if is_half else "float32",
        has_minima=is_old_plain or coding.scalar(9, "i") != 0,
        lowest=min(lowest or -128, 0),
        factor=1.0 if is_old_plain or coding.scalar(10, "?") else factor,
    )


def _attach(tensor: Tensor, codes: Codes, shape: tuple[int, ...], store: Store) -> None:
    tensor.shape, runs = shape, len(codes.scales)
    if not runs or not codes.count or codes.count % runs:
        details: Details = {"tensor": tensor.label, "value": runs, "total": codes.count}
        message = f"its {tensor.label} has {runs:,} scales, which do not divide its {codes.count:,} values"
        store.report("quantization-mismatch", message, details)
    elif len(shape) == 4:
        tensor.dtype, tensor.data = codes.dtype, codes
        tensor.quantization = codes.scales.describe(shape, codes.bits)


def _int8_layer(symmetric: Table, geometry: _Geometry, store: Store) -> list[Tensor]:
    """The weights of an int8 layer, whose scales map the sums directly to the output's codes."""
    codes, scales = store.part(symmetric, 0, 1), store.part(symmetric, 2, 4)
    shape = _shape(geometry, codes.size, store)
    tensors = [store.tensor("weight", codes, "int8", "weight", shape)]
    if codes.source and scales.source:
        _attach(tensors[0], Codes(codes.source, Scales(scales.source)), shape, store)
    if symmetric.count(1):
        tensors.append(_int8_bias(symmetric, store))
    for tensor in tensors:
        _name_axes(tensor, geometry)
    return tensors


def _int8_bias(symmetric: Table, store: Store) -> Tensor:
    bias, scales = store.tensor("bias", store.part(symmetric, 1, 4), "int32", "bias"), store.part(symmetric, 2, 4)
    if scales.source and scales.size // 4 == bias.size:
        bias.quantization = Scales(scales.source).describe((scales.size // 4,), 32)
    return bias
