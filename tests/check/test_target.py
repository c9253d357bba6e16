"""`--target`: a layer passes only if the list names its operator, or one that surely computes the same."""

import json
import re

import pytest
from click.testing import CliRunner

import netloupe
from netloupe.analysis.check.target import file_target, format_target, target_findings
from netloupe.analysis.check.target.operator_table import ABILITIES, FUSED_ACTIVATIONS
from netloupe.cli import commands
from netloupe.formats.registry import installed_formats
from netloupe.loading import locate
from tests import caffe_text
from tests.ncnn import builders as ncnn
from tests.onnx import builders as onnx

PASSES, LACKS, UNDECIDED = [], ["no-counterpart"], ["counterpart-unknown"]
IMAGE = (1, 4, 8, 8)


@pytest.fixture
def judge(tmp_path):
    def findings(model, listed):
        (tmp_path / "npu.txt").write_bytes(listed.encode() if isinstance(listed, str) else listed)
        return list(target_findings(model, file_target(locate(tmp_path / "npu.txt")[0], model)))

    return findings


def errors(findings):
    return [finding.code for finding in findings if finding.severity == "error"]


def one(op, *weights, shape=IMAGE, **attributes):
    layer = onnx.node(op, ["x", *(weight.name for weight in weights)], ["y"], "layer", **attributes)
    return onnx.model([layer], {"x": shape}, weights)


def conv(*kernel, **attributes):
    return one("Conv", onnx.weight("w", *kernel), shape=(1, 4, *[8] * (len(kernel) - 2)), **attributes)


def clip(low, high):
    return one("Clip", onnx.tensor("low", float(low)), onnx.tensor("high", float(high)))


def pad(mode):
    return one("Pad", onnx.tensor("pads", [0, 0, 1, 1, 0, 0, 1, 1]), mode=mode)


def ncnn_layer(op, settings):
    return ncnn.one_layer(op, settings, [(4, 8, 8)])


POOL = one("AveragePool", kernel_shape=[3, 3])
NCNN_CONV = "0=1 1=1 6=4"


