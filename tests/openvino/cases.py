"""Single layers in many settings. Each case is a type, an opset, its inputs and its attributes.

The first input is fed, as are those wrapped in `Fed`. All others are constants.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from tests.openvino.builders import Net, element_type, numbers, window


class Fed(NamedTuple):
    array: np.ndarray


class Case(NamedTuple):
    type: str
    opset: int
    inputs: tuple
    attributes: dict
    outputs: int = 1

    def built(self, is_free=False):
        """The files, and the arrays to feed. With `is_free`, the file states only their ranks."""
        net, inputs = Net(), [Fed(np.asarray(self.inputs[0])), *self.inputs[1:]]
        fed = [each.array for each in inputs if isinstance(each, Fed)]
        ports = [
            net.input(f"x{index}", [None if is_free else n for n in each.array.shape], element_type(each.array))
            if isinstance(each, Fed)
            else each
            for index, each in enumerate(inputs)
        ]
        results = net.op(self.type, *ports, opset=self.opset, outputs=self.outputs, data=self.attributes)
        return net.files(*(results if self.outputs > 1 else [results])), fed

    def __str__(self):
        settings = ",".join(f"{name}={value}" for name, value in self.attributes.items())
        return f"{self.type}{self.opset}:{settings}".replace(" ", "")


def case(type, opset, *inputs, outputs=1, **attributes):
    return Case(type, opset, inputs, attributes, outputs)


X, IMAGE = numbers(2, 3, 4), numbers(2, 4, 7, 6)
WHOLE = np.array([[7, -7, 5, -1], [0, 9, -8, 3]], "i")
I32 = {"index_element_type": "i32"}
PADS = ("explicit", "valid", "same_upper", "same_lower")
UNEVEN = window(strides=[2, 3], pads_begin=[1, 0], pads_end=[0, 1])


def pointwise():
    for type in ("Abs", "Asinh", "Atan", "Ceiling", "Cos", "Cosh", "Erf", "Exp", "Floor", "Negative", "Sign", "Sin"):
        yield case(type, 10, X * 2)
    yield from (case(type, 10, X) for type in ("Sinh", "Tan", "IsNaN"))
    for type in ["ReLU", "Sigmoid", "Tanh", "Mish", "SoftPlus", "SoftSign", "HSigmoid", "HSwish", "Swish", "Identity"]:
        yield case(type, 16, X * 3)
    yield from (case(type, 4, np.tanh(X)) for type in ("Acos", "Asin", "Atanh"))
    yield from (case(type, 4, abs(X) + 1) for type in ("Acosh", "Log", "Sqrt"))
    odd = np.array([np.inf, -np.inf, np.nan, 1], "f")
    yield case("IsFinite", 10, odd)
    yield from (
        case("IsInf", 10, odd, detect_negative=a, detect_positive=b) for a, b in product((True, False), repeat=2)
    )
    yield from (
        case("Round", 5, np.arange(-7, 7, dtype="f") / 2, mode=m) for m in ("half_to_even", "half_away_from_zero")
    )
    yield from (case("Gelu", 7, X, approximation_mode=mode) for mode in ("ERF", "TANH"))
    yield from (case("Gelu", 2, X), case("Elu", 1, X, alpha=0.3), case("Swish", 4, X, 1.7))
    yield from (case("Selu", 1, X, [1.2], [0.7]), case("HardSigmoid", 1, X, 0.3, 0.4))
    yield from (case("Clamp", 1, x, min=-1.5, max=3.5) for x in (X * 4, WHOLE))
    for slope in ([0.2], numbers(4), numbers(6), numbers(4, 1, 1), numbers(1, 4, 1, 1)):
        yield case("PReLU", 1, IMAGE, slope)
    yield case("PReLU", 1, numbers(2, 3, 3), numbers(3))
    arithmetic = "Add Subtract Multiply Divide Maximum Minimum SquaredDifference Mod FloorMod Equal NotEqual Less"
    for type in (*arithmetic.split(), "LessEqual", "Greater", "GreaterEqual"):
        yield case(type, 1, X, numbers(3, 1), auto_broadcast="numpy")
        yield case(type, 1, WHOLE, np.array([2, 2, -3, 3], "i"))
    yield case("Divide", 1, WHOLE, np.array([2, 2, -3, 3], "i"), m_pythondiv=False)
    yield from (case("Power", 1, abs(X), numbers(4)), case("Select", 1, X > 0, numbers(4), numbers(3, 1)))
    yield from (case(type, 1, X > 0, numbers(4) > 0) for type in ("LogicalAnd", "LogicalOr", "LogicalXor"))
    for x, y in ((WHOLE, WHOLE[::-1]), (X > 0, X < 1)):
        yield from (case(f"Bitwise{name}", 13, x, y) for name in ("And", "Or", "Xor"))
        yield case("BitwiseNot", 13, x)
    yield from (case("Convert", 1, X * 5, destination_type=to) for to in ("i32", "boolean", "i64"))
    yield from (case("LogicalNot", 1, X > 0), case("ConvertLike", 1, WHOLE, 1.0))


def quantizers():
    for levels, low, high in ((256, -1.28, 1.27), (255, -1.0, 1.0), (256, 0.0, 2.0), (256, -1.0, 1.0), (16, -0.3, 0.9)):
        yield case("FakeQuantize", 1, IMAGE, low, high, low, high, levels=levels)
    low = -abs(numbers(1, 4, 1, 1))
    yield case("FakeQuantize", 1, IMAGE, low, low + 2, 0.0, 255.0, levels=256)


def convolutions():
    for pad, dilation in product(PADS, (1, 2)):
        settings = UNEVEN | {"auto_pad": pad, "dilations": [dilation, 1]}
        yield case("Convolution", 1, IMAGE, numbers(5, 4, 3, 2), **settings)
        yield case("GroupConvolution", 1, IMAGE, numbers(2, 3, 2, 3, 2), **settings)
        for size, extra in product(([], [[14, 16]], [[13, 17]]), ([0, 0], [1, 0])):
            yield case(
                "ConvolutionBackpropData", 1, IMAGE, numbers(4, 3, 3, 3), *size, output_padding=extra, **settings
            )
        yield case("GroupConvolutionBackpropData", 1, IMAGE, numbers(2, 2, 3, 3, 3), **settings)
    yield case("Convolution", 1, X, numbers(2, 3, 2), **window(1))
    yield case("Convolution", 1, numbers(1, 2, 3, 4, 5), numbers(2, 2, 2, 2, 2), **window(3))
    offsets, settings = Fed(numbers(2, 8, 6, 5)), window(group=2, deformable_group=1, bilinear_interpolation_pad=True)
    yield case("DeformableConvolution", 8, IMAGE, offsets, numbers(4, 2, 2, 2), **settings)


def products():
    for a, b in product((False, True), repeat=2):
        yield case("MatMul", 1, numbers(2, 3, 3), numbers(3, 3), transpose_a=a, transpose_b=b)
        yield case("MatMul", 1, numbers(3), numbers(2, 3, 3), transpose_a=a, transpose_b=b)
    yield case("Einsum", 7, X, numbers(4, 5), equation="abc,cd->dab")
    heads = [Fed(numbers(2, 2, 5, 4, seed=seed)) for seed in (1, 2)]
    for more, causal in product(([], [numbers(3, 5)], [numbers(3, 5) < 1], [0.0, 0.3]), (False, True)):
        yield case("ScaledDotProductAttention", 13, numbers(2, 2, 3, 4), *heads, *more, causal=causal)


def recurrent():
    x = numbers(2, 5, 3)
    for (type, gates, more), direction, lengths in product(
        (("LSTM", 4, {}), ("GRU", 3, {}), ("GRU", 3, {"linear_before_reset": True}), ("RNN", 1, {})),
        ("forward", "reverse", "bidirectional"),
        ([5, 5], [3, 5]),
    ):
        count, states = 1 + (direction == "bidirectional"), 1 + (type == "LSTM")
        first = [numbers(2, count, 4, seed=seed) for seed in range(states)]
        weights = numbers(count, 4 * gates, 3), numbers(count, 4 * gates, 4), numbers(count, 4 * (gates + len(more)))
        usual = {"LSTM": "sigmoid,tanh,tanh", "GRU": "sigmoid,tanh", "RNN": "relu"}[type]
        settings = {"hidden_size": 4, "activations": usual, "clip": 0.7 * (lengths[0] == 3), **more}
        yield case(
            f"{type}Sequence", 5, x, *first, lengths, *weights, outputs=1 + states, direction=direction, **settings
        )
        if direction == "forward":
            operands = x[:, 0], *(state[:, 0] for state in first), *(weight[0] for weight in weights)
            yield case(f"{type}Cell", 4, *operands, outputs=states, **settings)
            if type == "LSTM":
                yield case("LSTMCell", 1, *operands, outputs=2, **settings)


def pools():
    for pad, rounding, kernel in product(PADS, ("floor", "ceil", "ceil_torch"), ([3, 3], [2, 2])):
        settings = UNEVEN | {"auto_pad": pad, "rounding_type": rounding, "kernel": kernel}
        if rounding == "ceil":  # so that no window lies wholly in the padding, which conversion refuses
            settings |= {"strides": [2, 2], "pads_end": [0, 0]}
        yield case("MaxPool", 14, IMAGE, outputs=2, axis=kernel[0] - 1, index_element_type="i32", **settings)
        yield from (case("AvgPool", 14, IMAGE, **settings, **{"exclude-pad": flag}) for flag in (False, True))
        if rounding != "ceil_torch":
            yield case("MaxPool", 1, IMAGE, **settings)
    yield case("MaxPool", 8, IMAGE, outputs=2, **window(kernel=[2, 2], dilations=[2, 3]))
    yield case("AvgPool", 16, IMAGE, **window(kernel=[2, 2], dilations=[2, 3]), **{"exclude-pad": True})
    yield from (case("AdaptiveAvgPool", 8, IMAGE, [3, 4]), case("AdaptiveMaxPool", 8, IMAGE, [3, 4], outputs=2, **I32))


def norms():
    vectors = [numbers(4), numbers(4, seed=1), numbers(4, seed=2), abs(numbers(4, seed=3))]
    yield case("BatchNormInference", 5, IMAGE, *vectors, epsilon=0.1)
    yield case("BatchNormInference", 1, *vectors[:2], Fed(IMAGE), *vectors[2:], epsilon=0.1)
    yield case("GroupNormalization", 12, IMAGE, *vectors[:2], num_groups=2, epsilon=0.1)
    for divides, is_first in product((True, False), repeat=2):
        yield case("MVN", 2, IMAGE, eps=0.1, normalize_variance=divides, across_channels=is_first)
        mode = "INSIDE_SQRT" if is_first else "OUTSIDE_SQRT"
        yield case("MVN", 6, IMAGE, [2, -1], eps=0.1, normalize_variance=divides, eps_mode=mode)
    yield from (case("NormalizeL2", 1, IMAGE, a, eps=3, eps_mode=m) for a, m in product(([1], [2, 3]), ("add", "max")))
    yield from (case("LRN", 1, IMAGE, axes, alpha=0.5, beta=0.7, bias=2, size=3) for axes in ([1], [2, 3]))
    yield from (case("SoftMax", 1, X, axis=1), case("SoftMax", 8, X, axis=-3), case("LogSoftmax", 5, X, axis=-1))
    yield case("GRN", 1, IMAGE, bias=0.3)


def reductions():
    for name, axes, keeps in product(["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2"], ([0, -1], 1), (True, False)):
        yield case(f"Reduce{name}", 4, X, axes, keep_dims=keeps)
    yield from (case(f"ReduceLogical{name}", 1, X > 0, [1], keep_dims=False) for name in ("And", "Or"))
    yield case("ReduceSum", 1, X, [], keep_dims=False)
    for mode, sort in product(("max", "min"), ("value", "index")):
        yield case("TopK", 11, IMAGE, 3, outputs=2, axis=2, mode=mode, sort=sort, index_element_type="i64")
    yield from (case("CumSum", 3, X, -2, exclusive=a, reverse=b) for a, b in product((True, False), repeat=2))
    yield case("NonZero", 3, WHOLE, output_type="i32")


def movement():
    yield from (case("Reshape", 1, X, [0, -1], special_zero=True), case("Reshape", 1, X, [4, 6], special_zero=False))
    yield from (case("Squeeze", 1, X[:1, :, :1], *axes) for axes in ([], [[-1]], [[]]))
    yield from (case("Unsqueeze", 1, X, [0, -1]), case("Transpose", 1, X, [1, 2, 0]), case("Transpose", 1, X, []))
    yield case("Broadcast", 3, X[:1], [5, 2, 3, 4], mode="numpy")
    yield case("Broadcast", 3, X[:, :1], [5, 1], mode="bidirectional")
    yield case("Broadcast", 1, X, [2, 5, 3, 4], [0, 2, 3], mode="explicit")
    yield from (case("ShapeOf", 3, X, output_type="i32"), case("Concat", 1, X, X[:, :1], axis=-2))
    yield from (case("Split", 1, X, -1, outputs=2, num_splits=2), case("VariadicSplit", 1, X, 2, [-1, 1], outputs=2))
    for start, stop, step in ((1, 100, 2), (-1, -100, -1), (-100, -1, 1), (2, 0, -2), (100, -(2**63), -3)):
        yield case("Slice", 8, X, [start], [stop], [step], [-1])
        yield case("SliceScatter", 15, X, -X[..., start:stop:step], [start], [stop], [step], [2])
        yield case("StridedSlice", 1, X, [0, start], [0, stop], [1, step], begin_mask=[1, 0], end_mask=[1, 0])
    masks = {"new_axis_mask": [1, 0, 0], "ellipsis_mask": [0, 1, 0], "shrink_axis_mask": [0, 0, 1]}
    yield case("StridedSlice", 1, X, [0, 0, -2], [0, 0, 0], [1, 1, 1], begin_mask=[0] * 3, end_mask=[0] * 3, **masks)
    for mode in ("constant", "edge", "reflect", "symmetric"):
        yield case("Pad", 1, X, [0, 2, 1], [1, 0, 2], pad_mode=mode)
        if mode != "symmetric":
            yield case("Pad", 12, X, [0, -1, 1], [0, 1, -2], 1.5, pad_mode=mode)
    yield from (case("Tile", 1, X, repeats) for repeats in ([2], [2, 1, 1, 3]))
    yield from (case("Reverse", 1, X, [0, 2], mode="index"), case("Reverse", 1, X, [False, True, True], mode="mask"))
    yield case("ReverseSequence", 1, X, [2, 4, 1], batch_axis=1, seq_axis=2)
    yield from (case("Roll", 7, X, [1, -5], [0, -1]), case("Roll", 7, X, [2], [1]))


def indexing():
    pairs = np.array([[[1, 0], [2, 2], [0, 1]]] * 2)
    yield from (case("Gather", 8, X, [[0, -1], [2, 1]], 2, batch_dims=count) for count in (0, 1, -1))
    yield from (case("Gather", 1, X, 1, [1]), case("GatherElements", 6, X, pairs, axis=2))
    yield from (
        case("GatherND", opset, X, pairs[..., :1], batch_dims=count) for opset, count in product((5, 8), (1, 2))
    )
    yield from (
        case("ScatterUpdate", 3, X, [2, 0], numbers(2, 2, 4), 1),
        case("ScatterUpdate", 3, X[0, 0], [3], [5.0], 0),
    )
    for reduction in ("none", "sum", "prod", "min", "max"):
        yield case("ScatterElementsUpdate", 12, X, pairs[..., :1], numbers(2, 3, 1), -1, reduction=reduction)
        yield case("ScatterNDUpdate", 15, X, [[0, 1], [1, 2]], numbers(2, 4), reduction=reduction)
    yield from (case("OneHot", 1, pairs, 3, 2.0, -1.0, axis=axis) for axis in (-1, 1))
    yield case("OneHot", 16, pairs - 1, 3, 2.0, -1.0, axis=0, negative_indices_mode="normalize")
    yield case("EmbeddingBagPackedSum", 3, X[0], pairs[0], numbers(3, 2))
    yield case("EmbeddingBagPacked", 15, X[0], pairs[0], reduction="mean")


def resizing():
    coordinates = ("half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners")
    targets = (("sizes", [11, 4]), ("scales", [2.0, 0.5]), ("scales", [1.3, 1.7]))
    for mode, place, (by, target) in product(("nearest", "linear", "linear_onnx", "cubic"), coordinates, targets):
        roundings = ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "simple")
        for rounding in roundings[: 5 if mode == "nearest" else 1]:
            settings = {"mode": mode, "coordinate_transformation_mode": place, "nearest_mode": rounding}
            yield case("Interpolate", 11, IMAGE, target, [2, 3], shape_calculation_mode=by, **settings)
    for by, target in targets:
        for mode in ("bilinear_pillow", "bicubic_pillow"):
            yield case("Interpolate", 11, IMAGE, target, [2, 3], shape_calculation_mode=by, mode=mode, cube_coeff=-0.5)
        settings = {
            "mode": "nearest",
            "coordinate_transformation_mode": "tf_half_pixel_for_nn",
            "nearest_mode": "floor",
        }
        yield case("Interpolate", 11, IMAGE, target, [2, 3], shape_calculation_mode=by, **settings)
    for by, targets in (("sizes", ([9, 9], [2.0, 3], [2, 3])), ("scales", ([2, 4, 9, 9], [1.0, 1, 2, 3]))):
        settings = {"mode": "linear_onnx", "pads_begin": [0, 0, 1, 0], "pads_end": [0, 0, 0, 2]}
        yield case("Interpolate", 4, IMAGE, *targets, shape_calculation_mode=by, **settings)
    for mode, aligns in product(("nearest", "linear", "cubic"), (0, 1)):
        yield case("Interpolate", 1, IMAGE, [11, 4], axes=[2, 3], mode=mode, align_corners=aligns, antialias=0)


def images():
    for mode, padding, aligns in product(("bilinear", "bicubic", "nearest"), ("zeros", "border", "reflection"), (0, 1)):
        settings = {"mode": mode, "padding_mode": padding, "align_corners": bool(aligns)}
        yield case("GridSample", 9, IMAGE, Fed(numbers(2, 3, 3, 2)), **settings)
    even = numbers(2, 8, 4, 6)
    for type, mode in product(("DepthToSpace", "SpaceToDepth"), ("blocks_first", "depth_first")):
        yield case(type, 1, even, block_size=2, mode=mode)
    yield case("SpaceToBatch", 2, IMAGE, [1, 1, 2, 3], [0, 0, 1, 0], [0, 0, 0, 3])
    yield case("BatchToSpace", 2, numbers(8, 3, 3, 2), [1, 2, 2, 1], [0, 1, 0, 0], [0, 0, 2, 0])
    yield from (case("ShuffleChannels", 3, even, axis=1, group=2), case("ReorgYolo", 2, even, stride=2))
    for pad in PADS[1:]:
        yield case("ExtractImagePatches", 3, IMAGE, sizes=[3, 2], strides=[2, 1], rates=[1, 2], auto_pad=pad)
    yield case("Col2Im", 15, numbers(2, 8, 9), [4, 4], [2, 2], **window())


def signals():
    pairs = numbers(2, 4, 6, 2)
    for axes, sizes in (([2], []), ([1, -1], []), ([2, 1], [[8, 4]]), ([2], [[4]])):
        yield from (case(type, 9, pairs, axes, *sizes) for type in ("DFT", "IDFT"))
        if len(axes) + len(sizes) < 3:  # the runtime crashes on sizes for several axes
            yield case("RDFT", 9, pairs[..., 0], axes, *sizes)
    yield from (case("STFT", 15, numbers(2, 40), numbers(n), 8, 3, transpose_frames=n == 8) for n in (8, 5))


def detection():
    sizes = np.array([3, 2]), [30, 40]
    for clip, step, first in product((False, True), (0, 8), (False, True)):
        settings = {"min_size": [4, 6], "max_size": [9, 12], "aspect_ratio": [2, 3], "flip": first, "offset": 0.3}
        settings |= {"variance": [0.1, 0.1, 0.2, 0.2], "min_max_aspect_ratios_order": first}
        yield case("PriorBox", 8, *sizes, clip=clip, step=step, **settings)
        settings = {"width": [4, 20], "height": [7, 9], "offset": 0.3, "variance": [0.3] * first}
        yield case("PriorBoxClustered", 1, *sizes, clip=clip, step=step, step_w=0, step_h=0, **settings)
    for softmax in (False, True):
        settings = {"coords": 4, "classes": 3, "num": 2 if softmax else 6, "mask": [0, 1], "axis": 1, "end_axis": 3}
        yield case("RegionYolo", 1, numbers(2, 16, 3, 3), do_softmax=softmax, **settings)
    corners = abs(numbers(2, 12, 2))
    boxes, scores = np.concatenate([corners, corners + 2], -1), Fed(abs(numbers(2, 3, 12)))
    for encoding, sorts in product(("corner", "center"), (False, True)):
        settings = {"box_encoding": encoding, "sort_result_descending": sorts, "output_type": "i32"}
        yield case("NonMaxSuppression", 9, boxes, scores, 3, 0.4, 0.2, outputs=3, **settings)
    regions, size = np.array([[1, 2, 9, 7], [0, 0, 4.5, 10]], "f"), {"pooled_h": 2, "pooled_w": 3, "spatial_scale": 0.5}
    for aligned, ratio in product(("asymmetric", "half_pixel_for_nn"), (0, 2)):
        yield case(
            "ROIAlign", 9, IMAGE, regions, [1, 0], mode="avg", aligned_mode=aligned, sampling_ratio=ratio, **size
        )
    yield case("ROIPooling", 2, IMAGE, np.insert(regions, 0, [0, 1], axis=1), method="max", **size)


def only_shapes():
    """Those that are not converted."""
    priors = abs(numbers(1, 2, 20))
    for keep, top in ((4, -1), (-1, 3), (-1, -1)):
        settings = {"keep_top_k": keep, "top_k": top, "nms_threshold": 0.5, "normalized": True, "share_location": True}
        settings |= {"code_type": "caffe.PriorBoxParameter.CENTER_SIZE", "confidence_threshold": 0.1}
        yield case("DetectionOutput", 8, numbers(2, 20), abs(numbers(2, 15)), priors, **settings)
    settings = {"base_size": 4, "pre_nms_topn": 20, "post_nms_topn": 5, "nms_thresh": 0.5, "feat_stride": 4}
    settings |= {"min_size": 1, "ratio": [1], "scale": [1, 2]}
    yield case("Proposal", 4, IMAGE, numbers(2, 8, 7, 6), [28.0, 24, 1], outputs=2, **settings)
    boxes, scores, regions = abs(numbers(2, 6, 4)), abs(numbers(2, 3, 6)), np.array([[0, 1, 1, 4, 4]] * 3, "f")
    yield from (case("NonMaxSuppression", opset, boxes, scores, 4, 0.5, 0.1) for opset in (1, 3, 4))
    yield from (case(type, 9, boxes, scores, outputs=3) for type in ("MatrixNms", "MulticlassNms"))
    settings = {"output_dim": 1, "group_size": 2, "spatial_scale": 1, "spatial_bins_x": 1, "spatial_bins_y": 1}
    yield case("PSROIPooling", 1, IMAGE, regions, mode="average", **settings)
    settings = {"pooled_h": 2, "pooled_w": 3, "spatial_scale": 1, "sampling_ratio": 1}
    yield case("ROIAlign", 3, IMAGE, regions[:, 1:], [0, 1, 0], mode="max", **settings)
    settings = {"fixed_size": [4], "density": [2], "aspect_ratio": [2], "step": 4, "offset": 0.5}
    yield case("PriorBox", 1, np.array([3, 2]), [30, 40], **settings)
    yield case("ExperimentalDetectronPriorGridGenerator", 6, boxes[0], IMAGE[:1], IMAGE[:1], flatten=True)
    settings = {"output_size": 3, "sampling_ratio": 1, "pyramid_scales": [2]}
    yield case("ExperimentalDetectronROIFeatureExtractor", 6, boxes[0], IMAGE[:1], outputs=2, **settings)
    yield case("CTCGreedyDecoder", 1, X, np.ones((2, 3), "f"), ctc_merge_repeated=True)
    yield case("CTCGreedyDecoderSeqLen", 6, X, [3, 2], outputs=2)
    yield from (case("IRDFT", 9, numbers(2, 5, 2), [1], *size) for size in ([], [[7]]))
    yield from (
        case("ISTFT", 16, numbers(5, 4, 2), numbers(8), 8, 3, center=c, normalized=False) for c in (True, False)
    )
    yield from (case("NV12toRGB", 8, abs(numbers(1, 6, 4, 1))), case("Bucketize", 3, X, [0.0, 1.0], output_type="i64"))
    yield from (case("EmbeddingBagOffsetsSum", 3, X[0], [0, 1, 2], [0, 2]), case("SearchSorted", 15, [0.0, 1.0], X))


EXACT = (
    *(pointwise, quantizers, convolutions, products, recurrent, pools, norms, reductions, movement, indexing),
    *(resizing, images, signals, detection),
)
