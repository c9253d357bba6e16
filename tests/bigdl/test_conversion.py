"""Expected values are the library's definitions, written out in NumPy, or what it computed for the corpus."""

import itertools
import json

import numpy as np
import pytest

import netloupe
from tests.bigdl.builders import Encoded, inner, module, tensor, tensor_value, with_storages
from tests.convert.running import convert, op_types, run
from tests.wire.encoding import field, packed

DLLIB = "com.intel.analytics.bigdl.dllib.nn."


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


X, SEQUENCE = noise(2, 4, 5, 6), noise(2, 4, 3)


class File:
    """Collects the storages of the weights that its modules have."""

    def __init__(self):
        self.storages = {}

    def tensor(self, array):
        self.storages[len(self.storages) + 1] = array.ravel().tolist()
        return tensor(len(self.storages), *array.shape)

    def module(self, op, *weights, **settings):
        return module(op, op, parameters=[self.tensor(weight) for weight in weights], **settings)

    def convert(self, root, *inputs):
        sizes = {f"input{n if len(inputs) > 1 else ''}": x.shape for n, x in enumerate(inputs, 1)}
        return convert(netloupe.load(with_storages(root, self.storages), inputs=sizes))

    def run(self, root, *inputs):
        return run(self.convert(root, *inputs), *inputs)


def apply(op, *inputs, weights=(), **settings):
    file = File()
    return file.run(file.module(op, *weights, **settings), *inputs)[0]


def assert_close(got, expected):
    assert got.shape == np.shape(expected)
    np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-5)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def patches(x, height, width):
    """Of an NCHW image: n, c, y, x and the window's two axes."""
    return np.lib.stride_tricks.sliding_window_view(x, (height, width), (2, 3))


@pytest.mark.parametrize(
    ("op", "settings", "expected"),
    [
        ("Dropout", {"initP": 0.25}, X),
        ("Dropout", {"initP": 0.25, "scale": False}, X * 0.75),
        ("SpatialDropout2D", {"initP": 0.25}, X * 0.75),
        ("GaussianNoise", {"stddev": 1.0}, X),
        ("RReLU", {"lower": 0.25, "upper": 0.75}, np.where(X > 0, X, X / 2)),
        ("Threshold", {"th": 0.5, "v": 3.0}, np.where(X > 0.5, X, 3)),
        ("Power", {"power": 2.0, "scale": 3.0, "shift": 1.0}, (3 * X + 1) ** 2),
        ("SoftPlus", {"beta": 2.0}, np.log1p(np.exp(2 * X)) / 2),
        ("ops.Round", {}, np.floor(X + 0.5)),
        ("SoftMax", {}, softmax(X, 1)),
        (f"{DLLIB}SoftMax", {}, softmax(X, 3)),
        ("SoftMin", {}, softmax(-X, 1)),
        ("Normalize", {"p": 1.0, "eps": 0.5}, X / (abs(X).sum(1, keepdims=True) + 0.5)),
        ("Sum", {"dimension": 1, "nInputDims": 3}, X.sum(1)),
        ("Mean", {"dimension": -1, "squeeze": False}, X.mean(3, keepdims=True)),
        ("Min", {"dim": 3}, X.min(2)),
        ("Select", {"dimension": 2, "index": -1}, X[:, -1]),
        ("Narrow", {"dimension": 3, "offset": 2, "length": -2}, X[:, :, 1:-1]),
        ("Reverse", {"dim": 2}, X[:, ::-1]),
        ("Unsqueeze", {"pos": [1, 3]}, X[None, :, :, None]),
        ("Replicate", {"nFeatures": 2, "dim": 1, "nDim": 3}, np.stack([X, X], 1)),
        ("Padding", {"dim": 1, "pad": 1, "nInputDim": 3, "value": 7.0, "nIndex": 2}, np.insert(X, 3, 7, 1)),
        ("Padding", {"dim": 2, "pad": -1, "nInputDim": 4}, np.insert(X, 0, 0, 1)),
        ("Cropping2D", {"heightCrop": [1, 0], "widthCrop": [2, 1], "dataFormat": "NHWC"}, X[:, 1:, 2:-1]),
        ("UpSampling2D", {"size": [2, 3]}, X.repeat(2, 2).repeat(3, 3)),
        ("SpatialAveragePooling", {"globalPooling": True, "divide": False}, X.sum((2, 3), keepdims=True)),
    ],
    ids=lambda item: item.rpartition(".")[2] if isinstance(item, str) else "",
)
def test_a_layer_without_weights(op, settings, expected):
    assert_close(apply(op, X, **settings), expected)


