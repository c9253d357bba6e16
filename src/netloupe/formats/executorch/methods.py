"""One method of a program as a graph."""

from __future__ import annotations

from typing import NamedTuple

from netloupe import budget
from netloupe.catalog import Catalog
from netloupe.dialects.aten.signatures import Computed, NumberType
from netloupe.errors import ModelError
from netloupe.formats.executorch.delegates import DELEGATE
from netloupe.formats.executorch.flow import Follower
from netloupe.formats.executorch.instructions import Plan
from netloupe.formats.executorch.memory import Memory, Method
from netloupe.formats.executorch.stores import Stores
from netloupe.formats.executorch.values import TensorInfo
from netloupe.formats.pytorch.recording import Recorder
from netloupe.model import Graph, Value

_NUMBER_TYPES: dict[type, tuple[NumberType, str]] = {
    bool: ("bool", "bool"),
    int: ("int", "int64"),
    float: ("float", "float64"),
}


class MethodGraph(NamedTuple):
    graph: Graph
    inputs: dict[Value, TensorInfo]
    """What the file states about each tensor input."""
    backends: list[str]
    """The back end of each delegate call."""


def read_method(plan: Plan, stores: Stores, catalog: Catalog, file_name: str, prefix: str) -> MethodGraph:
    budget.spend_on_named(budget.GRAPH, plan.name)
    method = Method(plan, stores, Recorder(catalog, plan.name), prefix)
    memory = method.main
    inputs = _declare_inputs(memory)
    try:
        Follower(plan, file_name).follow(memory, 0, len(plan.instructions))
        outputs = [memory.read(index) for index in plan.flattened(plan.outputs)]
    except ModelError as error:
        stores.report("instruction", error)
        outputs = [
            *(value for node in memory.recorder.nodes for value in node.outputs if value not in method.read_values)
        ]
    for index, first in list(method.buffers.items()):
        if (last := memory.read(index)) is not first:
            name = method.buffer_name(index)
            memory.recorder.add(memory.recorder.resolve("executorch::write_buffer", (last, name)), count=0)
    graph = memory.recorder.finish([output for output in outputs if not isinstance(output, str)])
    for node in (node for each in graph.with_bodies() for node in each.nodes):
        if node.outputs and node.outputs[0] in method.groups:
            node.scope = (method.groups[node.outputs[0]],)
        if scales := [stores.group_scales[each] for each in node.stored_weights or () if each in stores.group_scales]:
            node.stored_weights = [*(node.stored_weights or ()), *scales]
        if node.operator and node.operator.name == DELEGATE:
            node.stored_weights = None  # the weights are inside the back end's compiled data
    return MethodGraph(graph, inputs, method.backends)


def _declare_inputs(memory: Memory) -> dict[Value, TensorInfo]:
    """Declare a method's inputs. The file does not name them, so they are numbered."""
    plan, tensors = memory.method.plan, {}
    for position, index in enumerate(plan.inputs):
        stated, name = plan.values[index], f"input{position}"
        if isinstance(stated, TensorInfo):
            shape = stated.largest_shape or (None,) * len(stated.layout.sizes)
            memory.write(index, value := memory.recorder.input(name, shape, stated.layout.dtype))
            tensors[value] = stated
        elif type(stated) in _NUMBER_TYPES:
            number_type, dtype = _NUMBER_TYPES[type(stated)]
            memory.write(index, Computed(memory.recorder.input(name, (), dtype), number_type))
    return tensors
