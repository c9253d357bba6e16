"""Finding layers that work in place on a tensor that is read again later. BigDL then reads the changed one."""

from __future__ import annotations

from collections.abc import Iterator

from netloupe.formats.bigdl.runs import runs_of
from netloupe.model import Graph, Node, Value

_IN_PLACE = ("ip", "inplace", "isInplace")
_VIEWS = frozenset({"route", "reshape", "view", "infer_reshape", "squeeze", "bottle", "bottle_end"})
"""The rules of layers whose outputs share their memory with their inputs."""


def _works_in_place(node: Node) -> bool:
    return any(map(node.attributes.get, _IN_PLACE))


def _sharing_pairs(node: Node) -> Iterator[tuple[Value, Value]]:
    """Each input, paired with the output that shares its memory."""
    runs = runs_of(node.operator) if node.operator else ()
    if not runs:
        yield from zip(node.inputs, node.outputs, strict=False)
    first_input = first_output = 0
    for run in runs:
        count, skipped = run.outputs or 0, first_input + (run.passed.start if run.passed else 0)
        yield from zip(
            node.inputs[skipped : skipped + count], node.outputs[first_output : first_output + count], strict=False
        )
        first_input, first_output = first_input + run.inputs, first_output + count


def harmful_overwrites(graph: Graph) -> set[Node]:
    """The layers whose work in place changes what another layer reads, or what the graph gives."""
    if not any(map(_works_in_place, graph.nodes)):
        return set()
    # For each value: the layers that have overwritten its memory, and how many had done so when it was made.
    writers: dict[Value, tuple[list[Node], int]] = {}
    harmful: set[Node] = set()

    def read(value: Value) -> None:
        layers, known = writers.get(value) or ([], 0)
        harmful.update(layers[known : known + 1])

    for node in graph.nodes:
        is_view = node.operator is not None and node.operator.rule in _VIEWS
        for value in () if is_view else node.inputs:
            read(value)
        for value, output in _sharing_pairs(node) if is_view or _works_in_place(node) else ():
            layers, known = writers.setdefault(value, ([], 0))
            if not is_view and (node.kind != "dropout" or not node.get("scale")):
                layers.append(node)
                known = len(layers)
            writers[output] = layers, known
    for value in graph.outputs:
        read(value)
    return harmful
