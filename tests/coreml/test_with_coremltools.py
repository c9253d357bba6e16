"""Networks that coremltools writes, against the PyTorch and Keras models that they come from, and its own schema."""

import copy
import warnings

import numpy as np
import pytest

import netloupe
from netloupe.formats.coreml.catalog import AttributeExtra, OperatorExtra, WeightExtra, members
from tests.convert.running import convert, run

ct = pytest.importorskip("coremltools")
torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional
pytestmark = pytest.mark.filterwarnings("ignore")

IMAGE, VOLUME, STEPS = (2, 4, 7, 8), (1, 4, 5, 6, 7), (5, 2, 4)
TYPES = {1: "float64", 2: "float32", 8: "bool", 9: "string", 12: "bytes"}


def test_the_catalogue_has_every_field_of_the_schema():
    schema = ct.proto.NeuralNetwork_pb2
    unions = {
        "layer": (schema.NeuralNetworkLayer, {130, 500}),
        "activation": (schema.ActivationParams, set()),
        "model": (ct.proto.Model_pb2.Model, {200, 201, 202, 303, 403, 500, 502}),
    }
    for union, (message, read_elsewhere) in unions.items():
        fields = {field.number: field.message_type for field in message.DESCRIPTOR.oneofs[0].fields}
        assert set(members(union)) == set(fields) - read_elsewhere
        for number, operator in members(union).items():
            paths = [WeightExtra.of(weight).path for weight in operator.weights]
            covered = {*OperatorExtra.of(operator).others, *(path[0] for path in paths)}
            for attribute in operator.attributes:
                holder, within = fields[number], AttributeExtra.of(attribute).within
                for step in within:
                    holder = holder.fields_by_number[step].message_type
                numbers = [attribute.id] if attribute.id else list(map(int, attribute.enum))
                covered.update(
                    within[:1] or [*numbers, *[numbers[0] + 1] * (attribute.type == "labels")] if numbers else ()
                )
                if attribute.id and (field := holder.fields_by_number[attribute.id]).message_type is None:
                    assert attribute.type == TYPES.get(field.type, "int64") + "[]" * (field.label == 3)
            assert covered >= set(fields[number].fields_by_number), operator.name


class Module(nn.Module):
    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, x):
        return self.function(x, *self.parts)


def first(layer):
    return Module(lambda x, part: part(x)[0], layer)


