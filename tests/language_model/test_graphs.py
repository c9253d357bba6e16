"""Decoders as graphs. Caches are held to the arrays that ONNX Runtime returns, and MACs to their definition."""

import numpy as np
import onnxruntime
import pytest

import netloupe
from netloupe.analysis.language_model import language_model_of
from tests.language_model import graphs
from tests.language_model.graphs import EACH_PAIR, EACH_TOKEN, ROOM, WINDOW, Decoder
from tests.onnx import decoders
from tests.onnx.builders import classifier


@pytest.fixture
def figures(tmp_path):
    def of(proto, context=None, **options):
        (tmp_path / "m.onnx").write_bytes(proto.SerializeToString())
        found = language_model_of(netloupe.load(tmp_path / "m.onnx", **options), context)
        return found and found.record()

    return of


def returned_bytes(proto, arrays):
    """Of all outputs after the logits."""
    session = onnxruntime.InferenceSession(proto.SerializeToString(), providers=["CPUExecutionProvider"])
    return sum(array.nbytes for array in session.run(None, arrays)[1:])


def macs_of(record):
    return record["prompt_macs"], record["token_macs"]


def plain_macs(context):
    return context * (EACH_TOKEN + EACH_PAIR * context), EACH_TOKEN + EACH_PAIR * context


@pytest.mark.parametrize("build", [decoders.fused, decoders.unfused])
@pytest.mark.parametrize("context", [1, 7, 64])
def test_the_cache_has_the_bytes_that_onnx_runtime_returns(figures, build, context):
    proto = build()
    record = figures(proto, context)
    for new in (context, 1):
        assert record["cache_bytes"] == returned_bytes(proto, decoders.feed(proto, 1, new, context - new))
    assert record["cache_bytes_per_token"] * context == record["cache_bytes"]
    assert macs_of(record) == (decoders.TINY.macs(1, context, 0), decoders.TINY.macs(1, 1, context - 1))
    assert (record["derived_from"], record["cache_dtype"], record["unknown"]) == ("graph", "float32", {})


@pytest.mark.parametrize("build", [decoders.fused, decoders.unfused])
def test_the_context_is_that_of_the_given_sizes_or_else_of_the_table_of_positions(figures, build):
    proto = build()
    assert figures(proto)["context"] == decoders.TINY.positions
    assert figures(proto, dims={decoders.LENGTH: 9})["context"] == 9
    bound = figures(proto, dims={decoders.BATCH: 3, decoders.LENGTH: 2, decoders.PAST: 30})
    assert bound == figures(proto, 32)


