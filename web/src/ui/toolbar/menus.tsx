import { isEnabled } from "../../state/commands";
import type { Viewer } from "../../state/viewer";
import { useAnswer, useChrome, useViewer } from "../chrome";
import { EXPORTS, THEMES } from "../commands";
import { pickOverlay } from "../files";
import { useTargets } from "../floating/TargetLegend";
import { Icon } from "../widgets/Icon";
import { Menu, type MenuItem } from "../widgets/Menu";

/** The menu items for those of these commands that are enabled. */
function itemsOf(viewer: Viewer, ...ids: string[]): MenuItem[] {
  return ids.flatMap((id) => {
    const command = viewer.commands.find(id);
    if (!command || !isEnabled(command)) return [];
    return {
      title: command.title,
      keys: command.keys[0],
      checked: command.checked?.(),
      run: () => command.run(),
    };
  });
}

function mainSections(viewer: Viewer): MenuItem[][] {
  const items = (...ids: string[]) => itemsOf(viewer, ...ids);
  const submenu = (title: string, ...sections: MenuItem[][]): MenuItem[] =>
    sections.flat().length ? [{ title, submenu: sections }] : [];
  const themes = THEMES.map(([theme, title]) => ({
    title,
    isRadio: true,
    checked: viewer.preferences.theme.value === theme,
    run: () => viewer.preferences.chooseTheme(theme),
  }));
  const file = [
    ...items("open", "open-folder", "open-address", "open-example", "close-model"),
    ...submenu("Export", items(...EXPORTS.map(([format]) => `export-${format}`)), items("export-onnx")),
    ...items("copy-link"),
  ];
  const last = [...submenu("Theme", themes), ...items("keys", "manual", "keep-offline")];
  if (viewer.status.value !== "ready") return [file, last];
  return [
    file,
    items("next-difference", "previous-difference", "link-panes", "paint-alone", "plot"),
    items("search", "outline", "table", "findings", "properties"),
    items(...Object.keys(viewer.preferences.toggles.value).map((name) => `toggle-${name}`)),
    [
      ...submenu("Zoom", items("zoom-in", "zoom-out", "actual-size", "fit")),
      ...submenu("Groups", items("fold-all", "unfold-all", "fold-auto", "fold-around")),
      ...last,
    ],
  ];
}

export function MainMenu() {
  const viewer = useViewer();
  return (
    <Menu label="Menu" sections={() => mainSections(viewer)}>
      <Icon name="menu" />
    </Menu>
  );
}

export function OverlayMenu() {
  const chrome = useChrome();
  const { viewer, overlay, target } = chrome;
  const summary = useAnswer("summary", {}).data;
  const targets = useTargets();
  const choice = (title: string, name: string | null): MenuItem => ({
    title,
    isRadio: true,
    checked: !target.value && overlay.value?.data === undefined && (overlay.value?.name ?? null) === name,
    run: () => {
      target.value = null;
      overlay.value = name === null ? null : { name };
    },
  });
  const sections = () => [
    [
      choice("Category", null),
      choice("MACs", "macs"),
      choice("Parameters", "parameters"),
      choice("Activation bytes", "activations"),
      ...(summary?.hasFloatWeights ? [choice("Quantisation noise", "noise")] : []),
      ...(viewer.models.startOverlay.value ? [choice(viewer.models.startOverlay.value, "file")] : []),
    ],
    (summary?.macs === null ? [] : targets).map((name) => ({
      title: `Fallbacks on ${name}`,
      isRadio: true,
      checked: target.value === name,
      run: () => (target.value = name),
    })),
    viewer.transport.offers("overlay-file")
      ? [{ title: "Your own numbers…", run: () => pickOverlay(chrome) }]
      : [],
  ];
  return (
    <Menu
      label="Colour by"
      class={`nl-to-left${overlay.value || target.value ? " nl-on" : ""}`}
      sections={sections}
    >
      <Icon name="overlay" />
    </Menu>
  );
}
