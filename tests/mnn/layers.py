"""Small models that sweep the settings of each operator. Each is a function that adds layers to a net."""

from itertools import product

import numpy as np

from tests.mnn.builders import CATALOG, Net, codes, coding, noise, packed

CASES = {}


def sweep(**choices):
    """Registers the function once for each combination."""

    def register(function):
        for values in product(*choices.values()):
            settings = dict(zip(choices, values, strict=True))
            name = "-".join([function.__name__, *map(str, values)]).replace(" ", "")
            CASES[name] = lambda settings=settings: _built(function, settings)

    return register


def _built(function, settings):
    net = Net(settings.pop("layout", "NCHW"))
    outputs = function(net, **settings)
    return net.returns(*(outputs if isinstance(outputs, list) else [outputs]))


def _names(op, attribute):
    return list(CATALOG.get(op).attribute_by_name[attribute].enum.values())


def image(net, *shape):
    return net.given(noise(*(shape or (2, 5, 11, 8))), "NC4HW4")


def whole(*shape, low=-9, high=9, seed=0):
    return np.random.default_rng(seed).integers(low, high, shape).astype(np.int32)


PADDINGS = [{}, {"padX": 1, "padY": 2}, {"pads": (0, 2, 1, 1)}, {"padMode": "SAME"}, {"padMode": "VALID"}]


@sweep(op=["Convolution", "ConvolutionDepthwise"], kernel=[1, 3], stride=[1, 2, 4], dilation=[1, 2], padding=PADDINGS)
def convolution(net, op, kernel, stride, dilation, padding):
    weight = noise(5, 1 if "Depthwise" in op else 5, kernel, 2)
    return net.conv(image(net), weight, noise(5), op=op, strideY=stride, strideX=2, dilateY=dilation, **padding)


@sweep(op=["Convolution", "ConvolutionDepthwise", "Deconvolution", "DeconvolutionDepthwise"], fused=["relu", "relu6"])
def fused(net, op, fused):
    return net.conv(image(net), 3 * noise(5, 1 if "Depthwise" in op else 5, 2, 2), noise(5), op=op, **{fused: True})


@sweep(inputs=[2, 4])
def grouped(net, inputs):
    return net.conv(image(net, 1, 4, 5, 5), noise(6, 2, 3, 3), noise(6), group=2, inputCount=inputs)


@sweep(op=["Convolution", "ConvolutionDepthwise", "Deconvolution"], has_bias=[False, True])
def filter_as_input(net, op, has_bias):
    x, weight = image(net), noise(5, 1 if "Depthwise" in op else 5, 3, 2)
    more = [net.given(weight), *([net.given(noise(5))] if has_bias else [])]
    return net.conv(x, weight, None, *more, op=op, fields={1: None, 2: None})


@sweep(
    op=["Deconvolution", "DeconvolutionDepthwise"],
    stride=[1, 2, 5],
    dilation=[1, 2],
    padding=[*PADDINGS, {"outPads": (1, 0), "padY": 1}],
)
def deconvolution(net, op, stride, dilation, padding):
    weight, bias = (noise(5, 1, 3, 2), noise(5)) if "Depthwise" in op else (noise(5, 3, 3, 2), noise(3))
    return net.conv(image(net, 2, 5, 4, 3), weight, bias, op=op, strideY=stride, strideX=2, dilateY=dilation, **padding)


@sweep(mode=["SAME", "VALID"], size=[7, 8, 9, 10])
def deconvolution_to_size(net, mode, size):
    x, sizes = image(net, 1, 5, 4, 4), net.constant([1, size, 8, 3])
    settings = {"strideX": 2, "strideY": 2, "padMode": mode, "hasOutputShape": True}
    return net.conv(x, noise(5, 3, 3, 2), noise(3), sizes, op="Deconvolution", **settings)


