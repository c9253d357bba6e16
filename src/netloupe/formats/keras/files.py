"""Finding a model's structure and its weights, in whichever files they are."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from netloupe import advice
from netloupe.environment import NeedsInstallationError
from netloupe.errors import LimitError, ModelError
from netloupe.formats import Context
from netloupe.formats.detection import failed_download
from netloupe.formats.keras.detect import is_hdf5, is_model_json, is_shard_index
from netloupe.formats.keras.hdf5 import Group, Hdf5
from netloupe.model import Details, Finding, Tensor
from netloupe.model.text import list_some
from netloupe.storage import Folder, MemoryFolder, Source, peek_text, read_text
from netloupe.wire.json_text import parse_json
from netloupe.wire.zip import STORED, ZipArchive, is_zip

_WEIGHT_ENDINGS = (".weights.h5", ".h5", ".hdf5", "_weights.h5", "_weights.hdf5", "-weights.h5", ".weights.json")
_UNZIPPED_WEIGHTS = "model.weights.h5"


@dataclass
class Files:
    form: str = ""
    """The kind of file in words, for the model's version."""
    document: Any = None
    """The JSON of the structure, if there is one."""
    weights: Group | dict[str, Tensor] | None = None
    weight_file: str = ""
    metadata: dict[str, str] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    unread_weights: Source | None = None
    """A weight file left for `read_rest`, so that the structure can be read while the HDF5 reader starts up."""

    def note(self, holder: Any, *names: str) -> None:
        """Copy the named strings of a JSON object, or attributes of a group, into the metadata."""
        for name in names if isinstance(holder, dict) else ():
            if isinstance(holder.get(name), str):
                self.metadata.setdefault(name, holder[name][:2000])


def gather(context: Context) -> Files:
    files, source = Files(), context.source
    if is_zip(context.head):
        files.form = ".keras"
        _read_archive(context, files)
    elif is_hdf5(context.head) or is_shard_index(context.head_text):
        files.form = "HDF5"
        _read_weights(source, context, files, takes_structure=True)
        if files.document is None and (structure := _structure_beside(context)):
            files.form = "JSON and HDF5"
            _read_structure(structure, context, files)
    else:
        files.form = "JSON"
        _read_structure(source, context, files)
        if isinstance(files.document, dict) and "modelTopology" in files.document:
            _read_tfjs(context, files)
            return files
        if context.weights is None:
            _read_weights_beside(context, files)
    if context.weights is not None:
        files.weights, files.findings = None, []
        _read_companion(context.weights, context, files)
    return files


def read_rest(context: Context, files: Files) -> None:
    if files.unread_weights:
        _read_companion(files.unread_weights, context, files)


def _json(source: Source) -> Any:
    return parse_json(read_text(source), source.name)


def _read_structure(source: Source, context: Context, files: Files) -> None:
    files.document = _json(source)
    files.note(files.document, "keras_version", "backend")
    if source.name.lower() == "config.json" and (metadata := context.companion("metadata.json")):
        _read_metadata(metadata, files)


def _read_metadata(source: Source, files: Files) -> None:
    try:
        files.note(_json(source), "keras_version", "date_saved")
    except LimitError:
        raise
    except ModelError as error:
        files.findings.append(Finding("warning", "companion-ignored", str(error)))


def _archive_folder(source: Source, context: Context) -> Folder:
    archive = ZipArchive(source)
    # HDF5 needs random access, so a compressed archive is unpacked once.
    if any(entry.method != STORED for entry in archive.listed):
        from netloupe.storage.archives import unpack

        members = unpack(source, context.folder)
        return next((member.folder for member in members if member.path == "config.json"), MemoryFolder())
    return MemoryFolder({name: archive.open(name) for name in archive.entries if "/" not in name})


