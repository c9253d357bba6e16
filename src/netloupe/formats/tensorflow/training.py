"""The network within a training graph, without its gradients, updates, initialisers, summaries and Saver."""

from __future__ import annotations

import re

from netloupe.catalog import Catalog, kinds
from netloupe.formats.tensorflow.definitions import NodeDef
from netloupe.formats.tensorflow.traversal import parse_reference, reached

_TRAINING_SCOPE = re.compile(r"(?:^|/)gradients(?:_\d+)?/|^save(?:_\d+)?/")
_TRAINING_OP = re.compile(r"Assign|(?:Resource)?(?:Sparse)?Apply[A-Z]|NoOp$|\w*Summary")


def forward_nodes(nodes: dict[str, NodeDef], catalog: Catalog) -> list[str]:
    """The nodes that follow from a convolution or another product, and from nothing that serves only training."""
    training: set[str] = set()
    forward: dict[str, None] = {}
    for node in reached(nodes, nodes):
        sources = [parse_reference(name).node for name in node.inputs]
        operator = catalog.get(node.op)
        if _TRAINING_SCOPE.search(node.name) or _TRAINING_OP.match(node.op) or not training.isdisjoint(sources):
            training.add(node.name)
        elif (operator and operator.kind in kinds.PRODUCTS) or any(name in forward for name in sources):
            forward[node.name] = None
    return list(forward) if training else []
