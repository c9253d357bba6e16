"""Unpacking weights that a quantiser has packed into wider integers, so that each code counts as one element.

safetensors does not describe a packing, so we infer it from the names, types and shapes of the tensors beside the
weight. The codes are not dequantised: GPTQ's two versions, for example, store different zero points in files that look
alike.
"""

from __future__ import annotations

import struct
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from netloupe.errors import LimitError, ModelError
from netloupe.formats import Context
from netloupe.formats.safetensors.codes import PackedCodes, Packing
from netloupe.model import Finding, Tensor
from netloupe.model.dtypes import bit_width, is_integer
from netloupe.storage import Source, read_text
from netloupe.wire.json_text import parse_json

_FP4, _FP8, _EXPONENT = "float4_e2m1fn", "float8_e4m3fn", "float8_e8m0fnu"
_AWQ_ORDER = (0, 4, 1, 5, 2, 6, 3, 7)
_MLX_FLOAT_MODES = {"mxfp4": (_FP4, _EXPONENT), "nvfp4": (_FP4, _FP8), "mxfp8": (_FP8, _EXPONENT)}
"""For each of MLX's float modes, the types of the codes and of their scales."""
# The labels that GPTQ and AWQ, compressed-tensors, ExLlama 2 and 3, and HQQ give packed weights.
_PACKED_LABELS = ("qweight", "weight_packed", "q_weight", "trellis", "W_q")


def unpack_weights(
    context: Context, tensors: Mapping[str, Tensor], sources: Mapping[Tensor, Source], findings: list[Finding]
) -> list[str]:
    """Give packed tensors the shape, type and values of their codes. Returns those with an unknown packing."""
    unpacker = _Unpacker(context, tensors, sources, findings)
    return [name for name, tensor in tensors.items() if is_integer(tensor.dtype) and not unpacker.visit(name)]


