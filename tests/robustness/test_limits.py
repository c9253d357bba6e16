"""Beyond a limit, a file is refused by the limit's name. Below, no size that it declares is allocated."""

import gzip
import re
import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from onnx import helper

import netloupe
from netloupe import limits
from netloupe.cli import commands
from netloupe.storage import BytesSource
from netloupe.viewer.replies import RequestError
from netloupe.viewer.session import Session
from tests.caffe import builders as caffe
from tests.ncnn import builders as ncnn
from tests.onnx import builders as onnx
from tests.pytorch.script_builders import scripted
from tests.robustness import samples
from tests.robustness.exercise import OUTPUTS, complaints, exercise, opened, written
from tests.robustness.made_floods import overlapping_tensors
from tests.weights_only.builders import saved

ROOT = Path(__file__).parents[2]
LIMITS = {name: limit for name, limit in vars(limits).items() if isinstance(limit, limits.Limit)}


def npy(shape, padding=0):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}{' ' * padding}".encode()
    return b"\x93NUMPY\2\0" + struct.pack("<I", len(header)) + header


def gguf(tensors, entries):
    return b"GGUF" + struct.pack("<IQQ", 3, tensors, entries)


def sparse(size, op="Add"):
    tensor = helper.make_sparse_tensor(onnx.tensor("s", [1.0]), onnx.tensor("i", [0], np.int64), [size])
    net = onnx.model([onnx.node(op, ["x", "s"], ["y"])], {"x": [size]}, sparse_initializer=[tensor])
    return net.SerializeToString()


def nested_branches(depth):
    body = onnx.graph([onnx.node("Relu", ["x"], ["y"])])
    for _ in range(depth):
        body = onnx.graph([onnx.node("If", ["x"], ["y"], then_branch=body)])
    return onnx.model(list(body.node), {"x": [1]}).SerializeToString()


def aliases():
    lines = [b"a0: &a0 [x, x]"] + [b"a%d: &a%d [*a%d, *a%d]" % (n, n, n - 1, n - 1) for n in range(1, 60)]
    return samples.models("acuity")["cnn"] | {"net.quantize": b"\n".join(lines)}


def zipped_twice(data):
    return samples.zipped({"a.zip": samples.zipped({"b.zip": data})})


# The second is a lower value for the test, where a file beyond the real one would be slow to make.
BEYOND = {
    "NESTING": (lambda: b"layer { " * 200 + b"}" * 200, None),
    "GRAPH_NESTING": (lambda: nested_branches(5), 3),
    "LAYERS": (lambda: samples.GAIN_NET, 2),
    "PORTS": (lambda: samples.GAIN_NET, 4),
    "GRAPHS": (lambda: nested_branches(2), 2),
    "TENSORS": (lambda: gguf(2**20, 0), None),
    "NAME_LENGTH": (lambda: samples.GAIN_NET.replace(b"relu", b"r" * 65_537), None),
    "NAME_TEXT": (lambda: ncnn.param(f"Concat {'c' * 60_000} 2000 1 {'x ' * 2000} y"), None),
    "FUNCTION_EXPANSION": (lambda: samples.models("onnx")["calls"], 1),
    "RANK": (lambda: npy((1,) * 65), None),
    "DIMENSION": (lambda: npy((2**63,)), None),
    "ITEMS": (lambda: gguf(0, 2**24), None),
    "TEXT_BYTES": (lambda: samples.GAIN_NET, 50),
    "LAYER_BYTES": (lambda: samples.GAIN_NET.rstrip() + b" 0=1" * 2**20, None),
    "SCRIPT_BYTES": (lambda: scripted("return x"), 50),
    "SCRIPT_STEPS": (lambda: scripted("return torch.relu(x)"), 2),
    "SCRIPT_LENGTH": (lambda: scripted("return torch.mul([x], 100001)"), None),
    "ALIAS_ITEMS": (aliases, None),
    "ARRAY_HEADER_BYTES": (lambda: npy((1,), 2**20), None),
    "DECODED_BYTES": (lambda: sparse(2**28 + 1), None),
    "SPARSE_RATIO": (lambda: sparse(2**27), None),
    "VALUES_PER_BYTE": (lambda: sparse(2**30), None),
    "ARCHIVE_ENTRIES": (lambda: samples.zipped({"a": b"", "b": b""}), 1),
    "ARCHIVE_CANDIDATES": (lambda: samples.zipped({f"{n}.txt": b"" for n in range(201)}), None),
    "ARCHIVE_NESTING": (lambda: zipped_twice(samples.zipped({"net.param": samples.GAIN_NET})), None),
    "ARCHIVE_BYTES": (lambda: gzip.compress(samples.GAIN_NET), 50),
    "ARCHIVE_RATIO": (lambda: gzip.compress(gzip.compress(bytes(2**20)) * 300), None),
}
EXPORTS = [
    ("JSON_BYTES", "json"),
    ("HTML_BYTES", "html"),
    ("HTML_GRAPHS", "html"),
    ("HTML_VALUES", "html"),
    ("CARDS", "dot"),
    ("LAYOUT_STEPS", "svg"),
    ("SVG_PARTS", "svg"),
    ("PRINT_PARTS", "pdf"),
    ("PRINT_PARTS", "png"),
]
ELSEWHERE = {"TABLE_EXPANSION", "SYMBOL_LENGTH", "SURPLUS_VALUES", "ARCHIVE_SLACK", "UPLOAD_BYTES", "REQUEST_BYTES"}
ELSEWHERE |= {"PNG_PIXELS", "PNG_SIDE", "REPEATED_INFERENCE", "SEEDED_VALUES", *dict(EXPORTS)}


