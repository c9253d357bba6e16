"""A weight file without its model, as a tree of layers."""

from __future__ import annotations

import re
from collections.abc import Iterator

from netloupe import budget
from netloupe.formats.keras.hdf5 import Group
from netloupe.formats.keras.labelling import mark_statistics, name_by_file
from netloupe.formats.keras.weights import listed_tensors
from netloupe.model import Tensor

_KERNEL_AND_BIAS = r"dense|einsum_dense|\w+_dense|(depthwise_)?conv[123]d(_transpose)?"


def tensors_by_layer(root: Group) -> list[Tensor]:
    """The tensors of a weight file, each named LAYER/WEIGHT as it would be with the model present."""
    return list(_from_groups(root) if root.names("layer_names") is None else _from_lists(root))


def _from_lists(root: Group) -> Iterator[Tensor]:
    for name in dict.fromkeys([*(root.names("layer_names") or ()), "top_level_model_weights"]):
        group = root.group(name)
        for tensor in listed_tensors(group) if group else ():
            name_by_file(tensor, name)
            tensor.name = f"{name}/{tensor.label}"
            yield tensor


def _from_groups(root: Group) -> Iterator[Tensor]:
    paths: dict[tuple[str, ...], tuple[str, ...]] = {}
    for path, group in root.walk():
        budget.spend(1 + len(path))
        own = group.groups.get("vars")
        step = (own and own.text("name")) or "".join(path[-1:])
        paths[path] = (*paths[path[:-1]], step) if path and path[-1] != "layers" else paths.get(path[:-1], ())
        if own is None or any(name.startswith(("metrics", "_metrics")) for name in path[:1]):
            continue
        tensors = [own.tensors[number] for number in sorted(own.tensors, key=lambda number: number.zfill(9))]
        kind = re.sub(r"_\d+$", "", "".join(path[-1:]))
        for tensor, label in zip(tensors, _labels(kind, tensors), strict=True):
            tensor.label, tensor.name = label, "/".join((*paths[path], label))
        mark_statistics(tensors, kind)
        yield from tensors


def _labels(kind: str, tensors: list[Tensor]) -> list[str]:
    """Labels for a layer's weights, which the file only numbers. They get names if the class and count are enough."""
    known: tuple[str, ...] = ()
    if re.fullmatch(_KERNEL_AND_BIAS, kind) and all(tensor.dtype != "int8" for tensor in tensors):
        known = ("kernel", "bias")[: len(tensors)]
    elif re.fullmatch(r"separable_conv[12]d", kind):
        known = ("depthwise_kernel", "pointwise_kernel", "bias")[: len(tensors)]
    elif kind == "batch_normalization":
        known = ("gamma", "beta", "moving_mean", "moving_variance")
    elif kind in ("layer_normalization", "group_normalization"):
        known = ("gamma", "beta")
    elif kind == "embedding":
        known = ("embeddings",)
    return list(known) if len(known) == len(tensors) else [tensor.name.rpartition("/")[2] for tensor in tensors]
