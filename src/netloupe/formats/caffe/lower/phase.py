"""Whether a layer runs as in training. That changes what Dropout and the batch normalisations compute."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from netloupe.formats.caffe.graphs import Plan
from netloupe.ops import Builder, Layer, Slot


class Phase(NamedTuple):
    """Decides the phase of a model's layers, from its graphs."""

    has_training: bool = False
    is_snapshot: bool = False
    """Whether the file is a snapshot. Caffe saves each layer's last phase there, but obeys that only in a prototxt."""

    @staticmethod
    def of(plans: Sequence[Plan]) -> Phase:
        return Phase(any(plan.name == "TRAIN" for plan in plans), plans[0].net.is_binary)

    def is_training(self, layer: Layer) -> bool:
        if layer.states("phase") and not self.is_snapshot:
            return bool(layer.raw("phase") == "TRAIN")
        graph = layer.node.graph if self.has_training else None  # reading `node` disables the reuse of this lowering
        return graph is not None and graph.name == "TRAIN"


PhasedLowering = Callable[[Phase, Layer, Builder], Slot | Sequence[Slot | None]]


def refuse_training(graph: Builder, effect: str) -> None:
    graph.inexact(f"it {effect} in the TRAIN phase; choose the graph TEST")
