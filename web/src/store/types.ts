import type { ReadonlySignal, Signal } from "@preact/signals";
import type { Change } from "../engine/signs";
import type { Stage } from "../engine/stage";
import type { Palette } from "../theme";
import type { Params, Transport } from "../transport";

export interface ModelEntry {
  id: string;
  /** The file's name. */
  name: string;
  state: "loading" | "ready" | "error";
  /** Why it did not open or, when it is ready, why the last reload was passed over. */
  error: string | null;
  format: string | null;
  /** A graph's id is its index here. `parent` is the graph whose node holds it. */
  graphs: { name: string; nodes: number; parent: number | null }[];
  /** The id of the main graph. */
  main: number;
  /** Grows whenever the model is read again. */
  revision: number;
}

/**
 * A part of the current graph. `node` indexes `graph.nodes`; `slot` indexes that node's weights, or
 * `graph.weights` where `node` is null; `value` and `group` are the ids given by Python's OpenGraph.
 */
export type Part =
  | { kind: "node"; node: number }
  | { kind: "value"; value: number }
  | { kind: "tensor"; node: number | null; slot: number }
  | { kind: "group"; group: number };

export interface Toggles {
  attributes: boolean;
  weights: boolean;
  names: boolean;
  /** Forks, constants and shape arithmetic get cards of their own. */
  everything: boolean;
  horizontal: boolean;
  wheelZooms: boolean;
  minimap: boolean;
}

export type ThemeChoice = "system" | "light" | "dark";

/** Which groups are folded: those of `base`, except that the groups in `flipped` are the other way. */
export interface Folds {
  /** "open" and "none" fold nothing, and "none" draws no frames either. */
  base: "auto" | "all" | "open" | "none";
  flipped: number[];
}

/** In rising order of weight: a folded group shows the weightiest mark inside it. */
export const MARKS = ["info", "fused", "added", "removed", "changed", "warning", "error"] as const;
export type Mark = (typeof MARKS)[number];

/** Numbers or marks by node: cost, findings, a diff and the user's own data are all painted this way. */
export interface Overlay {
  name: string;
  /** Indexed by node; null where a node has no number. Cards are shaded by it and carry it as a tag. */
  numbers?: ArrayLike<number | null>;
  /** How the numbers of a stacked card or a folded group combine. The default is "sum". */
  combine?: "sum" | "max" | "min";
  /** Paints the low numbers hottest, as for a signal-to-noise ratio. */
  lowIsHot?: boolean;
  format?: (value: number) => string;
  marks?: ReadonlyMap<number, Mark>;
  /** A diff's marks. A card counts each change once, however many of its nodes it holds. */
  changes?: readonly { change: Change; nodes: readonly number[] }[];
}

export interface Trace {
  node: number;
  direction: "upstream" | "downstream" | "both";
}

/** The point of the scene in the middle of the canvas, and CSS pixels for each unit of the scene. */
export interface Camera {
  x: number;
  y: number;
  scale: number;
}

/** A camera, relative to a node's card, so that it means the same in another layout of the graph. */
export interface Place extends Camera {
  node: number;
}

/** All that a link restores. What is left out takes its default. */
export interface Bookmark {
  model?: string;
  graph?: number;
  folds?: Folds;
  selection?: Part;
  place?: Place;
}

export interface Command {
  id: string;
  title: string;
  section: "File" | "View" | "Find" | "Navigate" | "Groups" | "Differences" | "Help";
  /** As in "Mod+Shift+E", "Space", "ArrowUp" or "?". Mod is Cmd on macOS and Ctrl elsewhere. */
  keys: string[];
  run(): void;
  /** May read signals. A command that is not enabled leaves its key to the browser. */
  enabled?(): boolean;
  checked?(): boolean;
  /** Its keys work only while the canvas has the focus. Other keys without Mod rest only while typing. */
  canvasOnly?: boolean;
}