TORCH = {
    "conv": (IMAGE, lambda: nn.Sequential(nn.Conv2d(4, 6, (2, 3), (2, 1), (1, 2), (1, 2), 2), nn.ReLU6())),
    "conv1d": (STEPS, lambda: nn.Sequential(nn.Conv1d(2, 4, 3, padding="same"), nn.PReLU(), nn.BatchNorm1d(4))),
    "conv3d": (VOLUME, lambda: nn.Sequential(nn.Conv3d(4, 6, (1, 2, 3), 2, 1, groups=2), nn.BatchNorm3d(6))),
    "deconv": (IMAGE, lambda: nn.ConvTranspose2d(4, 6, 3, 2, 1, 1, groups=2)),
    "deconv-dilated": (IMAGE, lambda: nn.ConvTranspose2d(4, 6, (2, 3), (3, 2), (0, 1), dilation=2)),
    "deconv3d": (VOLUME, lambda: nn.ConvTranspose3d(4, 6, (1, 2, 3), 2, (0, 1, 1), groups=2)),
    "pools": (IMAGE, lambda: nn.Sequential(nn.MaxPool2d(3, 2, 1, ceil_mode=True), nn.AvgPool2d(2, 1, 1))),
    "pool-ceil": (IMAGE, lambda: nn.AvgPool2d(3, 2, 1, ceil_mode=True)),
    "pool-ceil-excluding": (IMAGE, lambda: nn.AvgPool2d(3, 3, 1, ceil_mode=True, count_include_pad=False)),
    "pool-ceil-unpadded": (IMAGE, lambda: nn.AvgPool2d(3, 3, ceil_mode=True)),
    "pools3d": (VOLUME, lambda: nn.Sequential(nn.AvgPool3d(3, 2, 1), nn.MaxPool3d(2, 1, 1))),
    "norms": (
        IMAGE,
        lambda: nn.Sequential(nn.InstanceNorm2d(4, affine=True), nn.GroupNorm(2, 4), nn.LayerNorm([7, 8])),
    ),
    "lrn": (IMAGE, lambda: nn.LocalResponseNorm(3, 0.5)),
    "layer-norm": (STEPS, lambda: nn.Sequential(nn.LayerNorm(4), nn.Linear(4, 3), nn.LogSoftmax(-1))),
    "activations": (
        IMAGE,
        lambda: nn.Sequential(nn.Hardswish(), nn.GELU(), nn.SiLU(), nn.Mish(), nn.ELU(), nn.Softplus()),
    ),
    "nearest": (IMAGE, lambda: nn.Upsample(scale_factor=(2, 3))),
    "bilinear": (IMAGE, lambda: nn.Upsample(scale_factor=2, mode="bilinear")),
    "bilinear-sized": (IMAGE, lambda: nn.Upsample((10, 5), mode="bilinear")),
    "bilinear-corners": (IMAGE, lambda: nn.Upsample((10, 13), mode="bilinear", align_corners=True)),
    "shuffle": (IMAGE, lambda: nn.Sequential(nn.PixelShuffle(2), nn.ReflectionPad2d((1, 2, 3, 0)))),
    "rnn": ((5, 1, 4), lambda: first(nn.RNN(4, 3, nonlinearity="relu"))),
    "lstm": (STEPS, lambda: first(nn.LSTM(4, 3, 2))),
    "bilstm": (STEPS, lambda: first(nn.LSTM(4, 3, bidirectional=True, batch_first=True))),
    "gru": (STEPS, lambda: first(nn.GRU(4, 3))),
    "attention": (STEPS, lambda: nn.TransformerEncoderLayer(4, 2, 8, 0)),
    "embedding": (STEPS, lambda: Module(lambda x, table: table((x.abs() * 3).long()), nn.Embedding(20, 3))),
    "slices": (IMAGE, lambda: Module(lambda x: torch.cat([x[:, -1, 1::2], x.flip(1)[:, 0, :3]], 1).tril())),
    "sorting": (STEPS, lambda: Module(lambda x: x.topk(2)[0].cumsum(0) + x.argmax(-1, True) + x.sort()[0][..., 1:3])),
    "masks": (STEPS, lambda: Module(lambda x: torch.where(x > 0, x.sqrt(), x.masked_fill(x < -1, 2) % 0.75))),
    "statistics": (IMAGE, lambda: Module(lambda x: x.std((2, 3)) + x.norm(dim=(2, 3)) + x.logsumexp((2, 3)))),
    "einsum": (IMAGE, lambda: Module(lambda x: torch.einsum("nchw,nchv->ncwv", x, F.normalize(x, dim=-1)))),
}


def assert_agrees(specification, x, expected, tolerance=1e-4, **options):
    model = netloupe.load(specification.SerializeToString(), **options)
    assert [str(finding) for finding in netloupe.check(model) if finding.severity == "error"] == []
    assert model.graph.outputs[0].shape == expected.shape
    np.testing.assert_allclose(run(convert(model), x)[0], expected, rtol=tolerance, atol=tolerance)


def converted(module, x, shape=None):
    inputs = [ct.TensorType("x", shape or x.shape)]
    with warnings.catch_warnings(action="ignore"):
        traced = torch.jit.trace(module.eval(), x, check_trace=False)
    return ct.convert(traced, inputs=inputs, convert_to="neuralnetwork", minimum_deployment_target=ct.target.iOS14)


@pytest.mark.parametrize("name", TORCH)
def test_a_converted_pytorch_model_computes_the_same(name):
    torch.manual_seed(0)
    module, x = TORCH[name][1](), torch.randn(TORCH[name][0])
    for parameter in module.parameters():
        nn.init.uniform_(parameter, -1, 1)
    assert_agrees(converted(module, x).get_spec(), x.numpy(), module(x).detach().numpy())


