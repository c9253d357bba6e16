"""From a program's file to a model, with a graph for each method."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from netloupe import limits
from netloupe.errors import LimitError, ModelError
from netloupe.formats import Context
from netloupe.formats.executorch.catalog import load_catalog
from netloupe.formats.executorch.detect import PROGRAM, TENSOR_FILE
from netloupe.formats.executorch.instructions import Plan
from netloupe.formats.executorch.lower import SEMANTICS
from netloupe.formats.executorch.methods import read_method
from netloupe.formats.executorch.segments import SegmentedFile
from netloupe.formats.executorch.stores import Stores
from netloupe.formats.executorch.tensor_files import read_alone
from netloupe.formats.executorch.values import TensorInfo
from netloupe.model import Details, Finding, Graph, Model, Node, Value, format_shape
from netloupe.model.text import format_value, plural

_MAIN = "forward"


def read(context: Context) -> Model:
    mark = context.head[4:8]
    if mark == TENSOR_FILE:
        return read_alone(context)
    if mark != PROGRAM:
        raise ModelError(f"{context.name}: its version is {mark.decode()}, but only {PROGRAM.decode()} can be read")
    file = SegmentedFile(context.source, 4)
    stores, catalog = Stores(file, context), context.catalog(load_catalog())
    plans = sorted(_read_plans(file, stores), key=lambda plan: plan.name != _MAIN)
    computing = [plan for plan in plans if not _is_setting(plan)] or plans[:1]
    graphs: list[Graph] = []
    inputs: dict[Value, TensorInfo] = {}
    calls: Counter[str] = Counter()
    for plan in computing:
        graph, own, backends = read_method(plan, stores, catalog, context.name, f"{plan.name:.200}." if graphs else "")
        graphs += graph.with_bodies()
        inputs |= own
        calls.update(backends)
    metadata = _describe_bounds(inputs, graphs[0]) | _describe_delegates(calls)
    metadata |= {plan.name: _setting(plan) for plan in plans if _is_setting(plan)}
    return Model(
        "executorch",
        graphs[0],
        graphs=graphs,
        version=PROGRAM.decode(),
        metadata=metadata,
        findings=stores.findings(),
        catalog=catalog,
        semantics=replace(SEMANTICS, refusals=partial(_refused_sizes, inputs)),
    )


def _read_plans(file: SegmentedFile, stores: Stores) -> list[Plan]:
    """Read each method. A damaged one does not prevent the others from being shown."""
    limits.GRAPHS.check(file.root.count(1), file.source.name)
    plans, errors = [], []
    for table in file.root.tables(1, "method"):
        try:
            plans.append(Plan(table))
        except LimitError:
            raise
        except ModelError as error:
            errors.append(error.with_traceback(None))
            stores.report("method", error)
    if not plans:
        raise errors[0] if errors else ModelError(f"{file.source.name}: its root table holds no method")
    return plans


def _is_setting(plan: Plan) -> bool:
    """Whether a method only returns numbers or text, which is how exporters store facts such as `get_max_seq_len`."""
    are_plain = all(isinstance(plan.values[index], int | float | str) for index in plan.outputs)
    return are_plain and bool(plan.outputs) and not plan.inputs and not plan.instructions


def _setting(plan: Plan) -> str:
    return format_value([plan.values[index] for index in plan.outputs[:64]])


def _describe_bounds(inputs: Mapping[Value, TensorInfo], main: Graph) -> dict[str, str]:
    described = {}
    for value, info in inputs.items():
        if not info.is_static and info.largest_shape:
            owner = "" if value.graph in (main, None) else f"{value.graph and value.graph.name:.200}: "
            described[f"{owner}{value.name}"] = f"dynamic, at most {format_shape(info.largest_shape)}"
    return described


def _describe_delegates(calls: Counter[str]) -> dict[str, str]:
    listed = ", ".join(f"{backend:.64} ({plural(count, 'call')})" for backend, count in calls.most_common(16))
    return {"delegates": listed} if calls else {}


def _refused_sizes(
    inputs: Mapping[Value, TensorInfo], graphs: Sequence[Graph], explained: Container[Node | None]
) -> Iterator[Finding]:
    """Findings for given input sizes that the runtime would refuse, because memory was planned at export."""
    for value in (value for graph in graphs for value in graph.inputs if value in inputs):
        info, given = inputs[value], value.given_shape or ()
        pairs = [
            (size, most) for size, most in zip(given, info.largest_shape or (), strict=False) if isinstance(size, int)
        ]
        if any(size > most or (size < most and info.is_static) for size, most in pairs):
            allowed = f"{'only' if info.is_static else 'at most'} {format_shape(info.largest_shape)}"
            message = (
                f"{value.name} is {format_shape(given)}, but the program takes {allowed}. Export it for that size."
            )
            details: Details = {"input": value.name, "shape": given, "expected_shape": info.largest_shape}
            yield Finding("error", "shape-mismatch", message, details=details)
