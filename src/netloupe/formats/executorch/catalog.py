"""ExecuTorch's catalogue: PyTorch's operators, XNNPACK's nodes, and the kernels for language models."""

from __future__ import annotations

import functools

from netloupe.catalog import Catalog, builtin_catalog
from netloupe.dialects.aten import catalog as aten


@functools.cache
def load_catalog() -> Catalog:
    return aten.load_catalog("executorch").with_operators(builtin_catalog(__file__, aten.EXTRAS))
