"""Writes MNN files. The slots of settings come from the catalogue, which test_with_mnn.py holds to MNN itself."""

import struct

import numpy as np

import netloupe
from netloupe.formats.mnn.catalog import AttributeExtra, WeightExtra, load_catalog
from tests.wire.flat import flat

CATALOG = load_catalog()
FORMATS = {"NCHW": 0, "NHWC": 1, "NC4HW4": 2}
BLOB, CONVOLUTION, EXTRA = 7, 9, 78
_CODES = {"bool": "?", "int8": "b", "int32": "i", "uint32": "I", "int64": "q", "float32": "f"}
_TYPES = {"float32": (1, 7), "int32": (3, 5), "uint8": (4, 3), "int8": (6, 4), "float16": (19, 3)}


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def floats(array):
    return "f", np.asarray(array, np.float64).ravel().tolist()


def ints(array):
    return "i", [int(number) for number in np.ravel(array)]


def blob(array, layout="NCHW"):
    number, slot = _TYPES[array.dtype.name]
    data = floats(array) if slot == 7 else ints(array) if slot == 5 else array.tobytes()
    return {0: ints(array.shape) if array.ndim else None, 1: ("b", FORMATS[layout]), 2: ("i", number), slot: data}


def _field(attribute, value):
    if isinstance(value, str) and attribute.enum:
        value = int(next(number for number, name in attribute.enum.items() if name == value))
    if attribute.type == "string[][]":
        return [{0: names} for names in value]
    if attribute.type == "blob":
        return blob(np.asarray(value, np.int32))
    if attribute.type.startswith("string"):
        return value
    return _CODES[attribute.type.removesuffix("[]")], list(value) if attribute.type.endswith("[]") else value


def parameters(op, settings):
    """The number of the operator's table, and that table. Two underscores in a name stand for a dot."""
    operator = CATALOG.get(op)
    weights = {weight.name: WeightExtra.of(weight) for weight in operator.weights}
    numbers = [extra.table for extra in map(AttributeExtra.of, operator.attributes) if extra.table]
    number, main = numbers[0] if numbers else 0, {}
    for key, value in settings.items():
        name = key.replace("__", ".")
        if name in weights:
            extra, slot, field = weights[name], weights[name].slot, floats(value)
        else:
            attribute = operator.attribute_by_name[name]
            extra, slot, field = AttributeExtra.of(attribute), attribute.id, _field(attribute, value)
        number, table = extra.table, main
        for step in extra.within:
            table = table.setdefault(step, {})
        table[slot] = field
    return number, main


def pack_bits(numbers, width):
    text = "".join(format(int(number), f"0{width}b") for number in numbers)
    return bytes(int(text[start : start + 8].ljust(8, "0"), 2) for start in range(0, len(text), 8))


def _table_and_indices(codes, table):
    indices = [table.index(code) for code in codes]
    return (
        bytes([len(table) % 256]) + np.int8(table).tobytes() + pack_bits(indices, max((len(table) - 1).bit_length(), 1))
    )


def _sizes(codes, is_wide):
    return struct.pack("<B2I" if is_wide else "<B2H", 2, len(codes), codes[0].size)


def packed(codes, bits=None, is_wide=False):
    """The buffer of encoding 1. Without `bits`, its table has only the codes that occur, as in old files."""
    table = list(range(-(2 ** (bits - 1)), 2 ** (bits - 1))) if bits else sorted(set(codes.ravel().tolist()))
    return _sizes(codes, is_wide) + _table_and_indices(codes.ravel().tolist(), table)


def sparse(codes):
    """The buffer of encoding 2."""
    places = np.flatnonzero(codes)
    gaps, kept = np.diff(places, prepend=0), codes.ravel()[places].tolist()
    width = int(gaps.max()).bit_length()
    head = _sizes(codes, False) + struct.pack("<IB", len(places), width)
    return head + pack_bits(gaps, width) + _table_and_indices(kept, sorted(set(kept)))


