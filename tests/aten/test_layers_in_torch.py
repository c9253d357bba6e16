"""ATen's layers against PyTorch: each call that torch.nn makes is repeated through the catalogue and ONNX."""

# Each lambda runs at once.
# ruff: noqa: B023

import itertools
import json
from pathlib import Path

import numpy as np
import pytest

from netloupe.dialects import aten
from tests.aten.calling import Free, call
from tests.convert.running import IS_OLD_RUNTIME

torch = pytest.importorskip("torch")
nn, F, ops = torch.nn, torch.nn.functional, torch.ops.aten
pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.skipif(IS_OLD_RUNTIME, reason="old runtime"),
]

FAMILIES = ("windows", "norms", "activations", "products", "attention", "recurrent", "images", "signals", "losses")
LAYERS = {
    name
    for family in FAMILIES
    for entry in json.loads((Path(aten.__file__).parent / f"operators/{family}.json").read_bytes())["operators"]
    for name in (entry["name"], *entry.get("aliases", ()))
}


def plain(given):
    if isinstance(given, list | tuple):
        return [plain(item) for item in given]
    if isinstance(given, torch.dtype | torch.device | torch.layout):
        return str(given).removeprefix("torch.")
    return given.detach().resolve_conj().numpy().copy() if isinstance(given, torch.Tensor) else given


