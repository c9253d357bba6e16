"""Bringing the names of two checkpoints into one form, since wrappers such as DataParallel add to them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

# torch.compile, activation checkpointing and FSDP may wrap any module of a tree.
_WRAPPER = re.compile(r"(?:(?<=\.)|^)(?:_orig_mod|_checkpoint_wrapped_module|_fsdp_wrapped_module)(?:\.|$)")
_PARALLEL_PREFIX = "module."
_MAX_PREFIX_STEPS = 3


class Naming(NamedTuple):
    """What to strip from one checkpoint's names."""

    prefix: str = ""
    drops_wrappers: bool = False

    def plain(self, name: str) -> str:
        """The stripped name of a tensor or a module. The module that the prefix names becomes the root, ""."""
        name = _WRAPPER.sub("", name).removesuffix(".") if self.drops_wrappers else name
        return "" if f"{name}." == self.prefix else name.removeprefix(self.prefix)

    def dropped(self, names: Collection[str]) -> list[str]:
        wrappers = (found[0] for name in names for found in _WRAPPER.finditer(name)) if self.drops_wrappers else ()
        return [*filter(None, [self.prefix]), *dict.fromkeys(wrappers)]


def namings(left: Collection[str], right: Collection[str]) -> tuple[Naming, Naming]:
    """The namings under which the most names agree, preferring those that strip least.

    Two different user-chosen prefixes, such as `encoder.` and `decoder.`, are never treated as equivalent.
    """
    best, most = (Naming(), Naming()), -1
    ours, theirs = _candidates(left), _candidates(right)
    for a, a_names in ours.items():
        for b, b_names in theirs.items():
            has_two_prefixes = {a.prefix, b.prefix}.isdisjoint(("", _PARALLEL_PREFIX))
            if not has_two_prefixes and (count := len(a_names & b_names)) > most:
                best, most = (a, b), count
    return best


def _candidates(names: Collection[str]) -> dict[Naming, set[str]]:
    """The possible namings, each with the names that it gives. A naming that makes two names collide is left out."""
    found = {Naming(): set(names)}
    unwrapped = {Naming("", True).plain(name) for name in names}
    drops_wrappers = len(unwrapped) == len(names) and unwrapped != found[Naming()]
    plain = found[Naming("", drops_wrappers)] = unwrapped if drops_wrappers else set(names)
    prefix = ""
    for _ in range(_MAX_PREFIX_STEPS):
        rests = (name[len(prefix) :] for name in plain if name.startswith(prefix))
        steps = Counter(rest.partition(".")[0] for rest in rests if "." in rest).most_common(1)
        # A number is an index in a Sequential, not a wrapper.
        if not steps or 2 * steps[0][1] <= len(plain) or steps[0][0].isdecimal():
            break
        prefix += f"{steps[0][0]}."
        if len(stripped := {name.removeprefix(prefix) for name in plain}) == len(plain):
            found[Naming(prefix, drops_wrappers)] = stripped
    return found
