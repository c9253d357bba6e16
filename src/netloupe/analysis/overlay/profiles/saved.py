"""The file of `netloupe run --profile`. docs/timings.md describes it."""

from __future__ import annotations

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from netloupe.analysis.overlay.overlay import Reason
from netloupe.analysis.overlay.profiles.profile import Kernel, Profile, choose_column, of_another_model
from netloupe.analysis.overlay.profiles.sizes import use_stated_sizes
from netloupe.analysis.overlay.profiles.trace import is_shape
from netloupe.model import Graph, Model

FORMAT = "netloupe-profile"
VERSION = 1


class _Header(Struct):
    version: int


class _Layer(Struct):
    position: int
    name: str
    op: str


class _Kernel(Struct, omit_defaults=True):
    name: str
    ms: Annotated[float, Meta(ge=0, lt=1e15)]
    layers: list[_Layer]
    reason: Reason | None = None


class _Saved(Struct):
    source: str
    inputs: dict[str, tuple[int, ...]]
    kernels: list[_Kernel]
    notes: list[str] = []


def saved_record(profile: Profile, inputs: dict[str, tuple[int, ...]]) -> dict[str, Any]:
    kernels = [
        _Kernel(k.name, k.time, [_Layer(n.index, n.name, n.op) for n in k.layers], None if k.layers else k.reason)
        for k in profile.kernels
    ]
    body = msgspec.to_builtins(_Saved(profile.source, inputs, kernels, profile.notes))
    return {"format": FORMAT, "version": VERSION, **body}


def read_saved(text: str, graph: Graph, model: Model | None, column: str | None) -> Profile:
    choose_column(column, ["ms"])
    try:
        if (version := msgspec.json.decode(text, type=_Header).version) != VERSION:
            raise ValueError(f"is a profile of version {version}, but this netloupe reads version {VERSION}")
        saved = msgspec.json.decode(text, type=_Saved)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"is a damaged profile: {error}") from None
    kernels = []
    for kernel in saved.kernels:
        for layer in kernel.layers:
            node = graph.nodes[layer.position] if 0 <= layer.position < len(graph.nodes) else None
            if node is None or (node.name, node.op) != (layer.name, layer.op):
                raise of_another_model(f"its layer {layer.name[:60]} ({layer.op[:40]}) is not at that place here")
        layers = [graph.nodes[layer.position] for layer in kernel.layers]
        kernels.append(Kernel(kernel.name, kernel.ms, layers=layers, reason=kernel.reason or "added"))
    if not all(map(is_shape, saved.inputs.values())):
        raise ValueError("is a damaged profile: an input has no valid shape")
    profile = Profile(source=saved.source, kernels=kernels, notes=saved.notes)
    use_stated_sizes(profile, graph, model, saved.inputs)
    return profile
