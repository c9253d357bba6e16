import json

import pytest

import netloupe
from netloupe.render.export import plan
from tests.conftest import SHARED
from tests.export.outputs import exported, recorded, texts

# The corpus also has folders for formats that do not open. Add each here when it does.
FOLDERS = (
    *("acuity", "bigdl", "caffe", "coreml", "darknet", "dlc", "executorch", "keras", "mnn"),
    *("ncnn", "onnx", "openvino", "paddle", "pytorch", "reports", "tensorflow", "tflite"),
)
CASES = sorted(
    f"{folder}/{path.parent.name}" for folder in FOLDERS for path in SHARED.glob(f"corpus/{folder}/*/expected.json")
)


def load(corpus, case):
    folder = corpus / case
    return netloupe.load(folder / json.loads((folder / "expected.json").read_bytes())["file"])


@pytest.mark.parametrize(
    ("case", "titles"),
    [
        ("ncnn/qwen3_decoder", ["transformer block × 28", "transformer block 28"]),
        ("caffe/densenet121", [f"concat block × {units}" for units in (6, 12, 24, 16)]),
        ("caffe/googlenet-train-val", ["inception_3a", "inception_5b", "Concat"]),
    ],
)
def test_the_first_view_shows_the_published_structure(corpus, case, titles):
    assert set(titles) <= set(texts(exported(load(corpus, case), "svg")))


@pytest.mark.parametrize("case", CASES)
def test_every_model_that_opens_exports(corpus, case):
    try:
        model = load(corpus, case)
    except netloupe.ModelError:
        assert "error" in json.loads((corpus / case / "expected.json").read_bytes())
        return
    count = len(model.graph.nodes)
    assert texts(exported(model, "svg")) or not count
    assert len(json.loads(exported(model, "json"))["graphs"][0]["nodes"]) == count
    html = exported(model, "html")
    entries = recorded(html)
    assert sum(key.startswith(f"0/{model.graphs.index(model.graph)}/node/") for key in entries) == count
    assert not {key: entry for key, entry in entries.items() if "error" in entry}
    assert len(html) < 1_250_000  # long attributes are in it twice: for their panel and for search


def test_a_decoder_with_caches_and_a_mask_is_narrow(corpus):
    assert plan(load(corpus, "ncnn/qwen3_decoder"), fold="none").scene().geometry.width < 1200
