"""The progress of a slow transfer, on stderr."""

from __future__ import annotations

import sys
import time

from netloupe import limits
from netloupe.errors import printable

_QUIET_SECONDS = 0.3


class Progress:
    """A progress line on a terminal, which appears if a transfer is slow and is erased when it ends."""

    def __init__(self, name: str, total: int | None) -> None:
        self.done = 0
        self._name = printable(name)[:40]
        self._total = f" of {total / limits.MIB:,.1f}" if total else ""
        self._due = time.monotonic() + _QUIET_SECONDS
        self._width = 0

    def advance(self, count: int) -> None:
        self.done += count
        if time.monotonic() >= self._due and sys.stderr and sys.stderr.isatty():
            self._due = time.monotonic() + _QUIET_SECONDS
            line = f"Fetching {self._name}: {self.done / limits.MIB:,.1f}{self._total} MiB"
            self._width = len(line)
            print(f"\r{line}", end="", file=sys.stderr, flush=True)

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        if self._width:
            print(f"\r{' ' * self._width}\r", end="", file=sys.stderr, flush=True)
