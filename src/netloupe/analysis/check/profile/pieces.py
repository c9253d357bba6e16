"""Partitions a graph into the pieces that run alternately on a target and on the CPU."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from netloupe.model import Graph, Node


class Pieces(NamedTuple):
    on_target: int
    on_cpu: int


def turns(graph: Graph, on_target: Mapping[Node, bool], *, target_first: bool) -> dict[Node, int]:
    """The earliest turn in which each layer can run, when the two processors take turns.

    Layers that are missing from `on_target` compute nothing, so they run in the same turn as their inputs.
    """
    turn: dict[Node, int] = {}
    for node in graph.nodes:
        ready = max((turn.get(value.producer, 0) for value in node.inputs if value.producer), default=0)
        is_others_turn = node in on_target and (ready % 2 == 0) != (on_target[node] == target_first)
        turn[node] = ready + is_others_turn
    return turn


def count_pieces(graph: Graph, on_target: Mapping[Node, bool]) -> Pieces:
    """Counts the pieces of the best valid partition: the fewest on the target, and then the fewest on the CPU.

    Running each layer as early as possible gives the fewest turns, so the only choice is which processor begins.
    """

    def count(target_first: bool) -> Pieces:
        used = {
            (on_target[n], i) for n, i in turns(graph, on_target, target_first=target_first).items() if n in on_target
        }
        targets = sum(is_target for is_target, _ in used)
        return Pieces(targets, len(used) - targets)

    return min(count(False), count(True))
