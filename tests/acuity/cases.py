"""Nets of one layer with seeded inputs and weights, whose results in acuitylite are in recorded.json."""

import json
import zlib
from typing import NamedTuple

import numpy as np
import yaml

import netloupe
from tests.acuity.builders import data_file, layer, net


class Case(NamedTuple):
    op: str
    inputs: tuple
    """Shapes of random floats, arrays, or lists for whole numbers in a variable."""
    parameters: dict
    origin: str
    outputs: int
    weights: dict
    """Shapes, where they are not those that the layer implies."""
    encodings: dict


def case(op, *inputs, origin="onnx", outputs=1, stored=None, encodings=None, **parameters):
    return Case(op, inputs, parameters, origin, outputs, stored or {}, encodings or {})


def build(name, case):
    """The files, and the inputs by name. The toolkit wants each key to end in a number."""
    random = np.random.RandomState(zlib.crc32(name.encode()))
    layers, inputs, data = {}, {}, {}
    for index, given in enumerate(case.inputs):
        key = f"x_{index}"
        if isinstance(given, list):
            data[key] = {"data": np.array(given, np.int32)}
            layers[key] = layer("variable", shape=[len(given)], type="int32")
        else:
            inputs[key] = random.standard_normal(given).astype(np.float32) if isinstance(given, tuple) else given
            layers[key] = layer("input", shape=list(inputs[key].shape), type=str(inputs[key].dtype))
    layers["y_9"] = layer(case.op, *layers, outputs=case.outputs, **case.parameters)
    layers |= {f"out_1{index}": layer("output", f"y_9:out{index}") for index in range(case.outputs)}
    graph = net(layers)
    graph["MetaData"]["Org_Platform"] = case.origin
    files = {"net.json": json.dumps(graph).encode()}
    (node,) = (node for node in netloupe.load(files["net.json"]).graph.nodes if node.name == "y_9")
    for tensor in node.weights:
        values = random.uniform(-1, 1, case.weights.get(tensor.label, tensor.shape)).astype(np.float32)
        data.setdefault("y_9", {})[tensor.label] = abs(values) if tensor.label == "variance" else values
    if data:
        files["net.data"] = data_file(data, wrapped=False)
    if case.encodings:
        files["net.quantize"] = yaml.safe_dump({"version": 2, "quantize_parameters": case.encodings}).encode()
    return files, inputs


def summary(array):
    """Its shape, and three sums with random weights: any change of the elements or their order shows in them."""
    mixing = np.random.RandomState(0).standard_normal((3, array.size))
    sums = mixing @ array.astype(np.float64).ravel() / np.sqrt(array.size)
    return [list(array.shape), [float(f"{total:.6g}") for total in sums]]


def affine(qtype, scale, zero_point=0):
    entry = {"qtype": qtype, "quantizer": "asymmetric_affine", "rounding": "rtne", "min_value": -1.0, "max_value": 1.0}
    return entry | {"scale": scale, "zero_point": zero_point}


def by_channel(qtype, scales, axis):
    entry = {"qtype": qtype, "quantizer": "perchannel_symmetric_affine", "rounding": "rtne"}
    return entry | {"scale": scales, "channel_dim": axis}


def fixed_point(qtype, places):
    entry = {"qtype": qtype, "quantizer": "dynamic_fixed_point", "rounding": "rtne"}
    return entry | {"fl": places, "min_value": -1.0, "max_value": 1.0}


def ints(*values):
    return np.array(values, np.int32)


IMAGE, LINE, VOLUME, ROWS = (2, 6, 7, 4), (1, 8, 2), (1, 4, 5, 5, 2), (3, 4)
POSITIVE = np.linspace(1.1, 3, 12, dtype=np.float32).reshape(ROWS)
SMALL = np.linspace(-0.9, 0.9, 12, dtype=np.float32).reshape(ROWS)
MASK = np.arange(12).reshape(ROWS) % 3 == 0
KERNEL = {"ksize_h": 3, "ksize_w": 2}
HALVING = {"ksize_h": 3, "ksize_w": 3, "stride_h": 2, "stride_w": 2}
PADDED = {"pad_method": "padding_const", "pad": [1, 0, 2, 1]}
PADDED_LINE = {"ksize": 3, "stride": 2, "pad_method": "padding_const", "pad": [1, 0]}
PADDED_VOLUME = {**KERNEL, "ksize_d": 2, "pad_method": "padding_const", "pad": [1, 0, 1, 1, 0, 1]}
BELOW = {"pad_method": "padding_const", "pad": [0, 1, 0, 1], "padding": "SAME"}
TENSORFLOW = {"origin": "tensorflow"}

