import functools
import io
import json

import numpy as np
import pytest

import netloupe
from netloupe.viewer.handlers import findings
from netloupe.viewer.replies import RequestError
from netloupe.viewer.session import Session
from tests.viewer.panel_nets import STEM, holding, quantised, write_net, write_unwired


def asking(source, **options):
    session = Session(**options)
    session.open(source)

    def ask(request, **params):
        reply = session.reply(request, params)
        return json.loads(reply) if isinstance(reply, bytes) else reply

    return ask


def test_totals_are_complete_or_marked_as_lower_bounds(tmp_path):
    summary = asking(write_net(tmp_path))("summary")
    assert (summary["parameters"], summary["macs"]) == ([128, True], [1984, True, ""])
    summary = asking(write_net(tmp_path, last="Mystery"))("summary")
    assert summary["macs"] == [1984, False, ""]
    assert [link["name"] for link in summary["firstUncounted"]] == ["head"]


def test_findings_of_a_phase_that_is_not_the_main_one(tmp_path):
    path = tmp_path / "net.prototxt"
    path.write_text(
        'layer { name: "in" type: "Input" top: "x" input_param { shape { dim: 1 } } }\n'
        'layer { name: "odd" type: "Mystery" bottom: "x" top: "y" include { phase: TRAIN } }\n'
    )
    ask = asking(path)
    graphs = [graph.name for graph in netloupe.load(path).graphs]
    marked = {name: [each["node"] for each in ask("findings", graph=id)["findings"]] for id, name in enumerate(graphs)}
    assert 1 in marked["TRAIN"]
    assert 1 not in marked["TEST"]


def test_of_very_many_findings_all_are_counted_and_every_layer_is_marked(tmp_path, monkeypatch):
    monkeypatch.setattr(findings, "MAX_LISTED", 4)
    answer = asking(write_unwired(tmp_path))("findings")
    assert answer["counts"] == {"error": 9}
    assert [each["node"] for each in answer["findings"]] == [0, 0, 0, 1, 2]


def test_only_the_latest_statistics_are_kept(monkeypatch):
    monkeypatch.setattr("netloupe.viewer.open_graph.STATISTICS_KEPT", 2)
    shown, computed = Session().open(holding(STEM)).graph(), []
    for key in "ababcab":
        shown.revision.statistics.get(key, functools.partial(computed.append, key))
    assert computed == list("abcab")


def test_large_weights_are_checked_only_on_request():
    array = np.broadcast_to(np.float32(np.nan), (2**23 + 1,))
    ask = asking(holding(array))
    assert ask("findings") == {"findings": [], "counts": {}, "unreadBytes": array.nbytes}
    assert [each["code"] for each in ask("weight-findings")["findings"]] == ["non-finite-weights"]


@pytest.mark.parametrize(
    ("shape", "axes", "tile"),
    [
        ((40, 30, 3, 3), "oihw", [3, 3]),
        ((5, 1, 7, 9), "hwio", [5, 1]),
        ((3, 2, 2, 3, 3), "", [3, 3]),
        ((70, 130), "", [1, 1]),
        ((9, 8, 3), "oiw", [1, 1]),
        ((5000,), "", [1, 1]),
        ((), "", [1, 1]),
    ],
)
def test_the_pages_of_a_heat_map_show_each_value_once(shape, axes, tile):
    array = np.arange(np.prod(shape, dtype=int), dtype=np.float32).reshape(shape)
    ask = asking(holding(array, axes=axes))
    first = ask("tensor-slice", node=0, slot=0)
    pages = [ask("tensor-slice", node=0, slot=0, page=page) for page in range(first["pages"])]
    assert first["tile"] == tile
    assert all(page["values"] == page["indices"] for page in pages)
    assert sorted(value for page in pages for value in page["values"]) == array.ravel().tolist()


def test_kernels_go_by_output_channel_in_any_layout():
    ask = asking(holding(STEM.transpose(2, 3, 1, 0), axes="hwio"))
    assert ask("tensor-slice", node=0, slot=0)["values"] == pytest.approx(STEM.ravel(), abs=1e-5)


def test_values_keep_what_json_numbers_would_lose():
    assert asking(holding(np.array([2**63 - 1])))("tensor-values", node=0, slot=0)["values"] == ["9223372036854775807"]
    floats = asking(holding(np.array([np.nan, 0.1], np.float32)))
    assert floats("tensor-values", node=0, slot=0, page=9)["values"] == ["nan", "0.1"]


@pytest.mark.parametrize(("stored", "first"), [(True, 0), (False, -5)])
def test_a_tensor_is_saved_as_stored_or_dequantised(stored, first):
    saved = np.load(io.BytesIO(asking(quantised())("tensor-file", node=0, slot=0, stored=stored).data))
    assert (saved.shape, saved[0, 0]) == ((10, 10), first)


def test_a_saved_tensors_name_is_no_path():
    assert asking(holding(STEM, name="../a/b\n"))("tensor-file", slot=0).name == "a_b.npy"


@pytest.mark.parametrize(
    ("request_name", "params"),
    [
        ("node", {"node": 99}),
        ("node", {}),
        ("value", {"value": -1}),
        ("group", {"group": 99}),
        ("tensor", {"node": 0, "slot": 0}),
        ("operator", {"op": "Mystery"}),
        ("overlay", {"name": "file"}),
        ("overlay", {"name": "net.param"}),
    ],
)
def test_a_request_for_what_is_not_there_is_refused(tmp_path, request_name, params):
    with pytest.raises(RequestError):
        asking(write_net(tmp_path))(request_name, **params)
