"""The same faults in every format: each gives one finding, with the layer, the cause and a cure."""

import json
import re
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

import netloupe
from netloupe.analysis.check.target import format_target, target_findings
from netloupe.formats.registry import installed_formats
from netloupe.model import Code
from tests import caffe_text
from tests.acuity import builders as acuity
from tests.bigdl import builders as bigdl
from tests.dlc import builders as dlc
from tests.ncnn import builders as ncnn
from tests.onnx import builders as onnx
from tests.tflite import builders as tflite

# Each writer makes a convolution called "bad" on 4 channels of 8×8, and a ReLU after it.
SOUND = {"kernel": np.ones((2, 4, 1, 1), "f"), "bias": np.ones(2, "f"), "groups": 1, "reads": "x", "then": None}


def as_onnx(kernel, bias, groups, reads, then):
    nodes = [
        onnx.node("Conv", [reads, "w", "b"], ["bad"], "bad", group=groups),
        onnx.node(then or "Relu", ["bad"], ["end"], "end"),
    ]
    return netloupe.load(onnx.model(nodes, {"x": [1, 4, 8, 8]}, [onnx.tensor("w", kernel), onnx.tensor("b", bias)]))


def as_tflite(kernel, bias, groups, reads, then):
    if tflite.schema is None:
        pytest.skip("needs ai-edge-litert")
    net = tflite.File().main
    values = {"x": net.input("x", (1, 8, 8, 4))} | {name: net.tensor(name) for name in ("bad", "end", "ghost")}
    inputs = [values[reads], np.ascontiguousarray(kernel.transpose(0, 2, 3, 1)), bias]
    net.op("CONV_2D", inputs, values["bad"], "Conv2D", stride_h=1, stride_w=1, padding=tflite.VALID)
    return net.returns(net.op(then or "RELU", [values["bad"]], values["end"])).load()


def as_caffe(kernel, bias, groups, reads, then):
    settings = f"convolution_param {{ num_output: {len(kernel)} kernel_size: {kernel.shape[2]} group: {groups} }}"
    bad = caffe_text.layer("bad", "Convolution", reads, settings, blobs=[kernel, bias])
    return caffe_text.load(caffe_text.data(1, 4, 8, 8, name="x"), bad, caffe_text.layer("end", then or "ReLU", "bad"))


def as_ncnn(kernel, bias, groups, reads, then):
    op = "Convolution" if groups == 1 else "ConvolutionDepthWise"
    settings = f"0={len(kernel)} 1={kernel.shape[2]} 5=1 6={kernel.size}" + f" 7={groups}" * (groups > 1)
    text = ncnn.param(
        "Input x 0 1 x 0=8 1=8 2=4", f"{op} bad 1 1 {reads} bad {settings}", f"{then or 'ReLU'} end 1 1 bad end"
    )
    return netloupe.load(text, weights=ncnn.flagged(0, ncnn.raw(kernel)) + ncnn.raw(bias))


def as_dlc(kernel, bias, groups, reads, then):
    net, size = dlc.V4(), max(1, 9 - kernel.shape[2])
    net.tensor("x", (1, 8, 8, 4), dlc.INPUT)
    inputs = [reads.replace("end", "end:0"), net.static("w", kernel.transpose(2, 3, 1, 0)), net.static("b", bias)]
    shape = (1, size, size, len(kernel))
    bad = net.op("bad", "Conv2d", inputs, shape, stride=[1, 1], pad_amount=[[0, 0], [0, 0]], group=groups)
    net.op("end", then or "Relu", [bad], shape)
    return netloupe.load(dlc.archive(net.records()))


def as_acuity(kernel, bias, groups, reads, then):
    size = kernel.shape[2]
    layers = {
        "x": acuity.layer("input", shape=[1, 8, 8, 4]),
        "bad": acuity.layer("convolution", reads, weights=len(kernel), ksize_h=size, ksize_w=size, group_number=groups),
        "end": acuity.layer(then or "relu", "bad"),
        "out": acuity.layer("output", "end"),
    }
    weights = acuity.data_file({"bad": {"weight": kernel.transpose(2, 3, 1, 0), "bias": bias}})
    return netloupe.load(acuity.graph_file(layers), weights=weights)


