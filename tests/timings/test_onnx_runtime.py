"""ONNX Runtime's profile: written by hand where times must be exact, and by the runtime itself for its names."""

import gzip
import json
from pathlib import Path

import numpy as np
import onnx
import pytest

import netloupe
from netloupe.analysis.overlay import ColumnError, read_overlay
from netloupe.errors import InputError
from netloupe.running import samples_for
from netloupe.storage import BytesSource
from tests.onnx.builders import calls, loop, model, node, tensor, weight
from tests.timings.profiles import STEM_MACS, event, kernels, read, residual, residual_proto, trace, unmatched

LEVELS = ("ORT_DISABLE_ALL", "ORT_ENABLE_BASIC", "ORT_ENABLE_EXTENDED", "ORT_ENABLE_ALL")


def stem(conv, relu=10, batch=1):
    shape = [[batch, 16, 8, 8]]
    first = event("Conv_0_kernel_time", conv, "Conv", 0, shape, input_type_shape=[{"float": [batch, 3, 8, 8]}])
    return [first, event("Relu_1_kernel_time", relu, "Relu", 1, shape)]


def test_the_sample_loads(shared):
    folder = shared / "samples/onnxruntime-profile"
    opened = netloupe.load(folder / "m.onnx")
    overlay = read(opened, (folder / "profile.json").read_bytes())
    assert (kernels(opened, overlay), overlay.unit) == ({"conv3": 0.09, "relu4": 0.017}, "ms")
    assert overlay.timing.rates == [pytest.approx(4 * 4 * 9 * 64 / 90e-6), None]


@pytest.mark.parametrize(("column", "time"), [(None, 0.2), ("Mean", 0.3), ("min", 0.1), ("4", 0.6)])
def test_the_first_run_is_left_out_and_the_others_are_combined(column, time):
    overlay = read(residual(), trace(stem(9000), stem(100), stem(600), stem(200)), column)
    assert overlay.numbers[0] == pytest.approx(time)
    assert "of 3 runs after 1 to warm up" in overlay.timing.source


def test_an_unknown_column_offers_the_others():
    with pytest.raises(ColumnError, match="no column p99") as raised:
        read(residual(), trace(stem(1)), "p99")
    assert raised.value.columns == ["median", "mean", "min", "max"]


def test_a_plain_convolution_is_not_taken_for_a_fused_one():
    opened = residual()
    assert kernels(opened, read(opened, trace(stem(100)[:1]))) == {"Conv_0": 0.1}
    fused = event("Conv_0_kernel_time", 100, "FusedConv")
    assert kernels(opened, read(opened, trace([fused]))) == {"Conv_0 Relu_1": 0.1}


def test_fences_are_no_layers_time():
    fenced = [event("Conv_0_fence_before", 2, "Conv"), *stem(100), event("Relu_1_fence_after", 1, "Relu")]
    overlay = read(residual(), trace(fenced))
    assert (overlay.numbers[:2], unmatched(overlay)) == ([0.1, 0.01], {"fences": (0.003, "added")})


def test_a_file_that_is_cut_anywhere_gives_its_whole_runs():
    opened, whole = residual(), trace(stem(900), stem(100)).removesuffix("\n]\n")
    text = trace(stem(900), stem(100), stem(700))
    for end in range(len(whole), text.rindex('"model_run"'), 7):
        overlay = read(opened, text[:end])
        assert (overlay.numbers[0], "cut short" in overlay.timing.notes[0]) == (0.1, True), end


def test_other_spellings_of_the_same_events_give_the_same():
    opened, text = residual(), trace(stem(900), stem(100))
    events = json.loads(text)
    without_runs = json.dumps([each for each in events if each["cat"] == "Node"])
    for data in (json.dumps({"traceEvents": events}, indent=2), text.encode("utf-16"), gzip.compress(text.encode())):
        assert read(opened, data) == read(opened, text)
    assert read(opened, without_runs).numbers == read(opened, text).numbers


def test_a_gpu_kernel_replaces_the_time_to_launch_it():
    device = [event("gemm", time, category="Kernel", parent_name="Conv_0_kernel_time") for time in (300, 200)]
    assert read(residual(), trace([*stem(7), *device])).numbers[0] == 0.5
    queued = [event("Conv_0_kernel_time", 7, "Conv", provider="CUDAExecutionProvider")]
    assert any("queue" in note for note in read(residual(), trace(queued)).timing.notes)


