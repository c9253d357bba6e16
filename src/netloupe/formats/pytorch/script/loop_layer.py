"""Recording a loop as a layer. Its body is followed repeatedly, until its output states match its input states."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, cast

from netloupe import budget, limits
from netloupe.dialects.aten.signatures import Computed, NumberType
from netloupe.formats.pytorch.recording import Recorder
from netloupe.formats.pytorch.script import dtypes, fillers
from netloupe.formats.pytorch.script.frame import Frame
from netloupe.formats.pytorch.script.heap import Journal
from netloupe.formats.pytorch.script.syntax import For, While
from netloupe.formats.pytorch.script.tracer import NUMBER_DTYPES
from netloupe.formats.pytorch.script.values import (
    CONSTANT_TYPES,
    UNINITIALIZED,
    NotFollowedError,
    Place,
    RaisedError,
    Steps,
    is_number,
    number_type,
    tuple_like,
)
from netloupe.model import Fact, Value
from netloupe.model.shape import element_count
from netloupe.ops.shapes import common_shape

_MAX_ROUNDS = 6


class LoopLayer:
    def __init__(self, loop: For | While, frame: Frame, carried: list[str], limit: Any, can_unroll: bool) -> None:
        """`carried` are the variables that outlive a step. `limit` is the count, or the first condition."""
        self._loop = loop
        self._frame = frame
        self._tracer = frame.tracer
        self._carried = carried
        self._limit = limit
        self._can_unroll = can_unroll
        self._replaced: set[str] = set()
        """The variables that get a new list in each step. Its items are states."""
        self._changed: dict[tuple[int, Any], Any] = {}
        """The items and attributes that the body replaces, which are states too: containers, by identity and key."""
        self._facts: list[Fact] = []
        """What is known of each state in all the steps seen so far."""

    def record(self) -> None:
        finding_count = len(self._tracer.findings)
        for _ in range(_MAX_ROUNDS):
            del self._tracer.findings[finding_count:]
            try:
                if self._round():
                    return
            except RaisedError as error:
                raise NotFollowedError(f"a loop raises an exception in each step: {error}") from None
        raise NotFollowedError("the states of a loop keep changing their form")

    def _round(self) -> bool:
        tracer, loop = self._tracer, self._loop
        firsts, form = self._flattened(self._frame)
        if len(self._facts) != len(firsts):
            self._facts = [self._fact(state) for state in firsts]
        outside = tracer.place
        body, inner = tracer.body("body"), self._frame.copy()
        counter = self._input(body, 0, Fact((), "int64"))
        states = [self._input(body, first, fact) for first, fact in zip(firsts, self._facts, strict=True)]
        with tracer.trial(body) as journal:
            self._install(inner, iter(states))
            given = dict(inner.variables)
            if isinstance(loop, For):
                inner.variables[loop.counter] = counter
            inner.run(loop.body)
            next_condition = inner.evaluate(loop.test) if isinstance(loop, While) else None
            if inner.has_returned or not (
                next_condition is None or is_number(next_condition) or isinstance(next_condition, Value)
            ):
                raise NotFollowedError("it is not known when a loop ends")
            if self._fills_variables(inner, outside) | self._finds_more_states(given, inner, journal):
                self._facts = []
                return False
            nexts, next_form = self._flattened(inner)
            if form != next_form:
                raise NotFollowedError("a variable changes its type, or a list its length, from step to step")
            if self._loosens_facts(nexts):
                return False
            appended = self._appended(journal)
            facts = [self._fact(item) for _, item in appended]
        self._check_worth(body, firsts, facts)
        self._add(body, firsts, next_condition, nexts, appended, facts)
        return True

    def _flattened(self, frame: Frame) -> tuple[list[Any], list[Any]]:
        """A step's states, and a comparable description of everything else that it passes on."""
        states: list[Any] = []
        form: list[Any] = []
        self._held(frame, states.append, form)
        return states, form

    def _held(self, frame: Frame, change: Callable[[Any], Any], form: list[Any]) -> list[Any]:
        """A copy of everything that a step passes on, with `change` applied to each state."""
        places = [(frame.variables[name], name in self._replaced) for name in self._carried]
        places += ((container[key], False) for (_, key), container in self._changed.items())
        return [self._mapped(value, change, form, is_open, 0) for value, is_open in places]

    def _mapped(self, value: Any, change: Callable[[Any], Any], form: list[Any], is_open: bool, depth: int) -> Any:
        budget.spend(budget.RECORD)
        limits.NESTING.check(2 * depth, self._tracer.file)
        value = self._tracer.unboxed(value)
        if isinstance(value, Value) or is_number(value):
            form.append(("state", number_type(value)))
            return change(value)
        if not isinstance(value, tuple | list | dict if is_open else tuple):
            form.append(("fixed", value if type(value) in CONSTANT_TYPES else id(value)))
            return value
        form.append(("items", list(value) if isinstance(value, dict) else len(value)))
        if isinstance(value, dict):
            return {key: self._mapped(item, change, form, False, depth + 1) for key, item in value.items()}
        if isinstance(value, list):
            self._tracer.heap.note_read(value)
        items = [self._mapped(item, change, form, False, depth + 1) for item in value]
        return tuple_like(value, items) if isinstance(value, tuple) else items

    def _install(self, frame: Frame, states: Iterator[Any]) -> None:
        heap, held = self._tracer.heap, self._held(frame, lambda _: next(states), [])
        for name, value in zip(self._carried, held, strict=False):
            if name in self._replaced:  # after zero steps it would still be the original list
                heap.fix(frame.variables[name])
                heap.fix(value)
            frame.variables[name] = value
        for ((_, key), container), item in zip(self._changed.items(), held[len(self._carried) :], strict=True):
            heap.will_change(container)
            container[key] = item

    def _fills_variables(self, inner: Frame, outside: Place) -> bool:
        """Give placeholders to variables first set inside the loop, as by `return`. Returns whether there were any."""
        variables = self._frame.variables
        unset = [name for name in self._carried if variables[name] is UNINITIALIZED]
        late = [name for name in unset if isinstance(inner.variables[name], Value) or is_number(inner.variables[name])]
        variables.update({name: fillers.like(self._tracer, inner.variables[name])(outside) for name in late})
        return bool(late)

    def _finds_more_states(self, given: dict[str, Any], inner: Frame, journal: Journal) -> bool:
        before = len(self._replaced), len(self._changed)
        for name in self._carried:
            if isinstance(given[name], list | dict) and inner.variables[name] is not given[name]:
                self._replaced.add(name)
        for identity, container in journal.changed.items():
            old = journal.before[identity]
            if len(container) < len(old) or (isinstance(container, dict) and list(container) != list(old)):
                raise NotFollowedError("a loop removes items from a list, or changes the keys of a dict")
            for key in old if isinstance(old, dict) else range(len(old)):
                if container[key] is not old[key]:
                    self._changed[identity, key] = container
        return before != (len(self._replaced), len(self._changed))

    def _appended(self, journal: Journal) -> list[tuple[list[Any], Value]]:
        appended = []
        for key, container in journal.changed.items():
            if isinstance(container, list) and len(container) > len(journal.before[key]):
                if key in journal.read:
                    raise NotFollowedError("a loop reads a list that it appends to")
                item = self._tracer.unboxed(container[-1])
                if len(container) != len(journal.before[key]) + 1 or not isinstance(item, Value):
                    raise NotFollowedError("a loop appends something other than one tensor to a list")
                appended.append((container, item))
        return appended

    def _fact(self, state: Any) -> Fact:
        if not isinstance(state, Value):
            return Fact((), NUMBER_DTYPES[number_type(state)])
        fact = self._tracer.fact(state)
        return Fact(fact.shape, dtypes.sure_dtype(self._tracer, fact))

    def _loosens_facts(self, nexts: list[Any]) -> bool:
        before, self._facts = self._facts, []
        for fact, after in zip(before, map(self._fact, nexts), strict=True):
            self._facts.append(Fact(common_shape([fact.shape, after.shape]), fact.dtype and after.dtype))
        return [fact.shape for fact in before] != [fact.shape for fact in self._facts]

    def _input(self, body: Recorder, first: Any, fact: Fact) -> Value | Computed:
        value = body.input("")
        self._tracer.facts.state(value, fact)
        return value if isinstance(first, Value) else Computed(value, cast("NumberType", number_type(first)))

    def _check_worth(self, body: Recorder, firsts: list[Any], appended: list[Fact]) -> None:
        if not self._can_unroll:
            return
        if not (appended or body.changed or any(isinstance(state, Value) for state in firsts)):
            raise NotFollowedError("a loop works only on numbers, which later sizes may depend on")
        if not self._tracer.lacks_sizes and any(element_count(fact.shape) is None for fact in appended):
            raise NotFollowedError("the tensors that a loop appends to a list may differ in size")

    def _add(
        self,
        body: Recorder,
        firsts: list[Any],
        next_condition: Any,
        nexts: list[Any],
        appended: list[tuple[list[Any], Value]],
        facts: list[Fact],
    ) -> None:
        tracer, is_for = self._tracer, isinstance(self._loop, For)
        count, condition = (self._limit, None) if is_for else (None, self._limit)
        steps, collected = tracer.known(count), [item for _, item in appended]
        results = tracer.recorder.loop(
            count,
            condition,
            firsts,
            body,
            next_condition=next_condition,
            next_states=nexts,
            collected=collected,
            scope=tracer.scope,
        )
        tracer.note_subgraphs([body], results)
        length = steps if isinstance(steps, int) else None
        stacked = [Fact(None if fact.shape is None else (length, *fact.shape), fact.dtype) for fact in facts]
        for result, fact in zip(results, [*self._facts, *stacked], strict=True):
            if isinstance(result, Value):
                tracer.facts.state(result, fact)
        self._install(self._frame, iter(results))
        for (container, _), result in zip(appended, results[len(firsts) :], strict=True):
            tracer.heap.append_steps(container, Steps(cast("Value", result)))
