"""Whole models and their parts in each runtime, against NumPy and against what the corpus has recorded."""

import json
import zipfile

import ml_dtypes
import numpy as np
import onnx
import pytest

import netloupe
from netloupe.running import RunError, Session, named_values, samples_for, session
from tests.ncnn.builders import flagged, raw
from tests.running.models import WEIGHT, dense_proto, ncnn_convolution, ncnn_model, node, onnx_model, onnx_proto
from tests.tflite import builders as tflite

needs_litert = pytest.mark.skipif(tflite.schema is None, reason="needs LiteRT")
IMAGE = np.random.default_rng(0).normal(size=(3, 5, 4)).astype(np.float32)
CONVOLVED = np.einsum("oi,ihw->ohw", WEIGHT, IMAGE)


def test_onnx_gives_any_value_and_runs_any_part():
    model = netloupe.load(dense_proto("n"))
    x, product, y = named_values(model.graph).values()
    with Session(model) as running:
        assert (running.runtime.name, running.runtime.is_converted) == ("ONNX Runtime", False)
        for rows in (IMAGE[0, :, :3], IMAGE[1, :2, :3]):
            assert np.allclose(running.run({x: rows}, [product])[product], rows @ WEIGHT.T, atol=1e-6)
        assert running.run_part({product: np.array([[-1, 2.0]])}, [y])[y].tolist() == [[0, 2]]
        with pytest.raises(RunError, match="y can't be computed without the input x"):
            running.run_part({}, [y])


def test_onnx_integer_products_do_not_saturate():
    inputs, weights = {"x": ("uint8", [4, 64])}, {"w": np.full((64, 32), 127, np.int8), "z": np.int8(-1)}
    nodes = [node("MatMulInteger", ["x", "w"], ["y"]), node("MatMulInteger", ["x", "w", "", "z"], ["shifted"])]
    results = netloupe.run(onnx_model(nodes, inputs, ["y", "shifted"], weights), np.full((4, 64), 255))
    assert [set(array.flat) for array in results.values()] == [{255 * 127 * 64}, {255 * 128 * 64}]


def test_onnx_doubles_keep_their_precision():
    model = onnx_model([node("Neg", ["x"], ["y"])], {"x": ("float64", [1])})
    assert netloupe.run(model, np.array([1 + 2**-40]))["y"].tolist() == [-1 - 2**-40]


def test_onnx_types_that_numpy_lacks_and_random_layers():
    nodes = [node("Identity", ["x"], ["y"]), node("Identity", ["t"], ["u"]), node("RandomNormal", [], ["r"], shape=[3])]
    model = onnx_model(nodes, {"x": (ml_dtypes.bfloat16, [1]), "t": (object, [1])}, ["y", "u", "r"])
    y, u, r = netloupe.run(model, {"x": [1.5, 3], "t": ["né", "日本"]}).values()
    assert (y.dtype, y.astype(float).tolist(), u.tolist()) == (ml_dtypes.bfloat16, [[1.5], [3]], [["né"], ["日本"]])
    assert np.array_equal(r[0], r[1])


@pytest.mark.parametrize(
    ("op", "domain", "words"),
    [("Mine", "my.ops", "custom-operator library"), ("EPContext", "com.microsoft", "compiled")],
)
def test_onnx_nodes_that_need_foreign_code_never_reach_the_runtime(op, domain, words):
    nodes = [node("Abs", ["x"], ["size"]), node(op, ["size"], ["y"], domain=domain)]
    model = onnx_model(nodes, {"x": ("float32", [2])}, domains=[domain])
    x, _, y = named_values(model.graph).values()
    with Session(model) as running:
        assert list(running.unavailable(named_values(model.graph).values())) == [y]
        with pytest.raises(RunError, match=words):
            running.run({x: np.ones(2)})