WINDOWS = [
    case("convolution", IMAGE, **KERNEL, weights=3, pad_h=1),
    case("convolution", IMAGE, **HALVING, **PADDED, padding="SAME", weights=6, group_number=2),
    case("convolution", IMAGE, **HALVING, padding="SAME", weights=8, group_number=4, multiplier=2, bias=False),
    case("convolution", IMAGE, **KERNEL, padding="SAME", dilation=[1, 2, 3, 1], **TENSORFLOW),
    case("convolution", IMAGE, **KERNEL, **PADDED, dilation=2),
    case("convolution", IMAGE, **KERNEL, **PADDED, padding_mode="REFLECT"),
    case("convolution", IMAGE, **KERNEL, **PADDED, padding_mode="SYMMETRIC"),
    case("conv1d", LINE, **PADDED_LINE, weights=3),
    case("conv1d", LINE, ksize=3, padding="SAME", dilation=[1, 2, 1], weights=3),
    case("group_conv1d", (1, 8, 4), **PADDED_LINE, weights=6),
    case("conv3d", VOLUME, **PADDED_VOLUME, weights=3, bias=True),
    case("conv2d_op", IMAGE, (3, 2, 4, 5), **KERNEL, **PADDED),
    case("conv2d_op", IMAGE, (3, 2, 4, 5), (5,), **KERNEL),
    case("depthwise_convolution", IMAGE, **HALVING, **PADDED, multiplier=2, weights=8),
    case("depthwise_convolution", IMAGE, **KERNEL, multiplier=2, weights=8, stored={"weight": (3, 2, 4, 2)}),
    case("depthwise_conv1d", LINE, **PADDED_LINE, multiplier=2, weights=4),
    case("depthwise_conv2d_op", IMAGE, (3, 2, 4, 2), **KERNEL, multiplier=2),
    case("deconvolution", IMAGE, **HALVING, **PADDED, weights=2),
    case("deconvolution", IMAGE, **HALVING, **PADDED, weights=6, group_number=2, output_shape=[2, 13, 12, 6]),
    case("deconvolution", IMAGE, **HALVING, weights=2, output_shape=[2, 14, 15, 2], **TENSORFLOW),
    case("deconvolution", IMAGE, **HALVING, padding="SAME", weights=2, output_shape=[2, 12, 13, 2], **TENSORFLOW),
    case("deconvolution", IMAGE, **HALVING, **BELOW, weights=2, output_shape=[2, 12, 14, 2], **TENSORFLOW),
    case("deconvolution1d", LINE, **PADDED_LINE, weights=3),
    case("deconvolution3d", VOLUME, **PADDED_VOLUME, weights=3, output_shape=[1, 4, 5, 5, 3]),
    case("deconvolution_op", IMAGE, (3, 3, 2, 4), **HALVING, output_shape=[2, 13, 15, 2], **TENSORFLOW),
    *(
        case("pooling", IMAGE, **HALVING, **padding, type=type, origin=origin, count_include_pad=counts)
        for padding in ({}, PADDED, PADDED | {"round_type": "floor"}, {"padding": "SAME"})
        for type, origin, counts in (("MAX", "caffe", 1), ("AVG", "onnx", 0), ("AVG", "caffe", 1))
    ),
    *(case("pooling", IMAGE, **HALVING, padding="SAME", type=type, **TENSORFLOW) for type in ("MAX", "AVG")),
    case("pooling", (1, 6, 8, 2), **HALVING, **BELOW, round_type="floor", type="AVG", **TENSORFLOW),
    case("pooling", IMAGE, **HALVING, **PADDED, **TENSORFLOW),
    case("pooling", IMAGE, **KERNEL, **PADDED | {"pad": [1, 1, 0, 1]}, dilation=[1, 2, 2, 1], round_type="floor"),
    case("pooling", IMAGE, type="AVG", global_pooling=True),
    case("pooling", IMAGE, type="AVG", ksize_h=6, ksize_w=7),
    case("pool1d", LINE, **PADDED_LINE | {"pad": [1, 1]}),
    case("pool1d", LINE, ksize=2, stride=2, type="AVG"),
    case("pool1d", LINE, ksize=3, stride=2, padding="SAME"),
    case("pool1d", LINE, ksize=3, stride=2, padding="SAME", type="AVG", **TENSORFLOW),
    case("pool3d", VOLUME, **PADDED_VOLUME),
    case("pool3d", VOLUME, **KERNEL, ksize_d=2, type="AVG"),
    case("pool3d", VOLUME, **KERNEL, ksize_d=2, padding="SAME"),
    case("l2pooling", IMAGE, **KERNEL),
    case("l2pooling", IMAGE, **HALVING, padding="SAME", **TENSORFLOW),
]

