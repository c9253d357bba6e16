"""Following an `if`: folded if constants or known sizes decide it, dropped if it only checks, otherwise a layer."""

from __future__ import annotations

from typing import Any, NamedTuple

from netloupe import budget, limits
from netloupe.dialects.aten.signatures import Computed
from netloupe.formats.pytorch.recording import Recorder
from netloupe.formats.pytorch.script import containers, fillers, numbers
from netloupe.formats.pytorch.script.blocks import always_raises
from netloupe.formats.pytorch.script.frame import Frame
from netloupe.formats.pytorch.script.heap import Journal
from netloupe.formats.pytorch.script.syntax import If, Statement
from netloupe.formats.pytorch.script.tracer import Tracer
from netloupe.formats.pytorch.script.values import (
    CONSTANT_TYPES,
    UNINITIALIZED,
    Boxed,
    Member,
    NotFollowedError,
    Parts,
    Place,
    RaisedError,
    Sizes,
    Steps,
    Unknown,
    describe,
    graph_values,
    is_number,
    number_type,
    tuple_like,
)
from netloupe.model import Value

_COMPARABLE = CONSTANT_TYPES | {Computed, Member, Sizes}


class _Branch(NamedTuple):
    recorder: Recorder
    variables: dict[str, Any]
    journal: Journal


def follow(statement: If, frame: Frame) -> None:
    tracer, condition = frame.tracer, frame.evaluate(statement.test)
    blocks = statement.then, statement.otherwise
    if (decided := tracer.known(condition)) is not None:
        _run_decided(frame, *(blocks if decided else blocks[::-1]))
        return
    for block, other in (blocks, blocks[::-1]):
        if always_raises(block):
            frame.run(other)
            return
    finding_count, tried = len(tracer.findings), []
    for name, block, other in (("then", *blocks), ("else", *blocks[::-1])):
        try:
            tried.append(_try(frame, name, block))
        except RaisedError:
            del tracer.findings[finding_count:]
            frame.run(other)
            return
    _Joining(tracer, condition, *tried).join(frame, statement.end)


def _run_decided(frame: Frame, taken: list[Statement], other: list[Statement]) -> None:
    """Follow the branch that is known to be taken. If it is a failing check, report that and follow the other one."""
    try:
        frame.run(taken)
    except RaisedError as error:
        if frame.tracer.is_in_subgraph or not always_raises(taken) or always_raises(other):
            raise
        frame.tracer.report_raised(str(error))
        frame.run(other)


def _try(frame: Frame, name: str, block: list[Statement]) -> _Branch:
    body, inner = frame.tracer.body(name), frame.copy()
    with frame.tracer.trial(body) as journal:
        inner.run(block)
    if inner.has_returned:
        raise NotFollowedError("it returns from within a branch")
    return _Branch(body, inner.variables, journal)


class _Result(NamedTuple):
    """A placeholder for a result of the `If`, until that layer is recorded."""

    position: int


class _Tuple(NamedTuple):
    """A placeholder for a tuple that contains a `_Result`."""

    model: tuple[Any, ...]
    items: list[Any]


