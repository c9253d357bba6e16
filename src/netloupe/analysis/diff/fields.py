"""An operation's fields in a form that is equal wherever the result is, whatever the layout of its input."""

from __future__ import annotations

import math
from collections.abc import Iterable

from msgspec.structs import asdict

from netloupe import ops
from netloupe.analysis.diff.activations import activation_settings
from netloupe.analysis.diff.frames import Frame
from netloupe.analysis.diff.result import IncomparableError
from netloupe.model import Dim

_SHOWN_BY_SHAPES = ("layout", "kernel_layout", "has_batch", "broadcasts", "keeps_axes", "keeps_axis", "outputs", "macs")
_NEGLIGIBLE_NORM = 1.1e-5
"""Each format guards against dividing by zero with a number of its own, of up to this."""
_ENDLESS = 2**31 - 1


def has_axes(op: ops.Op) -> bool:
    """Whether its fields can be read only with a frame."""
    if isinstance(op, ops.PRelu):
        return False
    by_position = isinstance(op, ops.Pad | ops.Slice | ops.Tile | ops.Transpose | ops.DepthToSpace | ops.SpaceToDepth)
    return by_position or hasattr(op, "axes") or hasattr(op, "axis")


def fields_of(step: ops.Step, frame: Frame) -> dict[str, object]:
    """By the names that a report shows. A field that is not named here is compared as it stands."""
    op = step.op
    fields = {name.replace("_", " "): value for name, value in asdict(op).items() if name not in _SHOWN_BY_SHAPES}
    if isinstance(axis := fields.get("axis"), int):
        fields["axis"] = frame.name(axis)
    if "axes" in fields:
        fields["axes"] = _names(frame, range(len(frame.names)) if fields["axes"] is None else fields["axes"])
    match op:
        case ops.Activation() | ops.Clip():
            return activation_settings(op)
        case ops.Pad():
            amounts = [frame.along(i, f"{_known(a)}+{_known(b)}") for i, (a, b) in enumerate(op.amounts) if a or b]
            value = {"value": op.value} if op.mode == "constant" else {}
            return {"padding": _listed(amounts), **({"mode": op.mode, **value} if amounts else {})}
        case ops.Slice():
            return {"range": _listed(filter(None, (_span_text(span, frame) for span in op.spans)))}
        case ops.Tile():
            return {"repeats": _listed(frame.along(i, _known(n)) for i, n in enumerate(op.repeats) if n != 1)}
        case ops.Transpose():
            return {"order": ", ".join(name for name in map(frame.name, op.order) if name in frame.order)}
        case ops.Split():  # the shapes of the outputs show the sizes that are left open
            fields["sizes"] = op.sizes if all(isinstance(size, int) for size in op.sizes) else None
            return {name: value for name, value in fields.items() if value is not None}
        case ops.DepthToSpace() | ops.SpaceToDepth():
            shallow = 1 if isinstance(op, ops.SpaceToDepth) else math.prod(op.block)
            order = "by channel, then place" if op.channels_first else "by place, then channel"
            return {"block": op.block} | ({} if frame.size(op.layout.index("c")) == shallow else {"order": order})
        case ops.GroupNorm() if op.groups in (None, frame.size(op.axis)):
            fields["groups"] = "one for each channel"
        case ops.LpNorm() if abs(op.epsilon) ** (1 / max(op.p, 1) if "sum" in op.epsilon_use else 1) < _NEGLIGIBLE_NORM:
            fields["epsilon"] = 0.0
            del fields["epsilon use"]
        case ops.PRelu():  # it may be left to broadcasting, so it is compared with the slope
            del fields["axis"]
        case ops.Attention() if op.scale is None:
            query = step.inputs[0].shape if step.inputs[0] else None
            fields["scale"] = (_known(query[-1] if query else None) or 1) ** -0.5
        case ops.Recurrent():
            usual = {"rnn": "tanh", "gru": "sigmoid, tanh", "lstm": "sigmoid, tanh, tanh"}[op.cell]
            named = (f"{a.function} {a.alpha:g} {a.beta:g}".removesuffix(" 0 0") for a in op.activations)
            fields["activations"] = ", ".join(named) or usual
            if not isinstance(op.hidden_size, int):
                del fields["hidden size"]
        case ops.Einsum():
            letters = dict.fromkeys(filter(str.isalpha, op.equation))
            renamed = {ord(letter): ord("a") + index for index, letter in enumerate(letters)}
            fields["equation"] = op.equation.replace(" ", "").translate(renamed if "->" in op.equation else {})
        case ops.AdaptivePool():
            fields["sizes"] = tuple(map(_known, op.sizes))
        case ops.OnnxOp():
            return {"function": op.name, **dict(op.attributes)}
    return fields


def _known(dim: Dim) -> int:
    if not isinstance(dim, int):
        raise IncomparableError("a setting depends on a size that is not known")
    return dim


def _listed(parts: Iterable[str]) -> str:
    return ", ".join(sorted(parts)) or "none"


def _names(frame: Frame, axes: Iterable[int]) -> str:
    """An axis of one element adds nothing to a sum or a norm."""
    return _listed({frame.name(axis) for axis in axes if frame.size(axis) != 1})


def _span_text(span: ops.Span, frame: Frame) -> str:
    """Empty if it takes the whole axis."""
    size = frame.size(span.axis)
    if (taken := span.indices(size)) is not None:
        if taken == range(_known(size)):
            return ""
        step = taken.step if len(taken) > 1 else 1
        end = taken[-1] + (1 if step > 0 else -1) if taken else taken.start
        return frame.along(span.axis, f"{taken.start}:{'' if end < 0 else end}" + (f":{step}" if step != 1 else ""))
    start, last = _known(span.start), _known(span.end)
    text = f"{start}:{'' if abs(last) >= _ENDLESS else last}" + (f":{span.step}" if span.step != 1 else "")
    return "" if text == "0:" else frame.along(span.axis, text)
