"""The sizes of a decoder's caches, from a flow whose sizes are numbers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from netloupe import ops
from netloupe.analysis.language_model.figures import Cache, Count, LayerCache
from netloupe.analysis.language_model.graph.anatomy import Anatomy
from netloupe.analysis.language_model.graph.attention import Site, Store, before_repeats, store_of
from netloupe.analysis.language_model.graph.flow import Datum
from netloupe.model import Dim, Value
from netloupe.model.dtypes import bit_width, is_float
from netloupe.model.shape import element_count
from netloupe.ops.shapes import replace_dim


class _UnknownSizeError(Exception):
    pass


def measure_cache(
    anatomy: Anatomy, batch: int, growing: Collection[Value], windows: Mapping[Value, int] | None = None
) -> Cache:
    """Measures the caches. `growing` are those of free length, and `windows` the lengths at which some are cut."""
    inputs = anatomy.flow.inputs
    limits = {inputs[value]: (windows or {}).get(value) for value in growing}
    try:
        cross = list(_computed(anatomy.cross, batch))
        layers = list(_stored(anatomy, batch, limits) if anatomy.stores else _computed(anatomy.own, batch))
    except _UnknownSizeError:
        return Cache(gap="the sizes of its keys and values can't be worked out")
    returned = set(map(before_repeats, anatomy.flow.outputs))
    has_cache = bool(anatomy.stores) or before_repeats(anatomy.own[0].key) in returned
    if not anatomy.stores and _returned(anatomy):
        return Cache(gap="it keeps something else than the keys and values that its attention reads")
    return Cache(layers, cross, _state_bytes(anatomy, batch), is_hypothetical=not has_cache)


def _distinct_parts(sites: Sequence[Site]) -> Iterator[tuple[Site, list[Datum]]]:
    """Each site with its keys and values before heads are repeated, except those that an earlier site has read."""
    seen: set[Datum] = set()
    for site in sites:
        if parts := [part for part in dict.fromkeys(map(before_repeats, (site.key, site.value))) if part not in seen]:
            seen.update(parts)
            yield site, parts


def _share(size: int | None, parts: Dim) -> int:
    if not size or not isinstance(parts, int) or not parts or size % parts:
        raise _UnknownSizeError
    return size // parts


def _dtype(datum: Datum) -> str:
    if datum.fact.dtype is None or not bit_width(datum.fact.dtype):
        raise _UnknownSizeError
    return datum.fact.dtype


def _computed(sites: Sequence[Site], batch: int) -> Iterator[LayerCache]:
    for site, parts in _distinct_parts(sites):
        yield LayerCache(sum(_share(_share(part.size, site.keys), batch) for part in parts), _dtype(parts[0]))


def _stored(anatomy: Anatomy, batch: int, growing: Mapping[Datum, int | None]) -> Iterator[LayerCache]:
    """The `LayerCache`s of the stores. Layers may share a store, with a part each or all reading the same."""
    readers: dict[tuple[Datum, ...], list[Site]] = {}
    stores = {store.held: store for store in anatomy.stores.values()}
    for site in anatomy.own:
        held = [anatomy.stores[part].held for part in (site.key, site.value) if part in anatomy.stores]
        if len(held) != 2:
            raise _UnknownSizeError
        readers.setdefault(tuple(dict.fromkeys(held)), []).append(site)
    if max(Counter(held for together in readers for held in together).values()) > 1:
        raise _UnknownSizeError
    returned = _returned(anatomy)
    for together, sites in readers.items():
        first, dtype = together[0], _dtype(together[0])
        if any(_dtype(held) != dtype for held in together):
            raise _UnknownSizeError
        axes = [stores[held].axis for held in together]
        if None in axes:
            layers = [layer.elements for layer in _computed(sites, batch)]
        else:
            layers = [sum(_share(_without_length(stores[held]), batch) for held in together)]
        capacity = None if first in growing else _capacity(together, returned, sum(layers) * batch)
        yield from (LayerCache(elements, dtype, growing.get(first), capacity) for elements in layers)


def _without_length(store: Store) -> int | None:
    shape, axis = store.join.shape, store.axis
    return None if not shape or axis is None else element_count(replace_dim(shape, axis, 1))


def _capacity(stores: Sequence[Datum], returned: Mapping[Datum, Datum], each_token: int) -> int:
    """The tokens that fixed-size stores hold. A graph that appends to one returns a longer one, which counts."""
    return _share(sum(max(held.size or 0, returned.get(held, held).size or 0) for held in stores), each_token)


def _returned(anatomy: Anatomy) -> dict[Datum, Datum]:
    """The output that each store becomes."""
    found = ((store_of(output, anatomy.tokens.sources), output) for output in anatomy.flow.outputs)
    return {store.held: output for store, output in found if store}


def kept_lengths(anatomy: Anatomy, growing: Collection[Value], past: int) -> dict[Value, int]:
    """The stores that the graph cuts to their last tokens before it returns them, and their lengths."""
    returned, kept = _returned(anatomy), {}
    for value in growing:
        held = anatomy.flow.inputs[value]
        output = returned.get(held)
        if output and output.size and held.size and isinstance(before_repeats(output).op, ops.Slice):
            length, rest = divmod(output.size * past, held.size)
            if not rest and 1 < length <= past:  # a single token is the new one, which the caller appends
                kept[value] = length
    return kept


def _state_bytes(anatomy: Anatomy, batch: int) -> Count:
    """The bytes of recurrent and convolution states: other inputs that the graph returns in the same shape."""
    taken = {anatomy.tokens, *(store.held for store in anatomy.stores.values())}
    shapes, source_bits = {output.shape for output in anatomy.flow.outputs}, anatomy.source_bits
    others = [d for d in anatomy.flow.inputs.values() if d not in taken and not d.sources & source_bits]
    states = [d for d in others if len(d.shape or ()) >= 3 and d.shape in shapes and is_float(d.fact.dtype)]
    return Count(sum(datum.fact.nbytes or 0 for datum in states) // batch)
