"""Expected sizes follow from the formulas in each layer's definition."""

import pytest

import netloupe
from tests.caffe.builders import NET, layer, source

IMAGE = (2, 4, 11, 11)


def apply(op, body, *shapes, tops=1):
    """`body` is "block: fields"."""
    block, _, fields = body.partition(": ")
    text = "".join(source(f"in{index}", *shape) for index, shape in enumerate(shapes))
    bottoms, names = (" ".join(f"{side}{i}" for i in range(n)) for side, n in (("in", len(shapes)), ("out", tops)))
    model = netloupe.load((text + layer("it", op, bottoms, names, body and f"{block}_param {{ {fields} }}")).encode())
    return model.graph.nodes[-1], [f for f in netloupe.check(model) if f.code not in ("needs-fork", "weights-missing")]


@pytest.mark.parametrize(
    ("op", "body", "inputs", "outputs"),
    [
        ("Convolution", "convolution: num_output: 1 kernel_size: 3 stride: 2", [(1, 1, 2, 2)], [(1, 1, 1, 1)]),
        ("Convolution", "convolution: num_output: 1 kernel_size: 3 pad_h: 1", [IMAGE], [(2, 1, 11, 9)]),
        ("Convolution", "convolution: num_output: 1 kernel_size: 3 dilation: [2, 3]", [IMAGE], [(2, 1, 7, 5)]),
        ("Convolution", "convolution: num_output: 5 kernel_size: 2 axis: 2", [IMAGE], [(2, 4, 5, 10)]),
        ("Pooling", "pooling: kernel_size: 1 stride: 4", [IMAGE], [(2, 4, 4, 4)]),
        ("Pooling", "pooling: kernel_size: 12 stride: 2", [IMAGE], [(2, 4, 1, 1)]),
        ("Pooling", "pooling: kernel_size: 2 stride: 2 pad: 1", [IMAGE], [(2, 4, 6, 6)] * 2),
        ("Pooling", "pooling: kernel_size: 2 stride: 2 round_mode: FLOOR", [IMAGE], [(2, 4, 5, 5)]),
        ("SPP", "spp: pyramid_height: 3", [IMAGE], [(2, 84)]),
        ("Reshape", "reshape: axis: 2 shape { dim: [0, -1, 1] }", [IMAGE], [(2, 4, 11, 11, 1)]),
        ("Reshape", "reshape: axis: -1 num_axes: 0 shape { dim: 1 }", [(2, 3)], [(2, 3, 1)]),
        ("Slice", "slice: axis: -1 slice_point: [2, 7]", [(1, 9)], [(1, 2), (1, 5), (1, 2)]),
        ("ArgMax", "argmax: top_k: 3 out_max_val: true", [IMAGE], [(2, 2, 3, 1)]),
        ("Accuracy", "", [(2, 5), (2,)], [(), (5,)]),
        ("LSTMUnit", "", [(1, 2, 3), (1, 2, 12), (1, 2)], [(1, 2, 3)] * 2),
        ("Permute", "permute: order: [0, 2]", [(1, 2, 3, 4)], [(1, 3, 2, 4)]),
        ("PriorBox", "prior_box: min_size: 3 max_size: 6 aspect_ratio: [2, 0.5, 1]", [IMAGE], [(1, 2, 121 * 16)]),
        ("PSROIPooling", "psroi_pooling: output_dim: 1 group_size: 2", [IMAGE, (7, 5)], [(7, 1, 2, 2)]),
        ("DetectionOutput", "", [(1, 8), (1, 4), (1, 2, 8)], [(1, 1, None, 7)]),
        ("Interp", "interp: zoom_factor: 2", [IMAGE], [(2, 4, 21, 21)]),
        ("Interp", "interp: shrink_factor: 2 pad_end: -1", [IMAGE], [(2, 4, 5, 5)]),
        ("Upsample", "upsample: pad_out_h: true", [IMAGE, IMAGE], [(2, 4, 21, 22)]),
        ("Upsample", "upsample: scale: 3", [IMAGE], [(2, 4, 33, 33)]),
        ("Unpooling", "unpooling: kernel_size: 2 stride: 2 unpool_size: 22", [IMAGE], [(2, 4, 22, 22)]),
        ("Resample", "", [IMAGE, (2, 1, 5, 6)], [(2, 4, 5, 6)]),
        ("Reorg", "reorg: stride: 2", [(1, 3, 4, 6)], [(1, 12, 2, 3)]),
        ("Reorg", "reorg: stride: 2 reverse: true", [IMAGE], [(2, 1, 22, 22)]),
        ("ColorConv", "color_conv: output: Gray", [(1, 3, 2, 2)], [(1, 1, 2, 2)]),
    ],
)
def test_shapes(op, body, inputs, outputs):
    node, findings = apply(op, body, *inputs, tops=len(outputs))
    assert ([value.shape for value in node.outputs], findings) == (outputs, [])


