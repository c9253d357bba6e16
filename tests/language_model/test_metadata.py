"""Figures from GGUF's keys and from config.json. Real models' settings are held to their makers' published figures."""

import json

import gguf
import numpy as np
import pytest
import safetensors.numpy

import netloupe
from netloupe.analysis.language_model import language_model_of
from tests.weights_only.builders import gptq

KIB = 1024
LLAMA = {"architectures": ["LlamaForCausalLM"], "model_type": "llama", "torch_dtype": "bfloat16"}
SMALL = {**LLAMA, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2}


def family(name, width, layers, heads, kv_heads, **more):
    sizes = {"hidden_size": width, "num_hidden_layers": layers, "num_attention_heads": heads}
    return {**LLAMA, "model_type": name, **sizes, "num_key_value_heads": kv_heads, **more}


def zeros(shapes):
    return {name: np.zeros(shape, np.float32) if isinstance(shape, tuple) else shape for name, shape in shapes.items()}


@pytest.fixture
def folder(tmp_path):
    def figures(config, context=None, tensors=None):
        (tmp_path / "config.json").write_text(json.dumps(config))
        safetensors.numpy.save_file(zeros(tensors or {"norm.weight": (4,)}), tmp_path / "model.safetensors")
        return language_model_of(netloupe.load(tmp_path), context)

    return figures


@pytest.fixture
def file(tmp_path):
    def figures(name, keys, context=None, tensors=None):
        writer = gguf.GGUFWriter(tmp_path / "m.gguf", name)
        usual = {"block_count": 12, "embedding_length": 128, "attention.head_count": 4, "attention.head_count_kv": 2}
        for key, value in (usual | keys).items():
            add = {list: writer.add_array, bool: writer.add_bool, int: writer.add_uint32}[type(value)]
            add(f"{name}.{key}", value)
        for key, array in zeros(tensors or {}).items():
            writer.add_tensor(key, array)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return language_model_of(netloupe.load(tmp_path / "m.gguf"), context)

    return figures


DEEPSEEK_V3 = family(
    "deepseek_v3", 7168, 61, 128, 128, intermediate_size=18432, moe_intermediate_size=2048, vocab_size=129280,
    n_routed_experts=256, n_shared_experts=1, num_experts_per_tok=8, first_k_dense_replace=3,
    kv_lora_rank=512, q_lora_rank=1536, qk_nope_head_dim=128, qk_rope_head_dim=64, v_head_dim=128,
)  # fmt: skip
MIXTRAL = family(
    "mixtral", 4096, 32, 32, 8, intermediate_size=14336, vocab_size=32000, num_local_experts=8, num_experts_per_tok=2
)
QWEN3_MOE = family(
    "qwen3_moe", 2048, 48, 32, 4, head_dim=128, intermediate_size=6144, moe_intermediate_size=768, vocab_size=151936,
    num_experts=128, num_experts_per_tok=8,
)  # fmt: skip


@pytest.mark.parametrize(
    ("config", "each_token", "billions"),
    [(MIXTRAL, 128 * KIB, 12.9), (QWEN3_MOE, 96 * KIB, 3.3), (DEEPSEEK_V3, 70_272, 37)],
    ids=["Mixtral 8x7B", "Qwen3 30B-A3B", "DeepSeek-V3"],
)
def test_real_mixtures_from_their_settings_alone(folder, config, each_token, billions):
    figures = folder(config)
    record = figures.record()
    assert record["cache_bytes_per_token"] == each_token
    assert record["active_parameters"] == pytest.approx(billions * 1e9, rel=0.02)
    assert record["derived_from"] == "metadata"
    assert record["cache_dtype_is_assumed"]
    assert ("Figures", "derived from the metadata") in figures.rows()
    assert all(len(label) <= 12 for label, _ in figures.rows())


