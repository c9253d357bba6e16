"""Widening a pair of layers by the unmatched neighbours that a converter has merged into one of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from netloupe.analysis.diff.kernels import LINEAR_FAMILIES
from netloupe.analysis.diff.vertex import Vertex
from netloupe.analysis.diff.weights import WeightReport, compare_weights
from netloupe.ops import Clip

_LONGEST_CHAIN = 6


class Block(NamedTuple):
    """One side of a match."""

    chain: Sequence[Vertex]
    """A layer, and the affine layers that are folded into it."""
    activation: Vertex | None = None
    pad: Vertex | None = None

    @property
    def head(self) -> Vertex:
        return self.chain[0]

    @property
    def vertices(self) -> list[Vertex]:
        """In execution order."""
        return [vertex for vertex in (self.pad, *self.chain, self.activation) if vertex]


class Fused(NamedTuple):
    left: Block
    right: Block
    weights: WeightReport


def fuse(first: Vertex, second: Vertex, taken: set[Vertex], is_converted: bool) -> Fused:
    """`taken` holds the vertices that other matches have absorbed; this adds to it."""
    chains = _affine_chain(first, taken), _affine_chain(second, taken)
    (ours, theirs), weights = _best_folding(first, second, chains, is_converted)
    if weights.changes() and (whole := _whole_chains(first, second, taken)):
        # The work may be shared out differently: a bias here is part of a batch norm there.
        together = compare_weights(*whole, is_converted)
        if together.is_equal or (is_converted and len(whole[0]) != len(whole[1])):
            (ours, theirs), weights = whole, together
    left, right = Block(ours), Block(theirs)
    left, right = _with_activation(left, right, taken), _with_activation(right, left, taken)
    if is_converted:
        left, right = _with_pad(left, right, taken), _with_pad(right, left, taken)
    taken.update(left.vertices, right.vertices)
    return Fused(left, right, weights)


def _is_free(vertex: Vertex, family: str, taken: set[Vertex]) -> bool:
    return vertex.family == family and vertex.is_fusable and vertex.partner is None and vertex not in taken


def _sole_reader(vertex: Vertex) -> Vertex | None:
    """Unless it is behind a fused activation."""
    if len(vertex.readers) != 1 or vertex.node is None or vertex.node.activation:
        return None
    return vertex.readers[0] if vertex.readers[0].index > vertex.index else None


def _follower(vertex: Vertex, family: str, taken: set[Vertex]) -> Vertex | None:
    reader = _sole_reader(vertex)
    return reader if reader and _is_free(reader, family, taken) else None


def _whole_chains(first: Vertex, second: Vertex, taken: set[Vertex]) -> tuple[list[Vertex], list[Vertex]] | None:
    """Both with all the affine layers after them, if some of those are matched, and only among themselves."""
    if first.family != "affine" and first.family not in LINEAR_FAMILIES:
        return None
    chains = [first], [second]
    for chain in chains:
        while len(chain) < _LONGEST_CHAIN and (reader := _sole_reader(chain[-1])):
            if reader.family != "affine" or not reader.is_fusable or reader in taken:
                break
            chain.append(reader)
    partners = [vertex.partner for chain in chains for vertex in chain[1:] if vertex.partner]
    return chains if partners and {*chains[0], *chains[1]}.issuperset(partners) else None


def _forerunner(vertex: Vertex, family: str, taken: set[Vertex]) -> Vertex | None:
    source = vertex.links[0].source if len(vertex.links) == 1 else None
    is_only_ours = source and len(source.readers) == 1 and source.index < vertex.index
    return source if source and is_only_ours and _is_free(source, family, taken) else None


def _affine_chain(vertex: Vertex, taken: set[Vertex]) -> list[Vertex]:
    chain = [vertex]
    if vertex.family == "affine" or vertex.family in LINEAR_FAMILIES:
        while len(chain) < _LONGEST_CHAIN and (follower := _follower(chain[-1], "affine", taken)):
            chain.append(follower)
    if vertex.family == "affine":
        while len(chain) < _LONGEST_CHAIN and (earlier := _forerunner(chain[0], "affine", taken)):
            chain.insert(0, earlier)
    return chain


def _best_folding(
    first: Vertex, second: Vertex, chains: tuple[list[Vertex], list[Vertex]], is_converted: bool
) -> tuple[tuple[list[Vertex], list[Vertex]], WeightReport]:
    """The values tell a batch norm that was folded from one that was dropped. Without values, the bias does."""
    plain = [first], [second]
    if chains == plain:
        return plain, compare_weights(*plain, is_converted)
    folded = compare_weights(*chains, is_converted)
    if folded.is_equal and is_converted:
        return chains, folded
    unfolded = compare_weights(*plain, is_converted)
    if unfolded.is_equal:
        return plain, unfolded
    gained_a_bias = len(first.weights) != len(second.weights)
    return (chains, folded) if folded.is_equal or is_converted or gained_a_bias else (plain, unfolded)


def _with_activation(block: Block, other: Block, taken: set[Vertex]) -> Block:
    partner = other.chain[-1].node
    follower = None if other.activation else _follower(block.chain[-1], "activation", taken)
    if follower and partner and (partner.activation or clamps_like(other, follower)):
        return block._replace(activation=follower)
    return block


def clamps_like(block: Block, activation: Vertex) -> bool:
    """Whether a quantised output can hold nothing that this activation would cut off, which makes it needless."""
    outputs = block.chain[-1].outputs
    quantization = outputs[0].quantization if outputs else None
    clip = activation.activation
    if not quantization or not (ends := quantization.real_range) or not isinstance(clip, Clip):
        return False
    step = max(quantization.scale, default=0)
    return ends[0] > clip.low - step and ends[1] < clip.high + step


def _with_pad(block: Block, other: Block, taken: set[Vertex]) -> Block:
    def padding(side: Block) -> int:
        return sum(window.pad_before + window.pad_after + bool(window.same) for window in side.head.operations.windows)

    return block._replace(pad=_forerunner(block.head, "pad", taken)) if padding(other) > padding(block) else block