def _read_archive(context: Context, files: Files) -> None:
    folder = _archive_folder(context.source, context)
    config = folder.open("config.json")
    if config is None:
        raise ModelError(f"{context.name}: is an archive without config.json, which holds a Keras model's structure")
    if metadata := folder.open("metadata.json"):
        _read_metadata(metadata, files)
    files.document = _json(config)
    if context.weights is None:
        files.unread_weights = folder.open(_UNZIPPED_WEIGHTS)
        if files.unread_weights is None:
            files.findings.append(Finding("error", "weights-missing", f"{context.name} holds no {_UNZIPPED_WEIGHTS}"))


def _read_weights_beside(context: Context, files: Files) -> None:
    stem = context.stem(".json")
    names = [_UNZIPPED_WEIGHTS, "model.weights.json"] if stem.lower() == "config" else []
    names += [stem + ending for ending in _WEIGHT_ENDINGS] + ["weights.h5"] * (stem.lower() == "model")
    if weights := context.companion(*names):
        files.form = "JSON and HDF5"
        _read_companion(weights, context, files)
    else:
        message = f"there is no weight file such as {names[0]} beside it. {advice.NAME_WEIGHTS}"
        files.findings.append(Finding("warning", "weights-missing", message))


def _structure_beside(context: Context) -> Source | None:
    name = context.name.lower()
    names = [f"{context.name[: -len(ending)]}.json" for ending in _WEIGHT_ENDINGS if name.endswith(ending)]
    names += ["config.json"] * name.startswith("model.weights.") + ["model.json"] * (name == "weights.h5")
    for candidate in names:
        source = context.folder.open(candidate)
        if source and is_model_json(text := peek_text(source)) and '"modelTopology"' not in text:
            return context.companion(candidate)
    return None


def _read_companion(source: Source, context: Context, files: Files) -> None:
    """Read a weight file. If it can't be used, report a finding and keep the graph."""
    try:
        if cause := failed_download(Context(source)):
            raise ModelError(f"{source.name}: {cause}")
        if is_zip(source.head(4)):
            source = _archive_folder(source, context).open(_UNZIPPED_WEIGHTS) or source
        _read_weights(source, context, files)
    except NeedsInstallationError as error:
        files.findings.append(Finding("warning", "weights-missing", str(error)))
    except ModelError as error:
        files.weights = None
        files.findings.append(Finding("error", "weight-file-damaged", str(error)))


def _read_weights(source: Source, context: Context, files: Files, takes_structure: bool = False) -> None:
    root = Group()
    is_index = not is_hdf5(source.head(8)) and is_shard_index(peek_text(source))
    for part in _shards(source, context, files) if is_index else [source]:
        files.findings += Hdf5(part, root).findings
    files.weights, files.weight_file = root.groups.get("model_weights", root), source.name
    for group in (root, files.weights):
        files.note(group.attributes, "keras_version", "backend")
    if takes_structure and (text := "".join(root.names("model_config") or ())):
        files.document = parse_json(text, f"{source.name}: its model_config")
        files.note(root.attributes, "training_config")


def _shards(index: Source, context: Context, files: Files) -> Iterator[Source]:
    document = _json(index)
    listed = document.get("weight_map") if isinstance(document, dict) else None
    entries = listed.values() if isinstance(listed, dict) else ()
    names = {
        name for entry in entries for name in (entry if isinstance(entry, list) else [entry]) if isinstance(name, str)
    }
    missing = []
    for name in sorted(names):
        if shard := context.companion(name):
            yield shard
        else:
            missing.append(name)
    if missing:
        details: Details = {"count": len(missing), "total": len(names)}
        message = f"{index.name}: its shards {list_some(missing)} are not beside it"
        files.findings.append(Finding("error", "weights-missing", message, details=details))


def _read_tfjs(context: Context, files: Files) -> None:
    from netloupe.formats.tfjs_weights import read_weights

    outer = files.document
    topology = outer["modelTopology"]
    files.form, files.weight_file = "TensorFlow.js", context.name
    files.document = topology.get("model_config", topology) if isinstance(topology, dict) else topology
    for holder in (outer, topology, files.document):
        files.note(holder, "keras_version", "backend", "generatedBy", "convertedBy")
    files.weights = read_weights(context, outer.get("weightsManifest"), files.findings) or None
