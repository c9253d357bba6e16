"""Writing the file, and the external data beside it."""

import tracemalloc
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import netloupe
from netloupe.convert import files
from netloupe.viewer.converting import save_onnx
from netloupe.viewer.replies import RequestError
from netloupe.viewer.session import Session
from tests.convert.nets import CONVOLVED, IMAGE, ports, write_ncnn
from tests.convert.running import convert, op_types
from tests.ncnn.builders import param
from tests.onnx.builders import constant, model, node
from tests.viewer.panel_nets import write_branching


@pytest.fixture
def too_large(monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 2000)


@pytest.fixture
def net(tmp_path):
    return netloupe.load(write_ncnn(tmp_path))


@pytest.fixture
def output(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out" / "net.onnx"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_large_weights_go_into_a_second_file(net, output, too_large):
    for _ in range(2):
        netloupe.export(net, output, end="a")
    assert sorted(contents(output.parent)) == ["net.onnx", "net.onnx.data"]
    onnx.checker.check_model(output, full_check=True)
    np.testing.assert_allclose(onnxruntime.InferenceSession(output).run(None, {"data": IMAGE})[0], CONVOLVED, atol=1e-5)
    with pytest.raises(netloupe.ModelError, match=r"would replace net\.onnx\.data, which is an input"):
        netloupe.export(netloupe.load(output.rename(output.with_name("old.onnx"))), output)


@pytest.mark.parametrize("limit", [2000, 2**30])
def test_external_data_inside_a_node_is_carried_over(tmp_path, output, monkeypatch, limit):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", limit)
    original = model([constant("c", np.arange(900.0)), node("Add", ["x", "c"], ["y"])], {"x": [1]})
    onnx.save(original, tmp_path / "in.onnx", save_as_external_data=True, location="in.data", convert_attribute=True)
    netloupe.export(netloupe.load(tmp_path / "in.onnx"), output)
    (got,) = onnxruntime.InferenceSession(output).run(None, {"x": np.float32([0])})
    np.testing.assert_array_equal(got, np.arange(900))


@pytest.mark.parametrize("limit", [2000, 2**30])
@pytest.mark.parametrize("old", [{}, {"net.onnx": b"old", "net.onnx.data": b"old data"}])
@pytest.mark.parametrize("failure", ["interrupt", "changed weights", "last rename"])
def test_a_failure_leaves_what_was_there(net, output, monkeypatch, limit, old, failure):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", limit)
    for name, data in old.items():
        output.with_name(name).write_bytes(data)

    def progress(steps, _count, stage):
        if stage == "Writing weights" and failure == "changed weights":
            raise netloupe.ModelError("net.bin: has changed since it was opened")
        for step in steps:
            if stage == "Writing weights" and failure == "interrupt":
                raise KeyboardInterrupt
            yield step

    def replace(source, target, replace=Path.replace):
        if failure == "last rename" and target.name == output.name:
            raise PermissionError(13, "Permission denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises((KeyboardInterrupt, netloupe.ModelError)):
        save_onnx(net, output, {}, progress)
    assert contents(output.parent) == old


def test_memory_holds_one_weight_at_a_time(tmp_path, output, net):
    count, weight_bytes = 32, 512 * 512 * 4
    layers = [f"InnerProduct fc{i} 1 1 v{i} v{i + 1} 0=512 2={512 * 512}" for i in range(count)]
    (tmp_path / "deep.param").write_bytes(param("Input in 0 1 v0 0=512", *layers))
    (tmp_path / "deep.bin").write_bytes(bytes(count * (4 + weight_bytes)))
    deep = netloupe.load(tmp_path / "deep.param")
    convert(net)  # so that imports do not count
    tracemalloc.start()
    try:
        netloupe.export(deep, output)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert output.stat().st_size > count * weight_bytes
    assert peak < 6 * weight_bytes


@pytest.fixture
def session():
    session = Session()
    yield session
    session.close()


def test_the_menu_gives_what_a_script_gets(session, net, output):
    session.open(net)
    netloupe.export(net, output)
    download = session.answer("export", {"format": "onnx"})
    assert (download.name, download.data) == ("net.onnx", output.read_bytes())


def test_the_menu_converts_the_subgraph_on_show(session, tmp_path):
    write_branching(tmp_path)
    session.open(tmp_path / "if.onnx")
    converted = onnx.load_from_string(session.answer("export", {"format": "onnx", "graph": 1}).data)
    assert op_types(converted) in (["Relu"], ["Neg"])
    assert ports(converted.graph.input) == {"signal": ["batch", "length"]}


def test_the_menu_leaves_large_models_to_the_command(session, net, too_large):
    session.open(net)
    with pytest.raises(RequestError, match="The command netloupe export"):
        session.answer("export", {"format": "onnx"})
