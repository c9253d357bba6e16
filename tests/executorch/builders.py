"""Small ExecuTorch files, written slot by slot from the schemas."""

import math
import struct

import numpy as np

import netloupe
from tests.wire.flat import flat

SCALAR_TYPES = {"uint8": 0, "int8": 1, "int32": 3, "int64": 4, "float16": 5, "float32": 6, "float64": 7, "bool": 11}
XNN_TYPES = {"fp32": 1, "fp16": 2, "qint8": 3, "qint32": 5, "qcint8": 6, "qcint32": 7, "qcint4": 8, "qdint8": 9}
XNN_TYPES |= {"qbint4": 10, "int32": 12}
_NODE_NAMES = """
Add FullyConnected Softmax Sigmoid StaticTranspose Clamp Conv2d Div StaticResizeBilinear2D StaticConstantPad
AvgPooling2d Minimum DepthwiseConv2d MaxPooling2d Multiply Subtract Floor Convert GlobalAvgPooling2d StaticReshape
ArgMaxPooling2d SquareRoot Ceiling Hardswish LeakyReLU Maximum Negate Square ELU Abs PReLU Concatenate2 Concatenate3
Concatenate4 StaticSlice ScaledDotProductAttention BatchMatrixMultiply Concatenate5 ConvTranspose2d
ReciprocalSquareRoot Log Gelu Tanh Exp Sin Copy Cos
"""
XNN_NODES = _NODE_NAMES.split()
ABSENT = 2**32 - 1


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


class Ref(int):
    """The index of a method's value, as opposed to a number."""


def layout(shape, dtype, order, sizes_slot):
    order = list(range(len(shape)) if order is None else order)
    return {0: ("b", SCALAR_TYPES[dtype]), sizes_slot: ("i", list(shape)), sizes_slot + 1: ("B", order)}


class Method:
    def __init__(self, program, name):
        self.program, self.name = program, name
        self.values, self.inputs, self.outputs = [], [], []
        self.operators, self.delegates, self.instructions = [], [], []
        self._free = 0

    def _value(self, kind, table):
        self.values.append({0: ("B", kind), 1: table})
        return Ref(len(self.values) - 1)

    def ref(self, item):
        """The value for an argument."""
        if isinstance(item, Ref):
            return item
        if isinstance(item, np.ndarray):
            return self.constant(item)
        if isinstance(item, list):
            items = [self.ref(each) for each in item]
            are_tensors = items and self.values[items[0]][0] == ("B", 5)
            return self._value(10, {0: ("i", items)}) if are_tensors else self._value(7, {0: ("q", items)})
        if item is None or isinstance(item, str):
            return self._value(1, {}) if item is None else self._value(6, {0: item})
        kind, code = {int: (2, "q"), bool: (3, "?"), float: (4, "d")}[type(item)]
        return self._value(kind, {0: (code, item)})

    def tensor(self, shape, dtype="float32", *, at=None, dynamic=False, order=None, more=None):
        """One in planned memory: in a place of its own, or `at` that of another."""
        place = {0: ("I", 1), 1: ("I", self._free)} if at is None else self.values[at][1][6]
        self._free += 8 * math.prod(shape) + 8
        return self._value(5, layout(shape, dtype, order, 2) | {6: place, 8: ("b", int(dynamic))} | (more or {}))

    def input(self, shape, dtype="float32", **options):
        self.inputs.append(self.tensor(shape, dtype, **options))
        return self.inputs[-1]

    def constant(self, array, order=None, index=None):
        index = index or self.program.add_constant(array.transpose(order or range(array.ndim)).tobytes())
        return self._value(5, layout(array.shape, array.dtype.name, order, 2) | {5: ("I", index)})

    def external(self, name, shape):
        return self._value(5, layout(shape, "float32", None, 2) | {9: {1: name, 2: ("b", 1)}})

    def buffer(self, name, first):
        """A buffer with a first value."""
        segment = self.program.add_segment(first.tobytes())
        self.program.mutable.append({0: ("I", segment), 1: ("Q", [0, 0])})
        more = {5: ("I", 1), 9: {0: ("Q", len(self.program.mutable) - 1), 1: name}}
        return self.tensor(first.shape, first.dtype.name, more=more)

    def _instruction(self, kind, first, second):
        self.instructions.append({0: ("B", kind), 1: {0: ("i", first), 1: ("i", second)}})
        return self.instructions[-1][1]

    def call(self, op, *arguments):
        """With the arguments exactly as given."""
        name, _, overload = (op if "::" in op else f"aten::{op}").partition(".")
        self.operators.append({0: name, 1: overload})
        self._instruction(1, len(self.operators) - 1, [self.ref(each) for each in arguments])

    def kernel(self, op, *arguments, out):
        """`out` is the shape of the result, its tensor, or a list of tensors."""
        out = self.tensor(out) if isinstance(out, tuple) else out
        self.call(op, *arguments, *(out if isinstance(out, list) else [out]), out)
        return out

    def number(self, op, *arguments, dummy=0):
        self.call(op, *arguments, result := self.ref(dummy))
        return result

    def move(self, source, target):
        self._instruction(3, source, target)

    def jump(self, condition, target=0):
        """Returns a function that aims it at the next instruction."""
        table = self._instruction(4, self.ref(condition), target)
        return lambda: table.update({1: ("i", len(self.instructions))})

    def delegate(self, backend, compiled, *arguments):
        where = {0: ("b", 1), 1: ("I", self.program.add_segment(compiled))}
        self.delegates.append({0: backend, 1: where, 2: [{0: "precision", 1: b"float16"}]})
        self._instruction(2, len(self.delegates) - 1, list(arguments))

    def returns(self, *outputs):
        self.outputs = [self.ref(each) for each in outputs]
        return self.program

    def table(self):
        ports = {3: ("i", self.inputs), 4: ("i", self.outputs)}
        return {
            0: self.name,
            2: self.values,
            **ports,
            5: [{2: self.instructions}],
            6: self.operators,
            7: self.delegates,
        }


