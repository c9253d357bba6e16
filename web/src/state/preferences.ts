import { computed, type ReadonlySignal, signal } from "@preact/signals";
import { PALETTES } from "../theme";

/** The toggles that affect the layout. */
export interface CardOptions {
  attributes: boolean;
  weights: boolean;
  names: boolean;
  /** Forks, constants and shape arithmetic get cards of their own. */
  everything: boolean;
  horizontal: boolean;
}

export interface Toggles extends CardOptions {
  wheelZooms: boolean;
  minimap: boolean;
}

export type ThemeChoice = "system" | "light" | "dark";

export interface PreferenceOptions {
  /** Toggles that the user can't change, for a carrier that has only some layouts. */
  fixed?: Partial<Toggles>;
  /** The initial theme, which overrides the stored preference. */
  theme?: ThemeChoice | null;
  /** The theme of the page around the viewer, to follow instead of the system's. */
  surroundings?: ReadonlySignal<"light" | "dark">;
}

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

function store(name: string, value: unknown): void {
  try {
    localStorage.setItem(KEY, JSON.stringify({ ...stored(), [name]: value }));
  } catch {
    // A sandboxed frame has no storage; the choice then lasts as long as the page.
  }
}

function systemTheme(lifetime: AbortSignal): ReadonlySignal<"light" | "dark"> {
  const query = matchMedia("(prefers-color-scheme: dark)");
  const theme = signal<"light" | "dark">(query.matches ? "dark" : "light");
  query.addEventListener("change", () => (theme.value = query.matches ? "dark" : "light"), {
    signal: lifetime,
  });
  return theme;
}

/** The toggles and the theme. The user's choices are stored, but settings from a file or a link are not. */
export class Preferences {
  readonly toggles;
  readonly theme;
  readonly palette;
  readonly cardOptions;
  private readonly fixed;

  constructor({ fixed = {}, theme, surroundings }: PreferenceOptions, lifetime: AbortSignal) {
    const saved = stored();
    const remembered = Object.entries(saved).filter(
      ([name, value]) => name in DEFAULTS && typeof value === "boolean",
    );
    const around = surroundings ?? systemTheme(lifetime);
    this.fixed = fixed;
    this.toggles = signal<Toggles>({ ...DEFAULTS, ...Object.fromEntries(remembered), ...fixed });
    this.theme = signal<ThemeChoice>(
      theme ?? (saved.theme === "light" || saved.theme === "dark" ? saved.theme : "system"),
    );
    this.palette = computed(() => PALETTES[this.theme.value === "system" ? around.value : this.theme.value]);
    // Going through JSON keeps `cardOptions` the same object while unrelated toggles change.
    const text = computed(() => {
      const { attributes, weights, names, everything, horizontal } = this.toggles.value;
      return JSON.stringify({ attributes, weights, names, everything, horizontal } satisfies CardOptions);
    });
    this.cardOptions = computed<CardOptions>(() => JSON.parse(text.value));
  }

  isFixed(name: keyof Toggles): boolean {
    return name in this.fixed;
  }

  toggle(name: keyof Toggles): void {
    if (this.isFixed(name)) return;
    this.override(name, !this.toggles.value[name]);
    store(name, this.toggles.value[name]);
  }

  /** Sets a toggle without storing it. */
  override(name: keyof Toggles, isOn: boolean | undefined): void {
    if (isOn !== undefined && !this.isFixed(name))
      this.toggles.value = { ...this.toggles.value, [name]: isOn };
  }

  chooseTheme(theme: ThemeChoice): void {
    this.theme.value = theme;
    store("theme", theme);
  }
}
