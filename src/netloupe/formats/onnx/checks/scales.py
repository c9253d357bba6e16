"""Checking that a quantised layer's scales and zero points fit the tensors that they describe."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from netloupe.formats.onnx.checks.operators import Use
from netloupe.model import Details, Finding, Shape, format_shape
from netloupe.model.shape import conflicts, element_count
from netloupe.ops.dims import differs


class _Channels(NamedTuple):
    """The `inputs` that must hold either one element, or one for each index along `axis` of the input `owner`."""

    inputs: tuple[int, ...]
    owner: int
    axis: int


class _Rule(NamedTuple):
    single: tuple[int, ...]
    """The inputs that must hold exactly one element."""
    channels: tuple[_Channels, ...] = ()


_RULES = {
    "QLinearConv": _Rule((1, 2, 6, 7), (_Channels((4, 5), 3, 0),)),
    "ConvInteger": _Rule((2,), (_Channels((3,), 1, 0),)),
    "QLinearMatMul": _Rule((), (_Channels((1, 2), 0, -2), _Channels((4, 5), 3, -1), _Channels((6, 7), 0, -2))),
    "MatMulInteger": _Rule((), (_Channels((2,), 0, -2), _Channels((3,), 1, -1))),
    "MatMulIntegerToFloat": _Rule((4,), (_Channels((3, 5), 1, -1),)),
    "DynamicQuantizeMatMul": _Rule((), (_Channels((2, 3), 1, -1),)),
    "QGemm": _Rule((1, 2, 7, 8), (_Channels((4, 5), 3, -1),)),
    "QAttention": _Rule((3, 6), (_Channels((4, 7), 1, -1),)),
    **dict.fromkeys(("QLinearAdd", "QLinearMul"), _Rule((1, 2, 4, 5, 6, 7))),
    **dict.fromkeys(("QLinearAveragePool", "QLinearGlobalAveragePool"), _Rule((1, 2, 3, 4))),
    **dict.fromkeys(("QLinearLeakyRelu", "QLinearSigmoid", "QLinearSoftmax"), _Rule((1, 2, 3, 4))),
}
_NEED_SCALARS = ("QLinearAdd", "QLinearMul", "QLinearAveragePool")
"""Operators whose scales must be true scalars: they refuse even a vector of one element."""
_BROADCAST_SCALES = (("DynamicQuantizeMatMul", 2), ("MatMulIntegerToFloat", 3))
_QUANTIZE_AGAIN = "Quantise the model again."


def scale_findings(use: Use) -> Iterator[Finding]:
    """Findings for scales and zero points whose shapes stop a layer from running. Unknown sizes fit anything."""
    op = use.entry.op
    if op in ("QuantizeLinear", "DequantizeLinear"):
        yield from _linear(use)
    elif op == "MatMulNBits":
        yield from _packed_matrix(use)
    elif op == "QLinearConcat":
        yield from _single(use, *(i for i in range(len(use.entry.inputs)) if i % 3 != 2))
    elif op in _RULES:
        yield from _single(use, *_RULES[op].single)
        for channels in _RULES[op].channels:
            yield from _per_channel(use, channels)
        if op == "QGemm":
            yield from _zero_point(use, 4, 5)


def _shape(use: Use, index: int) -> Shape | None:
    """An input's shape as the file stores it. For a packed weight, this differs from the displayed shape."""
    if index >= len(use.entry.inputs) or (value := use.node.inputs[index]).absent:
        return None
    return value.stored_shape if value.constant and value.producer is None else value.shape


def _is_single(shape: Shape) -> bool:
    """Whether a shape is, or may turn out to be, that of a scalar or a one-element vector."""
    return not shape or (len(shape) == 1 and not differs(shape[0], 1))


def _misfit(use: Use, index: int, need: str, remedy: str, details: Details) -> Finding:
    name, shape = use.entry.inputs[index], _shape(use, index)
    port = use.node.operator.input_port(index) if use.node.operator else None
    has = f"{shape[0]} values" if shape and len(shape) == 1 and shape[0] != 1 else f"the shape {format_shape(shape)}"
    message = f"its {port.name if port else 'input'}, {name}, has {has}, but {need}. {remedy}"
    return use.error("quantization-mismatch", message, {"tensor": name, "shape": shape, **details})


def _single(use: Use, *indices: int) -> Iterator[Finding]:
    for index in indices:
        shape = _shape(use, index) or ()
        if shape and _is_single(shape) and use.entry.op in _NEED_SCALARS:
            yield _misfit(use, index, f"{use.entry.op} takes a scalar", "Drop its axis.", {"expected_shape": ()})
        elif not _is_single(shape):
            need = f"{use.entry.op} takes one value for the whole tensor"
            yield _misfit(use, index, need, "Quantise that tensor with one scale.", {"expected_shape": ()})


