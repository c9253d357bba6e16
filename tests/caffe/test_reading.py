import struct

import pytest

import netloupe
from tests.caffe import builders
from tests.caffe.builders import NET, STAGED, blob, layer, named, open_files, problems, source, stored_layer
from tests.wire.encoding import field, packed


def load(text, **options):
    return netloupe.load(text.encode() if isinstance(text, str) else text, **options)


def outline(model):
    return [(n.name, n.op, dict(n.attributes), [v.shape for v in n.outputs]) for n in model.graph.nodes]


def test_an_in_place_layer_makes_a_new_value_under_the_old_name():
    _, conv, relu, pool, *_ = load(NET).graph.nodes
    assert (relu.in_place, conv.in_place) == (True, False)
    assert relu.inputs == conv.outputs != relu.outputs == pool.inputs
    assert relu.outputs[0].name == "conv"


def test_attributes_have_short_names_and_types():
    pool = named(load(NET), "pool")
    assert pool.attributes == {"pool": "AVE", "kernel_size": 2, "stride": 2}
    assert (pool.kind, pool.get("pad")) == ("average_pool", 0)


@pytest.mark.parametrize(
    ("content", "version", "op"),
    [
        (builders.V0_TEXT, "V0, text", "conv"),
        (builders.V1_TEXT, "V1, text", "CONVOLUTION"),
        (builders.V0_BINARY, "V0, binary", "conv"),
        (builders.V1_BINARY, "V1, binary", "CONVOLUTION"),
    ],
)
def test_old_generations_read_like_the_new(content, version, op):
    model = load(content)
    settings = {"num_output": 2, "kernel_size": [3], "param": [{"lr_mult": 1.0}, {"lr_mult": 2.0}]}
    assert (model.version, outline(model)) == (version, [("conv", op, settings, [(1, 2, 2, 2)])])
    assert [(t.shape, t.axes) for t in model.graph.weights] == [((2, 1, 3, 3), "oihw"), ((2,), "o")]
    assert not problems(model)


@pytest.mark.parametrize(
    ("data", "is_refused"),
    [
        (NET.replace("\n", "\r\n").encode(), False),
        (NET.replace(" ", "\t").rstrip().encode(), False),
        (("# 注释\n" + NET).encode("gbk"), False),
        (("# größe\n" + NET).encode("latin-1"), False),
        (NET.encode("utf-8-sig"), True),
        (NET.encode("utf-16"), True),
        (("// note\n" + NET).encode(), True),
        (NET.replace("AVE", "ave").encode(), True),
        (NET.replace("AVE", '"AVE"').encode(), True),
        (NET.replace("stride: 2", "stride: 2.0").encode(), True),
        (NET.replace("stride: 2", "stride: 1 stride: 2").encode(), True),
    ],
)
def test_other_spellings_give_the_same_net_and_check_knows_which_caffe_refuses(data, is_refused):
    model = load(data)
    assert outline(model) == outline(load(NET))
    assert problems(model) == [("error", "runtime-rejects")] * is_refused


def test_a_long_comment_does_not_hide_the_net(tmp_path):
    assert len(open_files(tmp_path, {"A.PROTOTXT": "# licence\n" * 10_000 + NET}).graph.nodes) == 6


def test_the_phase_that_has_its_inputs_is_the_main_graph():
    model = load(STAGED)
    assert [graph.name for graph in model.graphs] == ["TRAIN", "TEST"]
    assert [node.name for node in model.graph.nodes] == ["train", "drop", "fc", "twin"]
    assert not problems(model)


def test_a_graph_that_needs_a_stage_says_which():
    model = load(STAGED, graph="TEST")
    assert problems(model) == [("warning", "needs-stage")]
    assert "one of: val" in str(model.findings[0])
    assert load(STAGED, stages=["val"]).graph.outputs[0].shape == (2, 4)
    with pytest.raises(netloupe.ModelError, match=r"no stage named vall\. Its stages: val"):
        load(STAGED, stages=["vall"])


