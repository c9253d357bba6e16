"""What MNN's operators compute, under the rule names that the catalogue uses."""

from __future__ import annotations

from netloupe.dialects.tensorflow.lower import SHARED_LOWERINGS
from netloupe.formats.mnn.lower import (
    attention,
    control,
    convolutions,
    images,
    indexing,
    lists,
    norms,
    pointwise,
    pools,
    products,
    quantized,
    recurrent,
    reductions,
    regions,
    reshaping,
    resizing,
    shapes_only,
    slicing,
)
from netloupe.rules import Semantics

_AS_IN_TENSORFLOW = ("fill", "one_hot", "range", "rank", "reverse", "stack", "tile", "unstack", "zeros_like")
_FAMILIES = (
    *(attention, control, convolutions, images, indexing, lists, norms, pointwise, pools, products, quantized),
    *(recurrent, reductions, regions, reshaping, resizing, shapes_only, slicing),
)
_LOWERINGS = {name: SHARED_LOWERINGS[name] for name in _AS_IN_TENSORFLOW} | {
    name: lowering for family in _FAMILIES for name, lowering in family.lowers.items()
}

SEMANTICS = Semantics(lowerings=_LOWERINGS, trusts_stored_shapes=True)
