"""Pickles and containers as torch.save writes them, without torch."""

import io
import pickle
import struct
import tarfile
import zipfile
from dataclasses import dataclass

import numpy as np

MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
STORAGES = {
    "float16": "Half",
    "float32": "Float",
    "float64": "Double",
    "int8": "Char",
    "int64": "Long",
    "uint8": "Byte",
    "bool": "Bool",
}


@dataclass
class Name:
    """A global."""

    path: str


@dataclass
class Called:
    """A call by REDUCE, or an object made by NEWOBJ."""

    target: object
    arguments: tuple = ()
    state: object = None
    opcode: bytes = pickle.REDUCE


@dataclass(eq=False)
class Stored:
    values: np.ndarray
    kind: str = ""

    @property
    def storage_class(self):
        return Name(f"torch.{self.kind or STORAGES[self.values.dtype.name]}Storage")


def instance(path, state):
    return Called(path, (), state, pickle.NEWOBJ)


def view(storage, offset, shape, strides):
    hooks = Called("collections.OrderedDict")
    return Called("torch._utils._rebuild_tensor_v2", (storage, offset, tuple(shape), tuple(strides), False, hooks))


def row_major(shape):
    return tuple(int(np.prod(shape[axis + 1 :])) for axis in range(len(shape)))


def tensor(values, dtype=None):
    values = np.asarray(values, dtype)
    return view(Stored(values.ravel()), 0, values.shape, row_major(values.shape))


def filled(*shape):
    return tensor(np.linspace(-1, 1, int(np.prod(shape))).reshape(shape), "float32")


def quantized(codes, *parameters):
    """`parameters` are a scale and a zero point, or tensors of them and an axis."""
    codes = np.asarray(codes, "int8")
    scheme = Name("torch.per_tensor_affine" if len(parameters) == 2 else "torch.per_channel_affine")
    place = (Stored(codes.ravel(), "QInt8"), 0, codes.shape, row_major(codes.shape))
    return Called("torch._utils._rebuild_qtensor", (*place, (scheme, *parameters), False, {}))


def sparse(layout, *data):
    layout = Called("torch.serialization._get_layout", (f"torch.sparse_{layout}",))
    return Called("torch._utils._rebuild_sparse_tensor", (layout, data))


class Pickler(pickle._Pickler):
    def __init__(self, protocol=2, view_field=()):
        self.file = io.BytesIO()
        super().__init__(self.file, protocol)
        self.storages = {}
        self.view_field = view_field

    def persistent_id(self, value):
        if not isinstance(value, Stored):
            return None
        key = self.storages.setdefault(value, str(len(self.storages)))
        return ("storage", value.storage_class, key, "cpu", value.values.size, *self.view_field)

    def save(self, value, save_persistent_id=True):
        if isinstance(value, Name):
            self.write(b"c%s\n%s\n" % tuple(part.encode() for part in value.path.rsplit(".", 1)))
        elif isinstance(value, Called) and id(value) not in self.memo:
            self.save(Name(value.target) if isinstance(value.target, str) else value.target)
            self.save(value.arguments)
            self.write(value.opcode)
            self.memoize(value)
            if value.state is not None:
                self.save(value.state)
                self.write(pickle.BUILD)
        else:
            super().save(value, save_persistent_id)

    def dumps(self, value):
        self.dump(value)
        return self.file.getvalue()


def pickled(value, protocol=2):
    return Pickler(protocol).dumps(value)


def members(value, protocol=2):
    pickler = Pickler(protocol)
    content = {"data.pkl": pickler.dumps(value)}
    content |= {f"data/{key}": storage.values.tobytes() for storage, key in pickler.storages.items()}
    return content | {"version": b"3\n"}


def zipped(content, top="archive/"):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in content.items():
            archive.writestr(zipfile.ZipInfo(top + name), data)
    return file.getvalue()


def saved(value, protocol=2):
    return zipped(members(value, protocol))


def old_pieces(value, protocol=2):
    """The five pickles of the form before PyTorch 1.6, and then its storages."""
    pickler = Pickler(protocol, view_field=(None,))
    head = [pickle.dumps(part, protocol) for part in (MAGIC_NUMBER, 1001, {"little_endian": True})]
    body, storages = pickler.dumps(value), sorted(pickler.storages.items(), key=lambda item: item[1], reverse=True)
    data = (struct.pack("<q", storage.values.size) + storage.values.tobytes() for storage, _ in storages)
    return [*head, body, pickle.dumps([key for _, key in storages], protocol), *data]


def saved_old(value, protocol=2):
    return b"".join(old_pieces(value, protocol))


def saved_tar(arrays):
    """The earliest form, in which tensors and storages are listed by their addresses."""
    storages, tensors, entries = [pickled(len(arrays))], [pickled(len(arrays))], []
    for index, (name, array) in enumerate(arrays.items()):
        storages += [
            pickled((index, "cpu", Stored(array).storage_class)),
            struct.pack("<q", array.size),
            array.tobytes(),
        ]
        sizes = struct.pack(f"<i4x{2 * array.ndim + 1}q", array.ndim, *array.shape, *row_major(array.shape), 0)
        tensors += [pickled((100 + index, index, Name("torch.FloatTensor"))), sizes]
        entries.append(b"V%s\nV%d\nQ" % (name.encode(), 100 + index))
    content = {
        "sys_info": pickled({"protocol_version": 1000}),
        "pickle": b"\x80\x02}(" + b"".join(entries) + b"u.",
        "tensors": b"".join(tensors),
        "storages": b"".join([*storages, pickled([])]),
    }
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for name, data in content.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return file.getvalue().rstrip(b"\0") + bytes(1536)
