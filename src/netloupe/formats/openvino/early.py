"""Files before IR 10, whose layers hold their own weights. They are shown as stored, and not converted."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec.structs import replace

from netloupe.catalog import Catalog, Operator, Role
from netloupe.formats.openvino.document import Element, LayerRecord
from netloupe.formats.openvino.element_types import DTYPES, bits_of
from netloupe.formats.openvino.weight_file import WeightFile
from netloupe.model import Node, Tensor

FIRST_VERSION = 10
"""The first IR version that today's runtime reads."""
_ROLES: Mapping[str, Role] = {"scale": "scale", "prelu": "slope", "batch_norm": "variance"}


def _blobs(record: LayerRecord) -> list[Element]:
    """A layer's weight elements. The first IR versions have them directly in the layer, not under `blobs`."""
    holder = record.parts.get("blobs")
    return holder.children if holder else [part for part in record.parts.values() if "offset" in part.attributes]


def constant_block(record: LayerRecord) -> Mapping[str, str]:
    return next((blob.attributes for blob in _blobs(record)), record.data)


class EarlyLayers:
    def __init__(self, catalog: Catalog, weights: WeightFile) -> None:
        self._catalog = catalog
        self._weights = weights
        self._operators: dict[str, Operator | None] = {}

    def operator(self, name: str) -> Operator | None:
        """The entry for an old layer.

        Today's operator of that name has the same purpose, but other ports and attributes.
        """
        if name not in self._operators:
            known = self._catalog.get(name)
            if known and known.kind != "output":
                known = replace(known, rule="early", inputs_vary=True)
            self._operators[name] = known
        return self._operators[name]

    def weights(self, record: LayerRecord, node: Node) -> list[Tensor]:
        """A layer's weights as vectors, since the file states only their size in bytes."""
        tensors = []
        for blob in _blobs(record):
            stated = blob.attributes.get("precision", record.precision)
            stated = "bin" if record.type == "BinaryConvolution" and blob.tag == "weights" else stated
            dtype, size = DTYPES.get(stated.lower()), blob.attributes.get("size", "")
            bits = bits_of(dtype)
            shape = (8 * int(size) // bits if bits and size.isdecimal() and len(size) < 18 else None,)
            role = _ROLES.get(node.kind, "weight")
            if blob.tag == "biases":
                role = "mean" if role == "variance" else "bias"
            tensors.append(Tensor(f"{record.name}/{blob.tag}", shape, dtype, role=role, label=blob.tag))
            self._weights.place(tensors[-1], blob.attributes)
        return tensors
