import type { Command } from "../state/commands";
import type { Chrome } from "../ui/chrome";
import type { Pair } from "./pair";

/** Both panes keep one scale, so the picture that needs the smaller one leads. */
function fitBoth({ viewers, leader }: Pair): void {
  const [left, right] = viewers.map(({ stage: { scene, viewport } }) => {
    const { width = 1, height = 1 } = scene.value?.bounds ?? {};
    return Math.min(viewport.size.value.width / width, viewport.size.value.height / height);
  });
  leader.value = left <= right ? 0 : 1;
  viewers[leader.value].stage.viewport.fit();
}

export function diffCommands(pair: Pair, chrome: Chrome): Command[] {
  const step = (id: string, title: string, keys: string[], by: 1 | -1): Command => ({
    id,
    title,
    section: "Differences",
    keys,
    run: () => pair.step(by),
    enabled: () => pair.differences.length > 0,
  });
  return [
    step("next-difference", "Next difference", ["N", "F7"], 1),
    step("previous-difference", "Previous difference", ["P", "Shift+N", "Shift+F7"], -1),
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
