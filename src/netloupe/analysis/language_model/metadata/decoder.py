"""A decoder as its metadata describes it, in terms that GGUF and config.json share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple


class Heads(NamedTuple):
    """The sizes of one layer's attention heads."""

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
        """The number of elements that the cache keeps for each token."""
        if self.latent_size:
            return self.latent_size + self.rotary_size
        return self.kv_count * (self.key_size + self.value_size)

    @property
    def pair_macs(self) -> int:
        """The MACs for one query and one key: their score, and the key's contribution to the result."""
        return self.query_count * (self.key_size + self.value_size)

    @property
    def cached_pair_macs(self) -> int:
        """`pair_macs` for a cached key. Latent attention works on the latent vectors, without expanding them."""
        return self.query_count * (2 * self.latent_size + self.rotary_size) if self.latent_size else self.pair_macs

    def weights(self, width: int, query_rank: int = 0) -> int:
        """The number of weights in the projections. `query_rank` is the rank of a low-rank query projection."""
        queries = self.query_count * self.key_size
        total = (width + queries) * query_rank if query_rank else width * queries
        total += width * (self.cached + self.query_count * self.value_size)
        return total + self.latent_size * (self.pair_macs - self.query_count * self.rotary_size)


class Block(NamedTuple):
    """One layer of the decoder."""

    heads: Heads | None = None
    window: int | None = None
    shares_cache: bool = False
    """Whether the layer reads the keys and values of an earlier layer, and so has no cache of its own."""
    state: int | None = 0
    """The elements of state that a recurrent or convolution layer keeps; `None` if that is not known."""
    is_recurrent: bool = False


class Encoder(NamedTuple):
    layers: int
    heads: Heads
    tokens: int = 0
    """The length of the encoder's output if that is fixed, or else 0."""


class Weights(NamedTuple):
    """A decoder's weights, counted in elements. A matrix takes one MAC for each element and each token."""

    products: int
    """The matrices that every token goes through, including the one that gives the logits."""
    routed_products: int
    """The matrices of all experts that a router chooses from."""
    parameters: int
    """All learned parameters of the decoder, except those of the routed experts."""
    routed_parameters: int
    source_products: int = 0
    """The matrices that each token of an encoder-decoder's source goes through."""


class Decoder(NamedTuple):
    blocks: Sequence[Block]
    implied_weights: Weights | None
    """The weights that the settings alone imply, for the families whose settings determine every matrix."""
    encoder: Encoder | None = None
    notes: Sequence[str] = ()
    uncounted: str = ""
    """Why the decoder's MACs do not follow from its weights. Empty if they do."""


class Outline(NamedTuple):
    """What can be said of a language model even if its layers can't be described."""

    stated_context: int
    cache_dtype: str
    experts: int
    used_experts: int


def state_space_state(inner: int, state: int, groups: int, kernel: int) -> int | None:
    """The state elements of Mamba, Mamba-2 or the gated delta rule, including the convolution's past inputs."""
    if not (inner and state and kernel):
        return None
    return inner * state + (kernel - 1) * (inner + 2 * groups * state)


def stack_weights(products: int, routed: int, table: int, is_tied: bool) -> Weights:
    """The `Weights` of a stack of layers, plus an embedding table and a head of `table` elements each."""
    return Weights(products + table, routed, products + table * (1 if is_tied else 2), routed)