@sweep(op=["Convolution3D", "ConvTranspose3D"], pad=[0, 1], stride=[1, 2])
def convolution_3d(net, op, pad, stride):
    settings = {"kernels": (2, 3, 3), "strides": (1, stride, 2), "dilates": (1, 1, 1), "pads": (pad, 0, pad)}
    weights = {"weight": noise(3, 4, 2, 3, 3), "bias": noise(3), "inputCount": 4, "outputCount": 3}
    return net.op(op, image(net, 1, 4, 5, 6, 7), **settings, **weights)


_POOL_PADDINGS = [
    {},
    {"padX": 1, "padY": 1},
    {"pads": (1, 1, 1, 1)},
    {"pads": (0, 1, 1, 0)},
    {"padType": "SAME"},
    {"padType": "VALID"},
]


@sweep(count=["max", *_names("Pooling", "countType")], rounds_up=[False, True], stride=[1, 2], padding=_POOL_PADDINGS)
def pool(net, count, rounds_up, stride, padding):
    function = {"type": "MAXPOOL"} if count == "max" else {"type": "AVEPOOL", "countType": count}
    window = {"kernelY": 3, "kernelX": 3, "strideY": stride, "strideX": 2, "ceilModel": rounds_up}
    return net.op("Pooling", image(net), **function, **window, **padding)


@sweep(function=["MAXPOOL", "AVEPOOL"], padding=[{}, {"padType": "VALID"}, {"padY": 1}])
def pool_larger_than_input(net, function, padding):
    return net.op(
        "Pooling", image(net, 1, 3, 4, 5), type=function, kernelY=7, kernelX=7, strideY=2, strideX=2, **padding
    )


@sweep(op=["Pooling", "Pooling3D"], function=["MAXPOOL", "AVEPOOL"], shape=[(2, 5, 7), (2, 5, 4, 3)])
def global_pool(net, op, function, shape):
    return net.op(op, image(net, *shape), type=function, isGlobal=True)


@sweep(function=["MAXPOOL", "AVEPOOL"], pads=[(0, 0, 0), (0, 1, 1), (1, 0, 0)], mode=["CAFFE", "SAME", "VALID"])
def pool_3d(net, function, pads, mode):
    pads = pads if mode == "CAFFE" else (0, 0, 0)
    return net.op(
        "Pooling3D",
        image(net, 1, 3, 5, 6, 7),
        type=function,
        kernels=(3, 3, 2),
        strides=(2, 1, 2),
        pads=pads,
        padType=mode,
    )


_DOMAINS = {"ACOSH": (1.1, 4)} | dict.fromkeys(("SQRT", "RSQRT", "LOG", "LOG1P", "RECIPROCAL"), (0.1, 4))
_DOMAINS |= dict.fromkeys(("ASIN", "ACOS", "ATANH", "TAN"), (-0.9, 0.9))


@sweep(function=[name for name in _names("UnaryOp", "opType") if name != "ERFINV"])
def unary(net, function):
    return net.op(
        "UnaryOp", net.given(np.linspace(*_DOMAINS.get(function, (-4, 4)), 33, dtype=np.float32)), opType=function
    )


_OF_BOTH = "ADD SUB MUL REALDIV MINIMUM MAXIMUM FLOORDIV FLOORMOD MOD SquaredDifference"
_OF_BOTH += " GREATER GREATER_EQUAL LESS LESS_EQUAL EQUAL NOTEQUAL"


@sweep(function=[*_OF_BOTH.split(), "POW", "ATAN2"])
def binary(net, function):
    """With AVX2, MNN's LESS is wrong for two negative numbers."""
    a = abs(noise(2, 3, 4)) if function == "POW" else 3 * noise(2, 3, 4)
    return net.op(
        "BinaryOp", net.given(a), net.given(abs(noise(3, 1)) if function == "LESS" else noise(3, 1)), opType=function
    )


