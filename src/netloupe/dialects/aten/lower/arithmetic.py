"""PyTorch's arithmetic."""

from __future__ import annotations

from netloupe.rules import Lowerings

lowers = Lowerings()
