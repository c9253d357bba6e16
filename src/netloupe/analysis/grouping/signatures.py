"""Structural hashes, by which identical groups are recognised."""

from __future__ import annotations

from hashlib import blake2b

from netloupe.model.graph import Graph
from netloupe.model.node import Node


def signatures(graph: Graph, members: list[list[int]]) -> list[str]:
    """For each list of nodes, a hash of what they do and how they are wired. Names play no part."""
    digests = [_digest(_description(node)) for node in graph.nodes]
    producers = {value: (node.index, port) for node in graph.nodes for port, value in enumerate(node.outputs)}
    inputs = [[producers.get(value, (-1, 0)) for value in node.inputs] for node in graph.nodes]
    hashes = []
    for nodes in members:
        places = {node: place for place, node in enumerate(nodes)}
        wiring = [(places[source], port) if source in places else () for node in nodes for source, port in inputs[node]]
        hashes.append(_digest("".join([digests[node] for node in nodes]) + repr(wiring)))
    return hashes


def _description(node: Node) -> str:
    shapes = [tensor.shape for tensor in node.known_weights or ()]
    bodies = [len(body.nodes) for body in node.subgraphs.values()]
    return repr((node.op, node.activation, len(node.inputs), sorted(node.attributes.items()), shapes, bodies))


def _digest(text: str) -> str:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=8).hexdigest()
