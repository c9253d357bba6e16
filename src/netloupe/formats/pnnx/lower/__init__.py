"""How pnnx spells the arguments of PyTorch's operators. `dialects.aten` says what those mean."""

from __future__ import annotations

from netloupe.dialects.aten.lower.arguments import repair
from netloupe.dialects.aten.semantics import LOWERINGS
from netloupe.formats.pnnx.lower import expressions, indexing, modules, movement
from netloupe.rules import Semantics

_OWN_SPELLINGS = (expressions, indexing, modules, movement)
_IGNORED = frozenset(
    {
        *("in_channels", "out_channels", "in_features", "out_features", "num_features", "num_channels"),
        *("num_embeddings", "num_parameters", "input_size", "affine", "elementwise_affine"),
        *("sparse", "padding_idx", "scale_grad_by_freq", "inplace", "memory_format", "copy", "non_blocking"),
    }
)
"""The attributes that repeat the shapes of the weights, or concern only training or memory."""

SEMANTICS = Semantics(
    lowerings=LOWERINGS | {name: lowering for family in _OWN_SPELLINGS for name, lowering in family.lowers.items()},
    ignored_attributes=_IGNORED,
    repair=repair,
    dtype=None,
    trusts_stored_shapes=True,
)
