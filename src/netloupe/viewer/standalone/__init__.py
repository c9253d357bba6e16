"""Pages that need no server: the answer to every request that they can make is recorded in the file."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import chain

from msgspec.structs import replace

from netloupe import limits
from netloupe.analysis.check.profile import shipped_profiles
from netloupe.analysis.overlay import BUILT_IN, Overlay
from netloupe.collector import collector_paused
from netloupe.render.export import Job
from netloupe.viewer.handlers.models import model_entry
from netloupe.viewer.handlers.overlays import overlay_answer
from netloupe.viewer.page import assemble
from netloupe.viewer.protocol.models import Listing
from netloupe.viewer.protocol.targets import Targets
from netloupe.viewer.standalone.batch import Batch, Task
from netloupe.viewer.standalone.cutting import Cut
from netloupe.viewer.standalone.layouts import record_layouts, toggles_of
from netloupe.viewer.standalone.panels import lists_of, panels_of
from netloupe.viewer.standalone.recording import Recorder, Recording
from netloupe.viewer.standalone.values import record_values, refuse_too_many
from netloupe.viewer.workspace import Workspace


@collector_paused()
def to_html(job: Job) -> bytes:
    """The viewer and a model's answers in one document."""
    cut = None if job.part is None else Cut(job)
    job = cut.job if cut else job
    limits.HTML_GRAPHS.check(len(job.model.graphs), job.model.name)
    if job.values:
        refuse_too_many(job.model)
    workspace, recording = Workspace(), Recording(job.model.name)
    opened = workspace.open(job.model)
    for graph in job.model.graphs:
        graph.analyse()
    start = job.model.graphs.index(job.graph)
    built_in = _built_in_name(job)
    target = None if cut else _target_name(job)
    own = None if built_in or target else job.overlay
    recorders = [
        Recorder(recording, workspace, opened.graph(id), opened.id, cut.answers_about(graph) if cut else {})
        for id, graph in enumerate(job.model.graphs)
    ]
    panels = Batch(recording, lambda: chain.from_iterable(map(panels_of, recorders)))
    overviews = [task for recorder in recorders for task in _overviews(recorder, job, own, target)]
    for task in job.progress(overviews, len(overviews), "Drawing and checking"):
        task()
    for task in job.progress(panels.rest(), panels.left, "Writing the panels"):
        task()
    recording.add(
        "models", Listing([model_entry(workspace, opened, opened.latest())], False, own.title if own else None)
    )
    options = {
        "start": {"model": opened.id, "graph": start},
        "fixed": toggles_of(job.view),
        "theme": job.theme,
        "overlay": built_in,
    }
    data = {"recording": recording.packed(), "options": options}
    return assemble("file", data, title=job.model.name, connect="'none'").html


def _overviews(recorder: Recorder, job: Job, own: Overlay | None, target: str | None) -> Iterator[Task]:
    """The tasks that record a whole graph.

    Layouts come after the lists, since they are slowest to hit the size limit.
    """
    graph = recorder.shown.graph
    yield from lists_of(recorder)
    yield partial(record_layouts, recorder, job.view, is_first=graph is job.graph)
    if job.values:
        yield partial(record_values, recorder)
    if target:
        yield partial(recorder.keep, "targets", Targets([target], target))
        yield partial(recorder.record, "target", name=target)
    if own:
        numbers = replace(own, columns=[]) if graph is job.graph else Overlay(own.title, [None] * len(graph.nodes))
        yield lambda: recorder.keep("overlay", overlay_answer(numbers), name="file")


def _target_name(job: Job) -> str | None:
    """The name of the built-in profile whose fallbacks are the job's overlay, so that the file can explain them."""
    for name, path in shipped_profiles().items():
        if job.overlay and job.overlay.title.endswith(name) and job.graph in job.model.graph.with_bodies():
            from netloupe.analysis.check.profile.placement import place_layers
            from netloupe.analysis.check.profile.report import placement_overlay
            from netloupe.analysis.check.targets import profile_at

            painted = placement_overlay(place_layers(job.model, profile_at(path)), job.graph)
            if (painted.title, painted.numbers) == (job.overlay.title, job.overlay.numbers):
                return name
    return None


def _built_in_name(job: Job) -> str | None:
    """The name of the built-in overlay that matches the job's numbers. Unlike numbers, a name suits every graph."""
    if job.overlay is None:
        return None
    alike = (name for name in BUILT_IN if (name == "noise") == job.overlay.low_is_hot)
    return next((name for name in alike if BUILT_IN[name](job.graph) == job.overlay), None)
