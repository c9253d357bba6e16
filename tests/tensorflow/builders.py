"""Writing TensorFlow's files by field number, for fixtures."""

import base64
import json
import struct

import numpy as np

from tests.wire.encoding import field, packed, varint

TYPES = {
    "float32": 1,
    "float64": 2,
    "int32": 3,
    "uint8": 4,
    "int16": 5,
    "int8": 6,
    "string": 7,
    "complex64": 8,
    "int64": 9,
    "bool": 10,
    "uint16": 17,
    "float16": 19,
    "resource": 20,
    "variant": 21,
}
VALUE = "/.ATTRIBUTES/VARIABLE_VALUE"


class Raw(bytes):
    """An AttrValue that is already encoded."""


def shape_proto(shape):
    if shape is None:
        return field(3, 1)
    return field(2, *(field(1, -1 if dim is None else dim) for dim in shape))


def dtype(name):
    return Raw(field(6, TYPES[name]))


def dtypes(*names):
    return Raw(field(1, packed(6, [TYPES[name] for name in names])))


def shape(dims):
    return Raw(field(7, shape_proto(dims)))


def shapes(*several):
    return Raw(field(1, field(7, *map(shape_proto, several))))


def func(name):
    return Raw(field(10, field(1, name)))


def tensor_proto(array):
    array = np.asarray(array)
    if array.dtype.kind == "U":
        return field(1, TYPES["string"]) + field(2, shape_proto(array.shape)) + field(8, *map(str, array.flat))
    return field(1, TYPES[array.dtype.name]) + field(2, shape_proto(array.shape)) + field(4, array.tobytes())


def attribute(value):
    if isinstance(value, Raw):
        return value
    if isinstance(value, np.ndarray | np.generic):
        return field(8, tensor_proto(value))
    if isinstance(value, list | tuple):
        return field(1, b"".join(map(attribute, value)))
    return field({str: 2, int: 3, float: 4, bool: 5}[type(value)], value)


def entries(number, mapping):
    return field(number, *(field(1, key) + field(2, value) for key, value in mapping.items()))


def node(name, op, /, *inputs, **attributes):
    encoded = {key: attribute(value) for key, value in attributes.items()}
    return field(1, name) + field(2, op) + field(3, *inputs) + entries(5, encoded)


def placeholder(name, dims, type="float32"):
    return node(name, "Placeholder", dtype=dtype(type), shape=shape(dims))


def const(name, array, *controls):
    array = np.asarray(array)
    type = "string" if array.dtype.kind == "U" else array.dtype.name
    return node(name, "Const", *controls, dtype=dtype(type), value=array)


def variable(name, dims, op="VarHandleOp", type="float32"):
    return node(name, op, dtype=dtype(type), shape=shape(dims))


def call(name, function, *inputs, results=1):
    return node(name, "StatefulPartitionedCall", *inputs, f=func(function), Tout=dtypes(*["float32"] * results))


def function(name, arguments, results, *nodes, effects=()):
    """`arguments` maps names to types."""
    inputs = (field(1, argument) + field(3, TYPES[type]) for argument, type in arguments.items())
    returned = {f"result_{index}": result for index, result in enumerate(results)}
    signature = field(1, name) + field(2, *inputs) + field(3, *(field(1, key) for key in returned))
    return field(1, signature) + field(3, *nodes) + entries(4, returned) + entries(6, {each: each for each in effects})


def graph(*nodes, functions=()):
    return field(1, *nodes) + field(2, field(1, *functions)) + field(4, field(1, 1882))


def signature(inputs, outputs):
    """`inputs` maps keys to a tensor's name and shape, and `outputs` to a tensor's name."""
    fed = {key: field(1, name) + field(2, 1) + field(3, shape_proto(dims)) for key, (name, dims) in inputs.items()}
    return entries(1, fed) + entries(2, {key: field(1, name) for key, name in outputs.items()})


def meta_graph(graph_def, signatures=None, trainable=(), objects=b"", tags=("serve",)):
    info = field(2, field(1, field(1, "Const"))) + field(4, *tags) + field(5, "2.19.1")
    listed = field(2, field(1, *(field(1, f"{name}:0") for name in trainable)))
    data = field(1, info) + field(2, graph_def) + entries(4, {"trainable_variables": listed})
    return data + entries(5, signatures or {}) + (field(7, objects) if objects else b"")


