"""Lists of tensors whose length depends on a size: the parts of a tensor, and what a loop has collected."""

from __future__ import annotations

from typing import Any

from netloupe import budget
from netloupe.formats.pytorch.script import numbers, sizes
from netloupe.formats.pytorch.script.tracer import Tracer
from netloupe.formats.pytorch.script.values import NotFollowedError, Parts, Steps, is_number
from netloupe.model import Value

SPLITS = {
    "chunk": "chunk",
    "unsafe_chunk": "chunk",
    "split": "split",
    "unsafe_split": "split",
    "unbind": "unbind",
}
MAX_PARTS = 4096


def of(tracer: Tracer, op: str, tensor: Value, setting: Any = None, dim: int = 0) -> Parts:
    return Parts(op, tensor, setting, dim, tracer.place, tracer.heap.made([]))


def split(tracer: Tracer, op: str, arguments: list[Any]) -> Parts | None:
    """The symbolic list that a split returns; `None` for forms whose length is clear from the arguments."""
    match SPLITS[op], arguments:
        case "unbind", [Value() as tensor, *rest] if all(type(dim) is int for dim in rest):
            return of(tracer, "unbind", tensor, None, *rest[:1])
        case plain, [Value() as tensor, setting, *rest] if is_number(setting) and all(type(d) is int for d in rest):
            return of(tracer, plain, tensor, setting, *rest[:1])
    return None


def length(tracer: Tracer, parts: Parts) -> Any:
    """The number of parts. For `unbind` it stays computed, so that a loop over time steps works for any size."""
    count = len(parts.items) if parts.is_listed else _count(tracer, parts)
    if parts.op in ("chunk", "split") and count is not None:
        return count
    if parts.op == "chunk":
        raise NotFollowedError("the number of chunks is not known until the model runs")
    size = sizes.size(tracer, parts.tensor, parts.dim)
    if parts.op != "split":
        return size
    return numbers.compute(tracer, "prim::max", numbers.compute(tracer, "__range_length", 0, size, parts.setting), 1)


def _count(tracer: Tracer, parts: Parts) -> int | None:
    shape, setting = tracer.shape(parts.tensor), tracer.known(parts.setting)
    size = shape[parts.dim] if shape and -len(shape) <= parts.dim < len(shape) else None
    if parts.op not in ("chunk", "split"):
        return size if isinstance(size, int) else None
    if not isinstance(setting, int) or setting <= 0:
        return None
    if not isinstance(size, int) or not size:
        return setting if parts.op == "chunk" else None  # an axis that is too short is reported once its size is known
    return -(-size // (setting if parts.op == "split" else -(-size // setting)))


def listed(tracer: Tracer, parts: Parts, count: int | None = None) -> list[Any] | Parts:
    """The parts as a plain list, if their number is known or given."""
    if not parts.is_listed:
        count = _count(tracer, parts) if count is None else count
        if count is None or count > MAX_PARTS:
            return parts
        if parts.op == "tolist":
            return tracer.heap.made([item(tracer, parts, index) for index in range(count)])
        arguments = [parts.tensor, *([] if parts.op == "unbind" else [parts.setting]), parts.dim]
        parts.items += tracer.record(tracer.recorder.resolve(parts.op, arguments), count, parts.place) if count else []
        parts.is_listed = True
    return parts.items


def expand_steps(tracer: Tracer, items: list[Any]) -> None:
    """Replace each `Steps` in a list with its individual tensors, if the number of steps is known."""
    runs = [listed(tracer, of(tracer, "unbind", x.stacked)) if isinstance(x, Steps) else [x] for x in items]
    if not any(isinstance(run, Parts) for run in runs):
        tracer.heap.note_read(items)
        tracer.heap.replace(items, [each for run in runs if isinstance(run, list) for each in run])


def item(tracer: Tracer, parts: Parts, index: Any) -> Any:
    """Select one part where the index, or the number of parts, is not known."""
    if parts.op in ("unbind", "tolist"):
        picked = tracer.emit("select", parts.tensor, parts.dim, index)
        if parts.op == "tolist" and parts.setting not in ("int", "float", "bool"):
            raise NotFollowedError("it turns a tensor into a list of lists")
        return picked if parts.op == "unbind" else numbers.convert(tracer, picked, parts.setting)
    if parts.op == "chunk":
        raise NotFollowedError("it picks a chunk by an index that is not known until the model runs")
    if not (isinstance(index, int) and index >= 0):
        index = numbers.compute(tracer, "remainder", index, length(tracer, parts))
    start = numbers.compute(tracer, "mul", index, parts.setting)
    return tracer.emit("slice", parts.tensor, parts.dim, start, numbers.compute(tracer, "add", start, parts.setting))


def joined(tracer: Tracer, op: str, items: list[Any], dim: int) -> Value:
    """`stack` or `cat` of a list that holds `Steps`."""
    budget.spend(len(items))
    pieces = [_piece(tracer, op, tracer.unboxed(each), dim) for each in items]
    joined: Value = pieces[0] if len(pieces) == 1 else tracer.emit("cat", pieces, dim)
    return joined


def _piece(tracer: Tracer, op: str, item: Any, dim: int) -> Any:
    if not isinstance(item, Steps | Value):
        raise NotFollowedError(f"{op} gets something other than tensors")
    if isinstance(item, Value):
        return tracer.emit("unsqueeze", item, dim) if op == "stack" else item
    axis = dim - 1 if op == "cat" and dim < 0 else dim
    if axis == 0:
        moved = item.stacked
    else:
        moved = (
            tracer.emit("transpose", item.stacked, 0, 1) if axis == 1 else tracer.emit("movedim", item.stacked, 0, axis)
        )
    return moved if op == "stack" else tracer.emit("flatten", moved, axis, axis + 1)