def test_onnx_external_data_comes_only_through_our_reader(tmp_path):
    (tmp_path / "model").mkdir()
    weight = np.arange(1000, dtype=np.float32)
    for location, path in (("w.bin", tmp_path / "model/w.bin"), ("../w.bin", tmp_path / "w.bin")):
        proto = onnx_proto([node("Add", ["x", "w"], ["y"])], {"x": ("float32", [1])}, weights={"w": weight})
        onnx.external_data_helper.set_external_data(proto.graph.initializer[0], location)
        proto.graph.initializer[0].ClearField("raw_data")
        path.write_bytes(weight.tobytes())
        (tmp_path / "model" / f"{len(location)}.onnx").write_bytes(proto.SerializeToString())
    with pytest.raises(netloupe.ModelError, match="only in or below the model's folder"):
        netloupe.run(netloupe.load(tmp_path / "model/8.onnx"))
    with zipfile.ZipFile(tmp_path / "packed.zip", "w") as archive:
        for name in ("5.onnx", "w.bin"):
            archive.write(tmp_path / "model" / name, name)
    assert np.array_equal(netloupe.run(netloupe.load(tmp_path / "packed.zip"), np.ones(1))["y"], weight + 1)


@pytest.mark.parametrize("has_ncnn", [True, False])
def test_ncnn_takes_sizes_from_the_data_and_runs_parts(tmp_path, monkeypatch, has_ncnn):
    monkeypatch.setattr(session, "_is_installed", lambda library: has_ncnn or library.name != "ncnn")
    model = ncnn_convolution(tmp_path)
    x, conv, y = named_values(model.graph).values()
    with Session(model) as running:
        assert running.runtime.name == ("ncnn" if has_ncnn else "ONNX Runtime")
        assert ("ncnn is not installed" in running.runtime.reason) == running.runtime.is_converted == (not has_ncnn)
        results = running.run(samples_for(model, IMAGE).items[0], [y, conv])
        assert results[conv].shape == CONVOLVED.shape
        assert np.allclose(results[conv], CONVOLVED, atol=1e-6)  # neither half precision, nor overwritten in place
        assert np.array_equal(running.run_part({conv: IMAGE[:2]}, [y])[y], np.maximum(IMAGE[:2], 0))
        with pytest.raises(RunError, match=r"conv .*channels"):
            running.run({x: IMAGE[:2]})


def test_ncnn_codes_stand_for_real_numbers(tmp_path):
    lines = "Input x 0 1 x 0=3", "Quantize q 1 1 x codes 0=1", "ReLU relu 1 1 codes y"
    model = ncnn_model(tmp_path, *lines, weights=raw([4.0]))
    _, codes, y = named_values(model.graph).values()
    with Session(model) as running:
        stored = running.run(samples_for(model, np.array([1.1, -2, 99])).items[0], [codes])[codes]
        assert (stored.dtype, stored.tolist()) == (np.int8, [4, -8, 127])
        assert running.run_part({codes: np.array([0.5, -1, 3])}, [y], real=True)[y].tolist() == [0.5, 0, 3]


def test_values_before_a_custom_layer_can_be_had(tmp_path):
    lines = "Input x 0 1 x 0=4 1=5 2=3", "Convolution conv 1 1 x conv 0=2 1=1 6=6", "Mine mine 1 1 conv y"
    model = ncnn_model(tmp_path, *lines, weights=flagged(0, raw(WEIGHT)))
    with pytest.raises(RunError, match=r"can't give y: layer mine \(Mine\).*--all"):
        netloupe.run(model, IMAGE)
    results = netloupe.run(model, IMAGE, all_values=True)
    assert list(results) == ["x", "conv"]
    assert np.allclose(results["conv"], CONVOLVED, atol=1e-6)


def test_values_that_are_overwritten_in_place_keep_apart():
    layers = [("relu", "ReLU"), ("drop", "Dropout"), ("tanh", "TanH")]
    text = 'input: "x" input_shape { dim: 1 dim: 2 }'
    text += "".join(f'layer {{ name: "{name}" type: "{op}" bottom: "x" top: "x" }}' for name, op in layers)
    results = netloupe.run(netloupe.load(text.encode()), np.array([[-1, 2]]), all_values=True)
    assert list(results)[1:] == ["x/relu", "x/drop", "x"]
    assert np.allclose(list(results.values()), [[[-1, 2]], [[0, 2]], [[0, 2]], [[0, np.tanh(2)]]])


