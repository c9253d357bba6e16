/** The commands that act on the canvas. Those of the toolbar and panels are in ui/commands.ts. */

import { describe } from "../engine/describe";
import { type Heading, lastCard, nearestCard, step } from "../engine/walking";
import { canTrace, type Trace } from "../graph/tracing";
import type { Folds } from "../protocol";
import type { Transport } from "../transport";
import type { Command } from "./commands";
import type { GraphView } from "./graph-view";
import type { Notices } from "./notices";
import type { Preferences, Toggles } from "./preferences";
import type { Tabs } from "./tabs";

interface Parts {
  transport: Transport;
  preferences: Preferences;
  notices: Notices;
  graph: GraphView;
  tabs: Tabs;
}

export async function copyText(notices: Notices, text: string, said: string): Promise<void> {
  try {
    await navigator.clipboard.writeText(text);
    notices.inform(said);
  } catch {
    notices.complain(`The browser does not let this page copy: ${text}`);
  }
}

function viewCommands({ preferences, graph }: Parts): Command[] {
  const { viewport } = graph.stage;
  const toggle = (name: keyof Toggles, title: string, key: string): Command => ({
    id: `toggle-${name}`,
    title,
    section: "View",
    keys: preferences.isFixed(name) ? [] : [key],
    run: () => preferences.toggle(name),
    enabled: () => !preferences.isFixed(name),
    checked: () => preferences.toggles.value[name],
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
    zoom("zoom-in", "Zoom in", ["Shift+ArrowUp", "+", "="], () => viewport.zoomBy(1.3)),
    zoom("zoom-out", "Zoom out", ["Shift+ArrowDown", "-"], () => viewport.zoomBy(1 / 1.3)),
    zoom("actual-size", "Actual size", ["Shift+Backspace"], () =>
      viewport.glideTo({ ...viewport.camera.value, scale: 1 }),
    ),
    zoom("fit", "Fit to screen", ["Space"], () => viewport.fit()),
  ];
}

function walkingCommands({ graph }: Parts): Command[] {
  const { scene, selection, viewport } = graph.stage;
  const goTo = (pick: (shown: NonNullable<typeof scene.value>) => number) => {
    const card = scene.value ? pick(scene.value) : -1;
    if (!scene.value || card < 0) return;
    graph.stage.select(scene.value.partOf(card));
    viewport.show(scene.value.cardBoxes.get(card));
  };
  const walk = (heading: Heading) => {
    if (!scene.value || !selection.value) return goTo((shown) => nearestCard(shown, viewport.view));
    const next = step(scene.value, selection.value, heading);
    if (!next) return;
    graph.stage.select(next.part);
    viewport.keepInSight(scene.value.cardBoxes.get(next.card));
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

function selectedCard({ stage }: GraphView): number {
  return stage.scene.value && stage.selection.value
    ? stage.scene.value.cardOfPart(stage.selection.value)
    : -1;
}

function tracingCommands({ graph: { stage } }: Parts): Command[] {
  const { selection, trace } = stage;
  const command = (direction: Trace["direction"], title: string, key: string): Command => ({
    id: `trace-${direction}`,
    title,
    section: "Navigate",
    keys: [key],
    run: () => stage.toggleTrace(direction),
    enabled: () => (selection.value !== null && canTrace(selection.value)) || trace.value !== null,
    checked: () => stage.isTracing(direction),
  });
  return [
    command("upstream", "Trace upstream", "U"),
    command("downstream", "Trace downstream", "D"),
    command("both", "Trace both ways", "T"),
  ];
}

function groupCommands({ transport, graph, tabs }: Parts): Command[] {
  const { scene, selection } = graph.stage;
  const subgraph = () => {
    const card = selectedCard(graph);
    return card < 0 ? undefined : scene.value?.face(card).bands.find((band) => band.role === "graph")?.slot;
  };
  const enclosing = () => {
    const card = selectedCard(graph);
    return card < 0 ? undefined : scene.value?.frames[scene.value.cards.frames[card]]?.group;
  };
  const canFlip = () => transport.offers("fold");
  const all = (id: string, title: string, key: string, base: Folds["base"]): Command => ({
    id,
    title,
    section: "Groups",
    keys: [key],
    run: () => graph.fold({ base }),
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
          ? graph.fold({ group: selection.value.group })
          : tabs.showGraph(subgraph() ?? graph.id.value),
    },
    {
      id: "fold-around",
      title: "Fold the selected layer's group",
      section: "Groups",
      keys: canFlip() ? ["F"] : [],
      enabled: () => canFlip() && enclosing() !== undefined,
      run() {
        const group = enclosing();
        if (group === undefined) return;
        graph.stage.select({ kind: "group", group });
        graph.fold({ group });
      },
    },
    all("fold-all", "Fold all", "[", "all"),
    all("unfold-all", "Unfold all", "]", "none"),
    all("fold-auto", "Reset the folding", "\\", "auto"),
  ];
}

function selectionCommands({ graph, tabs, notices }: Parts): Command[] {
  const { scene, selection, structure, trace } = graph.stage;
  const parent = () => scene.value?.model?.graphs[graph.id.value]?.parent ?? null;
  return [
    {
      id: "leave-graph",
      title: "Leave the subgraph",
      section: "Navigate",
      keys: ["Backspace"],
      enabled: () => parent() !== null || graph.id.value !== (scene.value?.model?.main ?? 0),
      run: () => tabs.showGraph(parent() ?? scene.value?.model?.main ?? 0),
    },
    {
      id: "copy-name",
      title: "Copy the name",
      section: "Navigate",
      keys: ["Mod+C"],
      enabled: () => selection.value !== null && !getSelection()?.toString(),
      run() {
        if (!scene.value || !structure.value || !selection.value) return;
        const { title } = describe(scene.value, structure.value, selection.value);
        void copyText(notices, title, `Copied ${title}`);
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
        else graph.stage.select(null);
      },
    },
  ];
}

export function canvasCommands(parts: Parts): Command[] {
  return [
    ...viewCommands(parts),
    ...walkingCommands(parts),
    ...tracingCommands(parts),
    ...selectionCommands(parts),
    ...groupCommands(parts),
  ];
}
