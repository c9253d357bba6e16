"""What happens when a model is read again: for a changed file, for new input sizes, or with its weights."""

import gc
import weakref

import numpy as np
import pytest

import netloupe
from netloupe.viewer.replies import RequestError
from netloupe.viewer.session import Session
from tests.onnx import builders as onnx
from tests.viewer.nets import residual_layers, write_param, write_residual
from tests.viewer.panel_nets import STEM, write_net


@pytest.fixture
def session():
    session = Session()
    yield session
    session.close()


def drop(session, files, shown=None):
    for name, data in files.items():
        session.uploads.place("batch", name).write_bytes(data)
    return session.answer("open-batch", {"batch": "batch", "model": shown})


@pytest.fixture
def files(tmp_path):
    path = write_net(tmp_path)
    return path.read_bytes(), path.with_suffix(".bin").read_bytes()


def has_weights(opened):
    return opened.model.graph.weights[0].has_data


@pytest.mark.parametrize("step", ["reload", "resize", "close"])
def test_an_old_revision_is_freed_without_waiting_for_the_collector(session, tmp_path, step):
    session.open(write_residual(tmp_path / "net.param"))
    gc.disable()
    try:
        for name in ("scene", "summary", "structure", "findings", "index"):
            session.answer(name)
        graph = weakref.ref(session.models[0].model.graph)
        if step == "reload":
            session.models[0].reload()
        else:
            session.answer("inputs" if step == "resize" else step, {"inputs": {"x0": [4, 9, 9]}})
        assert graph() is None
    finally:
        gc.enable()


def test_a_size_that_breaks_the_model_is_applied_only_by_force(session, tmp_path):
    opened = session.open(write_net(tmp_path))
    sizes = {"inputs": {"data": [5, 8, 8]}}
    (error,) = session.answer("inputs", sizes)
    assert error.startswith("stem: ")
    assert opened.model.graph.inputs[0].shape == (3, 8, 8)
    session.answer("inputs", sizes | {"force": True})
    assert opened.model.graph.inputs[0].shape == (5, 8, 8)


def test_a_size_from_the_page_lapses_with_its_input(session, tmp_path):
    opened = session.open(path := write_residual(tmp_path / "net.param"))
    session.answer("inputs", {"inputs": {"x0": [4, 9, 9]}})
    write_param(
        path, [("Input", "in", "", "new", "0=2 1=2 2=4"), ("ReLU", "first", "new", "x0", ""), *residual_layers(3)[1:]]
    )
    opened.reload()
    assert (opened.failure, opened.model.graph.inputs[0].shape) == (None, (4, 2, 2))


@pytest.mark.parametrize("name", ["net.bin", "weights (1).bin"])
@pytest.mark.parametrize("together", [False, True])
def test_a_dropped_weight_file_goes_to_the_model_that_lacks_it(session, files, name, together):
    if not together:
        drop(session, {"net.param": files[0]})
    answer = drop(session, {name: files[1]} | ({"net.param": files[0]} if together else {}))
    (opened,) = session.models
    assert (answer.models, answer.errors) == ([opened.id], [])
    session.answer("inputs", {"inputs": {"data": [3, 9, 9]}})
    assert (opened.model.graph.weights[0].numpy() == STEM).all()
    folders = [path.parent for path in opened.model.files]
    session.answer("close")
    assert not any(folder.exists() for folder in folders)


def test_weights_go_to_the_model_of_their_name_or_else_to_the_one_on_show(session, files):
    for name in "abc":
        drop(session, {f"{name}.param": files[0]})
    drop(session, {"c.bin": files[1]}, shown="0")
    drop(session, {"other.bin": files[1]}, shown="1")
    assert [has_weights(each) for each in session.models] == [False, True, True]


def test_external_data_can_follow_its_onnx_model(session, tmp_path):
    import onnx as reference

    weight = onnx.tensor("w", np.ones((2, 2)), np.float32)
    proto = onnx.model([onnx.node("MatMul", ["x", "w"], ["y"])], {"x": [1, 2]}, [weight])
    reference.save(proto, tmp_path / "net.onnx", save_as_external_data=True, location="net.data", size_threshold=0)
    drop(session, {"net.onnx": (tmp_path / "net.onnx").read_bytes()})
    assert not has_weights(session.models[0])
    drop(session, {"net.data": (tmp_path / "net.data").read_bytes()})
    assert session.models[0].model.graph.weights[0].numpy().sum() == 4


@pytest.mark.parametrize("change", [lambda data: data[:100], lambda data: data + bytes(64)], ids=["short", "long"])
def test_a_file_of_another_name_must_fit(session, files, change):
    drop(session, {"net.param": files[0]})
    with pytest.raises(RequestError, match=r"^other\.bin: .*does not fit as the weights of net\.param"):
        drop(session, {"other.bin": change(files[1])})
    assert not has_weights(session.models[0])


def test_a_model_that_has_its_weights_keeps_them(session, files):
    drop(session, {"net.param": files[0], "net.bin": files[1]})
    with pytest.raises(RequestError, match=r"^net\.bin: "):
        drop(session, {"net.bin": bytes(len(files[1]))})
    assert (session.models[0].model.graph.weights[0].numpy() == STEM).all()


def test_a_widgets_selected_layer_is_that_of_the_model_on_show(tmp_path):
    pytest.importorskip("anywidget")
    widget = netloupe.view(path := write_residual(tmp_path / "net.param"), notebook=True)
    widget._reply("select", {"node": 2})
    widget._reply("inputs", {"inputs": {"x0": [4, 16, 16]}})
    assert (widget.selected, widget.selected.macs) == (widget.model.graph.nodes[2], 144 * 16 * 16)
    write_param(path, residual_layers(0))
    widget._session.models[0].reload()
    assert widget.selected is None
    widget.close()
