"""A decoder from a config.json of transformers."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from netloupe.analysis.language_model.metadata import families, layer_types
from netloupe.analysis.language_model.metadata.decoder import (
    Block,
    Decoder,
    Encoder,
    Heads,
    Outline,
    Weights,
    stack_weights,
)
from netloupe.analysis.language_model.metadata.settings import NotDerivableError, Settings, checked_layer_count
from netloupe.analysis.language_model.metadata.tensors import Tensors

_GENERATES = re.compile(r"ForCausalLM|LMHeadModel|ForConditionalGeneration|MTModel|ChatGLMModel")
_SECTIONS = ("text_config.", "llm_config.", "language_config.")
_LAYERS = ("num_decoder_layers", "decoder_layers", "num_hidden_layers", "n_layer", "n_layers", "num_layers")
_WIDTH = ("hidden_size", "n_embd", "d_model", "n_embed", "model_dim")
_HEADS = ("num_attention_heads", "decoder_attention_heads", "n_head", "n_heads", "num_heads", "num_query_heads")
_KV_HEADS = ("num_key_value_heads", "num_kv_heads", "n_head_kv", "multi_query_group_num")
_CONTEXT = ("max_position_embeddings", "n_positions", "max_target_positions", "max_seq_len", "seq_length", "n_ctx")
_EXPERTS = ("num_local_experts", "num_experts", "n_routed_experts", "moe_num_experts", "ffn_config.moe_num_experts")
_USED_EXPERTS = (
    "num_experts_per_tok",
    "experts_per_token",
    "num_experts_per_token",
    "top_k_experts",
    "moe_topk",
    "moe_k",
    "ffn_config.moe_top_k",
)
_FLOATS = ("float32", "float16", "bfloat16")

_KEYS, _VALUES = re.compile(r"\.k_proj\."), re.compile(r"\.v_proj\.")
_FUSED = re.compile(r"\.(?:qkv_proj|query_key_value|c_attn|Wqkv|wqkv|W_pack)\.")
_LATENT = re.compile(r"\.kv_a_proj_with_mqa\.")
_RESULT = re.compile(r"(?:attn|attention|mixer)\.(?:o_proj|out_proj|dense|c_proj|wo)\.")


class ConfigDescription:
    def __init__(self, settings: Mapping[str, str]) -> None:
        self._top = Settings(settings)
        section = next((name for name in _SECTIONS if any(key.startswith(name) for key in settings)), "")
        self._family = Settings(settings, section, "").text("model_type")
        defaults = {section + name: text for name, text in families.DEFAULTS.get(self._family, {}).items()}
        self._config = Settings({**defaults, **settings}, section, "")
        self.has_encoder = self._top.flag("is_encoder_decoder", default=self._family in families.ENCODER_DECODERS)

    @property
    def generates_text(self) -> bool:
        if classes := self._top.text("architectures"):
            return _GENERATES.search(classes) is not None
        return self._family in families.KNOWN

    def outline(self) -> Outline:
        config = self._config
        dtype = config.text("dtype", "torch_dtype")
        has_experts = config.flag("enable_moe_block", default=True)
        counts = (config.count(*names) * has_experts for names in (_EXPERTS, _USED_EXPERTS))
        return Outline(config.count(*_CONTEXT, "max_context_length"), dtype if dtype in _FLOATS else "float32", *counts)

    def decoder(self, tensors: Tensors) -> Decoder:
        config, family = self._config, self._family
        is_unusual = family in families.UNUSUAL_ATTENTION or config.text("index_topk", "kv_sharing_modes")
        if is_unusual or (self.has_encoder and family not in families.ENCODER_DECODERS):
            raise NotDerivableError(f"the attention of the family {family:.40} is not known")
        layers = config.count(*_LAYERS, "num_transformer_layers") or len(layer_types.listed_types(config))
        types = layer_types.layer_types(config, family, checked_layer_count(layers))
        width, own_caches = config.required(*_WIDTH), layers - config.count("num_kv_shared_layers")
        blocks = []
        for index, layer_type in enumerate(types):
            block = layer_types.state_of(config, layer_type, width)
            if layer_type not in (layer_types.RECURRENT, layer_types.CONVOLUTION, layer_types.FEED_FORWARD):
                heads = self._heads(index, layers, width, layer_type)
                window = layer_types.window_of(config, layer_type)
                block = block._replace(heads=heads, window=window, shares_cache=index >= own_caches)
                if family not in families.KNOWN and not _is_confirmed(block, heads, tensors, index, width):
                    cause = f"the tensors of layer {index} do not confirm its attention's sizes"
                    raise NotDerivableError(f"the family {family[:40] or '?'} is not known, and {cause}")
            blocks.append(block)
        implied = self._implied_weights(blocks, width)
        return Decoder(blocks, implied, self._encoder(blocks), uncounted=families.UNCOUNTED.get(family, ""))

    def _heads(self, index: int, layers: int, width: int, layer_type: str) -> Heads:
        config = self._config

        def setting(*names: str) -> int:
            own = (f"per_layer_config.{index:0{digits}}.{name}" for digits in (1, 2, 3) for name in names)
            return config.count(*own) or config.of_layers(layers, *names)[index]

        count = setting("num_attention_heads_per_layer", *_HEADS) or config.required(*_HEADS)
        if latent := config.count("kv_lora_rank"):
            rotary = config.count("qk_rope_head_dim")
            key = config.required("qk_nope_head_dim") + rotary
            return Heads(count, count, key, config.required("v_head_dim"), latent, rotary)
        is_global = layer_type == layer_types.FULL
        size = setting(*["global_head_dim"] * is_global, "head_dim", "d_kv", "kv_channels") or width // count
        kv_count = setting(*["num_global_key_value_heads"] * is_global, *_KV_HEADS) or count
        kv_count = config.count("attn_config.kv_n_heads") or kv_count
        if not config.flag("new_decoder_architecture") and self._family in ("falcon", "gpt_bigcode"):
            kv_count = 1 if config.flag("multi_query", default=True) else count
        if not config.flag("multi_query_attention", default=True):
            kv_count = count
        if config.text("attn_config.attn_type") == "multiquery_attention":
            kv_count = 1
        return Heads(count, kv_count, size, config.count("v_head_dim") or size)

    def _encoder(self, blocks: Sequence[Block]) -> Encoder | None:
        if not self.has_encoder or blocks[0].heads is None:
            return None
        config = self._config
        return Encoder(
            config.required("encoder_layers", "num_layers"), blocks[0].heads, config.count("max_source_positions")
        )

    def _implied_weights(self, blocks: Sequence[Block], width: int) -> Weights | None:
        config, family, count = self._config, self._family, self._config.count
        inner = count("intermediate_size", "n_inner", "ffn_hidden_size") or 4 * width * (family in families.PLAIN)
        if family not in families.GATED | families.PLAIN or not inner or not count("vocab_size"):
            return None
        each_unit = width * (3 if family in families.GATED else 2)
        experts, expert_inner = count(*_EXPERTS), count("moe_intermediate_size") or inner
        shared = count("shared_expert_intermediate_size") or count("n_shared_experts") * expert_inner
        dense = set(config.items("mlp_only_layers"))
        sparse = sum(
            experts > 1
            and index >= count("first_k_dense_replace")
            and (index + 1) % (count("decoder_sparse_step") or 1) == 0
            and str(index) not in dense
            for index in range(len(blocks))
        )
        routers = width * (experts + (family == "qwen2_moe"))  # its shared expert has a gate
        products = sum(block.heads.weights(width, count("q_lora_rank")) for block in blocks if block.heads)
        products += (len(blocks) - sparse) * each_unit * inner + sparse * (routers + each_unit * shared)
        is_tied = config.flag("tie_word_embeddings", default=family in families.TIED)
        return stack_weights(
            products, sparse * experts * each_unit * expert_inner, count("vocab_size") * width, is_tied
        )


def _is_confirmed(block: Block, heads: Heads, tensors: Tensors, layer: int, width: int) -> bool:
    """Whether a layer's projections have the sizes that its settings imply."""
    keys, values, fused, latent, result = (
        tensors.size_in(layer, name) for name in (_KEYS, _VALUES, _FUSED, _LATENT, _RESULT)
    )
    if result != width * heads.query_count * heads.value_size:
        return False
    if heads.latent_size:
        return latent == width * heads.cached
    made = fused - width * heads.query_count * heads.key_size if fused else keys + (values or keys)
    return block.shares_cache or made == width * heads.cached
