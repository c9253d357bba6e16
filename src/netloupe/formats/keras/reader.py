"""From Keras's files to a model."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace

from netloupe.catalog import Catalog
from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.formats.keras import weights
from netloupe.formats.keras.describing import saved_object
from netloupe.formats.keras.files import Files, gather, read_rest
from netloupe.formats.keras.hdf5 import Group
from netloupe.formats.keras.labelling import label_weights, left_over
from netloupe.formats.keras.lower import SEMANTICS
from netloupe.formats.keras.structure import Network, SavedLayer, StructureReader
from netloupe.formats.keras.values import BYTECODE, Version, leaves
from netloupe.formats.keras.wiring import Wiring
from netloupe.model import Details, Finding, Model, Node, Tensor
from netloupe.model.text import list_some
from netloupe.wire.json_text import parse_json


def read(context: Context, builtin: Catalog) -> Model:
    catalog = context.catalog(builtin)
    files = gather(context)
    saved = saved_object(files.document)
    if saved is None and (files.document is not None or files.weights is None):
        raise ModelError(f"{context.name}: its JSON has no class_name and config, so it is no Keras model")
    writer = _version(files)
    network = saved and StructureReader(context.name, catalog, writer.major).network(saved)
    read_rest(context, files)
    version = ", ".join(filter(None, (files.metadata.pop("keras_version", ""), files.form)))
    if network is None:
        return _weights_alone(context, files, saved.class_name if saved else "", version)
    _note_training(files)
    loose = _give_weights(network, files)
    wiring = Wiring(context.name, catalog, writer)
    graph = wiring.graph(network)
    used = {tensor for node in graph.nodes for tensor in node.stored_weights or ()}
    uncalled = [tensor for layer in network.leaves() for tensor in layer.weights or () if tensor not in used]
    graph.loose_weights = [*loose, *uncalled]
    _note_writer(graph.nodes, writer, files)
    return Model(
        "keras",
        graph,
        version=version,
        metadata=files.metadata,
        findings=[*files.findings, *_python_code(graph.nodes)],
        catalog=catalog,
        semantics=replace(SEMANTICS, adopt_weights=partial(_share_implied_weights, wiring.layers, {})),
    )


def _version(files: Files) -> Version:
    stated = files.metadata.get("keras_version", "")
    if match := re.match(r"([0-9])\.([0-9]{1,4})", stated):
        return Version(max(1, int(match[1])), int(match[2]))
    if stated.startswith("tfjs") or files.form == "TensorFlow.js":
        return Version(2, None)
    if files.document is None:
        return Version(
            3 if isinstance(files.weights, Group) and files.weights.names("layer_names") is None else 2, None
        )
    text = repr(files.document)
    if "'batch_shape'" in text or "DTypePolicy'" in text:
        return Version(3, None)
    return Version(1 if re.search("'(nb_filter|W_regularizer|input_dtype)'", text) else 2, None)


def _note_training(files: Files) -> None:
    """Add the names of the loss and the optimiser to the metadata."""
    settings: Any = files.document.get("compile_config")
    if text := files.metadata.pop("training_config", ""):
        try:
            settings = parse_json(text, "")
        except ModelError:  # the text may have been truncated
            return
    for name, keys in (("optimizer", ("optimizer", "optimizer_config")), ("loss", ("loss",))):
        value = next((settings[key] for key in keys if settings.get(key)), None) if isinstance(settings, dict) else None
        value = value.get("class_name", value) if isinstance(value, dict) else value
        if isinstance(value, str):
            files.metadata[name] = value


def _give_weights(network: Network, files: Files) -> list[Tensor]:
    """Give each layer its weights, and return the tensors that no layer has taken."""
    if files.weights is None:
        return []
    if not isinstance(files.weights, Group):
        loose = weights.from_names(network, files.weights)
    elif files.weights.names("layer_names") is None:
        loose = weights.from_groups(network, files.weights)
    else:
        loose = weights.from_lists(network, files.weights)
    findings = [*label_weights(network, files.weight_file), *left_over(loose, files.weight_file)]
    if not any(finding.severity == "error" for finding in files.findings):  # an earlier error already gives the cause
        files.findings += findings
    return loose


def _weights_alone(context: Context, files: Files, class_name: str, version: str) -> Model:
    from netloupe.formats.keras.alone import tensors_by_layer
    from netloupe.formats.weights_only import weights_model

    root = files.weights
    tensors = tensors_by_layer(root) if isinstance(root, Group) else list((root or {}).values())
    errors = [finding for finding in files.findings if finding.severity == "error"]
    if not tensors:
        if errors:
            raise ModelError(errors[0].message)
        if class_name:
            raise ModelError(f"{context.name}: its class {class_name:.200} lists no layers, and there are no weights")
        names = list_some([*root.groups, *root.tensors]) if isinstance(root, Group) else ""
        names = names or "nothing"
        raise ModelError(f"{context.name}: is an HDF5 file, but its content ({names}) is no Keras model or weights")
    if class_name:
        message = f"the class {class_name:.200} connects its layers in Python code, which is not in the file"
        files.findings.append(Finding("warning", "no-wiring", f"{message}. Only its weights are shown."))
    return weights_model(
        "keras",
        context.name,
        tensors,
        version=f"{version}, weights alone",
        metadata=files.metadata,
        findings=files.findings,
        uncounted="missing parts" if errors else "",
    )


def _has_theano_names(files: Files) -> bool:
    """Whether the weights have Theano's names. Keras 1 does not record its backend, but TensorFlow's end in :0."""
    groups = files.weights.groups.values() if isinstance(files.weights, Group) else ()
    return any(not name.endswith(":0") for group in groups for name in group.names("weight_names") or ())


def _note_writer(nodes: Sequence[Node], writer: Version, files: Files) -> None:
    """Record the Keras version or backend on the layers whose results depend on it, for their lowerings to read."""
    is_theano = files.metadata.get("backend") == "theano" or (writer.major == 1 and _has_theano_names(files))
    for node in nodes:
        stated = node.attributes
        if is_theano and ("kernel_size" in stated or stated.get("padding") == "same"):
            node.attributes = {**stated, "backend": "theano"}
        is_old_resize = (
            writer.major == 2 and writer.minor in range(4) and stated.get("interpolation", "nearest") != "nearest"
        )
        is_old_encoding = writer.major == 3 and writer.minor in range(10) and stated.get("output_mode") == "one_hot"
        if is_old_resize or is_old_encoding:
            node.attributes = {**stated, "keras_version": str(writer)}


def _python_code(nodes: Sequence[Node]) -> list[Finding]:
    holders = [node for node in nodes if BYTECODE in leaves(dict(node.attributes))]
    if not holders:
        return []
    names = [node.name for node in holders]
    count = f" ({len(names):,} layers do)" * (len(names) > 1)
    message = f"holds Python bytecode{count}, which Keras runs when it loads the model"
    details: Details = {"names": names[:20], "count": len(names)}
    return [Finding("warning", "needs-code", f"{message}. netloupe never decodes it.", holders[0], details)]


def _share_implied_weights(
    layers: Mapping[Node, SavedLayer], made: dict[Hashable, Tensor], node: Node, implied: list[Tensor]
) -> None:
    """Make the calls of a shared layer share their implied weights when there is no weight file."""
    if layer := layers.get(node):
        owner = layer if layer.shared_id is None else layer.shared_id
        implied[:] = [made.setdefault((owner, tensor.label, tensor.shape), tensor) for tensor in implied]
