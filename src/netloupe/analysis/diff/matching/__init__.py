"""Finds each vertex's partner in the other graph. A pair is only a proposal, which `comparing` then checks.

Vertices are paired by these signs, the most reliable first: (1) the same name, except generated ones such as `conv_12`
whose numbers have shifted; (2) the same weights; (3) the same vertices before or after them; (4) kernels that are
strongly correlated; (5) the same family, next to vertices that are paired already.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from netloupe.analysis.diff.graph.vertices import Vertex
from netloupe.analysis.diff.matching.adjacency import Adjacency
from netloupe.analysis.diff.matching.growing import Grower
from netloupe.analysis.diff.matching.keys import Keys, coarse_keys, converted_keys, exact_keys, may_match

Pair = tuple[Vertex, Vertex]

_TOLERATED_CONTRADICTIONS = 0.02
_NUMBERED = re.compile(r"[A-Za-z_]*[0-9]+")


def match_vertices(left: Sequence[Vertex], right: Sequence[Vertex], is_converted: bool) -> None:
    """Pairs the vertices by setting `Vertex.partner`. The inputs must be paired already."""
    both = [*left, *right]
    fine = converted_keys(both) if is_converted else exact_keys(both)
    if not is_converted and _are_copies(left, right, fine):
        _pair(zip(left, right, strict=True))
        return
    _pair(pair for pair in _by_name(left, right, fine) if may_match(*pair))
    if not is_converted:
        weighted = ([v for v in _unpaired(side) if any(c.has_values for c in v.constants)] for side in (left, right))
        _pair(_unique(next(weighted), next(weighted), fine.get))
    if not (_unpaired(left) and _unpaired(right)):
        return
    whole = Adjacency(left), Adjacency(right)
    if not is_converted:
        _pair_by_structure(*whole, fine)
        if not (_unpaired(left) and _unpaired(right)):
            return
    _pair(_similar_kernels(_unpaired(left), _unpaired(right)))
    coarse = coarse_keys(both)
    if any(any(not _is_fusable(vertex) for vertex in _unpaired(side)) for side in (left, right)):
        cores = Adjacency(left, _is_fusable), Adjacency(right, _is_fusable)
        _pair_by_structure(*cores, coarse)
        Grower(*cores, fine, coarse).grow_from(left)
    grower = Grower(*whole, fine, coarse)
    grower.grow_from(left)
    # The remaining vertices have no paired neighbour: they are isolated, or all their neighbours have changed.
    for keys in (fine, coarse):
        for first, second in _in_order(_unpaired(left), _unpaired(right), keys):
            if _is_distinctive(first) and _is_distinctive(second) and not first.partner and not second.partner:
                _pair([(first, second)])
                grower.grow_from([first])


def match_by_structure(left: Sequence[Vertex], right: Sequence[Vertex]) -> None:
    """A second attempt at pairing that ignores names. Pointwise vertices are left for `comparing` to pair."""
    both = [*left, *right]
    fine, coarse = converted_keys(both), coarse_keys(both)
    _pair(_similar_kernels(left, right))
    for skip in (_is_fusable, lambda vertex: vertex.is_pointwise):
        sides = Adjacency(left, skip), Adjacency(right, skip)
        _pair_by_structure(*sides, fine)
        Grower(*sides, fine, coarse).grow_from(left)


def _is_fusable(vertex: Vertex) -> bool:
    """Whether a converter may fuse this vertex into a neighbour."""
    return len(vertex.edges) == 1 and (vertex.is_pointwise or vertex.family == "pad")


def _is_distinctive(vertex: Vertex) -> bool:
    """Whether a vertex can be paired on its own, without support from its neighbours."""
    return vertex.kernel is not None or (not vertex.edges and vertex.family != "input")


def _pair(pairs: Iterable[Pair]) -> None:
    for first, second in pairs:
        if first.partner is None and second.partner is None and first.family != "input":
            first.partner, second.partner = second, first


def _unpaired(vertices: Iterable[Vertex]) -> list[Vertex]:
    return [vertex for vertex in vertices if vertex.partner is None]


def _grouped(vertices: Iterable[Vertex], key: Callable[[Vertex], Hashable]) -> dict[Hashable, list[Vertex]]:
    groups: dict[Hashable, list[Vertex]] = {}
    for vertex in vertices:
        groups.setdefault(key(vertex), []).append(vertex)
    groups.pop(None, None)
    return groups


def _unique(left: Iterable[Vertex], right: Iterable[Vertex], key: Callable[[Vertex], Hashable]) -> list[Pair]:
    """Pairs the vertices whose key occurs exactly once on each side. A key of `None` never pairs."""
    others = _grouped(right, key)
    groups = ((group, others.get(value, ())) for value, group in _grouped(left, key).items())
    return [(ours[0], theirs[0]) for ours, theirs in groups if len(ours) == len(theirs) == 1]


def _in_order(left: Iterable[Vertex], right: Iterable[Vertex], keys: Keys) -> Iterator[Pair]:
    others = _grouped(right, keys.get)
    for value, group in _grouped(left, keys.get).items():
        yield from zip(group, others.get(value, ()), strict=False)


def _are_copies(left: Sequence[Vertex], right: Sequence[Vertex], keys: Keys) -> bool:
    def listing(vertices: Sequence[Vertex]) -> list[object]:
        edges = [(v.index, edge.source.index, edge.port) for v in vertices for edge in v.edges]
        return [[keys[vertex] for vertex in vertices], edges]

    has_inputs_in_order = all(v.partner and v.partner.index == v.index for v in left if v.family == "input")
    return len(left) == len(right) and has_inputs_in_order and listing(left) == listing(right)


def _similar_kernels(left: Sequence[Vertex], right: Sequence[Vertex]) -> list[Pair]:
    ours, theirs = ([v for v in side if v.kernel and v.kernel.has_values] for side in (left, right))
    if not (ours and theirs):
        return []
    from netloupe.analysis.diff.matching.kernels import similar_kernels

    return list(similar_kernels(ours, theirs))


def _by_name(left: Sequence[Vertex], right: Sequence[Vertex], keys: Keys) -> list[Pair]:
    """Pairs vertices by name. Returns nothing if the names look like generated counters that have shifted."""
    pairs = _unique(left, right, lambda vertex: (vertex.name, vertex.family) if vertex.name else None)
    if len(pairs) < min(len(left), len(right)) / 2:  # most were renamed, so numbered names agree by chance
        pairs = [pair for pair in pairs if not _NUMBERED.fullmatch(pair[0].name)]
    doubtful = [pair for pair in pairs if keys[pair[0]] != keys[pair[1]]]
    if not doubtful:
        return pairs
    on_left, on_right = {keys[vertex] for vertex in left}, {keys[vertex] for vertex in right}
    contradictions = sum(keys[a] in on_right and keys[b] in on_left for a, b in doubtful)
    # Weights that are stored differently have different keys, but similar kernels still reveal the true pairs.
    sure = {vertex for pair in pairs for vertex in pair}.difference(*doubtful)
    twins = _similar_kernels(*([vertex for vertex in side if vertex not in sure] for side in (left, right)))
    misnamed = {vertex for a, b in twins if a.name != b.name for vertex in (a, b)}
    kept = [pair for pair in pairs if misnamed.isdisjoint(pair)]
    contradictions = max(contradictions, len(pairs) - len(kept))
    return kept if contradictions <= max(1, _TOLERATED_CONTRADICTIONS * len(pairs)) else []


def _pair_by_structure(left: Adjacency, right: Adjacency, keys: Keys) -> None:
    """Pairs by hashes of ancestors and descendants. One edit leaves at least one of a vertex's two hashes unchanged."""
    before = left.ancestor_hashes(keys) | right.ancestor_hashes(keys)
    after = left.descendant_hashes(keys) | right.descendant_hashes(keys)
    _pair(_unique(left.vertices, right.vertices, lambda vertex: (before[vertex], after[vertex])))
    # A vertex without readers has no descendants, so that hash is no evidence.
    by_descendants = [pair for pair in _unique(left.vertices, right.vertices, after.get) if left.readers[pair[0]]]
    pairs = dict.fromkeys([*_unique(left.vertices, right.vertices, before.get), *by_descendants])
    # Where the two hashes disagree, an edit has made a vertex look like another, so leave it to the neighbours.
    claims = Counter(vertex for pair in pairs for vertex in pair)
    _pair(pair for pair in pairs if claims[pair[0]] == claims[pair[1]] == 1)