@pytest.mark.parametrize(
    ("settings", "tokens"),
    [
        ({"model_type": "mistral"}, 6 * 8),
        ({"model_type": "mistral", "sliding_window": None}, 6 * 100),
        ({"model_type": "qwen2", "use_sliding_window": False, "max_window_layers": 2}, 6 * 100),
        ({"model_type": "qwen2", "use_sliding_window": True, "max_window_layers": 2}, 2 * 100 + 4 * 8),
        ({"model_type": "gemma2"}, 3 * 100 + 3 * 8),
        ({"model_type": "gemma3_text", "sliding_window_pattern": 6}, 100 + 5 * 8),
        ({"layer_types": ["sliding_attention", "full_attention", "full_attention"] * 2}, 4 * 100 + 2 * 8),
        ({"model_type": "gemma3n_text", "num_kv_shared_layers": 1}, 100 + 4 * 8),
        ({"model_type": "nemotron_h", "hybrid_override_pattern": "M-M*-M"}, 100),
        ({"model_type": "jamba", "attn_layer_period": 3, "attn_layer_offset": 1}, 2 * 100),
    ],
)
def test_layers_keep_their_window_or_nothing(folder, settings, tokens):
    config = {**SMALL, "num_hidden_layers": 6, "head_dim": 4, "sliding_window": 8, **settings}
    assert folder(config, 100).record()["cache_bytes"] == tokens * 2 * 2 * 4 * 2


def test_a_text_config_has_its_familys_defaults(folder):
    """Gemma 3 4B, which has 4 heads of 256 for its keys."""
    text = {"model_type": "gemma3_text", "hidden_size": 2560, "num_hidden_layers": 34, "sliding_window": 1024}
    config = {"architectures": ["Gemma3ForConditionalGeneration"], "text_config": text, "torch_dtype": "bfloat16"}
    assert folder(config, 4096).record()["cache_bytes"] == (5 * 4096 + 29 * 1024) * 2 * 4 * 256 * 2


def layer_tensors(**more):
    attention = {"q_proj": (16, 16), "k_proj": (8, 16), "v_proj": (8, 16), "o_proj": (16, 16)}
    own = {f"self_attn.{name}.weight": shape for name, shape in attention.items()} | {"norm.weight": (16,)} | more
    layers = {f"model.layers.{index}.{name}": shape for index in range(2) for name, shape in own.items()}
    return {"model.embed_tokens.weight": (50, 16), **layers}


def test_weights_are_counted_from_the_tensors_by_their_codes(folder):
    aside = {"vision_tower.layers.0.fc.weight": (99, 16), "model.layers.2.eh_proj.weight": (16, 32)}
    tensors = layer_tensors(**gptq(np.zeros((16, 8), int), 4)) | aside
    record = folder(SMALL, 10, tensors).record()
    each_token = 2 * (16 * (48 + 8) + 2 * 16 * 10) + 50 * 16
    assert (record["token_macs"], record["prompt_macs"], record["notes"]) == (each_token, 10 * each_token, [])


def test_shared_experts_are_always_active(folder):
    experts = {f"mlp.experts.{index}.up_proj.weight": (6, 16) for index in range(4)}
    tensors = layer_tensors(**experts, **{"mlp.shared_experts.up_proj.weight": (7, 16), "mlp.gate.weight": (4, 16)})
    config = {**SMALL, "n_routed_experts": 4, "num_experts_per_tok": 1}
    assert folder(config, 10, tensors).record()["active_parameters"] == 2 * 16 * (48 + 1 + 6 + 7 + 4) + 50 * 16


def test_an_unknown_family_needs_tensors_that_confirm_its_settings(folder):
    config = {**SMALL, "model_type": "novel"}
    assert folder(config, 10, layer_tensors()).record()["cache_bytes"] == 10 * 2 * 16 * 2
    record = folder({**config, "num_key_value_heads": 4}, 10, layer_tensors()).record()
    assert record["cache_bytes"] is None
    assert "do not confirm" in record["unknown"]["cache_bytes"]


