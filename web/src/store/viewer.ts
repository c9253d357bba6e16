import { computed, effect, type ReadonlySignal, signal } from "@preact/signals";
import { applyPalette } from "../theme";
import { type Download, messageOf, type Transport } from "../transport";
import { canvasCommands } from "./commands";
import { dispatchKey } from "./keys";
import { Picture, subjectOf } from "./picture";
import { createPreferences } from "./preferences";
import { Shelf } from "./shelf";
import type { Bookmark, Command, ThemeChoice, Toggles, Viewer } from "./types";

export interface ViewerOptions {
  /** Where to open. The default is the first model's input. */
  start?: Bookmark;
  /** Toggles that the user can't change, for a carrier that has only some layouts. */
  fixed?: Partial<Toggles>;
  /** The theme to open in, whatever the browser remembers. */
  theme?: ThemeChoice | null;
  /** The built-in overlay to open with. */
  overlay?: string | null;
  /** Whose keys the viewer takes. The default is its own element; with null, the caller passes them on. */
  keys?: HTMLElement | Document | null;
  /** The theme of the page round the viewer, to follow instead of the system's. */
  surroundings?: ReadonlySignal<"light" | "dark">;
}

/** Time for the browser to show the first picture before details are asked for. */
const HEAD_START_MS = 80;

function saveFile(root: HTMLElement, { name, data }: Download): void {
  const link = root.ownerDocument.createElement("a");
  link.href = URL.createObjectURL(data);
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** Starts what follows a painted scene, and returns the signal that lets the chrome do the same. */
function followPainting(picture: Picture, watch: (run: () => void) => void): ReadonlySignal<string | null> {
  const { stage } = picture;
  const started = signal(false);
  watch(() => {
    if (stage.painted.value && !started.peek())
      setTimeout(() => {
        started.value = true;
      }, HEAD_START_MS);
  });
  watch(() => {
    if (started.value && stage.painted.value?.provisional)
      queueMicrotask(() => picture.refresh({}, { shapes: true }));
  });
  watch(() => {
    if (started.value && stage.scene.value && (stage.hover.value || stage.selection.value))
      void picture.fetchNames();
  });
  return computed(() => (started.value && stage.scene.value ? subjectOf(stage.scene.value) : null));
}

export function createViewer(
  root: HTMLElement,
  transport: Transport,
  options: ViewerOptions,
  onDispose: () => void,
): Viewer {
  const lifetime = new AbortController();
  const watch = (run: () => void) => lifetime.signal.addEventListener("abort", effect(run));
  const notice: Viewer["notice"] = signal(null);
  const complain = (text: string) => {
    notice.value = { text, severity: "error" };
  };
  const { toggles, theme, palette, flip } = createPreferences(options, lifetime.signal);
  const picture = new Picture(transport, toggles, complain);
  const shelf = new Shelf(transport, picture, complain, lifetime.signal);
  const { stage } = picture;
  const commands = signal<Command[]>([]);
  const busy = computed(() => picture.busy.value || shelf.opening.value);

  const viewer: Viewer = {
    transport,
    root,
    stage,
    status: computed(() => {
      if (stage.scene.value) return stage.painted.value ? "ready" : "loading";
      return busy.value ? "loading" : picture.error.value ? "error" : "empty";
    }),
    error: picture.error,
    busy,
    notice,
    uploading: shelf.uploading,
    startOverlay: shelf.startOverlay,
    models: shelf.models,
    model: computed(() => {
      const wanted = shelf.models.value.find(({ id }) => id === picture.modelId.value);
      return stage.scene.value?.model ?? wanted ?? shelf.models.value[0] ?? null;
    }),
    graph: computed(() => stage.scene.value?.graph ?? 0),
    subject: followPainting(picture, watch),
    selection: stage.selection,
    hover: stage.hover,
    toggles,
    theme,
    palette,
    folds: picture.folds,
    folded: picture.folded,
    camera: stage.lens.camera,
    matches: stage.matches,
    findings: stage.findings,
    overlay: stage.overlay,
    overlayRange: stage.heat,
    trace: stage.trace,
    commands,

    ask: (name, params, signal) => transport.request(name, { ...picture.address(), ...params }, signal),
    save: (name, params) =>
      transport.download(name, { ...picture.address(), ...params }).then(
        (file) => saveFile(root, file),
        (error) => complain(messageOf(error)),
      ),
    sceneParams: () => picture.params(),
    openFiles: (files) => shelf.addFiles(files),
    openAddress: (address) => shelf.add("open", () => ({ address })),
    openExample: () => shelf.add("example", () => ({})),
    showModel: (id) => void shelf.show(id),
    closeModel: (id) => shelf.close(id),
    showGraph: (graph) => void (viewer.model.value && shelf.show(viewer.model.value.id, graph)),
    setInputs: (inputs) => shelf.setInputs(inputs),
    bookmark: () => picture.bookmark(),
    restore: (bookmark) => picture.open(bookmark),
    select: (part) => {
      stage.selection.value = part;
    },
    reveal: (part) => picture.reveal(part),
    toggle(name) {
      flip(name);
      if (name in picture.params()) void picture.refresh();
    },
    toggleGroup: (group) => picture.toggleGroup(group),
    foldAll: (base) => void picture.refresh({ folds: { base, flipped: [] } }),
    fit: () => stage.lens.fit(),
    zoomBy: (factor) => stage.lens.zoomBy(factor),
    focusCanvas: () => root.querySelector<HTMLElement>("canvas#graph")?.focus({ preventScroll: true }),
    addCommands(added) {
      commands.value = [...commands.peek(), ...added];
      return () => {
        commands.value = commands.peek().filter((command) => !added.includes(command));
      };
    },
    run: (id) => commands.value.findLast((command) => command.id === id)?.run(),
    dispose() {
      lifetime.abort();
      picture.abort();
      stage.lens.stop();
      onDispose();
    },
  };

  void shelf.start(options.start ?? {});
  viewer.addCommands(canvasCommands(viewer, options.fixed ?? {}));
  watch(() => applyPalette(root, palette.value));
  (options.keys === undefined ? root : options.keys)?.addEventListener(
    "keydown",
    (event) => dispatchKey(event as KeyboardEvent, commands.value),
    { signal: lifetime.signal },
  );
  return viewer;
}
