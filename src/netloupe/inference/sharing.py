"""The cache of lowerings. Networks repeat their layers, so identical ones share a lowering and its facts."""

from __future__ import annotations

from collections.abc import Container, Hashable

from netloupe.inference.lowering import lower
from netloupe.model import Fact, Node
from netloupe.ops import Lowered
from netloupe.ops.layer import Surroundings
from netloupe.rules import Semantics

Found = tuple[Lowered, bool, tuple[Fact, ...] | None]
"""A lowering, whether other layers may share it, and its output facts if all have a full shape and a type."""


class SharedLowerings:
    def __init__(self, semantics: Semantics, borrowers: Container[str]) -> None:
        self._semantics = semantics
        self._borrowers = borrowers
        self._found: dict[Hashable, Found] = {}
        self._facts: dict[Fact, Fact] = {}
        self._attribute_texts: dict[int, str] = {}
        """Each attribute dict as text, keyed by its `id`. The nodes keep the dicts alive."""

    def find(self, node: Node, inputs: tuple[Fact | None, ...], around: Surroundings) -> Found:
        """The lowering of a node for these inputs, from the cache if possible."""
        key = node.alike_key or self._alike_key(node), inputs
        if found := self._found.get(key):
            return found
        lowered, is_shared = lower(node, inputs, self._semantics, self._borrowers, around)
        outputs = self._whole_outputs(lowered, len(node.outputs))
        if is_shared:
            self._found[key] = lowered, True, outputs
        return lowered, is_shared, outputs

    def _alike_key(self, node: Node) -> Hashable:
        # Equal text means equal attributes. Many readers give equal layers the same dict object, so cache by `id`.
        text = self._attribute_texts.get(id(node.attributes)) if node.attributes else ""
        if text is None:
            text = self._attribute_texts[id(node.attributes)] = repr(node.attributes)
        weights = node.stored_weights
        forms = tuple([(t.label, t.shape, t.dtype, t.quantization is None) for t in weights]) if weights else None
        return node.op, id(node.operator), node.in_place, text, len(node.outputs), forms or weights is None

    def _whole_outputs(self, lowered: Lowered, count: int) -> tuple[Fact, ...] | None:
        facts = [slot.fact for slot in lowered.outputs[:count] if slot]
        if len(facts) < count or any(fact.shape is None or None in fact.shape or not fact.dtype for fact in facts):
            return None
        return tuple(map(self._interned, facts))

    def _interned(self, fact: Fact) -> Fact:
        """Intern a fact, so that cache keys compare by identity. Facts with contents are left out, since 1 == 1.0."""
        return fact if fact.contents or fact.items else self._facts.setdefault(fact, fact)
