"""The groups of a graph, and which of them to fold."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from functools import cached_property
from typing import Literal

from msgspec import Struct

from netloupe.analysis.grouping.signatures import signatures
from netloupe.model.graph import Graph

NO_GROUP = -1

Kind = Literal["scope", "block", "run", "period"]

SMALL_GRAPH = 300
"""A graph with up to this many cards opens unfolded."""
SMALL_TREE = 60
"""The equivalent of `SMALL_GRAPH` for a tree of modules, or of weights alone."""
DOMINANT_SHARE = 1 / 4
"""A group with more than this share of the layers opens unfolded. A run, whose name says more, needs twice that."""
FEWEST_CARDS = 8
MOST_CARDS = 300
BUSY_GRAPH = 30
SMALLEST_FRAME = 5
"""Fewest cards in a frame, in a graph of more than `BUSY_GRAPH` cards. A smaller frame is clutter."""


class Group(Struct, frozen=True):
    id: str
    """An id that is unique in the graph, and the same whenever the file is read, whatever the input sizes."""
    name: str
    """Such as "layer.0", "residual block" or "residual block × 16"."""
    kind: Kind
    """A "scope" is named by the file. A "block" is found in the wiring. A "run" is a repetition, and a "period" is one
    repeat of a run, where that consists of several layers or groups.
    """
    parent: int
    size: int
    """The number of layers in the group, at any depth."""
    repeats: int = 1


class Grouping(Struct, frozen=True, dict=True):
    """The groups of one graph. Groups are identified by their index in `groups`, and nodes by `node.index`.

    Whichever groups are folded, an acyclic graph stays acyclic. Input and output layers are in no group, and a fork or
    an in-place layer is always in the same group as the layer that it reads.
    """

    graph: Graph
    groups: list[Group]
    """The groups in pre-order: each is followed by those inside it. Siblings are in execution order."""
    node_groups: list[int]
    """For each node, its innermost group, or `NO_GROUP`."""
    main_nodes: list[int]
    """The nodes that take a card of their own: all but constants, forks and in-place layers."""

    @cached_property
    def index_of(self) -> dict[str, int]:
        """Each group's index, by id."""
        return {group.id: index for index, group in enumerate(self.groups)}

    @cached_property
    def members(self) -> list[list[int]]:
        """For each group, its nodes at any depth, in execution order."""
        members: list[list[int]] = [[] for _ in self.groups]
        parents = [group.parent for group in self.groups]
        for node, group in enumerate(self.node_groups):
            while group != NO_GROUP:
                members[group].append(node)
                group = parents[group]
        return members

    @cached_property
    def signatures(self) -> list[int]:
        """For each group, a number shared by groups with equal operators, attributes, weight shapes and wiring."""
        return signatures(self.graph, self.members)

    @cached_property
    def copy_counts(self) -> list[int]:
        """For each group, the number of groups that have its signature, itself included."""
        counts = Counter(self.signatures)
        return [counts[signature] for signature in self.signatures]

    def gets_frame(self, group: int) -> bool:
        """Whether a group gets a frame in an unfolded graph: few edges cross it, and it is not a repetition."""
        if self.groups[group].kind in ("run", "period"):
            return False
        cards = len(set(self.members[group]).intersection(self.main_nodes))
        if len(self.main_nodes) > BUSY_GRAPH and not SMALLEST_FRAME <= cards <= len(self.main_nodes) / 2:
            return False
        nodes = {self.graph.nodes[node] for node in self.members[group]}
        read = {value.producer for node in nodes for value in node.inputs if value.constant is None}
        leaving = {node for node in nodes for value in node.outputs if not nodes.issuperset(value.consumers)}
        return len(read - nodes) <= 2 and len(leaving) <= 1

    def lineage(self, group: int) -> list[int]:
        """A group and those around it, outermost first."""
        groups = []
        while group != NO_GROUP:
            groups.append(group)
            group = self.groups[group].parent
        return groups[::-1]

    def covers(self, folded: Collection[int]) -> list[int]:
        """For each node, the outermost folded group that hides it, or `NO_GROUP`."""
        cover = [NO_GROUP] * (len(self.groups) + 1)
        for index, group in enumerate(self.groups):
            outer = cover[group.parent]
            cover[index] = index if outer == NO_GROUP and index in folded else outer
        return [cover[group] for group in self.node_groups]

    def folded_below(self, depth: int) -> frozenset[int]:
        """The groups to fold so that `depth` levels stay open."""
        depths = [0] * (len(self.groups) + 1)
        for index, group in enumerate(self.groups):
            depths[index] = depths[group.parent] + 1
        return frozenset(index for index in range(len(self.groups)) if depths[index] > depth)

    @cached_property
    def default_folded(self) -> frozenset[int]:
        """The groups that start folded: none in a small graph, and otherwise all but those that dominate it.

        Groups inside a folded one are folded too, so that it opens one level at a time.
        """
        is_tree = self.graph.has_modules or not any(node.inputs for node in self.graph.nodes)
        if len(self.main_nodes) <= (SMALL_TREE if is_tree else SMALL_GRAPH):
            return frozenset()
        children = Counter(group.parent for group in self.groups)
        cards = children + Counter(self.node_groups[node] for node in self.main_nodes)
        shown, opened = cards[NO_GROUP], {NO_GROUP}
        # A group is bigger than any inside it, so it comes up first.
        for index in sorted(range(len(self.groups)), key=lambda index: -self.groups[index].size):
            group = self.groups[index]
            share = DOMINANT_SHARE * (2 if group.kind == "run" else 1)
            if shown >= FEWEST_CARDS and group.size <= share * len(self.node_groups):
                continue
            is_blank = shown < FEWEST_CARDS and group.size > len(self.node_groups) / 2
            if group.parent in opened and (is_blank or shown + cards[index] <= MOST_CARDS):
                opened.add(index)
                shown += cards[index] - 1
        return frozenset(range(len(self.groups))) - opened
