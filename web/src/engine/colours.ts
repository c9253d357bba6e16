import { categoryColour, type Palette } from "../theme";
import { type Heat, warmth } from "./emphasis";
import type { Scene } from "./scene";

export interface Shade {
  fill: string;
  ink: string;
}

const channels = (colour: string) => [1, 3, 5].map((at) => Number.parseInt(colour.slice(at, at + 2), 16));

/** The colour at the fraction `share` between two colours, and a text colour that is legible on it. */
export function mixed(first: string, second: string, share: number): Shade {
  const to = channels(second);
  const [r, g, b] = channels(first).map((from, i) => Math.round(from + (to[i] - from) * share));
  return { fill: `rgb(${r} ${g} ${b})`, ink: 0.3 * r + 0.59 * g + 0.11 * b > 135 ? "#1b2230" : "#ffffff" };
}

/** The colour of a card's headers under an overlay. */
export function heatShade(palette: Palette, heat: Heat, card: number): Shade {
  const place = warmth(heat, card) * (palette.heat.length - 1);
  if (Number.isNaN(place)) return { fill: palette.categories.terminal, ink: palette.muted };
  const step = Math.min(Math.floor(place), palette.heat.length - 2);
  return mixed(palette.heat[step], palette.heat[step + 1], place - step);
}

export function bandShade(palette: Palette, fill: string): Shade {
  return {
    fill: categoryColour(palette, fill),
    ink: fill === "terminal" ? palette.text : palette.header_text,
  };
}

/** The single colour of a card when the view is zoomed far out. */
export function cardColour(scene: Scene, palette: Palette, heat: Heat | null, card: number): string {
  if (heat) return heatShade(palette, heat, card).fill;
  const { fill } = scene.face(card).bands[0];
  return fill === "terminal" ? palette.edge : categoryColour(palette, fill);
}
