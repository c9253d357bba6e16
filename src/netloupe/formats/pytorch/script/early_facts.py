"""Shape and type inference while the graph is still being recorded. It infers only what each query depends on."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

from netloupe import budget
from netloupe.dialects.aten.semantics import SEMANTICS
from netloupe.formats.pytorch.recording import Recorder
from netloupe.inference.engine import Stepwise
from netloupe.model import Fact, Node, Value
from netloupe.ops.shapes import common_shape

_ITEMS_PER_LAYER = 60


class EarlyFacts:
    """Infers facts on demand. The values that it takes are the graphs' own, as `Recorder.present` returns them."""

    def __init__(self) -> None:
        self.numbers: set[Value] = set()
        self._inference = Stepwise(SEMANTICS)
        self._done: set[Value] = set()
        self._stated: dict[Value, Fact] = {}
        self._ranks: dict[Value, int] = {}
        self._alternatives: dict[Value, Sequence[Value]] = {}
        self._producers: dict[Value, Node] = {}
        self._indexed: dict[Recorder, tuple[int, int]] = {}
        """How many layers and captured values of each recorder are in the tables above."""

    def state(self, value: Value, fact: Fact) -> None:
        """Set the fact of an input or a loop's result. Whatever was inferred from its previous fact is discarded."""
        self._stated[value] = fact
        if value in self._done:
            self._inference, self._done = Stepwise(SEMANTICS), set()

    def is_one_of(self, value: Value, alternatives: Sequence[Value]) -> None:
        """Record that a branch's result is one of `alternatives`."""
        self._alternatives[value] = alternatives

    def suppose_rank(self, value: Value, rank: int) -> None:
        """Assume a value's rank. The assumption applies only if inference finds none."""
        self._ranks.setdefault(value, rank)
        if value in self._done:
            self._finish(value)

    def index(self, recorder: Recorder) -> None:
        """Add a recorder's new layers to the lookup tables."""
        layers, captured = self._indexed.get(recorder, (0, 0))
        for node in recorder.nodes[layers:]:
            self._producers.update(dict.fromkeys(node.outputs, node))
        for outer, inner in islice(reversed(recorder.captured.items()), len(recorder.captured) - captured):
            self._alternatives[inner] = (outer,)
        self._indexed[recorder] = len(recorder.nodes), len(recorder.captured)

    def fact(self, value: Value) -> Fact:
        waiting = [value]
        while waiting:
            budget.spend(1)
            if waiting[-1] in self._done:
                waiting.pop()
            elif missing := [source for source in self._sources(waiting[-1]) if source not in self._done]:
                waiting += missing
            else:
                self._infer(waiting.pop())
        return self._inference.fact(value)

    def roots(self, value: Value) -> list[Value]:
        """The values with stated facts that this one depends on."""
        found, seen = [value], {value}
        for each in found:
            budget.spend(budget.RECORD)
            found += (source for source in self._sources(each) if source not in seen)
            seen.update(self._sources(each))
        return [each for each in found if each in self._stated]

    def layers(self, recorder: Recorder) -> list[Node]:
        """The layers of all graphs recorded so far."""
        self.index(recorder)
        budget.spend(budget.RECORD * len(self._producers))
        return list(dict.fromkeys(self._producers.values()))

    def _sources(self, value: Value) -> Sequence[Value]:
        if value in self._stated:
            return ()
        node = self._producers.get(value)
        sources = self._alternatives.get(value, node.inputs if node else ())
        budget.spend(len(sources))
        return sources

    def _infer(self, value: Value) -> None:
        node = self._producers.get(value)
        if value in self._stated:
            self._inference.state(value, self._stated[value])
        elif value in self._alternatives:
            self._inference.state(value, self._common(value, self._alternatives[value]))
        elif node and node.category == "Control" and node.kind in ("if", "loop"):  # it has no subgraphs yet
            self._inference.state(value, Fact())
        elif node:
            budget.spend(_ITEMS_PER_LAYER + len(node.outputs))
            self._inference.visit(node)
            for output in node.outputs:
                self._finish(output)
        self._finish(value)

    def _common(self, value: Value, alternatives: Sequence[Value]) -> Fact:
        facts = [self._inference.fact(each) for each in alternatives]
        # A tensor's elements are left out, since a loop may change them in place.
        if alternatives and self.numbers.issuperset(alternatives) and len(set(facts)) == 1:
            self.numbers.add(value)
            return facts[0]
        dtypes = {fact.dtype for fact in facts}
        shape = common_shape([fact.shape for fact in facts]) if facts else None
        return Fact(shape, dtypes.pop() if len(dtypes) == 1 else None)

    def _finish(self, value: Value) -> None:
        self._done.add(value)
        if value in self._ranks and (fact := self._inference.fact(value)).shape is None:
            self._inference.state(value, Fact((None,) * self._ranks[value], fact.dtype))
