"""Holding a model that has been read to the limits within which it can be checked, drawn and exported."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from operator import attrgetter
from typing import TYPE_CHECKING

from netloupe import limits
from netloupe.model.finding import Finding
from netloupe.model.text import list_some

if TYPE_CHECKING:
    from netloupe.model.graph import Graph
    from netloupe.model.model import Model
    from netloupe.model.node import Node
    from netloupe.model.tensor import Tensor

_NAME, _OP, _SCOPE = attrgetter("name"), attrgetter("op"), attrgetter("scope")
_LONG_NAME = 256


def check_extent(model: Model, file_bytes: int) -> None:
    """`file_bytes` is the size of all that it was read from."""
    nodes = [node for graph in model.graphs for node in graph.nodes]
    limits.LAYERS.check(len(nodes), model.name)
    limits.GRAPHS.check(len(model.graphs), model.name)
    parts: list[Node | Graph] = [*nodes, *model.graphs]
    values = [value for part in parts for side in (part.inputs, part.outputs) for value in side]
    limits.PORTS.check(len(values), model.name)
    tensors = [tensor for node in nodes for tensor in node.stored_weights or ()]
    tensors += [tensor for graph in model.graphs for tensor in graph.loose_weights]
    limits.TENSORS.check(len(tensors), model.name)
    names = chain(map(_NAME, chain(nodes, values, tensors)), map(_OP, nodes), chain.from_iterable(map(_SCOPE, nodes)))
    limits.NAME_TEXT.check(sum(map(len, names)) + _repeated_name_text(model, nodes), model.name)
    limits.NAME_LENGTH.check(max(map(len, map(_OP, nodes)), default=0), f"{model.name}: the type of a layer")
    model.findings += _drop_surplus_values(dict.fromkeys(tensors), file_bytes)


def _repeated_name_text(model: Model, nodes: list[Node]) -> int:
    """A layer's name and type stand in each finding about it, and beside each of its parts."""
    uses = Counter(finding.node for finding in model.findings)
    return sum(
        surplus
        * (uses[node] + len(node.inputs) + len(node.outputs) + len(node.attributes) + len(node.stored_weights or ()))
        for node in nodes
        if (surplus := len(node.name) + len(node.op) - _LONG_NAME) > 0
    )


def _drop_surplus_values(tensors: Iterable[Tensor], file_bytes: int) -> Iterator[Finding]:
    """Tensors may be sparse, or all lie in the same bytes, and reading them would then never end."""
    left, dropped = limits.SURPLUS_VALUES.most + limits.VALUES_PER_BYTE.most * file_bytes, []
    for tensor in tensors:
        if tensor.data is not None:
            size = max(tensor.size or 0, tensor.data.nbytes)
            if size <= left:
                left -= size
            else:
                tensor.data = None
                dropped.append(tensor.name)
    if dropped:
        message = f"the weights go beyond {limits.VALUES_PER_BYTE}, so {list_some(dropped)} can't be read"
        yield Finding("warning", "weights-missing", message)
