"""The edges that each container implies. Only BigDL's graph containers store their edges."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from netloupe import limits
from netloupe.formats.bigdl.flows import Flow, Open, Table, elements, is_table, new_value, tensors
from netloupe.formats.bigdl.leaves import Leaves, Place
from netloupe.formats.bigdl.module import Module
from netloupe.model import Code, Finding, Shape, Value

_BYTES_PER_STEP = 4
"""Reading a module again is charged to the limit at one step for this many bytes."""
_WRAPPERS = ("KerasLayerWrapper", "KerasIdentityWrapper")


class Containers:
    """Walks a tree of modules in execution order, and passes each leaf the tensors that flow into it."""

    def __init__(self, leaves: Leaves) -> None:
        self.leaves = leaves
        self._scopes: Counter[tuple[str, ...]] = Counter()

    def run(self, module: Module, flow: Flow, place: Place, adds_scope: bool = True) -> Flow:
        self.leaves.shared.spend(1)
        if module.is_leaf:
            return self.leaves.add(module, flow, place)
        if adds_scope and module.op not in _WRAPPERS:
            place = place._replace(scope=self._scope(module, place))
        stated = _shape(module.stated_shape(), self.leaves.file_name)
        if stated and isinstance(flow, Open) and flow.is_input:
            flow.shape = ("N", *stated[1:]) if stated[0] is None else stated
        run = Containers.graph if "inputNames" in module.values else _BY_CLASS.get(module.op, Containers.sequence)
        first_new = len(self.leaves.nodes)
        output = run(self, module, module.children(), flow, place)
        if isinstance(output, Value) and len(self.leaves.nodes) > first_new and output in self.leaves.nodes[-1].outputs:
            stated = _shape(module.stated_shape(output=True), self.leaves.file_name)
            if stated and output.stored_shape is None:
                output.stored_shape = stated
        return output

    def _scope(self, module: Module, place: Place) -> tuple[str, ...]:
        """The scope of a container's children. A container that is used twice makes two groups."""
        scope = (*place.scope, module.name)
        self._scopes[scope] += place.repeats is None
        count = self._scopes[scope]
        return (*place.scope, f"{module.name} ({count})") if count > 1 else scope

    def table(self, items: list[Flow]) -> Table:
        return Table(items, self.leaves.file_name)

    def sequence(self, module: Module, children: list[Module], flow: Flow, place: Place) -> Flow:
        """Connect children in a row, for Sequential and for wrappers. An only child gets no group of its own."""
        if module.op != "Sequential" and len(children) > 1:
            cause = f"{module.name} is a container of the unknown class {module.type}"
            self.report("unknown-operator", f"{cause}. Its layers are shown in a row, which may be wrong.")
        if module.op == "Model" and isinstance(flow, Open) and not self.leaves.nodes:
            flow.is_declared = flow.is_input and flow.depth == 0
        for child in children:
            flow = self.run(child, flow, place, adds_scope=len(children) > 1)
        return flow

    def concat_table(self, module: Module, children: list[Module], flow: Flow, place: Place) -> Flow:
        return self.table([self.run(child, flow, place) for child in children])

    def concat(self, module: Module, children: list[Module], flow: Flow, place: Place) -> Flow:
        return self.leaves.add(module, self.concat_table(module, children, flow, place), place)

    def parallel_table(self, module: Module, children: list[Module], flow: Flow, place: Place) -> Flow:
        items = list(elements(flow, len(children)))
        if len(items) < len(children):
            self.report("port-count", f"{module.name} has {len(children)} branches, but gets {len(items)} value(s)")
            items += [
                new_value(f"element {index + 1} for {module.name}", absent=True)
                for index in range(len(items), len(children))
            ]
        return self.table([self.run(child, item, place) for child, item in zip(children, items, strict=False)])

    def map_table(self, module: Module, children: list[Module], flow: Flow, place: Place) -> Flow:
        """MapTable. Each leaf in it becomes one layer that runs once for every element."""
        place = place._replace(repeats={} if place.repeats is None else place.repeats)
        items = list(elements(flow, self.leaves.least_inputs(flow)))
        child = children[0].message
        self.leaves.shared.spend(max(len(items) - 1, 0) * (child.end - child.start) // _BYTES_PER_STEP)
        return self.table([self.run(children[0], item, place, adds_scope=False) for item in items])

    def bottle(self, module: Module, children: list[Module], flow: Flow, place: Place) -> Flow:
        merged = self.leaves.add_bottle_part(module, flow, place, None)
        output = self.run(children[0], merged, place, adds_scope=False)
        return self.leaves.add_bottle_part(module, output, place, next(tensors(flow), None))

    def graph(self, module: Module, children: list[Module], flow: Flow, place: Place) -> Flow:
        names, output_names = module.names("inputNames"), module.names("outputNames")
        given = dict(zip(names, _graph_inputs(flow, names), strict=False))
        outputs: dict[str, Flow] = {}
        early: dict[str, Value] = {}

        def take(name: str, index: int = -1) -> Flow:
            if name not in outputs:  # absent, or later in a loop
                return early.setdefault(name, new_value(name))
            items = elements(outputs[name], index) if index > 0 else []
            if index > len(items) and is_table(outputs[name]):
                self.report("port-count", f"{module.name} reads element {index} of {name}, which has {len(items)}")
            return items[index - 1] if 0 < index <= len(items) else outputs[name]

        first_new = len(self.leaves.nodes)
        for child in _in_order(children, [*names, *output_names]):
            indices = module.edge_indices(child.name)
            operands = [take(name, indices.get(name, -1)) for name in child.message.strings(5)]
            if child.name in given and not operands:
                operands = [given[child.name]]
            outputs[child.name] = self.run(child, operands[0] if len(operands) == 1 else self.table(operands), place)
        late = {value: next(tensors(outputs[name]), value) for name, value in early.items() if name in outputs}
        for node in self.leaves.nodes[first_new:] if late else ():
            node.inputs = [late.get(value, value) for value in node.inputs]
        results = [take(name) for name in output_names]
        return results[0] if len(results) == 1 else self.table(results)

    def report(self, code: Code, message: str) -> None:
        self.leaves.shared.findings.append(Finding("warning", code, message))


def _graph_inputs(flow: Flow, names: list[str]) -> Sequence[Flow]:
    """Split a flow among a graph's inputs. The model's own inputs take the names of the outermost graph's."""
    items: Sequence[Flow] = [flow] if len(names) == 1 else elements(flow, len(names))
    if isinstance(flow, Open) and flow.is_declared and flow.depth == 0:
        for item, name in zip(items, names, strict=False):
            if isinstance(item, Open) and item.depth == (len(names) > 1):
                item.name, item.is_declared, item.depth = name, True, 1
    return items


def _in_order(children: list[Module], first: list[str]) -> Iterator[Module]:
    """A graph's children, each after its producers. A cycle is broken at an arbitrary edge."""
    by_name = {child.name: child for child in children}
    seen: set[Module] = set()
    for root in (*(by_name[name] for name in first if name in by_name), *reversed(children)):
        path = [] if root in seen else [(root, iter(root.message.strings(5)))]
        seen.add(root)
        while path:
            producers = (by_name[name] for name in path[-1][1] if name in by_name)
            if producer := next((module for module in producers if module not in seen), None):
                seen.add(producer)
                path.append((producer, iter(producer.message.strings(5))))
            else:
                yield path.pop()[0]


def _shape(dims: list[Any] | None, file_name: str) -> Shape | None:
    """A stated shape, unless it is that of a table."""
    if not dims or not isinstance(dims[0], int):
        return None
    limits.RANK.check(len(dims), file_name)
    return tuple(dim if dim >= 0 else None for dim in dims)


_Run = Callable[[Containers, Module, list[Module], Flow, Place], Flow]
_BY_CLASS: Mapping[str, _Run] = {
    "ConcatTable": Containers.concat_table,
    "Concat": Containers.concat,
    "ParallelTable": Containers.parallel_table,
    "MapTable": Containers.map_table,
    "Bottle": Containers.bottle,
}
