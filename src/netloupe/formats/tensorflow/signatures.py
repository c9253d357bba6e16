"""The graphs that a file offers: one for each signature, one for each saved function, or all of its nodes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from netloupe import budget
from netloupe.formats.tensorflow.definitions import Function, map_entries
from netloupe.formats.tensorflow.reading import CONSTANTS, Reading, constant_value
from netloupe.formats.tensorflow.tensors import dtype_name, read_shape
from netloupe.formats.tensorflow.traversal import parse_reference, unread
from netloupe.formats.tensorflow.variables import ObjectGraph
from netloupe.formats.tensorflow.wiring import Style, Wiring
from netloupe.model import Graph, Node, Shape, Value
from netloupe.wire.protobuf import Message

_NO_SIGNATURES = ("__saved_model_init_op", "__saved_model_train_op")
# TensorFlow adds these to every condition and loop, whether or not anything reads them.
_LEFTOVER = re.compile(r"/(?:switch_[tf]|pred_id|Exit(?:_\d+)?)$")
_PREFERRED = ("serving_default", "serve", "predict", "default", "__call__")


class TensorInfo(NamedTuple):
    tensor: str
    shape: Shape | None = None
    dtype: str | None = None


class Signature(NamedTuple):
    """A signature's inputs and outputs, each sorted by key."""

    inputs: dict[str, TensorInfo]
    outputs: dict[str, TensorInfo]


def read_signature(message: Message) -> Signature:
    sides = [[part for entry in map_entries(message, number) for part in _parts(*entry)] for number in (1, 2)]
    return Signature(*(dict(sorted(side, key=lambda part: part[0])) for side in sides))


def _parts(key: str, info: Message) -> Iterator[tuple[str, TensorInfo]]:
    """The plain tensors of a signature's entry. A sparse or ragged tensor has several."""
    budget.spend_on_named(budget.VALUE, key)
    if sparse := info.message(4):
        for number, part in enumerate(("values", "indices", "dense_shape"), 1):
            yield (
                f"{key}/{part}",
                TensorInfo(sparse.string(number), None, "int64" if number > 1 else dtype_name(info.integer(2))),
            )
    elif composite := info.message(5):
        for index, component in enumerate(composite.messages(2)):
            yield from _parts(f"{key}/{index}", component)
    else:
        shape = info.message(3)
        yield key, TensorInfo(info.string(1), read_shape(shape) if shape else None, dtype_name(info.integer(2)))


def read_signatures(meta_graph: Message) -> dict[str, Signature]:
    """A MetaGraph's signatures: the preferred one first, and then the others by name."""
    stated = {key: read_signature(value) for key, value in map_entries(meta_graph, 5) if key not in _NO_SIGNATURES}
    return {key: stated[key] for key in sorted(stated, key=_preference)}


def _preference(key: str) -> tuple[int, str]:
    return _PREFERRED.index(key) if key in _PREFERRED else len(_PREFERRED), key


def signature_graph(reading: Reading, name: str, signature: Signature, keeps_names: bool) -> Graph:
    """The graph from a signature's inputs to its outputs. With `keeps_names`, no stored node is folded away."""
    wiring = Wiring(reading)
    inputs = [
        Value(key if keeps_names else wiring.names.take(key), info.shape, info.dtype)
        for key, info in signature.inputs.items()
    ]
    fed = {parse_reference(info.tensor): value for info, value in zip(signature.inputs.values(), inputs, strict=True)}
    wanted = [info.tensor for info in signature.outputs.values()]
    found = wiring.add(reading.graph_def.nodes, wanted, (), fed, Style(folds_copies=not keeps_names))
    results = {key: found.find(info.tensor) for key, info in signature.outputs.items()}
    return wiring.graph(name, _with_suggestions([*inputs, *wiring.placeholders]), wiring.name_outputs(results, inputs))


