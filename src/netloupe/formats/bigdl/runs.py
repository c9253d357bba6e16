"""What the reader tells a lowering about a layer whose ports alone don't show how it is connected."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import asdict, replace

from netloupe.catalog import Operator
from netloupe.formats.bigdl.catalog import OperatorExtra
from netloupe.model import Node
from netloupe.rules import Semantics


class Run(NamedTuple):
    """One application of a layer. Inside a MapTable there are several, each with the next few of its ports."""

    inputs: int
    outputs: int | None
    """The number of outputs; `None` for a table of unknown length."""
    passed: range | None = None
    """For a layer that picks elements of a table: which of the inputs it passes on."""


class _LayerExtra(OperatorExtra, frozen=True):
    runs: list[Run] = []
    inexact: str = ""


def runs_of(operator: Operator) -> Sequence[Run]:
    """A layer's runs; empty for a plain layer, which runs once on all its inputs."""
    return operator.extra.runs if isinstance(operator.extra, _LayerExtra) else ()


def inexact_reason(operator: Operator) -> str:
    """The reason that the reader has found why the layer can't be converted, if any."""
    return operator.extra.inexact if isinstance(operator.extra, _LayerExtra) else ""


def note_inexact(node: Node, why: str) -> None:
    if operator := node.operator:
        extra = _LayerExtra(**asdict(OperatorExtra.of(operator)))
        node.operator = replace(operator, extra=replace(extra, inexact=why))


def _own_runs(node: Node, operator: Operator) -> list[Run]:
    """A layer's list of runs. It is in a private copy of the catalogue entry, so no other layer shares the lowering."""
    extra = operator.extra
    if not isinstance(extra, _LayerExtra):
        extra = _LayerExtra(**asdict(OperatorExtra.of(operator)), runs=[])
        node.operator = replace(operator, extra=extra)
    return extra.runs


def note_run(node: Node, run: Run) -> None:
    operator = node.operator
    if operator and operator.rule and (runs_of(operator) or run.outputs is None or run.passed is not None):
        _own_runs(node, operator).append(run)


def note_repetition(node: Node, semantics: Semantics) -> None:
    """Record the layer's current ports as its first run, before it gets the ports of another."""
    operator = node.operator
    if operator is None or runs_of(operator):
        return
    if operator.rule in semantics.lowerings:
        _own_runs(node, operator).append(Run(len(node.inputs), len(node.outputs)))
    elif operator.rule not in ("", "one_to_one", "data_dependent"):  # the common rules know nothing of runs
        keeps_shapes = operator.rule == "same" and len(node.inputs) == len(node.outputs)
        node.operator = replace(operator, rule="one_to_one" if keeps_shapes else "")
