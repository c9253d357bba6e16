"""Which layers a net has in a given phase, at a given level and with given stages."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from netloupe.formats.caffe.net import Layer, Net
from netloupe.formats.caffe.records import Fields, as_list


class State(NamedTuple):
    phase: str
    level: int = 0
    stages: frozenset[str] = frozenset()


def state_of(net: Net, phase: str, stages: Iterable[str], preset: Fields) -> State:
    """A net's state in a phase. `preset` is a solver's state for it, whose stages the user's stages replace."""
    own = net.fields.get("state", {})
    level = preset.get("level", own.get("level", 0))
    chosen = frozenset(stages) or frozenset(preset.get("stage", ()))
    return State(phase, level if isinstance(level, int) else 0, chosen | frozenset(own.get("stage", ())))


def select(layers: Sequence[Layer], state: State) -> list[Layer]:
    return [layer for layer in layers if _is_kept(layer, state)]


def stages_that_add(layer: Layer, state: State) -> list[str]:
    """The stages that would bring in a layer that this state leaves out."""
    for rule in _rules(layer, "include"):
        stages = as_list(rule.get("stage"))
        if _matches(rule, state._replace(stages=frozenset(map(str, stages)))):
            return [stage for stage in map(str, stages) if stage not in state.stages]
    return []


def known_stages(net: Net) -> list[str]:
    rules = [rule for layer in net.layers for key in ("include", "exclude") for rule in _rules(layer, key)]
    return sorted({str(stage) for rule in rules for key in ("stage", "not_stage") for stage in as_list(rule.get(key))})


def unwritten_bottoms(net: Net, layers: Sequence[Layer]) -> set[str]:
    written = set(net.fields.get("input", ()))
    missing: set[str] = set()
    for layer in layers:
        missing.update(name for name in layer.bottoms if name not in written)
        written.update(layer.tops)
    return missing


def _rules(layer: Layer, key: str) -> list[Fields]:
    return [rule for rule in as_list(layer.attributes.get(key)) if isinstance(rule, dict)]


def _is_kept(layer: Layer, state: State) -> bool:
    if include := _rules(layer, "include"):
        return any(_matches(rule, state) for rule in include)
    return not any(_matches(rule, state) for rule in _rules(layer, "exclude"))


def _matches(rule: Fields, state: State) -> bool:
    lowest, highest = rule.get("min_level"), rule.get("max_level")
    return (
        rule.get("phase", state.phase) == state.phase
        and not (isinstance(lowest, int) and state.level < lowest)
        and not (isinstance(highest, int) and state.level > highest)
        and state.stages.issuperset(map(str, as_list(rule.get("stage"))))
        and state.stages.isdisjoint(map(str, as_list(rule.get("not_stage"))))
    )
