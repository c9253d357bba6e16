"""Tracking changes to lists, dicts and objects, so that those made in a branch or a loop's body can be undone."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from netloupe import budget
from netloupe.formats.pytorch.script.values import NotFollowedError, Steps

Container = list[Any] | dict[Any, Any]
C = TypeVar("C", bound=Container)


class Journal:
    """The containers used during one trial. They are keyed by `id`, so the journal keeps them alive."""

    def __init__(self) -> None:
        self.made: dict[int, Container] = {}
        self.changed: dict[int, Container] = {}
        """The changed containers that existed before the journal began."""
        self.before: dict[int, Container] = {}
        self.after: dict[int, Container] = {}
        self.read: set[int] = set()
        """The lists that were used in any way but by appending to them."""


class Heap:
    def __init__(self) -> None:
        self._journals: list[Journal] = []
        self._fixed: dict[int, Container] = {}
        self._with_steps: dict[int, Container] = {}

    def made(self, container: C) -> C:
        if self._journals:
            self._journals[-1].made[id(container)] = container
        return container

    def note_read(self, container: Container) -> None:
        if self._journals:
            self._journals[-1].read.add(id(container))

    def append_steps(self, items: list[Any], steps: Steps) -> None:
        self.will_change(items)
        items.append(steps)
        self._with_steps[id(items)] = items

    def has_steps(self, value: Any) -> bool:
        if id(value) not in self._with_steps:
            return False
        budget.spend(len(value) // 8)
        return any(isinstance(item, Steps) for item in value)

    def fix(self, container: Container) -> None:
        """Freeze a container that may be an alias of another, since changes to it can't be followed."""
        self._fixed[id(container)] = container

    def will_change(self, container: Container) -> None:
        key = id(container)
        if key in self._fixed:
            raise NotFollowedError("it changes a list or dict that a branch or a loop has picked")
        if self._journals and key not in (journal := self._journals[-1]).made and key not in journal.changed:
            budget.spend(len(container))
            journal.changed[key], journal.before[key] = container, container.copy()

    def replace(self, container: Container, contents: Container) -> None:
        self.will_change(container)
        _fill(container, contents)

    @contextmanager
    def trial(self) -> Iterator[Journal]:
        """Run a block, and then undo its changes to existing containers. The journal records what they had become."""
        self._journals.append(journal := Journal())
        try:
            yield journal
        finally:
            self._journals.pop()
            for key, container in journal.changed.items():
                journal.after[key] = container.copy()
                _fill(container, journal.before[key])
            if self._journals:
                self._journals[-1].made.update(journal.made)
                self._journals[-1].read.update(journal.read)


def _fill(container: Container, contents: Container) -> None:
    container.clear()
    if isinstance(container, list):
        container += contents
    else:
        container.update(contents)
