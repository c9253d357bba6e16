"""Faults in the names, types and connections of layers."""

from __future__ import annotations

import difflib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from netloupe import advice
from netloupe.model import Finding, Graph, Model, Node, Value
from netloupe.model.text import list_some, plural

_BIND_BY_SIGNATURE = ("pytorch", "executorch")
# Each suggestion compares a name with all others, so a file full of faults gets only the first few.
_MAX_SUGGESTIONS = 20
_MAX_CANDIDATES = 5_000
_LONGEST_NAME = 200


def structure_findings(model: Model, graphs: Sequence[Graph], is_miswired: bool) -> Iterator[Finding]:
    """The structural findings. `is_miswired` says that a fault was already found which may disconnect layers."""
    yield from _unknown_operators(model, graphs)
    inputs = {value for graph in model.graphs for value in graph.inputs}
    for graph in graphs:
        unwritten = list(_undefined_values(graph, inputs))
        cycles = list(_cycles(graph))
        yield from unwritten
        yield from cycles
        # A misspelt input or a cycle also cuts layers off, and that is not a second fault.
        if not (unwritten or cycles or is_miswired) and model.semantics is not None:
            yield from _dead_layers(graph)
        yield from _repeated_names(graph)


def missing_inputs(graph: Graph) -> Iterator[Finding]:
    for node in graph.nodes:
        if node.operator is None or node.operator.inputs_vary:
            continue
        missing = [
            port.name
            for index, port in enumerate(node.operator.inputs)
            if not (port.optional or port.variadic) and (index >= len(node.inputs) or node.inputs[index].absent)
        ]
        if missing:
            noun = "an input" if len(missing) == 1 else "inputs"
            yield Finding("error", "port-count", f"lacks {noun} that {node.op} needs: {list_some(missing)}", node)


def did_you_mean(name: str, candidates: Sequence[str]) -> str:
    """A suggestion to append to a message, starting with a space. Empty if no name is close."""
    spellings = {candidate[:_LONGEST_NAME].lower(): candidate for candidate in candidates[:_MAX_CANDIDATES]}
    close = difflib.get_close_matches(name[:_LONGEST_NAME].lower(), spellings, n=1, cutoff=0.75)
    return f" Did you mean {spellings[close[0]]}?" if close else ""


def _unknown_operators(model: Model, graphs: Sequence[Graph]) -> Iterator[Finding]:
    users: defaultdict[str, list[Node]] = defaultdict(list)
    stand_ins = {finding.details.get("operator") for finding in model.findings if finding.code == "not-followed"}
    for node in (node for graph in graphs for node in graph.nodes if node.operator is None):
        if node.op not in stand_ins:  # the reader has already explained those
            users[node.op].append(node)
    known = [re.sub(r":v\d+$", "", operator.name) for operator in model.catalog or ()]
    for rank, (op, nodes) in enumerate(users.items()):
        count = f" ({len(nodes):,} layers use it)" if len(nodes) > 1 else ""
        suggestion = did_you_mean(op, known) if rank < _MAX_SUGGESTIONS else ""
        remedy = f"The target needs a custom layer for it. For shapes and costs, {advice.DESCRIBE_LAYERS}."
        message = f"{op} is not a known {model.format} operator{count}.{suggestion} {remedy}"
        if op in known and model.format in _BIND_BY_SIGNATURE:
            message = f"{op} is called with arguments that fit none of its known forms{count}."
        yield Finding("warning", "unknown-operator", message, nodes[0], {"layers": len(nodes)})


