"""Files that hold tensors and no graph, shown as a tree of modules."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence

from netloupe import limits
from netloupe.catalog import Catalog, Operator, Role
from netloupe.model import Finding, Graph, Model, Node, Tensor
from netloupe.model.text import list_some, plural
from netloupe.storage import Source

_MODULE = Operator(
    name="Module",
    kind="constant",
    category="Layer",
    rule="constant",
    summary="The tensors whose names share a prefix. The file does not say what computes with them.",
)
_SEPARATOR = re.compile(r"[./]")
_ROLES: Mapping[str, Role] = {
    "bias": "bias",
    "beta": "bias",
    "gamma": "scale",
    "running_mean": "mean",
    "moving_mean": "mean",
    "running_var": "variance",
    "moving_variance": "variance",
    "num_batches_tracked": "constant",
    "position_ids": "constant",
    "inv_freq": "constant",
    "scales": "quantization",
    "qzeros": "quantization",
    "g_idx": "quantization",
    "weight_scale": "quantization",
    "weight_scale_inv": "quantization",
    "input_scale": "quantization",
}


def weights_model(
    format: str,
    name: str,
    tensors: Iterable[Tensor],
    *,
    version: str = "",
    metadata: Mapping[str, str] | None = None,
    findings: Sequence[Finding] = (),
) -> Model:
    """A graph without edges, with a node for each module. It has no semantics, and so no MACs."""
    modules: dict[str, list[Tensor]] = {}
    for tensor in tensors:
        label = tensor.name[max(tensor.name.rfind("."), tensor.name.rfind("/")) + 1 :]
        tensor.label, tensor.role = label or tensor.name, _ROLES.get(label, "weight")
        modules.setdefault(tensor.name[: -len(label) - 1] or tensor.name, []).append(tensor)
    limits.LAYERS.check(len(modules), name)
    nodes = [_node(module, modules[module]) for module in sorted(modules, key=_natural_order)]
    catalog = Catalog([_MODULE], format)
    return Model(format, Graph(name, nodes), version=version, metadata=metadata, findings=findings, catalog=catalog)


def _node(module: str, tensors: list[Tensor]) -> Node:
    scope = _SEPARATOR.split(module, limits.GRAPH_NESTING.most)[:-1]
    tensors.sort(key=lambda tensor: tensor.role != "weight")
    return Node(module, _MODULE.name, _MODULE, weights=tensors, scope=tuple(filter(None, scope)))


def _natural_order(name: str) -> str:
    """Layer 2 before layer 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)


def cut_short(source: Source, names: Sequence[str]) -> list[Finding]:
    """The one finding for all tensors that lie beyond the end of their file."""
    if not names:
        return []
    cause = f"ends at byte {source.size:,}, before the values of {plural(len(names), 'tensor')} ({list_some(names)})"
    return [Finding("error", "weight-file-short", f"{source.name}: {cause}. Is its download complete?")]