def test_a_flexible_model_computes_the_same_at_another_size():
    module = Module(lambda x, conv: conv(x).flatten(2).transpose(1, 2).reshape(x.shape[0], -1), nn.Conv2d(4, 2, 3))
    shape, x = (2, 4, ct.RangeDim(3, 20, 7), ct.RangeDim(3, 20, 8)), torch.randn(2, 4, 11, 5)
    specification = converted(module, torch.randn(IMAGE), shape).get_spec()
    assert_agrees(specification, x.numpy(), module(x).detach().numpy(), inputs={"x": x.shape})


@pytest.mark.parametrize("mode", ["_linear_quantization", "_lookup_table_quantization_linear"])
@pytest.mark.parametrize("bits", [1, 3, 6, 8, 16])
def test_quantised_weights_are_those_that_coremltools_decodes(mode, bits):
    from coremltools.models.neural_network import quantization_utils as tools

    parts = nn.Conv2d(4, 6, 3), nn.ConvTranspose2d(6, 4, 2, groups=2), nn.Linear(7, 5), nn.LSTM(5, 3)
    module = Module(lambda x, conv, deconv, dense, lstm: lstm(dense(deconv(conv(x))[0]))[0], *parts)
    coded = tools._quantize_spec_weights(converted(module, torch.randn(IMAGE)).get_spec(), bits, mode)
    ours = netloupe.load(coded.SerializeToString()).graph.weights
    assert any(tensor.quantization or tensor.dtype == "float16" for tensor in ours)
    if bits == 16:
        assert all(np.isfinite(tensor.numpy()).all() and tensor.nbytes <= 4 * tensor.size for tensor in ours)
        np.testing.assert_array_equal(ours[0].numpy(), parts[0].weight.detach().half().numpy())
        return
    plain = copy.deepcopy(coded)
    tools._dequantize_nn_spec(plain.neuralNetwork)
    for tensor, expected in zip(ours, netloupe.load(plain.SerializeToString()).graph.weights, strict=True):
        np.testing.assert_allclose(tensor.dequantized(), expected.numpy(), atol=1e-6)


KERAS = {
    "deconv-same": (
        (1, 5, 6, 3),
        lambda k: [k.Conv2DTranspose(2, 3, 2, "same"), k.Conv2DTranspose(2, (4, 1), 3, "same")],
    ),
    "deconv-valid": ((1, 5, 6, 3), lambda k: [k.Conv2DTranspose(2, 2, 3), k.Cropping2D(((1, 0), (2, 1)))]),
    "same": (
        (1, 7, 6, 3),
        lambda k: [k.SeparableConv2D(4, 4, 2, "same", depth_multiplier=2), k.AvgPool2D(3, 2, "same")],
    ),
    "resizing": ((1, 5, 6, 3), lambda k: [k.UpSampling2D(interpolation="bilinear"), k.UpSampling2D(3), k.Flatten()]),
    "volume": ((1, 4, 5, 6, 3), lambda k: [k.Conv3D(2, 2, 2, "same"), k.MaxPool3D(2, 1, "same"), k.GlobalAvgPool3D()]),
    "lstm": ((2, 5, 3), lambda k: [k.LSTM(4, return_sequences=True, go_backwards=True), k.Bidirectional(k.LSTM(2))]),
    "simple-rnn": ((2, 5, 3), lambda k: [k.SimpleRNN(4, return_sequences=True), k.LayerNormalization()]),
    "gru": ((2, 5, 3), lambda k: [k.GRU(4), k.Dense(3, "softmax")]),
}


@pytest.mark.parametrize("name", KERAS)
def test_a_converted_keras_model_computes_the_same(name):
    keras, tf = pytest.importorskip("tf_keras"), pytest.importorskip("tensorflow")
    shape, layers = KERAS[name]
    source = keras.Sequential([keras.Input(batch_shape=shape), *layers(keras.layers)])
    x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    function = tf.function(source).get_concrete_function(tf.TensorSpec(shape))
    model = ct.convert([function], "tensorflow", convert_to="neuralnetwork", minimum_deployment_target=ct.target.iOS14)
    assert_agrees(model.get_spec(), x, source(x).numpy())