class _Joining:
    def __init__(self, tracer: Tracer, condition: Any, then: _Branch, otherwise: _Branch) -> None:
        self._tracer = tracer
        self._condition = condition
        self._branches = then, otherwise
        self._pairs: dict[tuple[int, int], tuple[_Result, Any, Any]] = {}
        self._holders: list[list[Any] | dict[Any, Any]] = []
        """The new containers, which may hold a `_Result`."""

    def join(self, frame: Frame, end: int) -> None:
        (then, otherwise), heap = self._branches, self._tracer.heap
        budget.spend(len(then.variables) // 4)
        variables = {
            name: self._merge(value, otherwise.variables[name], 0)
            for name, value in then.variables.items()
            if name in otherwise.variables
            and not value is otherwise.variables[name] is frame.variables.get(name, self)
            and (name in frame.variables or frame.is_used_from(name, end + 1))
        }
        changes = []
        for key, container in (then.journal.changed | otherwise.journal.changed).items():
            one, other = (branch.journal.after.get(key, container.copy()) for branch in self._branches)
            then.journal.made[id(one)], otherwise.journal.made[id(other)] = one, other
            contents = self._merge(one, other, 0)
            if isinstance(contents, Unknown):
                raise NotFollowedError("the length of a list or dict depends on a branch")
            changes.append((container, contents))
        results = self._record()
        for holder in self._holders:
            for key, item in list(holder.items() if isinstance(holder, dict) else enumerate(holder)):
                holder[key] = _filled(item, results)
        frame.variables.update({name: _filled(value, results) for name, value in variables.items()})
        for container, contents in changes:
            heap.replace(container, contents)

    def _merge(self, one: Any, other: Any, depth: int) -> Any:
        budget.spend(budget.RECORD)
        limits.NESTING.check(2 * depth, self._tracer.file)
        if one is other or (type(one) is type(other) and type(one) in _COMPARABLE and one == other):
            return one
        if one is UNINITIALIZED or other is UNINITIALIZED:
            return self._merge_with_nothing(one, other, depth)
        one, other = (self._plain(value, side) for side, value in enumerate((one, other)))
        if one is True and other is False and number_type(self._condition) == "bool":
            return self._condition
        if type(one) is type(other) is int and number_type(self._condition) == "bool":
            return self._picked(one, other)
        is_numeric = is_number(one) and is_number(other) and number_type(one) == number_type(other)
        if is_numeric or (isinstance(one, Value) and isinstance(other, Value)):
            return self._pairs.setdefault((id(one), id(other)), (_Result(len(self._pairs)), one, other))[0]
        if isinstance(one, tuple) and isinstance(other, tuple) and len(one) == len(other):
            return _Tuple(one, [self._merge(*pair, depth + 1) for pair in zip(one, other, strict=True)])
        if isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
            return self._new([self._merge(*pair, depth + 1) for pair in zip(one, other, strict=True)], one, other)
        if isinstance(one, dict) and isinstance(other, dict) and list(one) == list(other):
            return self._new({key: self._merge(one[key], other[key], depth + 1) for key in one}, one, other)
        return Unknown(f"a branch decides whether a variable is {describe(one)} or {describe(other)}")

    def _picked(self, one: int, other: int) -> Any:
        """Choose between two integers with arithmetic on the condition, so that no `If` layer is needed."""
        tracer = self._tracer
        step = numbers.compute(tracer, "sub", one, other)
        chosen = numbers.compute(tracer, "mul", numbers.convert(tracer, self._condition, "int"), step)
        return numbers.compute(tracer, "add", chosen, other)

    def _plain(self, value: Any, side: int) -> Any:
        if not isinstance(value, Boxed | Parts | Sizes):
            return value
        with self._tracer.trial(self._branches[side].recorder) as journal:
            plain = containers.as_plain_list(self._tracer, self._tracer.unboxed(value))
        self._branches[side].journal.made.update(journal.made)
        return plain

    def _new(self, merged: Any, *sources: Any) -> Any:
        heap = self._tracer.heap
        if any(isinstance(item, Steps) for source in sources for item in source):
            raise NotFollowedError("a branch picks or changes a list that a loop has filled")
        self._holders.append(heap.made(merged))
        for source, branch in zip(sources, self._branches, strict=True):
            heap.note_read(source)
            if id(source) not in branch.journal.made:
                heap.fix(source)
                heap.fix(merged)
        return merged

    def _merge_with_nothing(self, one: Any, other: Any, depth: int) -> Any:
        side = int(one is UNINITIALIZED)
        value, recorder = self._plain((one, other)[side], side), self._branches[side].recorder
        budget.spend(len(recorder.nodes))
        if {output for node in recorder.nodes for output in node.outputs}.isdisjoint(graph_values(value)):
            return value
        filler: Any = None
        if isinstance(value, tuple | list):
            filler = type(value)([UNINITIALIZED] * len(value))
        elif isinstance(value, dict):
            filler = dict.fromkeys(value, UNINITIALIZED)
        elif isinstance(value, Computed | Value):
            with self._tracer.trial(recorder):
                filling = fillers.like(self._tracer, value)
            filler = filling(Place(self._branches[1 - side].recorder, self._tracer.scope))
        if isinstance(filler, list | dict):
            self._branches[1 - side].journal.made[id(filler)] = filler
        return self._merge(*((filler, value) if side else (value, filler)), depth + 1)

    def _record(self) -> list[Any]:
        tracer, (then, otherwise) = self._tracer, self._branches
        changed = [*then.recorder.changed, *otherwise.recorder.changed]
        has_effects = any(node.operator is None for b in self._branches for node in b.recorder.nodes)
        if not (self._pairs or changed or has_effects):
            return []
        if not isinstance(self._condition, Computed | Value):
            tracer.fixed_integer(self._condition, "the condition of a branch")
        sides = [[pair[side] for pair in self._pairs.values()] for side in (1, 2)]
        results = tracer.recorder.choose(
            self._condition, (then.recorder, sides[0]), (otherwise.recorder, sides[1]), scope=tracer.scope
        )
        for result, *pair in zip(results, *sides, strict=True):
            if isinstance(result, Value):
                alternatives = [b.recorder.present(value) for b, value in zip(self._branches, pair, strict=True)]
                tracer.facts.is_one_of(result, alternatives)
        tracer.note_subgraphs([then.recorder, otherwise.recorder], results)
        return results


def _filled(value: Any, results: list[Any]) -> Any:
    if isinstance(value, _Result):
        return results[value.position]
    if isinstance(value, _Tuple):
        return tuple_like(value.model, [_filled(item, results) for item in value.items])
    return value
