"""The functions that write each operation as ONNX nodes, in one file for each family in `netloupe.ops`."""

from netloupe.convert.emit import (
    attention,
    control,
    images,
    movement,
    norms,
    pointwise,
    products,
    reductions,
    reshaping,
    windows,
)

_FAMILIES = (attention, control, images, movement, norms, pointwise, products, reductions, reshaping, windows)
EMITS = {op: function for family in _FAMILIES for op, function in family.emits.items()}
