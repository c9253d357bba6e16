import subprocess
import sys

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import netloupe
from netloupe.formats import Context
from netloupe.formats.onnx import FORMAT
from netloupe.storage import BytesSource
from tests.onnx import builders
from tests.onnx.builders import external, model, node, tensor, weight

NUMERIC_TYPES = [name for name in TensorProto.DataType.keys() if name not in ("UNDEFINED", "STRING")]  # noqa: SIM118


def read_back(proto=None, **more):
    stored = [proto] if proto else []
    return netloupe.load(model([node("Identity", ["w"], ["y"])], {}, stored, **more)).graph.weights[0]


def codes(model):
    return [(finding.severity, finding.code) for finding in model.findings]


def by_name(model):
    return {layer.name: layer for layer in model.graph.nodes}


@pytest.mark.parametrize("type_name", NUMERIC_TYPES)
@pytest.mark.parametrize("raw", [True, False])
def test_every_element_type_in_both_encodings(type_name, raw):
    code = TensorProto.DataType.Value(type_name)
    dtype = helper.tensor_dtype_to_np_dtype(code)
    is_unsigned = type_name.startswith("U") or "E8M0" in type_name
    values = np.array([1, 2, 1, 1, 2, 1, 2] if is_unsigned else [1, -2, 0, -1, 1, 0, -2]).astype(dtype)
    proto = numpy_helper.from_array(values, "w") if raw else helper.make_tensor("w", code, [7], values)
    assert proto.HasField("raw_data") == raw
    stored = read_back(proto)
    assert stored.dtype == str(dtype)
    assert stored.numpy().tobytes() == numpy_helper.to_array(proto).tobytes()
    assert stored.read(3, 3).tobytes() == numpy_helper.to_array(proto)[3:6].tobytes()


def test_strings_and_extreme_varints():
    assert read_back(helper.make_tensor("w", TensorProto.STRING, [2], ["a", "权"])).numpy().tolist() == ["a", "权"]
    extremes = [-(2**63), 2**63 - 1, 300] * 100_000  # longer than one chunk
    assert read_back(helper.make_tensor("w", TensorProto.INT64, [300_000], extremes)).numpy().tolist() == extremes


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_tensors(indices):
    sparse = helper.make_sparse_tensor(tensor("w", [7.0, 9.0]), tensor("", indices), [2, 3])
    assert read_back(sparse_initializer=[sparse]).numpy().tolist() == [[0, 7, 0], [0, 0, 9]]


@pytest.mark.parametrize(("indices", "dims"), [([1, 6], [2, 3]), ([-1, 0], [2, 3]), ([0, 1], [2**20, 2**20])])
def test_impossible_sparse_tensors_are_refused_when_read(indices, dims):
    stored = read_back(
        sparse_initializer=[helper.make_sparse_tensor(tensor("w", [7.0, 9.0]), tensor("", indices), dims)]
    )
    with pytest.raises(netloupe.ModelError, match="tensor w"):
        stored.numpy()


def test_a_tensor_whose_bytes_contradict_its_shape():
    proto = tensor("w", [1.0, 2.0])
    proto.dims[0] = 2**40
    opened = netloupe.load(model([node("Relu", ["w"], ["y"])], {}, [proto]))
    assert codes(opened) == [("error", "weight-shape")]
    assert not opened.graph.weights[0].has_data


@pytest.mark.parametrize(
    ("attribute", "value", "dtype"),
    [
        ("value_int", 3, "int64"),
        ("value_ints", [3, -1], "int64"),
        ("value_float", 0.5, "float32"),
        ("value_floats", [0.5, 2.0], "float32"),
        ("value_strings", ["a"], "string"),
    ],
)
def test_constants_in_every_spelling(attribute, value, dtype):
    (layer,) = netloupe.load(model([node("Constant", [], ["c"], **{attribute: value})])).graph.nodes
    assert (layer.kind, layer.weights[0].dtype, layer.weights[0].numpy().tolist()) == ("constant", dtype, value)


def test_roles_axes_and_shape_arithmetic_are_known_without_analysis():
    opened = netloupe.load(builders.classifier())
    described = {t.name: (t.role, t.axes) for t in opened.graph.weights}
    assert described == {
        "w": ("weight", "oihw"),
        "b": ("bias", ""),
        "fc_w": ("weight", "oi"),
        "fc_b": ("bias", ""),
        **dict.fromkeys(["zero", "axes", "rest"], ("shape", "")),
    }
    assert [layer.name for layer in opened.graph.nodes if layer.auxiliary] == [
        "dims",
        "zero",
        "count",
        "first",
        "target",
    ]
    assert not opened.graph.is_analysed