@sweep(
    function=[
        *_OF_BOTH.split(),
        "LOGICALOR",
        "LOGICALXOR",
        "BITWISE_AND",
        "BITWISE_OR",
        "BITWISE_XOR",
        "LEFTSHIFT",
        "RIGHTSHIFT",
    ]
)
def binary_of_integers(net, function):
    a, b = whole(6, 4), np.int32([1, 2, 3, 0] if "SHIFT" in function or "LOGIC" in function else [2, -3, 5, -1])
    return net.op("BinaryOp", net.given(a), net.given(b), opType=function)


@sweep(settings=[{"activationType": 1}, {"opType": "MUL_SILU"}])
def binary_with_activation(net, settings):
    return net.op("BinaryOp", image(net), net.given(noise(2, 5, 11, 8, seed=1), "NC4HW4"), **settings)


@sweep()
def constant_before_packed_rows(net):
    return net.op("ConvertTensor", net.op("BinaryOp", noise(1, 2, 7), image(net, 1, 2, 7), opType="SUB"), dest="NCHW")


@sweep(function=_names("Eltwise", "type"))
def eltwise(net, function):
    return net.op("Eltwise", *(net.given(noise(1, 3, 2, 2, seed=seed), "NC4HW4") for seed in range(3)), type=function)


_ON_IMAGES = {
    "leaky": ("ReLU", {"slope": 0.2}),
    "clip": ("ReLU6", {"minValue": -0.5, "maxValue": 1.0}),
    "elu": ("ELU", {"alpha": 0.7}),
    "selu": ("Selu", {"alpha": 1.5, "scale": 1.1}),
    "threshold": ("Threshold", {"alpha": 0.3}),
    "sigmoid": ("Sigmoid", {}),
    "prelu": ("PReLU", {"slopeCount": 5, "slope": noise(5)}),
    "shared_prelu": ("PReLU", {"slopeCount": 1, "slope": noise(1)}),
    "scale": ("Scale", {"channels": 5, "scaleData": noise(5), "biasData": noise(5, seed=1)}),
    "softmax": ("Softmax", {"axis": 1}),
    "softmax_of_rows": ("Softmax", {"axis": -2}),
    "lrn": ("LRN", {"localSize": 3, "alpha": 0.5, "beta": 0.75, "bias": 2.0}),
    "lrn_within": ("LRN", {"regionType": 1, "localSize": 3, "alpha": 0.5, "beta": 0.75}),
    "normalize": ("Normalize", {"eps": 0.1, "scale": noise(5)}),
    "normalize_whole": ("Normalize", {"acrossSpatial": 1, "eps": 0.1, "scale": noise(5)}),
    "resize": ("Resize", {"xScale": 2.0, "yScale": 1.5}),
    "permute": ("Permute", {"dims": (0, 2, 3, 1)}),
    "flatten": ("Flatten", {"axis": 2}),
    "flatten_to": ("Flatten", {"axis": 1, "endAxis": -1}),
    "to_nhwc": ("ConvertTensor", {"dest": "NHWC"}),
    "reshape": ("Reshape", {"dims": (0, 10, -1, 4), "dimType": "NCHW"}),
    "reshape_as_nhwc": ("Reshape", {"dims": (2, 10, -1, 4), "dimType": "NHWC"}),
    "from_batch": ("BatchToSpaceND", {"blockShape": (2, 1), "padding": ((2, 1), (1, 2))}),
    "unfold": ("Im2Col", {"kernelY": 2, "kernelX": 3, "strideX": 2, "padY": 1}),
    "size": ("Size", {}),
    "rank": ("Rank", {}),
    "zeros": ("ZerosLike", {}),
}


@sweep(name=_ON_IMAGES)
def on_image(net, name):
    return net.op(_ON_IMAGES[name][0], image(net), **_ON_IMAGES[name][1])


