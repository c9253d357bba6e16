"""What a language model needs at one context length. docs/language-models.md defines each figure."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from netloupe.model.dtypes import bit_width
from netloupe.model.text import format_bytes, format_count, plural

DEFAULT_CONTEXT = 2048

ContextOrigin = Literal["given", "stated", "fixed", "default"]
_CONTEXT_ORIGINS = {
    "given": "",
    "stated": ", the most that the model is made for",
    "fixed": ", fixed by the graph",
    "default": ", by default: the model states none",
}


class Context(NamedTuple):
    tokens: int
    origin: ContextOrigin
    most: int | None = None
    """The longest context that the model is made for."""

    @classmethod
    def chosen(cls, given: int | None, stated: int | None) -> Context:
        if given:
            return cls(given, "given", stated)
        return cls(stated, "stated", stated) if stated else cls(DEFAULT_CONTEXT, "default")


class Count(NamedTuple):
    """A figure. With a `gap`, which says what is missing, the value is only a lower bound, and 0 means unknown."""

    value: int
    gap: str = ""

    @property
    def exact(self) -> int | None:
        return None if self.gap else self.value

    def text(self, complete: str) -> str:
        if not self.gap:
            return complete
        return f"at least {complete}: {self.gap}" if self.value else f"unknown: {self.gap}"


class LayerCache(NamedTuple):
    """The keys and values that one attention layer keeps."""

    elements: int
    """The number of elements for each token."""
    dtype: str
    window: int | None = None
    """The most tokens that the cache keeps, with sliding-window attention."""
    capacity: int | None = None
    """The number of tokens that the cache has room for, if its size is fixed."""

    def nbytes(self, tokens: int) -> int:
        return -(-self.elements * tokens * (bit_width(self.dtype) or 0) // 8)

    def nbytes_at(self, context: int) -> int:
        return self.nbytes(self.capacity or min(context, self.window or context))


class Cache(NamedTuple):
    layers: Sequence[LayerCache] = ()
    cross_layers: Sequence[LayerCache] = ()
    """The caches of an encoder-decoder's cross-attention, which hold the source's tokens."""
    state_bytes: Count = Count(0)
    """The bytes of state that recurrent and convolution layers keep, which do not depend on the context."""
    is_type_assumed: bool = False
    is_hypothetical: bool = False
    """Whether the graph keeps no cache, so that the figures describe what one would hold."""
    gap: str = ""
    """Why the cache's size is unknown. Empty if it is known."""

    @property
    def dtype(self) -> str | None:
        return " and ".join(sorted({layer.dtype for layer in (*self.layers, *self.cross_layers)})) or None


class Experts(NamedTuple):
    """The experts in each layer that has any, without shared experts that every token uses. `None` means unknown."""

    total: int | None
    used: int | None
    active_parameters: Count