@pytest.mark.parametrize("name", [name for name in LIMITS if name not in ELSEWHERE])
def test_a_limit_names_itself(monkeypatch, name):
    make, lower = BEYOND[name]
    limit = LIMITS[name] if lower is None else LIMITS[name]._replace(most=lower)
    monkeypatch.setattr(limits, name, limit)
    assert f"the limit of {limit.most:,} {limit.name}" in complaints(make())


@pytest.mark.parametrize(("name", "extension"), EXPORTS)
def test_a_limit_on_an_export_names_itself_and_leaves_no_file(monkeypatch, tmp_path, name, extension):
    model = netloupe.load(onnx.classifier())
    monkeypatch.setattr(limits, name, LIMITS[name]._replace(most=0))
    with pytest.raises(netloupe.ModelError, match=f"the limit of 0 {LIMITS[name].name}"):
        netloupe.export(model, tmp_path / f"net.{extension}", values=extension == "html")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("length", "is_kept"), [(2000, True), (2001, False)])
def test_an_endless_symbol_is_an_unknown_size(length, is_kept):
    symbol = "n" * length
    from_onnx = netloupe.load(onnx.model([onnx.node("Relu", ["x"], ["y"])], {"x": [symbol, 2]}))
    from_pnnx = opened({"net.pnnx.param": ncnn.param(f"pnnx.Input in 0 1 0 #0=(%{symbol},2)f32")})
    assert from_onnx.graph.inputs[0].shape == from_pnnx.graph.inputs[0].shape == (symbol if is_kept else None, 2)


def test_tensors_that_lie_in_the_same_bytes_lose_their_values_beyond_reason(monkeypatch):
    monkeypatch.setattr(limits, "SURPLUS_VALUES", limits.SURPLUS_VALUES._replace(most=0))
    model = opened(overlapping_tensors(150))
    assert [tensor.has_data for tensor in model.graph.weights] == [True] * 100 + [False] * 50
    assert model.parameters == 150 * 2**20


@pytest.mark.parametrize(("scale", "name"), [(900, "PNG_SIDE"), (150, "PNG_PIXELS")])
def test_the_limits_of_a_png_name_themselves(tmp_path, scale, name):
    with pytest.raises(netloupe.ModelError, match=LIMITS[name].name):
        netloupe.export(netloupe.load(samples.GAIN_NET), tmp_path / "net.png", scale=scale)


def test_endless_parameters_of_a_binary_layer_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "LAYER_BYTES", limits.LAYER_BYTES._replace(most=100))
    assert "layer 0: beyond the limit of 100 bytes" in complaints(
        struct.pack("<7i", 7767517, 1, 1, 16, 0, 1, 0) + bytes(200)
    )


@pytest.mark.parametrize("filler", [b";", b'"" '])
def test_text_that_holds_no_values_counts_too(monkeypatch, filler):
    monkeypatch.setattr(limits, "ITEMS", limits.ITEMS._replace(most=100))
    assert limits.ITEMS.name in complaints(b'layer {} name: "a" ' + filler * 200)


def test_the_manual_lists_the_same_limits():
    section = (ROOT / "docs" / "security.md").read_text("utf-8").partition("## Limits")[2].partition("\n## ")[0]
    units = {"": 1, "MiB": 2**20, "GiB": 2**30}
    rows = re.findall(r"(?m)^\| ([0-9,]+) ?([MG]iB)? \| (.*?) \|", section)
    listed = {name: int(number.replace(",", "")) * units[unit] for number, unit, name in rows}
    assert listed == {limit.name: limit.most for limit in LIMITS.values()}


