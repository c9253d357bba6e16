"""What a network's layers compute, under the rule names that the catalogue uses."""

from netloupe.formats.coreml.network.lower import (
    activations,
    control,
    ends,
    images,
    indexing,
    movement,
    norms,
    pointwise,
    products,
    recurrent,
    reductions,
    reshaping,
    slices,
    sources,
    windows,
)

_FAMILIES = (
    *(activations, control, ends, images, indexing, movement, norms, pointwise, products, recurrent, reductions),
    *(reshaping, slices, sources, windows),
)
LOWERINGS = {name: lowering for family in _FAMILIES for name, lowering in family.lowers.items()}
