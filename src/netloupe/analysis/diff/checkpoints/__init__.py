"""Compares two checkpoints of one network. Tensors pair by name, and are ranked by how much they have changed."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator, Mapping

from netloupe import advice
from netloupe.analysis.diff.checkpoints.pairing import Pairing
from netloupe.analysis.diff.checkpoints.settings import compare_settings
from netloupe.analysis.diff.checkpoints.sides import Side, paired_sides
from netloupe.analysis.diff.comparing.groups import Findings
from netloupe.analysis.diff.matches import Draft
from netloupe.analysis.diff.result import Change, Diff, Match, Movement
from netloupe.model import Graph, Model, Tensor
from netloupe.model.text import list_some, plural
from netloupe.progress import Progress

_NAMED_AS_IN_PYTORCH = {"pytorch", "safetensors"}
_LEAST_DECIBELS = -6000  # a float holds no larger ratio


def diff_checkpoints(left: Model, right: Model, progress: Progress) -> Diff | None:
    """Compares tensors by name. `None` unless one model is a file of weights whose names the other can share."""
    computing = [model for model in (left, right) if model.semantics is not None]
    if len(computing) == 2 or any(model.format != "pytorch" for model in computing):
        return None
    sides = paired_sides(Side(left, left.graph), Side(right, right.graph))
    has_own_names = not {left.format, right.format} <= _NAMED_AS_IN_PYTORCH
    if has_own_names and sides[0].tensors.keys().isdisjoint(sides[1].tensors):
        return None  # as after a conversion to GGUF; such tensors are paired by their values
    pairing = _compare(*sides, progress)
    whole = _whole_model(*sides)
    notes = list(_notes(pairing))
    notes += _compare_other_parts(left, right, whole, not _differs(pairing), progress)
    if not whole.is_equal:
        pairing.draft(None, None).add(whole)
    drafts = sorted(pairing.drafts, key=lambda draft: draft.left[0].index if draft.left else math.inf)
    matches = {draft: _as_match(draft) for draft in drafts}
    removed, added = (sorted(lone, key=lambda node: node.index) for lone in pairing.lone)
    differences = [
        *(match for match in matches.values() if match.changes),
        *(Match([node], []) for node in removed[:1]),
    ]
    first = min(differences, key=lambda match: match.left[0].index if match.left else math.inf, default=None)
    return Diff(
        list(matches.values()),
        removed,
        added,
        first or (Match([], added[:1]) if added else None),
        pairing.unmatched(),
        notes=notes,
        moved=_ranking(pairing, matches),
    )


def with_ranking(result: Diff, left: Model, right: Model, progress: Progress) -> Diff:
    """Adds the ranking of changed tensors to the diff of two PyTorch graphs, which itself compares folded weights."""
    has_moved = any(change.kind == "weights" for match in result.changed for change in match.changes)
    if not has_moved or not left.format == right.format == "pytorch":
        return result
    pairing = _compare(*paired_sides(Side(left, left.graph), Side(right, right.graph)), progress)
    by_layer = {node: match for match in result.changed for node in match.left}
    matches = {draft: by_layer[draft.left[0]] for draft in pairing.drafts if draft.left and draft.left[0] in by_layer}
    return dataclasses.replace(result, moved=_ranking(pairing, matches))


def _compare(left: Side, right: Side, progress: Progress) -> Pairing:
    pairing = Pairing(left, right)
    if left.is_tree and right.is_tree:
        pairing.compare_modules()
    pairing.compare_tensors(progress)
    return pairing


def _differs(pairing: Pairing) -> bool:
    return any(pairing.lone) or any(draft.changes for draft in pairing.drafts)


def _as_match(draft: Draft) -> Match:
    reason, is_setting = "; ".join(draft.unchecked.values()), "settings" in draft.unchecked
    if is_setting and "weights" in draft.unchecked:
        return Match(draft.left, draft.right, draft.changes, draft.weights, reason, "settings and weights")
    return Match(draft.left, draft.right, draft.changes, draft.weights, reason, "settings" if is_setting else "weights")


def _ranking(pairing: Pairing, matches: Mapping[Draft, Match]) -> list[Movement]:
    ranked = [
        (tensor, Movement(name, _relative(each.snr), each, matches[draft]))
        for name, tensor, each, draft in pairing.measured
        if draft in matches
    ]
    return [movement for _, movement in sorted(ranked, key=lambda entry: _rank(*entry))]


def _rank(tensor: Tensor, movement: Movement) -> tuple[int, float]:
    """A sort key. Tensors that began as zeros and counters come last, because their relative changes would dominate."""
    if tensor.dtype == "int64" and tensor.size == 1:
        return 2, 0
    return (1, -movement.comparison.max_difference) if movement.is_from_zero else (0, -movement.relative)


def _relative(snr: float) -> float:
    return 10 ** (-snr / 20) if snr > _LEAST_DECIBELS else math.inf


def _whole_model(left: Side, right: Side) -> Findings:
    """The differences that belong to no single module, such as those of config.json or of the model's class."""
    found = compare_settings(left.model, right.model)
    if left.has_layers and right.has_layers and not (left.is_tree and right.is_tree):
        found.unchecked["settings"] = "only one of the files has wiring, so their layers can't be compared"
    if left.is_tree and right.is_tree and not (left.dropped or right.dropped):
        ours, theirs = (side.model.metadata.get("class", "").rpartition(".")[2] for side in (left, right))
        if ours != theirs and not any(node.name == ours for node in left.graph.nodes[:1]):
            found.changes.append(Change("op", "class", ours, theirs))
    if {left.model.format, right.model.format} == {"pytorch"} and not (left.graph.nodes or right.graph.nodes):
        found.unchecked["weights"] = "neither file holds a tensor"
    return found


