"""The shards of a state dict, such as pytorch_model-00001-of-00002.bin, opened by their index."""

from __future__ import annotations

from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.formats.hugging_face.shards import Contents, read_shards
from netloupe.formats.pytorch.detect import container
from netloupe.formats.pytorch.pickles import read_saved
from netloupe.formats.pytorch.saved.state_dict import mark_buffers, tensors_of
from netloupe.formats.pytorch.saved.walking import named_tensors
from netloupe.formats.weights_only import weights_model
from netloupe.model import Model
from netloupe.storage import Source


def read_index(context: Context) -> Model:
    (tensors, metadata, findings), count = read_shards(context, _read_shard)
    version = f"torch.save, {count}"
    model = weights_model(
        "pytorch", context.name, tensors.values(), version=version, metadata=metadata, findings=findings
    )
    mark_buffers(list(tensors.values()))
    return model


def _read_shard(source: Source) -> Contents:
    if container(Context(source)) not in ("zip", "pickles", "pickle"):
        raise ModelError(f"{source.name}: does not start like a file of torch.save. Is it damaged or cut short?")
    state, findings = read_saved(source)
    tensors = tensors_of(named_tensors(state))
    return Contents({tensor.name: tensor for tensor in tensors}, {}, findings)
