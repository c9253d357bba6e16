import { effect } from "@preact/signals";
import { render } from "preact";
import { addRoot } from "../root";
import { entranceOf } from "../state/places";
import type { Toggles } from "../state/preferences";
import { createViewer, type Viewer } from "../state/viewer";
import type { Transport } from "../transport";
import { listenToKeys } from "../ui/keys";
import { DiffApp } from "./DiffApp";
import { moveTogether } from "./following";
import { Pair } from "./pair";
import type { Both } from "./sides";

export interface DiffOptions {
  fixed?: Partial<Toggles>;
  /** Aborting this signal removes the diff from the page. */
  lifetime: AbortSignal;
  /** If this is given, the toolbar has a Close button that calls it. */
  onClose?(): void;
}

/** Fills the page with the two panes, and selects `row` or else the comparison's initial row. */
export async function mountDiff(transport: Transport, options: DiffOptions, row?: number): Promise<Pair> {
  const { fixed, lifetime, onClose } = options;
  const comparison = await transport.request("comparison", {});
  const viewers = comparison.sides.map(({ model, graph, folds }) => {
    const viewer = createViewer(transport, { fixed }, lifetime);
    void viewer.tabs.start({ model, graph, view: { folds } });
    return viewer;
  });
  const pair = new Pair(viewers as Both<Viewer>, comparison);
  const root = addRoot(document.body, viewers[0].preferences, lifetime);
  render(<DiffApp pair={pair} root={root} onClose={onClose} />, root);
  listenToKeys(root, document, () => viewers[pair.leader.value], lifetime);
  await new Promise<void>((resolve) => {
    const stop = effect(() => {
      if (viewers.some(({ status }) => status.value === "loading")) return;
      resolve();
      queueMicrotask(() => stop());
    });
  });
  moveTogether(pair);
  await pair.open(row !== undefined && row in pair.rows ? row : comparison.opening);
  const { scene, selection, viewport } = viewers[pair.leader.value].stage;
  if (scene.value && selection.value) viewport.turn(scene.value, entranceOf(scene.value, selection.value));
  return pair;
}
