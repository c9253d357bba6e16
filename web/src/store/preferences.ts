import { computed, effect, signal } from "@preact/signals";
import { PALETTES } from "../theme";
import type { ThemeChoice, Toggles } from "./types";
import type { ViewerOptions } from "./viewer";

const KEY = "netloupe.preferences.1";
const DEFAULTS: Toggles = {
  attributes: false,
  weights: true,
  names: false,
  everything: false,
  horizontal: false,
  wheelZooms: false,
  minimap: true,
};

function stored(): Record<string, unknown> {
  try {
    return { ...JSON.parse(localStorage.getItem(KEY) ?? "{}") };
  } catch {
    return {};
  }
}

function store(preferences: object): void {
  try {
    localStorage.setItem(KEY, JSON.stringify(preferences));
  } catch {
    // A sandboxed frame has no storage; the choice then lasts as long as the page.
  }
}

/** The toggles and the theme, remembered by the browser. Toggles in `fixed` are taken as given. */
export function createPreferences(
  { fixed = {}, theme: given, surroundings }: ViewerOptions,
  lifetime: AbortSignal,
) {
  const saved = stored();
  const remembered = Object.entries(saved).filter(
    ([name, value]) => name in DEFAULTS && typeof value === "boolean",
  );
  const toggles = signal<Toggles>({ ...DEFAULTS, ...Object.fromEntries(remembered), ...fixed });
  const theme = signal<ThemeChoice>(
    given ?? (saved.theme === "light" || saved.theme === "dark" ? saved.theme : "system"),
  );

  const query = matchMedia("(prefers-color-scheme: dark)");
  const system = signal<"light" | "dark">(query.matches ? "dark" : "light");
  query.addEventListener(
    "change",
    () => {
      system.value = query.matches ? "dark" : "light";
    },
    {
      signal: lifetime,
    },
  );
  // Only what the user picks is remembered: a file's own theme must not become that of every page.
  let last = theme.peek();
  lifetime.addEventListener(
    "abort",
    effect(() => {
      if (theme.value !== last) store({ ...stored(), theme: theme.value });
      last = theme.value;
    }),
  );

  return {
    toggles,
    theme,
    palette: computed(
      () => PALETTES[theme.value === "system" ? (surroundings ?? system).value : theme.value],
    ),
    flip(name: keyof Toggles): void {
      if (name in fixed) return;
      toggles.value = { ...toggles.value, [name]: !toggles.value[name] };
      store({ ...stored(), [name]: toggles.value[name] });
    },
  };
}
