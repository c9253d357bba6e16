/** The commands of the toolbar and panels. With the canvas's commands, they make up the menu and the list of keys. */

import type { Command } from "../state/commands";
import type { ThemeChoice } from "../state/preferences";
import { PALETTES } from "../theme";
import { messageOf, type Offer } from "../transport";
import type { Area, Chrome, Side } from "./chrome";
import { pickFolder, pickModel } from "./files";

export const EXPORTS: [format: string, title: string, keys: string[]][] = [
  ["png", "PNG", ["Mod+Shift+E"]],
  ["svg", "SVG", ["Mod+Alt+E"]],
  ["pdf", "PDF", []],
  ["dot", "DOT", []],
  ["json", "JSON", []],
  ["html", "HTML", []],
];

export const THEMES: [ThemeChoice, string][] = [
  ["system", "Follow the system"],
  ["light", "Light"],
  ["dark", "Dark"],
];

function fileCommands(chrome: Chrome): Command[] {
  const { viewer } = chrome;
  const command = (id: string, title: string, keys: string[], request: Offer, run: () => void): Command => ({
    id,
    title,
    section: "File",
    keys,
    run,
    enabled: () =>
      viewer.transport.offers(request) && (request !== "export" || viewer.subject.value !== null),
  });
  const save = (format: string) => {
    const isDark = viewer.preferences.palette.value === PALETTES.dark;
    void viewer.files.save("export", {
      ...viewer.graph.drawing(),
      format,
      theme:
        format === "html" && viewer.preferences.theme.value === "system" ? null : isDark ? "dark" : "light",
      overlay: chrome.painted.value,
    });
  };
  const convert = command("export-onnx", "Export as ONNX", [], "export", () =>
    viewer.files.convert({ ...viewer.graph.drawing(), format: "onnx" }),
  );
  return [
    command("open", "Open files…", ["Mod+O"], "upload", () => pickModel(chrome)),
    command("open-folder", "Open a folder…", [], "upload", () => pickFolder(chrome)),
    command("open-address", "Open an address…", [], "open", () => {
      chrome.dialog.value = "address";
    }),
    command("open-example", "Open the example", [], "example", () => viewer.files.openExample()),
    {
      ...command("close-model", "Close this model", [], "close", () => {
        if (viewer.tabs.current.value) void viewer.tabs.close(viewer.tabs.current.value.id);
      }),
      enabled: () => viewer.transport.offers("close") && viewer.tabs.current.value !== null,
    },
    ...EXPORTS.map(([format, title, keys]) =>
      command(`export-${format}`, `Export as ${title}`, keys, "export", () => save(format)),
    ),
    {
      ...convert,
      enabled: () => !!(convert.enabled?.() && viewer.stage.scene.value?.convertible),
    },
  ];
}

function panelCommands(chrome: Chrome): Command[] {
  const { viewer } = chrome;
  const panel = (id: string, title: string, key: string, area: Area, isOn: () => boolean, show: () => void) =>
    ({
      id,
      title,
      section: "Find",
      keys: [key],
      run: () => (isOn() && chrome.isInSight(area) ? chrome.close(area) : show()),
      enabled: () => viewer.status.value === "ready",
      checked: isOn,
    }) satisfies Command;
  const side = (id: Side, title: string, key: string) =>
    panel(
      id,
      title,
      key,
      "side",
      () => chrome.side.value === id,
      () => chrome.showSide(id),
    );
  const showsProperties = () => chrome.hasProperties.value && !viewer.stage.selection.value;
  return [
    { ...side("search", "Find", "Mod+F"), keys: ["Mod+F", "/"], run: () => chrome.showSide("search") },
    side("outline", "Outline", "O"),
    panel(
      "table",
      "Layer table",
      "L",
      "drawer",
      () => chrome.hasDrawer.value,
      () => chrome.showDrawer(),
    ),
    side("findings", "Findings", "!"),
    panel("properties", "Model properties", "Mod+Enter", "inspector", showsProperties, () =>
      chrome.showProperties(),
    ),
    {
      id: "close-panel",
      title: "Close the panel",
      section: "Find",
      keys: ["Escape"],
      // On the canvas, Escape first clears the trace and the selection.
      enabled: () =>
        chrome.focusedArea() !== undefined ||
        (chrome.open.value.length > 0 && !viewer.stage.selection.value && !viewer.stage.trace.value),
      run: () => chrome.close(chrome.focusedArea() ?? chrome.front.value),
    },
    {
      id: "next-area",
      title: "Go between the canvas and the panels",
      section: "Find",
      keys: ["F6"],
      enabled: () => chrome.open.value.length > 0,
      run() {
        const [areas, focused] = [chrome.open.value, chrome.focusedArea()];
        const next = areas[focused ? areas.indexOf(focused) + 1 : 0];
        if (next) chrome.raise(next);
        else viewer.stage.focus();
      },
    },
  ];
}

export function chromeCommands(chrome: Chrome): Command[] {
  const { transport, notices } = chrome.viewer;
  const { site } = transport;
  return [
    ...fileCommands(chrome),
    ...panelCommands(chrome),
    {
      id: "keep-offline",
      title: "Keep everything offline",
      section: "File",
      keys: [],
      enabled: () => !!site?.bytesNotKept.value,
      run: () =>
        site?.keepEverything().then(
          () => notices.inform("Everything works offline now"),
          (error) => notices.complain(messageOf(error)),
        ),
    },
    {
      id: "manual",
      title: "Manual",
      section: "Help",
      keys: [],
      enabled: () => !!site,
      run: () => void open("manual/index.html", "_blank", "noopener"),
    },
    {
      id: "keys",
      title: "Keys and search syntax",
      section: "Help",
      keys: ["?"],
      run() {
        chrome.dialog.value = "keys";
      },
    },
  ];
}
