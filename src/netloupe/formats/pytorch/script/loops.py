"""`for` and `while`: unrolled if they have a small constant count, and otherwise a layer with a subgraph."""

from __future__ import annotations

from netloupe import budget
from netloupe.formats.pytorch.script.blocks import assigned_names
from netloupe.formats.pytorch.script.frame import Frame
from netloupe.formats.pytorch.script.loop_layer import LoopLayer
from netloupe.formats.pytorch.script.syntax import For, While
from netloupe.formats.pytorch.script.values import NotFollowedError, RaisedError, Unknown, number_type
from netloupe.model import Value

MAX_PLAIN_STEPS = 32
"""A loop with a constant count is unrolled up to this length, and beyond it only if no subgraph can express it."""
MAX_UNROLLED_STEPS = 4096


def follow(loop: For | While, frame: Frame) -> None:
    tracer = frame.tracer
    assigned = assigned_names(loop.body)
    carried = [name for name in assigned if name in frame.variables]
    local = [name for name in assigned if name not in frame.variables]
    limit = frame.evaluate(loop.count if isinstance(loop, For) else loop.test)
    known = tracer.known(limit)
    if not isinstance(known, int):
        if not isinstance(limit, Value) and number_type(limit) not in ("int", "bool"):
            raise NotFollowedError(limit.reason if isinstance(limit, Unknown) else "a loop's length is no whole number")
        LoopLayer(loop, frame, carried, limit, can_unroll=False).record()
        return
    is_short = not known or (isinstance(limit, int) and _is_short(loop, frame, limit))
    if is_short or not _try_layer(LoopLayer(loop, frame, carried, limit, can_unroll=True), frame):
        _unroll(loop, frame, int(known), local)


def _is_short(loop: For | While, frame: Frame, count: int) -> bool:
    if isinstance(loop, For):
        return count <= MAX_PLAIN_STEPS
    tracer, inner = frame.tracer, frame.copy()
    finding_count = len(tracer.findings)
    try:
        with tracer.trial(tracer.body("trial")):
            for _ in range(MAX_PLAIN_STEPS):
                inner.run(loop.body)
                if (next_condition := inner.evaluate(loop.test)) is not True:
                    return next_condition is False
    except (NotFollowedError, RaisedError):
        pass  # the next strategy will meet the same error
    finally:
        del tracer.findings[finding_count:]
    return False


def _try_layer(layer: LoopLayer, frame: Frame) -> bool:
    tracer = frame.tracer
    finding_count = len(tracer.findings)
    tracer.open_attempts += 1
    try:
        layer.record()
    except NotFollowedError:
        del tracer.findings[finding_count:]
        return False
    finally:
        tracer.open_attempts -= 1
    return True


def _unroll(loop: For | While, frame: Frame, count: int, local: list[str]) -> None:
    too_long = NotFollowedError(f"a loop that no subgraph can express has more than {MAX_UNROLLED_STEPS:,} steps")
    if count > MAX_UNROLLED_STEPS:
        raise too_long
    for step in range(MAX_UNROLLED_STEPS + 1):
        frame.tracer.step()
        if isinstance(loop, For):
            if step >= count:
                return
            frame.variables[loop.counter] = step
        elif not frame.tracer.fixed_integer(
            frame.evaluate(loop.test), "the end of a loop that no subgraph can express"
        ):
            return
        frame.run(loop.body)
        if frame.has_returned:
            return
        budget.spend(len(local) // 8)
        for name in local:  # so that a branch in the next step does not mistake it for one of its results
            frame.variables.pop(name, None)
    raise too_long