STATES = (2, 3), (2, 3)
PRODUCTS = [
    case("fullconnect", IMAGE, weights=5),
    case("fullconnect", IMAGE, weights=5, axis=2, bias=False),
    case("fullconnect", IMAGE, weights=5, axis=-1),
    case("fullconnect_op", ROWS, (5, 4), weights=5),
    case("matmul", (2, 4, 3), (2, 5, 4), transpose_a=True, transpose_b=True),
    case("einsum", (2, 3), (3, 5), equation="ij,jk->ki"),
    case("lstm", (2, 4, 5), outputs=3, weights=3),
    case("lstm", (4, 1, 5), (1, 3), (1, 3), outputs=3, weights=3, time_major=True, forget_bias=0.0),
    case("lstm", (2, 4, 5, 2), outputs=3, weights=3, return_sequences=False),
    case("lstm", (2, 4, 5), *STATES, outputs=3, weights=3, use_peepholes=True),
    case("lstm", (2, 4, 5), *STATES, outputs=3, weights=3, use_cifg=True),
    case("lstm", (2, 4, 5), *STATES, outputs=3, weights=3, use_cifg=True, use_peepholes=True),
    case("lstm", (2, 4, 5), outputs=3, weights=3, recurrent_activation="hard_sigmoid"),
    case("lstmunit", (2, 5), *STATES, outputs=3, weights=3),
    case("lstmunit", (2, 5), outputs=3, weights=3, use_cifg=True),
    *(
        case("gru", (4, 2, 5), (2, 3), outputs=2, num_units=3, reset_after=a, linear_before_reset=b, implementation=c)
        for a, b, c in ((True, 0, 1), (True, 1, 2), (False, 0, 2), (False, 1, 1))
    ),
    case("gru", (2, 4, 5), outputs=2, num_units=3, time_major=False, activation="relu"),
    case("gru", (4, 2, 5), outputs=2, num_units=3, return_sequences=False, recurrent_activation="hard_sigmoid"),
    case("gru", (4, 2, 5), outputs=2, num_units=3, activation="sigmoid"),
    case("gru_cell", (2, 5), (2, 3), outputs=2, num_units=3),
    case("gru_cell", (2, 5), (2, 3), outputs=2, num_units=3, reset_after=False),
]

_ANY_INPUT = """abs atan ceil cos cosh erf exp floor neg reciprocal round sign sin sinh square tan relu sigmoid
softrelu softsign mish hard_swish gelu swish tanh selu noop dtype_converter quantize dequantize dropout2 zeros_like
activity_regularization rank size shapelayer"""
_TWO_INPUTS = """add subtract multiply divide real_div floor_div mod maximum minimum squared_difference atan2 average
equal not_equal less less_equal greater greater_equal"""
POINTWISE = [
    *(case(op, ROWS) for op in _ANY_INPUT.split()),
    *(case(op, POSITIVE) for op in ("acosh", "log", "sqrt", "rsqrt")),
    *(case(op, SMALL) for op in ("asin", "atanh", "inverse_sigmoid")),
    *(case(op, ROWS, ROWS if op == "average" else (4,)) for op in _TWO_INPUTS.split()),
    *(case(op, MASK, MASK[::-1, ::-1]) for op in ("logical_and", "logical_or", "logical_xor")),
    *(case(op, ints(12, -7, 5), ints(10, 2, -3)) for op in ("bitwise_and", "bitwise_or", "bitwise_xor")),
    *(case(op, ints(12, -7, 5), ints(10, 2, -3)) for op in ("real_div", "floor_div", "mod")),
    *(case("eltwise", ROWS, ROWS, ROWS, operation=operation, coeff="") for operation in ("SUM", "PROD", "MAX")),
    case("eltwise", ROWS, ROWS, coeff="2 -3"),
    case("logical_not", MASK),
    case("mod", ROWS, ROWS, fmod=1),
    case("pow", POSITIVE, ROWS),
    case("addn", ROWS, ROWS, ROWS),
    case("a_times_b_plus_c", ROWS, ROWS, ROWS),
    case("where", MASK, ROWS, ROWS),
    case("multiply", IMAGE, axis=3, bias=True),
    case("prelu", IMAGE),
    case("prelu", IMAGE, stored={"a": (1, 1, 1, 1)}),
    case("prelu", IMAGE, stored={"a": (1, 6, 7, 4)}),
    case("leakyrelu", ROWS, leaky_ratio=0.3),
    case("relun", ROWS, relu_clamp_top="0.5", relu_clamp_bottom="-1"),
    case("relun", ROWS),
    case("clipbyvalue", ROWS, clip_value_min=-0.3, clip_value_max=0.5),
    case("brelu", ROWS, alpha=0.7),
    case("minimum_with_clip", ROWS, clip=0.2),
    case("relu_keras", ROWS, alpha=0.1, max_value=1.0, threshold=0.5),
    case("relu_keras", ROWS, alpha=0.1),
    case("elu", ROWS, alpha=0.5),
    case("celu", ROWS, alpha=0.5),
    case("gelu", ROWS, approximate=True),
    case("swish", ROWS, beta=2.0),
    case("tanh", ROWS, hyperbolic_tan_scale_a=2.0, hyperbolic_tan_scale_b=3.0),
    case("hard_sigmoid", ROWS, alpha=0.7, beta=0.4),
    case("linear", ROWS, alpha=2.0, beta=3.0),
    case("dropout", ROWS, ratio=0.3),
    case("dropout", ROWS, ratio=0.3, scale_train=True),
    case("norm_with_scale", ROWS, scale=2.0),
    case("norm_with_min_max", ROWS, min_value=2.0, max_value=5.0),
    case("norm_with_channel_mean", IMAGE, mean=[1, 2, 3, 4]),
    case("cast", ROWS, out_data_type="int32"),
    case("noop_multi_out", ROWS, outputs=2),
]

