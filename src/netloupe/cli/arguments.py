"""Prepares a command's arguments before click parses them, according to the parameter that each belongs to."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Sequence

import click

from netloupe.storage.public_names import is_address, public_name

FILES_OR_ADDRESSES = frozenset(
    {"path", "models", "left", "right", "weights", "left_weights", "right_weights", "catalogs", "target"}
)
"""The parameters whose values are opened with `netloupe.loading.locate`."""
LOCAL_PATHS = frozenset({"output", "overlay", "folder", "data", "right_values"})

_ADDRESS_WITH_SECRET = re.compile(r"(?<![a-z0-9])[a-z0-9]+://.*[@?#].*", re.IGNORECASE | re.DOTALL)


def prepare_arguments(command: click.Command, words: Sequence[str]) -> list[str]:
    """Expand paths on Windows, and remove the password and query from a URL given to a parameter that opens no URLs.

    Such a URL can only end up in an error message, and click's own messages repeat what was typed.
    """
    options = {
        flag: option.name
        for option in command.params
        if isinstance(option, click.Option) and not option.is_flag
        for flag in option.opts
    }
    waiting = [argument for argument in command.params if isinstance(argument, click.Argument)]
    prepared: list[str] = []
    has_options_ended = False
    remaining = iter(words)
    for word in remaining:
        if has_options_ended or not word.startswith("-"):
            values = _prepare(word, waiting[0].name if waiting else None)
            for _ in values:
                if waiting and waiting[0].nargs == 1:
                    del waiting[0]
            prepared += values
            continue
        has_options_ended = word == "--"
        flag, value = _split_option(word)
        if flag not in options:
            prepared.append(without_secrets(word))
        elif value is None and (value := next(remaining, None)) is None:
            prepared.append(flag)
        else:
            prepared += [flag, *_prepare(value, options[flag])]
    return prepared


def without_secrets(text: str) -> str:
    """The line of text, with the password and query removed from any URL in it."""
    return _ADDRESS_WITH_SECRET.sub(lambda address: public_name(address[0]), text)


def _split_option(word: str) -> tuple[str, str | None]:
    """The flag and the value of `--output=FILE` or `-oFILE`."""
    if not word.startswith("--"):
        return word[:2], word[2:] or None
    flag, sign, value = word.partition("=")
    return flag, value if sign else None


def _prepare(value: str, parameter: str | None) -> list[str]:
    if is_address(value):
        return [value if parameter in FILES_OR_ADDRESSES else without_secrets(value)]
    if os.name != "nt" or parameter not in FILES_OR_ADDRESSES | LOCAL_PATHS:
        return [value]
    # Windows shells leave expansion to the program. click would expand every argument, even a tensor name pattern.
    path = os.path.expandvars(os.path.expanduser(value))  # noqa: PTH111
    if parameter == "output" or os.path.lexists(path):  # an existing net[1].onnx is a file name, not a pattern
        return [path]
    return sorted(glob.glob(path, recursive=True)) or [path]  # noqa: PTH207
