"""Nets are converted and run. The expected values follow from each layer's definition."""

import math

import numpy as np
import pytest

import netloupe
from tests import caffe_text as text
from tests.caffe import definitions
from tests.caffe.builders import V0_BINARY, V1_BINARY, blob, stored_layer
from tests.caffe.definitions import sigmoid, softmax
from tests.convert.running import convert, op_types, run
from tests.wire.encoding import field, packed


def numbers(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype("float32")


X, Y = numbers(2, 4, 5, 6), numbers(2, 4, 5, 6, seed=1)
POSITIVE, TIED = abs(X) + 0.1, X.round()
A, B = numbers(4), abs(numbers(4, seed=1))
SCORES, LABELS = numbers(5, 4), np.array([0, 3, 1, 1, 2], "float32")
SURPRISES = -np.log(softmax(SCORES, 1)[range(5), LABELS.astype(int)])


def each(vector):
    return np.reshape(vector, (-1, 1, 1))


def net(op, body, shapes, blobs=(), tops=1):
    """One layer. `body` is "block: fields"."""
    block, _, fields = body.partition(": ")
    settings = " ".join([body and f"{block}_param {{ {fields} }}", *(f'top: "top{i}"' for i in range(1, tops))])
    names = [f"in{index}" for index in range(len(shapes))]
    sources = [text.data(*shape, name=name) for name, shape in zip(names, shapes, strict=True)]
    return text.load(*sources, text.layer("it", op, " ".join(names), settings, blobs=blobs))


def check(op, body, inputs, blobs, *expected):
    model = net(op, body, [x.shape for x in inputs], blobs, len(expected))
    assert [value.shape for value in model.graph.nodes[-1].outputs] == list(map(np.shape, expected))
    converted = convert(model)
    for got, wanted in zip(run(converted, *inputs), expected, strict=False):
        assert got.shape == np.shape(wanted)
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5)
    return converted


def standardized(x, axes, inside=0.0, outside=0.0):
    return (x - x.mean(axes, keepdims=True)) / (np.sqrt(x.var(axes, keepdims=True) + inside) + outside)


def by_statistics(mean, variance):
    return (X - each(mean)) / np.sqrt(each(variance) + 1e-5)


def best(x, count):
    """Of equal values, the last comes first."""
    return np.argsort(x, 1, kind="stable")[:, ::-1][:, :count]


ACROSS = sum(np.pad(X**2, [(0, 0), (1, 1), (0, 0), (0, 0)])[:, i : i + 4] for i in range(3)) / 3
WITHIN = definitions.columns(X**2, 3, 1, 1).mean(2)
ROWS, MATRIX, TABLE = TIED.reshape(2, -1), numbers(30, 3), numbers(4, 3)
FORK_BLOBS = [vector.reshape(1, 4, 1, 1) for vector in (A, B, -A, B)]
DISTANCES = np.linalg.norm(SCORES - SCORES[::-1], axis=1)
SIMILAR = np.array([0, 1, 0, 0, 1], "float32")

