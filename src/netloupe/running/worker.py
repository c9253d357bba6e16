"""A thread that makes blocking calls, so that the caller can give up on them."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

_Result = TypeVar("_Result")
_Answers = SimpleQueue[tuple[Any, Exception | None]]


class Worker:
    """Ctrl+C inside `concurrent.futures` can leave a lock held for good. `SimpleQueue` is safe from that."""

    def __init__(self) -> None:
        self._calls: SimpleQueue[tuple[Callable[[], Any], _Answers] | None] = SimpleQueue()
        threading.Thread(target=self._work, name="netloupe-run", daemon=True).start()

    def call(self, function: Callable[[], _Result], timeout: float = math.inf) -> _Result:
        """After a `TimeoutError` the function is still running, and the next call waits for its end."""
        answers: _Answers = SimpleQueue()
        self._calls.put((function, answers))
        deadline = time.monotonic() + timeout
        answer: tuple[_Result, Exception | None] | None = None
        while answer is None:
            if time.monotonic() > deadline:
                raise TimeoutError
            # In short waits: a signal that comes just before one, or to another thread, does not interrupt it.
            with contextlib.suppress(Empty):
                answer = answers.get(timeout=0.1)
        result, error = answer
        if error:
            raise error
        return result

    def close(self) -> None:
        self._calls.put(None)

    def _work(self) -> None:
        for function, answers in iter(self._calls.get, None):
            try:
                answers.put((function(), None))
            except Exception as error:
                answers.put((None, error))
            del function, answers  # they hold the arrays of a run