NORMS = [
    case("batchnormalize", IMAGE, eps=0.1),
    case("batchnormalize", ROWS),
    case("batchnorm_single", ROWS, (3, 1), POSITIVE[:, :1], eps=0.1),
    case("instancenormalize", IMAGE, eps=0.1),
    case("instancenormalize", LINE, axis=[1]),
    case("groupnormalize", IMAGE, num_groups=2, eps=0.1),
    case("layernormalize", IMAGE, axis_list=[1], eps=0.1),
    case("layernormalize", IMAGE, axis_list=[2, 3]),
    case("rmsnormalize", IMAGE, axis_list=[1], eps=0.1),
    case("l2normalize", ROWS),
    case("l2normalize", IMAGE, l2n_dim=[3], eps=3.0),
    case("l2normalizescale", IMAGE, l2n_dim=[3]),
    case("localresponsenormalization", IMAGE, local_size=3, alpha=0.3),
    case("localresponsenormalization_tf", IMAGE, local_size=3, alpha=0.3, beta=0.5),
    case("softmax", IMAGE, sf_axis=1, beta=2.0),
    case("log_softmax", IMAGE, sf_axis=2),
]

_REDUCTIONS = "reducesum", "reducemean", "reducemax", "reducemin", "reduceprod", "reducel2"
_MASKS = {"slice_begin_mask": 1, "slice_end_mask": 2, "slice_shrink_axis_mask": 4}
MOVES = [
    *(case(op, IMAGE, axis_list=[1, -1], keep_dims=op == "reducemax") for op in _REDUCTIONS),
    *(case("moments", IMAGE, outputs=2, axis_list=[1, 2], keep_dims=keeps) for keeps in (False, True)),
    case("reduceany", MASK, axis_list=[0]),
    case("argmax", IMAGE, axis=2),
    case("argmin", IMAGE, axis=1, keepdims=True),
    case("topk", IMAGE, outputs=2, k=2, axis=1),
    case("cumsum", ROWS, axis=1, exclusive=True, reverse=True),
    case("reshape", IMAGE, shape=[0, -1, 2]),
    case("reshape", IMAGE, [4, -1]),
    case("flatten", IMAGE),
    case("flatten", IMAGE, axis=2),
    case("permute", IMAGE, perm=[0, 3, 1, 2]),
    case("squeeze", (1, 3, 1), axis_list=[2]),
    case("expanddims", ROWS, dim=1),
    case("concat", ROWS, (3, 2), dim=-1),
    case("stack", ROWS, ROWS, axis=1),
    case("unstack", ROWS, outputs=3, axis=0),
    case("split", IMAGE, outputs=3, dim=2, slices=[1, 5]),
    case("split", ROWS, outputs=3, dim=0, slices=[1, 2], unstack=True),
    case("slice", IMAGE, begin=[0, 2, 3, 0], size=[1, -1, 4, 4]),
    case("slice", ROWS, [1, 1], [2, 2]),
    case(
        "stridedslice", IMAGE, slice_begin=[1, 4, 2, 0], slice_end=[2, 0, 3, 4], slice_strides=[1, -2, 1, 3], **_MASKS
    ),
    case("stridedslice", ROWS, [0, 1], [3, 4], [2, 1]),
    case("reverse", IMAGE, axis=[1, 3]),
    *(
        case("pad", ROWS, padding_value=[[1, 2], [0, 1]], padding_mode=mode, padding_const=2)
        for mode in ("CONSTANT", "REFLECT", "SYMMETRIC", "EDGE")
    ),
    case("tile", ROWS, multiples=[2, 3]),
    case("expand_broadcast", (3, 1), shape=[2, 1, 4]),
    case("expand_broadcast", (3, 1), [2, 3, 4]),
    case("gather", ROWS, ints([-1, 0], [2, 2]), axis=1),
    case("gather", ROWS, ints([1], [0], [3]), axis=1, batch_dims=1),
    case("gathernd", IMAGE, ints([1, 2], [0, 5])),
    case("gather_elements", ROWS, ints([1, 0], [2, 3], [0, 0]), axis=1),
    case("scatternd", ints([1], [0], [1]), ROWS, shape=[5, 4]),
    case("scatter_nd_update", ROWS, ints([2], [0]), (2, 4)),
    case("scatter_elements", ROWS, ints([1, 0], [2, 3], [0, 1]), (3, 2), axis=1),
    case("one_hot", ints(2, 0, -1), depth=3, on_value=2.0, off_value=0.5, axis=0),
    case("signalframe", (2, 20), frame_length=5, frame_step=3),
    *(
        case("image_resize", IMAGE, type=type, new_size=size, **corners)
        for type in ("nearest", "bilinear")
        for corners in ({}, {"align_corners": True}, {"half_pixel": True})
        for size in ([11, 14], [3, 4])
    ),
    case("image_resize", LINE, new_size=[13], half_pixel=True),
    case("resizebilinear_image", IMAGE, new_size=[9, 9]),
    case("resizenearest_image", IMAGE, new_size=[9, 9], align_corners=True),
    case("upsampling", IMAGE, factor=3),
    *(case("depth2space", (1, 2, 3, 8), mode=mode) for mode in ("DCR", "CRD")),
    case("space2depth", (1, 4, 6, 2), block_size=[2, 3]),
    case("reorg", (1, 4, 6, 8)),
    case("shuffle", (1, 2, 2, 6), group_number=2),
    case("space2batch", IMAGE, block_shape=[2, 3], block_paddings=[[1, 1], [0, 2]]),
    case("batch2space", (6, 2, 2, 2), block_shape=[2, 3], block_crops=[[1, 0], [0, 2]]),
]

