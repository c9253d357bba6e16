"""Tiny random models of transformers' families, and what they really keep and compute."""

import dataclasses

import torch
import transformers
from torch.utils.flop_counter import FlopCounterMode

CONTEXT, WINDOW = 12, 8
_SMALL = {
    "hidden_size n_embd d_model word_embed_proj_dim": 48,
    "num_hidden_layers n_layer n_layers num_layers decoder_layers": 6,
    "encoder_layers": 2,
    "num_attention_heads n_head n_heads num_heads decoder_attention_heads encoder_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim d_kv": 16,
    "intermediate_size ffn_dim d_ff decoder_ffn_dim encoder_ffn_dim intermediate_size_mlp": 40,
    "moe_intermediate_size shared_expert_intermediate_size moe_shared_expert_intermediate_size": 24,
    "vocab_size vocab_size_per_layer_input decoder_vocab_size": 100,
    "num_local_experts num_experts n_routed_experts moe_num_experts": 8,
    "num_experts_per_tok moe_k": 2,
    "n_group topk_group first_k_dense_replace n_groups mamba_n_groups pad_token_id bos_token_id eos_token_id": 1,
    "decoder_start_token_id": 1,
    "kv_lora_rank q_lora_rank": 20,
    "qk_nope_head_dim v_head_dim linear_key_head_dim linear_value_head_dim": 16,
    "qk_rope_head_dim rotary_dim hidden_size_per_layer_input": 8,
    "mamba_d_state state_size ssm_state_size mamba_chunk_size chunk_size linear_num_value_heads": 4,
    "linear_num_key_heads": 2,
    "mamba_n_heads mamba_num_heads": 12,
    "mamba_d_head mamba_head_dim": 8,
    "mamba_d_ssm": 96,
    "sliding_window window_size attention_chunk_size": WINDOW,
}


def tiny_config(family, **own):
    kind = transformers.CONFIG_MAPPING[family]
    fields = {field.name for field in dataclasses.fields(kind)}
    sizes = {name: size for names, size in _SMALL.items() for name in names.split() if name in fields}
    if "kv_lora_rank" in fields:
        sizes = {**sizes, "num_key_value_heads": 4}
        sizes.pop("head_dim", None)
    return kind(**{**sizes, **own})


def tiny_model(config):
    is_pair = config.is_encoder_decoder
    kind = transformers.AutoModelForSeq2SeqLM if is_pair else transformers.AutoModelForCausalLM
    if config.model_type == "whisper":
        kind = transformers.AutoModelForSpeechSeq2Seq
    model = kind.from_config(config, attn_implementation="eager", experts_implementation="eager")
    return model.eval().requires_grad_(False)


def _macs(run):
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        result = run()
    counts = counter.get_flop_counts()
    angles = sum(sum(flops.values()) for name, flops in counts.items() if "rotary" in name.rpartition(".")[2])
    return result, (counter.get_total_flops() - angles) // 2


def _cache_bytes(cache):
    """Between steps, a layer with a window keeps one token less than it attends to."""
    total = 0
    for layer in cache.layers:
        for array in (getattr(layer, "keys", None), getattr(layer, "values", None)):
            if array is not None and array.numel():
                held = array.shape[-2]
                total += array.nbytes // held * (held + (held == WINDOW - 1))
    return total


def measured(model):
    """The figures at `CONTEXT`, by the keys of netloupe's record."""
    tokens = torch.randint(2, 100, (1, CONTEXT))
    source, name = {}, "input_ids"
    if model.config.is_encoder_decoder:
        source, name = {"input_ids": tokens}, "decoder_input_ids"
    if model.config.model_type == "whisper":
        source = {"input_features": torch.zeros(1, model.config.num_mel_bins, 2 * model.config.max_source_positions)}
    whole, prompt_macs = _macs(lambda: model(**source, **{name: tokens}, use_cache=True))
    before, _ = _macs(lambda: model(**source, **{name: tokens[:, :-1]}, use_cache=True))
    if source:
        source = {"encoder_outputs": (before.encoder_last_hidden_state,)}
    _, token_macs = _macs(lambda: model(**source, **{name: tokens[:, -1:]}, past_key_values=before.past_key_values))
    cache = whole.past_key_values
    return {
        "cache_bytes": _cache_bytes(getattr(cache, "self_attention_cache", cache)),
        "cross_cache_bytes": _cache_bytes(cache.cross_attention_cache) if source else 0,
        "prompt_macs": prompt_macs,
        "token_macs": token_macs,
    }
