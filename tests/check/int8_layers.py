"""Builders of quantised TFLite models of one or a few layers."""

import numpy as np

from tests.tflite.builders import SAME, VALID, File, affine, schema

LINEAR, NEAREST = "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"


class Net:
    """A builder in which every tensor is quantised, and states its shape."""

    def __init__(self, dtype="int8"):
        self.graph, self.dtype, self.shapes = File().main, dtype, {}

    def _fields(self, dtype, scale):
        is_coded = scale and dtype in ("int8", "uint8", "int16")
        return {"quantization": affine([scale], [128 * (dtype == "uint8")])} if is_coded else {}

    def input(self, shape, dtype=None, scale=0.5):
        dtype = dtype or self.dtype
        return self.graph.input(f"in{len(self.graph.table.inputs)}", shape, dtype, **self._fields(dtype, scale))

    def constant(self, shape, dtype="int8", fill=1, scale=0.5):
        fields = {"quantization": affine([scale])} if scale and "int" in dtype else {}
        return self.graph.constant("", np.full(shape, fill, dtype), **fields)

    def result(self, shape, dtype=None, scale=0.5):
        return self.graph.tensor("", shape, dtype or self.dtype, **self._fields(dtype or self.dtype, scale))

    def op(self, op, inputs, shape, options=None, dtype=None, scale=0.5, **fields):
        return self.graph.op(op, inputs, self.result(shape, dtype, scale), options, **fields)

    def file(self, *outputs):
        return self.graph.returns(*(outputs or self.graph.table.operators[-1].outputs))