def saved_model(*meta_graphs):
    return field(1, 1) + field(2, *meta_graphs)


def block(items):
    data, previous = b"", b""
    for key, value in items:
        shared = max(n for n in range(len(key) + 1) if previous.startswith(key[:n]))
        data += varint(shared) + varint(len(key) - shared) + varint(len(value)) + key[shared:] + value
        previous = key
    return data + struct.pack("<II", 0, 1)


def table(items, per_block=3, compress=None):
    """A LevelDB table, with checksums of zero."""
    items, data, index = sorted(items.items()), b"", []
    for start in range(0, len(items), per_block):
        part = items[start : start + per_block]
        stored = compress(block(part)) if compress else block(part)
        index.append((part[-1][0], varint(len(data)) + varint(len(stored))))
        data += stored + bytes([bool(compress), 0, 0, 0, 0])
    handles = varint(0) + varint(0) + varint(len(data)) + varint(len(block(index)))
    return data + block(index) + bytes(5) + handles.ljust(40, b"\0") + bytes.fromhex("57fb808b247547db")


def snappy_literal(data):
    return varint(len(data)) + bytes([61 << 2]) + struct.pack("<H", len(data) - 1) + data


def checkpoint(prefix, tensors, shards=1, slices=None, compress=None):
    """A value is an array, or bytes for a string. `slices` has, by name, each slice's starts and lengths below 64."""
    files, items = [b""] * shards, {b"": field(1, shards)}

    def entry(value):
        shard = len(items) % shards
        is_text = isinstance(value, bytes)
        data = varint(len(value)) + bytes(4) + value if is_text else value.tobytes()
        form = field(1, 7) if is_text else field(1, TYPES[value.dtype.name]) + field(2, shape_proto(value.shape))
        place = field(3, shard) + field(4, len(files[shard])) + field(5, len(data))
        files[shard] += data
        return form + place

    for name, value in tensors.items():
        if name not in (slices or {}):
            items[name.encode()] = entry(value)
            continue
        items[name.encode()] = field(1, TYPES[value.dtype.name]) + field(2, shape_proto(value.shape))
        for extents in slices[name]:
            items[name.encode()] += field(7, field(1, *(field(1, a) + field(2, n) for a, n in extents)))
            key = b"\0" + name.encode() + b"\0\1\1" + bytes([len(extents), *(128 + n for e in extents for n in e)])
            items[key] = entry(value[tuple(slice(a, a + n) for a, n in extents)])
    data = {f"{prefix}.data-{number:05}-of-{shards:05}": content for number, content in enumerate(files)}
    return {f"{prefix}.index": table(items, compress=compress), **data}


def object_model(graph_def, signatures, variables, captures, functions=None):
    """A SavedModel 2. `variables` lists a name, an array and whether it is trainable; they are objects 1, 2…"""
    functions = functions or {}
    children = (field(1, len(variables) + 1 + index) + field(2, name) for index, name in enumerate(functions))
    objects, tracked, tensors = [field(1, *children)], [b""], {}
    for index, (name, array, is_trainable) in enumerate(variables):
        stated = field(1, TYPES[array.dtype.name]) + field(2, shape_proto(array.shape)) + field(3, int(is_trainable))
        objects.append(field(7, stated + field(6, name)))
        tracked.append(field(2, field(1, "VARIABLE_VALUE") + field(2, name) + field(3, f"v/{index}{VALUE}")))
        tensors[f"v/{index}{VALUE}"] = array
    objects += [field(6, field(1, *traces)) for traces in functions.values()]
    object_graph = field(1, *objects) + entries(2, {name: packed(2, bound) for name, bound in captures.items()})
    files = checkpoint("variables/variables", tensors | {"_CHECKPOINTABLE_OBJECT_GRAPH": field(1, *tracked)})
    return {"saved_model.pb": saved_model(meta_graph(graph_def, signatures, objects=object_graph)), **files}


def numbers(*dims, seed=0):
    return np.random.default_rng(seed).normal(size=dims).astype(np.float32)


