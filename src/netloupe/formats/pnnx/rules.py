"""pnnx's shape rules, by the names that its catalogue uses. Stored shapes win over them, until an input is resized."""

from __future__ import annotations

import re

from netloupe.formats.pnnx import layers, tensors
from netloupe.formats.pnnx.arguments import number, numbers, spatial_axes
from netloupe.formats.pnnx.catalog import AttributeExtra
from netloupe.model import Node
from netloupe.rules import Outcome, Semantics, Traits, UnknownShapeError
from netloupe.rules.dims import input_shapes
from netloupe.rules.elementwise import broadcast
from netloupe.rules.movement import concat, stack


def is_size_arithmetic(node: Node) -> bool:
    """Whether an expression makes a number or a list, and not a tensor."""
    formula = node.attributes.get("expr")
    if formula is None:
        return False
    return str(formula).startswith(("[", "int(")) or "@" not in re.sub(r"size\(@\d+", "", str(formula))


def _expression(node: Node) -> Outcome:
    if is_size_arithmetic(node) or "size(" in node.get("expr", ""):
        raise UnknownShapeError("it computes with sizes")
    return Outcome([broadcast(input_shapes(node))])


def _window_traits(node: Node) -> Traits:
    windows = [window.with_explicit_padding(None) for window in layers.windows_of(node)]
    return Traits(windows, None if "pool" in node.kind else number(node, "groups", 1))


def _adaptive_traits(node: Node) -> Traits:
    return Traits(is_global=set(numbers(node, "output_size", len(spatial_axes(node)))) == {1})


def _permute_traits(node: Node) -> Traits:
    dims = node.get("dims", ())
    return Traits(settings={"order": tuple(dim % len(dims) for dim in dims)} if dims else {})


def _settings(node: Node) -> Traits:
    attributes = node.operator.attributes if node.operator else ()
    named = {trait: node.get(known.name) for known in attributes if (trait := AttributeExtra.of(known).trait)}
    return Traits(settings={key: value for key, value in named.items() if value is not None})


SEMANTICS = Semantics(
    {
        **layers.RULES,
        **tensors.RULES,
        "expression": _expression,
        "concat": lambda node: Outcome([concat(input_shapes(node), number(node, "dim", 0))]),
        "stack": lambda node: Outcome([stack(input_shapes(node), number(node, "dim", 0))]),
    },
    {
        **dict.fromkeys(("convolution", "deconvolution", "pooling"), _window_traits),
        "adaptive_pooling": _adaptive_traits,
        "same": _settings,
        "permute": _permute_traits,
    },
    dtype=None,
    trusts_stored_shapes=True,
)
