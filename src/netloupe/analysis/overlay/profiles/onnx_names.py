"""Finding the layer that each of ONNX Runtime's kernels is named after."""

from __future__ import annotations

import re
from collections.abc import Sequence

from netloupe.analysis.overlay.profiles.claims import Claims
from netloupe.analysis.overlay.profiles.onnx_fusions import could_be, fusion_of
from netloupe.analysis.overlay.profiles.profile import Kernel
from netloupe.formats.onnx.body import Body
from netloupe.model import Graph, Node

# The prefixes and suffixes that optimisers add to the name of a node that they replace, perhaps repeatedly.
_DECORATION = re.compile(
    r"^fused |^Inserted(?:PrecisionFree)?Cast_(?=.*_nchwc)"
    r"|(?:_token_\d+|/\w+Fusion/?|/duplicated|_new_reshape|_FusedMatMulAndScale|_nhwc|_bias_add)$"
)
_AS_CONVOLUTION = re.compile(r"(.*)_(?:bn|mul)_nchwc")
_INLINED = "_inlfunc_"
_LONGEST_NAME = 2000
_MAX_DECORATIONS = 8
_GLUE = ("Transpose", "Reshape", "Squeeze", "Unsqueeze", "Cast", "QuantizeLinear", "DequantizeLinear")
_GLUE_NAME = re.compile(r"gemm_(?:in|out)put_reshape|Inserted\w*Cast_.*|.*_(?:q|dq|pre_q|pre_dq|post_q|post_dq)")
_RUNTIME_OPS = ("ReorderInput", "ReorderOutput", "MemcpyFromHost", "MemcpyToHost", "Fence")
_NAMED_FREELY = ("FusedMatMul", "MatMulIntegerToFloat", "DynamicQuantizeMatMul")
_LONGEST_EPILOGUE = 16


class Names:
    def __init__(self, graph: Graph) -> None:
        self._numbered = _in_runtime_order(graph)
        self._layers = {node.name: node for node in reversed(graph.nodes)}
        self._writers = {value.name: node for node in graph.nodes for value in node.outputs}

    def exact(self, kernel: Kernel) -> Node | None:
        """The layer that has a kernel's exact name. The runtime names an unnamed node by its operator and index."""
        node, number = self._layers.get(kernel.name), kernel.number
        if node and (not kernel.op or _may_be_named_after(kernel, node)):
            return node
        if number is not None and number < len(self._numbered) and kernel.name == f"{kernel.op}_{number}":
            node = self._numbered[number]
            is_unnamed = node.name in (node.op, *(value.name for value in node.outputs))
            return node if is_unnamed and node.op == kernel.op else None
        return None

    def derived(self, kernel: Kernel, claims: Claims) -> Node | None:
        for stem in _stems(kernel.name):
            node = self._layers.get(stem)
            is_copy = "/duplicated" in kernel.name
            if node and stem != kernel.op and _may_be_named_after(kernel, node):
                return node if is_copy or node not in claims.owners else None
            if stem.endswith("_nchwc") and (node := self._writers.get(stem.removesuffix("_nchwc"))):
                return _core_before(kernel, node, claims)
            if (match := _AS_CONVOLUTION.fullmatch(stem)) and (node := self._writers.get(match[1])):
                return node
        return None

    def classify(self, kernel: Kernel) -> None:
        """Records why a kernel has no layer: the runtime added it, generated its name, or the name is unknown."""
        stem = _stems(kernel.name)[-1]
        is_new = kernel.number is not None and kernel.number >= len(self._numbered)
        is_made_up = stem in ("", kernel.op) or (is_new and stem == f"{kernel.op}_{kernel.number}")
        is_familiar = is_made_up or stem in self._layers or stem == f"{kernel.op}_{kernel.number}"
        if kernel.op in _RUNTIME_OPS or (kernel.op in _GLUE and (is_familiar or _GLUE_NAME.fullmatch(stem))):
            kernel.reason = "added"
        elif is_made_up or fusion_of(kernel).parts or kernel.op in _NAMED_FREELY or is_opaque(kernel):
            kernel.reason = "untraced"


def _in_runtime_order(graph: Graph) -> list[Node]:
    """The nodes as the runtime numbers them: in the file's order, without the Constant nodes."""
    origin = graph.origin if isinstance(graph, Body) else None
    return [node for node in (origin.nodes if origin else graph.nodes) if node.op != "Constant"]


def is_opaque(kernel: Kernel) -> bool:
    """Whether a kernel may stand for any layers: a provider's compiled subgraph, or a GPU kernel with no node."""
    return "ExecutionProvider_" in kernel.name or kernel.op == "Device"


def _may_be_named_after(kernel: Kernel, node: Node) -> bool:
    return could_be(kernel, node) or node.kind in fusion_of(kernel).parts


def _stems(name: str) -> list[str]:
    stems = [name[:_LONGEST_NAME]]
    while len(stems) <= _MAX_DECORATIONS and (stem := _DECORATION.sub("", stems[-1], count=1)) != stems[-1]:
        stems.append(stem)
    return stems


def _core_before(kernel: Kernel, node: Node, claims: Claims) -> Node | None:
    """Steps back from the layer that an nchwc kernel is named after, which may be a fused activation, to its core."""
    for _ in range(_LONGEST_EPILOGUE):
        if node in claims.owners:
            return None
        if could_be(kernel, node):
            return node
        producers = claims.producers.get(node, [])
        if len(producers) != 1 or node.kind not in fusion_of(kernel).after:
            return None
        node = producers[0]
    return None


def join_inlined(kernels: Sequence[Kernel], graph: Graph) -> list[Kernel]:
    """Merges the kernels of each inlined function call into one kernel, with the function as its operator."""
    functions = sorted({node.op for node in graph.nodes if node.subgraphs}, key=len, reverse=True)
    if not functions or not any(_INLINED in kernel.name for kernel in kernels):
        return list(kernels)
    pattern = re.compile(rf"{_INLINED}({'|'.join(map(re.escape, functions))})(?:_token_\d+)?(?=_)")
    joined: dict[str | Kernel, Kernel] = {}
    for kernel in kernels:
        if match := pattern.search(kernel.name):
            # Move the call to the position of its last kernel, where all its inputs are ready.
            call = joined.pop(match[0], None) or Kernel(match[0], 0, match[1], reason="untraced")
            call.time += kernel.time
            joined[match[0]] = call
        else:
            joined[kernel] = kernel
    return list(joined.values())


def claim_by_names(claims: Claims) -> None:
    names = Names(claims.graph)
    for kernel in claims.kernels:
        if node := names.exact(kernel):
            claims.claim(kernel, node)
    for kernel in claims.kernels:
        if not kernel.layers and kernel.reason == "unknown":
            if node := names.derived(kernel, claims):
                claims.claim(kernel, node)
            else:
                names.classify(kernel)
