"""Buffers, the plot, and what an integer runtime holds of a QDQ graph."""

import json

import numpy as np
import onnx
import pytest
from click.testing import CliRunner
from onnxruntime import quantization

import netloupe
from netloupe.analysis.memory import buffers, peak_memory, plot, timeline
from netloupe.cli import commands
from tests.onnx.builders import model, node, tensor, weight
from tests.onnx.quantizing import network, uneven

SCALES = [tensor("s", 0.5), tensor("s2", 0.25), tensor("z", 0, np.int8)]
WEIGHTS = [*SCALES, weight("codes", 4, 4, 1, 1, dtype=np.int8), weight("real", 4, 4, 1, 1), tensor("six", 6.0)]


def q(source, result, scale="s"):
    return node("QuantizeLinear", [source, scale, "z"], [result])


def dq(source, result):
    return node("DequantizeLinear", [source, "s", "z"], [result])


def held(*layers, outputs=None, batch=1):
    """The buffers after the quantised input `a`, whose real numbers are `f`, by name: type, first and last step."""
    start = [q("x", "a"), dq("codes", "w"), dq("a", "f")]
    graph = netloupe.load(model([*start, *layers], {"x": [batch, 4, 8, 8]}, WEIGHTS, outputs=outputs)).graph
    return {each.value.name: (each.dtype, each.first, each.last) for each in buffers(graph)[1:]}


def floats(*layers, **options):
    return {name for name, (dtype, _, _) in held(*layers, **options).items() if dtype == "float32"}


CONV = node("Conv", ["f", "w"], ["c"])


@pytest.mark.parametrize("batch", [1, "batch"])
def test_a_fused_layer_reads_and_writes_codes(batch):
    assert held(CONV, q("c", "y"), batch=batch) == {"a": ("int8", 0, 3), "y": ("int8", 3, 4)}


@pytest.mark.parametrize("clamp", [node("Relu", ["c"], ["r"]), node("Clip", ["c", "", "six"], ["r"])])
def test_a_clamp_before_the_quantize_is_part_of_the_layer(clamp):
    assert held(CONV, clamp, q("r", "y")) == {"a": ("int8", 0, 3), "y": ("int8", 3, 5)}


def test_a_shared_dequantize_keeps_its_floats_for_the_float_reader_alone():
    found = held(node("Exp", ["f"], ["e"]), CONV, q("c", "y"), outputs=["e", "y"])
    assert found == {"a": ("int8", 0, 4), "f": ("float32", 2, 3), "e": ("float32", 3, 5), "y": ("int8", 4, 5)}


@pytest.mark.parametrize(
    ("layers", "outputs", "expected"),
    [
        ([node("Conv", ["f", "real"], ["c"]), q("c", "y")], None, "f c"),
        ([node("Add", ["f", "six"], ["c"]), q("c", "y")], None, "f c"),
        ([node("Add", ["f", "x"], ["c"]), q("c", "y")], None, "f c"),
        ([node("Erf", ["f"], ["c"]), q("c", "y")], None, "f c"),
        ([node("LogSoftmax", ["f"], ["c"]), q("c", "y")], None, "f c"),
        ([CONV], None, "f c"),
        ([CONV, q("c", "y")], ["c", "y"], "f c"),
        ([CONV, q("c", "y")], ["f", "y"], "f"),
        ([CONV, node("Tanh", ["c"], ["r"]), q("r", "y")], None, "f c r"),
        ([CONV, node("Relu", ["c"], ["r"]), q("r", "y")], ["r", "y"], "f c r"),
        ([CONV, q("c", "y"), node("Exp", ["c"], ["e"])], ["y", "e"], "f c e"),
        ([CONV, q("c", "y"), q("c", "y2", "s2")], ["y", "y2"], "f c"),
        ([CONV, q("c", "y"), q("c", "y2")], ["y", "y2"], ""),
        ([node("Transpose", ["w"], ["t"], perm=[1, 0, 2, 3]), node("Conv", ["f", "t"], ["c"]), q("c", "y")], None, ""),
        ([q("real", "k"), dq("k", "t"), node("Conv", ["f", "t"], ["c"]), q("c", "y")], None, ""),
        ([q("f", "y", "s2")], None, ""),
    ],
)
def test_values_stay_float_wherever_a_layer_may_need_them(layers, outputs, expected):
    assert floats(*layers, outputs=outputs) == set(expected.split())


def residual_network():
    nodes = [
        node("Conv", ["x", "w1", "b1"], ["a"], pads=[1] * 4),
        node("Relu", ["a"], ["r"]),
        node("Conv", ["r", "w2"], ["b"]),
        node("Sigmoid", ["b"], ["gate"]),
        node("Add", ["gate", "r"], ["sum"]),
        node("Concat", ["sum", "r"], ["both"], axis=1),
        node("MaxPool", ["both"], ["pool"], kernel_shape=[2, 2], strides=[2, 2]),
        node("GlobalAveragePool", ["pool"], ["y"]),
    ]
    weights = [uneven("w1", 16, 3, 3, 3), uneven("b1", 16), uneven("w2", 16, 16, 1, 1)]
    return network(nodes, {"x": [1, 3, 8, 8]}, weights, 4)


