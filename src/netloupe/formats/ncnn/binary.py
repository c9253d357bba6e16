"""The binary form of the structure: x.param.bin. It is all int32, and has no names."""

from __future__ import annotations

import sys
from array import array
from typing import Any

from netloupe import budget, limits
from netloupe.catalog import Attribute, Catalog, Operator
from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.formats.ncnn.catalog import OperatorExtra
from netloupe.formats.ncnn.detect import BINARY_MAGIC
from netloupe.formats.ncnn.layers import Layers, Structure
from netloupe.formats.ncnn.numbers import float_from_bits, looks_like_float
from netloupe.formats.ncnn.positional import NO_MAGIC, read_positional
from netloupe.formats.ncnn.settings import HINTS_ID, LAST_ID, UNSET, Parameters, Settings, make_settings
from netloupe.formats.ncnn.text import FIRST_ARRAY_KEY
from netloupe.model import Details, Finding

_FIRST_STRING_KEY = -23400
_CUSTOM_BIT = 256
_FIRST_MOVED_INDEX = 49
_MOVED_TYPES = ("ConcatV2", "SoftmaxV2", "DetectionOutput", "Interp", "DropoutV2")
"""The layer types that the indices from 49 up meant in files without a magic number."""


def read_binary_structure(context: Context, catalog: Catalog) -> Structure:
    limits.TEXT_BYTES.check(context.source.size, context.name)
    data = context.source.read()
    reader = _Reader(context.name, data, catalog)
    *_, layer_count, blob_count = reader.take(3 if reader.has_magic else 2)
    limits.LAYERS.check(layer_count, f"{context.name}: its header")
    layers = Layers()
    while len(layers) < layer_count and (reader.offset < len(data) or not reader.has_magic):
        reader.add_layer(layers)
    findings = [] if reader.has_magic else [NO_MAGIC]
    if spare := len(data) - reader.offset:
        cause = f"{spare:,} bytes follow the last of the {layer_count} layers that the header counts"
        if not reader.has_magic:
            raise ModelError(f"{context.name}: byte {reader.offset:,}: {cause}. Is it an ncnn model?")
        details: Details = {"count": spare, "unit": "bytes"}
        findings.append(Finding("warning", "header-count", f"{cause}. The runtime ignores them.", details=details))
    version = "binary" if reader.has_magic else "binary, without magic number"
    return Structure(version, layer_count, blob_count, layers, findings, needs_order=False)


class _Reader:
    def __init__(self, name: str, data: bytes, catalog: Catalog) -> None:
        self.has_magic = data.startswith(BINARY_MAGIC)
        self.offset = 0
        self._name = name
        self._data = data
        self._catalog = catalog
        self._words = array("i", data[: len(data) // 4 * 4])
        if sys.byteorder == "big":
            self._words.byteswap()
        self._place = "the header"
        self._layer_start = 0
        self._seen: dict[tuple[int, int, bytes], Settings] = {}

    def take(self, count: int) -> list[int]:
        start = self.offset // 4
        if count < 0:
            raise self._damaged(f"has a count of {count}")
        if start + count > len(self._words):
            needs = f"{self._place} needs {4 * count:,} bytes from byte {self.offset:,}"
            raise ModelError(f"{self._name}: ends at byte {len(self._data):,}, but {needs}. Is the file cut short?")
        budget.spend(1 + count, self._name)
        self.offset += 4 * count
        if self.offset - self._layer_start > limits.LAYER_BYTES.most:
            limits.LAYER_BYTES.check(self.offset - self._layer_start, f"{self._name}: {self._place}")
        return self._words[start : start + count].tolist()

    def add_layer(self, layers: Layers) -> None:
        index = len(layers)
        self._place, self._layer_start = f"layer {index}", self.offset
        type_index, input_count, output_count = self.take(3)
        inputs, outputs = self.take(input_count), self.take(output_count)
        op, operator = self._type(type_index)
        start = self.offset
        if self.has_magic:
            parameters = self._keyed(operator)
        elif operator:
            parameters = read_positional(op, operator, lambda attribute: _number(self.take(1)[0], attribute))
        else:
            raise self._damaged(f"has the unknown type {type_index}, whose parameters have no known length")
        key = type_index, output_count, self._data[start : self.offset]
        if key not in self._seen:
            self._seen[key] = make_settings(op, operator, parameters, output_count, is_binary=True)
        budget.spend(budget.LAYER + budget.VALUE * output_count, self._name)
        layers.add(str(index), self._seen[key], list(map(str, inputs)), list(map(str, outputs)))

    def _type(self, index: int) -> tuple[str, Operator | None]:
        if not self.has_magic and 0 <= index - _FIRST_MOVED_INDEX < len(_MOVED_TYPES):
            op = _MOVED_TYPES[index - _FIRST_MOVED_INDEX]
            return op, self._catalog.get(op)
        if operator := self._catalog.by_id(index):
            return operator.name, operator
        op = f"Custom{index - _CUSTOM_BIT}" if index > 0 and index & _CUSTOM_BIT else f"Type{index}"
        return op, self._catalog.get(op)

    def _keyed(self, operator: Operator | None) -> Parameters:
        known = operator.attribute_by_id if operator else {}
        parameters: dict[int | str, Any] = {}
        while (key := self.take(1)[0]) != UNSET:
            first = next((first for first in (_FIRST_STRING_KEY, FIRST_ARRAY_KEY) if key <= first), None)
            number = key if first is None else first - key
            if not 0 <= number <= LAST_ID:
                raise self._damaged(f"has the parameter key {key}, which stands for no id")
            (word,) = self.take(1)
            if first == _FIRST_STRING_KEY:
                start = self.offset
                self.take(word if word < 0 else (word + 3) // 4)
                parameters[number] = self._data[start : start + word].decode("utf-8", "replace").rstrip("\0")
            elif first == FIRST_ARRAY_KEY:
                items = self.take(word)
                parameters[number] = items if number == HINTS_ID else [_number(i, known.get(number)) for i in items]
            else:
                is_former_scale = number == 0 and OperatorExtra.of(operator).former is not None
                parameters[number] = _number(word, None if is_former_scale else known.get(number))
        return parameters

    def _damaged(self, cause: str) -> ModelError:
        return ModelError(f"{self._name}: byte {self.offset:,}: {self._place} {cause}. The file is damaged.")


def _number(bits: int, attribute: Attribute | None) -> float:
    """Interpret 32 bits as a float or an integer, by the catalogue. A float written as an integer stays an integer."""
    if attribute is None or not attribute.type:
        return float_from_bits(bits) if looks_like_float(bits) else bits
    return float_from_bits(bits) if attribute.type.startswith("float") and abs(bits) >= 2**22 else bits
