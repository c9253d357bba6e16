"""Compares two models, in one format or across a conversion. docs/diff.md describes the method.

Each stage has a package: `graph` turns a model into a format-neutral graph of operations, `matching` proposes pairs of
vertices, and `comparing` checks those pairs. `matches.py` then turns the result back into layers. "Left" or "ours" is
the first model, and "right" or "theirs" is the second; as an index, `side` is 0 or 1.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import cast

from netloupe.analysis.diff.checkpoints import diff_checkpoints, with_ranking
from netloupe.analysis.diff.comparing.groups import Findings
from netloupe.analysis.diff.comparing.walk import Walk
from netloupe.analysis.diff.comparing.weights import compare_tensors
from netloupe.analysis.diff.graph.building import build_graphs
from netloupe.analysis.diff.graph.optimizing import optimize_both
from netloupe.analysis.diff.graph.vertices import OperationGraph
from netloupe.analysis.diff.matches import Draft, Matches
from netloupe.analysis.diff.matching import match_by_structure, match_vertices
from netloupe.analysis.diff.numbers.constants import MISFIT
from netloupe.analysis.diff.result import Change, Diff, Match, UncomparedPart, WeightComparison
from netloupe.analysis.diff.sizes import Sizing, sizings
from netloupe.analysis.diff.values import ValuePairs
from netloupe.collector import collector_paused
from netloupe.model import Model, Node, Shape
from netloupe.model.text import list_some
from netloupe.progress import Progress, no_progress

__all__ = ["Change", "Diff", "Match", "WeightComparison", "diff"]

_MAX_DIFFERENCES_TO_RETRY = 64
"""Most differences for which a second matching is tried. Beyond that, a wrong pairing is unlikely to be the cause."""


@collector_paused()
def diff(
    left: Model,
    right: Model,
    *,
    left_shapes: Mapping[str, Shape] | None = None,
    pairs_values: bool = False,
    progress: Progress = no_progress,
) -> Diff:
    """Matches the layers of two models' main graphs, and of their subgraphs, and reports what has changed.

    `left_shapes` gives the input shapes, by name, at which to compare the models. With `pairs_values`, the result also
    lists the pairs of values to compare when both models are run.
    """
    if (by_name := diff_checkpoints(left, right, progress)) is not None:
        return by_name
    compare = functools.partial(_best_diff, left, right, pairs_values, progress)
    result = compare(sizings(left, right, left_shapes or {}))
    # A trial size may be too long for a table of position embeddings, so retry with short sizes.
    if result.verdict == "unchecked" and any(MISFIT in match.uncompared for match in result.unchecked):
        short = [sizing for sizing in sizings(left, right, left_shapes or {}, is_short=True) if sizing.is_trial]
        result = compare(short) if short else result
    return with_ranking(result, left, right, progress)


def _best_diff(left: Model, right: Model, pairs_values: bool, progress: Progress, tried: Iterable[Sizing]) -> Diff:
    results: list[Diff] = []
    for sizing in tried:
        is_converted = left.format != right.format or sizing.channels_last[0] != sizing.channels_last[1]
        is_converted = is_converted and bool(left.semantics or right.semantics)
        build = functools.partial(build_graphs, (left, right), sizing.tables, is_converted)
        compare = functools.partial(_diff_of, sizing, is_converted, pairs_values, progress)
        results.append(first := compare(build()))
        if _may_be_mismatched(first):
            results.append(compare(build(), is_second_try=True))
        if (
            is_converted
            and (_is_rewired(first) or any(c.kind == "op" for match in first.changed for c in match.changes))
            and results[-1].verdict == "different"
            and optimize_both(*(graphs := build()))
        ):
            results.append(compare(graphs))
        if any(result.verdict != "different" for result in results):
            break
    return min(results, key=_difference_count)


def _difference_count(result: Diff) -> int:
    """Scores a result by its differing layers. Unchecked layers count too, so that they can't hide a difference."""
    doubts = sum("settings" in match.uncompared_part for match in result.unchecked)
    changed = sum(max(len(match.left), len(match.right), 1) for match in result.changed)
    return changed + len(result.removed) + len(result.added) + doubts


def _may_be_mismatched(result: Diff) -> bool:
    count = len(result.changed) + len(result.removed) + len(result.added)
    is_worth_it = count <= _MAX_DIFFERENCES_TO_RETRY and (count > 1 or len(result.matches) <= _MAX_DIFFERENCES_TO_RETRY)
    return is_worth_it and _is_rewired(result)


def _is_rewired(result: Diff) -> bool:
    """Whether the result has wiring changes or unpaired layers, which a wrong pairing or an optimisation causes."""
    changes = (change for match in result.changed for change in match.changes)
    return bool(result.removed or result.added) or any(
        each.kind == "wiring" or each.name == "range" for each in changes
    )


