"""What an HTML file holds. tests/browser/test_html_file.py opens it."""

import base64
import json
import re
import zlib

import numpy as np
import pytest

import netloupe
from netloupe.viewer.session import Session
from netloupe.viewer.standalone import recording
from tests.export.outputs import exported, recorded
from tests.export.test_writing import run
from tests.viewer.nets import write_residual
from tests.viewer.panel_nets import STEM, holding, write_branching, write_net, write_unwired


def test_its_policy_allows_only_its_own_script_and_style(model):
    html = exported(model, "html").decode()
    policy = re.search('http-equiv="Content-Security-Policy" content="(.*?)"', html)[1]
    rules = dict(rule.split(" ", 1) for rule in policy.split("; "))
    assert (rules["default-src"], rules["connect-src"]) == ("'none'", "'none'")
    assert re.fullmatch(r"'sha256-\S+'", rules["script-src"])
    assert "unsafe" not in policy
    assert '"version":3' in html


def test_values_are_left_out_unless_they_are_asked_for(tmp_path):
    path = write_net(tmp_path)
    value = str(STEM.ravel()[50])
    for flags, is_there in (([], False), (["--values"], True)):
        assert run(path, "-o", tmp_path / "net.html", *flags).exit_code == 0
        entries = recorded((tmp_path / "net.html").read_bytes())
        assert (value[:7] in json.dumps(entries)) == is_there
        assert sum(entries["0/0/statistics/1/0/false"]["answer"]["histogram"]["counts"]) == STEM.size


def test_too_many_values_are_refused_and_the_old_file_stays(tmp_path):
    (path := tmp_path / "old.html").write_bytes(b"old")
    with pytest.raises(netloupe.ModelError, match="10,000,001 values"):
        netloupe.export(holding(np.zeros(10_000_001, np.int8)), path, values=True)
    assert path.read_bytes() == b"old"


def test_no_path_of_this_machine_is_in_it(tmp_path):
    (folder := tmp_path / "secret-folder").mkdir()
    (overlay := folder / "times.csv").write_text("stem,1\n", encoding="ascii")
    model = netloupe.load(write_net(folder))
    html = exported(model, "html", overlay=overlay, values=True)
    assert "secret-folder" not in html.decode() + json.dumps(recorded(html))


def test_a_part_holds_nothing_of_the_other_layers(model):
    entries = recorded(exported(model, "html", start="unit/conv", end="unit/sum", overlay="macs"))
    assert entries["0/0/layers"]["answer"]["name"] == ["unit/conv", "unit/sum"]
    assert entries["0/0/summary"]["answer"]["macs"] == [4 * 4 * 6 * 6, True, ""]
    assert entries["0/0/receptive-fields"]["answer"][0].startswith("3×3")  # the stem, which is left out, still counts
    assert not re.search(r'"(fc|scores|data)"', json.dumps(entries))
    assert [node.index for node in model.graph.nodes] == [0, 1, 2, 3, 4]
    assert len(model.graph.nodes[1].outputs[0].consumers) == 2


def test_a_part_keeps_the_findings_about_its_layers(tmp_path):
    model = netloupe.load(write_net(tmp_path, last="Poling"))

    def marked(**part):
        findings = recorded(exported(model, "html", **part))["0/0/findings"]["answer"]["findings"]
        return [finding["node"] for finding in findings if "Poling" in finding["message"]]

    assert (marked(), marked(start="block/gate"), marked(end="stem")) == ([5], [1], [])


def test_a_part_counts_and_lists_findings_that_the_whole_would_leave_out(tmp_path, monkeypatch):
    monkeypatch.setattr("netloupe.viewer.handlers.findings.MAX_LISTED", 4)
    answer = recorded(exported(netloupe.load(write_unwired(tmp_path)), "html", start="c"))["0/0/findings"]["answer"]
    assert answer["counts"] == {"error": 3}
    assert [finding["node"] for finding in answer["findings"]] == [0, 0, 0]


def test_a_part_keeps_the_bodies_of_its_layers(tmp_path):
    entries = recorded(exported(netloupe.load(write_branching(tmp_path)), "html", start="choice"))
    graphs = entries["models"]["answer"]["models"][0]["graphs"]
    assert {graph["name"]: graph["parent"] for graph in graphs} == {"top": None, "Relu body": 0, "Neg body": 0}


def test_chunks_are_in_the_order_that_javascript_searches(monkeypatch):
    monkeypatch.setattr(recording, "_CHUNK_BYTES", 1)
    made = recording.Recording("net")
    for key in ("\uffff", "b", "\U0001f600", "a"):
        made.add("operator", key, key=key)
    chunks = made.packed()["chunks"]
    assert [first for first, _ in chunks] == ["a", "b", "\U0001f600", "\uffff"]
    assert json.loads(zlib.decompress(base64.b64decode(chunks[0][1]))) == {"a": {"answer": "a"}}


def test_the_work_grows_in_step_with_the_model(tmp_path, monkeypatch):
    reads = []
    weights = netloupe.Node.weights.fget
    monkeypatch.setattr(netloupe.Node, "weights", property(lambda node: reads.append(None) or weights(node)))

    def count(blocks):
        reads.clear()
        exported(netloupe.load(write_residual(tmp_path / "net.param", blocks)), "html")
        return len(reads)

    assert count(200) < 15 * count(20)


def test_the_menu_gives_what_a_script_gets(prototxt, model):
    session = Session()
    session.open(prototxt)
    download = session.answer("export", {"format": "html", "names": True})
    assert (download.name, download.media_type) == ("net.html", "text/html")
    assert download.data == exported(model, "html", names=True)
