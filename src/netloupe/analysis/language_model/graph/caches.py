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
    """`growing` are the stores whose length is free, and `windows` the lengths at which some of them are cut."""
    inputs = anatomy.flow.inputs
    limits = {inputs[value]: (windows or {}).get(value) for value in growing}
    try:
        cross = list(_computed(anatomy.cross, batch))
        layers = list(_stored(anatomy, batch, limits) if anatomy.stores else _computed(anatomy.own, batch))
    except _UnknownSizeError:
        return Cache(gap="the sizes of its keys and values can't be worked out")
    returned = set(map(before_repeats, anatomy.flow.outputs))
    has_cache = bool(anatomy.stores) or before_repeats(anatomy.own[0].key) in returned
    if not anatomy.stores and _grows_an_input(anatomy):
        return Cache(gap="it keeps something else than the keys and values that its attention reads")
    return Cache(layers, cross, _state_bytes(anatomy, batch), is_hypothetical=not has_cache)


def _distinct_parts(sites: Sequence[Site]) -> Iterator[tuple[Site, list[Datum]]]:
    """Each site with its keys and values before any repeat, without those that an earlier site has read."""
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
    """Several layers may share a store, each with a part of its own or all reading the same."""
    readers: dict[tuple[Datum, ...], list[Site]] = {}
    stores = {store.held: store for store in anatomy.stores.values()}
    for site in anatomy.own:
        held = [anatomy.stores[part].held for part in (site.key, site.value) if part in anatomy.stores]
        if len(held) != 2:
            raise _UnknownSizeError
        readers.setdefault(tuple(dict.fromkeys(held)), []).append(site)
    if max(Counter(held for together in readers for held in together).values()) > 1:
        raise _UnknownSizeError
    for together, sites in readers.items():
        first, dtype = stores[together[0]], _dtype(together[0])
        if any(_dtype(held) != dtype for held in together):
            raise _UnknownSizeError
        axes = [stores[held].axis for held in together]
        if None in axes:
            layers = [layer.elements for layer in _computed(sites, batch)]
        else:
            layers = [sum(_share(_without_length(stores[held]), batch) for held in together)]
        capacity = None if first.held in growing else _capacity(anatomy, first, together, sum(layers) * batch)
        yield from (LayerCache(elements, dtype, growing.get(first.held), capacity) for elements in layers)


def _without_length(store: Store) -> int | None:
    shape, axis = store.join.shape, store.axis
    return None if not shape or axis is None else element_count(replace_dim(shape, axis, 1))


def _capacity(anatomy: Anatomy, first: Store, together: Sequence[Datum], each_token: int) -> int:
    """A graph that appends to a store of fixed size returns a longer one."""
    if (
        first.axis is not None
        and first.join in anatomy.flow.outputs
        and isinstance(n := first.join.dim(first.axis), int)
    ):
        return n
    return _share(sum(held.size or 0 for held in together), each_token)


def kept_lengths(anatomy: Anatomy, growing: Collection[Value], past: int) -> dict[Value, int]:
    """The stores that the graph cuts to their last tokens before it returns them, and their lengths."""
    values = {anatomy.flow.inputs[value]: value for value in growing}
    kept = {}
    for output in anatomy.flow.outputs:
        store = store_of(output, anatomy.tokens.sources) if isinstance(before_repeats(output).op, ops.Slice) else None
        if store and store.held in values and output.size and store.held.size:
            length, rest = divmod(output.size * past, store.held.size)
            if not rest and 1 < length <= past:  # a single token is the new one, which the caller appends
                kept[values[store.held]] = length
    return kept


def _grows_an_input(anatomy: Anatomy) -> bool:
    return any(store_of(output, anatomy.tokens.sources) for output in anatomy.flow.outputs)


def _state_bytes(anatomy: Anatomy, batch: int) -> Count:
    """Other inputs that the graph gives back in their own shape: the states of recurrent and convolution layers."""
    taken = {anatomy.tokens, *(store.held for store in anatomy.stores.values())}
    shapes, source_bits = {output.shape for output in anatomy.flow.outputs}, anatomy.source_bits
    others = [d for d in anatomy.flow.inputs.values() if d not in taken and not d.sources & source_bits]
    states = [d for d in others if len(d.shape or ()) >= 3 and d.shape in shapes and is_float(d.fact.dtype)]
    return Count(sum(datum.fact.nbytes or 0 for datum in states) // batch)