@sweep(layout=["NCHW", "NHWC", "NC4HW4"], are_inputs=[False, True])
def space_to_batch(net, are_inputs):
    x, block, padding = net.given(noise(1, 5, 5, 5)), (2, 3), ((2, 1), (3, 1))
    if are_inputs:
        return net.op("SpaceToBatchND", x, block, padding)
    return net.op("SpaceToBatchND", x, blockShape=block, padding=padding)


@sweep(layout=["NCHW", "NHWC"], bounds=[{}, {"hasStart": True, "start": 1, "hasEnd": True, "end": -1}])
def shape(net, bounds):
    return net.op("Shape", image(net), **bounds)


@sweep(layout=["NCHW", "NHWC"], order=["NCHW", "NHWC"])
def reshape_by_input(net, order):
    return net.op("Reshape", image(net), [2, 4, -1, 10], dimType=order)


@sweep(layout=["NCHW", "NHWC"], dest=["NCHW", "NHWC", "NC4HW4"], rank=[2, 3, 4])
def convert(net, dest, rank):
    return net.op("ConvertTensor", net.given(noise(*(2, 3, 4, 5)[:rank])), dest=dest)


@sweep(layout=["NCHW", "NHWC"], op=["DepthToSpace", "SpaceToDepth"], mode=["DCR", "CRD"])
def depth_blocks(net, op, mode):
    return net.op(op, net.given(noise(2, 8, 4, 8)), blockSize=2, mode=mode)


_COORDINATES = [{"ctm": name} for name in ("AlignCorners", "HalfPixels", "PytorchHalfPixels", "Asymmetric")]
_COORDINATES += [{}, {"alignCorners": True}, {"halfPixelCenters": True}]


@sweep(method=[1, 2, 4], coordinates=_COORDINATES, target=["sizes", "scales", "stated_sizes", "stated_scales"])
def interpolate(net, method, coordinates, target):
    given = {"sizes": [[2, 5, 33, 6]], "scales": [[1, 1, 1.7, 0.5]]}.get(target, [])
    stated = {
        "stated_sizes": {"outputHeight": 1, "outputWidth": 14},
        "stated_scales": {"heightScale": 1.5, "widthScale": 2.0},
    }
    return net.op("Interp", image(net), *given, resizeType=method, **coordinates, **stated.get(target, {}))


@sweep(method=[1, 2], shape=[(1, 3, 7)])
def interpolate_rows(net, method, shape):
    return net.op("Interp", image(net, *shape), [1, 1, 2.0], resizeType=method, ctm="HalfPixels")


@sweep(coordinates=["AlignCorners", "Asymmetric", "HalfPixels"], size=[5, 17])
def cubic(net, coordinates, size):
    return net.op("Interp", image(net, 1, 3, 8, 8), [1, 3, size, size], resizeType=3, ctm=coordinates)


@sweep(mode=["BILINEAR", "NEAREST"], padding=["ZEROS", "CLAMP"], corners=[False, True])
def grid_sample(net, mode, padding, corners):
    return net.op(
        "GridSample", image(net), net.given(noise(2, 4, 3, 2)), mode=mode, paddingMode=padding, alignCorners=corners
    )


@sweep(
    function=["SUM", "MEAN", "MAXIMUM", "MINIMUM", "PROD", "ANY", "ALL"], axes=[(), (1,), (-1, 0)], keeps=[False, True]
)
def reduce(net, function, axes, keeps):
    x = net.given(whole(2, 3, 4, low=0, high=2) if function in ("ANY", "ALL") else noise(2, 3, 4))
    return net.op("Reduction", x, operation=function, keepDims=keeps, **({"dim": axes} if axes else {}))


@sweep(axes=[(-1,), (-2, -1), (1,), (1, 2)], is_rms=[False, True], has_weights=[False, True])
def layer_norm(net, axes, is_rms, has_weights):
    count = int(np.prod([(2, 3, 4, 5)[axis] for axis in axes]))
    weights = {"gamma": noise(count), "beta": noise(count, seed=1)} if has_weights else {}
    return net.op("LayerNorm", net.given(noise(2, 3, 4, 5)), axis=axes, epsilon=0.01, useRMSNorm=is_rms, **weights)


