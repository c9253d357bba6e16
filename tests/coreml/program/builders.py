"""Writing ML programs and their weight files by field number."""

import itertools
import struct
from typing import NamedTuple

import numpy as np

import netloupe
from tests.coreml import messages
from tests.wire.encoding import field, packed

# fmt: off
DTYPES = {
    "bool": 1, "string": 2, "float16": 10, "float32": 11, "int8": 21, "int16": 22, "int32": 23, "int64": 24, "int4": 25,
    "uint8": 31, "uint16": 32, "uint32": 33, "uint4": 35, "uint2": 36, "uint1": 37, "uint6": 38, "uint3": 39,
}
# fmt: on
WEIGHTS = "Data/com.apple.CoreML/weights/weight.bin"
MODEL = "Data/com.apple.CoreML/model.mlmodel"


class Var(NamedTuple):
    name: str


class Narrow(NamedTuple):
    """Codes of fewer than 8 bits."""

    codes: np.ndarray
    dtype: str


def noise(*shape, dtype="float32", seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(dtype)


def codes(shape, low, high, dtype="uint8"):
    return np.random.default_rng([high, *shape]).integers(low, high, shape).astype(dtype)


def bits(values, width):
    """As bytes, from the lowest bit on."""
    number = sum((int(code) % 2**width) << width * place for place, code in enumerate(np.ravel(values)))
    return np.frombuffer(number.to_bytes(-(-np.size(values) * width // 8), "little"), np.uint8)


def tensor(shape, dtype="float32"):
    """A `ValueType`. A size of `None` is unknown."""
    sizes = (field(2, b"") if size is None else field(1, field(1, size)) for size in shape)
    return field(1, field(1, DTYPES[dtype]) + field(2, len(shape)) + field(3, *sizes))


def list_of(shape, dtype="float32"):
    return field(2, field(1, tensor(shape, dtype)) + field(2, field(2, b"")))


def as_array(value):
    """Python's numbers take the types that converters give them."""
    array = np.asarray(value)
    is_plain = not isinstance(value, np.ndarray | np.generic)
    return array.astype({"f": "float32", "i": "int32"}.get(array.dtype.kind, array.dtype)) if is_plain else array


def entry(key, value):
    return field(1, key) + field(2, value)


class WeightFile:
    def __init__(self):
        self.data = bytearray(struct.pack("<II", 0, 2).ljust(64, b"\0"))
        self.offsets = {}

    def add(self, data):
        """The offset of its record. Equal tensors are stored once."""
        if data not in self.offsets:
            self.data += bytes(-len(self.data) % 64)
            offset = self.offsets[data] = len(self.data)
            self.data += struct.pack("<IIQQ", 0xDEADBEEF, 1, len(data), offset + 64).ljust(64, b"\7") + data
        return self.offsets[data]

    def value(self, value):
        """A `Value`. As in coremltools, ten numbers or more go into this file."""
        if isinstance(value, Narrow):
            shape, dtype, data = value.codes.shape, value.dtype, bits(value.codes, int(value.dtype[-1])).tobytes()
        else:
            array = as_array(value)
            shape, dtype, data = array.shape, "string" if array.dtype.kind == "U" else array.dtype.name, array.tobytes()
        if np.prod(shape) >= 10 and dtype not in ("bool", "string"):
            blob = field(1, "@model_path/weights/weight.bin") + field(2, self.add(data))
            return field(2, tensor(shape, dtype)) + field(5, blob)
        if dtype == "string":
            listed = field(4, field(1, *array.ravel().tolist()))
        elif dtype == "float32":
            listed = field(1, field(1, data))
        elif dtype in ("bool", "int16", "uint16", "int32", "int64"):
            listed = field({"bool": 3, "int64": 5}.get(dtype, 2), packed(1, map(int, array.ravel())))
        else:
            listed = field(7, field(1, data))
        return field(2, tensor(shape, dtype)) + field(3, field(1, listed))


class Block:
    def __init__(self, weights, numbers):
        self.weights, self.numbers = weights, numbers
        self.inputs, self.operations, self.outputs = [], [], []

    def block(self):
        return Block(self.weights, self.numbers)

    def parameter(self, name, form):
        self.inputs.append(entry(name, form))
        return Var(name)

    def const(self, value, name="const"):
        return self.op("const", tensor(()), name, attributes={"val": value})

    def op(self, op, types, name=None, blocks=(), attributes=None, in_place=False, **arguments):
        """`types` is that of its output, or a list. An argument is a `Var`, a constant, or a tuple of those."""
        name = name or op
        name = f"{name}_{next(self.numbers)}" if name in (op, "const") else name

        def binding(parameter, value):
            if not isinstance(value, Var) and in_place:
                return field(2, self.weights.value(value))
            return field(1, (value if isinstance(value, Var) else self.const(value, f"{name}_{parameter}")).name)

        inputs = []
        for parameter, given in arguments.items():
            each = given if type(given) is tuple else (given,)
            inputs.append(
                entry(parameter, field(1, *(binding(f"{parameter}{i or ''}", v) for i, v in enumerate(each))))
            )
        forms = types if isinstance(types, list) else [types]
        names = [f"{name}_{index}" for index in range(len(forms))] if isinstance(types, list) else [name]
        stated = [entry(key, self.weights.value(value)) for key, value in {"name": name, **(attributes or {})}.items()]
        parts = field(2, *inputs) + field(3, *map(entry, names, forms)) + field(4, *(each.bytes() for each in blocks))
        self.operations.append(field(1, op) + parts + field(5, *stated))
        return list(map(Var, names)) if isinstance(types, list) else Var(name)

    def give(self, *outputs):
        self.outputs = [each.name for each in outputs]
        return self

    def bytes(self, has_inputs=True):
        return field(1, *self.inputs * has_inputs) + field(2, *self.outputs) + field(3, *self.operations)


class Function(Block):
    def __init__(self, opset=8, weights=None):
        super().__init__(weights or WeightFile(), itertools.count())
        self.opset = f"CoreML{opset}"
        self.features, self.states = [], []

    def input(self, name, shape, dtype="float32", free=(), described_as=None):
        """`free` lists the axes whose size is only a default."""
        ranges = [(1, 512) if axis in free else (size, size) for axis, size in enumerate(shape)] if free else ()
        self.features.append(messages.array(name, shape, described_as or dtype, ranges=ranges))
        return self.parameter(name, tensor([None if axis in free else n for axis, n in enumerate(shape)], dtype))

    def state(self, name, shape, dtype="float16"):
        self.states.append(messages.state(name, shape, dtype))
        return self.parameter(name, field(5, field(1, tensor(shape, dtype))))

    def function(self):
        return field(1, *self.inputs) + field(2, self.opset) + field(3, entry(self.opset, self.bytes(False)))

    def results(self):
        return [messages.array(name) for name in self.outputs]

    def model(self):
        program = field(1, 1) + field(2, entry("main", self.function()))
        return messages.model(502, program, self.features, self.results(), self.states, version=9)

    def files(self):
        return messages.package(self.model(), bytes(self.weights.data))


def several(functions, default):
    """The files of a program whose functions, by name, share one weight file."""
    program = field(1, 1) + field(2, *(entry(name, each.function()) for name, each in functions.items()))
    described = [messages.function(name, f.features, f.results(), f.states) for name, f in functions.items()]
    model = messages.model(502, program, version=9, functions=described, default=default)
    return messages.package(model, bytes(functions[default].weights.data))


def load(folder, files, **options):
    """`files` is a `Function`, or a package's files."""
    for name, data in (files.files() if isinstance(files, Function) else files).items():
        (folder / "net.mlpackage" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "net.mlpackage" / name).write_bytes(data)
    return netloupe.load(folder / "net.mlpackage" / "Manifest.json", **options)


KERNEL, BIAS, MATRIX = noise(4, 3, 3, 3, dtype="float16"), noise(4, dtype="float16"), noise(2, 4, dtype="float16")


def classifier():
    """In float16 between casts, for images of any size."""
    main = Function(6)
    x = main.input("image", (1, 3, 8, 8), free=(2, 3))
    x = main.op("cast", tensor((1, 3, None, None), "float16"), x=x, dtype="fp16")
    image = tensor((1, 4, None, None), "float16")
    settings = {"strides": [2, 2], "pad_type": "custom", "pad": [1] * 4, "dilations": [1, 1], "groups": 1}
    x = main.op("relu", image, x=main.op("conv", image, "stem", x=x, weight=KERNEL, bias=BIAS, **settings))
    x = main.op("reduce_mean", tensor((1, 4), "float16"), x=x, axes=[2, 3], keep_dims=False)
    x = main.op("linear", tensor((1, 2), "float16"), "head", x=x, weight=MATRIX)
    x = main.op("cast", tensor((1, 2)), x=x, dtype="fp32")
    types = [tensor((), "string"), field(4, field(1, tensor((), "string")))]
    return main.give(*main.op("classify", types, "best", in_place=True, probabilities=x, classes=["cat", "dog"]))


def counting_loop():
    """It adds its input to each row of a list, as often as the row's number says, and takes a branch on the way."""
    main, number, row = Function(), tensor((), "int32"), tensor((2,))
    x, count = main.input("x", (2,)), main.input("count", (1,), "int32")
    count = main.op("squeeze", number, x=count)
    rows = main.op("make_list", list_of((2,)), init_length=1, elem_shape=(2,), dtype="fp32")
    test, body = main.block(), main.block()
    for block in (test, body):
        step, total, listed = map(block.parameter, ("step", "total", "listed"), (number, row, list_of((2,))))
    test.give(test.op("less", tensor((), "bool"), x=step, y=count))
    first, later = body.block(), body.block()
    first.give(first.const(np.zeros(2, "float32")))
    later.give(later.op("linear", row, x=later.op("add", row, x=total, y=x), weight=np.eye(2, dtype="float32")))
    total = body.op("cond", row, blocks=[first, later], pred=body.op("equal", tensor((), "bool"), x=step, y=0))
    listed = body.op("list_write", list_of((2,)), ls=listed, index=step, value=total)
    body.give(body.op("add", number, x=step, y=1), total, listed)
    *_, rows = main.op("while_loop", [number, row, list_of((2,))], blocks=[test, body], loop_vars=(0, x, rows))
    indices = main.op("range_1d", tensor((None,), "int32"), start=0, end=count, step=1)
    return main.give(main.op("list_gather", tensor((None, 2)), "rows", ls=rows, indices=indices))


def cached(steps=1, weights=None):
    """It writes its input, times a matrix, into the first rows of a state, and gives that state's sum."""
    main, whole = Function(weights=weights), tensor((3, 4), "float16")
    x, cache = main.input("x", (steps, 4), "float16"), main.state("cache", (3, 4))
    x = main.op("linear", tensor((steps, 4), "float16"), x=x, weight=noise(4, 4, dtype="float16"))
    before = main.op("read_state", whole, "before", input=cache)
    after = main.op("slice_update", whole, x=before, update=x, begin=[0, 0], end=[steps, 0], end_mask=[False, True])
    main.op("write_state", [], input=cache, data=after)
    after = main.op("read_state", whole, "after", input=cache)
    return main.give(main.op("reduce_sum", tensor((4,), "float16"), "sum", x=after, axes=[0]))


def compressed():
    main, square = Function(), tensor((4, 4), "float16")
    x, scale, table = (
        main.input("x", (4, 4), "float16"),
        noise(4, 2, dtype="float16"),
        noise(2, 1, 8, 1, dtype="float16"),
    )
    mask, kept = Narrow(np.eye(4), "uint1"), tensor((4,), "float16")
    old = {"indices": bits(codes((16,), 0, 4), 2), "lut": noise(4, dtype="float16"), "shape": np.uint32([4, 4])}
    parts = {"data_mask": mask, "nonzero_data": codes((4,), -9, 9, "int8"), "scale": scale}
    pair = main.op("constexpr_sparse_blockwise_shift_scale", [tensor((4, 4), "uint1"), kept], in_place=True, **parts)
    for op, settings in (
        ("blockwise_shift_scale", {"data": Narrow(codes((4, 4), -8, 8, "int8"), "int4"), "scale": scale}),
        ("lut_to_dense", {"indices": Narrow(codes((4, 4), 0, 8), "uint3"), "lut": table}),
        ("lut_to_dense", {"attributes": old}),
        ("sparse_to_dense", {"mask": pair[0], "nonzero_data": pair[1]}),
    ):
        x = main.op("linear", square, x=x, weight=main.op(f"constexpr_{op}", square, in_place=True, **settings))
    return main.give(x)


def resized():
    """Its sizes are computed from those of its input."""
    main, free = Function(7), tensor((1, 2, None, None))
    x = main.input("x", (1, 2, 4, 4), free=(2, 3))
    big = main.op("conv_transpose", free, x=x, weight=noise(2, 2, 2, 2), strides=[2, 2], pad_type="same")
    small = main.op("max_pool", free, x=big, kernel_sizes=[3, 3], strides=[2, 2], pad_type="valid", ceil_mode=True)
    sizes = main.op("shape", tensor((4,), "int32"), x=x)
    back = main.op("resize", free, x=small, shape=sizes, resized_dims=np.uint32(2))
    height = main.op("gather", tensor((), "int32"), x=sizes, indices=2)
    target = main.op("concat", tensor((3,), "int32"), values=(height, 1, -1), axis=0)
    rows = main.op("reshape", tensor((None, 1, None)), "rows", x=back, shape=target)
    rows = main.op(
        "slice_by_index", tensor((None, 1, 3)), x=rows, begin=[0] * 3, end=[0, 0, 3], end_mask=[True, True, False]
    )
    state, types = np.zeros((1, 2), "float32"), [tensor((1, 1, 2)), tensor((1, 2)), tensor((1, 2))]
    weights = {"weight_ih": noise(8, 3), "weight_hh": noise(8, 2), "bias": noise(8)}
    return main.give(main.op("lstm", types, x=rows, initial_h=state, initial_c=state, **weights)[0])


def samples():
    """The model comes first, beside its weights, so that damage goes to the program and not to the manifest."""
    weights = WeightFile()
    packages = {
        "program-classifier": classifier().files(),
        "program-loop": counting_loop().files(),
        "program-compressed": compressed().files(),
        "program-resized": resized().files(),
        "program-functions": several({"step": cached(1, weights), "prompt": cached(2, weights)}, "step"),
    }
    return {
        name: {"net.mlmodel": files[MODEL], "weights/weight.bin": files[WEIGHTS]} for name, files in packages.items()
    }