def test_levels_and_negated_stages():
    rules = {"low": "max_level: 1", "high": "min_level: 2", "plain": 'not_stage: "x"', "marked": 'stage: "x"'}
    text = 'state { level: 2 stage: "x" }\n' + source("data", 1)
    text += "".join(layer(name, "ReLU", "data", body=f"include {{ {rule} }}") for name, rule in rules.items())
    assert [node.name for node in load(text).graph.nodes] == ["data", "high", "marked"]


def test_a_net_without_phases_serves_as_either():
    assert [graph.name for graph in load(NET, graph="train").graphs] == ["TRAIN"]


def test_implied_weights_that_are_shared_count_once():
    model = load(STAGED)
    assert named(model, "fc").weights[0] is named(model, "twin").weights[0]
    assert model.parameters == 16 + 4 + 4


def test_stored_weights_that_are_shared_count_once():
    shared = field(6, field(1, "w")) + field(117, field(1, 2) + field(2, 0))
    data = field(3, "x") + field(8, packed(1, [1, 2]))
    data += b"".join(stored_layer(name, "InnerProduct", "x", blobs=[blob(2, 2)], extra=shared) for name in "ab")
    assert load(data).parameters == 4


def test_a_shared_weight_must_have_one_shape():
    wider = layer("wider", "InnerProduct", "fc", body='param { name: "w" } inner_product_param { num_output: 5 }')
    assert problems(load(STAGED + wider)) == [("error", "weight-shape")]


def test_a_forks_layers_and_fields_are_kept():
    body = "warp_param { mode: CUBIC gain: 0.5 grid { size: [2, 3] } } flag: true"
    model = load(source("data", 1, 3) + layer("warp", "Warp", "data", body=body))
    warp = named(model, "warp")
    assert warp.attributes == {"mode": "CUBIC", "gain": 0.5, "grid": {"size": [2, 3]}, "flag": True}
    assert (warp.outputs[0].shape, model.uncounted) == (None, [warp])
    assert sorted(problems(model)) == [("warning", "unknown-field"), ("warning", "unknown-operator")]


def test_a_misspelt_field_gets_a_suggestion_and_no_wrong_shape():
    model = load(NET.replace("stride", "strid"))
    [finding] = [finding for finding in model.findings if finding.code == "unknown-field"]
    assert (finding.node.name, "Did you mean stride?" in finding.message) == ("pool", True)
    assert "strid" in named(model, "pool").outputs[0].unknown.reason


def test_a_fork_is_named_once():
    text = source("data", 1, 2, 3) + layer("a", "Permute", "data") + layer("b", "Permute", "a")
    [finding] = load(text).findings
    assert (finding.code, finding.node.name, "SSD" in finding.message) == ("needs-fork", "a", True)


def test_the_type_decides_what_a_contested_number_means():
    data = stored_layer("data", "Input", extra=field(143, field(1, packed(1, [1, 1, 3, 3]))))
    data += stored_layer("zoom", "Interp", "data", extra=field(143, field(3, 2)))
    data += stored_layer("own", "Mine", "zoom", extra=field(143, field(1, 7) + field(2, 0.1) + field(3, "text")))
    _, zoom, own = load(data).graph.nodes
    assert (zoom.attributes, zoom.outputs[0].shape) == ({"zoom_factor": 2}, (1, 1, 5, 5))
    assert own.attributes == {"field 143": {"field 1": 7, "field 2": 0.1, "field 3": "text"}}


