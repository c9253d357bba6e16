"""Giving each layer its tensors from a weight file, in any of the three layouts."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence

from netloupe import budget
from netloupe.formats.keras.catalog import WeightExtra, load_catalog
from netloupe.formats.keras.hdf5 import Group
from netloupe.formats.keras.structure import Network, SavedLayer
from netloupe.model import Tensor

_CONTAINERS = ("layers", "_layers", "_pipeline_layers", "_layer_checkpoint_dependencies", "_self_tracked_trackables")
_PARTS_IN_ORDER = ("query", "key", "gate", "value", "output", "forward", "backward")
_MAX_NAME_STEPS = 12


def listed_tensors(group: Group) -> list[Tensor]:
    """The tensors in a Keras 1 or 2 group, named as in its `weight_names`. An unreadable one has no shape."""
    names = group.names("weight_names") or []
    budget.spend(budget.TENSOR * len(names))
    found = [group.tensor(name) or Tensor(name, None) for name in names]
    return [Tensor(name, each.shape, each.dtype, each.data) for name, each in zip(names, found, strict=True)]


def from_lists(network: Network, root: Group) -> list[Tensor]:
    """Assign weights from the layout with `layer_names`. Returns the tensors that no layer has taken."""
    groups = {name: root.group(name) for name in root.names("layer_names") or ()}
    stored = {name: tensors for name, group in groups.items() if group and (tensors := listed_tensors(group))}
    layers = {layer.name: layer for layer in (*network.leaves(), *network.layers)}  # Keras 1 lists inner layers
    pairs = {layers[name]: tensors for name, tensors in stored.items() if name in layers}
    loose = [tensor for name, tensors in stored.items() if name not in layers for tensor in tensors]
    if loose:  # Keras itself matches by order alone
        for has_weights in (_has_weights, _may_have_weights):
            weighted_layers = list(filter(has_weights, network.layers))
            if len(weighted_layers) == len(stored):
                pairs, loose = dict(zip(weighted_layers, stored.values(), strict=True)), []
    for layer in network.layers:
        if groups.get(layer.name) and layer not in pairs and not layer.network:
            layer.weights = []
    for layer, tensors in pairs.items():
        if layer.network:
            loose += _from_flat_list(layer.network, tensors)
        else:
            layer.weights = tensors
    own = root.group("top_level_model_weights")
    return loose + (listed_tensors(own) if own else [])


def _has_weights(layer: SavedLayer) -> bool:
    return any(leaf.description.weights for leaf in (layer.network.leaves() if layer.network else [layer]))


def _may_have_weights(layer: SavedLayer) -> bool:
    return any(leaf.description.weights != () for leaf in (layer.network.leaves() if layer.network else [layer]))


def _from_flat_list(network: Network, tensors: list[Tensor]) -> list[Tensor]:
    """Split a nested model's single list of weights among its layers.

    The names in it are unreliable, and its order is known only if there are no custom layers.
    """
    leaves = _distinct(network.leaves())
    named, loose = _by_name(leaves, tensors)
    known = {layer: weights for layer in leaves if (weights := layer.description.weights) is not None}
    is_consistent = not loose and all(len(named[layer]) == len(weights) for layer, weights in known.items())
    if not is_consistent and sum(map(len, known.values())) == len(tensors):
        named, loose = {layer: [] for layer in leaves}, []
        owners = sorted((entry for entry in _owners(network, True) if entry[1] in known), key=lambda entry: entry[0])
        for (_, layer), tensor in zip(owners, tensors, strict=True):
            named[layer].append(tensor)
    for layer, own in named.items():
        layer.weights = own
    return loose


def _owners(network: Network, is_trainable: bool) -> Iterator[tuple[bool, SavedLayer]]:
    """For each weight, whether it is non-trainable, and its layer. Keras lists non-trainable weights last."""
    for layer in network.layers:
        if layer.network:
            yield from _owners(layer.network, is_trainable and layer.is_trainable)
        else:
            for weight in layer.description.weights or ():
                yield not (is_trainable and layer.is_trainable and WeightExtra.of(weight).is_trained), layer


def _distinct(layers: Sequence[SavedLayer]) -> list[SavedLayer]:
    return list({layer if layer.shared_id is None else layer.shared_id: layer for layer in layers[::-1]}.values())[::-1]


def _by_name(
    layers: Sequence[SavedLayer], tensors: Sequence[Tensor]
) -> tuple[dict[SavedLayer, list[Tensor]], list[Tensor]]:
    by_name = {layer.name: layer for layer in reversed(layers) if layer.description.weights != ()}
    owned: dict[SavedLayer, list[Tensor]] = {layer: [] for layer in layers}
    loose: list[Tensor] = []
    for tensor in tensors:
        steps = tensor.name.split("/")[-_MAX_NAME_STEPS:-1]
        budget.spend(len(steps) ** 2)
        runs = ("/".join(steps[start:end]) for start in range(len(steps)) for end in range(len(steps), start, -1))
        owner = next((by_name[run] for run in runs if run in by_name), None)
        (owned[owner] if owner else loose).append(tensor)
    return owned, loose


def from_names(network: Network, tensors: Mapping[str, Tensor]) -> list[Tensor]:
    """Assign weights from TensorFlow.js's layout: one list in any order. Returns the tensors that are left over."""
    owned, loose = _by_name(network.leaves(), list(tensors.values()))
    for layer, own in owned.items():
        labels = [weight.name for weight in layer.description.weights or ()]
        by_label = {_stated_label(tensor.name, "/" in "".join(labels)): tensor for tensor in own}
        layer.weights = [by_label[label] for label in labels] if sorted(by_label) == sorted(labels) else own
        if len(layer.weights) != len(own):
            layer.weights = own
    return loose