def whole_graph(reading: Reading, name: str, signature: Signature | None = None, only: Sequence[str] = ()) -> Graph:
    """A graph of every node, or of the `only` nodes and all that they need.

    Without a signature, the outputs are those of the nodes that nothing reads.
    """
    definitions, wiring = reading.graph_def.nodes, Wiring(reading)
    ends = [node.name for node in unread(definitions)]
    wanted = [info.tensor for info in signature.outputs.values()] if signature else []
    found = wiring.add(
        definitions, wanted, only or [*ends, *definitions], {}, Style(inlines_calls=False, folds_copies=False)
    )
    order = {name: index for index, name in enumerate(definitions)}
    inputs = sorted(wiring.placeholders, key=lambda value: order[value.name])
    outputs = [found.find(tensor) for tensor in wanted] or _unread_results(
        wiring.nodes, inputs, order, {*(only or ends)}
    )
    return wiring.graph(name, _with_suggestions(inputs), outputs)


def _unread_results(
    nodes: Sequence[Node], inputs: Sequence[Value], order: dict[str, int], last: set[str]
) -> list[Value]:
    """The unread values, as outputs. One computed from constants alone, such as an initialiser, is a last resort."""
    read = {value for node in nodes for value in node.inputs}
    computed = set(inputs)
    for node in nodes:
        if not computed.isdisjoint(node.inputs) or not node.inputs:
            computed.update(node.outputs)
    ends = [node for node in nodes if node.outputs and read.isdisjoint(node.outputs)]
    ends = [node for node in ends if node.name in last] or ends  # others only have to run before something else
    ends = [node for node in ends if node.outputs[0] in computed] or ends
    ends = [node for node in ends if not _LEFTOVER.search(node.name)] or ends
    ends.sort(key=lambda node: order.get(node.name, 0))
    # The further outputs of a batch normalisation serve only its gradient.
    return [value for node in ends for value in node.outputs[: 1 if node.kind in ("batch_norm", "merge") else None]]


def function_graphs(reading: Reading, objects: ObjectGraph) -> Iterator[Graph]:
    """A graph for each function of the root object, for a SavedModel without signatures, as on TensorFlow Hub."""
    children = objects.objects[0].messages(1) if objects.objects else ()
    for key, number in sorted(((c.string(2), c.integer(1)) for c in children), key=lambda child: _preference(child[0])):
        saved = objects.objects[number].message(6) if 0 <= number < len(objects.objects) else None
        traces = [
            function for name in (saved.strings(1) if saved else ()) if (function := reading.graph_def.function(name))
        ]
        if traces and (function := reading.callee(_for_inference(reading, traces).name, None)):
            yield _function_graph(reading, key, function, objects)


def _for_inference(reading: Reading, traces: Sequence[Function]) -> Function:
    """The trace for inference. A function is traced for each value of `training`; this one updates the least."""
    return min(traces, key=lambda function: _training_steps(reading, function))


def _training_steps(reading: Reading, function: Function) -> int:
    functions, seen, steps = [function], {function.name}, 0
    for each in functions:
        budget.spend(len(each.nodes))
        for node in each.nodes.values():
            steps += node.op.startswith(("Assign", "Random", "StatelessRandom"))
            called = reading.graph_def.function(node.attributes.get("f")) if node.op.endswith("Call") else None
            if called and called.name not in seen:
                seen.add(called.name)
                functions.append(called)
    return steps


def _function_graph(reading: Reading, name: str, function: Function, objects: ObjectGraph) -> Graph:
    wiring = Wiring(reading)
    operands = [
        Value(wiring.names.take(argument.name), argument.shape, argument.dtype) for argument in function.arguments
    ]
    captured = objects.captured.get(function.name, ())
    for index, number in zip(reversed(range(len(operands))), reversed(captured), strict=False):
        stated = objects.objects[number].message(9) if 0 <= number < len(objects.objects) else None
        constant = reading.graph_def.nodes.get(stated.string(1)) if stated else None
        if constant and constant.op in CONSTANTS:
            operands[index] = constant_value(reading.weight(constant, constant.name))
        elif number in objects.variables:
            operands[index] = constant_value(objects.variables[number])
    results = {f"output_{index}": value for index, value in enumerate(wiring.expand(function, operands))}
    inputs = [value for value in operands if value.constant is None]
    return wiring.graph(name, _with_suggestions(inputs), wiring.name_outputs(results, inputs))


def _with_suggestions(inputs: list[Value]) -> list[Value]:
    for value in inputs:
        shape = value.stored_shape
        if shape and shape[0] is None and None not in shape[1:]:
            value.suggested_shape = (1, *shape[1:])
    return inputs
