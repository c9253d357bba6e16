"""The shards of a state dict, such as pytorch_model-00001-of-00002.bin, opened by their index."""

from __future__ import annotations

from collections.abc import Hashable

from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.formats.hugging_face.shards import Contents, read_shards
from netloupe.formats.pytorch.detect import container
from netloupe.formats.pytorch.pickles import StoredTensor, read_saved
from netloupe.formats.weights_only import weights_model
from netloupe.model import Finding, Model, Tensor
from netloupe.storage import Source


def read_index(context: Context) -> Model:
    (tensors, metadata, findings), count = read_shards(context, _read_shard)
    version = f"torch.save, {count}"
    return weights_model(
        "pytorch", context.name, tensors.values(), version=version, metadata=metadata, findings=findings
    )


def _read_shard(source: Source) -> Contents:
    if container(Context(source)) not in ("zip", "pickles", "pickle"):
        raise ModelError(f"{source.name}: does not start like a file of torch.save. Is it damaged or cut short?")
    state, findings = read_saved(source)
    if not isinstance(state, dict):
        findings.append(Finding("error", "weight-file-mismatch", f"{source.name}: holds no state dict."))
        state = {}
    tensors: dict[str, Tensor] = {}
    first: dict[Hashable, Tensor] = {}
    for name, stored in state.items():
        if type(name) is str and isinstance(stored, StoredTensor):
            tensor = tensors[name] = stored.tensor(name)
            if (tied := first.setdefault(stored.key, tensor)) is not tensor:
                tensor.base = tied
    return Contents(tensors, {}, findings)
