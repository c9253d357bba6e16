"""The requests behind the canvas: its scene, and the names for its tooltips."""

from __future__ import annotations

import threading
from bisect import bisect_right
from itertools import accumulate
from typing import TYPE_CHECKING, Literal

import msgspec

from netloupe import limits
from netloupe.errors import LimitError, printable, within_memory
from netloupe.model import Graph, Value, format_shape
from netloupe.model.text import plural
from netloupe.render.folding import Folds
from netloupe.render.scene import SceneOptions, build_scene
from netloupe.viewer.calls import Call, RequestError
from netloupe.viewer.packing import pack

if TYPE_CHECKING:
    from netloupe.viewer.opened import OpenGraph, OpenModel
    from netloupe.viewer.session import Session

_MOST_NODES_TO_ANALYSE_FIRST = 40_000
_SCENES_KEPT = 2
_MOST_STEPS_PER_PORT = 200


class _Part(msgspec.Struct):
    kind: Literal["node", "value", "tensor", "group"]
    node: int | None = None
    value: int = 0
    group: int = 0


class _Wishes(msgspec.Struct):
    folds: Folds | None = None
    reveal: _Part | None = None
    shapes: bool = False


class _Scenes:
    """The latest packed scenes of one graph. One is made at a time, so that twenty tabs share the work."""

    def __init__(self, shown: OpenGraph) -> None:
        self._shown = shown
        self._kept: dict[tuple[SceneOptions, bool], dict[str, object]] = {}
        self._lock = threading.Lock()
        self.is_asked = False

    def get(self, options: SceneOptions, *, with_shapes: bool = False) -> dict[str, object]:
        graph = self._shown.graph
        self.is_asked = True
        is_slow = graph.analysis_is_slow or len(graph.nodes) > _MOST_NODES_TO_ANALYSE_FIRST
        is_provisional = is_slow and not with_shapes and not graph.is_analysed
        key = (options, is_provisional)
        if kept := self._kept.get(key):
            return kept
        if not is_provisional:
            graph.analyse()
        with self._lock:
            if key not in self._kept:
                packed = self._pack(options) | {"provisional": is_provisional, "folds": options.folds}
                self._kept = dict([*self._kept.items(), (key, packed)][-_SCENES_KEPT:])
            return self._kept[key]

    def _pack(self, options: SceneOptions) -> dict[str, object]:
        try:
            return within_memory(lambda: self._pack_part(options, None), f"{self._shown.model.name}: drawing it")
        except LimitError as error:
            cause = str(error)
        start = _start_of(self._shown.graph)
        warning = f"{cause}. The picture shows the first {plural(len(start), 'layer')}; the lists have all."
        return self._pack_part(options, start) | {"warning": warning}

    def _pack_part(self, options: SceneOptions, only: range | None) -> dict[str, object]:
        shown = self._shown
        scene = build_scene(
            shown.graph,
            options,
            name=shown.model.name,
            only=only,
            grouping=shown.groups if options.folds.has_groups else None,
            value_ids=shown.value_ids,
            graph_ids=shown.graph_ids,
        )
        return pack(scene, shown.value_ids)


def _start_of(graph: Graph) -> range:
    """As many layers as can be drawn, however they are wired."""
    sizes = accumulate(1 + len(node.inputs) + len(node.outputs) for node in graph.nodes)
    return range(bisect_right(list(sizes), limits.LAYOUT_STEPS.most // _MOST_STEPS_PER_PORT))


def _scenes(shown: OpenGraph) -> _Scenes:
    return shown.remember("scenes", lambda: _Scenes(shown))


def _first_folds(session: Session) -> Folds:
    return Folds("auto" if session.fold else "none")


def prepare(session: Session, opened: OpenModel) -> None:
    """Lay out the likeliest first picture while the browser is still on its way."""
    scenes = _scenes(opened.graph())
    if not scenes.is_asked:
        scenes.get(SceneOptions(folds=_first_folds(session)))


def scene(call: Call) -> object:
    if not call.session.models:
        return None
    shown, wishes = call.open_graph, call.params(_Wishes)
    folds = wishes.folds or _first_folds(call.session)
    if wishes.reveal or (folds.base == "none" and folds.flipped):
        folds = folds.opening(_groups_round(shown, wishes.reveal), shown.groups)
    if wishes.reveal and wishes.reveal.kind == "group" and folds.is_plain(shown.groups):
        folds = Folds("open", folds.flipped)
    options = msgspec.structs.replace(call.params(SceneOptions), folds=folds)
    packed = _scenes(shown).get(options, with_shapes=wishes.shapes)
    return packed | {"model": call.open_model.entry(shown), "graph": shown.id}


def _groups_round(shown: OpenGraph, part: _Part | None) -> list[int]:
    grouping = shown.groups
    if part is None:
        return []
    if part.kind == "group":
        if not 0 <= part.group < len(grouping.groups):
            raise RequestError(f"there is no group {part.group}")
        return grouping.lineage(part.group)[:-1]
    if part.kind == "value":
        value = shown.value(part.value)
        nodes = [node for node in (value.producer, *value.consumers) if node and node.graph is shown.graph][:1]
    else:
        nodes = [] if part.node is None else [shown.node(part.node)]
    return [group for node in nodes for group in grouping.lineage(grouping.node_groups[node.index])]


def names(call: Call) -> object:
    graph, values = call.graph, call.open_graph.value_ids
    return {
        "nodes": [printable(node.name) for node in graph.nodes],
        "ops": [printable(node.op) for node in graph.nodes],
        "values": [printable(value.name) for value in values],
        "types": [printable(_type_text(value)) for value in values],
    }


def _type_text(value: Value) -> str:
    shape = "" if value.current_shape is None else format_shape(value.current_shape)
    unknown = f"(unknown size: {value.current_unknown})" if value.current_unknown else ""
    return " ".join(filter(None, (value.current_dtype, shape, unknown)))
