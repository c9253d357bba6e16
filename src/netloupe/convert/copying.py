"""Converting ONNX to ONNX of the same opset, by copying the nodes. This also works for unknown operators."""

from __future__ import annotations

from collections.abc import Iterable

from onnx import GraphProto, ModelProto, NodeProto, TensorProto, TypeProto, ValueInfoProto

from netloupe.convert.deferred import (
    Contents,
    DeferredModel,
    inner_tensors,
    is_external,
    raw_size,
    subgraphs,
    with_inner_nodes,
)
from netloupe.convert.errors import NotConvertibleError
from netloupe.convert.names import Names
from netloupe.convert.operands import onnx_type
from netloupe.convert.part import Part
from netloupe.convert.sizes import NOT_TENSORS, no_rank_error
from netloupe.errors import ModelError
from netloupe.formats.onnx.body import Body
from netloupe.formats.onnx.originals import Initializer, Original
from netloupe.model import Model, Shape, Value
from netloupe.model.shape import conflicts


def original_of(model: Model) -> Original | None:
    """The original ONNX file; `None` unless the model's graph is the main graph of one."""
    graph = model.graph
    return Original(graph.context) if isinstance(graph, Body) and graph.context else None


def own_opset(original: Original) -> int | None:
    imports = ModelProto.FromString(original.model()).opset_import
    return next((entry.version for entry in imports if entry.domain in ("", "ai.onnx")), None)


def copy_part(model: Model, original: Original, part: Part) -> DeferredModel:
    proto = ModelProto.FromString(original.model())
    graph = proto.graph
    graph.ParseFromString(original.graph())
    graph.name = graph.name or part.graph.name
    declared = {info.name: info for info in _copies([*graph.value_info, *graph.output, *graph.input])}
    _keep_nodes(graph, part)
    read = {*(value.name for value in part.outputs), *names_read(graph.node)}
    copy = DeferredModel(proto)
    weights = (each for each in original.initializers() if part.is_whole or _name_of(each) in read)
    copy_weights(copy, original, weights)
    if not part.is_whole:
        proto.ClearField("training_info")
        _keep_weights_of(graph, read, part)
    ports = [[_describe(model, value, declared) for value in side] for side in (part.inputs, part.outputs)]
    _set_ports(graph, part, *ports)
    _renew_value_info(proto, part)
    return copy


def _copies(infos: Iterable[ValueInfoProto]) -> list[ValueInfoProto]:
    return [ValueInfoProto.FromString(info.SerializeToString()) for info in infos]


def _keep_nodes(graph: GraphProto, part: Part) -> None:
    """Keep only the part's nodes, and sort them into execution order, which not every file has."""
    nodes = part.graph.nodes if part.is_whole else part.nodes
    positions = {value.name: node.index for node in nodes for value in node.outputs if value.name}

    def position(node: NodeProto) -> int:
        return next((positions[name] for name in node.output if name in positions), len(part.graph.nodes))

    graph.node.sort(key=position)
    if not part.is_whole:
        del graph.node[len(nodes) :]
    names, starts = Names(positions), {value.name for value in part.starts}
    for node in graph.node if starts else ():
        for index, name in enumerate(node.output):
            if name in starts:  # the node is needed for another of its outputs
                node.output[index] = names.invent(f"{name}/unused")


def names_read(nodes: Iterable[NodeProto]) -> set[str]:
    every = with_inner_nodes(nodes)
    passed_on = (info.name for node in every for graph in subgraphs(node) for info in graph.output)
    return {*passed_on, *(name for node in every for name in node.input)}


def _name_of(initializer: Initializer) -> str:
    return str(TensorProto.FromString(initializer.message).name)


def copy_weights(copy: DeferredModel, original: Original, initializers: Iterable[Initializer]) -> None:
    """Add these initializers to the copy. All external data is read through our reader, so the copy names no file."""

    def fetch(tensor: TensorProto) -> None:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        copy.fill(tensor, Contents.of_source(original.external_data(tensor.name, entries, raw_size(tensor))))

    for tensor in list(filter(is_external, inner_tensors(copy.proto))):
        fetch(tensor)
    for message, raw_data in initializers:
        tensor = copy.proto.graph.initializer.add()
        tensor.ParseFromString(message)
        if is_external(tensor):
            fetch(tensor)
        elif raw_data is not None:
            copy.fill(tensor, Contents.of_source(raw_data))


def _keep_weights_of(graph: GraphProto, read: set[str], part: Part) -> None:
    for index in reversed(range(len(graph.sparse_initializer))):
        if graph.sparse_initializer[index].values.name not in read:
            del graph.sparse_initializer[index]
    present = {*read, *(value.name for node in part.nodes for value in node.outputs)}
    for index in reversed(range(len(graph.quantization_annotation))):
        if graph.quantization_annotation[index].tensor_name not in present:
            del graph.quantization_annotation[index]


