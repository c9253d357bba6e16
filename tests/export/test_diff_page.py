"""`netloupe diff` with -o and --view. tests/browser/test_diff_panes.py drives the page."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from netloupe.cli import commands
from tests.export.outputs import recorded
from tests.viewer.edited import edited_layers
from tests.viewer.nets import residual_layers, write_param
from tests.viewer.panel_nets import write_net
from tests.viewer.test_command import ask


@pytest.fixture
def pair(tmp_path):
    return write_param(tmp_path / "a.param", residual_layers(12)), write_param(tmp_path / "b.param", edited_layers(12))


def run(*arguments):
    return CliRunner().invoke(commands, ["diff", *map(str, arguments)])


def test_a_file_is_written_beside_the_report_and_the_status_stays(pair, tmp_path):
    result = run(*pair, "-o", tmp_path / "diff.html", "--json")
    assert (result.exit_code, json.loads(result.stdout)["same"]) == (1, False)
    assert run(*pair, "-o", tmp_path / "again.HTML").exit_code == 1
    html = (tmp_path / "diff.html").read_bytes()
    assert html == (tmp_path / "again.HTML").read_bytes()
    assert tmp_path.name not in html.decode() + json.dumps(recorded(html))


@pytest.mark.parametrize(("has_weights", "status", "verdict"), [(True, 0, "same"), (False, 1, "unchecked")])
def test_the_file_has_the_verdict_of_the_command(tmp_path, has_weights, status, verdict):
    path = write_net(tmp_path)
    if not has_weights:
        path.with_suffix(".bin").unlink()
    assert run(path, path, "-o", tmp_path / "diff.html").exit_code == status
    assert recorded((tmp_path / "diff.html").read_bytes())["comparison"]["answer"]["verdict"] == verdict


def test_every_layer_has_a_row_and_an_added_one_lies_in_its_place(pair, tmp_path):
    run(*pair, "-o", tmp_path / "diff.html")
    rows = recorded((tmp_path / "diff.html").read_bytes())["comparison"]["answer"]["rows"]
    for side in (0, 1):
        assert [node for row in rows for node in row["nodes"][side]] == list(range(49))


@pytest.mark.parametrize(("flags", "message"), [("-o diff.svg", ".html"), ("--view --json", "--json")])
def test_bad_usage_is_refused(pair, flags, message):
    result = run(*pair, *flags.split())
    assert result.exit_code == 2
    assert message in result.stderr


def test_view_prints_its_url_and_serves_the_comparison(pair):
    command = [sys.executable, "-m", "netloupe", "diff", *pair, "--view", "--no-browser", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            comparison = ask(process.stdout.readline().strip(), "comparison")
        finally:
            process.kill()
    assert comparison["rows"][comparison["first"]]["names"] == ["block1/conv", "block1/conv"]
