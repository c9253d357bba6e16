import re

import pytest

import netloupe
from netloupe.analysis.grouping import group_graph
from netloupe.cli.summary_record import summary_record


@pytest.fixture(scope="module")
def path():
    hub = pytest.importorskip("huggingface_hub")
    try:
        return hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", etag_timeout=5)
    except Exception as error:
        pytest.skip(f"needs the model hub: {error}")


@pytest.fixture(scope="module")
def minilm(path):
    return netloupe.load(path, inputs=dict.fromkeys(["input_ids", "attention_mask", "token_type_ids"], (1, 128)))


def test_every_shape_is_known(minilm):
    shapes = [value.shape for layer in minilm.graph.nodes for value in layer.outputs]
    assert all(shape is not None and all(isinstance(dim, int) for dim in shape) for shape in shapes)
    assert minilm.macs == 6 * 128 * (4 * 384 * 384 + 2 * 384 * 1536 + 2 * 128 * 384) == 1_434_451_968
    assert [finding for finding in netloupe.check(minilm) if finding.severity == "error"] == []


def test_it_folds_into_its_six_layers(minilm):
    grouping = group_graph(minilm.graph)
    layers = [index for index, group in enumerate(grouping.groups) if re.search(r"layer\.\d$", group.name)]
    macs = [sum(minilm.graph.nodes[node].macs for node in grouping.members[index]) for index in layers]
    assert macs == [1_434_451_968 // 6] * 6


def test_its_formulas_equal_the_counts_for_fixed_sizes(path):
    formulas = summary_record(netloupe.load(path))["formulas"]
    for batch, length in [(1, 16), (2, 128), (8, 512)]:
        sizes = {"batch_size": batch, "sequence_length": length}
        counted = summary_record(netloupe.load(path, dims=sizes))
        assert counted["macs"] == batch * 6 * length * (4 * 384 * 384 + 2 * 384 * 1536 + 2 * length * 384)
        for figure in ("macs", "peak_memory"):
            assert eval(formulas[figure], {}, sizes) == counted[figure]
