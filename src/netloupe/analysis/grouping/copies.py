"""Blocks that occur several times with the same operators, settings, wiring and shapes. docs/memory.md defines them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from netloupe.analysis.cost import sum_costs
from netloupe.analysis.figures import Figure, Sum
from netloupe.analysis.grouping.building import unnumbered
from netloupe.analysis.grouping.signatures import is_work, signatures
from netloupe.analysis.grouping.tree import NO_GROUP, Grouping
from netloupe.analysis.shown_costs import shown_macs
from netloupe.model import Node

FEWEST_LAYERS = 3
"""Fewest layers in a block. A smaller group, such as a product with its bias, does not count."""

_NUMBER = re.compile(r"([0-9]+(?:,[0-9]{3})*)")


class BlockCost(NamedTuple):
    layers: int
    parameters: Sum
    macs: Figure


class Copies:
    """Finds the identical groups of a graph. This infers the graph's shapes."""

    def __init__(self, grouping: Grouping) -> None:
        self.grouping = grouping
        graph = grouping.graph
        sized = graph.sample_costs()
        # Files give each value's open sizes new names. Expressed in the free sizes, those of copies are equal.
        self._table = sized.table if sized else graph.analyse()
        self.signatures = signatures(graph, grouping.members, self._table)
        """For each group, a number that it shares with its copies."""

    def among_siblings(self) -> list[tuple[int, list[int]]]:
        """The sets of identical sibling groups at every depth, each as (parent, copies).

        A long run is split into parts. Copies that make up most of a scope's blocks are collected across those parts.
        """
        grouping = self.grouping
        scopes = {group: self._outside_runs(group) for group in self._candidates}
        totals = Counter(scopes.values())
        sets = _gathered(self._candidates, lambda group: (scopes[group], self.signatures[group]))
        found = []
        for copies in sets:
            if 2 * len(copies) > totals[scopes[copies[0]]]:
                shared = set(grouping.lineage(copies[0])[:-1]) & set(grouping.lineage(copies[-1]))
                found.append((max(shared, default=NO_GROUP), copies))
            else:
                parts = _gathered(copies, lambda group: grouping.groups[group].parent)
                found += [(grouping.groups[part[0]].parent, part) for part in parts]
        return [(parent, copies) for parent, copies in found if self._is_series(copies)]

    def outermost(self) -> list[list[int]]:
        """The sets of copies anywhere in the graph, without those that are parts of larger ones."""
        grouping, listed = self.grouping, set[int]()
        found = []
        sets = _gathered(self._candidates, self.signatures.__getitem__)
        for copies in sorted(sets, key=lambda copies: -self._works[copies[0]]):
            free = [group for group in copies if listed.isdisjoint(grouping.lineage(group))]
            if len(free) > 1:
                listed.update(free)
                found.append(free)
        return sorted(found)

    def nodes(self, groups: Iterable[int]) -> list[Node]:
        return [self.grouping.graph.nodes[node] for group in groups for node in self.grouping.members[group]]

    def first_layer(self, group: int) -> Node:
        """A group's first layer that works on data. The layers that make its weights may come long before."""
        nodes = self.nodes([group])
        return next((node for node in nodes if node.index in self._main), nodes[0])

    def cost(self, groups: Sequence[int]) -> BlockCost:
        """The total cost of some groups. A weight that they share counts once."""
        nodes = self.nodes(groups)
        return BlockCost(len(nodes), sum_costs(nodes).parameters, shown_macs(nodes))

    def has_known_shapes(self, group: int) -> bool:
        """Whether all of a group's shapes are known. If not, its copies may differ in the unknown ones."""
        facts = (self._table.facts.get(v) for node in self.nodes([group]) for v in node.outputs if not v.absent)
        return all(fact and fact.shape is not None and None not in fact.shape for fact in facts)

    @cached_property
    def _main(self) -> set[int]:
        return set(self.grouping.main_nodes)

    @cached_property
    def _works(self) -> list[int]:
        """For each group, the number of its layers that compute: all but forks and constants."""
        works = [is_work(node) for node in self.grouping.graph.nodes]
        return [sum(map(works.__getitem__, nodes)) for nodes in self.grouping.members]

    @cached_property
    def _candidates(self) -> list[int]:
        """The groups that can be copies: those that are large enough, except runs, which are repetitions of blocks."""
        groups = enumerate(self.grouping.groups)
        return [index for index, group in groups if group.kind != "run" and self._works[index] >= FEWEST_LAYERS]

    def _is_series(self, copies: Sequence[int]) -> bool:
        """Whether copies are worth merging. Two with distinct names, such as "left" and "right", are clearer apart."""
        names = {unnumbered(self.grouping.groups[group].name) for group in copies[:2]}
        return len(copies) > 2 or (len(copies) == 2 and len(names) == 1)

    def _outside_runs(self, group: int) -> int:
        """The innermost enclosing group that is not a run."""
        groups = self.grouping.groups
        parent = groups[group].parent
        while parent != NO_GROUP and groups[parent].kind == "run":
            parent = groups[parent].parent
        return parent


def _gathered(groups: Iterable[int], key: Callable[[int], Hashable]) -> Iterable[list[int]]:
    sets: dict[Hashable, list[int]] = {}
    for group in groups:
        sets.setdefault(key(group), []).append(group)
    return sets.values()


def common_name(names: Sequence[str]) -> str:
    """One name for several, such as "layers.0–27 (Block)" or "res3b … res3d"."""
    if len(set(names)) == 1:
        return names[0]
    parts = [_NUMBER.split(name) for name in names]
    columns = list(zip(*parts, strict=True)) if len(set(map(len, parts))) == 1 else []
    varying = [place for place, column in enumerate(columns) if len(set(column)) > 1]
    if len(varying) != 1 or varying[0] % 2 == 0 or max(map(len, columns[varying[0]])) > 20:
        return f"{names[0]}{', ' if len(names) == 2 else ' … '}{names[-1]}"
    (place,), first = varying, parts[0]
    texts = columns[place]
    if all(b == a + 1 for a, b in pairwise(int(text.replace(",", "")) for text in texts)):
        numbers = f"{texts[0]}–{texts[-1]}"
    else:
        numbers = ", ".join(texts if len(texts) <= 4 else [*texts[:2], "…", texts[-1]])
    return "".join([*first[:place], numbers, *first[place + 1 :]])
