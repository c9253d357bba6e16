"""Small PyTorch and TensorFlow models, converted by coremltools. What the source computes is the expected result."""

import gc

import numpy as np
import pytest

import netloupe
from tests.convert.running import convert, run
from tests.coreml.program.builders import codes, noise

ct = pytest.importorskip("coremltools")
torch = pytest.importorskip("torch")
tf = pytest.importorskip("tensorflow")
nn, F = torch.nn, torch.nn.functional

FORMS = {
    "iOS15 float32": {"minimum_deployment_target": ct.target.iOS15, "compute_precision": ct.precision.FLOAT32},
    "iOS18 float16": {"minimum_deployment_target": ct.target.iOS18},
}


@pytest.fixture(autouse=True)
def _no_collections(monkeypatch):
    """The converter ends with a full one, which takes a second once TensorFlow and PyTorch are imported."""
    monkeypatch.setattr(gc, "collect", lambda: 0)


class Net(nn.Module):
    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, x):
        return self.function(x, *self.layers)


def attention(x, project):
    batch, steps, _ = x.shape
    q, k, v = (part.reshape(batch, steps, 2, 4).transpose(1, 2) for part in project(x).chunk(3, -1))
    hidden = torch.arange(steps)[None] > torch.arange(steps)[:, None]
    shares = (q @ k.transpose(2, 3) / 2).masked_fill(hidden, -1e4).softmax(-1)
    return (shares @ v + F.scaled_dot_product_attention(q, k, v)).transpose(1, 2).reshape(batch, steps, 8)


def written(x):
    y = x.clone()
    y[:, 1:3, ::2] = x[:, :2, ::2] * 2
    return y.roll(1, 2).flip(1)


IMAGE, STEPS = ((1, 4, 8, 8), (1, 4, 12, 10)), ((2, 5, 8), (2, 7, 8))
torch.manual_seed(0)
TORCH = {
    "convolutions": (
        IMAGE,
        nn.Sequential(
            nn.Conv2d(4, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.Hardswish(), nn.Conv2d(8, 4, 3, 1, 2, 2, 2), nn.PReLU(4)
        ),
    ),
    "transposed": (
        IMAGE,
        nn.Sequential(
            nn.ConvTranspose2d(4, 6, 3, 2, 1, 1, groups=2), nn.Mish(), nn.ConvTranspose2d(6, 2, 2, 3, dilation=2)
        ),
    ),
    "pools": (
        IMAGE,
        nn.Sequential(
            nn.MaxPool2d(3, 2, 1, ceil_mode=True),
            nn.AvgPool2d(2, 2, 1, True),
            nn.AvgPool2d(3, 1, 1, count_include_pad=False),
        ),
    ),
    "norms": (
        IMAGE,
        nn.Sequential(
            nn.GroupNorm(2, 4), nn.InstanceNorm2d(4, affine=True), nn.LocalResponseNorm(3, 0.5), nn.Softmax(1)
        ),
    ),
    "resizes": (
        IMAGE[:1],
        nn.Sequential(
            nn.Upsample(scale_factor=2),
            nn.Upsample(scale_factor=1.5, mode="bilinear"),
            nn.UpsamplingBilinear2d(scale_factor=2),
        ),
    ),
    "resized back": (IMAGE[:1], Net(lambda x: x + F.interpolate(F.avg_pool2d(x, 2), x.shape[2:], mode="nearest"))),
    "doubled": (IMAGE, nn.Sequential(nn.Upsample(scale_factor=2), nn.Upsample(scale_factor=2, mode="bilinear"))),
    "halved": (((1, 300, 2), (1, 602, 2)), Net(lambda x: x[:, : torch.as_tensor(x.shape[1] * 0.5).int()])),
    "paddings": (
        IMAGE,
        nn.Sequential(
            nn.ReflectionPad2d((1, 2, 0, 3)), nn.ReplicationPad2d(1), nn.ConstantPad2d(1, 2.0), nn.PixelShuffle(2)
        ),
    ),
    "head": (IMAGE, nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 6), nn.GELU(), nn.LogSoftmax(1))),
    "flattened": (
        IMAGE,
        Net(lambda x: x.flatten(2).transpose(1, 2).reshape(x.shape[0], x.shape[2], -1)[:, 1:, : x.shape[3]]),
    ),
    "warped": (IMAGE, Net(lambda x: F.grid_sample(x, x[:, :2].permute(0, 2, 3, 1) * 0.1, align_corners=False))),
    "written": (STEPS[:1], Net(written)),
    "attention": (STEPS, Net(attention, nn.Linear(8, 24))),
    "encoder": (STEPS[:1], nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)),
    "lstm": (STEPS, Net(lambda x, layer: layer(x)[0], nn.LSTM(8, 3, 2, batch_first=True, bidirectional=True))),
    "gru": (STEPS, Net(lambda x, layer: layer(x)[0], nn.GRU(8, 3, batch_first=True, bidirectional=True))),
    "rnn": (STEPS, Net(lambda x, layer: layer(x)[0], nn.RNN(8, 3, batch_first=True))),
    "ranked": (
        STEPS,
        Net(lambda x: x.topk(3)[0].cumsum(1).tril() + torch.ones_like(x[..., :3]).repeat(1, 1, 2)[..., 3:]),
    ),
}