def test_arithmetic_on_data_or_for_an_output_is_not_auxiliary():
    nodes = [node("Shape", ["x"], ["s"]), node("Cast", ["s"], ["f"], to=1), node("Mul", ["x", "f"], ["y"])]
    opened = netloupe.load(model(nodes, {"x": [1]}, outputs=["y"]))
    assert [layer.auxiliary for layer in opened.graph.nodes] == [True, True, False]
    assert not netloupe.load(model(nodes[:1], {"x": [1]})).graph.nodes[0].auxiliary


@pytest.mark.parametrize(
    ("op", "shape", "attributes", "axes"),
    [
        ("Conv", (4, 2, 3), {}, "oiw"),
        ("ConvTranspose", (2, 4, 3, 3), {}, "iohw"),
        ("ConvTranspose", (2, 1, 3, 3), {"group": 2}, "oihw"),
        ("ConvTranspose", (4, 3, 3, 3), {"group": 2}, ""),
        ("Gemm", (2, 4), {}, "io"),
        ("MatMul", (3, 2, 4), {}, ".io"),
    ],
)
def test_weight_axes(op, shape, attributes, axes):
    opened = netloupe.load(model([node(op, ["x", "w"], ["y"], **attributes)], {"x": None}, [weight("w", *shape)]))
    assert opened.graph.weights[0].axes == axes


def test_quantisation_goes_to_values_and_weights():
    proto = builders.quantized()
    layers = by_name(netloupe.load(proto))
    for value in (layers["q"].inputs[0], layers["q"].outputs[0]):
        assert (value.quantization.scale, value.quantization.zero_point) == ((0.5,), (128,))
        assert not value.quantization.signed
    assert [name for name, layer in layers.items() if not layer.auxiliary] == ["conv"]
    (kernel,) = layers["conv"].weights
    assert (kernel.role, kernel.axes, kernel.dtype) == ("weight", "oihw", "int8")
    expected = (kernel.numpy() - np.reshape([0, -1], (2, 1, 1, 1))) * np.reshape([0.25, 2], (2, 1, 1, 1))
    assert np.array_equal(kernel.dequantized(), expected)
    assert {t.role for t in layers["q"].weights} == {"quantization"}


def test_block_quantisation_agrees_with_the_reference_evaluator():
    from onnx.reference import ReferenceEvaluator

    stored = [weight("w", 100, 130, dtype=np.int8), weight("s", 100, 44)]
    proto = model([node("DequantizeLinear", ["w", "s"], ["y"], axis=1, block_size=3)], {}, stored)
    (expected,) = ReferenceEvaluator(proto).run(None, {})
    assert np.allclose(netloupe.load(proto).graph.weights[0].dequantized(), expected)


@pytest.mark.parametrize("zero_points", [[], ["z"]])
def test_packed_weights_count_by_element_and_agree_with_the_runtime(zero_points):
    runtime = pytest.importorskip("onnxruntime")
    random = np.random.default_rng(0)
    packed = [
        tensor(name, random.integers(0, 256, shape), np.uint8) for name, shape in (("w", (2, 3, 8)), ("z", (2, 2)))
    ]
    product = node(
        "MatMulNBits", ["x", "w", "s", *zero_points], ["y"], domain="com.microsoft", K=48, N=2, block_size=16, bits=4
    )
    proto = model([product], {"x": [48, 48]}, [*packed[: 1 + len(zero_points)], weight("s", 2, 3)])
    (expected,) = runtime.InferenceSession(proto.SerializeToString()).run(None, {"x": np.eye(48, dtype=np.float32)})
    kernel = netloupe.load(proto).graph.weights[0]
    assert (kernel.shape, kernel.dtype) == ((2, 48), "uint4")
    assert np.allclose(kernel.dequantized(), expected.T, atol=1e-4)


def write_external(folder, location="w.data", data=bytes(24), **entries):
    folder.mkdir(exist_ok=True)
    proto = model([node("Add", ["w", "v"], ["y"])], {}, [external(name, [2, 3], location, **entries) for name in "wv"])
    (folder / "net.onnx").write_bytes(proto.SerializeToString())
    if data is not None:
        (folder / "w.data").write_bytes(data)
    return folder / "net.onnx"


def test_external_data_is_read_at_its_offset(tmp_path):
    opened = netloupe.load(write_external(tmp_path, data=np.arange(8, dtype="<f4").tobytes(), offset=8, length=24))
    assert opened.graph.weights[0].numpy().tolist() == [[2, 3, 4], [5, 6, 7]]
    assert opened.findings == []


