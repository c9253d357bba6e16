"""The settings that a condition can ask of a layer, read from the operations that it is lowered to."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, NamedTuple, get_args

from netloupe import ops
from netloupe.analysis.check.profile.logic import NUMBER, NUMBERS, Type, Unknown
from netloupe.analysis.operations import Operations, input_of, windows_of
from netloupe.catalog import kinds
from netloupe.model import Dim, Node
from netloupe.ops import Step, Window
from netloupe.ops.images import Coordinates
from netloupe.ops.shapes import spatial_sizes

_CONVOLUTIONS = frozenset(["convolution", "deconvolution"])
_WINDOWED = _CONVOLUTIONS | kinds.POOLS
_REDUCING = kinds.REDUCTIONS | {"argmax", "argmin"}
_ALONG_AXES = _REDUCING | {
    *("concat", "stack", "split", "unstack", "softmax", "log_softmax", "gather", "permute", "pad", "reverse"),
    *("squeeze", "layer_norm", "rms_norm", "l2_normalize", "top_k"),
}
_MODES = ("nearest", "linear", "cubic", "constant", "reflect", "symmetric", "edge", "wrap")
_FEATURES = ("coupled_gates", "peepholes", "projection", "gate_norms")
_FREE = Unknown("it depends on a size that is not known")


class Setting(NamedTuple):
    type: Type
    kinds: Collection[str]
    """The kinds of layers that have this setting."""
    read: Callable[[Step], Any]
    """Reads the setting from a step, or returns `None` if that step does not have it."""
    follows_layout: bool = False
    """Whether the setting refers to axes by index, which another format may order differently."""


def _numbers(dims: Iterable[Dim]) -> tuple[int | Unknown, ...]:
    return tuple(dim if isinstance(dim, int) else _FREE for dim in dims)


def _of_windows(read: Callable[[Window], Iterable[Dim]]) -> Callable[[Step], Any]:
    def of_step(step: Step) -> Any:
        windows = windows_of(step)
        if isinstance(step.op, ops.AdaptivePool) and step.op.is_global:
            sizes = spatial_sizes(input_of(step).shape or (None,) * len(step.op.layout), step.op.layout)
            windows = [Window(size) for size in sizes if isinstance(size, int) and size]
            if len(windows) < len(sizes):
                return _FREE
        return _numbers(number for window in windows for number in read(window)) or None

    return of_step


_window_padding = _of_windows(lambda window: (None, None) if window.same else (window.pad_before, window.pad_after))


def _padding(step: Step) -> Any:
    if isinstance(step.op, ops.Pad):
        return _numbers(amount for pair in step.op.amounts for amount in pair)
    return _window_padding(step)


def _groups(step: Step) -> Any:
    if not isinstance(step.op, ops.Conv | ops.ConvTranspose):
        return None
    # Some formats state no groups, and leave them to follow from the input's channels.
    shape = input_of(step).shape
    channels = shape[step.op.layout.index("c")] if shape and len(shape) == len(step.op.layout) else None
    return step.op.groups if step.op.groups > 1 or isinstance(channels, int) else _FREE


def _axes(step: Step) -> Any:
    op, shape = step.op, input_of(step).shape
    axes: Iterable[int] | None
    match op:
        case ops.Transpose():
            return None if op.order is None else tuple(axis for axis, old in enumerate(op.order) if axis != old)
        case ops.Pad():
            return tuple(
                axis if all(isinstance(amount, int) for amount in pair) else _FREE
                for axis, pair in enumerate(op.amounts)
                if pair != (0, 0)
            )
        case ops.Slice():
            axes = [span.axis for span in op.spans]
        case ops.Reduce() | ops.LayerNorm() | ops.LpNorm():
            axes = op.axes
        case ops.Squeeze():
            axes = op.axes or [axis for axis, size in enumerate(shape or ()) if size == 1]
        case ops.Concat() | ops.Split() | ops.Softmax() | ops.Gather() | ops.ArgReduce() | ops.TopK():
            axes = [op.axis]
        case _:
            return None
    if shape is None:
        return _FREE
    return tuple(sorted({axis % len(shape) for axis in (range(len(shape)) if axes is None else axes) if shape}))


def _reduced(step: Step) -> Any:
    axes = _axes(step) if isinstance(step.op, ops.Reduce | ops.ArgReduce) else None
    return _numbers((input_of(step).shape or ())[axis] for axis in axes) if isinstance(axes, tuple) else axes


def _steps(step: Step) -> Any:
    if not isinstance(step.op, ops.Slice) or not (shape := input_of(step).shape):
        return None
    steps = {span.axis % len(shape): span.step for span in step.op.spans}
    return _numbers(steps.get(axis, 1) for axis in range(len(shape)))


def _features(step: Step) -> Any:
    if not isinstance(step.op, ops.Recurrent):
        return None
    peepholes, projection, _, norms = (*step.inputs, *[None] * 8)[7:11]
    used = (step.op.couples_input_and_forget, peepholes, projection, norms)
    return tuple(name for name, is_used in zip(_FEATURES, used, strict=True) if is_used)


def _field(name: str, *classes: type[ops.Op]) -> Callable[[Step], Any]:
    return lambda step: getattr(step.op, name) if isinstance(step.op, classes) else None


SETTINGS: Mapping[str, Setting] = {
    "kernel": Setting(NUMBERS, _WINDOWED, _of_windows(lambda window: [window.kernel])),
    "stride": Setting(NUMBERS, _WINDOWED, _of_windows(lambda window: [window.stride])),
    "dilation": Setting(NUMBERS, _WINDOWED, _of_windows(lambda window: [window.dilation])),
    "padding": Setting(NUMBERS, _WINDOWED | {"pad"}, _padding),
    "groups": Setting(NUMBER, _CONVOLUTIONS, _groups),
    "axes": Setting(NUMBERS, _ALONG_AXES, _axes, follows_layout=True),
    "order": Setting(NUMBERS, ["permute"], _field("order", ops.Transpose), follows_layout=True),
    "reduced": Setting(NUMBERS, _REDUCING, _reduced),
    "steps": Setting(NUMBERS, ["slice"], _steps, follows_layout=True),
    "mode": Setting(Type("word", words=_MODES), ["resize", "pad"], _field("mode", ops.Resize, ops.Pad)),
    "coordinates": Setting(Type("word", words=get_args(Coordinates)), ["resize"], _field("coordinates", ops.Resize)),
    "features": Setting(Type("word", True, _FEATURES), kinds.RECURRENT, _features),
}


def setting_of(name: str, node: Node) -> Any:
    setting, kind, operations = SETTINGS[name], node.kind, Operations(node)
    shape = node.inputs[0].shape if node.inputs else None
    if kind not in setting.kinds and kind not in kinds.VAGUE:
        return Unknown(f"a layer of the kind {kind} has no {name}", is_missing=True)
    # A window's own padding counts, not that of a step which only prepares its input.
    steps = sorted(operations.steps, key=lambda step: not windows_of(step)) if kind in _WINDOWED else operations.steps
    found = next((value for value in map(setting.read, steps) if value is not None), None)
    if found is not None:
        return found
    if name == "steps" and not operations.inexact and shape is not None:  # it takes everything or picks single elements
        return (1,) * len(shape)
    return Unknown(operations.inexact.partition(". ")[0].rstrip(".?") or f"its {name} can't be worked out")
