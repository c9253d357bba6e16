import type { Command } from "../state/commands";
import type { Chrome } from "../ui/chrome";
import { LISTS, type ListName } from "./lists";
import type { Pair } from "./pair";

/** Fits both graphs to the screen. The panes share a scale, so the graph that needs the smaller one leads. */
function fitBoth({ viewers, leader }: Pair): void {
  const [left, right] = viewers.map(({ stage: { scene, viewport } }) => {
    const { width = 1, height = 1 } = scene.value?.bounds ?? {};
    return Math.min(viewport.size.value.width / width, viewport.size.value.height / height);
  });
  leader.value = left <= right ? 0 : 1;
  viewers[leader.value].stage.viewport.fit();
}

function runCommands(pair: Pair): Command[] {
  return [
    {
      id: "paint-alone",
      title: "Colour by each layer's own error",
      section: "Differences",
      keys: ["A"],
      run: () => (pair.measure.value = pair.measure.value === "alone" ? "accumulated" : "alone"),
      checked: () => pair.measure.value === "alone",
    },
    {
      id: "plot",
      title: "Signal-to-noise plot",
      section: "Differences",
      keys: ["G"],
      run: () => (pair.showsPlot.value = !pair.showsPlot.value),
      checked: () => pair.showsPlot.value,
    },
  ];
}

export function diffCommands(pair: Pair, chrome: Chrome): Command[] {
  const step = (id: string, direction: string, keys: string[], by: 1 | -1): Command => ({
    id,
    get title() {
      return `${direction} ${LISTS[pair.stepped.value].noun}`;
    },
    section: "Differences",
    keys,
    run: () => pair.step(by),
    enabled: () => pair.stops.length > 0,
  });
  const list = (name: ListName): Command => ({
    id: `list-${name}`,
    title: `List ${LISTS[name].title.toLowerCase()}`,
    section: "Differences",
    keys: [LISTS[name].key],
    run: () => pair.startList(name),
  });
  return [
    step("next-difference", "Next", ["N", "F7"], 1),
    step("previous-difference", "Previous", ["P", "Shift+N", "Shift+F7"], -1),
    ...[...pair.lists.keys()].map(list),
    ...(pair.hasRatios ? runCommands(pair) : []),
    {
      id: "link-panes",
      title: "Move the panes together",
      section: "Differences",
      keys: ["L"],
      run: () => (pair.isLinked.value = !pair.isLinked.value),
      checked: () => pair.isLinked.value,
    },
    {
      id: "filter",
      title: "Filter the list",
      section: "Differences",
      keys: ["Mod+F", "/"],
      run: () => chrome.raise("side"),
    },
    {
      id: "fit",
      title: "Fit to screen",
      section: "View",
      keys: ["Space"],
      run: () => (pair.isLinked.value ? fitBoth(pair) : chrome.viewer.stage.viewport.fit()),
    },
    { id: "keys", title: "Keys", section: "Help", keys: ["?"], run: () => (chrome.dialog.value = "keys") },
  ];
}
