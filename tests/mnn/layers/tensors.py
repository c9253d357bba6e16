"""Moving and picking elements, attention, and quantised filters."""

import numpy as np

from tests.mnn.builders import codes
from tests.mnn.sweeping import enum_names, image, sweep, whole
from tests.mnn.writing import coding, noise, packed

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


@sweep(mode=enum_names("Padding", "mode"), value=[[], [np.float32(1.5)]])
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
