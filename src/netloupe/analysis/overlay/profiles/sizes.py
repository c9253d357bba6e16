"""The MACs at the input sizes that a profile was measured with."""

from __future__ import annotations

from collections.abc import Mapping

from netloupe.analysis.cost import table_macs
from netloupe.analysis.overlay.profiles.profile import Profile, Sizes, of_another_model
from netloupe.inference import infer_at
from netloupe.model import Graph, Model, Value, format_shape
from netloupe.model.facts import Table
from netloupe.model.text import list_some
from netloupe.ops import Lowered


def table_at(graph: Graph, model: Model | None, sizes: Mapping[Value, Sizes]) -> Table[Lowered] | None:
    """Infers the graph at the measured sizes. `None` if those are its own, or it is not a model's main graph."""
    if model is None or graph is not model.graph or all(value.shape == shape for value, shape in sizes.items()):
        return None
    return infer_at(model, sizes)


def use_table(profile: Profile, table: Table[Lowered], sizes: Mapping[Value, Sizes]) -> None:
    profile.sizes = {value.name: shape for value, shape in sizes.items() if value.shape != shape}
    profile.macs = table_macs(table)
    listed = list_some([f"{name} {format_shape(shape)}" for name, shape in profile.sizes.items()])
    profile.notes.append(f"Rates are for the sizes that were measured: {listed}.")


def use_stated_sizes(profile: Profile, graph: Graph, model: Model | None, stated: Mapping[str, Sizes]) -> None:
    """Sets a profile's MACs from the input shapes that it lists by name."""
    sizes = {value: stated[value.name] for value in graph.inputs if value.name in stated}
    for value, shape in sizes.items():
        if value.shape is not None and len(value.shape) != len(shape) and len(shape) not in value.accepted_ranks:
            theirs, ours = format_shape(shape), format_shape(value.shape)
            raise of_another_model(f"its input {value.name} is {theirs}, but here it is {ours}")
    if table := table_at(graph, model, sizes):
        use_table(profile, table, sizes)


def drop_rates(profile: Profile, body: Graph) -> None:
    """Removes the MACs from a subgraph's profile: they are for one step, while its times cover all steps."""
    profile.macs = [None] * len(body.nodes)
    profile.notes.append("A subgraph's times are those of all its steps in a run, so they have no rate.")
