import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import netloupe
from netloupe import inference
from netloupe.formats import Context
from netloupe.storage import FileSource, MemoryFolder
from tests.convert.running import convert, op_types
from tests.docs.pages import blocks

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = ROOT / "examples" / "plugin"

PROGRAM = """
import json, sys, netloupe
model = netloupe.load(sys.argv[1])
findings = netloupe.check(model)
print(json.dumps([model.format, model.parameters, model.macs, model.graph.outputs[0].shape, len(findings)]))
"""


def test_an_installed_plugin_opens_its_format(tmp_path):
    package, site = shutil.copytree(EXAMPLE, tmp_path / "package"), tmp_path / "site"
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *offline, "--target", site, package], check=True)
    command = [sys.executable, "-c", PROGRAM, EXAMPLE / "digits.chain"]
    output = subprocess.check_output(command, env={**os.environ, "PYTHONPATH": str(site)})
    products = 784 * 128 + 128 * 10
    assert json.loads(output) == ["chain", products, products, [1, 10], 0]


def test_the_manual_shows_the_example_as_it_is():
    code = (EXAMPLE / "netloupe_chain.py").read_text(encoding="utf-8")
    assert code in (ROOT / "docs" / "plugins.md").read_text(encoding="utf-8")
    assert len(code.splitlines()) < 50


def test_the_manuals_lowerings_give_the_same_figures_and_convert(tmp_path):
    plugin, lowerings = blocks(ROOT / "docs" / "plugins.md", "python")
    plugin = plugin.replace('rule="same"', 'rule="relu"').replace('Semantics(rules={"dense": dense})', "SEMANTICS")
    names = {}
    exec(f"{plugin}\n{lowerings}", names)
    model = names["read"](Context(FileSource(EXAMPLE / "digits.chain"), MemoryFolder()))
    inference.prepare(model)
    products = 784 * 128 + 128 * 10
    assert (model.parameters, model.macs, model.graph.outputs[0].shape) == (products, products, (1, 10))
    assert op_types(convert(model, start="dense1", end="relu2")) == ["Relu"]
    with pytest.raises(netloupe.ModelError, match="weight"):
        netloupe.export(model, tmp_path / "net.onnx")
