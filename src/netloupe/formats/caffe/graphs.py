"""A net's graphs: one for each phase that differs, and the choice of the main one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from netloupe import advice
from netloupe.errors import InputError
from netloupe.formats import Context
from netloupe.formats.caffe import phases
from netloupe.formats.caffe.findings import listing
from netloupe.formats.caffe.net import Layer, Net
from netloupe.formats.caffe.phases import State
from netloupe.formats.caffe.records import Fields
from netloupe.formats.caffe.wiring import Wiring
from netloupe.model import Finding, Graph


class Plan(NamedTuple):
    """A graph to be built."""

    name: str
    net: Net
    state: State
    layers: list[Layer]


def plan(name: str, net: Net, context: Context, preset: Fields | None = None) -> Plan:
    """Select the layers of one graph. `name` begins with the phase."""
    state = phases.state_of(net, name.partition(" ")[0], context.stages, preset or {})
    return Plan(name, net, state, phases.select(net.layers, state))


def plan_net(net: Net, context: Context) -> list[Plan]:
    stamped = {str(layer.attributes.get("phase")) for layer in net.layers} if net.is_binary else set()
    asked = (context.graph or "").upper()
    if stamped in ({"TRAIN"}, {"TEST"}):  # a snapshot holds just the layers that ran
        phase = stamped.pop()
        return [Plan(asked if asked in ("TRAIN", "TEST") else phase, net, State(phase), net.layers)]
    test, train = plan("TEST", net, context), plan("TRAIN", net, context)
    if test.layers == train.layers:
        return [train if asked == "TRAIN" else test]
    if net.is_binary:
        return [each for each in (test, train) if each.layers == net.layers] or [test, train]
    return [test, train]


def build_graphs(plans: Sequence[Plan], context: Context, wiring: Wiring) -> list[Graph]:
    """Build the planned graphs, with the main graph first."""
    _check_stages(plans, context)
    missing = [phases.unwritten_bottoms(each.net, each.layers) for each in plans]
    asked = (context.graph or "").upper()
    order = sorted(
        range(len(plans)), key=lambda index: (plans[index].name != asked, not plans[index].layers, len(missing[index]))
    )
    return [_build(plans[index], missing[index], index == order[0], wiring) for index in order]


def _build(plan: Plan, missing: set[str], is_main: bool, wiring: Wiring) -> Graph:
    """Build one graph. A bottom whose writer this state excludes becomes an input, unless the main graph is broken."""
    kept = set(plan.layers) if missing else set()
    writers = [layer for layer in plan.net.layers if missing and layer not in kept and missing.intersection(layer.tops)]
    stages = [stage for layer in writers for stage in phases.stages_that_add(layer, plan.state)]
    open_bottoms = {top for layer in writers for top in layer.tops} if stages or not is_main else set()
    if stages:
        lacking = listing(sorted(missing & open_bottoms))
        message = f"graph {plan.name} has no layer that writes {lacking} until {advice.CHOOSE_STAGE}: {listing(stages)}"
        wiring.findings.append(Finding("warning" if is_main else "info", "needs-stage", message))
    return wiring.graph(plan.name, plan.net, plan.layers, open_bottoms)


def _check_stages(plans: Sequence[Plan], context: Context) -> None:
    if context.stages and not any(each.net.damage for each in plans):
        known = [stage for net in dict.fromkeys(each.net for each in plans) for stage in phases.known_stages(net)]
        if known and (unknown := [stage for stage in context.stages if stage not in known]):
            raise InputError(f"{context.name}: has no stage named {unknown[0]}. Its stages: {listing(known)}.")
