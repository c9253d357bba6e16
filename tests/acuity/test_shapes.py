import numpy as np
import pytest

import netloupe
from tests.acuity.builders import graph_file, layer


def build(op, shapes, platform="tensorflow", **parameters):
    inputs = {f"x{i}": layer("input", shape=list(shape)) for i, shape in enumerate(shapes)}
    model = netloupe.load(graph_file(inputs | {"y": layer(op, *inputs, **parameters)}, platform))
    return model, model.graph.nodes[-1]


IMAGE = (1, 10, 12, 4)
KERNEL = {"ksize_h": 3, "ksize_w": 3}
HALVING = {**KERNEL, "stride_h": 2, "stride_w": 2}
X = np.zeros(IMAGE)


@pytest.mark.parametrize(
    ("op", "shapes", "parameters", "expected"),
    [
        ("convolution", [IMAGE], {**KERNEL, "pad_h": 1}, (1, 8, 10, 1)),
        ("convolution", [(1, 4, 10, 12)], {**KERNEL, "pad_h": 1, "platform": "caffe"}, (1, 1, 10, 10)),
        ("convolution", [IMAGE], {**HALVING, "padding": "SAME", "pad_h": 5}, (1, 5, 6, 1)),
        ("convolution", [IMAGE], {"padding": "SAME", "pad_method": "padding_const", "pad": "1 2 0 0"}, (1, 13, 12, 1)),
        ("convolution", [IMAGE], {**KERNEL, "dilation": 2}, (1, 6, 8, 1)),
        ("convolution", [(1, -1, 12, 4)], {**KERNEL, "weights": "7"}, (1, None, 10, 7)),
        ("conv2d_op", [IMAGE, (3, 3, 4, 6)], KERNEL, (1, 8, 10, 6)),
        ("conv3d", [(1, 5, 10, 12, 4)], {**KERNEL, "ksize_d": 2}, (1, 4, 8, 10, 1)),
        ("depthwise_convolution", [IMAGE], {**KERNEL, "multiplier": 2}, (1, 8, 10, 8)),
        ("deconvolution", [IMAGE], HALVING, (1, 21, 25, 1)),
        ("deconvolution", [IMAGE], {**HALVING, "padding": "SAME"}, (1, 20, 24, 1)),
        ("pooling", [IMAGE], HALVING, (1, 5, 6, 4)),
        ("pooling", [IMAGE], {**HALVING, "round_type": "floor"}, (1, 4, 5, 4)),
        ("multiply", [(1, 4, 5, 6), (1, 4)], {"axis": 0, "platform": "caffe"}, (1, 4, 5, 6)),
        ("reshape", [IMAGE], {"shape": "0 -1 2"}, X.reshape(1, -1, 2).shape),
        ("slice", [IMAGE], {"begin": [0, 2, 3, 0], "size": [1, -1, 4, 4]}, X[:, 2:, 3:7].shape),
        ("split", [IMAGE], {"dim": 1, "slices": [3], "outputs": 2}, np.split(X, [3], 1)[0].shape),
        ("unstack", [IMAGE], {"axis": 3, "outputs": 4}, X[..., 0].shape),
        ("stack", [IMAGE, IMAGE], {"axis": 2}, np.stack([X, X], 2).shape),
        ("expanddims", [IMAGE], {"dim": -1}, X[..., None].shape),
        ("flatten", [IMAGE], {}, (1, 480)),
        ("tile", [IMAGE], {"multiples": [2, 1, 3, 1]}, np.tile(X, [2, 1, 3, 1]).shape),
        ("expand_broadcast", [(3, 1)], {"shape": [2, 3, 5]}, (2, 3, 5)),
        ("reducesum", [IMAGE], {}, ()),
        ("argmin", [IMAGE], {"axis": 1}, X.argmin(1).shape),
        ("topk", [IMAGE], {"k": 2}, (1, 10, 12, 2)),
        ("gathernd", [IMAGE, (7, 2)], {}, (7, 12, 4)),
        ("signalframe", [(2, 100)], {"frame_length": 20, "frame_step": 30}, (2, 3, 20)),
        ("einsum", [(2, 3), (3, 5)], {"equation": "ij,jk->ki"}, (5, 2)),
        ("space2batch", [IMAGE], {"block_paddings": [[1, 1], [0, 0]]}, (4, 6, 6, 4)),
        ("batch2space", [(4, 6, 6, 4)], {"block_crops": [[1, 1], [0, 0]]}, IMAGE),
        ("reorg", [IMAGE], {}, (1, 5, 6, 16)),
        ("upsample", [IMAGE, IMAGE], {"pad_h": True}, (1, 19, 24, 4)),
        ("lstm", [(2, 7, 5)], {"weights": 3, "return_sequences": False}, (2, 3)),
        ("reshape", [IMAGE, (2,)], {}, None),
        ("fullconnect", [IMAGE], {"weights": None}, None),
    ],
)
def test_shapes(op, shapes, parameters, expected):
    model, node = build(op, shapes, **parameters)
    assert node.outputs[0].shape == expected
    assert not model.graph.findings


