"""Descriptions of a layer, and of all that lies before and after it, by which its counterpart can be looked up."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

from netloupe.analysis.diff.vertex import Vertex
from netloupe.errors import ModelError
from netloupe.model import Node, Tensor
from netloupe.model.text import format_value

_SAMPLE = 16
_ALL_ITEMS = 10**6
_SPECIFIC_KINDS = ("activation", "pool")

Keys = Mapping[Vertex, Hashable]


def outline(vertex: Vertex) -> Hashable:
    """What survives a conversion."""
    windows = tuple((window.kernel, window.stride) for window in vertex.operations.windows)
    kernel_sizes = tuple(t.size for t in vertex.weights if t.role == "weight" and vertex.family != "affine")
    kind = vertex.kind if vertex.family in _SPECIFIC_KINDS else ""
    return vertex.family, kind, () if vertex.operations.is_global else windows, kernel_sizes, len(vertex.links)


def likeness(vertex: Vertex) -> Hashable:
    """An outline, with what tells a factor or an offset from its neighbours in any format."""
    number = vertex.scalar() if vertex.family == "affine" else None
    return outline(vertex), None if number is None else (vertex.kind, f"{number:.3g}")


def portrait(vertex: Vertex) -> Hashable:
    """All that a file says of a layer, apart from names. Of each weight it takes only a sample."""
    if vertex.node is None:
        return vertex.outputs[0].shape
    samples = tuple(_sample(tensor) for tensor in vertex.weights if tensor.has_data)
    return vertex.node.op, frozenset(stated_attributes(vertex.node).items()), samples


def stated_attributes(node: Node) -> dict[str, str]:
    """As text, so that NaN equals itself. Those that follow from weights or shapes are left out."""
    known = node.operator.attribute_by_name if node.operator else {}
    return {name: attribute_key(node, name) for name in node.attributes if not (name in known and known[name].derived)}


def attribute_key(node: Node, name: str) -> str:
    return format_value(node.label(name), _ALL_ITEMS)


def _sample(tensor: Tensor) -> Hashable:
    try:
        values = tensor.read(0, _SAMPLE)
    except ModelError:
        return None
    return tuple(values.tolist()) if values.dtype.hasobject else values.tobytes()


class Web(NamedTuple):
    """Some vertices in order, with the edges between them."""

    vertices: Sequence[Vertex]
    sources: Mapping[Vertex, Sequence[tuple[Vertex, int]]]
    readers: Mapping[Vertex, Sequence[tuple[Vertex, int]]]
    """Each with the position of the input at which it reads."""


def web_of(vertices: Sequence[Vertex], skip: Callable[[Vertex], bool]) -> Web:
    """Edges run straight through the skipped layers, each of which has one input."""
    stand_ins: dict[Vertex, tuple[Vertex, int]] = {}
    sources: dict[Vertex, list[tuple[Vertex, int]]] = {}
    for vertex in vertices:
        direct = [stand_ins.get(link.source, (link.source, link.port)) for link in vertex.links]
        if skip(vertex):
            stand_ins[vertex] = direct[0]
        else:
            sources[vertex] = direct
    readers: dict[Vertex, list[tuple[Vertex, int]]] = {vertex: [] for vertex in sources}
    for vertex, direct in sources.items():
        direct[:] = [edge for edge in direct if edge[0] in readers]
        for position, (source, _) in enumerate(direct):
            readers[source].append((vertex, position))
    return Web(list(sources), sources, readers)


def ancestry(web: Web, keys: Keys) -> dict[Vertex, int]:
    """Equal for two layers if they are alike, and so is all that they depend on."""
    hashes: dict[Vertex, int] = {}
    for vertex in web.vertices:
        hashes[vertex] = hash((keys[vertex], *((hashes.get(source, 0), port) for source, port in web.sources[vertex])))
    return hashes


def posterity(web: Web, keys: Keys) -> dict[Vertex, int]:
    """Equal for two layers if they are alike, and so is all that depends on them."""
    hashes: dict[Vertex, int] = {}
    for vertex in reversed(web.vertices):
        after = sorted((hashes.get(reader, 0), position) for reader, position in web.readers[vertex])
        hashes[vertex] = hash((keys[vertex], *after))
    return hashes
