"""Detecting a file's format from its content, and explaining what the file is if no format matches."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from typing import Literal, TypeVar

from netloupe.errors import LimitError, ModelError
from netloupe.formats.context import Context
from netloupe.formats.format import Format
from netloupe.formats.registry import installed_formats
from netloupe.model.text import list_some
from netloupe.storage import Source

T = TypeVar("T")

_FAILED_DOWNLOADS = (
    (
        r"version https://git-lfs\.github\.com/",
        "is a Git LFS pointer, not the file itself. Run `git lfs pull` to fetch it.",
    ),
    (
        r"(?i)\s*(<\?xml[^>]*>\s*)?(<!--(?s:.*?)-->\s*)?<(!doctype\s+html|html|head|body)\b",
        "is an HTML web page, not a model. Download the raw file, not the page that shows it.",
    ),
)
_COMMON_ENDINGS = (
    *(".bin", ".data", ".index", ".json", ".meta", ".model", ".params", ".pb", ".pbtxt", ".pt"),
    *(".txt", ".xml", ".yaml", ".yml", ".zip"),
)


class UnknownFormatError(ModelError):
    """The file is in none of the installed formats."""


def failed_download(context: Context) -> str | None:
    """The cause, if the file is a typical failed download: empty, a Git LFS pointer or a web page."""
    if context.source.size == 0:
        return "is empty. Did its download or export fail?"
    return next((cause for pattern, cause in _FAILED_DOWNLOADS if re.match(pattern, context.head_text)), None)


def index_of_shards(context: Context) -> Literal["safetensors", "pytorch"] | None:
    """The format of the shards, if the file is the index of a sharded Hugging Face checkpoint."""
    text = context.head_text
    if not (re.match(r'\s*\{\s*"', text) and re.search(r'"weight_map"\s*:\s*\{', text)):
        return None
    return "safetensors" if ".safetensors" in text.lower() else "pytorch" if re.search(r'\.(bin|pth?)"', text) else None


def detect(context: Context) -> Format | None:
    return next((format for format in _likeliest_first(context) if _try_detector(format.detect, context)), None)


def find_structure(context: Context) -> Source | None:
    """For a companion file, such as a weight file: the model file that it belongs to."""
    for format in _likeliest_first(context):
        if format.find_structure and (structure := _try_detector(format.find_structure, context)):
            return structure
    return None


def claims(format: Format, context: Context) -> bool:
    """Whether a file is a model of this format, or a companion of one."""
    return bool(
        _try_detector(format.detect, context)
        or (format.find_structure and _try_detector(format.find_structure, context))
    )


def is_named(name: str, *patterns: str) -> bool:
    return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)


def formats_named_by(name: str) -> list[Format]:
    """The formats whose suffix is the longest match for a file name; none for a generic suffix such as ".bin"."""
    name = name.lower()
    endings = [suffix for format in installed_formats() for suffix in format.suffixes if name.endswith(suffix)]
    ending = max(endings, key=len, default="")
    return [] if ending in _COMMON_ENDINGS else [format for format in installed_formats() if ending in format.suffixes]


def not_a_model(context: Context) -> UnknownFormatError:
    expected = [format.title for format in formats_named_by(context.name)]
    words = " ".join(context.head_text[:512].split())
    if words.isprintable():
        content, hint = f"its text, from line 1 ({words[:32]!r}),", "Is it damaged, or another kind of file?"
    else:
        content = f"its content, from byte 0 ({context.head[:8].hex(' ')}),"
        hint = "Is it damaged, or a weight file without its model beside it?"
    if expected:
        cause = f"its name suggests {' or '.join(expected)}, but {content} is not that. {hint}"
    else:
        cause = f"{content} is in no known format ({', '.join(format.title for format in installed_formats())})."
    return UnknownFormatError(f"{context.name}: {cause}")


def no_model_inside(context: Context, entries: Sequence[str]) -> UnknownFormatError:
    cause = f"is an archive, but none of its files ({list_some(entries)}) is a model in a known format."
    return UnknownFormatError(f"{context.name}: {cause}")


def _likeliest_first(context: Context) -> list[Format]:
    name = context.name.lower()
    return sorted(installed_formats(), key=lambda format: (not name.endswith(format.suffixes), format.detects_loosely))


def _try_detector(detector: Callable[[Context], T], context: Context) -> T | None:
    """Call a format's detection function. A parse error only means that the file is in another format."""
    try:
        return detector(context)
    except LimitError:
        raise
    except ModelError:
        return None
