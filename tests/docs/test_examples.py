"""Runs the manual's `python` and `console` blocks beside the example model. A block that can't run is `text`."""

import os
import re
import shlex
import subprocess
import sys
import urllib.request

import pytest

from netloupe.example import write_example
from tests.docs.pages import PAGES, blocks, name_of

# With a remote shell and no display, nothing opens a browser.
ENVIRONMENT = {
    **{name: value for name, value in os.environ.items() if "DISPLAY" not in name and name != "BROWSER"},
    "SSH_CONNECTION": "127.0.0.1 1 127.0.0.1 22",
    "COLUMNS": "80",
    "PYTHONUTF8": "1",
}


@pytest.fixture
def options(tmp_path):
    write_example(tmp_path)
    return {"cwd": tmp_path, "env": ENVIRONMENT, "encoding": "utf-8", "stdin": subprocess.DEVNULL}


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=name_of)
def test_python_examples_run(page, options):
    # A viewer that an example has started would keep the script alive.
    script = "\n".join([*blocks(page, "python"), "import os; os._exit(0)"])
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120, **options)
    assert result.returncode == 0, result.stderr


def output_of(arguments, options):
    """A viewer has to serve its page, and is then stopped."""
    command = [sys.executable, "-m", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options) as process:
        output = process.stdout.readline()
        if not output.startswith("http://127.0.0.1:"):
            output += process.stdout.read()
            assert process.wait() in (0, 1), output
            assert "Traceback" not in output
            return output
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(output.strip(), timeout=60) as page:
                assert b"netloupe" in page.read()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(timeout=1)
        finally:
            process.terminate()
    return output


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "console")], ids=name_of)
def test_commands_run_and_print_what_is_shown(page, options):
    for block in blocks(page, "console"):
        before, *commands = re.split(r"^\$ ", block, flags=re.MULTILINE)
        assert not before, "a command starts with $"
        for line, *shown in map(str.splitlines, commands):
            arguments = shlex.split(line, comments=True)
            assert arguments[0] == "netloupe"
            printed = iter(output_of(arguments, options).splitlines())
            missing = [each for each in shown if each.strip() not in ("", "…") and each not in printed]
            assert not missing, line
