"""The description of a format that the loader uses to detect and read its files."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from netloupe.catalog import Catalog, Operator
    from netloupe.formats.context import Context
    from netloupe.model import Model
    from netloupe.storage import Source


class Format(NamedTuple):
    """The object that a `netloupe.formats` entry point names. Its module must be quick to import."""

    name: str
    title: str
    suffixes: tuple[str, ...]
    """Lower-case file endings. They decide which formats are tried first, and which one an error message suggests."""
    detect: Callable[[Context], bool]
    """Whether the content is in this format. Accept a truncated or damaged file too, so that `read` can explain."""
    read: Callable[[Context], Model]
    """Reads the model. It raises ModelError only when there is no graph to show."""
    catalog: Callable[[], Catalog] | None = None
    find_structure: Callable[[Context], Source | None] | None = None
    """For a companion that no format detects, such as a weight file: the file to open in its place."""
    help: Callable[[Operator], str] | None = None
    """Returns an operator's full manual as Markdown, or "". It may be slow."""
    detects_loosely: bool = False
    """True for a format without a magic number, which is tried after those that have one."""
    main_files: tuple[str, ...] = ()
    """For a model that is a folder: name patterns of its main file, such as `saved_model.pb`, best first."""
    reads_input_sizes: bool = False
    """Whether `read` looks at `Context.inputs`. It is then called again once patterns and free sizes are resolved."""
