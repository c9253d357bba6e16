"""A cheap test that rules out nearly all models that are not decoders, before any real analysis."""

from __future__ import annotations

from collections.abc import Container

from netloupe.model import Dim, Model

_ATTENDING = frozenset(("attention", "softmax"))
_LOOKING_UP = frozenset(("embedding", "gather"))
_MULTIPLYING = frozenset(("dense", "matmul"))


def may_decode(model: Model) -> bool:
    """Whether a model may be a decoder: it has attention, and a cache or logits as wide as its embedding table."""
    kinds = {op: node.kind for graph in model.graphs for op, node in {node.op: node for node in graph.nodes}.items()}
    if _ATTENDING.isdisjoint(kinds.values()):
        return False
    graph = model.graph
    may_take_cache = any(value.stored_shape is None or len(value.stored_shape) >= 3 for value in graph.inputs)
    if (may_take_cache and len(graph.inputs) > 1 and len(graph.outputs) > 1) or "read_variable" in kinds.values():
        return True
    lookups = {op for op, kind in kinds.items() if kind in _LOOKING_UP}
    products = {op for op, kind in kinds.items() if kind in _MULTIPLYING}
    return bool(lookups and products) and _may_give_logits(model, lookups, products)


def _may_give_logits(model: Model, lookups: Container[str], products: Container[str]) -> bool:
    nodes = [node for graph in model.graph.with_bodies() for node in graph.nodes]
    head = next((node for node in reversed(nodes) if node.op in products and node.outputs), None)
    if head is None or not (shape := head.outputs[0].shape):
        return head is not None
    tables = (
        table
        for node in nodes
        if node.op in lookups
        for table in (*(v.shape for v in node.inputs), *(t.shape for t in node.weights))
    )
    return any(is_near_vocabulary(shape[-1], table[0]) for table in tables if table)


def is_near_vocabulary(width: Dim, vocabulary: Dim) -> bool:
    """Whether a head's width is within 10% of a vocabulary's size. The two may be padded to different lengths."""
    return isinstance(width, int) and isinstance(vocabulary, int) and abs(width - vocabulary) * 10 <= vocabulary
