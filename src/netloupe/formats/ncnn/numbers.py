"""Numbers in a structure file, and the spellings that releases of the runtime read differently.

"Older" releases are those from June 2020 to May 2026, which share one parser. That of October 2026 has a new one.
"""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Sequence
from typing import NamedTuple

from netloupe.model import Code, Details, Finding, Severity

Number = int | float

_INTEGER = re.compile(r"[-+]?[0-9]{1,19}")
_FLOAT = re.compile(r"([-+]?)(?=\.?[0-9])([0-9]*)(?:\.([0-9]*))?([eE][-+]?[0-9]+)?([fF])?")
NOT_FINITE = ("inf", "-inf", "+inf", "nan", "-nan")
_INT32 = range(-(2**31), 2**31)
_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103
_OLDER_LENGTH = 15
_OLDER = "runtimes before October 2026"
_NEWER = "runtimes since October 2026"


class Misreading(NamedTuple):
    """A spelling that some or all releases get wrong."""

    cause: str
    """A key that is equal for all numbers with this fault, so that a converter's repeated mistake is reported once."""
    finding: Finding

    def about(self, spelled: str) -> Misreading:
        return self._replace(finding=self.finding._replace(details={"value": spelled[:60]}))


def _misreading(cause: str, message: str, severity: Severity = "warning") -> Misreading:
    code: Code = "outdated-format" if severity == "warning" else "runtime-rejects"
    return Misreading(cause, Finding(severity, code, message))


def float_from_bits(bits: int) -> float:
    """The float32 with these bits, in the fewest digits that give it back."""
    packed = struct.pack("<i", bits)
    exact: float = struct.unpack("<f", packed)[0]
    if abs(exact) < 1e38 and struct.pack("<f", short := float(f"{exact:.7g}")) == packed:
        return short
    return float(f"{exact:.9g}")


def looks_like_float(bits: int) -> bool:
    """Whether 32 bits of unknown type are likelier a float, between about 1e-19 and 4e19, than an integer."""
    return bits in _INT32 and 64 <= bits >> 23 & 255 < 192


def read_number(spelled: str, found: list[Misreading]) -> Number | str:
    """Parse a number. Text that is not a number is returned unchanged."""
    if _INTEGER.fullmatch(spelled):
        whole = int(spelled)
        if whole not in _INT32:
            hint = "Write at most 2147483647, or a float with a decimal point."
            message = f"the runtime can't read {spelled}, which exceeds 32 bits. {hint}"
            found.append(_misreading("int32", message, "error").about(spelled))
        elif len(spelled) > _OLDER_LENGTH:
            found.append(_too_long(spelled, str(whole)).about(spelled))
        return whole
    if spelled.lower() in NOT_FINITE:
        message = f"the runtime can't read {spelled} as a number. Write a finite one, such as 3.4e38."
        found.append(_misreading("not finite", message, "error"))
        return float(spelled)
    parts = _FLOAT.fullmatch(spelled)
    if parts is None or (parts[5] and parts[3] is None and not parts[4]):
        return spelled
    value = float(spelled.rstrip("fF"))
    if misreading := _float_misreading(parts, value):
        found.append(misreading.about(spelled))
    return value


def _float_misreading(parts: re.Match[str], value: float) -> Misreading | None:
    spelled, portable = parts[0], f"{value:.7e}"
    if abs(value) >= _FLOAT32_OVERFLOW:
        message = (
            f"{spelled:.60} is beyond float32: {_NEWER} refuse it, and older ones take it as infinite or misread it"
        )
        return _misreading("float32", f"{message}. Write at most 3.4e38.")
    if parts[5]:
        return _misreading("suffix", f"{_NEWER} refuse the {parts[5]} of {spelled:.60}. Remove it.")
    if len(spelled) > _OLDER_LENGTH:
        return _too_long(spelled, portable)
    older = _older_float(parts[1], parts[2], parts[3] or "", parts[4] or "")
    if not math.isclose(older, value, rel_tol=1e-7):
        return _misreading(
            "digits", f"{_OLDER} read {spelled} as {older:.7g}: it has too many digits. Write {portable}."
        )
    return None


def _older_float(sign: str, whole: str, fraction: str, exponent: str) -> float:
    """A float as older releases read it: they keep the digits on each side of the point, and the
    divisor, in 32 bits.
    """
    digits = int(whole or 0) % 2**32 + int(fraction or 0) % 2**32 / (10 ** len(fraction) % 2**32)
    return float(f"{sign}{digits:.25f}{exponent}")


def _too_long(spelled: str, portable: str) -> Misreading:
    cause = f"{_OLDER} take only {_OLDER_LENGTH} characters of {spelled:.60}, and then misread or refuse the file"
    return _misreading("length", f"{cause}. Write {portable}.")


def array_without_length(key: int, items: Sequence[object]) -> Misreading:
    """The misreading of an array that is written without its length, and so takes its type from its first item."""
    if isinstance(items[0], int) and any(isinstance(item, float) for item in items):
        cause = f"its array {key} starts with an integer, so the runtime cuts off or refuses the floats in it"
        return _misreading("first item", f"{cause}. Write {items[0]}.0.", "error")
    cause = f"its array {key} has no length, so runtimes before February 2025 misread it"
    return _misreading("no length", f"{cause}. For those, write {-23300 - key}={len(items)},… instead.")


def integers_for_floats(name: str, items: Sequence[Number], is_binary: bool, takes_bits: bool) -> Misreading | None:
    """How the runtime misreads integers in a float parameter, if it does.

    Older releases always reinterpret the bits as a float. Newer ones convert a whole array of text if its last item is
    an integer, unless `takes_bits` says that they keep the bits too.
    """
    integers = [item for item in items if isinstance(item, int) and item and item in _INT32]
    small = next((item for item in integers if not looks_like_float(item)), None)
    converts = bool(items) and isinstance(items[-1], int) and not (is_binary or takes_bits)
    has_floats = any(isinstance(item, float) and item for item in items)
    if small is not None:
        misread = f"the integer {small} in its {name} as {float_from_bits(small):.2g}. Write {small}.0."
        if is_binary:
            details: Details = {"attribute": name, "value": small}
            return Misreading(
                "integer", Finding("warning", "runtime-rejects", f"the runtime reads {misread}", details=details)
            )
        if converts and not has_floats:
            return _misreading("integer", f"{_OLDER} read {misread}").about(str(small))
        return _misreading("mixed", f"no runtime reads its {name} as written; older ones read {misread}", "error")
    if converts and has_floats:
        cause = f"its {name} ends in an integer, so {_NEWER} misread the floats before it"
        return _misreading("last item", f"{cause}. Write {items[-1]}.0.")
    if converts and integers:
        cause = f"{_OLDER} read the integer {integers[0]} in its {name} as {float_from_bits(integers[0])}"
        return _misreading("integer", f"{cause}, and newer ones as it is written. Write it with a decimal point.")
    return None