def as_bigdl(kernel, bias, groups, reads, then):
    sizes = {"nInputPlane": 4, "nOutputPlane": len(kernel), "kernelH": kernel.shape[2], "kernelW": kernel.shape[3]}
    parameters = [bigdl.tensor(1, 1, *kernel.shape), bigdl.tensor(2, len(bias))]
    bad = bigdl.module("SpatialConvolution", "bad", reads=[reads], parameters=parameters, nGroup=groups, **sizes)
    layers = [bigdl.module(then or "ReLU", "end", reads=["bad"]), bad, bigdl.module("Input", "x")]
    graph = bigdl.module("StaticGraph", "", *layers, inputNames=["x"], outputNames=["end"])
    data = bigdl.with_storages(graph, {1: kernel.ravel().tolist(), 2: bias.tolist()})
    return netloupe.load(data, inputs={"x": (1, 4, 8, 8)})


WRITERS = [as_onnx, as_tflite, as_caffe, as_ncnn, as_dlc, as_acuity, as_bigdl]
FAULTS = {
    "window": ({"kernel": np.ones((2, 4, 11, 11), "f")}, "error", "window-too-large"),
    "groups": ({"kernel": np.ones((3, 2, 1, 1), "f"), "bias": np.ones(3, "f"), "groups": 2}, "error", "group-mismatch"),
    "kernel": ({"kernel": np.ones((2, 3, 1, 1), "f")}, "error", "weight-shape"),
    "bias": ({"bias": np.ones(3, "f")}, "error", "weight-shape"),
    "ghost": ({"reads": "ghost"}, "error", "undefined-value"),
    "cycle": ({"reads": "end", "kernel": np.ones((4, 4, 1, 1), "f"), "bias": np.ones(4, "f")}, "error", "cycle"),
    "operator": ({"then": "Rellu"}, "warning", "unknown-operator"),
    "nan": ({"kernel": SOUND["kernel"] * np.nan}, "error", "non-finite-weights"),
    "large": ({"kernel": SOUND["kernel"] * 7e4}, "warning", "float16-range"),
    "crushed": ({"kernel": np.float32([[1] * 4, [0.002] * 4])[..., None, None]}, "warning", "int8-crushed"),
}
# Caffe's names refer only to earlier layers, and ncnn's weight file states no sizes.
OTHERWISE = {(as_caffe, "cycle"): ("error", "undefined-value"), (as_ncnn, "bias"): ("warning", "weight-file-long")}
OTHERWISE[as_onnx, "operator"] = "error", "unknown-operator"  # a custom layer has a domain of its own


@pytest.mark.parametrize("write", WRITERS)
def test_a_sound_model_gives_nothing(write):
    assert netloupe.check(write(**SOUND)) == []


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("write", WRITERS)
def test_one_fault_gives_one_finding(write, fault):
    changes, *expected = FAULTS[fault]
    findings = netloupe.check(write(**SOUND | changes))
    assert [(f.severity, f.code) for f in findings] == [OTHERWISE.get((write, fault), tuple(expected))]
    (finding,) = findings
    assert re.search(r"\S\. [A-Z].*[.?]$", finding.message), "a cause, and then a cure"
    names = {"operator": ["end"], "cycle": ["bad", "end"]}.get(fault, ["bad"])
    assert finding.code == "weight-file-long" or finding.node.name in names
    assert fault != "operator" or "did you mean relu?" in finding.message.lower()


def test_a_size_that_rests_on_a_custom_layer_gives_no_error():
    nodes = [onnx.node("Mine", ["x"], ["a"], "mine", domain="local"), onnx.node("Add", ["a", "x"], ["y"], "sum")]
    findings = netloupe.check(netloupe.load(onnx.model(nodes, {"x": [4]}, value_info=[onnx.info("a", [3])])))
    assert [(f.severity, f.code) for f in findings] == [("warning", "unknown-operator"), ("warning", "shape-mismatch")]


