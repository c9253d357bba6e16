"""What several formats compute alike but is no single operation: short runs of operations, one file a family."""

from netloupe.ops.compose.boxes import distinct_ratios, prior_box_shape
from netloupe.ops.compose.constants import diagonal_mask, filled, positions, real_size
from netloupe.ops.compose.movement import (
    align,
    at_least_vector,
    flip,
    reshape,
    select,
    split_at,
    split_evenly,
    stack,
    swap_axes,
    unstack,
)
from netloupe.ops.compose.pointwise import cast, scaled
from netloupe.ops.compose.sequences import attend, reorder_gates

__all__ = [
    "align",
    "at_least_vector",
    "attend",
    "cast",
    "diagonal_mask",
    "distinct_ratios",
    "filled",
    "flip",
    "positions",
    "prior_box_shape",
    "real_size",
    "reorder_gates",
    "reshape",
    "scaled",
    "select",
    "split_at",
    "split_evenly",
    "stack",
    "swap_axes",
    "unstack",
]
