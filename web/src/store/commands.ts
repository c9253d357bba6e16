/** The commands that act on the canvas. The chrome adds its own. */

import { describe } from "../engine/describe";
import { type Heading, lastCard, nearestCard, step } from "../engine/walking";
import type { Command, Toggles, Trace, Viewer } from "./types";

export async function copyText(viewer: Viewer, text: string, said: string): Promise<void> {
  try {
    await navigator.clipboard.writeText(text);
    viewer.notice.value = { text: said, severity: "info" };
  } catch {
    viewer.notice.value = { text: `The browser does not let this page copy: ${text}`, severity: "error" };
  }
}

function viewCommands(viewer: Viewer, fixed: Partial<Toggles>): Command[] {
  const toggle = (name: keyof Toggles, title: string, key: string): Command => ({
    id: `toggle-${name}`,
    title,
    section: "View",
    keys: name in fixed ? [] : [key],
    run: () => viewer.toggle(name),
    enabled: () => !(name in fixed),
    checked: () => viewer.toggles.value[name],
  });
  const zoom = (id: string, title: string, keys: string[], run: () => void): Command => ({
    id,
    title,
    section: "View",
    keys,
    run,
  });
  return [
    toggle("attributes", "Attributes on cards", "Mod+D"),
    toggle("weights", "Weights on cards", "Mod+I"),
    toggle("names", "Names instead of types", "Mod+U"),
    toggle("everything", "Forks, constants and shape arithmetic", "E"),
    toggle("horizontal", "Left to right", "Mod+K"),
    toggle("wheelZooms", "Wheel zooms", "Mod+M"),
    toggle("minimap", "Minimap", "M"),
    zoom("zoom-in", "Zoom in", ["Shift+ArrowUp", "+", "="], () => viewer.zoomBy(1.3)),
    zoom("zoom-out", "Zoom out", ["Shift+ArrowDown", "-"], () => viewer.zoomBy(1 / 1.3)),
    zoom("actual-size", "Actual size", ["Shift+Backspace"], () =>
      viewer.stage.lens.glideTo({ ...viewer.camera.value, scale: 1 }),
    ),
    zoom("fit", "Fit to screen", ["Space"], viewer.fit),
  ];
}

function walkingCommands(viewer: Viewer): Command[] {
  const { scene, selection, lens } = viewer.stage;
  const goTo = (pick: (shown: NonNullable<typeof scene.value>) => number) => {
    const card = scene.value ? pick(scene.value) : -1;
    if (!scene.value || card < 0) return;
    viewer.select(scene.value.partOf(card));
    lens.show(scene.value.cardBoxes.get(card));
  };
  const walk = (heading: Heading) => {
    if (!scene.value || !selection.value) return goTo((shown) => nearestCard(shown, lens.view));
    const next = step(scene.value, selection.value, heading);
    if (!next) return;
    viewer.select(next.part);
    lens.keepInSight(scene.value.cardBoxes.get(next.card));
  };
  const go = (id: string, title: string, key: string, run: () => void): Command => ({
    id: `go-${id}`,
    title,
    section: "Navigate",
    keys: [key],
    run,
    canvasOnly: true,
  });
  return [
    go("up", "Step up", "ArrowUp", () => walk("up")),
    go("down", "Step down", "ArrowDown", () => walk("down")),
    go("left", "Step left", "ArrowLeft", () => walk("left")),
    go("right", "Step right", "ArrowRight", () => walk("right")),
    go("start", "Go to the input", "Home", () => goTo((shown) => shown.start)),
    go("end", "Go to the output", "End", () => goTo(lastCard)),
  ];
}

function selectedCard({ stage }: Viewer): number {
  return stage.scene.value && stage.selection.value
    ? stage.scene.value.cardOfPart(stage.selection.value)
    : -1;
}

