import themes from "../../src/netloupe/render/theme.json";

/** The colours that the page shares with exported pictures. */
export type Palette = typeof themes.light;

export const PALETTES: Record<"light" | "dark", Palette> = { light: themes.light, dark: themes.dark };

/** The catalogue's category as a colour. */
export function categoryColour(palette: Palette, category: string | null): string {
  const colours: Record<string, string> = palette.categories;
  return colours[category ?? "other"] ?? palette.categories.other;
}

/** Gives the style sheets each plain colour and mark as a variable: --nl-card-border, --nl-error. */
export function applyPalette(root: HTMLElement, palette: Palette): void {
  for (const [name, colour] of Object.entries({ ...palette, ...palette.marks })) {
    if (typeof colour === "string") root.style.setProperty(`--nl-${name.replace("_", "-")}`, colour);
  }
  root.dataset.theme = root.style.colorScheme = palette === PALETTES.dark ? "dark" : "light";
}
