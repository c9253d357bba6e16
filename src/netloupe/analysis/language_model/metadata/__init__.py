"""The figures of a model that has no graph, derived from its settings and the sizes of its tensors."""

from __future__ import annotations

from netloupe.analysis.language_model.figures import Cache, Context, Count, Experts, LanguageModel, LayerCache
from netloupe.analysis.language_model.metadata.decoder import Decoder, Outline, Weights
from netloupe.analysis.language_model.metadata.gguf import GgufDescription
from netloupe.analysis.language_model.metadata.hugging_face import ConfigDescription
from netloupe.analysis.language_model.metadata.settings import NotDerivableError
from netloupe.analysis.language_model.metadata.tensors import Tensors
from netloupe.model import Model

_STATE_BYTES = 4
"""Runtimes keep a recurrent state in float32, since its rounding errors add up."""


def from_metadata(model: Model, given_context: int | None) -> LanguageModel | None:
    description = GgufDescription(model.metadata) if model.format == "gguf" else ConfigDescription(model.settings)
    if not description.generates_text:
        return None
    outline, tensors = description.outline(), Tensors(model, description.has_encoder)
    context = Context.chosen(given_context, outline.stated_context)
    try:
        decoder = description.decoder(tensors)
        if any(block.heads and not block.heads.key_size for block in decoder.blocks):
            raise NotDerivableError("the metadata gives it more heads than features")
    except NotDerivableError as error:
        unknown = Count(0, str(error))
        return LanguageModel(
            "metadata", context, Cache(gap=unknown.gap), unknown, unknown, experts=_experts(outline, unknown)
        )
    source = (decoder.encoder.tokens or context.tokens) if decoder.encoder else None
    unknown = Count(0)
    figures = LanguageModel(
        "metadata", context, _cache(decoder, outline), unknown, unknown, source_tokens=source, notes=decoder.notes
    )
    try:
        return _with_weights(figures, decoder, outline, tensors)
    except NotDerivableError as error:
        unknown = Count(0, str(error))
        return figures._replace(prompt_macs=unknown, token_macs=unknown, experts=_experts(outline, unknown))


def _cache(decoder: Decoder, outline: Outline) -> Cache:
    dtype = outline.cache_dtype
    own = [(block.heads, block.window) for block in decoder.blocks if block.heads and not block.shares_cache]
    states = [block.state for block in decoder.blocks]
    state_gap = "the metadata does not tell the size of its recurrent layers' state" * (None in states)
    return Cache(
        [LayerCache(heads.cached, dtype, window) for heads, window in own],
        [LayerCache(heads.cached, dtype) for heads, _ in own if decoder.encoder],
        Count(_STATE_BYTES * sum(filter(None, states)), state_gap),
        is_type_assumed=True,
    )


def _experts(outline: Outline, active: Count) -> Experts | None:
    return Experts(outline.experts, outline.used_experts or None, active) if outline.experts > 1 else None


def _with_weights(figures: LanguageModel, decoder: Decoder, outline: Outline, tensors: Tensors) -> LanguageModel:
    if decoder.uncounted:
        raise NotDerivableError(decoder.uncounted)
    try:
        weights = tensors.weights(decoder)
    except NotDerivableError as error:
        if decoder.implied_weights is None:
            raise
        weights = decoder.implied_weights
        note = f"the weights are counted from the settings, without norms and biases, since {error}"
        figures = figures._replace(notes=[*figures.notes, note])
    used, total = _routed_share(outline, weights)
    each_token = weights.products + weights.routed_products * used // total
    tokens, source = figures.context.tokens, figures.source_tokens or 0
    attending = [(block.heads, min(block.window or tokens, tokens)) for block in decoder.blocks if block.heads]
    attention = sum(heads.cached_pair_macs * (seen + source) for heads, seen in attending)
    prompt = tokens * (each_token + sum(heads.pair_macs for heads, _ in attending) * (tokens + source))
    if encoder := decoder.encoder:
        prompt += source * (weights.source_products + encoder.layers * encoder.heads.pair_macs * source)
    gap = "the recurrent layers' state updates are not counted" * any(block.is_recurrent for block in decoder.blocks)
    return figures._replace(
        prompt_macs=Count(prompt, gap),
        token_macs=Count(each_token + attention, gap),
        token_attention_macs=attention,
        experts=_experts(outline, Count(weights.parameters + weights.routed_parameters * used // total)),
    )


def _routed_share(outline: Outline, weights: Weights) -> tuple[int, int]:
    """The (used, total) number of experts for a token; (1, 1) for a model without experts."""
    if outline.experts <= 1 and not weights.routed_products:
        return 1, 1
    if not 0 < outline.used_experts <= outline.experts:
        raise NotDerivableError("the metadata does not tell how many of its experts a token goes through")
    if not weights.routed_products:
        raise NotDerivableError("its experts' tensors can't be told by their names")
    return outline.used_experts, outline.experts
