"""Matching XNNPACK's operators to layers. A profile gives only their types, and their places in their partition."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from netloupe import ops
from netloupe.analysis.overlay.profiles.claims import Claims
from netloupe.analysis.overlay.profiles.profile import Kernel
from netloupe.catalog import kinds
from netloupe.inference import lowering_of
from netloupe.model import Node

_MATRIX = ("dense", "matmul")
_CLAMPS = ("relu", "relu6", "clip")
_POOLS = ("average_pool", "reduce_mean")
# By the start of the type, without its spaces. A type that is not here has the name of its kind.
_KINDS: Mapping[str, Container[str]] = {
    "convolution": ("convolution",),
    "deconvolution": ("deconvolution",),
    "fullyconnected": (*_MATRIX, "convolution"),
    "dynamicfullyconnected": _MATRIX,
    "batchmatrixmultiply": _MATRIX,
    "averagepooling": _POOLS,
    "globalaveragepooling": _POOLS,
    "mean": _POOLS,
    "sum": ("reduce_sum", "reduce_mean"),
    "maxpooling": ("max_pool",),
    "clamp": _CLAMPS,
    "constantpad": ("pad",),
    "convert": ("quantize", "dequantize", "requantize", "cast"),
    "copy": {*kinds.RESHAPES, "concat", "split"},
    "staticreshape": kinds.RESHAPES,
    "staticexpanddims": kinds.RESHAPES,
    "subtract": ("sub",),
    "multiply": ("mul",),
    "divide": ("div",),
    "maximum": ("max",),
    "minimum": ("min",),
    "negate": ("neg",),
    "ceiling": ("ceil",),
    "squareroot": ("sqrt",),
    "reciprocalsquareroot": ("rsqrt",),
    "approxgelu": ("gelu",),
    "resizebilinear": ("resize",),
    "transpose": ("permute",),
    "unaryelementwise": kinds.UNARY | kinds.ACTIVATIONS,
    "binaryelementwise": kinds.BINARY,
}
_PRODUCTS = ("convolution", "deconvolution", "fullyconnected", "dynamicfullyconnected", "batchmatrixmultiply")
_ARITHMETIC = ("add", "subtract", "multiply", "divide", "binaryelementwise")
_GLUE = ("convert", "copy", "transpose", "staticreshape", "packlh")
_MAX_SKIPPED = 64
_MAX_STEPS = 500_000
_MAX_TYPES_AT_A_PLACE = 100


class _Step(NamedTuple):
    """A layer that may be an operator. One inside a composite counts for the composite, its `owner`."""

    node: Node
    owner: Node


def claim_operators(claims: Claims, calls: Mapping[Kernel, int]) -> bool:
    """Matches XNNPACK's operators to the free layers. Returns False, and claims nothing, if they don't fit.

    The tool adds up operators of the same type and place in different partitions: `calls` says how many there are.
    """
    by_place: defaultdict[int | None, list[Kernel]] = defaultdict(list)
    for kernel in calls:
        by_place[kernel.number].append(kernel)
    if any(len(kernels) > _MAX_TYPES_AT_A_PLACE for kernels in by_place.values()):
        return False
    left = Counter(calls)
    pairs: list[tuple[Kernel, Node]] = []
    for partition in _partitions(claims):
        found = _align(_steps(partition), by_place, left)
        if found is None:
            return False
        pairs += found
    if not pairs or any(count and _type(kernel) in _PRODUCTS for kernel, count in left.items()):
        return False
    for kernel, node in pairs:
        if not left[kernel]:  # else its time includes that of an operator which no layer explains
            claims.claim(kernel, node)
    for kernel in calls:
        kernel.reason = "added" if _type(kernel) in _GLUE else "untraced"
    for node, kernel in list(claims.owners.items()):
        if kernel in calls:
            _claim_folded(claims, kernel, node)
    return True


def _claim_folded(claims: Claims, kernel: Kernel, node: Node) -> None:
    """XNNPACK folds a clamp into the operator before it, and a padding into the convolution after it."""
    after = claims.consumers.get(node, [])
    folded = [each for each in after if len(after) == 1 and each.kind in _CLAMPS]
    if node.kind == "convolution":
        folded += [each for each in claims.producers.get(node, ()) if each.kind == "pad"]
    for other in filter(claims.is_free, folded):
        claims.claim(kernel, other)


def _partitions(claims: Claims) -> list[list[Node]]:
    """The delegate's partitions. TFLite alternates: all delegated layers that are ready, then all others that are."""
    turns: dict[Node, int] = {}
    partitions: defaultdict[int, list[Node]] = defaultdict(list)
    for node, producers in claims.producers.items():
        turn = max((turns[producer] for producer in producers), default=0)
        turns[node] = turn = turn + (turn % 2 != (node in claims.owners))
        if node not in claims.owners:
            partitions[turn].append(node)
    return [partitions[turn] for turn in sorted(partitions)]


