"""The numbers of a finding's message are also its `details`."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import netloupe
from netloupe.cli.records import finding_record
from netloupe.model import Finding
from tests.check.test_formats import SOUND, WRITERS
from tests.ncnn import builders as ncnn
from tests.onnx import builders as onnx

# A number that stands alone, and is no part of a name, a date or the spelling of an ncnn parameter.
NUMBER = re.compile(r"(?<![^\s(])(?!20\d\d\b)-?\d[\d,.×]*(?![^\s):;])")


def details(model, code):
    return [dict(finding.details) for finding in netloupe.check(model) if finding.code == code]


def test_a_finding_is_still_a_tuple_of_four():
    plain, detailed = Finding("error", "cycle", "x"), Finding("error", "cycle", "x", details={"shape": [1]})
    assert (tuple(detailed), {plain, detailed}, plain.details) == (("error", "cycle", "x", None), {plain}, {})
    assert detailed._replace(message="y").details == pickle.loads(pickle.dumps(detailed)).details == {"shape": [1]}


@pytest.mark.parametrize("write", WRITERS)
def test_values_that_are_not_finite_are_counted(write):
    kernel = np.ones((2, 4, 1, 1), "f")
    kernel.flat[:3] = np.nan, np.nan, np.inf
    (found,) = details(write(**SOUND | {"kernel": kernel}), "non-finite-weights")
    assert (found["nans"], found["infinities"], found["total"]) == (2, 1, 8)


def test_shapes_that_do_not_fit_are_given():
    model = netloupe.load(onnx.model([onnx.node("Add", ["a", "b"], ["y"])], {"a": [2, 3], "b": ["n", 4]}))
    (found,) = details(model, "shape-mismatch")
    assert found == {"shape": (2, 3), "other_shape": ("n", 4), "input_shapes": [(2, 3), ("n", 4)]}


@pytest.mark.parametrize(
    ("size", "code", "key"), [(12, "weight-file-short", "minimum"), (28, "weight-file-long", "expected")]
)
def test_a_weight_file_of_the_wrong_length_gives_its_bytes(size, code, key):
    model = netloupe.load(ncnn.one_layer("Convolution", "0=1 1=1 6=4", [(4, 2, 2)]), weights=bytes(size))
    assert details(model, code) == [{"value": size, key: 4 + 4 * 4, "unit": "bytes"}]


def test_every_finding_in_the_corpus_has_its_numbers_under_documented_keys(corpus):
    text = (Path(__file__).resolve().parents[2] / "docs/findings.md").read_text(encoding="utf-8")
    documented = set(re.findall(r"`(\w+)`", text.partition("## Details")[2].partition("## Codes")[0]))
    lacking, keys = [], set()
    # The models in the folders of ONNX and TFLite are sound, and `faults` has their broken ones.
    folders = ("acuity", "bigdl", "caffe", "dlc", "faults", "ncnn", "reports")
    for path in sorted(path for folder in folders for path in corpus.glob(f"{folder}/*/expected.json")):
        try:
            model = netloupe.load(path.parent / json.loads(path.read_bytes()).get("file", "absent"))
        except netloupe.ModelError:
            continue
        for finding in netloupe.check(model, values=False):
            keys.update(json.loads(json.dumps(finding_record(finding)))["details"])
            if NUMBER.search(finding.message) and finding.message.isprintable() and not finding.details:
                lacking.append(f"{path.parent.name}: {finding}")
    assert (lacking, keys - documented, len(keys) > 10) == ([], set(), True)