@pytest.mark.parametrize(("rounds_up", "counts_padding"), list(itertools.product([False, True], repeat=2)))
def test_an_average_counts_the_padding_but_not_what_hangs_over_it(rounds_up, counts_padding):
    padded = np.pad(X, [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=0 if counts_padding else np.nan)
    columns = [np.nanmean(padded[:, :, 0:3, x : x + 3], (2, 3)) for x in range(0, 7 if rounds_up else 5, 2)]
    settings = {"kW": 3, "kH": 3, "dW": 2, "dH": 2, "padW": 1, "padH": 1}
    got = apply("SpatialAveragePooling", X, ceilMode=rounds_up, countIncludePad=counts_padding, **settings)
    assert_close(got[:, :, 0], np.stack(columns, -1))


def test_a_grouped_convolution_is_one_conv():
    file, weight, bias = File(), noise(2, 3, 2, 2, 3), noise(6)
    root = file.module(
        "SpatialConvolution", weight, bias, nInputPlane=4, nOutputPlane=6, kernelW=3, kernelH=2, nGroup=2
    )
    converted = file.convert(root, X)
    expected = np.einsum("ngcyxhw,gochw->ngoyx", patches(X, 2, 3).reshape(2, 2, 2, 4, 4, 2, 3), weight)
    assert op_types(converted) == ["Conv"]
    assert_close(run(converted, X)[0], expected.reshape(2, 6, 4, 4) + bias[:, None, None])


def test_same_padding_with_the_channels_last():
    weight = noise(1, 2, 3, 4, 2)
    settings = {"nInputPlane": 4, "nOutputPlane": 2, "kernelW": 3, "kernelH": 2, "padW": -1, "padH": -1}
    got = apply(
        "SpatialConvolution", X.transpose(0, 2, 3, 1), weights=[weight], withBias=False, format="NHWC", **settings
    )
    padded = np.pad(X, [(0, 0), (0, 0), (0, 1), (1, 1)])
    assert_close(got, np.einsum("ncyxhw,hwco->nyxo", patches(padded, 2, 3), weight[0]))


def test_a_separable_convolution_reads_its_kernel_by_rows_although_its_shape_has_the_width_first():
    file, depth, point = File(), noise(2, 4, 3, 2), noise(5, 8, 1, 1)
    stored = {"depthWeight": depth, "pointWeight": point, "bias": noise(5)}
    settings = {"nInputChannel": 4, "nOutputChannel": 5, "depthMultiplier": 2, "kW": 3, "kH": 2, "hasBias": False}
    settings |= {name: tensor_value(file.tensor(array)) for name, array in stored.items()}
    expected = np.einsum("ncyxhw,mchw,ocm->noyx", patches(X, 2, 3), depth.reshape(2, 4, 2, 3), point.reshape(5, 4, 2))
    assert_close(file.run(file.module("SpatialSeparableConvolution", **settings), X)[0], expected)


def test_a_locally_connected_layer_adds_its_bias_in_the_order_of_its_result():
    weight, bias = noise(16, 3, 24), noise(16, 3)
    got = apply("LocallyConnected2D", X, weights=[weight, bias], nInputPlane=4, nOutputPlane=3, kernelW=3, kernelH=2)
    products = np.einsum("ncyxhw,yxochw->noyx", patches(X, 2, 3), weight.reshape(4, 4, 3, 4, 2, 3))
    assert_close(got, products + bias.reshape(3, 4, 4))


def test_a_quantised_layer_keeps_its_codes():
    codes, file = np.int8([[127, -3, 40], [5, -127, 0]]), File()
    file.storages[1] = field(8, codes.tobytes()) + packed(2, [2.0, 0.1, -0.1, -0.5, 0.0, 0.0], "f")
    weight = tensor_value(tensor(1, 2, 3, offset=0, quantized=True))
    converted = file.convert(
        file.module("quantized.Linear", weight=weight, inputSize=3, outputSize=2, withBias=False), SEQUENCE[0]
    )
    assert op_types(converted) == ["DequantizeLinear", "Gemm"]
    assert_close(run(converted, SEQUENCE[0])[0], SEQUENCE[0] @ (codes * np.array([[2], [0.5]]) / 127).T)


@pytest.mark.parametrize(
    ("sizes", "placed"), [((4,), (4, 1, 1)), ((4, 1, 1), (4, 1, 1)), ((1, 5, 6), (5, 6)), ((240,), X.shape)]
)
def test_where_a_factor_meets_its_input(sizes, placed):
    weight = noise(*sizes)
    assert_close(apply("CMul", X, weights=[weight], size=list(sizes)), X * weight.reshape(placed))


def test_tables_of_equally_many_elements_are_paired_by_their_order():
    a, b = noise(2, 3), noise(3, 2)
    assert_close(apply("CSubTable", a, b), a - b.reshape(2, 3))


def test_a_lookup_counts_from_one_and_limits_norms():
    table, indices = noise(5, 3), np.float32([[1, 2], [5, 3]])
    settings = {"nIndex": 5, "nOutput": 3, "paddingValue": 2.0, "maxNorm": 1.5}
    rows = table * np.minimum(1, 1.5 / np.linalg.norm(table, axis=1, keepdims=True))
    assert_close(apply("LookupTable", indices, weights=[table], **settings), rows[[[0, 1], [4, 2]]])
    rows[1] = 0
    assert_close(apply("LookupTable", indices, weights=[table], maskZero=True, **settings), rows[[[0, 1], [4, 2]]])


def lstm_step(x, hidden, state, recurrence):
    entry, candidate, forget, exit = np.split(x + hidden @ recurrence.T, 4, 1)
    state = sigmoid(entry) * np.tanh(candidate) + sigmoid(forget) * state
    return sigmoid(exit) * np.tanh(state), state


def gru_step(x, hidden, state, gates, recurrence):
    reset, update = np.split(sigmoid(x[:, :4] + hidden @ gates.T), 2, 1)
    return (1 - update) * np.tanh(x[:, 4:] + (hidden * reset) @ recurrence.T) + update * hidden, state


def rnn_step(x, hidden, state, recurrence, bias):
    return np.tanh(x + hidden @ recurrence.T + bias), state


def peephole_step(x, hidden, state, new, see_entry, to_entry, see_forget, to_forget, see_exit, to_exit):
    entry, forget, candidate, exit = np.split(x, 4, 1)
    kept = sigmoid(forget + hidden @ to_forget.T + see_forget * state) * state
    state = kept + sigmoid(entry + hidden @ to_entry.T + see_entry * state) * np.tanh(candidate + hidden @ new.T)
    return sigmoid(exit + hidden @ to_exit.T + see_exit * state) * np.tanh(state), state


@pytest.mark.parametrize(
    ("cell", "op", "gates", "shapes", "step"),
    [
        ("LSTM", "LSTM", 4, [(8, 2)], lstm_step),
        ("GRU", "GRU", 3, [(4, 2), (2, 2)], gru_step),
        ("RnnCell", "RNN", 1, [(2, 2), (2,)], rnn_step),
        ("LSTMPeephole", "LSTM", 4, [(2, 2), *[(2,), (2, 2)] * 3], peephole_step),
    ],
)
def test_a_cell_becomes_onnxs_own(cell, op, gates, shapes, step):
    file, kernel, bias = File(), noise(2 * gates, 3), noise(2 * gates)
    weights = [noise(index + 1, *shape)[0] for index, shape in enumerate(shapes)]
    views = [file.tensor(weight) for weight in (kernel, bias, *weights)]
    projection, body = (
        module("Linear", parameters=views[:2]),
        module("Sequential", "", module("Mine", parameters=views[2:])),
    )
    topology = module(cell, inputSize=3, hiddenSize=2, cell=inner(body))
    listed = views if len(views) <= 4 else views[::-1]  # the library lists those of a larger cell in another order
    root = module("Recurrent", parameters=listed, topology=inner(topology), preTopology=inner(projection))
    converted, expected = file.convert(root, SEQUENCE), []
    hidden = state = np.zeros((2, 2))
    for x in SEQUENCE.swapaxes(0, 1):
        hidden, state = step(x @ kernel.T + bias, hidden, state, *weights)
        expected.append(hidden)
    assert op in op_types(converted)
    assert_close(run(converted, SEQUENCE)[0], np.stack(expected, 1))


def dense(file, weight):
    return file.module("Linear", weight, inputSize=weight.shape[1], outputSize=weight.shape[0], withBias=False)


def test_time_distributed_gives_zeros_for_masked_steps():
    file, x = File(), SEQUENCE.copy()
    x[1, 2] = 0
    root = module("TimeDistributed", layer=inner(module("Sigmoid")), maskZero=True)
    assert_close(file.run(root, x)[0], sigmoid(x) * x.any(2, keepdims=True))


def test_each_run_inside_a_map_has_its_own_operands():
    file, weight = File(), noise(5, 3)
    bottle = module("Bottle", "bottle", dense(file, weight), nInputDim=2)
    each = module("Sequential", "each", bottle, module("SplitTable", "split", dimension=1), module("CMulTable", "mul"))
    a, b = SEQUENCE, noise(3, 1, 3)
    for got, x in zip(file.run(module("MapTable", "map", each), a, b), (a, b), strict=True):
        assert_close(got, (x @ weight.T).prod(0))


def test_a_table_inside_an_inner_module_gets_its_length_from_outside():
    body = module(
        "Sequential",
        "body",
        module("SplitTable", dimension=2),
        module("NarrowTable", offset=2, length=2),
        module("CSubTable"),
    )
    (got,) = File().run(module("TimeDistributed", layer=inner(body)), X)
    assert_close(got, X[:, :, 1] - X[:, :, 2])


def test_argmax_counts_from_one_and_a_cast_takes_its_type_from_the_class():
    layers = (
        module("Input", "input"),
        module("tf.Const", "axis", value=tensor_value(tensor(1, 1, datatype=0))),
        module("ops.ArgMax", "best", reads=["input", "axis"]),
        module("ops.Cast", "cast", reads=["best"], module_numerics=["Float", "Long"]),
    )
    graph = module("StaticGraph", "", *layers, inputNames=["input"], outputNames=["cast"])
    (got,) = run(convert(netloupe.load(with_storages(graph, {1: packed(6, [1])}, datatype=0), inputs={"": X.shape})), X)
    assert (got.dtype, got.tolist()) == (np.int64, (X.argmax(1) + 1).tolist())


def test_default_boxes():
    def floats(*numbers):
        return Encoded(field(15, field(1, len(numbers)) + packed(5, numbers, "f")))

    got = apply("PriorBox", X, minSizes=floats(10.5), maxSizes=floats(40), _aspectRatios=floats(4), imgSize=60)
    boxes = [
        [(x + 0.5) * 10 - w / 2, (y + 0.5) * 12 - h / 2, (x + 0.5) * 10 + w / 2, (y + 0.5) * 12 + h / 2]
        for y, x, (w, h) in itertools.product(range(5), range(6), [(10, 10), (20, 20), (20, 5), (5, 20)])
    ]
    assert_close(got, [[np.ravel(boxes) / 60, np.full(480, 0.1)]])


@pytest.mark.parametrize(
    ("op", "settings", "reason"),
    [
        ("Recurrent", {"topology": inner(module("LSTM", inputSize=3, hiddenSize=2, p=0.5))}, "dropout"),
        ("SoftMax", {"pos": 2}, "its pos is 2"),
        ("SReLU", {}, "right threshold"),
        ("View", {"sizes": [-1]}, "includes the batch"),
        ("ReLU", {"novelty": 1}, "attribute novelty"),
    ],
)
def test_what_is_not_known_exactly_is_refused(op, settings, reason):
    with pytest.raises(netloupe.ModelError, match=reason):
        apply(op, SEQUENCE, **settings)


def test_work_in_place_is_refused_only_if_another_branch_would_see_it():
    def residual(*branch):
        both = module("ConcatTable", "both", module("Identity", "skip"), module("Sequential", "branch", *branch))
        return module("Sequential", "net", both, module("CAddTable", "sum", inplace=True))

    relu = module("ReLU", "relu", ip=True)
    assert_close(File().run(residual(module("Tanh"), relu), X)[0], X + np.maximum(np.tanh(X), 0))
    with pytest.raises(netloupe.ModelError, match=r"relu \(ReLU\): it works in place"):
        File().run(residual(relu, module("Tanh")), X)


def test_every_corpus_model_with_weights_converts_with_an_open_batch(corpus):
    converted = 0
    for path in sorted(corpus.glob("bigdl/*/expected.json")):
        case = json.loads(path.read_text(encoding="utf-8"))
        if case.get("refused") or "weights-missing" in path.parent.name:
            continue
        sizes = case["input_shapes"]
        model = netloupe.load(path.parent / case["file"], inputs={k: ("N", *v[1:]) for k, v in sizes.items()})
        inputs = [np.ones(shape, value.dtype) for shape, value in zip(sizes.values(), model.graph.inputs, strict=True)]
        counts = [y.size for y in run(convert(model), *inputs)]
        assert counts == [np.prod(shape) for shape in case["output_shapes"]], path.parent.name
        converted += 1
    assert converted >= 19
