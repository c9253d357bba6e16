"""The two panes of a diff in one file."""

from __future__ import annotations

from netloupe import limits
from netloupe.collector import collector_paused
from netloupe.render.scene import SceneOptions
from netloupe.viewer.comparison import Comparison
from netloupe.viewer.handlers.dispatch import answer
from netloupe.viewer.page import assemble
from netloupe.viewer.standalone.layouts import record_layouts, toggles_of
from netloupe.viewer.standalone.recording import Recorder, Recording
from netloupe.viewer.workspace import Workspace


@collector_paused()
def diff_to_html(comparison: Comparison) -> bytes:
    title = " → ".join(side.name for side in comparison.sides)
    workspace, recording = Workspace(comparison=comparison), Recording(title)
    for side, folds in zip(comparison.sides, comparison.first_folds(), strict=True):
        main = side.graph()
        limits.HTML_GRAPHS.check(len(main.model.graphs), side.name)
        for id in range(len(main.model.graphs)):
            recorder = Recorder(recording, workspace, side.graph(id), side.id)
            record_layouts(recorder, SceneOptions(folds=folds), is_first=id == main.id)
    recording.add("models", answer(workspace, "models", {}))
    overview = answer(workspace, "comparison", {})
    for pane in overview.sides:
        pane.folds = None  # in a recording, "auto" is always the first view, whatever it folds
    recording.add("comparison", overview)
    for row in range(len(comparison.rows)):
        recording.add("match", answer(workspace, "match", {"row": row}), key=f"match/{row}")
    data = {"recording": recording.packed(), "fixed": toggles_of(SceneOptions())}
    return assemble("diff", data, title=title, connect="'none'").html
