"""Finding the auxiliary layers, which a picture can leave out."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from netloupe.model import Node, Value

_REARRANGE = frozenset(("reshape", "squeeze", "unsqueeze", "split"))


def mark_auxiliary(nodes: Sequence[Node], outputs: Iterable[Value]) -> None:
    """Mark the layers that only reshape a constant, and those that compute on sizes to produce only sizes."""
    data = set(outputs)
    sizes: set[Value] = set()
    constants: set[Value] = set()
    candidates = set()
    for node in nodes:
        computed = [value for value in node.inputs if value not in constants]
        if node.kind == "constant":
            constants.update(node.outputs)
        elif node.inputs and not computed and node.kind in _REARRANGE:
            constants.update(node.outputs)
            node.auxiliary = data.isdisjoint(node.outputs)
        elif node.kind == "shape" or (computed and sizes.issuperset(computed) and not _makes_data(node)):
            candidates.add(node)
            sizes.update(node.outputs)
    for node in reversed(nodes) if candidates else ():
        if node in candidates and data.isdisjoint(node.outputs):
            node.auxiliary = True
        else:
            data.update(value for index, value in enumerate(node.inputs) if not _takes_sizes(node, index))


def _takes_sizes(node: Node, index: int) -> bool:
    port = node.operator.input_port(index) if node.operator else None
    return port is not None and port.role == "shape"


def _makes_data(node: Node) -> bool:
    return node.operator is None or bool(node.stored_weights or node.subgraphs) or _takes_sizes(node, 0)
