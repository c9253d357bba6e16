"""Building one graph, call by call."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import cast

from netloupe import budget
from netloupe.catalog import Catalog
from netloupe.dialects.aten.signatures import Argument, Computed, Item, NumberType
from netloupe.formats.pytorch.recording import flow
from netloupe.formats.pytorch.recording.arithmetic import ROUNDINGS, number_type
from netloupe.formats.pytorch.recording.contents import Contents, Program
from netloupe.formats.pytorch.recording.finishing import Draft, finish
from netloupe.formats.pytorch.recording.layers import Call, resolve
from netloupe.formats.pytorch.recording.views import View, is_view, may_be_view
from netloupe.model import Graph, Node, Shape, Tensor, Value

Result = Value | Computed


class Recorder:
    """Builds a graph without side effects from the calls that a reader passes to it, as the file has them.

    After an operator has changed a tensor in place, directly or through a view, the old `Value` objects stand for the
    new contents.
    """

    def __init__(self, catalog: Catalog, name: str, outer: Recorder | None = None) -> None:
        self.catalog = catalog
        self.inputs: list[Value] = []
        self._program: Program = outer._program if outer else Program(catalog)
        self._drafts: dict[Node, dict[str, Draft]] = outer._drafts if outer else {}
        """The subgraphs of each layer that has any."""
        self._contents: Contents = Contents(self._program, name, outer._contents if outer else None)

    @property
    def nodes(self) -> Sequence[Node]:
        """The layers so far, in order."""
        return self._contents.nodes

    @property
    def captured(self) -> dict[Value, Value]:
        """For a body: each tensor of an outer graph that it reads, with the value that stands for it on entry."""
        return self._contents.captured

    @property
    def changed(self) -> list[Value]:
        """For a body: the tensors of outer graphs that it changes in place."""
        return flow.changed_by([self._contents])

    def is_changed(self, tensor: Value) -> bool:
        """Whether an operator has changed a tensor's memory in place."""
        contents: Contents | None = self._contents
        while contents and self._program.base(tensor) not in contents.versions:
            contents = contents.outer
        return contents is not None

    def input(self, name: str, shape: Shape | None = None, dtype: str | None = None) -> Value:
        """Add an input to the graph. A loop's body takes the counter first, and then each state."""
        budget.spend_on_named(budget.VALUE, name)
        self.inputs.append(value := Value(name, shape, dtype))
        self._contents.own.add(value)
        return value

    def weight(self, tensor: Tensor, is_parameter: bool | None = None) -> Value:
        """Declare a stored tensor, and return its value.

        Its role follows from where it is used, and from `is_parameter` if the file says. A parameter that nothing reads
        still counts, so declare them all.
        """
        program = self._program
        if tensor not in program.weights:
            program.weights[tensor] = Value(tensor.name, tensor.shape, tensor.dtype, constant=tensor)
            program.weights[tensor].quantization = tensor.quantization
        if program.is_parameter.get(tensor) is None or is_parameter:
            program.is_parameter[tensor] = is_parameter
        return program.weights[tensor]

    def present(self, tensor: Value) -> Value:
        """The value of this graph that holds a tensor's current contents."""
        return self._contents.value_of(tensor, ())

    def module(self, path: tuple[str, ...], class_path: str) -> None:
        """State a module's class, such as "torch.nn.modules.conv.Conv2d", for the title of its group."""
        self._program.classes.setdefault(path, class_path)

    def resolve(self, op: str, positional: Sequence[Argument], keywords: Mapping[str, Argument] | None = None) -> Call:
        """Look a call up. `op` is "aten::conv2d", "conv2d", "relu_" or "quantized::add", without its overload."""
        return resolve(self.catalog, op, positional, keywords or {})

    def add(self, call: Call, *, count: int | None = None, name: str = "", scope: tuple[str, ...] = ()) -> list[Result]:
        """Add a layer, and return its results. `count` is needed for a list of tensors, and for an unknown operator.

        `scope` is the path of the module that makes the call, such as ("layer1", "0", "conv1"). Without a `name`, the
        layer is named after that. A reader may set the names, stored shapes and types of the results afterwards.
        """
        if self._program.originals:
            call = call._replace(arguments={key: self._original(each) for key, each in call.arguments.items()})
        if type := number_type(call):
            return [self._add_arithmetic(call, type, name, scope)]
        types = call.results if call.results and count in (None, len(call.results)) else None
        budget.spend(0 if types else count or 0)
        types = types or ("tensor",) * (1 if count is None else count)
        outputs = self._contents.add(call, len(types), scope, name).outputs
        self._follow_memory(call, outputs, scope)
        return [self._typed(value, type) for value, type in zip(outputs, types, strict=True)]

    def _original(self, argument: Argument) -> Argument:
        if isinstance(argument, list | tuple):
            return [self._program.original(item) if isinstance(item, Value) else item for item in argument]
        return self._program.original(argument) if isinstance(argument, Value) else argument

    def _typed(self, value: Value, type: str) -> Result:
        if type not in ("int", "float", "bool", "ints", "number"):
            return value
        self._program.numbers.add(value)
        return Computed(value, cast("NumberType", "float" if type == "number" else type))

    def _add_arithmetic(self, call: Call, type: NumberType, name: str, scope: tuple[str, ...]) -> Result:
        value = self._contents.add(call._replace(in_place=False), 1, scope, name).outputs[0]
        if call.op in ROUNDINGS:
            value = self._contents.emit("Int", {"input": self._typed(value, "float")}, scope)
        return self._typed(value, type)

    def _follow_memory(self, call: Call, outputs: Sequence[Value], scope: tuple[str, ...]) -> None:
        program, contents = self._program, self._contents
        first = self._program.original(call.out) if call.out else next(iter(call.arguments.values()), None)
        if not isinstance(first, Value) or not outputs:
            return
        if is_view(call) or may_be_view(call):
            for position, value in enumerate(outputs):
                made_by = call._replace(in_place=False) if is_view(call) else None
                program.add_view(value, View(first, made_by, position, len(outputs)))
                contents.hold(value, value)
            if call.in_place and (first in contents.own or contents.outer is None):
                program.originals[first] = outputs[0]  # `squeeze_` changes the shape but not the memory
            elif call.in_place:
                contents.write(first, contents.not_followed(outputs[0], scope), scope)
        elif call.in_place or call.out:
            contents.write(first, outputs[0], scope)
            program.originals[outputs[0]] = first

    def body(self, name: str) -> Recorder:
        """A recorder for a branch or a loop's body. Its calls may use any value of the enclosing graphs."""
        budget.spend_on_named(budget.GRAPH, name)
        return Recorder(self.catalog, name, self)

    def choose(
        self,
        condition: Result,
        then: tuple[Recorder, Sequence[Argument]],
        otherwise: tuple[Recorder, Sequence[Argument]],
        *,
        name: str = "",
        scope: tuple[str, ...] = (),
    ) -> list[Result]:
        """Add an `If`. Each branch is a `body` with its results: tensors, numbers, or lists of ints."""
        branches = {
            "then": flow.Branch(then[0]._contents, then[1]),
            "else": flow.Branch(otherwise[0]._contents, otherwise[1]),
        }
        node, self._drafts[node] = flow.add_if(self._contents, condition, branches, name, scope)
        types = (_type_of(one, other) for one, other in zip(then[1], otherwise[1], strict=True))
        return [self._typed(value, type) for value, type in zip(node.outputs, types, strict=False)]

    def loop(
        self,
        count: Argument,
        condition: Argument,
        states: Sequence[Argument],
        body: Recorder,
        *,
        next_condition: Argument,
        next_states: Sequence[Argument],
        collected: Sequence[Argument] = (),
        name: str = "",
        scope: tuple[str, ...] = (),
    ) -> list[Result]:
        """Add a `Loop` of at most `count` steps, which runs while its condition holds; either may be `None`.

        `body` has an input for the counter and one for each state. The results are the last states, and then each of
        `collected`, stacked along a new first axis.
        """
        step = flow.Step(body._contents, body.inputs, next_condition, next_states, collected)
        node, self._drafts[node] = flow.add_loop(self._contents, count, condition, states, step, name, scope)
        last = zip(node.outputs, map(_type_of, states, next_states), strict=False)
        return [*(self._typed(*each) for each in last), *node.outputs[len(node.outputs) - len(collected) :]]

    def finish(self, outputs: Sequence[Argument]) -> Graph:
        """The graph, without the layers that nothing needs. `Graph.with_bodies` gives the graphs of the model."""
        contents = self._contents
        results = [contents.value_of(output, ()) for output in outputs if output is not None]
        for tensor in [tensor for tensor in contents.versions if tensor.constant]:
            stored: dict[str, Item] = {"input": tensor, "name": tensor.name}
            contents.add(self.resolve("prim::SetAttr", (), stored), 0, ())
        return finish(Draft(contents.name, contents.nodes, self.inputs, results), self._drafts, self._program)


def _type_of(*alternatives: Argument) -> str:
    """The type of a value that may be any one of `alternatives`."""
    types = {
        each.type if isinstance(each, Computed) else "ints" if isinstance(each, list | tuple) else type(each).__name__
        for each in alternatives
    }
    return next((type for type in ("Value", "ints", "float", "int", "bool") if type in types), "tensor")
