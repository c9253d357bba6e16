"""The state of following one method: where layers are recorded, what is known of their results, and the findings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from netloupe import budget, limits
from netloupe.dialects.aten.signatures import Argument, Computed
from netloupe.formats.pytorch.recording import Recorder
from netloupe.formats.pytorch.recording.layers import Call
from netloupe.formats.pytorch.script.early_facts import EarlyFacts
from netloupe.formats.pytorch.script.heap import Heap, Journal
from netloupe.formats.pytorch.script.values import Boxed, NotFollowedError, Place, Unknown, describe
from netloupe.model import Fact, Finding, Shape, Value

NUMBER_DTYPES = {"int": "int64", "float": "float64", "bool": "bool"}
_ITEMS_PER_STEP = 12
_ITEMS_PER_LAYER = 30


class Tracer:
    def __init__(self, recorder: Recorder, file: str, version: int) -> None:
        self.file = file
        self.version = version
        """The archive's version. A few operators have changed their meaning since the first."""
        self.recorder = recorder
        self.scope: tuple[str, ...] = ()
        self.heap = Heap()
        self.facts = EarlyFacts()
        self.findings: list[Finding] = []
        self.real_dtype = "float32"
        """The floating-point type of the model's weights."""
        self.untyped_inputs: set[Value] = set()
        self.lacks_sizes = False
        self.is_guessing = False
        """Whether something about the inputs was assumed, so that a failed check proves nothing."""
        self.open_attempts = 0
        """How many enclosing loops can still be unrolled if they fail as subgraphs."""
        self.wrapped_numbers: dict[Value, float] = {}
        """The constant tensors that stand for a plain number in traced code."""
        self.never_negative: set[Value] = set()
        """The values that can't be negative: sizes, and their sums and products."""
        self.unfollowed: set[Value] = set()
        """The results of the layers that stand for code which is not followed."""
        self._recorders = [recorder]
        self._steps = 0

    @property
    def place(self) -> Place:
        return Place(self.recorder, self.scope)

    @property
    def is_in_subgraph(self) -> bool:
        return len(self._recorders) > 1

    def step(self) -> None:
        self._steps += 1
        limits.SCRIPT_STEPS.check(self._steps, self.file)
        budget.spend(_ITEMS_PER_STEP)

    def record(self, call: Call, count: int | None = None, place: Place | None = None) -> list[Any]:
        recorder, scope = place or (self.recorder, self.scope)
        budget.spend(_ITEMS_PER_LAYER)
        results = recorder.add(call, count=count, scope=scope)
        self.facts.numbers.update(result.value for result in results if isinstance(result, Computed))
        return results

    def emit(self, op: str, *arguments: Argument, place: Place | None = None) -> Any:
        """Record an operator that has one result."""
        return self.record(self.recorder.resolve(op, arguments), 1, place)[0]

    def unknown_layer(self, op: str, inputs: Sequence[Value], count: int, settings: Mapping[str, str]) -> list[Value]:
        arguments: dict[str, Argument] = {"inputs": list(inputs)} if inputs else {}
        return self.record(Call(op, None, {**arguments, **settings}, None), count)

    def unboxed(self, value: Any) -> Any:
        """Turn a `Boxed` number into a tensor. Other values are returned unchanged."""
        if not isinstance(value, Boxed):
            return value
        value.tensor = value.tensor or self.emit("prim::NumToTensor", value.number, place=value.place)
        return value.tensor

    def body(self, name: str) -> Recorder:
        limits.GRAPH_NESTING.check(len(self._recorders), self.file)
        budget.spend(budget.GRAPH)
        return self.recorder.body(name)

    @contextmanager
    def trial(self, body: Recorder) -> Iterator[Journal]:
        """Record into a subgraph. Nothing outside it changes, so it may be thrown away."""
        outer, self.recorder = self.recorder, body
        self._recorders.append(body)
        try:
            with self.heap.trial() as journal:
                yield journal
        finally:
            self._recorders.pop()
            self.recorder = outer
            self.facts.index(body)

    def note_subgraphs(self, bodies: Sequence[Recorder], results: Sequence[Any]) -> None:
        """Record the facts of an `If` or a `Loop`, which can't be inferred until the graph is finished."""
        for result in results:
            if isinstance(result, Computed):
                self.facts.state(result.value, Fact((), NUMBER_DTYPES.get(result.type)))
        for body in bodies:
            self.facts.index(body)
            for tensor in body.changed:
                self.facts.is_one_of(self.recorder.present(tensor), [tensor])

    def fact(self, value: Value) -> Fact:
        present = self.recorder.present(value)
        for recorder in self._recorders:
            self.facts.index(recorder)
        return self.facts.fact(present)

    def shape(self, tensor: Value) -> Shape | None:
        return tensor.constant.shape if tensor.constant else self.fact(tensor).shape

    def suppose_rank(self, tensor: Value, rank: int) -> None:
        if not tensor.constant and rank <= limits.RANK.most:
            self.facts.suppose_rank(self.recorder.present(tensor), rank)

    def known(self, number: Any) -> bool | int | float | None:
        """A number's value, if that follows from constants and from the sizes of the inputs."""
        if not isinstance(number, Computed) or number.type not in ("int", "float", "bool"):
            return number if isinstance(number, int | float) else None
        contents = self.fact(number.value).contents
        if not contents or len(contents) != 1 or not isinstance(element := contents[0], int | float):
            return None
        return bool(element) if number.type == "bool" else element

    def fixed_integer(self, number: Any, what: str) -> int:
        """A number that must be a known integer. `what` names it in the error if it is not."""
        if isinstance(value := self.known(number), int):
            return value
        if isinstance(number, Unknown):
            raise NotFollowedError(number.reason)
        is_computed = isinstance(number, Computed | Value)
        raise NotFollowedError(f"{what} is {'not known until the model runs' if is_computed else describe(number)}")

    def report(self, finding: Finding) -> None:
        budget.spend(budget.RECORD + len(self.findings) // 8)
        if finding not in self.findings:
            self.findings.append(finding)

    def report_raised(self, message: str) -> None:
        where = f"{'.'.join(self.scope):.200}" or "the model's code"
        cause = f"{where} raises an exception for these inputs: {message:.300}"
        self.report(Finding("warning" if self.is_guessing or self.lacks_sizes else "error", "runtime-rejects", cause))
