"""Builds the tree of groups: scopes from the outside in, then blocks and runs where a scope has too many items."""

from __future__ import annotations

import re
from collections import Counter

from msgspec.structs import replace

from netloupe.analysis.grouping.blocks import gather_blocks
from netloupe.analysis.grouping.paths import scope_paths
from netloupe.analysis.grouping.repeats import gather_runs
from netloupe.analysis.grouping.scopes import split_by_scope
from netloupe.analysis.grouping.skeleton import Draft, Item, Skeleton
from netloupe.analysis.grouping.tree import NO_GROUP, SMALL_TREE, Group, Grouping
from netloupe.model.graph import Graph
from netloupe.model.unique_names import UniqueNames

FEW_ITEMS = 12
"""This many items or fewer need no further grouping. For a graph with modules, `SMALL_TREE` is the limit."""
MANY_ITEMS = 100
"""A scope with more items than this is also searched for blocks."""

_NUMBERING = re.compile(r"[._]?[0-9]+[a-z]?(?![a-z])")


def group_graph(graph: Graph) -> Grouping:
    """The groups of a graph, in linear time. Shapes play no part, so none are worked out."""
    skeleton = Skeleton(graph)
    items = _Drafter(skeleton, SMALL_TREE if graph.has_modules else FEW_ITEMS).items(skeleton.main, 0)
    tree = _Tree(skeleton)
    tree.add(_without_wrapper(_without_terminals(skeleton, items)), NO_GROUP, "")
    tree.add_followers_and_satellites()
    return Grouping(graph, tree.sized_groups(), tree.node_groups, skeleton.main)


class _Drafter:
    def __init__(self, skeleton: Skeleton, few_items: int) -> None:
        self._skeleton = skeleton
        self._few_items = few_items
        paths = scope_paths([skeleton.nodes[node] for node in skeleton.main])
        self._paths = {
            node: () if skeleton.is_terminal(node) else path for node, path in zip(skeleton.main, paths, strict=True)
        }

    def items(self, nodes: list[int], depth: int) -> list[Item]:
        """The contents of a scope that is `depth` levels deep. Paths are short, which bounds the recursion."""
        paths = self._paths
        scopes = [paths[node][depth] if len(paths[node]) > depth else None for node in nodes]
        items: list[Item] = []
        for scope, members in split_by_scope(self._skeleton, nodes, scopes):
            if scope is None or len(members) == 1:
                items += members
            else:
                items.append(_scope(scope, self.items(members, depth + 1)))
        is_vague = depth == 0 or len(items) > MANY_ITEMS
        if is_vague and len(items) > self._few_items:
            items = gather_blocks(self._skeleton, items)
        if len(items) > self._few_items:
            items = gather_runs(self._skeleton, items, is_vague)
        return items


def unnumbered(name: str) -> str:
    """A name without its numbering: "layers" for "layers.3", and "res" for "res3b"."""
    return _NUMBERING.sub("", name)


def _scope(name: str, items: list[Item]) -> Draft:
    """Drafts a scope. If its only item is another group, the two are merged."""
    repeat_key = unnumbered(name) or "block"
    only = items[0]
    if len(items) > 1 or isinstance(only, int):
        return Draft(name, "scope", items, repeat_key)
    if only.kind == "scope":
        return Draft(f"{name}/{only.name}", "scope", only.items, f"{repeat_key}/{only.repeat_key}")
    return Draft(name, "scope", only.items, repeat_key)


def _without_terminals(skeleton: Skeleton, items: list[Item]) -> list[Item]:
    """Takes input and output layers out of the groups, so that they stay visible when groups are folded."""
    kept: list[Item] = []
    for item in items:
        if isinstance(item, int):
            kept += [] if skeleton.is_terminal(item) else [item]
        else:
            item.items = _without_terminals(skeleton, item.items)
            kept += [item] if len(item.items) > 1 else item.items
    return kept


def _without_wrapper(items: list[Item]) -> list[Item]:
    """Unwraps a single group that contains everything, since it adds no information."""
    return items[0].items if len(items) == 1 and not isinstance(items[0], int) else items


class _Tree:
    def __init__(self, skeleton: Skeleton) -> None:
        self._skeleton = skeleton
        self._groups: list[Group] = []
        self._ids = UniqueNames("#", first=2)
        self.node_groups = [NO_GROUP] * len(skeleton.nodes)

    def add(self, items: list[Item], parent: int, scope: str) -> None:
        for item in items:
            if isinstance(item, int):
                self.node_groups[item] = parent
                continue
            # A group without a name is identified by its first layer, so that edits elsewhere keep its id.
            is_scope = item.kind == "scope"
            base_id = scope + item.name if is_scope else f"{item.kind}:{self._skeleton.nodes[item.nodes[0]].name}"
            self._groups.append(Group(self._ids.take(base_id), item.name, item.kind, parent, 0, item.repeats))
            self.add(item.items, len(self._groups) - 1, base_id + "/" if is_scope else scope)

    def add_followers_and_satellites(self) -> None:
        skeleton, homes = self._skeleton, self.node_groups
        readers: dict[int, set[int]] = {satellite: set() for satellite in sorted(skeleton.satellites, reverse=True)}
        for node, leader in zip(skeleton.nodes, skeleton.leaders, strict=True):
            if leader in readers:
                others = [other for value in node.outputs for other in value.consumers if other.graph is node.graph]
                readers[leader].update(skeleton.leaders[other.index] for other in others)
        for satellite, nodes in readers.items():
            homes[satellite] = self._common_ancestor({homes[node] for node in nodes if node != satellite})
        homes[:] = [homes[leader] for leader in skeleton.leaders]

    def _common_ancestor(self, groups: set[int]) -> int:
        """The innermost group that holds all of these. A parent's index is below its children's."""
        outer, inner = min(groups, default=NO_GROUP), max(groups, default=NO_GROUP)
        while inner > outer:
            inner = self._groups[inner].parent
        return inner

    def sized_groups(self) -> list[Group]:
        sizes = Counter(self.node_groups)
        for index in range(len(self._groups) - 1, -1, -1):
            sizes[self._groups[index].parent] += sizes[index]
        return [replace(group, size=sizes[index]) for index, group in enumerate(self._groups)]
