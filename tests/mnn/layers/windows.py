"""Convolutions and pools."""

from tests.mnn.sweeping import enum_names, image, sweep
from tests.mnn.writing import noise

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


@sweep(
    count=["max", *enum_names("Pooling", "countType")], rounds_up=[False, True], stride=[1, 2], padding=_POOL_PADDINGS
)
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