/** One viewer's whole state and all that can be done to it. Nothing is shared between two viewers. */
export interface Viewer {
  readonly transport: Transport;
  readonly root: HTMLElement;
  /** The canvas's own state. The chrome needs none of it. */
  readonly stage: Stage;

  /** "empty": no model is open. "ready": a graph is painted. "error": see `error`. */
  readonly status: ReadonlySignal<"loading" | "empty" | "ready" | "error">;
  readonly error: ReadonlySignal<string | null>;
  /** A new picture is being worked out while the old one stays. */
  readonly busy: ReadonlySignal<boolean>;
  /** A passing message (a failed action, a name copied). The chrome shows it and sets it back to null. */
  readonly notice: Signal<{ text: string; severity: "info" | "error" } | null>;
  readonly uploading: ReadonlySignal<{ name: string; sent: number; total: number } | null>;
  /** The overlay that the command line asked for, by the name that the details requests know. */
  readonly startOverlay: ReadonlySignal<string | null>;

  readonly models: ReadonlySignal<ModelEntry[]>;
  readonly model: ReadonlySignal<ModelEntry | null>;
  readonly graph: ReadonlySignal<number>;
  /**
   * Names the painted model, revision and graph; null until the first picture is up. Fetch details when it
   * changes and never before, so that nothing competes with the picture.
   */
  readonly subject: ReadonlySignal<string | null>;

  readonly selection: ReadonlySignal<Part | null>;
  readonly hover: Signal<Part | null>;
  readonly toggles: ReadonlySignal<Toggles>;
  readonly theme: Signal<ThemeChoice>;
  readonly palette: ReadonlySignal<Palette>;
  readonly folds: ReadonlySignal<Folds>;
  /** The ids of the groups that are folded in the picture. */
  readonly folded: ReadonlySignal<ReadonlySet<number>>;
  readonly camera: Signal<Camera>;
  /** Nodes that a search found. Like `findings` and `overlay`, it is cleared when `subject` changes. */
  readonly matches: Signal<readonly number[] | null>;
  /** Marks that stay on whatever the overlay is. */
  readonly findings: Signal<ReadonlyMap<number, Mark> | null>;
  readonly overlay: Signal<Overlay | null>;
  /** The numbers at the two ends of `palette.heat` for the cards now drawn, for a legend. */
  readonly overlayRange: ReadonlySignal<{ cold: number; hot: number } | null>;
  readonly trace: Signal<Trace | null>;
  readonly commands: ReadonlySignal<Command[]>;

  /** A request about the current model and graph. */
  ask<T>(name: string, params?: Params, signal?: AbortSignal): Promise<T>;
  /** Saves the file that a request about the current graph makes. A failure becomes a notice. */
  save(name: string, params?: Params): Promise<void>;
  /** What decides the picture (toggles, folds), as the "scene" request takes it. For exports. */
  sceneParams(): Params;

  /** These three show the new model; a failure becomes `error`, or a notice if a model is on show. */
  openFiles(files: File[]): Promise<void>;
  openAddress(address: string): Promise<void>;
  openExample(): Promise<void>;
  showModel(id: string): void;
  closeModel(id: string): Promise<void>;
  showGraph(graph: number): void;
  /** Reads the model again with these input sizes. Rejects with a message fit to show. */
  setInputs(inputs: Record<string, (number | string | null)[]>): Promise<void>;

  bookmark(): Bookmark;
  restore(bookmark: Bookmark): Promise<void>;

  select(part: Part | null): void;
  /** Selects a part and brings it into view, unfolding the groups round it. */
  reveal(part: Part): void;
  toggle(name: keyof Toggles): void;
  toggleGroup(group: number): void;
  foldAll(base: Folds["base"]): void;
  fit(): void;
  zoomBy(factor: number): void;
  focusCanvas(): void;

  /** Adds commands, which take their keys before earlier ones. Returns the function that removes them. */
  addCommands(commands: Command[]): () => void;
  run(id: string): void;
  /** Takes the viewer off the page, and ends its requests and listeners. */
  dispose(): void;
}
