"""Building one graph, call by call."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from netloupe import budget
from netloupe.catalog import Catalog
from netloupe.dialects.aten.signatures import Argument, Computed
from netloupe.formats.operands import describe_weights
from netloupe.formats.pytorch.recording.layers import Call, Ports, resolve
from netloupe.model import Graph, Node, Shape, Tensor, Value

Result = Value | Computed


class Recorder:
    """A reader passes on each call as the file has it. The recorder makes the graph free of side effects: after an
    operator has worked in place, on a tensor or on a view of it, the old `Value` objects stand for the new contents.
    """

    def __init__(self, catalog: Catalog, name: str) -> None:
        self.catalog = catalog
        self.name = name
        self.nodes: list[Node] = []
        self.inputs: list[Value] = []
        self._ports = Ports()
        self._weights: dict[Tensor, Value] = {}

    def input(self, name: str, shape: Shape | None = None, dtype: str | None = None) -> Value:
        """An input of the graph. In a loop's body: the counter first, then each state."""
        self.inputs.append(Value(name, shape, dtype))
        return self.inputs[-1]

    def weight(self, tensor: Tensor, is_parameter: bool | None = None) -> Value:
        """A stored tensor. Its role follows from where it is used, and from whether it is a parameter, if the file
        tells. A parameter that nothing reads still counts, so declare them all."""
        if tensor not in self._weights:
            tensor.role = "constant"
            self._weights[tensor] = Value(tensor.name, tensor.shape, tensor.dtype, constant=tensor)
        return self._weights[tensor]

    def resolve(self, op: str, positional: Sequence[Argument], keywords: Mapping[str, Argument] | None = None) -> Call:
        """Look a call up. `op` is "aten::conv2d", "conv2d", "relu_" or "quantized::add", without its overload."""
        return resolve(self.catalog, op, positional, keywords or {})

    def add(self, call: Call, *, count: int | None = None, name: str = "", scope: tuple[str, ...] = ()) -> list[Result]:
        """Add a layer, and return its results. `count` is needed for a list of tensors, and for an unknown operator.

        `scope` is the path of the module that makes the call, such as ("layer1", "0", "conv1"). Without a `name`, the
        layer is named after that. A reader may set the names, stored shapes and types of the results afterwards.
        """
        operator, inputs, attributes = self._ports.operands(call)
        types = call.results if call.results is not None and count in (None, len(call.results)) else None
        types = ("tensor",) * (1 if count is None else count) if types is None else types
        name = name or f"{call.op}_{len(self.nodes)}"
        budget.spend_on_named(budget.LAYER + budget.VALUE * len(types), name)
        outputs = [Value(f"{name}:{index}" if index else name) for index in range(len(types))]
        weights = [value.constant for value in inputs if value.constant]
        self.nodes.append(Node(name, call.op, operator, inputs, outputs, attributes, weights, scope=scope))
        return [v if t in ("tensor", "tensors") else Computed(v, t) for v, t in zip(outputs, types, strict=True)]

    def body(self, name: str) -> Recorder:
        """A recorder for a branch or a loop's body. Its calls may use any value of the graphs around it."""
        raise NotImplementedError

    def choose(
        self,
        condition: Result,
        then: tuple[Recorder, Sequence[Argument]],
        otherwise: tuple[Recorder, Sequence[Argument]],
        *,
        name: str = "",
        scope: tuple[str, ...] = (),
    ) -> list[Result]:
        """Add an `If`. Each branch is a `body` with its results: tensors, computed numbers, numbers, or lists of ints."""
        raise NotImplementedError

    def loop(
        self,
        count: Argument,
        condition: Argument,
        states: Sequence[Argument],
        body: Recorder,
        *,
        goes_on: Argument,
        next_states: Sequence[Argument],
        collected: Sequence[Argument] = (),
        name: str = "",
        scope: tuple[str, ...] = (),
    ) -> list[Result]:
        """Add a `Loop` of at most `count` steps, which runs while its condition holds; either may be `None`.

        `body` has an input for the counter and one for each state. The results are the last states, and then each of
        `collected`, stacked along a new first axis.
        """
        raise NotImplementedError

    def finish(self, outputs: Sequence[Argument]) -> Graph:
        """The graph, without the layers that nothing needs. `Graph.with_bodies` gives the graphs of the model."""
        describe_weights(self.nodes, lambda value: value.constant)
        return Graph(self.name, self.nodes, self.inputs, [o.value if isinstance(o, Computed) else o for o in outputs])
