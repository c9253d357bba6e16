"""Finding a leaf's weights, which each version keeps in another place, and naming them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from netloupe.catalog import Operator, Weight
from netloupe.formats.bigdl.attributes import tensors_in
from netloupe.formats.bigdl.catalog import WeightExtra
from netloupe.formats.bigdl.module import Module
from netloupe.formats.bigdl.tensors import Tensors, View, read_view
from netloupe.model import Tensor

_PARAMETERS, _WEIGHT, _BIAS = 16, 3, 4
_MAX_PLAIN_CELL_WEIGHTS = 4
"""Most weights of a recurrent cell without peepholes or dropout."""
_CHANNELS_LAST = {"goihw": "ghwio"}


def leaf_weights(
    module: Module, operator: Operator | None, attributes: Mapping[str, Any], tensors: Tensors
) -> list[Tensor]:
    """A leaf's weights. One whose catalogue entry names an `attribute` is found there; the rest are its parameters."""
    known = operator.weights if operator else ()
    named = [pair for weight in known if WeightExtra.of(weight).attribute for pair in _from_attribute(module, weight)]
    taken = {view for view, _ in named}
    parameters = [view for view in _parameters(module) if view not in taken]
    positional = [weight for weight in known if not WeightExtra.of(weight).attribute]
    if len(parameters) > len(positional):
        positional = list(_by_rank(parameters))
    pairs = [*zip(parameters, positional, strict=False), *named]
    pairs.sort(key=lambda pair: pair[1].role != "weight" or not WeightExtra.of(pair[1]).attribute)
    if attributes.get("format") == "NHWC":
        pairs = [(view, replace(weight, axes=_CHANNELS_LAST.get(weight.axes, weight.axes))) for view, weight in pairs]
    return [tensors.get(view, _refined(weight, view), module.name) for view, weight in pairs]


def _refined(weight: Weight, view: View) -> Weight:
    if weight.role == "constant" and "int" in view.dtype:
        return replace(weight, role="shape")
    if weight.axes == "o" and len(view.sizes) > 1 and sum(size != 1 for size in view.sizes) == 1:  # such as 1×C×1×1
        return replace(weight, axes="".join("." if size == 1 else "o" for size in view.sizes))
    return weight


def _from_attribute(module: Module, weight: Weight) -> list[tuple[View, Weight]]:
    """The tensors in a weight's attribute. A quantised convolution has one for each group."""
    value = module.values.get(WeightExtra.of(weight).attribute)
    views = list(filter(None, map(read_view, tensors_in(value)))) if value else []
    if len(views) == 1:
        return [(views[0], weight)]
    return [(view, replace(weight, name=f"{weight.name} {group}")) for group, view in enumerate(views, 1)]


def _parameters(module: Module) -> list[View]:
    """A module's parameters. Before BigDL 0.6, a layer with inner modules has them only in those modules."""
    own = _own_parameters(module)
    if not own:
        return _inner_parameters(module)
    if "topology" in module.values and len(own) > _MAX_PLAIN_CELL_WEIGHTS:
        # Sort by the order of the inner modules, which is the only order that all versions have.
        places = {view: index for index, view in enumerate(_inner_parameters(module))}
        return sorted(own, key=lambda view: places.get(view, 0))
    return own


def _own_parameters(module: Module) -> list[View]:
    message = module.message
    numbers = (_PARAMETERS,) if _PARAMETERS in message else (_WEIGHT, _BIAS)
    return [view for number in numbers for tensor in message.messages(number) if (view := read_view(tensor))]


def _inner_parameters(module: Module) -> list[View]:
    """The parameters of the innermost modules. Containers and cells only repeat them."""
    names = sorted(module.values, key=lambda name: (name != "preTopology", name != "cmul", name))
    views: list[View] = []
    for inner in [*module.children(), *(inner for name in names for inner in module.inner(name))]:
        is_outer = not inner.is_leaf or "cell" in inner.values
        views += (_inner_parameters(inner) or _own_parameters(inner)) if is_outer else _parameters(inner)
    return list(dict.fromkeys(views))


def _by_rank(views: list[View]) -> Iterator[Weight]:
    """Names for tensors that the catalogue does not list, such as a recurrent cell's."""
    counts = {"weight": 0, "bias": 0}
    for view in views:
        is_bias = len(view.sizes) < 2
        name = "bias" if is_bias else "weight"
        counts[name] += 1
        label = f"{name} {counts[name]}" if counts[name] > 1 else name
        yield Weight(label, "bias" if is_bias else "weight", "o" if is_bias else "oi")
