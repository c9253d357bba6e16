"""The few layouts of a graph that a file holds: the initial one, all folded, and all open."""

from __future__ import annotations

import msgspec

from netloupe.render.folding import Folds
from netloupe.render.scene import SceneOptions
from netloupe.viewer.standalone.recording import Recorder


def toggles_of(view: SceneOptions) -> dict[str, bool]:
    return {name: on for name, on in msgspec.structs.asdict(view).items() if name != "folds"}


def record_layouts(recorder: Recorder, view: SceneOptions, *, is_first: bool) -> None:
    """Record a graph's layouts. The group ids in `view.folds` apply only to the first graph."""
    grouping = recorder.shown.groups
    first = view.folds if is_first or not view.folds.flipped else Folds()
    wanted = {"auto": first, "all": Folds("all"), "open": Folds("open")}
    wanted["none"] = wanted["open"] if first.has_groups else first
    numbers: dict[Folds, int] = {}
    bases = {
        base: numbers.setdefault(folds if grouping.groups else first, len(numbers)) for base, folds in wanted.items()
    }
    for folds, number in numbers.items():
        scene = recorder.ask("scene", **toggles_of(view), folds=msgspec.to_builtins(folds), shapes=True)
        recorder.keep("scene", scene.picture, layout=number)
    folded = first.folded(grouping)
    closed = [group for group in range(len(grouping.groups)) if not folded.isdisjoint(grouping.lineage(group))]
    recorder.keep("layouts", {"bases": bases, "closed": closed})
    recorder.record("structure")
