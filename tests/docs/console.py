"""Parses the manual's `console` blocks, runs their commands, and compares what they print with what is shown.

A line that is only … stands for any lines, and … within a line for any text. `echo $?` shows an exit status.
"""

import contextlib
import io
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest
from click.testing import CliRunner

from netloupe import cli
from netloupe.example import write_example
from tests.docs.pages import ROOT, blocks

# With a remote shell and no display, nothing opens a browser.
ENVIRONMENT = {
    **{name: value for name, value in os.environ.items() if "DISPLAY" not in name and name != "BROWSER"},
    "SSH_CONNECTION": "127.0.0.1 1 127.0.0.1 22",
    "COLUMNS": "80",
    "PYTHONUTF8": "1",
}
DECIMAL = r"-?\d+\.\d+"
# How far a figure from a run may be from the one shown. Processors and runtime versions round differently.
DECIBEL_TOLERANCE, RELATIVE_TOLERANCE = 0.5, 0.05


@dataclass
class Command:
    line: str
    shown: list[str]
    status: int | None = None
    """The exit status, if the page shows it."""

    @property
    def arguments(self):
        return shlex.split(self.line, comments=True)

    @property
    def starts_viewer(self):
        program, first, *_ = [*self.arguments, "view"]
        return program == "netloupe" and (first == "view" or first not in cli.COMMANDS or "--view" in self.arguments)

    @property
    def runs_model(self):
        return self.arguments[1:2] == ["run"] or "--run" in self.arguments


def commands_of(page):
    commands = []
    for block in blocks(page, "console"):
        before, *entries = re.split(r"^\$ ", block, flags=re.MULTILINE)
        assert not before, "a command starts with $"
        for line, *shown in map(str.splitlines, entries):
            if line == "echo $?":
                commands[-1].status = int(*shown)
            else:
                commands.append(Command(line, shown))
    return commands


def prepare(folder):
    """Gives a folder what the manual's reader has: the example model, and the examples/ of a clone."""
    write_example(Path(folder))
    shutil.copytree(ROOT / "examples", Path(folder, "examples"))
    return folder


def run(command):
    """The exit status and the output. All but viewers run in this process, so that libraries are imported once."""
    program, *arguments = command.arguments
    if program == "python":
        with mock.patch("sys.argv", arguments), contextlib.redirect_stdout(io.StringIO()) as output:
            runpy.run_path(arguments[0], run_name="__main__")
        return 0, output.getvalue()
    assert program == "netloupe"
    if command.starts_viewer:
        return _serve(arguments)
    result = CliRunner(env={"COLUMNS": "80"}).invoke(cli.commands, arguments, catch_exceptions=False, prog_name=program)
    return result.exit_code, result.output


def _serve(arguments):
    """A viewer has to serve its page, and is then stopped."""
    options = {"env": ENVIRONMENT, "encoding": "utf-8", "stdin": subprocess.DEVNULL, "stderr": subprocess.STDOUT}
    with subprocess.Popen([sys.executable, "-m", "netloupe", *arguments], stdout=subprocess.PIPE, **options) as process:
        output = process.stdout.readline()
        if not output.startswith("http://127.0.0.1:"):
            output += process.stdout.read()
            return process.wait(), output
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(output.strip(), timeout=60) as page:
                assert b"netloupe" in page.read()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(timeout=1)
        finally:
            process.terminate()
    return 0, output


def is_shown(command, output, *, marks_gaps):
    """Whether the page shows this output. With `marks_gaps`, the page has a … wherever it leaves lines out."""
    shown = [line for line in command.shown if line.strip()]
    printed = [line for line in output.splitlines() if line.strip()]
    if command.status == cli.UNREADABLE:  # a terminal lays out an error that a pipe gets as one line
        shown = [" ".join(line.strip().removeprefix("- ") for line in shown)]
    if not marks_gaps:
        shown = [*(each for line in shown for each in ("…", line)), "…"]
    positions = {0}  # how many printed lines the shown lines so far may stand for
    for line in shown:
        if line.strip() == "…":
            positions = set(range(min(positions, default=len(printed) + 1), len(printed) + 1))
        else:
            positions = {n + 1 for n in positions if n < len(printed) and _matches(line, printed[n], command)}
    return len(printed) in positions


def _matches(shown, printed, command):
    if not command.runs_model:
        return re.fullmatch(".*".join(map(re.escape, shown.split("…"))), printed)
    shown, printed = " ".join(shown.split()), " ".join(printed.split())  # a figure's width moves the columns
    parts = [f"({DECIMAL})".join(map(re.escape, re.split(DECIMAL, part))) for part in shown.split("…")]
    match = re.fullmatch(".*".join(parts), printed)
    return match and all(
        abs(float(found) - float(figure)) <= (DECIBEL_TOLERANCE if unit else RELATIVE_TOLERANCE * abs(float(figure)))
        for found, (figure, unit) in zip(match.groups(), re.findall(f"({DECIMAL})( dB)?", shown), strict=True)
    )
