"""Finds the layers that have no counterpart in a user's list of operators, or in another format."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from netloupe.analysis.check.target.abilities import is_other_operator, operator_abilities
from netloupe.analysis.check.target.listing import read_list
from netloupe.analysis.check.target.names import Entry, Vocabulary, own_name
from netloupe.analysis.check.target.needs import changes_nothing, needs_no_operator
from netloupe.analysis.check.target.verdicts import Gap, Judge
from netloupe.catalog import Catalog, Extra, kinds
from netloupe.inference import lowering_of
from netloupe.model import Details, Finding, Graph, Model, Node, Value
from netloupe.model.text import list_some, plural
from netloupe.storage import Source

_NO_COMPUTATION = ("input", "output", "constant", "fork")


class Target(NamedTuple):
    title: str
    entries: Sequence[Entry]
    is_exact: bool
    """True for a user's list, which the model must keep to as it is. For a format, a converter may adapt the model."""
    findings: Sequence[Finding] = ()
    """Problems with the list itself, such as misspelt names."""


def format_target(name: str, catalog: Catalog, model: Model) -> Target:
    """A format as a target: the operators of its own runtime, without those of forks or with no implementation."""
    entries = [
        Entry(
            spelling,
            frozenset([own_name(operator, spelling)] if name == model.format else ()),
            (operator_abilities(name, operator, spelling),),
        )
        for operator in catalog
        if not operator.fork and Extra.of(operator).is_runnable
        for spelling in (operator.name, *operator.aliases)
        if spelling == operator.name or is_other_operator(operator, spelling)
    ]
    return Target(name, entries, is_exact=False)


def file_target(source: Source, model: Model) -> Target:
    vocabulary = Vocabulary(model)
    listing = read_list(source, vocabulary)
    return Target(source.name, vocabulary.entries(listing.names, listing.kinds), True, listing.findings)


def target_findings(model: Model, target: Target) -> Iterator[Finding]:
    """One finding for each operator type and missing ability, covering all the layers that it affects."""
    yield from target.findings
    judge = Judge(target.entries)
    gaps: defaultdict[tuple[str, Gap], list[Node]] = defaultdict(list)
    removable: list[Node] = []
    for graph in model.graph.with_bodies():
        for node, is_removable, constants in computing_layers(graph):
            if judge.lists(node) or (not target.is_exact and (is_removable or node.auxiliary)):
                continue
            if not target.is_exact and changes_nothing(lowering_of(node), constants):
                continue
            if (gap := judge.gap(node, constants)) and is_removable:
                removable.append(node)
            elif gap:
                gaps[node.op, gap].append(node)
    undecided: list[Node] = []
    for (_, gap), nodes in gaps.items():
        if gap.is_certain or target.is_exact:
            yield _finding(target, gap, nodes)
        else:
            undecided += nodes
    if undecided:
        message = (
            f"{target.title} has operators like {_types(undecided)}, but it is not known whether they do the same."
        )
        yield Finding("info", "counterpart-unknown", message, details={"layers": len(undecided)})
    if removable:
        cause = f"{target.title} lacks {_types(removable)}"
        message = f"{cause}. Here they only copy a value or make a constant, so converters remove them."
        yield Finding("info", "no-counterpart-needed", message, details={"layers": len(removable)})


def _types(nodes: Sequence[Node]) -> str:
    return f"{list_some(list(dict.fromkeys(node.op for node in nodes)), 8)} ({plural(len(nodes), 'layer')})"


def computing_layers(graph: Graph, *, with_calls: bool = False) -> Iterator[tuple[Node, bool, list[bool]]]:
    """Each layer that computes, whether a converter removes it, and which of its inputs are constants."""
    made: set[Value] = set()
    for node in graph.nodes:
        constants = [value.absent or value.constant is not None or value in made for value in node.inputs]
        is_removable = needs_no_operator(node, lowering_of(node), constants)
        if node.kind == "constant" or (is_removable and (all(constants) or node.kind not in kinds.PASS_THROUGH)):
            made.update(node.outputs)
        # A converter inlines a call, and the layers of its body are checked too.
        if node.kind not in _NO_COMPUTATION and (with_calls or not (node.kind == "call" and node.subgraphs)):
            yield node, is_removable, constants


def _finding(target: Target, gap: Gap, nodes: Sequence[Node]) -> Finding:
    op, count = nodes[0].op, plural(len(nodes), "layer")
    details: Details = {"layers": len(nodes), "names": [node.name for node in nodes], "needs": gap.needs or op}
    what = f"{op} as {gap.needs}" if gap.needs else op
    if not gap.is_certain:
        cause = f"it can't be told whether {target.title} has a counterpart of {what} ({count}): {gap.reason}"
        remedy = "" if any(entry.name == op for entry in target.entries) else f" If the target runs it, list {op}."
        return Finding("error", "counterpart-unknown", f"{cause}.{remedy}", nodes[0], details)
    reason = f": {gap.reason}" if gap.reason else ""
    if target.is_exact:
        message = f"{target.title} lacks {what} ({count}){reason}. Replace the layer, or list what runs it."
        return Finding("error", "no-counterpart", message, nodes[0], details)
    message = f"{target.title} has no direct counterpart of {what} ({count}){reason}."
    return Finding("warning", "no-counterpart", f"{message} A converter may still decompose it.", nodes[0], details)