# Coarse steps, so that a tensor that is not rounded shows. Powers of two keep the sums exact, and the ties too.
_ASYMMETRIC = {"@x_0:out0": affine("u8", 0.25, 7), "@y_9:weight": affine("u8", 0.125, 5)}
_SYMMETRIC = {"@x_0:out0": affine("i8", 0.25, -3), "@y_9:weight": by_channel("i8", [0.5, 0.25, 0.125], 3)}
_FIXED = {"@x_0:out0": fixed_point("i16", 2), "@y_9:weight": fixed_point("i16", 3)}
QUANTISED = [
    case("convolution", IMAGE, **KERNEL, weights=3, encodings=encodings | {"@y_9:bias": bias, "@y_9:out0": result})
    for encodings, bias, result in (
        (_ASYMMETRIC, affine("i32", 2**-5), affine("u8", 0.25, 8)),
        (_SYMMETRIC, by_channel("i32", [2**-3, 2**-4, 2**-5], 0), affine("i8", 0.25, 2)),
        (_FIXED, fixed_point("i64", 5), fixed_point("i16", 3)),
    )
] + [
    case("fullconnect", ROWS, weights=3, encodings=_ASYMMETRIC | {"@y_9:out0": affine("u8", 0.125, 99)}),
    case("prelu", IMAGE, encodings={"@x_0:out0": affine("u8", 0.25, 7), "@y_9:a": affine("u8", 0.25, 4)}),
    case("sigmoid", ROWS, encodings={"@x_0:out0": affine("u8", 0.25, 7)}),
]


def _named(cases):
    by_op = {}
    for each in cases:
        by_op.setdefault(each.op, []).append(each)
    return {f"{op}-{number}": each for op, alike in by_op.items() for number, each in enumerate(alike, 1)}


CASES = _named([*WINDOWS, *PRODUCTS, *POINTWISE, *NORMS, *MOVES, *QUANTISED])
