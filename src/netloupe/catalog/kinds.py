"""The names that all formats share for what an operator does, by family.

An operator that none of these fits takes ONNX's name for it in snake case, or else its own.
"""

from __future__ import annotations


def _kinds(names: str) -> frozenset[str]:
    return frozenset(names.split())


# Depthwise, grouped, 1-D and 3-D convolutions are all "convolution". "dense" has a weight of its own.
RECURRENT = _kinds("rnn lstm gru")
PRODUCTS = RECURRENT | _kinds(
    "convolution deconvolution deformable_convolution separable_convolution locally_connected "
    "dense matmul einsum bilinear attention"
)
"""The kinds that have MACs."""

ACTIVATIONS = _kinds(
    "activation relu relu6 leaky_relu prelu clip elu selu celu gelu sigmoid hard_sigmoid log_sigmoid tanh "
    "swish hard_swish mish softplus softsign threshold shrink"
)
UNARY = _kinds(
    "unary abs neg sign floor ceil round square sqrt rsqrt reciprocal exp log erf power "
    "sin cos tan asin acos atan sinh cosh asinh acosh atanh not"
)
BINARY = _kinds(
    "binary add sub mul div floor_div mod pow max min squared_difference "
    "equal not_equal less less_equal greater greater_equal and or xor where"
)
CHANNEL_AFFINE = _kinds("batch_norm scale bias")
NORMALIZATIONS = CHANNEL_AFFINE | _kinds(
    "instance_norm layer_norm group_norm rms_norm l2_normalize lrn mvn softmax log_softmax"
)
POOLS = _kinds("pool max_pool average_pool lp_pool unpool")
REDUCTIONS = _kinds(
    "reduce reduce_sum reduce_mean reduce_max reduce_min reduce_prod argmax argmin top_k cumulative_sum moments"
)
RESHAPES = _kinds("reshape flatten squeeze unsqueeze")
# "fork" copies its input to each output; "split" cuts it into parts; "slice" takes one part.
MOVES = _kinds(
    "permute concat split slice stack unstack pad tile expand gather gather_nd scatter reverse resize "
    "depth_to_space space_to_depth batch_to_space space_to_batch channel_shuffle grid_sample unfold fold "
    "embedding one_hot shape range fill"
)
CONVERSIONS = _kinds("cast quantize dequantize requantize fake_quantize")
PASS_THROUGH = _kinds("fork identity dropout")
DETECTION = _kinds("prior_box detection_output proposal nms roi_pool roi_align")
# "input" also covers data layers. "constant" has no inputs, and holds its tensor as a weight.
STRUCTURE = _kinds("input output constant if loop call loss metric custom")

KEEPS_AXES = (
    ACTIVATIONS
    | UNARY
    | BINARY
    | NORMALIZATIONS
    | CONVERSIONS
    | PASS_THROUGH
    | POOLS
    | _kinds("convolution deconvolution concat split slice pad tile resize channel_shuffle output")
)
"""Where an output has its first input's rank, its axes mean the same."""

VAGUE = _kinds("custom activation unary binary reduce loss metric")
"""Kinds that name a family only: two operators with one of these need not do the same."""

SPECIAL_CASE_OF = {
    "relu": _kinds("leaky_relu clip"),
    "relu6": _kinds("clip"),
    "leaky_relu": _kinds("prelu"),
    "max_pool": _kinds("pool"),
    "average_pool": _kinds("pool"),
    "flatten": _kinds("reshape"),
    "squeeze": _kinds("reshape"),
    "unsqueeze": _kinds("reshape"),
    "dense": _kinds("matmul"),
    "scale": _kinds("batch_norm mul"),
    "bias": _kinds("add scale"),
    "embedding": _kinds("gather"),
    "square": _kinds("power pow"),
    "sqrt": _kinds("power pow"),
}
"""The more general kinds that do a kind's whole work in one operator."""
