"""Finds stretches of items that repeat, such as "residual block × 16"."""

from __future__ import annotations

import re
from collections.abc import Iterator
from operator import eq
from typing import NamedTuple

from netloupe.analysis.grouping.blocks import block_name
from netloupe.analysis.grouping.skeleton import Draft, Item, Skeleton
from netloupe.catalog.kinds import ACTIVATIONS, CHANNEL_AFFINE

LONGEST_PERIOD = 40
FEWEST_REPEATS = 3
SMALLEST_PLAIN_RUN = 12
"""A repetition of fewer ungrouped layers than this is easier to read without a group."""
LONGEST_RUN = 100


class _Stretch(NamedTuple):
    start: int
    end: int
    period: int


def gather_runs(skeleton: Skeleton, items: list[Item], plain_layers: bool) -> list[Item]:
    """Replaces each repetition with a `Draft`. Without `plain_layers`, only repetitions that include a group."""
    numbers: dict[str, int] = {}
    repeat_keys = [skeleton.nodes[item].op if isinstance(item, int) else "/" + item.repeat_key for item in items]
    tokens = [numbers.setdefault(repeat_key, len(numbers)) for repeat_key in repeat_keys]
    taken = bytearray(len(items))
    runs: dict[int, tuple[int, list[Item]]] = {}
    for start, end, period in sorted(_stretches(tokens), key=lambda s: (s.start - s.end, s.period)):
        start, end = taken.find(0, start, end), taken.rfind(0, start, end) + 1
        count = (end - start) // period
        if start < 0 or count < FEWEST_REPEATS or 1 in taken[start:end]:
            continue
        start = _natural_start(skeleton, items, start, end - count * period)
        end = start + count * period
        is_plain = all(isinstance(item, int) for item in items[start : start + period])
        if not is_plain or (plain_layers and end - start >= SMALLEST_PLAIN_RUN):
            taken[start:end] = b"\1" * (end - start)
            runs[start] = end, [_period_item(skeleton, items[at : at + period]) for at in range(start, end, period)]
    gathered: list[Item] = []
    done = 0
    for start, (end, members) in sorted(runs.items()):
        name = _common_name(skeleton, members[0])
        run = Draft(f"{name} × {len(members):,}", "run", _numbered(name, members, 1), name, len(members))
        gathered += [*items[done:start], run]
        done = end
    return gathered + items[done:]


def _stretches(tokens: list[int]) -> Iterator[_Stretch]:
    for period in range(1, min(LONGEST_PERIOD, len(tokens) // FEWEST_REPEATS) + 1):
        same = bytes(map(eq, tokens, tokens[period:]))
        for match in re.finditer(b"\1{%d,}" % ((FEWEST_REPEATS - 1) * period), same):
            yield _Stretch(match.start(), match.end() + period, period)


def _natural_start(skeleton: Skeleton, items: list[Item], earliest: int, latest: int) -> int:
    """The start of a run, avoiding an activation or a normalisation that only finishes the layer before it."""
    for start in range(earliest, latest + 1):
        item = items[start]
        if not isinstance(item, int) or skeleton.kinds[item] not in ACTIVATIONS | CHANNEL_AFFINE:
            return start
    return earliest


def _period_item(skeleton: Skeleton, period: list[Item]) -> Item:
    if len(period) == 1:
        return period[0]
    name = block_name(skeleton, period, period[-1] if isinstance(period[-1], int) else None)
    if any(not isinstance(item, int) and item.name == name for item in period):
        name = "transformer block" if name == "attention block" else "stage"
    return Draft(name, "period", period, name)


def _common_name(skeleton: Skeleton, item: Item) -> str:
    return skeleton.nodes[item].op if isinstance(item, int) else item.repeat_key


def _numbered(name: str, members: list[Item], first: int) -> list[Item]:
    """A run's items: its members, or parts of 10, 100, 1,000… if there are too many to open at once."""
    length = 1
    while len(members) > length * LONGEST_RUN:
        length *= 10
    items: list[Item] = []
    for at in range(0, len(members), length):
        part, number = members[at : at + length], first + at
        if len(part) > 1:
            names = [item.name for item in (part[0], part[-1]) if isinstance(item, Draft) and item.kind == "scope"]
            title = " – ".join(names) or f"{name} {number:,}–{number + len(part) - 1:,}"
            items.append(Draft(title, "run", _numbered(name, part, number), name, len(part)))
        else:
            if isinstance(part[0], Draft) and part[0].kind != "scope":
                part[0].name = f"{name} {number:,}"
            items += part
    return items
