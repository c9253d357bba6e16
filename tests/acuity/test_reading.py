import io
import json
import pickle
import shutil

import numpy as np
import pytest

import netloupe
from tests.acuity.builders import (
    cnn_layers,
    cnn_weights,
    data_file,
    graph_file,
    layer,
    loop_file,
    net,
    object_array,
    samples,
)


@pytest.fixture
def load(tmp_path):
    def write_and_load(changes=(), name="net.json", **options):
        for file, content in (samples()["cnn"] | dict(changes)).items():
            if content is not None:
                (tmp_path / file).write_bytes(content)
        return netloupe.load(tmp_path / name, **options)

    return write_and_load


def nodes(model):
    return {node.name: node for node in model.graph.nodes}


def only_finding(model):
    (finding,) = netloupe.check(model)
    return finding


def test_layers_are_sorted_and_counted(load):
    model = load()
    assert list(nodes(model)) == ["image", "conv", "act", "pool", "fc", "out"]
    assert model.parameters == 108 + 4 + 240 + 5
    assert model.macs == 108 * 8 * 6 + 240
    assert nodes(model)["act"].attributes == {"relu_clamp_top": 6}
    assert model.metadata["image mean"] == "1, 2, 3"
    assert not netloupe.check(model)


def as_npy(weights):
    file = io.BytesIO()
    np.save(file, object_array(weights), allow_pickle=True)
    return file.getvalue()


@pytest.mark.parametrize(
    "write",
    [
        data_file,
        lambda weights: data_file(weights, 3, wrapped=False),
        lambda weights: data_file(weights, 2),
        lambda weights: data_file(weights, 2).replace(b"numpy._core", b"numpy.core"),
        lambda weights: data_file({k: {n: a.astype(">f4") for n, a in w.items()} for k, w in weights.items()}),
        as_npy,
    ],
)
def test_weights_come_back_as_numpy_wrote_them(load, write):
    model = load({"net.data": write(cnn_weights())})
    for key, arrays in cnn_weights().items():
        assert [tensor.label for tensor in nodes(model)[key].weights] == ["weight", "bias"]
        for tensor in nodes(model)[key].weights:
            np.testing.assert_array_equal(tensor.numpy(), arrays[tensor.label])
            np.testing.assert_array_equal(tensor.dequantized(), arrays[tensor.label])


@pytest.mark.parametrize("array", [np.arange(3000, dtype=np.float32), np.int64(7), np.array(True)])
def test_variables_of_protocol_2(load, array):
    graph = graph_file({"v": layer("variable", shape=list(array.shape), is_scalar=not array.shape)})
    model = load({"net.json": graph, "net.data": data_file({"v": {"data": array}}, 2)})
    np.testing.assert_array_equal(model.graph.weights[0].numpy(), array, strict=True)


@pytest.mark.parametrize("changes", [{}, {"net.data": None}])
def test_encodings(load, changes):
    by_name = nodes(load(changes))
    affine, fixed = by_name["conv"].outputs[0], by_name["fc"].outputs[0]
    assert (affine.dtype, affine.quantization.real_range) == ("uint8", (-1.5, 126))
    assert (fixed.dtype, fixed.quantization.scale) == ("int16", (1 / 1024,))
    assert by_name["act"].outputs[0].dtype == "float32"
    weight = by_name["conv"].weights[0]
    assert (weight.axes, weight.quantization.axis, weight.quantization.scale) == ("hwio", 3, (0.1, 0.2, 0.3, 0.4))


@pytest.mark.parametrize("name", ["net.data", "net.quantize", "net_inputmeta.yml"])
def test_a_companion_opens_its_model(load, name):
    assert load(name=name).graph.weights[0].has_data


def test_a_hybrid_graph_takes_the_companions_of_the_plain_one(load):
    assert load({"net.quantize.json": graph_file(cnn_layers())}, "net.quantize.json").graph.weights[0].has_data


def test_inputmeta_gives_a_size_that_the_graph_lacks(load):
    model = load({"net.json": graph_file(cnn_layers() | {"image": layer("input")})})
    assert model.graph.outputs[0].shape == (2, 5)


def test_a_foreign_global_is_refused_and_not_run(load, tmp_path):
    victim = tmp_path / "victim"
    victim.mkdir()

    class Remover:
        def __reduce__(self):
            return shutil.rmtree, (str(victim),)

    model = load({"net.data": pickle.dumps(object_array({"conv": Remover()}))})
    assert "shutil.rmtree" in only_finding(model).message
    assert victim.exists()
    assert model.parameters == 357


def with_weights(**layers):
    return data_file(cnn_weights() | layers)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60))


