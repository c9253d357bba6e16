import csv
import io
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from rich.cells import cell_len

import netloupe
from tests.caffe_text import conv, data, layer

NET = [
    data(2, 3, 8, 8),
    conv("small", "data", 4, 1),
    conv("big", "small", 8, 3, "stride: 2"),
    layer("r", "ReLU", "big"),
]
MACS = 2 * (12 * 64 + 288 * 9)


def test_info_gives_totals_for_the_batch_and_for_one_sample(run, write):
    record = run("info", write(*NET), "--json").json()
    assert (record["version"], record["parameters"], record["macs"]) == (1, 300, MACS)
    assert (record["batch"], record["macs_per_sample"]) == (2, MACS // 2)
    assert f"{MACS:,} at batch 2; {MACS // 2:,} for one sample" in run("info", write(*NET)).out


def test_info_takes_an_input_size_with_or_without_its_name(run, write):
    for size in ("1x3x8x8", "data=1,3,8,8"):
        assert run("info", write(*NET), "--input", size, "--json").json()["macs"] == MACS // 2


def test_info_shows_a_lower_bound_and_names_the_layer(run, write):
    text = run("info", write(*NET, layer("odd", "Odd", "r"))).out
    assert f"at least {MACS:,}" in text
    assert "Not counted odd" in text


def test_a_folder_gives_one_row_a_model_and_goes_on_after_a_bad_file(run, write, example, tmp_path):
    write(*NET)
    write("layer {", name="cut.prototxt")
    write("Notes", name="README.txt")
    for path in (example, example.with_suffix(".bin")):
        shutil.copy(path, tmp_path)
    result = run("info", tmp_path, "--json")
    rows = {os.path.basename(row["file"]): row for row in result.json()["models"]}  # noqa: PTH119
    assert (result.status, list(rows)) == (2, ["cut.prototxt", "example.param", "net.prototxt"])
    assert (rows["net.prototxt"]["macs"], rows["example.param"]["error"]) == (MACS, None)
    assert "line 1" in rows["cut.prototxt"]["error"]


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ([], ["data", "small", "big", "r"]),
        (["--top", "2"], ["big", "small"]),
        (["--sort", "name"], ["big", "data", "r", "small"]),
        (["--match", "op:Convolution stride=2"], ["big"]),
    ],
)
def test_layers_are_sorted_cut_and_filtered(run, write, options, names):
    assert [row["name"] for row in run("layers", write(*NET), "--json", *options).json()["layers"]] == names


@pytest.mark.parametrize("suffix", [".npz", ".safetensors"])
def test_saved_weights_are_the_stored_ones(run, example, tmp_path, suffix):
    path = tmp_path / f"all{suffix}"
    assert run("weights", example, "-o", path).status == 0
    saved = dict(np.load(path)) if suffix == ".npz" else pytest.importorskip("safetensors.numpy").load_file(path)
    first = np.frombuffer(example.with_suffix(".bin").read_bytes(), "<f2", 16 * 27, offset=4).reshape(16, 3, 3, 3)
    assert len(saved) == len(netloupe.load(example).graph.weights)
    assert (saved["stem.weight"].dtype, saved["stem.weight"].tolist()) == (first.dtype, first.tolist())


def test_one_weight_is_saved_and_its_statistics_are_numpys(run, example, tmp_path):
    run("weights", example, "stem.weight", "-o", tmp_path / "w.NPY")
    values = np.load(tmp_path / "w.NPY").astype(float)
    (record,) = run("weights", example, "stem.weight", "--json").json()["weights"]
    assert [record[key] for key in ("min", "mean", "deviation")] == pytest.approx(
        [values.min(), values.mean(), values.std()]
    )
    assert sum(record["histogram"]["counts"]) == values.size


@pytest.mark.parametrize(("dtype", "low", "high"), [("int8", -127, 127), ("uint8", 0, 255), ("int16", -32768, 32767)])
def test_the_rows_of_an_integer_histogram_name_the_values_that_they_count(run, tmp_path, dtype, low, high):
    np.save(tmp_path / "w.npy", np.arange(low, high + 1).astype(dtype))
    lines = run("weights", tmp_path / "w.npy").out.partition("Count\n")[2].splitlines()
    rows = [[int(word.replace(",", "")) for word in line.split()[:3]] for line in lines]
    assert [value for first, last, _ in rows for value in range(first, last + 1)] == list(range(low, high + 1))
    assert all(count == last - first + 1 for first, last, count in rows)