def segment_tables(segments):
    starts = np.cumsum([0, *map(len, segments)]).tolist()
    return [{0: ("Q", start), 1: ("Q", len(data))} for start, data in zip(starts, segments, strict=False)]


def with_header(table, mark, segments):
    """The header goes in after the FlatBuffer's first 8 bytes, which moves its root."""
    body, length = flat(table, mark), 32 if mark == b"ET12" else 48
    size, data = len(body) + length, b"".join(segments)
    if mark == b"ET12":
        header = struct.pack("<4sIQQQ", b"eh00", 32, size, size, len(data))
    else:
        header = struct.pack("<4sIQQQQ8x", b"FH01", 40, length, len(body), size, len(data))
    return struct.pack("<I", int.from_bytes(body[:4], "little") + length) + mark + header + body[8:] + data


class Program:
    def __init__(self, inline=False):
        """With `inline`, the constants are in the FlatBuffer, as before 2024."""
        self.inline, self.methods, self.constants = inline, [], [b""]
        self.segments, self.mutable, self.named = [], [], []

    def method(self, name="forward"):
        self.methods.append(Method(self, name))
        return self.methods[-1]

    def add_constant(self, data):
        self.constants.append(data)
        return len(self.constants) - 1

    def add_segment(self, data):
        self.segments.append(data)
        return len(self.segments) - 1

    def name(self, key, data):
        self.named.append({0: key, 1: ("I", self.add_segment(data))})

    def all_segments(self):
        return self.segments if self.inline else [*self.segments, b"".join(self.constants)]

    def table(self):
        table = {1: [each.table() for each in self.methods], 4: segment_tables(self.all_segments())}
        offsets = np.cumsum([0, *map(len, self.constants[:-1])]).tolist()
        constants = {5: {0: ("I", len(self.segments)), 1: ("Q", offsets)}}
        inline = {2: [{0: data} for data in self.constants]}
        return table | (inline if self.inline else constants) | {6: self.mutable, 7: self.named}

    def bytes(self):
        segments = self.all_segments()
        return with_header(self.table(), b"ET12", segments) if segments else flat(self.table(), b"ET12")

    def load(self, **options):
        return netloupe.load(self.bytes(), **options)


