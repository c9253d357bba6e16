"""The requests that open models: dropped files, an address, or the example."""

from __future__ import annotations

import contextlib
from pathlib import Path

from netloupe.errors import ModelError
from netloupe.formats.detection import formats_named_by
from netloupe.formats.folders import main_file
from netloupe.storage.listing import Listing
from netloupe.viewer.handlers.attaching import attach_weights
from netloupe.viewer.handlers.call import Call
from netloupe.viewer.open_model import OpenModel
from netloupe.viewer.protocol.common import Address
from netloupe.viewer.protocol.models import Batch, Opened, RemoteFile
from netloupe.viewer.replies import RequestError
from netloupe.viewer.workspace import Workspace

_SCHEMES = ("http://", "https://", "s3://", "hf://")
_MAX_ERRORS = 3


def open_address(call: Call[RemoteFile]) -> Opened:
    """Open a remote file. The page is never allowed to name a local one."""
    address = call.params.address.strip()
    if not address.startswith(_SCHEMES) or "::" in address.replace("[::", "["):  # fsspec chains addresses with ::
        raise RequestError(f"An address starts with {', '.join(_SCHEMES[:-1])} or {_SCHEMES[-1]}.")
    opened = call.workspace.new_model(address, catalogs=call.workspace.catalogs)
    opened.name = opened.latest().model.name
    return Opened([call.workspace.add(opened).id], [], [])


def open_example(call: Call[Address]) -> Opened:
    from netloupe.example import write_example

    return _open_files(call.workspace, [write_example(call.workspace.uploads.new_folder())], None)


def open_batch(call: Call[Batch]) -> Opened:
    return _open_files(call.workspace, call.workspace.uploads.take(call.params.batch), call.params.model)


def _open_files(workspace: Workspace, paths: list[Path], shown: str | None) -> Opened:
    """Open the files that are models. Each other file is a companion, an open model's missing weights, or an error."""
    models, refused = _find_models(workspace, paths)
    result = Opened([workspace.add(each).id for each in models], [], [])
    likeliest = sorted(workspace.models, key=lambda each: (each not in models, each.id != shown))
    for path, cause in refused.items():
        try:
            owner = attach_weights(path, cause, likeliest)
        except ModelError as error:
            result.errors.append(workspace.in_users_words(str(error)))
        else:
            result.models += [] if owner.id in result.models else [owner.id]
            result.notes.append(f"{owner.name} now has the weights of {path.name}.")
    workspace.release_uploads(paths[:1])
    if not result.models:
        raise RequestError("\n".join(result.errors[:_MAX_ERRORS]) or "No file was received.")
    return result


def _find_models(workspace: Workspace, paths: list[Path]) -> tuple[list[OpenModel], dict[Path, str]]:
    """Split files into the models that open, and the unused files that don't, each with its error."""
    tried: dict[Path, OpenModel] = {}
    used: set[Path] = set()
    folders = _model_folders(workspace, paths)
    for path in dict.fromkeys([*folders.values(), *paths]):
        if path not in used:
            opened = tried[path] = workspace.new_model(path, catalogs=workspace.catalogs)
            opened.folders = []  # hide the temporary folders
            with contextlib.suppress(ModelError):
                model = opened.latest().model
                opened.name = model.name
                used.update(model.files)
    files = {each: set(each.model.files) for each in tried.values() if each.model}
    # A weight file may open by itself too, so drop a model whose files all belong to another.
    models = [each for each, own in files.items() if not any(set() < own < other for other in files.values())]

    def is_worth_reporting(path: Path) -> bool:
        """Whether a file's failure to open is worth reporting. Folders also hold licences, vocabularies and so on."""
        if any(folder in path.parents for folder in folders):
            return path in folders.values()
        return not models or workspace.uploads.is_batch(path.parent) or bool(formats_named_by(path.name))

    failed = {path: each.failure.message for path, each in tried.items() if each.failure and path not in used}
    return models, {path: cause for path, cause in failed.items() if is_worth_reporting(path)}


def _model_folders(workspace: Workspace, paths: list[Path]) -> dict[Path, Path]:
    """For each folder that is one model, the path to open: the folder, or its main file if its contents were
    dropped.
    """
    folders = sorted({path.parent for path in paths})
    mains = {folder: main for folder in folders if (main := main_file(Listing(folder)))}
    return {folder: folder / main if workspace.uploads.is_batch(folder) else folder for folder, main in mains.items()}
