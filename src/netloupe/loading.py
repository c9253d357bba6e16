"""Opening a model: from a path, an address, bytes or a PyTorch object to a `Model`."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, cast

from netloupe import budget, inference
from netloupe.analysis.input_sizes import InputSizes, as_dims, as_shape, give_sizes, top_level_graphs
from netloupe.collector import collector_paused
from netloupe.errors import InputError, within_memory
from netloupe.formats import Context
from netloupe.formats.identifying import Identified, add_settings, identify, other_models
from netloupe.model import Finding, Graph, Model, Shape
from netloupe.model.extent import check_extent
from netloupe.storage import BytesSource, FileSource, Folder, LocalFolder, MemoryFolder, Source
from netloupe.storage.public_names import is_address
from netloupe.storage.source import IsFolderError

if TYPE_CHECKING:
    from netloupe.analysis.sized_costs import SizedCosts
    from netloupe.formats.pytorch.live import Snapshot


class Serializable(Protocol):
    """A protobuf message, such as `onnx.ModelProto`."""

    def SerializeToString(self) -> bytes: ...  # noqa: N802


class HasStateDict(Protocol):
    """An `nn.Module`, a `ScriptModule` or an `ExportedProgram`."""

    @property
    def state_dict(self) -> Any: ...


TorchObject = HasStateDict | Mapping[str, Any]
Location = str | os.PathLike[str] | bytes | bytearray | memoryview


class _Loader(functools.partial[Model]):
    """A call of `load` with its arguments. The repr hides them, since a URL may contain a password."""

    def __repr__(self) -> str:
        return "<netloupe.load with its arguments>"


def load(
    path: Location | Serializable | TorchObject,
    *,
    inputs: InputSizes | None = None,
    dims: Mapping[str, int] | None = None,
    example_inputs: Any = None,
    weights: Location | None = None,
    graph: str | None = None,
    stages: Sequence[str] = (),
    catalogs: Sequence[Location] = (),
) -> Model:
    """Open a model. Weights are read, and shapes and costs worked out, on first use.

    Args:
        path: A file, a model's folder, an address (http, https, s3, hf), a file's bytes, or an `onnx.ModelProto`.
            Also PyTorch's `ExportedProgram`, `ScriptModule`, `nn.Module` or state dict.
        inputs: Sizes by input name, such as `{"data": (1, 3, 224, 224)}`. A name may be a pattern: "past.*".
        dims: Numbers for the sizes that the inputs leave free, such as `{"batch": 1, "length": 128}`.
        example_inputs: What to call an `nn.Module` with: a tensor, a tuple of arguments, or a dict of keywords.
        weights: The weight file, where it can't be found beside the model.
        graph: The name of the main graph, such as Caffe's "TRAIN".
        stages: Caffe's stages.
        catalogs: Files that add or override operators.

    Raises:
        ModelError: The file has no graph to show, or an option does not fit it.
    """
    if isinstance(catalogs, str | bytes | os.PathLike):
        catalogs = [catalogs]
    options: dict[str, Any] = {"inputs": inputs, "dims": dims, "weights": weights}
    options |= {"graph": graph, "stages": stages, "catalogs": catalogs}
    if is_torch_object(path):
        return load_torch_object(path, example_inputs, **options)
    if example_inputs is not None:
        raise InputError("example_inputs applies only to a PyTorch module. For a file, give its sizes as inputs.")
    source, folder, name, remarks = _locate_model(cast("Location | Serializable", path))
    context = Context(
        source,
        folder,
        weights=None if weights is None else locate(weights, "weights")[0],
        graph=graph,
        stages=(stages,) if isinstance(stages, str) else tuple(stages),
        catalogs=[locate(catalog, "catalogue")[0] for catalog in catalogs],
    )
    model = read_model(context, inputs, dims)
    model.name = name or model.name
    model.findings += remarks
    place = source.path if isinstance(source, FileSource) else path
    if name and isinstance(place, Path):
        place = place.parent
    model.loader = _Loader(load, place, **options)
    return model


def is_torch_object(thing: object) -> bool:
    if "torch" not in sys.modules or isinstance(thing, str | bytes | os.PathLike):
        return False
    from netloupe.formats.pytorch import live

    return live.is_torch_object(thing)


def load_torch_object(thing: object, example_inputs: Any = None, name: str | None = None, **options: Any) -> Model:
    """Load a PyTorch object from a snapshot, so that `reread` gives the same model even if the object changes later."""
    from netloupe.formats.pytorch import live

    snapshot = live.snapshot(thing, example_inputs, name)
    model = _load_snapshot(snapshot, **options)
    if snapshot.input_shapes and not options.get("inputs"):
        model = model.reread(inputs=snapshot.sizes_of(model.graph.inputs))
    return model


def _load_snapshot(snapshot: Snapshot, **options: Any) -> Model:
    model = load(cast("Location", snapshot), **options)
    model.metadata |= {"note": snapshot.note} if snapshot.note else {}
    model.loader = _Loader(_load_snapshot, snapshot, **options)
    return model


def _locate_model(location: Location | Serializable) -> tuple[Source, Folder, str | None, list[Finding]]:
    """Like `locate`, but a folder resolves to one of its files.

    Also returns the folder's name, if the folder as a whole is the model, and findings about other models in it.
    """
    try:
        return *locate(location), None, []
    except IsFolderError:
        from netloupe.formats.folders import choose_file, main_file, others_beside
        from netloupe.storage.listing import Listing

        listing = Listing(cast("str | os.PathLike[str]", location))
    if main := main_file(listing):
        return *listing.open(main), listing.own_name, others_beside(listing, main)
    name, findings = choose_file(listing)
    return *listing.open(name), None, findings


def locate(location: Location | Serializable | Source, name: str = "model") -> tuple[Source, Folder]:
    """The source at a location, and the folder for its companion files. `name` is the name to give to raw bytes."""
    if isinstance(location, Source):
        return location, MemoryFolder()
    if isinstance(location, bytes | bytearray | memoryview):
        return BytesSource(name, bytes(location)), MemoryFolder()
    if not isinstance(location, str | os.PathLike):
        if not hasattr(location, "SerializeToString"):
            raise TypeError(f"expected a path, an address or bytes, not {type(location).__name__}")
        return BytesSource(name, location.SerializeToString()), MemoryFolder()
    if isinstance(location, str) and is_address(location):
        from netloupe.storage.remote import open_address

        return open_address(location)
    path = Path(location)
    return FileSource(path), LocalFolder(path)


@collector_paused()
def read_model(context: Context, inputs: InputSizes | None = None, dims: Mapping[str, int] | None = None) -> Model:
    """Like `load`, for a caller that has the sources already."""
    return within_memory(lambda: _read_with_sizes(context, inputs or {}, dims or {}), f"{context.name}: reading it")


def _read_with_sizes(context: Context, inputs: InputSizes, dims: Mapping[str, int]) -> Model:
    with budget.opening(context.name):
        found = identify(context)
        name = found.context.name
        sizes = {own: as_shape(size, f"{name}: input {own}") for own, size in inputs.items()}
        model = _read(context.source, found, sizes)
        give_sizes(model, sizes, as_dims(dims, name))
    if not found.format.reads_input_sizes or not (dims or any("*" in own or "?" in own for own in sizes)):
        return model
    # Input patterns and `dims` could be resolved only after reading. This format needs the sizes, so read it again.
    sizes = {own: size for graph in reversed(top_level_graphs(model)) for own, size in graph.given_shapes.items()}
    with budget.opening(context.name):
        sized = _read(context.source, found, sizes)
        give_sizes(sized, sizes, {})
    sized.dims = model.dims
    return sized


def _read(opened: Source, found: Identified, sizes: Mapping[str, Shape]) -> Model:
    context = found.context
    context.inputs = sizes
    model = found.format.read(context)
    add_settings(context, model)
    model.findings += other_models(found)
    model.name = found.name
    used = (opened, context.source, context.weights, *context.companions, *context.catalogs)
    model.files = list(dict.fromkeys(source.local_file for source in used if source and source.local_file))
    model.source, model.folder = context.source, context.folder
    model.weight_source = context.weights or context.opened_through or next(iter(context.companions), None)
    check_extent(model, sum(source.size for source in set(used) if source))
    if context.graph is not None:
        _choose_graph(model, context.graph)
    inference.prepare(model)
    for graph in model.graphs:
        graph.sample_costs = functools.cache(functools.partial(_sample_costs, model, graph))
    return model


def _sample_costs(model: Model, graph: Graph) -> SizedCosts | None:
    from netloupe.analysis.sized_inference import sample_costs

    return sample_costs(model, graph)


def _choose_graph(model: Model, name: str) -> None:
    named = [graph for graph in model.graphs if graph.name == name] or [
        graph for graph in model.graphs if graph.name.lower() == name.lower()
    ]
    if not named:
        names = ", ".join(graph.name for graph in model.graphs[:12])
        raise InputError(f"{model.name}: has no graph named {name}. Its graphs: {names}.")
    model.graph = model.graph if model.graph in named else named[0]