def tensor_table(entries):
    """The table and the segments of a .ptd file. An entry is an array, or a delegate's bare bytes."""
    segments = [each if isinstance(each, bytes) else each.tobytes() for each in entries.values()]
    named = [
        {0: key, 1: ("I", index), 2: None if isinstance(each, bytes) else layout(each.shape, each.dtype.name, None, 1)}
        for index, (key, each) in enumerate(entries.items())
    ]
    return {1: segment_tables(segments), 2: named}, segments


def tensor_file(entries):
    table, segments = tensor_table(entries)
    return with_header(table, b"FT01", segments)


def per_tensor(scale, zero_point=0):
    return 2, {0: ("f", scale), 1: ("i", zero_point)}


class Xnn:
    """A delegate's graph. Its constants are "named" in the program, "appended" to it, or "inline" as at first."""

    def __init__(self, storage="named"):
        self.storage, self.values, self.nodes, self.blocks = storage, [], [], [b""]
        self.inputs, self.outputs = [], []

    def value(self, shape=(), type="fp32", scales=None, data=None, argument=0, flags=0):
        table = {0: ("h", XNN_TYPES[type]), 1: ("I", len(shape)), 2: ("I", list(shape))}
        table |= {3: ("I", 0 if data is None else self.block(data)), 4: ("I", argument), 5: ("I", flags)}
        table[6] = ("I", len(self.values) + 7)  # an id need not be an index
        quantized = scales and {0: table, 1: ("B", scales[0]), 2: scales[1]}
        self.values.append({0: ("B", 2 if scales else 1), 1: quantized or table})
        return table[6][1]

    def block(self, data):
        self.blocks.append(data if isinstance(data, bytes) else data.tobytes())
        return len(self.blocks) - 1

    def input(self, shape, type="fp32", scales=None):
        self.inputs.append((shape, "int8" if scales else "float32"))
        return self.value(shape, type, scales, argument=len(self.inputs) - 1, flags=1)

    def output(self, shape, type="fp32", scales=None):
        self.outputs.append((shape, "int8" if scales else "int32" if type == "int32" else "float32"))
        return self.value(shape, type, scales, argument=len(self.inputs) + len(self.outputs) - 1, flags=2)

    def node(self, name, *fields, clamp=None):
        """The fields come in the schema's order. An array stands for a constant's id."""
        fields = [self.value(each.shape, data=each) if isinstance(each, np.ndarray) else each for each in fields]
        table = {slot: ("f" if isinstance(each, float) else "I", each) for slot, each in enumerate(fields)}
        number = XNN_NODES.index(name) + 1 if isinstance(name, str) else name
        self.nodes.append({0: ("B", number), 1: table, 3: clamp and {0: ("f", clamp[0]), 1: ("f", clamp[1])}})

    def named_blocks(self):
        return {f"key{index}": data for index, data in enumerate(self.blocks) if index and self.storage == "named"}

    def table(self):
        if self.storage == "inline":
            return {1: self.nodes, 2: self.values, 6: [{0: data} for data in self.blocks]}
        places = segment_tables(self.blocks)
        if self.storage == "named":
            places[1:] = [
                {0: ("Q", 2**64 - 1), 1: ("Q", len(data)), 2: key} for key, data in self.named_blocks().items()
            ]
        return {1: self.nodes, 2: self.values, 8: places}

    def bytes(self, table=None):
        if self.storage == "inline":
            return flat(table or self.table(), b"XN00")
        graph, data = flat(table or self.table(), b"XN01"), b"".join(self.blocks) * (self.storage == "appended")
        return struct.pack("<4x4sHIIIQ2x", b"XH00", 30, 32, len(graph), 32 + len(graph), len(data)) + graph + data

    def program(self, table=None, holds_weights=True, **options):
        """One that only calls this delegate. `options` are those of its inputs and outputs."""
        method = Program().method()
        inputs = [method.input(*each, **options) for each in self.inputs]
        outputs = [method.tensor(*each, **options) for each in self.outputs]
        method.delegate("XnnpackBackend", self.bytes(table), *inputs, *outputs)
        for key, data in self.named_blocks().items() if holds_weights else ():
            method.program.name(key, data)
        return method.returns(*outputs)


