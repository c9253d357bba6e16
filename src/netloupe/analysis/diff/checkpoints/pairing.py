"""Compares two checkpoints' tensors by name, a chunk at a time, and their modules if they have any."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from netloupe.analysis.diff.checkpoints.sides import Side
from netloupe.analysis.diff.comparing.groups import Findings
from netloupe.analysis.diff.comparing.weights import compare_constants
from netloupe.analysis.diff.matches import Draft
from netloupe.analysis.diff.numbers.constants import NO_VALUES, Constant
from netloupe.analysis.diff.result import Change, WeightComparison
from netloupe.model import Node, Tensor, format_shape
from netloupe.model.text import ELIDED, MAX_PANEL_ITEMS, format_value, list_some
from netloupe.progress import Progress

_GROUP_CLASS = re.compile(r"\((\w+)\)$")


class Pairing:
    def __init__(self, left: Side, right: Side) -> None:
        self.sides = left, right
        self.drafts: list[Draft] = []
        self.measured: list[tuple[str, Tensor, WeightComparison, Draft]] = []
        """The pairs whose values differ: the name, the left tensor, the figures, and the match."""
        self.lone: tuple[dict[Node, None], dict[Node, None]] = {}, {}
        """The modules that were removed, and those that were added."""
        self.left_out: tuple[list[str], list[str]] = [], []
        """The names of tensors that the other kind of file does not store, such as tied weights."""
        self._drafts: tuple[dict[Node, Draft], dict[Node, Draft]] = {}, {}
        self._compared: dict[tuple[Tensor, Tensor], Findings] = {}

    def draft(self, ours: Node | None, theirs: Node | None) -> Draft:
        """The match that contains one of these layers, or else a new one. A layer belongs to only one match."""
        known = (drafts.get(node) for drafts, node in zip(self._drafts, (ours, theirs), strict=True) if node)
        draft = next(filter(None, known), None)
        if draft is None:
            self.drafts.append(draft := Draft(left=[], right=[]))
        for drafts, nodes, node in zip(self._drafts, (draft.left, draft.right), (ours, theirs), strict=True):
            if node and node not in drafts:
                drafts[node] = draft
                nodes.append(node)
        return draft

    def compare_modules(self) -> None:
        """Compares the modules' classes and settings, and the classes of the modules that contain them."""
        modules = [side.modules() for side in self.sides]
        reported: set[tuple[str, ...]] = set()
        for key, ours in modules[0].items():
            if theirs := modules[1].get(key):
                draft = self.draft(ours, theirs)
                changes = draft.changes
                if elided := [name for name, value in ours.attributes.items() if _is_elided(value)]:
                    draft.unchecked["settings"] = f"only a part of {list_some(elided)} could be read"
                if ours.op != theirs.op:
                    changes.append(Change("op", "class", ours.op, theirs.op))
                else:
                    changes += _setting_changes(ours.attributes, theirs.attributes)
                changes += _group_changes(ours, theirs, reported)
        for lone, own, others in zip(self.lone, modules, reversed(modules), strict=True):
            lone.update((node, None) for key, node in own.items() if key not in others)

    def compare_tensors(self, progress: Progress) -> None:
        left, right = self.sides
        names = [name for name in left.tensors if name in right.tensors]
        for name in progress(names, len(names), "Comparing weights"):
            ours, theirs = left.tensors[name], right.tensors[name]
            draft, found = self.draft(left.owners[ours], right.owners[theirs]), self._compare(ours, theirs)
            label = ours.label if draft.left or draft.right else name
            weights = [each._replace(name=label) for each in found.weights]
            draft.add(Findings([each._replace(name=label) for each in found.changes], weights, found.unchecked))
            self.measured += ((name, ours, each, draft) for each in weights if found.changes)
        for index, (side, other) in enumerate((self.sides, self.sides[::-1])):
            paired = {side.tensors[name].base or side.tensors[name] for name in names}
            for name, tensor in side.tensors.items():
                if name in other.tensors:
                    continue
                if side.is_left_out_by_design(tensor, other, paired):
                    self.left_out[index].append(name)
                else:
                    self._add_lone(index, name, tensor)
            for node in side.uncounted:
                self._draft_on(index, node).unchecked["weights"] = NO_VALUES

    def _draft_on(self, index: int, node: Node | None) -> Draft:
        return self.draft(None, node) if index else self.draft(node, None)

    def _add_lone(self, index: int, name: str, tensor: Tensor) -> None:
        node = self.sides[index].owners[tensor]
        if self.sides[1 - index].lacks_parts:
            self._draft_on(index, node).unchecked["weights"] = NO_VALUES
        elif node and node not in self._drafts[index]:
            self.lone[index][node] = None
        else:
            shapes = [format_shape(tensor.shape), "none"][:: -1 if index else 1]
            self._draft_on(index, node).changes.append(Change("weights", tensor.label if node else name, *shapes))

    def _compare(self, ours: Tensor, theirs: Tensor) -> Findings:
        """Compares two tensors; tied ones only once. Shapes must be equal, except with GGUF, which drops axes of 1."""
        formats = {side.model.format for side in self.sides}
        if None not in (ours.shape, theirs.shape) and ours.shape != theirs.shape and "gguf" not in formats:
            return Findings([Change("weights", "", format_shape(ours.shape), format_shape(theirs.shape))])
        key = _original(ours), _original(theirs)
        if key not in self._compared:
            self._compared[key] = Findings()
            compare_constants(self._compared[key], ours.label, *(Constant(each.shape, each) for each in key))
        return self._compared[key]

    def unmatched(self) -> list[Node]:
        """The layers that have nothing to compare."""
        sides = zip(self.sides, self._drafts, self.lone, strict=True)
        return [
            node for side, drafts, lone in sides for node in side.graph.nodes if not (node in drafts or node in lone)
        ]


def _original(tensor: Tensor) -> Tensor:
    return tensor.base if tensor.base and tensor.base.shape == tensor.shape else tensor


def _is_elided(value: Any) -> bool:
    if isinstance(value, list | dict):
        return any(map(_is_elided, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and value.endswith(ELIDED)


def _setting_changes(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> Iterator[Change]:
    for name in {**ours, **theirs}:
        values = ours.get(name), theirs.get(name)
        if values[0] != values[1] and repr(values[0]) != repr(values[1]):  # NaN is not equal to itself
            left, right = (format_value(value, MAX_PANEL_ITEMS) for value in values)
            yield Change("attribute", name, left, right, "" if left != right else "differs in digits not shown")


def _group_changes(ours: Node, theirs: Node, reported: set[tuple[str, ...]]) -> Iterator[Change]:
    """Changes of class of the enclosing modules, each reported once. Only a group's title records such a class."""
    for outward, titles in enumerate(zip(reversed(ours.scope), reversed(theirs.scope), strict=False)):
        left, right = (found[1] if (found := _GROUP_CLASS.search(title)) else "container" for title in titles)
        key = ours.scope[: len(ours.scope) - outward]
        is_same_place = titles[0].partition(" ")[0] == titles[1].partition(" ")[0]
        if is_same_place and left != right and key not in reported and "OptimizedModule" not in (left, right):
            reported.add(key)
            if (left, right) != (ours.op, theirs.op):
                yield Change("op", f"class of the module {titles[0].partition(' ')[0]}", left, right)
