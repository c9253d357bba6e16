"""A text file means the same however an editor, Windows or a spreadsheet has saved it."""

import json
import os
import re
import subprocess
import sys

import pytest

import netloupe
from netloupe.analysis.overlay import read_overlay
from netloupe.storage import BytesSource
from tests.robustness import samples
from tests.robustness.exercise import opened, written

SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "notepad": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "utf-16-unmarked": lambda text: text.encode("utf-16-le"),
    "tabs": lambda text: re.sub(
        r"(?m)^(?:  )+| (?=[0-9]+=)", lambda run: "\t" * max(len(run[0]) // 2, 1), text
    ).encode(),
    "blank-lines": lambda text: ("\n" + text.replace("\n", "\n \n")).encode(),
    "trailing-blanks": lambda text: text.replace("\n", " \t\n").encode(),
    "no-final-newline": lambda text: text.rstrip().encode(),
}
COMMENTED = {
    "gbk-comment": lambda text: "# 卷积层，輸入\n".encode("gbk") + text.encode(),
    "latin-1-comment": lambda text: "# größe, réseau\n".encode("latin-1") + text.encode(),
    "last-comment": lambda text: text.encode() + "\n# 卷积层".encode("gbk"),
}
ENDINGS_WITH_COMMENTS = (".prototxt", ".param", ".yml", ".quantize", ".csv")
FAMILIES = ("acuity", "bigdl", "caffe", "ncnn", "pnnx", "weights_only")
TEXT_FILES = [
    pytest.param(files, name, id=f"{family}-{case}-{name}")
    for family in FAMILIES
    for case, files in samples.models(family).items()
    for name in files
    if name.endswith((*ENDINGS_WITH_COMMENTS, ".json"))
]
ODD_NAME = "слой_卷积_é_😀"


def variants(name, data):
    forms = SAVED | (COMMENTED if name.endswith(ENDINGS_WITH_COMMENTS) else {})
    return {form: save(data.decode()) for form, save in forms.items()}


def meaning(model):
    """All but what a runtime would say of the spelling."""
    nodes = [node for graph in model.graphs for node in graph.nodes]
    values = [value for node in nodes for value in (*node.inputs, *node.outputs)]
    return (
        [(node.name, node.op, repr(node.attributes), node.macs, node.parameters) for node in nodes],
        [(value.name, value.shape, value.dtype, value.quantization is None) for value in values],
        [(weight.shape, weight.has_data and repr(weight.dequantized().tolist())) for weight in model.graph.weights],
        sorted(finding.code for finding in netloupe.check(model) if finding.code != "runtime-rejects"),
    )


@pytest.mark.parametrize(("files", "name"), TEXT_FILES)
def test_a_model_means_the_same_however_it_is_saved(files, name):
    clean = meaning(opened(files))
    for form, data in variants(name, files[name]).items():
        assert meaning(opened(files | {name: data})) == clean, form


@pytest.mark.parametrize("case", samples.CATALOGS)
def test_a_catalogue_means_the_same_however_it_is_saved(case):
    files, clean = {"net.param": samples.GAIN_NET}, samples.catalogs()[case]
    for form, data in variants("mine.json", clean).items():
        assert opened(files, [data]).graph.nodes[1].attributes["channels"] == 3, form


def test_a_slip_in_a_catalogue_is_told_by_its_line():
    for form, data in variants("mine.json", b'{"version": 1,\n"operators": [\n{"name": "Gain",}]}').items():
        line = 6 if form == "blank-lines" else 3
        with pytest.raises(netloupe.ModelError, match=f"mine.json: line {line}: .* trailing comma"):
            opened({"net.param": samples.GAIN_NET}, [data])


def overlay_numbers(data):
    return list(read_overlay(BytesSource("times", data), opened({"net.param": samples.GAIN_NET}).graph).numbers)


@pytest.mark.parametrize("name", samples.OVERLAYS)
def test_an_overlay_means_the_same_however_it_is_saved(name):
    clean = overlay_numbers(samples.OVERLAYS[name])
    assert clean[1] == 1.25
    for form, data in variants(name, samples.OVERLAYS[name]).items():
        assert overlay_numbers(data) == clean, form


