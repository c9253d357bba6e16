"""Small models, and their profiles in the forms that the profilers' sources define."""

import json

import netloupe
from netloupe.analysis.overlay import read_overlay
from netloupe.storage import BytesSource
from tests.onnx.builders import model, node, weight

STEM_MACS, BRANCH_MACS = 16 * 3 * 9 * 64, 16 * 16 * 64


def residual_proto(batch=1):
    nodes = [
        node("Conv", ["x", "stem.weight"], ["a"], "Conv_0", pads=[1, 1, 1, 1]),
        node("Relu", ["a"], ["b"], "Relu_1"),
        node("Conv", ["b", "left.weight"], ["c"], "Conv_2"),
        node("Conv", ["b", "right.weight"], ["d"], "Conv_3"),
        node("Sigmoid", ["d"], ["e"], "Sigmoid_4"),
        node("Mul", ["d", "e"], ["f"], "Mul_5"),
        node("Add", ["c", "f"], ["g"], "Add_6"),
        node("Softmax", ["g"], ["y"], "Softmax_7"),
    ]
    weights = [weight("stem.weight", 16, 3, 3, 3), *(weight(f"{s}.weight", 16, 16, 1, 1) for s in ("left", "right"))]
    return model(nodes, {"x": [batch, 3, 8, 8]}, weights)


def residual(batch=1):
    return netloupe.load(residual_proto(batch))


def read(opened, text, column=None):
    data = text if isinstance(text, bytes) else text.encode()
    return read_overlay(BytesSource("profile", data), opened.graph, column, opened)


def kernels(opened, overlay):
    """The time of each kernel, by the names of its layers with the one that has the time first."""
    names, leads = [layer.name for layer in opened.graph.nodes], overlay.timing.leads
    return {
        " ".join([names[lead], *(names[i] for i, own in enumerate(leads) if own == lead != i)]): round(time, 9)
        for lead, time in enumerate(overlay.numbers)
        if time is not None
    }


def unmatched(overlay):
    return {each.name: (round(each.time, 9), each.reason) for each in overlay.timing.unmatched}


def event(name, microseconds, op="", start=0, outputs=(), category="Node", **more):
    args = {"op_name": op, "output_type_shape": [{"float": shape} for shape in outputs], **more}
    return {"cat": category, "tid": 1, "dur": microseconds, "ts": start, "ph": "X", "name": name, "args": args}


def trace(*runs):
    events = [each for run in runs for each in (*run, event("model_run", 1000, category="Session"))]
    return "[\n" + ",\n".join(map(json.dumps, events)) + "\n]\n"


def trtexec_json(times, runs=10):
    rows = [
        f', {{ "name" : "{name}", "timeMs" : {ms * runs}, "averageMs" : {ms}, "medianMs" : {ms / 2} }}'
        for name, ms in times.items()
    ]
    return "\n".join(["[", f'  {{ "count" : {runs} }}', *rows, "]\n"])


def trtexec_log(times, form):
    """`form` is the first version of TensorRT that writes it."""
    rows = [(name, f"{ms * 10:.2f}", f"{ms:.4f}", f"{ms / 2:.4f}", "1.0") for name, ms in {**times, "Total": 9}.items()]
    if form == "8.6":
        lines = ["   Time(ms)     Avg.(ms)   Median(ms)   Time(%)   Layer"]
        lines += [f"{a:>11}{b:>13}{c:>13}{d:>10}   {name}" for name, a, b, c, d in rows]
    elif form == "8.4":
        lines = [f"{'Layer':>80}   Time (ms)   Avg. Time (ms)   Median Time (ms)   Time %"]
        lines += [f"{name:>80}{a:>12}{b:>17}{c:>19}{d:>9}" for name, a, b, c, d in rows]
    else:
        lines = [f"{'Layer':>80}   Time (ms)   Avg. Time (ms)   Time %"]
        lines += [f"{name:>80}{a:>12}{b:>17}{d:>9}" for name, a, b, _, d in rows]
    lines = ["GPU Compute Time: min = 1 ms, max = 2 ms", "", "=== Profile (10 iterations ) ===", *lines, ""]
    return "".join(f"[05/08/2024-14:05:14] [I] {line}\n" for line in lines) + "&&&& PASSED TensorRT.trtexec\n"


def benchmark_table(rows, title="Run Order", form="log"):
    """A row has the type, the mean in ms, the name, and perhaps the number of calls."""
    lines = [f"============================== {title} =============================="]
    header = ["node type", *(["start"] if form == "old" else []), "first", "avg ms", "%", "cdf%", "mem KB"]
    if form == "csv":
        lines.append(", ".join([*header, "times called", "name"]).replace("avg ms", "avg_ms"))
    else:
        lines.append("".join(f"\t{f'[{word}]':>12}" for word in [*header, "times called"]) + "\t[Name]")
    for op, ms, name, *calls in rows:
        cells = [op, *(["7.000"] if form == "old" else []), f"{2 * ms:.3f}", f"{ms:.3f}", "1.000%", "2.000%", "0.000"]
        cells.append(str(calls[0] if calls else 1))
        if form == "csv":
            lines.append(", ".join([*cells, name.replace(",", "\t")]))
        else:
            lines.append("".join(f"\t{cell:>12}" for cell in cells) + f"\t{name}")
    return "\n".join(lines) + "\n\n"


def benchmark_report(rows, form="log"):
    by_type = "============================== Summary by node type ==============================\n"
    by_type += "\t[Node type]\t[count]\t[avg ms]\t[avg %]\t[cdf %]\t[mem KB]\t[times called]\n"
    by_type += "\tCONV_2D\t1\t9.000\t50.000%\t50.000%\t0.000\t1\n\n"
    tables = benchmark_table(rows, form=form) + benchmark_table(rows[:2], "Top by Computation Time", form)
    return f"{tables}{by_type}Timings (microseconds): count=50 first=9 curr=9 min=9 max=9 avg=9 std=0\n\n"


def benchmark(rows, form="log", before="", after=""):
    start = benchmark_report([("AllocateTensors", 99, "AllocateTensors/0")], form).replace("count=50", "count=1")
    return (
        f"STARTING!\n{before}INFO: Profiling Info for Benchmark Initialization:\n{start}"
        f"INFO: Operator-wise Profiling Info for Regular Benchmark Runs:\n{benchmark_report(rows, form)}{after}"
    )
