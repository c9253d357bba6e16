"""A checkpoint without its graph, shown as a tree of modules."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from netloupe.formats import Context
from netloupe.formats.tensorflow.bundle import Checkpoint
from netloupe.formats.weights_only import weights_model
from netloupe.model import Model, Tensor
from netloupe.model.dtypes import is_integer
from netloupe.wire.protobuf import Message

VALUE_SUFFIX = "/.ATTRIBUTES/VARIABLE_VALUE"
_SLOT = "/.OPTIMIZER_SLOT/"
_METRICS = "keras_api/metrics/"
_OPTIMISERS = "Adam|AdamW|Adamax|Nadam|Momentum|RMSProp|Adagrad|Adadelta|Ftrl|ProximalAdagrad|ExponentialMovingAverage"
# Without an object graph, only the names tell an optimiser's state from the weights.
_NAMED_STATE = re.compile(rf"(?:/(?:{_OPTIMISERS}|adam_[mv])|(?:^|/)beta[12]_power)(?:_\d+)?$")
_OPTIMISER_PATH = re.compile(r"(?i)(?:^|/)\w*optimi[sz]er\w*/")
_OPTIMISER_FIELDS = {"iter", "iterations", "_iterations"}


def read_checkpoint(context: Context) -> Model:
    checkpoint = Checkpoint(context, context.source, context.stem(".index"))
    objects = checkpoint.objects()
    tensors = [tensor for tensor in checkpoint.tensors.values() if tensor.dtype != "string"]
    full_names = dict(saved_values(objects).values())
    optimisers = tuple(_optimiser_paths(objects))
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


def saved_values(objects: Sequence[Message]) -> dict[int, tuple[str, str]]:
    """By the number of each variable in an object graph: its key in the checkpoint, and its name in the program."""
    return {
        number: (attribute.string(3), attribute.string(2))
        for number, saved in enumerate(objects)
        for attribute in saved.messages(2)
        if attribute.string(1) == "VARIABLE_VALUE"
    }


def _optimiser_paths(objects: Sequence[Message]) -> Iterator[str]:
    """An optimiser may be saved under any name, but it has a count of its steps and a learning rate."""
    keys = saved_values(objects)
    for saved in objects:
        children = {child.string(2): child.integer(1) for child in saved.messages(1)}
        if {"learning_rate", "_learning_rate"} & set(children) or 3 in saved:
            for name in _OPTIMISER_FIELDS & set(children):
                key = keys.get(children[name], ("", ""))[0]
                if key.endswith(f"/{name}{VALUE_SUFFIX}"):
                    yield key.removesuffix(f"{name}{VALUE_SUFFIX}")


def _is_training_state(tensor: Tensor, optimisers: tuple[str, ...]) -> bool:
    key = tensor.name
    if is_integer(tensor.dtype) or _SLOT in key or _METRICS in key or _NAMED_STATE.search(key):
        return True
    # An optimiser also refers to the weights that it trains, and their shortest path may lead through it.
    is_in_optimiser = key.startswith(optimisers[:16]) or (key.endswith(VALUE_SUFFIX) and _OPTIMISER_PATH.search(key))
    return bool(is_in_optimiser) and "/_trainable_variables/" not in key


def _shorten_names(tensors: Sequence[Tensor], full_names: dict[str, str]) -> None:
    """Paths such as `layer_with_weights-0/kernel` give way to the variables' own names, where those are distinct."""
    names = [full_names.get(tensor.name) or tensor.name for tensor in tensors]
    uses = Counter(names)
    is_named = any("/" in name for name in full_names.values())
    for tensor, name in zip(tensors, names, strict=True):
        path = tensor.name.removesuffix(VALUE_SUFFIX)
        tensor.name = name.removesuffix(VALUE_SUFFIX) if is_named and uses[name] == 1 else path
