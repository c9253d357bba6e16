"""A Keras MobileNet against its float and int8 TFLite conversions."""

import numpy as np
import pytest

import netloupe
from tests.keras.builders import input_3, layer, sequential, whole_3
from tests.tflite.builders import RELU6, File, affine

pytest.importorskip("ai_edge_litert")

IMAGE, EPSILON = (1, 32, 32, 3), 1e-3
BLOCKS = [(8, 1), (16, 2), (16, 1), (32, 2), (32, 1)]  # the first five of MobileNet's, at an eighth of the width
DATA = np.random.default_rng(0).random(IMAGE, "float32")


def convolutions():
    """Name, stride, kernel, and the batch norm's scale, shift, mean and variance."""
    random, shapes, width = np.random.default_rng(1), [("conv1", 2, (3, 3, 3, 4))], 4
    for number, (filters, stride) in enumerate(BLOCKS, 1):
        shapes += [(f"conv_dw_{number}", stride, (3, 3, width, 1)), (f"conv_pw_{number}", 1, (1, 1, width, filters))]
        width = filters
    made = []
    for name, stride, shape in shapes:
        channels = shape[2 if "dw" in name else 3]
        kernel = random.normal(size=shape) * np.sqrt(channels / np.prod(shape))
        norm = random.uniform(0.5, 1.5, (4, channels)) - [[0], [0], [1], [0]]
        made.append((name, stride, kernel.astype("f"), list(norm.astype("f"))))
    return made


def as_keras(steps):
    layers, groups, counts = [input_3("image", *IMAGE[1:])], {}, {}

    def add(kind, group, name, arrays, **config):
        layers.append(layer(kind, name, **config))
        count = counts[group] = counts.get(group, -1) + 1
        groups[f"{group}_{count}" if count else group] = arrays

    for name, stride, kernel, norm in steps:
        window = {"kernel_size": kernel.shape[:2], "strides": [stride] * 2, "use_bias": False, "padding": "same"}
        if "dw" not in name:
            add("Conv2D", "conv2d", name, [kernel], filters=kernel.shape[3], **window)
        else:
            if stride == 2:
                layers.append(layer("ZeroPadding2D", f"{name}_pad", padding=[[0, 1], [0, 1]]))
                window["padding"] = "valid"
            add("DepthwiseConv2D", "depthwise_conv2d", name, [kernel], **window)
        add("BatchNormalization", "batch_normalization", f"{name}_bn", norm, axis=-1, epsilon=EPSILON)
        layers.append(layer("ReLU", f"{name}_relu", max_value=6.0))
    layers += [layer("GlobalAveragePooling2D", "pool"), layer("Dropout", "dropout", rate=0.001)]
    return netloupe.load(whole_3(sequential(*layers), groups))


def as_tflite(steps, is_int8):
    """Batch norms are folded and pads taken in. Each int8 activation has ReLU6's range."""
    net, scale = File().main, 1 / 255
    stored = {"dtype": "int8", "quantization": affine([6 / 255], [-128])} if is_int8 else {}
    x = net.input("image", IMAGE)
    if is_int8:
        x = net.op("QUANTIZE", [x], net.tensor("codes", dtype="int8", quantization=affine([scale], [-128])))
    for name, stride, kernel, (gamma, beta, mean, variance) in steps:
        factor = gamma / np.sqrt(variance + np.float32(EPSILON))
        axis = 3 if "dw" in name else 0
        kernel = (kernel * (factor[:, None] if axis else factor)).transpose(3, 0, 1, 2)
        weights = [kernel.copy(), beta - mean * factor]
        if is_int8:
            peaks = np.abs(kernel).max(tuple(a for a in range(4) if a != axis), keepdims=True) / 127
            weights = [
                net.constant(
                    "", np.round(values / step).astype(dtype), quantization=affine(step.ravel().tolist(), axis=a)
                )
                for values, step, dtype, a in [
                    (weights[0], peaks, "int8", axis),
                    (weights[1], peaks.ravel() * scale, "int32", 0),
                ]
            ]
        op, options = ("DEPTHWISE_CONV_2D", "DepthwiseConv2D") if axis else ("CONV_2D", "Conv2D")
        settings = {"stride_h": stride, "stride_w": stride, "fused_activation_function": RELU6}
        x, scale = net.op(op, [x, *weights], net.tensor(name, **stored), options, **settings), 6 / 255
    x = net.op("MEAN", [x, [1, 2]], net.tensor("mean", **stored), "Reducer")
    return netloupe.load(bytes(net.returns(net.op("DEQUANTIZE", [x]) if is_int8 else x)))


def assert_same(source, float_model, int8_model, kernels, data):
    result = netloupe.diff(source, float_model)
    assert result.verdict == "same"
    assert sum(each.name == "weight" for match in result.matches for each in match.weights) == kernels
    result = netloupe.diff(source, int8_model)
    assert result.verdict == "unchecked"
    assert {match.uncompared_part for match in result.unchecked} == {"ranges"}
    assert netloupe.diff(source, int8_model, run=True, data=data).verdict == "same"


def test_both_conversions_are_the_same():
    steps = convolutions()
    assert_same(as_keras(steps), as_tflite(steps, False), as_tflite(steps, True), len(steps), DATA)


@pytest.mark.parametrize("is_int8", [False, True])
def test_a_stale_running_mean_is_found_at_its_convolution(is_int8):
    steps = convolutions()
    source = as_keras(steps)
    steps[3][3][2][1] += 0.1
    (match,) = netloupe.diff(source, as_tflite(steps, is_int8)).changed
    assert "conv_dw_2_bn" in [node.name for node in match.left]
    assert [change.name for change in match.changes] == ["bias"]


@pytest.mark.filterwarnings("ignore")
def test_with_keras_and_its_own_converter(tmp_path):
    tf, keras = pytest.importorskip("tensorflow"), pytest.importorskip("keras")
    keras.utils.set_random_seed(0)
    mobilenet = keras.applications.MobileNet((64, 64, 3), alpha=0.25, weights=None, classes=10)
    images = np.random.default_rng(0).random((16, 64, 64, 3), "float32")
    for each in mobilenet.layers:
        if isinstance(each, keras.layers.BatchNormalization):
            each.momentum = 0.0
            each.beta.assign(np.full(each.beta.shape, 1.5))
    mobilenet(images, training=True)
    mobilenet.save(tmp_path / "net.keras")
    mobilenet.export(tmp_path / "saved")
    converter = tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / "saved"))
    float_model = netloupe.load(converter.convert())
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([image[None]] for image in images)
    int8_model = netloupe.load(converter.convert())
    for source in ("net.keras", "saved"):
        assert_same(netloupe.load(tmp_path / source), float_model, int8_model, 28, images[:1])
