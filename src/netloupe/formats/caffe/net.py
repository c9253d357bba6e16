"""A net in one common form, whichever generation of the format its file uses."""

from __future__ import annotations

from itertools import zip_longest
from typing import Any

from msgspec import Struct

from netloupe.catalog import Catalog, Operator
from netloupe.formats.caffe.blobs import Blob
from netloupe.formats.caffe.catalog import OperatorExtra, load_catalog
from netloupe.formats.caffe.records import Damage, Fields, LayerRecord, Remark, as_list
from netloupe.formats.caffe.schema import is_block_of

_V0_NAMES = {
    "biasterm": "bias_term",
    "kernelsize": "kernel_size",
    "batchsize": "batch_size",
    "shuffle_images": "shuffle",
    "meanfile": "mean_file",
    "cropsize": "crop_size",
    **{f"det_{name}": name for name in ("fg_threshold", "bg_threshold", "fg_fraction", "context_pad", "crop_mode")},
}
_LAYER_FIELDS = ("param", "include", "exclude", "phase")
_V1_PARAM_FIELDS = {
    "param": "name",
    "blob_share_mode": "share_mode",
    "blobs_lr": "lr_mult",
    "weight_decay": "decay_mult",
}


class Layer(Struct, eq=False):
    name: str
    """The layer's name; empty if the file gives none."""
    op: str
    generation: int
    operator: Operator | None
    bottoms: list[str]
    tops: list[str]
    attributes: Fields
    blobs: list[Blob] | None
    """The layer's blobs; `None` if no file lists them."""
    remarks: list[Remark]
    unreadable_lines: str = ""
    """For a layer that stands for text with a syntax error, its range, such as "lines 9 to 14"."""


class Net(Struct, eq=False):
    file_name: str
    is_binary: bool
    layers: list[Layer]
    fields: Fields
    """All of the net's fields except its layers."""
    remarks: list[Remark]
    damage: list[Damage] = []

    @property
    def version(self) -> str:
        generations = sorted({layer.generation for layer in self.layers if not layer.unreadable_lines}) or [2]
        return f"{' and '.join(f'V{number}' for number in generations)}, {'binary' if self.is_binary else 'text'}"


def build_net(fields: Fields, remarks: list[Remark], file_name: str, catalog: Catalog, is_binary: bool = False) -> Net:
    fields = dict(fields)
    records = [(record, 2) for record in fields.pop("layer", ())] + [(record, 1) for record in fields.pop("layers", ())]
    records.sort(key=lambda entry: entry[0].offset)
    layers = [_layer(record, generation, catalog) for record, generation in records]
    if len({layer.generation == 2 for layer in layers if not layer.unreadable_lines}) > 1:
        remarks = [*remarks, Remark("spelling", (), "a net with both `layer` and `layers` blocks")]
    return Net(file_name, is_binary, layers, fields, remarks)


def _layer(record: LayerRecord, generation: int, catalog: Catalog) -> Layer:
    fields = record.fields
    if generation == 1 and "layer" in fields:
        generation = 0
        inner = fields.pop("layer")
        fields |= {_V0_NAMES.get(name, name): value for name, value in inner.items()}
    if generation < 2:
        _merge_param_lists(fields)
    name, op = str(fields.pop("name", "")), str(fields.pop("type", ""))
    bottoms, tops = (list(map(str, as_list(fields.pop(key, None)))) for key in ("bottom", "top"))
    blobs = fields.pop("blobs", None)
    operator = catalog.get(op)
    attributes = _flattened(fields, op)
    if generation == 0 and operator:
        for key in attributes.keys() & operator.attribute_by_name.keys():
            if operator.attribute_by_name[key].type.endswith("[]"):
                attributes[key] = as_list(attributes[key])
    return Layer(
        name, op, generation, operator, bottoms, tops, attributes, blobs, record.remarks, record.unreadable_lines
    )


def _merge_param_lists(fields: Fields) -> None:
    """Turn an old layer's lists, one for each setting of its blobs, into one `param` block for each blob."""
    lists = [as_list(fields.pop(name, None)) for name in _V1_PARAM_FIELDS]
    specs = [
        {name: value for name, value in zip(_V1_PARAM_FIELDS.values(), row, strict=True) if value is not None}
        for row in zip_longest(*lists)
    ]
    if specs:
        fields["param"] = specs


def _flattened(fields: Fields, op: str) -> Fields:
    """Turn the contents of a layer's own blocks into attributes. A block that its type ignores stays a block."""
    known = load_catalog().get(op)
    own = OperatorExtra.of(known).blocks
    attributes: Fields = {}
    rest: dict[str, Any] = {}
    for name, value in fields.items():
        is_block = isinstance(value, dict) and name.endswith("_param")
        if is_block and (known is None or name in own or is_block_of(name, op)):
            for key, inner in value.items():
                is_taken = key in attributes or key in fields or key in _LAYER_FIELDS
                attributes[f"{name}.{key}" if is_taken else key] = inner
        else:
            rest[name] = value
    return attributes | rest
