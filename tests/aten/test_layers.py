"""ATen's layers without PyTorch: the expected values are their definitions, written in NumPy."""

import math

import numpy as np
import pytest

from tests.aten.calling import Free, Number, Program, Size, Weight, call
from tests.convert.running import convert, op_types


def random(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype("float32")


def windows(x, size, stride=1, padding=0, fill=0.0):
    """Batch × channels × rows × columns × the window."""
    padded = np.pad(x, [(0, 0), (0, 0), (padding, padding), (padding, padding)], constant_values=fill)
    return np.lib.stride_tricks.sliding_window_view(padded, (size, size), (2, 3))[:, :, ::stride, ::stride]


def normalized(x, axes, eps=1e-5):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + np.float32(eps))


def softmax(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def steps(called):
    return op_types(convert(called.model))


IMAGE = random(2, 3, 6, 6)
PAIR, FLAGS = [1, 1], [False] * 4


@pytest.mark.parametrize(
    ("op", "settings"),
    [
        ("conv2d", ([2, 2], PAIR)),
        ("convolution", ([2], [1], [1], False, [0], 1)),
        ("_convolution", ([2, 2], PAIR, PAIR, False, [0, 0], 1, *FLAGS)),
        ("_convolution", ([2, 2], PAIR, PAIR, False, [0, 0], 1, *FLAGS[:3])),
    ],
)
def test_each_form_of_a_convolution(op, settings):
    kernel, bias = random(4, 3, 3, 3), random(4)
    expected = np.einsum("nihwyx,oiyx->nohw", windows(IMAGE, 3, 2, 1), kernel) + bias[:, None, None]
    called = call(op, IMAGE, Weight(kernel), Weight(bias), *settings).check(expected)
    (node,) = called.model.graph.nodes
    assert (node.kind, called.macs) == ("convolution", expected.size * 27)
    assert [(weight.role, weight.axes) for weight in node.weights] == [("weight", "oihw"), ("bias", "")]


def test_a_flag_makes_a_convolution_transposed():
    x, kernel = random(1, 2, 4), random(2, 3, 2)
    expected = np.einsum("niw,iok->nowk", x, kernel).reshape(1, 3, 8)
    called = call("convolution", x, Weight(kernel), None, [2], [0], [1], True, [0], 1).check(expected)
    (node,) = called.model.graph.nodes
    assert (node.kind, node.weights[0].axes, called.macs) == ("deconvolution", "iow", x.size * 6)


def test_a_kernel_for_other_channels_is_reported():
    assert "is for 5 input channels" in call("conv2d", IMAGE, Weight(random(4, 5, 3, 3))).problems[0]


def test_poolings():
    call("max_pool2d", IMAGE, [3, 3], [2, 2], PAIR).check(windows(IMAGE, 3, 2, 1, -np.inf).max((4, 5)))
    call("avg_pool2d", IMAGE, [2, 2], []).check(windows(IMAGE, 2, 2).mean((4, 5)))
    call("_adaptive_avg_pool2d", IMAGE, [2, 2]).check(windows(IMAGE, 3, 3).mean((4, 5)))


def test_unpooling_puts_each_maximum_back():
    program, largest = Program(), windows(IMAGE, 2, 2).max((4, 5)).repeat(2, 2).repeat(2, 3)
    restored = program.call("max_unpool2d", *program.call("max_pool2d_with_indices", IMAGE, [2, 2]), [6, 6])
    program.finish(restored).check(np.where(largest == IMAGE, IMAGE, 0))


VECTORS = random(4, 3) ** 2
SCALE, SHIFT, MEAN, VARIANCE = VECTORS[:, :, None, None]


@pytest.mark.parametrize(
    ("op", "settings"),
    [
        ("batch_norm", (False, 0.1, 0.01, True)),
        ("native_batch_norm", (False, 0.1, 0.01)),
        ("_native_batch_norm_legit_no_training", (0.1, 0.01)),
        ("instance_norm", (False, 0.1, 0.01, True)),
    ],
)
def test_normalising_by_stored_statistics(op, settings):
    called = call(op, IMAGE, *map(Weight, VECTORS), *settings, outputs=1)
    called.check((IMAGE - MEAN) / np.sqrt(VARIANCE + np.float32(0.01)) * SCALE + SHIFT)
    assert [weight.role for weight in called.model.graph.nodes[0].weights] == ["scale", "bias", "mean", "variance"]


@pytest.mark.parametrize(("op", "axes"), [("batch_norm", (0, 2, 3)), ("instance_norm", (2, 3))])
def test_in_training_the_statistics_are_those_of_the_input(op, axes):
    call(op, IMAGE, *map(Weight, VECTORS), True, 0.1, 1e-5, True).check(normalized(IMAGE, axes) * SCALE + SHIFT)


def test_other_normalisations():
    weight, by_group = random(6), normalized(IMAGE.reshape(2, 3, -1), 2).reshape(IMAGE.shape)
    statistics = IMAGE.mean(3, keepdims=True), 1 / np.sqrt(IMAGE.var(3, keepdims=True) + np.float32(1e-5))
    call("native_layer_norm", IMAGE, [6], Weight(weight), None, 1e-5).check(normalized(IMAGE, 3) * weight, *statistics)
    call("native_group_norm", IMAGE, None, None, 2, 3, 36, 3, 1e-5, outputs=1).check(by_group)
    call("rms_norm", IMAGE, [6], None, 0.0).check(IMAGE / np.sqrt((IMAGE**2).mean(3, keepdims=True)))
    v, g = random(3, 4), random(3, 1)
    call("_weight_norm", v, g, 0).check(v * g / np.linalg.norm(v, axis=1, keepdims=True))


def test_a_weight_that_another_layer_has_as_its_bias_is_no_bias_here():
    program, x, vector = Program(), random(2, 3), random(3)
    shared = program.argument(Weight(vector))
    shifted = program.call("layer_norm", x, [3], None, shared)
    program.finish(program.call("layer_norm", shifted, [3], shared)).check(
        normalized(normalized(x, 1) + vector, 1) * vector
    )


@pytest.mark.parametrize(
    ("op", "settings", "plain"),
    [
        ("max_pool2d_with_indices", ([2, 2],), "max_pool2d"),
        ("native_layer_norm", ([6], None, None, 1e-5), "layer_norm"),
        ("log_sigmoid_forward", (), "log_sigmoid"),
        ("_scaled_dot_product_flash_attention", (IMAGE, IMAGE), "scaled_dot_product_attention"),
        ("_scaled_dot_product_cudnn_attention", (IMAGE, IMAGE, None), "scaled_dot_product_attention"),
        ("_scaled_dot_product_efficient_attention", (IMAGE, IMAGE, IMAGE), "scaled_dot_product_attention"),
    ],
)
def test_results_that_nothing_reads_add_no_steps(op, settings, plain):
    assert steps(call(op, IMAGE, *settings, outputs=1)) == steps(call(plain, IMAGE, *settings))


def test_a_result_for_training_that_is_read_makes_the_layer_inexact():
    called = call("_scaled_dot_product_flash_attention_for_cpu", IMAGE, IMAGE, IMAGE)
    assert (called.shapes[0], called.macs) == (IMAGE.shape, IMAGE.size * 12)
    assert "for training" in called.inexact


def test_dropout_is_random_only_in_training():
    call("dropout", IMAGE, 0.5, False).check(IMAGE)
    assert "random" in call("dropout", IMAGE, 0.5, True).inexact
    assert "random" in call("native_dropout", IMAGE, 0.5, None).inexact
    assert "random" in call("scaled_dot_product_attention", IMAGE, IMAGE, IMAGE, None, 0.1).inexact
    assert call("dropout", IMAGE, 0.5, Number(False)).inexact


@pytest.mark.parametrize(
    ("op", "settings", "definition"),
    [
        ("relu_", (), lambda x: np.maximum(x, 0)),
        ("hardtanh", (0.0, 6.0), lambda x: np.clip(x, 0, 6)),
        ("leaky_relu", (), lambda x: np.where(x > 0, x, x / 100)),
        ("rrelu", (0.1, 0.3), lambda x: np.where(x > 0, x, x / 5)),
        ("elu", (0.5, 2, 3), lambda x: 2 * np.where(x > 0, x, np.expm1(3 * x) / 2)),
        ("gelu", (), lambda x: x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2),
        ("silu", (), lambda x: x * sigmoid(x)),
        ("hardswish", (), lambda x: x * np.clip(x + 3, 0, 6) / 6),
        ("hardshrink", (2,), lambda x: np.where(abs(x) > 2, x, 0)),
        ("_softmax", (1, False), lambda x: softmax(x, 1)),
        ("log_softmax", (-1,), lambda x: np.log(softmax(x))),
    ],
)
def test_activations(op, settings, definition):
    x = random(3, 8) * 4
    call(op, x, *settings).check(definition(x).astype("float32"))


def test_a_setting_that_is_not_known_leaves_the_shape():
    called = call("addmm", random(2), random(3, 4), random(4, 2), alpha=Number(0.5))
    assert (called.shapes, called.macs, called.problems) == ([(3, 2)], 24, [])
    assert "computed" in called.inexact


def test_products():
    x, weight, bias = random(3, 4), random(5, 4), random(5)
    assert call("linear", x, Weight(weight), Weight(bias)).check(x @ weight.T + bias).macs == 60
    assert call("addmm", Weight(bias), x, Weight(weight.T), beta=2).check(x @ weight.T + 2 * bias).macs == 60
    assert call("einsum", "ik,jk->ij", [x, weight]).check(x @ weight.T).macs == 60
    assert call("tensordot", x, weight, [1], [-1]).check(x @ weight.T).macs == 60
    cube = random(2, 4, 4)
    call("bilinear", x, -x, cube).check(np.einsum("ni,oij,nj->no", x, cube, -x))


def test_embeddings():
    table, indices = random(5, 3), np.array([4, 0, 4, 1])
    call("embedding", Weight(table), indices, 0).check(table[indices])
    means = np.stack([table[[4, 0, 4]].mean(0), np.zeros(3, "float32"), table[1]])
    call("embedding_bag", Weight(table), indices, np.array([0, 3, 3]), False, 1, outputs=1).check(means)


QUERY, KEY, VALUE = random(1, 4, 3, 2), random(1, 2, 5, 2), random(1, 2, 5, 6)


def attended(scale, seen=True):
    shares = np.exp(QUERY @ KEY.repeat(2, 1).swapaxes(2, 3) * np.float32(scale)) * seen
    return shares / np.maximum(shares.sum(-1, keepdims=True), np.float32(1e-30)) @ VALUE.repeat(2, 1)


def test_attention_with_shared_keys():
    called = call("scaled_dot_product_attention", QUERY, KEY, VALUE, None, 0.0, True, enable_gqa=True)
    assert called.check(attended(2**-0.5, np.tri(3, 5, dtype=bool))).macs == 4 * 3 * 5 * (2 + 6)
    call("scaled_dot_product_attention", QUERY, KEY, VALUE, scale=Number(0.3)).check(attended(0.3))


def test_kernels_that_mask_in_their_own_way_are_inexact():
    assert "last query" in call("_scaled_dot_product_flash_attention", QUERY, KEY, VALUE, 0.0, True, outputs=1).inexact
    assert not call("_scaled_dot_product_flash_attention", KEY, KEY, VALUE, 0.0, True, outputs=1).inexact
    seen = np.tri(3, 5, dtype=bool)
    assert "boolean" in call("_scaled_dot_product_attention_math", QUERY, KEY, VALUE, seen, outputs=1).inexact


def test_a_query_that_sees_no_key_gives_zeros():
    seen = np.tri(3, 5, -1, dtype=bool)
    call("scaled_dot_product_attention", QUERY, KEY, VALUE, seen).check(attended(2**-0.5, seen))
    scores = np.array([[0, 0], [-np.inf, -np.inf]], "float32")
    call("_safe_softmax", scores, -1).check(np.array([[0.5, 0.5], [0, 0]], "float32"))


def test_an_encoder_layer():
    x, packed, out, wide, narrow = random(1, 3, 4), random(12, 4), random(4, 4), random(6, 4), random(4, 6)
    query, key, value = (each.reshape(3, 2, 2).swapaxes(0, 1) for each in np.split(x[0] @ packed.T + random(12), 3, 1))
    mixed = (softmax(query @ key.swapaxes(1, 2) * np.float32(2**-0.5)) @ value).swapaxes(0, 1).reshape(1, 3, 4)
    ones, shift = np.ones(4, "float32"), random(4)
    middle = normalized(x + mixed @ out.T + shift, 2) + shift
    expected = normalized(middle + np.maximum(middle @ wide.T + random(6), 0) @ narrow.T + shift, 2) * shift + ones
    attention = map(Weight, (packed, random(12), out, shift))
    rest = map(Weight, (ones, shift, shift, ones, wide, random(6), narrow, shift))
    called = call("_transformer_encoder_layer_fwd", x, 4, 2, *attention, False, False, 1e-5, *rest).check(expected)
    assert called.macs == 3 * (48 + 16 + 24 + 24) + 2 * 3 * 3 * 4


def test_an_lstm_and_its_cell():
    x, first, weights = random(4, 2, 3), list(random(2, 2, 5)), [random(20, 3), random(20, 5), *random(2, 20)]
    states = [first]
    for step in x:
        hidden, cell = states[-1]
        admit, keep, new, show = np.split(step @ weights[0].T + hidden @ weights[1].T + weights[2] + weights[3], 4, 1)
        cell = sigmoid(keep) * cell + sigmoid(admit) * np.tanh(new)
        states.append([sigmoid(show) * np.tanh(cell), cell])
    stored = list(map(Weight, weights))
    called = call("lstm", x, [state[None] for state in first], stored, True, 1, 0.0, False, False, False)
    called.check(np.stack([hidden for hidden, _ in states[1:]]), *(state[None] for state in states[-1]))
    assert called.macs == 4 * 2 * 20 * (3 + 5)
    call("lstm_cell", x[0], first, *stored).check(*states[1])
    assert "needs 8 weights" in call("lstm", x, first, stored, True, 2, 0.0, False, False, False).problems[0]


@pytest.mark.parametrize("amount", [(None, [2.0, 2.0]), ([12, 12], None), ([12, 12], 2.0, 2.0), ([12, 12],)])
def test_each_form_of_upsampling(amount):
    call("upsample_nearest2d", IMAGE, *amount).check(IMAGE.repeat(2, 2).repeat(2, 3))


def test_resizing_to_a_free_size():
    called = call("upsample_linear1d", np.array([[[0, 4]]], "float32"), [Size(5, "L")], True)
    assert called.check(np.arange(5, dtype="float32").reshape(1, 1, 5)).shapes == [(1, 1, "L")]
    assert call("upsample_nearest2d", Free(IMAGE, (2, 3, "H", "W")), None, [2.0, 2.0]).shapes == [(2, 3, "2*H", "2*W")]


def test_scales_that_disagree_with_the_size_are_not_passed_over():
    called = call("upsample_bilinear2d", IMAGE, [12, 12], False, 3.0, 3.0)
    assert (called.shapes, called.inexact) == ([(2, 3, 12, 12)], "its scales do not give its size")


def test_an_affine_grid_that_mirrors():
    program, mirror = Program(), np.array([[[-1, 0, 0], [0, 1, 0]]] * 2, "float32")
    grid = program.call("affine_grid_generator", mirror, list(IMAGE.shape), False)
    program.finish(program.call("grid_sampler", IMAGE, grid, 0, 0, False)).check(IMAGE[..., ::-1])


def test_non_maximum_suppression():
    boxes = np.array([[0, 0, 4, 4], [0, 0, 4, 3], [5, 5, 6, 6]], "float32")
    called = call("torchvision::nms", boxes, np.array([-2, 1, -1], "float32"), 0.5).check(np.array([1, 2], "int64"))
    assert called.shapes == [(None,)]


def test_losses():
    x, classes = random(3, 4), np.array([2, -100, 0])
    call("cross_entropy_loss", x, classes).check(-np.log(softmax(x))[[0, 2], [2, 0]].mean())
    call("mse_loss", x, -x, 2).check((4 * x**2).sum())


def test_a_spectrum_has_only_its_shape():
    called = call("stft", random(2, 40), 8, 4, 8, None, False, True, True)
    assert (called.shapes, called.dtypes) == ([(2, 5, 9)], ["complex64"])
    assert "complex" in called.inexact
    call("hann_window", 6).check(np.hanning(7)[:6].astype("float32"))
