"""The one catalogue of Core ML: a network's layers and the classical models, and the operations of programs."""

from __future__ import annotations

import functools

from netloupe.catalog import Catalog, builtin_catalog


@functools.cache
def load_catalog() -> Catalog:
    """The names of a program's operations are in lower case, and all others start with a capital."""
    from netloupe.formats.coreml.program.catalog import load_catalog as load_program_catalog

    return load_program_catalog().with_operators(builtin_catalog(__file__))
