"""layers --overlay and run --profile"""

import csv
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from netloupe.cli import commands
from netloupe.example import write_example
from tests.tflite.builders import classifier
from tests.timings.profiles import BRANCH_MACS, STEM_MACS, event, residual_proto, trace, trtexec_json

TIMES = {"Conv_0 + Relu_1": 0.1, "Conv_2": 2, "Conv_3": 0.1, "Softmax_7": 0.3, "Conv_2 output reformatter 0": 0.5}


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, batch in (("net.onnx", 1), ("free.onnx", "N")):
        Path(name).write_bytes(residual_proto(batch).SerializeToString())
    Path("trt.json").write_text(trtexec_json(TIMES))
    return lambda line: CliRunner(env={"COLUMNS": "80"}).invoke(commands, line.split(), catch_exceptions=False)


def lines(result):
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


def test_the_table_has_times_rates_and_marks(run):
    shown = lines(run("layers net.onnx --overlay trt.json"))
    assert shown[:4] == [
        "Layer Operator MACs Time Share MACs/s Note",
        "Conv_0 Conv 27.6 k 0.100 ms 3.3% 276 M",
        "Relu_1 Relu fused: Conv_0",
        "Conv_2 Conv 16.4 k 2.000 ms 66.7% 8.19 M ◀ slow",
    ]
    assert any(line.startswith("Rest 0.5 ms (16.7%) matches no layer") for line in shown)


def test_json_and_csv_have_the_same_fields(run):
    record = json.loads(run("layers net.onnx --overlay trt.json --json").stdout)
    keys = ("overlay", "macs_per_second", "slow", "fused_into")
    rows = [[layer[key] for key in keys] for layer in record["layers"][:3]]
    assert rows == [
        [0.1, STEM_MACS * 10_000, False, None],
        [None, None, None, "Conv_0"],
        [2, BRANCH_MACS * 500, True, None],
    ]
    assert record["overlay"]["total"] == pytest.approx(3)
    assert record["overlay"]["unmatched"] == [{"name": "Conv_2 output reformatter 0", "number": 0.5, "reason": "added"}]
    result = run("layers net.onnx --overlay trt.json --csv")
    table = list(csv.DictReader(result.stdout.splitlines()))
    assert [table[2][key] for key in keys] == ["2.0", str(BRANCH_MACS * 500), "True", ""]
    assert "matches no layer" in result.stderr


@pytest.mark.parametrize(
    ("options", "names"),
    [("--top 2", ["Conv_2", "Softmax_7"]), ("--sort rate --top 3", ["Conv_2", "Conv_3", "Conv_0"])],
)
def test_it_sorts_by_time_or_rate(run, options, names):
    record = json.loads(run(f"layers net.onnx --overlay trt.json --json {options}").stdout)
    assert [layer["name"] for layer in record["layers"]] == names


def test_free_sizes_come_from_the_profile_or_the_user(run):
    sized = event("Conv_0_kernel_time", 100, "Conv", input_type_shape=[{"float": [4, 3, 8, 8]}])
    Path("ort.json").write_text(trace([sized]))
    for options in ("ort.json", "ort.json --dim N=9", "trt.json --dim N=4"):
        first = json.loads(run(f"layers free.onnx --json --overlay {options}").stdout)["layers"][0]
        assert (first["macs"], first["macs_per_second"]) == (4 * STEM_MACS, 4 * STEM_MACS * 10_000)


@pytest.mark.parametrize(("header", "rate"), [("Time (us)", 10**6), ("time_ms", 1000), ("cycles", None)])
def test_a_table_has_rates_if_its_unit_is_a_time(run, header, rate):
    Path("own.csv").write_text(f"layer,count,{header}\nConv_0,7,1\n")
    first = json.loads(run("layers net.onnx --overlay own.csv --overlay-column 3 --json").stdout)["layers"][0]
    assert (first["overlay"], first["macs_per_second"]) == (1, rate and rate * STEM_MACS)


@pytest.mark.parametrize(
    "line",
    [
        "layers net.onnx --sort time",
        "layers net.onnx --overlay-column 2",
        "run net.onnx --runs 3",
        "run net.onnx --profile -o times.npz",
        "run net.onnx --profile --all",
    ],
)
def test_options_that_do_not_go_together_are_refused(run, line):
    assert run(line).exit_code == 2


def write_caffe():
    Path("net.prototxt").write_text(
        'input: "x" input_shape { dim: 1 dim: 2 dim: 8 dim: 8 }\n'
        'layer { name: "same" type: "Pooling" bottom: "x" top: "a" pooling_param { kernel_size: 2 } }\n'
        'layer { name: "same" type: "Softmax" bottom: "a" top: "y" }\n'
    )
    return "net.prototxt"


def write_tflite():
    Path("net.tflite").write_bytes(bytes(classifier()))
    return "net.tflite"


@pytest.mark.parametrize(
    ("write", "runtime", "is_converted", "untimed"),
    [
        (lambda: "free.onnx", "ONNX Runtime", False, []),
        (lambda: f"{write_example(Path()).name} --input 3x32x32", "ncnn", False, ["Input"]),
        (write_tflite, "LiteRT", False, ["DEQUANTIZE"]),
        (write_caffe, "ONNX Runtime", True, ["Input"]),
    ],
    ids=["onnx", "ncnn", "tflite", "caffe"],
)
def test_a_measured_profile_is_saved_and_read_back(run, write, runtime, is_converted, untimed):
    name = write()
    saved = json.loads(run(f"run {name} --profile --runs 3 -o times.json --json").stdout)
    assert saved == json.loads(Path("times.json").read_text())
    assert (saved["runtime"]["name"], saved["runtime"]["converted"], saved["runs"]) == (runtime, is_converted, 3)
    record = json.loads(run(f"layers {name} --overlay times.json --json").stdout)
    assert record["overlay"]["total"] == pytest.approx(sum(kernel["ms"] for kernel in saved["kernels"]))
    assert record["overlay"]["total"] > 0
    assert {row["op"] for row in record["layers"] if row["overlay"] is None and not row["fused_into"]} <= {*untimed}
    assert all(row["macs_per_second"] for row in record["layers"] if row["macs"] and row["overlay"])


def test_without_optimisation_each_layer_has_its_own_time(run):
    shown = lines(run("run net.onnx --profile --no-optimize --runs 1 -o times.json"))
    assert shown[0].startswith("Runtime ONNX Runtime")
    assert [line.split()[0] for line in shown if " ms " in line and "%" in line] == [
        each.name for each in residual_proto().graph.node
    ]
    other = run(f"layers {write_tflite()} --overlay times.json")
    assert (other.exit_code, "another model" in other.stderr) == (2, True)
    Path("times.json").write_text(Path("times.json").read_text().replace('"version": 1', '"version": 2'))
    assert "version 2" in run("layers net.onnx --overlay times.json").stderr