def frozen():
    return graph(
        placeholder("image", (1, 6, 6, 2)),
        const("conv/kernel", numbers(3, 3, 2, 2)),
        node("conv/kernel/read", "Identity", "conv/kernel"),
        node("conv/Conv2D", "Conv2D", "image", "conv/kernel/read", strides=[1, 2, 2, 1], padding="SAME"),
        const("conv/bias", numbers(2)),
        node("conv/BiasAdd", "BiasAdd", "conv/Conv2D", "conv/bias"),
        const("axis", np.int32(3)),
        node("halves", "Split", "axis", "conv/BiasAdd", num_split=2),
        const("is_on", np.bool_(True)),
        node("cond/Switch", "Switch", "halves:1", "is_on"),
        node("cond/Relu", "Relu", "cond/Switch:1"),
        node("cond/Merge", "Merge", "cond/Switch", "cond/Relu", N=2),
        node("joined", "ConcatV2", "halves", "cond/Merge", "axis", N=2),
    )


def looping_model():
    """y = x·w + b, multiplied by `step` three times in a While. Two variables have the same name."""
    carried = {"i": "int32", "h": "float32", "step": "resource"}
    functions = [
        function("wrapper", {"x": "float32", "w": "resource", "b": "resource", "s": "resource"}, ["Identity:output:0"],
            call("StatefulPartitionedCall", "network", "x", "w", "b", "s"),
            node("Identity", "Identity", "StatefulPartitionedCall:output:0", "^NoOp"),
            node("NoOp", "NoOp", "^StatefulPartitionedCall")),
        function("network", {"x": "float32", "w": "resource", "b": "resource", "s": "resource"}, ["while:output:1"],
            node("dense/ReadVariableOp", "ReadVariableOp", "w"),
            node("dense/MatMul", "MatMul", "x", "dense/ReadVariableOp:value:0"),
            node("dense/ReadVariableOp_1", "ReadVariableOp", "b"),
            node("dense/BiasAdd", "BiasAdd", "dense/MatMul:product:0", "dense/ReadVariableOp_1:value:0"),
            const("zero", np.int32(0)),
            node("while", "While", "zero:output:0", "dense/BiasAdd:output:0", "s",
                cond=func("test"), body=func("step"), T=dtypes(*carried.values()))),
        function("test", carried, ["Less:z:0"], const("n", np.int32(3)), node("Less", "Less", "i", "n:output:0")),
        function("step", carried, ["next:z:0", "MatMul:product:0", "step"],
            const("one", np.int32(1)),
            node("next", "AddV2", "i", "one:output:0"),
            node("read", "ReadVariableOp", "step"),
            node("MatMul", "MatMul", "h", "read:value:0")),
    ]  # fmt: skip
    top = graph(
        placeholder("serving_default_x", (None, 4)),
        variable("kernel_1", (4, 3)),
        variable("bias", (3,)),
        variable("kernel", (3, 3)),
        call("StatefulPartitionedCall", "wrapper", "serving_default_x", "kernel_1", "bias", "kernel"),
        functions=functions,
    )
    served = signature({"x": ("serving_default_x:0", (None, 4))}, {"y": "StatefulPartitionedCall:0"})
    variables = [
        ("kernel", numbers(3, 3, seed=1), True),
        ("kernel", numbers(4, 3, seed=2), True),
        ("bias", numbers(3, seed=3), False),
        ("unused", numbers(5, seed=4), True),
    ]
    return object_model(top, {"serving_default": served}, variables, {"wrapper": [2, 3, 1]})


def flat_graph():
    """TensorFlow 1's kind: a product, an initialiser, and a Saver that restores `w` from another key."""
    return graph(
        placeholder("x", (None, 4)),
        variable("w", (4, 3), "VariableV2"),
        const("w/initial", numbers(4, 3, seed=9)),
        node("w/Assign", "Assign", "w", "w/initial"),
        node("w/read", "Identity", "w"),
        node("y", "MatMul", "x", "w/read"),
        const("save/Const", "model"),
        const("save/names", ["w/average"]),
        const("save/slices", [""]),
        node("save/RestoreV2", "RestoreV2", "save/Const", "save/names", "save/slices", dtypes=dtypes("float32")),
        node("save/Assign", "Assign", "w", "save/RestoreV2"),
    )


def flat_model():
    served = {"serving_default": signature({"features": ("x:0", (None, 4))}, {"scores": "y:0"})}
    files = checkpoint("variables/variables", {"w": numbers(4, 3, seed=8), "w/average": numbers(4, 3)})
    return {"saved_model.pb": saved_model(meta_graph(flat_graph(), served, ["w"])), **files}