@pytest.mark.parametrize(
    ("model", "listed", "expected"),
    [
        # Names of the model's own format
        (one("LeakyRelu"), "Relu", LACKS),
        (one("Relu"), "LeakyRelu", LACKS),
        (one("LeakyRelu"), "leakyrelu", PASSES),
        (POOL, "GlobalAveragePool", LACKS),
        (one("GlobalAveragePool"), "AveragePool", LACKS),
        (one("Flatten"), "Reshape", LACKS),
        (conv(4, 4, 3, 3, 3), "Conv", PASSES),
        (ncnn_layer("ConvolutionDepthWise", "0=4 1=1 6=4 7=4"), "Convolution", LACKS),
        (ncnn_layer("Convolution", f"{NCNN_CONV} 9=1"), "Convolution", PASSES),
        # Ranks and groups
        (conv(4, 4, 3, 3), "CONV_2D", PASSES),
        (conv(4, 4, 3, 3, 3), "CONV_2D", LACKS),
        (conv(4, 4, 3, 3, 3), "CONV_3D", PASSES),
        (conv(4, 4, 3), "CONV_2D", LACKS),
        (conv(4, 1, 3, 3, group=4), "CONV_2D", LACKS),
        (conv(8, 1, 3, 3, group=4), "DEPTHWISE_CONV_2D", PASSES),
        (conv(4, 2, 3, 3, group=2), "DEPTHWISE_CONV_2D", LACKS),
        (conv(4, 4, 3, 3), "DEPTHWISE_CONV_2D", LACKS),
        (conv(4, 4, 3, 3), "TRANSPOSE_CONV", LACKS),
        # Pooling
        (POOL, "AVERAGE_POOL_2D", PASSES),
        (POOL, "MAX_POOL_2D, MEAN", LACKS),
        (one("GlobalAveragePool"), "CONV_2D, MEAN", PASSES),
        (one("GlobalAveragePool"), "AVERAGE_POOL_2D", PASSES),
        (one("GlobalAveragePool", shape=(1, 4, "h", "w")), "AVERAGE_POOL_2D", LACKS),
        (ncnn_layer("Pooling", "0=1 4=1"), "GlobalAveragePool", PASSES),
        (ncnn_layer("Pooling", "0=0 4=1"), "GlobalAveragePool", LACKS),
        (ncnn_layer("Pooling", "0=1 1=3"), "GlobalAveragePool", LACKS),
        # Functions and modes
        (one("LeakyRelu"), "CONV_2D, RELU", LACKS),
        (one("LeakyRelu"), "LEAKY_RELU", PASSES),
        (one("Sigmoid"), "LOGISTIC", PASSES),
        (clip(0, 6), "RELU6", PASSES),
        (clip(0, 5), "RELU6, RELU_N1_TO_1", LACKS),
        (pad("constant"), "CONV_2D, PAD", PASSES),
        (pad("reflect"), "CONV_2D, PAD", LACKS),
        (pad("reflect"), "MIRROR_PAD", PASSES),
        (ncnn_layer("Interp", "0=1 1=2.0 2=2.0"), "RESIZE_BILINEAR", LACKS),
        (ncnn_layer("Interp", "0=2 1=2.0 2=2.0"), "RESIZE_BILINEAR", PASSES),
        (ncnn_layer("ReLU", "0=0.1"), "Conv, Relu, GlobalAveragePool", LACKS),
        (ncnn_layer("ReLU", ""), "Conv, Relu, GlobalAveragePool", PASSES),
        (one("Gemm", onnx.weight("w", 4, 2), shape=(1, 4)), "FULLY_CONNECTED", PASSES),
        (one("Flatten"), "CONV_2D, RESHAPE", PASSES),
        # Fused activations
        (ncnn_layer("Convolution", f"{NCNN_CONV} 9=1"), "CONV_2D", PASSES),
        (ncnn_layer("Convolution", f"{NCNN_CONV} 9=1"), "Conv", LACKS),
        (ncnn_layer("Convolution", f"{NCNN_CONV} 9=1"), "Conv, Relu", PASSES),
        (ncnn_layer("Convolution", f"{NCNN_CONV} 9=2 -23310=1,0.1"), "CONV_2D, RELU", LACKS),
        (ncnn_layer("Convolution", f"{NCNN_CONV} 9=2 -23310=1,0.1"), "CONV_2D, LEAKY_RELU", PASSES),
        # Kinds
        (conv(4, 1, 3, 3, 3, group=4), "convolution, max_pool", PASSES),
        (POOL, "average_pool", PASSES),
        (one("LeakyRelu"), "relu, max_pool", LACKS),
        # What can't be told
        (conv(4, 1, 3, 3, group=4), "Convolution", UNDECIDED),  # Caffe's has groups, and ncnn's has not
        (ncnn_layer("MVN", "0=1"), "MeanVarianceNormalization", UNDECIDED),
        (ncnn_layer("GELU", ""), "QuickGelu", UNDECIDED),
        (conv(4, 4, 3, 3, 3), "conv, relu, slice_by_index", PASSES),
        (conv(4, 4, 3, 3, 3), "Conv2D, BiasAdd, ConcatV2", LACKS),
        (conv(4, 1, 3, 3, group=4), "DepthwiseConv2dNative", PASSES),
        # Layers that compute nothing, and those that only seem to
        (one("Identity"), "Conv", PASSES),
        (ncnn_layer("Dropout", ""), "Conv", PASSES),
        (ncnn_layer("Dropout", "0=0.5"), "Conv", LACKS),
        # Custom layers
        (ncnn_layer("Mine", ""), "Conv", LACKS),
        (ncnn_layer("Mine", ""), "Mine", PASSES),
        (one("Relu", domain="local"), "Relu", UNDECIDED),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_what_a_name_covers(judge, model, listed, expected):
    findings = judge(netloupe.load(model), listed)
    assert errors(findings) == expected
    assert "unknown-target-name" not in [finding.code for finding in findings]


def test_a_leaky_relu_is_not_of_the_kind_relu_whatever_caffe_calls_it(judge):
    leaky = caffe_text.layer("r", "ReLU", "data", "relu_param { negative_slope: 0.1 }")
    model = caffe_text.load(caffe_text.data(*IMAGE), leaky)
    assert [errors(judge(model, f"{kind}, max_pool")) for kind in ("relu", "leaky_relu")] == [LACKS, PASSES]
    assert [errors(judge(model, f"CONV_2D, {name}")) for name in ("RELU", "ReLU")] == [LACKS, PASSES]


def test_layers_in_functions_and_branches_count(judge):
    branches = {
        name: onnx.graph([onnx.node(op, ["called"], [name], name)], name=name)
        for name, op in (("then_branch", "Tanh"), ("else_branch", "Relu"))
    }
    nodes = [onnx.node("F", ["x"], ["called"], domain="local"), onnx.node("If", ["c"], ["y"], **branches)]
    function = onnx.function("F", [onnx.node("Sigmoid", ["x"], ["y"])])
    inputs = [onnx.info("x", IMAGE), onnx.info("c", [], onnx.TensorProto.BOOL)]
    model = netloupe.load(onnx.model(nodes, inputs, functions=[function]))
    assert sorted(finding.node.op for finding in judge(model, "Relu")) == ["If", "Sigmoid", "Tanh"]
    assert judge(model, "IF, LOGISTIC, TANH, RELU") == []


def test_shape_arithmetic_counts_unless_its_result_is_fixed(judge):
    listed = "Conv Relu MaxPool Reshape Gemm Softmax"
    free = judge(netloupe.load(onnx.classifier()), listed)
    assert [finding.node.op for finding in free] == ["Shape", "Gather", "Unsqueeze", "Concat"]
    (note,) = judge(netloupe.load(onnx.classifier(), inputs={"x": (1, 3, 8, 8)}), listed)
    assert (note.severity, note.code, note.details) == ("info", "no-counterpart-needed", {"layers": 4})


def chain(*types):
    layers = [onnx.node(op, [f"v{index}"], [f"v{index + 1}"]) for index, op in enumerate(types)]
    return netloupe.load(onnx.model(layers, {"v0": IMAGE}))


@pytest.mark.parametrize(
    "listed",
    [
        "Relu\r\n\r\nTanh\r\n",
        "Relu\rTanh",
        "\ufeffRelu\nTanh",
        "Relu\r\nTanh\r\n".encode("utf-16"),
        "# für die NPU, ohne Sigmoid\nRelu\nTanh  // not Sigmoid".encode("cp1252"),
        "RELU; tanh;;",
        " Relu\u00a0Tanh\u200b",
        "Ｒｅｌｕ，Tanh",
        'sep=,\n"Operator",\n"Relu",\n,\n"Tanh",',
        '["Relu", "Tanh"]',
        "supported:\n  - Relu\n  - Tanh",
        "```text\nRelu\nTanh\n```",
        "1. Relu\n2. Tanh",
        "All that runs but Sigmoid\n=====\n\nRelu\nTanh",
        '{"version": 1, "operators": [{"name": "Relu"}, {"name": "OurTanh", "kind": "tanh"}]}',
    ],
)
def test_a_list_is_read_as_people_write_it(judge, listed):
    findings = judge(chain("Relu", "Tanh", "Sigmoid"), listed)
    assert [finding.node and finding.node.op for finding in findings if finding.severity != "info"] == ["Sigmoid"]


@pytest.mark.parametrize(
    ("word", "meant"),
    [("Rellu", "Relu"), ("Leaky Relu", "LeakyRelu"), ("GlobalAvgPool", "GlobalAveragePool"), ("Frobnicate", None)],
)
@pytest.mark.parametrize("line", [1, 2])
def test_a_name_that_means_nothing_is_reported_and_allows_nothing(judge, word, meant, line):
    rows = ["Conv"]
    rows.insert(line - 1, word)
    stray, lacking = judge(chain("Relu"), "\n".join(rows))
    assert (stray.severity, stray.details) == ("warning", {"value": word, "line": line, "expected": meant})
    assert lacking.code == "no-counterpart"


@pytest.mark.parametrize(
    ("listed", "cause"),
    [("# nothing\n", "lists no operator"), ("Relu,yes\nTanh,no", "line 2 says 'no'"), (b"\x08\x01:\0\0\0x", "text")],
)
def test_a_file_that_is_no_list_is_refused(judge, listed, cause):
    with pytest.raises(netloupe.ModelError, match=cause):
        judge(chain("Tanh"), listed)


def test_a_list_fails_the_check_and_a_format_only_warns(tmp_path):
    (tmp_path / "m.onnx").write_bytes(one("Mish").SerializeToString())
    (tmp_path / "npu.txt").write_text("Relu", encoding="ascii")

    def run(target):
        return CliRunner().invoke(commands, ["check", str(tmp_path / "m.onnx"), "--json", "--target", str(target)])

    assert [run(target).exit_code for target in (tmp_path / "npu.txt", "tflite", "ncnn", "")] == [1, 0, 0, 2]
    (finding,) = json.loads(run("tflite").stdout)["findings"]
    assert (finding["severity"], finding["details"]["names"]) == ("warning", ["layer"])


CATALOGS = {format.name: format.catalog for format in installed_formats() if format.catalog}


def test_a_format_lacks_a_mode_that_none_of_its_operators_has():
    model = netloupe.load(ncnn_layer("Interp", "0=3 1=2.0 2=2.0"))
    found = {name: list(target_findings(model, format_target(name, CATALOGS[name](), model))) for name in CATALOGS}
    assert (found["onnx"], found["ncnn"], found["tflite"][0].details["needs"]) == ([], [], "cubic resize")


def warned_of(model, format):
    findings = target_findings(model, format_target(format, CATALOGS[format](), model))
    return [finding.details.get("needs", finding.code) for finding in findings]


LAYER_NORM = one("LayerNormalization", onnx.weight("scale", 8), onnx.weight("bias", 8))


@pytest.mark.parametrize(
    ("model", "for_openvino", "for_mnn"),
    [
        (conv(4, 1, 3, 3, group=4), [], []),
        (conv(4, 4, 3), [], ["1-D ungrouped convolution"]),
        (one("LeakyRelu"), [], []),
        (clip(-2, 3), [], []),
        (LAYER_NORM, [], []),
        (one("ArgMax"), [], []),
        (one("GlobalAveragePool"), [], []),
        (one("MaxPool", kernel_shape=[2, 2], dilations=[2, 2]), [], ["2-D windowed dilated max_pool"]),
        (pad("reflect"), [], []),
        (pad("wrap"), ["wrap pad"], ["wrap pad"]),
        (one("Mish"), [], ["Mish"]),
        (one("Celu"), ["Celu"], ["Celu"]),
    ],
)
def test_openvino_and_mnn_are_judged_by_what_their_operators_compute(model, for_openvino, for_mnn):
    model = netloupe.load(model)
    assert (warned_of(model, "openvino"), warned_of(model, "mnn")) == (for_openvino, for_mnn)


def test_an_operator_that_a_runtime_has_no_code_for_is_no_counterpart():
    """MNN's schema has an operator ReduceJoin, which no backend implements."""
    names = {entry.name for entry in format_target("mnn", CATALOGS["mnn"](), netloupe.load(POOL)).entries}
    assert CATALOGS["mnn"]().get("ReduceJoin")
    assert names & {"ReduceJoin", "Pooling"} == {"Pooling"}


def test_a_layer_whose_settings_make_it_a_copy_needs_no_counterpart_in_a_format():
    layers = (caffe_text.layer("p", "Power", "data", f"power_param {{ power: {power} }}") for power in (1, 3))
    copy, cube = (caffe_text.load(caffe_text.data(*IMAGE), layer) for layer in layers)
    assert (warned_of(copy, "darknet"), bool(warned_of(cube, "darknet"))) == ([], True)


def test_openvinos_mvn_stands_for_a_layer_norm_only_with_a_scale_and_a_shift(judge):
    model = netloupe.load(LAYER_NORM)
    listed = "MVN GroupConvolution HSwish"
    assert [errors(judge(model, text)) for text in (listed, f"{listed} Multiply Add")] == [LACKS, PASSES]


def test_the_table_names_only_operators_that_exist():
    spellings = {(name, operator.name) for name, catalog in CATALOGS.items() for operator in catalog()}
    groups = [group.split() for _, _, row in (*ABILITIES, *FUSED_ACTIVATIONS) for group in row.split(";")]
    assert {(format, name) for format, *names in groups for name in names} - spellings == {("pnnx", "F.interpolate")}
    assert CATALOGS["pnnx"]().get("F.interpolate")


@pytest.mark.parametrize("folder", ["onnx", "tflite", "ncnn", "caffe", "dlc", "mnn", "openvino"])
def test_real_models_keep_to_their_own_operators_and_to_no_fewer(judge, corpus, folder):
    cases = [path for path in sorted(corpus.glob(f"{folder}/*/expected.json")) if b'"error"' not in path.read_bytes()]
    for path in cases[:3]:
        model = netloupe.load(path.parent / json.loads(path.read_bytes())["file"])
        layers = [node for graph in model.graph.with_bodies() for node in graph.nodes]
        types = {node.op for node in layers}
        assert [finding for finding in judge(model, "\n".join(types)) if finding.severity != "info"] == []
        for op in {node.op for node in layers if re.search("convolution|pool|dense", node.kind)}:
            assert {finding.node.op for finding in judge(model, "\n".join({*types, "Dropout"} - {op}))} == {op}
