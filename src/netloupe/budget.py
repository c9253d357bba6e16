"""The work budget that bounds the time and memory of opening a model, whatever its files contain.

Opening a model may cost at most `limits.ITEMS` work units, called items. All parsers and companion files share this one
budget, because separate limits on nested lists would multiply.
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
ENTRY = 20  # a step of a path, an array's header, a chunk of a gzip file
LISTED = 2  # an entry in an archive's listing; cheap, so that `limits.ARCHIVE_ENTRIES` can be reached
TAR_HEADER = 8
FILE = 200

# Smaller things are charged in bulk: this many of each cost one item.
NUMBERS = 2  # fixed-width numbers in a packed array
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
    """Charge this thread's work within the block to one budget of `limits.ITEMS`. Nested blocks share the budget."""
    budget = _current.get() or Budget(name)
    token = _current.set(budget)
    try:
        yield budget
    finally:
        _current.reset(token)


def spend(items: int, file: str = "") -> None:
    """Charge `items` to the current budget, or raise LimitError if too few are left.

    Call this before doing the work: a refused charge costs nothing, so the rest of the model can still be read. Outside
    an `opening` block, as when a weight is decoded, each call is checked against the limit on its own.
    """
    budget = _current.get()
    if budget is None:
        limits.ITEMS.check(items, file)
    elif items <= budget.left:
        budget.left -= items
    else:
        budget.place = file or budget.place  # later errors keep naming the file that used up the budget
        raise limits.ITEMS.refusal(budget.place)


def spend_on_named(items: int, name: str) -> None:
    """Charge for a named object, and limit the name's length, since names are copied into messages and other names."""
    budget = _current.get()
    if budget is not None:
        items += len(name) >> 7
        if items > budget.left or len(name) > limits.NAME_LENGTH.most:
            limits.NAME_LENGTH.check(len(name), f"{budget.place}: {name[:40]}…")
            spend(items)
        budget.left -= items