@pytest.mark.parametrize(
    ("options", "finding"),
    [
        ({"data": None}, ("warning", "weights-missing")),
        ({"data": bytes(23)}, ("error", "weight-file-short")),
        ({"data": b"version https://git-lfs.github.com/spec/v1\n"}, ("error", "weight-file-damaged")),
        ({"offset": -4}, ("error", "damaged-file")),
        ({"location": "../w.data"}, ("warning", "companion-ignored")),
    ],
)
def test_unusable_external_data_gives_one_finding(tmp_path, options, finding):
    (tmp_path / "w.data").write_bytes(bytes(24))
    opened = netloupe.load(write_external(tmp_path / "model", **options))
    assert codes(opened) == [finding]
    assert opened.parameters == 12
    assert not any(t.has_data for t in opened.graph.weights)


def test_external_data_can_be_named_or_opened_in_place_of_the_model(tmp_path):
    (tmp_path / "renamed.bin").write_bytes(bytes(24))
    path = write_external(tmp_path / "a", data=None)
    assert netloupe.load(path, weights=tmp_path / "renamed.bin").graph.weights[0].has_data
    write_external(tmp_path / "b", "net.onnx.data").with_suffix(".onnx.data").write_bytes(bytes(24))
    assert netloupe.load(tmp_path / "b" / "net.onnx.data").name == "net.onnx"


def test_unsorted_nodes_are_put_in_execution_order():
    nodes = [node("Relu", ["a"], ["y"], "second"), node("Neg", ["x"], ["a"], "first")]
    opened = netloupe.load(model(nodes, {"x": [2]}, outputs=["y"]))
    assert list(by_name(opened)) == ["first", "second"]
    assert opened.graph.outputs[0].shape == (2,)


def test_a_value_that_is_written_twice():
    nodes = [node("Neg", ["x"], ["y"], "a"), node("Relu", ["x"], ["y"], "b")]
    opened = netloupe.load(model(nodes, {"x": [2]}))
    assert codes(opened) == [("error", "repeated-value")]


def test_domains_keep_operators_apart():
    nodes = [node("Attention", ["x"], [f"y{i}"], domain=d) for i, d in enumerate(["ai.onnx", "com.microsoft", "acme"])]
    found = [layer.operator and layer.operator.name for layer in netloupe.load(model(nodes, {"x": None})).graph.nodes]
    assert found == ["Attention", "com.microsoft.Attention", None]


def test_a_users_catalogue_describes_a_custom_operator():
    catalog = b'{"version": 1, "operators": [{"name": "Swirl", "kind": "unary", "rule": "same"}]}'
    opened = netloupe.load(model([node("Swirl", ["x"], ["y"], domain="acme")], {"x": [2]}), catalogs=[catalog])
    assert opened.graph.outputs[0].shape == (2,)


def test_metadata_floats_and_module_paths():
    layer = node("LayerNormalization", ["x", "x"], ["y"], epsilon=1e-12)
    layer.metadata_props.add(key="pkg.torch.onnx.name_scopes", value="['', 'blocks', 'blocks.0', 'layer_norm']")
    proto = model([layer], {"x": [2]})
    proto.producer_name = "maker"
    helper.set_model_props(proto, {"author": "nobody"})
    opened = netloupe.load(proto)
    assert (opened.version, opened.metadata["producer"], opened.metadata["author"]) == (
        "IR 10, opset 21",
        "maker",
        "nobody",
    )
    assert (opened.graph.nodes[0].attributes, opened.graph.nodes[0].scope) == ({"epsilon": 1e-12}, ("blocks", "0"))


def test_a_cut_file_is_still_onnx_and_says_where():
    data = builders.classifier().SerializeToString()
    with pytest.raises(netloupe.ModelError, match=r"ends at byte 500\b.*cut short"):
        netloupe.load(data[:500])


def test_other_files_are_not_claimed(corpus):
    others = [path for path in corpus.glob("*/*/*") if path.is_file() and path.suffix != ".onnx"]
    claimed = [path for path in others if FORMAT.detect(Context(BytesSource(path.name, path.read_bytes())))]
    assert len(others) > 100
    assert claimed == []


def test_opening_imports_nothing_heavy(tmp_path):
    (tmp_path / "net.onnx").write_bytes(builders.quantized().SerializeToString())
    script = "import netloupe, sys; netloupe.load(sys.argv[1]).macs; print({'onnx', 'numpy'} & set(sys.modules))"
    done = subprocess.run([sys.executable, "-c", script, tmp_path / "net.onnx"], capture_output=True, text=True)
    assert done.stdout.strip() == "set()", done.stderr