@pytest.mark.parametrize(
    ("name", "content", "code", "words"),
    [
        ("net.data", None, "weights-missing", "no net.data"),
        ("net.data", with_weights()[:600], "weight-file-damaged", "ends at byte 600"),
        ("net.data", b"version https://git-lfs.github.com/spec/v1\n", "weight-file-damaged", "Git LFS"),
        ("net.data", pickle.dumps({}), "weight-file-damaged", "not an array"),
        ("net.data", data_file({"other": {"weight": np.ones(1)}}), "weight-file-mismatch", "another model"),
        ("net.data", with_weights(fc={}), "weights-missing", "1 layer: fc"),
        ("net.data", with_weights(fc={"weight": np.ones((47, 5))}), "weight-shape", "47×5"),
        ("net.data", with_weights(fc={"weight": np.array([{}])}), "weight-file-damaged", "no plain numbers"),
        ("net.quantize", BOMB.encode(), "companion-ignored", "aliases"),
        ("net.quantize", b"[" * 100_000, "companion-ignored", "nesting"),
        ("net.quantize", b"a: &a [*a]", "companion-ignored", "alias"),
        ("net.quantize", b"a: 1\nb: [1\nc: }", "companion-ignored", "line 3"),
        ("net.quantize", b"quantize_parameters:\n '@fc:out0': {qtype: u8}", "companion-ignored", "@fc:out0"),
        ("net.quantize", b"quantize_parameters:\n\t'@fc:out0': {qtype: f16}", "runtime-rejects", "tabs"),
        ("net.quantize", b"quantize_parameters:\n '@x:out0': {qtype: f16}", "companion-ignored", "graph lacks"),
        ("net_inputmeta.yml", b"!!python/object/apply:builtins.len [[]]", "companion-ignored", "no input_meta"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_companion_gives_one_finding_and_leaves_the_graph(load, name, content, code, words):
    model = load({name: content})
    finding = only_finding(model)
    assert finding.code == code
    assert words in finding.message
    assert model.graph.outputs[0].shape == (1, 5)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_text_as_windows_saves_it(load, encoding):
    texts = {name: content for name, content in samples()["cnn"].items() if name != "net.data"}
    model = load({name: content.decode().replace("\n", "\r\n").encode(encoding) for name, content in texts.items()})
    assert nodes(model)["conv"].outputs[0].dtype == "uint8"
    assert only_finding(model).code == "runtime-rejects"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (graph_file(cnn_layers())[:300], "line .* cut short"),
        (b'{"MetaData": {}, "Layers": {"a": ' + b"[" * 200 + b"]" * 200 + b"}}", "nesting"),
        (b'{"MetaData": {}, "Layers": {"a": ' + b"[" * 100_000, "nesting"),
        (graph_file({"x": layer("input", shape=[1] * 65)}), "dimensions"),
    ],
    ids=["cut", "nested", "very nested", "rank"],
)
def test_a_bad_graph_is_refused(content, words):
    with pytest.raises(netloupe.ModelError, match=words):
        netloupe.load(content)


def test_a_misspelt_parameter_gets_a_suggestion(load):
    layers = cnn_layers() | {"act": layer("leakyrelu", "conv", leaky_rato=0.2)}
    assert "Did you mean leaky_ratio?" in only_finding(load({"net.json": graph_file(layers)})).message


def test_odd_keys():
    key = "块/a:b.c\U0001f600\ud800"
    model = netloupe.load(graph_file({key: layer("input", shape="1,4"), "y": layer("RELU", f"{key}:out0")}))
    assert model.graph.nodes[0].name == key[:-1] + "\ufffd"
    assert model.graph.outputs[0].shape == (1, 4)


def test_a_long_chain_in_reverse():
    layers = {f"n{i}": layer("relu", f"n{i - 1}") for i in range(3000, 0, -1)} | {"n0": layer("input", shape=[1, 2])}
    assert netloupe.load(graph_file(layers)).graph.outputs[0].shape == (1, 2)


def test_a_subnet_is_a_subgraph_and_follows_a_new_input_size():
    model = netloupe.load(loop_file(), inputs={"x": (3, 8)})
    body = nodes(model)["loop"].subgraphs["body"]
    assert model.graphs == [model.graph, body]
    assert body.outputs[0].shape == model.graph.outputs[0].shape == (3, 8)


@pytest.mark.parametrize(
    "content", [loop_file("other"), graph_file({}, SubNets={"a": net({"loop": layer("loop", body="a")})})], ids=["", ""]
)
def test_a_body_that_is_absent_or_holds_itself(content):
    assert [finding.code for finding in netloupe.load(content).findings if finding.node] == ["invalid-attribute"]


def test_subnets_nest_only_so_deep():
    subnets = {f"s{i}": net({"loop": layer("loop", body=f"s{i + 1}")}) for i in range(50)}
    with pytest.raises(netloupe.ModelError, match="levels of subgraphs"):
        netloupe.load(graph_file({}, SubNets=subnets))


def test_alexnet_has_its_published_figures(corpus):
    model = netloupe.load(corpus / "acuity/alexnet/alexnet.json")
    assert (model.parameters, model.macs) == (60_965_224, 724_406_816)


@pytest.mark.parametrize("case", ["gen_cnn_u8", "gen_cnn_old_data", "gen_lenet_dfp16", "gen_unet_perchannel"])
def test_encodings_are_those_that_acuity_loads(corpus, case):
    expected = json.loads((corpus / "acuity" / case / "expected.json").read_bytes())
    graph = netloupe.load(corpus / "acuity" / case / expected["file"]).graph
    found = {f"@{item.name}": item.quantization for node in graph.nodes for item in (*node.outputs, *node.weights)}
    for name, entry in expected["encodings"].items():
        scale = 2.0 ** -np.array(entry["fl"]) if "fl" in entry else entry["scale"]
        np.testing.assert_allclose(found[name].scale, scale, rtol=1e-6)
        np.testing.assert_array_equal(found[name].zero_point, entry.get("zero_point", 0))