def _stated_label(name: str, has_parts: bool) -> str:
    *path, label = name.split("/")
    parts = (part for step in reversed(path) for part in _PARTS_IN_ORDER if part in step.split("_"))
    return f"{next(parts, '')}/{label}" if has_parts else label


def from_groups(network: Network, root: Group, seen: set[int | None] | None = None) -> list[Tensor]:
    """Assign weights from Keras 3's layout, and return the tensors that are left over.

    Each layer has a group, named by its class and numbered in layer order. `seen` holds the shared layers met so far,
    which are stored only at their first occurrence.
    """
    seen = set() if seen is None else seen
    container = next((name for name in _CONTAINERS if name in root.groups), "")
    groups = dict(root.groups[container].groups) if container else {}
    loose = variables(root, without=container)
    layers = [layer for layer in network.layers if not layer.description.op.startswith("ops.")]
    classes = [_group_name(layer, groups) for layer in layers]
    left, counts = Counter(classes), Counter[str]()
    for layer, name in zip(layers, classes, strict=True):
        left[name] -= 1
        is_repeated = layer.shared_id is not None and layer.shared_id in seen
        seen.add(layer.shared_id)
        # Some versions give a repeated layer no number. Then the last layer of its class has a lower one.
        if is_repeated and _numbered(name, counts[name] + left[name]) not in groups:
            continue
        group = groups.pop(_numbered(name, counts[name]), None)
        counts[name] += 1
        if group and layer.network:
            loose += from_groups(layer.network, group.groups.get("layer", group), seen)
        elif group:
            layer.weights = _own_variables(layer, group)
    return loose + [tensor for group in groups.values() for tensor in variables(group)]


def _group_name(layer: SavedLayer, groups: Container[str]) -> str:
    """The name of a layer's group, which uses the class's Python name where the structure may use its public name."""
    name, entry = snake_case(layer.class_name.rpartition(">")[2]), load_catalog().get(layer.class_name)
    return snake_case(entry.name) if entry and name not in groups and snake_case(entry.name) in groups else name


def _numbered(name: str, number: int) -> str:
    return f"{name}_{number}" if number else name


def _own_variables(layer: SavedLayer, group: Group) -> list[Tensor]:
    cells, counts, order = layer.description.attributes.get("cells"), Counter[str](), dict[str, int]()
    for cell in cells if isinstance(cells, list) else ():
        name = snake_case(f"{cell.get('class_name') if isinstance(cell, dict) else ''}Cell")
        order[_numbered(name, counts[name])] = len(order)
        counts[name] += 1
    tensors = variables(group, order=order)
    if layer.class_name == "SpectralNormalization" and len(tensors) == len(layer.description.weights or ()) + 1 > 2:
        del tensors[-2]  # Keras 3 stores the kernel with the wrapper too
    return tensors


def snake_case(name: str) -> str:
    """A class name as Keras spells it for a group: Conv2DTranspose is conv2d_transpose, and ReLU is re_lu."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", re.sub(r"\W+", "", name)).lower()


def variables(group: Group, without: str = "", order: Mapping[str, int] | None = None) -> list[Tensor]:
    """All variables below a Keras 3 group, in the order in which the layer created them, each labelled by its path.

    `order` gives the positions of groups whose names do not imply them.
    """
    found = []
    for path, inner in group.walk():
        budget.spend(1 + len(path) * (1 + len(inner.tensors)))
        if path[-1:] == ("vars",) and path[0] != without and not path[0].startswith(("metrics", "_metrics")):
            for number, tensor in inner.tensors.items():
                tensor.label = "/".join((*path[:-1], number))
                found.append(((len(path) == 1, *(_rank(step, order or {}) for step in (*path[:-1], number))), tensor))
    return [tensor for _, tensor in sorted(found, key=lambda entry: entry[0])]


def _rank(step: str, order: Mapping[str, int]) -> tuple[int, str]:
    word = step.lstrip("_").partition("_")[0]
    place = order.get(step, _PARTS_IN_ORDER.index(word) if word in _PARTS_IN_ORDER else 0)
    return place, re.sub(r"\d+", lambda digits: digits[0].zfill(9), step)