def nibbles(codes):
    """Signed codes with 8 added, two to a byte with the first in the low half. Each row starts at a whole byte."""
    halves = (np.pad(codes, ((0, 0), (0, codes.shape[1] % 2))) + 8).astype(np.uint8).ravel()
    return (halves[::2] | halves[1::2] << 4).tobytes()


def portable(inline=False):
    """A convolution, a view without an instruction, and a dense layer."""
    method = Program(inline).method()
    x = method.input((1, 2, 4, 4))
    settings = [1, 1], [0, 0], [1, 1], False, [0, 0], 1
    x = method.kernel("convolution.out", x, noise(3, 2, 3, 3), noise(3), *settings, out=(1, 3, 2, 2))
    x = method.kernel("relu.out", x, out=(1, 3, 2, 2))
    flattened = method.tensor((1, 12), at=x)
    return method.returns(method.kernel("addmm.out", noise(5), flattened, noise(12, 5), 1, 1, out=(1, 5)))


def branching():
    """sin(x) if the sum of x is positive, and else x times 3. It also counts its runs."""
    method = Program().method()
    x, result, runs = method.input((2, 3)), method.tensor((2, 3)), method.buffer("runs", np.float32([4]))
    total = method.kernel("sum.IntList_out", x, [], False, None, out=())
    to_else = method.jump(method.kernel("gt.Scalar_out", total, 0, out=method.tensor((), "bool")))
    method.move(method.kernel("sin.out", x, out=(2, 3)), result)
    to_end = method.jump(False)
    to_else()
    method.move(method.kernel("mul.Scalar_out", x, 3, out=(2, 3)), result)
    to_end()
    method.call("copy_", runs, method.kernel("add.Scalar_out", runs, 1, 1, out=(1,)), False, runs)
    method.program.method("get_max_seq_len").returns(128)
    return method.returns(result)


def scanning():
    """The running sum of the rows of the first input, which starts from the second; and each sum on the way."""
    method = Program().method()
    rows, first, step = method.input((3, 2)), method.input((2,)), method.ref(0)
    state, collected = method.tensor((2,)), method.tensor((3, 2))
    count = method.number("sym_size.int", rows, 0)
    method.call("copy_", state, first, False, state)
    start = len(method.instructions)
    total = method.kernel("add.out", state, method.kernel("select_copy.int_out", rows, 0, step, out=(2,)), 1, out=(2,))
    method.call("copy_", state, total, False, state)
    method.call("executorch_prim::et_copy_index.tensor", collected, total, step)
    method.call("executorch_prim::add.Scalar", step, 1, step)
    method.jump(method.number("executorch_prim::eq.Scalar", step, count, dummy=False), start)
    method.call("executorch_prim::sub.Scalar", step, count, step)
    return method.returns(state, collected)


def attending(is_causal=True):
    """Up to 3 new steps attend to a cache of 6."""
    method = Program().method()
    query, key, value = (method.input((1, 3, heads, 2), dynamic=True) for heads in (4, 2, 2))
    caches = [method.buffer(name, noise(1, 6, 2, 2, seed=seed)) for seed, name in enumerate(("keys", "values"))]
    start = method.number("_local_scalar_dense", method.input((1,), "int64"))
    settings = start, method.number("sym_size.int", query, 1), None, 0.0, is_causal, None
    out = method.tensor((1, 3, 4, 2), dynamic=True)
    return method.returns(
        method.kernel("llama::sdpa_with_kv_cache.out", query, key, value, *caches, *settings, out=out)
    )