def coding(form, buffer, alpha=(), lowest=None):
    """An IDSTQuan table. With `lowest`, `alpha` has pairs of a minimum and a scale."""
    table = {0: buffer or None, 1: floats(alpha) if len(alpha) else None, 2: ("i", form), 4: ("f", 1.0)}
    return table if lowest is None else table | {8: ("i", lowest), 9: ("i", np.size(alpha) // 2)}


class Net:
    """A main graph or a subgraph. Its methods return the numbers of tensors."""

    def __init__(self, layout="NCHW", source=3):
        self.layout = layout
        self.names, self.ops, self.descriptions, self.subgraphs, self.arrays = [], [], [], [], []
        self.table = {0: "test", 3: self.ops, 6: ("b", source), 7: self.names}

    def tensor(self, name=None):
        self.names.append(name or f"t{len(self.names)}")
        return len(self.names) - 1

    def raw(self, op, inputs, number, main, outputs=1, name=None):
        """`outputs` is a count, or the numbers of tensors that are written again."""
        if isinstance(outputs, int):
            outputs = [self.tensor(name if index == 0 else None) for index in range(outputs)]
        table = {0: ints(inputs) if inputs else None, 3: name or self.names[outputs[0]], 4: ints(outputs)}
        table |= {5: ("i", CATALOG.get(op).id), 6: ("b", FORMATS[self.layout])}
        self.ops.append(table | ({1: ("B", number), 2: main} if number else {}))
        return outputs[0] if len(outputs) == 1 else outputs

    def op(self, op, *inputs, outputs=1, name=None, **settings):
        """An input is a tensor's number, or else the elements of a constant."""
        numbers = [each if type(each) is int else self.constant(each) for each in inputs]
        return self.raw(op, numbers, *parameters(op, settings), outputs, name)

    def input(self, shape, layout=None, dtype="float32", name=None):
        return self.op("Input", name=name, dims=shape, dformat=layout or self.layout, dtype=_TYPES[dtype][0])

    def given(self, array, layout=None, name=None):
        """An input, and what to feed it."""
        self.arrays.append(array)
        return self.input(array.shape, layout, array.dtype.name, name)

    def constant(self, values, name=None):
        array = np.asarray(values)
        array = array.astype({"int64": np.int32, "float64": np.float32}.get(array.dtype.name, array.dtype))
        return self.raw("Const", [], BLOB, blob(array, self.layout), name=name)

    def conv(self, x, weight, bias=None, *more, op="Convolution", fields=None, name=None, **settings):
        """`fields` replace those of the Convolution2D table."""
        inputs, outputs = weight.shape[:2] if op == "Deconvolution" else weight.shape[1::-1]
        inputs = outputs if "Depthwise" in op else inputs
        sizes = {"outputCount": outputs, "inputCount": inputs, "kernelY": weight.shape[2], "kernelX": weight.shape[3]}
        _, main = parameters(op, sizes | ({"group": outputs} if "Depthwise" in op else {}) | settings)
        main |= {1: floats(weight), 2: floats(np.zeros(outputs) if bias is None else bias)} | (fields or {})
        return self.raw(op, [x, *more], CONVOLUTION, main, name=name)

    def scale_of(self, tensor, scale, zero=0, low=-127, high=127):
        info = {0: ("f", scale), 1: ("f", zero), 2: ("f", low), 3: ("f", high), 4: ("i", 6)}
        self.descriptions.append({1: ("i", tensor), 4: info})
        self.table[1] = self.descriptions

    def subgraph(self, name, body, inputs, outputs):
        self.subgraphs.append({0: name, 1: ints(inputs), 2: ints(outputs), 3: body.names, 4: body.ops})
        self.table[10] = self.subgraphs

    def returns(self, *outputs):
        self.table[4] = [self.names[number] for number in outputs]
        return self

    def __bytes__(self):
        return flat(self.table)

    def load(self, **options):
        return netloupe.load(bytes(self), **options)
