"""Files of `torch.export`, written without torch."""

import json

import numpy as np

from tests.dlc.builders import archive as zipped
from tests.pytorch import pickling

DTYPES = {"int64": 5, "float32": 7, "bool": 12, "bfloat16": 13}
PROGRAM = "m/models/model.json"


def symbol(name):
    return f"Symbol('{name}', positive=True, integer=True)"


def tensor_type(shape, dtype="float32", **more):
    sizes = [{"as_int": size} if isinstance(size, int) else {"as_expr": {"expr_str": size}} for size in shape]
    return {"dtype": DTYPES[dtype], "sizes": sizes, "layout": 7, **more}


def number(name, type="int"):
    return {f"as_sym_{type}": {"as_name": name}}


def argument(value):
    """A string names a tensor, and a dict is spelled already."""
    if isinstance(value, dict):
        return value
    if isinstance(value, str):
        return {"as_tensor": {"name": value}}
    if isinstance(value, Graph):
        return {"as_graph": {"name": "nested", "graph": value.json()}}
    if not isinstance(value, list):
        return {"as_none": True} if value is None else {f"as_{type(value).__name__}": value}
    if any(isinstance(item, dict) for item in value):
        return {"as_sym_ints": [item["as_sym_int"] if isinstance(item, dict) else {"as_int": item} for item in value]}
    is_named = any(isinstance(item, str) for item in value)
    return {"as_tensors": [{"name": name} for name in value]} if is_named else {"as_ints": value}


class Graph:
    def __init__(self, *inputs):
        self.inputs, self.outputs, self.nodes, self.types = list(inputs), [], [], {}

    def call(self, target, results, *unnamed, path=None, **named):
        """`target` lacks its `torch.ops.`, unless it is Python's. The keyword `x` stands for `self`."""
        pairs = [*(("", value) for value in unnamed), *(("self" if k == "x" else k, v) for k, v in named.items())]
        stack = f"L__self__,,Net;L__self__{path},{path},torch.nn.Module" if path else "L__self__,,Net"
        node = {
            "target": f"torch.ops.{target}" if target.startswith(("aten.", "higher_order.", "mine.")) else target,
            "inputs": [{"name": name, "arg": argument(value), "kind": 1} for name, value in pairs],
            "outputs": list(map(argument, results if isinstance(results, list) else [results])),
            "metadata": {"nn_module_stack": stack, "stack_trace": 'File "net.py", line 1'},
        }
        self.nodes.append(node)
        return self

    def state(self, name, shape, dtype="float32"):
        self.types[name] = tensor_type(shape, dtype)
        return self

    def returns(self, *outputs):
        self.outputs = list(outputs)
        return self

    def json(self):
        ends = {"inputs": list(map(argument, self.inputs)), "outputs": list(map(argument, self.outputs))}
        return {**ends, "nodes": self.nodes, "tensor_values": self.types}


