"""The settings in config.json, as a model's metadata."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from netloupe.errors import LimitError, ModelError
from netloupe.formats import detection
from netloupe.formats.context import Context
from netloupe.formats.hugging_face import names
from netloupe.model import Finding, Model
from netloupe.model.text import format_value
from netloupe.storage import Source, read_text
from netloupe.wire.json_text import parse_json

# A summary shows only the first few settings, so these come first. Each line is one setting, in the spellings of
# several model families.
_MAIN_SETTINGS = """
    architectures architecture _class_name peft_type
    model_type base_model_name_or_path
    num_hidden_layers n_layer n_layers num_layers encoder_layers decoder_layers depths layers_per_block
    hidden_size n_embd d_model dim hidden_sizes block_out_channels num_features
    num_attention_heads n_head n_heads num_heads encoder_attention_heads
    num_key_value_heads
    intermediate_size d_ff hidden_dim encoder_ffn_dim
    num_local_experts num_experts n_routed_experts num_experts_per_tok
    vocab_size num_classes num_labels
    max_position_embeddings n_positions image_size sample_size patch_size
    r lora_alpha target_modules
    quant_method bits
    dtype torch_dtype
    tie_word_embeddings
    hidden_act activation_function
""".split()  # noqa: SIM905
_RANKS = {name: rank for rank, name in enumerate(_MAIN_SETTINGS)}
_SECTION_DEPTH = 2  # text_config.rope_parameters.rope_theta
_MAX_SETTINGS = 500
_MAX_ITEMS = 256


def add_config(context: Context, model: Model) -> None:
    """Add the settings in the config file beside a weight file to the metadata, before the file's own entries."""
    source = context.companion(names.config_of(context.name))
    if source is None:
        return
    try:
        settings = _settings(source)
    except LimitError:
        raise
    except ModelError as error:
        model.findings.append(Finding("warning", "companion-ignored", str(error)))
        return
    model.settings = settings
    model.metadata = settings | model.metadata


def _settings(source: Source) -> dict[str, str]:
    if cause := detection.failed_download(Context(source)):
        raise ModelError(f"{source.name}: {cause}")
    config = parse_json(read_text(source), source.name)
    if not isinstance(config, dict):
        raise ModelError(f"{source.name}: is no JSON object")
    ordered = sorted(_flattened(config), key=lambda setting: _rank(setting[0]))[:_MAX_SETTINGS]
    return {".".join(path): format_value(value, _MAX_ITEMS) for path, value in ordered}


def _flattened(section: Mapping[str, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in section.items():
        if key == "id2label" and isinstance(value, dict):
            yield (*path, "num_labels"), len(value)
        elif isinstance(value, dict) and len(path) < _SECTION_DEPTH:
            if key != "label2id":
                yield from _flattened(value, (*path, key))
        elif value is not None:
            yield (*path, key), value


def _rank(path: tuple[str, ...]) -> tuple[bool, tuple[str, ...], int]:
    """A sort key: the whole model's main settings, then those of each part, such as text_config, then the others."""
    rank = _RANKS.get(path[-1])
    return (True, (), len(path)) if rank is None else (False, path[:-1], rank)