def test_the_largest_float_as_a_bound_is_no_fault():
    bounds = [onnx.tensor("low", 0.0), onnx.tensor("high", 3.4e38)]
    assert (
        netloupe.check(netloupe.load(onnx.model([onnx.node("Clip", ["x", "low", "high"], ["y"])], {"x": [4]}, bounds)))
        == []
    )


def test_a_value_that_is_written_twice_leaves_no_dead_layer():
    nodes = [onnx.node("Relu", ["x"], ["y"], "a"), onnx.node("Neg", ["x"], ["y"], "b")]
    assert [f.code for f in netloupe.check(netloupe.load(onnx.model(nodes, {"x": [4]})))] == ["repeated-value"]


def test_a_loop_that_a_merge_closes_is_no_cycle():
    merge = bigdl.module("tf.MergeOps", "merge", reads=["x", "next"])
    layers = [merge, bigdl.module("tf.NextIteration", "next", reads=["merge"]), bigdl.module("Input", "x")]
    model = netloupe.load(bigdl.module("DynamicGraph", "", *layers, inputNames=["x"], outputNames=["merge"]))
    assert [f.code for f in netloupe.check(model) if f.severity == "error"] == []


def lacking(model, name):
    (catalog,) = (format.catalog() for format in installed_formats() if format.name == name)
    return [finding.message for finding in target_findings(model, format_target(name, catalog, model))]


@pytest.mark.parametrize("target", ["ncnn", "dlc", "acuity", "caffe", "tflite"])
@pytest.mark.parametrize("write", WRITERS)
def test_every_target_has_what_all_formats_have_and_no_unknown_layer(write, target):
    assert lacking(write(**SOUND), target) == []
    (message,) = lacking(write(**SOUND | {"then": "Rellu"}), target)
    assert re.match(rf"{target} has no direct counterpart of Rellu .* may still decompose", message)


def test_a_target_must_have_a_fused_activation_too():
    model = netloupe.load(ncnn.one_layer("Convolution", "0=1 1=1 6=1 9=5", [(1, 2, 2)]))
    assert (lacking(model, "ncnn"), lacking(model, "acuity")) == ([], [])
    assert "the fused activation mish" in lacking(model, "tflite")[0]


def test_a_product_with_a_weight_needs_only_a_dense_layer():
    def product(*weights):
        return netloupe.load(
            onnx.model([onnx.node("MatMul", ["x", "w" if weights else "x"], ["y"])], {"x": [2, 2]}, weights)
        )

    assert (len(lacking(product(onnx.weight("w", 2, 2)), "caffe")), len(lacking(product(), "caffe"))) == (0, 1)


def test_real_models_that_their_runtimes_run_have_no_error(corpus):
    cases = sorted(path for format in ("onnx", "tflite", "dlc") for path in corpus.glob(f"{format}/*/expected.json"))
    errors = {}
    for path in cases:
        expected = json.loads(path.read_text(encoding="utf-8"))
        if "error" not in expected and "operators that do not exist" not in expected.get("note", ""):
            findings = netloupe.check(netloupe.load(path.parent / expected["file"]), values=False)
            errors[path.parent.name] = [str(finding) for finding in findings if finding.severity == "error"]
    assert errors
    assert {name: found for name, found in errors.items() if found} == {}


def test_every_code_is_in_the_manual_with_an_example_and_in_use():
    root = Path(__file__).resolve().parents[2]
    rows = re.findall(
        r"^\| `([a-z0-9-]+)` \| .{10,} \|$", (root / "docs/findings.md").read_text(encoding="utf-8"), re.M
    )
    assert sorted(rows) == sorted(get_args(Code))
    # That no other code is emitted is held by the type of `Finding.code`.
    paths = [path for path in (root / "src").rglob("*.py") if path.name not in ("finding.py", "wording.py")]
    source = "".join(path.read_text(encoding="utf-8") for path in paths)
    assert [code for code in rows if f'"{code}"' not in source] == []