@sweep(has_weights=[False, True])
def layer_norm_in_groups(net, has_weights):
    weights = {"gamma": noise(30), "beta": noise(30, seed=1)} if has_weights else {}
    return net.op("LayerNorm", net.given(noise(2, 6, 2, 5)), axis=(-1,), epsilon=0.01, group=2, **weights)


@sweep(layout=["NC4HW4"], count=[1, 2])
def packed_layer_norm(net, count):
    inputs = [net.given(noise(3, 8, 1, 1, seed=seed)) for seed in range(count)]
    return net.op("LayerNorm", *inputs, outputs=count, axis=(-1,), epsilon=0.01, gamma=noise(8), beta=noise(8, seed=1))


@sweep(shapes=[((3, 4), (4, 5)), ((2, 1, 3, 4), (5, 4, 2)), ((4,), (4, 5)), ((3, 4), (4,))])
def matmul(net, shapes):
    return net.op("MatMul", *(net.given(noise(*shape, seed=seed)) for seed, shape in enumerate(shapes)))


@sweep(op=["MatMul", "BatchMatMul"], left=[False, True], right=[False, True])
def transposed_matmul(net, op, left, right):
    flags = dict(zip(("transposeA", "transposeB") if op == "MatMul" else ("adjX", "adjY"), (left, right), strict=True))
    return net.op(op, net.given(noise(2, 4, 4)), noise(2, 4, 4, seed=1), noise(4), **flags)


@sweep(shape=[(1, 12)])
def inner_product(net, shape):
    return net.op(
        "InnerProduct", image(net, *shape), outputCount=5, biasTerm=1, weight=noise(5, 12), bias=noise(5), weightSize=60
    )


_ON_TENSORS = {
    "caffe_split": ("Slice", [], {"outputs": 3, "axis": 1, "slicePoints": (1, 4)}),
    "split_sizes": ("Slice", [], {"outputs": 3, "axis": -2, "slicePoints": (1, -1, 2), "sourceType": "TENSORFLOW"}),
    "split_count": ("Slice", [], {"outputs": 2, "axis": 1, "slicePoints": (2,), "sourceType": "TENSORFLOW"}),
    "split_evenly": ("Slice", [], {"outputs": 3, "axis": 1, "sourceType": "ONNX"}),
    "split_by_size": ("Slice", [], {"outputs": 2, "axis": 1, "slicePoints": (3,), "sourceType": "TORCH"}),
    "split_by_input": ("Slice", [[2, 4]], {"outputs": 2, "axis": 1, "sourceType": "ONNX"}),
    "box": ("SliceTf", [[1, -3, 0], [2, -1, 5]], {}),
    "strided": ("StridedSlice", [[1, -1, 0], [3, 0, 4], [1, -2, 3]], {"endMask": 2}),
    "shrunk": ("StridedSlice", [[-1, 1], [0, 5], [1, 2]], {"shrinkAxisMask": 1}),
    "ellipsis": ("StridedSlice", [[0, 1], [0, 3], [1, 1]], {"ellipsisMask": 1}),
    "new_axis": ("StridedSlice", [[0, 0, 1], [2, 0, 3], [1, 1, 1]], {"newAxisMask": 2}),
    "onnx_slice": ("StridedSlice", [[-1, 1], [-100, 100], [2, 0], [-2, 1]], {"fromType": 1}),
    "gather": ("GatherV2", [[[3, 0]], np.int32(-1)], {}),
    "gather_rows": ("Gather", [[3, 0]], {}),
    "gather_by_axis": ("GatherV2", [[3, 0]], {"axis": 1}),
    "gather_nd": ("GatherND", [[[3, 0], [1, 5]]], {}),
    "gather_elements": ("GatherElements", [whole(4, 2, 5, low=0, high=6), np.int32(1)], {}),
    "scatter_elements": ("ScatterElements", [[[[1, 4]]], noise(1, 1, 2), np.int32(1)], {"opType": "NONE"}),
    "add_elements": ("ScatterElements", [[[[1, 4]]], noise(1, 1, 2), np.int32(1)], {"opType": "ADD"}),
    "tile": ("Tile", [[2, 1, 3]], {}),
    "expand": ("BroadcastTo", [[2, 1, 6, 1]], {}),
    "transpose": ("Transpose", [[2, 0, 1]], {}),
    "unsqueeze": ("Unsqueeze", [], {"squeezeDims": (0, -1)}),
    "expand_dims": ("ExpandDims", [np.int32(-1)], {}),
    "unstack": ("Unpack", [], {"outputs": 5, "axis": -1}),
    "stack": ("Pack", [noise(4, 6, 5, seed=1)], {"axis": -2}),
    "concat": ("Concat", [noise(4, 1, 5)], {"axis": -2}),
    "reverse": ("Reverse", [np.int32(1)], {}),
    "reverse_sequence": ("ReverseSequence", [[1, 6, 3, 2]], {"batchDim": 0, "seqDim": 1}),
    "crop": ("Crop", [noise(4, 3, 2)], {"axis": 1, "offset": (2, 1)}),
    "band": ("MatrixBandPart", [np.int32(1), np.int32(-1)], {}),
    "argmax": ("ArgMax", [], {"axis": -2}),
    "argmin": ("ArgMin", [], {"axis": 0}),
    "top_k": ("TopKV2", [np.int32(2)], {"outputs": 2}),
    "bottom_k": ("TopKV2", [np.int32(2), np.int32(1)], {"outputs": 2, "largest": False}),
    "reduce_by_input": ("Reduction", [[0, 2]], {"operation": "MEAN"}),
    "to_int": ("Cast", [], {"dstT": "DT_INT64"}),
    "to_bool": ("Cast", [], {"dstT": "DT_BOOL"}),
    "cast_like": ("CastLike", [np.int32(1)], {}),
}