class Program(Graph):
    def __init__(self, **shapes):
        super().__init__(*shapes)
        self.types = {name: tensor_type(shape) for name, shape in shapes.items()}
        self.specs = [{"user_input": {"arg": argument(name)}} for name in shapes]
        self.arrays, self.folders, self.mutations, self.fields = {}, {}, {}, {}

    def store(self, path, array, kind="parameter"):
        """The graph calls it by its path with underscores. The same array twice makes tied weights."""
        name = path.replace(".", "_")
        self.inputs.append(name)
        self.specs.append({kind: {"arg": {"name": name}, f"{kind}_name": path}})
        self.arrays[path], self.folders[path] = array, "constants" if kind == "tensor_constant" else "weights"
        return self.state(name, array.shape, array.dtype.name)

    def document(self):
        outputs = [self.mutations.get(index, {"user_output": {}}) for index in range(len(self.outputs))]
        module = {"graph": self.json(), "signature": {"input_specs": self.specs, "output_specs": outputs}}
        versions = {"schema_version": {"major": 8, "minor": 20}, "opset_version": {"aten": 10}}
        return {"graph_module": module, **versions, "torch_version": "2.14.1", **self.fields}

    def members(self, name="model"):
        members = {"m/archive_format": b"pt2", f"m/models/{name}.json": json.dumps(self.document()).encode()}
        stored, configs = {}, {"weights": {}, "constants": {}}
        for path, array in self.arrays.items():
            member, folder = stored.setdefault(id(array), f"{name}_{len(stored)}"), self.folders[path]
            members[f"m/data/{folder}/{member}"] = array.tobytes("A")
            strides = [{"as_int": stride // array.itemsize} for stride in array.strides]
            type = tensor_type(array.shape, array.dtype.name, strides=strides, storage_offset={"as_int": 0})
            configs[folder][path] = {"path_name": member, "use_pickle": False, "tensor_meta": type}
        for folder, config in configs.items():
            members[f"m/data/{folder}/{name}_{folder}_config.json"] = json.dumps({"config": config}).encode()
        return members

    def pickled_weights(self):
        return pickling.saved({path: pickling.tensor(array) for path, array in self.arrays.items()})

    def members_of_2_8(self):
        program = json.dumps(self.document()).encode()
        return {"m/archive_format": b"pt2", PROGRAM: program, "m/data/weights/model.pt": self.pickled_weights()}

    def members_of_2_2(self):
        """Without a top folder, and with another spelling of unions."""

        def respelled(record):
            key = next(iter(record), "")
            is_union = len(record) == 1 and (key.startswith("as_") or key in ("parameter", "user_input", "user_output"))
            return {"$type": key, "$value": record[key]} if is_union else record

        document = json.loads(json.dumps(self.document() | {"schema_version": 2}), object_hook=respelled)
        program = {"serialized_exported_program.json": json.dumps(document).encode().replace(b', "kind": 1', b"")}
        return program | {"serialized_state_dict.json": self.pickled_weights(), "version": b"2"}

    def archive(self):
        return zipped(self.members())


def values(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def dense(rows=3):
    program = Program(x=(rows, 4)).store("head.fc.weight", values(2, 4)).store("head.fc.bias", values(2))
    program.call("aten.linear.default", "y", input="x", weight="head_fc_weight", bias="head_fc_bias", path="head.fc")
    return program.state("y", (rows, 2)).returns("y")


def symbolic():
    """Rows in pairs, plus an input with one row more than there are pairs."""
    n = symbol("s1")
    program = Program(x=(f"Mul(Integer(2), {n})", 4), z=(f"Add({n}, Integer(1))", 8))
    program.call("aten.sym_size.int", number("rows"), x="x", dim=0)
    program.call("_operator.floordiv", number("half"), a=number("rows"), b=2)
    program.call("_operator.ge", number("enough", "bool"), a=number("half"), b=3)
    program.call("aten._assert_scalar.default", [], x=number("enough", "bool"), assert_msg={"as_string": "too few"})
    program.call("aten.view.default", "pairs", x="x", size=[number("half"), 8]).state("pairs", (n, 8))
    program.call("aten.slice.Tensor", "rest", x="z", dim=0, start=1, end=2**63 - 1).state("rest", (n, 8))
    program.call("aten.add.Tensor", "y", x="pairs", other="rest").state("y", (n, 8))
    program.fields["range_constraints"] = {"2*s1": {"min_val": 6, "max_val": 32}, "s1": {"min_val": 3, "max_val": 16}}
    program.fields["guards_code"] = ["L['x'].size()[0] % 7 != 0"]
    return program.returns("y")


def _square():
    return Program(x=(3, 4)).store("w", values(4, 4))


def branching():
    then = Graph("a", "b").call("aten.linear.default", "y", input="a", weight="b").returns("y")
    otherwise = Graph("a", "b").call("aten.neg.default", "y", x="a").returns("y")
    program = _square().call("aten.sum.default", "total", x="x").call("aten.gt.Scalar", "positive", x="total", other=0)
    return program.call("higher_order.cond", "y", "positive", then, otherwise, ["x", "w"]).returns("y")


def looping():
    """Three times the dense layer."""
    test = Graph("i", "a", "b").call("aten.lt.Scalar", "more", x="i", other=3).returns("more")
    step = Graph("i", "a", "b").call("aten.add.Tensor", "j", x="i", other=1)
    step.call("aten.linear.default", "y", input="a", weight="b").returns("j", "y")
    program = _square().store("zero", np.zeros((), np.int64), "tensor_constant")
    return program.call("higher_order.while_loop", ["n", "y"], test, step, ["zero", "x"], ["w"]).returns("y")


def scanning():
    """The running sums of the rows, and their total."""
    step = Graph("sum", "row").call("aten.add.Tensor", "next", x="sum", other="row").returns("next", "next")
    program = Program(x=(3, 4)).store("start", np.zeros(4, np.float32), "buffer")
    return program.call("higher_order.scan", ["total", "sums"], step, ["start"], ["x"], []).returns("total", "sums")


def wrapped(autocasts=False):
    inner = Graph("a", "b").call("aten.linear.default", "y", input="a", weight="b", path="fc").returns("y")
    inner.state("y", (3, 4), "bfloat16" if autocasts else "float32")
    settings = {"as_string": "cpu"}, {"as_scalar_type": 13}, autocasts, False
    outer = Graph("c", "d").call("higher_order.wrap_with_autocast", "y", *settings, inner, "c", "d").returns("y")
    return _square().call("higher_order.wrap_with_set_grad_enabled", "y", False, outer, "x", "w").returns("y")


def mutating():
    program = Program(x=(4,)).store("seen", values(4), "buffer")
    program.call("aten.add.Tensor", "more", x="seen", other="x").call("aten.mul.Tensor", "y", x="x", other=2)
    program.mutations[0] = {"buffer_mutation": {"arg": {"name": "more"}, "buffer_name": "seen"}}
    return program.returns("more", "y")


def sample_members():
    makers = dense, symbolic, branching, looping, scanning, wrapped, mutating
    older = {"2.8": dense().members_of_2_8(), "2.2": dense().members_of_2_2()}
    return {make.__name__: make().members() for make in makers} | older


def samples():
    return {f"export-{case}": {"net.pt2": zipped(members)} for case, members in sample_members().items()}
