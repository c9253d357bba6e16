"""The summary of a diff in words, for the terminal and the viewer."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from netloupe.analysis.diff import Diff, Match
from netloupe.analysis.diff.result import Movement
from netloupe.model.text import list_some, plural

_MAX_REASONS = 3


def diff_summary(result: Diff) -> dict[str, str]:
    """The summary's lines by their labels. A line with nothing to say is empty."""
    matches = [match for match in result.matches if match.left and match.right]
    fused = sum(len(m.left) != len(m.right) and all(c.kind != "op" for c in m.changes) for m in matches)
    agreeing = [entry for match in result.matches for entry in match.weights if not entry.is_changed]
    worst = min((entry.snr for entry in agreeing), default=math.inf)
    stored = Counter(f"{e.left_dtype} → {e.right_dtype}" for e in agreeing if e.left_dtype != e.right_dtype)
    closeness = "exactly" if math.isinf(worst) else f"within rounding (worst signal to noise {worst:.0f} dB)"
    plumbing = Counter(node.op for node in result.seen_through).most_common()
    agree = "agrees" if len(agreeing) == 1 else "agree"
    return {
        "Layers": f"{len(matches):,} matched" + (f", {fused:,} of them fused" if fused else ""),
        "Weights": f"{plural(len(agreeing), 'tensor')} {agree} {closeness}" if agreeing else "",
        "Moved": _ranking_summary(result.moved),
        "Storage": ", ".join(f"{count:,} {types}" for types, count in stored.items()),
        "Unchecked": _unchecked_summary(result.unchecked),
        "Ignored": list_some([f"{op}×{count:,}" for op, count in plumbing], 8),
        "Result": _verdict(result),
    }


def group_by_reason(unchecked: Sequence[Match]) -> list[tuple[str, list[Match]]]:
    """Group the unchecked matches by reason, most common first. Each group comes with a line that describes it."""
    groups: dict[tuple[str, str], list[Match]] = defaultdict(list)
    for match in unchecked:
        groups[match.uncompared_part, match.uncompared].append(match)
    ordered = sorted(groups.items(), key=lambda group: -len(group[1]))
    return [(f"{part} of {plural(len(matches), 'layer')}: {why}", matches) for (part, why), matches in ordered]


def _unchecked_summary(unchecked: Sequence[Match]) -> str:
    groups = group_by_reason(unchecked)
    texts = [reason for reason, _ in groups[:_MAX_REASONS]]
    if rest := sum(len(matches) for _, matches in groups[_MAX_REASONS:]):
        texts.append(f"parts of {plural(rest, 'more layer')}")
    return "; ".join(texts)


def _verdict(result: Diff) -> str:
    outputs = result.run.outputs if result.run else ()
    if result.verdict == "different":
        counts = f"{len(result.changed):,} changed, {len(result.removed):,} removed, {len(result.added):,} added"
        failed = sum(bool(output.failure) for output in outputs)
        grounds = [counts] * bool(result.changed or result.removed or result.added)
        grounds += [f"{_some_outputs(failed, len(outputs))} failed"] * bool(failed)
        return f"different: {'; '.join(grounds)}"
    if result.verdict == "same":
        return "no difference"
    parts = Counter(match.uncompared_part for match in result.unchecked)
    texts = [f"the {part} of {plural(count, 'layer')} were not checked" for part, count in parts.items()]
    if unmeasured := sum(bool(output.unmeasured) for output in outputs):
        texts.append(f"{_some_outputs(unmeasured, len(outputs))} could not be measured")
    return f"not fully checked: {'; '.join(texts) or 'there is no output to measure'}"


def _some_outputs(count: int, total: int) -> str:
    return "the output" if total == 1 else f"{count:,} of {total:,} outputs"


def _ranking_summary(moved: Sequence[Movement]) -> str:
    if not moved:
        return ""
    from_zero = sum(each.is_from_zero for each in moved)
    count = plural(len(moved), "tensor") + (f", {from_zero:,} of them from zero" if from_zero else "")
    return f"{count}; most of all {moved[0].name} ({moved[0].amount})"
