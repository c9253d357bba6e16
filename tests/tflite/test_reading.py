import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import netloupe
from tests.tflite import builders
from tests.tflite.builders import CODES, SCALES, File, affine, noise
from tests.tflite.oracle import run


def problems(model):
    return [(finding.severity, finding.code) for finding in netloupe.check(model)]


def weight(model, name="weight"):
    return next(tensor for tensor in model.graph.weights if tensor.name == name)


def test_a_classifier():
    model = builders.classifier().load()
    conv, widening, depthwise, *_ = model.graph.nodes
    assert (model.format, problems(model)) == ("tflite", [])
    assert (conv.name, conv.activation, conv.label("padding"), conv.get("stride_h")) == ("conv", "relu6", "SAME", 2)
    assert [(tensor.label, tensor.axes) for tensor in conv.weights] == [("weight", "ohwi"), ("bias", "o")]
    assert (widening.auxiliary, depthwise.weights[0].dtype) == (True, "float16")
    assert np.array_equal(conv.weights[0].numpy(), noise(4, 3, 3, 2))
    assert model.parameters == (72 + 4) + (36 + 4) + 2 + 12


@pytest.mark.parametrize("dtype", ["int8", "int4"])
def test_each_channel_has_its_scale(dtype):
    file = builders.per_channel(dtype)
    tensor = weight(file.load())
    assert (tensor.dtype, tensor.quantization.axis, list(tensor.quantization.scale)) == (dtype, 0, SCALES)
    assert np.array_equal(tensor.numpy().astype(int), CODES)
    assert np.allclose(tensor.dequantized().T, run(file, feeds={"x": np.eye(32, dtype=np.float32)})[0], rtol=1e-3)


def test_each_block_has_its_scale():
    file = builders.blockwise()
    model = file.load()
    assert [tensor.role for tensor in model.graph.weights] == ["weight", "quantization"]
    real = run(file, feeds={"x": np.eye(64, dtype=np.float32)})[0].T
    assert np.allclose(weight(model).dequantized(), real, rtol=1e-3)
    assert np.allclose(weight(model).read(50, 100, real=True), real.ravel()[50:150], rtol=1e-3)


@pytest.mark.parametrize(
    ("dtype", "quantization"),
    [("uint8", ([0.5], [128])), ("int16", ([0.25],)), ("int8", ([1, 2, 3], [1, -2, 3], 1)), ("int4", ([0.5],))],
)
def test_real_values_are_those_of_the_runtimes_dequantize(dtype, quantization):
    net, codes = File().main, np.arange(15).reshape(1, 3, 5) - (0 if dtype == "uint8" else 7)
    data = builders.nibbles(codes) if dtype == "int4" else codes.astype(dtype).tobytes()
    stored = net.stored("weight", codes.shape, dtype, data, quantization=affine(*quantization))
    file = net.returns(net.op("DEQUANTIZE", [stored]))
    assert np.array_equal(weight(file.load()).dequantized(), run(file)[0])


@pytest.mark.parametrize("index_type", ["Int32Vector", "Uint16Vector", "Uint8Vector"])
@pytest.mark.parametrize("block", [(1, 1), (1, 4), (2, 1), (2, 2)])
def test_sparse_weights(block, index_type):
    dense = np.where(noise(6, 8, seed=1) > 0.8, noise(6, 8), 0)
    file = builders.sparse(dense, block, index_type)
    model = file.load()
    assert np.array_equal(run(file)[0], dense)
    assert np.array_equal(weight(model).numpy(), dense)
    assert [len(node.weights) for node in model.graph.nodes] == [0, 1]


def test_sparse_indices_outside_the_tensor():
    file = builders.sparse(np.eye(4, dtype=np.float32))
    file.main.table.tensors[0].sparsity.dimMetadata[1].arrayIndices.values[-1] = 99
    with pytest.raises(netloupe.ModelError, match=r"weight.*sparse indices"):
        weight(file.load()).numpy()


def test_buffers_beyond_the_reach_of_a_flatbuffer(tmp_path):
    file, start, path = builders.classifier(), 2**32 + 64, tmp_path / "large.tflite"
    tail = file.move_buffers(start)
    with path.open("wb") as stream:
        stream.write(bytes(file))
        stream.seek(start)
        stream.write(tail)
    model = netloupe.load(path)
    assert np.array_equal(weight(model, "matrix").numpy(), noise(3, 4))
    assert problems(model) == []