def _widened(shape: tuple[int, ...], word_bits: int, bits: int) -> tuple[int, ...]:
    return (*shape[:-1], shape[-1] * word_bits // bits)


class _Unpacker:
    """Unpacks a file's weights. Each quantiser's method unpacks tensors that fit its layout, and says if they did."""

    def __init__(
        self, context: Context, tensors: Mapping[str, Tensor], sources: Mapping[Tensor, Source], findings: list[Finding]
    ) -> None:
        self._context = context
        self._tensors = tensors
        self._sources = sources
        self._findings = findings

    def visit(self, name: str) -> bool:
        """Unpack one tensor. Returns False if it is packed in an unknown way."""
        label, dtype = name.rpartition(".")[2], self._tensors[name].dtype
        prefix = name.removesuffix(label)
        if label == "qweight":
            return dtype == "int8" or self._gptq_or_awq(prefix)
        if label == "weight_packed":
            return self._compressed_integers(prefix) or self._fp4_with_block_scales(name, prefix)
        if label == "weight" and dtype == "uint32":
            return f"{prefix}scales" not in self._tensors or self._mlx(prefix)
        if label == "weight" and f"{name}.absmax" in self._tensors:
            return self._bitsandbytes(name)
        if label == "weight":
            self._fp4_with_block_scales(name, prefix)
        elif label.endswith("blocks"):
            self._mxfp4(name)
        return label not in _PACKED_LABELS

    def _shape(self, name: str, dtype: str = "") -> tuple[int, ...]:
        """A tensor's shape; empty unless the tensor exists, has this type, and has elements."""
        tensor = self._tensors.get(name)
        if tensor is None or not tensor.size or dtype not in ("", tensor.dtype):
            return ()
        return tuple(dim for dim in tensor.shape or () if isinstance(dim, int))

    def _unpack(self, name: str, packing: Packing) -> None:
        tensor = self._tensors[name]
        if source := self._sources.get(tensor):
            tensor.data = PackedCodes(source, bit_width(tensor.dtype) or 8, self._shape(name)[-1], packing)
        tensor.stated_bytes = tensor.nbytes
        tensor.shape, tensor.dtype = packing.shape, packing.code_dtype

    def _gptq_or_awq(self, prefix: str) -> bool:
        """GPTQ or AWQ. The zero points are packed and the scales are not, so their widths give the bits of a code."""
        weight, zeros = self._shape(f"{prefix}qweight", "int32"), self._shape(f"{prefix}qzeros", "int32")
        scales = self._shape(f"{prefix}scales")
        if len(weight) != 2 or len(scales) != 2:
            return False
        if len(zeros) == 2 and zeros[0] == scales[0]:
            bits, rest = divmod(32 * zeros[1], scales[1])
        elif not zeros and len(inputs := self._shape(f"{prefix}g_idx")) == 1:
            bits, rest = divmod(32 * weight[0], inputs[0])
        else:
            return False
        if rest or bits not in (2, 3, 4, 8):
            return False
        if weight[1] == scales[1] and 32 * weight[0] % bits == 0:  # GPTQ
            packing = Packing((32 * weight[0] // bits, weight[1]), bits, down_columns=True)
        elif bits == 4 and zeros and weight[1] == zeros[1]:  # AWQ's GEMM
            packing = Packing(_widened(weight, 32, 4), 4, order=_AWQ_ORDER)
        elif bits == 4 and weight[0] == scales[0]:  # AWQ's GEMV
            packing = Packing(_widened(weight, 32, 4), 4)
        else:
            return False
        self._unpack(f"{prefix}qweight", packing)
        if zeros:
            self._unpack(f"{prefix}qzeros", packing._replace(shape=scales, down_columns=False))
        return True

    def _compressed_integers(self, prefix: str) -> bool:
        """compressed-tensors stores the matrix's shape as a tensor, and pads each row to whole words."""
        weight = self._shape(f"{prefix}weight_packed", "int32")
        if len(weight) != 2 or self._shape(f"{prefix}weight_shape") != (2,):
            return False
        stated = self._sources.get(self._tensors[f"{prefix}weight_shape"])
        if stated is None or stated.size not in (8, 16):
            return False
        rows, columns = struct.unpack("<2i" if stated.size == 8 else "<2q", stated.read())
        fitting = [bits for bits in (2, 4, 8) if -(-columns * bits // 32) == weight[1]]
        if rows != weight[0] or len(fitting) != 1:
            return False
        self._unpack(f"{prefix}weight_packed", Packing((rows, columns), fitting[0]))
        return True

    def _fp4_with_block_scales(self, name: str, prefix: str) -> bool:
        """NVFP4 has a float8 scale for each 8 bytes, and MXFP4 an exponent for each 16."""
        weight, scale_name = self._shape(name, "uint8"), f"{prefix}weight_scale"
        for scale_dtype, block_bytes in ((_FP8, 8), (_EXPONENT, 16), ("uint8", 16)):
            scales = self._shape(scale_name, scale_dtype)
            if scales and weight == (*scales[:-1], scales[-1] * block_bytes):
                self._unpack(name, Packing(_widened(weight, 8, 4), 4, _FP4))
                self._retype_scales(scale_name, _EXPONENT)
                return True
        return False

    def _mxfp4(self, name: str) -> None:
        """MXFP4 as in gpt-oss: NAME_blocks has a last axis of 16 bytes for each exponent in NAME_scales."""
        scale_name = name.removesuffix("blocks") + "scales"
        blocks, scales = self._shape(name, "uint8"), self._shape(scale_name, "uint8")
        if scales and blocks == (*scales, 16):
            self._unpack(name, Packing(_widened(blocks, 8, 4), 4, _FP4))
            self._retype_scales(scale_name, _EXPONENT)

    def _retype_scales(self, name: str, dtype: str) -> None:
        """Give byte-typed scales their 8-bit float type. As plain bytes, they would hide a NaN."""
        self._tensors[name].role = "quantization"
        if shape := self._shape(name, "uint8"):
            self._unpack(name, Packing(shape, 8, dtype))

    def _bitsandbytes(self, name: str) -> bool:
        """bitsandbytes flattens the matrix to one column, with the first of two codes in the high half of a byte."""
        weight = self._shape(name, "uint8")
        if weight[1:] != (1,):
            return False
        self._unpack(name, Packing((weight[0], 2), 4, order=(1, 0)))
        self._tensors[name].shape = (2 * weight[0],)
        return True

    def _mlx(self, prefix: str) -> bool:
        """MLX's packing. The shapes give only the product of the bits and the group size; config.json has both."""
        weight, scales = self._shape(f"{prefix}weight"), self._shape(f"{prefix}scales")
        if self._shape(f"{prefix}biases") == scales != ():
            self._tensors[f"{prefix}biases"].role = "quantization"
        own = self._mlx_settings.get(prefix.removesuffix("."))
        settings = own if isinstance(own, dict) else self._mlx_settings
        bits, group = settings.get("bits"), settings.get("group_size")
        if not weight or not scales or type(bits) is not int or type(group) is not int or not 1 <= bits <= 8:
            return False
        if weight[:-1] != scales[:-1] or 32 * weight[-1] != bits * group * scales[-1]:
            return False
        dtype, scale_dtype = _MLX_FLOAT_MODES.get(str(settings.get("mode")), ("", ""))
        if dtype and bit_width(dtype) != bits:
            return False
        self._unpack(f"{prefix}weight", Packing(_widened(weight, 32, bits), bits, dtype))
        if scale_dtype:
            self._retype_scales(f"{prefix}scales", scale_dtype)
        return True

    @cached_property
    def _mlx_settings(self) -> Mapping[str, Any]:
        try:
            source = self._context.companion("config.json")
            config = parse_json(read_text(source), source.name) if source else None
        except LimitError:
            raise
        except ModelError as error:
            self._findings.append(Finding("warning", "companion-ignored", str(error)))
            return {}
        settings = config.get("quantization") if isinstance(config, dict) else None
        return settings if isinstance(settings, dict) else {}