TEXT = r"""# A graph
node {
  name: "x"
  op: "Placeholder"
  attr { key: "dtype" value { type: DT_FLOAT } }
  attr { key: "shape" value { shape { dim { size: -1 } dim { size: 2 } } } }
}
node {
  name: "größe"
  op: "Const"
  attr { key: "dtype" value { type: DT_FLOAT } }
  attr { key: "value" value { tensor {
    dtype: DT_FLOAT tensor_shape { dim { size: 2 } dim { size: 1 } } tensor_content: "\000\000\200?\\x80"
  } } }
}
node { name: "y" op: "MatMul" input: "x" input: "größe" attr { key: "transpose_b" value { b: false } } }
node { name: "z" op: "LeakyRelu" input: "y" attr { key: "alpha" value { f: 0.25 } } }
versions { producer: 1882 }
"""


def graph_model(encoding=None, data=None):
    """A TensorFlow.js model of one fused product, with its weights in two shards."""

    def stated(*dims):
        return {"dim": [{"size": str(dim)} for dim in dims]}

    def constant(name, *dims):
        value = {"tensor": {"dtype": "DT_FLOAT", "tensorShape": stated(*dims)}}
        return {"name": name, "op": "Const", "attr": {"dtype": {"type": "DT_FLOAT"}, "value": value}}

    steps = [base64.b64encode(step).decode() for step in (b"BiasAdd", b"Relu")]
    nodes = [
        {"name": "x", "op": "Placeholder", "attr": {"dtype": {"type": "DT_FLOAT"}, "shape": {"shape": stated(1, 4)}}},
        constant("w", 4, 3),
        constant("b", 3),
        {"name": "y", "op": "_FusedMatMul", "input": ["x", "w", "b"], "attr": {"fused_ops": {"list": {"s": steps}}}},
    ]
    weights = [{"name": "w", "shape": [4, 3], "dtype": "float32"}, {"name": "b", "shape": [3], "dtype": "float32"}]
    weights[0] |= {"quantization": encoding} if encoding else {}
    data = (numbers(4, 3) if data is None else data).tobytes() + numbers(3).tobytes()
    paths = ["group1-shard1of2.bin", "group1-shard2of2.bin"]
    document = {
        "format": "graph-model",
        "signature": {"outputs": {"scores": {"name": "y:0"}}},
        "modelTopology": {"node": nodes, "versions": {"producer": 1882}},
        "weightsManifest": [{"paths": paths, "weights": weights}],
    }
    cut = len(data) // 2 + 1
    return {"model.json": json.dumps(document, indent=1), paths[0]: data[:cut], paths[1]: data[cut:]}


def single_file_checkpoint(name, array):
    extents = field(1, *[b""] * array.ndim)
    listing = field(1, field(1, name) + field(2, shape_proto(array.shape)) + field(3, 1) + field(4, extents))
    saved = field(1, name) + field(2, extents) + field(3, packed(5, array.flat, "f"))
    return table({b"": field(1, listing), b"\0" + name.encode(): field(2, saved)})


def samples():
    tensors = {"a/kernel": numbers(4, 3), "a/table": numbers(4, 2), "step": np.array(7), "note": b"text"}
    sliced = {"a/kernel": [[(0, 4), (0, 1)], [(0, 4), (1, 2)]], "a/table": [[(0, 1), (0, 2)], [(1, 3), (0, 2)]]}
    codes = np.arange(12, dtype=np.uint8)
    return {
        "frozen": {"frozen.pb": frozen()},
        "text": {"graph.pbtxt": TEXT},
        "objects": looping_model(),
        "flat": flat_model(),
        "meta": {"m.meta": meta_graph(flat_graph(), None, ["w"]), **checkpoint("m", {"w/average": numbers(4, 3)})},
        "json": graph_model({"dtype": "uint8", "scale": 0.5, "min": -2.0}, codes),
        "checkpoint-sliced": checkpoint("m", tensors, 2, sliced),
        "checkpoint-packed": checkpoint("m", tensors, compress=snappy_literal),
        "checkpoint-single": {"m.ckpt": single_file_checkpoint("conv/weights", numbers(2, 3))},
    }
