"""How each of ONNX Runtime's low-bit layers packs its codes into the bytes of its inputs."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from netloupe.formats.onnx.wiring import Stored, whole
from netloupe.model import Node, Tensor
from netloupe.model.dtypes import bit_width

_PACKED_BITS = (2, 4, 8)
_FLOAT4 = "float4_e2m1fn"


class Layout(NamedTuple):
    """How a layer reads a stored tensor."""

    shape: tuple[int, ...]
    bits: int = 0
    """The width of a code that is packed into bytes; 0 if the tensor's own type is that of the codes."""
    stride: int = 0
    """The number of codes in a stored row, including padding."""
    axis: int = 0
    block_size: int = 0
    """The number of codes that share a scale and a zero point; 0 if the real values can't be computed that way."""
    scale: Tensor | None = None
    zero_point: Tensor | None = None
    dtype: str = ""
    """The type of the packed codes, unless they are unsigned integers of `bits` bits."""
    is_high_first: bool = False
    """Whether the first code of a byte is in its high bits."""


class Packed(NamedTuple):
    """The inputs that hold one weight."""

    codes: int
    scale: int
    zero_point: int | None
    layout: Callable[[Node, Stored, str | None, Stored | None], Layout | None]
    """Derives the layout from the layer, the codes, their stored type and the scales; `None` if they don't fit."""


def _matrix(node: Node, codes: Stored, dtype: str | None, scale: Stored | None, rows_name: str = "N") -> Layout | None:
    """The layout of MatMulNBits: N rows of K codes, each row padded to whole blocks."""
    rows, length, block_size = (whole(node.get(name), 0) for name in (rows_name, "K", "block_size"))
    bits = whole(node.get("bits"), 4)
    if dtype != "uint8" or bits not in _PACKED_BITS or min(rows, length, block_size) < 1:
        return None
    stride = -(-length // block_size) * block_size
    fits = math.prod(codes.shape) * 8 == rows * stride * bits
    return Layout((rows, length), bits, stride, 1, block_size) if fits else None


def _table(node: Node, codes: Stored, dtype: str | None, scale: Stored | None) -> Layout | None:
    """The layout of GatherBlockQuantized: codes of a low-bit type, or bytes that pack codes along the last axis."""
    shape, axis = codes.shape, whole(node.get("quantize_axis"), 1)
    bits = whole(node.get("bits"), 4) if dtype == "uint8" else 0
    if not -len(shape) <= axis < len(shape) or 0 in shape or (bit_width(dtype) or 32) > 8:
        return None
    if dtype == "uint8":
        if bits not in _PACKED_BITS:
            return None
        shape = (*shape[:-1], shape[-1] * 8 // bits)
    block_size = whole(node.get("block_size"), 128) or shape[axis]
    return Layout(shape, bits, shape[-1], axis % len(shape), block_size) if block_size > 0 else None


def _bnb_matrix(node: Node, codes: Stored, dtype: str | None, scale: Stored | None) -> Layout | None:
    """The layout of MatMulBnb4, whose codes index a table and whose blocks continue across rows."""
    rows, length = (whole(node.get(name), 0) for name in "NK")
    fits = dtype == "uint8" and min(rows, length) > 0 and math.prod(codes.shape) == (rows * length + 1) // 2
    return Layout((rows, length), 4, length, is_high_first=True) if fits else None


def _float_matrix(node: Node, codes: Stored, dtype: str | None, scale: Stored | None) -> Layout | None:
    """The layout of a float matrix: 8-bit floats have a scale for each block, and 4-bit floats two levels of scales."""
    if len(codes.shape) != 2 or 0 in codes.shape:
        return None
    rows, length = codes.shape
    if dtype == "uint8":
        return Layout((rows, 2 * length), 4, 2 * length, dtype=_FLOAT4)
    return Layout(codes.shape, 0, length, 1, max(whole(node.get("block_size"), 0), 0))


def expert_bits(node: Node, number: int) -> int:
    """The width of the codes in one of QMoE's three matrices."""
    return whole(node.get(f"fc{number}_expert_weight_bits"), whole(node.get("expert_weight_bits"), 4))


def _experts(node: Node, codes: Stored, dtype: str | None, scale: Stored | None, number: int) -> Layout | None:
    """The layout of QMoE: experts × outputs × inputs. The scales give the outputs, as some files declare other axes."""
    bits, method = expert_bits(node, number), node.get("quant_type")
    if dtype != "uint8" or bits not in (3, *_PACKED_BITS) or len(codes.shape) != 3 or 0 in codes.shape:
        return None
    experts, rows = codes.shape[0], scale.shape[1] if scale and len(scale.shape) > 1 else codes.shape[1]
    length, rest = divmod(math.prod(codes.shape[1:]) * 8, max(rows, 1) * bits)
    if rest or not rows or (method != "int" and bits != 4):
        return None
    if method != "int":
        return Layout((experts, rows, length), bits, length, dtype=_FLOAT4)
    # Unless the file says otherwise, the codes are reordered for the target processor. Only the kernels that keep the
    # plain order accept float32.
    order = whole(node.get("weights_prepacked"), -1)
    is_plain = order == 0 or (order == -1 and scale is not None and scale.tensor.dtype == "float32")
    blocks = scale.shape[2] if scale and len(scale.shape) == 3 else 1
    block_size = whole(node.get("block_size"), 0) if blocks > 1 else length
    block_size = block_size if block_size > 0 else length // blocks
    return Layout((experts, rows, length), bits, length, 2, block_size * is_plain, dtype="uint4" * (bits == 3))


PACKED: Mapping[str, Sequence[Packed]] = {
    "matmul_n_bits": [Packed(1, 2, 3, _matrix)],
    "gather_blocks": [Packed(0, 2, 3, _table)],
    "matmul_bnb": [Packed(1, 2, None, _bnb_matrix)],
    "matmul_float_blocks": [Packed(1, 2, None, _float_matrix)],
    "gated_n_bits": [Packed(port, port + 1, None, _matrix) for port in (3, 6)],
    "projections_n_bits": [
        Packed(port, port + 1, None, functools.partial(_matrix, rows_name=name))
        for port, name in ((3, "Nq"), (6, "Nkv"), (9, "Nkv"))
    ],
    "quantized_experts": [
        Packed(3 * number - 1, 3 * number, 10 + number, functools.partial(_experts, number=number))
        for number in (1, 2, 3)
    ],
}
"""The packed weights of each operator, by its rule."""