def _diff_of(
    sizing: Sizing,
    is_converted: bool,
    pairs_values: bool,
    progress: Progress,
    graphs: tuple[OperationGraph, OperationGraph],
    is_second_try: bool = False,
) -> Diff:
    left, right = graphs[0].model, graphs[1].model
    for pair in sizing.pairs:
        ours, theirs = graphs[0].inputs[pair.left], graphs[1].inputs[pair.right]
        ours.partner, theirs.partner = theirs, ours
    if is_second_try:
        match_by_structure(graphs[0].vertices, graphs[1].vertices)
    else:
        match_vertices(graphs[0].vertices, graphs[1].vertices, is_converted)
    walk = Walk(*graphs, sizing, is_converted)
    walk.run(progress)
    found = Matches(graphs, walk.edges, progress)
    drafts = [*found.drafts, *_loose_weights(left, right)]
    if sizing.is_trial:
        _mark_skipped_branches(drafts, graphs)
    places = _places(drafts, graphs)
    drafts.sort(key=places.__getitem__)
    values = ValuePairs(graphs, walk.edges) if pairs_values else None
    matches = [_as_match(draft, values) for draft in drafts]
    removed, added = (
        sorted(lone, key=graph.positions.__getitem__) for lone, graph in zip(found.lone, graphs, strict=True)
    )
    shown = [{*removed, *(n for d in drafts for n in d.left)}, {*added, *(n for d in drafts for n in d.right)}]
    notes = list(sizing.notes)
    if names := walk.ends.other_layouts:
        notes.append(f"The channels come first in one model and last in the other at {list_some(names)}.")
    for ours_give, theirs_give in walk.other_empty_rows:
        notes.append(
            "The attention mask lets each query see some key. For one that sees none, as with padding on the left, "
            f"the softmax gives {ours_give} in {left.name} and {theirs_give} in {right.name}."
        )
    for graph in graphs:
        if graph.has_reset_state:
            notes.append(
                f"{graph.model.name} keeps recurrent state between runs. It was compared as just after a reset."
            )
    shapes = [{value.name: shape for value, shape in side.items()} for side in sizing.shapes]
    return Diff(
        matches,
        removed,
        added,
        _first_divergence(matches, [places[draft] for draft in drafts], removed, added, graphs),
        [node for graph, own in zip(graphs, shown, strict=True) for node in graph.positions if node not in own],
        values.of(pair[:2] for pair in sizing.pairs) if values else (),
        values.of(walk.ends.outputs) if values else (),
        (shapes[0], shapes[1]),
        notes,
    )


def _loose_weights(left: Model, right: Model) -> list[Draft]:
    """Compares two files that hold only tensors and no layers. Empty for any other pair of files."""
    ours, theirs = left.graph, right.graph
    if ours.nodes or theirs.nodes or not (ours.loose_weights or theirs.loose_weights):
        return []
    draft = Draft(left=[], right=[])
    compare_tensors(draft, ours.loose_weights, theirs.loose_weights)
    return [draft]


def _mark_skipped_branches(drafts: Sequence[Draft], graphs: Sequence[OperationGraph]) -> None:
    skipping = {node for graph in graphs for node in graph.with_skipped_branch}
    for draft in drafts if skipping else ():
        if not skipping.isdisjoint([*draft.left, *draft.right]):
            draft.unchecked.setdefault("settings", "one of its branches runs only for other input sizes")


def _places(drafts: Sequence[Draft], graphs: Sequence[OperationGraph]) -> dict[Draft, int]:
    """Each match's position in the left model. Inputs come first; outputs and right-only layers come last."""
    positions = graphs[0].positions

    def place(draft: Draft) -> int:
        if draft.left:
            return positions[draft.left[0]]
        return -1 if any(change.name.startswith("input") for change in draft.changes) else len(positions)

    return {draft: place(draft) for draft in drafts}


def _as_match(draft: Draft, values: ValuePairs | None) -> Match:
    reason, part = _unchecked(draft) if draft.unchecked else ("", "weights")
    if values is None:
        return Match(draft.left, draft.right, draft.changes, draft.weights, reason, part)
    pairs = values.read_by(draft.left, draft.right), values.written_by(draft.left, draft.right)
    return Match(draft.left, draft.right, draft.changes, draft.weights, reason, part, *pairs)


def _unchecked(found: Findings) -> tuple[str, UncomparedPart]:
    parts: list[str] = [part for part in ("settings", "weights") if part in found.unchecked] or ["ranges"]
    return "; ".join(dict.fromkeys(found.unchecked[part] for part in parts)), cast(
        "UncomparedPart", " and ".join(parts)
    )


def _first_divergence(
    matches: Sequence[Match],
    places: Sequence[int],
    removed: Sequence[Node],
    added: Sequence[Node],
    graphs: Sequence[OperationGraph],
) -> Match | None:
    """The first place where the models diverge. A change of shape or type counts only if nothing else differs."""
    found = [
        (all(change.kind in ("shape", "dtype") for change in match.changes), place, match)
        for match, place in zip(matches, places, strict=True)
        if match.changes
    ]
    found += [(False, graphs[0].positions[node], Match([node], [])) for node in removed[:1]]
    for node in added[:1]:
        positions = graphs[1].positions
        earlier = [
            (positions[m.right[0]], place) for m, place in zip(matches, places, strict=True) if m.left and m.right
        ]
        before = max((each for each in earlier if each[0] < positions[node]), default=(0, -1))
        found.append((False, before[1] + 1, Match([], [node])))
    return min(found, key=lambda entry: entry[:2])[2] if found else None