def _steps(partition: Sequence[Node]) -> list[_Step]:
    steps: list[_Step] = []
    for node in partition:
        body = next(iter(node.subgraphs.values()), None) if node.kind == "call" and len(steps) < _MAX_STEPS else None
        steps += [_Step(inner, node) for inner in (body.nodes if body else [node])]
    return steps


def _align(
    steps: Sequence[_Step], by_place: Mapping[int | None, list[Kernel]], left: Counter[Kernel]
) -> list[tuple[Kernel, Node]] | None:
    """Pairs a partition's layers with operators, in order. Cheap ones may be dropped or added, but not products."""
    pairs: list[tuple[Kernel, Node]] = []
    position = place = 0
    while candidates := [kernel for kernel in by_place.get(place, ()) if left[kernel]]:
        clamp = next((kernel for kernel in candidates if _type(kernel) == "clamp"), None)
        if clamp and pairs and pairs[-1][1].activation and _clamps_apart(pairs[-1][0]):
            pairs.append((clamp, pairs[-1][1]))
            left[clamp] -= 1
            place += 1
            continue
        if position == len(steps):
            break
        reachable = _up_to_product(steps, position)
        options = ((at, kernel) for at in reachable for kernel in candidates if _computes(kernel, steps[at].node))
        at, kernel = next(options, (None, None))
        if at is None or kernel is None:
            kernel = next((each for each in candidates if _type(each) not in _PRODUCTS), None)
            if kernel is None or steps[reachable[-1]].node.kind not in kinds.PRODUCTS:
                break
            if pairs and pairs[-1][1] is steps[position].owner:  # in the middle of a composite
                pairs.append((kernel, steps[position].owner))
        else:
            pairs.append((kernel, steps[at].owner))
            position = at + 1
        left[kernel] -= 1
        place += 1
    return None if any(step.node.kind in kinds.PRODUCTS for step in steps[position:]) else pairs


def _clamps_apart(kernel: Kernel) -> bool:
    """Whether an operator's fused activation is a separate clamp, as in the newer versions that write "(ND)"."""
    return _type(kernel) in _ARITHMETIC and kernel.op.endswith("(ND)")


def _up_to_product(steps: Sequence[_Step], start: int) -> range:
    ahead = range(start, min(len(steps), start + _MAX_SKIPPED))
    return range(start, next((at for at in ahead if steps[at].node.kind in kinds.PRODUCTS), ahead[-1]) + 1)


def _type(kernel: Kernel) -> str:
    """An operator's type in canonical form, such as "fullyconnected" for "Fully Connected (NC, F32) GEMM"."""
    return re.sub("[^a-z]", "", kernel.op[:100].partition("(")[0].lower())


def _computes(kernel: Kernel, node: Node) -> bool:
    own = _type(kernel)
    if not (node.kind in _KINDS[own] if own in _KINDS else node.kind.replace("_", "") == own):
        return False
    conv = next((op for op, _ in lowering_of(node).steps_of(ops.Conv)), None) if node.kind == "convolution" else None
    if conv is None:
        return True
    is_pointwise = math.prod(window.kernel * window.stride for window in conv.windows) == 1
    if own == "fullyconnected" or kernel.op.endswith(" GEMM"):
        return is_pointwise
    return conv.groups > 1 or "DEPTHWISE" in node.op or not kernel.op.endswith("DWConv")
