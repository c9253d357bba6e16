"""Arithmetic, normalisations, and layers on images."""

import numpy as np

from tests.mnn.sweeping import enum_names, image, sweep, whole
from tests.mnn.writing import noise

_DOMAINS = {"ACOSH": (1.1, 4)} | dict.fromkeys(("SQRT", "RSQRT", "LOG", "LOG1P", "RECIPROCAL"), (0.1, 4))
_DOMAINS |= dict.fromkeys(("ASIN", "ACOS", "ATANH", "TAN"), (-0.9, 0.9))


@sweep(function=[name for name in enum_names("UnaryOp", "opType") if name != "ERFINV"])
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


@sweep(function=enum_names("Eltwise", "type"))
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