def _undefined_values(graph: Graph, inputs: set[Value]) -> Iterator[Finding]:
    readers: dict[Value, Node | None] = {}
    uses = [*((value, node) for node in graph.nodes for value in node.inputs), *((v, None) for v in graph.outputs)]
    for value, node in uses:
        if value.producer is None and value.constant is None and not value.absent and value not in inputs:
            readers.setdefault(value, node)
    if not readers:
        return
    written = sorted((value for node in graph.nodes for value in node.outputs), key=lambda value: bool(value.consumers))
    names = [value.name for value in (*graph.inputs, *written)]
    known = set(names)
    for rank, (value, node) in enumerate(readers.items()):
        if value.name in known and node:
            cause = f"reads {value.name} before any layer writes it. Are the layers in the wrong order?"
        else:
            suggestion = did_you_mean(value.name, names) if rank < _MAX_SUGGESTIONS else ""
            use = "reads" if node else "the graph gives out"
            cause = f"{use} {value.name}, which no layer writes.{suggestion or ' Was a layer removed?'}"
        yield Finding("error", "undefined-value", cause, node)


def _sources(node: Node) -> Iterator[Node]:
    return (value.producer for value in node.inputs if value.producer and value.producer.graph is node.graph)


def _needed_first(node: Node) -> Iterator[Node]:
    """The layers that must run before this one. A merge, which closes TensorFlow's loops, needs only any one input."""
    return iter(()) if node.kind == "merge" else _sources(node)


def _cycles(graph: Graph) -> Iterator[Finding]:
    """One finding for each cycle that shares no layer with one found before."""
    if all(source.index < node.index for node in graph.nodes for source in _needed_first(node)):
        return
    depth: dict[Node, int | None] = {}
    for root in graph.nodes:
        if root in depth:
            continue
        depth[root] = 0
        path, reported = [(root, _needed_first(root))], 0
        while path:
            source = next(path[-1][1], None)
            if source is None:
                depth[path.pop()[0]] = None
                reported = min(reported, len(path))
            elif source not in depth:
                depth[source] = len(path)
                path.append((source, _needed_first(source)))
            elif (start := depth[source]) is not None and start >= reported:
                reported = len(path)
                through = [node.name for node, _ in reversed(path[start + 1 :])]
                route = f" through {list_some(through)}" if through else ""
                message = f"depends on its own output{route}. No order can run these layers; rewire one of them."
                yield Finding("error", "cycle", message, source, {"layers": len(through) + 1})


def _dead_layers(graph: Graph) -> Iterator[Finding]:
    """One finding for each dead end, with the number of layers that serve only it."""
    needed = {value.producer for value in graph.outputs if value.producer and value.producer.graph is graph}
    needed.update(node for node in graph.nodes if _is_needed_without_readers(node))
    needed.update(graph.effects)
    _add_ancestors(needed, list(needed))
    for node in reversed(graph.nodes):
        if node not in needed and node.kind not in ("input", "constant"):
            needed.add(node)
            count = _add_ancestors(needed, [node])
            others = f", nor do those of {plural(count, 'layer')} before it" if count else ""
            message = f"its result reaches no output{others}. Is an output missing, or can it be removed?"
            yield Finding("warning", "dead-layer", message, node, {"layers": count + 1})


def _is_needed_without_readers(node: Node) -> bool:
    """Whether a layer is needed even without readers, as a loss is, or has a reader in another graph."""
    if node.kind in ("output", "loss", "metric") or not node.outputs:
        return True
    return any(reader.graph is not node.graph for value in node.outputs for reader in value.consumers)


def _add_ancestors(seen: set[Node], frontier: list[Node]) -> int:
    before = len(seen)
    while frontier:
        for source in _sources(frontier.pop()):
            if source not in seen:
                seen.add(source)
                frontier.append(source)
    return len(seen) - before


def _repeated_names(graph: Graph) -> Iterator[Finding]:
    named: defaultdict[tuple[tuple[str, ...], str], list[Node]] = defaultdict(list)
    for node in graph.nodes:
        if node.name:
            named[node.scope, node.name].append(node)
    for nodes in named.values():
        if len(nodes) > 1:
            remedy = "Tools that go by name, for weights or timings, find only one of them; rename the others."
            message = f"{len(nodes):,} layers have this name. {remedy}"
            yield Finding("warning", "repeated-name", message, nodes[1], {"layers": len(nodes)})
