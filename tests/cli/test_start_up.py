"""What the first picture must not wait for. Each of these imports takes as long as reading a small model, or longer."""

import subprocess
import sys

from tests.viewer.nets import write_residual

SLOW_IMPORTS = {"asyncio", "http.client", "numpy", "onnx", "rich", "ssl", "yaml"}

FIRST_PICTURE = """
import sys
import netloupe.cli.view
print(*sys.modules)
from netloupe.viewer.server import Server
from netloupe.viewer.session import Session
session = Session()
session.open(sys.argv[1])
assert session.answer("scene").picture
print(*sys.modules)
"""


def test_the_address_and_the_first_picture_wait_for_no_slow_import(tmp_path):
    command = [sys.executable, "-c", FIRST_PICTURE, write_residual(tmp_path / "net.param")]
    before_address, before_picture = map(str.split, subprocess.check_output(command, text=True).splitlines())
    assert not {"h11", "msgspec", "netloupe.model"}.intersection(before_address)
    assert not SLOW_IMPORTS.intersection(before_picture)