def slid(size, kernel, stride, dilation, padding):
    reach = dilation * (kernel - 1) + 1
    return -(-size // stride) if padding == SAME else (size - reach) // stride + 1


def weights(net, shape, outputs, weight_type=None, bias_type=None, bias=1, fill=1, computed=""):
    weight_type = weight_type or ("uint8" if net.dtype == "uint8" else "int8")
    bias_type = bias_type or ("int64" if net.dtype == "int16" else "int32")
    kernel = net.input(shape, weight_type) if computed == "weight" else net.constant(shape, weight_type, fill)
    return kernel, net.input((outputs,), bias_type) if computed == "bias" else net.constant(
        (outputs,), bias_type, bias, 0.25
    )


def window(op, size=(16, 16), kernel=(3, 3), stride=(1, 1), dilation=(1, 1), padding=SAME, **more):
    net, batch, groups = Net(more.pop("dtype", "int8")), more.pop("batch", 1), more.pop("groups", 1)
    fields = {"stride_h": stride[0], "stride_w": stride[1], "padding": padding}
    fields["fused_activation_function"] = more.pop("activation", 0)
    x = net.input((batch, *size, 4))
    shape = (
        batch,
        *(-1 if n < 0 else slid(n, *rest, padding) for n, *rest in zip(size, kernel, stride, dilation, strict=True)),
        4,
    )
    if "POOL" in op:
        net.op(op, [x], shape, "Pool2D", filter_height=kernel[0], filter_width=kernel[1], **fields)
        return net.file()
    fields |= {"dilation_h_factor": dilation[0], "dilation_w_factor": dilation[1]}
    if op == "CONV_2D":
        net.op(op, [x, *weights(net, (4, *kernel, 4 // groups), 4, **more)], shape, "Conv2D", **fields)
    else:
        net.op(
            op, [x, *weights(net, (1, *kernel, 4), 4, **more)], shape, "DepthwiseConv2D", depth_multiplier=1, **fields
        )
    return net.file()


def transposed(size=(4, 4), kernel=(3, 3), stride=(2, 2), padding=SAME, extra=0):
    net = Net()
    sizes = [
        n * s + (max(k - s, 0) if padding == VALID else 0) + extra for n, k, s in zip(size, kernel, stride, strict=True)
    ]
    kernel, bias = weights(net, (4, *kernel, 4), 4)
    inputs = [[1, *sizes, 4], kernel, net.input((1, *size, 4)), bias]
    net.op(
        "TRANSPOSE_CONV",
        inputs,
        (1, *sizes, 4),
        "TransposeConv",
        stride_h=stride[0],
        stride_w=stride[1],
        padding=padding,
    )
    return net.file()


def dense(width=8, rows=1, dtype="int8", **more):
    net = Net(dtype)
    net.op(
        "FULLY_CONNECTED", [net.input((rows, width)), *weights(net, (2, width), 2, **more)], (rows, 2), "FullyConnected"
    )
    return net.file()


def matmul(dtype="int8", inner=8, columns=4, constant=False):
    net = Net(dtype)
    right = net.constant((1, inner, columns)) if constant else net.input((1, inner, columns))
    net.op("BATCH_MATMUL", [net.input((1, 2, inner)), right], (1, 2, columns), "BatchMatMul")
    return net.file()


def pointwise(op, dtype="int8", options=None, arity=1, shape=(1, 4, 4, 4), scales=(0.5, 0.5), result=None, **fields):
    net = Net(dtype)
    inputs = [net.input(shape, scale=scales[0]) for _ in range(arity)]
    net.op(op, inputs, shape, options, result, scales[1], **fields)
    return net.file()


def with_sizes(op, shape, sizes, result, options=None, dtype="int8", result_type=None, computed=False, **fields):
    """An operator whose other inputs are sizes or axes."""
    net = Net(dtype)
    inputs = [net.input(shape), *(net.input(np.shape(each), "int32") if computed else each for each in sizes)]
    net.op(op, inputs, result, options, result_type, **fields)
    return net.file()


def reduction(op, shape, axes, **more):
    result = [1 if axis in axes else size for axis, size in enumerate(shape)]
    return with_sizes(op, shape, [list(axes)], result, "Reducer", keep_dims=True, **more)


def arg_max(shape, axis):
    result, int32 = [size for i, size in enumerate(shape) if i != axis % len(shape)], schema.TensorType.INT32
    return with_sizes("ARG_MAX", shape, [np.int32(axis)], result, "ArgMax", result_type="int32", output_type=int32)


def transpose(shape, order, **more):
    return with_sizes("TRANSPOSE", shape, [list(order)], [shape[axis] for axis in order], "Transpose", **more)


def strided(steps, shape=(2, 8, 8, 4)):
    ends = [size if step > 0 else -size - 1 for size, step in zip(shape, steps, strict=True)]
    sizes = [[0 if step > 0 else -1 for step in steps], ends, list(steps)]
    result = [-(-size // abs(step)) for size, step in zip(shape, steps, strict=True)]
    return with_sizes("STRIDED_SLICE", shape, sizes, result, "StridedSlice")


def resize(op, size, wanted, **fields):
    options = "ResizeBilinear" if op == "RESIZE_BILINEAR" else "ResizeNearestNeighbor"
    return with_sizes(op, (1, *size, 4), [list(wanted)], (1, *wanted, 4), options, **fields)


def pad(op, amounts=((0, 0), (1, 1), (1, 1), (0, 0)), options=None, **more):
    result = [4 + sum(pair) for pair in amounts]
    return with_sizes(op, (4,) * len(amounts), [np.int32(amounts)], result, options, **more)


def pad_with_value(computed):
    net = Net()
    value = net.input((1,)) if computed else net.constant((1,))
    net.op("PADV2", [net.input((1, 4, 4, 4)), np.int32([[0, 0], [1, 1], [1, 1], [0, 0]]), value], (1, 6, 6, 4), "PadV2")
    return net.file()


def prelu(dtype, slope_type, zero_point=0):
    net = Net(dtype)
    slope = net.graph.constant("", np.array([1, 20, 40, 90], slope_type), quantization=affine([0.01], [zero_point]))
    net.op("PRELU", [net.input((1, 4, 4, 4)), slope], (1, 4, 4, 4))
    return net.file()


def concat(dtype="int8", **fields):
    net = Net(dtype)
    net.op(
        "CONCATENATION",
        [net.input((1, 4, 4, 4)), net.input((1, 4, 4, 4))],
        (1, 4, 4, 8),
        "Concatenation",
        axis=3,
        **fields,
    )
    return net.file()


def dilated_by_batches(stride=1, is_shared=False):
    net = Net()
    edges, none = np.int32([[2, 2], [2, 2]]), np.int32([[0, 0], [0, 0]])
    x = net.op("SPACE_TO_BATCH_ND", [net.input((1, 8, 8, 4)), [2, 2], edges], (4, 6, 6, 4), "SpaceToBatchND")
    size = slid(6, 3, stride, 1, VALID)
    fields = {"stride_h": stride, "stride_w": stride, "padding": VALID, "depth_multiplier": 1}
    y = net.op(
        "DEPTHWISE_CONV_2D", [x, *weights(net, (1, 3, 3, 4), 4)], (4, size, size, 4), "DepthwiseConv2D", **fields
    )
    z = net.op("BATCH_TO_SPACE_ND", [y, [2, 2], none], (1, 2 * size, 2 * size, 4), "BatchToSpaceND")
    return net.file(z, *([net.op("ABS", [y], (4, size, size, 4))] if is_shared else []))


def sized_by_shape(op, is_also_output=False):
    """As the converter writes a layer whose sizes follow from a free batch."""
    net = Net()
    x, other = net.input((-1, 4, 4, 4)), net.input((1, 64) if op == "RESHAPE" else (8, 8))
    sizes = net.op("SHAPE", [other], (2,), "Shape", "int32", out_type=schema.TensorType.INT32)
    options = {"RESHAPE": None, LINEAR: "ResizeBilinear", NEAREST: "ResizeNearestNeighbor"}[op]
    y = net.op(op, [net.op("ABS", [x], (-1, 4, 4, 4)), sizes], (-1, 64) if op == "RESHAPE" else (-1, 8, 8, 4), options)
    return net.file(y, *[sizes] * is_also_output)


def wired(*layers):
    """Each layer is an operator with the numbers of the values that it reads; 0 is the input."""
    net, shape = Net(), (1, 4, 4, 4)
    values = [net.input(shape)]
    for op, *sources in layers:
        values.append(net.op(op, [values[i] for i in sources], shape, "Add" if op == "ADD" else None))
    read = {source for _, *sources in layers for source in sources}
    return net.file(*(value for number, value in enumerate(values) if number not in read))