def test_a_template_keeps_what_does_not_depend_on_its_placeholders():
    model = load(NET.replace("num_output: 4", "num_output: $WIDTH"))
    output = named(model, "conv").outputs[0]
    assert (output.shape, "$WIDTH" in output.unknown.reason) == ((1, None, 6, 6), True)
    assert (model.parameters, problems(model)) == (None, [("warning", "placeholder")])


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        (packed(8, [1, 2], "d"), "float64"),
        (field(5, 1.0, 2.0), "float32"),
        (packed(5, [1], "f") + packed(6, [9, 9], "f") + packed(5, [2], "f"), "float32"),
        (field(10, 2) + field(12, struct.pack("<2e", 1, 2)), "float16"),
    ],
)
def test_each_encoding_of_a_blob(values, dtype):
    [tensor] = load(stored_layer("p", "Mine", blobs=[values + field(7, field(1, 2))])).graph.weights
    assert (tensor.dtype, tensor.numpy().tolist()) == (dtype, [1, 2])


def test_weights_in_text():
    model = load(source("x", 1, 2) + layer("p", "PReLU", "x", body="blobs { shape { dim: 2 } data: [0.5, -1] }"))
    assert [(t.role, t.numpy().tolist()) for t in model.graph.weights] == [("slope", [0.5, -1])]


def test_a_blob_that_claims_more_than_it_holds_has_no_data():
    model = load(stored_layer("p", "Mine", blobs=[packed(5, [1], "f") + field(7, packed(1, [2**40]))]))
    assert not model.graph.weights[0].has_data
    assert ("error", "weight-shape") in problems(model)


@pytest.mark.parametrize(
    ("sizes", "labels"),
    [
        ([2, 2, 1], "mean variance factor"),
        ([2, 2, 1, 2, 2], "mean variance factor scale bias"),
        ([2, 2, 2, 2, 1], "scale bias mean variance factor"),
    ],
)
def test_the_blobs_of_a_batch_norm(sizes, labels):
    model = load(stored_layer("bn", "BatchNorm", "x", blobs=map(blob, sizes)))
    assert [tensor.role for tensor in model.graph.weights] == labels.split()


@pytest.mark.parametrize(("case", "shapes"), [("solver-state", [(2, 3), (2,)]), ("mean", [(1, 3, 2, 2)])])
def test_files_that_hold_only_tensors(case, shapes):
    [data] = builders.samples()[case].values()
    assert [tensor.numpy().shape for tensor in load(data).graph.weights] == shapes


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (NET + layer("again", "ReLU", "prob", "conv"), "repeated-value"),
        (NET + layer("lost", "ReLU", "nothing"), "undefined-value"),
        (NET + layer("low", "relu", "prob"), "runtime-rejects"),
        (NET + 'layers { name: "old" type: RELU bottom: "prob" top: "old" }', "runtime-rejects"),
        ('input: "a" input: "b" input_dim: [1, 2, 3, 4]' + NET, "invalid-attribute"),
        (NET.replace("kernel_size: 3", "kernel_size: -3"), "invalid-attribute"),
        (NET + layer("both", "ReLU", "prob", body="include {} exclude {}"), "invalid-attribute"),
    ],
)
def test_what_caffe_refuses_is_one_error(text, code):
    assert problems(load(text)) == [("error", code)]


@pytest.mark.parametrize(
    "data",
    [
        b'item { name: "cat" label: 1 }',
        b'node { name: "a" calculator: "Gate" layer { } }',
        b'name: "net" op { input: "a" type: "Relu" }',
        field(1, "net") + field(2, field(1, "data") + field(2, "out") + field(4, "Relu")),
    ],
)
def test_other_protobuf_is_not_claimed(data):
    with pytest.raises(netloupe.ModelError, match="no known format"):
        load(data)


@pytest.mark.parametrize(
    ("data", "place"), [(NET[:40], r"line \d+, column"), (builders.caffemodel()[:200], "byte 200")]
)
def test_a_file_that_is_cut_short(data, place):
    with pytest.raises(netloupe.ModelError, match=place):
        load(data)


def test_alexnet_has_its_published_figures(corpus):
    model = netloupe.load(corpus / "caffe/alexnet-deploy/deploy.prototxt", inputs={"data": (1, 3, 227, 227)})
    assert (model.parameters, model.macs) == (60_965_224, 724_406_816)
