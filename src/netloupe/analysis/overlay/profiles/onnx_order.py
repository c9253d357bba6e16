"""Matches the kernels with generated names to layers, by the order in which ONNX Runtime ran them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import groupby, pairwise

from netloupe.analysis.overlay.profiles.claims import Claims
from netloupe.analysis.overlay.profiles.onnx_fusions import could_be, fits, fusion_of, has_shape
from netloupe.analysis.overlay.profiles.profile import Kernel
from netloupe.catalog import kinds
from netloupe.model import Node

_EXPANDED = kinds.ACTIVATIONS | kinds.NORMALIZATIONS | kinds.REDUCTIONS | {"attention", "rotary_embedding", "reduce_l2"}
_EXPANDED -= kinds.CHANNEL_AFFINE | {"relu", "clip", "leaky_relu", "sigmoid", "hard_sigmoid", "tanh"}
"""The kinds of the operators that ONNX defines by other operators."""
_MAX_VISITED = 200
_MAX_PASSES = 8
_MAX_COMPARISONS = 500_000


def claim_by_order(claims: Claims) -> None:
    """Place the kernels with made-up names, such as BiasGelu_token_5, where exactly one layer fits.

    The runtime goes through the graph depth first, so a kernel mostly runs right before one that reads its result.
    """
    working = [kernel for kernel in claims.kernels if kernel.layers or kernel.reason != "added"]
    for _ in range(_MAX_PASSES):
        before = len(claims.owners)
        if not any(map(_is_waiting, working)):
            break
        if _is_waiting(first := working[0]):
            roots = [node for node, producers in claims.producers.items() if not producers]
            _claim_if_single(claims, first, _nearest(claims, first, first, roots, claims.consumers))
        for kernels, links in ((working[::-1], claims.producers), (working, claims.consumers)):
            claims.update_order()
            for neighbour, kernel in pairwise(kernels):
                if _is_waiting(kernel) and neighbour.layers:
                    adjacent = links.get(neighbour.layers[0], [])
                    _claim_if_single(claims, kernel, _nearest(claims, kernel, neighbour, adjacent, links))
        claims.update_order()
        waiting, free = list(filter(_is_waiting, working)), list(filter(claims.is_free, claims.producers))
        for kernel in waiting if len(waiting) * len(free) <= _MAX_COMPARISONS else ():
            _claim_if_single(claims, kernel, (node for node in free if claims.is_free(node) and could_be(kernel, node)))
        if len(claims.owners) == before:
            break


def claim_expansions(claims: Claims) -> None:
    """Gives a layer without a kernel, such as HardSwish, the unnamed kernels that its ONNX definition expands to."""
    working = [kernel for kernel in claims.kernels if kernel.layers or kernel.reason != "added"]
    free = [node for node in claims.producers if claims.is_free(node) and node.kind in _EXPANDED]
    claims.update_order()
    for is_unnamed, group in groupby(working, lambda k: _is_waiting(k) and k.name == f"{k.op}_{k.number}"):
        kernels = list(group)
        if not is_unnamed or len(kernels) < 2 or len(free) * len(working) > _MAX_COMPARISONS:
            continue
        fitting = [n for n in free if claims.is_in_order(kernels[0], n) and claims.is_in_order(kernels[-1], n)]
        fitting = [n for n in fitting if all(map(has_shape, kernels[-1].outputs, (v.shape for v in n.outputs)))]
        if len(fitting) == 1 and claims.is_free(fitting[0]) and not any(could_be(k, fitting[0]) for k in kernels):
            for kernel in kernels:
                claims.claim(kernel, fitting[0])


def _is_waiting(kernel: Kernel) -> bool:
    return not kernel.layers and kernel.reason == "untraced"


def _claim_if_single(claims: Claims, kernel: Kernel, candidates: Iterable[Node]) -> None:
    fitting = [node for node in candidates if claims.is_in_order(kernel, node) and fits(kernel, node)]
    if len(fitting) == 1:
        claims.claim(kernel, fitting[0])


def _nearest(
    claims: Claims, kernel: Kernel, neighbour: Kernel, starts: list[Node], links: Mapping[Node, list[Node]]
) -> list[Node]:
    """The first possible core on each path of free layers. A path ends at a product, unless a pattern includes it."""
    passable = {*fusion_of(kernel).parts, *fusion_of(neighbour).parts}
    found, waiting, seen = [], starts[: _MAX_VISITED + 1], set[Node]()
    for node in waiting:
        if len(waiting) > _MAX_VISITED:
            return []
        if node in seen or not claims.is_free(node):
            continue
        seen.add(node)
        if could_be(kernel, node):
            found.append(node)
        elif node.kind not in kinds.PRODUCTS or node.kind in passable:
            waiting += links[node]
    return found
