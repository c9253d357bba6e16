"""The graph of one method of the outermost module."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from netloupe.catalog import Catalog
from netloupe.dialects.aten.signatures import Computed
from netloupe.formats.pytorch.pickles import Call
from netloupe.formats.pytorch.recording import Recorder
from netloupe.formats.pytorch.script import containers, parts
from netloupe.formats.pytorch.script.code import Code, Function
from netloupe.formats.pytorch.script.evaluator import Evaluator
from netloupe.formats.pytorch.script.inputs import MethodInputs
from netloupe.formats.pytorch.script.objects import Objects
from netloupe.formats.pytorch.script.tracer import Tracer
from netloupe.formats.pytorch.script.unfollowed import unfollowed_layer
from netloupe.formats.pytorch.script.values import (
    Instance,
    NotFollowedError,
    Parts,
    RaisedError,
    Sizes,
    Steps,
    Unknown,
    graph_values,
    is_number,
    leaves,
)
from netloupe.model import Finding, Graph, Shape, Value
from netloupe.model.dtypes import is_float


class Program(NamedTuple):
    """What an archive holds."""

    file: str
    version: int
    code: Code
    module: Call
    constants: tuple[Any, ...]
    examples: dict[Any, Any]
    """The inputs that each method was traced with."""


def method_graph(
    program: Program, method: Function | None, catalog: Catalog, sizes: Mapping[str, Shape]
) -> tuple[Graph, list[Finding]]:
    """The graph of a method, with its findings. Without a method, the graph holds only the weights."""
    recorder = Recorder(catalog, method.name if method else "weights")
    tracer = Tracer(recorder, program.file, program.version)
    objects = Objects(program.code, tracer, program.constants)
    evaluator = Evaluator(program.code, objects, tracer)
    objects.restore = lambda instance, state: _restore(evaluator, instance, state)
    inputs = MethodInputs(program.code, tracer, sizes)
    outputs: list[Any] = []
    try:
        module = objects.convert(program.module, ())
        dtypes = (value.stored_dtype for value in objects.weights.values())
        tracer.real_dtype = next((dtype for dtype in dtypes if dtype and is_float(dtype)), "float32")
        if method:
            examples = program.examples.get(method.name)
            arguments = inputs.arguments(method, list(examples) if isinstance(examples, list | tuple) else [])
            outputs = _outputs(tracer, _call(evaluator, module, method, arguments))
            _keep_states(tracer, objects)
    except (NotFollowedError, RaisedError) as error:
        outputs = unfollowed_layer(tracer, method.name if method else "module", recorder.inputs, 1, str(error))
    inputs.put_in_order()
    graph = recorder.finish(outputs)
    graph.loose_weights = [
        tensor for tensor in graph.loose_weights if recorder.weight(tensor) not in tracer.wrapped_numbers
    ]
    return graph, tracer.findings


def _restore(evaluator: Evaluator, instance: Instance, state: Any) -> None:
    try:
        evaluator.call_method(instance, "__setstate__", [state], {})
    except NotFollowedError as error:  # it matters only if a missing attribute is used
        instance.state = Unknown(str(error), tuple(graph_values(state)))


def _call(evaluator: Evaluator, module: Instance, method: Function, arguments: dict[str, Any]) -> Any:
    """Call a method with the module's own hooks. The hooks of its children are already part of the code."""
    hooks = [module.type.listed(f"__forward_{kind}__") if module.type else [] for kind in ("pre_hooks", "hooks")]
    if method.name != "forward" or not any(hooks):
        return evaluator.call_method(module, method.name, [], arguments)
    given = tuple(arguments.values())
    for name in hooks[0]:
        changed = evaluator.call_method(module, name, [given], {})
        given = given if changed is None else changed if isinstance(changed, tuple) else (changed,)
    result = evaluator.call_method(module, method.name, given, {})
    for name in hooks[1]:
        changed = evaluator.call_method(module, name, [given, result], {})
        result = result if changed is None else changed
    return result


def _keep_states(tracer: Tracer, objects: Objects) -> None:
    """Record as state each tensor attribute that the code reads and then replaces, since the next run will differ."""
    replaced = {old: owner.attributes[name] for owner, name, old in objects.held if owner.attributes[name] is not old}
    layers = tracer.facts.layers(tracer.recorder) if replaced else []
    read = {value.constant for node in layers for value in node.inputs}
    for old, new in replaced.items():
        if old.constant in read and isinstance(new, Value):
            tracer.record(tracer.recorder.resolve("prim::SetAttr", [new, old.name]), 0)
        elif old.constant and old.constant.size == 0:  # the code may have branched on its size
            message = f"{old.name:.200} is empty in the file, and a run fills it. The graph is that of the first run."
            tracer.report(Finding("warning", "not-followed", message))


def _outputs(tracer: Tracer, result: Any) -> list[Any]:
    """A method's outputs, with tuples, lists and dicts flattened in order."""
    outputs: list[Any] = []
    for leaf in leaves(result):
        if isinstance(leaf, Steps):
            leaf = parts.of(tracer, "unbind", leaf.stacked)
        leaf = containers.as_plain_list(tracer, tracer.unboxed(leaf))
        if isinstance(leaf, list):
            outputs += leaf
        elif isinstance(leaf, Value) or is_number(leaf):
            outputs.append(leaf)
        elif isinstance(leaf, Unknown) and len(leaf.sources) == 1 and leaf.sources[0] in tracer.unfollowed:
            outputs.append(leaf.sources[0])
        elif isinstance(leaf, Unknown | Parts | Sizes | Computed):
            reason = leaf.reason if isinstance(leaf, Unknown) else "the length of a list that it returns is not known"
            outputs += unfollowed_layer(tracer, "the result", leaf, 1, reason)
    return outputs
