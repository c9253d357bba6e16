"""From a file of `torch.save` to a model."""

from __future__ import annotations

from netloupe.formats import Context
from netloupe.formats.pytorch.archive import Archive
from netloupe.formats.pytorch.pickles import StoredTensor, read_saved, unpickle
from netloupe.formats.weights_only import weights_model
from netloupe.model import Model


def read(context: Context, archive: Archive | None) -> Model:
    value, findings = read_saved(context.source) if archive is None else unpickle(archive)
    entries = value if isinstance(value, dict) else {}
    tensors = [item.tensor(str(name)) for name, item in entries.items() if isinstance(item, StoredTensor)]
    return weights_model("pytorch", context.name, tensors, version="torch.save", findings=findings)
