"""The operators whose results share memory with their input, and how a change to a view reaches that input."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from netloupe.dialects.aten.signatures import Argument
from netloupe.formats.pytorch.recording.layers import Call
from netloupe.model import Value

_SAME = frozenset(("alias", "detach", "lift_fresh", "requires_grad", "resolve_conj", "resolve_neg"))
_DROPOUTS = frozenset(("dropout", "feature_dropout", "alpha_dropout", "feature_alpha_dropout"))
_RESHAPES = frozenset(("view", "_unsafe_view", "view_as", "squeeze", "unsqueeze", "unflatten"))
_OWN_INVERSES = frozenset(("transpose", "swapaxes", "swapdims", "t", "mT", "numpy_T"))
_SPLITS = frozenset(("split", "split_with_sizes", "chunk", "tensor_split"))
_OTHERS = frozenset(
    (
        *("slice", "select", "narrow", "permute", "unbind", "movedim", "moveaxis", "diagonal", "unfold"),
        *("expand", "expand_as", "broadcast_to", "as_strided", "view_as_real", "view_as_complex", "real", "imag"),
    )
)
_VIEWS = _SAME | _RESHAPES | _OWN_INVERSES | _SPLITS | _OTHERS
_VIEWS_OR_COPIES = frozenset(
    ("reshape", "reshape_as", "flatten", "ravel", "contiguous", "to", "type_as", "cpu", "resize", "resize_as")
)
"""Operators that return either a view or a copy, depending on the strides and types at run time."""


class View(NamedTuple):
    source: Value
    call: Call | None
    """The call that made the view; `None` if the value may instead be a copy."""
    position: int = 0
    result_count: int = 1
    """How many results the call has. The view is the one at `position`."""


Emit = Callable[[str, Mapping[str, Argument]], Value]
"""Adds a layer, given its operator and its arguments by name."""


def is_view(call: Call) -> bool:
    return call.op in _VIEWS or (call.op in _DROPOUTS and not call.arguments.get("train"))


def may_be_view(call: Call) -> bool:
    return call.op in _VIEWS_OR_COPIES and not call.arguments.get("copy")


def written_back(view: View, changed: Value, emit: Emit, parts: Callable[[], list[Value]]) -> Value | None:
    """The source's contents after its view has become `changed`; `None` if they can't be expressed.

    `parts` returns all results of the view's call, as they were before the change.
    """
    if view.call is None:
        return None
    op, arguments = view.call.op, view.call.arguments
    if op in _SAME or op in _DROPOUTS:
        return changed
    if op in _RESHAPES and "dtype" not in arguments:
        return emit("reshape_as", {"input": changed, "other": view.source})
    if op in _OWN_INVERSES:
        return emit(op, {**arguments, "input": changed})
    if op in ("slice", "select"):
        return emit(f"{op}_scatter", {**arguments, "src": changed})
    dim = arguments.get("dim", 0)
    if op == "unbind":
        return emit("select_scatter", {"input": view.source, "src": changed, "dim": dim, "index": view.position})
    if op in _SPLITS:
        tensors = [changed if index == view.position else part for index, part in enumerate(parts())]
        return emit("cat", {"tensors": tensors, "dim": dim})
    start, length, order = arguments.get("start"), arguments.get("length"), arguments.get("dims")
    if op == "narrow" and isinstance(start, int) and isinstance(length, int) and start >= 0:
        return emit(
            "slice_scatter", {"input": view.source, "src": changed, "dim": dim, "start": start, "end": start + length}
        )
    if op == "permute" and isinstance(order, list | tuple):
        axes = [axis % len(order) for axis in order if isinstance(axis, int)]
        if len(axes) == len(order):
            return emit("permute", {"input": changed, "dims": sorted(range(len(axes)), key=axes.__getitem__)})
    return None
