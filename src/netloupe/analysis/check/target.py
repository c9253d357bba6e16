"""Which of a model's operators another format, or a user's own list, has no counterpart for."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from netloupe.catalog import Catalog, Operator, kinds
from netloupe.errors import ModelError
from netloupe.formats.registry import installed_formats
from netloupe.model import Finding, Model, Node
from netloupe.model.text import plural
from netloupe.storage import Source, read_text

# These compute nothing, and every converter adds or drops them as its target needs.
_NEEDS_NO_OPERATOR = kinds.PASS_THROUGH | {"input", "output", "constant"}


class Target(NamedTuple):
    title: str
    kinds: frozenset[str]
    names: frozenset[str] = frozenset()
    """Operators that it has under the very name, in lower case."""


def format_target(name: str, catalog: Catalog, model: Model) -> Target:
    """What a format's own runtime has: its forks' operators do not count."""
    stock = [operator for operator in catalog if not operator.fork]
    return Target(name, _kinds_of(stock), _names_of(stock) if name == model.format else frozenset())


def file_target(source: Source) -> Target:
    """A catalogue, or a plain list of operator names or kinds, where # starts a comment."""
    text = read_text(source)
    if re.match(r"\s*(\{|\[\s*\{)", text):
        from netloupe.catalog.user import read_user_catalog

        operators = list(read_user_catalog(source))
        names = _names_of(operators)
    else:
        operators = []
        names = frozenset(re.findall(r"[^\s,;\[\]\"']+", re.sub(r"#.*", "", text).lower()))
    if not names:
        raise ModelError(f"{source.name}: lists no operator. Write one name on each line.")
    # A name stands for what the formats that have it mean by it.
    catalogs = [format.catalog() for format in installed_formats() if format.catalog]
    namesakes = [operator for catalog in catalogs for operator in catalog if operator.name.lower() in names]
    return Target(source.name, _kinds_of([*operators, *namesakes]) | names, names)


def _kinds_of(operators: Iterable[Operator]) -> frozenset[str]:
    offered: set[str] = set()
    for operator in operators:
        offered.update([operator.kind, *(operator.kind_from.kinds.values() if operator.kind_from else ())])
    return frozenset(offered - kinds.VAGUE)


def _names_of(operators: Iterable[Operator]) -> frozenset[str]:
    return frozenset(name.lower() for operator in operators for name in (operator.name, *operator.aliases))


def target_findings(model: Model, target: Target) -> Iterator[Finding]:
    missing: defaultdict[tuple[str, str], list[Node]] = defaultdict(list)
    for node in (node for graph in model.graph.with_bodies() for node in graph.nodes):
        if not _is_served(node, target):
            missing[node.op, node.kind].append(node)
        if node.activation and node.op.lower() not in target.names and not _has_kind(target, node.activation):
            missing[f"the fused activation {node.activation}", "activation"].append(node)
    for (op, kind), nodes in missing.items():
        what = op if kind in kinds.VAGUE or kind.replace("_", "") == op.lower().replace("_", "") else f"{op} as {kind}"
        message = f"{target.title} has no direct counterpart of {what} ({plural(len(nodes), 'layer')})."
        yield Finding("warning", "no-counterpart", f"{message} A converter may still decompose it.", nodes[0])


def _is_served(node: Node, target: Target) -> bool:
    kind = node.kind
    if kind in _NEEDS_NO_OPERATOR or node.auxiliary or node.op.lower() in target.names:
        return True
    if kind == "call" and node.subgraphs:  # a converter inlines it, and its body is checked too
        return True
    return _has_kind(target, kind) or (kind == "matmul" and bool(node.weights) and _has_kind(target, "dense"))


def _has_kind(target: Target, kind: str) -> bool:
    return not target.kinds.isdisjoint((kind, *kinds.SPECIAL_CASE_OF.get(kind, ())))
