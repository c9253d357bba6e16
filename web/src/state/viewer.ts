import { computed, type ReadonlySignal, signal, untracked } from "@preact/signals";
import type { Stage } from "../engine/stage";
import type { Transport } from "../transport";
import { canvasCommands } from "./canvas-commands";
import { Commands } from "./commands";
import { Files } from "./files";
import { GraphView } from "./graph-view";
import { ModelList } from "./model-list";
import { Notices } from "./notices";
import { type PreferenceOptions, Preferences } from "./preferences";
import { Tabs } from "./tabs";
import { watch } from "./watch";

/** The parts of one viewer's state. It needs no document, and two viewers share nothing. */
export interface Viewer {
  readonly transport: Transport;
  readonly preferences: Preferences;
  readonly notices: Notices;
  readonly models: ModelList;
  readonly graph: GraphView;
  readonly stage: Stage;
  readonly tabs: Tabs;
  readonly files: Files;
  readonly commands: Commands;
  /** "empty": no model is open. "ready": a graph is painted. "error": see `graph.error`. */
  readonly status: ReadonlySignal<"loading" | "empty" | "ready" | "error">;
  readonly busy: ReadonlySignal<boolean>;
  /**
   * Identifies the displayed model, revision and graph; null until the first picture is drawn. Fetch details when it
   * changes and never before, so that nothing competes with the picture.
   */
  readonly subject: ReadonlySignal<string | null>;
}

/** Time for the browser to show the first picture before details are asked for. */
const HEAD_START_MS = 80;

/** Creates a viewer, which shows nothing until `tabs.start` or `tabs.openLink`. `lifetime` aborts its requests. */
export function createViewer(
  transport: Transport,
  options: PreferenceOptions,
  lifetime: AbortSignal,
): Viewer {
  const preferences = new Preferences(options, lifetime);
  const notices = new Notices();
  const models = new ModelList(transport, lifetime);
  const graph = new GraphView(transport, preferences.cardOptions, models, notices);
  const tabs = new Tabs(transport, models, graph, preferences, notices);
  const files = new Files(transport, tabs, graph, notices);
  const commands = new Commands();
  const { stage } = graph;
  commands.add(canvasCommands({ transport, preferences, notices, graph, tabs }));

  const started = signal(false);
  const shown = computed(() => stage.scene.value?.subject ?? null);
  const busy = computed(() => graph.busy.value || files.isOpening.value);
  const whenChanged = <T>(read: () => T, act: (value: T) => unknown) =>
    watch(lifetime, () => {
      const value = read();
      untracked(() => void act(value));
    });
  whenChanged(
    () => preferences.cardOptions.value,
    () => graph.followOptions(),
  );
  whenChanged(
    () => [shown.value, stage.selection.value],
    () => notices.dropError(),
  );
  whenChanged(
    () => stage.painted.value,
    (scene) => scene && !started.value && setTimeout(() => (started.value = true), HEAD_START_MS),
  );
  whenChanged(
    () => started.value && stage.painted.value,
    (scene) =>
      scene &&
      (scene.provisional ? queueMicrotask(() => graph.redraw({ shapes: true })) : graph.loadStructure()),
  );
  lifetime.addEventListener("abort", () => graph.stop());

  return {
    transport,
    preferences,
    notices,
    models,
    graph,
    stage,
    tabs,
    files,
    commands,
    busy,
    status: computed(() => {
      if (stage.scene.value) return stage.painted.value ? "ready" : "loading";
      return busy.value ? "loading" : graph.error.value ? "error" : "empty";
    }),
    subject: computed(() => (started.value ? shown.value : null)),
  };
}