@needs_litert
def test_tflite_runs_a_signature_by_its_own_names():
    x = np.float32([[0, 1, 2, 3]])
    assert np.allclose(netloupe.run(tflite.signatures().load(graph="decode"), {"x": x})["decode:0"], np.exp(x))


@needs_litert
def test_tflite_runs_parts_with_integer_kernels_and_never_flex():
    net, halves = tflite.File().main, {"quantization": tflite.affine([0.5], [1])}
    x = net.input("x", (-1,), "int8", **halves)
    total = net.op("ADD", [x, x], net.tensor("sum", (-1,), "int8", **halves), "Add")
    real = net.op("DEQUANTIZE", [total], net.tensor("real", (-1,)))
    model = net.returns(net.op("FlexErf", [real], net.tensor("y", (-1,)))).load()
    x, total, real, y = named_values(model.graph).values()
    with Session(model) as running:
        assert running.runtime.name == "LiteRT"
        assert running.run({x: np.array([1.0, -3, 50])}, [total])[total].tolist() == [5, -11, 127]
        assert running.run_part({total: np.int8([3, 0])}, [real])[real].tolist() == [1, -0.5]
        assert "Flex delegate" in running.unavailable([real, y])[y]
        with pytest.raises(RunError, match="Flex delegate"):
            running.run({x: np.zeros(1)})


@needs_litert
def test_tflite_with_loops_and_with_weights_in_another_file(tmp_path):
    x = np.ones((2, 4), np.float32)
    assert np.array_equal(list(netloupe.run(tflite.loop().load(), x).values())[-1], 8 * x)
    for name, data in tflite.external().items():
        (tmp_path / name).write_bytes(data)
    (y,) = netloupe.run(netloupe.load(tmp_path / "net.tflite"), np.eye(4)).values()
    assert np.allclose(y, tflite.noise(3, 4).T)


@needs_litert
@pytest.mark.parametrize("case", ["wake-word-variables/alexa.tflite", "mnist-lstm-int8/trained_lstm_int8.tflite"])
def test_tflite_states_start_afresh_for_each_sample(corpus, case):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    model, path = netloupe.load(corpus / "tflite" / case), str(corpus / "tflite" / case)
    (x,) = samples_for(model).items[0].values()
    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    own = Interpreter(path, experimental_op_resolver_type=resolver, experimental_preserve_all_tensors=True)
    own.allocate_tensors()
    own.set_tensor(own.get_input_details()[0]["index"], x)
    own.invoke()
    numbers = {tensor["name"]: tensor["index"] for tensor in own.get_tensor_details()}
    results = netloupe.run(model, np.stack([x, x]), all_values=True)
    for name, array in results.items():
        assert np.array_equal(array, [own.get_tensor(numbers[name])] * 2), name
    assert model.graph.outputs[0].name in results


@pytest.mark.parametrize("case", ["bigdl/graph-branches-dllib", "dlc/v41_cnn_float", "ncnn/pnnx_recurrent"])
def test_real_models_give_what_their_own_runtimes_gave(corpus, case):
    recorded = dict(np.load(corpus / case / "io.npz"))
    model = netloupe.load(corpus / case / json.loads((corpus / case / "expected.json").read_text("utf-8"))["file"])

    def side(prefix, values):
        named = {key.partition(":")[2]: array for key, array in recorded.items() if key.startswith(f"{prefix}:")}
        return named or {value.name: recorded[f"{prefix}{index}"] for index, value in enumerate(values)}

    expected = side("output", model.graph.outputs)
    results = netloupe.run(model, side("input", model.graph.inputs), values=list(expected))
    for name, array in expected.items():
        assert np.allclose(results[name].squeeze(), array.squeeze(), atol=1e-4 * np.abs(array).max()), name