# fmt: off
CASES = [
    ("ReLU", "relu: negative_slope: 0.1", [X], [], np.maximum(X, 0.1 * X)),
    ("ReLU6", "", [X * 9], [], np.clip(X * 9, 0, 6)),
    ("ELU", "elu: alpha: 2", [X], [], np.where(X > 0, X, 2 * np.expm1(X))),
    ("Swish", "swish: beta: 2", [X], [], X * sigmoid(2 * X)),
    ("BNLL", "", [X], [], np.log1p(np.exp(X))),
    ("Clip", "clip: min: -1 max: 0.5", [X], [], np.clip(X, -1, 0.5)),
    ("Threshold", "threshold: threshold: 1", [TIED], [], TIED > 1),
    ("Power", "power: power: 2 scale: 3 shift: 1", [X], [], (1 + 3 * X) ** 2),
    ("Exp", "exp: base: 2 scale: 3 shift: 1", [X], [], 2 ** (1 + 3 * X)),
    ("Log", "log: base: 10 scale: 3 shift: 1", [POSITIVE], [], np.log10(1 + 3 * POSITIVE)),
    ("Dropout", "dropout: dropout_ratio: 0.25", [X], [], X),
    ("Dropout", "dropout: dropout_ratio: 0.25 scale_train: false", [X], [], 0.75 * X),
    ("Eltwise", "eltwise: coeff: [1, -1]", [X, Y], [], X - Y),
    ("Eltwise", "eltwise: coeff: [2, 1, -3]", [X, Y, TIED], [], 2 * X + Y - 3 * TIED),
    ("Eltwise", "eltwise: operation: MAX", [X, Y], [], np.maximum(X, Y)),
    ("Axpy", "", [Y[..., :1, :1], X, Y], [], Y[..., :1, :1] * X + Y),
    ("PReLU", "", [X], [A], np.where(X > 0, X, each(A) * X)),
    ("Scale", "scale: bias_term: true", [X], [A, B], X * each(A) + each(B)),
    ("Scale", "scale: axis: -2 num_axes: -1", [X], [Y[0, 0]], X * Y[0, 0]),
    ("Scale", "scale: axis: 0", [X, Y[..., 0, 0]], [], X * Y[..., :1, :1]),
    ("Bias", "", [X, A], [], X + each(A)),
    ("BatchNorm", "", [X], [A, B, [4]], by_statistics(A / 4, B / 4)),
    ("BatchNorm", "", [X], [A, B, [0]], by_statistics(0, 0)),
    ("BatchNorm", "batch_norm: use_global_stats: false", [X], [A, B, [4]], standardized(X, (0, 2, 3), 1e-5)),
    ("BatchNorm", "batch_norm: scale_bias: true", [X], [A, B, [1], B, A], by_statistics(A, B) * each(B) + each(A)),
    ("BN", "", [X], FORK_BLOBS, by_statistics(-A, B) * each(A) + each(B)),
    ("BN", "bn: bn_mode: INFERENCE", [X], FORK_BLOBS[:2], X * each(A) + each(B)),
    ("BN", "bn: bn_mode: LEARN", [X], FORK_BLOBS[:2], standardized(X, (0, 2, 3)) * each(A) + each(B)),
    ("MVN", "mvn: eps: 0.5 across_channels: true", [X], [], standardized(X, (1, 2, 3), outside=0.5)),
    ("LRN", "lrn: local_size: 3 k: 2", [X], [], X / (2 + ACROSS) ** 0.75),
    ("LRN", "lrn: local_size: 3 k: 2 norm_region: WITHIN_CHANNEL", [X], [], X / (1 + WITHIN) ** 0.75),
    ("Normalize", "norm: across_spatial: false channel_shared: false eps: 1", [X], [A],
     each(A) * X / np.sqrt(1 + (X**2).sum(1, keepdims=True))),
    ("Softmax", "softmax: axis: 2", [X], [], softmax(X, 2)),
    ("InnerProduct", "inner_product: num_output: 3 axis: 2 transpose: true", [X], [MATRIX, A[:3]],
     X.reshape(2, 4, 30) @ MATRIX + A[:3]),
    ("Embed", "embed: num_output: 3 input_dim: 4", [LABELS], [TABLE, A[:3]], TABLE[LABELS.astype(int)] + A[:3]),
    ("Im2col", "convolution: kernel_size: 2 pad: 1", [X], [], definitions.columns(X, 2, 1, 1).reshape(2, 16, 6, 7)),
    ("Pooling", "pooling: pool: AVE global_pooling: true", [X], [], X.mean((2, 3), keepdims=True)),
    ("SPP", "spp: pyramid_height: 2", [X], [],
     np.hstack([X.max((2, 3)), definitions.pooling(X, "MAX", (3, 3), (3, 3), (1, 0))[0].reshape(2, -1)])),
    ("Reduction", "reduction: operation: ASUM axis: 2 coeff: 3", [X], [], 3 * abs(X).sum((2, 3))),
    ("ArgMax", "argmax: axis: 1", [TIED], [], best(TIED, 1)),
    ("ArgMax", "argmax: axis: 1 top_k: 2 out_max_val: true", [X], [], -np.sort(-X, 1)[:, :2]),
    ("ArgMax", "argmax: top_k: 5 out_max_val: true", [TIED], [],
     np.stack([best(ROWS, 5), -np.sort(-ROWS)[:, :5]], 1)[..., None]),
    ("Crop", "crop: axis: 1 offset: [1, 0, 2]", [X, Y[:1, :2, :3, :4]], [], X[:, 1:3, :3, 2:]),
    ("Reshape", "reshape: axis: 1 num_axes: 2 shape { dim: [-1, 0, 2] }", [X], [], X.reshape(2, 2, 5, 2, 6)),
    ("Permute", "permute: order: [0, 3]", [X], [], X.transpose(0, 3, 1, 2)),
    ("Tile", "tile: tiles: 2", [X], [], np.hstack([X, X])),
    ("BatchReindex", "", [SCORES, LABELS], [], SCORES[LABELS.astype(int)]),
    ("ShuffleChannel", "shuffle_channel: group: 2", [X], [], X[:, [0, 2, 1, 3]]),
    ("Upsample", "upsample: scale: 3", [X], [], X.repeat(3, 2).repeat(3, 3)),
    ("Interp", "interp: zoom_factor: 2 pad_beg: -1", [X], [], definitions.bilinear(X[..., 1:, 1:], 7, 9)),
    ("Interp", "", [X, numbers(2, 1, 10, 4)], [], definitions.bilinear(X, 10, 4)),
    ("Reorg", "reorg: stride: 2", [X[:, :, :4]], [], definitions.reorg(X[:, :, :4], 2)),
    ("ROIPooling", "roi_pooling: pooled_h: 1 pooled_w: 2 spatial_scale: 0.5", [X, np.float32([[1, 2, 0, 8, 4]])], [],
     X[1:, :, :3, 1:5].reshape(1, 4, 1, 3, 2, 2).max((3, 5))),
    ("PriorBox", "prior_box: min_size: 4.5 max_size: 9 aspect_ratio: 4 variance: [1, 2, 3, 4]",
     [X, numbers(1, 1, 20, 18)], [],
     definitions.prior_boxes((5, 6), (20, 18), (4, 3), [(4, 4), (6, 6), (8, 2), (2, 8)], [1, 2, 3, 4])),
    ("PriorBox", "prior_box: min_size: 4 img_size: 9 step: 2 clip: true", [X], [],
     definitions.prior_boxes((5, 6), (9, 9), (2, 2), [(4, 4)], [0.1]).clip(0, 1)),
    ("SoftmaxWithLoss", "loss: ignore_label: 1", [SCORES, LABELS], [], SURPRISES[LABELS != 1].mean()),
    ("SoftmaxWithLoss", "loss: ignore_label: 1 normalize: false", [SCORES, LABELS], [],
     SURPRISES[LABELS != 1].sum() / 5),
    ("MultinomialLogisticLoss", "", [softmax(SCORES, 1), LABELS], [], SURPRISES.mean()),
    ("Accuracy", "accuracy: top_k: 2", [SCORES, LABELS], [], (best(SCORES, 2) == LABELS[:, None]).any(1).mean()),
    ("EuclideanLoss", "", [X, Y], [], ((X - Y) ** 2).sum() / 4),
    ("SigmoidCrossEntropyLoss", "", [X, (Y > 0).astype("float32")], [], -np.log(sigmoid(X * np.sign(Y))).sum() / 2),
    ("HingeLoss", "hinge_loss: norm: L2", [SCORES, LABELS], [],
     (np.maximum(0, 1 + SCORES * (1 - 2 * np.eye(4)[LABELS.astype(int)])) ** 2).sum() / 5),
    ("ContrastiveLoss", "contrastive_loss: margin: 3", [SCORES, SCORES[::-1].copy(), SIMILAR], [],
     (np.where(SIMILAR, DISTANCES, np.maximum(0, 3 - DISTANCES)) ** 2).mean() / 2),
]
# fmt: on