@pytest.mark.parametrize(
    "settings",
    [
        {"num_hidden_layers": 10**11},
        {"num_hidden_layers": -1},
        {"num_attention_heads": 0},
        {"num_attention_heads": 64},
        {"hidden_size": "wide"},
        {"num_key_value_heads": "few"},
        {"num_hidden_layers": 3, "num_key_value_heads": [1, 2]},
        {"layer_types": ["full_attention"]},
        {"layer_types": ["full_attention", "novel"]},
    ],
)
def test_settings_that_make_no_sense_give_no_number(folder, settings):
    figures = folder({**SMALL, **settings})
    assert figures.record()["cache_bytes"] is None
    assert dict(figures.rows())["KV cache"].startswith("unknown: ")


@pytest.mark.parametrize("architecture", ["BertModel", "LlamaForSequenceClassification", "T5EncoderModel"])
def test_a_model_that_generates_nothing_has_no_such_figures(folder, architecture):
    assert folder({**SMALL, "architectures": [architecture]}) is None


WINDOW = {"attention.sliding_window": 8}
LATENT = {"attention.head_count_kv": 1, "attention.kv_lora_rank": 96, "attention.key_length": 128}
LATENT |= {"attention.value_length": 96, "attention.key_length_mla": 96, "attention.value_length_mla": 64}


@pytest.mark.parametrize(
    ("name", "keys", "elements"),
    [
        ("llama", {}, 12 * 100 * 128),
        ("qwen3", {"attention.key_length": 64, "attention.value_length": 64}, 12 * 100 * 256),
        ("gemma3", WINDOW, (2 * 100 + 10 * 8) * 128),
        ("gpt-oss", WINDOW, (6 * 100 + 6 * 8) * 128),
        ("phi3", WINDOW, 12 * 100 * 128),
        ("gemma4", {**WINDOW, "attention.sliding_window_pattern": [True] * 11 + [False]}, (100 + 11 * 8) * 128),
        ("openelm", {"attention.head_count_kv": [1] * 10 + [2, 4]}, 16 * 100 * 64),
        ("deepseek2", LATENT, 12 * 100 * 128),
        ("qwen3next", {}, 3 * 100 * 128),
        ("glm4moe", {"nextn_predict_layers": 1}, 11 * 100 * 128),
    ],
)
def test_gguf_has_the_cache_of_llama_cpp(file, name, keys, elements):
    assert file(name, keys, 100).record()["cache_bytes"] == 2 * elements


def test_recurrent_layers_keep_a_state_of_one_size(file):
    keys = {"attention.head_count_kv": [0, 0, 2] * 4, "ssm.conv_kernel": 4, "ssm.inner_size": 256, "ssm.state_size": 16}
    record = file("jamba", keys | {"context_length": 500}).record()
    assert (record["context"], record["cache_layers"]) == (500, 4)
    assert record["state_bytes"] == 8 * (3 * 256 + 16 * 256) * 4


def test_gguf_experts_are_stacked_in_one_tensor(file):
    layer = {"attn_qkv": (256, 128), "attn_output": (128, 128), "ffn_gate_inp": (8, 128), "ffn_up_exps": (8, 32, 128)}
    tensors = {"token_embd.weight": (50, 128), "output.weight": (50, 128)}
    tensors |= {f"blk.0.{name}.weight": shape for name, shape in layer.items()}
    record = file("llama", {"block_count": 1, "expert_count": 8, "expert_used_count": 2}, 10, tensors).record()
    products = 128 * (256 + 128 + 8 + 2 * 32 + 50)
    assert (record["token_macs"], record["active_parameters"]) == (products + 2 * 128 * 10, products + 50 * 128)


@pytest.mark.parametrize(("name", "keys"), [("bert", {}), ("novel", {"attention.causal": False}), ("llada", {})])
def test_gguf_encoders_have_no_such_figures(file, name, keys):
    assert file(name, keys) is None
