"""Parses a budget written with a prefix, such as 1.5M or 64MiB."""

from __future__ import annotations

import re
from decimal import Decimal

_PREFIXES = "kmgt"


def parse_amount(text: str) -> int:
    """Read 1500000, 1.5e6, 1.5M or 64MiB. Raises `ValueError`."""
    digits = re.sub(r"[,_](?=\d{3}(?!\d))", "", text.strip().lower())
    match = re.fullmatch(rf"([0-9]+(?:\.[0-9]+)?(?:e[0-9]{{1,2}})?) ?(?:([{_PREFIXES}])(i?)b?)?", digits)
    if not match:
        raise ValueError(f"{text!r:.100} is not an amount such as 1500000, 1.5M, 2G or 64MiB.")
    power = _PREFIXES.index(match[2]) + 1 if match[2] else 0
    return int(Decimal(match[1]) * (1024 if match[3] else 1000) ** power)
