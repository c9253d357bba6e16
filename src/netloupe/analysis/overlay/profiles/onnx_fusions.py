"""What ONNX Runtime's optimisers make of a graph: the kernels that they create, and the layers that go into each."""

from __future__ import annotations

import re
from collections.abc import Collection, Container
from typing import NamedTuple

from netloupe.analysis.overlay.profiles.claims import EPILOGUE, Claims
from netloupe.analysis.overlay.profiles.profile import Kernel, Sizes
from netloupe.catalog import kinds
from netloupe.model import Node, Shape
from netloupe.model.shape import conflicts, element_count


class Fusion(NamedTuple):
    """The layers that one type of fused kernel can contain, by their kinds."""

    cores: Collection[str]
    """The kernel has exactly one core layer, which is of one of these kinds."""
    parts: Collection[str] = ()
    """The rest of a pattern, on either side of the core."""
    before: Collection[str] = ()
    after: Collection[str] = ()


_MATRIX = ("dense", "matmul")
_NORM = ("reduce_mean", "sub", "pow", "add", "sqrt", "reciprocal", "div", "mul", "cast")
_NORM_CORES = ("layer_norm", "rms_norm", "sqrt")
_GELU = Fusion(("gelu", "erf", "tanh"), ("add", "mul", "div", "pow", "cast", "erf", "tanh"))
_MASK = ("add", "sub", "mul", "div", "cast", "where", "equal", "expand", "slice")
_ATTENTION = Fusion(("softmax",), (*_MATRIX, *_MASK, *kinds.RESHAPES, "permute", "concat", "split", "softmax"))
_INTEGER_PRODUCT = Fusion(_MATRIX, before=("quantize",))

_FUSIONS = {
    "Conv": Fusion(("convolution",), before=("pad",), after=EPILOGUE),
    "Gemm": Fusion(_MATRIX, before=("permute",), after=EPILOGUE | {"permute"}),
    "FusedMatMul": Fusion(_MATRIX, before=("permute", "mul", "div", "cast"), after={"mul", "div", *kinds.ACTIVATIONS}),
    "MatMulNBits": Fusion(_MATRIX, after=("add",)),
    "MatMulIntegerToFloat": _INTEGER_PRODUCT,
    "DynamicQuantizeMatMul": _INTEGER_PRODUCT,
    "MaxPool": Fusion(("max_pool",), before=("pad",)),
    "AveragePool": Fusion(("average_pool",), before=("pad",)),
    "Upsample": Fusion(("resize",)),
    "Split": Fusion(("split", "slice", "gather")),
    "Reshape": Fusion(kinds.RESHAPES, after=kinds.RESHAPES | {"permute"}),
    "LayerNormalization": Fusion(_NORM_CORES, _NORM),
    "SimplifiedLayerNormalization": Fusion(_NORM_CORES, _NORM),
    "SkipLayerNormalization": Fusion(_NORM_CORES, _NORM),
    "SkipSimplifiedLayerNormalization": Fusion(_NORM_CORES, _NORM),
    "EmbedLayerNormalization": Fusion(_NORM_CORES, (*_NORM, "gather", "embedding")),
    "Gelu": _GELU,
    "BiasGelu": _GELU,
    "FastGelu": _GELU,
    "QuickGelu": Fusion(("sigmoid", "swish"), ("mul", "sigmoid")),
    "BiasSoftmax": Fusion(("softmax",), ("add",)),
    "Attention": _ATTENTION,
    "MultiHeadAttention": _ATTENTION,
    "GroupQueryAttention": _ATTENTION,
}
_PLAIN = Fusion(())
_VARIANT = re.compile(r"^(?:Nhwc|QLinear|Q(?=Gemm|Attention))?(?:Fused)?")
_CHANNEL_BLOCK = 16
"""The nchwc kernels round the number of channels up to a multiple of 4, 8 or 16."""


def _plain_op(op: str) -> str:
    """The base operator of a variant: Conv for FusedConv, QLinearConv and NhwcFusedConv."""
    return _VARIANT.sub("", op, count=1)


def fusion_of(kernel: Kernel) -> Fusion:
    return _FUSIONS.get(kernel.op) or _FUSIONS.get(_plain_op(kernel.op), _PLAIN)


