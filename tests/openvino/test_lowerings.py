"""Converted layers and bodies against their definitions. test_with_openvino.py sweeps the settings."""

import numpy as np
import pytest

import netloupe
from netloupe.inference import lowering_of
from tests.convert.running import convert, op_types, run
from tests.openvino import builders, cases
from tests.openvino.builders import Net, load, numbers
from tests.openvino.cases import IMAGE, WHOLE, X, case

BACKWARD = {"start": -1, "end": 0, "stride": -1}


def computed(one):
    files, arrays = one.built()
    return run(convert(load(files)), *arrays)


@pytest.mark.parametrize("family", cases.EXACT, ids=lambda family: family.__name__)
def test_the_swept_layers_are_exact_and_sound(family):
    for one in family():
        if not one.type.startswith("PriorBox"):  # its sizes must be constants
            graph = load(one.built()[0]).graph
            assert [lowering_of(node).inexact for node in graph.nodes if lowering_of(node).inexact] == [], str(one)
            assert graph.findings == [], str(one)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


@pytest.mark.parametrize(
    ("one", "expected"),
    [
        (case("Divide", 1, WHOLE, np.int32(2)), WHOLE // 2),
        (case("Divide", 1, WHOLE, np.int32(2), m_pythondiv=False), np.trunc(WHOLE / 2)),
        (case("Round", 5, np.float32([-2.5, 0.5, 1.4]), mode="half_away_from_zero"), [-3, 1, 1]),
        (case("PReLU", 1, X, [1.0, 2, 3]), np.where(X > 0, X, X * [[1], [2], [3]])),
        (case("FakeQuantize", 1, X, 0.5, 0.5, -1.0, 1.0, levels=2), np.where(X > 0.5, 1, -1)),
        (case("FakeQuantize", 1, X, 0.0, 1.0, 0.0, 8.0, levels=5), np.round(X.clip(0, 1) * 4) * 2),
        (case("FakeQuantize", 1, X, -1.27, 1.27, -1.27, 1.27, levels=255), np.round(X.clip(-1.27, 1.27), 2)),
        (
            case("MVN", 2, X, eps=1, across_channels=False),
            (X - X.mean(2)[..., None]) / (X.var(2) + 1)[..., None] ** 0.5,
        ),
        (case("StridedSlice", 1, X, [0, -1], [0, 0], [1, -1], begin_mask=[1, 0], end_mask=[1, 0]), X[:, -1:0:-1]),
        (case("Broadcast", 3, X[0, 0], [4, 2], [0], mode="explicit"), np.stack([X[0, 0]] * 2, 1)),
        (case("ScaledDotProductAttention", 13, X, X, X, causal=False), softmax(X @ X.swapaxes(1, 2) / 2) @ X),
        (
            case("GroupConvolution", 1, IMAGE, np.arange(4, dtype="f").reshape(4, 1, 1, 1, 1), **builders.window()),
            IMAGE * np.arange(4).reshape(4, 1, 1),
        ),
        (
            case("Interpolate", 11, X, [2.0], [2], mode="nearest", shape_calculation_mode="scales"),
            X.repeat(2, axis=2),
        ),
    ],
    ids=lambda each: str(each) if isinstance(each, cases.Case) else "",
)
def test_a_layer_computes_its_definition(one, expected):
    np.testing.assert_allclose(computed(one)[0], expected, atol=1e-5)


def test_a_fake_quantize_of_8_bits_converts_to_codes():
    files, _ = case("FakeQuantize", 1, X, 0.0, 2.55, 0.0, 2.55, levels=256).built()
    assert op_types(convert(load(files))) == ["QuantizeLinear", "DequantizeLinear"]


def test_an_unknown_attribute_keeps_a_layer_from_being_converted():
    with pytest.raises(netloupe.ModelError, match="the effect of its attribute slope is not known"):
        computed(case("ReLU", 1, X, slope=0.1))


def test_a_binary_convolution_has_shapes_and_macs():
    net = Net()
    x, kernel = net.input("x", (1, 2, 5, 5)), net.const(bytes(9), "bits", "u1", (4, 2, 3, 3))
    model = load(net.files(net.op("BinaryConvolution", x, kernel, mode="xnor-popcount", **builders.window())))
    assert (model.graph.outputs[0].shape, model.macs, model.parameters) == ((1, 4, 3, 3), 36 * 18, 72)


def test_sizes_stay_known_through_a_scatter():
    net = Net()
    x = net.input("x", (2, 6))
    sizes = net.op("ScatterUpdate", net.op("ShapeOf", x, opset=3), [0], [5], 0, opset=3)
    assert load(net.files(net.op("Broadcast", 1.0, sizes, opset=3))).graph.outputs[0].shape == (5, 6)


@pytest.mark.parametrize(
    ("files", "order"),
    [
        (builders.recurrence(), [0, 1, 2, 3]),
        (builders.recurrence(**BACKWARD), [3, 2, 1, 0]),
        (builders.recurrence("Loop", 4), [0, 1, 2, 3]),
        (builders.recurrence("Loop", 4, **BACKWARD), [3, 2, 1, 0]),
        (builders.recurrence("Loop", bound=2), [0, 1, 2]),
        (builders.recurrence("Loop", 2, bound=3), [0, 1]),
    ],
    ids=["iterator", "backward iterator", "loop", "backward loop", "condition", "count and condition"],
)
def test_a_body_runs_once_for_each_slice(files, order):
    x, state, states = numbers(2, 4, 3), numbers(2, 1, 3), {}
    model = load(files)
    joined, last = run(convert(model), x, state)
    for step in order:
        state = states[step] = np.tanh(state @ numbers(3, 3) + x[:, step : step + 1])
    np.testing.assert_allclose(joined, np.concatenate([states[step] for step in sorted(order)], 1), atol=1e-5)
    np.testing.assert_allclose(last, state, atol=1e-5)
    assert (model.graph.outputs[0].shape, model.macs) == ((2, len(order), 3), len(order) * 18)
    assert [tensor.name for tensor in model.graph.weights if tensor.role == "weight"] == ["W"]
    assert netloupe.check(model) == []


@pytest.mark.parametrize(("x", "expected"), [(abs(X[0, :2, :3]), np.exp), (-abs(X[0, :2, :3]), np.negative)])
def test_an_if_gives_its_results_in_the_order_of_its_port_map(x, expected):
    first, second = run(convert(load(builders.branches())), x)
    np.testing.assert_allclose(first, expected(x), rtol=1e-6)
    np.testing.assert_array_equal(second, x)


def test_a_port_map_that_leads_nowhere_is_an_error_and_the_body_still_shows():
    files = builders.recurrence()
    model = load(files | {"net.xml": files["net.xml"].replace(b'internal_layer_id="0"', b'internal_layer_id="44"')})
    (finding,) = netloupe.check(model)
    assert (finding.code, finding.node.name) == ("damaged-file", "steps")
    assert [node.op for node in model.graphs[1].nodes] == ["MatMul", "Add", "Tanh"]


def test_a_state_starts_empty_and_grows_in_the_converted_model():
    import onnxruntime

    model, x = load(builders.stateful()), numbers(1, 3, 2)
    assert next(node for node in model.graph.nodes if node.op == "Concat").outputs[0].shape == (1, 3, 2)
    assert netloupe.check(model) == []
    session = onnxruntime.InferenceSession(convert(model).SerializeToString())
    first, cache = session.run(None, {"x": x})
    second, cache = session.run(None, {"x": x, "cache": cache})
    np.testing.assert_allclose([first, second], [x.sum(1), 2 * x.sum(1)], rtol=1e-6)
    assert cache.shape == (1, 6, 2)


def test_a_stateful_language_model_has_the_figures_of_its_cache():
    from netloupe.analysis.language_model.graph import from_graph

    net, plain = Net(), {"transpose_a": False, "transpose_b": False}
    tokens, beams = net.input("input_ids", (None, None), "i64"), net.input("beam_idx", (None,), "i32")
    x = net.op("Unsqueeze", net.op("Gather", numbers(20, 4), tokens, 0, opset=8), [1])
    parts = [net.op("MatMul", x, numbers(4, 4, seed=seed), **plain) for seed in range(3)]
    for index in (1, 2):
        stored = "f32", (None, 1, None, 4)
        past = net.op("ReadValue", np.zeros((1, 1, 0, 4), "f"), opset=6, stored=stored, variable_id=index)
        parts[index] = net.op("Concat", net.op("Gather", past, beams, 0, opset=8), parts[index], axis=2)
        net.op("Assign", parts[index], opset=6, variable_id=index)
    x = net.op("ScaledDotProductAttention", *parts, opset=13, causal=True)
    figures = from_graph(load(net.files(net.op("MatMul", x, numbers(4, 20), **plain))), 100)
    assert [layer.elements for layer in figures.cache.layers] == [8]
    assert figures.token_macs.value == 3 * 16 + 100 * 8 + 80