def test_appended_buffers_are_where_the_runtime_finds_them():
    image = {"image": noise(1, 8, 6, 2)}
    assert np.array_equal(run(builders.appended(), feeds=image), run(builders.classifier(), feeds=image))
    assert np.array_equal(weight(netloupe.load(builders.appended()), "kernel").numpy(), noise(4, 3, 3, 2))


def test_a_file_cut_in_its_appended_buffers_keeps_its_graph():
    model = netloupe.load(builders.appended()[:4200])
    assert (len(model.graph.nodes), problems(model)) == (6, [("error", "weight-file-short")])


@pytest.mark.parametrize(("name", "is_read"), [("net.weights", True), ("../net.weights", False)])
def test_external_buffers_are_read_only_from_the_models_folder(tmp_path, name, is_read):
    (tmp_path / "model").mkdir()
    files = builders.external(name)
    (tmp_path / "model/net.tflite").write_bytes(files["net.tflite"])
    (tmp_path / "model" / name).write_bytes(files["net.weights"])
    model = netloupe.load(tmp_path / "model/net.tflite")
    assert (weight(model).has_data, problems(model)) == (is_read, [] if is_read else [("warning", "weights-missing")])
    assert not is_read or np.array_equal(weight(model).numpy(), noise(3, 4))


def test_a_custom_operator_has_its_flexbuffer_options():
    model = builders.custom().load()
    node = model.graph.nodes[0]
    assert (node.op, node.attributes) == ("Spectrum", builders.CUSTOM_OPTIONS)
    assert node.weights[0].numpy().tolist() == ["yes", "no"]
    assert problems(model) == [("warning", "unknown-operator")]


def test_custom_options_that_are_no_flexbuffer_are_given_by_their_size():
    assert builders.custom(bytes([1, 0, 0, 0] * 3)).load().graph.nodes[0].attributes == {"custom_options": "12 bytes"}


def test_subgraphs_belong_to_their_callers():
    branching, looping = builders.branches().load(), builders.loop().load()
    assert {key: body.name for key, body in branching.graph.nodes[0].subgraphs.items()} == {
        "then": "then",
        "else": "else",
    }
    assert [graph.parent for graph in looping.graphs] == [None, *looping.graph.nodes * 2]
    assert (branching.parameters, problems(branching), problems(looping)) == (16, [], [])


def test_a_subgraph_that_calls_itself_opens():
    file = builders.branches()
    file.main.table.operators[0].builtinOptions.elseSubgraphIndex = 0
    assert problems(file.load()) == [("warning", "cycle")]


def test_each_signature_is_a_graph():
    file = builders.signatures()
    model = file.load(graph="decode", inputs={"decode_x:0": (3, 4)})
    assert {graph.name for graph in model.graphs} == Interpreter(model_content=bytes(file)).get_signature_list().keys()
    assert (model.graph.nodes[0].op, model.graph.outputs[0].shape) == ("EXP", (3, 4))
    assert model.metadata["signature decode"] == "x (decode_x:0) → y (decode:0)"


def test_metadata_and_attached_files():
    assert netloupe.load(builders.with_metadata()).metadata == {
        "minimum runtime version": "1.14.0",
        "name": "Pets",
        "model version": "v2",
        "license": "MIT",
        "input 0": "image; A photograph; RGB image; normalised with mean 127.5 and deviation 64",
        "output 0": "probability; see labels.txt",
        "attached file labels.txt": "13 bytes",
    }


def test_damaged_metadata_is_only_a_warning():
    file = builders.classifier()
    file.metadata("TFLITE_METADATA", b"\xff" * 16)
    assert run(file)
    assert problems(file.load()) == [("warning", "damaged-file")]


@pytest.mark.parametrize("length", [8, 40, 400])
def test_a_file_that_is_cut_short(length):
    with pytest.raises(netloupe.ModelError, match="model"):
        netloupe.load(bytes(builders.classifier())[:length])


def test_operators_in_the_wrong_order():
    file = builders.classifier()
    operators = file.main.table.operators
    operators[-2:] = operators[:-3:-1]
    (finding,) = netloupe.check(file.load())
    assert (finding.severity, finding.code, finding.node.name) == ("error", "undefined-value", "scores")
