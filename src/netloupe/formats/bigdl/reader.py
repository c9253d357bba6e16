"""Opening a BigDL model: its tree of modules becomes a flat graph whose layers know their containers."""

from __future__ import annotations

import functools
from collections.abc import Callable

from netloupe import advice, budget, limits
from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.formats.bigdl.catalog import load_catalog
from netloupe.formats.bigdl.containers import Containers
from netloupe.formats.bigdl.detect import file_kind
from netloupe.formats.bigdl.early_shapes import InputShapes
from netloupe.formats.bigdl.flows import Flow, Open, mirrored, new_value, tensors
from netloupe.formats.bigdl.inputs import describe_input
from netloupe.formats.bigdl.leaves import Leaves, Place, Shared
from netloupe.formats.bigdl.lower import semantics
from netloupe.formats.bigdl.module import Module
from netloupe.formats.bigdl.overwrites import harmful_overwrites
from netloupe.formats.bigdl.runs import note_inexact
from netloupe.formats.bigdl.storages import find_weight_file, inline_storages
from netloupe.model import Finding, Graph, Model, Shape, Value
from netloupe.wire.protobuf import Message


def read(context: Context) -> Model:
    kind = file_kind(context)
    root = _root(context, kind)
    dtype = "float64" if root.get("module_numerics") == ["Double"] else "float32"
    catalog = context.catalog(load_catalog())
    shared = Shared(context.name, context.source.size, catalog, context.inputs, semantics(dtype))
    graph = _main_graph(root, shared)
    for each in (graph, *shared.bodies):
        for node in harmful_overwrites(each):
            note_inexact(node, "it works in place, and so changes a tensor that is read again later")
    shared.findings += _fill_tensors(context, root, shared, is_definition=kind == "definition")
    shared.findings += _lost_biases(graph)
    metadata = {
        "name": root.name if root.is_named else "",
        "class": root.type,
        "mode": "training" if root.message.integer(10) else "evaluation",
    }
    return Model(
        "bigdl",
        graph,
        graphs=[graph, *shared.bodies],
        version=", ".join(filter(None, (root.message.string(9), "definition" if kind == "definition" else ""))),
        metadata={name: value for name, value in metadata.items() if value},
        findings=list(dict.fromkeys(shared.findings)),
        catalog=shared.catalog,
        semantics=shared.semantics,
    )


def _root(context: Context, kind: str | None) -> Module:
    if kind == "java":
        raise ModelError(
            f"{context.name}: is a BigDL model in Java serialisation, which only running its classes could read. "
            "Load it in BigDL, and save it with saveModule (saveModel in Python)."
        )
    source = context.source
    if kind == "definition":
        from netloupe.formats.bigdl.definition import encode_definition

        source = encode_definition(source)
    root = Module(Message(source))
    if not root.type or not root.values:
        cause = f"ends at byte {context.source.size:,}, before the model's class and settings"
        raise ModelError(f"{context.name}: {cause}. Is it cut short?")
    return root


def _main_graph(root: Module, shared: Shared) -> Graph:
    inputs: InputShapes = {}

    def note_input(value: Value) -> None:
        inputs[value] = lambda: shared.sizes.get(value.name, shared.sizes.get("", value.stored_shape))

    flow = Open("input", shared.spend, note_input)
    flow.is_declared = "inputNames" in root.values
    leaves = Leaves(shared, inputs, functools.partial(_body, shared, 1))
    outputs = list(dict.fromkeys(tensors(Containers(leaves).run(root, flow, Place(), adds_scope=False))))
    declared = list(tensors(flow)) if flow.is_read else []
    name = root.name if root.is_named else "main"
    budget.spend_on_named(budget.GRAPH, name)
    graph = Graph(name, leaves.nodes, declared, outputs)
    for value in graph.inputs:
        describe_input(value)
    return graph


def _body(shared: Shared, depth: int, module: Module, outer: Flow, shape_of: Callable[[Value], Shape | None]) -> Graph:
    """The subgraph of a layer such as TimeDistributed."""
    limits.GRAPH_NESTING.check(depth, shared.file_name)
    shared.spend(2 * len(list(tensors(outer))))
    budget.spend_on_named(budget.GRAPH, module.name)
    inputs: InputShapes = {}

    def parameter(value: Value) -> Value:
        inner = new_value(value.name)
        inputs[inner] = functools.partial(shape_of, value)
        return inner

    flow = mirrored(outer, parameter, shared.file_name)
    leaves = Leaves(shared, inputs, functools.partial(_body, shared, depth + 1))
    outputs = list(tensors(Containers(leaves).run(module, flow, Place(), adds_scope=False)))
    shared.bodies.append(Graph(module.name, leaves.nodes, list(tensors(flow)), outputs))
    return shared.bodies[-1]


def _fill_tensors(context: Context, root: Module, shared: Shared, is_definition: bool) -> list[Finding]:
    wanted = shared.tensors.storage_ids
    if not wanted:
        return []
    if inline := inline_storages(root):
        return shared.tensors.fill_inline(inline, context.name)
    if is_definition and not context.weights:
        return [Finding("info", "weights-missing", "a definition file holds no values, so weights have shapes only")]
    if file := find_weight_file(context, wanted):
        return shared.tensors.fill_from(file)
    cause = "its values are in a separate weight file, and none beside it fits, so weights have shapes only"
    return [Finding("warning", "weights-missing", f"{cause}. {advice.NAME_WEIGHTS}")]


def _lost_biases(graph: Graph) -> list[Finding]:
    message = "BigDL saves no bias for a quantised convolution with groups, and loads it as zeros"
    return [
        Finding("warning", "weights-missing", message, node)
        for node in graph.nodes
        if len(weights := node.stored_weights or ()) > 1 and all(tensor.dtype == "int8" for tensor in weights)
    ]
