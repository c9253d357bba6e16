"""From a file of `torch.save` to a model."""

from __future__ import annotations

from netloupe.formats import Context
from netloupe.formats.pytorch.archive import Archive
from netloupe.formats.pytorch.detect import container
from netloupe.formats.pytorch.modules.module import module_of, modules_in
from netloupe.formats.pytorch.pickles import read_saved, unpickle
from netloupe.formats.pytorch.saved.parts import Part, split
from netloupe.formats.pytorch.saved.settings import settings
from netloupe.formats.pytorch.saved.state_dict import mark_buffers, tensors_of
from netloupe.formats.weights_only import weights_model
from netloupe.model import Model
from netloupe.model.text import format_count, list_some

_VERSIONS = {
    "zip": "torch.save",
    "pickles": "torch.save, before 1.6",
    "tar": "torch.save, as a tar file",
    "pickle": "a plain pickle",
}
_MAX_PARTS_NAMED = 6


def read(context: Context, archive: Archive | None) -> Model:
    """Read a checkpoint. The main graph holds the model; each other part is a separate graph, outside the totals."""
    root, findings = read_saved(context.source) if archive is None else unpickle(archive)
    main, *others = parts = split(root)
    # Whether the model has wiring depends on the part that is shown.
    shown = next((part for part in others if part.name.lower() == (context.graph or "").lower() != ""), main)
    model = _part_model(context, shown, may_wire=True)
    model.version = _VERSIONS[container(context) or "pickle"]
    model.findings[:0] = findings
    is_wired = model.semantics is not None
    model.graphs = [(model if part is shown else _part_model(context, part, is_wired)).graph for part in parts]
    if others:
        sizes = [f"{part.name} ({format_count(part.size)})" for part in others]
        model.metadata["not counted"] = list_some(sizes, _MAX_PARTS_NAMED)
    noted = {} if module_of(root) else settings(root, main.value)
    model.metadata |= {key: text for key, text in noted.items() if key not in model.metadata}
    return model


def _part_model(context: Context, part: Part, may_wire: bool) -> Model:
    if module := modules_in(part.value):
        from netloupe.formats.pytorch.modules.reader import read_module

        return read_module(context, part.name or context.name, module, may_wire)
    tensors = tensors_of(part.tensors, part.name or "tensor")
    metadata = {"wiring": "none; the file holds tensors, not the code that uses them"}
    model = weights_model("pytorch", part.name or context.name, tensors, metadata=metadata)
    if part.is_training_state:
        for tensor in tensors:
            tensor.role = "constant"
    else:
        mark_buffers(tensors)
    return model