def test_rates_are_for_the_sizes_that_most_runs_had():
    overlay = read(residual("N"), trace(stem(9), stem(100, batch=4), stem(100, batch=4), stem(20)))
    assert overlay.timing.sizes == {"x": (4, 3, 8, 8)}
    assert overlay.timing.rates[0] == pytest.approx(4 * STEM_MACS / 100e-6)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (trace([event("fc1_kernel_time", 1, "Gemm")]), "another model: none of its names, such as fc1,"),
        (trace([event("Conv_0_kernel_time", 1, "Conv", 0, [[1, 64, 112, 112]])]), "Conv_0 gave 1×64×112×112 there"),
        (trace([*stem(1), *(event(f"Conv_{n}_kernel_time", 1, "Conv") for n in (4, 9, 11))]), "3 of its names"),
        (trace(stem(1)[1:]), "none of this model's 3 layers with MACs"),
        (trace([]), "holds no layer's time"),
        (trace([event("Conv_0_kernel_time", "fast", "Conv")]), "event 1: 'fast' is not a time"),
        (trace([event("Conv_0_kernel_time", -1, "Conv")]), "event 1: -1 is not a time"),
        (trace(stem(1), stem(1)).replace('"ph"', "ph", 2), "line 2: is not valid JSON"),
    ],
    ids=range(8),
)
def test_a_wrong_file_is_refused(text, complaint):
    with pytest.raises(InputError, match=f"^profile: .*{complaint}"):
        read(residual(), text)


@pytest.fixture
def profiled(tmp_path):
    """The model, the real profile of one run, and the graph that the runtime made."""
    runtime = pytest.importorskip("onnxruntime")

    def profile(proto, level="ORT_ENABLE_ALL"):
        opened, options = netloupe.load(proto), runtime.SessionOptions()
        options.graph_optimization_level = getattr(runtime.GraphOptimizationLevel, level)
        options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
        options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "optimized.onnx"), 3
        options.intra_op_num_threads = 1
        session = runtime.InferenceSession(proto.SerializeToString(), options)
        session.run(None, {value.name: array for value, array in samples_for(opened).items[0].items()})
        return opened, Path(session.end_profiling()).read_text("utf-8"), onnx.load(tmp_path / "optimized.onnx").graph

    return profile


def named(op, inputs, output, **attributes):
    return node(op, inputs, [output], output, **attributes)


def block():
    """A transformer's block in the operators of opset 13."""
    nodes = [
        named("ReduceMean", ["x"], "mean", axes=[-1]),
        named("Sub", ["x", "mean"], "centred"),
        named("Pow", ["centred", "two"], "square"),
        named("ReduceMean", ["square"], "variance", axes=[-1]),
        named("Add", ["variance", "tiny"], "safe"),
        named("Sqrt", ["safe"], "deviation"),
        named("Div", ["centred", "deviation"], "normal"),
        named("Mul", ["normal", "gamma"], "scaled"),
        named("Add", ["scaled", "beta"], "shifted"),
        named("MatMul", ["shifted", "up"], "wide"),
        named("Add", ["wide", "bias"], "biased"),
        named("Div", ["biased", "root"], "reduced"),
        named("Erf", ["reduced"], "erf"),
        named("Add", ["erf", "one"], "gate"),
        named("Mul", ["biased", "gate"], "gated"),
        named("Mul", ["gated", "half"], "gelu"),
        named("MatMul", ["gelu", "down"], "y"),
    ]
    numbers = {"two": 2.0, "tiny": 1e-5, "root": 2**0.5, "one": 1.0, "half": 0.5}
    weights = [weight("gamma", 8), weight("beta", 8), weight("up", 8, 32), weight("bias", 32), weight("down", 32, 8)]
    return model(nodes, {"x": ["N", "L", 8]}, [*weights, *(tensor(*pair) for pair in numbers.items())], opset=13)


def rounded():
    def rounding(x):
        return [
            named("QuantizeLinear", [x, "s", "z"], f"{x}_q"),
            named("DequantizeLinear", [f"{x}_q", "s", "z"], f"{x}_r"),
        ]

    product = [named("DequantizeLinear", ["w", "s"], "w_r"), named("Conv", ["x_r", "w_r"], "conv")]
    stored = [tensor("s", 0.5), tensor("z", 128, np.uint8), weight("w", 8, 4, 1, 1, dtype=np.int8)]
    return model([*rounding("x"), *product, *rounding("conv")], {"x": [1, 4, 6, 6]}, stored)