def assert_computes(path, x, expected, is_float16, **options):
    model = netloupe.load(path, **options)
    assert [finding for finding in netloupe.check(model) if finding.severity != "info"] == []
    (got,) = run(convert(model), x.astype(model.graph.inputs[0].dtype))
    assert got.shape == expected.shape
    np.testing.assert_allclose(got, expected, atol=(1e-2 if is_float16 else 1e-5) * np.abs(expected).max())
    assert (model.graph.outputs[0].shape, model.uncounted) == (expected.shape, [])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("name", "is_flexible"), [(name, bool(i)) for name in TORCH for i in range(len(TORCH[name][0]))]
)
def test_pytorch(tmp_path, name, form, is_flexible):
    shapes, net = TORCH[name]
    first, last = shapes[0], shapes[-is_flexible]
    sizes = [a if a == b else ct.RangeDim(2, 1024, a) for a, b in zip(first, last, strict=True)]
    traced = torch.jit.trace(net.eval(), torch.from_numpy(noise(*first)), check_trace=False)
    path, x = tmp_path / "net.mlpackage", noise(*last)
    ct.convert(traced, inputs=[ct.TensorType("x", sizes)], skip_model_load=True, **FORMS[form]).save(str(path))
    expected = net(torch.from_numpy(x)).detach().numpy()
    assert_computes(path, x, expected, "float16" in form, inputs={"x": last})
    if is_flexible:
        free = [a if a == b else f"size{axis}" for axis, (a, b) in enumerate(zip(first, last, strict=True))]
        model = netloupe.load(path, inputs={"x": free})
        (got,) = run(convert(model), x.astype(model.graph.inputs[0].dtype))
        np.testing.assert_allclose(got, expected, atol=1e-2 * np.abs(expected).max())


def test_a_cache_at_a_position_that_is_fed(tmp_path):
    class Cached(nn.Module):
        def __init__(self):
            super().__init__()
            self.table = nn.Embedding(20, 4)
            self.register_buffer("cache", torch.zeros(1, 6, 4))

        def forward(self, tokens, mask):
            end = mask.shape[-1]
            self.cache[:, end - tokens.shape[-1] : end] = self.table(tokens)
            return (self.cache[:, :end] * mask[..., None]).sum(1)

    net, tokens, mask = Cached().eval(), codes((1, 2), 0, 20, "int32"), noise(1, 5)
    traced = torch.jit.trace(net, (torch.from_numpy(tokens), torch.ones(1, 2)))
    inputs = [
        ct.TensorType(name, (1, ct.RangeDim(1, 6)), dtype)
        for name, dtype in (("tokens", np.int32), ("mask", np.float32))
    ]
    states = [ct.StateType(ct.TensorType(shape=(1, 6, 4)), "cache")]
    net.cache.zero_()
    made = ct.convert(traced, inputs=inputs, states=states, skip_model_load=True, **FORMS["iOS18 float16"])
    made.save(str(tmp_path / "net.mlpackage"))
    net.cache.zero_()
    expected = net(torch.from_numpy(tokens), torch.from_numpy(mask)).detach().numpy()
    for sizes in ((2, 5), ("steps", "seen")):
        model = netloupe.load(tmp_path / "net.mlpackage", inputs={"tokens": (1, sizes[0]), "mask": (1, sizes[1])})
        got, cache = run(convert(model), tokens, mask)
        np.testing.assert_allclose(got, expected, atol=1e-2)
        np.testing.assert_allclose(cache, net.cache.detach().numpy(), atol=1e-2)


