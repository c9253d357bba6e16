"""A decoder from GGUF's keys, read as llama.cpp reads them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from netloupe.analysis.language_model.metadata.decoder import (
    Block,
    Decoder,
    Encoder,
    Heads,
    Outline,
    Weights,
    stack_weights,
    state_space_state,
)
from netloupe.analysis.language_model.metadata.settings import NotDerivableError, Settings, checked_layer_count, slides
from netloupe.analysis.language_model.metadata.tensors import Tensors

_NO_DECODER = re.compile(r"bert|embed(ding)?$|encoder$|^(clip|wavtokenizer-dec|dream|llada.*|rnd1)$")
"""Encoders, and diffusion models, which keep no cache."""
_RECURRENT = re.compile(r"mamba|rwkv")
_WINDOW_PERIODS = {
    **dict.fromkeys(("gemma2", "gpt-oss"), 2),
    **dict.fromkeys(("cohere2", "olmo2", "exaone4", "exaone-moe", "afmoe", "llama4"), 4),
    **dict.fromkeys(("lfm2", "lfm2moe"), 0),
    "gemma3n": 5,
    "gemma3": 6,
    "plamo3": 8,
}
"""Every nth layer has full attention. llama.cpp knows n from the architecture, not from the file."""
_DEFAULT_WINDOWS = {"gemma2": 4096, "llama4": 8192}
_GATED = ("llama", "qwen2", "qwen3", "qwen3moe", "gemma", "gemma2", "gemma3", "phi3", "olmo2", "olmoe", "gpt-oss")
_PLAIN = ("gpt2", "gptneox", "phi2", "falcon", "starcoder", "starcoder2", "bloom", "mpt")
"""The architectures whose layers are all alike, with two feed-forward matrices. Those in `_GATED` have three."""
_UNCOUNTED = {
    "gemma3n": "its layers run on several copies of each token",
    "grovemoe": "the number of experts that run depends on the token",
}


class GgufDescription:
    def __init__(self, metadata: Mapping[str, str]) -> None:
        self._name = metadata.get("general.architecture", "")
        self._is_adapter = metadata.get("general.type") == "adapter"
        self._keys = Settings(metadata, f"{self._name}.")
        self._listed_tokens = re.search(r"\(([0-9,]{1,15}) items\)]$", metadata.get("tokenizer.ggml.tokens", ""))
        self.has_encoder = self._name == "t5"

    @property
    def generates_text(self) -> bool:
        keys = self._keys
        if self._is_adapter or _NO_DECODER.search(self._name) or not keys.flag("attention.causal", default=True):
            return False
        has_layers = keys.text("attention.head_count") or _RECURRENT.search(self._name)
        return bool(keys.count("block_count") and has_layers and not keys.count("pooling_type"))

    def outline(self) -> Outline:
        count = self._keys.count
        return Outline(count("context_length"), "float16", count("expert_count"), count("expert_used_count"))

    def decoder(self, tensors: Tensors) -> Decoder:
        keys = self._keys
        if keys.text("attention.indexer.head_count"):
            raise NotDerivableError("its attention is sparse, and keeps an index beside the cache")
        # The last blocks may only predict further tokens for speculative decoding, so they are left out.
        layers = checked_layer_count(
            keys.count("decoder_block_count", "block_count") - keys.count("nextn_predict_layers")
        )
        width, windows = keys.required("embedding_length"), self._windows(layers)
        counts = keys.of_layers(layers, "attention.head_count")
        kv_counts = keys.of_layers(layers, "attention.head_count_kv", "attention.head_count")
        feed_forward = keys.of_layers(layers, "feed_forward_length")
        own_caches = 20 if self._name == "gemma3n" else layers - keys.count("attention.shared_kv_layers")
        interval = keys.count("full_attention_interval") or 4 * self._name.startswith(("qwen3next", "qwen35"))
        state = self._state(width)
        blocks = []
        for index, (count, kv_count, window) in enumerate(zip(counts, kv_counts, windows, strict=True)):
            if count and kv_count and not _RECURRENT.search(self._name) and not (interval and slides(index, interval)):
                beside = state if self._name == "falcon-h1" else Block()
                heads = self._heads(count, kv_count, width // max(counts), window is not None)
                blocks.append(beside._replace(heads=heads, window=window, shares_cache=index >= own_caches))
            else:
                is_feed_forward = self._name.startswith("nemotron_h") and feed_forward[index]
                blocks.append(Block() if is_feed_forward else state)
        first = blocks[0].heads
        if not any(block.heads or block.is_recurrent for block in blocks):
            raise NotDerivableError("the metadata gives no usable attention.head_count")
        encoder = Encoder(keys.count("block_count"), first) if self.has_encoder and first else None
        notes = []
        if (stated := keys.count("attention.sliding_window")) and not any(windows):
            notes.append(f"the file does not say which layers have its window of {stated:,}, so all keep every token")
        implied = self._implied_weights(blocks, width, feed_forward)
        return Decoder(blocks, implied, encoder, notes, _UNCOUNTED.get(self._name, ""))

    def _heads(self, count: int, kv_count: int, usual_size: int, has_window: bool) -> Heads:
        keys, suffix = self._keys, "_swa" * has_window
        key, value = (
            keys.count(f"attention.{part}_length_mla", f"attention.{part}_length{suffix}", f"attention.{part}_length")
            or usual_size
            for part in ("key", "value")
        )
        # without this key, llama.cpp caches the expanded keys and values
        if not keys.count("attention.key_length_mla"):
            return Heads(count, kv_count, key, value)
        latent = keys.required("attention.kv_lora_rank")
        return Heads(count, count, key, value, latent, max(keys.required("attention.key_length") - latent, 0))

    def _windows(self, layers: int) -> list[int | None]:
        keys, name = self._keys, "attention.sliding_window"
        window = keys.count(name) if keys.text(name) else _DEFAULT_WINDOWS.get(self._name, 0)
        if len(keys.items(f"{name}_pattern")) > 1:
            return [window if window and has_one else None for has_one in keys.of_layers(layers, f"{name}_pattern")]
        period = keys.count(f"{name}_pattern") or _WINDOW_PERIODS.get(self._name)
        return [window if window and period is not None and slides(i, period) else None for i in range(layers)]

    def _state(self, width: int) -> Block:
        """The `Block` for this model's layers without attention, with their recurrent or convolution state."""
        count = self._keys.count
        if kernel := count("shortconv.l_cache"):
            return Block(state=width * (kernel - 1))
        if head := count("wkv.head_size"):
            shifts = count("token_shift_count") if self._keys.text("token_shift_count") else 2
            return Block(state=width * (head + shifts), is_recurrent=True)
        if not count("ssm.conv_kernel"):
            return Block()
        sizes = (count(f"ssm.{name}") for name in ("inner_size", "state_size", "group_count", "conv_kernel"))
        return Block(state=state_space_state(*sizes), is_recurrent=True)

    def _implied_weights(self, blocks: Sequence[Block], width: int, feed_forward: Sequence[int]) -> Weights | None:
        count = self._keys.count
        vocabulary = count("vocab_size") or (
            int(self._listed_tokens[1].replace(",", "") or 0) if self._listed_tokens else 0
        )
        experts, inner = count("expert_count"), count("expert_feed_forward_length")
        if self._name not in (*_GATED, *_PLAIN) or not vocabulary or not (all(feed_forward) or (experts and inner)):
            return None
        matrices = 3 if self._name in _GATED else 2
        attention = sum(block.heads.weights(width) for block in blocks if block.heads)
        is_tied = self._name.startswith("gemma")
        if experts <= 1:
            return stack_weights(attention + matrices * width * sum(feed_forward), 0, vocabulary * width, is_tied)
        routed = experts * matrices * width * sum(inner or each for each in feed_forward)
        return stack_weights(attention + len(blocks) * width * experts, routed, vocabulary * width, is_tied)
