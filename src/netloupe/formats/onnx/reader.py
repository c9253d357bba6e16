"""From a ModelProto's bytes to a model. Neither `onnx` nor NumPy is imported on the way."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from netloupe.catalog import Catalog
from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.formats.onnx.body import Header
from netloupe.formats.onnx.definitions import DefinitionReader, read_opsets
from netloupe.formats.onnx.faults import Faults
from netloupe.formats.onnx.graphs import GraphBuilder
from netloupe.formats.onnx.lower import SEMANTICS
from netloupe.formats.onnx.opsets import Operators
from netloupe.formats.onnx.tensors import TensorReader
from netloupe.model import Finding, Graph, Model, Node
from netloupe.wire.protobuf import Message

_FIRST_IR_WITH_OPSETS = 3


def read(context: Context, builtin: Catalog) -> Model:
    message = Message(context.source)
    main = message.message(7)
    if main is None:
        raise ModelError(f"{context.name}: ends at byte {context.source.size:,} without a graph. Is it cut short?")
    findings: list[Finding] = []
    opsets = read_opsets(message, 8) or _implied_opsets(message, findings)
    definitions = DefinitionReader(TensorReader(context, findings))
    functions = dict(map(definitions.function, message.messages(25)))
    catalog = context.catalog(builtin)
    imports = {function.body.name: function.opsets for function in functions.values()}
    header = Header(message.integer(1) if 1 in message else None, opsets, imports)
    builder = GraphBuilder(header, Operators(catalog, builtin, opsets), functions, Faults(findings))
    graph = builder.main_graph(definitions.graph(main))
    graph.name, graph.context = graph.name or "main", context
    _name_input_axes(graph)
    graphs = [inner for root in (graph, *builder.remaining_functions()) for inner in root.with_bodies()]
    # Only the shapes of rare operators need the `onnx` package, whose import takes most of a second.
    is_slow = any(node.operator and node.operator.rule == "onnx" for each in graphs for node in each.nodes)
    return Model(
        "onnx",
        graph,
        graphs=graphs,
        version=f"IR {message.integer(1)}" + (f", opset {opsets['']}" if "" in opsets else ""),
        metadata=_metadata(message, main, opsets),
        findings=findings,
        catalog=catalog,
        semantics=replace(SEMANTICS, is_slow=is_slow, refusals=_refusals),
    )


def _refusals(graphs: Sequence[Graph], explained: set[Node | None]) -> list[Finding]:
    from netloupe.formats.onnx.checks import refusals

    return refusals(graphs[0], explained)


def _implied_opsets(model: Message, findings: list[Finding]) -> dict[str, int]:
    if model.integer(1) < _FIRST_IR_WITH_OPSETS:
        return {"": 1}
    cause = "the model imports no opset, so runtimes refuse it; the newest is assumed. Is the file cut short?"
    findings.append(Finding("error", "runtime-rejects", cause))
    return {}


def _metadata(model: Message, graph: Message, opsets: Mapping[str, int]) -> dict[str, str]:
    stated = {
        "producer": f"{model.string(2)} {model.string(3)}".strip(),
        "imports": ", ".join(f"{domain or 'ai.onnx'} {version}" for domain, version in opsets.items()),
        "domain": model.string(4),
        "model version": str(model.integer(5) or ""),
        "description": model.string(6) or graph.string(10),
    }
    for entry in (*graph.messages(16), *model.messages(14)):
        stated[entry.string(1)] = entry.string(2)
    return {key: text for key, text in stated.items() if text}


def _name_input_axes(graph: Graph) -> None:
    """Name the axes of an input as channels first if a convolution reads it, perhaps after elementwise layers."""
    for value in graph.inputs:
        reached = value
        for _ in range(8):
            node = reached.consumers[0] if reached.consumers else None
            if node is None or not node.outputs or node.inputs[0] is not reached:
                break
            if node.kind in ("convolution", "deconvolution") and value.stored_shape:
                value.stored_axes = {3: "ncw", 4: "nchw", 5: "ncdhw"}.get(len(value.stored_shape), "")
            if node.kind not in ("add", "sub", "mul", "div", "cast", "pad", "quantize", "dequantize", "identity"):
                break
            reached = node.outputs[0]