@pytest.mark.parametrize(
    ("op", "shapes", "parameters", "weights", "macs"),
    [
        ("convolution", [IMAGE], {**KERNEL, "weights": 6, "group_number": 2}, 9 * 2 * 6 + 6, 9 * 2 * 6 * 8 * 10),
        ("deconvolution", [IMAGE], {**HALVING, "weights": 2, "bias": False}, 9 * 2 * 4, 9 * 2 * 4 * 10 * 12),
        ("fullconnect", [IMAGE], {"weights": 3, "axis": 2}, 48 * 3 + 3, 10 * 48 * 3),
        ("lstm", [(2, 7, 5)], {"weights": 3}, 4 * 3 * (5 + 3 + 1), 14 * 4 * 3 * (5 + 3)),
        ("lstmunit", [(2, 5)], {"weights": 4, "num_proj": 2, "use_cifg": True}, 3 * 4 * 8 + 10, 2 * (3 * 4 * 7 + 8)),
        ("gru", [(7, 2, 5)], {"num_units": 3}, 3 * 3 * (5 + 3 + 2), 14 * 3 * 3 * (5 + 3)),
        ("batchnormalize", [IMAGE], {}, 16, 0),
        ("rmsnormalize", [(1, 6, 2)], {"axis": 1}, 6, 0),
        ("l1_layernormalize", [IMAGE], {}, None, 0),
        ("svdf", [(1, 4)], {}, None, None),
    ],
)
def test_costs(op, shapes, parameters, weights, macs):
    node = build(op, shapes, **parameters)[1]
    assert (node.parameters, node.macs) == (weights, macs)


@pytest.mark.parametrize(
    ("op", "shapes", "parameters", "code"),
    [
        ("convolution", [IMAGE], {"group_number": 3}, "group-mismatch"),
        ("convolution", [IMAGE], {"ksize_h": 11}, "window-too-large"),
        ("convolution", [IMAGE], {"weights": "many"}, "invalid-attribute"),
        ("add", [IMAGE, (5,)], {}, "shape-mismatch"),
        ("slice", [(4,)], {"begin": [2], "size": [3]}, "shape-mismatch"),
        ("depth2space", [IMAGE], {"block_size": 3}, "shape-mismatch"),
    ],
)
def test_what_can_not_work(op, shapes, parameters, code):
    model, node = build(op, shapes, **parameters)
    assert node.outputs[0].shape is None
    assert [finding.code for finding in model.graph.findings] == [code]


@pytest.mark.parametrize(("axis", "expected", "axes"), [(1, (1, 6, 10, 20), "nchw"), (3, (1, 10, 20, 6), "nhwc")])
def test_both_dialects_of_the_caffe_platform(axis, expected, axes):
    layers = {"x": layer("input", size="20 10", channels=3), "y": layer("concat", "x", "x", dim=axis)}
    model = netloupe.load(graph_file(layers, "caffe"))
    assert (model.graph.outputs[0].shape, model.graph.outputs[0].axes) == (expected, axes)
