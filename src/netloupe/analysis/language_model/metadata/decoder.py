"""A decoder as its metadata describes it, in terms that GGUF and config.json share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple


class Heads(NamedTuple):
    """One layer's attention."""

    query_count: int
    kv_count: int
    key_size: int
    value_size: int
    latent_size: int = 0
    """With latent attention (MLA): the size of the vector from which all heads' keys and values are made."""
    rotary_size: int = 0
    """With latent attention: the part of a key that is kept beside that vector."""

    @property
    def cached(self) -> int:
        """The elements kept for each token."""
        if self.latent_size:
            return self.latent_size + self.rotary_size
        return self.kv_count * (self.key_size + self.value_size)

    @property
    def pair_macs(self) -> int:
        """For one query and one key: its score, and its share of the result."""
        return self.query_count * (self.key_size + self.value_size)

    @property
    def cached_pair_macs(self) -> int:
        """The same for a key in the cache. Latent attention works on the latent vectors, without expanding them."""
        return self.query_count * (2 * self.latent_size + self.rotary_size) if self.latent_size else self.pair_macs

    def weights(self, width: int, query_rank: int = 0) -> int:
        """The elements of its projections. `query_rank` is that of a query projection in two steps."""
        queries = self.query_count * self.key_size
        total = (width + queries) * query_rank if query_rank else width * queries
        total += width * (self.cached + self.query_count * self.value_size)
        return total + self.latent_size * (self.pair_macs - self.query_count * self.rotary_size)


class Block(NamedTuple):
    """One layer of the decoder."""

    heads: Heads | None = None
    window: int | None = None
    shares_cache: bool = False
    """It reads the keys and values of an earlier layer."""
    state: int | None = 0
    """The elements that a recurrent or convolution layer keeps; `None` if they can't be told."""
    is_recurrent: bool = False


class Encoder(NamedTuple):
    layers: int
    heads: Heads
    tokens: int = 0
    """The length of its result, if that is fixed."""


class Weights(NamedTuple):
    """Elements. A product with a weight takes one MAC for each of its elements and each token."""

    products: int
    """Of the matrices that every token goes through, with the one that gives the logits."""
    routed_products: int
    """Of the matrices of all experts that a router chooses from."""
    parameters: int
    """All that the decoder has learned, without those experts."""
    routed_parameters: int
    source_products: int = 0
    """Of the matrices that each token of an encoder-decoder's source goes through."""


class Decoder(NamedTuple):
    blocks: Sequence[Block]
    implied_weights: Weights | None
    """What the settings alone imply, for the families whose every matrix they determine."""
    encoder: Encoder | None = None
    notes: Sequence[str] = ()
    uncounted: str = ""
    """Why its MACs do not follow from its weights."""


class Outline(NamedTuple):
    """What can be said of a language model even if its layers can't be described."""

    stated_context: int
    cache_dtype: str
    experts: int
    used_experts: int


def state_space_state(inner: int, state: int, groups: int, kernel: int) -> int | None:
    """Of Mamba, Mamba-2 and the gated delta rule: the state, and the inputs that the convolution still needs."""
    if not (inner and state and kernel):
        return None
    return inner * state + (kernel - 1) * (inner + 2 * groups * state)


def stack_weights(products: int, routed: int, table: int, is_tied: bool) -> Weights:
    """Of layers with these matrices, between an embedding table and a head of its size."""
    return Weights(products + table, routed, products + table * (1 if is_tied else 2), routed)
