"""What layers, groups and whole graphs cost. docs/figures.md defines each figure."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from netloupe.analysis.figures import Sum, sum_known
from netloupe.analysis.memory import PeakMemory, Timeline, timeline
from netloupe.catalog import Role, kinds
from netloupe.model import Fact, Graph, Model, Node, Shape, Tensor
from netloupe.model.facts import Table
from netloupe.model.shape import element_count
from netloupe.model.tensor import distinct

ParameterClass = Literal["learned", "statistics", "quantization", "constants"]

_CLASSES: Mapping[Role, ParameterClass] = {
    "mean": "statistics",
    "variance": "statistics",
    "factor": "statistics",
    "quantization": "quantization",
    "constant": "constants",
    "shape": "constants",
}


def parameter_class(tensor: Tensor) -> ParameterClass:
    return _CLASSES.get(tensor.role, "learned")


class LayerCost(NamedTuple):
    """One layer's costs. `None` means unknown."""

    parameters: int | None
    weight_bytes: int | None
    macs: int | None
    output_bytes: int | None


def layer_cost(node: Node) -> LayerCost:
    parameters = node.parameters
    return LayerCost(
        parameters,
        None if parameters is None else _sum_all([tensor.nbytes for tensor in node.weights]),
        node.macs,
        _sum_all([value.nbytes for value in node.outputs if not value.absent]),
    )


def layer_macs(graph: Graph) -> list[int | None]:
    """`Node.macs` of each layer. All are `None` in a graph that was never prepared for inference."""
    return table_macs(graph.analyse()) or [None] * len(graph.nodes)


def table_macs(table: Table[Any]) -> list[int | None]:
    """The MACs of each layer, where they are numbers."""
    return [macs if isinstance(macs := layer.macs, int) else None for layer in table.layers]


def _sum_all(figures: Sequence[int | None]) -> int | None:
    return None if None in figures else sum(filter(None, figures))


class Costs(NamedTuple):
    parameters: Sum
    weight_bytes: Sum
    macs: Sum
    output_bytes: Sum


def sum_costs(nodes: Sequence[Node], loose_weights: Iterable[Tensor] = ()) -> Costs:
    """The cost of some layers together. A shared weight counts once."""
    weights = distinct([*(tensor for node in nodes for tensor in node.weights), *loose_weights])
    unlisted = [None] if any(node.known_weights is None or node.operator is None for node in nodes) else []
    return Costs(
        sum_known([*(tensor.size for tensor in weights), *unlisted]),
        sum_known([*(tensor.nbytes for tensor in weights), *unlisted]),
        sum_known([node.macs for node in nodes]),
        sum_known([value.nbytes for node in nodes for value in node.outputs if not value.absent]),
    )


class Totals(NamedTuple):
    weights: Mapping[Tensor, int]
    """Each weight, with the number of identical layers' weights that it stands for. See `Graph.alike_layers`."""
    operators: Counter[str]
    parameters: Sum
    parameters_by_class: Mapping[ParameterClass, int]
    weight_bytes: Sum
    macs: Sum | None
    """The total MACs. Like `timeline`, it is `None` for a file that holds only weights."""
    batch: int | None
    """The batch size. `None` if the format has no batch, or if it can't be determined."""
    timeline: Timeline | None
    uncounted: Sequence[Node]

    @property
    def peak_memory(self) -> PeakMemory | None:
        return self.timeline and self.timeline.peak

    @property
    def macs_per_sample(self) -> int | None:
        if self.macs is None or not self.batch or self.macs.value % self.batch:
            return None
        return self.macs.value // self.batch


def totals_of(model: Model, graph: Graph | None = None) -> Totals:
    """A graph's totals, read straight from inference's table: 100,000 layers' properties would slow `info` down."""
    graph = graph or model.graph
    table = graph.analyse()
    weights: dict[Tensor, int] = {}
    operators, are_listed = Counter[str](), True
    for node, count in graph.alike_layers().items():
        operators[node.op] += count
        held = table.weights.get(node) if node.stored_weights is None else node.stored_weights
        are_listed = are_listed and held is not None and node.operator is not None
        for tensor in held or ():
            weights[tensor.base or tensor] = count
    weights |= dict.fromkeys(distinct(graph.loose_weights), 1)
    parameters, by_class, weight_bytes = _weight_totals(weights)
    macs = layer_macs(graph)
    computes = model.semantics is not None and bool(graph.nodes)
    if are_listed and parameters.is_complete and None not in macs:
        uncounted = []
    else:
        uncounted = graph.uncounted if model.semantics else graph.with_unknown_weights
    return Totals(
        weights,
        operators,
        Sum(parameters.value, parameters.is_complete and are_listed),
        by_class,
        Sum(weight_bytes.value, weight_bytes.is_complete and are_listed),
        sum_known(macs) if computes else None,
        _batch(graph) if model.semantics and model.semantics.has_batch else None,
        timeline(graph) if computes else None,
        uncounted,
    )


def _weight_totals(weights: Mapping[Tensor, int]) -> tuple[Sum, dict[ParameterClass, int], Sum]:
    """The parameter count, the count by class, and the bytes. Weights of one shape and type are counted together."""
    alike: Counter[tuple[Shape | None, str | None, Role, int | None]] = Counter()
    for t, count in weights.items():
        alike[t.shape, t.dtype, t.role, t.stated_bytes if t.data is None else t.data.nbytes] += count
    sizes, nbytes, by_class = [], [], Counter[ParameterClass]()
    for (shape, dtype, role, stored), count in alike.items():
        size, own = element_count(shape), Fact(shape, dtype).nbytes if stored is None else stored
        sizes.append(size and size * count)
        nbytes.append(own and own * count)
        by_class[_CLASSES.get(role, "learned")] += (size or 0) * count
    return sum_known(sizes), dict(by_class.most_common()), sum_known(nbytes)


def _batch(graph: Graph) -> int | None:
    """The size of the inputs' batch axis or, if none is marked, of their first axis. `None` if they disagree."""
    shaped = [(value.shape, value.axes) for value in graph.inputs if value.shape]
    sizes = {shape[axes.index("n")] for shape, axes in shaped if "n" in axes}
    if not sizes:
        # A sequence may have time first.
        least_rank = 4 if any(node.kind in kinds.RECURRENT for node in graph.nodes) else 2
        sizes = {shape[0] for shape, _ in shaped if len(shape) >= least_rank}
        # A detector takes single images, whose first axis is the channels, and makes a batch of them.
        first = next((node.inputs[0].shape for node in graph.nodes if node.kind == "convolution" and node.inputs), None)
        if first and len(first) == 4 and first[0] not in sizes and all(len(shape) == 3 for shape, _ in shaped):
            return None
    batch = sizes.pop() if len(sizes) == 1 else None
    return batch if isinstance(batch, int) else None