def looped(x):
    def step(index, total):
        return index + 1, tf.tanh(total) + x

    return tf.while_loop(lambda index, total: index < 3, step, (0, x))[1]


def keras_layers(make):
    def build(shape):
        keras = pytest.importorskip("tf_keras")
        keras.utils.set_random_seed(0)
        return keras.Sequential([keras.Input(batch_shape=shape), *make(keras.layers)])

    return build


NHWC, KERNEL = (2, 7, 6, 4), noise(3, 2, 4, 4)
TENSORFLOW = {
    "atrous": (NHWC, lambda _: lambda x: tf.nn.atrous_conv2d(x, KERNEL, 2, "SAME")),
    "transposed": (NHWC, lambda _: lambda x: tf.nn.conv2d_transpose(x, KERNEL, (2, 13, 18, 4), (2, 3), "SAME")),
    "pools": (NHWC, lambda _: lambda x: tf.nn.avg_pool2d(tf.nn.max_pool2d(x, 2, 1, "SAME"), 3, 2, "SAME")),
    "nearest": (NHWC, lambda _: lambda x: tf.image.resize(x, (10, 14), "nearest")),
    "old nearest": (NHWC, lambda _: lambda x: tf.compat.v1.image.resize_nearest_neighbor(x, (10, 14))),
    "bilinear": (NHWC, lambda _: lambda x: tf.compat.v1.image.resize_bilinear(tf.image.resize(x, (10, 5)), (4, 9))),
    "crops": (
        (1, 7, 6, 4),
        lambda _: lambda x: tf.image.crop_and_resize(x, [[0.1, 0.2, 0.9, 0.7], [-0.3, 0, 0.6, 1.0]], [0, 0], (3, 4)),
    ),
    "blocks": (NHWC, lambda _: lambda x: tf.nn.space_to_depth(tf.nn.depth_to_space(x, 2)[:, 2:] * 2, 3)),
    "lrn": (NHWC, lambda _: lambda x: tf.nn.l2_normalize(tf.nn.lrn(x, 1, 2.0, 0.3), (1, 2, 3))),
    "branch": (NHWC, lambda _: lambda x: tf.cond(tf.reduce_sum(x) > 0, lambda: x * 2, lambda: tf.abs(x))),
    "loop": (NHWC, lambda _: looped),
    "lstm": (
        (2, 5, 4),
        keras_layers(lambda k: [k.Bidirectional(k.LSTM(3, return_sequences=True)), k.LSTM(2, go_backwards=True)]),
    ),
    "gru": ((2, 5, 4), keras_layers(lambda k: [k.GRU(3, return_sequences=True), k.SimpleRNN(2)])),
    "separable": (
        NHWC,
        keras_layers(
            lambda k: [
                k.SeparableConv2D(6, 3, 2, "same", depth_multiplier=2),
                k.LayerNormalization(),
                k.Dense(3, "selu"),
            ]
        ),
    ),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", TENSORFLOW)
def test_tensorflow(tmp_path, name, form):
    shape, build = TENSORFLOW[name]
    function, x, path = tf.function(build(shape)), noise(*shape), tmp_path / "net.mlpackage"
    concrete = function.get_concrete_function(tf.TensorSpec(shape, name="x"))
    ct.convert([concrete], source="tensorflow", skip_model_load=True, **FORMS[form]).save(str(path))
    assert_computes(path, x, function(x).numpy(), "float16" in form)
