"""Which file to read when a folder, or its config.json, is opened."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

from netloupe.errors import ModelError
from netloupe.formats.context import Context
from netloupe.formats.detection import UnknownFormatError, claims, formats_named_by, is_named
from netloupe.formats.format import Format
from netloupe.formats.hugging_face import names
from netloupe.formats.registry import installed_formats
from netloupe.model import Details, Finding
from netloupe.model.text import list_some
from netloupe.storage import Source
from netloupe.storage.listing import Listing

_PICKLE_ENDINGS = (".pt", ".pth", ".ckpt")
_SEARCH_DEPTH = 2  # deep enough for snapshots/COMMIT in the Hugging Face cache
_MAX_NAMED = 8


def main_file(folder: Listing) -> str | None:
    """The file that makes a folder one model of a format, such as a SavedModel's saved_model.pb."""
    if names.main_weights(folder.files):  # a Hugging Face folder may hold copies for other frameworks too
        return None
    for format, name in _named_as_main(folder.files):
        with contextlib.suppress(ModelError):
            if claims(format, Context(*folder.open(name))):
                return name
    return None


def others_beside(folder: Listing, main: str) -> list[Finding]:
    """A finding that names the models of other formats beside a folder's `main_file`, if there are any."""
    own = next(format for format, name in _named_as_main(folder.files) if name == main)
    return _unopened_models(
        folder.name, main, [name for name in _model_files(folder.files) if own not in formats_named_by(name)]
    )


def _named_as_main(files: Sequence[str]) -> Iterator[tuple[Format, str]]:
    for format in installed_formats():
        for pattern in format.main_files:
            if len(found := [name for name in files if is_named(name, pattern)]) == 1:
                yield format, found[0]


def choose_file(folder: Listing) -> tuple[str, list[Finding]]:
    """The file to open in a folder without a `main_file`: weights with a usual name, or else its only model file."""
    candidates = _model_files(folder.files)
    if names.PIPELINE_INDEX not in folder.files:
        if main := names.main_weights(folder.files):
            return main, _unopened_models(folder.name, main, candidates)
        if cause := _missing_index(folder.files):
            raise ModelError(f"{folder.name}: {cause}")
        if len(candidates) == 1:
            return candidates[0], []
    if choices := [*_models_below(folder), *candidates]:
        cause = (
            "holds several models. Open one of them" if len(choices) > 1 else "has its model in a subfolder. Open that"
        )
        raise ModelError(f"{folder.name}: {cause}: {list_some(choices, _MAX_NAMED)}")
    if {names.CONFIG, names.ADAPTER_CONFIG, names.PIPELINE_INDEX} & set(folder.files):
        raise ModelError(f"{folder.name}: {_no_weights(folder.files)}")
    for _, damaged in _named_as_main(folder.files):  # reading it will report what is wrong with it
        return damaged, []
    raise ModelError(f"{folder.name}: is a folder. Name a model file inside it.")


def _models_below(folder: Listing) -> Iterator[str]:
    """The paths of the models in subfolders. A subfolder that is itself a model is listed instead of its files."""
    whole: list[str] = []
    for name, files in folder.below(_SEARCH_DEPTH).items():
        if name.startswith(tuple(whole)):
            continue
        if names.main_weights(files) or any(_named_as_main(files)):
            whole.append(f"{name}/")
            yield name
        else:
            yield from (f"{name}/{file}" for file in _model_files(files))


def weights_beside(context: Context) -> Source:
    """The weight file or index that belongs to the config.json that was opened."""
    if context.name == names.PIPELINE_INDEX:
        cause = "lists the models of a pipeline. Open the subfolder of one of them, such as its unet or transformer."
        raise UnknownFormatError(f"{context.name}: {cause}")
    listed = context.neighbours()
    own = [name for name in listed or names.USUAL_WEIGHTS if names.config_of(name) == context.name]
    # A web server's folder can't be listed, so each usual name is asked for.
    for name in filter(None, [names.main_weights(own)] if listed else own):
        if source := context.folder.open(name):
            return source
    raise UnknownFormatError(f"{context.name}: its folder {_missing_index(listed) or _no_weights(listed)}")


def _model_files(files: Sequence[str]) -> list[str]:
    """The files that are named like models. Shards are left out, except the first part of a split GGUF file."""
    return [
        name
        for name in files
        if (names.usual_name(name) or formats_named_by(name) or name.endswith(_PICKLE_ENDINGS))
        and (not names.is_shard(name) or (name.endswith(".gguf") and "-00001-of-" in name))
    ]


def _unopened_models(folder: str, main: str, candidates: Sequence[str]) -> list[Finding]:
    """A finding that names the files that were not opened, except pickles, which tend to be a trainer's state."""
    others = [name for name in candidates if name != main and not name.endswith(_PICKLE_ENDINGS)]
    if not others:
        return []
    details: Details = {"count": len(others) + 1}
    return [Finding("info", "several-models", f"{folder}: this is {main}, not {list_some(others)}.", details=details)]


def _missing_index(files: Sequence[str]) -> str | None:
    shards = [name for name in files if names.is_shard(name) and names.usual_name(names.unsharded(name))]
    if not shards:
        return None
    index = f"{names.usual_name(names.unsharded(shards[0]))}.index.json"
    return f"has shards such as {shards[0]}, but not their index, {index}. Is its download complete?"


def _no_weights(files: Sequence[str]) -> str:
    if others := _model_files(files):
        return f"has no weights under a usual name, such as model.safetensors. Open {list_some(others)} instead."
    return "has a model's settings, but no weights, such as model.safetensors. Is its download complete?"
