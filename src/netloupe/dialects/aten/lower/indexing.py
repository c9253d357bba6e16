"""PyTorch's indexing."""

from __future__ import annotations

from netloupe.rules import Lowerings

lowers = Lowerings()
