"""Small TFLite files, written through the runtime's own schema."""

import io
import re
import struct
import zipfile

import flatbuffers
import numpy as np
from flatbuffers import flexbuffers

import netloupe
from tests.wire.flat import flat

try:
    from ai_edge_litert import schema_py_generated as schema
except ImportError:  # it is not built for every platform
    schema = None

SAME, VALID = 0, 1
RELU, RELU6 = 1, 3


def camel(name):
    return re.sub(r"_(.)", lambda match: match[1].upper(), name)


def record(kind, /, **fields):
    """A table of the schema, with its fields as the schema spells them."""
    table = getattr(schema, f"{kind}T")()
    for name, value in fields.items():
        assert hasattr(table, camel(name)), f"{kind} has no field {name}"
        setattr(table, camel(name), value)
    return table


def affine(scales, zero_points=None, axis=0):
    zero_points = zero_points or [0] * len(scales)
    return record("QuantizationParameters", scale=scales, zero_point=zero_points, quantized_dimension=axis)


def nibbles(codes):
    """Two codes to a byte, the first in the low half."""
    halves = np.append(np.ravel(codes), [0] * (np.size(codes) % 2)).astype(np.uint8) & 15
    return (halves[::2] | halves[1::2] << 4).tobytes()


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


class Subgraph:
    """Tensors go by their index. An operator's input may also be an array, a list of integers or None."""

    def __init__(self, file, name):
        self.file, self.index = file, len(file.subgraphs)
        self.table = record("SubGraph", name=name, tensors=[], inputs=[], outputs=[], operators=[])
        self.fixed = {}
        """By name, the values of the inputs that must not be random, such as indices."""
        file.subgraphs.append(self.table)

    def tensor(self, name, shape=None, dtype="float32", **fields):
        """-1 is a dynamic axis, stored as the converter does: 1 in the shape, and -1 in the signature."""
        if shape is not None:
            signature = list(shape) if -1 in shape else None
            fields |= {"shape": [abs(dim) for dim in shape], "shape_signature": signature, "has_rank": True}
        name = name or f"t{len(self.table.tensors)}"
        self.table.tensors.append(record("Tensor", name=name, type=getattr(schema.TensorType, dtype.upper()), **fields))
        return len(self.table.tensors) - 1

    def input(self, name, shape, dtype="float32", **fields):
        self.table.inputs.append(self.tensor(name, shape, dtype, **fields))
        return self.table.inputs[-1]

    def given(self, name, array):
        self.fixed[name] = array = array if isinstance(array, np.ndarray | np.generic) else np.array(array, np.int32)
        return self.input(name, array.shape, array.dtype.name)

    def stored(self, name, shape, dtype, data, **fields):
        return self.tensor(name, shape, dtype, buffer=self.file.buffer(data), **fields)

    def constant(self, name, array, **fields):
        array = array if isinstance(array, np.ndarray | np.generic) else np.array(array, np.int32)
        return self.stored(name, array.shape, array.dtype.name, array.tobytes(), **fields)

    def op(self, op, inputs, outputs=None, options=None, /, **fields):
        """`outputs` is one tensor or a list of them. `options` names the table that `fields` go into."""
        outputs = self.tensor("") if outputs is None else outputs
        operator = record(
            "Operator",
            opcode_index=self.file.opcode(op),
            inputs=[-1 if x is None else x if type(x) is int else self.constant("", x) for x in inputs],
            outputs=outputs if isinstance(outputs, list) else [outputs],
        )
        if isinstance(options, bytes):
            operator.customOptions = list(options)
        elif options:
            union = "" if hasattr(schema.BuiltinOptions, f"{options}Options") else "2"
            number = getattr(getattr(schema, f"BuiltinOptions{union}"), f"{options}Options")
            setattr(operator, f"builtinOptions{union}Type", number)
            setattr(operator, f"builtinOptions{union}", record(f"{options}Options", **fields))
        self.table.operators.append(operator)
        return outputs

    def returns(self, *outputs):
        self.table.outputs = list(outputs)
        return self.file


