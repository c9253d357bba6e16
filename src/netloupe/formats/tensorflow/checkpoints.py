"""A checkpoint without its graph, shown as a tree of modules."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from netloupe.formats import Context
from netloupe.formats.tensorflow.bundle import Checkpoint, TrackedObject
from netloupe.formats.weights_only import weights_model
from netloupe.model import Model, Tensor
from netloupe.model.dtypes import is_integer

_VALUE = "/.ATTRIBUTES/VARIABLE_VALUE"
_SLOT = "/.OPTIMIZER_SLOT/"
_METRICS = "keras_api/metrics/"
_OPTIMISERS = "Adam|AdamW|Adamax|Nadam|Momentum|RMSProp|Adagrad|Adadelta|Ftrl|ProximalAdagrad|ExponentialMovingAverage"
# Without an object graph, only the names distinguish an optimiser's state from the weights.
_NAMED_STATE = re.compile(rf"(?:/(?:{_OPTIMISERS}|adam_[mv])|(?:^|/)beta[12]_power)(?:_\d+)?$")
_OPTIMISER_PATH = re.compile(r"(?i)(?:^|/)\w*optimi[sz]er\w*/")
_STEP_COUNTS = ("iter", "iterations", "_iterations")
_MAX_OPTIMISERS = 64


def read_checkpoint(context: Context) -> Model:
    checkpoint = Checkpoint(context, context.source, context.stem(".index"))
    tensors = [tensor for tensor in checkpoint.tensors.values() if tensor.dtype != "string"]
    full_names = {each.key: each.full_name for each in checkpoint.objects}
    optimisers = tuple(islice(_optimiser_paths(checkpoint.objects), _MAX_OPTIMISERS))
    state = [tensor for tensor in tensors if _is_training_state(tensor, optimisers)]
    _shorten_names(tensors, full_names)
    version = "checkpoint, single file" if checkpoint.is_single_file else "checkpoint"
    metadata = {"shards": str(checkpoint.shard_count)} if checkpoint.shard_count > 1 else {}
    model = weights_model(
        "tensorflow", context.name, tensors, version=version, metadata=metadata, findings=checkpoint.findings
    )
    for tensor in state:
        tensor.role = "constant"
    return model


def _optimiser_paths(objects: Sequence[TrackedObject]) -> Iterator[str]:
    """The paths of a checkpoint's optimisers. They may have any name, but each has a learning rate and a step count."""
    for children, _, _ in objects:
        if "learning_rate" in children or "_learning_rate" in children:
            for name in _STEP_COUNTS:
                key = objects[children[name]].key if 0 <= children.get(name, -1) < len(objects) else ""
                if key.endswith(f"/{name}{_VALUE}"):
                    yield key.removesuffix(f"{name}{_VALUE}")


def _is_training_state(tensor: Tensor, optimisers: tuple[str, ...]) -> bool:
    key = tensor.name
    if is_integer(tensor.dtype) or _SLOT in key or _METRICS in key or _NAMED_STATE.search(key):
        return True
    # An optimiser also refers to the weights that it trains, and their shortest path may lead through it.
    is_in_optimiser = key.startswith(optimisers) or (key.endswith(_VALUE) and _OPTIMISER_PATH.search(key))
    return bool(is_in_optimiser) and "/_trainable_variables/" not in key


def _shorten_names(tensors: Sequence[Tensor], full_names: dict[str, str]) -> None:
    """Replace paths such as `layer_with_weights-0/kernel` with the variables' own names, where those are unique."""
    names = [full_names.get(tensor.name) or tensor.name for tensor in tensors]
    uses = Counter(names)
    is_named = any("/" in name for name in full_names.values())
    for tensor, name in zip(tensors, names, strict=True):
        path = tensor.name.removesuffix(_VALUE)
        tensor.name = name.removesuffix(_VALUE) if is_named and uses[name] == 1 else path