def test_weights_never_overwrites_the_model(run, tmp_path):
    np.save(tmp_path / "a.npy", np.arange(3))
    result = run("weights", tmp_path / "a.npy", "-o", tmp_path / "a.npy")
    assert (result.status, "which is an input" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("extra", "options", "status"),
    [
        ([], [], 0),
        ([], ["--max-macs", str(MACS), "--max-parameters", "0.3k", "--max-memory", "1MiB"], 0),
        ([], ["--max-macs", str(MACS - 1)], 1),
        ([], ["--max-memory", "1KiB"], 1),
        ([], ["--max-macs", "lots"], 2),
        ([layer("odd", "Odd", "r")], [], 0),
        ([layer("odd", "Odd", "r")], ["--strict"], 1),
        ([layer("odd", "Odd", "r")], ["--strict", "--ignore", "unknown-operator"], 0),
        ([layer("odd", "Odd", "r")], ["--max-parameters", "1G"], 1),
        ([layer("sum", "Eltwise", "r data")], [], 1),
        ([], ["--ignore", "no-such-code"], 2),
    ],
)
def test_the_exit_status_of_check(run, write, extra, options, status):
    assert run("check", write(*NET, *extra), *options).status == status


def test_a_target_is_a_format_or_a_list(run, write):
    def lacking(target):
        model = write(*NET, layer("norm", "MVN", "r"))
        findings = run("check", model, "--target", target, "--json").json()["findings"]
        return [finding["op"] for finding in findings if finding["code"] == "no-counterpart"]

    assert lacking("ncnn") == []
    assert lacking("tflite") == ["MVN"]
    assert lacking(write("# our NPU\r\nCONV_2D\r\nmvn\r\n", name="npu.txt")) == ["ReLU"]


def test_diff_leads_with_the_first_change_and_exits_with_one(run, write):
    edited = write(NET[0], NET[1], conv("big", "small", 8, 3), name="edited.prototxt")
    result = run("diff", write(*NET), edited)
    assert result.status == 1
    assert "First difference\n  ~ big (Convolution)\n      attribute  stride: 2×2 → 1×1" in result.out
    assert run("diff", write(*NET), edited, "--json").json()["removed"] == [{"name": "r", "op": "ReLU", "position": 3}]
    assert run("diff", edited, edited, "--allow-unchecked").status == 0


def test_ops_lists_and_describes(run):
    assert len(run("ops", "ncnn", "--json").json()["operators"]) == 110
    assert "as kernel_w" in run("ops", "NCNN", "pooling").out
    assert "Did you mean Pooling?" in run("ops", "ncnn", "Poolling").err


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b"\n<!DOCTYPE html><html></html>", "HTML"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "Git LFS"),
        (b"\x89PNG\r\n\x1a\n" + bytes(64), "from byte 0"),
    ],
)
def test_a_wrong_file_gives_one_line_and_status_two(run, tmp_path, content, words):
    (tmp_path / "net.param").write_bytes(content)
    result = run("layers", tmp_path / "net.param")
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert result.err.startswith("net.param: ")
    assert words in result.err


HOSTILE = r"=cmd|\033[31m\302\233;@x" + "名字" * 60


@pytest.mark.parametrize("command", ["info", "layers", "weights", "check", "diff"])
def test_hostile_names_fit_eighty_columns_and_steer_no_terminal(run, write, command):
    path = write(data(1, 3, 8, 8), conv(HOSTILE, "data", 2, 1), layer(HOSTILE, "Odd", HOSTILE, top="end"))
    result = run(command, path, *([write(*NET, name="other.prototxt")] if command == "diff" else []))
    lines = (result.out + result.err).splitlines()
    assert any("名字" in line for line in lines)
    assert all(line.isprintable() and cell_len(line) <= 80 for line in lines)


def test_no_cell_of_a_csv_file_is_a_formula(run, write):
    text = run("layers", write(data(1, 3, 8, 8), conv(HOSTILE, "data", 2, 1)), "--csv").out
    for delimiter in ",;":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in row]
        assert any("cmd" in cell for cell in cells)
        assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)


def test_an_ascii_locale_and_a_closed_pipe_give_no_traceback(write):
    path = write(data(1, 3, 8, 8), *(conv(f"名{n}", f"名{n - 1}" if n else "data", 2, 1) for n in range(3000)))
    command = [sys.executable, "-m", "netloupe", "layers", str(path)]
    environment = os.environ | {"PYTHONIOENCODING": "cp437"}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert b"1x3x8x8" in process.stdout.readline() + process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


def test_the_example_is_written_again_but_never_over_another_file(run, tmp_path):
    assert run("example", tmp_path).out.strip() == str(tmp_path / "example.param")
    assert run("check", tmp_path / "example.param", "--strict").status == 0
    assert run("example", tmp_path).status == 0
    (tmp_path / "example.bin").write_bytes(b"mine")
    refused = run("example", tmp_path)
    assert (refused.status, "is there already" in refused.err) == (2, True)
    assert (tmp_path / "example.bin").read_bytes() == b"mine"


def test_a_misspelt_command_is_not_taken_for_a_model(run, example):
    result = run("chek", example)
    assert (result.status, result.out) == (2, "")
    assert "Did you mean check?" in result.err


def test_a_table_of_models_leaves_out_the_folders_that_all_share(run, example, tmp_path):
    for name in ("a", "b"):
        (tmp_path / name).mkdir()
        shutil.copy(example, tmp_path / name)
    names = [line.split()[0] for line in run("info", tmp_path).out.splitlines()[1:]]
    assert names == [f"a{os.sep}example.param", f"b{os.sep}example.param"]
