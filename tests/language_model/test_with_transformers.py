"""Figures from config.json and the tensors, against the caches and the MACs of transformers' own models."""

import pytest

import netloupe
from netloupe.analysis.language_model import language_model_of

pytest.importorskip("torch")
pytest.importorskip("transformers")

from tests.language_model.with_transformers import CONTEXT, measured, tiny_config, tiny_model

EXACT = """
    llama mistral mixtral qwen2 qwen2_moe qwen3 qwen3_moe gemma gemma2 gemma3_text phi phi3 phimoe falcon gpt2
    gpt_bigcode gpt_neox gptj gpt_oss opt bloom mpt starcoder2 cohere2 olmo2 olmoe granitemoe glm4_moe t5 bart
""".split()  # noqa: SIM905


def compare(tmp_path, config, *keys):
    model = tiny_model(config)
    model.save_pretrained(tmp_path)
    expected, record = measured(model), language_model_of(netloupe.load(tmp_path), CONTEXT).record()
    assert {key: record[key] for key in keys or expected} == {key: expected[key] for key in keys or expected}
    return model, record


@pytest.mark.parametrize("family", EXACT)
def test_caches_and_macs(tmp_path, family):
    model, record = compare(tmp_path, tiny_config(family))
    if routed := sum(weight.numel() for name, weight in model.named_parameters() if ".experts." in name):
        buffers = sum(buffer.numel() for name, buffer in model.named_buffers() if name in model.state_dict())
        assert record["active_parameters"] == model.num_parameters() + buffers - routed * 3 // 4


@pytest.mark.parametrize("family", ["deepseek_v2", "deepseek_v3"])
def test_latent_attention(tmp_path, family):
    """For each new token transformers expands all latents again, which inference engines do not."""
    compare(tmp_path, tiny_config(family), "cache_bytes", "prompt_macs")


@pytest.mark.parametrize("family", ["jamba", "qwen3_next", "nemotron_h", "falcon_h1"])
def test_hybrids(tmp_path, family):
    compare(tmp_path, tiny_config(family), "cache_bytes")
