"""On Windows the program expands paths, since the shell does not."""

import json
import shutil

import click
import pytest

from netloupe.cli import COMMANDS, commands
from tests.cli.processes import run_process

# pathlib must still see the real system.
AS_ON_WINDOWS = """
import sys, types, click, netloupe.cli
windows = types.SimpleNamespace(**vars(os) | {"name": "nt"})
for name, module in list(sys.modules.items()):
    if name.startswith(("click.core", "netloupe.cli")) and hasattr(module, "os"):
        module.os = windows
"""


@pytest.fixture
def on_windows(example, tmp_path, monkeypatch):
    for name in ("a1.param", "a[1].param"):
        shutil.copy(example, tmp_path / name)
    shutil.copy(example.with_suffix(".bin"), tmp_path / "values.bin")
    monkeypatch.chdir(tmp_path)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))

    def run_line(line):
        done = run_process(*line.split(), before=AS_ON_WINDOWS)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run_line


def test_a_pattern_for_tensors_or_layers_is_not_expanded(on_windows):
    every = on_windows("weights a1.param --json --weights values.bin")["weights"]
    assert on_windows("weights --weights ~/*.bin --json a1.p* *")["weights"] == every
    assert on_windows("layers a1.param --json --match *") == on_windows("layers a1.param --json --match=*")


def test_a_pattern_for_files_is_expanded(on_windows):
    assert [row["file"] for row in on_windows("info *.param --json")["models"]] == ["a1.param", "a[1].param"]
    assert on_windows("diff *.param --json --allow-unchecked")["right"] == "a[1].param"


def test_a_name_with_brackets_is_no_pattern(on_windows, tmp_path):
    (tmp_path / "w1.npz").write_bytes(b"mine")
    record = on_windows("weights a[1].param --weights values.bin --json -o w[1].npz")
    assert (record["file"], record["output"]) == ("a[1].param", "w[1].npz")


def test_every_parameter_for_a_file_is_known_as_one():
    from netloupe.cli.arguments import FILES_OR_ADDRESSES, LOCAL_PATHS

    parameters = [parameter for name in COMMANDS for parameter in commands.get_command(None, name).params]
    for_files = {
        parameter.name
        for parameter in parameters
        if isinstance(parameter.type, click.Path) or any(word in str(parameter.metavar) for word in ("FILE", "MODEL"))
    }
    assert for_files | {"left", "right", "right_values"} == FILES_OR_ADDRESSES | LOCAL_PATHS
