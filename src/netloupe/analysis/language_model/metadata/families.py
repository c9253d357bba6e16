"""Facts about each `model_type` that are in the code of transformers, and so are missing from config.json."""

from __future__ import annotations


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


GATED = _names("""
    llama mistral ministral ministral3 mixtral qwen2 qwen2_moe qwen3 qwen3_moe gemma gemma2 gemma3_text phi3 phimoe
    gpt_oss deepseek_v2 deepseek_v3 olmo olmo2 olmo3 olmoe granite cohere cohere2 stablelm smollm3 glm glm4 exaone4
""")
"""Families whose settings determine every matrix, with a gated feed-forward part of three matrices."""
PLAIN = _names("gpt2 gpt_bigcode gpt_neo gpt_neox gptj phi falcon bloom starcoder2")
"""Like `GATED`, with two feed-forward matrices, by default four times as wide as the model."""
ENCODER_DECODERS = _names(
    "t5 mt5 umt5 bart mbart marian pegasus m2m_100 blenderbot blenderbot-small plbart mvp whisper"
)
STATE_SPACE = _names("mamba mamba2 falcon_mamba")
"""Families with no attention at all."""
KNOWN = (
    GATED
    | PLAIN
    | ENCODER_DECODERS
    | STATE_SPACE
    | _names("""
    opt mpt dbrx codegen chatglm gemma3n_text llama4_text qwen3_next jamba bamba granitemoehybrid falcon_h1
    nemotron_h lfm2 lfm2_moe qwen2_vl qwen2_5_vl openelm
""")
)
"""Families whose settings are trusted on their own. For any other, the tensors must confirm the settings."""

WINDOW_PERIODS = {
    "gemma2": 2,
    "gpt_oss": 2,
    "gemma3_text": 6,
    "gemma3n_text": 5,
    "cohere2": 4,
    "olmo3": 4,
    "exaone4": 4,
}
"""If the file does not list the layers' types: every nth layer has full attention, and the others a window."""
ALL_LAYERS_SLIDE = _names("mistral ministral ministral3 mixtral phi3 phimoe starcoder2 qwen3_moe recurrent_gemma")

DEFAULTS = {
    "gemma3_text": {
        "num_attention_heads": "8",
        "num_key_value_heads": "4",
        "head_dim": "256",
        "vocab_size": "262208",
        "max_position_embeddings": "131072",
    },
    "gemma": {"head_dim": "256"},
    "llama": {"hidden_size": "4096", "num_hidden_layers": "32", "num_attention_heads": "32"},
    "mistral": {"hidden_size": "4096", "num_hidden_layers": "32", "num_attention_heads": "32"},
}
"""Default settings by family, which the `text_config` of a multimodal model leaves out."""
TIED = _names("gpt2 gpt_bigcode gpt_neo falcon bloom starcoder2 gemma gemma2 gemma3_text cohere cohere2 smollm3")
"""Families whose head is their embedding table unless the file says otherwise."""

UNUSUAL_ATTENTION = _names("xlnet xlm reformer prophetnet cpmant blt mllama zamba zamba2 jetmoe longcat_flash")
"""Families whose cache does not follow from the usual settings, although they state them."""
UNCOUNTED = {
    "gemma3n_text": "its layers run on several copies of each token",
    "diffllama": "each of its heads reads the values of two",
}
"""Why a family's MACs do not follow from its weights."""
