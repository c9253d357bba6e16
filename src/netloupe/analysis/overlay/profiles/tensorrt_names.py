"""The layers in TensorRT's names of kernels, such as "Conv_0 + PWN(Sigmoid_1, Mul_2)" or "{ForeignNode[a...b]}"."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from netloupe.analysis.overlay.profiles.claims import EPILOGUE, Claims
from netloupe.analysis.overlay.profiles.profile import Kernel
from netloupe.catalog import kinds
from netloupe.model import Graph, Node

_ADDED = re.compile(r"^Reformatt(?:ing CopyNode|ed \w+ Tensor) |(?:(?:in|out)put reformatter \d+| copy| finish| nvm)$")
_FOREIGN = re.compile(r"\{ForeignNode\[(.*)\]\}")
_JOINS = re.compile(r" \+ | \|\| |, ?")
_UNNAMED = re.compile(r"\(Unnamed Layer\* \d+\)|^ONNXTRT_|^\[(?:Host|Device|trainStation)")
_HELPER = re.compile(
    r"(?:copied_)?(?:reshape|squeeze|unsqueeze|unsqueeze_node|transpose|shuffle)_(?:before|after|between)_"
)
_GENERATED = re.compile(r"__my[le]|_?_gemm_mha|dummy_shape_call|entry\^bb|exit\^bb|.*_myl\d+_\d+$")
# What the parser and the builder add to a layer's name.
_SUFFIX = re.compile(r"(?:_myl\d+_\d+|_clone_\d+|_(?:de)?quantize_scale_node|_\d+)$")
_LONGEST_PIECE = 2000


class _Names:
    def __init__(self, graph: Graph) -> None:
        values = [value for node in graph.nodes for value in (*node.inputs, *node.outputs)]
        self._values = {value.name for value in values}
        unnamed = {f"node_of_{node.outputs[0].name}": node for node in graph.nodes if node.outputs}
        self._writers = {value.name: node for node in graph.nodes for value in node.outputs if not value.constant}
        self._layers = unnamed | {node.name: node for node in reversed(graph.nodes)}

    def parse(self, name: str) -> tuple[list[Node], bool]:
        """The layers in a name, and whether it also names something that this model lacks."""
        if node := self._layers.get(name) or self._writers.get(name):
            return [node], False
        nodes, is_foreign = list[Node](), False
        for piece in _JOINS.split(name.strip("{}")):
            found = self._piece(piece[:_LONGEST_PIECE])
            is_foreign |= found is None
            nodes += found or ()
        return nodes, is_foreign

    def _piece(self, piece: str) -> list[Node] | None:
        """The layers in one piece of a name. Empty for a weight or TensorRT's own addition, and `None` if unknown."""
        while piece.startswith("PWN("):
            piece = piece[4:]
        surplus = piece.count(")") - piece.count("(")
        piece = piece[:-surplus] if surplus > 0 else piece
        stem = _SUFFIX.sub("", piece)
        if node := self._layers.get(piece):
            return [node]
        if piece in self._values or _UNNAMED.search(piece) or _HELPER.match(piece):
            return []
        # A bare number is not treated as a suffix if the name may be another model's, such as Conv_7.
        if (node := self._layers.get(stem)) and not (stem == node.op and piece[len(stem) + 1 :].isdigit()):
            return [node]
        if siblings := [self._layers[each] for each in stem.split("+") if each in self._layers]:
            return siblings
        return [] if _GENERATED.match(piece) or stem in self._values else None


def match_kernels(kernels: Sequence[Kernel], graph: Graph, parts: Mapping[str, Sequence[str]]) -> None:
    """Matches kernels to layers. `parts` has the layer names of some kernels, from the engine's layer information."""
    names, claims = _Names(graph), Claims(graph, kernels)
    regions: dict[Kernel, list[list[Node]]] = {}
    for kernel in kernels:
        nodes, is_foreign = names.parse(kernel.name)
        if _ADDED.search(kernel.name[-40:]) or _ADDED.match(kernel.name):
            if len(nodes) != 1 or nodes[0].name != kernel.name:
                kernel.reason = "added"
                continue
        elif kernel.name in parts:
            nodes, is_foreign = [node for name in parts[kernel.name] for node in names.parse(name)[0]], False
        elif region := _FOREIGN.fullmatch(kernel.name):
            ends = [names.parse(end) for end in region[1].split("...", 1)]
            if not all(is_unknown for _, is_unknown in ends):
                regions[kernel], kernel.reason = [found for found, _ in ends], "untraced"
            continue
        if not is_foreign:
            kernel.reason = "untraced" if _GENERATED.match(kernel.name) else "added"
            # The layers that prepare a shared weight are named in each kernel that reads it.
            for node in dict.fromkeys(nodes):
                if node in claims.producers or node not in claims.owners:
                    claims.claim(kernel, node)
    _claim_regions(claims, regions)
    products = [kernel for kernel in kernels if any(node.kind in kinds.PRODUCTS for node in kernel.layers)]
    if not any(kernel.reason == "untraced" and not kernel.layers for kernel in kernels):
        # Batch norms and ReLUs that are folded into a quantised convolution are left out of its name.
        claims.update_order()
        claims.extend_forwards(dict.fromkeys(products, EPILOGUE), joins=False)
        claims.claim_quantizers()


def _claim_regions(claims: Claims, regions: Mapping[Kernel, list[list[Node]]]) -> None:
    """Gives each ForeignNode, which names only its first and last layer, the free layers between those two."""
    for kernel, ends in regions.items():
        first, last = ends[0], ends[-1]
        for node in (*claims.free_ancestors(last), *first):
            if claims.is_free(node):
                claims.claim(kernel, node)
    claims.update_order()
    if len(regions) == 1 and not (only := next(iter(regions))).layers:  # both its ends are weights or unnamed
        for node in list(claims.producers):
            if claims.is_free(node) and claims.is_in_order(only, node):
                claims.claim(only, node)
    claims.spread(dict.fromkeys(regions))
