"""JSON as Python writes it (NaN and Infinity too), with bounded nesting."""

from __future__ import annotations

import json
import re
from typing import Any

from netloupe import budget, limits
from netloupe.errors import ModelError

# Other escapes are matched too, so that a doubled backslash is never taken for the start of one.
_ESCAPES = re.compile(r"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)")


def parse_json(text: str, name: str, repeated_keys: list[str] | None = None) -> Any:
    """Parse JSON. If an object repeats a key, the last value wins, and the key is added to `repeated_keys`."""

    def make_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        result = dict(pairs)
        if len(result) < len(pairs) and repeated_keys is not None:
            unseen = dict.fromkeys(result, True)
            repeated_keys.extend(key for key, _ in pairs if not unseen.pop(key, False))
        return result

    # Each item becomes an object many times its size, so charge for them first. Counting takes no memory.
    budget.spend(sum(map(text.count, ",:[")) + 2 * text.count("{") + text.count("\\") // 2, name)
    if "\\u" in text:  # a lone surrogate could never be printed or sent
        text = _ESCAPES.sub(lambda match: "\\ufffd" if match[1] else match[0], text)
    try:
        document = json.loads(text, object_pairs_hook=make_object, parse_int=_integer, strict=False)
    except json.JSONDecodeError as error:
        is_cut = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
        cause = "the JSON ends too soon. Is the file cut short?" if is_cut else f"not valid JSON: {error.msg}"
        raise ModelError(f"{name}: line {error.lineno}, column {error.colno}: {cause}") from None
    except RecursionError:
        limits.NESTING.check(limits.NESTING.most + 1, name)
    limits.NESTING.check(_depth(document), name)
    return document


def _integer(digits: str) -> int | float:
    return int(digits) if len(digits) <= 20 else float(digits)


def _depth(document: Any) -> int:
    depth, level = 0, [document]
    while containers := [item.values() if type(item) is dict else item for item in level if type(item) in (dict, list)]:
        depth, level = depth + 1, [item for container in containers for item in container]
    return depth
