"""The parts of a decoder in a flow: its tokens, its self-attention and cross-attention, and their caches."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from netloupe import ops
from netloupe.analysis.language_model.candidates import is_near_vocabulary
from netloupe.analysis.language_model.graph.attention import Site, Store, find_sites, store_of
from netloupe.analysis.language_model.graph.causality import is_causal
from netloupe.analysis.language_model.graph.flow import Datum, Flow
from netloupe.model.dtypes import is_integer
from netloupe.model.shape import element_count

_MIN_POSITIONS = 8
"""Fewest rows in a table of positions. A smaller table is one of token types."""


class Anatomy(NamedTuple):
    flow: Flow
    tokens: Datum
    """The input with the new tokens, or with their embeddings."""
    own: Sequence[Site]
    """The self-attention sites."""
    cross: Sequence[Site]
    stores: Mapping[Datum, Store]
    """The cache behind each key or value of self-attention. Empty if the graph keeps no cache."""

    @property
    def embeds_tokens(self) -> bool:
        """Whether the model's input holds token ids, and not their embeddings."""
        return is_integer(self.tokens.fact.dtype) or _embedding(_main_path(self.own[0].query)) is not None

    @property
    def source_bits(self) -> int:
        """The bits (see `Datum.sources`) of the inputs that belong only to an encoder-decoder's source."""
        own = cross = 0
        for site in self.cross:
            for part in (site.key, site.value, *site.masks):
                cross |= part.sources
        for part in (self.own[0].query, *self.own[0].masks, *(store.held for store in self.stores.values())):
            own |= part.sources
        return cross & ~own

    @property
    def last_token_head(self) -> Datum | None:
        """The product that gives the logits, if it leaves out all tokens but the last."""
        head = _last_product(self.flow)
        rows = element_count(head.shape[:-1]) if head and head.shape else None
        return head if rows is not None and rows < (self.tokens.size or 0) else None

    @property
    def positions(self) -> int | None:
        """The length of the table of positions or of rotary angles, which no context can exceed."""
        first = self.own[0].products[0]
        rows = [size for datum in _ancestors(first, self.flow) if (size := _table_rows(datum, self.tokens))]
        most = min((size for size in rows if size >= _MIN_POSITIONS), default=None)
        return most - 2 if most and most % 256 == 2 else most  # OPT and BART leave two rows unused


def find_anatomy(flow: Flow) -> Anatomy | None:
    sites = find_sites(flow)
    first = next((site for site in sites if store_of(site.key)), None)
    first = first if first and _caches_tokens(first) else _first_causal(sites)
    tokens = _main_path(first.query)[-1] if first else None
    if tokens is None or tokens not in flow.inputs.values():
        return None
    decoding = [site for site in sites if site.query.sources & tokens.sources]
    own = [site for site in decoding if site is first or site.key.sources & tokens.sources]
    cross = [site for site in decoding if site is not first and not site.key.sources & tokens.sources]
    found = {part: store_of(part, tokens.sources) for site in own for part in (site.key, site.value)}
    stores = {part: store for part, store in found.items() if store}
    if not own or (not stores and not _gives_logits(own[0], flow)):
        return None
    return Anatomy(flow, tokens, own, cross, stores)


def has_decoding_attention(flow: Flow) -> bool:
    return any(store_of(site.key) or is_causal(site) for site in find_sites(flow))


def _caches_tokens(site: Site) -> bool:
    """Whether a site caches tokens. A streaming speech encoder has a cache too, but convolves its input."""
    path = _main_path(site.query)
    is_sampled = any(isinstance(datum.op, ops.Conv) for datum in path) and _embedding(path) is None
    return not is_sampled and store_of(site.key, path[-1].sources) is not None


def _first_causal(sites: Sequence[Site]) -> Site | None:
    """A decoder's first causal site. One of the last two must be causal, which rules out an encoder cheaply."""
    if not any(map(is_causal, sites[-2:])):
        return None
    return next(filter(is_causal, sites))


def _main_path(datum: Datum) -> list[Datum]:
    """The path back to an input, by each operation's first computed operand, or by a Where's last."""
    path = [datum]
    while True:
        operands = path[-1].operands
        is_choice = isinstance(path[-1].op, ops.Where)
        following = next((each for each in operands[:: -1 if is_choice else 1] if each.sources), None)
        if following is None:
            return path
        path.append(following)


def _embedding(path: Sequence[Datum]) -> Datum | None:
    """The table in which the input at the end of this path is looked up."""
    lookups = (datum.operands[0] for datum in reversed(path) if isinstance(datum.op, ops.Gather))
    return next((table for table in lookups if not table.sources and len(table.shape or ()) >= 2), None)


def _last_product(flow: Flow) -> Datum | None:
    return next((datum for datum in reversed(flow.results) if isinstance(datum.op, ops.Dense | ops.MatMul)), None)


def _gives_logits(first: Site, flow: Flow) -> bool:
    """Whether the model ends in logits for its vocabulary. CLIP's text encoder is causal too, but does not."""
    table = _embedding(_main_path(first.query))
    head = _last_product(flow)
    return table is not None and head is not None and is_near_vocabulary(head.dim(-1), table.dim(0))


def _ancestors(last: Datum, flow: Flow) -> Iterator[Datum]:
    """What the query of a product is computed from. Masks are skipped: their tables hold distances, not positions."""
    needed = {last.operands[0]}
    for datum in reversed(flow.results[: flow.results.index(last)]):
        if datum in needed:
            yield datum
            needed.update(datum.operands)


def _table_rows(datum: Datum, tokens: Datum) -> int | None:
    """The length of a table that this operation reads by position or slices from the start. Else `None`."""
    op = datum.op
    if not isinstance(op, ops.Gather | ops.Slice) or datum.sources & tokens.sources:
        return None
    table = datum.operands[0]
    if table.weight is None or len(table.shape or ()) < 2:
        return None
    axes = [op.axis] if isinstance(op, ops.Gather) else [s.axis for s in op.spans if not isinstance(s.end, int)]
    rows = table.dim(axes[0]) if axes else None
    return rows if isinstance(rows, int) else None