def test_no_limit_is_defined_elsewhere():
    sources = [path for path in (ROOT / "src").rglob("*.py") if re.search(r"\bLimit\(", path.read_text("utf-8"))]
    assert [path.name for path in sources] == ["limits.py"]


def test_running_out_of_memory_is_a_model_error(monkeypatch):
    monkeypatch.setattr(BytesSource, "fetch", lambda *_: bytes(2**62))
    with pytest.raises(netloupe.ModelError, match="model: reading it takes more memory"):
        netloupe.load(saved(np.save, np.ones(1)))


def test_a_request_that_runs_out_of_memory_is_refused_and_the_next_is_answered(monkeypatch, tmp_path):
    session, model = Session(), netloupe.load(samples.GAIN_NET)
    session.open(model)
    with monkeypatch.context() as patch:
        patch.setattr("netloupe.viewer.handlers.scene.build_scene", lambda *_, **__: bytes(2**62))
        with pytest.raises(RequestError, match="takes more memory"):
            session.reply("scene")
        with pytest.raises(netloupe.ModelError, match=r"model: can't be exported: .* takes more memory"):
            netloupe.export(model, tmp_path / "net.html")
    assert b"Gain" in session.reply("scene")


@pytest.mark.parametrize(
    ("step", "arguments", "start"),
    [
        ("netloupe.inference.engine._Run.visit", ["info"], "netloupe info: the model"),
        ("netloupe.analysis.check.structure_findings", ["check"], "netloupe check: the model"),
        ("netloupe.render.export.job.build_scene", ["export", "-o", "net.svg"], "net.param: exporting it"),
    ],
)
def test_a_command_that_runs_out_of_memory_says_so_in_one_line(monkeypatch, tmp_path, step, arguments, start):
    monkeypatch.chdir(written(tmp_path, {"net.param": samples.GAIN_NET}).parent)
    monkeypatch.setattr(step, lambda *_, **__: bytes(2**62))
    result = CliRunner().invoke(commands, [*arguments, "net.param"], catch_exceptions=False)
    assert result.exit_code == 2
    assert result.stderr.splitlines()[-1].startswith(f"{start} takes more memory")


def inflated(data):
    """Copies in which one small number has become a thousand million."""
    if data.isascii() and b"\0" not in data:
        spans, huge = [match.span() for match in re.finditer(rb"\b[0-9]+\b", data)], b"1000000000"
    else:
        spans, huge = [match.span() for match in re.finditer(rb"[^\0]\0\0\0", data)], struct.pack("<i", 10**9)
    return [data[:start] + huge + data[end:] for start, end in spans[:: len(spans) // 8 + 1]]


@pytest.fixture
def peak_bytes():
    """Of what has been allocated since it was last asked."""

    def peak():
        current, most = tracemalloc.get_traced_memory()
        tracemalloc.clear_traces()
        return max(current, most)

    tracemalloc.start()
    yield peak
    tracemalloc.stop()


@pytest.mark.parametrize("family", samples.families())
def test_declared_sizes_drive_no_allocation(family, request):
    cases = samples.models(family)
    for files in cases.values():
        exercise(files, outputs=())  # imports are not to be traced
    peak = request.getfixturevalue("peak_bytes")
    for case, files in cases.items():
        for name in files:
            for data in inflated(files[name]):
                exercise(files | {name: data}, outputs=())
                assert peak() < 2**25, (case, name)


def test_a_huge_weight_without_values_is_not_drawn():
    settings = "convolution_param { num_output: 2 kernel_size: 3 }"
    net = caffe.source("x", 1, 2**63 - 1, 8, 8) + caffe.layer("y", "Convolution", "x", body=settings)
    assert exercise({"net.prototxt": net.encode()}, outputs=OUTPUTS)


@pytest.mark.parametrize("op", ["Add", "QuantizeLinear"])
def test_a_sparse_tensor_is_not_spelled_out_beyond_reason(op, request):
    exercise({"model.onnx": sparse(2, op)}, outputs=OUTPUTS)
    peak = request.getfixturevalue("peak_bytes")
    assert exercise({"model.onnx": sparse(2**27, op)}, outputs=OUTPUTS)
    assert peak() < 2**25


def test_an_input_too_large_to_seed_names_the_limit():
    pytest.importorskip("ncnn")
    with pytest.raises(netloupe.ModelError, match=f"the limit of {limits.SEEDED_VALUES.most:,}"):
        netloupe.run(netloupe.load(ncnn.param("Input x 0 1 x 0=100000 1=100000", "ReLU y 1 1 x y")))