def _per_channel(use: Use, channels: _Channels) -> Iterator[Finding]:
    owner, axis = _shape(use, channels.owner) or (), -2 if use.attributes.get("transB") else channels.axis
    for index in channels.inputs if len(owner) > 1 else ():
        shape = _shape(use, index) or ()
        if _is_single(shape) or not conflicts(shape, (owner[axis],)):
            continue
        if element_count(shape) == 1 and (use.entry.op, index) in _BROADCAST_SCALES:
            continue
        # A stack of matrices may have a row or a column of scales for each matrix.
        stacked = (*owner[:-2], *((1, owner[-1]) if axis == -1 else (owner[-2], 1)))
        if axis == 0 or use.entry.op == "QGemm" or conflicts(shape, stacked):
            name, number = use.entry.inputs[channels.owner], axis % len(owner)
            need = f"needs one value, or one for each of the {owner[axis]} along axis {number} of {name}"
            yield _misfit(use, index, need, _QUANTIZE_AGAIN, {"axis": number, "expected_shape": (owner[axis],)})


def _zero_point(use: Use, scale_index: int, index: int) -> Iterator[Finding]:
    scale, zero = _shape(use, scale_index), _shape(use, index)
    if scale is None or zero is None or not conflicts(scale, zero):
        return
    if use.entry.op == "QGemm" or not (_is_single(scale) and _is_single(zero)):
        need = f"its scale has the shape {format_shape(scale)}"
        yield _misfit(use, index, need, "Give both the same shape.", {"expected_shape": scale})


def _linear(use: Use) -> Iterator[Finding]:
    data, scale, name = _shape(use, 0), _shape(use, 1), use.entry.inputs[0]
    axis, block_size = use.attributes.get("axis", 1), use.attributes.get("block_size", 0)
    if scale is None:
        return
    if _is_single(scale):
        if block_size and element_count(scale) == 1:
            need = f"its block_size of {block_size:,} asks for one for each block"
            yield _misfit(use, 1, need, "Remove the block_size.", {"attribute": "block_size"})
    elif not block_size and len(scale) > 1:
        need = "without a block_size it must be one value or a vector"
        yield _misfit(use, 1, need, "Flatten it, or set the block_size.", {})
    elif data is not None and not -len(data) <= axis < len(data):
        need = f"{name}, of shape {format_shape(data)}, has no axis {axis:,}"
        yield _misfit(use, 1, need, "Correct the attribute axis.", {"axis": axis})
    elif data is not None and block_size:
        size, expected = data[axis], list(data)
        expected[axis] = -(-size // block_size) if isinstance(size, int) else None
        if conflicts(scale, tuple(expected)):
            blocks = f"blocks of {block_size:,} along axis {axis} of {name}, of shape {format_shape(data)},"
            need, remedy = f"{blocks} need {format_shape(tuple(expected))}", "Are its axis and block_size right?"
            yield _misfit(use, 1, need, remedy, {"axis": axis, "expected_shape": expected})
    elif data is not None and differs(scale[0], data[axis]):
        remedy = f"Set its axis to {data.index(scale[0])}." if data.count(scale[0]) == 1 else _QUANTIZE_AGAIN
        need = f"axis {axis} of {name} has the size {data[axis]}"
        yield _misfit(use, 1, need, remedy, {"axis": axis, "expected_shape": (data[axis],)})
    yield from _zero_point(use, 1, 2)


def _packed_matrix(use: Use) -> Iterator[Finding]:
    """Check MatMulNBits, which has N rows of K codes. Its uint8 zero points are packed like the codes."""
    rows, length, block_size = (use.attributes[name] for name in ("N", "K", "block_size"))
    if min(rows, length, block_size) < 1 or use.attributes.get("weight_prepacked"):
        return
    blocks, bits = -(-length // block_size), use.attributes.get("bits", 4)
    zero_type = next((value.stored_dtype or value.dtype for value in use.node.inputs[3:4]), None)
    is_packed = zero_type == "uint8"
    row_lengths = {1: blocks * block_size * bits // 8, 2: blocks, 3: -(-blocks * bits // 8) if is_packed else blocks}
    for index, row_length in row_lengths.items():
        shape = _shape(use, index)
        count = element_count(shape)
        if count is None or (index == 3 and not zero_type):
            continue
        if count == rows * row_length and index > 1 and shape not in ((count,), (rows, row_length)):
            need = f"must be a vector, or {format_shape((rows, row_length))}"
            yield _misfit(use, index, need, "Reshape it.", {"expected_shape": (rows, row_length)})
        elif count != rows * row_length:
            matrix = f"{rows:,} rows of {length:,} {bits}-bit codes in blocks of {block_size:,}"
            details = {"value": count, "expected": rows * row_length}
            remedy = "Are its N, K, bits and block_size right?"
            yield _misfit(use, index, f"{matrix} need {rows * row_length:,} values", remedy, details)
