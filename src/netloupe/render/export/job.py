"""What to export: a user's options, checked and resolved against a model."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, get_args

from netloupe.analysis.grouping import group_graph
from netloupe.analysis.overlay import BUILT_IN, Overlay, overlay_of
from netloupe.errors import InputError
from netloupe.layout import Direction
from netloupe.model import Graph, Model
from netloupe.render.export.part import part_between
from netloupe.render.folding import Folds
from netloupe.render.scene import Scene, SceneOptions, build_scene
from netloupe.render.theme import Theme
from netloupe.storage.public_names import is_address, public_name

if TYPE_CHECKING:
    from typing_extensions import Unpack

Fold = Literal["auto", "all", "open", "none"]


class Options(TypedDict, total=False):
    """The options of an export. docs/export.md explains each one."""

    theme: Theme | None
    direction: Direction
    attributes: bool
    weights: bool
    names: bool
    everything: bool
    fold: Fold | int
    overlay: str | os.PathLike[str] | None
    overlay_column: str | None
    start: str | Sequence[str]
    end: str | Sequence[str]
    scale: float | None
    values: bool
    opset: int | None


@dataclass(frozen=True)
class Job:
    model: Model
    graph: Graph
    view: SceneOptions = field(default_factory=SceneOptions)
    theme: Theme | None = None
    """Without a theme, a picture is light and an HTML page follows its reader's system setting."""
    overlay: Overlay | None = None
    part: Collection[int] | None = None
    """The indices of the nodes to export, if not all."""
    scale: float | None = None
    values: bool = False
    """Whether an HTML page includes the values of the weights."""
    progress: Callable[[Iterable[Any], int, str], Iterable[Any]] = lambda steps, _count, _description: steps
    """Wraps the steps of a long stage."""
    warn: Callable[[str], None] = lambda message: warnings.warn(message, stacklevel=2)
    """Tells the user what the file can't show."""
    overlay_file: Path | None = None

    @property
    def input_files(self) -> list[Path]:
        """All files that were read for this job, which its output must not replace."""
        return [*self.model.files, *filter(None, [self.overlay_file])]

    def scene(self) -> Scene:
        self.graph.analyse()
        graph_ids = {graph: number for number, graph in enumerate(self.model.graphs)}
        return build_scene(self.graph, self.view, name=self.model.name, only=self.part, graph_ids=graph_ids)


def plan(model: Model, **options: Unpack[Options]) -> Job:
    """A job for the model's main graph. Raises `InputError` for an option that does not fit."""
    _check(options)
    graph = model.graph
    part = part_between(graph, as_names(options.get("start", ())), as_names(options.get("end", ())))
    fold = options.get("fold", "auto")
    view = SceneOptions(
        attributes=options.get("attributes", False),
        weights=options.get("weights", True),
        names=options.get("names", False),
        everything=options.get("everything", False),
        horizontal=options.get("direction") == "right",
        # A user who asks for a part wants to see its layers, however big the whole graph is.
        folds=_folds(graph, "open" if fold == "auto" and part is not None else fold),
    )
    choice = os.fspath(options.get("overlay") or "")
    if is_address(choice):
        raise InputError(f"{public_name(choice)}: an overlay is a local file, not an address")
    return Job(
        model,
        graph,
        view,
        theme=options.get("theme"),
        overlay=overlay_of(choice, graph, options.get("overlay_column"), model) if choice else None,
        overlay_file=Path(choice).absolute() if choice and choice not in BUILT_IN else None,
        part=part,
        scale=options.get("scale"),
        values=options.get("values", False),
    )


def check_names(options: Options) -> None:
    if unknown := sorted(options.keys() - Options.__annotations__.keys()):
        raise TypeError(f"export has no option {unknown[0]!r}. It has {', '.join(Options.__annotations__)}.")


def _check(options: Options) -> None:
    check_names(options)
    if options.get("opset") is not None:
        raise InputError("opset is only for converting to an .onnx file")
    for name, choices in (("theme", get_args(Theme)), ("direction", get_args(Direction))):
        if options.get(name) not in (None, *choices):
            raise InputError(f"{name} is {' or '.join(choices)}, not {options.get(name)}")
    fold, scale = options.get("fold", "auto"), options.get("scale")
    if fold not in get_args(Fold) and not (type(fold) is int and fold >= 0):
        raise InputError(f"fold is {', '.join(get_args(Fold))} or a number of levels to leave open, not {fold}")
    if options.get("overlay_column") and not options.get("overlay"):
        raise InputError("a column is chosen, but there is no overlay file to take it from")
    if scale is not None and not 0 < scale < math.inf:
        raise InputError(f"scale is a number above 0, not {scale}")


def as_names(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _folds(graph: Graph, fold: Fold | int) -> Folds:
    if isinstance(fold, int):
        return Folds("open", tuple(sorted(group_graph(graph).folded_below(fold))))
    return Folds(fold)
