"""Recording everything that the panels can ask about a graph, except the values of its weights."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from netloupe.analysis.overlay import BUILT_IN
from netloupe.model import Graph, Tensor
from netloupe.viewer.protocol.panels import TensorDetails
from netloupe.viewer.standalone.batch import Task
from netloupe.viewer.standalone.recording import Recorder

_ABOUT_THE_GRAPH = ("summary", "layers", "blocks", "weights", "receptive-fields")


def lists_of(recorder: Recorder) -> Iterator[Task]:
    """The tasks for the few answers that cover the whole graph."""
    for request in _ABOUT_THE_GRAPH:
        yield partial(recorder.record, request)
    if recorder.shown.outermost().graph is recorder.shown.graph:
        yield partial(recorder.record, "index")
    # The statistics read every weight anyway, so none is left unchecked.
    yield lambda: recorder.keep("findings", recorder.ask("weight-findings"))
    for name in BUILT_IN:
        yield partial(recorder.record, "overlay", name=name)


def panels_of(recorder: Recorder) -> Iterator[Task]:
    """The tasks for the panels of each layer, operator, value, group and weight."""
    shown = recorder.shown
    for node in range(len(shown.graph.nodes)):
        yield partial(recorder.record, "node", node=node)
    for op in dict.fromkeys(node.op for node in shown.graph.nodes if node.operator):
        yield partial(recorder.record, "operator", op=op)
        yield partial(recorder.record, "operator", op=op, withManual=False)
    for value in range(len(shown.value_ids)):
        yield partial(recorder.record, "value", value=value)
    for group in range(len(shown.groups.groups)):
        yield partial(recorder.record, "group", group=group)
    for _, place in tensor_places(shown.graph):
        yield partial(_record_tensor, recorder, place)


def _record_tensor(recorder: Recorder, place: dict[str, int | None]) -> None:
    for stored in forms_of(recorder.record("tensor", **place)):
        recorder.record("statistics", **place, stored=stored)


def tensor_places(graph: Graph) -> Iterator[tuple[Tensor, dict[str, int | None]]]:
    """Each weight with every id that the page may use for it. A weight's ids are adjacent, so it is read once."""
    places: dict[Tensor, list[tuple[int | None, int]]] = {}
    for node in graph.nodes:
        for slot, tensor in enumerate(node.weights):
            places.setdefault(tensor, []).append((node.index, slot))
    loose = set(graph.loose_weights)
    for slot, tensor in enumerate(graph.weights):
        if tensor in loose:
            places.setdefault(tensor, []).append((None, slot))
    for tensor, ids in places.items():
        for index, slot in ids:
            yield tensor, {"node": index, "slot": slot}


def forms_of(answer: TensorDetails | None) -> list[bool]:
    """The values of `stored` with which a weight's panel can request statistics and values."""
    if not answer or not answer.has_data:
        return []
    return [False, True] if answer.is_encoded else [False]