@sweep(name=_ON_TENSORS)
def on_tensor(net, name):
    op, operands, settings = _ON_TENSORS[name]
    return net.op(op, net.given(3 * noise(4, 6, 5)), *operands, **settings)


@sweep(exclusive=[False, True], reverse=[False, True])
def cumulative_sum(net, exclusive, reverse):
    return net.op("CumSum", net.given(noise(3, 4, 2)), np.int32(1), exclusive=exclusive, reverse=reverse)


@sweep(mode=_names("Padding", "mode"), value=[[], [np.float32(1.5)]])
def pad(net, mode, value):
    return net.op("Padding", net.given(noise(2, 4, 5)), [[0, 0], [2, 1], [0, 3]], *value, mode=mode)


@sweep(begin=[1, -2], size=[2, -1])
def computed_slice(net, begin, size):
    return net.op("SliceTf", net.given(noise(6)), net.given(np.int32([begin])), [size])


@sweep(data=[[], [noise(4, 3)]], function=["NONE", "ADD", "MUL"])
def scatter(net, data, function):
    return net.op("ScatterNd", [[2], [0]], net.given(noise(2, 3)), [4, 3], *data, opType=function)


@sweep(axis=[-1, 0])
def one_hot(net, axis):
    return net.op(
        "OneHot", net.given(whole(2, 3, low=0, high=4)), np.int32(4), np.float32(2), np.float32(-1), axis=axis
    )


@sweep()
def made_from_sizes(net):
    start = net.given(np.float32([0.5]))
    counted = net.op("Range", np.float32(1), np.float32(3), np.float32(0.5))
    spaced = net.op("LinSpace", start, np.float32(2), np.int32(4))
    return net.op("BinaryOp", net.op("BinaryOp", net.op("Fill", [2, 4], np.float32(3)), counted), spaced)


