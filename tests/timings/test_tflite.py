"""The output of TFLite's benchmark_model."""

import pytest

from netloupe.errors import InputError
from tests.tflite.builders import classifier
from tests.timings.profiles import benchmark, benchmark_report, kernels, read, unmatched

ROWS = [
    ("CONV_2D", 0.5, "[conv]:0"),
    ("DEQUANTIZE", 0.001, "[t5]:1"),
    ("DEPTHWISE_CONV_2D", 0.25, "[depthwise]:2"),
    ("MEAN", 0.125, "[mean]:3"),
    ("FULLY_CONNECTED", 0.062, "[dense]:4"),
    ("SOFTMAX", 0.031, "[scores]:5"),
]
TIMES = {"conv": 0.5, "t5": 0.001, "depthwise": 0.25, "mean": 0.125, "dense": 0.062, "scores": 0.031}
CONV_MACS, DEPTHWISE_MACS = 4 * 3 * 4 * 9 * 2, 4 * 3 * 4 * 9
PREFIXES = [
    "",
    "05-31 10:31:13.022 21767 21767 I tflite  : ",
    "05-31 10:31:13.022 I/tflite  (21767): ",
    "I/tflite  ( 2176): ",
    "2024-05-31 10:31:13.022 21767-21767/org.tensorflow.lite.benchmark I/tflite: ",
    "2024-05-31 10:31:13.022 21767-21767 tflite     org.tensorflow.lite.benchmark    I  ",
]


def operator(op, ms, place, calls=1):
    return op, ms, f"Delegate/{op}:{place}", calls


CONV, DEPTHWISE = "Convolution (NHWC, F32) IGEMM", "Convolution (NHWC, F32) DWConv"
DENSE = "Fully Connected (NC, F32) GEMM"
OPERATORS = [operator(CONV, 0.5, 0), operator(DEPTHWISE, 0.25, 1), operator("Mean (ND, F32)", 0.125, 2)]
OPERATORS += [
    operator("Convert (NC, F32, QD8)", 0.01, 3),
    operator(DENSE, 0.062, 4),
    operator("Softmax (NC)", 0.031, 5),
]
DELEGATED = {name: time for name, time in TIMES.items() if name != "t5"}


@pytest.fixture(scope="module")
def opened():
    return classifier().load()


@pytest.mark.parametrize("prefix", PREFIXES)
@pytest.mark.parametrize("form", ["log", "old", "csv"])
def test_only_the_run_order_of_the_regular_runs_counts(opened, form, prefix):
    overlay = read(opened, "".join(prefix + line for line in benchmark(ROWS, form).splitlines(keepends=True)))
    assert (kernels(opened, overlay), overlay.unmatched, overlay.timing.notes) == (TIMES, [], [])
    assert overlay.timing.rates[0] == pytest.approx(CONV_MACS / 0.5e-3)
    assert overlay.timing.source.endswith("mean of 50 runs")


def test_copies_and_old_versions_give_the_same(opened):
    unnumbered = [(op, ms, name.rpartition(":")[0]) for op, ms, name in ROWS]
    from_spreadsheet = benchmark(ROWS, "csv").replace(", ", ";").replace(".", ",")
    for text in (benchmark_report(unnumbered, "old"), benchmark(ROWS).expandtabs(), from_spreadsheet):
        assert kernels(opened, read(opened, text)) == TIMES
    assert read(opened, benchmark(ROWS), "first").numbers[0] == 1


@pytest.mark.parametrize("form", ["log", "csv"])
def test_xnnpacks_operators_are_matched_in_order(opened, form):
    overlay = read(opened, benchmark(OPERATORS, form))
    assert kernels(opened, overlay) == DELEGATED
    assert list(unmatched(overlay).values()) == [(0.01, "added")]


def test_each_partition_counts_its_operators_anew(opened):
    rows = [*OPERATORS[:2], ROWS[3], operator(DENSE, 0.062, 0), operator("Softmax (NC)", 0.031, 1)]
    assert kernels(opened, read(opened, benchmark(rows))) == DELEGATED


def test_a_delegate_has_the_layers_that_lead_to_its_outputs(opened):
    rows = [("TfLiteGpuDelegateV2", 2, "[depthwise]:6"), ROWS[3], ("TfLiteGpuDelegateV2", 1, "[scores]:7")]
    overlay = read(opened, benchmark(rows))
    assert kernels(opened, overlay) == {"conv depthwise": 2, "mean": 0.125, "dense scores": 1}
    assert overlay.timing.rates[0] == pytest.approx((CONV_MACS + DEPTHWISE_MACS) / 2e-3)


def test_a_delegates_own_table_is_not_counted_twice(opened):
    inner = benchmark_report([("DelegateOpInvoke", *row[1:]) for row in OPERATORS])
    text = benchmark([("TfLiteXNNPackDelegate", 1, "[scores]:6")], after=f"Delegate internal: \n{inner}")
    overlay = read(opened, text)
    assert (kernels(opened, overlay), overlay.total) == (DELEGATED, pytest.approx(1))


def test_a_subgraphs_table_is_not_counted_twice(opened):
    inner = benchmark_report([("CONV_2D", 9, "[conv]:0", 3)])
    text = benchmark(ROWS, after=f"Subgraph (index: 1, name: body) profile:\n{inner}")
    assert kernels(opened, read(opened, text)) == TIMES


def test_literts_profiler_counts_the_calls_of_all_runs(opened):
    rows = [(f"Delegate/{op}", ms, f"[Delegate]:{n}", 5) for n, (op, ms, *_) in enumerate(OPERATORS[:5])]
    text = benchmark_report([*rows, ("SOFTMAX", 0.031, "[Builtin]:5", 5)], "old")
    assert kernels(opened, read(opened, text)) == DELEGATED


def test_the_logs_input_shapes_give_the_macs():
    text = benchmark(ROWS, before="INFO: Input layers: [image]\nINFO: Input shapes: [4,8,6,2]\n")
    assert read(classifier(-1).load(), text).timing.rates[0] == pytest.approx(4 * CONV_MACS / 0.5e-3)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (benchmark([("CONV_2D", 1, "[stem]:0"), ("ADD", 1, "[conv]:1")]), "another model"),
        (benchmark([operator(DEPTHWISE, 1, 0), operator(CONV, 1, 1), operator(DENSE, 1, 2)]), "another model"),
        (benchmark([*OPERATORS, operator(DENSE, 1, 6)]), "another model"),
        (benchmark(ROWS).partition("INFO: Operator-wise")[0], "no table Run Order"),
        ("INFO: Inference timings in us: Init: 1\n", "--enable_op_profiling"),
    ],
    ids=range(5),
)
def test_a_wrong_file_is_refused(opened, text, complaint):
    with pytest.raises(InputError, match=complaint):
        read(opened, text)