def _compare_other_parts(left: Model, right: Model, whole: Findings, is_same: bool, progress: Progress) -> list[str]:
    """Compares extra copies of the weights, such as a moving average, which may be deployed. Returns notes."""
    ours, theirs = (_other_parts(model) for model in (left, right))
    passed_over = []
    for name in {**ours, **theirs}:
        if not (is_same and name in ours and name in theirs) or _is_training_state(ours[name]):
            passed_over.append(name)
            continue
        pairing = _compare(*paired_sides(Side(left, ours[name]), Side(right, theirs[name])), progress)
        if _differs(pairing):
            count = sum(bool(draft.changes) for draft in pairing.drafts) + sum(map(len, pairing.lone))
            whole.changes.append(Change("weights", name, "", "", f"this part differs in {plural(count, 'module')}"))
        for draft in pairing.drafts:
            whole.unchecked |= draft.unchecked
    if not passed_over:
        return []
    return [f"These parts of a checkpoint were not compared: {list_some(passed_over)}. {advice.COMPARE_PART}"]


def _other_parts(model: Model) -> dict[str, Graph]:
    """A checkpoint's other top-level graphs, by name. Empty if the user has picked one with `--graph`."""
    is_checkpoint = model.graph is model.graphs[0]
    return {graph.name: graph for graph in model.graphs[1:] if is_checkpoint and graph.parent is None}


def _is_training_state(graph: Graph) -> bool:
    return all(tensor.role == "constant" for tensor in graph.weights)


def _notes(pairing: Pairing) -> Iterator[str]:
    left, right = pairing.sides
    for word, side, left_out in zip(("left", "right"), pairing.sides, pairing.left_out, strict=True):
        if side.dropped:
            yield f"The {word} names were compared without {' and '.join(map(repr, side.dropped))}."
        if left_out:
            yield f"The other kind of file does not store the {word}'s tied or computed {list_some(left_out)}."
    if left.has_layers != right.has_layers:
        yield f"The {'right' if left.has_layers else 'left'} file has no layers, so only tensors were compared."
    elif left.is_tree and right.is_tree:
        yield "The modules' code is in neither file, and is taken to be the same."
    if bool(left.model.settings) != bool(right.model.settings):
        yield f"Only the {'left' if left.model.settings else 'right'} has a config.json, so that was not compared."
