"""Files that hold tensors and no graph, shown as a tree of modules."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence

from netloupe import budget, limits
from netloupe.catalog import Catalog, Operator, Role, Weight
from netloupe.model import Details, Finding, Graph, Model, Node, Tensor
from netloupe.model.text import list_some, plural
from netloupe.storage import Source

_MODULE = Operator(
    name="Module",
    kind="constant",
    category="Layer",
    rule="constant",
    summary="The tensors whose names share a prefix. The file does not say what computes with them.",
)
_UNCOUNTED = Operator(
    name="Uncounted",
    kind="constant",
    category="Layer",
    rule="constant",
    summary="Stands for weights of the model whose number is not known, so that the totals are lower bounds.",
    weights=(Weight("weight", "weight"),),  # declared and never listed, which leaves their count unknown
)
_MASKS = ("attn.bias", "attention.bias")
_SEPARATOR = re.compile(r"[./]")
# bitsandbytes names a weight's scales and tables as if the weight were their module.
_WEIGHT_STATE = re.compile(r"(?<=\.)weight\.(?:(?:nested_)?(?:absmax|quant_map)|quant_state\.bitsandbytes__\w{3})$")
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
    "weight_scale_2": "quantization",
    "weight_global_scale": "quantization",
    "weight_zero_point": "quantization",
    "weight_g_idx": "quantization",
    "weight_shape": "shape",
    "input_scale": "quantization",
    "input_global_scale": "quantization",
    "input_zero_point": "quantization",
    "SCB": "quantization",
}


def weights_model(
    format: str,
    name: str,
    tensors: Iterable[Tensor],
    *,
    version: str = "",
    metadata: Mapping[str, str] | None = None,
    findings: Sequence[Finding] = (),
    uncounted: str = "",
) -> Model:
    """A graph without edges, with a node for each module. It has no semantics, and so no MACs.

    `uncounted` names the weights that the tensors do not account for, such as "missing parts".
    """
    modules: dict[str, list[Tensor]] = {}
    for tensor in tensors:
        budget.spend_on_named(budget.TENSOR, tensor.name)
        label = tensor.name[max(tensor.name.rfind("."), tensor.name.rfind("/")) + 1 :]
        if ".weight." in tensor.name and (state := _WEIGHT_STATE.search(tensor.name)):
            label, tensor.role = state[0], "quantization"
        tensor.label, tensor.role = label or tensor.name, _ROLES.get(label, tensor.role)
        if label == "masked_bias" or (label == "bias" and _is_causal_mask(tensor)):
            tensor.role = "constant"
        modules.setdefault(tensor.name[: -len(label) - 1] or tensor.name, []).append(tensor)
    limits.LAYERS.check(len(modules), name)
    budget.spend(budget.LAYER * len(modules))
    nodes = [_node(module, modules[module]) for module in sorted(modules, key=_natural_order)]
    if uncounted:
        nodes.append(Node(uncounted, _UNCOUNTED.name, _UNCOUNTED, weights=None))
    catalog = Catalog([_MODULE, _UNCOUNTED] if uncounted else [_MODULE], format)
    return Model(format, Graph(name, nodes), version=version, metadata=metadata, findings=findings, catalog=catalog)


def _is_causal_mask(tensor: Tensor) -> bool:
    """Whether a tensor is a causal mask, which GPT-2 and related models store as the attention's `bias`."""
    shape = tensor.shape or ()
    return len(shape) == 4 and shape[:2] == (1, 1) and shape[2] == shape[3] != 1 and tensor.name.endswith(_MASKS)


def role_by_label(label: str) -> Role | None:
    """The role that the last part of a tensor's name implies, such as "mean" for "running_mean"."""
    return _ROLES.get(label)


def _node(module: str, tensors: list[Tensor]) -> Node:
    scope = _SEPARATOR.split(module, limits.GRAPH_NESTING.most)[:-1]
    tensors.sort(key=lambda tensor: tensor.role != "weight")
    return Node(module, _MODULE.name, _MODULE, weights=tensors, scope=tuple(filter(None, scope)))


def _natural_order(name: str) -> str:
    """A sort key that puts layer 2 before layer 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)


def cut_short(source: Source, names: Sequence[str]) -> list[Finding]:
    """A single finding for all tensors that lie beyond the end of their file."""
    if not names:
        return []
    cause = f"ends at byte {source.size:,}, before the values of {plural(len(names), 'tensor')} ({list_some(names)})"
    details: Details = {"value": source.size, "unit": "bytes", "count": len(names)}
    return [
        Finding("error", "weight-file-short", f"{source.name}: {cause}. Is its download complete?", details=details)
    ]
