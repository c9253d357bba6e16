"""What a named operator of some format can do, for judging the layers of a model in another format."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from netloupe.analysis.check.target.operator_table import ABILITIES, FUSED_ACTIVATIONS
from netloupe.analysis.check.target.work import Work
from netloupe.catalog import Operator, kinds

# The traits assumed of an operator that is simply named after its kind.
_USUAL_TRAITS = frozenset(["broadcasting"])
# The kinds for which a name proves nothing, since operators of the same name differ widely between formats.
_VARIED_KINDS = kinds.DETECTION | kinds.VAGUE


class Ability(NamedTuple):
    """A kind of work that an operator can do, with the traits that it supports."""

    kind: str
    traits: frozenset[str] | None = None
    """The traits that the operator certainly supports; `None` for all."""
    is_complete: bool = True
    """Whether the operator certainly supports no other trait."""
    is_known: bool = True
    """False if only the operator's kind is known, which operators with quite different results can share."""
    is_fused: bool = False
    """Whether this is an activation that the operator can apply to its own result."""

    def does(self, work: Work) -> bool | None:
        """Whether this ability covers the work. `None` if that is not known."""
        if work.kind != self.kind:
            return False
        if self.is_known and (self.traits is None or self.traits.issuperset(work.traits)):
            return True
        return False if self.is_known and self.is_complete else None


def bare_name(name: str) -> str:
    """A name without namespace, version, case or underscores: `nn.Conv2d`, `Conv2d:v4` and `CONV_2D` give conv2d."""
    return re.sub(r"^.*(\.|::)|:v\d+$|_", "", name).lower()


def is_other_operator(operator: Operator, spelling: str) -> bool:
    """Whether an alias only shares a catalogue entry, as `torch.var` does with `torch.norm`."""
    return "." in operator.name and bare_name(spelling) != bare_name(operator.name)


def kind_abilities(kind: str) -> tuple[Ability, ...]:
    """The abilities of a listed kind, which stands for all operators of that kind."""
    narrower = ("max_pool", "average_pool", "lp_pool") if kind == "pool" else ()
    return tuple(Ability(each) for each in (kind, *narrower))


def operator_abilities(format: str, operator: Operator, spelling: str) -> tuple[Ability, ...]:
    """An operator's abilities: from the table, or else from its name or its `kind_from`, or else only its kind."""
    name = spelling if is_other_operator(operator, spelling) else operator.name
    abilities = list(_table().get((format, name), ()))
    stated = {ability.kind for ability in abilities if not ability.is_fused}
    chosen = set(operator.kind_from.kinds.values()) if operator.kind_from else set()
    plain_name = re.sub(r"^(stablehlo|elementwise|logical)", "", bare_name(name))
    for kind in sorted({operator.kind, *chosen} - stated - kinds.VAGUE):
        is_known = (kind in chosen or plain_name == bare_name(kind)) and kind not in _VARIED_KINDS
        abilities.append(Ability(kind, _USUAL_TRAITS, is_complete=False, is_known=is_known))
    if format == "onnx":  # an `OnnxOp` needs the operator of its own name
        abilities.append(Ability(operator.name))
    return tuple(abilities)


@functools.cache
def _table() -> Mapping[tuple[str, str], list[Ability]]:
    table: defaultdict[tuple[str, str], list[Ability]] = defaultdict(list)
    for rows, is_fused in ((ABILITIES, False), (FUSED_ACTIVATIONS, True)):
        for row_kinds, traits, operators in rows:
            for group in operators.split(";"):
                format, *names = group.split()
                for name in names:
                    table[format, name] += [
                        Ability(kind, frozenset(traits.split()), is_fused=is_fused) for kind in row_kinds.split()
                    ]
    return dict(table)
