"""Passing the nodes of an exported graph to a recorder."""

from __future__ import annotations

import re
from collections.abc import Sequence

from netloupe import budget, limits
from netloupe.dialects.aten.signatures import Argument, Item
from netloupe.errors import ModelError
from netloupe.formats.pytorch.exported import nested, schema
from netloupe.formats.pytorch.exported.arguments import Names, declared, flattened
from netloupe.formats.pytorch.exported.sizes import Sizes
from netloupe.formats.pytorch.recording import Recorder
from netloupe.formats.pytorch.recording.layers import Call
from netloupe.model import Value
from netloupe.model.dtypes import is_float

_KEYWORD = 2
_WITHOUT_EFFECT = (
    *("aten::_assert_", "aten::_functional_assert_", "aten::sym_constrain_range", "aten::_functional_sym_constrain"),
    *("aten::_print", "profiler::"),
)
_PYTHON_MODULES = ("_operator", "operator", "math", "torch")
_NUMBER_OPERATORS = {
    **{name: name for name in ("add", "sub", "mul", "floordiv", "pow", "neg", "eq", "ne", "lt", "le", "gt", "ge")},
    **{name: name for name in ("trunc", "floor", "ceil")},
    "truediv": "div",
    "mod": "remainder",
    "pos": "positive",
    "sym_sqrt": "sqrt",
    "_sym_sqrt": "sqrt",
    "and_": "__and__",
    "or_": "__or__",
    "lshift": "__lshift__",
    "rshift": "__rshift__",
    "sym_not": "__not__",
    "sym_max": "maximum",
    "sym_min": "minimum",
    "sym_int": "Int",
    "sym_float": "Float",
    "sym_ite": "where",
}
"""ATen's names for Python's functions of numbers."""
_NO_MODULE = "_empty_nn_module_stack"
"""The module stack that torch.export records for the size arithmetic that it adds itself."""
_NOISE_IN_PATHS = re.compile(r"slice\([^()]*\)|getattr\(|L\['\w+'\]|\b_modules\b")


class Walk:
    """Walks one graph of the file, and passes its nodes to a recorder."""

    def __init__(
        self, graph: schema.Graph, recorder: Recorder, sizes: Sizes, place: str, outer: Walk | None = None
    ) -> None:
        self.recorder = recorder
        self.names = Names(graph, sizes, place)
        self.place = place
        self.scope: tuple[str, ...] = outer.scope if outer else ()
        """The path of the module that makes the current call."""
        self.autocasts: bool = outer.autocasts if outer else False
        self._graph = graph
        self._sizes = sizes
        self._depth: int = outer._depth + 1 if outer else 0
        limits.GRAPH_NESTING.check(self._depth, place)

    def run(self) -> list[Argument]:
        """Record all nodes and return the outputs. The inputs must be defined first."""
        outer_scope, scopes = self.scope, dict[str, tuple[str, ...]]()
        for node in self._graph.nodes:
            budget.spend_on_named(budget.RECORD, node.target)
            stack = node.metadata.nn_module_stack if node.metadata else ""
            if stack not in scopes:
                for entry in stack.split(";"):
                    scopes[stack] = module_path(entry, self.place)
                    if _NO_MODULE not in entry:
                        self.recorder.module(scopes[stack], entry.rpartition(",")[2])
            self.scope = scopes[stack] or outer_scope
            op = operator_name(node.target)
            if not op.startswith(_WITHOUT_EFFECT) and not nested.record(self, op, node):
                self._add(op, node)
        return [self.names.read(output) for output in self._graph.outputs]

    def call(
        self, graph: schema.Graph, operands: Sequence[Item], recorder: Recorder, autocasts: bool | None = None
    ) -> list[Item]:
        """Record a nested graph, and return its results."""
        inner = Walk(graph, recorder, self._sizes, self.place, self)
        inner.autocasts = self.autocasts if autocasts is None else autocasts
        inputs = list(declared(graph.inputs))
        self.require(len(inputs) == len(operands), f"has {len(inputs)} inputs, but is given {len(operands)}")
        budget.spend(budget.GRAPH + len(operands))
        for (name, _), operand in zip(inputs, operands, strict=True):
            inner.names.define(name, operand)
        return flattened(inner.run())

    def require(self, holds: bool, fault: str) -> None:
        if not holds:
            where = f" in {'.'.join(self.scope):.200}" if self.scope else ""
            raise ModelError(f"{self.place}: a nested graph{where} {fault}. The file is damaged.")

    def _add(self, op: str, node: schema.Node) -> None:
        outputs = list(declared(node.outputs))
        if not any(name for name, _ in outputs):
            outputs = []
        arguments = [self.names.read(each.arg) for each in node.inputs]
        if self.autocasts and outputs and not op.endswith("_"):
            arguments = [self._autocast(argument, self.names.dtype(outputs[0][0])) for argument in arguments]
        call = self._resolve(op, node, arguments)
        self.names.define_results(outputs, self.recorder.add(call, count=len(outputs), scope=self.scope))

    def _resolve(self, op: str, node: schema.Node, arguments: Sequence[Argument]) -> Call:
        """Match a node's arguments to a signature: by name or, if the catalogue lacks those names, by order."""
        names = [each.name for each in node.inputs]
        named = None
        if all(names) and node.target.startswith("torch.ops."):
            keys = ("input" if name == "self" and "input" not in names else name for name in names)
            named = self.recorder.resolve(op, (), dict(zip(keys, arguments, strict=True)))
            if named.results is not None or any(each.kind is None for each in node.inputs):
                return named
        is_keyword = [each.kind == _KEYWORD if each.kind else bool(each.name and "::" in op) for each in node.inputs]
        positional = [argument for argument, keyed in zip(arguments, is_keyword, strict=True) if not keyed]
        keywords = {name: argument for name, argument, keyed in zip(names, arguments, is_keyword, strict=True) if keyed}
        ordered = self.recorder.resolve(op, positional, keywords)
        return named if named and ordered.results is None else ordered

    def _autocast(self, argument: Argument, dtype: str | None) -> Argument:
        """Add the cast that `torch.autocast` applies to an input. Only the type of the result reveals that cast."""
        if not isinstance(argument, Value) or argument.stored_dtype == dtype:
            return argument
        if not is_float(dtype) or not is_float(argument.stored_dtype):
            return argument
        call = self.recorder.resolve("_to_copy", [argument], {"dtype": dtype})
        return self.recorder.add(call, count=1, scope=self.scope)[0]


def operator_name(target: str) -> str:
    """A target's operator: `aten::conv2d` for `torch.ops.aten.conv2d.default`, `remainder` for `_operator.mod`."""
    match target.split("."):
        case ["torch", "ops", namespace, name, *_]:
            return f"{namespace}::{name}"
        case [module, *_, name] if module in _PYTHON_MODULES and name in _NUMBER_OPERATORS:
            return _NUMBER_OPERATORS[name]
    return target


def module_path(entry: str, place: str) -> tuple[str, ...]:
    """The module path in an entry of an `nn_module_stack`, which has the form `key,path,class`."""
    budget.spend_on_named(budget.RECORD + len(entry) // budget.TEXT_BYTES, entry)
    path = _NOISE_IN_PATHS.sub("", entry).partition(",")[2].rpartition(",")[0]
    parts = () if path.startswith(_NO_MODULE) else tuple(re.findall(r"[^.,'()\[\] ]+", path))
    limits.NESTING.check(len(parts), place)
    return parts