@pytest.mark.parametrize(("op", "body", "inputs", "blobs", "expected"), CASES, ids=[f"{c[0]} {c[1]}" for c in CASES])
def test_a_layer(op, body, inputs, blobs, expected):
    check(op, body, inputs, blobs, expected)


@pytest.mark.parametrize("seed", range(8))
def test_a_convolution_is_one_conv(seed):
    kernel, stride, dilation, groups, pad = np.random.default_rng(seed).integers([1, 1, 1, 1, 0], [4, 4, 3, 3, 3])
    weight = numbers(4, 4 // groups, kernel, kernel)
    body = f"convolution: num_output: 4 kernel_size: {kernel} stride: {stride} pad: {pad} dilation: {dilation}"
    expected = definitions.convolution(X, weight, stride, pad, dilation, groups) + each(A)
    assert op_types(check("Convolution", f"{body} group: {groups}", [X], [weight, A], expected)) == ["Conv"]


def test_the_other_convolutions():
    weight, body = numbers(4, 1, 3, 3), "convolution: kernel_size: 3 stride: 2 pad: 1 bias_term: false"
    check("ConvolutionDepthwise", body, [X], [weight], definitions.convolution(X, weight, 2, 1, 1, 4))
    check("Deconvolution", f"{body} num_output: 1", [X], [weight], definitions.deconvolution(X, weight, 2, 1))
    expected = definitions.convolution(X.reshape(8, 1, 5, 6), weight, 2, 1, 1, 1).reshape(2, 4, 4, 3, 3).clip(0)
    check("Convolution", f"{body} num_output: 4 axis: 2 relu: true", [X[:, :, None]], [weight], expected)


@pytest.mark.parametrize("method", ["MAX", "AVE"])
@pytest.mark.parametrize("seed", range(12))
def test_pooling(method, seed):
    random = np.random.default_rng(seed)
    kernels = random.integers(1, 5, 2)
    strides, pads = random.integers(1, kernels + 1), random.integers(0, kernels)
    named = {"kernel": kernels, "stride": strides, "pad": pads}
    body = " ".join(f"{name}_h: {h} {name}_w: {w}" for name, (h, w) in named.items())
    mode, rounding = ("FLOOR", math.floor) if seed % 4 == 0 else ("CEIL", math.ceil)
    expected = definitions.pooling(TIED, method, kernels, strides, pads, rounding)
    expected = expected[:1] if method == "AVE" else expected
    check("Pooling", f"pooling: pool: {method} round_mode: {mode} {body}", [TIED], [], *expected)


def test_segnet_puts_each_maximum_back():
    pool = text.layer("pool", "Pooling", "data", 'top: "mask" pooling_param { kernel_size: 2 stride: 2 }')
    up = text.layer("up", "Upsample", "pool mask", "upsample_param { pad_out_h: true }")
    maxima = definitions.pooling(X, "MAX", (2, 2), (2, 2), (0, 0))[0].repeat(2, 2).repeat(2, 3)[:, :, :5]
    (got,) = run(convert(text.load(text.data(*X.shape), pool, up)), X)
    np.testing.assert_array_equal(got, np.where(maxima == X, X, 0))


def test_filter_keeps_as_many_items_as_pass():
    (got,) = run(convert(net("Filter", "", [SCORES.shape, LABELS.shape])), SCORES, LABELS)
    np.testing.assert_array_equal(got, SCORES[1:])


STEPS, CONT = numbers(4, 2, 5), np.float32([[1, 0], [1, 1], [0, 1], [1, 1]])


def test_an_lstm_with_a_static_input_and_its_states_exposed():
    static, states = numbers(2, 6), [numbers(1, 2, 3, seed=seed) for seed in (0, 1)]
    blobs = weight, bias, static_weight, hidden_weight = numbers(12, 5), numbers(12), numbers(12, 6), numbers(12, 3)
    expected = definitions.recurrent(STEPS, CONT, weight, bias + static @ static_weight.T, hidden_weight, states)
    check("LSTM", "recurrent: num_output: 3 expose_hidden: true", [STEPS, CONT, static, *states], blobs, *expected)


def test_an_rnn_hands_its_state_to_the_next_inference():
    blobs = numbers(3, 5), numbers(3), numbers(3, 3), numbers(3, 3, seed=1), numbers(3, seed=1)
    hidden, last = definitions.recurrent(STEPS, CONT, *blobs[:3], [np.zeros((1, 2, 3))])
    converted = check("RNN", "recurrent: num_output: 3", [STEPS, CONT], blobs, np.tanh(hidden @ blobs[3].T + blobs[4]))
    np.testing.assert_allclose(run(converted, STEPS, CONT)[1], last, atol=1e-5)


def test_free_sizes_stay_free():
    model = text.load(
        text.data(1, 4, -1, -1),
        text.pool("pool", "data", "pool: AVE kernel_size: 3 stride: 2"),
        text.layer("boxes", "PriorBox", "pool data", "prior_box_param { min_size: 2 }"),
    )
    pooled, boxes = run(convert(model, end=["pool", "boxes"]), X[:1])
    np.testing.assert_allclose(pooled, definitions.pooling(X[:1], "AVE", (3, 3), (2, 2), (0, 0))[0], atol=1e-6)
    np.testing.assert_allclose(boxes, definitions.prior_boxes((2, 3), (5, 6), (2.5, 2), [(2, 2)], [0.1]), atol=1e-6)


@pytest.mark.parametrize("file", [V0_BINARY, V1_BINARY], ids=["V0", "V1"])
def test_the_old_generations(file):
    x = numbers(1, 1, 4, 4)
    expected = definitions.convolution(x, np.arange(18).reshape(2, 1, 3, 3), 1, 0, 1, 1) + each([0, 1])
    np.testing.assert_allclose(run(convert(netloupe.load(file)), x)[0], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("op", "body", "reason"),
    [
        ("ReLU", "relu: threshold: 6", "its field threshold"),
        ("ReLU", "relu: negative_slope: SLOPE", "negative_slope is SLOPE"),
        ("ReLU", "quantization: bw_layer_in: 8", "its field quantization_param"),
        ("ShuffleChannel", "shuffle: group: 2", "its field shuffle_param"),
        ("Pooling", "pooling: pool: STOCHASTIC kernel_size: 2", "stochastically"),
        ("Resample", "resample: width: 3 height: 3", "FlowNet"),
        ("Convolution", "convolution: num_output: 1 kernel_size: 1", "weight"),
    ],
)
def test_what_is_not_known_exactly_is_refused(op, body, reason):
    with pytest.raises(netloupe.ModelError, match=reason):
        convert(net(op, body, [X.shape]))


def test_settings_for_training_and_blocks_of_other_types_change_nothing():
    settings = "loss_weight: 2 propagate_down: false relu_param { engine: CUDNN } lrn_param { k: 3 }"
    assert op_types(convert(text.load(text.data(2), text.layer("it", "ReLU", "data", settings)))) == ["Relu"]


@pytest.mark.parametrize(("op", "blobs"), [("Dropout", []), ("BatchNorm", [blob(2), blob(2), blob(1, start=1)])])
def test_a_snapshot_of_training_converts_only_as_the_graph_test(op, blobs):
    train = field(10, 0)
    snapshot = stored_layer("data", "Input", extra=train + field(143, field(1, packed(1, [1, 2]))))
    snapshot += stored_layer("it", op, "data", blobs=blobs, extra=train)
    with pytest.raises(netloupe.ModelError, match="TRAIN phase"):
        convert(netloupe.load(snapshot))
    convert(netloupe.load(snapshot, graph="TEST"))


def test_a_rounding_that_forks_store_with_the_opposite_meaning_is_refused_where_it_matters():
    def snapshot(side):
        source = stored_layer("data", "Input", extra=field(143, field(1, packed(1, [1, 1, side, side]))))
        settings = field(121, field(2, 2) + field(3, 2) + field(13, 0))
        return netloupe.load(source + stored_layer("it", "Pooling", "data", extra=settings))

    assert op_types(convert(snapshot(4))) == ["MaxPool"]
    with pytest.raises(netloupe.ModelError, match="ceil_mode"):
        convert(snapshot(5))


def test_a_prototxt_can_keep_a_layer_in_training():
    with pytest.raises(netloupe.ModelError, match="at random"):
        convert(text.load(text.data(2), text.layer("it", "Dropout", "data", "phase: TRAIN")))


def test_a_net_with_every_stock_layer(shared):
    converted = convert(netloupe.load(shared / "corpus/caffe/gen-all-layers/layers.prototxt"))
    stored = {tensor.name for tensor in converted.graph.initializer}
    types = [value.type.tensor_type for value in converted.graph.input if value.name not in stored]
    assert run(converted, *(np.ones([dim.dim_value for dim in kind.shape.dim], "float32") for kind in types))
