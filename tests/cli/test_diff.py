"""The verdicts and the reports of the diff command."""

import subprocess
import sys

import pytest

from tests.accuracy import nets


@pytest.fixture
def quantised(tmp_path):
    nets.net(tmp_path / "float.onnx")
    nets.net(tmp_path / "int8.onnx", scales=nets.fitting_scales())
    return tmp_path / "float.onnx", tmp_path / "int8.onnx"


def test_a_missing_weight_file_is_not_fully_checked(run, example, tmp_path):
    bare = tmp_path / "bare.param"
    bare.write_bytes(example.read_bytes())
    result = run("diff", example, bare)
    assert result.status == 1
    assert "Not checked\n  ? weights of " in result.out
    assert "Result     not fully checked" in result.out
    assert "no difference" not in result.out
    allowed = run("diff", example, bare, "--allow-unchecked", "--json")
    record = allowed.json()
    assert (allowed.status, record["verdict"], record["same"]) == (0, "unchecked", False)
    assert {entry["part"] for entry in record["unchecked"]} == {"weights"}
    same = run("diff", example, example, "--json")
    assert (same.status, same.json()["verdict"], same.json()["same"]) == (0, "same", True)


def test_allowing_unchecked_parts_allows_no_difference(run, quantised, tmp_path):
    nets.net(tmp_path / "other.onnx", {name: -weight for name, weight in nets.WEIGHTS.items()})
    assert run("diff", quantised[0], tmp_path / "other.onnx", "--allow-unchecked").status == 1


def test_unchecked_ranges_point_to_a_run(run, quantised):
    result = run("diff", *quantised)
    assert result.status == 1
    assert "--run checks ranges" in " ".join(result.out.split())


def test_an_output_below_the_given_ratio_fails(run, quantised):
    pytest.importorskip("onnxruntime")
    result = run("diff", *quantised, "--run", "--min-snr", 60, "--json")
    record = result.json()
    (output,) = record["run"]["outputs"]
    assert (result.status, record["verdict"], output["passed"], output["min_snr"]) == (1, "different", False, 60)
    assert 25 < output["snr"] < 50  # four roundings to 8 bits
    assert not any(layer["suspect"] for layer in record["run"]["ranking"])


def test_the_report_leads_with_the_scale_that_crushes(run, corpus):
    pytest.importorskip("onnxruntime")
    folder = corpus / "conversions/per-channel-int8"
    good = run("diff", folder / "m.onnx", folder / "qdq.onnx", "--run")
    assert (good.status, good.out.splitlines()[-1]) == (0, "Result     no difference")
    bad = run("diff", folder / "m.onnx", folder / "qdq_badscale.onnx", "--run")
    assert bad.status == 1
    assert "\nLoses most\n  ! x → x_QuantizeLinear" in bad.out
    assert "to 1 of 256 codes, before conv2 reads them" in " ".join(bad.out.split())
    assert max(map(len, bad.out.splitlines())) <= 80


def test_options_of_a_run_need_one(run, example):
    result = run("diff", example, example, "--min-snr", 20)
    assert (result.status, "--min-snr applies only with --run" in result.err) == (2, True)


def test_a_plain_diff_imports_nothing_of_the_run(example):
    code = (
        "import sys; from netloupe.cli import commands; commands(sys.argv[1:], standalone_mode=False);"
        "print([name for name in sys.modules if name.startswith(('netloupe.accuracy.', 'netloupe.running', 'onnx'))])"
    )
    done = subprocess.run([sys.executable, "-c", code, "diff", example, example], capture_output=True, check=True)
    assert done.stdout.splitlines()[-1] == b"[]"