@sweep(lengths=[[2], [4], [1, 5]], edit=["none", "TensorArrayInsert", "TensorArrayErase"])
def lists(net, lengths, edit):
    handle, flow = net.op("TensorArray", [0], outputs=2, dynamic_size=True)
    parts = net.op("TensorArraySplit", handle, net.given(noise(3, 6)), lengths, flow, axis=1)
    if edit != "none":
        parts = net.op(edit, parts, [1], *([noise(3, 2)] if "Insert" in edit else []), parts)
    return [net.op("TensorArrayRead", parts, [0], parts), net.op("TensorArrayConcat", parts, parts, axis=1)]


@sweep()
def list_of_rows(net):
    handle, flow = net.op("TensorArray", [3], outputs=2, identical_element_shapes=True, element_shape=[4])
    flow = net.op("TensorArrayScatter", handle, [0, 1, 2], net.given(noise(3, 4)), flow)
    flow = net.op("TensorArrayWrite", handle, [1], noise(4), flow)
    return net.op("TensorArrayGather", handle, [2, 1], flow, element_shape=[4])


@sweep()
def select(net):
    return net.op("Select", net.given(whole(3, 1, low=0, high=2)), net.given(noise(3, 4)), np.float32(2))


@sweep(flip=[False, True], clip=[False, True], stated=[{}, {"imageWidth": 30, "imageHeight": 20, "stepWidth": 7}])
def prior_box(net, flip, clip, stated):
    boxes = {"minSizes": (4, 9), "maxSizes": (9, 15), "aspectRatios": (2, 3), "variances": (0.1, 0.1, 0.2, 0.2)}
    return net.op(
        "PriorBox",
        image(net, 1, 2, 3, 4),
        image(net, 1, 3, 24, 32),
        flip=flip,
        clip=clip,
        offset=0.5,
        **boxes,
        **stated,
    )


@sweep(groups=[4, 2], mask=["added", "none", "scalar"], scale=[0.0, 0.25], is_packed=[False, True])
def attention(net, groups, mask, scale, is_packed):
    operands = [net.given(noise(1, 5, heads, 16, seed=seed)) for seed, heads in enumerate((4, groups, groups))]
    operands += {"added": [noise(1, 1, 5, 5)], "none": [], "scalar": [np.float32(0)]}[mask]
    return net.op("Attention", *operands, kv_cache=False, attnScale=scale, output_c4=is_packed)


@sweep(cut=[0, 8], is_normalized=[False, True])
def rotary(net, cut, is_normalized):
    norms = {
        "q_norm__gamma": noise(16),
        "q_norm__beta": noise(16, seed=1),
        "q_norm__epsilon": 0.01,
        "q_norm__useRMSNorm": True,
    }
    inputs = [
        image(net, 3, 64, 1, 1),
        image(net, 3, 32, 1, 1),
        *(net.given(noise(1, 3, cut or 16, seed=seed)) for seed in (0, 1)),
    ]
    heads = {"num_head": 4, "kv_num_head": 2, "head_dim": 16, "rope_cut_head_dim": cut}
    return net.op("RoPE", *inputs, outputs=2, **heads, **(norms if is_normalized else {}))


@sweep(op=["Convolution", "ConvolutionDepthwise", "Deconvolution"], bits=[2, 3, 4, 5, 8], is_asymmetric=[False, True])
def quantized_filter(net, op, bits, is_asymmetric):
    weight = codes((4, 1, 3, 3) if "Depthwise" in op else (4, 8, 3, 3), bits)
    outputs = weight.shape[op == "Deconvolution"]
    alpha, lowest = (abs(noise(outputs, 2)), -(2 ** (bits - 1))) if is_asymmetric else (abs(noise(outputs)), None)
    x = image(net, 1, 8 if op == "Convolution" else 4, 5, 5)
    return net.conv(
        x, weight, noise(outputs), op=op, fields={1: None, 3: coding(1, packed(weight, bits), alpha, lowest)}
    )
