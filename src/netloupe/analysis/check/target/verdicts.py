"""Decides whether a target's operators can run a layer. A verdict is `True`, `False`, or `None` for unknown."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from netloupe.analysis.check.target.abilities import bare_name
from netloupe.analysis.check.target.names import Entry, own_name
from netloupe.analysis.check.target.needs import Need, doubt_about, needs_of
from netloupe.analysis.check.target.work import Work
from netloupe.catalog import kinds
from netloupe.inference import lowering_of
from netloupe.model import Node
from netloupe.model.text import list_some

Verdict = bool | None


class Gap(NamedTuple):
    """Why a target can't run a layer, or may not be able to."""

    is_certain: bool
    needs: str = ""
    """What the layer needs, if its operator's name does not already say that."""
    reason: str = ""


def _any(verdicts: Iterable[Verdict]) -> Verdict:
    found = set(verdicts)
    return True if True in found else None if None in found else False


def _all(verdicts: Iterable[Verdict]) -> Verdict:
    found = set(verdicts)
    return False if False in found else None if None in found else True


def _entry_does(entry: Entry, work: Work, fused: bool = False) -> Verdict:
    """Whether a listed name can do the work. A name with several meanings gives a verdict only if they agree."""
    verdicts = {_any(each.does(work) for each in meaning if each.is_fused == fused) for meaning in entry.meanings}
    return verdicts.pop() if len(verdicts) == 1 else None


def _main_needs(node: Node, needs: Sequence[Need]) -> list[Need]:
    """A layer's defining operations, as opposed to its fused activation and auxiliary steps."""
    steps = [need for need in needs if not need.is_fused_activation]
    main = [need for need in steps if need.is_of_kind(node.kind)]
    # A convolution can imitate a layer such as an unfold, but that does not show that a target runs the layer.
    if not main and len(steps) == 1 and not steps[0].ways[0][0].kind.endswith("convolution"):
        return steps
    return main


class Judge:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self._own_names = {name for entry in entries for name in entry.own_names}
        self._names = {entry.name for entry in entries}
        self._whole_kinds = {entry.kind for entry in entries}
        self._by_kind: defaultdict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            for kind in {each.kind for meaning in entry.meanings for each in meaning if not each.is_fused}:
                self._by_kind[kind].append(entry)
        self._gaps: dict[object, Gap | None] = {}

    def lists(self, node: Node) -> bool:
        """Whether the target lists this layer's own operator."""
        return own_name(node.operator, node.op) in self._own_names

    def gap(self, node: Node, constants: Sequence[bool]) -> Gap | None:
        """What the target lacks for a layer whose operator is not listed. `constants` flags its constant inputs."""
        key = (node.op, node.kind, node.activation, id(lowering_of(node)), *constants)
        if key not in self._gaps:
            self._gaps[key] = self._judge(node, constants)
        return self._gaps[key]

    def hosts(self, node: Node, constants: Sequence[bool]) -> list[str]:
        """For a layer without a gap, the names of the entries that can do its main work."""
        main = _main_needs(node, needs_of(node, lowering_of(node), constants))
        works = [way[0] for need in main for way in need.ways]
        entries = [entry for work in works for entry in self._by_kind[work.kind] if _entry_does(entry, work)]
        own_kind = [entry for entry in self._by_kind[node.kind] if entry.kind == node.kind]
        return list(dict.fromkeys(entry.name for entry in own_kind or entries if entry.stands_in))

    def _judge(self, node: Node, constants: Sequence[bool]) -> Gap | None:
        if node.operator is None and node.op in self._names:
            return Gap(False, reason="it is a custom layer that only shares its name with the listed operator")
        lowered = lowering_of(node)
        needs = needs_of(node, lowered, constants)
        steps = [need for need in needs if not need.is_fused_activation]
        # Caffe calls its leaky ReLU a ReLU, so that kind is judged by what the layer computes.
        is_of_listed_kind = node.kind in self._whole_kinds and not (node.kind == "relu" and steps)
        main = _main_needs(node, needs)
        if not is_of_listed_kind and (gap := self._main_gap(node, main, doubt_about(node, lowered))):
            return gap
        for need in needs:
            if need.is_fused_activation and (verdict := self._fuses(need, main)) is not True:
                what = f"{node.kind} with the fused activation {need.ways[0][0]}"
                return Gap(verdict is False, what, "" if verdict is False else self._unsure(need))
        if is_of_listed_kind:
            return None
        if rest := [str(need.ways[0][0]) for need in steps if need not in main and not self._does(need, True)]:
            return Gap(False, reason=f"the layer also computes {list_some(rest)}, which is not listed")
        doubt = doubt_about(node, lowered)
        return Gap(False, reason=doubt) if doubt else None

    def _main_gap(self, node: Node, main: Sequence[Need], doubt: str) -> Gap | None:
        """What the target lacks for the layer's defining operations, if anything."""
        for need in main:
            if verdict := self._does(need):
                continue
            work = need.ways[0][0]
            is_named = work.kind == "custom" or bare_name(str(work).replace(" ", "")) == bare_name(node.op)
            what = "" if is_named else str(work)
            if verdict is None:
                return Gap(False, what, doubt or self._unsure(need))
            if need.is_of_kind(node.kind) or node.kind == "relu" or not self._names_of_kind(node.kind):
                near = self._names_of_kind(work.kind)
                return Gap(True, what, f"{list_some(near)} can't compute that" if near else "")
        if main and all(map(self._does, main)):
            return None
        if near := self._names_of_kind(node.kind):
            return Gap(False, reason=doubt or f"{list_some(near)} may compute something else")
        return Gap(True)

    def _does(self, need: Need, is_minor: bool = False) -> Verdict:
        """Whether the target can meet a need. Operators of the model's own format count only for a minor one."""
        return _any(
            _all(
                _any(_entry_does(entry, work) for entry in self._by_kind[work.kind] if is_minor or entry.stands_in)
                for work in way
            )
            for way in need.ways
        )

    def _fuses(self, activation: Need, main: Sequence[Need]) -> Verdict:
        """Whether the activation is listed, or an operator that does the main work can apply it."""
        works = [way[0] for need in main for way in need.ways if len(way) == 1]
        hosts = [entry for work in works for entry in self._by_kind[work.kind] if _entry_does(entry, work)]
        fused = (_entry_does(host, way[0], fused=True) for host in hosts if host.stands_in for way in activation.ways)
        return _any([self._does(activation, True), *fused])

    def _names_of_kind(self, kind: str) -> list[str]:
        """The listed names that are of this kind, or of one that includes it."""
        wider = kinds.SPECIAL_CASE_OF.get(kind, ()) if kind not in kinds.ACTIVATIONS else ()
        entries = (entry for each in (kind, *sorted(wider)) for entry in self._by_kind[each])
        return list(dict.fromkeys(entry.name for entry in entries if entry.stands_in))

    def _unsure(self, need: Need) -> str:
        works = [work for way in need.ways for work in way]
        names = [entry.name for work in works for entry in self._by_kind[work.kind] if _entry_does(entry, work) is None]
        return f"it is not known whether {list_some(list(dict.fromkeys(names)))} can compute that"