@pytest.mark.parametrize(
    ("op", "body", "inputs", "weights", "macs"),
    [
        (
            "Deconvolution",
            "convolution: num_output: 6 group: 2 kernel_size: 2 stride: 2",
            [IMAGE],
            [((4, 3, 2, 2), "iohw"), ((6,), "o")],
            48 * 242,
        ),
        (
            "Deconvolution",
            "convolution: num_output: 4 group: 4 kernel_size: 2 bias_term: false",
            [IMAGE],
            [((4, 1, 2, 2), "oihw")],
            16 * 242,
        ),
        (
            "ConvolutionDepthwise",
            "convolution: kernel_size: 11 bias_term: false",
            [IMAGE],
            [((4, 1, 11, 11), "oihw")],
            968,
        ),
        (
            "InnerProduct",
            "inner_product: num_output: 3 axis: 2 transpose: true",
            [IMAGE],
            [((121, 3), "io"), ((3,), "o")],
            8 * 363,
        ),
        ("Scale", "scale: axis: 0 bias_term: true", [IMAGE, (2, 4)], [((2, 4), "")], 0),
        (
            "LSTM",
            "recurrent: num_output: 2",
            [(5, 3, 7), (5, 3), (3, 6)],
            [((8, 7), "oi"), ((8,), "o"), ((8, 6), "oi"), ((8, 2), "oi")],
            15 * 72 + 3 * 48,
        ),
    ],
)
def test_implied_weights_and_macs(op, body, inputs, weights, macs):
    node, findings = apply(op, body, *inputs)
    assert ([(tensor.shape, tensor.axes) for tensor in node.weights], node.macs, findings) == (weights, macs, [])


@pytest.mark.parametrize(
    ("op", "body", "inputs", "code"),
    [
        ("Convolution", "convolution: num_output: 3 group: 3 kernel_size: 1", [IMAGE], "group-mismatch"),
        ("Convolution", "convolution: num_output: 3 kernel_size: 13", [IMAGE], "window-too-large"),
        ("Convolution", "convolution: num_output: 3", [IMAGE], "invalid-attribute"),
        ("Pooling", "pooling: kernel_size: 2 pad: 2", [IMAGE], "invalid-attribute"),
        ("LRN", "lrn: local_size: 4", [IMAGE], "invalid-attribute"),
        ("Eltwise", "", [IMAGE, (2, 4, 1, 1)], "shape-mismatch"),
        ("Scale", "", [IMAGE, (5,)], "shape-mismatch"),
        ("Crop", "crop: offset: 3", [IMAGE, (2, 4, 9, 9)], "shape-mismatch"),
        ("Reshape", "reshape: shape { dim: [5, -1] }", [IMAGE], "shape-mismatch"),
        ("SoftmaxWithLoss", "", [(2, 5), (3,)], "shape-mismatch"),
        ("EuclideanLoss", "", [(2, 5)], "port-count"),
    ],
)
def test_what_caffe_refuses(op, body, inputs, code):
    assert [(f.severity, f.code) for f in apply(op, body, *inputs)[1]] == [("error", code)]


def test_channels_flow_on_where_sizes_are_not_known():
    data = layer("data", "Data", body="data_param { batch_size: 8 } transform_param { mean_value: [1, 2, 3] }")
    model = netloupe.load((data + NET[NET.index('layer {\n  name: "conv"') :]).encode())
    assert [node.outputs[0].shape for node in model.graph.nodes[3:]] == [(8, 4, None, None), (8, 2), (8, 2)]
    assert (model.parameters, model.graph.inputs[0].suggested_shape) == (None, (8, 3, None, None))


@pytest.mark.parametrize(("body", "blobs"), [("bn: frozen: true", 4), ("bn: bn_mode: INFERENCE", 2)])
def test_only_segnets_bn_has_no_statistics(body, blobs):
    assert len(apply("BN", body, IMAGE)[0].weights) == blobs


def test_a_placeholder_that_no_size_depends_on_leaves_the_size_known():
    assert apply("BatchNorm", "batch_norm: eps: EPSILON", IMAGE)[0].outputs[0].shape == IMAGE
