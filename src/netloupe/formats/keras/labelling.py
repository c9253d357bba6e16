"""Naming a layer's tensors, giving them roles, and reporting those that are missing or left over."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from netloupe.catalog import Role
from netloupe.formats.keras.structure import Network, SavedLayer
from netloupe.formats.lazy_numbers import LazyNumbers
from netloupe.formats.weights_only import role_by_label
from netloupe.model import Details, Finding, Quantization, Tensor
from netloupe.model.shape import fitting_axes
from netloupe.model.text import list_some, plural

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_KERAS_1_ROLES: dict[str, Role] = {"b": "bias", "running_mean": "mean", "running_std": "variance"}


def label_weights(network: Network, source: str) -> Iterator[Finding]:
    """Label each layer's weights, and report mismatches. `source` is the name of the weight file."""
    leaves, missing, misfits, packed = network.leaves(), [], [], []
    first: dict[object, SavedLayer] = {}
    for layer in leaves:
        earlier = first.get(layer.shared_id) or (None if layer.weights else first.get((layer.class_name, layer.name)))
        if (
            earlier and earlier.description == layer.description
        ):  # Keras 3 stores a shared layer only at its first place
            layer.weights = earlier.weights
            continue
        expected = layer.description.weights
        if layer.weights and expected and _is_packed(layer):
            layer.weights = None  # they are counted by the shapes that the structure implies
            packed.append(layer.name)
        elif layer.weights:
            first |= {key: layer for key in (layer.shared_id, (layer.class_name, layer.name)) if key is not None}
            if not _label(layer, layer.weights):
                misfits.append(f"{layer.name} ({len(layer.weights)} for {len(expected or ())})")
        elif expected:
            layer.weights = None
            missing.append(layer.name)
    if missing:
        message = f"{source} has no weights for {plural(len(missing), 'layer')} ({list_some(missing)})"
        details: Details = {"count": len(missing)}
        yield Finding("error", "weights-missing", f"{message}. Is it this model's weight file?", details=details)
    if packed:
        message = f"the packed weights of {list_some(packed)} are not decoded, so only their shapes are known"
        yield Finding("warning", "weights-missing", message, details={"count": len(packed)})
    if misfits:
        message = f"{source} has a different number of weights than the settings imply for {list_some(misfits)}"
        details = {"count": len(misfits)}
        yield Finding("warning", "weight-file-mismatch", f"{message}. Is it this model's?", details=details)


def _is_packed(layer: SavedLayer) -> bool:
    mode, separator, _ = str(layer.description.attributes.get("dtype")).partition("_from_")
    return bool(separator) and mode not in ("int8", "float8")


def _label(layer: SavedLayer, tensors: list[Tensor]) -> bool:
    """Label a layer's tensors, and return whether they are the ones that it should have."""
    expected, policy = layer.description.weights, str(layer.description.attributes.get("dtype"))
    is_quantized = "_from_" in policy
    fits = expected is not None and len(expected) == len(tensors)
    for index, tensor in enumerate(tensors):
        if expected and fits:
            weight = expected[index]
            tensor.label, tensor.role, tensor.axes = weight.name, weight.role, fitting_axes(weight.axes, tensor.shape)
        else:
            name_by_file(tensor, layer.name)
        tensor.name = f"{layer.name}/{tensor.label}"
    if not fits:
        mark_statistics(tensors)
    if is_quantized and not fits:
        _label_quantized(layer, tensors)
    elif policy.startswith("int8_from") and fits:
        _attach_scales(tensors[0], tensors[-1], 0 if tensors[0].label == "embeddings" else 1)
    return fits or expected is None or is_quantized


def _label_quantized(layer: SavedLayer, tensors: list[Tensor]) -> None:
    """Give roles to a quantised layer's tensors. Each sublayer stores its codes, perhaps a bias, and then scales."""
    attributes, position, part = layer.description.attributes, 0, None
    has_bias = attributes.get("use_bias") or attributes.get("bias_axes")
    for tensor in tensors:
        position, part = (
            (position + 1 if part == tensor.label.rpartition("/")[0] else 0),
            tensor.label.rpartition("/")[0],
        )
        tensor.role = "weight" if position == 0 else "bias" if position == 1 and has_bias else "quantization"


def _attach_scales(codes: Tensor, scales: Tensor, axis: int) -> None:
    """Attach scales to int8 codes. Keras divides by its scales, so they are inverted."""
    shape = codes.shape or ()
    if codes.dtype == "int8" and len(shape) == 2 and scales.shape == (shape[axis],) and scales.has_data:
        codes.quantization = Quantization(LazyNumbers(scales.size or 0, lambda: _inverted(scales)), axis=axis)


def _inverted(scales: Tensor) -> Array:
    import numpy as np

    with np.errstate(all="ignore"):
        inverse: Array = 1 / scales.numpy().astype(np.float64)
    return inverse


def name_by_file(tensor: Tensor, layer: str) -> None:
    """Label a weight that the catalogue does not know by its path within the layer, and derive its role from that."""
    label = re.sub(r":\d+$", "", tensor.label)
    label = label.partition(f"{layer}/")[2] or label.removeprefix(f"{layer}_")
    last = label.rpartition("/")[2]
    tensor.label, tensor.role = label, role_by_label(last) or _KERAS_1_ROLES.get(last, "weight")


def mark_statistics(tensors: Sequence[Tensor], group: str = "") -> None:
    """Mark the last two variables of each batch normalisation as its statistics.

    In Keras 3's layout, only the class name in the path identifies a batch normalisation. `group` names the tensors'
    layer; any inner groups are in their labels.
    """
    parts: dict[str, list[Tensor]] = {}
    for tensor in tensors:
        parts.setdefault(f"{group}/{tensor.label}".rpartition("/")[0], []).append(tensor)
    for path, own in parts.items():
        is_norm = re.fullmatch(r"(sync_)?batch_normalization(_\d+)?", path.rpartition("/")[2])
        if is_norm and 2 <= len(own) <= 4 and own[-1].label[-1:].isdigit():
            own[-2].role, own[-1].role = "mean", "variance"


def left_over(tensors: Sequence[Tensor], source: str) -> Iterator[Finding]:
    if tensors:
        names = list_some([tensor.name for tensor in tensors])
        message = f"{source} has {plural(len(tensors), 'weight')} that no layer is known to own ({names})"
        yield Finding("warning", "weight-file-mismatch", message, details={"count": len(tensors)})
