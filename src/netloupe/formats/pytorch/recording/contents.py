"""The layers of one graph so far, and which value holds the current contents of each tensor of the program.

A program changes tensors in place, and a graph can't. So a reader keeps the `Value` that it first got for a tensor, and
each use looks up what that tensor holds at that point.
"""

from __future__ import annotations

from collections.abc import Mapping

from netloupe import budget, limits
from netloupe.catalog import Catalog
from netloupe.dialects.aten.signatures import Argument, Computed
from netloupe.formats.pytorch.recording.layers import Call, Ports, resolve
from netloupe.formats.pytorch.recording.quantized import mark_quantization
from netloupe.formats.pytorch.recording.roles import reads_contents
from netloupe.formats.pytorch.recording.views import View, written_back
from netloupe.model import Node, Tensor, Value

_NOT_FOLLOWED = "it may share memory with a tensor that is changed in place"


class Program:
    """What all graphs of one program share."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.ports = Ports()
        self.weights: dict[Tensor, Value] = {}
        self.is_parameter: dict[Tensor, bool | None] = {}
        self.views: dict[Value, View] = {}
        self.bases: dict[Value, Value] = {}
        """For each view, the tensor that owns its memory."""
        self.originals: dict[Value, Value] = {}
        """For each result of an in-place operator, the tensor that the operator changed."""
        self.uncertain: set[Value] = set()
        """The tensors whose memory may or may not have been changed."""
        self.numbers: set[Value] = set()
        self.outside: dict[Value, Value] = {}
        """For each value that a body captures, the corresponding value in the enclosing graph."""
        self.classes: dict[tuple[str, ...], str] = {}
        """The class of each module, by its path."""
        self.layer_count = 0

    def original(self, tensor: Value) -> Value:
        while tensor in self.originals:
            budget.spend(1)
            tensor = self.originals[tensor]
        return tensor

    def base(self, tensor: Value) -> Value:
        return self.bases.get(tensor, tensor)

    def add_view(self, tensor: Value, view: View) -> None:
        self.views[tensor], self.bases[tensor] = view, self.base(view.source)


class Contents:
    def __init__(self, program: Program, name: str, outer: Contents | None = None) -> None:
        self.program = program
        self.name = name
        self.outer = outer
        self.depth: int = outer.depth + 1 if outer else 0
        limits.GRAPH_NESTING.check(self.depth, name)
        self.nodes: list[Node] = []
        self.own: set[Value] = set()
        """The values that are made in this graph."""
        self.captured: dict[Value, Value] = {}
        """For each tensor of an outer graph that is used here, the value that stands for it on entry."""
        self.versions: dict[Value, int] = {}
        """How often each tensor that owns its memory has been changed in this graph."""
        self._held: dict[Value, tuple[Value, int]] = {}
        """The contents of changed tensors and their views, each with the version for which it is valid."""

    def add(self, call: Call, count: int, scope: tuple[str, ...], name: str = "") -> Node:
        """Add a layer that reads the current contents of the call's tensors."""
        operator, tensors, attributes = self.program.ports.operands(call)
        self.program.layer_count += 1
        limits.LAYERS.check(self.program.layer_count, self.name)
        budget.spend_on_named(budget.LAYER + budget.VALUE * count + len(scope), name)
        outputs = [Value("") for _ in range(count)]
        node = Node(name, call.op, operator, tensors, outputs, attributes, in_place=call.in_place, scope=scope)
        node.inputs = [self._operand(node, index) for index in range(len(tensors))]
        mark_quantization(node)
        self.own.update(outputs)
        self.nodes.append(node)
        return node

    def _operand(self, node: Node, index: int) -> Value:
        """The value for one input of a layer. A tensor's shape and type are known even if its contents are not."""
        tensor = node.inputs[index]
        is_uncertain = self.program.base(tensor) in self.program.uncertain
        return (self.on_entry if is_uncertain and not reads_contents(node, index) else self.read)(tensor, node.scope)

    def emit(self, op: str, arguments: Mapping[str, Argument], scope: tuple[str, ...]) -> Value:
        """Add a layer that the program implies but does not call, and return its result."""
        return self.add(resolve(self.program.catalog, op, (), arguments), 1, scope).outputs[0]

    def value_of(self, argument: Argument, scope: tuple[str, ...]) -> Value:
        """A tensor or a number as a value of this graph, even if it is a constant."""
        if isinstance(argument, Value | Computed):
            return self.read(self.program.original(argument if isinstance(argument, Value) else argument.value), scope)
        return self.emit("prim::Constant", {"value": argument}, scope)

    def read(self, tensor: Value, scope: tuple[str, ...]) -> Value:
        version = self.versions.get(self.program.base(tensor))
        if version is None:
            return self.on_entry(tensor, scope)
        outdated = []
        while self._held.get(tensor, (None, 0))[1] != version:
            outdated.append(tensor)
            tensor = self.program.views[tensor].source
        for tensor in reversed(outdated):
            self.hold(tensor, self._view_anew(tensor, scope))
        return self._held[tensor][0]

    def on_entry(self, tensor: Value, scope: tuple[str, ...]) -> Value:
        """What a tensor holds before this graph changes it."""
        if self.outer is None or tensor in self.own:
            return tensor
        if tensor not in self.captured:
            budget.spend(budget.VALUE)
            outside = self.outer.read(tensor, scope)
            inside = self.captured[tensor] = Value("", quantization=outside.quantization, constant=outside.constant)
            if outside.constant or outside.quantization:
                inside.name, inside.stored_shape = outside.name, outside.constant.shape if outside.constant else None
                inside.stored_dtype = outside.stored_dtype
            if outside in self.program.numbers:
                self.program.numbers.add(inside)
            self.own.add(inside)
            self.program.outside[inside] = outside
        return self.captured[tensor]

    def hold(self, tensor: Value, contents: Value) -> None:
        """Record a tensor's current contents, if its memory has ever been changed."""
        if version := self.versions.get(self.program.base(tensor)):
            self._held[tensor] = contents, version

    def _view_anew(self, tensor: Value, scope: tuple[str, ...]) -> Value:
        view = self.program.views[tensor]
        if view.call is None:
            self.program.uncertain.add(self.program.base(tensor))
            return self.not_followed(
                self._held[tensor][0] if tensor in self._held else self.on_entry(tensor, scope), scope
            )
        return self.add(view.call, view.result_count, scope).outputs[view.position]

    def not_followed(self, before: Value, scope: tuple[str, ...]) -> Value:
        """A value of the same shape, whose contents are not known."""
        operator = self.program.catalog.get("prim::Unknown")
        node = self.add(Call("prim::Unknown", operator, {"reason": _NOT_FOLLOWED}, None), 1, scope)
        node.inputs = [before]
        return node.outputs[0]

    def write(self, tensor: Value, contents: Value, scope: tuple[str, ...]) -> None:
        """Change a tensor and all that it is a view of. The layers that this adds are dropped if nothing reads them."""
        changes = [(tensor, contents)]
        while view := self.program.views.get(tensor):
            budget.spend(budget.RECORD)
            tensor, contents = view.source, self._source_after(view, contents, scope)
            changes.append((tensor, contents))
        self.versions[tensor] = self.versions.get(tensor, 0) + 1
        for change in changes:
            self.hold(*change)

    def _source_after(self, view: View, changed: Value, scope: tuple[str, ...]) -> Value:
        def parts() -> list[Value]:
            return list(self.add(view.call, view.result_count, scope).outputs) if view.call else []

        source = written_back(view, changed, lambda op, arguments: self.emit(op, arguments, scope), parts)
        if source is None:
            self.program.uncertain.add(self.program.base(view.source))
        return source or self.not_followed(self.read(view.source, scope), scope)