def xnn_network(storage="named"):
    """A convolution with a fused ReLU, a pooling and a dense layer."""
    xnn = Xnn(storage)
    x, (image, convolved, pooled, flattened) = xnn.input((1, 2, 4, 4)), (xnn.value() for _ in range(4))
    xnn.node("StaticTranspose", 4, [0, 2, 3, 1], x, image)
    settings = 1, 1, 1, 1, 3, 3, 1, 1, 1, 1, 2, 3, 1, 0, 0
    xnn.node("Conv2d", *settings, image, noise(3, 3, 3, 2), noise(3), convolved, clamp=(0.0, math.inf))
    xnn.node("MaxPooling2d", 0, 0, 0, 0, 2, 2, 2, 2, 1, 1, convolved, pooled)
    xnn.node("StaticReshape", 2, [0, 12], pooled, flattened)
    xnn.node("FullyConnected", flattened, noise(5, 12), ABSENT, xnn.output((1, 5)))
    return xnn


CODES = (np.arange(24).reshape(3, 8) * 7 % 16 - 8).astype(np.int8)
GROUP_SCALES = np.float32([[0.5, 0.25], [1.0, 2.0], [0.125, 1.5]])


def xnn_grouped():
    """A dense layer with 4-bit weights in groups of 4, whose input is quantised at run time."""
    xnn = Xnn()
    x, rounded = xnn.input((2, 8)), xnn.value((2, 8), "qdint8", (3, {0: ("i", 1)}))
    halves = (GROUP_SCALES.view(np.uint32) >> 16).astype(np.uint16)
    scales = 4, {1: ("i", 0), 2: ("i", 4), 4: ("I", xnn.block(halves)), 5: ("I", 6)}
    xnn.node("Convert", x, rounded)
    xnn.node("FullyConnected", rounded, xnn.value((3, 8), "qbint4", scales, nibbles(CODES)), ABSENT, xnn.output((2, 3)))
    return xnn


def with_external_weight():
    method = Program().method()
    x, weight = method.input((1, 3)), method.external("fc.weight", (3, 2))
    return method.returns(method.kernel("mm.out", x, weight, out=(1, 2)))


def other_delegate():
    """Its second input is a view, and its first output lies where a tensor did that is no longer needed."""
    method = Program().method()
    x = method.input((2, 3))
    spent = method.kernel("sin.out", x, out=(2, 3))
    y = method.kernel("cos.out", spent, out=(2, 3))
    view, first, second = method.tensor((6,), at=y), method.tensor((3, 2), at=spent), method.tensor((4,), "int64")
    method.delegate("CoreMLBackend", b"compiled", x, view, first, second)
    return method.returns(first, second)


def sample_programs():
    return {
        "portable": portable(),
        "inline": portable(inline=True),
        "branching": branching(),
        "scanning": scanning(),
        "attending": attending(),
        "coreml": other_delegate(),
        **{f"xnnpack-{storage}": xnn_network(storage).program() for storage in ("named", "appended", "inline")},
        "xnnpack-grouped": xnn_grouped().program(),
    }


def samples():
    weights = tensor_file({"fc.weight": noise(3, 2), "hash": b"bare"})
    return {
        **{case: {"net.pte": program.bytes()} for case, program in sample_programs().items()},
        "external": {"net.pte": with_external_weight().bytes(), "net.ptd": weights},
        "tensors": {"net.ptd": weights},
    }


def trees():
    """For floods: by name, each FlatBuffer of the samples, and a function that writes its files from a changed one."""

    def program_files(program):
        return lambda table: {"net.pte": with_header(table, b"ET12", program.all_segments())}

    found = {f"{case}/net.pte": (each.table(), program_files(each)) for case, each in sample_programs().items()}
    for case, xnn in (("named", xnn_network()), ("inline", xnn_network("inline")), ("grouped", xnn_grouped())):
        found[f"{case}/net.xnn"] = xnn.table(), lambda table, xnn=xnn: {"net.pte": xnn.program(table).bytes()}
    table, segments = tensor_table({"fc.weight": noise(3, 2), "hash": b"bare"})
    return found | {"net.ptd": (table, lambda table: {"net.ptd": with_header(table, b"FT01", segments)})}
