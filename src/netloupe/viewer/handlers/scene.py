"""The request for the picture on the canvas."""

from __future__ import annotations

from bisect import bisect_right
from itertools import accumulate

from netloupe import limits
from netloupe.errors import LimitError, within_memory
from netloupe.model import Graph
from netloupe.model.text import plural
from netloupe.render.folding import Folds
from netloupe.render.scene import SceneOptions, build_scene
from netloupe.viewer.handlers.call import Call
from netloupe.viewer.handlers.models import model_entry
from netloupe.viewer.handlers.packing import pack
from netloupe.viewer.open_graph import OpenGraph, pick
from netloupe.viewer.open_model import OpenModel
from netloupe.viewer.protocol.common import GroupPart, Part, ValuePart
from netloupe.viewer.protocol.scene import PackedScene, Picture, SceneParams
from netloupe.viewer.workspace import Workspace

_MAX_NODES_TO_ANALYSE_FIRST = 40_000
_MAX_STEPS_PER_PORT = 200


def scene(call: Call[SceneParams]) -> PackedScene | None:
    if not call.workspace.models:
        return None
    shown, reveal = call.open_graph, call.params.reveal
    shown.revision.has_scene_request = True
    folds = call.params.folds or _first_folds(call.workspace)
    if reveal or (folds.base == "none" and folds.flipped):
        folds = folds.opening(_enclosing_groups(shown, reveal), shown.groups)
    if isinstance(reveal, GroupPart) and folds.is_plain(shown.groups):
        folds = Folds("open", folds.flipped)
    is_provisional = not call.params.shapes and _shapes_take_long(shown.graph)
    picture = _picture(shown, call.params.options(folds), is_provisional)
    entry = model_entry(call.workspace, call.open_model, shown.revision)
    return PackedScene(entry, shown.id, folds, is_provisional, picture, shown.model.semantics is not None)


def prepare(workspace: Workspace, opened: OpenModel) -> None:
    """Lay out the most likely first picture while the browser is still starting."""
    shown = opened.graph()
    if not shown.revision.has_scene_request:
        _picture(shown, SceneOptions(folds=_first_folds(workspace)), _shapes_take_long(shown.graph))


def _first_folds(workspace: Workspace) -> Folds:
    return Folds("auto" if workspace.fold else "none")


def _shapes_take_long(graph: Graph) -> bool:
    return not graph.is_analysed and (graph.analysis_is_slow or len(graph.nodes) > _MAX_NODES_TO_ANALYSE_FIRST)


def _picture(shown: OpenGraph, options: SceneOptions, is_provisional: bool) -> Picture:
    def draw() -> Picture:
        if not is_provisional:
            shown.graph.analyse()
        with shown.revision.layout_lock:
            return _whole_or_start(shown, options)

    return shown.revision.scenes.get((shown.id, options, is_provisional), draw)


def _whole_or_start(shown: OpenGraph, options: SceneOptions) -> Picture:
    try:
        return within_memory(lambda: _draw(shown, options), f"{shown.model.name}: drawing it")
    except LimitError as error:
        cause = str(error)
    start = _start_of(shown.graph)
    picture = _draw(shown, options, start)
    picture.warning = f"{cause}. The picture shows the first {plural(len(start), 'layer')}; the lists have all."
    return picture


def _draw(shown: OpenGraph, options: SceneOptions, only: range | None = None) -> Picture:
    built = build_scene(
        shown.graph,
        options,
        name=shown.model.name,
        only=only,
        grouping=shown.groups if options.folds.has_groups else None,
        numbering=shown.numbering,
        graph_ids=shown.revision.graph_ids,
    )
    return pack(built)


def _start_of(graph: Graph) -> range:
    """The first layers of a graph: as many as can be drawn, however they are wired."""
    sizes = accumulate(1 + len(node.inputs) + len(node.outputs) for node in graph.nodes)
    return range(bisect_right(list(sizes), limits.LAYOUT_STEPS.most // _MAX_STEPS_PER_PORT))


def _enclosing_groups(shown: OpenGraph, part: Part | None) -> list[int]:
    grouping = shown.groups
    if part is None:
        return []
    if isinstance(part, GroupPart):
        pick(grouping.groups, part.group, "group")
        return grouping.lineage(part.group)[:-1]
    if isinstance(part, ValuePart):
        value = shown.value(part.value)
        nodes = [node for node in (value.producer, *value.consumers) if node and node.graph is shown.graph][:1]
    else:
        nodes = [] if part.node is None else [shown.node(part.node)]
    return [group for node in nodes for group in grouping.lineage(grouping.node_groups[node.index])]
