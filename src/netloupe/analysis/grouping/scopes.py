"""Splits nodes by the scope that they are in, such that folding the scopes leaves no cycle."""

from __future__ import annotations

from collections import Counter
from heapq import heapify, heappop, heappush
from itertools import groupby
from typing import NamedTuple

from netloupe.analysis.grouping.skeleton import Skeleton

SMALLEST_FRAGMENT = 6


class Unit(NamedTuple):
    """The nodes of one scope, or a single node that is in none."""

    scope: str | None
    nodes: list[int]


def split_by_scope(skeleton: Skeleton, nodes: list[int], scopes: list[str | None]) -> list[Unit]:
    """The scopes' units in execution order. A scope that is left and re-entered is rejoined, or else split."""
    units = _runs(nodes, scopes)
    named = [unit.scope for unit in units if unit.scope is not None]
    if len(named) == len(set(named)):
        return units
    scope_of = dict(zip(nodes, scopes, strict=True))
    whole: dict[str | int, Unit] = {}
    for node, scope in scope_of.items():
        whole.setdefault(node if scope is None else scope, Unit(scope, [])).nodes.append(node)
    units = list(whole.values())
    untangled = []
    for knot in _strong_components(_successors(skeleton, units)):
        if len(knot) == 1:
            untangled.append(units[knot[0]])
        else:
            untangled += _untangle(sorted(node for unit in knot for node in units[unit].nodes), scope_of)
    return _in_execution_order(skeleton, untangled)


def _runs(nodes: list[int], scopes: list[str | None]) -> list[Unit]:
    units: list[Unit] = []
    for node, scope in zip(nodes, scopes, strict=True):
        if scope is not None and units and units[-1].scope == scope:
            units[-1].nodes.append(node)
        else:
            units.append(Unit(scope, [node]))
    return units


def _untangle(nodes: list[int], scope_of: dict[int, str | None]) -> list[Unit]:
    """Cut scopes that feed each other into stretches of the execution order.

    Nodes in no scope, or alone in theirs, join the scope that surrounds them.
    """
    sizes = Counter(scope_of[node] for node in nodes)
    scopes = [scope_of[node] if sizes[scope_of[node]] > 1 else None for node in nodes]
    stretches = [(scope, len(list(same))) for scope, same in groupby(scopes)]
    mended: list[str | None] = []
    for at, (scope, length) in enumerate(stretches):
        is_enclosed = scope is None and 0 < at < len(stretches) - 1 and stretches[at - 1][0] == stretches[at + 1][0]
        mended += [stretches[at - 1][0] if is_enclosed else scope] * length
    units = []
    for unit in _runs(nodes, mended):
        if len(unit.nodes) >= min(SMALLEST_FRAGMENT, sizes[unit.scope]):
            units.append(unit)
        else:
            units += [Unit(None, [node]) for node in unit.nodes]
    return units


def _successors(skeleton: Skeleton, units: list[Unit]) -> list[list[int]]:
    unit_of = {node: index for index, unit in enumerate(units) for node in unit.nodes}
    successors: list[list[int]] = [[] for _ in units]
    for node, unit in unit_of.items():
        for source in skeleton.sources[node]:
            if unit_of.get(source, unit) != unit:
                successors[unit_of[source]].append(unit)
    return successors


def _strong_components(successors: list[list[int]]) -> list[list[int]]:
    """Kosaraju's two passes, without recursion."""
    finished: list[int] = []
    seen = set()
    stack = list(range(len(successors)))
    while stack:
        unit = stack.pop()
        if unit < 0:
            finished.append(~unit)
        elif unit not in seen:
            seen.add(unit)
            stack += [~unit, *successors[unit]]
    predecessors: list[list[int]] = [[] for _ in successors]
    for unit, others in enumerate(successors):
        for other in others:
            predecessors[other].append(unit)
    components = []
    for root in reversed(finished):
        if root in seen:
            seen.remove(root)
            component = [root]
            for unit in component:
                found = seen.intersection(predecessors[unit])
                seen -= found
                component += found
            components.append(component)
    return components


def _in_execution_order(skeleton: Skeleton, units: list[Unit]) -> list[Unit]:
    units = sorted(units, key=lambda unit: unit.nodes[0])
    successors = _successors(skeleton, units)
    waiting = Counter(other for others in successors for other in others)
    ready = [unit for unit in range(len(units)) if not waiting[unit]]
    heapify(ready)
    ordered = []
    while ready:
        unit = heappop(ready)
        ordered.append(units[unit])
        for other in successors[unit]:
            waiting[other] -= 1
            if not waiting[other]:
                heappush(ready, other)
    return ordered