class LanguageModel(NamedTuple):
    """A language model's figures at one context length, all for one sequence."""

    origin: Literal["graph", "metadata"]
    context: Context
    cache: Cache
    prompt_macs: Count
    token_macs: Count
    """The MACs of one new token, the last that fits in the context."""
    token_attention_macs: int = 0
    """The part of `token_macs` that grows with the context."""
    source_tokens: int | None = None
    """The length of an encoder-decoder's source."""
    experts: Experts | None = None
    notes: Sequence[str] = ()

    @property
    def cache_bytes_per_token(self) -> Count:
        return Count(sum(layer.nbytes(1) for layer in self.cache.layers), self.cache.gap)

    @property
    def overflow(self) -> str:
        """A message if the context does not fit into a cache of fixed size. Otherwise empty."""
        is_fixed = bool(self.cache.layers) and all(layer.capacity for layer in self.cache.layers)
        is_beyond = self.context.tokens > (self.context.most or self.context.tokens)
        return f"its cache has no room for {self.context.tokens:,} tokens" * (is_fixed and is_beyond)

    @property
    def cache_bytes(self) -> Count:
        if self.overflow:
            return Count(0, self.overflow)
        return Count(sum(layer.nbytes_at(self.context.tokens) for layer in self.cache.layers), self.cache.gap)

    @property
    def cross_cache_bytes(self) -> Count:
        return Count(sum(layer.nbytes_at(self.source_tokens or 0) for layer in self.cache.cross_layers), self.cache.gap)

    def record(self) -> dict[str, Any]:
        """The figures for JSON. One that is not fully known is `None`, and has its reason under "unknown"."""
        counts = {
            "cache_bytes_per_token": self.cache_bytes_per_token,
            "cache_bytes": self.cache_bytes,
            "cross_cache_bytes": self.cross_cache_bytes,
            "state_bytes": self.cache.state_bytes,
            "prompt_macs": self.prompt_macs,
            "token_macs": self.token_macs,
            "token_attention_macs": Count(self.token_attention_macs, self.token_macs.gap),
        }
        if self.experts:
            counts["active_parameters"] = self.experts.active_parameters
        return {
            "derived_from": self.origin,
            "context": self.context.tokens,
            "context_origin": self.context.origin,
            "max_context": self.context.most,
            "source_tokens": self.source_tokens,
            "cache_layers": None if self.cache.gap else len(self.cache.layers),
            "cache_dtype": self.cache.dtype,
            "cache_dtype_is_assumed": self.cache.is_type_assumed,
            "cache_is_hypothetical": self.cache.is_hypothetical,
            "experts": self.experts and self.experts.total,
            "active_experts": self.experts and self.experts.used,
            "active_parameters": None,
            **{name: count.exact for name, count in counts.items()},
            "unknown": {name: count.gap for name, count in counts.items() if count.gap},
            "notes": list(self.notes),
        }

    def rows(self) -> list[tuple[str, str]]:
        """The figures as (label, text), with labels of at most 12 characters. An empty label continues a row."""
        context, prompt, token = self.context, self.prompt_macs, self.token_macs
        is_beyond = context.most is not None and context.tokens > context.most
        origin = f", more than the model's {context.most:,}" if is_beyond else _CONTEXT_ORIGINS[context.origin]
        source = f"; a source of {self.source_tokens:,}" if self.source_tokens else ""
        attention = f", of which attention {format_count(self.token_attention_macs)}" * bool(self.token_attention_macs)
        rows = [
            ("Figures", "from the graph" if self.origin == "graph" else "derived from the metadata"),
            ("Context", f"{plural(context.tokens, 'token')}{origin}{source}"),
            *self._cache_rows(),
            ("Prompt", prompt.text(f"{format_count(prompt.value)} MACs for {plural(context.tokens, 'token')}")),
            ("New token", token.text(f"{format_count(token.value)} MACs at that context{attention}")),
        ]
        if self.experts:
            total, used, active = self.experts
            share = f", with {used:,} of {total:,} experts" if total and used else ""
            rows.append(("Active", active.text(f"{format_count(active.value)} parameters for each token{share}")))
        return rows + [("" if index else "Note", note) for index, note in enumerate(self.notes)]

    def _cache_rows(self) -> Iterator[tuple[str, str]]:
        cache = self.cache
        if cache.gap:
            yield "KV cache", f"unknown: {cache.gap}"
        elif not cache.layers:
            yield "KV cache", "none: no layer has attention"
        else:
            each, whole = format_bytes(self.cache_bytes_per_token.value), format_bytes(self.cache_bytes.value)
            would = "none in the graph; one would hold " * cache.is_hypothetical
            whole = f"; {self.overflow}" if self.overflow else f", {whole} for {plural(self.context.tokens, 'token')}"
            yield "KV cache", f"{would}{each} for each token{whole}"
            yield "", _describe_layers(cache)
        if cache.cross_layers and not cache.gap:
            each = format_bytes(sum(layer.nbytes(1) for layer in cache.cross_layers))
            whole = f"{format_bytes(self.cross_cache_bytes.value)} for {self.source_tokens:,}"
            yield "Cross cache", f"{each} for each token of the source, {whole}"
        if cache.state_bytes != Count(0):
            yield "State", cache.state_bytes.text(f"{format_bytes(cache.state_bytes.value)} at any context")


def _describe_layers(cache: Cache) -> str:
    parts = [f"{plural(len(cache.layers), 'layer')} in {cache.dtype}{' (assumed)' * cache.is_type_assumed}"]
    limits = Counter((layer.capacity, layer.window) for layer in cache.layers if layer.capacity or layer.window)
    for (capacity, window), count in limits.most_common(3):
        share = "" if count == len(cache.layers) else f" in {count:,} of them"
        parts.append(f"fixed room for {capacity:,} tokens{share}" if capacity else f"a window of {window:,}{share}")
    return "; ".join(parts)
