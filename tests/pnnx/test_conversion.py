"""Converted pnnx layers against PyTorch's definitions, written out in NumPy."""

import itertools

import numpy as np
import pytest

import netloupe
from tests.convert.running import IS_OLD_RUNTIME, OLD_RUNTIME, convert, op_types, run
from tests.ncnn.builders import param
from tests.pnnx.builders import one_layer, samples


def random(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype("float32")


def opened(files):
    return netloupe.load(files["net.pnnx.param"], weights=files["net.pnnx.bin"])


def assert_gives(expected, results):
    for wanted, result in zip(expected, results, strict=True):
        assert (result.shape, result.dtype.kind) == (wanted.shape, wanted.dtype.kind)
        np.testing.assert_allclose(result, wanted, rtol=1e-4, atol=1e-5)


def assert_layer(op, settings, inputs, expected, **weights):
    expected = expected if isinstance(expected, list) else [expected]
    assert_gives(expected, run(convert(opened(one_layer(op, settings, inputs, weights, len(expected)))), *inputs))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def padded(x, *amounts, **options):
    return np.pad(x, [(0, 0)] * (x.ndim - len(amounts)) + list(amounts), **options)


def windows(x, *kernel):
    return np.lib.stride_tricks.sliding_window_view(x, kernel, range(-len(kernel), 0))


X, Y = random(2, 4, 5, 6), random(2, 4, 5, 6, seed=1)
INDICES = np.array([[1, 0, -1], [0, 1, 1]])
SIGNAL = random(2, 3, 10)
NO_ZEROS = {"constant_values": np.nan}


@pytest.mark.parametrize(
    ("op", "settings", "expected"),
    [
        ("F.hardswish", "", X * np.clip(X + 3, 0, 6) / 6),
        ("nn.LeakyReLU", "negative_slope=0.2", np.where(X > 0, X, X * 0.2)),
        ("nn.Hardshrink", "lambd=0.3", X * (abs(X) > 0.3)),
        ("F.softshrink", "lambd=0.3", np.sign(X) * np.maximum(abs(X) - 0.3, 0)),
        ("F.softplus", "beta=2.0 threshold=1.0", np.where(X * 2 > 1, X, np.log1p(np.exp(X * 2)) / 2)),
        ("F.threshold", "threshold=0.1 value=7", np.where(X > 0.1, X, 7)),
        ("nn.Softmax2d", "", softmax(X, 1)),
        ("F.glu", "dim=1", X[:, :2] * sigmoid(X[:, 2:])),
        ("torch.clamp", "min=None max=0.5", np.minimum(X, 0.5)),
        ("torch.ge", "other=0", X >= 0),
        ("Tensor.to", "copy=False dtype=torch.long", X.astype("int64")),
        ("pnnx.Expression", "expr=sub(1,div(@0,pow(size(@0,-1),0.5)))", 1 - X / 6**0.5),
        ("pnnx.Expression", "expr=add(remainder(@0,0.75),floor_divide(@0,0.75))", X % 0.75 + X // 0.75),
        ("pnnx.Expression", "expr=logaddexp(@0,neg(@0))", np.logaddexp(X, -X)),
        ("pnnx.Expression", "expr=add(log1p,abs(@0),expm1,@0)", np.log1p(abs(X)) + np.expm1(X)),
        ("F.normalize", "dim=2 eps=1e-12 p=1.0", X / abs(X).sum(2, keepdims=True)),
        ("nn.RMSNorm", "eps=None normalized_shape=(5,6)", X / np.sqrt((X**2).mean((2, 3), keepdims=True))),
        (
            "nn.LocalResponseNorm",
            "alpha=1.0 beta=0.75 k=2.0 size=2",
            X / (2 + (X**2 + padded(X**2, (1, 0), (0, 0), (0, 0))[:, :-1]) / 2) ** 0.75,
        ),
        ("torch.var", "dim=(1,3) keepdim=False unbiased=True", X.var((1, 3), ddof=1)),
        ("torch.std", "dim=(1) keepdim=True correction=0", X.std(1, keepdims=True)),
        ("torch.norm", "dim=(1) keepdim=False p=inf", abs(X).max(1)),
        ("torch.min", "dim=2 keepdim=False", [X.min(2), X.argmin(2)]),
        ("torch.argmax", "", np.array(X.argmax())),
        ("torch.topk", "dim=-1 k=2 largest=False sorted=True", [np.sort(X)[..., :2], np.argsort(X)[..., :2]]),
        ("Tensor.reshape", "shape=(0,-1,3)", X.reshape(2, -1, 3)),
        ("Tensor.unflatten", "dim=-1 sizes=(2,-1)", X.reshape(2, 4, 5, 2, 3)),
        ("Tensor.permute", "dims=(0,-1,1,2)", X.transpose(0, 3, 1, 2)),
        ("torch.tile", "dims=(2,1)", np.tile(X, (2, 1))),
        ("torch.roll", "dims=(1,3) shifts=(1,-8)", np.roll(X, (1, -8), (1, 3))),
        ("torch.narrow", "dim=2 length=2 start=-3", X[:, :, 2:4]),
        ("torch.chunk", "chunks=3 dim=2", [X[:, :, :2], X[:, :, 2:4], X[:, :, 4:]]),
        ("torch.tensor_split", "dim=3 sections=4", np.array_split(X, 4, 3)),
        ("torch.unbind", "dim=0", list(X)),
        (
            "Tensor.slice",
            "dims=(1,3) ends=(0,-1) selects=(-2,2147483647) starts=(0,1) steps=(0,2)",
            X[:, -2, :, 1:-1:2],
        ),
        ("Tensor.index", "expr=[None,[2,0],[1,3]]", X[:, [2, 0], [1, 3]]),
        ("Tensor.index", "expr=[None,[2,0],None,[1,3]]", X[:, [2, 0], :, [1, 3]]),
        ("F.pad", "mode=circular pad=(1,2,0,3) value=None", padded(X, (0, 3), (1, 2), mode="wrap")),
        ("nn.ReflectionPad2d", "padding=(1,2,0,3)", padded(X, (0, 3), (1, 2), mode="reflect")),
        (
            "F.pixel_shuffle",
            "upscale_factor=2",
            X.reshape(2, 2, 2, 5, 6).transpose(0, 3, 1, 4, 2).reshape(2, 1, 10, 12),
        ),
        ("F.upsample_nearest", "scale_factor=(2.0,3.0)", X.repeat(2, 2).repeat(3, 3)),
        ("F.interpolate", "mode=area size=(5,2)", X.reshape(2, 4, 5, 2, 3).mean(-1)),
        ("nn.AdaptiveAvgPool2d", "output_size=(0,1)", X.mean(3, keepdims=True)),
        (
            "F.unfold",
            "dilation=(1,1) kernel_size=(2,3) padding=(1,0) stride=(2,1)",
            windows(padded(X, (1, 1), (0, 0)), 2, 3)[:, :, ::2].transpose(0, 1, 4, 5, 2, 3).reshape(2, 24, -1),
        ),
        ("torch.full_like", "dtype=None fill_value=3", np.full_like(X, 3)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_layer_with_one_input(op, settings, expected):
    assert_layer(op, settings, [X], expected)


def test_types_are_promoted():
    assert_layer("pnnx.Expression", "expr=div(@0,2)", [INDICES], INDICES / 2)
    assert_layer("pnnx.Expression", "expr=mul(@0,@1)", [X > 0, Y], (X > 0) * Y)
    assert_layer("torch.sum", "dim=(1) keepdim=False", [X > 0], (X > 0).sum(1))


@pytest.mark.parametrize("name", ["and", "or", "xor"])
def test_bitwise_operators_work_on_each_bit_of_integers(name):
    assert_layer("pnnx.Expression", f"expr={name}(@0,6)", [INDICES], getattr(np, f"bitwise_{name}")(INDICES, 6))


def test_fold_may_pad_by_more_than_its_windows_cover():
    columns = random(1, 4, 1)
    settings = "dilation=(1,1) kernel_size=(2,2) output_size=(1,1) padding=(1,1) stride=(3,3)"
    assert_layer("nn.Fold", settings, [columns], columns[:, 3:, :, None])


def test_inputs_go_by_their_names():
    assert_layer("torch.clamp", "min=None $input=0 $max=1", [X, Y], np.minimum(X, Y))
    assert_layer("torch.clamp", "max=None $input=0 $min=1", [X, Y], np.maximum(X, Y))
    assert_layer("torch.where", "input=2.0 $condition=0 $other=1", [X > 0, Y], np.where(X > 0, 2, Y))


def test_a_slice_is_overwritten():
    expected, source = X.copy(), random(5, 1)
    expected[:, 1, :, ::2] = source
    settings = "dims=(1,3) ends=(0,2147483647) selects=(1,2147483647) starts=(0,0) steps=(0,2)"
    assert_layer("Tensor.slice_copy", settings, [X, source], expected)


@pytest.mark.parametrize(("mode", "in_numpy"), [("zeros", "constant"), ("replicate", "edge"), ("circular", "wrap")])
def test_same_padding_puts_the_odd_element_last(mode, in_numpy):
    weight, bias = random(2, 3, 4), random(2)
    expected = np.einsum("ncwk,ock->now", windows(padded(SIGNAL, (1, 2), mode=in_numpy), 4), weight) + bias[:, None]
    settings = f"bias=True padding=same padding_mode={mode}"
    assert_layer("nn.Conv1d", settings, [SIGNAL], expected, weight=weight, bias=bias)
    assert_layer("nn.Conv1d", settings, [SIGNAL[0]], expected[0], weight=weight, bias=bias)


@pytest.mark.skipif(IS_OLD_RUNTIME, reason=OLD_RUNTIME)
def test_a_deformable_convolution_with_whole_offsets_reads_a_shifted_image():
    weight, offsets = random(3, 4, 2, 2), np.tile(np.float32([0, 1]), 4)[:, None, None] * np.ones((2, 8, 4, 5), "f4")
    expected = np.einsum("nchwij,ocij->nohw", windows(padded(X, (0, 1))[..., 1:], 2, 2), weight)
    assert_layer("torchvision.ops.DeformConv2d", "bias=False groups=1", [X, offsets], expected, weight=weight)


def test_what_an_average_counts_when_it_rounds_up():
    settings = "ceil_mode=True kernel_size=(3) padding=(1) stride=(2) count_include_pad="
    inside = windows(padded(SIGNAL, (1, 2), **NO_ZEROS), 3)[:, :, ::2]
    with_padding = windows(padded(padded(SIGNAL, (1, 1)), (0, 1), **NO_ZEROS), 3)[:, :, ::2]
    assert_layer("F.avg_pool1d", settings + "False", [SIGNAL], np.nanmean(inside, -1))
    assert_layer("F.avg_pool1d", settings + "True", [SIGNAL], np.nanmean(with_padding, -1))
    assert_layer("F.avg_pool1d", settings + "True divisor_override=5", [SIGNAL], np.nansum(inside, -1) / 5)


def test_the_indices_of_maxima_count_within_a_channel():
    pairs = SIGNAL.reshape(2, 3, 5, 2)
    expected = [pairs.max(-1), pairs.argmax(-1) + np.arange(0, 10, 2)]
    assert_layer("F.max_pool1d", "kernel_size=(2) return_indices=True stride=None", [SIGNAL], expected)


@pytest.mark.parametrize(("old", "new"), [(14, 46), (10, 23), (26, 22), (6, 74), (9, 4)])
def test_the_nearest_pixel_is_found_in_float32(old, new):
    x, sources = random(1, 2, old), (np.arange(new, dtype="f4") * (np.float32(old) / np.float32(new))).astype(int)
    assert_layer("F.upsample_nearest", f"size=({new})", [x], x[..., sources])


@pytest.mark.parametrize(
    ("settings", "places"),
    [
        ("align_corners=False scale_factor=(1.55)", (np.arange(15) + 0.5) / 1.55 - 0.5),
        ("align_corners=False recompute_scale_factor=True scale_factor=(1.55)", (np.arange(15) + 0.5) / 1.5 - 0.5),
        ("align_corners=True scale_factor=(1.55)", np.linspace(0, 9, 15)),
    ],
)
def test_where_linear_resizing_samples(settings, places):
    expected = np.apply_along_axis(lambda row: np.interp(places, np.arange(10), row), -1, SIGNAL)
    assert_layer("F.interpolate", f"mode=linear {settings}", [SIGNAL], expected)


def test_folding_adds_up_what_overlaps():
    columns, expected = random(1, 4, 6), np.zeros((1, 1, 3, 4))
    for i, j in itertools.product(range(2), repeat=2):
        expected[0, 0, i : i + 2, j : j + 3] += columns[0, 2 * i + j].reshape(2, 3)
    assert_layer("F.fold", "kernel_size=(2,2) output_size=(3,4)", [columns], expected)


def test_a_short_time_fourier_transform():
    x, window = random(2, 40), random(6)
    frames = windows(padded(x, (4, 4), mode="reflect"), 8)[:, ::3] * padded(window, (1, 1))
    spectrum = np.fft.rfft(frames).swapaxes(1, 2)
    settings = "center=True hop_length=3 n_fft=8 return_complex=False win_length=6 $input=0 $window=1"
    assert_layer("torch.stft", settings, [x, window], np.stack([spectrum.real, spectrum.imag], -1))


def gru_step(from_input, from_state, hidden, cell):
    (r, z, n), (state_r, state_z, state_n) = np.split(from_input, 3, -1), np.split(from_state, 3, -1)
    keep = sigmoid(z + state_z)
    return (1 - keep) * np.tanh(n + sigmoid(r + state_r) * state_n) + keep * hidden, cell


def lstm_step(from_input, from_state, hidden, cell):
    i, f, g, o = np.split(from_input + from_state, 4, -1)
    cell = sigmoid(f) * cell + sigmoid(i) * np.tanh(g)
    return sigmoid(o) * np.tanh(cell), cell


@pytest.mark.parametrize(("op", "gates", "step"), [("nn.GRU", 3, gru_step), ("nn.LSTM", 4, lstm_step)])
def test_two_recurrent_layers_in_both_directions(op, gates, step):
    x, firsts, weights, lasts = random(2, 5, 6), [random(4, 2, 3), random(4, 2, 3, seed=1)], {}, []
    steps = x
    for layer in range(2):
        both = []
        for direction, suffix in enumerate((f"l{layer}", f"l{layer}_reverse")):
            shapes = {"weight_ih": (6,), "weight_hh": (3,), "bias_ih": (), "bias_hh": ()}
            own = {
                name: random(gates * 3, *rest, seed=len(weights) + i) for i, (name, rest) in enumerate(shapes.items())
            }
            weights |= {f"{name}_{suffix}": values for name, values in own.items()}
            (hidden, cell), outputs = (first[2 * layer + direction] for first in firsts), np.zeros((2, 5, 3))
            for time in range(5)[:: -1 if direction else 1]:
                from_input = steps[:, time] @ own["weight_ih"].T + own["bias_ih"]
                hidden, cell = step(from_input, hidden @ own["weight_hh"].T + own["bias_hh"], hidden, cell)
                outputs[:, time] = hidden
            both.append(outputs)
            lasts.append((hidden, cell))
        steps = np.concatenate(both, -1)
    settings = "batch_first=True bias=True bidirectional=True hidden_size=3 num_layers=2"
    states = gates - 2
    expected = [steps, *map(np.stack, zip(*lasts, strict=True))]
    assert_layer(op, settings, [x, *firsts[:states]], expected[: 1 + states], **weights)


def test_attention_hides_what_a_boolean_mask_marks():
    x, hidden = random(5, 2, 6), np.triu(np.ones((5, 5), bool), 1)
    weights = {"in_proj_weight": random(18, 6), "in_proj_bias": random(18), "out_proj.weight": random(6, 6)}
    projected = x @ weights["in_proj_weight"].T + weights["in_proj_bias"]
    query, key, value = projected.reshape(5, 2, 3, 2, 3).transpose(2, 1, 3, 0, 4)
    shares = softmax(np.where(hidden, -np.inf, query @ key.swapaxes(2, 3) / 3**0.5))
    expected = (shares @ value).transpose(2, 0, 1, 3).reshape(5, 2, 6) @ weights["out_proj.weight"].T
    settings = "embed_dim=6 num_heads=2 $attn_mask=1"
    assert_layer("nn.MultiheadAttention", settings, [x, hidden], [expected, shares.mean(1)], **weights)


def test_sizes_that_are_computed_stay_free():
    lines = [
        "pnnx.Input in 0 1 0 #0=(?,4,?,?)f32",
        "pnnx.Expression half 1 1 0 1 expr=floor_divide(size(@0,2),2)",
        "pnnx.SliceIndexes ends 1 1 1 2 indexes=(@0,-1)",
        "Tensor.slice cut 2 1 0 2 3 dims=(2,3) starts=(0,1) steps=(1,1) $input=0 $ends=2",
        "pnnx.Expression amounts 1 1 3 4 expr=[0,remainder(size(@0,3),3)]",
        "F.pad pad 2 1 3 4 5 mode=constant value=None $input=3 $pad=4",
        "pnnx.Expression shape 1 1 0 6 expr=[int(size(@0,0)),-1]",
        "Tensor.reshape flat 2 1 5 6 7 $input=5 $shape=6",
        "pnnx.Output out 1 0 7",
    ]
    converted = convert(netloupe.load(param(*lines)))
    for x in X, random(3, 4, 8, 7):
        cut = x[:, :, : x.shape[2] // 2, 1:-1]
        assert_gives([padded(cut, (0, cut.shape[3] % 3)).reshape(len(x), -1)], run(converted, x))


def test_indices_may_be_computed():
    lines = ["pnnx.Input x 0 1 0 #0=(2,4,5,6)f32", "pnnx.Input i 0 1 1 #1=(2,3)i64"]
    lines += ["pnnx.Expression list 1 1 1 2 expr=[None,@0]", "Tensor.index pick 2 1 0 2 3 $input=0 $expr=2"]
    assert_gives([X[:, INDICES]], run(convert(netloupe.load(param(*lines))), X, INDICES))


def test_a_network_has_a_node_for_each_layer():
    assert op_types(convert(opened(samples()["convolution"]))) == ["Conv", "Mul", "ReduceMean"]


@pytest.mark.parametrize(
    ("op", "settings", "reason"),
    [
        ("F.dropout", "p=0.5 training=True", "random numbers"),
        ("F.interpolate", "align_corners=True antialias=True mode=bilinear size=(2,2)", "smooths"),
        ("F.upsample_nearest", "scale_factor=(1.1,1.1)", "different pixels"),
        ("pnnx.Expression", "expr=mystery(@0)", "mystery"),
    ],
)
def test_what_is_not_exact_is_refused(op, settings, reason):
    with pytest.raises(netloupe.ModelError, match=reason):
        convert(opened(one_layer(op, settings, [X], {})))
