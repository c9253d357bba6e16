"""Which layers of a config.json have attention, a window or a recurrent state, in each family's spelling."""

from __future__ import annotations

from netloupe.analysis.language_model.metadata import families
from netloupe.analysis.language_model.metadata.decoder import Block, state_space_state
from netloupe.analysis.language_model.metadata.settings import NotDerivableError, Settings, slides

FULL, SLIDING, CHUNKED = "full_attention", "sliding_attention", "chunked_attention"
RECURRENT, CONVOLUTION, HYBRID, FEED_FORWARD = "linear_attention", "conv", "hybrid", "mlp"
_SPELLINGS = {
    **{name: name for name in (FULL, SLIDING, CHUNKED, RECURRENT, CONVOLUTION, HYBRID, FEED_FORWARD)},
    **dict.fromkeys(("attention", "global", "*"), FULL),
    **dict.fromkeys(("mamba", "recurrent", "M"), RECURRENT),
    **dict.fromkeys(("moe", "-", "E"), FEED_FORWARD),
    "local": SLIDING,
}
_WINDOW = ("sliding_window", "window_size", "attention_window_size")


def listed_types(config: Settings) -> list[str]:
    listed = config.items("layer_types", "layers_block_type", "attention_layers")
    return listed or list(config.text("hybrid_override_pattern"))


def layer_types(config: Settings, family: str, layers: int) -> list[str]:
    if family == "falcon_h1":
        return [HYBRID] * layers
    if family in families.STATE_SPACE:
        return [RECURRENT] * layers
    if listed := listed_types(config):
        if len(listed) < layers:
            raise NotDerivableError(f"it lists the types of {len(listed):,} of its {layers:,} layers")
        if unknown := next((name for name in listed if name not in _SPELLINGS), ""):
            raise NotDerivableError(f"its layers of the type {unknown:.40} are not known")
        return [_SPELLINGS[name] for name in listed[:layers]]
    return [_implied_type(config, family, index) for index in range(layers)]


def _implied_type(config: Settings, family: str, index: int) -> str:
    if family == "bamba":
        return FULL if str(index) in config.items("attn_layer_indices") else RECURRENT
    if config.text("full_attn_idxs"):
        return FULL if str(index) in config.items("full_attn_idxs") else CONVOLUTION
    if period := config.count("attn_layer_period"):
        return FULL if index % period == config.count("attn_layer_offset") else RECURRENT
    if period := config.count("full_attention_interval") or 4 * (family == "qwen3_next"):
        return RECURRENT if slides(index, period) else FULL
    if cycle := config.items("block_types"):
        return RECURRENT if cycle[index % len(cycle)] == "recurrent" else SLIDING
    if config.count("attention_chunk_size"):
        return CHUNKED if slides(index, config.count("no_rope_layer_interval") or 4) else FULL
    return SLIDING if _has_window(config, family, index) else FULL


def _has_window(config: Settings, family: str, index: int) -> bool:
    if not config.count(*_WINDOW) or not config.flag("use_sliding_window", default=not family.startswith("qwen")):
        return False
    if family in families.ALL_LAYERS_SLIDE:
        return True
    if family == "qwen2_moe":
        return index % 2 == 0 and index < config.count("max_window_layers")
    if config.text("max_window_layers"):
        return index >= config.count("max_window_layers")
    if period := config.count("sliding_window_pattern", "_sliding_window_pattern") or families.WINDOW_PERIODS.get(
        family
    ):
        return slides(index, period)
    if family in families.KNOWN:  # the family's code ignores the setting
        return False
    raise NotDerivableError("config.json does not say which layers have its sliding window")


def window_of(config: Settings, layer_type: str) -> int | None:
    if layer_type == CHUNKED:
        return config.count("attention_chunk_size") or None
    return (config.count(*_WINDOW) or None) if layer_type == SLIDING else None


def state_of(config: Settings, layer_type: str, width: int) -> Block:
    """The `Block` for a layer of this type, with its state. The caller adds its attention."""
    if layer_type == CONVOLUTION:
        kernel = config.count("conv_L_cache")
        return Block(state=width * (kernel - 1) if kernel else None)
    if layer_type not in (RECURRENT, HYBRID):
        return Block()
    count = config.count
    if inner := count("linear_num_value_heads") * count("linear_value_head_dim"):
        sizes = inner, count("linear_key_head_dim"), count("linear_num_key_heads"), count("linear_conv_kernel_dim")
    else:
        inner = count("mamba_d_ssm") or count("mamba_num_heads") * count("mamba_head_dim")
        sizes = (
            inner or count("mamba_expand", "expand") * width,
            count("mamba_d_state", "ssm_state_size", "state_size"),
            count("mamba_n_groups", "n_groups"),
            count("mamba_d_conv", "conv_kernel"),
        )
    return Block(state=state_space_state(*sizes), is_recurrent=True)