class File:
    def __init__(self):
        self.subgraphs, self.ops = [], []
        self.table = record("Model", version=3, subgraphs=self.subgraphs, buffers=[record("Buffer")])
        self.table.operatorCodes, self.table.metadata, self.table.signatureDefs = [], [], []
        self.main = self.subgraph("main")

    def subgraph(self, name):
        return Subgraph(self, name)

    def buffer(self, data):
        self.table.buffers.append(record("Buffer", data=np.frombuffer(data, np.uint8)))
        return len(self.table.buffers) - 1

    def opcode(self, op):
        if op not in self.ops:
            code = getattr(schema.BuiltinOperator, op, schema.BuiltinOperator.CUSTOM)
            name = op if code == schema.BuiltinOperator.CUSTOM else None
            fields = {"builtin_code": code, "deprecated_builtin_code": min(code, 127), "custom_code": name}
            self.table.operatorCodes.append(record("OperatorCode", **fields))
            self.ops.append(op)
        return self.ops.index(op)

    def metadata(self, name, data):
        self.table.metadata.append(record("Metadata", name=name, buffer=self.buffer(data)))

    def signature(self, key, graph, inputs, outputs):
        inputs, outputs = (
            [record("TensorMap", name=name, tensor_index=index) for name, index in side.items()]
            for side in (inputs, outputs)
        )
        fields = {"signature_key": key, "subgraph_index": graph.index, "inputs": inputs, "outputs": outputs}
        self.table.signatureDefs.append(record("SignatureDef", **fields))

    def __bytes__(self):
        builder = flatbuffers.Builder(0)
        builder.Finish(self.table.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def load(self, **options):
        return netloupe.load(bytes(self), **options)

    def move_buffers(self, start):
        """Take the values out of the FlatBuffer, as for a model over 2 GB. Returns the bytes that go at `start`."""
        tail = b""
        for buffer in self.table.buffers[1:]:
            data, buffer.data = buffer.data.tobytes(), None
            buffer.offset, buffer.size = start + len(tail), len(data)
            tail += data + bytes(-len(data) % 16)
        return tail


def classifier(batch=1):
    net = File().main
    x = net.input("image", (batch, 8, 6, 2))
    inputs = [x, net.constant("kernel", noise(4, 3, 3, 2)), net.constant("bias", noise(4))]
    strides = {"stride_h": 2, "stride_w": 2, "fused_activation_function": RELU6}
    x = net.op("CONV_2D", inputs, net.tensor("conv", (batch, 4, 3, 4)), "Conv2D", **strides)
    widened = net.op("DEQUANTIZE", [net.constant("half", noise(1, 3, 3, 4).astype(np.float16))])
    strides = {"stride_h": 1, "stride_w": 1, "depth_multiplier": 1}
    output = net.tensor("depthwise", (batch, 4, 3, 4))
    x = net.op("DEPTHWISE_CONV_2D", [x, widened, noise(4, seed=1)], output, "DepthwiseConv2D", **strides)
    x = net.op("MEAN", [x, [1, 2]], net.tensor("mean", (batch, 4)), "Reducer")
    inputs = [x, net.constant("matrix", noise(3, 4)), None]
    x = net.op("FULLY_CONNECTED", inputs, net.tensor("dense", (batch, 3)), "FullyConnected")
    return net.returns(net.op("SOFTMAX", [x], net.tensor("scores", (batch, 3)), "Softmax", beta=1.0))


def flattening():
    """The target of its RESHAPE is computed from the input's size."""
    net = File().main
    x = net.input("x", (-1, -1, 3))
    size = net.op("SHAPE", [x], net.tensor("size", (3,), "int32"), "Shape", out_type=schema.TensorType.INT32)
    batch = net.tensor("batch", (), "int32")
    net.op("STRIDED_SLICE", [size, [0], [1], [1]], batch, "StridedSlice", shrink_axis_mask=1)
    target = net.op("PACK", [batch, np.int32(-1)], net.tensor("target", (2,), "int32"), "Pack", values_count=2)
    return net.returns(net.op("RESHAPE", [x, target], net.tensor("flat", (-1, -1))))


def dense_with(weight, columns):
    """One FULLY_CONNECTED. Given the identity, it returns the real values of the tensor that `weight` adds."""
    net = File().main
    x = net.input("x", (columns, columns))
    return net.returns(net.op("FULLY_CONNECTED", [x, weight(net), None], None, "FullyConnected"))


CODES = np.arange(3 * 32).reshape(3, 32) * 7 % 15 - 7
SCALES = [0.5, 0.25, 2.0]


def per_channel(dtype):
    data = nibbles(CODES) if dtype == "int4" else CODES.astype(dtype).tobytes()
    return dense_with(lambda net: net.stored("weight", CODES.shape, dtype, data, quantization=affine(SCALES)), 32)


def blockwise():
    def weight(net):
        scales = net.constant("scales", np.array([[0.5, 1], [2, 4], [0.25, 8], [3, 1.5]], np.float16))
        details = record("BlockwiseQuantization", scales=scales, zero_points=-1, block_size=32)
        kind = schema.QuantizationDetails.BlockwiseQuantization
        quantization = record("QuantizationParameters", details_type=kind, details=details)
        return net.stored("weight", (4, 64), "int4", nibbles(np.resize(CODES, (4, 64))), quantization=quantization)

    return dense_with(weight, 64)


def sparse(dense, block=(1, 1), index_type="Int32Vector"):
    """A matrix in compressed rows of blocks, which DENSIFY expands."""
    (rows, columns), (height, width) = dense.shape, block
    blocks = dense.reshape(rows // height, height, columns // width, width).swapaxes(1, 2)
    is_kept = blocks.any(axis=(2, 3))
    kind = getattr(schema.SparseIndexVector, index_type)
    compressed = record(
        "DimensionMetadata",
        format=schema.DimensionType.SPARSE_CSR,
        array_segments_type=kind,
        array_segments=record(index_type, values=[0, *is_kept.sum(axis=1).cumsum().tolist()]),
        array_indices_type=kind,
        array_indices=record(index_type, values=is_kept.nonzero()[1].tolist()),
    )
    blocked = [axis for axis in (0, 1) if block[axis] > 1]
    levels = [record("DimensionMetadata", dense_size=size) for size in (len(blocks), *(block[a] for a in blocked))]
    levels.insert(1, compressed)
    order = list(range(len(levels)))
    sparsity = record("SparsityParameters", traversal_order=order, block_map=blocked, dim_metadata=levels)
    net = File().main
    weight = net.stored("weight", dense.shape, dense.dtype.name, blocks[is_kept].tobytes(), sparsity=sparsity)
    expanded = net.op("DENSIFY", [weight], net.tensor("expanded", dense.shape, dense.dtype.name))
    return net.returns(net.op("ADD", [net.input("x", dense.shape), expanded], None, "Add"))


def branches(other="RELU"):
    """IF: a product of x with a 4×4 matrix, or `other` of x."""
    file = File()
    then, otherwise = file.subgraph("then"), file.subgraph("else")
    inputs = [then.input("a", (2, 4)), noise(4, 4), None]
    then.returns(then.op("FULLY_CONNECTED", inputs, then.tensor("product", (2, 4)), "FullyConnected"))
    operands = [otherwise.input("b", (2, 4)), *([[1, 0]] if other == "TRANSPOSE" else [])]
    otherwise.returns(otherwise.op(other, operands))
    inputs = [file.main.input("which", (1,), "bool"), file.main.input("x", (2, 4))]
    return file.main.returns(file.main.op("IF", inputs, None, "If", then_subgraph_index=1, else_subgraph_index=2))


def loop(grows=False):
    """WHILE: three rounds, each of which doubles x, or its number of rows."""
    file, shape = File(), (-1 if grows else 2, 4)
    condition, body = file.subgraph("condition"), file.subgraph("body")
    count, _ = condition.input("count", (), "int32"), condition.input("state", shape)
    condition.returns(condition.op("LESS", [count, np.int32(3)], condition.tensor("goes on", (), "bool")))
    count, state = body.input("count", (), "int32"), body.input("state", shape)
    count = body.op("ADD", [count, np.int32(1)], body.tensor("next count", (), "int32"), "Add")
    op, options = ("CONCATENATION", "Concatenation") if grows else ("ADD", "Add")
    body.returns(count, body.op(op, [state, state], body.tensor("next state", shape), options))
    net = file.main
    outputs = [net.tensor("rounds", (), "int32"), net.tensor("y", shape)]
    net.op(
        "WHILE", [np.int32(0), net.input("x", (2, 4))], outputs, "While", cond_subgraph_index=1, body_subgraph_index=2
    )
    return net.returns(outputs[1])


def signatures():
    file = File()
    for key, net, op in (("encode", file.main, "TANH"), ("decode", file.subgraph("other"), "EXP")):
        x = net.input(f"{key}_x:0", (1, 4))
        y = net.op(op, [x], net.tensor(f"{key}:0", (1, 4)))
        net.returns(y)
        file.signature(key, net, {"x": x}, {"y": y})
    return file


CUSTOM_OPTIONS = {"rate": 0.5, "taps": [1, 2, 3], "mode": "fast", "exact": True, "window": {"size": 400}}


def custom(options=None):
    net = File().main
    options = bytes(flexbuffers.Dumps(CUSTOM_OPTIONS)) if options is None else options
    words = net.stored("words", (2,), "string", struct.pack("<4I", 2, 16, 19, 21) + b"yesno")
    x = net.op("Spectrum", [net.input("x", (1, 16)), words], net.tensor("spectrum", (1, 9)), options)
    return net.returns(net.op("RELU", [x], net.tensor("y", (1, 9))))


def with_metadata():
    """The slots are those of the metadata schema of the TFLite Support library."""
    normalization = {0: ("B", 1), 1: {0: ("f", [127.5]), 1: ("f", [64.0])}}
    image = {0: "image", 1: "A photograph.", 3: {0: ("B", 2), 1: {0: ("b", 1)}}, 4: [normalization]}
    scores = {0: "probability", 6: [{0: "labels.txt"}]}
    file = classifier()
    file.metadata("min_runtime_version", b"1.14.0".ljust(16, b"\0"))
    file.metadata("TFLITE_METADATA", flat({0: "Pets", 2: "v2", 3: [{2: [image], 3: [scores]}], 5: "MIT"}, b"M001"))
    stream = io.BytesIO(bytes(file))
    with zipfile.ZipFile(stream, "a") as archive:
        archive.writestr(zipfile.ZipInfo("labels.txt"), "cat\ndog\nfish\n")
    return stream.getvalue()


def appended():
    file = classifier()
    tail = file.move_buffers(4096)
    return bytes(file).ljust(4096, b"\0") + tail


def external(name="net.weights"):
    file = dense_with(lambda net: net.tensor("weight", (3, 4), external_buffer=7), 4)
    file.table.externalBufferGroups = [record("ExternalBufferGroup", name=name)]
    file.table.externalBuffers = [record("ExternalBuffer", id=7, offset=16, length=48)]
    return {"net.tflite": bytes(file), "net.weights": bytes(16) + noise(3, 4).tobytes()}


def sample_files():
    return {
        "classifier": classifier(),
        "flattening": flattening(),
        "int8": per_channel("int8"),
        "int4": per_channel("int4"),
        "blockwise": blockwise(),
        "sparse": sparse(np.kron(np.eye(2), noise(2, 4)).astype(np.float32), (2, 2), "Uint8Vector"),
        "branches": branches(),
        "loop": loop(grows=True),
        "signatures": signatures(),
        "custom": custom(),
    }


def samples():
    if schema is None:
        return {}
    files = sample_files() | {"metadata": with_metadata(), "appended": appended()}
    return {name: {"net.tflite": bytes(file)} for name, file in files.items()} | {"external": external()}
