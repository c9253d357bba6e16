"""What the graphs of one file share while they are built: its functions, weights and findings."""

from __future__ import annotations

from collections.abc import Mapping

from netloupe import budget, limits
from netloupe.catalog import Catalog
from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.formats.tensorflow.catalog import load_catalog
from netloupe.formats.tensorflow.definitions import Function, GraphDef, NodeDef, as_shape
from netloupe.model import Finding, Node, Tensor, Value
from netloupe.wire.protobuf import Message

VARIABLES = frozenset(("Variable", "VariableV2", "VarHandleOp", "AutoReloadVariable"))
CONSTANTS = VARIABLES | {"Const", "HostConst"}
_CALL_COST = 4


class Reading:
    def __init__(self, context: Context, catalog: Catalog, graph_def: GraphDef) -> None:
        self.file = context.name
        self.catalog = catalog
        self.graph_def = graph_def
        self.has_variables = any(node.op in VARIABLES for node in graph_def.nodes.values())
        self.findings: list[Finding] = []
        self.weights: dict[NodeDef, Tensor] = {}
        """The tensor of each Const and variable. Variables are added before any graph is built."""
        self.stored_elsewhere: Mapping[str, Tensor] | None = None
        """For TensorFlow.js, whose Consts have no values of their own: the tensors by their names."""
        self.variables: dict[Tensor, bool] = {}
        """Every variable, with whether it is trainable."""
        self.callers: list[str] = []
        """The functions that are being expanded, outermost first."""
        self.layer_count = 0
        self._expanded: set[str] = set()
        self._expansion_left = limits.FUNCTION_EXPANSION.most
        self._refused: set[tuple[str, str]] = set()

    def weight(self, definition: NodeDef, name: str) -> Tensor:
        """The tensor of a Const or a variable, which is the same however often its function is expanded."""
        if definition not in self.weights:
            budget.spend_on_named(budget.TENSOR, name)
            stated = definition.attributes.get("value")
            if self.stored_elsewhere is not None and isinstance(stated, Tensor):
                listed = self.stored_elsewhere.get(definition.name)
                tensor = listed or Tensor(name, stated.shape, stated.dtype, role="constant")
            elif isinstance(stated, Tensor):
                tensor = Tensor(name, stated.shape, stated.dtype, stated.data, role="constant")
            else:
                tensor = Tensor(
                    name, as_shape(definition.attributes.get("shape")), dtype_of(definition), role="constant"
                )
                if definition.op not in VARIABLES:
                    self.findings.append(Finding("error", "invalid-attribute", f"the constant {name} has no value"))
            self.weights[definition] = tensor
        return self.weights[definition]

    def callee(self, name: object, caller: Node | None) -> Function | None:
        """The function of that name, if it may be expanded here. Otherwise a finding says why not."""
        function = self.graph_def.function(name)
        if function is None:
            finding = Finding("error", "invalid-attribute", f"calls {name!s:.200}, which is no function of the file")
        elif function.name in self.callers:
            finding = Finding("warning", "cycle", f"calls {function.name}, which it is itself a part of")
        elif len(self.callers) >= limits.GRAPH_NESTING.most:
            finding = Finding("warning", "not-followed", f"{function.name} lies beyond {limits.GRAPH_NESTING}")
        elif not self._within_expansion_limit(function):
            finding = Finding("warning", "not-followed", f"{function.name} goes beyond {limits.FUNCTION_EXPANSION}")
        else:
            return function
        if (cause := (finding.code, str(name))) not in self._refused:
            self._refused.add(cause)
            self.findings.append(finding._replace(node=caller))
        return None

    def _within_expansion_limit(self, function: Function) -> bool:
        """Whether the expansion limit allows a function.

        Its first use is free; later ones could multiply without end.
        """
        if function.name not in self._expanded:
            self._expanded.add(function.name)
            return True
        if self._expansion_left > 0:
            self._expansion_left -= _CALL_COST + _ports_size(function)
            self._expansion_left -= sum(node.size for node in function.nodes.values())
        return self._expansion_left > 0


def _ports_size(function: Function) -> int:
    names = (*(argument.name for argument in function.arguments), *function.results, *function.effects)
    return sum(1 + len(name) // budget.TEXT_BYTES for name in names)


def start_reading(context: Context, graph_def: Message | None) -> Reading:
    if graph_def is None or 1 not in graph_def:
        raise ModelError(f"{context.name}: ends at byte {context.source.size:,} without a graph. Is it cut short?")
    return Reading(context, context.catalog(load_catalog()), GraphDef(graph_def))


def dtype_of(definition: NodeDef) -> str | None:
    dtype = definition.attributes.get("dtype")
    return dtype if isinstance(dtype, str) else None


def constant_value(tensor: Tensor, name: str = "") -> Value:
    return Value(name or tensor.name, tensor.shape, tensor.dtype, constant=tensor)