def _set_ports(graph: GraphProto, part: Part, inputs: list[ValueInfoProto], outputs: list[ValueInfoProto]) -> None:
    """Set the graph's inputs and outputs. An initializer that the file lists as an input remains an input."""
    weights = {*(tensor.name for tensor in graph.initializer), *(t.values.name for t in graph.sparse_initializer)}
    ports = {info.name: info for info in (*inputs, *_copies(info for info in graph.input if info.name in weights))}
    order = [info.name for info in graph.input] if part.is_whole else list(ports)
    graph.ClearField("input")
    graph.ClearField("output")
    graph.input.extend(ports[name] for name in order if name in ports)
    graph.output.extend(outputs)


def _describe(model: Model, value: Value, declared: dict[str, ValueInfoProto]) -> ValueInfoProto:
    """The ValueInfo of an input or output of the part. ONNX requires its type and its rank."""
    info = declared.get(value.name) or ValueInfoProto(name=value.name)
    kind, fact = info.type.WhichOneof("value"), value.fact
    if kind not in (None, "tensor_type"):
        if _is_stale(value) and value.producer:
            _forget_sizes(info.type)
        return info
    if fact.dtype in NOT_TENSORS:
        cause = f"the file does not state what the {fact.dtype} {value.name} holds"
        raise ModelError(f"{model.name}: {cause}, so the model can't be cut there.")
    if fact.shape is None and not info.type.tensor_type.HasField("shape"):
        if value.producer is None:
            raise no_rank_error(model, value)
        cause = f"the rank of {value.name} is not known ({value.unknown or 'no layer says it'})"
        raise ModelError(f"{model.name}: {cause}, and an input or output of ONNX must state it.")
    try:
        info.type.tensor_type.elem_type = info.type.tensor_type.elem_type or onnx_type(fact.dtype)
    except NotConvertibleError:
        raise ModelError(f"{model.name}: the element type of {value.name} is not known.") from None
    _set_shape(info.type, value)
    return info


def _is_stale(value: Value) -> bool:
    is_resized = value.graph is not None and value in value.graph.table.resized
    return is_resized or conflicts(value.stored_shape, value.shape)


def _set_shape(declared: TypeProto, value: Value) -> None:
    """Update a declared shape, but only where it is stale or where a symbolic size has become a number."""
    if _is_stale(value):
        _forget_sizes(declared)
    shape: Shape | None = value.shape
    if shape is None:
        return
    dims = declared.tensor_type.shape.dim
    declared.tensor_type.shape.SetInParent()
    if len(dims) != len(shape):
        del dims[:]
        for _ in shape:
            dims.add()
    for stated, dim in zip(dims, shape, strict=True):
        if isinstance(dim, int):
            stated.dim_value = dim
        elif dim is not None and (value.given_shape or not stated.dim_param):
            stated.dim_param = dim


def _forget_sizes(declared: TypeProto, keeps_rank: bool = True) -> None:
    for container in ("sequence_type", "optional_type"):
        if declared.HasField(container):
            _forget_sizes(getattr(declared, container).elem_type, keeps_rank)
    if declared.HasField("tensor_type"):
        for dim in declared.tensor_type.shape.dim:
            dim.ClearField("value")
        if not keeps_rank:
            declared.tensor_type.ClearField("shape")


def _renew_value_info(proto: ModelProto, part: Part) -> None:
    graph, nodes = proto.graph, part.graph.nodes if part.is_whole else part.nodes
    values = {value.name: value for node in nodes for value in (*node.inputs, *node.outputs)}
    ports = {value.name for value in (*part.inputs, *part.outputs)}
    kept = _copies(info for info in graph.value_info if info.name in values and info.name not in ports)
    for info in kept:
        value = values[info.name]
        if info.type.HasField("tensor_type") and value.shape is not None:
            _set_shape(info.type, value)
        elif _is_stale(value):
            _forget_sizes(info.type, keeps_rank=False)
    graph.ClearField("value_info")
    graph.value_info.extend(kept)
    if stale := {name for name, value in values.items() if _is_stale(value)}:
        forget_inner_shapes(proto, (node for node in graph.node if not stale.isdisjoint(node.output)))


def forget_inner_shapes(proto: ModelProto, nodes: Iterable[NodeProto]) -> None:
    """Remove the shapes that are stated in the subgraphs of these nodes, and in all functions."""
    affected = with_inner_nodes([*nodes, *(node for function in proto.functions for node in function.node)])
    infos = [info for function in proto.functions for info in function.value_info]
    for body in (body for node in affected for body in subgraphs(node)):
        infos += [*body.input, *body.output, *body.value_info]
    for info in infos:
        _forget_sizes(info.type, keeps_rank=False)
