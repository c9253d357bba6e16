"""PyTorch's numbers."""

from __future__ import annotations

from netloupe.rules import Lowerings

lowers = Lowerings()
