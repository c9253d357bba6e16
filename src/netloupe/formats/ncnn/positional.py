"""The parameters of files from before October 2017, which are identified by position instead of by id."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from netloupe.catalog import Attribute, Operator
from netloupe.formats.ncnn.catalog import OperatorExtra
from netloupe.model import Finding

NO_MAGIC = Finding(
    "warning",
    "outdated-format",
    "the file has no magic number, as before October 2017, so today's runtime refuses it. Convert the model again.",
)

Take = Callable[[Attribute | None], Any]
"""Gives the next value, for an attribute or else for an array's length; `None` when there are no more."""


def read_positional(op: str, operator: Operator, take: Take) -> dict[int | str, Any]:
    extra = OperatorExtra.of(operator)
    order = extra.positional if op == operator.name else extra.positional_alias
    parameters: dict[int | str, Any] = {}
    lengths: dict[str, int] = {}
    for step in order.split():
        name = step.lstrip("#*")
        attribute = operator.attribute_by_name.get(name)
        if step.startswith("*"):
            items: list[Any] = []
            parameters[name] = items
            while len(items) < lengths.get(name, 0) and (item := take(attribute)) is not None:
                items.append(item)
        elif step.startswith("#"):
            length = take(None)
            lengths[name] = length if isinstance(length, int) else 0
        elif (value := take(attribute)) is not None:
            parameters[name] = value
    return parameters