@pytest.mark.parametrize(
    "text",
    [
        "layer;time\ndata;0,5\ngain;1,25\nrelu;1200,75\n",
        "sep=;\nSchicht;Zeit\ndata;0,5\ngain;1,25\nrelu;1.200,75\n",
        'layer,time\ndata,"0,5"\ngain,"1,25"\nrelu,"1 200,75"\n',
        "data\t0,5\ngain\t1,25\nrelu\t1200,75\n",
    ],
)
def test_an_overlay_may_have_semicolons_and_decimal_commas(text):
    assert overlay_numbers(text.encode()) == [0.5, 1.25, 1200.75]


@pytest.mark.parametrize("family", samples.families())
@pytest.mark.parametrize("which", ["all", "first", "others"])
def test_extensions_may_be_upper_case_and_folders_in_any_script(tmp_path, family, which):
    for case, files in samples.models(family).items():
        renamed = {}
        for index, (name, data) in enumerate(files.items()):
            stem, dot, ending = name.partition(".")
            is_changed = which == "all" or (which == "first") == (index == 0)
            is_changed &= "/" not in name  # inside a package, the format or its manifest fixes each path
            renamed[stem + dot + ending.upper() if is_changed else name] = data
        path = written(tmp_path / f"{case} {ODD_NAME}", renamed)
        assert meaning(netloupe.load(path)) == meaning(opened(files)), case


@pytest.mark.parametrize("family", ["acuity", "caffe", "ncnn", "pnnx"])
def test_files_and_layers_may_have_names_in_any_script(tmp_path, family):
    files = next(iter(samples.models(family).values()))
    first, clean = next(iter(files)), opened(files)
    layer = next(node.name for node in clean.graph.nodes if node.weights)
    renamed = files | {first: re.sub(rf"\b{layer}\b".encode(), ODD_NAME.encode(), files[first])}
    model = netloupe.load(written(tmp_path / "a", {f"my {ODD_NAME} {name}": data for name, data in renamed.items()}))
    assert ODD_NAME in [node.name for node in model.graph.nodes]
    assert (model.macs, len(model.files)) == (clean.macs, len(files))


@pytest.mark.parametrize("case", ["text", "positional"])
def test_check_tells_which_spellings_the_ncnn_runtime_refuses(tmp_path, case):
    ncnn = pytest.importorskip("ncnn")
    files = samples.models("ncnn")[case]
    for form, data in variants("net.param", files["net.param"]).items():
        path = written(tmp_path / form, files | {"net.param": data})
        net = ncnn.Net()
        is_read = net.load_param(str(path)) == 0 and len(net.layers()) == len(opened(files).graph.nodes)
        faults = [f for f in netloupe.check(netloupe.load(path)) if f.code in ("runtime-rejects", "outdated-format")]
        assert is_read == (not faults), form


def test_check_tells_which_spellings_of_an_index_python_refuses():
    files, name = samples.models("weights_only")["sharded"], "m.safetensors.index.json"
    for form, data in variants(name, files[name]).items():
        try:
            json.loads(data.decode())
            expected = []
        except ValueError:
            expected = ["runtime-rejects"]
        assert [finding.code for finding in netloupe.check(opened(files | {name: data}))] == expected, form


@pytest.mark.skipif(os.name != "posix", reason="needs the C locale")
def test_commands_work_in_an_ascii_locale(tmp_path):
    net = samples.GAIN_NET.replace(b"relu", ODD_NAME.encode()).replace(b"data", "вход".encode())
    path = written(tmp_path / ODD_NAME, {f"{ODD_NAME}.param": net})
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

    def run(*arguments):
        done = subprocess.run([sys.executable, "-m", "netloupe", *arguments], env=environment, capture_output=True)
        assert (done.returncode, b"Traceback" in done.stderr) == (0, False), done.stderr
        return done.stdout

    assert json.loads(run("info", path, "--json", "--input", "вход=3x4x4"))["file"] == path.name
    assert ODD_NAME in run("layers", path, "--csv", "--match", "слой").decode()
    run("export", path, "-o", path.with_suffix(".svg"), "--names")
    assert "слой" in path.with_suffix(".svg").read_text("utf-8")
