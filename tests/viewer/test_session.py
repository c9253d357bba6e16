import time

import pytest

import netloupe
from netloupe.viewer.replies import RequestError
from netloupe.viewer.session import Session
from tests.viewer.nets import write_residual


def session_of(source, **options):
    session = Session(**options)
    session.open(source)
    return session


def labels(session, **params):
    return {label.text for label in session.answer("scene", params).picture.labels.table} - {""}


@pytest.mark.parametrize("given", [lambda path: path, lambda path: path.read_bytes(), netloupe.load])
def test_input_sizes_change_the_shapes_and_a_wrong_one_changes_nothing(tmp_path, given):
    session = session_of(given(write_residual(tmp_path / "net.param")))
    assert labels(session) == {"4×8×8"}
    session.answer("inputs", {"inputs": {"x0": [4, 20, 30]}})
    assert labels(session) == {"4×20×30"}
    with pytest.raises(RequestError, match="no input named"):
        session.answer("inputs", {"inputs": {"nothing": [1]}})
    assert labels(session) == {"4×20×30"}


def test_the_shapes_of_a_huge_graph_follow_its_first_picture(tmp_path, monkeypatch):
    monkeypatch.setattr("netloupe.viewer.handlers.scene._MAX_NODES_TO_ANALYSE_FIRST", 5)
    session = session_of(write_residual(tmp_path / "net.param"))
    first, second = session.answer("scene"), session.answer("scene", {"shapes": True})
    assert (first.provisional, second.provisional) == (True, False)
    assert len(second.picture.labels.values) > len(first.picture.labels.values)


def test_revealing_a_layer_opens_the_groups_round_it_and_no_others(tmp_path):
    session = session_of(write_residual(tmp_path / "net.param"))
    grouping = session.models[0].graph().groups
    scene = session.answer("scene", {"folds": {"base": "all"}, "reveal": {"kind": "node", "node": 6}})
    assert list(scene.folds.flipped) == grouping.lineage(grouping.node_groups[6]) != []


@pytest.mark.parametrize("lines", [0, 4])
def test_watching_keeps_the_last_good_reading(tmp_path, lines):
    path = write_residual(tmp_path / "net.param", 1)
    session = session_of(path, watch=True)

    def entry_when(condition):
        deadline = time.monotonic() + 20
        while not condition(entry := session.answer("models").models[0]):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return entry

    entry_when(lambda entry: entry.state == "ready")
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:lines]))
    entry = entry_when(lambda entry: entry.error)
    assert (entry.state, entry.graphs[0].nodes) == ("ready", 5)
    write_residual(path, 2)
    entry = entry_when(lambda entry: entry.revision)
    assert (entry.error, entry.graphs[0].nodes) == (None, 9)
    session.close()


@pytest.mark.parametrize("header", ["9 12", "10 11"], ids=["spare blob", "too many layers"])
def test_half_a_file_is_told_even_if_its_header_was_always_wrong(tmp_path, header):
    path = write_residual(tmp_path / "net.param", 2)
    magic, _, *layers = path.read_text().splitlines(keepends=True)
    path.write_text("".join([magic, f"{header}\n", *layers]))
    (opened,) = session_of(path).models
    assert len(opened.graph().graph.nodes) == 9
    path.write_text("".join([magic, f"{header}\n", *layers[:5]]))
    opened.reload()
    assert "header" in opened.failure.message
    assert len(opened.graph().graph.nodes) == 9