def network_with_a_float_layer():
    nodes = [node("Conv", ["x", "w1"], ["a"]), node("Erf", ["a"], ["e"]), node("Conv", ["e", "w2"], ["y"])]
    return network(nodes, {"x": [1, 3, 8, 8]}, [uneven("w1", 16, 3, 1, 1), uneven("w2", 2, 16, 1, 1)], 4)


@pytest.mark.parametrize(("build", "nbytes"), [(residual_network, 4 * 1024), (network_with_a_float_layer, 8 * 1024)])
def test_qdq_and_qlinear_forms_have_the_same_peak(build, nbytes, tmp_path):
    """A value of 16 channels has 1,024 elements. The peaks are a concatenation of codes, and the Erf."""
    for form in quantization.QuantFormat:

        class Samples(quantization.CalibrationDataReader):
            remaining = iter([{"x": np.linspace(-1, 1, 192, dtype=np.float32).reshape(1, 3, 8, 8)}])

            def get_next(self):
                return next(self.remaining, None)

        path = tmp_path / f"{form}.onnx"
        quantization.quantize_static(build(), path, Samples(), form, activation_type=quantization.QuantType.QUInt8)
        graph = netloupe.load(path).graph
        assert any(layer.op == "QLinearConv" for layer in graph.nodes) == (form == quantization.QuantFormat.QOperator)
        assert peak_memory(graph).nbytes == nbytes


def spike(length, at, batch=1):
    """A chain of values of 40 bytes, with one of 400."""
    nodes = [node("Relu", [f"v{i}"], [f"v{i + 1}"], f"relu{i}") for i in range(length)]
    nodes[at] = node("Concat", [f"v{at}"] * 10, [f"v{at + 1}"], "wide", axis=0)
    nodes[at + 1] = node("ReduceMax", [f"v{at + 1}", "axes"], [f"v{at + 2}"], "narrow")
    return model(nodes, {"v0": [batch, 10]}, [tensor("axes", [0])])


def test_a_plot_of_few_columns_keeps_a_spike_and_its_layer():
    columns = plot.columns(timeline(netloupe.load(spike(1000, 637)).graph), 10)
    assert [column.nbytes for column in columns] == [80] * 6 + [440] + [80] * 3
    assert columns[6].step == 637


def test_the_callers_sizes_replace_symbolic_ones():
    graph = netloupe.load(spike(5, 2, "batch")).graph
    assert not peak_memory(graph).is_complete
    assert timeline(graph, lambda buffer: 7).alive == [14] * 5


def info(proto, folder, *options):
    onnx.save(proto, folder / "net.onnx")
    return (
        CliRunner(env={"COLUMNS": "80"})
        .invoke(commands, ["info", str(folder / "net.onnx"), *options], catch_exceptions=False)
        .stdout
    )


@pytest.mark.parametrize("at", [0, 100, 198])
def test_info_points_at_the_tallest_column(tmp_path, at):
    lines = info(spike(200, at), tmp_path).split("Activation memory\n")[1].splitlines()
    assert lines[0].split()[:2] == ["440", "B"]
    assert lines[2].index("▲") == lines[0].index("█")
    assert f"wide, layer {at + 1} of 200" in lines[2]
    assert lines[5].split() == [f"v{at + 1}", "10×10", "float32", "400", "B", "90.9%"]
    assert max(map(len, lines)) <= 80


def test_the_record_is_for_one_sample_if_the_batch_is_free(tmp_path):
    layers = [node("Relu", ["x"], ["a"]), node("Concat", ["a", "x"], ["y"], axis=1)]
    record = json.loads(info(model(layers, {"x": ["batch", 10]}), tmp_path, "--json"))["memory"]
    assert (record["dims"], record["bytes"], record["peak_layer"]) == ({"batch": 1}, [80, 160], 1)
    largest = {"name": "y", "shape": [1, 20], "dtype": "float32", "bytes": 80, "first_layer": 1, "last_layer": 1}
    assert record["alive_at_peak"][0] == largest


def test_unknown_sizes_are_admitted_where_they_are_alive(tmp_path):
    layers = [node("Relu", ["x"], ["a"]), node("NonZero", ["a"], ["found"]), node("Relu", ["a"], ["y"])]
    proto = model(layers, {"x": [10]})
    record = json.loads(info(proto, tmp_path, "--json"))["memory"]
    assert (record["bytes"], record["peak_layer"], record["alive_at_peak"]) == ([80, None, 80], None, None)
    assert "1 value of unknown size" in info(proto, tmp_path)


def test_a_format_whose_layers_run_as_written_keeps_its_floats():
    layers = [q("x", "a"), dq("codes", "w"), dq("a", "f"), CONV, q("c", "y")]
    graph = netloupe.load(model(layers, {"x": [1, 4, 8, 8]}, WEIGHTS)).graph
    graph.analyse().fuses_quantizers = False
    assert [each.value.name for each in buffers(graph) if each.dtype == "float32"] == ["x", "f", "c"]
