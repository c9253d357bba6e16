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
    """Runs calls on one thread. It uses `SimpleQueue`, since Ctrl+C in `concurrent.futures` can leave a lock held."""

    def __init__(self) -> None:
        self._calls: SimpleQueue[tuple[Callable[[], Any], _Answers] | None] = SimpleQueue()
        threading.Thread(target=self._work, name="netloupe-run", daemon=True).start()

    def call(self, function: Callable[[], _Result], timeout: float = math.inf) -> _Result:
        """Calls `function` on the thread. After a `TimeoutError` it keeps running, and delays the next call."""
        answers: _Answers = SimpleQueue()
        self._calls.put((function, answers))
        deadline = time.monotonic() + timeout
        answer: tuple[_Result, Exception | None] | None = None
        while answer is None:
            if time.monotonic() > deadline:
                raise TimeoutError
            # Wait in short steps: a signal that arrives just before a wait, or on another thread, won't end it.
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
