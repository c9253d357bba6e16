"""YOLO9000's tree of classes: a companion with a class's name and its parent's index on each line."""

from __future__ import annotations

from itertools import groupby

from netloupe import budget
from netloupe.errors import LimitError, ModelError
from netloupe.formats import Context
from netloupe.formats.darknet.remarks import quoted
from netloupe.formats.darknet.settings import Settings
from netloupe.formats.darknet.text import leading_integer
from netloupe.storage.text import read_text

_GROUP_COST = 40
"""The `budget` cost of each run of siblings, which becomes an operation."""


class Trees:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._siblings: dict[str, list[int] | str] = {}
        """For each tree file, the lengths of the runs of classes with one parent, or why it can't be read."""

    def attach(self, settings: Settings) -> None:
        name = settings.attributes["tree"]
        if name not in self._siblings:
            self._siblings[name] = self._read(name)
        siblings = self._siblings[name]
        if isinstance(siblings, str):
            message = f"its tree {quoted(name)} {siblings}, so the layer has shapes but is not converted."
            settings.remark(settings.offsets["tree"], "warning", "companion-ignored", message)
        else:
            budget.spend(_GROUP_COST * len(siblings))
            settings.attributes["siblings"] = siblings

    def _read(self, name: str) -> list[int] | str:
        # The path is relative to where Darknet is run, which is seldom the folder of the cfg file.
        source = self._context.companion(name, name.replace("\\", "/").rpartition("/")[2])
        if source is None:
            return "is not in or below the model's folder"
        try:
            lines = read_text(source).removesuffix("\n").split("\n")
        except LimitError:
            raise
        except ModelError:
            return "can't be read"
        budget.spend(budget.VALUE * len(lines), source.name)
        parents = []
        for number, line in enumerate(lines, 1):
            parent, is_plain = leading_integer([*line.split(maxsplit=2), "", ""][1])
            if not is_plain:
                return f"has no name and parent on its line {number}"
            parents.append(parent)
        return [sum(1 for _ in run) for _, run in groupby(parents)]
