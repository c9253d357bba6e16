"""What a format tells the loader about itself."""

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
    """Lower-case endings. They decide which formats are asked first, and which one a refusal mentions."""
    detect: Callable[[Context], bool]
    """Whether the content is this format's. A cut or damaged file should still be, so that `read` can say where."""
    read: Callable[[Context], Model]
    """Raises ModelError only when there is no graph to show."""
    catalog: Callable[[], Catalog] | None = None
    find_structure: Callable[[Context], Source | None] | None = None
    """For a companion that no format detects, such as a weight file: the file to open in its place."""
    help: Callable[[Operator], str] | None = None
    """An operator's full manual as Markdown, or nothing. It may be slow."""
    detects_loosely: bool = False
    """True for a format without a magic number: it is asked after those that have one."""
    main_files: tuple[str, ...] = ()
    """For a format that is a folder: patterns of the file that stands for it, such as `saved_model.pb`, best first."""
    reads_input_sizes: bool = False
    """Whether `read` looks at `Context.inputs`. It is then called again once patterns and free sizes are resolved."""