def could_be(kernel: Kernel, node: Node) -> bool:
    """Whether the layer may be the core of the kernel."""
    return node.op in (kernel.op, _plain_op(kernel.op)) or node.kind in fusion_of(kernel).cores


def has_shape(measured: Sizes, shape: Shape | None, is_matrix: bool = False) -> bool:
    """Whether a kernel's measured shape can be a layer's, perhaps in one of the runtime's own layouts."""
    if shape is None or not conflicts(measured, shape):
        return True
    if len(measured) != len(shape):
        is_flattened = is_matrix and not conflicts(measured[-1:], shape[-1:])
        return is_flattened and element_count(shape) in (None, element_count(measured))
    if len(shape) < 3:
        return False
    channels = shape[1]
    is_blocked = isinstance(channels, int) and 0 <= measured[1] - channels < _CHANNEL_BLOCK and measured[1] % 4 == 0
    channels_first = (measured[0], channels, *measured[2:]) if is_blocked else measured
    return not conflicts(channels_first, shape) or not conflicts(measured, (shape[0], *shape[2:], channels))


def fits(kernel: Kernel, node: Node) -> bool:
    """Like `could_be`, but the shapes must agree too, except for a pattern, whose core has other shapes."""
    if not could_be(kernel, node):
        return False
    if fusion_of(kernel).parts:
        return True
    is_matrix = node.kind in _MATRIX
    ports = [*zip(kernel.outputs[:1], (value for value in node.outputs if not value.absent), strict=False)]
    if node.kind == "convolution":
        ports += zip(kernel.inputs[:1], node.inputs, strict=False)
        windows = node.inputs[1].shape if kernel.op.endswith("Conv") and len(node.inputs) > 1 else None
        measured = kernel.inputs[1] if len(kernel.inputs) > 1 else ()
        if windows and len(measured) == len(windows) and conflicts(measured[2:], windows[2:]):
            return False
        if node.inputs and node.inputs[0].producer and node.inputs[0].producer.kind == "pad":
            del ports[1:]
    return all(has_shape(measured, value.shape, is_matrix) for measured, value in ports)


def claim_parts(claims: Claims) -> None:
    """Give each kernel the layers around its core that have no kernel of their own."""
    fusions = {kernel: fusion_of(kernel) for kernel in claims.kernels if kernel.layers}
    after: dict[Kernel, Container[str]] = {kernel: fusion.after for kernel, fusion in fusions.items() if fusion.after}
    for kernel in fusions:
        if kernel.op in ("Conv", "Gemm") and "_nchwc" not in kernel.name:
            after[kernel] = {*fusions[kernel].after} - kinds.ACTIVATIONS  # with an activation, it would be a FusedConv
        if fusions[kernel] is _INTEGER_PRODUCT and kernel.op != kernel.layers[0].op:
            _claim_rescaling(claims, kernel)
    claims.update_order()
    # Fold biases into their products first, or a pattern that begins with a sum could take them.
    claims.extend_forwards(after, joins=False)
    claims.spread({k: fusion.parts for k, fusion in fusions.items() if fusion.parts and k.op != k.layers[0].op})
    claims.extend_forwards(after)
    claims.extend_backwards({kernel: fusion.before for kernel, fusion in fusions.items()})
    for kernel in fusions:
        if kernel.op == "Split" != (first := kernel.layers[0]).op and first.inputs:
            for sibling in first.inputs[0].consumers:
                if sibling.kind in _FUSIONS["Split"].cores and claims.is_free(sibling):
                    claims.claim(kernel, sibling)
    # A ReLU before a Quantize is dropped, since rounding to unsigned codes clips as well.
    claims.extend_forwards({kernel: ("relu", "clip") for kernel in fusions if kernel.op.startswith("QLinear")})
    claims.claim_quantizers()


def _claim_rescaling(claims: Claims, kernel: Kernel) -> None:
    """Gives an integer product the layers after it: a cast, a multiplication by two scales, and perhaps a bias."""
    node = kernel.layers[0]
    for kind in ("cast", "mul", "add"):
        after = claims.consumers.get(node, [])
        if len(after) != 1 or (node := after[0]).kind != kind or not claims.is_free(node):
            return
        others = [each for each in claims.producers[node] if each not in kernel.layers]
        if kind == "add" and others:
            return
        for part in (node, *(each for each in others if each.kind == "mul" and claims.is_free(each))):
            claims.claim(kernel, part)
