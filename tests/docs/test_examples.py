"""Runs the manual's `python` and `console` blocks beside the example model. A block that can't run is `text`."""

import subprocess
import sys

import pytest
import yaml

from tests.docs.console import ENVIRONMENT, Command, commands_of, is_shown, prepare, run
from tests.docs.pages import GUIDES, PAGES, ROOT, blocks, name_of, text_of


@pytest.fixture
def in_a_clone(tmp_path, monkeypatch):
    monkeypatch.chdir(prepare(tmp_path))


@pytest.mark.usefixtures("in_a_clone")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=name_of)
def test_python_examples_run(page):
    # A viewer that an example has started would keep the script alive.
    script = "\n".join([*blocks(page, "python"), "import os; os._exit(0)"])
    options = {"env": ENVIRONMENT, "encoding": "utf-8", "stdin": subprocess.DEVNULL}
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120, **options)
    assert result.returncode == 0, result.stderr


@pytest.mark.usefixtures("in_a_clone")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "console")], ids=name_of)
def test_commands_run_and_print_what_is_shown(page):
    """A guide also shows every exit status but 0, and marks all output that it leaves out, except a viewer's URL."""
    is_guide = page in GUIDES
    for command in commands_of(page):
        status, output = run(command)
        report = f"$ {command.line}\n{output}"
        allowed = [command.status or 0] if is_guide or command.status is not None else [0, 1]
        assert status in allowed, report
        assert "Traceback" not in output, report
        assert is_shown(command, output, marks_gaps=is_guide and not command.starts_viewer), report


def test_the_workflow_has_the_commands_that_its_guide_runs():
    page = ROOT / "docs/guides/gate-in-ci.md"
    (workflow,) = map(yaml.safe_load, blocks(page, "yaml"))
    lines = [line for step in workflow["jobs"]["gate"]["steps"] for line in step.get("run", "").splitlines()]
    gates = {line for line in lines if line.startswith("netloupe ")}
    commands = [command for command in commands_of(page) if command.line in gates]
    assert gates == {command.line for command in commands if not command.status}
    assert any(command.status == 1 for command in commands)


def test_the_device_guide_shows_the_profile_that_it_uses():
    (shown,) = blocks(ROOT / "docs/guides/fit-a-device.md", "yaml")
    assert yaml.safe_load(shown) == yaml.safe_load(text_of(ROOT / "examples/npu.yaml"))


@pytest.mark.parametrize(
    ("line", "shown", "expected"),
    [
        ("netloupe diff a b", ["conv  30.0 dB  0.5", "Result  same"], True),
        ("netloupe diff a b", ["conv  …", "…"], True),
        ("netloupe diff a b", ["Result  same"], False),
        ("netloupe diff a b", ["…", "Result  same", "…", "conv  …"], False),
        ("netloupe diff a b", ["conv  30.1 dB  0.5", "…"], False),
        ("netloupe diff a b --run", ["conv 30.4 dB 0.51", "…"], True),
        ("netloupe diff a b --run", ["conv 31.0 dB 0.5", "…"], False),
        ("netloupe diff a b --run", ["conv 30.0 dB 0.6", "…"], False),
    ],
)
def test_output_that_differs_from_a_guide_is_noticed(line, shown, expected):
    assert is_shown(Command(line, shown), "conv  30.0 dB  0.5\n\nResult  same\n", marks_gaps=True) == expected
