"""A node as its lowering sees it: typed attributes, and slots for its inputs and weights."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Protocol

from netloupe.catalog import Operator, Weight
from netloupe.model import Details, Dim, Fact, Graph, Node, Shape, Tensor, format_shape
from netloupe.model.dtypes import is_float
from netloupe.model.shape import conflicts, element_count, fitting_axes, merge
from netloupe.ops.attributes import Attributes, Repair
from netloupe.ops.builder import check_shape
from netloupe.ops.errors import ShapeError, UnknownShapeError
from netloupe.ops.fold import small_contents
from netloupe.ops.lowered import MISSING, Body, Slot

if TYPE_CHECKING:
    from netloupe.ops.builder import Builder

Lowering = Callable[["Layer", "Builder"], Slot | Sequence[Slot | None]]
"""Adds a layer's operations to the builder, and returns the slots of its outputs."""


class Surroundings(Protocol):
    """The part of the inference engine that a lowering may use, for what lies beyond its own node."""

    @property
    def dtype(self) -> str | None: ...

    @property
    def names_unknown_sizes(self) -> bool: ...

    def is_resized(self, node: Node) -> bool: ...

    def infer_body(self, node: Node, body: Graph, inputs: Sequence[Fact | None], is_stale: bool) -> Body: ...


class Layer(Attributes):
    """A lowering's view of a node. An attribute, input or stored weight that is never read makes the layer inexact.

    A lowering's result is reused for every node with the same operator, attributes, input facts and weight shapes.
    Using `node`, `stored_output`, `weight_numbers` or `infer_body` turns that reuse off.
    """

    def __init__(
        self, node: Node, operator: Operator, inputs: Sequence[Fact | None], repair: Repair, around: Surroundings
    ) -> None:
        super().__init__(node, repair)
        self.operator = operator
        self.op = operator.name
        """The catalogue's name for the operator, whatever alias the file uses."""
        self.alias = node.op
        """The operator's name as the file spells it."""
        self.in_place = node.in_place
        self.input_count = len(inputs)
        self.output_count = len(node.outputs)
        self.is_reusable = True
        self.problem: ShapeError | None = None
        self.implied_weights: list[Tensor] = []
        self.bodies: dict[str, Body] = {}
        self._inputs = inputs
        self._first_input = 0
        self._around = around
        self._unread_inputs = {index for index, fact in enumerate(inputs) if fact is not None}
        self._read_weights: set[int] = set()

    @property
    def kind(self) -> str:
        """`Node.kind`. It counts as reading the attribute that narrows the kind."""
        if self.operator.kind_from:
            self.ignore(self.operator.kind_from.attribute)
        return self._node.kind

    @property
    def node(self) -> Node:
        """The underlying node, which makes the result not reusable. Do not ask it for shapes or costs."""
        self.is_reusable = False
        return self._node

    def each_run(self, ports: Iterable[tuple[int, int]]) -> Iterator[None]:
        """Iterate over a layer that runs several times. `ports` has each run's numbers of inputs and outputs.

        During each iteration, the layer shows only that run's ports.
        """
        for inputs, outputs in ports:
            self.input_count, self.output_count = inputs, outputs
            yield
            self._first_input += inputs

    def input(self, index: int = 0) -> Slot:
        slot = self.optional_input(index)
        if slot is None:
            cause = f"needs at least {index + 1} input(s), but has {self.input_count}"
            details: Details = {"value": self.input_count, "minimum": index + 1, "unit": "inputs"}
            raise ShapeError(
                cause if index >= self.input_count else f"needs its input {index + 1}", "port-count", details=details
            )
        return slot

    def optional_input(self, index: int) -> Slot | None:
        if not 0 <= index < self.input_count:
            return None
        index += self._first_input
        self._unread_inputs.discard(index)
        fact = self._inputs[index]
        return Slot("input", index, fact) if fact else None

    def optional_inputs(self) -> list[Slot | None]:
        """A slot for each input port, with `None` for an input that is left out."""
        return list(map(self.optional_input, range(self.input_count)))

    def inputs(self) -> list[Slot]:
        """The slots of all inputs that are present. Raises ShapeError if there is none."""
        return list(filter(None, self.optional_inputs())) or [self.input(0)]

    def has_weight(self, label: str) -> bool:
        """Whether the file stores a weight with this label."""
        return any(tensor.label == label for tensor in self._node.stored_weights or ())

    @property
    def weight_labels(self) -> list[str] | None:
        """The labels of the stored weights; `None` if the file does not list them."""
        stored = self._node.stored_weights
        return None if stored is None else [tensor.label for tensor in stored]

    def optional_weight(self, label: str, shape: Shape | None = None) -> Slot | None:
        """Like `weight`, but `None` if the file does not store it."""
        return self.weight(label, shape) if self.has_weight(label) else None

    def weight(self, label: str | int, shape: Shape | None = None, dtype: str | None = None) -> Slot:
        """A weight that the layer needs, by its label or position. The slot holds real numbers, even if it is
        quantised.

        `shape` is what the structure implies. A stored weight is checked against it, ignoring axes of size 1; without a
        weight file, it becomes the weight's shape. `dtype` overrides the format's usual type for a weight that is not
        stored.
        """
        check_shape(shape)
        stored = self._node.stored_weights
        if stored is None:
            known = next((entry for entry in self.operator.weights if entry.name == label), Weight(str(label)))
            axes = fitting_axes(known.axes, shape)
            tensor = Tensor(known.name, shape, dtype or self._around.dtype, role=known.role, axes=axes)
            self.implied_weights.append(tensor)
            return Slot("weight", len(self.implied_weights) - 1, Fact(shape, tensor.dtype))
        index = (
            label if isinstance(label, int) else next((i for i, t in enumerate(stored) if t.label == label), MISSING)
        )
        if not 0 <= index < len(stored):
            self.inexact_reason = self.inexact_reason or f"the file has no {label} for it"
            return Slot("weight", MISSING, Fact(shape, dtype or self._around.dtype))
        self._read_weights.add(index)
        tensor = stored[index]
        is_real = tensor.quantization is not None or tensor.dtype is None or is_float(tensor.dtype)
        dtype = dtype or (self._around.dtype or tensor.dtype if is_real else tensor.dtype)
        return Slot("weight", index, Fact(self._checked_shape(tensor, shape), dtype))

    def _checked_shape(self, tensor: Tensor, needed: Shape | None) -> Shape | None:
        stored = tensor.shape
        if not conflicts(stored, needed):
            return merge(stored, needed)
        # Old files pad shapes with ones.
        sizes = [[dim for dim in shape or () if dim != 1] for shape in (stored, needed)]
        if sizes[0] != sizes[1] and tensor.size is not None and element_count(needed) is not None:
            cause = f"its {tensor.label} is {format_shape(stored)}, but the layer needs {format_shape(needed)}"
            hint = "Do the weights, and the size of the input, belong to this model?"
            details: Details = {"tensor": tensor.label, "shape": stored, "expected_shape": needed}
            self.problem = self.problem or ShapeError(f"{cause}. {hint}", "weight-shape", details=details)
        elif needed and not conflicts(tuple(sizes[0]), tuple(sizes[1])):
            filled = iter(merge(tuple(sizes[0]), tuple(sizes[1])) or ())
            return tuple(1 if dim == 1 else next(filled) for dim in needed)
        return needed

    def ignore_weights(self, *labels: str) -> None:
        """Mark these stored weights as having no effect, or as being part of another weight's quantisation."""
        self._read_weights.update(i for i, t in enumerate(self._node.stored_weights or ()) if t.label in labels)

    def weight_numbers(self, weight: Slot) -> tuple[float, ...] | None:
        """The stored elements of a small weight, for a lowering whose operations depend on them."""
        stored = self.node.stored_weights
        return small_contents(stored[weight.index]) if stored and weight.index != MISSING else None

    @property
    def is_resized(self) -> bool:
        """Whether this layer's stored shapes are stale, because a graph input has been given another size."""
        return self._around.is_resized(self.node)

    def at_most(self, size: Dim) -> Dim:
        """A data-dependent size: the upper bound that the runtime reports, or unknown during conversion."""
        return None if self._around.names_unknown_sizes else size

    def stored_output(self, index: int = 0) -> Fact:
        """The shape and type that the file stores for an output. The shape is left out if it is stale."""
        outputs = self.node.outputs
        if index >= len(outputs):
            return Fact()
        value = outputs[index]
        return Fact(None if self.is_resized else value.stored_shape, value.stored_dtype)

    def infer_body(self, name: str, inputs: Sequence[Fact | None], is_stale: bool = False) -> Body:
        """Infer a subgraph for these input facts. `ops.control` has the usual ways to run one.

        With `is_stale`, the shapes stored in the subgraph are ignored even if they agree with these facts.
        """
        graph = self.node.subgraphs.get(name)
        if graph is None:
            raise UnknownShapeError(f"its {name} can't be followed")
        if len(inputs) != len(graph.inputs):
            cause = f"passes {len(inputs)} values to {graph.name or name}, which takes {len(graph.inputs)}"
            details: Details = {"value": len(inputs), "expected": len(graph.inputs), "unit": "inputs"}
            raise ShapeError(cause, "port-count", details=details)
        body = self.bodies[name] = self._around.infer_body(self._node, graph, inputs, is_stale)
        return body

    def unread_operand(self) -> str | None:
        """A description of the first input or weight that the lowering has not read, or `None`."""
        if self._unread_inputs:
            return f"input {min(self._unread_inputs) + 1}"
        node = self._node
        if node.stored_weights and len(self._read_weights) < len(node.stored_weights) and not node.subgraphs:
            # Where weights are inputs, the node also lists the constants that it reads, directly or rearranged.
            sources = [value.producer for value in node.inputs if value.producer and value.producer.auxiliary]
            sources += [v.producer for each in sources for v in each.inputs if v.producer and v.producer.auxiliary]
            reads_constants = any(value.constant for each in (node, *sources) for value in each.inputs)
            own = {weight.name for weight in self.operator.weights}
            for index, tensor in enumerate(node.stored_weights):
                is_own = tensor.label in own or not reads_constants
                if index not in self._read_weights and tensor.role != "quantization" and is_own:
                    return tensor.label
        return None
