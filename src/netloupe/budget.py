"""The count that bounds the time and memory of opening a model, whatever its files are made of.

Limits on single lists would multiply, so all parsers and all companions of one opening draw on one count.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from netloupe import limits

# One item is about the cost of parsing one field, up to a microsecond. These are the costs of larger things.
RECORD = 4  # a message, block, table, object or list
VALUE = 3
TENSOR = 8
LAYER = 10
GRAPH = 40
ENTRY = 20  # a step of a path, an array's header, a piece of a gzip file
LISTED = 2  # an entry in an archive's list. It is cheap, so that `limits.ARCHIVE_ENTRIES` can be reached
TAR_HEADER = 8
FILE = 200

# How many of each cost one item.
NUMBERS = 2  # of one width, side by side
TEXT_BYTES = 32
UNPACKED_BYTES = 400


class Budget:
    __slots__ = ("left", "place")

    def __init__(self, place: str) -> None:
        self.left = limits.ITEMS.most
        self.place = place


_current: ContextVar[Budget | None] = ContextVar("budget", default=None)


@contextmanager
def opening(name: str) -> Iterator[Budget]:
    """Count all that this thread spends meanwhile against `limits.ITEMS`. One within another shares its count."""
    budget = _current.get() or Budget(name)
    token = _current.set(budget)
    try:
        yield budget
    finally:
        _current.reset(token)


def spend(items: int, file: str = "") -> None:
    """Call it before the work where the count is known: what is refused costs nothing, so the rest can be shown.

    Outside an opening, as when a weight is decoded, each call is held to the limit on its own.
    """
    budget = _current.get()
    if budget is None:
        limits.ITEMS.check(items, file)
    elif items <= budget.left:
        budget.left -= items
    else:
        budget.place = file or budget.place  # a companion that has used all up stays the one to blame
        raise limits.ITEMS.refusal(budget.place)


def spend_on_named(items: int, name: str) -> None:
    """Names are copied into messages and into the names of parts, so their length has a limit of its own."""
    budget = _current.get()
    if budget is not None:
        items += len(name) >> 7
        if items > budget.left or len(name) > limits.NAME_LENGTH.most:
            limits.NAME_LENGTH.check(len(name), f"{budget.place}: {name[:40]}…")
            spend(items)
        budget.left -= items
