"""The graph of a module that is made only of `Sequential`s and standard layers, whose order is their wiring."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.catalog import Catalog
from netloupe.formats.pytorch.modules import classes
from netloupe.formats.pytorch.modules.layers import FORWARDS, Layer, NoWiringError
from netloupe.formats.pytorch.modules.module import Place, Tensors
from netloupe.formats.pytorch.pickles import Call, Global
from netloupe.formats.pytorch.recording import Recorder
from netloupe.model import Graph, Shape
from netloupe.model.text import list_some

INPUT = "input"
_DEPEND_ON_MODE = ("dropout", "feature_dropout", "alpha_dropout", "rrelu", "batch_norm", "instance_norm")


def wire(name: str, places: Sequence[Place], catalog: Catalog, file: str, input_shape: Shape | None) -> Graph:
    """Build the graph, or raise `NoWiringError` naming the first module whose computation is not certain."""
    paths = {place.path for place in places}
    for place in places:
        if cause := _obstacle(place, paths):
            raise NoWiringError(f"{_title(place)} {cause}")
    layers = [place for place in places if place.module.class_path not in classes.SEQUENTIALS]
    _refuse_unbatched(layers, input_shape)
    tensors = Tensors(file)
    recorder = Recorder(catalog, name)
    x = recorder.input(INPUT)
    for place in places:
        recorder.module(place.path, place.module.class_path)
        weights = {label: recorder.weight(*each) for label, each in tensors.of(place).items()}
        if place.module.class_path not in classes.SEQUENTIALS:
            try:
                x = FORWARDS[classes.family(place.module.class_name)](Layer(recorder, place, weights), x)
            except NoWiringError as error:
                raise NoWiringError(f"{_title(place)} {error}") from None
    if not recorder.nodes:
        raise NoWiringError(f"{_title(places[0])} computes nothing")
    return recorder.finish([x])


def in_training_mode(places: Sequence[Place]) -> list[str]:
    """The layers that were saved in training mode, and that compute something different in that mode."""
    return [
        place.name or place.module.class_name
        for place in places
        if place.module.state.get("training") is True
        and classes.operator_name(place.module.class_name) in _DEPEND_ON_MODE
        and place.module.state.get("track_running_stats") is not False
        and place.module.class_name != "FrozenBatchNorm2d"
    ]


def _title(place: Place) -> str:
    return f"{place.name} ({place.module.class_name})" if place.path else place.module.class_name


def _obstacle(place: Place, paths: set[tuple[str, ...]]) -> str | None:
    module = place.module
    is_sequential = module.class_path in classes.SEQUENTIALS
    if not is_sequential and classes.family(classes.standard_name(module) or "") not in FORWARDS:
        return "has a forward method of its own, and the file holds no code"
    if module.source.arguments:
        return "is made by a call, which may give it other settings"
    if hooks := module.hooks:
        return f"has a forward hook ({list_some(hooks)}), and the file holds no code"
    # An object or a function among the module's attributes may override a method.
    for name, value in module.state.items():
        if type(value) in (Call, Global) and name != "qconfig":
            return f"has an attribute, {name}, that may change what it computes"
    members = module.table("_modules")
    if any((*place.path, name) not in paths for name in members) or (members and not is_sequential):
        return "has a member that it can't call in turn"
    return None


def _refuse_unbatched(layers: Sequence[Place], input_shape: Shape | None) -> None:
    """Refuse an unbatched input to InstanceNorm. The module accepts one, but its operator would misread the axes."""
    for place in layers if input_shape is not None else ():
        name = place.module.class_name
        if name in ("Unflatten", "Embedding", "Fold"):  # these add axes
            return
        if name.startswith("InstanceNorm") and len(input_shape or ()) <= classes.spatial_rank(name) + 1:
            raise NoWiringError(f"{_title(place)} is wired only for an input with a batch axis")
