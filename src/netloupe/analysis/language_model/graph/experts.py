"""The parameters that each token uses in a graph with a mixture of experts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from netloupe import ops
from netloupe.analysis.cost import parameter_class
from netloupe.analysis.language_model.figures import Count, Experts
from netloupe.analysis.language_model.graph.anatomy import Anatomy
from netloupe.analysis.language_model.graph.flow import PRODUCTS, Datum
from netloupe.model import Graph, Shape, Tensor
from netloupe.model.tensor import distinct

_MIN_SEPARATE_EXPERTS = 4
"""Fewest separate matrices of one shape that count as experts. Fewer may be the next layer's projections."""


class _Mixture(NamedTuple):
    total: int
    used: int
    elements: int
    """The elements of all the experts' weights; 0 if those can't be identified."""


def find_experts(graph: Graph, anatomy: Anatomy) -> Experts | None:
    mixtures = [mixture for block in _blocks(anatomy) if (mixture := _fused(block) or _unfused(block))]
    if not mixtures:
        return None
    weights = [tensor for tensor in distinct(graph.weight_owners()) if parameter_class(tensor) == "learned"]
    idle = sum(mixture.elements * (mixture.total - mixture.used) // mixture.total for mixture in mixtures)
    active = sum(tensor.size or 0 for tensor in weights) - idle
    if not all(mixture.elements for mixture in mixtures):
        count = Count(0, "it has routers, but the weights of their experts can't be told from the others")
    elif active <= 0 or graph.with_unknown_weights:
        count = Count(0, "the sizes of some of its weights are not known")
    else:
        count = Count(active)
    if len({mixture[:2] for mixture in mixtures}) > 1:
        return Experts(None, None, count)
    return Experts(mixtures[0].total, mixtures[0].used, count)


def _blocks(anatomy: Anatomy) -> Iterator[list[Datum]]:
    """The operations from one self-attention to the next."""
    starts = {site.products[0] for site in anatomy.own}
    block: list[Datum] = []
    for datum in anatomy.flow.results:
        if datum in starts:
            yield block
            block = []
        block.append(datum)
    yield block


def _fused(block: Sequence[Datum]) -> _Mixture | None:
    products = [datum for datum in block if isinstance(datum.op, ops.ExpertDense)]
    if not products:
        return None
    total, used = products[0].operands[1].dim(0), products[0].operands[-1].dim(-1)
    if not isinstance(total, int) or not isinstance(used, int) or not 0 < used <= total:
        return _Mixture(1, 1, 0)
    sizes = [weight.size for product in products for weight in product.inputs[1:3] if weight]
    return _Mixture(total, used, 0 if None in sizes else sum(filter(None, sizes)))


def _unfused(block: Sequence[Datum]) -> _Mixture | None:
    """Finds a router: a TopK that products follow. If one first picks among groups of experts, the last counts."""
    last = max((index for index, datum in enumerate(block) if isinstance(datum.op, PRODUCTS)), default=0)
    choices = [(index, _choice(datum)) for index, datum in enumerate(block[:last])]
    routers = [(index, choice) for index, choice in choices if choice]
    if not routers:
        return None
    start, (total, used) = routers[0][0], routers[-1][1]
    return _Mixture(total, used, _expert_elements(block[start:], total))


def _choice(datum: Datum) -> tuple[int, int] | None:
    """The (total, chosen) counts of a TopK. `None` for a sort, which chooses all."""
    if not isinstance(datum.op, ops.TopK):
        return None
    total, used = datum.operands[0].dim(datum.op.axis), datum.op.count
    return (total, used) if isinstance(total, int) and isinstance(used, int) and 0 < used < total else None


def _expert_elements(after_router: Sequence[Datum], experts: int) -> int:
    """The elements of the experts' weights, which are stacked on a first axis, or are `experts` of one shape."""
    by_shape: dict[Shape, set[Tensor]] = {}
    stacked: set[Tensor] = set()
    for datum in after_router:
        for operand in datum.operands if datum.sources else ():
            if (weight := operand.weight) and (shape := weight.shape):
                is_picked = isinstance(datum.op, ops.Gather) and len(shape) == 2
                if shape[0] == experts and (len(shape) >= 3 or is_picked):
                    stacked.add(weight)
                elif isinstance(datum.op, PRODUCTS):
                    by_shape.setdefault(shape, set()).add(weight)
    if stacked or experts < _MIN_SEPARATE_EXPERTS:
        return sum(weight.size or 0 for weight in stacked)
    return sum(len(alike) // experts * experts * (next(iter(alike)).size or 0) for alike in by_shape.values())