def calls_of(function, modes=(torch.inference_mode, torch.no_grad)):
    """The name, arguments and results of each layer. Inference mode shows them whole, and the other one their parts."""
    from torch.utils._python_dispatch import TorchDispatchMode

    calls = []

    class Listener(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
            name, keywords = operator._schema.name.removeprefix("aten::"), keywords or {}
            before = plain(arguments), {key: plain(given) for key, given in keywords.items()}
            results = operator(*arguments, **keywords)
            if name in LAYERS:
                calls.append((name, *before, plain(results if isinstance(results, tuple) else [results])))
            return results

    for mode in modes:
        with mode(), Listener():
            function()
    assert calls
    return calls


def agrees(function, outputs=1, **options):
    """In the first `outputs` results, and also with a free first axis."""
    for name, (first, *others), keywords, results in calls_of(function, **options):
        wanted = results[:outputs]
        call(name, first, *others, outputs=len(wanted), **keywords).check(*wanted, rtol=1e-3, atol=1e-4)
        if isinstance(first, np.ndarray) and first.ndim > 2:
            free = call(name, Free(first, ("N", *first.shape[1:])), *others, outputs=len(wanted), **keywords)
            free.check(*wanted, rtol=1e-3, atol=1e-4)


def agrees_whole(function, outputs=1):
    agrees(function, outputs, modes=[torch.inference_mode])


def has_shapes_only(function, reason, outputs=1):
    for name, arguments, keywords, results in calls_of(function, [torch.inference_mode]):
        called = call(name, *arguments, outputs=outputs, **keywords)
        assert reason in called.inexact
        assert called.dtypes == [result.dtype.name for result in results[:outputs]]
        assert called.shapes == [result.shape for result in results[:outputs]]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    torch.set_num_threads(1)


def random(*shape):
    return torch.randn(shape)


def combinations(**options):
    return [dict(zip(options, values, strict=True)) for values in itertools.product(*options.values())]


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_convolutions(axes):
    x, bias, kernel = random(2, 4, *(7, 6, 5)[:axes]), random(4), (3, 2, 2)[:axes]
    forward, backward = getattr(F, f"conv{axes}d"), getattr(F, f"conv_transpose{axes}d")
    for settings in combinations(stride=[1, 2], dilation=[1, 2], groups=[1, 2]):
        weight = random(4, 4 // settings["groups"], *kernel)
        agrees(lambda: forward(x, weight, bias, padding=1, **settings))
        agrees(lambda: backward(x, weight, None, padding=1, output_padding=settings["stride"] - 1, **settings))
    weight, ones = random(4, 4, *kernel), [1] * axes
    agrees(lambda: forward(x[0], weight, padding="same"))
    agrees(lambda: ops._convolution_mode(x, weight, bias, ones, "same", [2] * axes, 1))
    for transposed, flags in itertools.product([False, True], [3, 4]):
        agrees(lambda: ops._convolution(x, weight, bias, ones, ones, ones, transposed, [0] * axes, 1, *[False] * flags))


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_poolings(axes):
    x = random(2, 2, *(8, 7, 6)[:axes])
    largest, mean = getattr(F, f"max_pool{axes}d"), getattr(F, f"avg_pool{axes}d")
    for settings in combinations(stride=[None, 2], padding=[0, 1], ceil_mode=[False, True]):
        agrees(lambda: largest(x, 3, return_indices=True, **settings), outputs=2)
        agrees(lambda: mean(x, 3, count_include_pad=settings["stride"] is None, **settings))
    agrees_whole(lambda: largest(x[0], 2, dilation=2, return_indices=True), outputs=2)
    agrees(lambda: getattr(F, f"max_unpool{axes}d")(*largest(x, 2, return_indices=True), 2, output_size=x.shape))
    for size in (1, 3):
        agrees(lambda: getattr(F, f"adaptive_avg_pool{axes}d")(x, size), modes=[torch.inference_mode])
        agrees(lambda: getattr(F, f"adaptive_max_pool{axes}d")(x, size))


def test_patches():
    for settings in combinations(stride=[1, 2], padding=[0, (1, 2)], dilation=[1, 2]):
        agrees(lambda: F.fold(F.unfold(random(2, 2, 7, 6), (3, 2), **settings), (7, 6), (3, 2), **settings))


@pytest.mark.parametrize("shape", [(3, 4), (1, 4, 5), (2, 4, 3, 3)])
def test_batch_norms(shape):
    x, affine, stored = random(*shape), (random(4), random(4)), (random(4), random(4).exp())
    agrees(lambda: F.batch_norm(x, *stored, *affine))
    agrees(lambda: F.batch_norm(x, *stored, *affine, training=True), outputs=3)
    agrees(lambda: F.batch_norm(x, None, None, training=True, eps=0.1), outputs=3)
    agrees(lambda: ops._native_batch_norm_legit(x, *affine, True, 0.1, 1e-3), outputs=3)
    agrees(lambda: ops._native_batch_norm_legit_no_training(x, *affine, *stored, 0.1, 1e-3))
    agrees(lambda: ops._batch_norm_no_update(x, None, affine[1], *stored, 0.1, 1e-3))
    agrees(lambda: ops._native_batch_norm_legit_functional(x, *affine, *stored, False, 0.1, 1e-3))
    agrees(lambda: ops._native_batch_norm_legit_functional(x, *affine, *stored, True, 0.3, 1e-3), outputs=5)


def test_other_norms():
    x, weight, bias = random(2, 4, 3, 4), random(4), random(4)
    agrees_whole(lambda: F.instance_norm(x, random(4), random(4).exp(), weight, bias, use_input_stats=False))
    agrees_whole(lambda: F.instance_norm(x, random(4), random(4).exp(), weight, bias))
    agrees(lambda: F.group_norm(x, 2, weight, bias), outputs=3)
    agrees(lambda: F.layer_norm(x, (3, 4), None, random(3, 4), eps=0.1), outputs=3)
    agrees_whole(lambda: (F.rms_norm(x, (4,), weight), ops._fused_rms_norm(x, [4], weight, 0.1)))
    for dim, shape in ((0, (2, 1, 1, 1)), (2, (1, 1, 3, 1)), (3, (1, 1, 1, 4)), (-1, ())):
        agrees_whole(lambda: torch._weight_norm(x, random(*shape), dim))
    agrees(lambda: ops._weight_norm_interface(x, random(2, 1, 1, 1), 0), outputs=2)


def test_dropout():
    x = random(2, 3, 4, 4)
    agrees_whole(lambda: (F.dropout(x, training=False), F.dropout2d(x, training=False), F.alpha_dropout(x)))
    agrees_whole(lambda: (ops.native_dropout(x, 0.5, False), F.dropout(x, 0.0)), outputs=2)
    has_shapes_only(lambda: ops.native_dropout(x, 0.5, None), "random", outputs=2)


ACTIVATIONS = [
    *(F.relu, F.relu6, F.leaky_relu, F.hardtanh, F.elu, F.celu, F.selu, F.gelu, F.silu, F.mish, F.sigmoid, F.tanh),
    *(F.logsigmoid, F.hardsigmoid, F.hardswish, F.softplus, F.softshrink, F.hardshrink, F.rrelu, F.glu),
    *(nn.GELU("tanh"), nn.Softplus(2, 3), nn.CELU(0.5), nn.Threshold(0.5, 2), nn.PReLU(3), torch.special.expit),
    *(nn.Softmax(1), nn.LogSoftmax(-1), lambda x: F.softmax(x, 0, dtype=torch.float64)),
    *(lambda x: ops.elu(x, 0.5, 2), lambda x: ops.elu(x, 0.5, 2, 3), lambda x: ops._add_relu(x, x.flip(0), alpha=2)),
    lambda x: ops._safe_softmax(x.index_fill(1, torch.tensor(0), -np.inf), -1),
]


@pytest.mark.parametrize("function", ACTIVATIONS)
def test_activations(function):
    agrees(lambda: function(random(2, 3, 4) * 4))


PRODUCTS = [
    (F.linear, (2, 3, 4), (5, 4), (5,)),
    (torch.matmul, (2, 1, 3, 4), (5, 4, 2)),
    (torch.bmm, (2, 3, 4), (2, 4, 5)),
    (lambda *each: torch.addmm(*each, beta=2, alpha=3), (5,), (3, 4), (4, 5)),
    (lambda *each: torch.baddbmm(*each, beta=0), (1,), (2, 3, 4), (2, 4, 5)),
    (lambda *each: torch.einsum("bqd,bkd->bqk", *each), (2, 3, 4), (2, 5, 4)),
    (lambda *each: torch.tensordot(*each, ([1, -1], [2, 0])), (2, 3, 4), (4, 5, 3)),
    (torch.inner, (2, 3), (4, 3)),
    (lambda *each: F.conv2d(*each, stride=2, groups=2), (2, 4, 7, 7), (6, 2, 3, 3)),
    (lambda *each: F.conv_transpose2d(*each, stride=2), (2, 4, 5, 5), (4, 3, 2, 2)),
    (lambda *each: F.scaled_dot_product_attention(*each, enable_gqa=True), (2, 4, 3, 8), (2, 2, 5, 8), (2, 2, 5, 6)),
]


def counted_macs(function):
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    with sdpa_kernel(SDPBackend.MATH), torch.backends.mkldnn.flags(False), FlopCounterMode(display=False) as counter:
        function()
    return counter.get_total_flops() // 2


def macs_of(function):
    return sum(call(name, *each, **named).macs for name, each, named, _ in calls_of(function, [torch.inference_mode]))


@pytest.mark.parametrize("case", PRODUCTS)
def test_products_and_their_macs(case):
    function, operands = case[0], [random(*shape) for shape in case[1:]]
    agrees(lambda: function(*operands))
    assert macs_of(lambda: function(*operands)) == counted_macs(lambda: function(*operands))


def test_other_products():
    a, b, vector = random(2, 3, 4), random(2, 3, 5), random(4)
    agrees(lambda: F.bilinear(a, b, random(6, 4, 5), random(6)))
    agrees(lambda: (a[0] @ vector, vector @ vector, torch.addmv(random(3), a[0], vector, alpha=2)))
    agrees(lambda: (torch.addbmm(random(5), a.mT, b), torch.outer(vector, torch.arange(3))))
    agrees_whole(lambda: (F.cosine_similarity(a, vector, -1), F.pairwise_distance(a, vector, 3), torch.cdist(a, a, 1)))


def test_embeddings():
    table, indices, offsets = random(6, 3), torch.tensor([1, 5, 0, 5, 2, 2, 4]), torch.tensor([0, 2, 2, 3, 7])
    agrees(lambda: F.embedding(indices.reshape(1, 7), table, padding_idx=0))
    for settings in combinations(
        mode=["sum", "mean", "max"], padding_idx=[None, -1], include_last_offset=[False, True]
    ):
        agrees(lambda: F.embedding_bag(indices, table, offsets, **settings))
    agrees(lambda: F.embedding_bag(indices, table, offsets, mode="sum", per_sample_weights=random(7)))


def test_scaled_dot_product_attention():
    query, key, value = random(2, 2, 3, 4), random(2, 2, 5, 4), random(2, 2, 5, 4)
    seen = random(2, 1, 3, 5) > 0
    seen[0, 0, 0] = False  # as for the padding before a prompt
    for settings in ({"is_causal": True}, {"attn_mask": random(3, 5), "scale": 0.3}):
        agrees(lambda: F.scaled_dot_product_attention(query, key, value, **settings))
        agrees_whole(lambda: ops._scaled_dot_product_attention_math(query, key, value, **settings))
    agrees_whole(lambda: F.scaled_dot_product_attention(query, key, value, seen))
    agrees_whole(lambda: F.scaled_dot_product_attention(query[0, :1], key, value))
    agrees_whole(lambda: F.scaled_dot_product_attention(query, key[0], value[0]))


def masks():
    by_key, by_pair = torch.tensor([[False] * 3, [False, False, True]]), torch.ones(3, 3).triu(1).bool()
    return [(None, None), (by_pair, 0), (by_key, 1), ((by_pair | by_key[:, None, None]).expand(2, 2, 3, 3), 2)]


def test_fused_attention():
    x, other, weights = random(2, 3, 4), random(2, 3, 4), (random(12, 4), random(12), random(4, 4), random(4))
    for (mask, type), averages in itertools.product(masks(), [False, True]):
        agrees_whole(
            lambda: ops._native_multi_head_attention(x, other, -other, 4, 2, *weights, mask, True, averages, type), 2
        )
    rest = [random(*shape) for shape in [(4,)] * 4 + [(6, 4), (6,), (4, 6), (4,)]]
    for (mask, type), flag in itertools.product(masks(), [False, True]):
        agrees_whole(lambda: ops._transformer_encoder_layer_fwd(x, 4, 2, *weights, flag, flag, 0.1, *rest, mask, type))
    layer = nn.TransformerEncoderLayer(4, 2, 6, batch_first=True)
    fused = lambda: ops._transformer_encoder_layer_fwd(x, 4, 2, *weights, False, False, 0.1, *rest)  # noqa: E731
    assert macs_of(fused) == counted_macs(lambda: layer(x))


@pytest.mark.parametrize(
    ("module", "own"),
    [(nn.LSTM, {}), (nn.LSTM, {"proj_size": 2}), (nn.GRU, {}), (nn.RNN, {}), (nn.RNN, {"nonlinearity": "relu"})],
)
def test_recurrent_layers(module, own):
    x = random(2, 3, 4)
    for settings in combinations(bidirectional=[False, True], bias=[False, True], num_layers=[1, 2]):
        layer = module(4, 5, batch_first=settings["bias"], **settings, **own).eval()
        states = layer(-x)[1]
        agrees_whole(lambda: layer(x, states), outputs=3)
        assert macs_of(lambda: layer(x)) == counted_macs(lambda: layer(x))
    packed = nn.utils.rnn.pack_padded_sequence(x, [2, 2, 1])
    if own.get("proj_size"):
        has_shapes_only(lambda: layer(packed), "packed", outputs=2)
    else:
        agrees_whole(lambda: layer(packed), outputs=3)
    assert macs_of(lambda: layer(packed)) == counted_macs(lambda: layer(packed))


def test_recurrent_cells():
    x, state = random(2, 4), random(2, 5)
    for bias in (False, True):
        cells = nn.GRUCell(4, 5, bias), nn.RNNCell(4, 5, bias), nn.RNNCell(4, 5, bias, "relu"), nn.LSTMCell(4, 5, bias)
        agrees_whole(lambda: [*(cell(x, state) for cell in cells[:3]), cells[3](x, (state, -state))], outputs=2)


@pytest.mark.parametrize(
    ("mode", "axes"),
    [
        *itertools.product(["nearest", "nearest-exact"], [1, 2, 3]),
        ("linear", 1),
        ("bilinear", 2),
        ("bicubic", 2),
        ("trilinear", 3),
    ],
)
def test_resizing(mode, axes):
    x = random(1, 2, *(7, 6, 5)[:axes])
    flags = [{}] if "nearest" in mode else [{}, {"align_corners": True}, *[{"antialias": True}] * (axes == 2)]
    for amount, flag in itertools.product(
        [{"size": 4}, {"size": 11}, *combinations(scale_factor=[0.6, 1.7, 2])], flags
    ):
        agrees(lambda: F.interpolate(x, mode=mode, **amount, **flag))


@pytest.mark.parametrize(
    "settings", combinations(mode=["nearest", "bilinear"], recompute_scale_factor=[None, False, True])
)
def test_a_scripted_interpolate(settings):
    x, arguments = random(1, 2, 7, 6), (None, [1.7, 0.6], settings["mode"], None, settings["recompute_scale_factor"])
    call("__interpolate", plain(x), *arguments).check(plain(getattr(ops, "__interpolate")(x, *arguments)))


def test_sampling():
    x, volume = random(2, 4, 4, 6), random(1, 2, 3, 4, 5)
    for settings in combinations(
        mode=["bilinear", "nearest"], padding_mode=["zeros", "border", "reflection"], align_corners=[False, True]
    ):
        agrees(lambda: F.grid_sample(x, random(2, 3, 5, 2), **settings))
    for aligns in (False, True):
        agrees(
            lambda: F.grid_sample(x, F.affine_grid(random(2, 2, 3), (2, 4, 3, 5), aligns), "bicubic", "zeros", aligns)
        )
        agrees(
            lambda: F.grid_sample(volume, F.affine_grid(random(1, 3, 4), (1, 2, 2, 3, 4), aligns), align_corners=aligns)
        )
    agrees(lambda: (F.pixel_shuffle(x, 2), F.pixel_unshuffle(x, 2), F.channel_shuffle(x, 2)))


def test_detection():
    vision = pytest.importorskip("torchvision").ops
    x, corners = random(2, 4, 8, 9), torch.rand(20, 2) * 8
    boxes = torch.cat([corners, corners + 0.2 + torch.rand(20, 2) * 8], 1)
    regions = torch.cat([torch.randint(2, (20, 1)), boxes], 1)
    agrees(lambda: vision.nms(boxes, random(20), 0.3))
    agrees_whole(lambda: vision.roi_pool(x, regions, (2, 3), 0.5))
    for settings in combinations(sampling_ratio=[-1, 2], aligned=[False, True]):
        agrees(lambda: vision.roi_align(x, regions, (2, 3), 0.5, **settings))
    for mask, bias in ((None, None), (random(2, 12, 4, 8), random(6))):
        agrees(
            lambda: vision.deform_conv2d(x, random(2, 24, 4, 8), random(6, 2, 3, 2), bias, (2, 1), (1, 0), mask=mask)
        )


def test_signals():
    x, window = random(2, 40), torch.hann_window(6)
    for length, periodic in itertools.product([1, 8], [False, True]):
        makers = torch.hann_window, torch.hamming_window, torch.blackman_window
        agrees_whole(lambda: [make(length, periodic) for make in makers])
    agrees_whole(lambda: torch.stft(x, 8, 3, 6, window, normalized=True, return_complex=False))
    agrees_whole(lambda: ops.stft.center(x, 8, 3, 6, window, True, "constant", return_complex=False))
    has_shapes_only(
        lambda: torch.istft(torch.stft(x, 8, 3, 6, window, return_complex=True), 8, 3, 6, window), "complex"
    )
    fft = torch.fft
    has_shapes_only(
        lambda: (fft.irfft(fft.rfft(x, 11)), fft.irfft2(fft.rfft2(x), (3, 9)), fft.ifftn(fft.fftn(x))), "complex"
    )


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
def test_losses(reduction):
    x, shares, weight, classes = random(2, 3, 4), random(2, 3, 4).softmax(1), random(3).exp(), torch.randint(3, (2, 4))
    for loss in (F.mse_loss, F.l1_loss, F.smooth_l1_loss, F.binary_cross_entropy_with_logits, F.kl_div):
        agrees_whole(lambda: loss(x, shares, reduction=reduction))
    agrees_whole(
        lambda: (F.huber_loss(x, shares, reduction, 0.5), F.binary_cross_entropy(shares, shares, reduction=reduction))
    )
    for settings in combinations(weight=[None, weight], label_smoothing=[0, 0.2]):
        agrees(lambda: F.cross_entropy(x, classes, ignore_index=1, reduction=reduction, **settings))
        agrees(lambda: F.cross_entropy(x, shares, reduction=reduction, **settings))