def test_a_token_uses_only_its_own_experts(figures):
    sizes = decoders.Sizes(experts=8, active=2)
    proto = decoders.fused(sizes, packs=False)
    record = figures(proto, 16)
    learned = [each for each in proto.graph.initializer if each.data_type == 1 and "cache" not in each.name]
    active = sum(np.prod(each.dims) // (4 if len(each.dims) == 3 else 1) for each in learned)
    assert (record["experts"], record["active_experts"], record["active_parameters"]) == (8, 2, active)
    assert macs_of(record) == (sizes.macs(1, 16, 0), sizes.macs(1, 1, 15))


@pytest.mark.parametrize(
    "proto",
    [Decoder("append").model(), Decoder("stacked").model(), graphs.merged()],
    ids=["append", "stacked", "merged"],
)
def test_a_cache_that_grows(figures, proto):
    record = figures(proto, 9)
    assert record["cache_bytes"] == returned_bytes(proto, graphs.feed(proto, 1, 8))
    assert (record["cache_layers"], macs_of(record)) == (graphs.LAYERS, plain_macs(9))


@pytest.mark.parametrize("cache", ["append", "stacked"])
def test_sizes_need_no_names(figures, cache):
    unnamed = Decoder(cache, length=None, past=None, batch=None)
    assert figures(unnamed.model(), 9) == figures(Decoder(cache).model(), 9)


def test_a_cache_that_is_cut_to_a_window(figures):
    proto = Decoder("window").model()
    record = figures(proto, 9)
    assert record["cache_bytes"] == returned_bytes(proto, graphs.feed(proto, 9, 0))
    assert record["token_macs"] == EACH_TOKEN + EACH_PAIR * (WINDOW + 1)


def test_a_cache_of_fixed_size_is_paid_for_in_full_and_sets_the_context(figures):
    proto = Decoder("scatter", length=1, batch=2).model()
    record, call = figures(proto), EACH_TOKEN + EACH_PAIR * ROOM
    assert (record["context"], record["context_origin"]) == (ROOM, "fixed")
    assert 2 * record["cache_bytes"] == returned_bytes(proto, graphs.feed(proto, 1, 0))
    assert macs_of(record) == (ROOM * call, call)
    assert figures(proto, 3)["cache_bytes"] == record["cache_bytes"]
    too_long = figures(proto, ROOM + 1)
    assert (too_long["cache_bytes"], *macs_of(too_long)) == (None, None, None)
    assert "no room" in too_long["unknown"]["cache_bytes"]


def test_a_graph_for_one_token_takes_the_prompt_in_as_many_calls(figures):
    record = figures(Decoder("append", length=1).model(), 6)
    assert record["prompt_macs"] == sum(EACH_TOKEN + EACH_PAIR * seen for seen in range(1, 7))


@pytest.mark.parametrize(("mask", "length"), [("triangle", "length"), ("positions", "length"), ("stored", 20)])
def test_a_causal_graph_without_a_cache_says_what_one_would_hold(figures, mask, length):
    record, with_cache = figures(Decoder(mask=mask, length=length).model(), 9), Decoder("append").model()
    assert record["cache_is_hypothetical"]
    assert record["cache_bytes"] == returned_bytes(with_cache, graphs.feed(with_cache, 9, 0))
    assert macs_of(record) == plain_macs(9)


@pytest.mark.parametrize(
    "proto",
    [Decoder().model(), Decoder(mask="band").model(), Decoder(mask="triangle", width=8).model(), classifier()],
    ids=["encoder", "local encoder", "causal text encoder", "classifier"],
)
def test_other_models_have_no_such_figures(figures, proto):
    assert figures(proto) is None


def test_an_ncnn_decoder_whose_inputs_state_no_sizes(corpus):
    """Qwen3 0.6B without its embedding. This export repeats its 8 heads of keys for 16 before it keeps them."""
    path = corpus / "ncnn/qwen3_decoder/qwen3_0.6b_decoder.ncnn.param"
    record = language_model_of(netloupe.load(path), 100).record()
    each_token = 28 * 1024 * (2 * 2048 + 2 * 1024 + 3 * 3072) + 28 * 2 * 2048 * 100
    assert record["cache_bytes_per_token"] == 28 * 2 * 16 * 128 * 4
    assert macs_of(record) == (100 * each_token, each_token)
    sized = netloupe.load(path, inputs={"in0": [3, 1024], "in2": [3, 64], "in3": [3, 64], "cache_*": [16, 97, 128]})
    assert language_model_of(sized).record() == record


def test_an_exported_program_has_the_macs_that_pytorch_counts(corpus):
    record = language_model_of(netloupe.load(corpus / "pytorch/export-llama-dynamic/decoder.pt2"), 12).record()
    assert 2 * record["prompt_macs"] == 626_688  # its expected.json, for a batch of two
    assert (record["cache_is_hypothetical"], record["cache_bytes_per_token"]) == (True, 2 * 2 * 2 * 8 * 4)


def test_core_ml_keeps_its_cache_in_states(corpus):
    record = language_model_of(netloupe.load(corpus / "coreml/program-decoder-state/model.mlpackage")).record()
    assert (record["context"], record["cache_dtype"], record["cache_bytes"]) == (12, "float16", 4 * 3 * 12 * 8 * 2)
