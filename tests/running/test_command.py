"""netloupe run"""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from netloupe.cli import commands
from tests.running.models import WEIGHT, dense_proto, node, onnx_proto


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(proto, *arguments):
        (tmp_path / "net.onnx").write_bytes(proto.SerializeToString())
        return CliRunner(env={"COLUMNS": "80"}).invoke(
            commands, ["run", "net.onnx", *arguments], catch_exceptions=False
        )

    return invoke


def test_it_shows_and_saves_every_value_of_every_sample(run):
    x = np.float32([[1, 1, 1], [0, 1, -1]])
    np.save("x.npy", x)
    result = run(dense_proto(), "--data", "x.npy", "--all", "-o", "values.npz")
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert lines[0].startswith("Runtime ONNX Runtime 1.")
    assert lines[1] == "Inputs 2 samples from x.npy: x 1×3"
    assert "/fc/product 2×1×2 float32 -3 6 0.25 0" in lines
    with np.load("values.npz") as saved:
        assert list(saved) == ["x", "/fc/product", "y"]
        assert np.array_equal(saved["/fc/product"][:, 0], x @ WEIGHT.T)


def test_json_counts_what_is_not_finite_and_keeps_unequal_samples_apart(run):
    nodes = [node("Log", ["x"], ["y"]), node("NonZero", ["x"], ["where"])]
    np.save("x.npy", np.float32([[1, 0, -1], [1, 1, 1]]))
    result = run(onnx_proto(nodes, {"x": ("float32", [3])}, ["y", "where"]), "--data", "x.npy", "--json")
    report = json.loads(result.stdout, parse_constant=pytest.fail)
    y, *others = report["values"]
    assert [y[key] for key in ("min", "max", "nan", "infinite")] == [0, 0, 1, 1]
    assert [(value["name"], value["shape"]) for value in others] == [("where[0]", [1, 2]), ("where[1]", [1, 3])]
    assert report["data"] == {"origin": "x.npy", "seeded": False, "samples": 2}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--data", "x.npz", "-o", "x.npz"], "would replace x.npz"),
        (["-o", "values.txt"], "must end in .npz"),
        (["--value", "reluu"], "Did you mean relu?"),
        (["--timeout", "nan"], "more than 0 seconds"),
    ],
)
def test_wrong_options_are_refused_before_anything_runs(run, arguments, words):
    np.savez("x.npz", x=np.ones(3))
    result = run(dense_proto(), *arguments)
    assert (result.exit_code, words in result.stderr) == (2, True), result.stderr


def test_a_failure_tells_which_sizes_were_assumed(run):
    proto = onnx_proto([node("Reshape", ["x", "to"], ["y"])], {"x": ("float32", [1, "time"])}, weights={"to": [7]})
    result = run(proto)
    assert result.exit_code == 2
    assert "x is 1×time, and is taken as 1×512. For other sizes, set the input sizes with --input" in result.stderr
