"""Finding attention in a flow, as one operation or as two products around a softmax, and the cache that it reads."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from netloupe import ops
from netloupe.analysis.language_model.graph.flow import Datum, Flow
from netloupe.model import Dim
from netloupe.ops import dims

_REARRANGING = (ops.Reshape, ops.Flatten, ops.Squeeze, ops.Unsqueeze, ops.Transpose, ops.Expand, ops.Tile)
_RETYPING = (ops.Cast, ops.Quantize, ops.Dequantize)
_SELECTING = (ops.Slice, ops.Split, ops.Gather, ops.GatherND, ops.Pad, ops.Opaque)
_MAX_PATH = 64
"""Most operations that are searched between an attention layer and its cache."""


class Site(NamedTuple):
    """One attention computation in a flow, whether it is a single operation or several."""

    query: Datum
    key: Datum
    value: Datum
    masks: Sequence[Datum]
    products: Sequence[Datum]
    """The results of the operations that account for its MACs."""
    queries: Dim
    keys: Dim
    """The number of keys that each query attends to."""

    @property
    def macs(self) -> Dim:
        return dims.total(product.macs for product in self.products)


def find_sites(flow: Flow) -> list[Site]:
    sites = []
    for datum in flow.results:
        if isinstance(datum.op, ops.Attention):
            query, key, value, *masks = datum.operands
            sites.append(Site(query, key, value, masks, [datum], query.dim(-2), key.dim(-2)))
        elif _multiplies_data(datum) and (site := _unfused_site(datum)):
            sites.append(site)
    return sites


def _multiplies_data(datum: Datum) -> bool:
    is_product = isinstance(datum.op, ops.MatMul | ops.Einsum) and len(datum.inputs) == 2
    return is_product and all(operand.sources for operand in datum.operands)


def _unfused_site(result: Datum) -> Site | None:
    for shares, value in (result.operands, result.operands[::-1]):
        softmax = next(filter(_is_softmax, shares.nearby(_is_softmax)), None)
        if softmax is None or not isinstance(softmax.op, ops.Softmax):
            continue
        if path := _path_to_scores(softmax):
            scores = path[-1]
            masks = [operand for datum in path[:-1] for operand in datum.operands if operand not in path]
            # Measure the scores, not the softmax's input, which may have an extra column for an attention sink.
            is_plain = softmax.op.axis in (-1, len(softmax.shape or ()) - 1)
            query, key = scores.operands if is_plain else scores.operands[::-1]
            queries, keys = (-2, -1) if is_plain else (-1, softmax.op.axis)
            return Site(query, key, value, masks, [scores, result], scores.dim(queries), scores.dim(keys))
    return None


def _is_softmax(datum: Datum) -> bool:
    return isinstance(datum.op, ops.Softmax)


def _path_to_scores(softmax: Datum) -> list[Datum]:
    """The path from a softmax back to the nearest product of two computed values."""
    readers: dict[Datum, Datum] = {}
    for datum in softmax.nearby(lambda datum: not datum.sources):
        if _multiplies_data(datum):
            path = [datum]
            while path[-1] is not softmax:
                path.append(readers[path[-1]])
            return path[::-1]
        for operand in datum.operands:
            readers.setdefault(operand, datum)
    return []


def before_repeats(keys: Datum) -> Datum:
    """Keys or values as a cache would keep them: before they are scaled, or repeated for the heads that share them."""
    for _ in range(_MAX_PATH):
        computed = [operand for operand in keys.operands if operand.sources]
        is_scaled = isinstance(keys.op, ops.Binary) and keys.op.function in ("mul", "div") and len(computed) == 1
        if not computed or not (is_scaled or isinstance(keys.op, (*_REARRANGING, ops.Cast))):
            break
        keys = computed[0]
    return keys


class Store(NamedTuple):
    """A cache of earlier tokens' keys or values: an input, a variable, or a buffer that is written in place."""

    held: Datum
    join: Datum
    """The result of the operation that adds the new tokens."""

    @property
    def axis(self) -> int | None:
        """The axis of the tokens, if the new ones are appended or written directly to the cache."""
        op = self.join.op
        return op.axis if isinstance(op, ops.Concat | ops.WriteCache) and self.held is self.join.inputs[0] else None


def store_of(keys: Datum, tokens: int = 0) -> Store | None:
    """The cache that keys or values are read from, if any. `tokens` has the bits of inputs that can't be a cache."""
    waiting: list[tuple[Datum, Datum | None]] = [(keys, None)]
    for _ in range(_MAX_PATH):
        if not waiting:
            break
        datum, join = waiting.pop()
        if datum.op is None or isinstance(datum.op, ops.ReadState):
            if join and _can_hold(datum, join, tokens):
                return Store(datum, join)
        else:
            waiting += [(each, datum if _joins(datum, each) else join) for each in reversed(list(_carriers(datum)))]
    return None


def _can_hold(datum: Datum, join: Datum, tokens: int) -> bool:
    if datum.shape is not None and len(datum.shape) < 3:
        return False
    if datum.sources:
        return not datum.sources & tokens
    # A constant that is merely put in front is a learned prefix.
    return datum.weight is not None and not isinstance(join.op, ops.Concat | ops.Binary)


def _joins(datum: Datum, part: Datum) -> bool:
    """Whether the operation combines `part` with something that is computed from other inputs."""
    op = datum.op
    adds = isinstance(op, ops.Binary) and op.function == "add"
    writes = adds or isinstance(op, ops.Concat | ops.WriteCache | ops.Where) or _scatters(datum)
    return writes and datum.sources != part.sources


def _scatters(datum: Datum) -> bool:
    return isinstance(datum.op, ops.OnnxOp) and datum.op.name.startswith("Scatter")


def _keeps_elements(datum: Datum) -> bool:
    """Whether an `OnnxOp` only moves elements: a scatter, or a Reshape or Expand to sizes that have no names."""
    return _scatters(datum) or (isinstance(datum.op, ops.OnnxOp) and datum.op.name in ("Expand", "Reshape"))


def _carriers(datum: Datum) -> Iterator[Datum]:
    """The operands whose elements an operation passes on, with the likeliest cache first."""
    op, operands = datum.op, datum.operands
    if isinstance(op, ops.Concat):
        yield from operands
    elif isinstance(op, ops.Where):
        yield from (operand for operand in operands[:0:-1] if operand.shape == datum.shape)
    elif isinstance(op, ops.Binary):
        whole = [operand for operand in operands if operand.sources and len(operand.shape or ()) >= 3]
        yield from whole if op.function == "add" else whole[:1]
    elif isinstance(op, (*_REARRANGING, *_RETYPING, *_SELECTING, ops.WriteCache)) or _keeps_elements(datum):
        yield from operands[:1]
