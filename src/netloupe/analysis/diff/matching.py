"""Finding each layer's counterpart: from the surest evidence to the weakest. It sets `Vertex.partner`."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from netloupe.analysis.diff.kernels import similar_kernels
from netloupe.analysis.diff.signatures import Keys, Web, ancestry, likeness, outline, portrait, posterity, web_of
from netloupe.analysis.diff.spreading import Spreader
from netloupe.analysis.diff.vertex import Vertex

Pair = tuple[Vertex, Vertex]

_TOLERATED_CONTRADICTIONS = 0.02


def match_vertices(left: Sequence[Vertex], right: Sequence[Vertex], is_converted: bool) -> list[Pair]:
    """Returns the layers that share a name but are left unmatched, being of different families."""
    outlines = {vertex: outline(vertex) for vertex in (*left, *right)}
    portraits = {vertex: (likeness if is_converted else portrait)(vertex) for vertex in outlines}
    whole = _webs(left, right, lambda vertex: is_converted and vertex.completes_a_norm)
    if not is_converted and _are_copies(*whole, portraits):
        _pair(zip(left, right, strict=True))
        return []
    namesakes = _namesakes(left, right, portraits)
    _pair(pair for pair in namesakes if pair[0].may_match(pair[1]))
    if not is_converted:
        _pair(_unique(left, right, lambda v: portraits[v] if any(t.has_data for t in v.weights) else None))
        _pair_by_structure(*whole, portraits)
    _pair(similar_kernels(_single(left), _single(right)))
    cores = _webs(left, right, lambda vertex: vertex.is_fusable)
    _pair_by_structure(*cores, outlines)
    _pair(_unique(_single(left), _single(right), lambda vertex: vertex.node is None or None))
    Spreader(*cores, portraits, outlines).spread_from(left)
    spreader = Spreader(*whole, portraits, outlines)
    spreader.spread_from(left)
    # What is left has no matched neighbour: islands, and layers whose surroundings have all changed.
    for keys in (portraits, outlines):
        for first, second in _in_order(_single(left), _single(right), keys):
            if _may_stand_alone(first) and _may_stand_alone(second) and not first.partner and not second.partner:
                _pair([(first, second)])
                spreader.spread_from([first])
    return [(first, second) for first, second in namesakes if first.node and not first.partner and not second.partner]


def _webs(left: Sequence[Vertex], right: Sequence[Vertex], skip: Callable[[Vertex], bool]) -> tuple[Web, Web]:
    return web_of(left, skip), web_of(right, skip)


def _may_stand_alone(vertex: Vertex) -> bool:
    """Whether it is distinct enough to be matched without a word from its neighbours."""
    return not vertex.links or (not vertex.is_fusable and any(tensor.role == "weight" for tensor in vertex.weights))


def _pair(pairs: Iterable[Pair]) -> None:
    for first, second in pairs:
        if first.partner is None and second.partner is None:
            first.partner, second.partner = second, first


def _single(vertices: Iterable[Vertex]) -> list[Vertex]:
    return [vertex for vertex in vertices if vertex.partner is None]


def _grouped(vertices: Iterable[Vertex], key: Callable[[Vertex], Hashable]) -> dict[Hashable, list[Vertex]]:
    groups: defaultdict[Hashable, list[Vertex]] = defaultdict(list)
    for vertex in vertices:
        groups[key(vertex)].append(vertex)
    groups.pop(None, None)
    return groups


def _unique(left: Iterable[Vertex], right: Iterable[Vertex], key: Callable[[Vertex], Hashable]) -> list[Pair]:
    """The pairs whose key no other vertex has. `None` is no key."""
    others = _grouped(right, key)
    groups = ((group, others.get(value, ())) for value, group in _grouped(left, key).items())
    return [(ours[0], theirs[0]) for ours, theirs in groups if len(ours) == len(theirs) == 1]


def _in_order(left: Iterable[Vertex], right: Iterable[Vertex], keys: Keys) -> Iterator[Pair]:
    others = _grouped(right, lambda vertex: (keys[vertex],))
    for value, group in _grouped(left, lambda vertex: (keys[vertex],)).items():
        yield from zip(group, others.get(value, ()), strict=False)


def _are_copies(left: Web, right: Web, keys: Keys) -> bool:
    def listing(web: Web) -> list[Hashable]:
        return [(keys[v], *((source.index, port) for source, port in web.sources[v])) for v in web.vertices]

    return len(left.vertices) == len(right.vertices) and listing(left) == listing(right)


def _namesakes(left: Sequence[Vertex], right: Sequence[Vertex], keys: Keys) -> list[Pair]:
    """Pairs by name, unless the names are mere counters that have shifted."""
    pairs = _unique(left, right, lambda vertex: (vertex.name, vertex.node is None) if vertex.name else None)
    on_left, on_right = {keys[vertex] for vertex in left}, {keys[vertex] for vertex in right}
    contradictions = sum(keys[a] != keys[b] and keys[a] in on_right and keys[b] in on_left for a, b in pairs)
    # Weights that are stored another way equal nothing, but their kernels still tell whose they are.
    sure = {vertex for a, b in pairs if keys[a] == keys[b] for vertex in (a, b)}
    doubtful = ([vertex for vertex in side if vertex not in sure] for side in (left, right))
    twins = similar_kernels(*doubtful) if any(a not in sure for a, _ in pairs) else ()
    misnamed = {vertex for a, b in twins if a.name != b.name for vertex in (a, b)}
    kept = [pair for pair in pairs if misnamed.isdisjoint(pair)]
    contradictions = max(contradictions, len(pairs) - len(kept))
    return kept if contradictions <= max(1, _TOLERATED_CONTRADICTIONS * len(pairs)) else []


def _pair_by_structure(left: Web, right: Web, keys: Keys) -> None:
    """A layer is either not after an edit or not before it, so one of its two hashes is unchanged."""
    before = ancestry(left, keys) | ancestry(right, keys)
    after = posterity(left, keys) | posterity(right, keys)
    _pair(_unique(left.vertices, right.vertices, lambda vertex: (before[vertex], after[vertex])))
    # A last layer has no posterity to vouch for it.
    by_posterity = [pair for pair in _unique(left.vertices, right.vertices, after.get) if left.readers[pair[0]]]
    pairs = dict.fromkeys([*_unique(left.vertices, right.vertices, before.get), *by_posterity])
    # Where the two disagree, an edit has made a layer look like another, and the neighbours must decide.
    claims = Counter(vertex for pair in pairs for vertex in pair)
    _pair(pair for pair in pairs if claims[pair[0]] == claims[pair[1]] == 1)
