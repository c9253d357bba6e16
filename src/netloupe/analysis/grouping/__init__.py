"""A tree of groups over a graph's layers, from containers, names and repeated structure."""

from netloupe.analysis.grouping.building import group_graph
from netloupe.analysis.grouping.tree import NO_GROUP, Group, Grouping

__all__ = ["NO_GROUP", "Group", "Grouping", "group_graph"]