function tracingCommands(viewer: Viewer): Command[] {
  const { scene, selection, trace } = viewer.stage;
  const origin = (): number | undefined => {
    if (!scene.value || !selection.value) return undefined;
    const card = selectedCard(viewer);
    if (card >= 0) return scene.value.members(card)[0];
    const [edge] = scene.value.edgesOfPart(selection.value);
    if (edge === undefined) return undefined;
    return (
      scene.value.members(scene.value.edges.sources[edge])[0] ??
      scene.value.members(scene.value.edges.targets[edge])[0]
    );
  };
  const command = (direction: Trace["direction"], title: string, key: string): Command => ({
    id: `trace-${direction}`,
    title,
    section: "Navigate",
    keys: [key],
    run() {
      const node = origin();
      const isOn = trace.value?.direction === direction && trace.value.node === node;
      trace.value = isOn || node === undefined ? null : { node, direction };
    },
    enabled: () => origin() !== undefined || trace.value !== null,
    checked: () => trace.value?.direction === direction,
  });
  return [
    command("upstream", "Trace upstream", "U"),
    command("downstream", "Trace downstream", "D"),
    command("both", "Trace both ways", "T"),
  ];
}

function groupCommands(viewer: Viewer): Command[] {
  const { scene, selection } = viewer.stage;
  const subgraph = () => {
    const card = selectedCard(viewer);
    return card < 0 ? undefined : scene.value?.face(card).bands.find((band) => band.role === "graph")?.slot;
  };
  const enclosing = () => {
    const card = selectedCard(viewer);
    return card < 0 ? undefined : scene.value?.frames[scene.value.cards.frames[card]]?.group;
  };
  const canFlip = () => viewer.transport.offers("fold");
  const all = (id: string, title: string, key: string, base: "auto" | "all" | "none"): Command => ({
    id,
    title,
    section: "Groups",
    keys: [key],
    run: () => viewer.foldAll(base),
  });
  return [
    {
      id: "activate",
      title: "Fold or unfold the group, or open the subgraph",
      section: "Groups",
      keys: ["Enter"],
      canvasOnly: true,
      enabled: () => selection.value?.kind === "group" || subgraph() !== undefined,
      run: () =>
        selection.value?.kind === "group"
          ? viewer.toggleGroup(selection.value.group)
          : viewer.showGraph(subgraph() ?? viewer.graph.value),
    },
    {
      id: "fold-around",
      title: "Fold the group round the selection",
      section: "Groups",
      keys: canFlip() ? ["F"] : [],
      enabled: () => canFlip() && enclosing() !== undefined,
      run() {
        const group = enclosing();
        if (group === undefined) return;
        viewer.select({ kind: "group", group });
        viewer.toggleGroup(group);
      },
    },
    all("fold-all", "Fold all", "[", "all"),
    all("unfold-all", "Unfold all", "]", "none"),
    all("fold-auto", "Fold as at first", "\\", "auto"),
  ];
}

function selectionCommands(viewer: Viewer): Command[] {
  const { scene, selection, names, trace } = viewer.stage;
  const parent = () => viewer.model.value?.graphs[viewer.graph.value]?.parent ?? null;
  return [
    {
      id: "leave-graph",
      title: "Leave the subgraph",
      section: "Navigate",
      keys: ["Backspace"],
      enabled: () => parent() !== null || viewer.graph.value !== (viewer.model.value?.main ?? 0),
      run: () => viewer.showGraph(parent() ?? viewer.model.value?.main ?? 0),
    },
    {
      id: "copy-name",
      title: "Copy the name",
      section: "Navigate",
      keys: ["Mod+C"],
      enabled: () => selection.value !== null && !viewer.root.ownerDocument.getSelection()?.toString(),
      run() {
        if (!scene.value || !names.value || !selection.value) return;
        const { title } = describe(scene.value, names.value, selection.value);
        void copyText(viewer, title, `Copied ${title}`);
      },
    },
    {
      id: "deselect",
      title: "Clear the trace or the selection",
      section: "Navigate",
      keys: ["Escape"],
      enabled: () => selection.value !== null || trace.value !== null,
      run() {
        if (trace.value) trace.value = null;
        else viewer.select(null);
      },
    },
  ];
}

export function canvasCommands(viewer: Viewer, fixed: Partial<Toggles>): Command[] {
  return [
    ...viewCommands(viewer, fixed),
    ...walkingCommands(viewer),
    ...tracingCommands(viewer),
    ...selectionCommands(viewer),
    ...groupCommands(viewer),
  ];
}