def without_names(proto):
    for each in proto.graph.node:
        each.name = ""
    return proto


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("build", [residual_proto, block, rounded, lambda: without_names(residual_proto("N"))])
def test_every_kernel_has_the_layer_whose_result_it_writes(profiled, build, level):
    opened, text, optimized = profiled(build(), level)
    overlay, events = read(opened, text), [each for each in json.loads(text) if each["cat"] == "Node"]
    assert overlay.total == pytest.approx(sum(each["dur"] for each in events) / 1000)
    assert {each.reason for each in overlay.timing.unmatched} <= {"added"}
    assert None not in overlay.timing.leads
    times = {each["name"].removesuffix("_kernel_time"): each["dur"] / 1000 for each in events}
    writers = {value.name: layer.index for layer in opened.graph.nodes for value in layer.outputs}
    for made in optimized.node:
        if made.name in times.keys() - unmatched(overlay) and made.output[0] in writers:
            assert overlay.numbers[overlay.timing.leads[writers[made.output[0]]]] == times[made.name]


def test_patterns_are_one_kernel_each(profiled):
    opened, text, optimized = profiled(block())
    assert [each.op_type for each in optimized.node] == ["LayerNormalization", "MatMul", "BiasGelu", "MatMul"]
    overlay = read(opened, text)
    parts = sorted(sorted(names.split()) for names in kernels(opened, overlay))
    norm = "centred deviation mean normal safe scaled shifted square variance"
    assert list(map(" ".join, parts)) == ["biased erf gate gated gelu reduced", norm, "wide", "y"]
    assert overlay.timing.sizes == {"x": (1, 16, 8)}


def test_attention_has_the_macs_of_all_its_products():
    nodes = [named("MatMul", ["x", "w"], name) for name in "qkv"]
    nodes += [named("Transpose", ["k"], "kt", perm=[0, 2, 1]), named("MatMul", ["q", "kt"], "scores")]
    nodes += [
        named("Softmax", ["scores"], "p"),
        named("MatMul", ["p", "v"], "mixed"),
        named("MatMul", ["mixed", "w"], "y"),
    ]
    opened = netloupe.load(model(nodes, {"x": [1, 4, 8]}, [weight("w", 8, 8)]))
    overlay = read(
        opened, trace([event("Attention_0_kernel_time", 50, "Attention"), event("y_kernel_time", 9, "MatMul")])
    )
    assert kernels(opened, overlay) == {"q k v kt scores p mixed": 0.05, "y": 0.009}
    assert overlay.timing.rates[0] == pytest.approx((3 * 4 * 8 * 8 + 2 * 4 * 4 * 8) / 50e-6)


def test_a_kernel_that_could_be_two_layers_is_given_to_neither():
    nodes = [named("Erf", ["x"], "a"), named("Erf", ["x"], "b"), named("Max", ["a", "b"], "y")]
    opened = netloupe.load(model(nodes, {"x": [4]}))
    events = [event(f"{name}_kernel_time", 5, "Gelu") for name in ("Gelu", "Gelu_token_1")]
    overlay = read(opened, trace([*events, event("y_kernel_time", 1, "Max")]))
    assert (kernels(opened, overlay), overlay.timing.unmatched_time) == ({"y": 0.001}, 0.01)


def test_a_loop_has_its_bodys_time_once_and_the_body_has_its_steps(profiled):
    opened, text, _ = profiled(loop([node("Neg", ["state"], ["next"], "negate")]), "ORT_DISABLE_ALL")
    times = [(each["name"], each["dur"] / 1000) for each in json.loads(text)]
    overlay = read(opened, text)
    assert (overlay.numbers, overlay.unmatched) == ([dict(times)["loop_kernel_time"]], [])
    body = opened.graph.nodes[0].subgraphs["body"]
    inside = read_overlay(BytesSource("profile", text.encode()), body, None, opened)
    assert inside.numbers[1] == pytest.approx(sum(time for name, time in times if name == "negate_kernel_time"))


def test_each_call_of_a_function_has_the_kernels_of_its_body(profiled):
    proto = calls()
    proto.functions[0].node[0].name = "join"
    opened, text, _ = profiled(proto)
    assert read(opened, text).numbers == [each["dur"] / 1000 for each in json.loads(text) if each["cat"] == "Node"]


def test_an_operator_without_a_kernel_has_the_time_of_its_definition(profiled):
    nodes = [named("Conv", ["x", "w"], "a"), named("HardSwish", ["a"], "y")]
    opened, text, _ = profiled(model(nodes, {"x": [1, 2, 4, 4]}, [weight("w", 2, 2, 1, 1)]), "ORT_ENABLE_EXTENDED")
    first, *rest = [each["dur"] / 1000 for each in json.loads(text) if each["cat"] == "Node"]
    assert read(opened, text).numbers == pytest.approx([first, sum(rest)])
