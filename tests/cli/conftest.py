import json
from typing import NamedTuple

import pytest
from click.testing import CliRunner

from netloupe.cli import commands
from netloupe.example import write_example


class Run(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def run():
    def invoke(*arguments):
        runner = CliRunner(env={"COLUMNS": "80"})
        result = runner.invoke(commands, list(map(str, arguments)), catch_exceptions=False, prog_name="netloupe")
        return Run(result.exit_code, result.stdout, result.stderr)

    return invoke


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    return write_example(tmp_path_factory.mktemp("example"))


@pytest.fixture
def write(tmp_path):
    def write_layers(*layers, name="net.prototxt"):
        (tmp_path / name).write_text("".join(layers), encoding="utf-8")
        return tmp_path / name

    return write_layers
