"""The typed, format-neutral operations that each format lowers its layers to. docs/architecture.md introduces them."""

from netloupe.ops.builder import Builder
from netloupe.ops.caches import WriteCache
from netloupe.ops.control import Call, If, Loop, ReadState, Scan, While, WriteState
from netloupe.ops.errors import ShapeError, UnknownShapeError
from netloupe.ops.images import ChannelShuffle, DepthToSpace, Resize, SpaceToDepth
from netloupe.ops.layer import Layer, Lowering
from netloupe.ops.lowered import Lowered, Slot, Step
from netloupe.ops.movement import END, Concat, Gather, GatherElements, GatherND, OneHot, Pad, Slice, Span, Split, Tile
from netloupe.ops.norms import LRN, BatchNorm, ChannelAffine, GroupNorm, LayerNorm, LpNorm, Softmax
from netloupe.ops.op import Constant, Identity, OnnxOp, Op, Opaque
from netloupe.ops.pointwise import Activation, Binary, Cast, Clip, Dequantize, PRelu, Quantize, Unary, Where
from netloupe.ops.products import Attention, Dense, Einsum, ExpertDense, MatMul, Recurrent
from netloupe.ops.reductions import ArgReduce, ChooseScale, CumSum, Reduce, TopK
from netloupe.ops.reshaping import Expand, Flatten, Range, Reshape, ShapeOf, Squeeze, Transpose, Unsqueeze
from netloupe.ops.windows import AdaptivePool, Conv, ConvTranspose, Pool, Window

__all__ = [
    "END",
    "LRN",
    "Activation",
    "AdaptivePool",
    "ArgReduce",
    "Attention",
    "BatchNorm",
    "Binary",
    "Builder",
    "Call",
    "Cast",
    "ChannelAffine",
    "ChannelShuffle",
    "ChooseScale",
    "Clip",
    "Concat",
    "Constant",
    "Conv",
    "ConvTranspose",
    "CumSum",
    "Dense",
    "DepthToSpace",
    "Dequantize",
    "Einsum",
    "Expand",
    "ExpertDense",
    "Flatten",
    "Gather",
    "GatherElements",
    "GatherND",
    "GroupNorm",
    "Identity",
    "If",
    "Layer",
    "LayerNorm",
    "Loop",
    "Lowered",
    "Lowering",
    "LpNorm",
    "MatMul",
    "OneHot",
    "OnnxOp",
    "Op",
    "Opaque",
    "PRelu",
    "Pad",
    "Pool",
    "Quantize",
    "Range",
    "ReadState",
    "Recurrent",
    "Reduce",
    "Reshape",
    "Resize",
    "Scan",
    "ShapeError",
    "ShapeOf",
    "Slice",
    "Slot",
    "Softmax",
    "SpaceToDepth",
    "Span",
    "Split",
    "Squeeze",
    "Step",
    "Tile",
    "TopK",
    "Transpose",
    "Unary",
    "UnknownShapeError",
    "Unsqueeze",
    "Where",
    "While",
    "Window",
    "WriteCache",
    "WriteState",
]
