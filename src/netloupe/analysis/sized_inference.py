"""Inferring a graph once more for its formulas: with a name for every open axis, and perhaps a batch of one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from netloupe.analysis import formulas
from netloupe.analysis.free_sizes import FreeSizes, free_sizes
from netloupe.analysis.sized_costs import SizedCosts
from netloupe.collector import collector_paused
from netloupe.inference import engine_for, semantics_of
from netloupe.model import Fact, Graph, Model, Shape, Value
from netloupe.model.facts import Table
from netloupe.model.shape import fitting_axes
from netloupe.ops import Lowered, caches

_MAX_INFERENCES = 4
_MAX_UNIT = 1024


def sample_costs(model: Model, graph: Graph) -> SizedCosts | None:
    """A graph's cost formulas, with a free batch set to 1; `None` if no size is free. See `Graph.sample_costs`."""
    caller = graph.parent
    if caller is None:
        return _sized_costs(model, graph, for_one_sample=True)
    outer: SizedCosts | None = caller.graph.sample_costs() if caller.graph else None
    bodies = outer.table.layers[caller.index].bodies if outer else ()
    table = next((body.table for _, body in bodies if body.graph is graph), None)
    return None if outer is None or table is None else SizedCosts(graph, table, outer.typical, outer.batch, outer.units)


def whole_costs(model: Model) -> SizedCosts | None:
    """The main graph's cost formulas, in which a free batch stays a variable."""
    sample: SizedCosts | None = model.graph.sample_costs()
    return _sized_costs(model, model.graph, for_one_sample=False) if sample and sample.batch else sample


@collector_paused()
def _sized_costs(model: Model, graph: Graph, *, for_one_sample: bool) -> SizedCosts | None:
    free = free_sizes(model, graph)
    if not free.names or model.semantics is None:
        return None
    batch = free.batch if for_one_sample else ()
    numbers, units = dict.fromkeys(batch, 1), dict[str, int]()
    table = _infer(model, graph, free.bind(numbers))
    for _ in range(_MAX_INFERENCES - 1):
        names = [name for name in free.names if name not in numbers]
        if implied := {name: size for name, size in _implied_in(table).items() if name in names}:
            numbers |= implied
        elif coarser := _coarser_units(table, names, units):
            units = coarser
        else:
            break
        table = _infer(model, graph, free.bind(numbers, units))
    sized = SizedCosts(graph, table, [name for name in free.names if name not in numbers], batch, units)
    is_guess = any(name in free.unnamed and name not in free.batch for name in sized.typical)
    return None if is_guess and not _takes_other_sizes(model, free, numbers, sized) else sized


def _takes_other_sizes(model: Model, free: FreeSizes, numbers: Mapping[str, int], sized: SizedCosts) -> bool:
    """Whether the model also accepts an unusual size. If its weights fix a size that looks free, no formula holds."""
    multiples = _needed_multiples(sized.table)
    unusual = {}
    for name, typical in sized.typical.items():
        step = multiples.get(name, 1) * sized.units.get(name, 1)
        unusual[name] = -(-typical * 11 // (7 * step)) * step
    failing = {finding.node for finding in sized.table.findings}
    findings = _infer(model, sized.graph, free.bind({**numbers, **unusual})).findings
    return not any(finding.severity == "error" and finding.node not in failing for finding in findings)


def _infer(model: Model, graph: Graph, shapes: Mapping[Value, Shape]) -> Table[Lowered]:
    """Infers a graph at these input shapes. It avoids `Value.shape`, since the user's sizes may not be set yet."""
    dtype = semantics_of(model).dtype
    facts = {v: Fact(shape, v.stored_dtype or dtype, fitting_axes(v.stored_axes, shape)) for v, shape in shapes.items()}
    return engine_for(model, names_unknown_sizes=True).infer(graph, facts)


def implied_sizes(model: Model, graph: Graph) -> dict[str, int]:
    """The sizes that only look free, because a layer accepts just one value for them, such as the size of a head."""
    free = free_sizes(model, graph)
    implied = _implied_in(_infer(model, graph, free.shapes)) if len(free.names) > len(free.batch) else {}
    return {name: size for name, size in implied.items() if name in free.names}


def _implied_in(table: Table[Lowered]) -> dict[str, int]:
    distinct = {id(lowered): lowered for lowered in table.layers}
    return {name: size for lowered in distinct.values() for name, size in caches.implied_sizes(lowered).items()}


def _coarser_units(table: Table[Lowered], names: Sequence[str], units: Mapping[str, int]) -> dict[str, int] | None:
    """Larger units for sizes whose shapes are unknown. A skip connection only fits at multiples of the stride."""
    if not table.unknown:
        return None
    needed = _needed_multiples(table)
    coarser = {name: units.get(name, 1) * needed[name] for name in names if name in needed}
    return {**units, **coarser} if coarser and max(coarser.values()) <= _MAX_UNIT else None


def _needed_multiples(table: Table[Lowered]) -> dict[str, int]:
    dims = {dim for fact in table.facts.values() for dim in fact.shape or () if isinstance(dim, str)}
    return formulas.multiples_of(filter(None, map(formulas.of_dim, dims)))
