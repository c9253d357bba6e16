"""Finding layers whose kernel does not compute on the real numbers that its quantised values stand for.

Converters never write such files, but the runtime accepts many of them. We mark these layers as inexact.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import cycle

from netloupe.formats.operands import ported_inputs
from netloupe.model import Node, Quantization
from netloupe.model.dtypes import is_integer
from netloupe.ops import Builder, Layer, Lowering, Slot

# fmt: off
TAKE_CODES_AS_THEY_ARE = frozenset((
    "average_pool", "batch_to_space", "densify", "depth_to_space", "dilate", "expand", "fill", "gather", "gather_nd",
    "matrix_diag", "matrix_set_diag", "max", "max_pool", "min", "neg", "pad", "permute", "reduce_max", "reduce_min",
    "reshape", "resize", "reverse", "reverse_sequence", "slice", "space_to_batch", "space_to_depth", "split",
    "squeeze", "stack", "tile", "top_k", "unique", "unsqueeze", "unstack", "update_slice", "where",
))
# fmt: on
_IGNORE_SCALES = frozenset(("bit_shift", "bitcast", "bitwise_xor", "cast", "floor_div", "mod", "non_zero", "scatter"))
_SUM_PRODUCTS = frozenset(("convolution", "deconvolution", "dense", "matmul"))


def checking_codes(lowering: Lowering) -> Lowering:
    def checked(layer: Layer, graph: Builder) -> Slot | Sequence[Slot | None]:
        if why := _why_inexact(layer.node):
            graph.inexact(why)
        return lowering(layer, graph)

    return checked


def _why_inexact(node: Node) -> str:
    values = [value for value in (*node.inputs, *node.outputs) if not value.absent]
    if not any(value.quantization for value in values):
        return ""
    if node.kind in _IGNORE_SCALES:
        return "it computes on the codes of quantised values, whatever their scales"
    if node.kind in TAKE_CODES_AS_THEY_ARE or (
        node.kind == "embedding" and node.outputs[:1] and node.outputs[0].quantization
    ):
        first = next(value for value in values if value.quantization)
        if any(
            v.stored_dtype == first.stored_dtype and not _are_alike(first.quantization, v.quantization) for v in values
        ):
            return "it passes codes on unchanged, although its values have different scales"
    if node.kind == "prelu" and any(value.stored_dtype == "int16" for value in node.inputs[1:]):
        return "the runtime's kernel reads its 16-bit slopes as 8-bit ones"
    if node.kind in _SUM_PRODUCTS:
        return _why_product_is_inexact(node)
    return ""


def _are_alike(first: Quantization | None, second: Quantization | None) -> bool:
    if first is None or second is None or first.block_size or len(first.scale) != len(second.scale):
        return first is second
    is_close = all(math.isclose(a, b, rel_tol=1e-4) for a, b in zip(first.scale, second.scale, strict=True))
    return is_close and tuple(first.zero_point) == tuple(second.zero_point)


def _why_product_is_inexact(node: Node) -> str:
    by_name = {port.name: value for port, value in ported_inputs(node)}
    x, weight, bias = (
        by_name.get("input") or by_name.get("a"),
        by_name.get("weight") or by_name.get("b"),
        by_name.get("bias"),
    )
    if x is None or weight is None:
        return ""
    if any(
        is_integer(value.stored_dtype) and not value.quantization for value in (x, weight, bias, *node.outputs) if value
    ):
        return "the file has scales for only some of its values"
    if not x.quantization:
        codes = weight.quantization
        is_symmetric = not codes or codes.block_size or (codes.signed and not any(codes.zero_point))
        return "" if is_symmetric else "the runtime's kernel for float input leaves out the zero points of its weights"
    if bias and bias.quantization and weight.quantization and not weight.quantization.block_size:
        # The kernel adds the bias's codes to the sum of the products of codes.
        stated, scales = bias.quantization.scale, weight.quantization.scale
        pairs = zip(range(max(len(stated), len(scales))), cycle(stated), cycle(scales))
        if not all(math.isclose(own, scale * x.quantization.scale[0], rel_tol=0.01) for _, own, scale in pairs):
            return "the scale of its bias is not the product of its input's and its weight's, which the runtime takes"
    return ""
