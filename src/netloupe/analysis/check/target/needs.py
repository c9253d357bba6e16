"""What a target must be able to do to run a layer, read from the operations that the layer is lowered to."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from netloupe import ops
from netloupe.analysis.check.target.work import Work, step_works
from netloupe.catalog import kinds
from netloupe.model import Node
from netloupe.ops import Lowered, Slot, Step

_RESHAPES = (ops.Reshape, ops.Flatten, ops.Squeeze, ops.Unsqueeze)
# Next to another operation, these only adapt the layout or the storage type, as each format does differently.
_ADAPTERS = (*_RESHAPES, ops.Transpose, ops.Cast, ops.ShapeOf, ops.ReadState, ops.WriteState)
_ROUNDING = (ops.Quantize, ops.Dequantize, ops.ChooseScale)
_CONTROL = (ops.If, ops.While, ops.Loop, ops.Scan)


class Need(NamedTuple):
    """One operation of a layer, with the ways in which a target could run it."""

    ways: tuple[tuple[Work, ...], ...]
    """The alternatives, the simplest first. Any one will do, but each `Work` in it needs an operator."""
    is_fused_activation: bool = False

    def is_of_kind(self, kind: str) -> bool:
        """Whether this is the defining operation of a layer of this kind."""
        related = {kind} if kind in kinds.ACTIVATIONS else {kind, *kinds.SPECIAL_CASE_OF.get(kind, ())}
        return any(way[0].kind in related for way in self.ways)


def needs_no_operator(node: Node, lowered: Lowered, constants: Sequence[bool]) -> bool:
    """Whether a layer only passes its input through, or gives a result that is known before the model runs."""
    if node.operator is None or node.subgraphs:
        return False
    results = [value for value in node.outputs if not value.absent]
    if results and all(value.constant is not None or _are_numbers(value.fact.contents) for value in results):
        return True
    if lowered.inexact:
        return node.kind == "identity"
    reads_only_constants = bool(constants) and all(constants)
    return (reads_only_constants or node.kind in kinds.PASS_THROUGH) and changes_nothing(lowered, constants)


def changes_nothing(lowered: Lowered, constants: Sequence[bool]) -> bool:
    """Whether a layer's settings make it a copy, as a scale by 1 is."""
    return not lowered.inexact and not _run_time_steps(lowered, constants)


def _are_numbers(contents: Sequence[object] | None) -> bool:
    return contents is not None and all(isinstance(element, int | float) for element in contents)


def needs_of(node: Node, lowered: Lowered, constants: Sequence[bool]) -> list[Need]:
    """The operations that a target needs for a layer. `constants` says which of its inputs are constants."""
    if node.kind in kinds.RESHAPES:
        permutes = [Need(((Work("permute"),),))] if any(lowered.steps_of(ops.Transpose)) else []
        return [Need(((Work(node.kind),), (Work("reshape"),))), *permutes]
    steps = [pair for pair in _run_time_steps(lowered, constants) if not isinstance(pair[0].op, ops.Opaque)]
    if node.kind in kinds.RECURRENT:  # the other steps only join states and directions
        steps = [pair for pair in steps if isinstance(pair[0].op, ops.Recurrent | ops.Dense)] or steps
    needs, essential = _needs(node, steps), steps
    for minor in (_ADAPTERS, _ROUNDING):
        essential = [pair for pair in essential if not isinstance(pair[0].op, minor)] or essential
    # Drop the minor steps only if the defining one remains. In a stack made of reshapes and a concat, all count.
    if any(need.is_of_kind(node.kind) for need in _needs(node, essential)):
        needs = _needs(node, essential)
    if not needs and not lowered.inexact:  # a layer with no effect still needs its operator
        needs.append(Need(((Work(node.kind),),)))
    if node.activation and not any(need.is_fused_activation for need in needs):
        needs.append(Need(((Work(node.activation),),), is_fused_activation=True))
    return needs


def _needs(node: Node, steps: Sequence[tuple[Step, list[bool]]]) -> list[Need]:
    needs = (
        Need(tuple(step_works(step, fixed)), bool(node.activation) and isinstance(step.op, ops.Activation | ops.Clip))
        for step, fixed in steps
    )
    return list(dict.fromkeys(needs))


def doubt_about(node: Node, lowered: Lowered) -> str:
    """Why a layer may need more than `needs_of` lists. Empty if that list is complete."""
    # A reshape is a reshape whatever its sizes are, and the layers in a body are judged separately.
    is_plain = node.kind in kinds.RESHAPES or any(isinstance(step.op, _CONTROL) for step in lowered.steps)
    return "" if is_plain and node.operator else lowered.inexact.partition(". ")[0].rstrip(".?")


def _run_time_steps(lowered: Lowered, constants: Sequence[bool]) -> list[tuple[Step, list[bool]]]:
    """The steps that compute on activations, each with a flag for every operand that says whether it is constant."""
    fixed_steps: set[int] = set()

    def is_fixed(slot: Slot | None) -> bool:
        if slot is None or slot.source == "weight":
            return True
        return constants[slot.index] if slot.source == "input" else slot.index in fixed_steps

    def walk() -> Iterator[tuple[Step, list[bool]]]:
        for index, step in enumerate(lowered.steps):
            fixed = [is_fixed(slot) for slot in step.inputs]
            if all(fixed) and not isinstance(step.op, (*_CONTROL, ops.ReadState)):
                fixed_steps.add(index)
            elif not _is_copy(step, lowered):
                yield step, fixed

    return list(walk())


def _is_copy(step: Step, lowered: Lowered) -> bool:
    """Whether a step is a copy, or a clip that only keeps quantised codes or indices within their range."""
    if not isinstance(step.op, ops.Clip):
        return isinstance(step.op, ops.Identity)
    source = step.inputs[0]
    if source and source.source == "step" and isinstance(lowered.steps[source.index].op, ops.Quantize):
        return True
    return step.op.high < math.inf and any(
        step.outputs[0] == gather.inputs[1] for _, gather in lowered.steps_of(ops.Gather)
    )
