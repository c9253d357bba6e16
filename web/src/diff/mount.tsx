import { effect } from "@preact/signals";
import { render } from "preact";
import { addRoot } from "../root";
import { dispatchKey } from "../store/keys";
import { entranceOf } from "../store/places";
import type { Toggles, Viewer } from "../store/types";
import { createViewer } from "../store/viewer";
import type { Transport } from "../transport";
import type { Both, Comparison } from "./answers";
import { DiffApp } from "./DiffApp";
import { moveTogether } from "./following";
import { Pair } from "./pair";

/** Fills the page with the two panes, and opens on a row or else on the place where the models first part. */
export async function mountDiff(transport: Transport, fixed: Partial<Toggles>, row?: number): Promise<Pair> {
  const comparison = await transport.request<Comparison>("comparison", {});
  const root = addRoot(document.body);
  const viewers = comparison.sides.map(({ model, graph, folds }) => {
    const start = { model, graph, folds: folds ?? undefined };
    return createViewer(root, transport, { start, fixed, keys: null }, () => {});
  });
  const pair = new Pair(viewers as Both<Viewer>, comparison);
  render(<DiffApp pair={pair} />, root);
  document.addEventListener("keydown", (event) =>
    dispatchKey(event, viewers[pair.leader.value].commands.value),
  );
  await new Promise<void>((resolve) => {
    const stop = effect(() => {
      if (viewers.some(({ status }) => status.value === "loading")) return;
      resolve();
      queueMicrotask(() => stop());
    });
  });
  moveTogether(pair);
  await pair.choose(row !== undefined && row in pair.rows ? row : comparison.first);
  const { scene, selection, lens } = viewers[pair.leader.value].stage;
  if (scene.value && selection.value) lens.turn(scene.value, entranceOf(scene.value, selection.value));
  return pair;
}
