"""The colours of cards' headers: by category, or by an overlay's numbers."""

from __future__ import annotations

import math
from typing import NamedTuple

from netloupe.analysis.overlay import Overlay
from netloupe.render.scene import Scene
from netloupe.render.theme import Palette, palette


class Shade(NamedTuple):
    fill: str
    ink: str


class Shades:
    def __init__(self, scene: Scene, colours: Palette, overlay: Overlay | None) -> None:
        self._colours, self._overlay = colours, overlay
        self.numbers = _card_numbers(scene, overlay) if overlay else {}
        """The overlay's number for each card that has one."""
        least, most = min(self.numbers.values(), default=0), max(self.numbers.values(), default=0)
        self.cold, self.hot = (most, least) if overlay and overlay.low_is_hot else (least, most)

    def of(self, card: int, category: str) -> Shade:
        colours = self._colours
        if self._overlay is None:
            return Shade(colours.categories[category], colours.text if category == "terminal" else colours.header_text)
        if card not in self.numbers:
            return Shade(colours.categories["terminal"], colours.muted)
        # Halving keeps the difference of two huge numbers finite.
        span = self.hot / 2 - self.cold / 2
        return self.at((self.numbers[card] / 2 - self.cold / 2) / span if span else 0.5)

    def at(self, warmth: float) -> Shade:
        """The shade at a position between cold (0) and hot (1)."""
        heat = self._colours.heat
        place = warmth * (len(heat) - 1)
        step = min(int(place), len(heat) - 2)
        ends = zip(bytes.fromhex(heat[step][1:]), bytes.fromhex(heat[step + 1][1:]), strict=True)
        red, green, blue = mixed = bytes(round(low + (high - low) * (place - step)) for low, high in ends)
        is_bright = 0.3 * red + 0.59 * green + 0.11 * blue > 135
        return Shade(f"#{mixed.hex()}", palette("light").text if is_bright else palette("light").header_text)


def _card_numbers(scene: Scene, overlay: Overlay) -> dict[int, float]:
    members: dict[int, list[int]] = {}
    for node, card in enumerate(scene.cards.node_cards):
        if card >= 0:
            members.setdefault(card, []).append(node)
    numbers = {card: overlay.combined(nodes) for card, nodes in members.items()}
    return {card: number for card, number in numbers.items() if number is not None and math.isfinite(number)}
