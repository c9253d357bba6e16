import json

import pytest

import netloupe
from netloupe.render.export import plan
from tests.export.outputs import exported, texts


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


def test_a_decoder_with_caches_and_a_mask_is_narrow(corpus):
    assert plan(load(corpus, "ncnn/qwen3_decoder"), fold="none").scene().geometry.width < 1200
