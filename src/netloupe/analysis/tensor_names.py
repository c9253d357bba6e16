"""Gives each weight of a model a unique name, for listing and saving weights."""

from __future__ import annotations

from typing import NamedTuple

from netloupe.model import Model, Node, Tensor
from netloupe.model.unique_names import UniqueNames


class NamedTensor(NamedTuple):
    name: str
    tensor: Tensor
    node: Node | None
    """The first layer that uses the weight."""


def named_tensors(model: Model) -> list[NamedTensor]:
    """Names each weight as the file does, or else "layer.label". Repeated names get "#2", "#3"…"""
    names, named = UniqueNames("#", first=2), []
    for tensor, owner in model.graph.weight_owners().items():
        is_bare = owner and tensor.name == tensor.label and model.semantics is not None
        name = f"{owner.name}.{tensor.label}" if owner and is_bare else tensor.name
        named.append(NamedTensor(names.take(name), tensor, owner))
    return named
